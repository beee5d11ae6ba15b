"""The engine for one process: steps run in threads, and what does not fit in memory waits on disk."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import call
from typing import Any, TypeVar

import polars as pl

from logkin.base.process_settings import release_memory
from logkin.base.threads import MOST_THREADS
from logkin.engines.batches import drained
from logkin.engines.dataset import Dataset
from logkin.engines.memory import size_of
from logkin.engines.merge_sort import Order, sort_frames
from logkin.engines.notes import with_notes
from logkin.engines.scratch import Scratch

T = TypeVar("T")
R = TypeVar("R")
N = TypeVar("N")

# Each thread holds a block and what it makes of it, so their number bounds the memory.
THREADS = max(2, min(pl.thread_pool_size(), MOST_THREADS))


@dataclass(frozen=True)
class LocalEngine:
    buffer_size: int
    scratch: Scratch
    cleanup: ExitStack
    is_local: bool = True
    pools: set[ThreadPoolExecutor] = field(default_factory=set)  # of the datasets that have not been read to their end

    def part_size(self, total: int) -> int:
        return self.buffer_size

    def items(self, items: Iterable[T]) -> Dataset[T]:
        return LocalDataset(self, lambda: items)

    def spread(self, items: Dataset[T]) -> Dataset[T]:
        return items

    def expand(self, tasks: Sequence[T], produce: Callable[[T], Iterable[R]], *, together: int = 1) -> Dataset[R]:
        return LocalDataset(self, lambda: (item for task in tasks for item in produce(task)))


@contextmanager
def local_engine(buffer_size: int) -> Iterator[LocalEngine]:
    with closing(Scratch()) as scratch, ExitStack() as cleanup:
        engine = LocalEngine(buffer_size, scratch, cleanup)
        try:
            yield engine
        finally:
            for pool in list(engine.pools):
                pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class LocalDataset(Dataset[T]):
    engine: LocalEngine
    source: Callable[[], Iterable[Any]]
    steps: tuple[Callable[[Any], Any], ...] = ()

    def __iter__(self) -> Iterator[T]:
        return self._in_threads() if self.steps else iter(self.source())

    def _in_threads(self) -> Iterator[T]:
        pool = ThreadPoolExecutor(THREADS)
        self.engine.pools.add(pool)
        running: deque[Future[Any]] = deque()
        for item in self.source():
            running.append(pool.submit(reduce, lambda value, step: step(value), self.steps, item))
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
        pool.shutdown()
        self.engine.pools.remove(pool)

    def map(self, step: Callable[[T], R]) -> Dataset[R]:
        return LocalDataset(self.engine, self.source, (*self.steps, step))

    def stream(self, step: Callable[[Iterator[T]], Iterable[R]]) -> Dataset[R]:
        return LocalDataset(self.engine, lambda: step(iter(self)))

    def numbered(self) -> Dataset[tuple[int, T]]:
        return self.stream(enumerate)

    def keep_each(
        self,
        step: Callable[[T], tuple[R, N]],
        *,
        is_read_once: bool = False,
        is_one_of_many: Callable[[N], bool] | None = None,
    ) -> tuple[Dataset[R], list[N]]:
        """Results stay in memory while they are small, or until a second step needs the room."""
        held, saved, notes, size = list[R](), list[Callable[[], R]](), list[N](), 0
        room = self.engine.buffer_size // 2

        def save() -> None:
            release_memory()  # since writing copies the text
            saved.extend(map(self.engine.scratch.put, drained(held)))
            release_memory()

        for item in self:
            if held and size > room:
                save()
            result, note = step(item)
            held.append(result)
            notes.append(note)
            size += size_of(result)
            del item, result  # or they would live while the next ones are made
            if saved or (size > room and is_one_of_many and is_one_of_many(note)):
                save()
        kept = saved or [partial(_same, result) for result in drained(held)]
        return LocalDataset(self.engine, lambda: map(call, drained(kept) if is_read_once else kept)), notes

    def gather(
        self: "LocalDataset[tuple[int, R]]", count: int, sizes: Sequence[int] = ()
    ) -> Dataset[tuple[int, list[R]]]:
        return LocalDataset(self.engine, partial(self._gathered, count, sizes))

    def _gathered(
        self: "LocalDataset[tuple[int, R]]", count: int, sizes: Sequence[int]
    ) -> Iterator[tuple[int, list[R]]]:
        """The first list that is still open grows in memory. Items for later ones wait on disk, unless small."""
        waiting, first, room = [list[Callable[[], R]]() for _ in range(count)], 0, self.engine.buffer_size // 8
        with closing(Scratch()) as disk:
            for number, item in self:
                is_small = (size := size_of(item)) <= room
                waiting[number].append(partial(_same, item) if is_small or number == first else disk.put(item))
                room -= size if is_small and number != first else 0
                del item
                while sizes and first < count and len(waiting[first]) == sizes[first]:
                    yield first, list(map(call, drained(waiting[first])))
                    first += 1
            for number in range(first, count):
                yield number, list(map(call, drained(waiting[number])))

    def sort(self: "LocalDataset[tuple[pl.DataFrame, N]]", order: Order) -> tuple[Dataset[pl.DataFrame], list[N]]:
        rows, notes = with_notes(partial(sort_frames, order, self.engine.scratch, self.engine.buffer_size), self)
        return self.engine.items(rows), notes

    def consume(self, write: Callable[[int, Iterator[T]], R]) -> list[R]:
        return [write(0, iter(self))]


def _same(item: T) -> T:
    return item
