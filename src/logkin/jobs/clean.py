"""`clean`: one row a request."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from logkin.engines.dataset import Dataset, Route, Tables, hash_rows
from logkin.errors import UsageError
from logkin.files.output import Rows
from logkin.jobs.run import open_run
from logkin.options import Names, Paths, names
from logkin.text import plain

DEFAULT_FIELDS = ("ip", "time", "url", "status", "bytes")
PLACE = "\0place"


def clean(
    *logs: Paths, fields: Names | None = None, unique: bool = False, sort: bool = False, **options: Any
) -> pl.DataFrame | None:
    """One row for each request, in the order of the input.

    `unique` keeps the first of the rows that are equal in `fields`, and `sort` orders the rows by `fields`.
    Returns the rows, or None if they went to `output`.
    """
    if not (chosen := names(DEFAULT_FIELDS if fields is None else fields)):
        raise UsageError("--fields names no column.")
    with open_run(logs, options) as run:
        run.check_columns(chosen)
        run.output.check(run.inputs.paths)
        rows = run.hits(chosen)
        if unique:
            rows = _distinct(rows, chosen, in_order=not sort)
        if sort:
            rows = rows.sort(chosen, [False] * len(chosen))
        return run.deliver(Rows(rows, run.schema(chosen)))


def _distinct(rows: Dataset[pl.DataFrame], fields: Sequence[str], *, in_order: bool) -> Dataset[pl.DataFrame]:
    """Equal rows meet in one partition. Their places in the input then restore the order."""
    placed = rows.numbered().map(_with_places) if in_order else rows.map(_as_tables)
    distinct = placed.shuffle(partial(_by_fields, fields)).map(partial(_first_of_each, fields))
    return distinct.sort([PLACE], [False]).map(_without_places) if in_order else distinct


def _as_tables(rows: pl.DataFrame) -> Tables:
    return {"rows": rows}


def _with_places(numbered: tuple[int, pl.DataFrame]) -> Tables:
    number, rows = numbered
    return {"rows": rows.with_columns((pl.int_range(pl.len(), dtype=pl.Int64) + (number << 24)).alias(PLACE))}


def _by_fields(fields: Sequence[str], _: object) -> Route:
    return lambda _, rows: hash_rows(rows, fields)


def _first_of_each(fields: Sequence[str], tables: Tables) -> pl.DataFrame:
    rows = tables["rows"]
    return plain(rows.group_by(fields).agg(pl.col(PLACE).min()) if PLACE in rows else rows.unique())


def _without_places(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop(PLACE)
