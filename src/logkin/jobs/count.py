"""`count`: one table of metrics."""

from typing import Any

import polars as pl

from logkin.columns import GROUPS
from logkin.engines.sorting import Order
from logkin.errors import UsageError, check_names
from logkin.files.output import Rows
from logkin.jobs.loading import load, pieces_of
from logkin.jobs.needs import Wants
from logkin.jobs.run import note_lacks, open_run
from logkin.metrics import METRICS, needs_of
from logkin.metrics.measure import PROXIES, Query, measure_all
from logkin.metrics.ranking import Top
from logkin.notices import notice
from logkin.options import Logs, Names, names

DEFAULT_METRICS = ("requests", "ips", "page_views", "visitors", "bytes")
TIME_COLUMNS = ("time", *(column.name for column in GROUPS["time"]))


def count(
    *logs: Logs,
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
    with open_run(logs, options, lambda run: run.check_columns(keys)) as run:
        order = _order(keys, names(sort))
        run.output.check(run.inputs.paths)
        measured = tuple(dict.fromkeys([*figures, *(name for name in order if name not in keys)]))
        proxies = {"proxies": PROXIES} if "ip" in needs_of(measured) else {}
        loaded = load(run, Wants([*keys, *(PROXIES.by if proxies else ())], measured))
        run = loaded.run
        if keys and limit is None:
            pieces = pieces_of(run, loaded, {"rows": Query(tuple(keys), measured), **proxies})
            noted = pieces.map(lambda tables: (tables.pop("rows"), list(tables.values())))
            rows, notes = noted.sort(Order(list(order), list(order.values())))
            shares = [table for note in notes for table in note]
        else:
            top = Top(order, limit) if keys and limit is not None else None
            query = Query(tuple(keys), measured, top=top, lacks=loaded.lacks)
            tables = measure_all(loaded.partitions, {"rows": query, **proxies})
            rows, shares = run.engine.items([tables.pop("rows")]), list(tables.values())
        schema = pl.Schema({**run.schema(keys), **{name: METRICS[name].dtype for name in figures}})
        result, _ = run.deliver(Rows.of(rows.map(lambda frame: frame[:, schema.names()]), schema))
    if set(keys) & set(TIME_COLUMNS):
        notice(f"Times are in {run.zone.name}.")
    note_lacks(loaded.lacks, figures, keys)
    run.conclude(loaded.account, shares)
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
            order["_requests" if "requests" in keys else "requests"] = True
    return order | {name: False for name in keys if name not in order}
