"""The report's panels. Each is a table that `count --by BY --metrics METRICS`, with some --where, also gives."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from logkin.columns import rests_on
from logkin.columns.filters import Condition
from logkin.columns.sources import SOURCES
from logkin.metrics import is_supported
from logkin.metrics.measure import Query
from logkin.metrics.top import Top
from logkin.parsing.missing_fields import Lacks

OPENED_TO = 5


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    by: tuple[str, ...]
    metrics: tuple[str, ...]  # the first ranks the rows
    where: tuple[Condition, ...] = ()  # the hits that it covers
    note: str = ""
    skips_null: bool = False  # a row without its first key says nothing
    ahead: str = ""  # an internal metric that ranks the rows before the first of `metrics` does
    opens_to: tuple[str, ...] = ()  # the columns by which a row's requests are listed
    chooses: str = ""  # the column that a click on a row filters by, if that is not the row's own
    implies: tuple[tuple[str, int | str], ...] = ()  # the columns and values that such a click keeps as well
    excludes: tuple[tuple[str, str], ...] = ()  # and those that it leaves out
    least: int = 0  # a row with a smaller first figure is not listed
    always: tuple[str, ...] = ()  # keys that are listed even if their figures are 0
    beside: str = ""  # a panel whose first figure is added to each row whose last key is that panel's key

    @property
    def lead(self) -> str:
        return self.ahead or self.metrics[0]

    @property
    def order(self) -> dict[str, bool]:
        """The columns that its rows are sorted by, each with whether the largest comes first."""
        return {self.lead: True, self.metrics[0]: True, **dict.fromkeys(self.by, False)}

    @property
    def columns(self) -> list[str]:
        return self.query((*self.by, *self.opens_to), ()).columns

    @property
    def opened_top(self) -> Top:
        """Which of a row's clients or paths it opens to."""
        return Top({"requests": True, **dict.fromkeys(self.opens_to, False)}, OPENED_TO)

    def query(self, by: tuple[str, ...], metrics: tuple[str, ...], *more: Condition) -> Query:
        """A query on the hits that the panel covers, and that meet `more` conditions."""
        return Query(by, metrics, (*self.where, *more), by_visit_goals=self.chooses == "visit_goals")

    def top(self, limit: int, *, only_ranks: bool = False) -> Query:
        """The query for its first rows."""
        metrics = (self.lead, *(self.metrics[:1] if only_ranks else self.metrics))
        return replace(self.query(self.by, tuple(dict.fromkeys(metrics))), top=Top(self.order, limit))

    def listed(self, rows: pl.DataFrame) -> pl.DataFrame:
        if missing := sorted(set(self.always) - set(rows[self.by[0]] if self.always else ())):
            zeros = {name: pl.lit(0, dtype) for name, dtype in rows.drop(self.by).schema.items()}
            rows = pl.concat([rows, pl.DataFrame({self.by[0]: missing}).with_columns(**zeros)])
        return rows.filter(pl.col(self.metrics[0]) >= self.least) if self.least else rows

    def says_something(self, rows: pl.DataFrame) -> bool:
        is_blank = self.skips_null and rows[self.by[0]].is_null().all()
        return bool(self.always) or ((rows[self.metrics[0]] > 0).any() and not is_blank)

    @property
    def flag(self) -> str | None:
        """One that a line's own text decides, and that is true for all hits that it covers."""
        return "_may_be_view" if self.where == PAGE_VIEWS else "_failed" if self.where[:1] == FAILED else None


def _where(*tests: str | pl.Expr) -> tuple[Condition, ...]:
    """A name stands for a column of truth values. The test that rules out most hits should come first."""
    return tuple(Condition.of(pl.col(test) if isinstance(test, str) else test) for test in tests)


# Panels that start with the very same condition choose their hits together.
PAGE_VIEWS, ENTRIES, BOTS, FAILED = map(_where, ["is_page_view", "_entry", "is_bot", "_failed"])
status, kind = pl.col("status"), pl.col("kind")
is_internal = pl.col("_is_internal")
refers_to_itself = (pl.col("path") == pl.col("referrer_path")) & ~pl.col("_has_query")  # as scanners do
is_disguised = pl.col("bot_reason") != "agent"
VIEWS, OF_ENTRIES = ("visitors", "page_views"), ("entries", "bounces", "conversions")
CLIENTS, PATHS = ("ip", "is_proxy"), ("method", "path")
SEARCHES = (*PAGE_VIEWS, *_where(pl.col("search_terms").is_not_null()))
AI_CRAWLERS = (*BOTS, *_where(pl.col("bot_kind") == "AI crawler", pl.col("is_verified").ne_missing(False)))
SEEN = ("requests", "first_seen", "last_seen")


def _audience(name: str, title: str, *by: str) -> Panel:
    return Panel(name, title, by, VIEWS, PAGE_VIEWS, skips_null=True)


PANELS = {
    panel.name: panel
    for panel in (
        Panel("pages", "Pages", ("path",), ("page_views", "visitors", "ips"), PAGE_VIEWS),
        Panel(
            "sources",
            "Sources",
            ("entry_source",),
            OF_ENTRIES,
            (*ENTRIES, *_where(pl.col("entry_source").is_not_null())),
        ),
        Panel("goals", "Goals", ("goal",), ("conversions",), _where("_converted"), chooses="visit_goals"),
        Panel(
            "entry_pages",
            "Entry pages",
            ("path",),
            OF_ENTRIES,
            ENTRIES,
            chooses="entry_path",
        ),
        Panel("exit_pages", "Exit pages", ("path",), ("exits",), _where("_exit"), chooses="exit_path"),
        Panel(
            "channels",
            "Channels",
            ("channel",),
            OF_ENTRIES,
            ENTRIES,
            chooses="entry_channel",
        ),
        Panel(
            "campaigns",
            "Campaigns",
            ("utm_campaign", "utm_source"),
            OF_ENTRIES,
            (*ENTRIES, *_where(pl.col("utm_campaign").is_not_null())),
        ),
        Panel(
            "referrers",
            "Referrers",
            ("referrer_domain",),
            ("requests", "page_views"),
            _where(
                pl.col("referrer_domain").is_not_null() & ~is_internal,
                ~pl.col("_is_own_address") & ~is_disguised.fill_null(False),
            ),
            "Other sites' links, and their use of this site's files. Bots in disguise, such as spammers, are left out.",
        ),
        Panel(
            "search_terms",
            "Search terms",
            ("search_terms",),
            VIEWS,
            (*SEARCHES, *_where(pl.col("channel") == "search")),
            "What search engines passed on. Most no longer do.",
            implies=(("channel", "search"),),
        ),
        Panel(
            "site_search",
            "Searches on this site",
            ("search_terms",),
            VIEWS,
            (*SEARCHES, *_where(pl.col("channel").ne_missing("search"))),
            excludes=(("channel", "search"),),
        ),
        Panel("downloads", "Downloads", ("path",), ("downloads", "bytes"), _where("_is_download")),
        _audience("browsers", "Browsers", "browser"),
        _audience("systems", "Systems", "os"),
        _audience("devices", "Devices", "device"),
        _audience("countries", "Countries", "country"),
        _audience("cities", "Cities", "city", "country"),
        _audience("networks", "Networks", "asn"),
        Panel(
            "bots",
            "Bots",
            ("bot", "bot_kind", "is_verified"),
            ("requests", "bytes"),
            BOTS,
            "A fake has a crawler's name, and came from outside its operator's networks.",
        ),
        Panel(
            "set_aside",
            "Bots posing as browsers",
            ("bot_reason",),
            ("set_aside", "requests"),
            _where(is_disguised),
            "They name a browser, and behave like a bot. The first figure is how many would otherwise be visitors.",
        ),
        Panel(
            "ai_bots",
            "AI crawlers",
            ("bot", "assistant"),
            ("requests", "bytes", "disallowed"),
            AI_CRAWLERS,
            "An assistant's visits stand beside each of its crawlers. Fakes are left out.",
            beside="ai_visits",
        ),
        Panel(
            "ai_visits",
            "Visits from AI assistants",
            ("entry_source",),
            ("entries", "bounces"),
            (*ENTRIES, *_where(pl.col("entry_source").is_in(list(SOURCES["AI assistant"])))),
        ),
        Panel(
            "ai_crawlers",
            "What AI crawlers fetch",
            ("path", "bot"),
            ("requests", "bytes"),
            AI_CRAWLERS,
        ),
        Panel(
            "providers",
            "Clouds, CDNs and VPNs",
            ("provider",),
            ("requests", "bot_requests", "visitors"),
            _where(pl.col("provider").is_not_null()),
        ),
        Panel(
            "routes",
            "Busiest routes",
            ("method", "route"),
            ("requests", "errors", "bytes", "bot_requests"),
            opens_to=CLIENTS,
        ),
        Panel(
            "clients",
            "Busiest clients",
            ("ip", "is_proxy"),
            ("requests", "errors", "peak_per_minute"),
            note="Many clients share an address that is marked as a proxy. Do not block it.",
            opens_to=PATHS,
        ),
        Panel(
            "requests",
            "Busiest requests",
            ("method", "path", "status"),
            ("requests", "bytes"),
            opens_to=CLIENTS,
        ),
        Panel("statuses", "Statuses", ("status",), ("requests", "bytes")),
        Panel(
            "server_errors",
            "Server errors",
            ("status", "path"),
            SEEN,
            (*FAILED, *_where(status.is_between(500, 599))),
            opens_to=CLIENTS,
        ),
        Panel(
            "broken_links",
            "Broken links",
            ("status", "path", "referrer_page", "referrer_path"),
            SEEN,
            (*FAILED, *_where(status.is_in([404, 410]), is_internal, kind != "probe", ~refers_to_itself)),
            "What is missing or gone, with each page of this site that links to it.",
            opens_to=CLIENTS,
        ),
        Panel(
            "not_found",
            "Not found",
            ("path", "referrer_domain"),
            SEEN,
            (*FAILED, *_where(status == 404)),
            "Every 404, with the site that referred it.",
            opens_to=CLIENTS,
            implies=(("status", 404),),
        ),
        Panel(
            "probes",
            "Probes",
            ("status", "path"),
            SEEN,
            _where(kind == "probe"),
            "Scans for secrets and weak spots. Those that got a 2xx come first: look into them.",
            ahead="_urgency",
            implies=(("kind", "probe"),),
            opens_to=CLIENTS,
        ),
        Panel(
            "slow_routes",
            "Slowest routes",
            ("route",),
            ("p95_ms", "p50_ms", "p99_ms", "requests"),
            _where("_timed"),
            "Routes with at least five requests come first.",
            ahead="_reliable",
        ),
        Panel("bandwidth", "Bandwidth", ("path",), ("bytes", "requests"), opens_to=CLIENTS),
        Panel("hosts", "Hosts", ("host",), ("requests", "visitors", "bytes"), skips_null=True),
    )
}
IN_TERMINAL = ("goals", "pages", "sources", "statuses", "browsers", "referrers", "set_aside", "clients", "requests")
IN_BRIEF = ("goals", "sources", "pages", "countries", "downloads")
IN_TERMINAL_INCIDENTS = 3
TOTALS = ("requests", "page_views", "visitors", "bytes", "errors", "server_errors", "bot_requests", "set_aside")
VISIT_TOTALS = ("visits", "bounces", "confirmed_visitors", "entries", "downloads")
GOAL_TOTALS = ("visits", "conversions")


def panels_for(panels: Iterable[Panel], lacks: Lacks) -> list[Panel]:
    """The panels that the input can fill. Without visitors, page views rank the rows."""
    fitted = []
    for panel in panels:
        if panel.metrics == VIEWS and not is_supported("visitors", lacks):
            panel = replace(panel, metrics=VIEWS[::-1])
        keys = [name for name in panel.by if lacks.isdisjoint(rests_on(name))]
        if keys and not ("url" in lacks and {"path", "route"}.intersection(panel.by)):
            fitted.append(panel)
    return fitted


def for_sharing(panel: Panel) -> Panel:
    """What one person typed into the site may be private."""
    if "search_terms" not in panel.by or panel.name == "search_terms":
        return panel
    note = "A term that only one visitor searched for is left out of a file."
    return replace(panel, metrics=tuple(dict.fromkeys(["visitors", *panel.metrics])), least=2, note=note)


def custom_panel(column: str) -> Panel:
    metrics = tuple(name for name in ("requests", "visitors", "bytes") if name != column)
    return Panel(f"by_{column}", f"By {column}", (column,), metrics)
