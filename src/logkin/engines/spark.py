"""The engine for a cluster: Spark schedules, shuffles and retries, and the same steps run in its Python workers."""

import math
import os
import re
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any, TypeVar

import polars as pl

from logkin.base.errors import LogkinError, UsageError, missing_extra
from logkin.engines import workers
from logkin.engines.dataset import Dataset
from logkin.engines.local import LocalEngine
from logkin.engines.merge_sort import Order
from logkin.engines.notes import without_note

T = TypeVar("T")
R = TypeVar("R")
N = TypeVar("N")

ITEMS_PER_PARTITION = 1 << 20
PART_SIZE = 128 << 20
SMALL = 16 << 20  # a result of this size is finished on the driver, sooner than Spark could start another stage
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class SparkEngine:
    context: Any
    local: LocalEngine
    cleanup: ExitStack
    is_local: bool = False

    @property
    def buffer_size(self) -> int:
        return self.local.buffer_size

    def part_size(self, total: int) -> int:
        """Each core is to get as many parts as the others."""
        cores: int = self.context.defaultParallelism
        count = math.ceil(total / (self.buffer_size * cores) or 1) * cores
        return min(self.buffer_size, max(total // count + 1, SMALL))

    def items(self, items: Iterable[T]) -> Dataset[T]:
        return self.local.items(items)

    def spread(self, items: Dataset[T]) -> Dataset[T]:
        return items if isinstance(items, SparkDataset) else self.expand(list(items), lambda item: [item])

    def expand(self, tasks: Sequence[T], produce: Callable[[T], Iterable[R]], *, together: int = 1) -> Dataset[R]:
        cores = self.context.defaultParallelism
        wanted = math.ceil(len(tasks) / (together * cores)) * cores
        source = self.context.parallelize(tasks, max(min(wanted, len(tasks)), 1))
        return SparkDataset(self, source, (lambda _, some: chain.from_iterable(map(produce, some)),))


@dataclass(frozen=True)
class SparkDataset(Dataset[T]):
    engine: SparkEngine
    source: Any  # an RDD
    steps: tuple[workers.Step, ...]  # the first makes items of its rows

    def _then(self, step: workers.Step) -> "SparkDataset[Any]":
        return replace(self, steps=(*self.steps, step))

    def _rdd(self) -> Any:
        return self.source.mapPartitionsWithIndex(partial(workers.run_steps, self.steps))

    def map(self, step: Callable[[T], R]) -> "SparkDataset[R]":
        return self._then(lambda _, items: map(step, items))

    def stream(self, step: Callable[[Iterator[T]], Iterable[R]]) -> Dataset[R]:
        return self._then(lambda _, items: step(items))

    def numbered(self) -> Dataset[tuple[int, T]]:
        return self._then(lambda index, items: enumerate(items, index * ITEMS_PER_PARTITION))

    def _store(self, sample: Callable[[Any], Any] | None = None) -> "_Stored":
        """Run the steps, and keep the items on the workers' disks."""
        from pyspark import StorageLevel

        rdd = self._then(partial(workers.store, sample))._rdd().persist(StorageLevel.DISK_ONLY)
        self.engine.cleanup.callback(rdd.unpersist)
        rows = rdd.filter(workers.is_about).collect()
        sizes = [value for key, value in rows if key == workers.SIZE]
        return _Stored(rdd, sum(size for size, _ in sizes), [sample for _, sample in sizes], _notes(rows))

    def __iter__(self) -> Iterator[T]:
        stored = self.map(without_note)._store()
        yield from stored.items()
        stored.rdd.unpersist()

    def keep_each(
        self,
        step: Callable[[T], tuple[R, N]],
        *,
        is_read_once: bool = False,
        is_one_of_many: Callable[[N], bool] | None = None,
    ) -> tuple[Dataset[R], list[N]]:
        stored = self.map(step)._store()
        if stored.size <= (SMALL if is_read_once else SMALL // 16):
            return self.engine.items(list(stored.items())), stored.notes
        return SparkDataset(self.engine, stored.rdd, (workers.load_stored,)), stored.notes

    def gather(
        self: "SparkDataset[tuple[int, R]]", count: int, sizes: Sequence[int] = ()
    ) -> Dataset[tuple[int, list[R]]]:
        groups = self._then(workers.pickled)._rdd().partitionBy(count, lambda number: number)
        return SparkDataset(self.engine, groups, (workers.gathered,))

    def sort(self: "SparkDataset[tuple[pl.DataFrame, N]]", order: Order) -> tuple[Dataset[pl.DataFrame], list[N]]:
        stored = self._store(partial(workers.sample_keys, order.by))
        if stored.size <= SMALL:
            return self.engine.items(map(without_note, stored.items())).sort(order)[0], stored.notes
        count = max(stored.size // PART_SIZE + 1, self.engine.context.defaultParallelism)
        keys = order.sort(pl.concat(stored.samples))
        weights = keys[workers.WEIGHT].cum_sum()
        bounds = keys.select(order.by)[weights.search_sorted(pl.int_range(1, count, eager=True) * weights[-1] // count)]
        ranges = stored.rdd.mapPartitionsWithIndex(partial(workers.scatter_ranges, bounds, order))
        load = partial(workers.sort, order, self.engine.buffer_size)
        return SparkDataset(self.engine, ranges.partitionBy(count, lambda key: key), (load,)), stored.notes

    def consume(self, write: Callable[[int, Iterator[T]], R]) -> list[R]:
        written: list[R] = self._then(lambda index, items: [write(index, items)])._rdd().collect()
        return written


@dataclass(frozen=True)
class _Stored:
    rdd: Any
    size: int
    samples: list[Any]
    notes: list[Any]

    def items(self) -> Iterator[Any]:
        return workers.load_stored(0, self.rdd.collect() if self.size <= SMALL else self.rdd.toLocalIterator(True))


def _notes(rows: Iterable[workers.Row]) -> list[Any]:
    """Spark keeps one attempt of each task, so each note comes once."""
    return [note for _, note in sorted((value for key, value in rows if key == workers.NOTE), key=itemgetter(0))]


@contextmanager
def spark_engine(spark: Any, local: LocalEngine) -> Iterator[SparkEngine]:
    """An engine on a session, or on a master. A session that we start is stopped at the end."""
    try:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException
    except ImportError:
        raise LogkinError(missing_extra("--spark", "spark")) from None
    with ExitStack() as cleanup:
        try:
            context = _start(spark, cleanup) if isinstance(spark, str) else _context_of(spark)
            yield SparkEngine(context, local, cleanup)
        except (Py4JError, PySparkException) as error:
            raise _cause(error) from error


def _context_of(session: Any) -> Any:
    try:
        return session.sparkContext
    except Exception:
        raise UsageError("spark= takes a master's name or a classic SparkSession. Spark Connect has no RDDs.") from None


def _start(master: str, cleanup: ExitStack) -> Any:
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkRuntimeError

    if SparkContext._active_spark_context:
        return SparkContext._active_spark_context
    _check_reachable(master)
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ  # then the Python and the logging are chosen already
    if not is_submitted:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        SparkContext._ensure_initialized()
    except PySparkRuntimeError as error:
        raise LogkinError("Spark did not start. It needs Java 17 or later, on the PATH or in JAVA_HOME.") from error
    settings = SparkConf()  # from spark-submit and spark-defaults.conf
    if master != "submit":
        settings.setMaster(master)
    settings.setIfMissing("spark.executorEnv.POLARS_MAX_THREADS", settings.get("spark.task.cpus") or "1")
    settings.setIfMissing("spark.rdd.compress", "false")  # to compress stored hits takes longer than to write them
    if not is_submitted:
        settings.setAppName("logkin").set("spark.ui.showConsoleProgress", str(sys.stderr.isatty()).lower())
        settings.setIfMissing("spark.log.level", "OFF")  # a failure comes back as an error
    context = SparkContext(conf=settings)
    cleanup.callback(context.stop)
    return context


def _check_reachable(master: str) -> None:
    """Spark itself would try a standalone master for a minute."""
    if not master.startswith("spark://"):
        return
    for address in master.removeprefix("spark://").split(","):
        host, _, port = address.rpartition(":")
        with (
            suppress(OSError, ValueError, OverflowError),
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS),
        ):
            return
    raise LogkinError(f"cannot reach the Spark master {master}. Check its address and port, and that it is running.")


def _cause(error: Exception) -> LogkinError:
    """The gist of a Java stack trace, which may hold a worker's Python one."""
    text = str(error)
    if ours := re.search(r"logkin\.base\.errors\.(Logkin|Usage)Error: (.*(?:\n(?!\tat | SQLSTATE).+)*)", text):
        return (UsageError if ours[1] == "Usage" else LogkinError)(ours[2])
    if missing := re.search(r"No module named '[\w.]+'", text):
        return LogkinError(f"Spark's workers say: {missing[0]}. Install logkin there, and set PYSPARK_PYTHON.")
    causes = chain(re.findall(r"(?m)^\w+(?:\.\w+)*Error: .*", text), re.findall(r"Exception: (.*)", text), [text])
    return LogkinError(f"Spark failed: {next(causes)[:500]}")
