"""The engine for one process: steps run in threads, and what does not fit in memory waits on disk."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import polars as pl

from logkin.engines.compact import Batcher
from logkin.engines.dataset import Dataset, Plan, Tables
from logkin.engines.partitions import Partitions
from logkin.engines.scratch import Scratch
from logkin.engines.sorting import Order, sorted_frames
from logkin.engines.steps import Step, run_steps

T = TypeVar("T")
R = TypeVar("R")
N = TypeVar("N")

# Each thread holds a block and what it makes of it, so their number bounds the memory.
THREADS = max(2, min(pl.thread_pool_size(), 6))


@dataclass(frozen=True)
class LocalEngine:
    scratch: Scratch
    cleanup: ExitStack
    is_local: bool = True

    def items(self, items: Iterable[T]) -> Dataset[T]:
        return LocalDataset(self, lambda: items)

    def expand(self, tasks: Sequence[T], produce: Callable[[T], Iterable[R]], *, heavy: bool = False) -> Dataset[R]:
        return LocalDataset(self, lambda: (item for task in tasks for item in produce(task)))


@contextmanager
def local_engine() -> Iterator[LocalEngine]:
    with closing(Scratch()) as scratch, ExitStack() as cleanup:
        yield LocalEngine(scratch, cleanup)


@dataclass(frozen=True)
class LocalDataset(Dataset[T]):
    engine: LocalEngine
    source: Callable[[], Iterable[Any]]
    steps: tuple[Step, ...] = ()
    large: bool = False  # items are whole partitions, of which the memory holds one
    is_single: bool = False

    def __iter__(self) -> Iterator[T]:
        threaded = self.steps and not self.large
        for item, notes in self._in_threads() if threaded else map(self._run, self.source()):
            for position, note in notes:
                listen = self.steps[position][1]
                assert listen
                listen(note)
            yield item
            del item  # or it would live while the next one is made

    def _run(self, item: Any) -> tuple[T, list[tuple[int, Any]]]:
        return run_steps(self.steps, item)

    def _in_threads(self) -> Iterator[Any]:
        pool = ThreadPoolExecutor(THREADS)
        self.engine.cleanup.callback(pool.shutdown, cancel_futures=True)
        running: deque[Future[Any]] = deque()
        for item in self.source():
            running.append(pool.submit(self._run, item))
            if len(running) > THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
        pool.shutdown()

    def map(self, step: Callable[[T], R]) -> Dataset[R]:
        return LocalDataset(self.engine, self.source, (*self.steps, (step, None)), self.large, self.is_single)

    def map_noting(self, step: Callable[[T], tuple[R, N]], listen: Callable[[N], None]) -> Dataset[R]:
        return LocalDataset(self.engine, self.source, (*self.steps, (step, listen)), self.large, self.is_single)

    def numbered(self) -> Dataset[tuple[int, T]]:
        return LocalDataset(self.engine, lambda: enumerate(self), large=self.large)

    def keep(self) -> Dataset[Tables]:
        items: Iterable[Any] = self
        kept = [tables.copy for tables in items] if self.is_single else self.engine.scratch.keep(items)
        return LocalDataset(self.engine, lambda: (load() for load in kept), (), self.large, self.is_single)

    def batches(self) -> Dataset[Tables]:
        items: Dataset[Any] = self
        if self.is_single:
            return items
        batcher = Batcher(self.engine.scratch.lexicon)
        batches = batcher.batches(items if self.large else items.map(batcher.compact))
        first = list(islice(batches, 1))

        def source() -> Iterator[Tables]:
            while first:
                yield first.pop()
            yield from batches

        return LocalDataset(self.engine, source, large=True, is_single=not batcher.has_overflowed)

    def shuffle(self, plan: Plan, shared: Collection[str] = ()) -> Dataset[Tables]:
        partitions, batches = Partitions(self.engine.scratch, plan), self.batches()
        partitions.fill(batches, lambda: not batches.is_single, shared)
        return LocalDataset(self.engine, partitions.read, large=True, is_single=partitions.is_single)

    def sort(self, by: Sequence[str], descending: Sequence[bool], *, unique: bool = False) -> Dataset[pl.DataFrame]:
        frames: Iterable[Any] = self
        order = Order(by, descending, unique)
        return LocalDataset(self.engine, lambda: sorted_frames(frames, order, self.engine.scratch))

    def consume(self, write: Callable[[int, Iterator[T]], None]) -> int:
        write(0, iter(self))
        return 1
