"""From changes to incidents: each with its cause, and several metrics with one cause as one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

import numpy as np
import polars as pl

from logkin.columns.column import Rules
from logkin.hits import Hits
from logkin.hits.arrays import Flags
from logkin.incidents.causes import COSTS, ENOUGH, MOST_COLUMNS, Cause, Contrast, cause_of, with_statuses
from logkin.incidents.changes import changes_in, covered, sudden_silences
from logkin.incidents.contrasts import Sample, calm_minutes
from logkin.incidents.course import LEAST, Change, Course
from logkin.incidents.timeline import RATES, WATCHED, Floats, Timeline
from logkin.kernels.declare import Numbers
from logkin.metrics.measure import Partitions
from logkin.zones import INSTANT

MOST = 100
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
    course: Floats  # the metric's series
    also: tuple[Change, ...] = ()  # of other metrics, with the same cause


@dataclass(frozen=True)
class Scene:
    """What incidents are looked for in. The hits need the columns that `contrasts` names."""

    partitions: Partitions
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


def incidents_in(scene: Scene, metrics: Sequence[str] = WATCHED, most: int = MOST) -> list[Incident]:
    """The largest first."""
    timeline = scene.timeline
    known = ~sudden_silences(timeline.series["requests"])
    changes = [one for name in metrics if name in timeline.series for one in changes_in(name, timeline, known)]
    calm = known & ~covered(changes, len(timeline))
    return _explained(scene, _episodes(changes)[: most + 2], calm)[:most]


def incidents_between(scene: Scene, metrics: Sequence[str], start: int, end: int) -> list[Incident]:
    """What is unusual in these minutes. If nothing is, the first metric as it was."""
    timeline = scene.timeline
    calm = ~sudden_silences(timeline.series["requests"])
    calm[start:end] = False
    changes = [Course.of(name, timeline, calm).change(start, end) for name in metrics if name in timeline.series]
    marked = [
        one for one in changes if one.is_marked and one.size >= min(LEAST[one.metric], 5 + 3 * math.sqrt(one.expected))
    ]
    return _explained(scene, [marked], calm) or _explained(scene, [changes[:1]], calm, is_asked=True)


def _weight(change: Change) -> float:
    """In requests. A byte too many matters less than a request."""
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
    scene: Scene, episodes: Sequence[Sequence[Change]], calm: Flags, *, is_asked: bool = False
) -> list[Incident]:
    timeline, changes = scene.timeline, [change for episode in episodes for change in episode]
    if not changes:
        return []
    baselines = {change: calm_minutes(change, timeline, calm) for change in changes}
    wanted = covered(changes, len(timeline))
    wanted[np.concatenate(list(baselines.values()))] = True
    sample = Sample.of(scene.partitions, timeline, wanted, scene.rules, scene.masked)
    columns = [name for name in COSTS if name in sample.hits and (scene.names_addresses or name != "ip")]

    found = []
    for episode in episodes:
        contrast = cache(lambda change: sample.contrast(change, baselines[change]))
        cause = cache(lambda change, contrast=contrast: _cause(change, contrast(change), columns))
        incidents: list[Incident] = []
        for change in _in_order(episode, cause):
            place = next(
                (at for at, one in enumerate(incidents) if _accounts_for(one, change, contrast(change), cause)), None
            )
            if place is not None:
                incidents[place] = replace(incidents[place], also=(*incidents[place].also, change))
            else:
                figures = _figures(change, sample, baselines[change])
                if is_asked or change.metric != "p95_ms" or (figures[0] / max(figures[1], 1e-3)) ** change.sign >= 1.2:
                    start, end = timeline.instant(change.start), timeline.instant(change.end)
                    course = timeline.series[change.metric]
                    reason = cause(change) if change.is_marked else None
                    incidents.append(Incident(start, end, change.metric, *figures, reason, change, course))
        found += incidents
    return sorted(found, key=lambda one: -max(map(_weight, (one.change, *one.also))))


def _in_order(episode: Sequence[Change], cause: Callable[[Change], Cause | None]) -> list[Change]:
    """That in which they may head an incident. If a link brought readers, the assets that they load only follow."""

    def rank(change: Change) -> tuple[bool, int, float]:
        found = cause(change) if change.metric == "page_views" and change.sign > 0 else None
        is_link = bool(found and any(term.column in ("source", "referrer_domain") for term in found.terms))
        return not is_link, WATCHED.index(change.metric), -change.size

    return sorted(episode, key=rank)


def _cause(change: Change, contrast: Contrast | None, columns: Sequence[str]) -> Cause | None:
    if change.is_gap or not contrast:
        return None
    if change.sign > 0 and change.metric in ("requests", "bytes"):
        return cause_of(contrast, columns)
    others = [name for name in columns if name != "status"]
    if change.sign > 0 and change.metric in ("errors", "server_errors"):
        return with_statuses(contrast, cause_of(contrast, others, MOST_COLUMNS - 1))
    return cause_of(contrast, others)


def _accounts_for(
    incident: Incident, change: Change, contrast: Contrast | None, cause: Callable[[Change], Cause | None]
) -> bool:
    head = incident.change
    shared = min(head.end, change.end) - max(head.start, change.start)
    if shared * 2 < min(head.end - head.start, change.end - change.start):
        return False
    if head.is_gap or not contrast:
        return True
    # A page that fails has fewer views, and those views had another status.
    terms = [term for term in incident.cause.terms if term.column != "status"] if incident.cause else []
    if terms and contrast.share(terms) >= ENOUGH:
        return True
    if incident.cause and contrast.share(incident.cause.terms) >= ENOUGH:
        return True
    is_traffic = head.metric not in RATES and head.sign == change.sign
    keeps_step = change.observed * head.expected <= 2 * head.observed * (change.expected + 1)
    if is_traffic and keeps_step and (not terms or head.metric == "page_views"):
        return True
    return not terms and not cause(change)


def _figures(change: Change, sample: Sample, calm: Numbers) -> tuple[float, float]:
    """The observed and the expected, in the metric's own unit."""
    if change.metric == "p95_ms":
        minutes = (np.arange(change.start, change.end), calm)
        observed, usual = (_p95(sample.hits["_bucket"].series().filter(sample.during(some))) for some in minutes)
        return observed, usual
    unit = sample.timeline.usual_size if change.metric == "bytes" else 1
    return round(change.observed * unit), round(change.expected * unit, 0 if change.expected * unit >= 10 else 1)


def _p95(durations: pl.Series) -> float:
    durations = durations.drop_nulls().sort()
    return durations[math.ceil(0.95 * len(durations)) - 1] if len(durations) else 0
