"""Hits in memory that take new lines, with the verdicts and visits that all lines so far give.

A verdict and a visit take one address's day. So new lines are described, and only the days of their addresses are
finished again. All hits are when the site or the zone changes.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from logkin.columns import derive
from logkin.columns.filters import Filters
from logkin.columns.visit import POSITION
from logkin.conduct.evidence import Evidence, Sites, all_evidence
from logkin.engines.batches import drained
from logkin.hits import Coded, Hits, concat
from logkin.hits.arrays import Flags, fold, gather, gather_flags, places_among, rows_where, tally
from logkin.hits.growing_table import GrowingTable
from logkin.kernels.declare import Codes, Numbers
from logkin.ledger.traces import ID
from logkin.live.feed import Arrival
from logkin.metrics.marks import ADDRESS_MARKS, mark
from logkin.metrics.partitions import Partitions
from logkin.parsing.account import Account, total
from logkin.parsing.lacks import FIELDS, FLAGS, LOGS, Lacks
from logkin.pipeline.load import Loaded
from logkin.pipeline.planner import Plan, Wants, plan_for
from logkin.pipeline.run import Run
from logkin.pipeline.steps import describe, finish
from logkin.times.zones import microseconds

HELD = 2.5  # stages. The work on the hits takes the others
KEPT = 0.7  # of that, when the oldest days have left
IS_CHOSEN = "_is_chosen"  # by the run's filters
NUMBERED = ("_client", "_visit")  # marks whose values mean something only within one call of `finish`
OF_NUMBERED = ("_of_visitor", "_confirmed", "_in_visit")


class Live:
    """It is for one thread at a time. Unless it `takes_late_hits`, none comes in before those that have left."""

    # The first `add` sets these.
    _sites: Sites
    _evidence: Evidence
    _described: GrowingTable  # with the parsed columns
    _finished: GrowingTable  # only what `finish` adds or masks
    _parsed_names: list[str]
    _names: list[str]  # of the columns that `finish` gives
    _built_length: int

    def __init__(self, run: Run, wants: Wants, *, takes_late_hits: bool = False) -> None:
        self.run = self._first_run = run
        self._takes_late_hits = takes_late_hits
        self._chosen: Hits | None = None
        self.plan = plan_for(run, replace(wants, columns=[*wants.columns, POSITION, *FLAGS]))
        self.version = 0
        self.horizon: datetime | None = None  # the hits before it have left
        self._account, self._unfinished_account = Account(), Account()
        self._positions, self._unfinished = 0, range(0)

    @property
    def account(self) -> Account:
        return self._account + self._unfinished_account

    @property
    def lacks(self) -> Lacks:
        hits = self._described.hits
        if not len(hits):
            return self.run.inputs.lacks
        return frozenset(field for field in FIELDS if not hits[LOGS[field]].values.any())

    @property
    def hits(self) -> Hits:
        """Those that the run's filters choose."""
        if self._chosen is None:
            described, finished = self._described.hits, self._finished.hits
            marked = mark(described, {"_address"}.intersection(self.plan.marks), ())
            hits = marked.with_columns(finished.columns).select(self._names)
            self._chosen = hits.where(finished[IS_CHOSEN])
        return self._chosen

    def take(self, arrival: Arrival) -> None:
        self.add(arrival)
        self.make_room()

    def add(self, arrival: Arrival) -> int:
        """Returns the last position before the new hits, which it takes out of their lists."""
        reads, unfinished, copies = arrival.reads, arrival.unfinished, len(arrival.withdrawn)
        before, withdrawn = self._positions, range(0)
        self._account = total([self._account, Account(-copies, -copies), *(account for _, account in reads)])
        self._positions += sum(len(hits) for hits, _ in reads)
        if unfinished is not None:
            self._unfinished_account, start = total(account for _, account in unfinished), self._positions + 1
            self._positions += sum(len(hits) for hits, _ in unfinished)
            withdrawn, self._unfinished = self._unfinished, range(start, self._positions + 1)
        new = concat(hits for blocks in (reads, unfinished or []) for hits, _ in drained(blocks))
        new = new.with_columns({POSITION: Coded(pl.int_range(len(new), eager=True) + before + 1)})
        new = new if self._takes_late_hits else self._recent(new)

        zone, self.run = self.run.zone, self._first_run.with_resolved_zone(self.account.offsets)
        self._chosen = None
        if not self.version:
            self._parsed_names = list(new.columns)
            self._build(new)
        elif withdrawn or copies or len(self._described.hits) + len(new) >= 2 * self._built_length:
            # Which columns share their codes was chosen for a table of half the size.
            self._build(concat(drained([_without(withdrawn, arrival.withdrawn, self._taken_apart()), new])))
        elif len(new):
            self._extend(new, is_zone_new=zone != self.run.zone)
        self.version += 1
        return before

    def make_room(self) -> None:
        """If the hits take too much memory, the oldest leave."""
        size, room = self._described.hits.size + self._finished.hits.size, HELD * self.run.engine.stage_size
        if size > room:
            self._chosen = None
            self._let_oldest_go(KEPT * room / size)

    @property
    def notices(self) -> list[str]:
        if not self.horizon:
            return []
        horizon = self.run.zone.shown(self.horizon)
        return [f"Requests before {horizon:%d %b %Y %H:%M} have left the memory. A larger --memory keeps more."]

    def loaded(self, hits: Hits) -> Loaded:
        return Loaded(Partitions.of(self.run.engine, hits), self.account, self._sites.whole, self.run, self.lacks)

    def within(self, since: datetime | None, until: datetime | None) -> tuple[datetime | None, datetime | None]:
        """As much of a period as the run's filters and the memory leave."""
        run = self.run
        own_since, own_until = (typed and run.zone.moment(typed) for typed in (run.filters.since, run.filters.until))
        return max(filter(None, [since, own_since, self.horizon]), default=None), min(
            filter(None, [until, own_until]), default=None
        )

    def anew(self, since: datetime | None, until: datetime | None, columns: Sequence[str] = ()) -> Hits:
        """The hits of a period as a job on it sees them, with visits that begin and end in it, and more columns."""
        run, hits, filters = self.run, self._described.hits, self.run.filters
        if since or until:
            rows = rows_where(Filters(since, until).flags(hits, run.rules))
            hits = hits.take(self._of_same_days(rows)).trimmed()
        since, until = self.within(since, until)
        run = replace(run, filters=replace(filters, since=since, until=until))
        return self._finish(plan_for(run, replace(self.plan.wants, columns=[*self.plan.wants.columns, *columns])), hits)

    def _recent(self, hits: Hits) -> Hits:
        return Filters(since=self.horizon).choose(hits, self.run.rules)

    def _taken_apart(self) -> Hits:
        """The hits as they were read. The tables let go of all else, and must be built again."""
        hits = self._described.hits.select(self._parsed_names)
        del self._described, self._finished
        return hits

    def _build(self, parsed: Hits) -> None:
        described, self._evidence = describe(self.plan, self.run.rules, [parsed])
        self._described = GrowingTable(parsed.with_columns(described.columns))
        self._built_length, self._sites = len(described), self._evidence.sites(self.run.rules)
        self._finish_all()

    def _extend(self, parsed: Hits, *, is_zone_new: bool) -> None:
        described, evidence = describe(self.plan, self.run.rules, [parsed])
        rows = self._described.append(parsed.with_columns(described.columns))
        self._evidence = all_evidence([self._evidence, evidence])
        before, self._sites = self._sites, self._evidence.sites(self.run.rules)
        rows = self._of_same_days(rows)
        if is_zone_new or not before.judges_as(self._sites) or 2 * len(rows) > len(self._described.hits):
            del self._finished
            self._finish_all()
        else:
            self._finished.put(rows, self._finished_anew(self._described.hits.take(rows).trimmed()))

    def _finish_all(self) -> None:
        self._finished = GrowingTable(self._finished_anew(self._described.hits))

    def _finish(self, plan: Plan, described: Hits) -> Hits:
        return finish(plan, self._sites.added_to(self.run.rules), self._sites, [described])[0]

    def _finished_anew(self, described: Hits) -> Hits:
        """What `finish` adds or masks, with a row for each of these hits."""
        hits = self._finish(self.plan, described)
        self._names = list(hits.columns)
        positions = hits[POSITION].series().to_numpy()
        lasting = {name: _by_first_position(hits[name], positions) for name in NUMBERED if name in hits}
        lasting |= {name: Coded(hits[name].series()) for name in OF_NUMBERED if name in hits}
        is_masked = {name for name in self.plan.wants.hidden if hits[name].values.dtype == pl.String}
        own = (name for name in hits.columns if name in is_masked or name not in (*described.columns, *ADDRESS_MARKS))
        hits = hits.select(own).with_columns(lasting)
        if len(hits) == len(described):
            return hits.with_columns({IS_CHOSEN: Coded.constant(pl.Series([True]), len(hits))})
        # A hit that was not chosen gets the values of any other.
        rows = np.searchsorted(described[POSITION].series().to_numpy(), positions).astype(np.uint32)
        hits = (
            hits.take(places_among(rows, len(described))) if len(hits) else Hits.of(hits.frame().clear(len(described)))
        )
        return hits.with_columns({IS_CHOSEN: Coded(pl.Series(tally(rows, len(described)) > 0))})

    def _of_same_days(self, rows: Codes) -> Codes:
        """These rows, and all others of their addresses on their days."""
        hits = self._described.hits
        if not (self.plan.depends_on_other_hits and "ip" in hits and len(rows)):
            return rows
        near = rows_where(_shares_value_with(hits["ip"], rows))
        days = derive(hits.select(["time"]).take(near), ["day"], self.run.rules)["day"]
        return gather(near, rows_where(_shares_value_with(days, np.searchsorted(near, rows).astype(np.uint32))))

    def _let_oldest_go(self, kept_share: float) -> None:
        """The days outside --since and --until go first."""
        hits = self._taken_apart()
        room = int(len(hits) * kept_share)
        hits = Filters(*self.run.zone.whole_days(*self.within(None, None))).choose(hits, self.run.rules)
        if len(hits) > room:
            self.horizon = self._horizon(hits["time"].series().to_physical().to_numpy(), room)
        hits = self._recent(hits)
        self._build(hits)

    def _horizon(self, times: Numbers, room: int) -> datetime:
        """A midnight, unless the last day is itself too large."""
        place = len(times) - room - 1
        newest_to_go = datetime.fromtimestamp(int(np.partition(times, place)[place]) // 10**6, UTC)
        midnight = self.run.zone.midnight(newest_to_go, days_later=1)
        is_enough = np.count_nonzero(times >= microseconds(midnight)) > room / 10
        return midnight if is_enough else newest_to_go + timedelta(seconds=1)


def _without(positions: range, ids: Sequence[int] | Numbers, hits: Hits) -> Hits:
    hits = hits.filter(~np.isin(hits[ID].series(), ids)) if len(ids) else hits
    return hits.filter(~hits[POSITION].series().is_between(positions.start, positions.stop, "left").to_numpy())


def _shares_value_with(column: Coded, rows: Codes) -> Flags:
    """Which rows have a value that one of these has."""
    column = column.distinct()
    return gather_flags(tally(gather(column.places, rows), len(column.values)) > 0, column.places)


def _by_first_position(numbers: Coded, positions: Numbers) -> Coded:
    """Each group is called by the position of its first hit, which later hits seldom change."""
    return Coded(
        pl.Series(fold(numbers.places, len(numbers.values), positions, "min")), numbers.codes, is_distinct=True
    )
