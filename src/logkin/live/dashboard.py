"""The answers behind the live dashboard. Each is `measure` on the hits that a view chooses."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from logkin.base.errors import UsageError
from logkin.columns import PUBLIC
from logkin.columns.privacy import ENCODED, URLS, hide
from logkin.columns.request import readable
from logkin.hits import Hits
from logkin.hits.arrays import Flags, numbered, rows_where
from logkin.incidents import timeline
from logkin.incidents.search import Incident, IncidentInput, incidents_between, incidents_in
from logkin.live.feed import Feed
from logkin.live.starting import live_for
from logkin.metrics.measure import PROXIES, Query, measure_each
from logkin.metrics.partitions import Joined, Narrowed, Partition, Partitions, measure_all
from logkin.metrics.top import Top, first_rows
from logkin.parsing.schema import PARSED
from logkin.pipeline.period_before import PeriodBefore, Times
from logkin.reports.assembly import OF_DOUBT, Audience, about_of, report_plan, summarise, wants_of
from logkin.reports.changes import COMPARED, changes_of
from logkin.reports.coverage import coverage_of
from logkin.reports.figures import KINDS, is_mostly_api
from logkin.reports.incident_input import minutes_between
from logkin.reports.panels import PAGE_VIEWS, Panel, panels_for
from logkin.reports.shell_commands import Commands
from logkin.reports.summary import About
from logkin.reports.views import ValueFilter, View
from logkin.reports.wire import Json, as_numbers, as_text, columns_of, decoded, incident_of, movers_of, outline

Test = tuple[Sequence[str], Callable[[Hits], Flags]]  # the columns that it reads, and which hits pass it

ON_PAGE, IN_JSON = Audience(), Audience(is_shared=True, shows_ips=True, is_program=True)
RATES = ("bounce_rate", "conversion_rate")  # the page works them out, but may sort by them
OF_CLIENT = ("host", "ip", "user_agent")
BUCKETS = ("minute", "hour", "day")
OF_REQUESTS = (
    "time",
    "ip",
    "host",
    "method",
    "url",
    "status",
    "bytes",
    "duration_ms",
    "referrer",
    "user_agent",
    "bot_reason",
    "visit",
)
FIRST_ROWS, MOST_HOSTS = 10, 100
JOINED_ROWS, JOINED_ROW_SIZE = 700_000, 200  # up to so many hits are measured as one table, with so many bytes each
OUTLINE = {
    "minutes": Query(("_minute",), ("requests", "page_views", "last_seen")),
    "proxies": PROXIES,
    "kinds": KINDS,
    "visitors": Query((), OF_DOUBT),
    "hosts": Query(("host",), ("page_views",), PAGE_VIEWS),
}


@dataclass(frozen=True)
class ShownFigures:
    """The figures that a page shows."""

    totals: tuple[str, ...]
    bucket: str  # of the chart
    series: tuple[str, ...]  # the chart's metrics
    panels: tuple[Panel, ...]
    has_heat_map: bool


class Dashboard:
    """The dashboard's answers. Only one thread at a time may use it, as with its hits."""

    def __init__(self, feed: Feed, logs: Any, more_panels: Sequence[str]) -> None:
        run, self.feed, self._logs = feed.run, feed, logs
        self.plan = report_plan(run, ON_PAGE, more_panels)
        self._plan_in_json = replace(report_plan(run, IN_JSON, more_panels), has_timeline=False)
        wants = wants_of(run, self.plan, ON_PAGE)
        of_clicks = [panel.chooses for panel in self.plan.panels if panel.chooses]
        columns = [*wants.columns, *PARSED, *OF_REQUESTS, *of_clicks, *BUCKETS, "weekday", "hour_of_day"]
        self.live = live_for(feed, replace(wants, columns=list(dict.fromkeys(columns)), only_where={}), more_panels)
        self._of_closed: tuple[int, list[dict[str, pl.DataFrame]]] = -1, []
        self.known = [*(name for name in PUBLIC if not run.missing_option([name])), *more_panels]
        self.masks_addresses = ON_PAGE.masks_addresses(run)

    def close(self) -> None:
        if self.live.closed is not None:
            self.live.closed.close()

    def outline(self) -> tuple[About, Json]:
        live = self.live
        closed, zone = live.closed_partitions(), live.run.zone
        if (version := live.closed.version if live.closed is not None else 0) != self._of_closed[0]:
            self._of_closed = version, [measure_all(live.loaded(closed).partitions, OUTLINE)] if closed else []
        each = [*self._of_closed[1], measure_each(live.hits, OUTLINE)]
        found = {name: pl.concat(tables[name] for tables in each) for name in OUTLINE}
        about = about_of(
            live.loaded([*closed, live.hits]), ON_PAGE, found["proxies"], found["visitors"], self.feed.names
        )
        coverage = coverage_of(found["minutes"], zone, has_gaps=not live.run.filters.where)
        told = outline(coverage, found["minutes"]["last_seen"], live.lacks, zone)
        hosts = found["hosts"].drop_nulls("host").group_by("host").sum()
        hosts = first_rows({"page_views": True, "host": False}, MOST_HOSTS, hosts)
        return about, told | {
            "hosts": hosts["host"].sort().to_list() if len(hosts) > 1 else [],
            "hasPageViews": found["minutes"]["page_views"].sum() > 0,
            "hasCondition": bool(live.run.filters.where),
            "hasPeriod": bool(live.run.filters.since or live.run.filters.until),
            "hasGoals": bool(live.run.goals),
            "isApi": is_mostly_api(found["kinds"]),
            "notices": about.all_notices,
        }

    def view(self, view: View, wanted: ShownFigures) -> Json:
        """The totals, the chart, the heat map and the first rows of the panels."""
        panels, zone = panels_for(wanted.panels, self.live.lacks), self.live.run.zone
        queries = {f"panel {panel.name}": panel.top(FIRST_ROWS + 1) for panel in panels}
        queries |= self._of_overview(wanted) | ({"hours": Query(("hour",))} if wanted.has_heat_map else {})
        found = measure_all(self._shown(view), queries)
        # A row without a value stays in sight when it has been clicked.
        tops = {
            replace(one, skips_null=False) if one.by[0] in view.columns else one: found[f"panel {one.name}"]
            for one in panels
        }
        return {
            "totals": found["totals"].row(0, named=True),
            "series": columns_of(found["series"], zone),
            "hours": columns_of(found.get("hours"), zone),
            "panels": {
                one.name: self._rows(one.by, one.listed(top)) for one, top in tops.items() if one.says_something(top)
            },
            "command": self._command(view, wanted.totals),
        }

    def _of_overview(self, wanted: ShownFigures) -> dict[str, Query]:
        totals, series = (tuple(dict.fromkeys([*some, "requests"])) for some in (wanted.totals, wanted.series))
        return {"totals": Query((), totals, lacks=self.live.lacks), "series": Query((wanted.bucket,), series)}

    def before(self, view: View, wanted: ShownFigures, times: Times) -> Json:
        """The totals and the chart of an earlier period, and its figures for the first rows of the compared panels."""
        earlier = PeriodBefore(times, self._shown(replace(view, since=times[0], until=times[1])))
        found = measure_all(earlier.partitions, self._of_overview(wanted))
        told = {"totals": found["totals"].row(0, named=True), "series": columns_of(found["series"], self.live.run.zone)}
        if not (panels := [panel for panel in panels_for(wanted.panels, self.live.lacks) if panel.name in COMPARED]):
            return told
        now = self._shown(view)
        changes = changes_of(now, earlier, replace(self.plan, panels=panels, totals=("requests",)))
        tops = measure_all(now, {panel: panel.top(self.plan.top, only_ranks=True) for panel in panels})
        rows = {panel.name: self._rows(panel.by, changes.added_to(panel, top)) for panel, top in tops.items()}
        return told | {"panels": rows, "movers": movers_of(changes)}

    def totals(self, view: View) -> Json:
        return _measured(self._chosen(view), Query((), ("visitors", "requests"), lacks=self.live.lacks)).row(
            0, named=True
        )

    def rows(self, view: View, panel: Panel, search: str, sort: tuple[str, bool] | None, limit: int) -> list[Json]:
        """A panel's rows among all that have each word of the search in some key."""
        [panel] = panels_for([panel], self.live.lacks) or [panel]
        order = dict([sort] if sort else [])
        ties = {name: is_falling for name, is_falling in panel.order.items() if name not in order}
        rates = (name for name in order if name in RATES)
        query = replace(query := panel.top(limit), metrics=(*query.metrics, *rates), top=Top(order | ties, limit))
        shown = [
            name for name in panel.by if name == panel.by[0] or name not in ("is_proxy", "is_verified", "referrer_path")
        ]
        searches = [(shown, partial(_has_word, word, shown)) for word in search.lower().split()]
        found = _measured(self._shown(view, searches), query)
        return self._rows(panel.by, found if search else panel.listed(found))

    def opened(self, view: View, panel: Panel) -> list[Json]:
        query = Query(panel.opens_to, where=panel.where, top=panel.opened_top)
        return self._rows(panel.opens_to, _measured(self._shown(view), query))

    def requests(self, view: View, limit: int) -> Json:
        """The newest first, and of one instant the one that was logged last."""

        def latest(partition: Partition) -> tuple[int, Partition, pl.DataFrame]:
            times = partition.select_existing(["time"])["time"].series().to_physical().to_numpy()
            rows = rows_where(times >= (np.partition(times, -limit)[-limit] if len(times) > limit else 0))
            return len(times), partition, pl.DataFrame({"time": times[rows], "row": rows})

        counts, partitions, tables = zip(*self._chosen(view).map(latest), strict=True)
        newest = pl.concat(one.with_columns(place=pl.lit(place)) for place, one in enumerate(tables))
        newest = newest.sort("time", "place", "row", descending=True).head(limit).with_row_index("rank")
        pieces = [
            partitions[place]
            .select_existing([*OF_REQUESTS, "path"], some["row"].to_numpy())
            .frame()
            .hstack(some[["rank"]])
            for (place,), some in newest.partition_by("place", as_dict=True).items()
        ]
        blank = (
            self.live.hits.select_existing([*OF_REQUESTS, "path"], numbered(0)).frame().hstack(newest[["rank"]].clear())
        )
        found = pl.concat([blank, *pieces], how="diagonal").sort("rank").drop("rank")
        shown = decoded(found).with_columns(found["path"])  # which is to be filtered by
        return {"count": sum(counts), "rows": as_numbers(shown, self.live.run.zone).to_dicts()}

    def incidents(self) -> list[Json]:
        searched = self._incident_input(View())
        return self._told(incidents_in(searched) if searched else [])

    def why(self, view: View) -> list[Json]:
        """What is unusual in the view's period, beside the other times of the requests that its filters choose."""
        if not (view.since and view.until):
            raise UsageError("choose a period to explain.")
        if not (searched := self._incident_input(View(choices=view.choices))):
            raise UsageError("no request passes the filters.")
        try:
            start, end = minutes_between([view.since, view.until], searched.timeline, self.live.run.zone)
        except UsageError as error:
            raise UsageError(str(error).replace("--between", "the period")) from None
        return self._told(incidents_between(searched, timeline.WATCHED, start, end))

    def report(self, view: View) -> bytes:
        """The report as `report --show-ips -o .json` writes it, without the incidents."""
        live, plan, file = self.live, self._plan_in_json, io.BytesIO()
        partitions = self._chosen(view)
        if not live.run.inputs.accounting.anonymize:
            partitions = partitions.each(partial(_without_secrets, plan.keys), ())
        zone, own = live.run.zone, live.run.options.selection
        asked = replace(
            own,
            since=zone.stamp(view.since) if view.since else own.since,
            until=zone.stamp(view.until) if view.until else own.until,
            where=" AND ".join(choice.condition(zone) for choice in view.choices) or own.where,
        )
        loaded = replace(
            live.loaded([]),
            partitions=partitions,
            run=replace(live.run, options=replace(live.run.options, selection=asked)),
        )
        audience = replace(ON_PAGE, is_program=True) if live.run.inputs.accounting.anonymize else IN_JSON
        summarise(loaded, plan, audience, self.feed.names).write_json(file, None)
        return file.getvalue()

    def _in_period(self, view: View) -> Partitions:
        live, asked = self.live, (view.since, view.until, view.columns)
        return live.loaded([*live.closed_partitions(*asked), *live.open_partitions(*asked)]).partitions

    def _chosen(self, view: View, more_tests: Sequence[Test] = ()) -> Partitions:
        """The hits that a view chooses."""
        live, tests = self.live, [*(([choice.column], choice.flags) for choice in view.choices), *more_tests]

        def narrowed(partition: Partition) -> Partition:
            if not tests:
                return partition
            passes = np.logical_and.reduce([flags(partition.select_existing(columns)) for columns, flags in tests])
            return partition if passes.all() else Narrowed(partition, rows_where(passes))

        chosen = list(self._in_period(view).map(narrowed))
        sizes = [len(one.select_existing(())) for one in chosen]
        chosen = [one for one, size in zip(chosen, sizes, strict=True) if size] or chosen[-1:]
        is_small = sum(sizes) <= min(JOINED_ROWS, live.run.engine.buffer_size // JOINED_ROW_SIZE)
        return live.loaded([Joined(chosen)] if is_small and chosen[1:] else chosen).partitions

    def _shown(self, view: View, more_tests: Sequence[Test] = ()) -> Partitions:
        return ON_PAGE.shown(self._chosen(view, more_tests))

    def _rows(self, keys: Sequence[str], table: pl.DataFrame) -> list[Json]:
        """`keys` are to be read, and `values` to be filtered by."""
        zone = self.live.run.zone
        values, figures = as_text(table.select(keys), zone), as_numbers(table.drop(keys), zone)
        return [
            {"keys": shown, "values": exact, "figures": row}
            for shown, exact, row in zip(decoded(values).rows(), values.rows(), figures.to_dicts(), strict=True)
        ]

    def _incident_input(self, view: View) -> IncidentInput | None:
        partitions = self._chosen(view)
        loaded = replace(self.live.loaded([]), partitions=partitions)
        return ON_PAGE.incident_input(loaded, measure_all(partitions, timeline.QUERIES))

    def _told(self, incidents: Sequence[Incident]) -> list[Json]:
        return [incident_of(one, self.live.run.zone) for one in incidents]

    def _command(self, view: View, metrics: Sequence[str]) -> str | None:
        run, commands = self.live.run, Commands.of(self.live.run, self._logs)
        if not (commands and (lasting := self._without_visit_id(view))):
            return None
        since, until = self.live.within(lasting.since, lasting.until)
        conditions = [self._as_logged(choice, view).condition(run.zone) for choice in lasting.choices]
        return commands.command("count", since, until, conditions, "--metrics", ",".join(metrics))

    def _without_visit_id(self, view: View) -> View | None:
        """Another run numbers the visits otherwise, so one is named by its client and its time. None for several."""
        if not (of_visits := [one for one in view.choices if one.column == "visit" and one.values != (None,)]):
            return view
        visit = replace(view, choices=tuple(of_visits))
        found = _measured(self._chosen(visit), Query(("visit", *OF_CLIENT), ("first_seen", "last_seen")))
        if len(found) != 1:
            return None
        row = found.row(0, named=True)
        choices = (
            *(one for one in view.choices if one not in of_visits),
            *(ValueFilter(name, (row[name],), True) for name in OF_CLIENT),
        )
        since, until = row["first_seen"].replace(microsecond=0), row["last_seen"].replace(microsecond=0)
        return View(since, until + timedelta(seconds=1), choices)

    def _as_logged(self, choice: ValueFilter, view: View) -> ValueFilter:
        """A choice of paths with each spelling that the hits have."""
        if choice.column not in ENCODED or None in choice.values:
            return choice
        dictionaries = self._in_period(view).results(lambda hits: hits[choice.column].values, [choice.column])
        spellings = pl.concat(values.filter(choice.matches(values)).alias("") for values in dictionaries)
        return replace(choice, values=tuple(spellings.unique().sort()) or choice.values)


def _measured(partitions: Partitions, query: Query) -> pl.DataFrame:
    return measure_all(partitions, {"": query})[""]


def _without_secrets(names: Sequence[str], hits: Hits) -> Hits:
    return hide(hits, [name for name in names if name in hits], in_report=True, keep_addresses=True)


def _has_word(word: str, names: Sequence[str], hits: Hits) -> Flags:
    def holds(name: str, values: pl.Series) -> pl.Series:
        texts = readable(values) if name in URLS else values.cast(pl.String)
        return texts.str.to_lowercase().str.contains(word, literal=True)

    has_word: Flags = np.logical_or.reduce([hits[name].map(partial(holds, name)).flags() for name in names])
    return has_word
