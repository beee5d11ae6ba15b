"""`count`: one table of metrics."""

from functools import partial
from operator import itemgetter, methodcaller
from typing import Any

import polars as pl

from logkin.columns import GROUPS
from logkin.errors import UsageError, check_names
from logkin.files.output import Rows
from logkin.jobs.run import open_run
from logkin.metrics import METRICS
from logkin.metrics.tables import Table, collect, first_rows, measure
from logkin.notices import notice
from logkin.options import Names, Paths, names

DEFAULT_METRICS = ("requests", "ips", "page_views", "visitors", "bytes")
TIME_COLUMNS = ("time", *(column.name for column in GROUPS["time"]))


def count(
    *logs: Paths,
    by: Names | None = None,
    metrics: Names | None = None,
    sort: Names | None = None,
    limit: int | None = None,
    **options: Any,
) -> pl.DataFrame | None:
    """The metrics for each value of the columns in `by`, or for all requests.

    Rows come in time order for a time column, otherwise by requests. `sort` orders by a metric, largest first, or
    by a column; `name:asc` and `name:desc` choose. Returns the rows, or None if they went to `output`.
    """
    keys = names(by)
    figures = names(metrics) or [name for name in DEFAULT_METRICS if name not in keys]
    check_names("metric", figures, METRICS)
    if both := set(keys) & set(figures):
        raise UsageError(f"{both.pop()} cannot be both a column in --by and a metric. Leave it out of one.")
    if limit is not None and limit < 0:
        raise UsageError("--limit cannot be negative.")
    with open_run(logs, options) as run:
        run.check_columns(keys)
        order = _order(keys, names(sort))
        run.output.check(run.inputs.paths)
        measured = tuple(dict.fromkeys([*figures, *(name for name in order if name not in keys)]))
        partitions = run.partitions(keys, measured)
        if keys and limit is None:
            pieces = measure(partitions, {"": Table(tuple(keys), measured)}).map(itemgetter(""))
            rows = pieces.sort(list(order), list(order.values()))
        else:
            top = partial(first_rows, order, 1 if limit is None else limit) if keys else None
            rows = run.engine.items([collect(partitions, {"": Table(tuple(keys), measured, keep=top)})[""]])
        schema = pl.Schema({**run.schema(keys), **{name: METRICS[name].dtype for name in figures}})
        result = run.deliver(Rows(rows.map(methodcaller("select", schema.names())), schema))
        if set(keys) & set(TIME_COLUMNS):
            notice(f"Times are in {run.zone.name}.")
        return result


def _order(keys: list[str], sort: list[str]) -> dict[str, bool]:
    """The columns to sort by, and for each whether the largest comes first."""
    order = {}
    for option in sort:
        name, _, direction = option.partition(":")
        check_names("--sort column", [name], [*keys, *METRICS])
        check_names("--sort direction", filter(None, [direction]), ["asc", "desc"])
        order[name] = direction == "desc" if direction else name not in keys
    if keys and not sort:
        order = {name: False for name in keys if name in TIME_COLUMNS}
        if len(order) < len(keys):
            order["requests"] = True
    return order | {name: False for name in keys if name not in order}
