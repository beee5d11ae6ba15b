"""The site's own domains, which tell links within the site from links to it."""

from collections.abc import Iterable

import polars as pl

from logkin.columns.origin import host_of, known_source, registrable
from logkin.engines.dataset import Tables
from logkin.metrics.tables import Table

FEW_ASSETS = 20
SITE_TABLES = {
    "hosts": Table(("_host_site",), ("requests",), over="_succeeded"),
    "referrers": Table(("_referrer_site", "kind"), ("requests",)),
}
SITE_COLUMNS = ("_host_site", "_succeeded", "_referrer_site", "kind")


def given_sites(options: Iterable[str]) -> tuple[str, ...]:
    """`--site` takes a domain, a host or a URL."""
    names = pl.Series([one.strip().lower() for option in options for one in option.split(",")], dtype=pl.String)
    return tuple(sorted(set(registrable(host_of(names).fill_null(names))))) if len(names) else ()


def infer_sites(tables: Tables) -> tuple[tuple[str, ...], str]:
    """The domains, and how they were found."""
    # Scanners send any Host header, so a stray one does not count.
    hosts = _with_share(tables["hosts"].drop_nulls(), "_host_site", 100)
    if any("." in host and not host[-1].isdigit() for host in hosts):
        return hosts, "the log's hosts"
    referred = tables["referrers"].drop_nulls()
    assets = referred.filter(kind="asset")
    if assets["requests"].sum() >= FEW_ASSETS:
        return _with_share(assets, "_referrer_site", 10), "the referrers of assets"
    return _with_share(referred, "_referrer_site", 10), "the referrers"


def _with_share(table: pl.DataFrame, key: str, parts: int) -> tuple[str, ...]:
    """The domains with at least one part in `parts` of the requests. A search engine is never the site."""
    sums = table.group_by(key).agg(pl.col("requests").sum())
    domains = sums.filter(pl.col("requests") * parts >= pl.col("requests").sum())[key]
    return tuple(sorted(domains.filter(known_source(domains).is_null()) if len(domains) else ()))
