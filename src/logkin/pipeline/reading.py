"""The first step: a run's inputs as blocks of hits, each request once, after the filters that need no other hit."""

import math
from dataclasses import replace
from functools import partial

import polars as pl

from logkin.columns import column, derive
from logkin.columns.column import Rules
from logkin.columns.filters import Filters
from logkin.engines.dataset import Dataset
from logkin.engines.local import THREADS
from logkin.files import blocks
from logkin.hits import Coded, Hits
from logkin.ledger import traces
from logkin.ledger.copies import Ledger
from logkin.parsing.missing_fields import logged_in
from logkin.parsing.time_ranges import time_ranges_of
from logkin.pipeline.copies import BlockWithCopies, find_copies
from logkin.pipeline.inputs import ParsedBlock
from logkin.pipeline.planner import Plan, as_given
from logkin.pipeline.run import Run
from logkin.pipeline.site_names import with_named_hosts
from logkin.store.snapshot import PartFilter
from logkin.times.clocks import Clock

SPARK_BLOCKS = 5  # that one task reads of a plain file
MOST_BLOCKS = 24  # the most that one task reads without Spark
TEXT_AT_ONCE = 1.6  # all threads together read this multiple of `buffer_size`, since all that text may be distinct
DAY_COLUMNS = {"day", "week", "month", "weekday"}


def read_blocks(run: Run, plan: Plan, period: PartFilter, most_blocks: int = MOST_BLOCKS) -> Dataset[ParsedBlock]:
    inputs, step = run.inputs, partial(filter_block, plan, run.rules, run.clock)
    if run.options.selection.keep_copies or len(inputs.logs) + len(inputs.stores) < 2:
        return inputs.with_progress(run.engine, parsed_blocks(run, plan, period, most_blocks).map(step))
    reads = parsed_blocks(run, plan, period, most_blocks, are_compared=True)
    return find_copies(inputs, run.engine, reads, Ledger(inputs.origins)).map(BlockWithCopies.without_copies).map(step)


def parsed_blocks(
    run: Run, plan: Plan, period: PartFilter, most_blocks: int = MOST_BLOCKS, *, are_compared: bool = False
) -> Dataset[ParsedBlock]:
    """Blocks that `are_compared` have the columns of traces too, and a store then brings the copies that it has."""
    inputs, reading = run.inputs, plan.reading
    columns = list(dict.fromkeys([*reading.columns, *(traces.COLUMNS if are_compared else ())]))
    if are_compared and len(inputs.logs) + len(inputs.stores) > 1:
        inputs = replace(inputs, stores=[replace(store, with_copies=True) for store in inputs.stores])
    size = _range_size(run, most_blocks)
    return inputs.read(run.engine, columns, period, size, whole_referrers=reading.whole_referrers)


def parts_filter(run: Run, plan: Plan, *, has_evidence: bool) -> PartFilter:
    """The parts of a store that the job has to read. A verdict takes whole days, and the evidence of all."""
    filters, rules = run.filters, run.rules
    if "visit" in plan.marks or (plan.evidence and not has_evidence):  # a visit's id counts all requests before it
        return PartFilter()
    since, until = filters.bounds(rules.zone)
    if plan.judges:
        since, until = rules.zone.whole_days(since, until)
    is_daily = filters.where and set(filters.where.columns) <= DAY_COLUMNS
    return PartFilter(since, until, partial(Filters(where=filters.where).choose, rules=rules) if is_daily else None)


def filter_block(plan: Plan, rules: Rules, clock: Clock, block: ParsedBlock) -> ParsedBlock:
    """Apply the early filters to a block, note the times that it covers, and drop the columns that are not needed.

    The run's zone may not be known yet, so times are taken in the offsets of the block's own lines.
    """
    (hits, account), reading = block, plan.reading
    rules = replace(rules, zone=clock.zone(account.offsets))
    hits = derive(with_named_hosts(hits), reading.to_derive, rules)
    account = replace(account, logged=logged_in(hits, reading.to_watch))
    if reading.notes_times and len(hits):  # as every job with a filter does
        time_ranges = time_ranges_of(hits["time"].series().to_physical().to_numpy())
        hits, excluded = reading.filters.apply(hits, rules)
        account = replace(account, chosen=len(hits), time_ranges=time_ranges, excluded=excluded)
    theirs = {as_given(name): _or_null(hits, name) for name in plan.partly_given}
    return hits.select([*reading.kept, *([traces.ID] if traces.ID in hits else [])]).with_columns(theirs), account


def _or_null(hits: Hits, name: str) -> Coded:
    return hits[name] if name in hits else Coded.constant(pl.Series([None], dtype=column(name).dtype), len(hits))


def _range_size(run: Run, most_blocks: int) -> int:
    """How much of a plain file one task reads. In a long range, fewer values enter a dictionary twice."""
    if not run.engine.is_local:
        return SPARK_BLOCKS * blocks.BLOCK_SIZE
    most = min(TEXT_AT_ONCE * run.engine.buffer_size / THREADS, most_blocks * blocks.BLOCK_SIZE)
    more_text = (log.text_size - log.source.size for log in run.inputs.logs if log.text_size and log.source.size)
    size = (run.inputs.size or 0) + sum(more_text)
    rounds = math.ceil(size / (most * THREADS)) or 1
    return max(math.ceil(size / (rounds * THREADS)), blocks.block_size(run.engine.buffer_size))
