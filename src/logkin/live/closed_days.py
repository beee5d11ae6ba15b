"""A dashboard's older days, which are mapped: from a store's index, or from temporary files."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import partial

import numpy as np
import polars as pl

from logkin.base.threads import side_by_side
from logkin.columns import days_of
from logkin.columns.filters import Filters
from logkin.columns.parsed import LOG_NAME
from logkin.conduct.evidence import Evidence, Sites
from logkin.engines.memory import size_of
from logkin.engines.scratch import Scratch
from logkin.hits import Hits
from logkin.hits.mapped import Corrupt
from logkin.ledger.traces import ID
from logkin.pipeline.from_segments import DayRange, Selected, days_for, most_rows, needs_new_marks, selected
from logkin.pipeline.index import checked_evidence, open_index
from logkin.pipeline.planner import Plan, Wants, plan_for
from logkin.pipeline.run import Run
from logkin.pipeline.segments import Segment, sealed, wants_for_segments
from logkin.pipeline.steps import describe, finish
from logkin.times.zones import Zone

REMEMBERED = 200  # selections of days
POSITIONS = 2**40  # from here on they are those of the temporary segments


@dataclass(eq=False)
class _Spilled:
    """Hits as they were read, and their segment once that has been asked for."""

    disk: Scratch
    parsed: Callable[[], Hits]
    days: set[date]
    ids: range  # that the ledger gave them
    evidence: Evidence
    segment: Segment | None = None
    conclusions: object = None  # of the site, with which the segment was finished


@dataclass(eq=False)
class ClosedDays:
    """The hits of the days that are over, as segments. For one thread at a time."""

    own_columns: Sequence[str]  # that no other column gives: a format's own fields, and what a table brings
    indexed: list[Segment] = field(default_factory=list)
    version: int = 0  # it rises whenever their figures may have changed
    _indexed_evidence: list[Evidence] = field(default_factory=list)
    _spilled: list[_Spilled] = field(default_factory=list)
    _selections: dict[object, Selected] = field(default_factory=dict)
    _names: list[str] = field(default_factory=list)  # of the indexed segments
    _position: int = POSITIONS

    def __bool__(self) -> bool:
        return bool(self.indexed or self._spilled)

    @property
    def evidence(self) -> list[Evidence]:
        return [*self._indexed_evidence, *(one.evidence for one in self._spilled)]

    def end_of_index(self, zone: Zone) -> datetime | None:
        """The start of the first day after the indexed ones."""
        return zone.start_of(max(self.indexed[-1].days), days_later=1) if self.indexed else None

    def take_index(self, run: Run) -> None:
        """Take the segments of the run's store, but those of its last day and from today on."""
        if not (index := open_index(run)):
            return
        end = min(run.zone.shown(datetime.now(UTC)).date(), max(index.segments[-1].days))
        closed = [one for one in index.segments if max(one.days) < end]
        entries = index.entries[: len(closed)]
        if (names := [entry["name"] for entry in entries]) != self._names:
            with suppress(Corrupt):
                evidence = partial(checked_evidence, run.inputs.stores[0].path)
                pairs = zip(entries, closed, strict=True)
                self._indexed_evidence = side_by_side(lambda pair: evidence(*pair), pairs, sum(map(len, closed)))
                self.indexed, self._names = closed, names
                self._changed()

    def add(self, run: Run, parsed: Hits) -> None:
        ids = parsed[ID].series() if ID in parsed else pl.Series([0])
        _, evidence = describe(self._plan(run), run.rules, [parsed])
        disk, span = Scratch(), range(int(ids.to_numpy().min()), int(ids.to_numpy().max()) + 1)
        self._spilled.append(_Spilled(disk, disk.put(parsed), set(days_of(parsed, run.zone)), span, evidence))
        self._changed()

    def reopen(self, days: Collection[date], ids: Iterable[int]) -> list[Hits]:
        """Give back the hits that were closed together with one of these days or ids."""
        wanted = np.fromiter(ids, np.int64)
        found = [
            one
            for one in self._spilled
            if not one.days.isdisjoint(days) or ((wanted >= one.ids.start) & (wanted < one.ids.stop)).any()
        ]
        hits = [one.parsed() for one in found]
        for one in found:
            self._spilled.remove(one)
            one.disk.close()
            self._changed()
        return hits

    def judge_by(self, run: Run, sites: Sites) -> None:
        """Finish the temporary segments that have not been finished with these conclusions."""
        for one in self._spilled:
            conclusions = run.zone, [sites.on(day).conclusions for day in sorted(one.days)]
            if conclusions != one.conclusions:
                one.segment, one.conclusions = self._segment(run, sites, one.parsed()), conclusions
                self._changed()

    def _segment(self, run: Run, sites: Sites, parsed: Hits) -> Segment:
        plan, rules = self._plan(run), sites.added_to(run.rules)
        hits, _ = finish(plan, rules, sites, [describe(plan, run.rules, [parsed])[0]])
        header, arrays = sealed(hits, rules, all_are_derived=not run.inputs.given)
        with closing(Scratch()) as disk:  # the mapping outlasts the file
            segment = Segment.of(header, disk.put(np.concatenate(arrays))(), pl.Series())
        self._position += len(parsed)
        return replace(segment, first_position=self._position - len(parsed))

    def _plan(self, run: Run) -> Plan:
        accounting = replace(run.inputs.accounting, anonymize=False)
        plain = replace(run, filters=Filters(), inputs=replace(run.inputs, accounting=accounting))
        return plan_for(plain, wants_for_segments([LOG_NAME, *self.own_columns]))

    def chosen(self, run: Run, wants: Wants) -> list[Selected]:
        """The hits that the run's filters choose, with the wanted columns and with `visit`."""
        plan, with_visits = (plan_for(run, replace(wants, columns=[*wants.columns, *more])) for more in ([], ["visit"]))
        segments = [*self.indexed, *(one.segment for one in self._spilled if one.segment)]

        def key_of(days: DayRange) -> object:
            cut = (run.filters.since, run.filters.until) if days.is_cut else None
            return days.segment, days.rows, cut, tuple(plan.wants.columns)

        def select(days: DayRange) -> Selected:
            if found := self._selections.get(key_of(days)):
                return found
            if needs_new_marks(plan, run.filters, days):
                return selected(with_visits, run.rules, run.filters, None, days)[0]
            found = selected(plan, run.rules, run.filters, None, days)[0]
            return found._replace(names={*found.names, "visit"})

        day_ranges = list(days_for(segments, run.filters, run.rules, most_rows(run.engine)))
        found = side_by_side(select, day_ranges, sum(len(days.rows) for days in day_ranges))
        for days, one in zip(day_ranges, found, strict=True):
            self._selections.pop(key_of(days), None)
            self._selections[key_of(days)] = one
        while (
            len(self._selections) > REMEMBERED
            or size_of([one[1:3] for one in self._selections.values()]) > run.engine.buffer_size
        ):
            del self._selections[next(iter(self._selections))]
        return found

    def _changed(self) -> None:
        self.version += 1
        self._selections.clear()

    def close(self) -> None:
        for one in self._spilled:
            one.disk.close()
