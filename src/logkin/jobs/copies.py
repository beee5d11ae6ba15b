"""Reading a copy of a log, or a log that a store has, only once.

Two logs overlap only if one has the other's first request. A query looks out for that while it reads, which costs
little. Only then are logs read again and compared.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeAlias

import polars as pl

from logkin.copies.overlap import shared_lines
from logkin.copies.traces import COLUMNS, stretches_of, trace_of
from logkin.engines.dataset import Dataset, Engine
from logkin.engines.local import local_engine
from logkin.files import blocks
from logkin.files.disks import base_name
from logkin.hits import Hits
from logkin.hits.arrays import rows_where
from logkin.jobs.inputs import Inputs, Read
from logkin.notices import inert, notice
from logkin.parsing.account import Account
from logkin.parsing.convert import schema_of
from logkin.parsing.detect import OPENING, Log
from logkin.parsing.reader import LOG, PLACES, with_lines_counted_on
from logkin.parsing.stretches import END, Stretches
from logkin.store.beside import held_lines
from logkin.store.reading import Period

# The blocks of some inputs, with these columns beside those that the job needs.
Reader: TypeAlias = Callable[[Inputs, Sequence[str]], Dataset[Read]]

CHEAP = tuple(name for name in OPENING if name != "url")  # every job scans these, to check its lines
MOST_NAMED = 10


@dataclass(frozen=True)
class Openings:
    """The first request of each log."""

    rows: pl.DataFrame

    @staticmethod
    def of(logs: Sequence[Log], columns: Sequence[str]) -> "Openings":
        rows = [(number, *log.opening) for number, log in enumerate(logs) if log.opening and not log.is_left_out]
        return Openings(
            pl.DataFrame(rows, {"opened": pl.Int64, **schema_of(OPENING)}, orient="row")[:, ["opened", *columns]]
        )

    def met_in(self, hits: Hits) -> list[tuple[int, int]]:
        """The pairs of logs, the earlier first, in which one has the other's first request among these hits."""
        times = hits["time"].series()
        near = self.rows.filter(pl.col("time").is_between(times.min(), times.max())) if len(hits) else self.rows.clear()
        if near.is_empty():
            return []
        columns = near.columns[1:]
        found = hits.select([LOG, *columns]).take(rows_where(times.is_in(near["time"].implode()).to_numpy())).frame()
        pairs = found.join(near, on=columns, nulls_equal=True).filter(pl.col(LOG) != pl.col("opened"))
        return pairs.select(a=pl.min_horizontal(LOG, "opened"), b=pl.max_horizontal(LOG, "opened")).unique().rows()


def each_once(inputs: Inputs, engine: Engine, read: Reader, step: Callable[[Read], Read]) -> Dataset[Read]:
    """The blocks that `read` makes, each through `step`, without the lines that an earlier input has too."""

    def plainly(chosen: Inputs) -> Dataset[Read]:
        return read(chosen, ()).map(step)

    openings = Openings.of(inputs.logs, CHEAP)
    if not len(openings.rows) or len(openings.rows) + len(inputs.stores) < 2:
        return plainly(inputs)
    if inputs.stores or not engine.is_local or openings.rows.select(CHEAP).is_duplicated().any():
        return plainly(without_copies(inputs, engine))

    def watch(block: Read) -> tuple[Hits, Account, bool]:
        is_suspect = bool(openings.met_in(block[0]))
        return *step(block), is_suspect

    def until_suspect(watched: Iterator[tuple[Hits, Account, bool]]) -> Iterator[Read]:
        so_far = Account()
        for hits, account, is_suspect in watched:
            if is_suspect:  # no line before this block is a copy
                yield from plainly(_after(so_far, without_copies(inputs, engine)))
                return
            so_far = (so_far + account).brief()
            yield hits, account

    return read(inputs, (LOG, *CHEAP)).map(watch).stream(until_suspect)


def _after(done: Account, inputs: Inputs) -> Inputs:
    """The inputs without the lines that have been read."""
    if done.last_log is None:
        return inputs
    logs = [log.without(Stretches.up_to(END)) for log in inputs.logs[: done.last_log]]
    current = replace(inputs.logs[done.last_log].without(Stretches.up_to(done.last_line)), lines_done=done.last_line)
    return replace(inputs, logs=[*logs, current, *inputs.logs[done.last_log + 1 :]])


def without_copies(inputs: Inputs, engine: Engine) -> Inputs:
    """The inputs, with each log's copied lines marked. Stores come first, and logs in their order."""
    logs, said = list(inputs.logs), list[str]()

    def mark(number: int, lines: Stretches, original: str) -> None:
        logs[number] = logs[number].without(lines)
        extent = "is a copy" if lines.is_everything else "repeats lines"
        said.append(inert(f"{logs[number].source.name} {extent} of {original}."))

    with local_engine(engine.stage_size) as local:
        for store in inputs.stores:
            trace_for_store = partial(_trace, inputs, local, is_masked=store.manifest.anonymized)
            for number, lines in held_lines(store, inputs.logs, trace_for_store):
                mark(number, lines, f"what {base_name(store.path)} holds")
        # A store may have only the start of two logs that go on alike, so those are compared from their starts.
        left = [now if now.is_left_out else whole for now, whole in zip(logs, inputs.logs, strict=True)]
        trace = cache(lambda number: _trace(inputs, local, inputs.logs[number], is_masked=False))
        for number, earlier in sorted(_suspects(replace(inputs, logs=left, stores=[]), engine).items()):
            for original in sorted(earlier):
                if not logs[number].is_left_out and len(shared := shared_lines(trace(number), trace(original))):
                    mark(number, stretches_of(trace(number), shared["line"]), inputs.logs[original].source.name)
    if said:
        more = [f"There are {len(said) - MOST_NAMED:,} more copies."] if said[MOST_NAMED:] else []
        notice("\n".join([*said[:MOST_NAMED], *more, "Those requests count once. --keep-copies counts them all."]))
    return replace(inputs, logs=logs)


def _suspects(inputs: Inputs, engine: Engine) -> dict[int, set[int]]:
    """For each log that may repeat earlier ones, those."""
    found = defaultdict[int, set[int]](set)
    if sum(not log.is_left_out for log in inputs.logs) > 1:
        openings = Openings.of(inputs.logs, OPENING)
        reads = inputs.read(engine, (LOG, *OPENING), Period(), blocks.BLOCK_SIZE, whole_referrers=False)
        for pairs in reads.map(lambda block: openings.met_in(block[0])):
            for earlier, later in pairs:
                found[later].add(earlier)
    return found


def _trace(inputs: Inputs, engine: Engine, log: Log, *, is_masked: bool) -> pl.DataFrame:
    """Of the lines of a log that are to be read."""
    alone = replace(inputs, logs=[log], stores=[], rejects=None)
    reads = alone.read(engine, (*PLACES, *COLUMNS), Period(), blocks.BLOCK_SIZE, whole_referrers=False)
    return pl.concat(reads.stream(with_lines_counted_on).map(lambda block: trace_of(block[0], is_masked=is_masked)))
