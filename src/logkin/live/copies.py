"""Dropping the copies among lines that arrive one by one, with the result that a query on all lines so far has.

New lines can also change what earlier ones are: the same request in a log with more columns takes its place, and two
servers' logs may turn out not to be one after all.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from logkin.hits import Coded, Hits, concat
from logkin.kernels.declare import Numbers
from logkin.ledger.copies import COPIES, Ledger, rows_among, sharing_a_key, span_of
from logkin.ledger.traces import ID, Trace, any_keys_of, is_among, keys_of
from logkin.parsing.account import Account
from logkin.parsing.log import Log
from logkin.parsing.reader import LINE, LOG
from logkin.pipeline.copies import NO_ROWS, BlockWithCopies, announce, traces_in
from logkin.pipeline.inputs import Inputs, ParsedBlock, origin_of

CONTEXT = 200  # different requests of each log before the new lines. They are evidence enough of what the log is
HELD_COPIES, HELD_TABLES = 100_000, 100  # the latest ones, which may yet turn out to be none


@dataclass(eq=False)
class LiveCopies:
    inputs: Inputs
    size: int  # the bytes of traces that are remembered
    can_withdraw: bool  # otherwise a request that has been passed on stays, and a better copy of it is dropped
    _copies: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))  # their ids, sorted
    _held: deque[Hits] = field(default_factory=deque)

    def __post_init__(self) -> None:
        self.origins = [*self.inputs.origins]
        self.ledger = Ledger(self.origins)
        self._numbers = {(log.source.path, log.source.identity): place for place, log in enumerate(self.inputs.logs)}

    def first(self, blocks: Iterable[BlockWithCopies]) -> Iterator[ParsedBlock]:
        """What the inputs held at the start, without copies."""
        copies = [self._copies]
        for block in blocks:
            copies.append(block.copies.astype(np.int64) + block.ids.start)
            yield self._without_copies(block)
        self._copies = np.concatenate(copies)

    def later(self, logs: Sequence[Log], reads: Sequence[ParsedBlock]) -> tuple[list[ParsedBlock], Numbers]:
        """The new lines of these logs without copies, and the ids of earlier hits that have become copies."""
        numbers, start = pl.Series([*map(self._number_of, logs)]), self.ledger.rows
        blocks, new = list[BlockWithCopies](), list[Trace]()
        for hits, account in reads:
            hits = hits.with_columns({LOG: hits[LOG].map(numbers.gather)})
            traces = traces_in(self.inputs.is_masked, hits)
            blocks.append(BlockWithCopies(hits, account, self.ledger.add(traces), NO_ROWS))
            new += traces.values()
        pairs = set(self.ledger.pairs)
        copies, before = (
            self._find_new_copies(np.concatenate(new), start) if new else (COPIES.to_frame(), self._copies[:0])
        )
        self._announce(copies, self.ledger.pairs - pairs)
        ids = copies["copy"].to_numpy()
        added, revived = np.setdiff1d(ids, before, assume_unique=True), np.setdiff1d(before, ids, assume_unique=True)
        kept = np.delete(self._copies, np.searchsorted(self._copies, revived))
        self._copies = np.insert(kept, np.searchsorted(kept, added), added)
        withdrawn = added[added < start]
        if not self.can_withdraw:
            better = copies.filter(pl.col("copy").is_in(withdrawn)).select(copy="original")
            copies, withdrawn = pl.concat([copies.select("copy"), better]).unique().sort("copy"), withdrawn[:0]
        returned = [
            (hits.filter(np.isin(hits[ID].series(), revived)), Account()) for hits in self._held if len(revived)
        ]
        fresh = [self._without_copies(one._replace(copies=rows_among(one.ids, copies))) for one in blocks]
        self.ledger.forget_oldest(self.size)
        oldest = min((own[0].rows["id"][0] for own in self.ledger.logs.values()), default=self.ledger.rows)
        self._copies = self._copies[np.searchsorted(self._copies, oldest) :]
        return [*(block for block in returned if len(block[0])), *fresh], withdrawn

    def _number_of(self, log: Log) -> int:
        number = self._numbers.setdefault((log.source.path, log.source.identity), len(self.origins))
        if number == len(self.origins):
            new = origin_of(log, number)
            # An earlier log of this name has been rotated.
            self.origins[:] = (
                replace(one, path=f"{one.path}.1") if one.path == new.path else one for one in self.origins
            )
            self.origins.append(new)
        return number

    def _find_new_copies(self, new: Trace, start: int) -> tuple[pl.DataFrame, Numbers]:
        """The copies among the rows that are judged anew, and the ids of those rows that were copies before."""
        ledger, (first, last) = self.ledger, span_of([new])
        near = _with_keys_of(new, ledger.between(first, last))
        is_shared = sharing_a_key(near)
        if not (is_shared or any(log in pair for pair in ledger.pairs for log in near)):
            return COPIES.to_frame(), self._copies[:0]
        starts = [ledger.start_of_last(log, CONTEXT, before=start) for log in near]
        if None in starts:  # a short log may be judged otherwise with each line
            known = np.concatenate([rows["id"] for rows in ledger.between(0, 2**32).values()])
            return ledger.copies(), self._copies_among(known)
        if not is_shared:
            return COPIES.to_frame(), self._copies[:0]
        recent = Ledger(self.origins, pairs=ledger.pairs)
        for log, rows in ledger.between(min(first, *filter(None, starts)), 2**32).items():
            if log in near:
                recent.put(log, rows)
        ids = np.concatenate([rows["id"] for rows in near.values()])
        return recent.copies().filter(pl.col("copy").is_in(ids)), self._copies_among(ids)

    def _copies_among(self, ids: Numbers) -> Numbers:
        return np.sort(ids[is_among(ids, self._copies)])

    def _announce(self, copies: pl.DataFrame, pairs: Collection[tuple[int, int]]) -> None:
        if pairs:
            new = pl.DataFrame([*pairs, *(pair[::-1] for pair in pairs)], COPIES.names()[2:], orient="row")
            announce(self.origins, copies.join(new, on=new.columns, how="semi"))

    def _without_copies(self, block: BlockWithCopies) -> ParsedBlock:
        block = block._replace(hits=with_ids(block.hits, block.ids))
        if len(block.copies):
            self._held.append(block.hits.take(block.copies[-HELD_COPIES:]).trimmed())
            while sum(map(len, self._held)) > HELD_COPIES:
                self._held.popleft()
            if len(self._held) > HELD_TABLES:
                self._held = deque([concat(self._held)])
        return block.without_copies()


def with_ids(hits: Hits, ids: range = range(0)) -> Hits:
    """Hits that the ledger has not seen get -1."""
    numbers = np.arange(ids.start, ids.stop) if ids else np.full(len(hits), -1)
    return hits.select(name for name in hits.columns if name != LINE).with_columns(
        {ID: Coded(pl.Series(numbers, dtype=pl.Int64))}
    )


def _with_keys_of(new: Trace, traces: Mapping[int, Trace]) -> dict[int, Trace]:
    """The rows that may be the same request as a new row, by log. Logs with none are left out."""
    keys = any_keys_of(new)
    found = {
        log: rows[np.isin(keys_of(rows), keys) | np.isin(keys_of(rows, "peer_ip"), keys)]
        for log, rows in traces.items()
    }
    return {log: rows for log, rows in found.items() if len(rows)}
