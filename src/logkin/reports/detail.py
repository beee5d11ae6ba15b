"""What lets the offline page answer for any days and any host.

One more pass finds the top rows of each day, preset and host. The next measures those rows by day and host, and all
others as one row. So the file stays small, and every figure in it is exact.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from logkin.columns.filters import Condition
from logkin.hits import Hits
from logkin.incidents.timeline import clocks
from logkin.metrics import ALL_METRICS
from logkin.metrics.measure import ROW, Query
from logkin.metrics.partitions import Partitions, measure_all
from logkin.metrics.top import Top, first_rows
from logkin.reports.changes import COMPARED
from logkin.reports.coverage import Coverage
from logkin.reports.figures import HOURLY, KINDS, Figures, ReportPlan, is_mostly_api
from logkin.reports.panels import PAGE_VIEWS, Panel
from logkin.reports.summary import Summary
from logkin.times.zones import DAY, Zone

Name = TypeVar("Name")

HOSTS = 10
HOST = "_host"  # a hit's place among the busiest hosts, or the one after them
ALL_HOSTS = -1
LAST_DAYS = (1, 7, 30, 90)
FIRST_DAYS = 30  # that the page opens on. They get as many rows as the whole log
OF_DAY, OF_PRESET, OF_HOST = 10, 10, 25  # top rows
OPENED_ROWS = 150  # the first of a panel, which open
MOST_BARS = 150_000  # of histograms of durations. With more, the file would be slow to open


class DayRange(NamedTuple):
    """Some days, taken for all hosts together or for each."""

    first: date
    last: date
    is_everything: bool
    by_host: bool
    rows: int  # of each ranking

    @property
    def keys(self) -> tuple[str, ...]:
        return (HOST,) if self.by_host else ()

    def narrowed(self, query: Query) -> Query:
        days = () if self.is_everything else (_on_days(self.first, self.last),)
        return replace(query, by=(*query.by, *self.keys), where=(*days, *query.where))

    def labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        host = pl.col(HOST) if self.by_host else pl.lit(ALL_HOSTS, pl.Int8)
        return table.select(pl.exclude(HOST), host.alias(HOST), first=pl.lit(self.first), last=pl.lit(self.last))


@lru_cache(maxsize=16)
def _on_days(first: date, last: date) -> Condition:
    """The very same condition for all queries of a scope, so that they choose their hits together."""
    return Condition.of(pl.col("day").is_between(first, last))


@dataclass(frozen=True)
class PanelDetail:
    """`ROW` is a position in `keys`, or null for all other rows."""

    keys: pl.DataFrame
    sums: pl.DataFrame  # the figures that add up, by row, day and host
    wholes: pl.DataFrame | None  # the others, by row and scope
    floors: pl.DataFrame  # for each ranking: how many rows it gave, and a figure that no other row exceeds
    is_ranked_by_day: bool
    opened: pl.DataFrame | None  # what some rows open to
    durations: pl.DataFrame | None  # histograms, by row, day and host
    so_far: pl.DataFrame | None  # for a panel that is compared: its first figure, as in `Detail.so_far`


@dataclass(frozen=True)
class Detail:
    hosts: list[str]
    days: pl.DataFrame
    hours: pl.DataFrame
    so_far: pl.DataFrame  # each day up to the time of day at which the log ends
    wholes: pl.DataFrame
    is_mostly_api: bool
    panels: dict[str, PanelDetail]
    earlier: dict[str, pl.DataFrame]  # the period before the report's: its `days`, `hours` and compared panels' sums


def detail_of(partitions: Partitions, summary: Summary, coverage: Coverage) -> Detail:
    plan, figures, zone, hosts = summary.plan, summary.figures, summary.zone, _busiest_hosts(summary.figures)
    partitions = _with_hosts(partitions, hosts)
    slices = ("day", HOST) if hosts else ("day",)
    scopes = _scopes(coverage, zone, plan.top, has_hosts=bool(hosts))
    panels = summary.panels

    # A panel whose top is not full has all its rows already.
    rankings = {
        panel.name: dict(_rankings(panel, scopes)) for panel in panels if len(figures.panels[panel.name]) == plan.top
    }
    ranked = _measure_groups(partitions, rankings)
    keys, floors = {}, {}
    for panel in panels:
        tables = {scopes[0]: figures.panels[panel.name], **ranked.get(panel.name, {})}
        in_order = (first_rows(panel.order, len(one), one) for one in map(panel.listed, tables.values()))
        keys[panel] = pl.concat(one.select(panel.by) for one in in_order).unique(maintain_order=True)
        floors[panel] = pl.concat(_floors(panel, scope, one) for scope, one in tables.items())

    last_seen = pl.lit(coverage.last_of(figures.days["last_seen"]))
    in_time = Condition.of(_time_of_day(pl.col("time"), zone) <= _time_of_day(last_seen, zone))
    over_time = {"days": Query(slices, plan.totals), "hours": Query(("hour", *slices[1:]), HOURLY)}
    general: dict[str | DayRange, Query] = {scope: scope.narrowed(Query((), plan.whole_totals)) for scope in scopes[1:]}
    general.update({"kinds": KINDS, **(over_time if hosts else {})})
    measures = {panel.name: dict(_measures(panel, keys[panel], slices, scopes, in_time)) for panel in panels}
    so_far = _so_far(plan, in_time, slices)
    found = _measure_groups(partitions, {"": general, "so far": so_far, **measures})
    of_earlier = over_time | {name: measures[name]["sums"] for name in COMPARED if name in measures}
    earlier = measure_all(_with_hosts(summary.changes.earlier.partitions, hosts), of_earlier) if summary.changes else {}

    own = {scopes[0]: figures.totals.select(plan.whole_totals), **found[""]}
    return Detail(
        hosts,
        _sorted(own.get("days", figures.days.select("day", *plan.totals))),
        _sorted(own.get("hours", figures.hours)),
        _sorted(pl.concat(found["so far"].values(), how="align_left")),
        _sorted(pl.concat(scope.labelled(own[scope]) for scope in scopes)),
        is_mostly_api(own["kinds"]),
        {
            panel.name: _panel_detail(keys[panel], floors[panel], found[panel.name], scopes, panel.name in rankings)
            for panel in panels
        },
        {name: _sorted(table) for name, table in earlier.items()},
    )


def _measure_groups(
    partitions: Partitions, groups: Mapping[str, Mapping[Name, Query]]
) -> dict[str, dict[Name, pl.DataFrame]]:
    queries = {(group, name): query for group, some in groups.items() for name, query in some.items()}
    found = measure_all(partitions, queries) if queries else {}
    return {group: {name: found[group, name] for name in some} for group, some in groups.items()}


def _sorted(table: pl.DataFrame) -> pl.DataFrame:
    """A table in one fixed order, so that every engine writes the same file."""
    return table.sort(pl.all(), nulls_last=True)


def _busiest_hosts(figures: Figures) -> list[str]:
    """The hosts that the page lets a reader choose. There are none if the log has only one."""
    found = figures.panels.get("hosts")
    return found["host"].drop_nulls().head(HOSTS).to_list() if found is not None and len(found) > 1 else []


def _with_hosts(partitions: Partitions, hosts: Sequence[str]) -> Partitions:
    return partitions.each(partial(_with_host_places, hosts), ["host"]) if hosts else partitions


def _with_host_places(hosts: Sequence[str], hits: Hits) -> Hits:
    places = {host: place for place, host in enumerate(hosts)}
    place = partial(pl.Series.replace_strict, old=places, default=len(hosts), return_dtype=pl.Int8)
    return hits.with_columns({HOST: hits["host"].map(place)})


def _days(period: tuple[int, int], zone: Zone) -> tuple[date, date]:
    first, last = clocks(np.array([period[0], period[1] - 1]), zone).tolist()
    return date(1970, 1, 1) + timedelta(minutes=first), date(1970, 1, 1) + timedelta(minutes=last)


def _scopes(coverage: Coverage, zone: Zone, top: int, *, has_hosts: bool) -> list[DayRange]:
    """The scopes of the page's presets. The first is everything, for all hosts."""
    everything, (first, last) = _days(coverage.everything, zone), _days(coverage.traffic, zone)
    recent = [(last - timedelta(days - 1), last) for days in LAST_DAYS if days <= (last - first).days]
    periods = dict.fromkeys([everything, (first, last), *recent])
    splits = (False, True) if has_hosts else (False,)
    short = [period for period in recent if period[0] != last - timedelta(FIRST_DAYS - 1)]
    return [
        DayRange(*period, period == everything, by_host, OF_PRESET if period in short else OF_HOST if by_host else top)
        for period in periods
        for by_host in splits
    ]


def _rankings(panel: Panel, scopes: Sequence[DayRange]) -> Iterator[tuple[DayRange | None, Query]]:
    """The queries for a panel's top rows, each with its scope. None stands for each single day."""
    query, adds_up = panel.top(0, only_ranks=True), ALL_METRICS[panel.lead].adds_up
    for scope in scopes[1:]:
        if scope.by_host or scope.first < scope.last or not adds_up:
            top = Top(panel.order, scope.rows, HOST if scope.by_host else None)
            yield scope, replace(scope.narrowed(query), top=top)
    if adds_up:
        yield None, replace(query, by=tuple(dict.fromkeys([*panel.by, "day"])), top=Top(panel.order, OF_DAY, "day"))


def _floors(panel: Panel, scope: DayRange | None, top: pl.DataFrame) -> pl.DataFrame:
    if scope:
        top = scope.labelled(top.select(panel.lead, *scope.keys))
    else:
        top = top.select(panel.lead, pl.lit(ALL_HOSTS, pl.Int8).alias(HOST), first="day", last="day")
    lead = pl.col(panel.lead).cast(pl.Float64).fill_null(0)
    floor = (
        pl.when(pl.len() == (scope.rows if scope else OF_DAY))
        .then(lead.min())
        .otherwise(0)
        .clip(max(panel.least - 1, 0))
    )
    return top.group_by("first", "last", HOST).agg(depth=(lead >= panel.least).sum(), floor=floor)


def _so_far(plan: ReportPlan, in_time: Condition, slices: tuple[str, ...]) -> dict[str | DayRange, Query]:
    """An unfinished day is compared with the same hours of an earlier one."""
    queries: dict[str | DayRange, Query] = {
        "requests": Query(slices, (*HOURLY, "set_aside"), (in_time,)),
        "views": Query(slices, ("visitors", "visits", "entries", "bounces"), (*PAGE_VIEWS, in_time)),
    }
    if "conversions" in plan.totals:
        queries["goals"] = Query(slices, ("conversions",), (Condition.of(pl.col("goal").is_not_null()), in_time))
    return queries


def _time_of_day(instant: pl.Expr, zone: Zone) -> pl.Expr:
    return zone.clock(instant).to_physical() % DAY


def _measures(
    panel: Panel, rows: pl.DataFrame, slices: tuple[str, ...], scopes: Sequence[DayRange], in_time: Condition
) -> Iterator[tuple[str | DayRange, Query]]:
    adding = tuple(name for name in dict.fromkeys([*panel.metrics, panel.lead]) if ALL_METRICS[name].adds_up)
    yield "sums", replace(panel.query((ROW, *slices), adding), rows=rows)
    if panel.name in COMPARED:
        yield "so_far", replace(panel.query((ROW, *slices), panel.metrics[:1], in_time), rows=rows, skips_other=True)
    if others := tuple(name for name in panel.metrics if name not in adding):
        # The peak of all other clients says little, and takes longer than all else in its panel.
        query = Query((ROW,), others, panel.where, rows=rows, skips_other="peak_per_minute" in others)
        yield from ((scope, scope.narrowed(query)) for scope in scopes)
    if panel.opens_to:
        top = replace(panel.opened_top, per=ROW)
        yield (
            "opened",
            Query((ROW, *panel.opens_to), ("requests",), panel.where, top, rows.head(OPENED_ROWS), skips_other=True),
        )
    if "p95_ms" in panel.metrics:
        yield "durations", Query((ROW, *slices, "_bucket"), ("requests",), panel.where, rows=rows)


def _panel_detail(
    keys: pl.DataFrame,
    floors: pl.DataFrame,
    found: Mapping[str | DayRange, pl.DataFrame],
    scopes: Sequence[DayRange],
    is_ranked_by_day: bool,
) -> PanelDetail:
    wholes = [scope.labelled(found[scope]) for scope in scopes if scope in found]
    opened, durations = found.get("opened"), found.get("durations")
    return PanelDetail(
        keys,
        _sorted(found["sums"]),
        _sorted(pl.concat(wholes)) if wholes else None,
        _sorted(floors),
        is_ranked_by_day,
        None if opened is None else opened.sort(ROW, maintain_order=True),
        None if durations is None or len(durations) > MOST_BARS else _sorted(durations),
        _sorted(found["so_far"]) if "so_far" in found else None,
    )
