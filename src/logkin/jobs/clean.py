"""`clean`: one row a request."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from logkin.categories import plain
from logkin.engines.dataset import Dataset, Route, Tables, hash_rows
from logkin.errors import UsageError
from logkin.files.output import Rows
from logkin.jobs.run import open_run
from logkin.options import Names, Paths, names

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
        if sort:
            rows = rows.sort(chosen, [False] * len(chosen), unique=unique)
        elif unique:
            rows = _distinct(rows, chosen)
        return run.deliver(Rows(rows, run.schema(chosen)))


def _distinct(rows: Dataset[pl.DataFrame], fields: Sequence[str]) -> Dataset[pl.DataFrame]:
    """Equal rows meet in one partition. Their places in the input then restore the order."""
    partitions = rows.numbered().map(_with_places).shuffle(partial(_by_fields, fields))
    return partitions.map(partial(_first_of_each, fields)).sort([PLACE], [False]).map(_without_places)


def _with_places(numbered: tuple[int, pl.DataFrame]) -> Tables:
    number, rows = numbered
    return {"rows": rows.with_columns((pl.int_range(pl.len(), dtype=pl.Int64) + (number << 24)).alias(PLACE))}


def _by_fields(fields: Sequence[str], _: object) -> Route:
    return lambda _, rows: hash_rows(rows, fields)


def _first_of_each(fields: Sequence[str], tables: Tables) -> pl.DataFrame:
    return plain(tables["rows"].group_by(fields).agg(pl.col(PLACE).min()))


def _without_places(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop(PLACE)
