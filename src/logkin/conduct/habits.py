"""What a site's readers are like: whether they fetch assets, with which browsers, and from where."""

from dataclasses import dataclass

import polars as pl

from logkin.base.text import with_own_text
from logkin.columns import derive
from logkin.columns.column import ADDRESS_KEY, KnownSite, Rules
from logkin.columns.signs import OF_BROWSER
from logkin.columns.time import MINUTE_NUMBER
from logkin.hits import Coded, Hits
from logkin.hits.arrays import LARGEST, portable_hashes, smallest_distinct, tally
from logkin.hits.groups import group, per_value

FEW_READERS = 3  # addresses, which may be the site's own editors
FEWEST_ASSETS = 0.25  # for each page, to be a habit
SAMPLE = 20  # days of addresses, for each browser and sort of fetch
FEWEST_MASKED = 3  # addresses
MOST_NODES = 6  # addresses of one balancer
# A rank has an address's hash in its high bits, and below it the day and two flags. A proxy's comes after all others.
MASKED, IN_CLOUD, DAY_UNIT, HASH_UNIT, PROXY_RANK = 1, 2, 4, 2**16, 2**62
# A sign gets a point for each of these shares that the readers who show it stay below.
SHARES, MOST_POINTS = (1 / 2, 1 / 4, 1 / 8), 3
PRIOR_READERS = 8  # who are taken to lack a sign, so that the first few real ones do not decide
ENOUGH_READERS = 20  # for being bare to get the most points

BROWSER = ("host", *OF_BROWSER)
FETCH = pl.Enum(["by a declared bot", "asset", "icon", "searched page", "linked page", "other"])
FETCH_SHOWN_BY = (
    *("_is_declared_bot", "_first_kind", "_target", "_succeeded"),
    *("_is_referred", "_is_searched", "_is_bare_address", "_network_kind"),
)
HABIT_COLUMNS = ("_slot", MINUTE_NUMBER, *BROWSER, *FETCH_SHOWN_BY, "ip", ADDRESS_KEY, "_hides_client", "_looks_masked")
KEYS = (*BROWSER, "fetch")

fetch, requests, addresses = pl.col("fetch"), pl.col("requests"), pl.col("addresses")


@dataclass(frozen=True)
class Habits:
    # For each `host`: whether it `has_assets` that its readers load, the `usual_release` of their browsers, and how
    # many `bare_points` and `cloud_points` a client gets there.
    hosts: pl.DataFrame
    shared_share: float  # of the requests, from addresses that stand for many clients


def with_lasting_keys(hits: Hits, rules: Rules) -> Hits:
    """The hits with a number in place of an address's daily hash: its place in its network, day and agent.

    By its hashes, one address that comes on four days would be four readers.
    """
    if hits[ADDRESS_KEY].is_constant or not len(hits):
        return hits
    alike = ["ip", "day", "user_agent"]
    keyed = derive(hits, ["day"], rules).select([*alike, ADDRESS_KEY])
    clients = group(keyed.columns.values(), len(hits)).dense()
    places = keyed.take(clients.examples).frame().select(pl.col(ADDRESS_KEY).rank("dense").over(alike))
    return hits.with_columns({ADDRESS_KEY: Coded(places.to_series().cast(pl.UInt32), clients.keys)})


def fetches_of(hits: Hits) -> pl.DataFrame:
    """For each slot, browser and sort of fetch: the requests, by sort of address too, and some `addresses`."""
    keys, flags = ["_slot", *KEYS], {"shared": "_hides_client", "masked": "_looks_masked", "cloud": "_is_in_cloud"}
    hits = hits.with_columns(per_value(hits.select(FETCH_SHOWN_BY), _fetch))
    hits = hits.with_columns({"_is_in_cloud": hits["_network_kind"].map(lambda kinds: kinds.eq_missing("cloud"))})
    groups = group((hits[name] for name in keys), len(hits)).dense()
    ranks = per_value(hits.select(["ip", ADDRESS_KEY, *flags.values()]), _address_rank)["rank"]
    days = hits[MINUTE_NUMBER].map(lambda minutes: minutes.cast(pl.Int64) // (24 * 60) * DAY_UNIT % HASH_UNIT)
    terms = [(column.values.to_numpy(), column.places) for column in (ranks, days)]
    sample = smallest_distinct(groups.keys, groups.size, terms[0], terms[1], SAMPLE)
    return with_own_text(hits.select(keys).take(groups.examples).frame()).with_columns(
        requests=groups.counts[groups.used],
        **{name: tally(groups.keys, groups.size, hits[flag].flags())[groups.used] for name, flag in flags.items()},
        addresses=pl.Series(sample[groups.used]).arr.to_list().list.filter(pl.element() != LARGEST),
    )


def _address_rank(hits: pl.DataFrame) -> pl.DataFrame:
    """An address's rank, without the day. The lowest ranks are a fair sample, however the hits were cut."""
    client = pl.lit(portable_hashes(hits["ip"])) ^ pl.col(ADDRESS_KEY).fill_null(0).cast(pl.UInt64) * 2**24
    bits = {"_looks_masked": MASKED, "_is_in_cloud": IN_CLOUD, "_hides_client": PROXY_RANK}
    flags = (pl.col(name).fill_null(False).cast(pl.Int64) * bit for name, bit in bits.items())
    return hits.select(rank=pl.sum_horizontal((client // (8 * HASH_UNIT) * HASH_UNIT).cast(pl.Int64), *flags))


def _fetch(hits: pl.DataFrame) -> pl.DataFrame:
    """Browsers ask for an icon even where all else is on a CDN. Google prefetches pages that nobody may read."""
    kind = pl.when(pl.col("_succeeded") & ~pl.col("_is_bare_address")).then("_first_kind")
    sorts = {
        "by a declared bot": pl.col("_is_declared_bot"),
        "icon": (kind == "asset") & (pl.col("_target") == "icon"),
        "asset": kind == "asset",
        "searched page": (kind == "page") & pl.col("_is_searched") & pl.col("_network_kind").ne_missing("Google"),
        "linked page": (kind == "page") & pl.col("_is_referred"),
        "other": pl.lit(True),
    }
    return hits.select(fetch=pl.coalesce(pl.when(holds).then(pl.lit(name, FETCH)) for name, holds in sorts.items()))


def _sample() -> pl.Expr:
    """The sample of several rows' addresses."""
    return addresses.explode().unique().sort().head(SAMPLE)


def _without_days() -> pl.Expr:
    """The distinct addresses in several rows' samples."""
    return (addresses.explode() & ~(HASH_UNIT - DAY_UNIT)).unique()


def merged_fetches(fetches: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """One row for each browser, sort of fetch and value of these keys."""
    return fetches.group_by(*keys, *KEYS).agg(pl.sum("requests", "shared", "masked", "cloud"), _sample())


def has_masked_addresses(fetches: pl.DataFrame) -> bool:
    """A real address can end in .0 too, but few do. A quarter leaves room for logs of both sorts."""
    ranks = fetches.select(_without_days()).to_series()
    sample = ranks.filter(ranks < PROXY_RANK).bottom_k(SAMPLE)
    masked = int((sample & MASKED).sum())
    return masked == len(sample) > 0 or (masked >= FEWEST_MASKED and 4 * masked >= len(sample))


def has_balancer(fetches: pl.DataFrame) -> bool:
    """Whether readers with several browsers come from very few addresses in a cloud.

    They must do so for most fetches of each sort, which one busy bot does not achieve.
    """
    readers = fetches.filter(fetch.is_in(["asset", "searched page", "linked page"]))
    through_cloud = readers.filter(pl.col("cloud") > 0)
    ranks = through_cloud.select(_without_days()).to_series()
    nodes, browsers = ranks.filter(ranks & IN_CLOUD != 0).n_unique(), through_cloud.n_unique(OF_BROWSER)
    is_most = readers.group_by(fetch).agg(is_most=2 * pl.sum("cloud") > requests.sum())["is_most"].all()
    return is_most and nodes <= MOST_NODES and browsers >= nodes + FEW_READERS - 1


def habits_of(fetches: pl.DataFrame, site: KnownSite) -> Habits:
    """The habits of a site's readers, from a table with a row for each browser and sort of fetch."""
    shared = pl.col("shared") + pl.col("masked") * site.has_masked_addresses + pl.col("cloud") * site.has_balancer
    fetches = fetches.with_columns(shared=pl.min_horizontal(shared, requests))
    shared_share = int(fetches["shared"].sum()) / max(int(fetches["requests"].sum()), 1)
    hosts = _hosts_with_assets(fetches).join(
        _searchers(fetches), on="host", how="full", nulls_equal=True, coalesce=True
    )
    hosts = hosts.with_columns(pl.col("has_assets").fill_null(False), pl.col("readers", "bare", "cloud").fill_null(0))
    most_for_bare = pl.when(~pl.col("has_assets")).then(0).otherwise(2 + (pl.col("readers") >= ENOUGH_READERS))
    hosts = hosts.select(
        "host",
        "has_assets",
        "usual_release",
        bare_points=pl.min_horizontal(_points("bare"), most_for_bare),
        cloud_points=_points("cloud"),
    )
    return Habits(hosts, shared_share)


def _points(sign: str) -> pl.Expr:
    share = pl.col(sign) / (pl.col("readers") + PRIOR_READERS)
    return pl.sum_horizontal(share < bound for bound in SHARES).cast(pl.Int32)


def _hosts_with_assets(fetches: pl.DataFrame) -> pl.DataFrame:
    """The hosts whose readers load assets, each with the `usual_release` of those readers' browsers.

    Only pages that a link led to count, so that a scraper cannot outweigh the readers. Behind a shared address, each
    request may be another reader's.
    """
    pages = fetches.filter(fetch.is_in(["searched page", "linked page"])).group_by("host").agg(pages=requests.sum())
    is_past_half = requests.cum_sum() * 2 >= requests.sum()
    assets = fetches.filter(fetch="asset").sort("_release", nulls_last=True).group_by("host")
    readers = pl.max_horizontal(_without_days().len(), pl.sum("shared"))
    usual_release = pl.col("_release").filter(is_past_half).first()
    hosts = assets.agg(assets=requests.sum(), readers=readers, usual_release=usual_release)
    hosts = hosts.join(pages, on="host", how="left", nulls_equal=True).filter(
        pl.col("readers") >= FEW_READERS, pl.col("assets") >= FEWEST_ASSETS * pl.col("pages").fill_null(1)
    )
    return hosts.select("host", "usual_release", has_assets=True)


def _searchers(fetches: pl.DataFrame) -> pl.DataFrame:
    """For each host a sample of `readers` from search engines: how many are `bare` that day, and in a `cloud`.

    Bots forge such referrers, so a bare client in a cloud is left out.
    """
    with_assets = fetches.filter(fetch.is_in(["asset", "icon"])).group_by(BROWSER).agg(_sample().alias("with_assets"))
    rank, sample = addresses, pl.col("with_assets")
    readers = fetches.filter(fetch="searched page").select(*BROWSER, addresses)
    readers = readers.join(with_assets, on=BROWSER, how="left", nulls_equal=True).explode("addresses")
    # A full sample of the addresses with assets says nothing of the ranks past its last.
    readers = readers.filter(rank < PROXY_RANK, (rank <= sample.list.get(SAMPLE - 1, null_on_oob=True)).fill_null(True))
    readers = readers.select("host", bare=~sample.list.contains(rank).fill_null(False), cloud=rank & IN_CLOUD != 0)
    readers = readers.filter(~(pl.col("bare") & pl.col("cloud")))
    return readers.group_by("host").agg(pl.sum("bare", "cloud"), readers=pl.len())
