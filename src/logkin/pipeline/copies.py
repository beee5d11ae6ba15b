"""The step that drops copies: each request once, whatever logs and stores it stands in."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from logkin.base.notices import inert, notice, plural
from logkin.engines.dataset import Dataset, Engine
from logkin.engines.notes import without_note
from logkin.engines.scratch import Scratch
from logkin.hits import Hits
from logkin.kernels.declare import Codes
from logkin.ledger.copies import Ledger, Origin, rows_among, span_of
from logkin.ledger.traces import Trace, traces_of
from logkin.parsing.account import Account
from logkin.parsing.reader import LOG
from logkin.pipeline.inputs import Inputs, ParsedBlock

Traced = tuple[tuple[Hits, dict[int, Trace]], Account]

MOST_NAMED = 10
NO_ROWS = np.zeros(0, np.uint32)


class Judged(NamedTuple):
    """A block that the ledger has seen."""

    hits: Hits
    account: Account
    ids: range  # of its rows. A table's have none, since tables are not searched for copies
    copies: Codes  # rows

    def without_copies(self) -> ParsedBlock:
        if not (count := len(self.copies)):
            return self.hits, self.account
        is_kept, account = np.ones(len(self.hits), np.bool_), self.account
        is_kept[self.copies] = False
        if account.read:  # a store has an account of its own
            account = replace(account, read=account.read - count, kept=account.kept - count)
        return self.hits.filter(is_kept).trimmed(), account


def traced(is_masked: bool, block: ParsedBlock) -> Traced:
    hits, account = block
    return (hits, traces_of(hits, is_masked=is_masked) if LOG in hits else {}), account


def judged(inputs: Inputs, engine: Engine, reads: Dataset[ParsedBlock], ledger: Ledger) -> Dataset[Judged]:
    """The blocks, which have the traces' columns, each with its copies. It shows the progress."""
    ledger.room, trace = engine.stage_size // 4, partial(traced, inputs.is_masked)
    if engine.is_local:
        return inputs.with_progress(engine, reads.map(trace)).stream(partial(_locally, inputs, engine, ledger))
    with closing(Scratch()) as ledger.disk:  # the workers read the logs twice, and only traces come here
        traces = reads.numbered().map(lambda numbered: (numbered[0], trace(numbered[1])[0][1]))
        ids = {number: ledger.add(some) for number, some in traces}
        copies = announced(inputs.origins, ledger.copies())
    rows = {number: rows_among(own, copies) for number, own in ids.items()}
    blocks = inputs.with_progress(engine, reads.numbered().map(lambda one: ((one[0], one[1][0]), one[1][1])))
    return blocks.map(lambda one: Judged(one[0][1], one[1], ids[one[0][0]], rows[one[0][0]]))


def _locally(inputs: Inputs, engine: Engine, ledger: Ledger, blocks: Iterator[Traced]) -> Iterator[Judged]:
    """Blocks pass as they are read, until one may have a copy. The others wait until all logs have been seen."""
    # The first of two equal requests can pass at once only if no later log has more columns.
    may_pass = not inputs.stores and len({log.dialect for log in inputs.logs if log.dialect}) <= 1

    def entered(block: Traced) -> Judged:
        (hits, traces), account = block
        return Judged(hits, account, ledger.add(traces), NO_ROWS)

    with closing(Scratch()) as ledger.disk:
        for block in blocks:
            first, traces = entered(block), block[0][1]
            if not traces or (may_pass and not ledger.may_have_copies(*span_of(traces.values()))):
                del block, traces
                yield first
                continue
            waiting = engine.items(chain([first], map(entered, blocks)))
            kept, _ = waiting.keep_each(without_note, is_read_once=True)
            copies = announced(inputs.origins, ledger.copies(kept_before=first.ids.start))
            del block, traces, first, waiting
            yield from (one._replace(copies=rows_among(one.ids, copies)) for one in kept)
    ledger.disk = None


def announced(origins: Sequence[Origin], copies: pl.DataFrame) -> pl.DataFrame:
    """The copies that are to be dropped, after a notice. A store has spoken of those among its own logs."""
    found, kept = Counter[tuple[str, str]](), list[pl.Expr]()
    for log, original, count in copies.group_by("log", "original_log").len().sort("log", "original_log").rows():
        one, other = origins[log], origins[original]
        if not one.store or one.store != other.store:
            found[one.name, other.name] += count
        elif one.keeps_copies:
            kept.append((pl.col("log") == log) & (pl.col("original_log") == original))
    said = [inert(f"{one} repeats {plural(count, 'request')} of {other}.") for (one, other), count in found.items()]
    if said:
        more = [f"So do {len(said) - MOST_NAMED:,} more."] if said[MOST_NAMED:] else []
        notice("\n".join([*said[:MOST_NAMED], *more, "Those requests count once. --keep-copies counts them all."]))
    return copies.filter(~pl.any_horizontal(kept)) if kept else copies
