"""Hits that take new lines, with the verdicts and visits that all lines so far give.

The open days are in memory. A verdict and a visit take one address's day, so new lines are described, and only the days
of their addresses are finished again. All open days are when the site or the zone changes. When the memory is full, the
older days are closed, and a late line opens its day again.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import cast

import numpy as np
import polars as pl

from logkin.columns import days_of, derive
from logkin.columns.column import BEFORE_MASKS
from logkin.columns.filters import Filters
from logkin.columns.parsed import LOG_NAME
from logkin.columns.visit import MADE_FROM, POSITION
from logkin.conduct.evidence import Evidence, History, Sites, all_evidence
from logkin.engines.batches import drained
from logkin.hits import Coded, Hits, concat
from logkin.hits.arrays import Flags, fold, gather, gather_flags, places_among, rows_where, tally
from logkin.hits.growing_table import GrowingTable
from logkin.kernels.declare import Codes, Numbers
from logkin.ledger.traces import ID
from logkin.live.closed_days import ClosedDays
from logkin.live.feed import Arrival
from logkin.metrics.marks import ADDRESS_MARKS, NUMBERED, mark
from logkin.metrics.partitions import Narrowed, Partition, Partitions
from logkin.parsing.account import Account, total
from logkin.parsing.missing_fields import FIELDS, FLAGS, LOGS, Lacks
from logkin.parsing.schema import PARSED
from logkin.pipeline.inputs import ParsedBlock
from logkin.pipeline.load import Loaded
from logkin.pipeline.planner import Plan, Wants, plan_for
from logkin.pipeline.run import Run
from logkin.pipeline.steps import describe, finish

OPEN_DAYS_SIZE = 1.5  # the most memory for the open days, as a multiple of `buffer_size`
LATEST_ROWS = 1000  # whose middle one shows which day it is
IS_CHOSEN = "_is_chosen"  # by the run's filters
OF_NUMBERED = ("_of_visitor", "_confirmed", "_in_visit")


class LiveHits:
    """The hits that a live run holds, for one thread at a time. Without `closed`, older days are forgotten."""

    # The first `add` sets these.
    _sites: Sites
    _evidence: Evidence
    _described: GrowingTable  # with the parsed columns
    _finished: GrowingTable  # only what `finish` adds or masks
    _parsed_names: list[str]
    _names: list[str]  # of the columns that `finish` gives
    _built_length: int

    def __init__(self, run: Run, wants: Wants, closed: ClosedDays | None = None) -> None:
        self.run = self._first_run = run
        self.closed = closed
        self._chosen: Hits | None = None
        for_segments = () if closed is None else (*PARSED, *BEFORE_MASKS, LOG_NAME, *closed.own_columns)
        self._wants = wants
        self.plan = plan_for(
            run, replace(wants, columns=[*dict.fromkeys([*wants.columns, POSITION, *FLAGS, *for_segments])])
        )
        self.version = 0
        self.has_late_lines = False  # the last arrival had some for the days of the store's index
        self._account, self._unfinished_account = Account(), Account()
        self._positions, self._unfinished = sum(map(len, closed.indexed if closed else ())), range(0)
        self._history: tuple[object, History] | None = None

    @property
    def account(self) -> Account:
        return self._account + self._unfinished_account

    @property
    def lacks(self) -> Lacks:
        hits = self._described.hits
        lacks = frozenset(field for field in FIELDS if not hits[LOGS[field]].values.any())
        of_inputs = self.run.inputs.lacks - self.account.logged
        return of_inputs if not len(hits) else lacks & of_inputs if self.closed else lacks

    @property
    def hits(self) -> Hits:
        """The hits of the open days that the run's filters choose."""
        if self._chosen is None:
            described, finished = self._described.hits, self._finished.hits
            marked = mark(described, {"_address"}.intersection(self.plan.marks), ())
            hits = marked.with_columns(finished.columns).select(self._names)
            self._chosen = hits.where(finished[IS_CHOSEN])
        return self._chosen

    def take(self, arrival: Arrival) -> None:
        if arrival.is_history and self.closed is not None:
            self._count(arrival)
            if len(hits := self._after_index(self._numbered(arrival.reads))):
                self.closed.add(self.run, hits)
            return
        self.add(arrival)
        self.make_room()

    def add(self, arrival: Arrival) -> int:
        """Add an arrival's hits, and empty its lists. Returns the position of the last hit before them."""
        zone, before, replaced = self.run.zone, self._positions, range(0)
        self._count(arrival)
        blocks, count = arrival.reads, sum(len(hits) for hits, _ in arrival.reads)
        if arrival.unfinished is not None:
            blocks += drained(arrival.unfinished)
            end = before + sum(len(hits) for hits, _ in blocks)
            replaced, self._unfinished = self._unfinished, range(before + count + 1, end + 1)
        new = self._after_index(self._numbered(blocks))
        self.has_late_lines = len(new) < self._positions - before
        reopened = self.closed.reopen(days_of(new, self.run.zone), arrival.withdrawn) if self.closed else []
        self._chosen = None
        if is_first := not self.version:
            self._parsed_names = list(new.columns)
        # A growing table cannot lose rows, and it chose which columns share their codes when it was built.
        loses_rows = replaced or len(arrival.withdrawn)
        if is_first or reopened or loses_rows or len(self._described.hits) + len(new) >= 2 * self._built_length:
            old = reopened if is_first else [*reopened, self._taken_apart()]
            self._build(concat([*(_without(replaced, arrival.withdrawn, hits) for hits in drained(old)), new]))
        elif len(new):
            self._extend(new, is_zone_new=zone != self.run.zone)
        self.version += 1
        return before

    def _count(self, arrival: Arrival) -> None:
        copies = len(arrival.withdrawn)
        self._account = total([self._account, Account(-copies, -copies), *(account for _, account in arrival.reads)])
        if arrival.unfinished is not None:
            self._unfinished_account = total(account for _, account in arrival.unfinished)
        self.run = self._first_run.with_resolved_zone(self.account.offsets)

    def _numbered(self, blocks: list[ParsedBlock]) -> Hits:
        new = concat(hits for hits, _ in drained(blocks))
        self._positions += len(new)
        return new.with_columns({POSITION: Coded(pl.int_range(len(new), eager=True) + self._positions - len(new) + 1)})

    def _after_index(self, hits: Hits) -> Hits:
        """The index has the earlier days, and gets their late lines with the next ingest."""
        since = self.closed.end_of_index(self.run.zone) if self.closed else None
        return Filters(since=since).choose(hits, self.run.rules) if since else hits

    def take_index(self, run: Run) -> None:
        """Close the days that the index of this run's store has."""
        assert self.closed is not None
        version = self.closed.version
        self.closed.take_index(run)
        if self.version and self.closed.version != version:
            # Days that were closed together with an indexed day become open again.
            reopened = self.closed.reopen([day for segment in self.closed.indexed for day in segment.days], ())
            self._chosen, self.version = None, self.version + 1
            self._build(self._after_index(concat([*reopened, self._taken_apart()])))

    def make_room(self) -> None:
        """Close all days but the current one, if the open days take too much memory."""
        hits = self._described.hits
        if hits.size + self._finished.hits.size <= OPEN_DAYS_SIZE * self.run.engine.buffer_size:
            return
        today = self.run.zone.midnight(cast(datetime, hits["time"].series().tail(LATEST_ROWS).median()))
        is_old = Filters(until=today).flags(hits, self.run.rules) & ~_has_position(self._unfinished, hits)
        if is_old.any():
            self._chosen, hits = None, self._taken_apart()
            if self.closed is not None:
                self.closed.add(self.run, hits.filter(is_old).trimmed())
            self._build(hits.filter(~is_old).trimmed())

    def loaded(self, partitions: Sequence[Partition]) -> Loaded:
        run = self.run
        whole = Partitions(
            run.engine, run.engine.items(partitions), len(partitions), may_lack=self._may_lack, are_small=True
        )
        return Loaded(whole, self.account, self._sites.whole, run, self.lacks)

    @property
    def _may_lack(self) -> Lacks:
        return self.run.inputs.may_lack | self.lacks

    def within(self, since: datetime | None, until: datetime | None) -> tuple[datetime | None, datetime | None]:
        """The start and end of a period, narrowed to the run's filters."""
        own_since, own_until = self.run.filters.bounds(self.run.zone)
        return max(filter(None, [since, own_since]), default=None), min(filter(None, [until, own_until]), default=None)

    def closed_partitions(
        self, since: datetime | None = None, until: datetime | None = None, columns: Sequence[str] = ()
    ) -> list[Partition]:
        """The hits of a period's closed days, with more columns."""
        if not self.closed:
            return []
        self.closed.judge_by(self.run, self._sites)
        run = self._in_period(since, until)
        slow = MADE_FROM.keys() - {"entry_source"}  # the columns of visits, but for the one that a panel has
        usual = (name for name in self._wants.columns if name not in slow)
        names = [name for name in dict.fromkeys([*usual, *columns]) if name != "visit"]
        return [*self.closed.chosen(run, replace(self._wants, columns=names))]

    def open_partitions(
        self, since: datetime | None, until: datetime | None, columns: Sequence[str]
    ) -> list[Partition]:
        """The open days' partitions. No visit spans midnight, so only a day that the period cuts is finished again."""
        zone, missing = self.run.zone, [name for name in columns if name not in self.hits]
        start, end = since and zone.whole_days(None, since)[1], until and zone.midnight(until)
        if missing or (start and end and start > end):
            return [self._anew(since, until, missing)]
        hits, first, after = self.hits, start and zone.shown(start).date(), end and zone.shown(end).date()
        days = hits["day"].map(lambda days: days.is_between(first or date.min, after or date.max, "left"))
        whole = hits if days.is_always_true else Narrowed(hits, rows_where(days.flags()))
        return [whole, *(self._anew(*cut) for cut in ((since, start), (end, until)) if cut[0] != cut[1])]

    def _in_period(self, since: datetime | None, until: datetime | None) -> Run:
        since, until = self.within(since, until)
        return replace(self.run, filters=replace(self.run.filters, since=since, until=until))

    def _anew(self, since: datetime | None, until: datetime | None, columns: Sequence[str] = ()) -> Hits:
        """The hits of a period as a job on it sees them, with visits that begin and end in it, and more columns."""
        run, hits = self.run, self._described.hits
        if since or until:
            rows = rows_where(Filters(since, until).flags(hits, run.rules))
            hits = hits.take(self._of_same_days(rows)).trimmed()
        wants = replace(self.plan.wants, columns=[*self.plan.wants.columns, *columns])
        return self._finish(plan_for(self._in_period(since, until), wants), hits)

    def _taken_apart(self) -> Hits:
        """The hits as they were read. The tables let go of all else, and must be built again."""
        hits = self._described.hits.select(self._parsed_names)
        del self._described, self._finished
        return hits

    def _build(self, parsed: Hits) -> None:
        if not (positions := parsed[POSITION].series()).is_sorted():  # a day has been opened again
            parsed = parsed.take(positions.arg_sort().to_numpy())
        described, self._evidence = describe(self.plan, self.run.rules, [parsed])
        self._described = GrowingTable(parsed.with_columns(described.columns))
        self._built_length, self._sites = len(described), self._sites_now()
        self._finish_all()

    def _extend(self, parsed: Hits, *, is_zone_new: bool) -> None:
        described, evidence = describe(self.plan, self.run.rules, [parsed])
        rows = self._described.append(parsed.with_columns(described.columns))
        self._evidence = all_evidence([self._evidence, evidence])
        before, self._sites = self._sites, self._sites_now()
        rows = self._of_same_days(rows)
        if is_zone_new or not before.judges_as(self._sites) or 2 * len(rows) > len(self._described.hits):
            del self._finished
            self._finish_all()
        else:
            self._finished.put(rows, self._finished_anew(self._described.hits.take(rows).trimmed()))

    def _sites_now(self) -> Sites:
        """The closed days' evidence is summed once, and only the months near the open days are looked at again."""
        if not self.closed:
            return self._evidence.sites(self.run.rules)
        if not self._history or self._history[0] != (self.closed.version, self.run.zone):
            key = self.closed.version, self.run.zone
            self._history = key, History.of(all_evidence(self.closed.evidence), self.run.rules)
        return self._history[1].sites_with(self._evidence)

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
        """The given rows, and all others of their addresses on their days."""
        hits = self._described.hits
        if not (self.plan.depends_on_other_hits and "ip" in hits and len(rows)):
            return rows
        near = rows_where(_shares_value_with(hits["ip"], rows))
        days = derive(hits.select(["time"]).take(near), ["day"], self.run.rules)["day"]
        return gather(near, rows_where(_shares_value_with(days, np.searchsorted(near, rows).astype(np.uint32))))


def _without(positions: range, ids: Sequence[int] | Numbers, hits: Hits) -> Hits:
    hits = hits.filter(~np.isin(hits[ID].series(), ids)) if len(ids) else hits
    return hits.filter(~_has_position(positions, hits))


def _has_position(positions: range, hits: Hits) -> Flags:
    return hits[POSITION].series().is_between(positions.start, positions.stop, "left").to_numpy()


def _shares_value_with(column: Coded, rows: Codes) -> Flags:
    """Which rows have a value that one of these has."""
    column = column.distinct()
    return gather_flags(tally(gather(column.places, rows), len(column.values)) > 0, column.places)


def _by_first_position(numbers: Coded, positions: Numbers) -> Coded:
    """Each group is called by the position of its first hit, which later hits seldom change."""
    return Coded(
        pl.Series(fold(numbers.places, len(numbers.values), positions, "min")), numbers.codes, is_distinct=True
    )
