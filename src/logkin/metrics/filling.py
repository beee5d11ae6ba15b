"""`count --fill`: a row for each bucket of time that has no hits."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import polars as pl

from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.columns.time import OF_TIME
from logkin.errors import UsageError
from logkin.hits import Hits
from logkin.zones import INSTANT

MOST_ROWS = 10_000_000


def check_fillable(keys: Sequence[str]) -> None:
    if "time" in keys or not set(keys) & set(OF_TIME):
        raise UsageError("--fill needs a table by time. Put minute, hour, day, week or month in --by.")


def filled(
    rows: pl.DataFrame, keys: Sequence[str], zeros: Mapping[str, int], period: tuple[datetime, datetime], rules: Rules
) -> pl.DataFrame:
    """With a row for each bucket of the period and each value that the other keys have. Other figures are null."""
    timed, others = [name for name in keys if name in OF_TIME], [name for name in keys if name not in OF_TIME]
    since, until = period
    step = timedelta(minutes=1 if "minute" in keys else 15 if {"hour", "hour_of_day"} & set(keys) else 12 * 60)
    _check_size((until - since) // step)
    times = pl.datetime_range(since, max(since, until), step, closed="left", eager=True).cast(INSTANT)
    times = times.extend_constant(until - timedelta(microseconds=1), 1 if since < until else 0)
    grid = derive(Hits.of(times.to_frame("time")), timed, rules).select(timed).frame().unique()
    if others:
        values = rows.select(others).unique()
        _check_size(len(grid) * len(values))
        grid = grid.join(values, how="cross")
    empty = grid.join(rows, on=keys, how="anti", nulls_equal=True)
    empty = empty.with_columns(pl.lit(zero, rows.schema[name]).alias(name) for name, zero in zeros.items())
    return pl.concat([rows, empty], how="diagonal")


def _check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise UsageError(f"--fill would go through over {MOST_ROWS:,} rows. Narrow it with --since and --until.")
