"""From a run's inputs to hits that are ready to be measured or written.

    read ─► describe each batch ─► find the site ─► regroup by day ─► finish each partition

Hits that fit in memory are one batch and one partition. Others wait on disk between the steps, or on Spark's workers.
If the only input is a store with a current index, its ingests have done most of this already: see `Indexed`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from operator import call
from typing import NamedTuple

import polars as pl

from logkin.base.notices import notice
from logkin.columns import derive, lineage
from logkin.columns.column import Rules
from logkin.columns.filters import Filters
from logkin.columns.privacy import hide
from logkin.columns.visit import POSITION
from logkin.conduct.evidence import Evidence, Sites, all_evidence
from logkin.conduct.sites import Site
from logkin.engines.batches import batches, drained
from logkin.engines.dataset import Dataset
from logkin.engines.memory import size_of
from logkin.engines.merge_sort import Order
from logkin.engines.notes import without_note
from logkin.hits import Coded, Hits
from logkin.metrics.partitions import Partitions
from logkin.parsing.account import Account, total
from logkin.parsing.missing_fields import Lacks
from logkin.pipeline.days import cuts_for, in_runs_of_days, sizes_by_time
from logkin.pipeline.from_segments import DayRange, days_for, most_rows, partitions_of, selected
from logkin.pipeline.index import Index, index_for, stored_evidence
from logkin.pipeline.inputs import ParsedBlock
from logkin.pipeline.planner import Plan, Wants, plan_for
from logkin.pipeline.reading import parts_filter, read_blocks
from logkin.pipeline.run import Run
from logkin.pipeline.steps import describe, finish


class Pass(NamedTuple):
    """One way to finish each partition: with these filters in place of the late ones, and then through a step."""

    late: Filters
    last_step: Callable[[Hits], Hits] | None = None


# The largest batch of parsed hits and the largest partition of described ones, as multiples of `buffer_size`.
BATCH_SIZE, PARTITION_SIZE = 1.4, 2.6
STREAMED_BLOCKS = 12  # the most that one task reads of a plain file, if rows are written as they come


@dataclass(frozen=True)
class Loaded:
    partitions: Partitions
    account: Account
    site: Site  # by all the evidence
    run: Run  # with the zone that all the lines show
    lacks: Lacks  # what no input logs


@dataclass(frozen=True)
class Described:
    """Hits that are read, described and regrouped. They can be finished once."""

    partitions: Dataset[list[Hits]]
    count: int
    rows: Sequence[int]  # of each batch
    has_whole_days: bool
    account: Account
    sites: Sites
    run: Run
    plan: Plan

    def finished(self, *passes: Pass) -> Loaded:
        return self._as_loaded(*self._tables(passes), has_whole_days=self.has_whole_days and len(passes) == 1)

    def finished_apart(self, *passes: Pass) -> list[Loaded]:
        """The hits of each pass on their own."""
        (tables, notes), count = self._tables(passes), len(passes)
        return [
            self._as_loaded(
                tables.stream(partial(_every, count, first)), notes[first::count], has_whole_days=self.has_whole_days
            )
            for first in range(count)
        ]

    def _tables(self, passes: Sequence[Pass]) -> tuple[Dataset[Hits], list[Account]]:
        """Each partition as each pass finishes it, and their accounts."""
        rules = self.sites.added_to(self.run.rules)
        steps = [partial(_finished, replace(self.plan, late=late), rules, self.sites, last) for late, last in passes]
        calls = self.partitions.stream(partial(_calls_per_partition, steps))
        if self.plan.is_finished_quickly and passes == (Pass(Filters()),):
            # To finish the hits at each reading is quicker than to store them again.
            return calls.map_in_turn(lambda step: step()[0]), [Account(chosen=rows) for rows in self.rows]
        return calls.keep_each(call, is_one_of_many=lambda _: self.count > 1)

    def _as_loaded(self, tables: Dataset[Hits], notes: Sequence[Account], *, has_whole_days: bool) -> Loaded:
        partitions = Partitions(self.run.engine, tables, len(notes), has_whole_days, self.run.inputs.may_lack)
        return _loaded(self.run, partitions, replace(self.account, chosen=0) + total(notes), self.sites.whole)


@dataclass(frozen=True)
class Indexed:
    """Hits that a store's index has described and judged already. They can be finished as `Described` ones are."""

    index: Index
    account: Account
    run: Run
    plan: Plan

    def finished(self, *passes: Pass) -> Loaded:
        run, segments = self.run, self.index.segments
        steps = [
            partial(selected, self.plan, run.rules, late, last, days)
            for late, last in passes
            for days in days_for(segments, late, run.rules, most_rows(run.engine))
        ]
        steps = steps or [partial(selected, self.plan, run.rules, *passes[0], DayRange(segments[0], range(0), False))]
        has_whole_days = self.index.has_whole_days and len(passes) == 1
        partitions, account = partitions_of(
            run.engine, steps, has_whole_days=has_whole_days, may_lack=run.inputs.may_lack
        )
        return _loaded(run, partitions, self.account + account, self.index.site)

    def finished_apart(self, *passes: Pass) -> list[Loaded]:
        return [self.finished(one) for one in passes]


def _loaded(run: Run, partitions: Partitions, account: Account, site: Site) -> Loaded:
    lacks = run.inputs.lacks - account.logged  # a field can begin after a log's head
    return Loaded(partitions, account, site, run, lacks)


def _finished(
    plan: Plan, rules: Rules, sites: Sites, last_step: Callable[[Hits], Hits] | None, pieces: list[Hits]
) -> ParsedBlock:
    hits, account = finish(plan, rules, sites, pieces)
    return last_step(hits) if last_step else hits, account


@dataclass(frozen=True)
class _BatchNote:
    """The note on a batch of described hits."""

    number: int
    parsed_size: int  # in bytes
    rows: int
    sizes: pl.DataFrame  # by time
    account: Account
    evidence: Evidence


def load(run: Run, wants: Wants) -> Loaded:
    """The chosen hits, with the wanted columns and the marks for the wanted metrics."""
    prepared = prepare(run, wants)
    return prepared.finished(Pass(prepared.plan.late))


def prepare(run: Run, wants: Wants) -> Described | Indexed:
    plan = plan_for(run, wants)
    if index := index_for(run, plan):
        for message in index.site.notices if plan.judges else ():
            notice(message)
        account = Account(time_ranges=index.time_ranges, logged=index.logged.intersection(plan.reading.to_watch))
        return Indexed(index, account, run, replace(plan, late=run.filters))
    return _described_inputs(run, plan)


def _described_inputs(run: Run, plan: Plan) -> Described:
    run = _with_zone_for(run, plan.reading.filters.columns)
    known = stored_evidence(run) if plan.evidence else None
    if known and plan.infers_domains and "hosts" not in known.tables:  # the store's own settings name its site
        known = None
    period, engine = parts_filter(run, plan, has_evidence=known is not None), run.engine
    full = int(BATCH_SIZE * engine.buffer_size)
    blocks = read_blocks(run, plan, period).stream(partial(batches, full)).numbered()
    kept, notes = blocks.keep_each(
        partial(_described, plan, run.rules),
        is_read_once=not plan.is_finished_quickly,
        is_one_of_many=lambda note: note.parsed_size > full,
    )

    account = total(note.account for note in notes)
    run = run.with_resolved_zone(account.offsets)
    evidence = all_evidence([note.evidence for note in notes])
    sites = (Evidence({name: known.tables[name] for name in evidence.tables}) if known else evidence).sites(run.rules)
    for message in sites.whole.notices:
        notice(message)
    rows = [note.rows for note in notes]
    if POSITION in plan.final_columns:
        starts = accumulate(rows, initial=1)
        kept = kept.map_in_turn(partial(_with_positions, {note.number: next(starts) for note in notes}))
    if not plan.needs_whole_days:
        return Described(kept.map_in_turn(lambda batch: [batch[1]]), len(notes), rows, False, account, sites, run, plan)
    sizes = {note.number: note.sizes for note in notes}
    most = PARTITION_SIZE * engine.part_size(int(sum(one["size"].sum() for one in sizes.values())))
    cuts = cuts_for(sizes, int(most), run.rules)
    return Described(
        in_runs_of_days(kept, cuts, run.rules), cuts.count, rows, cuts.has_whole_days, account, sites, run, plan
    )


def stream(run: Run, columns: Sequence[str]) -> tuple[Dataset[ParsedBlock], Account, Run]:
    """The chosen hits with these columns, in the order of the input, and the account of what has been read for that.

    Each block comes with the account of any further lines. The run that comes back knows what has been read.
    """
    plan = plan_for(run, Wants(columns))
    if plan.depends_on_other_hits:
        plan = plan_for(run, Wants([*columns, POSITION] if plan.needs_whole_days else columns))
        loaded = _described_inputs(run, plan).finished(Pass(plan.late))  # an index has not the order of the input
        tables = loaded.partitions.results(lambda hits: hits, plan.wants.columns)
        if plan.needs_whole_days and loaded.partitions.count > 1:
            tables = _in_order_of_input(tables)
        return tables.stream(partial(_in_slices, columns)), loaded.account, loaded.run
    run = _with_zone_for(run, [*columns, *plan.reading.filters.columns])
    rules, clock = run.rules, run.clock

    def finished(block: ParsedBlock) -> ParsedBlock:
        hits, account = block
        derived = derive(hits, columns, replace(rules, zone=clock.zone(account.offsets)))
        return hide(derived, plan.wants.hidden).select(columns), account

    return (
        read_blocks(run, plan, parts_filter(run, plan, has_evidence=False), STREAMED_BLOCKS).map(finished),
        Account(),
        run,
    )


def _with_zone_for(run: Run, early_columns: Iterable[str]) -> Run:
    """A run in which each block can derive these columns by the offsets of its own lines."""
    return run.with_resolved_zone() if run.clock.is_in_doubt and "time" in lineage(early_columns) else run


def _described(plan: Plan, rules: Rules, batch: tuple[int, list[ParsedBlock]]) -> tuple[tuple[int, Hits], _BatchNote]:
    number, blocks = batch
    account, size = total(account for _, account in blocks), size_of(blocks)
    hits, evidence = describe(plan, rules, (hits for hits, _ in drained(blocks)))
    sizes = sizes_by_time(hits) if plan.needs_whole_days else pl.DataFrame()
    return (number, hits), _BatchNote(number, size, len(hits), sizes, account, evidence)


def _calls_per_partition(
    steps: Sequence[Callable[[list[Hits]], ParsedBlock]], partitions: Iterator[list[Hits]]
) -> Iterator[Callable[[], ParsedBlock]]:
    """Each step on each partition, not yet called. Only the last step may use a partition's pieces up."""
    for pieces in partitions:
        yield from (partial(step, list(pieces)) for step in steps[:-1])
        yield partial(steps[-1], pieces)


def _every(count: int, first: int, tables: Iterator[Hits]) -> Iterator[Hits]:
    return islice(tables, first, None, count)


def _with_positions(starts: Mapping[int, int], batch: tuple[int, Hits]) -> tuple[int, Hits]:
    number, hits = batch
    return number, hits.with_columns({POSITION: Coded(pl.int_range(len(hits), eager=True) + starts[number])})


def _in_order_of_input(partitions: Dataset[Hits]) -> Dataset[Hits]:
    slices = partitions.stream(lambda some: (one for hits in some for one in hits.slices()))
    frames, _ = slices.map_in_turn(lambda hits: without_note(hits.frame())).sort(Order([POSITION], [False]))
    return frames.map(lambda rows: Hits({values.name: Coded(values) for values in rows}, len(rows)))


def _in_slices(columns: Sequence[str], partitions: Iterator[Hits]) -> Iterator[ParsedBlock]:
    return ((some.trimmed(), Account()) for hits in partitions for some in hits.select(columns).slices())
