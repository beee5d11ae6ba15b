"""What a job loads to look for incidents."""

from collections.abc import Mapping

import polars as pl

from logkin.columns.privacy import hide
from logkin.hits import Hits
from logkin.incidents import contrasts
from logkin.incidents.causes import COSTS
from logkin.incidents.search import Scene
from logkin.incidents.timeline import QUERIES, timeline_of
from logkin.jobs.pipeline import Loaded
from logkin.jobs.run import Run

METRICS = QUERIES["minutes"].metrics


def scene_columns(run: Run) -> list[str]:
    places = [] if run.lacks_database(["country"]) else ["country"]
    given = [name for name in COSTS if name in run.inputs.given]
    return list(dict.fromkeys([*contrasts.COLUMNS, *contrasts.WEIGHED_BY, "_timed", *places, *given]))


def has_minutes(run: Run) -> bool:
    """A table's requests may count at the start of their hour or day."""
    return all(table.layout.time in ("time", "minute") for table in run.inputs.tables)


def scene_of(loaded: Loaded, tables: Mapping[str, pl.DataFrame], *, is_hidden: bool, shows_ips: bool) -> Scene | None:
    """`tables` answer the timeline's `QUERIES`. None without requests, or without their minutes."""
    run = loaded.run

    def masked(hits: Hits) -> Hits:
        return hide(hits, [name for name in COSTS if name in hits], keep_addresses=shows_ips) if is_hidden else hits

    timeline = timeline_of(tables, run.zone) if has_minutes(run) else None
    names_addresses = not run.is_masked and (shows_ips or not is_hidden)
    return (
        Scene(loaded.partitions, scene_columns(run), timeline, run.rules, masked, names_addresses) if timeline else None
    )
