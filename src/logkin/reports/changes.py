"""How a report's figures have changed since the period before."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from logkin.metrics.measure import Query
from logkin.metrics.partitions import Partitions, measure_all
from logkin.metrics.top import first_rows
from logkin.pipeline.comparison import before, change
from logkin.pipeline.period_before import PeriodBefore, Times
from logkin.reports.figures import ReportPlan, with_rate
from logkin.reports.panels import Panel
from logkin.times.zones import Zone

COMPARED = ("pages", "sources", "goals")  # the panels whose rows get their earlier figure
MOVERS = {"rising_pages": "Pages that rose most", "falling_pages": "Pages that fell most"}
MOST_MOVERS = 5


@dataclass(frozen=True)
class Changes:
    earlier: PeriodBefore
    totals: pl.DataFrame  # of that period
    rows: Mapping[str, pl.DataFrame]  # for some panels: all their keys, with the first figure of the period before
    movers: Mapping[str, pl.DataFrame]  # those of `MOVERS` that have rows

    def added_to(self, panel: Panel, rows: pl.DataFrame) -> pl.DataFrame:
        if panel.name not in self.rows:
            return rows
        return _with_changes(
            panel, rows.join(self.rows[panel.name], panel.by, "left", nulls_equal=True, maintain_order="left")
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        since, until = map(pl.lit, self.earlier.times)
        return {"before": self.totals.select(since.alias("since"), until.alias("until"), pl.all()), **self.movers}


def changes_of(partitions: Partitions, earlier: PeriodBefore, plan: ReportPlan) -> Changes:
    panels = {panel.name: panel for panel in plan.panels if panel.name in COMPARED}
    queries = {name: panel.query(panel.by, panel.metrics[:1]) for name, panel in panels.items()}
    then = measure_all(earlier.partitions, {"": Query((), plan.totals, lacks=plan.lacks), **queries})
    rows = {name: then[name].rename({panel.metrics[0]: before(panel.metrics[0])}) for name, panel in panels.items()}
    changes = Changes(earlier, with_rate(then[""], pl.col("visits")), rows, {})
    if not (pages := panels.get("pages")):
        return changes
    now = measure_all(partitions, {"": queries["pages"]})[""]
    both = _with_changes(pages, now.join(rows["pages"], pages.by, "full", nulls_equal=True, coalesce=True))
    difference = change(pages.metrics[0])
    movers = {
        name: first_rows({difference: sign > 0, "path": False}, MOST_MOVERS, both.filter(pl.col(difference) * sign > 0))
        for name, sign in zip(MOVERS, (1, -1), strict=True)
    }
    return replace(changes, movers={name: some for name, some in movers.items() if len(some)})


def _with_changes(panel: Panel, rows: pl.DataFrame) -> pl.DataFrame:
    metric = panel.metrics[0]
    rows = rows.with_columns(pl.col(metric, before(metric)).fill_null(0))
    return rows.with_columns((pl.col(metric) - pl.col(before(metric))).alias(change(metric)))


def change_in_words(now: int, then: int) -> str:
    if now == then:
        return "no change"
    if not then:
        return "up from 0"
    percent = abs(100 * (now - then) / then)
    shown = "under 1" if percent < 0.5 else f"{min(percent, 99):.0f}" if 0 < now < then else f"{percent:,.0f}"
    return f"{'up' if now > then else 'down'} {shown}%"


def period_in_words(times: Times, zone: Zone) -> str:
    """Whole days are named without their times."""
    since, until = times
    if since == zone.midnight(since) and until == zone.midnight(until):
        days = (f"{zone.shown(one):%a %d %b %Y}" for one in (since, until - timedelta(seconds=1)))
        return " to ".join(dict.fromkeys(days))
    return " to ".join(f"{zone.shown(one):%a %d %b %Y %H:%M}" for one in times)
