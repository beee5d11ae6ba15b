"""The first rows of a table, without sorting all of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from logkin.hits import Coded
from logkin.hits.arrays import SMALLEST, Flags, gather_values, nth_largest
from logkin.hits.groups import group
from logkin.kernels.declare import Numbers

FEW_PLACES = 100  # a longer top is found by sorting
MANY_TIES = 2000  # for the last place of a slice, above which it pays to take the slices one by one


@dataclass(frozen=True)
class Top:
    order: Mapping[str, bool]  # the columns to sort by, each with whether the largest comes first. Nulls come last
    limit: int
    per: str | None = None  # the limit is for each value of this column

    @property
    def lead(self) -> str:
        return next(iter(self.order))

    def is_by_most(self, metric: str) -> bool:
        return self.lead == metric and self.order[metric] and not self.per

    def may_place(self, lead: pl.Series, slices: Coded | None = None) -> Flags:
        """Which rows are not ruled out by their figures in the order's first column alone."""
        if lead.dtype != pl.Int64 or not 0 < self.limit < len(lead):
            return np.ones(len(lead), np.bool_)
        numbers: Numbers = (lead if self.order[self.lead] else -lead).fill_null(SMALLEST).to_numpy()
        groups = group([] if slices is None else [slices], len(lead))
        if self.limit > FEW_PLACES and slices is None:
            return numbers >= int(np.sort(numbers)[-self.limit])
        floors = pl.Series(np.ascontiguousarray(nth_largest(groups.keys, groups.size, numbers, self.limit)))
        return numbers >= (floors[0] if groups.size == 1 else gather_values(floors, groups.keys).to_numpy())

    def of(self, table: pl.DataFrame) -> pl.DataFrame:
        if self.per is None or table.is_empty():
            return first_rows(self.order, self.limit, table)
        if len(table) > MANY_TIES * table[self.per].n_unique():
            return pl.concat(first_rows(self.order, self.limit, one) for one in table.partition_by(self.per))
        return first_rows(self.order, len(table), table).filter(pl.int_range(pl.len()).over(self.per) < self.limit)


def first_rows(order: Mapping[str, bool], limit: int, table: pl.DataFrame) -> pl.DataFrame:
    (name, descending), *rest = order.items()
    if not limit or len(table) <= 4 * limit:
        return table.sort(list(order), descending=list(order.values()), nulls_last=True).head(limit)
    # A sample shows a value that enough rows reach. Only those ahead of it are ranked further, and then those that
    # tie with it, by the next column.
    column, known = pl.col(name), table[name].drop_nulls()
    if len(known) < limit:
        is_ahead, is_tied = column.is_not_null(), column.is_null()
    else:
        sample = known.gather_every(math.isqrt(len(known) // limit))
        last = pl.lit(sample.sort(descending=descending)[limit - 1], sample.dtype)
        is_ahead, is_tied = column > last if descending else column < last, column == last
    ahead = first_rows(order, limit, table.filter(is_ahead))
    if not (room := limit - len(ahead)):
        return ahead
    tied = table.filter(is_tied)
    return pl.concat([ahead, first_rows(dict(rest), room, tied) if rest else tied.head(room)])
