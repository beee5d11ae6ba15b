"""The shuffle within a process: one partition while the rows fit a stage, and buckets on disk when they do not."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

import numpy as np

from logkin.engines.dataset import Route, Tables
from logkin.engines.memory import size_of
from logkin.engines.scratch import Scratch
from logkin.hits import concat
from logkin.hits.arrays import order_by, tally
from logkin.kernels.declare import Codes
from logkin.kernels.interning import SPREAD
from logkin.threads import for_each, side_by_side

T = TypeVar("T")
R = TypeVar("R")

USUAL_BUCKETS, MOST_BUCKETS = 16, 64
DEEPEST = 4  # each level splits an overfull bucket anew


def take_up_to(size: int, items: Iterator[T]) -> tuple[list[T], bool]:
    """The next items, until they pass `size` bytes, and whether they did."""
    held, total = [], 0
    for item in items:
        held.append(item)
        if (total := total + size_of(item)) > size:
            return held, True
    return held, False


def drained(items: list[T]) -> Iterator[T]:
    """The items, each taken out of the list, so that it is freed once it has been used."""
    while items:
        yield items.pop(0)


def batches(size: int, join: Callable[[list[T]], R], items: Iterator[T]) -> Iterator[R]:
    """Neighbouring items, joined until they pass `size` bytes."""
    while held := take_up_to(size, items)[0]:
        yield join(held)


def joined(items: list[Tables]) -> Tables:
    """The items as one. They give their columns up."""
    rows = sum(len(hits) for tables in items for hits in tables.values())
    return for_each(lambda name: concat([one[name] for one in items]), items[0], rows)


def split(tables: Tables, route: Route, level: int, count: int, take: Callable[[Tables], R]) -> list[R]:
    """What `take` makes of each of `count` parts of the rows. Each level parts them in a way of its own."""

    def rows_of_parts(name: Hashable) -> list[Codes]:
        mixed = route(name, tables[name]) * np.uint32(pow(SPREAD, level + 1, 2**32))
        numbers = (mixed >> np.uint32(16)) * np.uint32(count) >> np.uint32(16)
        return np.split(order_by(numbers, count), tally(numbers, count).cumsum()[:-1])

    def part(number: int) -> R:
        return take({name: hits.take(rows[name][number]).trimmed() for name, hits in tables.items()})

    total = sum(map(len, tables.values()))
    rows = for_each(rows_of_parts, tables, total)
    return side_by_side(part, range(count), total)


@dataclass
class _Bucket:
    pieces: list[Callable[[], Tables]] = field(default_factory=list)
    rows: int = 0
    size: int = 0


@dataclass(frozen=True)
class Regrouped:
    """Rows regrouped by a route. They can be read many times."""

    only: Tables | None
    groups: list[list[_Bucket]]

    def __iter__(self) -> Iterator[Tables]:
        if self.only is not None:
            return iter([{name: hits.copy() for name, hits in self.only.items()}])
        return map(_load, self.groups)


def _load(buckets: list[_Bucket]) -> Tables:
    pieces = (piece for bucket in buckets for piece in bucket.pieces)
    return joined(side_by_side(lambda load: load(), pieces, sum(bucket.rows for bucket in buckets)))


def partition(
    items: Iterable[Tables], route: Route, disk: Scratch, stage_size: int, expected_size: int | None = None
) -> Regrouped:
    held, is_full = take_up_to(stage_size if expected_size is None else 0, items := iter(items))
    if not is_full:
        return Regrouped(joined(held) if held else None, [])
    count = USUAL_BUCKETS if expected_size is None else _bucket_count(expected_size, stage_size)
    groups: list[list[_Bucket]] = []
    for bucket in _buckets(chain(drained(held), items), route, disk, stage_size, count, 1):
        if not groups or sum(one.size for one in groups[-1]) + bucket.size > stage_size:
            groups.append([])
        groups[-1].append(bucket)
    return Regrouped(None, groups)


def _bucket_count(size: int, stage_size: int) -> int:
    return min(size // stage_size + 2, MOST_BUCKETS)


def _buckets(
    items: Iterator[Tables], route: Route, disk: Scratch, stage_size: int, count: int, level: int
) -> Iterator[_Bucket]:
    def put(piece: Tables) -> tuple[Callable[[], Tables], int, int]:
        return disk.put(piece), sum(map(len, piece.values())), size_of(piece)

    buckets = [_Bucket() for _ in range(count)]
    for tables in batches(stage_size // 4, joined, items):
        for bucket, (load, rows, size) in zip(buckets, split(tables, route, level, count, put), strict=True):
            if rows or not bucket.pieces:
                bucket.pieces.append(load)
                bucket.rows, bucket.size = bucket.rows + rows, bucket.size + size
        del tables  # or it would live while the next one is made
    rows = sum(bucket.rows for bucket in buckets)
    for bucket in buckets:
        # Rows that all stayed together have one route, and no level would part them.
        if bucket.size > 1.5 * stage_size and level < DEEPEST and (bucket.rows < rows or level == 1):
            pieces = (load() for load in bucket.pieces)
            yield from _buckets(pieces, route, disk, stage_size, _bucket_count(bucket.size, stage_size), level + 1)
        elif bucket.rows or not rows:
            yield bucket
