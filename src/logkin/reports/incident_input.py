"""What a job loads to look for incidents."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.notices import notice
from logkin.columns.privacy import hide
from logkin.hits import Hits
from logkin.incidents import contrasts
from logkin.incidents.causes import COSTS
from logkin.incidents.expectation import NEARBY
from logkin.incidents.search import IncidentInput
from logkin.incidents.timeline import DAY, QUERIES, Timeline, timeline_of
from logkin.pipeline.load import Loaded
from logkin.pipeline.run import Run
from logkin.times.moments import typed_time
from logkin.times.zones import Zone

METRICS = QUERIES["minutes"].metrics


def incident_columns(run: Run) -> list[str]:
    places = ["country"] if run.rules.geoip else []
    given = [name for name in COSTS if name in run.inputs.given]
    return list(dict.fromkeys([*contrasts.COLUMNS, *contrasts.WEIGHED_BY, "_timed", *places, *given]))


def has_minutes(run: Run) -> bool:
    """A table's requests may count at the start of their hour or day."""
    return all(table.layout.time in ("time", "minute") for table in run.inputs.tables)


def incident_input_of(
    loaded: Loaded, tables: Mapping[str, pl.DataFrame], *, is_hidden: bool, shows_ips: bool
) -> IncidentInput | None:
    """`tables` answer the timeline's `QUERIES`. None without requests, or without their minutes."""
    run = loaded.run

    def masked(hits: Hits) -> Hits:
        return hide(hits, [name for name in COSTS if name in hits], keep_addresses=shows_ips) if is_hidden else hits

    timeline = timeline_of(tables, run.zone) if has_minutes(run) else None
    names_addresses = not run.is_masked and (shows_ips or not is_hidden)
    return (
        IncidentInput(loaded.partitions, incident_columns(run), timeline, run.rules, masked, names_addresses)
        if timeline
        else None
    )


def minutes_between(between: Sequence[str | date], timeline: Timeline, zone: Zone) -> tuple[int, int]:
    """The whole minutes that hold a period, as far as the timeline has them."""
    first, last = (zone.shown(timeline.instant(place)) for place in (0, len(timeline) - 1))
    start, end = (
        timeline.place(zone.moment(typed_time(typed, "--between", zone, whole_day=is_end, clock_day=last.date())))
        for typed, is_end in zip(between, (False, True), strict=True)
    )
    if start >= end and all(re.fullmatch(r"[\d:]{4,8}", str(typed)) for typed in between):  # as from 23:00 to 01:00
        start -= DAY
    if start >= end:
        raise UsageError("--between ends before it starts. Give the earlier time first.")
    start, end = max(math.floor(start), 0), min(math.ceil(end), len(timeline))
    covers = f"The input covers {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}, in {zone.name}."
    if start >= end:
        raise UsageError(f"--between lies outside the input. {covers}")
    if len(timeline) - (end - start) < (5 if end - start <= NEARBY else (end - start) / 2):
        raise UsageError(f"--between leaves too little other time to compare with. {covers}")
    if end - start > NEARBY and len(timeline) < 1.5 * DAY:
        notice("The input has no other day, so the expectation takes no account of the time of day.")
    return start, end
