"""The engine for a cluster: Spark schedules, shuffles and retries, and the same steps run in its Python workers."""

import os
import re
import socket
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any, TypeVar

import polars as pl

from logkin.engines import workers
from logkin.engines.dataset import Dataset, Plan, Tables
from logkin.engines.local import LocalEngine, local_engine
from logkin.engines.sorting import Order
from logkin.engines.steps import Step
from logkin.errors import LogkinError, UsageError

T = TypeVar("T")
R = TypeVar("R")
N = TypeVar("N")

TASKS_AT_ONCE = 16  # in one Spark task, unless that would leave cores idle
MAPS_PER_PARTITION = 4
PART_SIZE = 128 << 20
SMALL = 16 << 20  # a result of this size is finished on the driver, sooner than Spark could start another stage
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class SparkEngine:
    context: Any
    local: LocalEngine
    cleanup: ExitStack
    is_local: bool = False

    def items(self, items: Iterable[T]) -> Dataset[T]:
        return self.local.items(items)

    def expand(self, tasks: Sequence[T], produce: Callable[[T], Iterable[R]], *, heavy: bool = False) -> Dataset[R]:
        cores = self.context.defaultParallelism
        wanted = len(tasks) if heavy else -(-len(tasks) // (TASKS_AT_ONCE * cores)) * cores
        source = self.context.parallelize(tasks, max(min(wanted, len(tasks)), 1))
        return SparkDataset(self, source, partial(workers.expand, produce))


@dataclass(frozen=True)
class SparkDataset(Dataset[T]):
    engine: SparkEngine
    source: Any  # an RDD
    load: Callable[[Iterator[Any]], Iterable[Any]]  # a partition of it as items
    steps: tuple[Step, ...] = ()
    count: int | None = None  # how many of its partitions hold items, if not all
    is_single: bool = False

    def map(self, step: Callable[[T], R]) -> Dataset[R]:
        return self._then(step)

    def map_noting(self, step: Callable[[T], tuple[R, N]], listen: Callable[[N], None]) -> Dataset[R]:
        return self._then(step, listen)

    def numbered(self) -> Dataset[tuple[int, T]]:
        return self._then(workers.NUMBER)

    def batches(self) -> Dataset[Tables]:
        return self._then(workers.BATCH)

    def _then(self, step: Callable[[Any], Any], listen: Callable[[Any], None] | None = None) -> Dataset[Any]:
        return replace(self, steps=(*self.steps, (step, listen)))

    def _stage(self, finish: Callable[[int, Iterator[Any]], Iterable[tuple[int, Any]]]) -> Any:
        """An RDD of what `finish` makes of each partition's items, under keys from 0, and of notes under -1."""
        steps = [(step, listen is not None) for step, listen in self.steps]  # the listeners stay here
        return self.source.mapPartitionsWithIndex(partial(workers.run_stage, self.load, steps, finish, self.count))

    def _tell(self, rows: Iterable[tuple[int, Any]]) -> None:
        """Hand the notes to their listeners. Spark keeps one attempt of each task, so each note comes once."""
        for _, notes in sorted((value for key, value in rows if key == workers.NOTES), key=itemgetter(0)):
            for position, note in notes:
                listen = self.steps[position][1]
                assert listen
                listen(note)

    def _store(self, sample: Callable[[Any], Any] | None = None) -> tuple[Any, int, list[Any]]:
        """Run the steps and keep the items on the workers' disks. Also returns their size, and samples of them."""
        from pyspark import StorageLevel

        stored = self._stage(partial(workers.store, sample)).persist(StorageLevel.DISK_ONLY)
        self.engine.cleanup.callback(stored.unpersist)
        rows = stored.filter(workers.is_about).collect()
        self._tell(rows)
        sizes = [value for key, value in rows if key == workers.SIZE]
        return stored, sum(size for size, _ in sizes), sizes

    def __iter__(self) -> Iterator[T]:
        stored, size, _ = self._store()
        yield from workers.load_stored(stored.collect() if size <= SMALL else stored.toLocalIterator(True))
        stored.unpersist()

    def keep(self) -> Dataset[Tables]:
        stored, size, _ = self._store()
        if size <= SMALL // 16 or (size <= SMALL and self.count is not None):
            return self.engine.items(list(workers.load_stored(stored.collect())))
        return SparkDataset(self.engine, stored, workers.load_stored)

    def shuffle(self, plan: Plan, shared: Collection[str] = ()) -> Dataset[Tables]:
        route = plan(self._first)
        maps = self.count or self.source.getNumPartitions()
        cores = self.engine.context.defaultParallelism
        count = -(-maps // (MAPS_PER_PARTITION * cores)) * cores
        # The notes go to one more partition. Fetching it runs the map stage, whose files later jobs reuse.
        shuffled = self._stage(partial(workers.scatter, route, count)).partitionBy(count + 1, lambda key: key)
        self._tell(self.engine.context.runJob(shuffled, list, [count]))
        return SparkDataset(self.engine, shuffled, partial(workers.gather, route), count=count)

    def _first(self) -> Any:
        """What the steps make of the first item of the first partition that has one."""
        sampled = replace(self, load=partial(workers.load_first, self.load))._stage(partial(workers.store, None))
        for partition in range(self.source.getNumPartitions()):
            for item in workers.load_stored(self.engine.context.runJob(sampled, list, [partition])):
                return item
        raise AssertionError("a dataset has at least one item")

    def sort(self, by: Sequence[str], descending: Sequence[bool], *, unique: bool = False) -> Dataset[pl.DataFrame]:
        order = Order(by, descending, unique)
        stored, size, samples = self._store(partial(workers.sample_keys, by))
        if size <= SMALL:
            return self.engine.items(workers.load_stored(stored.collect())).sort(by, descending, unique=unique)
        count = max(size // PART_SIZE + 1, self.engine.context.defaultParallelism)
        keys = order.sort(pl.concat(sample for _, sample in samples))
        weights = keys[workers.WEIGHT].cum_sum()
        bounds = keys.select(by)[weights.search_sorted(pl.int_range(1, count, eager=True) * weights[-1] // count)]
        ranged = stored.mapPartitions(partial(workers.scatter_ranges, bounds, order)).partitionBy(
            count, lambda key: key
        )
        return SparkDataset(self.engine, ranged, partial(workers.sort, order))

    def consume(self, write: Callable[[int, Iterator[T]], None]) -> int:
        self._tell(self._stage(partial(workers.consume, write)).collect())
        count: int = self.count or self.source.getNumPartitions()
        return count


@contextmanager
def spark_engine(spark: Any) -> Iterator[SparkEngine]:
    """An engine on a session, or on a master. A session that we start is stopped at the end."""
    try:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException
    except ImportError:
        raise LogkinError("--spark needs the `spark` extra. In logkin's folder, run: pip install '.[spark]'") from None
    with ExitStack() as cleanup:
        try:
            context = _start(spark, cleanup) if isinstance(spark, str) else _context_of(spark)
            yield SparkEngine(context, cleanup.enter_context(local_engine()), cleanup)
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
    if ours := re.search(r"logkin\.errors\.(Logkin|Usage)Error: (.*)", text):
        return (UsageError if ours[1] == "Usage" else LogkinError)(ours[2])
    if missing := re.search(r"No module named '[\w.]+'", text):
        return LogkinError(f"Spark's workers say: {missing[0]}. Install logkin there, and set PYSPARK_PYTHON.")
    causes = chain(re.findall(r"(?m)^\w+(?:\.\w+)*Error: .*", text), re.findall(r"Exception: (.*)", text), [text])
    return LogkinError(f"Spark failed: {next(causes)[:500]}")
