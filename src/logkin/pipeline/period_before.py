"""A run's hits beside those of the period before, from one read."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from logkin.columns.time import OF_TIME
from logkin.metrics.partitions import Partitions
from logkin.pipeline.load import Loaded, Pass, load, prepare
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import Run
from logkin.times.moments import Span

Times: TypeAlias = tuple[datetime, datetime]  # a start, and an end that is left out

DAY = timedelta(days=1)
QUIET_SHARE = 0.05  # of a period. A log that starts or ends within this much of its edge, and within a day, covers it


@dataclass(frozen=True)
class PeriodBefore:
    times: Times
    partitions: Partitions


def load_with_period_before(run: Run, wants: Wants) -> tuple[Loaded, PeriodBefore | None]:
    """There is a period before if the run has a start, and the input reaches back far enough."""
    filters = run.filters
    since = filters.since and run.zone.moment(filters.since)
    until = run.zone.moment(filters.until) if filters.until else datetime.now(UTC)
    is_by_time = not set(OF_TIME).isdisjoint(replace(filters, since=None, until=None).columns)
    if not since or is_by_time or since >= until:
        return load(run, wants), None
    earliest = _span(run, (since, until)).before(since, run.zone)
    wider = replace(run, filters=replace(filters, since=earliest))
    found = prepare(wider, replace(wants, columns=[*wants.columns, "time"]))
    run, late = replace(found.run, filters=filters), found.plan.late
    own = Pass(replace(late, since=filters.since))
    times = _times_before(run, run.period(found.account), run.covered(found.account))
    if not times or times[0] < earliest:  # lines from the future have made the period longer
        return replace(found.finished(own), run=run), None
    before, loaded = found.finished_apart(Pass(replace(late, since=times[0], until=times[1])), own)
    is_lost = not (before.account.chosen or filters.where or filters.exclude)  # as when a rotated file is missing
    return replace(loaded, run=run), None if is_lost else PeriodBefore(times, before.partitions)


def covered_part(period: Times, covered: Times | None) -> Times:
    """A period without the ends that the input lacks. One that it lacks wholly stays as it is."""
    since, until = period
    if not covered or covered[1] < since or covered[0] >= until:
        return period
    quiet = min((until - since) * QUIET_SHARE, DAY)
    first, end = covered[0], covered[1] + timedelta(seconds=1)
    return since if first < since + quiet else first, until if end > until - quiet else end


def _span(run: Run, times: Times) -> Span:
    """How far back the period before lies. Whole days keep the hours alike."""
    if period := run.options.selection.calendar_period(run.zone):
        return period.length
    since, until = times
    length = run.zone.shown(until) - run.zone.shown(since) - timedelta(minutes=1)
    if length >= DAY or since == run.zone.midnight(since):
        return Span(max(math.ceil(length / DAY), 1), "d")
    return Span(math.ceil((until - since).total_seconds()), "s")


def _times_before(run: Run, period: Times | None, covered: Times | None) -> Times | None:
    """The period before the run's, or None if the input lacks it. If the input ends early, that period does too."""
    if not (period and covered) or covered[1] < period[0] or period[0] >= period[1]:
        return None
    span, until = _span(run, period), covered_part(period, covered)[1]
    start, end = (span.before(one, run.zone) for one in (period[0], until))
    if span.unit in ("mo", "y") and run.zone.shown(end).day < run.zone.shown(until).day:  # February has no 30th
        end = run.zone.midnight(end, days_later=1)
    return (start, end) if covered[0] < end and covered_part((start, end), covered)[0] == start else None
