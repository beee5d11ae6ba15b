"""Whether a site's readers fetch assets, and with which browsers."""

from dataclasses import dataclass

import polars as pl

from logkin.base.text import with_own_text
from logkin.columns import derive
from logkin.columns.column import ADDRESS_KEY, Rules
from logkin.columns.signs import OF_BROWSER
from logkin.hits import Coded, Hits
from logkin.hits.arrays import LARGEST, smallest_distinct, tally
from logkin.hits.groups import group, per_value

FEW_READERS = 3  # addresses, which may be the site's own editors
FEWEST_ASSETS, MOST_ASSETS = 0.25, 5  # for each page: the least that is a habit, and the most that is expected
SWARM, LARGE_SWARM = 4, 20  # addresses
OUTDATED, BEHIND = 36, 6  # months before the readers' browsers
FEWEST_MASKED = 3  # addresses
PROXY_RANK = 2**62

BROWSER = ("host", *OF_BROWSER)
FETCH = pl.Enum(["by a declared bot", "asset", "linked page", "other"])
FETCH_SHOWN_BY = ("_is_declared_bot", "_first_kind", "_target", "_succeeded", "_is_referred")
HABIT_COLUMNS = ("_slot", *BROWSER, *FETCH_SHOWN_BY, "ip", ADDRESS_KEY, "_hides_client", "_looks_masked")
KEYS = (*BROWSER, "fetch")


@dataclass(frozen=True)
class Habits:
    hosts_with_assets: pl.DataFrame  # the column `host`
    swarms: pl.DataFrame  # the columns of `BROWSER`
    shared_share: float  # of the requests, from addresses that stand for many clients


def with_lasting_keys(hits: Hits, rules: Rules) -> Hits:
    """The hits with a number in place of an address's daily hash: its place in its network, day and agent.

    By its hashes, one address that comes on four days would be a swarm.
    """
    if hits[ADDRESS_KEY].is_constant or not len(hits):
        return hits
    alike = ["ip", "day", "user_agent"]
    keyed = derive(hits, ["day"], rules).select([*alike, ADDRESS_KEY])
    clients = group(keyed.columns.values(), len(hits)).dense()
    places = keyed.take(clients.examples).frame().select(pl.col(ADDRESS_KEY).rank("dense").over(alike))
    return hits.with_columns({ADDRESS_KEY: Coded(places.to_series().cast(pl.UInt32), clients.keys)})


def fetches_of(hits: Hits) -> pl.DataFrame:
    """For each slot, browser and sort of fetch: its requests, those from shared addresses, and some `addresses`."""
    keys, flags = ["_slot", *KEYS], {"shared": "_hides_client", "masked": "_looks_masked"}
    hits = hits.with_columns(per_value(hits.select(FETCH_SHOWN_BY), _fetch))
    groups = group((hits[name] for name in keys), len(hits)).dense()
    ranks = per_value(hits.select(["ip", ADDRESS_KEY, *flags.values()]), _address_rank)["rank"]
    sample = smallest_distinct(groups.keys, groups.size, ranks.values.to_numpy(), ranks.places, LARGE_SWARM)
    return with_own_text(hits.select(keys).take(groups.examples).frame()).with_columns(
        requests=groups.counts[groups.used],
        **{name: tally(groups.keys, groups.size, hits[flag].flags())[groups.used] for name, flag in flags.items()},
        addresses=pl.Series(sample[groups.used]).arr.to_list().list.filter(pl.element() != LARGEST),
    )


def _address_rank(hits: pl.DataFrame) -> pl.DataFrame:
    """A hash that is odd if the address looks masked, and from `PROXY_RANK` on for a proxy's.

    The addresses with the lowest ranks are a fair sample, and the same one however the hits were cut.
    """
    client = pl.col("ip").hash() ^ pl.col(ADDRESS_KEY).fill_null(0).cast(pl.UInt64) * 2**24
    rank = (client // 16 * 2).cast(pl.Int64) + pl.col("_looks_masked").fill_null(False)
    return hits.select(rank=pl.when("_hides_client").then(rank + PROXY_RANK).otherwise(rank))


def _fetch(hits: pl.DataFrame) -> pl.DataFrame:
    """Browsers ask for an icon even where all else is on a CDN."""
    kind = pl.when("_succeeded").then("_first_kind")
    fetch = (
        pl.when("_is_declared_bot")
        .then(pl.lit("by a declared bot"))
        .when((kind == "asset") & pl.col("_target").is_null())
        .then(pl.lit("asset"))
        .when((kind == "page") & pl.col("_is_referred"))
        .then(pl.lit("linked page"))
        .otherwise(pl.lit("other"))
    )
    return hits.select(fetch=fetch.cast(FETCH))


def merged_fetches(fetches: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """One row for each browser, sort of fetch and value of these keys."""
    addresses = pl.col("addresses").explode().unique().sort().head(LARGE_SWARM)
    return fetches.group_by(*keys, *KEYS).agg(pl.sum("requests", "shared", "masked"), addresses)


def has_masked_addresses(fetches: pl.DataFrame) -> bool:
    """A real address can end in .0 too, but few do. A quarter leaves room for logs of both sorts."""
    ranks = fetches["addresses"].explode()
    sample = ranks.filter(ranks < PROXY_RANK).unique().bottom_k(LARGE_SWARM)
    masked = int((sample % 2).sum())
    return masked == len(sample) > 0 or (masked >= FEWEST_MASKED and 4 * masked >= len(sample))


def habits_of(fetches: pl.DataFrame, *, is_masked: bool) -> Habits:
    """From a row for each browser and sort of fetch."""
    if is_masked:
        fetches = fetches.with_columns(pl.col("shared") + pl.col("masked"))
    shared_share = int(fetches["shared"].sum()) / max(int(fetches["requests"].sum()), 1)
    fetches = fetches.filter(pl.col("fetch") != "by a declared bot")
    hosts = _hosts_with_assets(fetches)
    is_asset, requests = pl.col("fetch") == "asset", pl.col("requests")
    fetches = fetches.join(hosts, on="host", nulls_equal=True)

    # Browsers of a year make up a swarm together, since a bot may go through many versions.
    age, year = pl.col("usual_release") - pl.col("_release"), pl.col("_release") // 12
    seldom = requests.filter(is_asset).sum() < requests.filter(~is_asset).sum() * pl.col("assets_a_page").first() / 10
    unlike_readers = fetches.filter(seldom.over(BROWSER))
    swarms = [
        unlike_readers.filter("_is_malformed").filter(_clients().over("host") >= SWARM),
        unlike_readers.filter(age >= OUTDATED).filter(_clients().over("host", year) >= SWARM),
        unlike_readers.filter(age >= BEHIND).filter(_clients().over(BROWSER) >= LARGE_SWARM),
    ]
    return Habits(hosts.select("host"), pl.concat(swarms).select(BROWSER).unique(), shared_share)


def _hosts_with_assets(fetches: pl.DataFrame) -> pl.DataFrame:
    """With the `usual_release` of the browsers that fetch them, and the `assets_a_page`.

    Only pages that a link led to count, so that a scraper cannot outweigh the readers.
    """
    requests = pl.col("requests")
    pages = fetches.filter(fetch="linked page").group_by("host").agg(pages=requests.sum())
    is_past_half = requests.cum_sum() * 2 >= requests.sum()
    assets = fetches.filter(fetch="asset").sort("_release", nulls_last=True).group_by("host")
    usual_release = pl.col("_release").filter(is_past_half).first()
    hosts = assets.agg(assets=requests.sum(), readers=_clients(), usual_release=usual_release)
    assets_a_page = pl.col("assets") / pl.col("pages").fill_null(1)
    hosts = hosts.join(pages, on="host", how="left", nulls_equal=True).filter(
        pl.col("readers") >= FEW_READERS, assets_a_page >= FEWEST_ASSETS
    )
    return hosts.select("host", "usual_release", assets_a_page=assets_a_page.clip(upper_bound=MOST_ASSETS))


def _clients() -> pl.Expr:
    """A lower bound on these rows' clients. Behind a shared address, each request may be another's."""
    return pl.max_horizontal(pl.col("addresses").explode().n_unique(), pl.sum("shared"))
