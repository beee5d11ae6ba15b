"""Whether the requests that two logs share are copies. docs/commands.md gives the rule in words.

Two servers share some requests too: health checks, and those that a client sent twice in a second.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from logkin.base.lazy import lazy
from logkin.base.threads import both, side_by_side
from logkin.hits.arrays import Flags
from logkin.kernels.declare import Numbers
from logkin.ledger.names import is_rotated
from logkin.ledger.traces import BROWSER, MONITOR, REDIRECTS, Address, Trace, is_among, keys_of

FEW = 2  # witnesses
CROWD = 10  # addresses
NEARLY_ALL = 0.9
SAMPLE = 10_000  # matches, among which a few witnesses are sought first

Order = Literal["line", "second"]
ORDERS: tuple[Order, ...] = ("line", "second")


@dataclass(eq=False)
class Side:
    """One of the logs that are compared."""

    path: str
    span: tuple[int, int]  # its first and last second
    fields: frozenset[str]  # which of host and status it has
    near: Trace  # its rows for which another log may have a match
    column: Callable[[str], Numbers]  # a field of all its rows

    @lazy
    def places(self) -> dict[Order, Numbers]:
        """All its lines and seconds, sorted."""
        return {order: _sorted(self.column(order)) for order in ORDERS}

    @property
    def length(self) -> int:
        return len(self.places["line"])


@dataclass(frozen=True, eq=False)
class _Matches:
    """The requests that one log shares with another. Equal requests are one entry, at the same place for both logs."""

    side: Side
    rows: Numbers  # of `side.near`, entry by entry
    counts: Numbers  # how many of them each entry has

    @lazy
    def starts(self) -> Numbers:
        starts: Numbers = self.counts.cumsum() - self.counts
        return starts

    @lazy
    def firsts(self) -> Trace:
        """A row for each entry."""
        return self.side.near.take(self.rows[self.starts])

    def places(self, order: Order, entries: Flags | None = None) -> Numbers:
        """The lines or seconds of these entries' rows, or of all, sorted."""
        rows = self.rows if entries is None else self.rows[np.repeat(entries, self.counts)]
        return _sorted(self.side.near[order][rows])

    def ids(self, counts: Numbers) -> Numbers:
        """The ids of the first so many rows of each entry."""
        is_taken = np.arange(len(self.rows)) < np.repeat(self.starts + counts, self.counts)
        return self.side.near["id"][self.rows[is_taken]]


def copies_in(a: Side, b: Side, address: Address) -> tuple[Numbers, Numbers]:
    """The ids of the rows of two logs that are proven to be the same requests, pair by pair."""
    logs = _matches(a, b, address)
    pairs = np.minimum(logs[0].counts, logs[1].counts)
    pairs *= bool(len(pairs)) and not _may_be_parted(logs[0], b, pairs.sum()) and _is_proven(logs, pairs)
    return logs[0].ids(pairs), logs[1].ids(pairs)


def _matches(a: Side, b: Side, address: Address) -> tuple[_Matches, _Matches]:
    compared = sorted(a.fields & b.fields)
    size = len(a.near) + len(b.near)

    def grouped(side: Side) -> tuple[Numbers, Numbers, Numbers]:
        """The distinct keys in order, their rows, and how many each has."""
        keys = keys_of(side.near, address)
        for shift, name in zip((0, 16), compared, strict=False):
            keys ^= side.near[name].astype(np.uint64) << np.uint64(shift)
        rows = np.argsort(keys, kind="stable")
        keys = keys[rows]
        starts = np.flatnonzero(np.diff(keys, prepend=~keys[:1]))
        return keys[starts], rows, np.diff(starts, append=len(rows))

    def matches(side: Side, own: tuple[Numbers, Numbers, Numbers], others: Numbers) -> _Matches:
        keys, rows, counts = own
        is_shared = is_among(keys, others)
        return _Matches(side, rows[np.repeat(is_shared, counts)], counts[is_shared])

    first, second = side_by_side(grouped, (a, b), size)
    return both(lambda: matches(a, first, second[0]), lambda: matches(b, second, first[0]), size)


def _is_proven(logs: tuple[_Matches, _Matches], pairs: Numbers) -> Flags | bool:
    """Which entries are copies. `pairs` has how many rows of each have a partner."""
    (a, b), is_single = (one.firsts for one in logs), (logs[0].counts == 1) & (logs[1].counts == 1)
    share = pairs.sum() / _fewest_in_common_time(logs[0].side, logs[1].side)
    if share == 1 and _Witnesses.of(a[:SAMPLE], b[:SAMPLE], is_single[:SAMPLE]).firm >= FEW:
        return True
    may_prove, is_monitor, is_witness, firm = _Witnesses.of(a, b, is_single)
    if share == 1 and firm >= FEW:
        return True
    if may_prove.any() and any(_goes_on(*order, pairs.sum(), firm > 0) for order in (logs, logs[::-1])):
        return True
    runs = [_Runs.of(one, order, one.counts == pairs, is_witness) for order in ORDERS for one in logs]
    is_proven: Flags = np.logical_or.reduce([one.is_crowded(a["ip"]) for one in runs])
    is_proven |= share >= NEARLY_ALL and len(np.unique(a["ip"][is_witness])) >= CROWD
    if (is_proven & is_monitor).any():  # a monitor's request beside a run may be another server's
        is_among_witnesses = np.logical_or.reduce([one.is_between_witnesses() for one in runs])
        is_proven &= ~is_monitor | is_among_witnesses | (runs[0].has_witness() & runs[1].has_witness())
    return is_proven


class _Witnesses(NamedTuple):
    """What each entry can prove."""

    may_prove: Flags  # it stands once in its second
    is_monitor: Flags
    is_witness: Flags
    firm: int  # how many are no browser's that asks for one URL at a steady beat and for nothing else

    @staticmethod
    def of(a: Trace, b: Trace, may_prove: Flags) -> "_Witnesses":
        if a["status"].any() != b["status"].any():  # the other log may have the request that followed the redirect
            may_prove = may_prove & ~np.isin(a["status"] | b["status"], REDIRECTS)
        is_browser, is_steady = (a["sender"] == BROWSER) | (b["sender"] == BROWSER), _is_steady(a)
        is_monitor = (a["sender"] == MONITOR) | (b["sender"] == MONITOR) | (is_steady & ~is_browser)
        is_witness = may_prove & ~is_monitor
        is_firm = is_witness & ~_asks_for_nothing_else(a, is_steady & is_witness)
        return _Witnesses(may_prove, is_monitor, is_witness, int(np.count_nonzero(is_firm)))


def _common_time(a: Side, b: Side) -> tuple[int, int]:
    """The first and the last second that both logs cover."""
    return max(a.span[0], b.span[0]), min(a.span[1], b.span[1])


def _fewest_in_common_time(a: Side, b: Side) -> int:
    first, last = _common_time(a, b)
    ends = np.array([first, last + 1], np.uint32)
    return min(int(np.diff(np.searchsorted(one.places["second"], ends))[0]) for one in (a, b))


def _goes_on(earlier: _Matches, later: _Matches, shared: int, has_witness: bool) -> bool:
    """Whether one log ends with the very requests that the other begins with."""
    if shared == later.side.length < earlier.side.length and not has_witness:  # a spare server gets the same checks
        return False
    is_at_end = np.array_equal(earlier.places("line")[-shared:], earlier.side.places["line"][-shared:])
    return is_at_end and np.array_equal(later.places("line")[:shared], later.side.places["line"][:shared])


def _may_be_parted(matches: _Matches, other: Side, shared: int) -> bool:
    """Whether the logs meet in just one second, in which a rotation may have parted a request from its twin."""
    own = matches.side
    first, last = _common_time(own, other)
    if first < last or shared in (own.length, other.length):
        return False

    def has_twins(side: Side) -> bool:
        is_client = np.isin(side.column("ip"), matches.firsts["ip"])
        requests = pl.DataFrame([side.column(name)[is_client] for name in ("second", "ip", "request")])
        return bool(requests.is_duplicated().any())

    return is_rotated(own.path, other.path) or is_rotated(other.path, own.path) or has_twins(own) or has_twins(other)


@dataclass(frozen=True, eq=False)
class _Runs:
    """A run is matches that follow each other in one log, by line or by second, with no request of its own between."""

    numbers: Numbers  # for each entry, how many own requests come before it. -1 if one shares its place
    last: int  # the number of a run that ends the log. That of one that starts it is 0
    places: Numbers
    is_witness: Flags

    @staticmethod
    def of(matches: _Matches, order: Order, is_whole: Flags, is_witness: Flags) -> "_Runs":
        """`is_whole` says of which entries all rows have a partner."""
        every, matched, places = matches.side.places[order], matches.places(order, is_whole), matches.firsts[order]
        before = np.searchsorted(every, places, "left") - np.searchsorted(matched, places, "left")
        is_in_run = before == np.searchsorted(every, places, "right") - np.searchsorted(matched, places, "right")
        return _Runs(np.where(is_in_run, before, -1), len(every) - len(matched), places, is_witness & is_in_run)

    def is_crowded(self, addresses: Numbers) -> Flags:
        """Which entries are in a run with witnesses from a crowd. At an end of the log, half a crowd will do."""
        distinct = np.unique(self.numbers[self.is_witness] << 32 | addresses[self.is_witness])
        runs, sizes = np.unique(distinct >> 32, return_counts=True)
        return np.isin(self.numbers, runs[sizes >= np.where((runs == 0) | (runs == self.last), CROWD // 2, CROWD)])

    def has_witness(self) -> Flags:
        return np.isin(self.numbers, self.numbers[self.is_witness])

    def is_between_witnesses(self) -> Flags:
        """An end of the log counts as one."""
        run, place, witnessed = pl.col("run"), pl.col("place"), pl.col("place").filter("is_witness")
        is_after = (run == 0) | (place >= witnessed.min().over(run))
        is_before = (run == self.last) | (place <= witnessed.max().over(run))
        table = pl.DataFrame({"run": self.numbers, "place": self.places, "is_witness": self.is_witness})
        return table.select((is_after & is_before).fill_null(False) & pl.lit(self.has_witness())).to_series().to_numpy()


def _is_steady(rows: Trace) -> Flags:
    """Which rows are of a request that its address repeats at a steady beat, as a monitor does."""
    requests = rows["request"] ^ rows["ip"]
    ordered = np.sort(requests.astype(np.uint64) << np.uint64(32) | rows["second"])
    request, gaps = (ordered >> np.uint64(32)).astype(np.uint32), np.diff(ordered).astype(np.int64)
    is_third = request[2:] == request[:-2]
    repeated, places, counts = np.unique(request[2:][is_third], return_inverse=True, return_counts=True)
    even = np.bincount(places, (10 * abs(np.diff(gaps)) <= gaps[1:])[is_third], len(repeated))
    return np.isin(requests, repeated[even >= 0.75 * counts])


def _asks_for_nothing_else(rows: Trace, is_asked: Flags) -> Flags:
    """Which of the asked rows are of an address that has no other request among these."""
    near = np.isin(rows["ip"], rows["ip"][is_asked])
    requests = np.unique(rows["ip"][near].astype(np.uint64) << np.uint64(32) | rows["request"][near])
    addresses, counts = np.unique(requests >> np.uint64(32), return_counts=True)
    is_alone: Flags = is_asked & np.isin(rows["ip"], addresses[counts == 1].astype(np.uint32))
    return is_alone


def _sorted(numbers: Numbers) -> Numbers:
    return numbers if (numbers[1:] >= numbers[:-1]).all() else np.sort(numbers)
