"""Whether the requests that two logs share are copies. docs/copies.md gives the rule in words.

Two servers share some requests too: health checks, and those that a client sent twice in a second. A *witness* is a
shared request that is evidence of copying: it is alone in its second, and no health check.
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
from logkin.ledger.names import Origin, is_rotated
from logkin.ledger.traces import BROWSER, MONITOR, REDIRECTS, Address, Trace, is_among, keys_of

FEWEST_FIRM, MANY_WITNESSES = 2, 30
CROWD = 10  # addresses
MEETING = 5  # seconds
NEARLY_ALL = 0.9
SAMPLE = 10_000  # matches, among which a few witnesses are sought first

Order = Literal["line", "second"]
ORDERS: tuple[Order, ...] = ("line", "second")


@dataclass(eq=False)
class Side:
    """One of the logs that are compared."""

    origin: Origin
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

    @lazy
    def doubled(self) -> Numbers:
        """The requests, each of its address, that it has twice in some second."""
        keys = _sorted(keys_of(self.near))
        return np.unique(keys[1:][keys[1:] == keys[:-1]].astype(np.uint32))

    def only_meets(self, other: "Side") -> bool:
        first, last = _common_time(self, other)
        return last - first < MEETING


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


def copies_in(a: Side, b: Side, address: Address, *, needs_proof: bool = True) -> tuple[Numbers, Numbers]:
    """The ids of the rows of two logs that are proven to be the same requests, pair by pair."""
    logs = _matches(a, b, address)
    pairs = np.minimum(logs[0].counts, logs[1].counts)
    if len(pairs) and needs_proof:
        pairs *= not _may_be_split_by_rotation(logs[0], b, pairs.sum()) and _is_proven(logs, pairs)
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


def _is_proven(logs: tuple[_Matches, _Matches], pairs: Numbers) -> Flags:
    """Which entries are copies. `pairs` has how many rows of each have a partner."""
    share, addresses = pairs.sum() / _fewest_in_common_time(logs[0].side, logs[1].side), logs[0].firsts["ip"]
    if share == 1 and len(pairs) > SAMPLE and _Witnesses.of(logs, SAMPLE).firm >= FEWEST_FIRM:  # a shortcut
        return np.ones(len(pairs), np.bool_)
    witnesses = _Witnesses.of(logs, len(pairs))
    if (share == 1 and witnesses.firm >= FEWEST_FIRM) or any(
        _ends_where_other_begins(*order, pairs.sum(), witnesses) for order in (logs, logs[::-1])
    ):
        return np.ones(len(pairs), np.bool_)
    is_monitor, is_witness = witnesses.is_monitor, witnesses.is_witness
    runs = [_Runs.of(one, order, one.counts == pairs, is_witness) for order in ORDERS for one in logs]
    is_proven: Flags = np.logical_or.reduce([one.is_crowded(addresses, witnesses.is_doubled) for one in runs])
    if share >= NEARLY_ALL:
        is_proven |= witnesses.firm >= MANY_WITNESSES or len(np.unique(addresses[is_witness])) >= CROWD
    if (is_proven & is_monitor).any():  # a monitor's request beside a run may be another server's
        is_among_witnesses = np.logical_or.reduce(
            [one.is_between_witnesses(is_by_time=place >= 2) for place, one in enumerate(runs)]
        )
        is_proven &= ~is_monitor | is_among_witnesses | (runs[0].has_witness() & runs[1].has_witness())
    return is_proven


class _Witnesses(NamedTuple):
    """What the entries can prove."""

    is_monitor: Flags
    is_witness: Flags
    is_doubled: Flags  # its client sends it twice in other seconds, as a flood does
    firm: int  # how many witnesses count without a crowd
    are_alike: bool  # some request is alone in its second, and has nothing against it

    @staticmethod
    def of(logs: tuple[_Matches, _Matches], count: int) -> "_Witnesses":
        """The witnesses among the first `count` entries of two logs."""
        (a, b), sides = (one.firsts[:count] for one in logs), [one.side for one in logs]
        is_single = (logs[0].counts[:count] == 1) & (logs[1].counts[:count] == 1)
        if ("status" in sides[0].fields) != ("status" in sides[1].fields):  # the request may follow the redirect
            is_single &= ~np.isin(a["status"] | b["status"], REDIRECTS)
        is_browser, is_steady = (a["sender"] == BROWSER) | (b["sender"] == BROWSER), _is_steady(a)
        is_monitor = (a["sender"] == MONITOR) | (b["sender"] == MONITOR) | (is_steady & ~is_browser)
        is_witness = is_single & ~is_monitor
        is_doubled = np.isin(a["request"] ^ a["ip"], np.concatenate([side.doubled for side in sides]))
        # One client may be a scanner of two sites, a monitor that poses as a browser, or a flood on two servers.
        is_alike = is_single & ((a["bytes"] == b["bytes"]) | (sides[0].origin.format != sides[1].origin.format))
        is_firm = is_witness & is_alike & ~_asks_for_nothing_else(a, is_steady & is_witness)
        firm = np.count_nonzero(is_firm)
        firm = firm if firm >= MANY_WITNESSES else np.count_nonzero(is_firm & ~is_doubled)
        return _Witnesses(is_monitor, is_witness, is_doubled, int(firm), bool(is_alike.any()))


def _common_time(a: Side, b: Side) -> tuple[int, int]:
    """The first and the last second that both logs cover."""
    return max(a.span[0], b.span[0]), min(a.span[1], b.span[1])


def _fewest_in_common_time(a: Side, b: Side) -> int:
    first, last = _common_time(a, b)
    ends = np.array([first, last + 1], np.uint32)
    return min(int(np.diff(np.searchsorted(one.places["second"], ends))[0]) for one in (a, b))


def _ends_where_other_begins(earlier: _Matches, later: _Matches, shared: int, witnesses: _Witnesses) -> bool:
    """Whether one log ends with the very requests that the other begins with."""
    first, last = earlier.side.span
    is_its_start = shared == earlier.side.length and first < last  # as a store's bookmark would take it
    is_its_end = shared == later.side.length < earlier.side.length  # a spare server may have only the same checks
    if not (
        witnesses.firm if is_its_end else witnesses.are_alike or (is_its_start and _have_same_sizes(earlier, later))
    ):
        return False
    is_at_end = np.array_equal(earlier.places("line")[-shared:], earlier.side.places["line"][-shared:])
    return is_at_end and np.array_equal(later.places("line")[:shared], later.side.places["line"][:shared])


def _have_same_sizes(a: _Matches, b: _Matches) -> bool:
    return np.array_equal(a.firsts["bytes"], b.firsts["bytes"])


def _may_be_split_by_rotation(matches: _Matches, other: Side, shared: int) -> bool:
    """Whether the logs meet in just one second, in which a rotation may have parted a request from its twin."""
    own = matches.side
    first, last = _common_time(own, other)
    if first < last or shared == own.length == other.length:
        return False
    paths = own.origin.path, other.origin.path
    is_one_file = paths[0] == paths[1] and shared in (own.length, other.length)  # read before and after it grew
    if not is_one_file and (is_rotated(*paths) or is_rotated(*paths[::-1])):
        return True

    def has_twins(side: Side) -> bool:
        is_client = np.isin(side.column("ip"), matches.firsts["ip"])
        requests = pl.DataFrame([side.column(name)[is_client] for name in ("second", "ip", "request")])
        return bool(requests.is_duplicated().any())

    return shared not in (own.length, other.length) and (has_twins(own) or has_twins(other))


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

    def is_crowded(self, addresses: Numbers, is_doubled: Flags) -> Flags:
        """Which entries are in a run with witnesses from a crowd. At an end of the log, half a crowd will do."""
        counts = self.is_witness & ~is_doubled
        distinct = np.unique(self.numbers[counts] << 32 | addresses[counts])
        runs, sizes = np.unique(distinct >> 32, return_counts=True)
        return np.isin(self.numbers, runs[sizes >= np.where((runs == 0) | (runs == self.last), CROWD // 2, CROWD)])

    def has_witness(self) -> Flags:
        return np.isin(self.numbers, self.numbers[self.is_witness])

    def is_between_witnesses(self, *, is_by_time: bool) -> Flags:
        """Whether each match has a witness on both sides.

        A log's end is one by time, but not by line: it may be sorted.
        """
        run, place, witnessed = pl.col("run"), pl.col("place"), pl.col("place").filter("is_witness")
        is_after = ((run == 0) & is_by_time) | (place >= witnessed.min().over(run))
        is_before = ((run == self.last) & is_by_time) | (place <= witnessed.max().over(run))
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
