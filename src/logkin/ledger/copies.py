"""Which requests of some logs are copies. A query, an ingest and a dashboard all ask a `Ledger`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from logkin.base.threads import side_by_side
from logkin.engines.scratch import Scratch
from logkin.hits.arrays import Flags
from logkin.kernels import repeats
from logkin.kernels.declare import Codes, Numbers
from logkin.ledger.names import Origin
from logkin.ledger.proof import Side, copies_in
from logkin.ledger.traces import Address, Trace, any_keys_of, keys_of, word_places

ID_BITS = 40
ROWS_AT_ONCE = 8_000_000  # among which repeated keys are sought
SLOTS_PER_ROW = 32
SMALL_CHUNK = 10_000  # rows
TWIN_ROWS = 100  # shared by two files, which make their logs twins
MOST_STRETCHES = 500  # stretches of time. It is quicker to search more of them as one
# Each `copy`, by its id, with the request that counts in its place, and the logs of both.
COPIES = pl.Schema({"copy": pl.Int64(), "original": pl.Int64(), "log": pl.Int64(), "original_log": pl.Int64()})


@dataclass(frozen=True, eq=False)
class _Chunk:
    """Some of a log's trace."""

    rows: Trace
    first: int  # its earliest and latest second
    last: int
    fields: frozenset[str]  # which of host and status some row has
    is_forwarded: bool  # some request came through a proxy that named its client

    @staticmethod
    def of(rows: Trace) -> "_Chunk":
        fields = frozenset(name for name in ("host", "status") if rows[name][0] or rows[name].any())
        return _Chunk(rows, *span_of([rows]), fields, bool((rows["ip"] != rows["peer_ip"]).any()))

    def holds(self, first: int, last: int) -> Flags:
        seconds = self.rows["second"].copy()
        is_held: Flags = (seconds >= first) & (seconds <= last)
        return is_held


@dataclass(eq=False)
class Ledger:
    """The traces of some logs, each by its place among the `origins`."""

    origins: Sequence[Origin]
    disk: Scratch | None = None  # for the rows that come after the first `room` bytes
    room: int = 0
    pairs: set[tuple[int, int]] = field(default_factory=set)  # of logs, between which it has ever found copies
    rows: int = 0  # that have been added, and so the next one's id
    logs: dict[int, list[_Chunk]] = field(default_factory=lambda: defaultdict(list))

    def add(self, traces: Mapping[int, Trace]) -> range:
        """Take the traces of the next block. Returns the ids that its rows get."""
        ids = range(self.rows, self.rows + sum(map(len, traces.values())))
        for log, rows in traces.items():
            rows["id"] += ids.start
            if not rows["line"][0]:
                rows["line"] = rows["id"] + 1
            self.put(log, rows)
        self.rows = ids.stop
        return ids

    def put(self, log: int, rows: Trace) -> None:
        """Take rows that have their ids."""
        chunks, self.room = self.logs[log], self.room - rows.nbytes
        if chunks and len(chunks[-1].rows) < SMALL_CHUNK:
            rows = np.concatenate([chunks.pop().rows, rows])
        chunks.append(
            _Chunk.of(self.disk.put(rows)() if self.disk and self.room < 0 and len(rows) >= SMALL_CHUNK else rows)
        )

    def between(self, first: int, last: int) -> dict[int, Trace]:
        """The rows that each log has from one second to another."""
        found = defaultdict[int, list[Trace]](list)
        for log, chunk in self._chunks(first, last):
            found[log].append(chunk.rows.compress(chunk.holds(first, last)))
        return {log: np.concatenate(chunks) for log, chunks in found.items() if any(map(len, chunks))}

    def may_have_copies(self, first: int, last: int) -> bool:
        """Whether two logs may share a request between two seconds. It is quick, and may say so wrongly."""
        for start, end in self._shared_times():
            start, end = max(start, first), min(end, last)
            is_large = sum(np.count_nonzero(one.holds(start, end)) for _, one in self._chunks(start, end)) > SMALL_CHUNK
            if is_large or sharing_a_key(self.between(start, end)):
                return True
        return False

    def _chunks(self, first: int, last: int) -> list[tuple[int, _Chunk]]:
        """The chunks that overlap these seconds, each with its log."""
        chunks = ((log, chunk) for log, own in self.logs.items() for chunk in own)
        return [(log, chunk) for log, chunk in chunks if max(chunk.first, first) <= min(chunk.last, last)]

    def start_of_last(self, log: int, count: int, *, before: int) -> int | None:
        """The second from which a log has so many different requests with lower ids. None if it has fewer."""
        rows = self.logs[log][-1].rows[:0]
        for chunk in reversed(self.logs[log]):
            for end in range(len(chunk.rows), 0, -SMALL_CHUNK):
                some = chunk.rows[max(end - SMALL_CHUNK, 0) : end]
                rows = np.concatenate([rows, some[some["id"] < before][::-1]])
                rows = rows[pl.Series(rows["request"] ^ rows["ip"]).is_first_distinct().to_numpy()]
                if len(rows) >= count:
                    return int(rows["second"][:count].min())
        return None

    def forget_oldest(self, size: int) -> None:
        """Drop the oldest rows of all logs, up to one common second, if the rows take more than so many bytes."""
        chunks = sorted((chunk for own in self.logs.values() for chunk in own), key=lambda chunk: -chunk.last)
        sizes = np.cumsum([chunk.rows.nbytes for chunk in chunks])
        if not chunks or sizes[-1] <= size:
            return
        start = chunks[np.searchsorted(sizes, 0.8 * size)].last + 1
        for log, own in list(self.logs.items()):
            cut = (
                one if one.first >= start else _Chunk.of(one.rows.compress(one.holds(start, one.last)))
                for one in own
                if one.last >= start
            )
            self.logs[log] = list(cut)
            if not self.logs[log]:
                del self.logs[log]

    def copies(self, kept_before: int = 0) -> pl.DataFrame:
        """The `COPIES`, by their ids. Rows below `kept_before` have been counted, and so are never among them."""
        logs = np.array(sorted(self.logs, key=self._rank), np.int64)
        ranks = {log: rank for rank, log in enumerate(logs.tolist())}

        def scores(log: int, ids: Numbers) -> Numbers:
            """The lower, the better."""
            return (ranks[log] + len(logs) * (ids >= kept_before)) << ID_BITS | ids

        links = [np.stack([scores(*one), scores(*other)]) for one, other in self._links()]
        copy, original = _copies_and_originals(np.concatenate([np.zeros((2, 0), np.int64), *links], axis=1))
        columns = [*(one % (1 << ID_BITS) for one in (copy, original))]
        columns += [logs[(one >> ID_BITS) % max(len(logs), 1)] for one in (copy, original)]
        return pl.DataFrame(columns, COPIES, orient="col").sort("copy")

    def _rank(self, log: int) -> tuple[int, int]:
        origin, has_hosts = self.origins[log], "host" in self._fields(log)
        return origin.missing - has_hosts - self._is_forwarded(log), origin.place

    def _is_forwarded(self, log: int) -> bool:
        return any(chunk.is_forwarded for chunk in self.logs[log])

    def _links(self) -> Iterator[tuple[tuple[int, Numbers], tuple[int, Numbers]]]:
        """For each pair of logs, the ids of their equal requests.

        If only one of two has the clients behind a proxy, they are also compared by the address that connected.
        """
        forwarded = set(filter(self._is_forwarded, self.logs))
        addresses: list[Address] = ["ip", "peer_ip"] if 0 < len(forwarded) < len(self.logs) else ["ip"]
        for address in addresses:
            near, pairs = self._candidates(address)
            sides = {
                log: Side(self.origins[log], self._span(log), self._fields(log), rows, partial(self._column, log))
                for log, rows in near.items()
            }
            pairs = [(a, b) for a, b in pairs if address == "ip" or (a in forwarded) != (b in forwarded)]
            found = {(a, b): copies_in(sides[a], sides[b], address) for a, b in pairs if self._are_compared(a, b)}
            # Twin logs may be rotated a moment apart. The file of one then meets the next file of the other.
            twins = {self._names(*pair) for pair, ids in found.items() if len(ids[0]) >= TWIN_ROWS}
            for (a, b), ids in found.items():
                if len(names := self._names(a, b)) == 2 and names in twins and sides[a].only_meets(sides[b]):
                    ids = copies_in(sides[a], sides[b], address, needs_proof=False)
                if len(ids[0]):
                    self.pairs.add((a, b))
                    yield (a, ids[0]), (b, ids[1])

    def _are_compared(self, *logs: int) -> bool:
        a, b = (self.origins[log] for log in logs)
        return not (a.store == b.store and (a.keeps_copies or b.keeps_copies))

    def _names(self, *logs: int) -> frozenset[str]:
        return frozenset(self.origins[log].stem for log in logs)

    def _fields(self, log: int) -> frozenset[str]:
        return frozenset[str]().union(*(chunk.fields for chunk in self.logs[log]))

    def _span(self, log: int) -> tuple[int, int]:
        return min(one.first for one in self.logs[log]), max(one.last for one in self.logs[log])

    def _column(self, log: int, name: str) -> Numbers:
        return np.concatenate([chunk.rows[name] for chunk in self.logs[log]])

    def _candidates(self, address: Address) -> tuple[dict[int, Trace], list[tuple[int, int]]]:
        """Each log's rows whose key stands more than once, and the pairs of logs that share a key."""
        near, pairs = defaultdict[int, list[Trace]](list), set[tuple[int, int]]()
        for first, last in self._shared_times():
            if not (chunks := self._chunks(first, last)):
                continue
            found = _with_repeated_keys([chunk for _, chunk in chunks], first, last, address)
            tables = []
            for (log, _), rows in zip(chunks, found, strict=True):
                if len(rows):
                    near[log].append(rows)
                    tables.append((log, rows))
            pairs.update(_pairs_in(tables, address))
        return {log: np.concatenate(chunks) for log, chunks in near.items()}, sorted(pairs)

    def _shared_times(self) -> Iterator[tuple[int, int]]:
        """The stretches of time that several logs cover, cut so that each has about `ROWS_AT_ONCE` rows at most."""
        shared = overlaps(map(self._span, self.logs))
        for first, last in shared if len(shared) < MOST_STRETCHES else [(shared[0][0], shared[-1][1])]:
            rows = sum(len(chunk.rows) for _, chunk in self._chunks(first, last))
            edges = np.linspace(first, last + 1, math.ceil(rows / ROWS_AT_ONCE) + 1).astype(np.int64).tolist()
            yield from ((start, end - 1) for start, end in pairwise(edges))


def rows_among(ids: range, copies: pl.DataFrame) -> Codes:
    """Which rows of the block with these ids are among the `COPIES`."""
    first, end = copies["copy"].search_sorted(pl.Series([ids.start, ids.stop]))
    return (copies["copy"].slice(first, end - first) - ids.start).cast(pl.UInt32).to_numpy()


def span_of(traces: Iterable[Trace]) -> tuple[int, int]:
    """The first and the last second of one or more traces."""
    seconds = (rows["second"].copy() for rows in traces)
    ends = [int(end) for own in seconds for end in (own.min(), own.max())]
    return min(ends), max(ends)


def sharing_a_key(traces: Mapping[int, Trace]) -> bool:
    """Whether any two of these logs have a request with the same second, address, method and URL."""
    keys = [*map(any_keys_of, traces.values())]
    return len(keys) > 1 and len(np.unique(np.concatenate(keys))) < sum(map(len, keys))


def overlaps(spans: Iterable[tuple[int, int]]) -> Sequence[tuple[int, int]]:
    """The stretches that lie in two or more of these spans."""
    found, reached = list[tuple[int, int]](), -1
    for first, last in sorted(spans):
        if first <= reached:
            start, end = found.pop() if found and first <= found[-1][1] else (first, first)
            found.append((start, max(end, min(last, reached))))
        reached = max(reached, last)
    return found


def _with_repeated_keys(chunks: Sequence[_Chunk], first: int, last: int, address: Address) -> list[Trace]:
    """Each chunk's rows between two seconds whose key is repeated among all chunks, and a few other rows."""
    size = sum(len(chunk.rows) for chunk in chunks)
    count = SLOTS_PER_ROW * min(size, ROWS_AT_ONCE)
    slots = np.zeros((count + repeats.SPREAD_SLOTS) // 4 + 1, np.uint8)
    layout = (word_places(address), first, last, (count << repeats.SCALE_BITS) // (last + 1 - first), slots)
    for chunk in chunks:
        repeats.mark_keys(chunk.rows.view(np.uint32), len(chunk.rows), *layout)

    def repeated(chunk: _Chunk) -> Trace:
        rows = np.empty(len(chunk.rows) + 1, np.uint32)
        return chunk.rows.take(rows[: repeats.list_repeats(chunk.rows.view(np.uint32), len(chunk.rows), *layout, rows)])

    return side_by_side(repeated, chunks, size)


def _pairs_in(traces: Sequence[tuple[int, Trace]], address: Address) -> list[tuple[int, int]]:
    """The pairs of logs that may share a key in these chunks of their traces."""
    if len(logs := sorted({log for log, _ in traces})) <= 2:
        return list(pairwise(logs))
    keys = pl.concat(pl.LazyFrame({"key": keys_of(rows, address), "log": log}) for log, rows in traces).unique()
    pairs = keys.join(keys, on="key").filter(pl.col("log") < pl.col("log_right"))
    return pairs.select("log", "log_right").unique().collect().rows()


def _copies_and_originals(links: Numbers) -> tuple[Numbers, Numbers]:
    """The scores that are not the lowest of their linked group, and for each a lower score of that group."""
    table = pl.DataFrame({"worse": links.max(axis=0), "better": links.min(axis=0)})
    while table["worse"].n_unique() < len(table):
        # A score that is linked to two better ones joins those: the worse of them is linked to the best in its place.
        best = pl.col("better").min().over("worse")
        table = table.select(worse=pl.when(pl.col("better") == best).then("worse").otherwise("better"), better=best)
        table = table.unique()
    return table["worse"].to_numpy(), table["better"].to_numpy()
