"""`count --fill`: a row for each bucket of time that has no hits."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import polars as pl

from logkin.base.errors import UsageError
from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.columns.filters import Filters
from logkin.columns.time import OF_TIME
from logkin.hits import Hits
from logkin.times.zones import INSTANT

MOST_ROWS = 10_000_000


def check_fillable(keys: Sequence[str], filters: Filters) -> None:
    if "time" in keys or not set(keys) & set(OF_TIME):
        raise UsageError("--fill needs a table by time. Put minute, hour, day, week or month in --by.")
    if filters.where and 0 < len(set(filters.where.columns) & set(OF_TIME)) < len(filters.where.columns):
        raise UsageError("--fill cannot tell which times this --where leaves. Choose them with --since and --until.")


def filled(
    rows: pl.DataFrame,
    keys: Sequence[str],
    zeros: Mapping[str, int],
    period: tuple[datetime, datetime],
    filters: Filters,
    rules: Rules,
) -> pl.DataFrame:
    """The table with a row for each bucket of the period and each value of the other keys. Other figures are null."""
    timed, others = [name for name in keys if name in OF_TIME], [name for name in keys if name not in OF_TIME]
    since, until = period
    step = timedelta(minutes=1 if "minute" in keys else 15 if {"hour", "hour_of_day"} & set(keys) else 12 * 60)
    _check_size((until - since) // step)
    times = pl.datetime_range(since, max(since, until), step, closed="left", eager=True).cast(INSTANT)
    times = times.extend_constant(until - timedelta(microseconds=1), 1 if since < until else 0)
    chosen = _of_time(filters).choose(Hits.of(times.to_frame("time")), rules)
    grid = derive(chosen, timed, rules).select(timed).frame().unique()
    if others:
        values = rows.select(others).unique() if len(rows) else rows.select(others).clear(1)
        _check_size(len(grid) * len(values))
        grid = grid.join(values, how="cross")
    empty = grid.join(rows, on=keys, how="anti", nulls_equal=True)
    empty = empty.with_columns(pl.lit(zero, rows.schema[name]).alias(name) for name, zero in zeros.items())
    return pl.concat([rows, empty], how="diagonal")


def _of_time(filters: Filters) -> Filters:
    """A time that these leave out is not empty."""
    is_timed = filters.where and filters.where.columns and set(filters.where.columns) <= set(OF_TIME)
    exclude = tuple(one for one in filters.exclude if one.column in OF_TIME)
    return Filters(exclude=exclude, where=filters.where if is_timed else None)


def _check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise UsageError(f"--fill would go through over {MOST_ROWS:,} rows. Narrow it with --since and --until.")
