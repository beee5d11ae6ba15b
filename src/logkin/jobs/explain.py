"""`explain`: what changed, when, and why."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl

from logkin.errors import UsageError, check_names
from logkin.files.output import Rows
from logkin.files.targets import new_file
from logkin.incidents.finding import SCHEMA, Incident, Scene, as_table, incidents_between, incidents_in
from logkin.incidents.timeline import QUERIES, WATCHED, Timeline
from logkin.jobs.loading import load
from logkin.jobs.needs import Wants
from logkin.jobs.run import Run, open_run
from logkin.jobs.scene import METRICS, scene_columns, scene_of
from logkin.metrics.measure import measure_all
from logkin.moments import typed_time
from logkin.notices import notice
from logkin.options import Logs, Names, names
from logkin.zones import Zone


def explain(
    *logs: Logs, metric: Names | None = None, between: Sequence[str | date] | None = None, **options: Any
) -> pl.DataFrame | None:
    """The surges, drops and gaps, the largest first. Each has a `cause`, a condition for `where`, unless it is broad.

    `metric` limits what is watched, and `between` is a start and an end to explain. Returns the rows, or None if they
    went to `output`.
    """
    metrics = ["p95_ms" if name == "p95" else name for name in names(metric)] or list(WATCHED)
    check_names("--metric", metrics, WATCHED)
    if between is not None and (isinstance(between, str) or len(between) != 2):
        raise UsageError("--between takes a start and an end, as in --between 12:00 12:30.")
    with open_run(logs, options) as run:
        for typed in between or ():
            typed_time(typed, "--between", run.zone)
        run.output.check(run.inputs.paths)
        loaded = load(run, Wants(scene_columns(run), METRICS))
        run, tables = loaded.run, measure_all(loaded.partitions, QUERIES)
        scene = scene_of(loaded, tables, is_hidden=run.inputs.accounting.anonymize, shows_ips=False)
        incidents = _incidents(scene, metrics, between, run.zone) if scene else []
        result = _deliver(run, logs, incidents)
    if metric and scene and (missing := [name for name in metrics if name not in scene.timeline.series]):
        notice(f"Not logged throughout: {', '.join(missing)}.")
    run.conclude(loaded.account)
    return result


def _incidents(
    scene: Scene, metrics: Sequence[str], between: Sequence[str | date] | None, zone: Zone
) -> list[Incident]:
    if between is None:
        return incidents_in(scene, metrics)
    return incidents_between(scene, metrics, *_minutes(between, scene.timeline, zone))


def _minutes(between: Sequence[str | date], timeline: Timeline, zone: Zone) -> tuple[int, int]:
    """The whole minutes that hold a period, as far as the timeline has them."""
    first, last = (zone.shown(timeline.instant(place)) for place in (0, len(timeline) - 1))
    start, end = (
        timeline.place(zone.moment(typed_time(typed, "--between", zone, whole_day=is_end, clock_day=last.date())))
        for typed, is_end in zip(between, (False, True), strict=True)
    )
    if start >= end:
        raise UsageError("--between ends before it starts. Give the earlier time first.")
    start, end = max(math.floor(start), 0), min(math.ceil(end), len(timeline))
    covers = f"The input covers {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}, in {zone.name}."
    if start >= end:
        raise UsageError(f"--between lies outside the input. {covers}")
    if end - start == len(timeline):
        raise UsageError(f"--between leaves no other time to compare with. {covers}")
    return start, end


def _deliver(run: Run, logs: Any, incidents: Sequence[Incident]) -> pl.DataFrame | None:
    output = run.output
    if output.output is None or output.is_folder or output.kind != "table":
        return run.deliver(Rows.of(run.engine.items([as_table(incidents)]), SCHEMA))[0]
    from logkin.dashboard.incidents import told
    from logkin.dashboard.screen import Screen
    from logkin.jobs.commands import showing

    lines = told(Screen.of(output), incidents, run.zone, showing(run, logs))
    with new_file(output.output) as file:
        file.write("\n".join([*lines, ""]).encode())
    return None
