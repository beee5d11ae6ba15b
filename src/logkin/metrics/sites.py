"""The site's own domains, which tell links within the site from links to it."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from logkin.columns.filters import Condition
from logkin.columns.origin import host_of, known_source, registrable
from logkin.hits import Hits
from logkin.metrics.measure import Query, measure_all

FEW_ASSETS = 20
SITE_COLUMNS = ("_host_site", "_succeeded", "_referrer_site", "_referrer_name", "kind")
QUERIES = {
    "hosts": Query(
        ("_host_site",), where=(Condition.of(pl.col("_host_site").is_not_null()), Condition.of(pl.col("_succeeded")))
    ),
    "referrers": Query(("_referrer_site", "_referrer_name", "kind")),
}


def given_sites(options: Iterable[str]) -> tuple[str, ...]:
    """`--site` takes a domain, a host or a URL."""
    names = pl.Series([one.strip().lower() for option in options for one in option.split(",")], dtype=pl.String)
    return tuple(sorted(set(registrable(host_of(names).fill_null(names))))) if len(names) else ()


@dataclass(frozen=True)
class Site:
    domains: tuple[str, ...]
    found_from: str
    has_hosts: bool  # the log names the host of some request


@dataclass(frozen=True)
class Evidence:
    """What hits say about the site. That of several batches adds up."""

    has_hosts: bool
    tables: dict[str, pl.DataFrame]  # the answers to `QUERIES`

    def __add__(self, other: "Evidence") -> "Evidence":
        both = {name: pl.concat([table, other.tables[name]]) for name, table in self.tables.items()}
        tables = {name: table.group_by(pl.exclude("requests")).sum() for name, table in both.items()}
        return Evidence(self.has_hosts or other.has_hosts, tables)

    def site(self) -> Site:
        # Scanners send any Host header, so a stray one does not count.
        hosts = _with_share(self.tables["hosts"].drop_nulls(), "_host_site", 100)
        if any("." in host and not host[-1].isdigit() for host in hosts):
            return Site(hosts, "the log's hosts", self.has_hosts)
        referred = self.tables["referrers"].drop_nulls(["_referrer_site", "kind"])
        # A known source counts towards the whole, but for no domain. That of an app or a subdomain would not be known.
        referred = referred.with_columns(pl.when(pl.col("_referrer_name").is_null()).then("_referrer_site"))
        assets = referred.filter(kind="asset")
        if assets["requests"].sum() >= FEW_ASSETS:
            return Site(_with_share(assets, "_referrer_site", 10), "the referrers of assets", self.has_hosts)
        return Site(_with_share(referred, "_referrer_site", 10), "the referrers", self.has_hosts)


def evidence_of(hits: Hits, *, in_full: bool) -> Evidence:
    """In full, it needs the `SITE_COLUMNS`."""
    has_hosts = "host" in hits and hits["host"].values.count() > 0
    return Evidence(has_hosts, measure_all(hits, QUERIES) if in_full else {})


def _with_share(table: pl.DataFrame, key: str, parts: int) -> tuple[str, ...]:
    """The domains with at least one part in `parts` of the requests. A search engine is never the site."""
    sums = table.group_by(key).agg(pl.col("requests").sum())
    domains = sums.filter(pl.col("requests") * parts >= pl.col("requests").sum())[key].drop_nulls()
    return tuple(sorted(domains.filter(known_source(domains).is_null()) if len(domains) else ()))
