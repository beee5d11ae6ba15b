"""The site's own domains, which tell links within the site from links to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from logkin.categories import plain
from logkin.columns.origin import host_of, known_source, registrable
from logkin.engines.dataset import Tables

FEW_ASSETS = 20
SITE_COLUMNS = ("_host_site", "_succeeded", "_referrer_site", "kind")


def given_sites(options: Iterable[str]) -> tuple[str, ...]:
    """`--site` takes a domain, a host or a URL."""
    names = pl.Series([one.strip().lower() for option in options for one in option.split(",")], dtype=pl.String)
    return tuple(sorted(set(registrable(host_of(names).fill_null(names))))) if len(names) else ()


@dataclass
class Evidence:
    """What hits say about the site."""

    has_hosts: bool = False
    tables: Tables = field(default_factory=dict)  # the requests that each domain served, and those that it referred

    @staticmethod
    def of(hits: pl.DataFrame, in_full: bool) -> "Evidence":
        evidence = Evidence("host" in hits and hits["host"].count() > 0)
        if in_full:
            served = hits.lazy().drop_nulls("_host_site").filter("_succeeded").group_by("_host_site")
            referred = hits.lazy().drop_nulls("_referrer_site").group_by("_referrer_site", "kind")
            for name, groups in {"hosts": served, "referrers": referred}.items():
                evidence.tables[name] = plain(groups.agg(requests=pl.len().cast(pl.Int64)).collect())
        return evidence

    def add(self, other: "Evidence") -> None:
        self.has_hosts |= other.has_hosts
        for name, table in other.tables.items():
            both = pl.concat([self.tables.get(name, table.clear()), table])
            self.tables[name] = both.group_by(pl.exclude("requests")).sum()

    def infer(self) -> tuple[tuple[str, ...], str]:
        """The domains, and how they were found."""
        # Scanners send any Host header, so a stray one does not count.
        hosts = _with_share(self.tables["hosts"], "_host_site", 100)
        if any("." in host and not host[-1].isdigit() for host in hosts):
            return hosts, "the log's hosts"
        referred = self.tables["referrers"]
        assets = referred.filter(kind="asset")
        if assets["requests"].sum() >= FEW_ASSETS:
            return _with_share(assets, "_referrer_site", 10), "the referrers of assets"
        return _with_share(referred, "_referrer_site", 10), "the referrers"


def _with_share(table: pl.DataFrame, key: str, parts: int) -> tuple[str, ...]:
    """The domains with at least one part in `parts` of the requests. A search engine is never the site."""
    sums = table.group_by(key).agg(pl.col("requests").sum())
    domains = sums.filter(pl.col("requests") * parts >= pl.col("requests").sum())[key]
    return tuple(sorted(domains.filter(known_source(domains).is_null()) if len(domains) else ()))
