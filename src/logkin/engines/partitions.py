"""The local shuffle: one partition while the rows fit in memory, and buckets on disk when they do not."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from logkin.engines import scratch
from logkin.engines.compact import Dictionaries, concat_tables, size_if_large
from logkin.engines.dataset import Plan, Route, Tables
from logkin.engines.packing import Packed, pack
from logkin.engines.scratch import Scratch
from logkin.threads import side_by_side

BUCKETS = 16
DEEPEST = 4  # each level splits an overfull bucket by the next digits of the route

Piece = Mapping[str, Packed]


@dataclass
class Bucket:
    pieces: list[Callable[[], Piece]] = field(default_factory=list)
    rows: int = 0
    size: float = 0


def split(tables: Tables, number: Route, count: int, take: Callable[[int, int, Piece], None]) -> None:
    """Pack the rows of each number, and hand over the number, how many they are, and the piece.

    Only the first piece can be empty.
    """
    numbers = {name: number(name, frame).cast(pl.UInt32).rechunk() for name, frame in tables.items()}

    def one(wanted: int) -> None:
        piece = {name: frame.filter(numbers[name] == wanted) for name, frame in tables.items()}
        if (rows := sum(map(len, piece.values()))) or not wanted:
            take(wanted, rows, {name: pack(frame.rechunk()) for name, frame in piece.items()})

    side_by_side(one, range(count), sum(map(len, tables.values())))


def _joined(items: list[Tables]) -> Tables:
    """The items as one, in which each column is contiguous. They are taken out of the list, and freed one by one."""
    columns = {name: frame.get_columns() for name, frame in concat_tables(items).items()}
    items.clear()
    return {name: pl.DataFrame([some.pop(0).rechunk() for _ in range(len(some))]) for name, some in columns.items()}


class Partitions:
    def __init__(self, disk: Scratch, plan: Plan, depth: int = 0) -> None:
        self._disk, self._plan, self._depth = disk, plan, depth
        self._route: Route | None = None
        self._dictionaries = Dictionaries()
        self._held: list[Tables] = []
        self._buckets: list[Bucket] = []

    @property
    def is_single(self) -> bool:
        return bool(self._held)

    def compact(self, tables: Mapping[str, pl.DataFrame | Packed]) -> Tables:
        """A step for the workers, which spares `fill` that work."""
        return self._dictionaries.compact(tables)

    def fill(self, items: Iterable[Tables]) -> None:
        for tables in items:
            if self._dictionaries.size > scratch.MEMORY:
                self._spill()
            if size := size_if_large(tables):
                self._scatter(tables, size)
            else:
                self._held.append(self.compact(tables))  # again, since a spill may have changed the mappings
                self._dictionaries.account(self._held[-1])
            del tables  # or it would live while the next one is made
        if self._buckets:
            self._spill()
            self._buckets = [part for bucket in self._buckets for part in self._divide(bucket)]
        elif self._held:
            self._held, self._dictionaries = [_joined(self._held)], Dictionaries()

    def read(self) -> Iterator[Tables]:
        yield from self._held
        group: list[Bucket] = []
        for bucket in self._buckets:
            if group and sum(one.size for one in group) + bucket.size > scratch.MEMORY:
                yield self._load(group)
                group = []
            group.append(bucket)
        if group:
            yield self._load(group)

    def _load(self, buckets: list[Bucket]) -> Tables:
        dictionaries, pieces = Dictionaries(), (piece for bucket in buckets for piece in bucket.pieces)
        return _joined(
            side_by_side(lambda load: dictionaries.compact(load()), pieces, sum(one.rows for one in buckets))
        )

    def _spill(self) -> None:
        if self._held:
            size, self._dictionaries = self._dictionaries.size, Dictionaries()
            self._scatter(_joined(self._held), size)

    def _scatter(self, tables: Tables, size: int) -> None:
        route = self._route = self._route or self._plan(lambda: tables)
        self._buckets = self._buckets or [Bucket() for _ in range(BUCKETS)]
        total = max(sum(map(len, tables.values())), 1)

        def take(number: int, rows: int, piece: Piece) -> None:
            bucket = self._buckets[number]
            bucket.pieces.append(self._disk.put(piece))
            bucket.rows, bucket.size = bucket.rows + rows, bucket.size + size * rows / total

        split(tables, lambda name, rows: route(name, rows) // BUCKETS**self._depth % BUCKETS, BUCKETS, take)

    def _divide(self, bucket: Bucket) -> list[Bucket]:
        """An overfull bucket as smaller ones."""
        if bucket.size <= 1.5 * scratch.MEMORY or self._depth + 1 == DEEPEST or len(bucket.pieces) < 2:
            return [bucket] if bucket.pieces else []
        route = self._route
        assert route
        smaller = Partitions(self._disk, lambda _: route, self._depth + 1)
        smaller.fill(smaller.compact(load()) for load in bucket.pieces)
        return smaller._buckets or [bucket]
