"""The local shuffle: one partition while the rows fit in memory, and buckets on disk when they do not."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from logkin.engines import scratch
from logkin.engines.compact import Dictionaries, concat_tables
from logkin.engines.dataset import Plan, Route, Tables
from logkin.engines.scratch import Scratch

BUCKETS = 16
DEEPEST = 4  # each level splits an overfull bucket by the next digits of the route


@dataclass
class Bucket:
    pieces: list[dict[str, Callable[[], pl.DataFrame]]] = field(default_factory=list)
    size: float = 0

    def read(self) -> Iterator[Tables]:
        return ({name: load() for name, load in piece.items()} for piece in self.pieces)


def split(tables: Tables, number: Route, count: int) -> Iterator[Tables]:
    """The rows whose number is 0, then those whose number is 1, and so on."""
    numbers = {name: number(name, frame).cast(pl.UInt32) for name, frame in tables.items()}
    for wanted in range(count):
        yield {name: frame.filter(numbers[name] == wanted).rechunk() for name, frame in tables.items()}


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

    def compact(self, tables: Tables) -> Tables:
        """A step for the workers, which spares `fill` that work."""
        return self._dictionaries.compact(tables)

    def fill(self, items: Iterable[Tables]) -> None:
        for tables in items:
            if self._dictionaries.size > scratch.MEMORY:
                self._spill()
            self._held.append(self.compact(tables))  # again, since a spill may have changed the mappings
            self._dictionaries.account(self._held[-1])
        if self._buckets:
            self._spill()
            self._buckets = [part for bucket in self._buckets for part in self._split(bucket)]
        elif self._held:
            self._held, self._dictionaries = [_joined(self._held)], Dictionaries()

    def read(self) -> Iterator[Tables]:
        if self._held:
            yield self._held[0]
        group: list[Bucket] = []
        for bucket in self._buckets:
            if group and sum(one.size for one in group) + bucket.size > scratch.MEMORY:
                yield self._load(group)
                group = []
            group.append(bucket)
        if group:
            yield self._load(group)

    def _load(self, buckets: list[Bucket]) -> Tables:
        dictionaries = Dictionaries()
        return _joined([dictionaries.compact(piece) for bucket in buckets for piece in bucket.read()])

    def _spill(self) -> None:
        tables, size = concat_tables(self._held), self._dictionaries.size
        self._held, self._dictionaries = [], Dictionaries()
        route = self._route = self._route or self._plan(lambda: tables)
        self._buckets = self._buckets or [Bucket() for _ in range(BUCKETS)]
        pieces = split(tables, lambda name, rows: route(name, rows) // BUCKETS**self._depth % BUCKETS, BUCKETS)
        rows = max(sum(map(len, tables.values())), 1)
        for number, (bucket, piece) in enumerate(zip(self._buckets, pieces, strict=True)):
            if (share := sum(map(len, piece.values())) / rows) or not (number or bucket.pieces):
                bucket.pieces.append({name: self._disk.save(frame) for name, frame in piece.items()})
                bucket.size += size * share

    def _split(self, bucket: Bucket) -> list[Bucket]:
        """An overfull bucket as smaller ones."""
        if bucket.size <= 1.5 * scratch.MEMORY or self._depth + 1 == DEEPEST or len(bucket.pieces) < 2:
            return [bucket] if bucket.pieces else []
        route = self._route
        assert route
        smaller = Partitions(self._disk, lambda _: route, self._depth + 1)
        smaller.fill(bucket.read())
        return smaller._buckets or [bucket]
