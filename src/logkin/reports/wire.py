"""Figures as the page's script takes them: days since 1970, and the zone's clock in seconds since then."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from logkin.columns import PUBLIC, rests_on
from logkin.columns.privacy import ENCODED
from logkin.columns.request import readable
from logkin.files.cells import with_text_times
from logkin.incidents.causes import SECTION
from logkin.incidents.search import Incident
from logkin.incidents.timeline import DAY, clocks
from logkin.metrics import ALL_METRICS, is_supported
from logkin.parsing.missing_fields import Lacks
from logkin.reports.changes import Changes
from logkin.reports.coverage import Coverage
from logkin.reports.incidents import period_of, what_of, why_of
from logkin.reports.panels import Panel
from logkin.times.zones import Zone

Json = dict[str, Any]


def as_numbers(table: pl.DataFrame, zone: Zone) -> pl.DataFrame:
    seconds = zone.clock(pl.selectors.datetime().as_expr()).dt.epoch("s")
    return table.with_columns(seconds, pl.selectors.date().to_physical())


def columns_of(table: pl.DataFrame | None, zone: Zone) -> dict[str, list[Any]] | None:
    return None if table is None else as_numbers(table, zone).to_dict(as_series=False)


def as_text(keys: pl.DataFrame, zone: Zone) -> pl.DataFrame:
    """Keys with their times and dates spelled out."""
    return with_text_times(keys, zone, None).with_columns(pl.selectors.date().cast(pl.String))


def decoded(table: pl.DataFrame) -> pl.DataFrame:
    """The table with its paths as people read them."""
    return table.with_columns(readable(table[name]) for name in ENCODED if name in table)


def second_of(moment: datetime, zone: Zone) -> int:
    return int(zone.shown(moment).replace(tzinfo=UTC).timestamp())


def glossary(panels: Iterable[Panel]) -> Json:
    """What does not depend on the figures."""
    told = (
        "name",
        "title",
        "by",
        "metrics",
        "note",
        "lead",
        "opens_to",
        "always",
        "beside",
        "chooses",
        "implies",
        "excludes",
    )
    return {
        "metrics": {
            name: {"meaning": one.description, "merge": one.aggregates[0].merge if one.adds_up else None}
            for name, one in ALL_METRICS.items()
        },
        "panels": [{name: getattr(panel, name) for name in told} for panel in panels],
    }


def outline(coverage: Coverage | None, times: pl.Series, lacks: Lacks, zone: Zone) -> Json:
    """What the page must know of the log before it asks for figures. `times` has that of its last request."""
    told: Json = {"lacks": sorted(lacks), "unlogged": [name for name in ALL_METRICS if not is_supported(name, lacks)]}
    told["unloggedKeys"] = [name for name in PUBLIC if not lacks.isdisjoint(rests_on(name))]
    if not coverage:
        return told | {"coverage": None}
    periods = _seconds([coverage.everything, coverage.traffic, coverage.full, *coverage.gaps], zone)
    covered: Json = dict(zip(("everything", "traffic", "full"), periods, strict=False))
    covered |= {"gaps": periods[3:], "strays": coverage.strays, "end": second_of(coverage.last_of(times), zone) + 1}
    return told | {"coverage": covered | {"shifts": _shifts(coverage.traffic, zone)}}


def _shifts(period: tuple[int, int], zone: Zone) -> list[list[int]]:
    """Where the clocks change: the times that they skip or repeat, and whether these come 0 or 2 times."""
    minutes = np.arange(period[0] // DAY * DAY, period[1] + DAY, 15)
    shown = 60 * clocks(minutes, zone)
    expected, found = shown[:-1] + 15 * 60, shown[1:]
    jumps = zip(expected[expected != found].tolist(), found[expected != found].tolist(), strict=True)
    return [[before, after, 0] if before < after else [after, before, 2] for before, after in jumps]


def _seconds(periods: Sequence[tuple[int, int]], zone: Zone) -> list[list[int]]:
    seconds: list[list[int]] = (60 * clocks(np.array(periods).ravel(), zone)).reshape(-1, 2).tolist()
    return seconds


def incident_of(incident: Incident, zone: Zone) -> Json:
    terms = incident.cause.terms if incident.cause else ()
    return {
        "from": second_of(incident.start, zone),
        "to": second_of(incident.end, zone),
        "metric": incident.metric,
        "period": period_of(incident, zone),
        "what": what_of(incident),
        "why": why_of(incident),
        "cause": incident.cause and str(incident.cause),
        "filters": [(term.column, value) for term in terms if term.column != SECTION for value in term.values],
    }


def movers_of(changes: Changes) -> list[Json]:
    """The pages that rose and fell most, as rows with their earlier figure."""
    rows = pl.concat(changes.movers.values()) if changes.movers else pl.DataFrame(schema={"path": pl.String})
    return [
        {"keys": [shown], "values": [path], "figures": {"page_views": now}, "before": then}
        for shown, (path, now, then, _) in zip(readable(rows["path"]), rows.rows(), strict=True)
    ]
