"""From changes to incidents: each with its cause, and several metrics with one cause as one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

import numpy as np
import polars as pl

from logkin.base.threads import side_by_side
from logkin.columns.column import Rules
from logkin.hits import Hits
from logkin.hits.arrays import Flags
from logkin.incidents.baseline import Baseline, Change
from logkin.incidents.causes import COSTS, ENOUGH, MOST_COLUMNS, Cause, Term, cause_of, with_statuses
from logkin.incidents.changes import changes_in, covered, is_unusual, sudden_silences
from logkin.incidents.contrasts import Sample, calm_minutes
from logkin.incidents.timeline import RATES, WATCHED, Floats, Timeline
from logkin.kernels.declare import Numbers
from logkin.metrics.partitions import Partitions
from logkin.times.zones import INSTANT

MOST = 100
WINDOW_WORK = 20  # rows that a kernel gets through while a minute is held against its windows
SCHEMA = pl.Schema(
    {
        "start": INSTANT,
        "end": INSTANT,
        "metric": pl.String(),
        "observed": pl.Float64(),
        "expected": pl.Float64(),
        "cause": pl.String(),
        "share": pl.Float64(),
    }
)


@dataclass(frozen=True)
class Incident:
    start: datetime
    end: datetime
    metric: str
    observed: float  # this and the next are in the metric's own unit
    expected: float
    cause: Cause | None
    change: Change
    series: Floats  # the metric, minute by minute
    is_ordinary: bool  # it is a period that the user chose, with nothing unusual
    also: tuple[Change, ...] = ()  # of other metrics, with the same cause


@dataclass(frozen=True)
class IncidentInput:
    """What incidents are looked for in. `columns` has at least those that `contrasts` names."""

    partitions: Partitions
    columns: Sequence[str]
    timeline: Timeline
    rules: Rules
    masked: Callable[[Hits], Hits]  # hides what a cause must not show
    names_addresses: bool


def as_table(incidents: Sequence[Incident]) -> pl.DataFrame:
    rows = [
        (
            one.start,
            one.end,
            one.metric,
            one.observed,
            one.expected,
            one.cause and str(one.cause),
            one.cause and round(one.cause.share, 3),
        )
        for one in incidents
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def incidents_in(
    searched: IncidentInput, metrics: Sequence[str] = WATCHED, most: int = MOST, since: float = 0
) -> list[Incident]:
    """The largest first, of those that last past the timeline's minute `since`."""
    timeline = searched.timeline
    known = ~sudden_silences(timeline.series["requests"])
    logged = [name for name in metrics if name in timeline.series]
    found = side_by_side(lambda name: changes_in(name, timeline, known), logged, len(timeline) * WINDOW_WORK)
    changes = [one for some in found for one in some]
    calm = known & ~covered(changes, len(timeline))
    episodes = [episode for episode in _episodes(changes) if any(one.end > since for one in episode)]
    incidents = _explained(searched, episodes, calm, most)
    return [one for one in incidents if any(change.end > since for change in (one.change, *one.also))]


def incidents_between(searched: IncidentInput, metrics: Sequence[str], start: int, end: int) -> list[Incident]:
    """What is unusual in these minutes. If nothing is, the first metric as it was."""
    timeline = searched.timeline
    calm = ~sudden_silences(timeline.series["requests"])
    calm[start:end] = False
    baselines = [Baseline.of(name, timeline, calm) for name in metrics if name in timeline.series]
    unusual = [one.change(start, end) for one in baselines if is_unusual(one, one.change(start, end), timeline)]
    if (found := _explained(searched, [unusual], calm)) or not baselines:
        return found
    plain = baselines[0].change(start, end)
    return [_Inquiry.of(searched, [plain], calm).incident(plain, is_ordinary=True)]


def _weight(change: Change) -> float:
    """How much a change matters, in requests. A byte too many matters less than a request."""
    return change.size / 4 if change.metric == "bytes" else change.size


def _episodes(changes: Sequence[Change]) -> list[list[Change]]:
    """Changes that overlap, the largest first."""
    episodes: list[list[Change]] = []
    for change in sorted(changes, key=lambda one: one.start):
        if not episodes or change.start >= max(one.end for one in episodes[-1]):
            episodes.append([])
        episodes[-1].append(change)
    return sorted(episodes, key=lambda episode: -max(map(_weight, episode)))


def _explained(
    searched: IncidentInput, episodes: Sequence[Sequence[Change]], calm: Flags, most: int = MOST
) -> list[Incident]:
    """The episodes come largest first. A few more than `most` are fetched, since some may not hold up."""
    episodes = episodes[: most + 2]
    if not (changes := [change for episode in episodes for change in episode]):
        return []
    inquiry, found = _Inquiry.of(searched, changes, calm), list[Incident]()
    for episode in episodes:
        if len(found) >= most and _size(found[most - 1]) >= max(map(_weight, episode)):
            break
        found = sorted([*found, *_incidents_of(episode, inquiry)], key=_size, reverse=True)
    return found[:most]


def _size(incident: Incident) -> float:
    return max(map(_weight, (incident.change, *incident.also)))


def _incidents_of(episode: Sequence[Change], inquiry: "_Inquiry") -> list[Incident]:
    """Each change heads an incident, unless one before it accounts for it."""

    def rank(change: Change) -> tuple[bool, int, float]:
        """The order of changes with one cause. Page views lead if a link brought readers: their assets only follow."""
        cause = inquiry.cause(change) if change.metric == "page_views" and change.sign > 0 else None
        is_link = bool(cause and any(term.column in ("source", "referrer_domain") for term in cause.terms))
        return not is_link, WATCHED.index(change.metric), -change.size

    incidents: list[Incident] = []
    for change in sorted(episode, key=rank):
        for place, earlier in enumerate(incidents):
            if _accounts_for(earlier, change, inquiry):
                incidents[place] = replace(earlier, also=(*earlier.also, change))
                break
        else:
            if _holds_up(incident := inquiry.incident(change)):
                incidents.append(incident)
    return incidents


def _holds_up(incident: Incident) -> bool:
    """Whether to report an incident. One without a cause may be a short log's daily peak, or leave p95 unmoved."""
    if incident.cause and any(term.column != "status" for term in incident.cause.terms):
        return True
    low, high = sorted([incident.observed, incident.expected])
    return not incident.change.may_be_rhythm and (incident.metric != "p95_ms" or high >= 1.2 * low)


def _accounts_for(incident: Incident, change: Change, inquiry: "_Inquiry") -> bool:
    head = incident.change
    shared = min(head.end, change.end) - max(head.start, change.start)
    if shared * 2 < min(head.end - head.start, change.end - change.start):
        return False
    if head.is_gap or not (contrast := inquiry.contrast(change)):
        return True
    terms = incident.cause.terms if incident.cause else ()
    # A page that fails has fewer views, and those views had another status.
    places = [term for term in terms if term.column != "status"]
    if any(some and contrast.share(some) >= ENOUGH for some in (terms, places)):
        return True
    # More traffic brings more errors and more bytes, wherever those usually are.
    is_traffic = head.metric not in RATES and head.sign == change.sign
    keeps_step = change.observed * head.expected <= 2 * head.observed * (change.expected + 1)
    if is_traffic and keeps_step and (not places or head.metric == "page_views"):
        return True
    return not places and not inquiry.cause(change)


class _Inquiry:
    """The hits of some changes and of calm times. It works out each contrast and each cause once, if asked."""

    def __init__(self, sample: Sample, calm: Mapping[Change, Numbers], costs: Mapping[str, float]) -> None:
        self._sample, self._calm, self._costs = sample, calm, costs
        self.contrast = cache(lambda change: sample.contrast(change, calm[change]))
        self.cause = cache(self._cause)

    @staticmethod
    def of(searched: IncidentInput, changes: list[Change], calm: Flags) -> "_Inquiry":
        baselines = {change: calm_minutes(change, searched.timeline, calm) for change in changes}
        wanted = covered(changes, len(searched.timeline))
        wanted[np.concatenate(list(baselines.values()))] = True
        sample = Sample.of(
            searched.partitions, searched.columns, searched.timeline, wanted, searched.rules, searched.masked
        )
        costs = {name: cost for name, cost in COSTS.items() if name in sample.hits}
        if not searched.names_addresses:
            costs["network"] = costs["source"]  # one tells more than a path, but a few of a CDN's do not
            del costs["ip"]
        return _Inquiry(sample, baselines, costs)

    def incident(self, change: Change, *, is_ordinary: bool = False) -> Incident:
        sample, timeline = self._sample, self._sample.timeline
        if change.metric == "p95_ms":
            minutes = (np.arange(change.start, change.end), self._calm[change])
            observed, usual = (_p95(sample.hits["_bucket"].series().filter(sample.during(some))) for some in minutes)
        else:
            unit = timeline.usual_size if change.metric == "bytes" else 1
            observed, usual = round(change.observed * unit), change.expected * unit
            usual = round(usual, 0 if usual >= 10 else 1)
        start, end = timeline.instant(change.start), timeline.instant(change.end)
        cause = None if is_ordinary else self.cause(change)
        return Incident(
            start, end, change.metric, observed, usual, cause, change, timeline.series[change.metric], is_ordinary
        )

    def _cause(self, change: Change) -> Cause | None:
        if change.is_gap or not (contrast := self.contrast(change)):
            return None
        if change.sign > 0 and change.metric in ("requests", "bytes"):
            cause = cause_of(contrast, self._costs)
            return None if cause and cause.terms == (Term("status", (200,)),) else cause  # which says nothing
        others = {name: cost for name, cost in self._costs.items() if name != "status"}
        if change.sign > 0 and change.metric in ("errors", "server_errors"):
            return with_statuses(contrast, cause_of(contrast, others, MOST_COLUMNS - 1))
        return cause_of(contrast, others)


def _p95(durations: pl.Series) -> float:
    durations = durations.drop_nulls().sort()
    return durations[math.ceil(0.95 * len(durations)) - 1] if len(durations) else 0
