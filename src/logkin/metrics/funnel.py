"""How far each visit gets through some steps."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from logkin.columns.visit import POSITION
from logkin.hits import Coded, Hits
from logkin.hits.arrays import LARGEST, fold, gather, rows_where
from logkin.hits.groups import Groups

TAKEN = "_steps_taken"


def first_steps(steps: Sequence[str], keys: Sequence[str], hits: Hits) -> Hits:
    """For each visit that took the first step: that request's `keys`, and how many steps the visit has `TAKEN`.

    `steps` name columns of truth values. Taking the earliest request for each step leaves the most for the next.
    """
    passes = [hits[name].flags() for name in steps]
    rows = rows_where(np.logical_or.reduce(passes) & hits["_in_visit"].flags())
    # A form's POST and the page that answers it often share a second. The log has them in order.
    order = hits.select(["time", POSITION]).take(rows).frame().select(pl.arg_sort_by("time", POSITION))
    rows = rows[order.to_series().to_numpy()]
    visits, turns = Groups.of(hits["_visit"].take(rows)), np.arange(len(rows))
    reached = [np.full(visits.size, -1)]  # for each step, the turn at which each visit took it
    for is_step in passes:
        chosen = rows_where(is_step[rows] & (turns > reached[-1][visits.keys]))
        reached.append(fold(gather(visits.keys, chosen), visits.size, turns[chosen], "min"))
    taken = np.count_nonzero(np.array(reached[1:]) != LARGEST, axis=0)
    first = hits.select(keys).take(rows[reached[1][taken > 0]])
    return first.with_columns({TAKEN: Coded(pl.Series(taken[taken > 0]))})


def funnels(taken: pl.DataFrame, steps: Sequence[str], keys: Sequence[str]) -> pl.DataFrame:
    """A row for each key and step, from the `_requests` for each key and number `TAKEN`. The largest comes first."""
    at_least = [pl.col("_requests").filter(pl.col(TAKEN) > number).sum() for number in range(len(steps))]
    counts = {f"_step {number}": count for number, count in enumerate(at_least)}
    wide = taken.group_by(keys).agg(**counts) if keys else taken.select(**counts)
    wide = wide.sort("_step 0", *keys, descending=[True, *(False for _ in keys)], nulls_last=True)
    columns = [pl.col(name) for name in counts]

    def row(step: str, visits: pl.Expr, before: pl.Expr) -> pl.DataFrame:
        return wide.select(
            *keys,
            step=pl.lit(step),
            visits=visits,
            share_of_previous=visits / before.replace(0, None),
            share_of_first=visits / columns[0].replace(0, None),
        ).with_row_index("_funnel")

    rows = pl.concat(map(row, steps, columns, [columns[0], *columns]))
    return rows.sort("_funnel", maintain_order=True).drop("_funnel")
