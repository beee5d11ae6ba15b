"""The local shuffle: one partition while the rows fit in memory, and buckets on disk when they do not."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from logkin.engines import scratch
from logkin.engines.compact import Batcher, Dictionaries, joined
from logkin.engines.dataset import Plan, Route, Tables
from logkin.engines.lexicon import ENTRY_OVERHEAD
from logkin.engines.packing import Packed
from logkin.engines.scratch import Scratch, size_of
from logkin.threads import ahead, side_by_side

BUCKETS = 16
DEEPEST = 4  # each level splits an overfull bucket by the next digits of the route
ROW_WORK = 32  # bytes that grouping takes for each row, however narrow

Piece = Mapping[str, Packed]


@dataclass
class Bucket:
    pieces: list[Callable[[], Piece]] = field(default_factory=list)
    rows: int = 0
    size: int = 0


def split(tables: Tables, number: Route, count: int, take: Callable[[int, Tables], None]) -> None:
    """Hand over each number with its rows. Only the first can have none."""
    total = sum(map(len, tables.values()))

    def rows_by_number(name: str) -> dict[int, pl.Series]:
        numbers = number(name, tables[name]).cast(pl.UInt32).to_frame("number").with_row_index()
        groups = numbers.group_by("number").agg("index")
        return dict(zip(groups["number"], groups["index"], strict=True))

    places = dict(zip(tables, side_by_side(rows_by_number, tables, total), strict=True))

    def one(wanted: int) -> None:
        if not wanted or any(wanted in rows for rows in places.values()):
            take(wanted, {name: tables[name][rows.get(wanted, slice(0))] for name, rows in places.items()})

    side_by_side(one, range(count), total)


def _size(frame: pl.DataFrame, packed: Packed) -> int:
    """The memory that a piece takes once it is read back and worked on."""
    mappings = packed.entries * ENTRY_OVERHEAD + sum(map(len, packed.values.values()))
    return size_of(frame) + len(frame) * ROW_WORK + mappings


class Partitions:
    def __init__(self, disk: Scratch, plan: Plan, depth: int = 0) -> None:
        self._disk, self._plan, self._depth = disk, plan, depth
        self._route: Route | None = None
        self._only: list[Tables] = []
        self._buckets: list[Bucket] = []

    @property
    def is_single(self) -> bool:
        return bool(self._only)

    def fill(self, batches: Iterable[Tables], are_many: Callable[[], bool], shared: Collection[str] = ()) -> None:
        """Take all rows. `are_many` is asked once the first batch has come."""
        for tables in batches:
            if are_many():
                self._scatter(tables, shared)
            else:
                self._only.append(tables)
            del tables  # or it would live while the next one is made
        self._buckets = [part for bucket in self._buckets for part in self._divide(bucket)]

    def fill_packed(self, pieces: Iterable[Piece]) -> None:
        batcher = Batcher(self._disk.lexicon)
        self.fill(batcher.batches(map(batcher.compact, pieces)), lambda: batcher.has_overflowed)

    def read(self) -> Iterator[Tables]:
        yield from self._only
        groups: list[list[Bucket]] = []
        for bucket in self._buckets:
            if not groups or sum(one.size for one in groups[-1]) + bucket.size > scratch.MEMORY:
                groups.append([])
            groups[-1].append(bucket)
        yield from ahead(map(self._load, groups))

    def _load(self, buckets: list[Bucket]) -> Tables:
        dictionaries = Dictionaries(self._disk.lexicon)
        pieces, rows = (piece for bucket in buckets for piece in bucket.pieces), sum(one.rows for one in buckets)
        return joined(side_by_side(lambda load: dictionaries.compact(load()), pieces, rows))

    def _scatter(self, tables: Tables, shared: Collection[str]) -> None:
        route = self._route = self._route or self._plan(lambda: tables)
        self._buckets = self._buckets or [Bucket() for _ in range(BUCKETS)]
        for name in tables if shared else ():  # in place, which frees the batch's own mappings
            tables[name] = self._disk.lexicon.adopt(tables[name], shared, int(scratch.LEXICON_SHARE * scratch.MEMORY))

        def take(number: int, piece: Tables) -> None:
            bucket, packed = self._buckets[number], {name: self._disk.pack(frame) for name, frame in piece.items()}
            bucket.pieces.append(self._disk.put(packed))
            bucket.rows += sum(map(len, piece.values()))
            bucket.size += sum(map(_size, piece.values(), packed.values()))

        split(tables, lambda name, rows: route(name, rows) // BUCKETS**self._depth % BUCKETS, BUCKETS, take)

    def _divide(self, bucket: Bucket) -> list[Bucket]:
        """An overfull bucket as smaller ones."""
        if bucket.size <= 1.5 * scratch.MEMORY or self._depth + 1 == DEEPEST or len(bucket.pieces) < 2:
            return [bucket] if bucket.pieces else []
        route = self._route
        assert route
        smaller = Partitions(self._disk, lambda _: route, self._depth + 1)
        smaller.fill_packed(load() for load in bucket.pieces)
        return smaller._buckets or [bucket]
