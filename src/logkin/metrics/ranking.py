"""The first rows of a table, without sorting all of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from logkin.hits import Hits
from logkin.hits.arrays import nth_largest
from logkin.hits.grouping import group

MANY_TIES = 2000  # for the last place of a slice, above which it pays to take the slices one by one


@dataclass(frozen=True)
class Top:
    order: Mapping[str, bool]  # the columns to sort by, each with whether the largest comes first. Nulls come last
    limit: int
    per: str | None = None  # the limit is for each value of this column

    def contenders(self, table: Hits) -> Hits:
        """Without the rows that the first figure of the order alone rules out. No key has to be spelled for that."""
        name, descending = next(iter(self.order.items()))
        figures = table[name].values
        is_figure = table[name].codes is None and figures.dtype == pl.Int64 and not figures.has_nulls()
        if not is_figure or not 0 < self.limit < len(table):
            return table
        numbers = figures.to_numpy() if descending else -figures.to_numpy()
        if self.per is None:
            return table.filter(numbers >= np.sort(numbers)[-self.limit])
        slices = group([table[self.per]], len(table))
        return table.filter(numbers >= nth_largest(slices.keys, slices.size, numbers, self.limit)[slices.keys])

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
