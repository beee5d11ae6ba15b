"""The local sort: in memory while the rows fit, and otherwise a merge of sorted runs on disk."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import methodcaller

import polars as pl

from logkin.base.text import with_own_text
from logkin.engines.memory import size_of
from logkin.engines.scratch import Scratch

FRAME_ROWS = 100_000
CHUNKS_PER_RUN = 64
RUN = "\0run"


@dataclass(frozen=True)
class Order:
    """Nulls come last. With `unique`, one stays of the rows that are equal in `by`."""

    by: Sequence[str]
    descending: Sequence[bool]
    unique: bool = False

    def sort(self, frame: pl.DataFrame, *, stable: bool = False, in_runs: bool = False) -> pl.DataFrame:
        """The streaming engine sorts text two or three times as fast, unless the rows are sorted runs already."""
        plan = frame.lazy().sort(self.by, descending=self.descending, nulls_last=True, maintain_order=stable)
        return plan.collect(engine="in-memory" if in_runs else "streaming")


@dataclass(frozen=True)
class SortedRows:
    """Rows in order: all in memory, or as sorted runs on disk, which are merged each time they are read."""

    order: Order
    held: list[pl.DataFrame]
    runs: list[list[Callable[[], pl.DataFrame]]]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        frames = _merge([*map(deque, self.runs)], self.order) if self.runs else iter(self.held)
        return _without_repeats(frames, self.order.by) if self.order.unique else frames


def sort_frames(order: Order, disk: Scratch, buffer_size: int, frames: Iterable[pl.DataFrame]) -> SortedRows:
    runs: list[list[Callable[[], pl.DataFrame]]] = []
    held: list[pl.DataFrame] = []
    size = 0

    def spill() -> None:
        run = order.sort(pl.concat(held))
        held.clear()
        runs.append([*map(disk.put, run.iter_slices(len(run) // CHUNKS_PER_RUN + 1))])

    # A frame can be a whole partition, and sorting takes several times the size of the rows.
    for frame in chain.from_iterable(map(methodcaller("iter_slices", FRAME_ROWS), frames)):
        if size > buffer_size // 2:
            spill()
            size = 0
        held.append(frame)
        size += size_of(frame)
    if runs and held:
        spill()
    return SortedRows(order, list(order.sort(pl.concat(held)).iter_slices(FRAME_ROWS)) if held else [], runs)


def _without_repeats(frames: Iterator[pl.DataFrame], by: Sequence[str]) -> Iterator[pl.DataFrame]:
    last: list[pl.DataFrame] = []
    for frame in frames:
        is_new = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in by)
        rows = pl.concat([*last, frame])
        yield rows.filter(is_new | (pl.int_range(pl.len()) == 0)).slice(len(last))
        last = [frame.tail(1)]


def _merge(runs: list[deque[Callable[[], pl.DataFrame]]], order: Order) -> Iterator[pl.DataFrame]:
    """Sort the heads of all runs together. Rows are final up to the last loaded row of a run that has more."""
    pending: list[pl.DataFrame] = []
    waiting: dict[int, int] = {}
    chunk_rows = [0] * len(runs)
    while True:
        for number, run in enumerate(runs):
            if run and waiting.get(number, 0) <= chunk_rows[number] // 2:
                pending.append(run.popleft()().with_columns(pl.lit(number, pl.UInt32).alias(RUN)))
                chunk_rows[number] = len(pending[-1])
        rows = order.sort(pl.concat(pending), in_runs=True)
        last_rows = rows.select(RUN).with_row_index().group_by(RUN).agg(pl.col("index").max()).rows()
        final = min((index + 1 for number, index in last_rows if runs[number]), default=len(rows))
        yield from rows.head(final).drop(RUN).iter_slices(FRAME_ROWS)
        if not any(runs):
            return
        pending = [with_own_text(rows.slice(final))]
        waiting = dict(pending[0].group_by(RUN).len().rows())
