"""The step that drops copies: each request once, whatever logs and stores it stands in."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from logkin.base.notices import inert, notice, plural
from logkin.engines.dataset import Dataset, Engine
from logkin.engines.notes import beside_note, without_note
from logkin.engines.scratch import Scratch
from logkin.hits import Hits
from logkin.kernels.declare import Codes
from logkin.ledger.copies import Ledger, rows_among, span_of
from logkin.ledger.names import Origin
from logkin.ledger.traces import Trace, traces_of
from logkin.parsing.account import Account
from logkin.parsing.reader import LOG
from logkin.pipeline.inputs import Inputs, ParsedBlock

Traced = tuple[tuple[Hits, dict[int, Trace]], Account]

MOST_NAMED = 10
NO_ROWS = np.zeros(0, np.uint32)


class BlockWithCopies(NamedTuple):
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


def traces_in(is_masked: bool, hits: Hits) -> dict[int, Trace]:
    return traces_of(hits, is_masked=is_masked) if LOG in hits else {}


def find_copies(
    inputs: Inputs, engine: Engine, reads: Dataset[ParsedBlock], ledger: Ledger
) -> Dataset[BlockWithCopies]:
    """The blocks, which have the traces' columns, each with its copies. It shows the progress."""
    ledger.room, is_masked = engine.buffer_size // 4, inputs.is_masked
    if engine.is_local:
        traced = reads.map(beside_note(lambda hits: (hits, traces_in(is_masked, hits))))
        return inputs.with_progress(engine, traced).stream(partial(_locally, inputs, engine, ledger))
    with closing(Scratch()) as ledger.disk:  # the workers read the logs twice, and only traces come here
        traces = reads.numbered().map(lambda numbered: (numbered[0], traces_in(is_masked, numbered[1][0])))
        ids = {number: ledger.add(some) for number, some in traces}
        announce(inputs.origins, copies := ledger.copies())
    rows = {number: rows_among(own, copies) for number, own in ids.items()}

    def with_copies(numbered: tuple[int, ParsedBlock]) -> tuple[BlockWithCopies, Account]:
        number, (hits, account) = numbered
        return BlockWithCopies(hits, account.brief(), ids[number], rows[number]), account

    return inputs.with_progress(engine, reads.numbered().map(with_copies)).map(itemgetter(0))


def _locally(inputs: Inputs, engine: Engine, ledger: Ledger, blocks: Iterator[Traced]) -> Iterator[BlockWithCopies]:
    """Blocks pass as they are read, until one may have a copy. The others wait until all logs have been seen."""
    # The first of two equal requests can pass at once only if no later log has more columns.
    may_pass = not inputs.stores and len({log.dialect for log in inputs.logs if log.dialect}) <= 1

    def entered(block: Traced) -> BlockWithCopies:
        (hits, traces), account = block
        return BlockWithCopies(hits, account, ledger.add(traces), NO_ROWS)

    with closing(Scratch()) as ledger.disk:
        for block in blocks:
            first, traces = entered(block), block[0][1]
            if not traces or (may_pass and not ledger.may_have_copies(*span_of(traces.values()))):
                del block, traces
                yield first
                continue
            waiting = engine.items(chain([first], map(entered, blocks)))
            kept, _ = waiting.keep_each(without_note, is_read_once=True)
            announce(inputs.origins, copies := ledger.copies(kept_before=first.ids.start))
            del block, traces, first, waiting
            yield from (one._replace(copies=rows_among(one.ids, copies)) for one in kept)
    ledger.disk = None


def announce(origins: Sequence[Origin], copies: pl.DataFrame) -> None:
    """Say which logs repeat which. Copies within one store were reported at ingest."""
    found = Counter[tuple[str, str]]()
    for log, original, count in copies.group_by("log", "original_log").len().sort("log", "original_log").rows():
        one, other = origins[log], origins[original]
        if not one.store or one.store != other.store:
            found[one.name, other.name] += count
    said = [inert(f"{one} repeats {plural(count, 'request')} of {other}.") for (one, other), count in found.items()]
    if said:
        more = [f"So do {len(said) - MOST_NAMED:,} more."] if said[MOST_NAMED:] else []
        notice("\n".join([*said[:MOST_NAMED], *more, "Those requests count once. --keep-copies counts them all."]))
