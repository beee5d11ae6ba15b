"""The report's figures for the whole period, all exact, from one pass over the partitions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from logkin.columns.filters import Condition
from logkin.incidents import timeline
from logkin.metrics import ALL_METRICS, is_supported
from logkin.metrics.measure import PROXIES, Query
from logkin.metrics.partitions import Partitions, measure_all
from logkin.parsing.missing_fields import Lacks
from logkin.reports.panels import Panel

HOURLY = ("requests", "page_views", "errors", "server_errors", "bytes", "bot_requests")
KINDS = Query(("kind",), where=(Condition.of(pl.col("status").fill_null(0) < 400),))


@dataclass(frozen=True)
class ReportPlan:
    panels: Sequence[Panel]
    totals: tuple[str, ...]  # metrics that add up
    whole_totals: tuple[str, ...]  # those that do not
    top: int
    in_detail: bool = False  # the panels' rows are only ranked, and `detail.py` measures them
    has_timeline: bool = True
    lacks: Lacks = frozenset()  # what no input logs

    @property
    def columns(self) -> list[str]:
        of_panels = (name for panel in self.panels for name in panel.columns)
        return list(dict.fromkeys([*of_panels, "day", "hour", *PROXIES.by]))

    @property
    def keys(self) -> list[str]:
        """The columns whose values it shows."""
        return list(dict.fromkeys(name for panel in self.panels for name in (*panel.by, *panel.opens_to)))

    @property
    def only_where(self) -> dict[str, str]:
        """The columns that only panels of page views use, or only those of failures, each with that flag."""
        flags = defaultdict[str, set[str | None]](set)
        for panel in self.panels:
            for name in panel.columns:
                flags[name].add(panel.flag if name in panel.by else None)
        return {name: flag for name, some in flags.items() for flag in some if flag and len(some) == 1}

    @property
    def metrics(self) -> list[str]:
        of_panels = (name for panel in self.panels for name in (panel.lead, *panel.metrics))
        return list(dict.fromkeys([*self.totals, *self.whole_totals, *of_panels, "first_seen", "last_seen"]))


@dataclass(frozen=True)
class Figures:
    totals: pl.DataFrame
    days: pl.DataFrame
    hours: pl.DataFrame
    proxies: pl.DataFrame
    timeline: dict[str, pl.DataFrame]  # the answers to its queries
    panels: dict[str, pl.DataFrame]  # the top rows of those with something to show, with the metrics that rank them


def merged(metric: str) -> pl.Expr:
    """A metric that adds up, over several rows. It is null if it is in all of them."""
    figure = pl.col(metric)
    whole: pl.Expr = getattr(figure, ALL_METRICS[metric].aggregates[0].merge)()
    return pl.when(figure.count() > 0).then(whole)


def with_rate(table: pl.DataFrame, visits: pl.Expr) -> pl.DataFrame:
    """A table that has `conversions` gets their share of these visits."""
    if "conversions" not in table:
        return table
    return table.with_columns(conversion_rate=pl.col("conversions") / visits.replace(0, None))


def is_mostly_api(kinds: pl.DataFrame) -> bool:
    """Whether most successful requests are API calls, by the answer to `KINDS`."""
    return bool(2 * kinds.filter(kind="api")["requests"].sum() > kinds["requests"].sum())


def compute(partitions: Partitions, plan: ReportPlan) -> Figures:
    of_timeline = timeline.QUERIES if plan.has_timeline else {}
    general = {
        "days": Query(("day",), (*plan.totals, "first_seen", "last_seen")),
        "hours": Query(("hour",), HOURLY),
        "totals": Query((), plan.whole_totals, lacks=plan.lacks),
        "proxies": PROXIES,
        **of_timeline,
    }
    of_panels = {f"panel {panel.name}": panel.top(plan.top, only_ranks=plan.in_detail) for panel in plan.panels}
    found = measure_all(partitions, general | of_panels)
    tops = {panel: found[name] for panel, name in zip(plan.panels, of_panels, strict=True)}

    days = found["days"].sort("day")
    if len(days):
        sums = days.select(*map(merged, (*plan.totals, "first_seen", "last_seen")))
    else:
        zeros = {name: pl.lit(0, pl.Int64) for name in plan.totals if is_supported(name, plan.lacks)}
        sums = days.select(*plan.totals, "first_seen", "last_seen").clear(1).with_columns(**zeros)
    return Figures(
        with_rate(sums.hstack(found["totals"]), pl.col("visits")),
        days,
        found["hours"].sort("hour"),
        found["proxies"],
        {name: found[name] for name in of_timeline},
        {panel.name: top for panel, top in tops.items() if panel.says_something(panel.listed(top))},
    )
