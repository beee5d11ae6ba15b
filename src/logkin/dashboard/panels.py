"""The report's panels. Each is a table that `count --by BY --metrics METRICS`, with some --where, also gives."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from logkin.columns import rests_on
from logkin.columns.filters import Condition
from logkin.metrics import is_supported
from logkin.parsing.lacking import Lacks


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    section: Literal["audience", "bots", "operations"]
    by: tuple[str, ...]
    metrics: tuple[str, ...]  # the first ranks the rows
    where: tuple[Condition, ...] = ()  # the hits that it covers
    note: str = ""
    skips_null: bool = False  # a row without its first key says nothing

    @property
    def order(self) -> dict[str, bool]:
        """The columns that its rows are sorted by, each with whether the largest comes first."""
        return {self.metrics[0]: True, **dict.fromkeys(self.by, False)}

    @property
    def covers_only_views(self) -> bool:
        return self.where == PAGE_VIEWS


def _where(*tests: str | pl.Expr) -> tuple[Condition, ...]:
    """A name stands for a column of truth values. The test that rules out most hits should come first."""
    return tuple(Condition.of(pl.col(test) if isinstance(test, str) else test) for test in tests)


PAGE_VIEWS = _where("is_page_view")
status, kind = pl.col("status"), pl.col("kind")
is_internal = pl.col("_is_internal")
is_disguised = pl.col("bot_reason") != "agent"
VIEWS = ("visitors", "page_views")
SEEN = ("requests", "first_seen", "last_seen")


def _audience(name: str, title: str, *by: str) -> Panel:
    return Panel(name, title, "audience", by, VIEWS, PAGE_VIEWS, skips_null=True)


PANELS = {
    panel.name: panel
    for panel in (
        Panel("pages", "Pages", "audience", ("path",), ("page_views", "visitors", "ips"), PAGE_VIEWS),
        Panel(
            "sources",
            "Sources",
            "audience",
            ("source",),
            ("entries", "bounces"),
            _where("_entry", pl.col("source").is_not_null()),
        ),
        Panel("entry_pages", "Entry pages", "audience", ("path",), ("entries", "bounces"), _where("_entry")),
        Panel("exit_pages", "Exit pages", "audience", ("path",), ("exits",), _where("_exit")),
        Panel("channels", "Channels", "audience", ("channel",), ("entries", "bounces"), _where("_entry")),
        Panel(
            "campaigns",
            "Campaigns",
            "audience",
            ("utm_campaign", "utm_source"),
            ("entries", "bounces"),
            _where("_entry", pl.col("utm_campaign").is_not_null()),
        ),
        Panel(
            "referrers",
            "Referrers",
            "audience",
            ("referrer_domain",),
            ("requests", "page_views"),
            _where(
                pl.col("referrer_domain").is_not_null() & ~is_internal,
                ~pl.col("_is_own_address") & ~is_disguised.fill_null(False),
            ),
            "Other sites' links, and their use of this site's files. Bots in disguise, such as spammers, are left out.",
        ),
        _audience("browsers", "Browsers", "browser"),
        _audience("systems", "Systems", "os"),
        _audience("devices", "Devices", "device"),
        _audience("countries", "Countries", "country"),
        _audience("cities", "Cities", "city", "country"),
        _audience("networks", "Networks", "asn"),
        Panel("bots", "Bots", "bots", ("bot", "bot_kind"), ("requests", "bytes"), _where("is_bot")),
        Panel(
            "set_aside",
            "Set aside as bots",
            "bots",
            ("bot_reason",),
            ("set_aside", "requests"),
            _where(is_disguised),
            "Clients with a browser's agent and a bot's conduct. The first figure is how many would be visitors.",
        ),
        Panel(
            "ai_crawlers",
            "What AI crawlers fetch",
            "bots",
            ("path",),
            ("requests", "bytes"),
            _where(pl.col("bot_kind") == "AI crawler"),
        ),
        Panel("routes", "Busiest routes", "operations", ("method", "route"), ("requests", "errors", "bytes")),
        Panel(
            "clients", "Busiest clients", "operations", ("ip", "is_proxy"), ("requests", "errors", "peak_per_minute")
        ),
        Panel("requests", "Busiest requests", "operations", ("method", "path", "status"), ("requests", "bytes")),
        Panel("statuses", "Statuses", "operations", ("status",), ("requests", "bytes")),
        Panel(
            "server_errors",
            "Failing: server errors",
            "operations",
            ("status", "path"),
            SEEN,
            _where(status.is_between(500, 599)),
        ),
        Panel(
            "broken_links",
            "Failing: links from this site",
            "operations",
            ("status", "path"),
            SEEN,
            _where(status.is_between(400, 499), is_internal, kind != "probe"),
            "4xx responses whose referrer is the site itself.",
        ),
        Panel(
            "probes",
            "Probes",
            "operations",
            ("status", "path"),
            SEEN,
            _where(kind == "probe"),
            "Scans for secrets and weak spots. Look into any that got a 200.",
        ),
        Panel(
            "slow_routes",
            "Slowest routes",
            "operations",
            ("route",),
            ("p95_ms", "p50_ms", "p99_ms", "requests"),
            _where("_timed"),
            "Routes with at least five requests come first.",
        ),
        Panel("bandwidth", "Bandwidth", "operations", ("path",), ("bytes", "requests")),
        Panel("hosts", "Hosts", "operations", ("host",), ("requests", "visitors", "bytes"), skips_null=True),
    )
}
IN_TERMINAL = ("pages", "statuses", "browsers", "referrers", "set_aside", "clients", "requests")
TOTALS = ("requests", "page_views", "visitors", "bytes", "errors", "server_errors", "bot_requests", "set_aside")
VISIT_TOTALS = ("visits", "bounces", "confirmed_visitors")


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


def custom_panel(column: str) -> Panel:
    metrics = tuple(name for name in ("requests", "visitors", "bytes") if name != column)
    return Panel(f"by_{column}", f"By {column}", "operations", (column,), metrics)
