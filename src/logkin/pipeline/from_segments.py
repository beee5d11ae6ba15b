"""A job's partitions from segments, which are described and judged already.

What a segment has is read anew for each pass over the partitions, and only as far as that pass needs it. The job's
filters, masks and other columns are worked out once.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from logkin.base.process_settings import reuse_memory
from logkin.columns import COLUMNS
from logkin.columns.column import Rules
from logkin.columns.filters import Filters
from logkin.columns.visit import OF_GOALS
from logkin.engines.dataset import Engine
from logkin.engines.local import THREADS
from logkin.hits import Hits
from logkin.hits.arrays import gather, rows_where
from logkin.hits.mapped import RowNumbers
from logkin.kernels.declare import Codes
from logkin.metrics import measured_columns
from logkin.metrics.partitions import Partitions
from logkin.parsing.account import Account, total
from logkin.parsing.missing_fields import FLAGS, Lacks
from logkin.pipeline.planner import Plan
from logkin.pipeline.segments import MARKED_BY, MARKS, Segment
from logkin.pipeline.steps import filter_mark_and_mask

ROW_SIZE = 40  # bytes that measuring takes for each row of a partition, in each thread


class Selected(NamedTuple):
    """Some rows of a segment, with the columns that were worked out for them."""

    segment: Segment
    rows: RowNumbers
    own: Hits
    names: Collection[str]  # of all its columns

    def select_existing(self, names: Iterable[str], rows: Codes | None = None) -> Hits:
        wanted, places = [name for name in dict.fromkeys(names) if name in self.names], self.rows
        if rows is not None:
            places = rows + np.uint32(places.start) if isinstance(places, range) else gather(places, rows)
        hits = self.segment.read([name for name in wanted if name not in self.own], places)
        return hits.with_columns(self.own.select_existing(wanted, rows).columns).select(wanted)


@dataclass(frozen=True)
class DayRange:
    """Some whole days of a segment."""

    segment: Segment
    rows: range
    is_cut: bool  # by --since or --until, so that its visitors and visits have to be found again


def most_rows(engine: Engine) -> int:
    """The most rows that a partition may hold."""
    return 4 * engine.buffer_size // (ROW_SIZE * THREADS)


def days_for(segments: Iterable[Segment], filters: Filters, rules: Rules, most: int) -> Iterator[DayRange]:
    """The days that these filters' period touches, in runs of at most so many rows, or of one day."""
    zone = rules.zone
    since, until = filters.bounds(zone)
    first, last = since and zone.shown(since).date(), until and zone.shown(until - timedelta(microseconds=1)).date()
    whole = zone.whole_days(since, until)
    cut = {day for day, end, midnight in zip((first, last), (since, until), whole, strict=True) if end != midnight}
    for segment in segments:
        current: DayRange | None = None
        for day, rows in segment.days.items():
            if (first and day < first) or (last and day > last):
                continue
            if current and not (current.is_cut or day in cut) and len(current.rows) + len(rows) <= most:
                current = replace(current, rows=range(current.rows.start, rows.stop))
                continue
            yield from [current] if current else []
            current = DayRange(segment, rows, day in cut)
        yield from [current] if current else []


def columns_read(plan: Plan, filters: Filters) -> list[str]:
    """All that `selected` may read, or derive."""
    return [
        *plan.final_columns,
        *plan.marks,
        *plan.wants.tested,
        *filters.columns,
        *measured_columns(plan.wants.metrics),
    ]


def needs_new_marks(plan: Plan, filters: Filters, days: DayRange) -> bool:
    """Whether visitors and visits have to be found again: without some hits, or for a column of theirs."""
    lacks_hits = bool(days.is_cut or filters.exclude) and not set(MARKS).isdisjoint(plan.marks)
    return lacks_hits or not {*MARKED_BY, *OF_GOALS} >= set(plan.of_visits)


def selected(
    plan: Plan, rules: Rules, filters: Filters, last_step: Callable[[Hits], Hits] | None, days: DayRange
) -> tuple[Selected, Account]:
    """The chosen hits of some days, with the columns of the plan."""
    segment, rows, wants = days.segment.under(rules, plan.goals), days.rows, plan.wants
    rules, filters = (
        replace(rules, sites=segment.sites),
        filters if days.is_cut else replace(filters, since=None, until=None),
    )
    if needs_new_marks(plan, filters, days) or last_step:
        sources = segment.sources(
            [*plan.final_columns, *(name for name in filters.columns if name not in plan.of_visits)]
        )
        hits = _narrowed(segment.read([*sources, "_client"], rows), segment)
        hits, account = filter_mark_and_mask(replace(plan, late=filters), rules, hits)
        hits = last_step(hits) if last_step else hits
        return Selected(segment, range(len(hits)), hits, hits.columns), account

    chosen: RowNumbers = rows
    excluded = frozenset[str]()
    if filters != Filters():
        passes, excluded = filters.test(segment.read(segment.sources(filters.columns), rows), rules)
        chosen = rows if passes.all() else rows_where(passes) + rows.start
    unlogged = set(FLAGS) - set(plan.marks)
    names = [*wants.columns, *(name for name in measured_columns(wants.metrics) if name not in unlogged), *wants.tests]
    derivable = dict.fromkeys([*wants.columns, *(name for name in names if name in COLUMNS)])
    own = [name for name in derivable if name not in segment or name in wants.hidden]
    hits = Hits({}, 0)
    if own or wants.tests:
        only_own = replace(wants, columns=own, metrics=())
        reduced = replace(plan, wants=only_own, final_columns=[*own, *wants.tested], late=Filters(), marks=[], goals=())
        hits, account = filter_mark_and_mask(
            reduced, rules, _narrowed(segment.read(segment.sources(reduced.final_columns), chosen), segment)
        )
        excluded |= account.excluded
    return Selected(segment, chosen, hits, frozenset(names)), Account(chosen=len(chosen), excluded=excluded)


def _narrowed(hits: Hits, segment: Segment) -> Hits:
    """The hits without the values of the segment's other rows, so that no rule spends time on those."""
    return hits if len(hits) == segment.table.length else hits.trimmed()


def partitions_of(
    engine: Engine, steps: Sequence[Callable[[], tuple[Selected, Account]]], *, has_whole_days: bool, may_lack: Lacks
) -> tuple[Partitions, Account]:
    """The partitions that calls of `selected` give. What they work out waits on disk if it does not fit in memory."""
    reuse_memory(engine.buffer_size)
    frames = list[tuple[Segment, Collection[str]]]()

    def without_segment(result: tuple[Selected, Account]) -> tuple[tuple[int, RowNumbers, Hits], Account]:
        (segment, rows, own, names), account = result
        frames.append((segment, frozenset(names)))
        return (len(frames) - 1, rows, own), account

    def with_segment(kept: tuple[int, RowNumbers, Hits]) -> Selected:
        number, rows, own = kept
        return Selected(frames[number][0], rows, own, frames[number][1])

    kept, accounts = engine.items(steps).map(lambda step: step()).keep_each(without_segment)
    partitions = Partitions(engine, kept.map_in_turn(with_segment), len(steps), has_whole_days, may_lack, True)
    return partitions, total(accounts)
