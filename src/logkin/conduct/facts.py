"""What each client did on a day, in numbers."""

import polars as pl

from logkin.base.threads import side_by_side
from logkin.hits import Coded, Hits
from logkin.hits.arrays import fold, gather_flags, numbered
from logkin.hits.groups import Groups, group, per_value
from logkin.metrics import Aggregate
from logkin.metrics.aggregates import measured
from logkin.times.zones import MINUTE

SECOND = MINUTE // 60
FEWEST_CHECKS = 12

kind, target, origin, status = map(pl.col, ("_first_kind", "_target", "_origin", "status"))
is_inside, is_outside = origin == "own", origin.is_in(["address", "search", "known", "unknown", "spam"])
# Another site can make its readers' browsers ask for anything, and so can a comment on this one.
is_unprompted = ~is_inside & ~is_outside
is_page = (kind == "page") & pl.col("_delivered") & ~pl.col("_is_preflight").fill_null(False)
is_working_call = ((kind == "api") | pl.col("_is_post")) & pl.col("_succeeded")
is_probe = (kind == "probe") & pl.col("_revision").ne_missing("empty connection")
is_miss = is_unprompted & status.is_in([403, 404]) & kind.is_in(["page", "admin", "download"])
may_be_call = is_page & is_inside & pl.col("_has_query") & (status == 200)

# What a single request can be a sign of.
SIGNS = {
    "is_asset": (kind == "asset") & (pl.col("_succeeded") | is_inside),
    "is_referred": origin != "none",
    "is_unlogged": origin == "unlogged",
    "is_from_site": is_inside & pl.col("_succeeded"),
    "is_by_address": origin == "address",
    "is_from_search": origin == "search",
    "is_from_known": origin.is_in(["search", "known"]),
    "is_from_outside": origin.is_in(["search", "known", "unknown"]),
    "is_page": is_page,
    "is_front_page": target == "front",
    "is_linked_page": is_page & is_inside,
    "is_file": (kind == "download") & pl.col("_succeeded"),
    "is_tagged": pl.col("_is_tagged"),
    "is_preflight": (kind == "page") & pl.col("_is_preflight") & pl.col("_delivered"),
    "is_like_browser": (status == 304) | ((kind == "api") & is_inside),  # it has a cache, or runs the page's scripts
    "is_from_stranger": is_page & origin.is_in(["unknown", "spam"]),
    "is_from_spammer": is_page & (origin == "spam"),
    "may_be_call": may_be_call,
    "is_any_probe": is_probe,
    "is_probe": is_probe & is_unprompted,
    "is_miss": is_miss,
    "is_missing_script": is_miss & (target == "script") & (kind == "page"),
    "is_robots_txt": target == "robots.txt",
    "is_login": ~is_outside & pl.col("_is_post") & (target == "login") & ~((kind == "api") & is_inside),
    # Not what a page asks for by itself, nor a program's calls to an API or a hook, nor a film in pieces.
    "may_flood": (~is_inside | ((kind == "page") & ~may_be_call))
    & ~(is_working_call & pl.col("_is_declared_bot"))
    & status.ne_missing(206),
    "may_monitor": (kind != "asset") & ((origin == "none") | ((origin == "unlogged") & is_page)),
}
SHOWN_BY = tuple(dict.fromkeys(name for sign in SIGNS.values() for name in sign.meta.root_names()))
FACTS = (
    Aggregate("requests", "count"),
    Aggregate("first_time", "min", "time"),
    Aggregate("referred", "count", over="is_referred"),
    Aggregate("unlogged", "count", over="is_unlogged"),
    Aggregate("from_site", "count", over="is_from_site"),
    Aggregate("by_address", "count", over="is_by_address"),
    Aggregate("from_search", "count", over="is_from_search"),
    Aggregate("from_known", "count", over="is_from_known"),
    Aggregate("from_outside", "count", over="is_from_outside"),
    Aggregate("like_browser", "count", over="is_like_browser"),
    Aggregate("files", "count", over="is_file"),
    Aggregate("tagged", "count", over="is_tagged"),
    Aggregate("front_pages", "count", over="is_front_page"),
    Aggregate("pages", "count", over="is_page"),
    Aggregate("page_urls", "distinct", "_url_key", "is_page"),
    Aggregate("pages_a_minute", "peak", over="is_page", per=("_minute",)),
    Aggregate("linked_pages", "count", over="is_linked_page"),
    Aggregate("from_strangers", "count", over="is_from_stranger"),
    Aggregate("strangers", "distinct", "_referrer_site", "is_from_stranger"),
    Aggregate("from_spammers", "count", over="is_from_spammer"),
    Aggregate("any_probe_paths", "distinct", "_path_key", "is_any_probe"),
    Aggregate("probes", "count", over="is_probe"),
    Aggregate("probe_paths", "distinct", "_path_key", "is_probe"),
    Aggregate("misses", "count", over="is_miss"),
    Aggregate("missed_paths", "distinct", "_path_key", "is_miss"),
    Aggregate("missed_scripts", "distinct", "_path_key", "is_missing_script"),
    Aggregate("robots_txt", "count", over="is_robots_txt"),
    Aggregate("logins", "count", over="is_login"),
    Aggregate("flood_requests", "count", over="may_flood"),
    Aggregate("flood_paths", "distinct", "_path_key", "may_flood"),
    Aggregate("flood_a_minute", "peak", over="may_flood", per=("_minute",)),
    Aggregate("checks", "count", over="may_monitor"),
)
KEYS = ("_path_key", "_url_key", "_referrer_site")
COUNTED = ("time", "_minute", *KEYS)


def signs_of(hits: Hits) -> Hits:
    """Each of the `SIGNS` as a column of truth values. They share their codes."""
    signs = {name: sign.fill_null(False) for name, sign in SIGNS.items()}
    return Hits(per_value(hits.select(SHOWN_BY), lambda values: values.select(**signs)), len(hits))


def facts_of(hits: Hits, clients: Groups) -> pl.DataFrame:
    """A row for each client, from hits with the `SIGNS` and what is `COUNTED`."""
    hits, keys = hits.trimmed().distinct(KEYS), numbered(clients.size)

    def fact(part: Aggregate) -> pl.Series:
        figures = measured(part, hits, clients, keys).alias(part.name)
        return figures if part.of == "time" else figures.cast(pl.UInt32)  # there may be as many clients as hits

    facts = pl.DataFrame(side_by_side(fact, FACTS, len(hits)))
    checks = Coded(facts["checks"] >= FEWEST_CHECKS, clients.keys).flags() & hits["may_monitor"].flags()
    regular = _regular(hits.select(["_path_key", "time"]).with_columns({"client": clients.column()}).filter(checks))
    return facts.with_columns(is_regular=pl.Series(keys).is_in(regular.implode()))


def _regular(checks: Hits) -> pl.Series:
    """The clients that asked for some path at even intervals, for half an hour or more."""
    runs = group((checks["client"], checks["_path_key"]), len(checks))
    times = checks["time"].series().to_physical().to_numpy()
    first, last = (fold(runs.keys, runs.size, times, how) for how in ("min", "max"))
    is_long = (runs.counts >= FEWEST_CHECKS) & (last - first >= 30 * MINUTE)
    rows = checks.select(["client", "time"]).with_columns({"run": runs.column()})
    rows = rows.filter(gather_flags(is_long, runs.keys))

    run, gap, usual = pl.col("run"), pl.col("gap"), pl.col("usual")
    gaps = rows.frame().sort(run, "time").with_columns(gap=pl.col("time").to_physical().diff())
    gaps = gaps.filter(run == run.shift()).with_columns(usual=gap.median().over(run)).filter(usual >= 10 * SECOND)
    gaps = gaps.with_columns(is_even=(gap - usual).abs() <= pl.max_horizontal(usual / 10, 2 * SECOND))
    return gaps.group_by(run).agg(pl.first("client"), pl.mean("is_even")).filter(pl.col("is_even") >= 0.8)["client"]
