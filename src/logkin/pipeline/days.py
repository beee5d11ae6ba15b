"""From batches in the order of the input to partitions, which are runs of whole days.

In a log in order of time, a batch has rows for one partition or two, and a partition is done as soon as its last batch
is read. Only a day that is too large for one partition is split by address.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from secrets import randbits

import numpy as np
import polars as pl

from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.columns.time import MINUTE_NUMBER
from logkin.engines.batches import drained
from logkin.engines.dataset import Dataset
from logkin.engines.shuffle import part_numbers, split
from logkin.hits import Hits
from logkin.hits.arrays import tally
from logkin.hits.groups import hash_rows
from logkin.kernels.declare import Codes


@dataclass(frozen=True)
class Cuts:
    """Which partitions each day goes to, and so which ones each batch has rows for."""

    days: pl.DataFrame  # each `day`, with its `first` partition and their `count`
    of_batch: Mapping[int, Sequence[int]]
    hash_seed: int

    @property
    def count(self) -> int:
        return 1 + max(number for numbers in self.of_batch.values() for number in numbers)

    @property
    def has_whole_days(self) -> bool:
        return bool((self.days["count"] == 1).all())


def sizes_by_time(hits: Hits) -> pl.DataFrame:
    """About how many bytes a batch has at each time. Its days are not known until the zone is.

    A quarter of an hour has a row for its first minute and one for its last, which show all its days in any zone.
    """
    name = _day_source(hits)
    rows = tally(hits[name].places, len(hits[name].values))
    sizes = pl.DataFrame({name: hits[name].values, "size": rows * (hits.size / max(len(hits), 1))}).filter(rows > 0)
    if name != MINUTE_NUMBER:
        return sizes
    quarters = sizes.group_by(quarter=pl.col(name) // 15)
    ends = quarters.agg(first=pl.min(name), last=pl.max(name), size=pl.sum("size") / 2)
    return pl.concat(ends.select(pl.col(end).alias(name), "size") for end in ("first", "last"))


def _day_source(hits: Hits) -> str:
    """A table may bring its own days."""
    return "day" if "day" in hits else MINUTE_NUMBER


def cuts_for(batches: Mapping[int, pl.DataFrame], most: int, rules: Rules) -> Cuts:
    """Where to cut the hits into partitions of about `most` bytes, by each batch's `sizes_by_time`."""
    if len(batches) == 1 or sum(sizes["size"].sum() for sizes in batches.values()) <= most:
        no_days = pl.DataFrame(schema={"day": pl.Date, "first": pl.Int64, "count": pl.Int64})
        return Cuts(no_days, dict.fromkeys(batches, (0,)), 0)

    def by_day(batch: int, sizes: pl.DataFrame) -> pl.DataFrame:
        day = derive(Hits.of(sizes.drop("size")), ["day"], rules)["day"].series()
        return sizes.group_by(day=day).agg(pl.sum("size")).with_columns(batch=pl.lit(batch, pl.Int64))

    sizes = pl.concat(by_day(batch, sizes) for batch, sizes in batches.items())
    days = sizes.group_by("day").agg(pl.sum("size"), last_batch=pl.max("batch")).sort("day")
    places = runs_of_days(days["size"].to_list(), days["last_batch"].to_list(), most)
    days = days.select("day", first=pl.Series([one.start for one in places]), count=pl.Series([*map(len, places)]))
    numbers = pl.int_ranges("first", pl.col("first") + pl.col("count")).alias("number")
    by_batch = sizes.join(days, on="day").select("batch", numbers).explode("number").group_by("batch")
    of_batch = dict.fromkeys(batches, ()) | dict(by_batch.agg(pl.col("number").unique().sort()).rows())
    return Cuts(days, of_batch, randbits(64))


def runs_of_days(sizes: Sequence[float], last_batches: Sequence[int], most: int) -> list[range]:
    """The partitions of each day. A run ends where a batch does if it can, so that no batch is left half read."""
    ends = list(accumulate(sizes))
    places: list[range] = []
    while (start := len(places)) < len(sizes):
        number, before = places[-1].stop if places else 0, ends[start] - sizes[start]
        end = max(int(np.searchsorted(ends, before + most, "right")), start + 1)
        is_batch_end = (
            at for at in range(end, start, -1) if at == len(sizes) or last_batches[at] != last_batches[at - 1]
        )
        end = next((at for at in is_batch_end if ends[at - 1] - before >= most / 2), end)
        places += [range(number, number + math.ceil(sizes[start] / most))] * (end - start)
    return places


def in_runs_of_days(batches: Dataset[tuple[int, Hits]], cuts: Cuts, rules: Rules) -> Dataset[list[Hits]]:
    """Each partition's pieces, in the order of the input."""
    sizes = Counter(number for numbers in cuts.of_batch.values() for number in numbers)
    pieces = batches.stream(partial(_pieces, cuts, rules)).gather(cuts.count, [sizes[n] for n in range(cuts.count)])
    return pieces.map_in_turn(_in_order)


def _pieces(cuts: Cuts, rules: Rules, batches: Iterator[tuple[int, Hits]]) -> Iterator[tuple[int, tuple[int, Hits]]]:
    for batch, hits in batches:
        numbers = cuts.of_batch[batch][::-1]  # later pieces go to disk before the first partition is finished
        if len(numbers) > 1:
            parts = split(hits, _partition_numbers(hits, cuts, rules), cuts.count)
            pieces = [parts[number]() for number in numbers]
            assert sum(map(len, pieces)) == len(hits), "a batch has rows for a partition that it was not cut for"
            del parts
        else:
            pieces = [hits] if numbers else []
        del hits  # or it would live while the partition is finished
        left = drained(pieces)
        for number in numbers:
            yield number, (batch, next(left))


def _partition_numbers(hits: Hits, cuts: Cuts, rules: Rules) -> Codes:
    days = derive(hits.select_existing(["day", MINUTE_NUMBER, "time"]), ["day"], rules)["day"]

    def of_day(name: str) -> Codes:
        figures = partial(pl.Series.replace_strict, old=cuts.days["day"], new=cuts.days[name], default=0)
        return days.map(lambda values: figures(values).cast(pl.UInt32)).series().to_numpy(writable=True)

    if cuts.has_whole_days:
        return of_day("first")
    return of_day("first") + part_numbers(hash_rows(hits, ["ip"], cuts.hash_seed), of_day("count"))


def _in_order(partition: tuple[int, list[tuple[int, Hits]]]) -> list[Hits]:
    """A partition's pieces in the order of the input. They are taken out of their list."""
    return [hits for _, hits in sorted(drained(partition[1]), key=lambda piece: piece[0])]
