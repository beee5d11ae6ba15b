"""What each client did on a day, in numbers."""

import polars as pl

from logkin.hits import Coded, Hits
from logkin.hits.arrays import Flags, numbered
from logkin.hits.grouping import Groups, per_value
from logkin.metrics import Part
from logkin.metrics.parts import measured
from logkin.zones import MINUTE

SECOND = MINUTE // 60
FEWEST_TICKS = 12

kind, target, origin, status = map(pl.col, ("_first_kind", "_target", "_origin", "status"))
is_inside, is_outside = origin == "own", origin.is_in(["address", "known", "unknown", "spam"])
# Another site can make its readers' browsers ask for anything, and so can a comment on this one.
is_unprompted = ~is_inside & ~is_outside
is_page = (kind == "page") & pl.col("_succeeded")
is_working_api = (kind == "api") & pl.col("_succeeded")
is_probe = is_unprompted & (kind == "probe") & pl.col("_revision").ne_missing("empty connection")
is_miss = is_unprompted & status.is_in([403, 404]) & kind.is_in(["page", "admin", "download"])
may_be_call = is_page & is_inside & pl.col("_has_query") & (status == 200)

# What a single request can be a sign of.
SIGNS = {
    "asset": (kind == "asset") & (pl.col("_succeeded") | is_inside),
    "inside": is_inside,
    "referred": is_inside | is_outside | (origin == "unlogged"),
    "page": is_page,
    "may_be_call": may_be_call,
    "probe": is_probe,
    "miss": is_miss,
    "scan": is_probe | is_miss,
    "script": is_miss & (target == "script") & (kind == "page"),
    "robots": target == "robots.txt",
    "guess": ~is_outside & pl.col("_is_post") & (target == "login") & ~(is_working_api & is_inside),
    # A program may call an API as often as it likes, and a player may ask for a film in pieces.
    "push": (~is_inside | ((kind == "page") & ~may_be_call))
    & ~(is_working_api & pl.col("_is_declared_bot"))
    & status.ne_missing(206),
    "tick": (kind != "asset") & ((origin == "none") | ((origin == "unlogged") & is_page)),
    "by_address": origin == "address",
    "stranger": is_page & origin.is_in(["unknown", "spam"]),
    "spam": is_page & (origin == "spam"),
}
SHOWN_BY = tuple(dict.fromkeys(name for sign in SIGNS.values() for name in sign.meta.root_names()))
FACTS = (
    Part("requests", "count"),
    *(Part(sign, "count", over=sign) for sign in SIGNS if sign not in ("may_be_call", "scan", "script")),
    *(Part(f"{sign}_paths", "distinct", "_path_key", sign) for sign in ("page", "probe", "miss", "script", "push")),
    *(Part(f"{sign}_peak", "peak", over=sign, per=("_minute",)) for sign in ("page", "push")),
    Part("stranger_sites", "distinct", "_referrer_site", "stranger"),
)
COUNTED = ("time", "_minute", "_path_key", "_referrer_site")


def signs_of(hits: Hits) -> Hits:
    """Each of the `SIGNS` as a column of truth values. They share their codes."""
    signs = {name: sign.fill_null(False) for name, sign in SIGNS.items()}
    return Hits(per_value(hits.select(SHOWN_BY), lambda values: values.select(**signs)), len(hits))


def facts_of(hits: Hits, clients: Groups) -> pl.DataFrame:
    """A row for each client, from hits with the `SIGNS` and what is `COUNTED`."""
    hits = hits.trimmed().distinct(["_path_key", "_referrer_site"])
    facts = pl.DataFrame({part.name: measured(part, hits, clients, numbered(clients.size)) for part in FACTS})
    may_tick = Coded(facts["tick"] >= FEWEST_TICKS, clients.keys).flags() & hits["tick"].flags()
    return facts.with_columns(
        is_regular=pl.int_range(pl.len(), dtype=pl.UInt32).is_in(_regular(hits, clients, may_tick).implode())
    )


def _regular(hits: Hits, clients: Groups, ticks: Flags) -> pl.Series:
    """The clients that asked for some path at even intervals, for half an hour or more."""
    rows = hits.select(["_path_key", "time"]).with_columns({"client": clients.column()}).filter(ticks).frame()
    gap = pl.col("time").to_physical().sort().diff().drop_nulls()
    usual = gap.median()
    is_even = ((gap - usual).abs() <= pl.max_horizontal(usual / 10, 2 * SECOND)).mean() >= 0.8
    is_regular = (pl.len() >= FEWEST_TICKS) & (usual >= 10 * SECOND) & (gap.sum() >= 30 * MINUTE) & is_even
    often = rows.filter(pl.len().over("client", "_path_key") >= FEWEST_TICKS)
    return often.group_by("client", "_path_key").agg(is_regular=is_regular).filter("is_regular")["client"]
