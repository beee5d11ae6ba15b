"""Whether a site's readers fetch assets, and with which browsers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from logkin.columns.signs import OF_BROWSER
from logkin.hits import Hits
from logkin.hits.arrays import first_distinct, tally
from logkin.hits.groups import group, per_value
from logkin.text import with_own_text

FEW_READERS = 3  # addresses, which may be the site's own editors
FEWEST_ASSETS, MOST_ASSETS = 0.25, 5  # a page: to count as a habit, and to be expected of any browser
SWARM, LARGE_SWARM = 4, 20  # addresses
OUTDATED, BEHIND = 36, 6  # months before the readers' browsers

BROWSER = ("host", *OF_BROWSER)
FETCH = pl.Enum(["by a declared bot", "asset", "linked page", "other"])
FETCH_SHOWN_BY = ("_is_declared_bot", "_first_kind", "_target", "_succeeded", "_is_referred")
HABIT_COLUMNS = (*BROWSER, *FETCH_SHOWN_BY, "ip", "_is_shared")
KEYS = (*BROWSER, "fetch")


@dataclass(frozen=True)
class Habits:
    hosts_with_assets: pl.DataFrame  # the column `host`
    swarms: pl.DataFrame  # the columns of `BROWSER`
    shared_share: float  # of the requests, from addresses that stand for many clients


def fetches_of(hits: Hits) -> pl.DataFrame:
    """For each browser and sort of fetch: the requests, those from shared addresses, and enough of the addresses."""
    hits = hits.with_columns(per_value(hits.select(FETCH_SHOWN_BY), _fetch))
    groups = group((hits[name] for name in KEYS), len(hits))
    ip = hits["ip"].distinct()
    places, counts = first_distinct(groups.keys, groups.size, ip.places, LARGE_SWARM)
    owners = np.repeat(np.arange(groups.size), counts)
    addresses = with_own_text(pl.DataFrame({"key": owners, "addresses": ip.values.gather(places)}))
    return with_own_text(hits.select(KEYS).take(groups.examples).frame()).with_columns(
        requests=groups.counts[groups.used],
        shared=tally(groups.keys, groups.size, hits["_is_shared"].flags())[groups.used],
        addresses=addresses.group_by("key", maintain_order=True).agg("addresses")["addresses"],
    )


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


def merged_fetches(fetches: pl.DataFrame) -> pl.DataFrame:
    addresses = pl.col("addresses").explode().unique().head(LARGE_SWARM)
    return fetches.group_by(KEYS).agg(pl.sum("requests", "shared"), addresses)


def habits_of(fetches: pl.DataFrame) -> Habits:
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
    """How many some rows have at least. Behind a shared address, each request may be another's."""
    return pl.max_horizontal(pl.col("addresses").explode().n_unique(), pl.sum("shared"))
