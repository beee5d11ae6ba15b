"""The report's figures, all exact.

One pass over the partitions gives each panel's top rows. The page needs them by day and host as well, so for it that
pass only ranks. A second measures the chosen rows, and the rest as one row, "other". That keeps the file small.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from logkin.dashboard.panels import Panel
from logkin.hits import Hits
from logkin.incidents import timeline
from logkin.metrics import METRICS, is_supported
from logkin.metrics.measure import PROXIES, ROW, Partitions, Query, each_partition, measure_all
from logkin.metrics.ranking import Top
from logkin.parsing.lacking import Lacks

HOSTS = 10
HOST = "_host"  # a hit's place among the busiest hosts, or the one after them
SHARES = {"day": 10, HOST: 4}  # what the page can be narrowed to. Each day has a tenth of the top rows of the whole


@dataclass(frozen=True)
class Plan:
    panels: Sequence[Panel]
    totals: tuple[str, ...]  # metrics that add up
    whole_totals: tuple[str, ...]  # those that do not
    top: int
    in_detail: bool  # also by day and host, with each day's top rows
    lacks: Lacks = frozenset()  # what no input logs

    @property
    def columns(self) -> list[str]:
        of_panels = (name for panel in self.panels for name in Query(panel.by, where=panel.where).columns)
        return list(dict.fromkeys([*of_panels, "day", "hour", *PROXIES.by]))

    @property
    def columns_of_views(self) -> list[str]:
        """Those that only panels of page views use."""
        others = (panel for panel in self.panels if not panel.covers_only_views)
        used = {name for panel in others for name in Query(panel.by, where=panel.where).columns}
        return [name for panel in self.panels if panel.covers_only_views for name in panel.by if name not in used]

    @property
    def metrics(self) -> list[str]:
        of_panels = (name for panel in self.panels for name in panel.metrics)
        return list(dict.fromkeys([*self.totals, *self.whole_totals, *of_panels, "first_seen", "last_seen"]))


@dataclass(frozen=True)
class Figures:
    """`ROW` is a position in a panel's rows, or null for "other"."""

    totals: pl.DataFrame
    days: pl.DataFrame
    hours: pl.DataFrame
    proxies: pl.DataFrame
    timeline: dict[str, pl.DataFrame]  # the answers to its queries
    hosts: list[str]
    panels: dict[str, pl.DataFrame]  # the rows in order, with their figures for the whole period
    detail: dict[str, pl.DataFrame]  # figures that add up, by row, day and host
    by_host: dict[str, pl.DataFrame]  # figures that do not, by row and host; "" has the totals


def merged(metric: str) -> pl.Expr:
    """A metric that adds up, over several rows. It is null if it is in all of them."""
    figure = pl.col(metric)
    whole: pl.Expr = getattr(figure, METRICS[metric].parts[0].merge)()
    return pl.when(figure.count() > 0).then(whole)


def compute(partitions: Partitions, plan: Plan, *, has_hosts: bool) -> Figures:
    hosts = _busiest_hosts(partitions) if plan.in_detail and has_hosts else []
    if hosts:
        partitions = each_partition(partitions, partial(_with_host_places, hosts))
    by_host = (HOST,) if hosts else ()
    slices = ("day", *by_host) if plan.in_detail else ()

    queries = {
        ("", "days"): Query(("day", *by_host), (*plan.totals, "first_seen", "last_seen")),
        ("", "hours"): Query(("hour", *by_host), ("requests", "page_views", "errors", "server_errors", "bytes")),
        ("", "totals"): Query((), plan.whole_totals, lacks=plan.lacks),
        ("", "proxies"): PROXIES,
        **{("", name): query for name, query in timeline.QUERIES.items()},
        **({("", "hosts"): Query(by_host, plan.whole_totals)} if hosts else {}),
    }
    rankings = {panel: _rankings(panel, plan.top, slices) for panel in plan.panels}
    first = measure_all(
        partitions, queries | {(panel.name, per): one for panel in rankings for per, one in rankings[panel].items()}
    )

    days = first["", "days"].sort(pl.all())
    if len(days):
        sums = days.select(*map(merged, (*plan.totals, "first_seen", "last_seen")))
    else:
        zeros = {name: pl.lit(0, pl.Int64) for name in plan.totals if is_supported(name, plan.lacks)}
        sums = days.select(*plan.totals, "first_seen", "last_seen").clear(1).with_columns(**zeros)
    totals, hours = sums.hstack(first["", "totals"]), first["", "hours"].sort(pl.all())
    by_minute = {name: first["", name] for name in timeline.QUERIES}
    figures = Figures(totals, days, hours, first["", "proxies"], by_minute, hosts, {}, {}, {})
    if hosts:
        figures.by_host[""] = first["", "hosts"].sort(HOST)
    chosen = {}
    for panel in plan.panels:
        top = first[panel.name, ""]
        rows = pl.concat(first[panel.name, per][:, list(panel.by)] for per in rankings[panel]).unique(
            maintain_order=True
        )
        is_unknown = panel.skips_null and rows[panel.by[0]].is_null().all()
        if (top[panel.metrics[0]] > 0).any() and not is_unknown:
            chosen[panel] = rows
            figures.panels[panel.name] = top.drop("_reliable", strict=False).with_row_index(ROW)
    return _with_detail(partitions, figures, chosen, slices) if plan.in_detail and chosen else figures


def _with_detail(
    partitions: Partitions, figures: Figures, chosen: Mapping[Panel, pl.DataFrame], slices: tuple[str, ...]
) -> Figures:
    """The second pass."""
    queries = {panel: _measures(panel, rows, slices) for panel, rows in chosen.items()}
    second = measure_all(
        partitions, {(panel.name, kind): one for panel in queries for kind, one in queries[panel].items()}
    )
    panels, detail, by_host = {}, {}, dict(figures.by_host)
    for panel, rows in chosen.items():
        tables = {kind: second[panel.name, kind] for kind in queries[panel]}
        panels[panel.name], renumber = _in_order(panel, rows, tables)
        detail[panel.name] = tables["detail"].with_columns(renumber).sort(ROW, *slices, nulls_last=True)
        if "hosts" in tables:
            by_host[panel.name] = tables["hosts"].with_columns(renumber).sort(ROW, HOST)
    return replace(figures, panels=panels, detail=detail, by_host=by_host)


def _busiest_hosts(partitions: Partitions) -> list[str]:
    """None if there is only one."""
    busiest = Query(("host",), top=Top({"requests": True, "host": False}, HOSTS + 1))
    found = measure_all(partitions, {"": busiest})[""]["host"]
    return found.drop_nulls().head(HOSTS).to_list() if len(found) > 1 else []


def _with_host_places(hosts: Sequence[str], hits: Hits) -> Hits:
    places = {host: place for place, host in enumerate(hosts)}
    place = partial(pl.Series.replace_strict, old=places, default=len(hosts), return_dtype=pl.Int8)
    return hits.with_columns({HOST: hits["host"].map(place)})


def _rankings(panel: Panel, top: int, slices: tuple[str, ...]) -> dict[str, Query]:
    """The queries for a panel's top rows: of the whole period, and then of each day and of each host."""
    rank = panel.metrics[0]
    metrics = (rank,) if slices else panel.metrics  # without detail, there is no second pass
    if not METRICS[rank].adds_up:
        return {"": Query(panel.by, (*metrics, "_reliable"), panel.where, Top({"_reliable": True, **panel.order}, top))}
    rankings = {"": Query(panel.by, metrics, panel.where, Top(panel.order, top))}
    for per in slices:
        by = tuple(dict.fromkeys([*panel.by, per]))
        rankings[per] = Query(by, (rank,), panel.where, Top(panel.order, top // SHARES[per], per))
    return rankings


def _measures(panel: Panel, rows: pl.DataFrame, slices: tuple[str, ...]) -> dict[str, Query]:
    """The queries for the figures of a panel's chosen rows."""
    where = panel.where
    adding = tuple(name for name in panel.metrics if METRICS[name].adds_up)
    queries = {"detail": Query((ROW, *slices), adding, where, rows=rows)}
    if others := tuple(name for name in panel.metrics if name not in adding):
        queries["whole"] = Query((ROW,), others, where, rows=rows)
        if HOST in slices:
            queries["hosts"] = Query((ROW, HOST), others, where, rows=rows)
    return queries


def _in_order(panel: Panel, rows: pl.DataFrame, tables: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, pl.Expr]:
    """A panel's rows in order with their figures for the whole period, and how their positions change by that."""
    detail = tables["detail"]
    whole = detail.group_by(ROW).agg(merged(name) for name in panel.metrics if name in detail)
    if "whole" in tables:
        whole = whole.join(tables["whole"], on=ROW, nulls_equal=True)
    listed = rows.with_row_index(ROW).join(whole, on=ROW, maintain_order="left")
    if METRICS[panel.metrics[0]].adds_up:  # then the top rows of days and hosts take their places among the others
        listed = Top(panel.order, len(listed)).of(listed)
    renumber = pl.col(ROW).replace_strict(listed[ROW], pl.int_range(len(listed), dtype=pl.UInt32, eager=True))
    other = whole.filter(pl.col(ROW).is_null())
    return pl.concat([listed.with_columns(renumber), other], how="diagonal")[
        :, [ROW, *panel.by, *panel.metrics]
    ], renumber
