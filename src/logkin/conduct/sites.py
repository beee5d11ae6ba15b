"""What some requests show of the site: its own domains, and its readers' habits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from logkin.addresses.networks import is_address
from logkin.columns.column import KnownSite, is_name
from logkin.columns.origin import registrable
from logkin.columns.request import host_of
from logkin.columns.sources import known_source
from logkin.conduct.habits import Habits, habits_of, has_balancer, has_masked_addresses

EvidenceTables: TypeAlias = Mapping[
    str, pl.DataFrame
]  # `hosts` and `referrers`, and `fetches`, as far as a job needs them

FEW_ASSETS, FEW_NAMED_ASSETS = 20, 5
GIVEN, HOSTS, ASSETS, REFERRERS = "--site", "the log's hosts", "the referrers of assets", "the referrers"
SHARED_ADDRESSES = "The bot rules about one address are off for the {:.0%} of requests with a proxy's or a masked one."


def given_sites(options: Iterable[str]) -> tuple[str, ...]:
    """`--site` takes a domain, a host or a URL."""
    names = pl.Series([one.strip().lower() for option in options for one in option.split(",")], dtype=pl.String)
    return tuple(sorted(set(registrable(host_of(names).fill_null(names))))) if len(names) else ()


@dataclass(frozen=True)
class Site:
    known: KnownSite
    found_from: str  # where its domains came from
    habits: Habits | None

    @property
    def conclusions(self) -> tuple[object, ...]:
        """Two sites with the same conclusions give the same hits the same columns."""
        return self.known, *sorted(self.habits.hosts.rows() if self.habits else (), key=repr)

    @property
    def notices(self) -> list[str]:
        share = self.habits.shared_share if self.habits else 0
        return [SHARED_ADDRESSES.format(share)] if share > 0.1 else []


def site_of(tables: EvidenceTables, given: KnownSite) -> Site:
    """What the options and the inputs' kinds have `given` goes before the evidence."""
    known, habits = given, None
    if "fetches" in tables:
        is_masked = given.has_masked_addresses or has_masked_addresses(tables["fetches"])
        known = replace(known, has_masked_addresses=is_masked, has_balancer=has_balancer(tables["fetches"]))
        habits = habits_of(tables["fetches"], known)
    if given.domains or "hosts" not in tables:
        return Site(known, GIVEN if given.domains else "", habits)
    domains, found_from = _domains(tables)
    is_certain = found_from == HOSTS or (found_from == ASSETS and len(domains) == 1)
    known = replace(known, domains=domains, addresses=_own_addresses(tables["referrers"]), is_certain=is_certain)
    return Site(known, found_from, habits)


def _own_addresses(referrers: pl.DataFrame) -> tuple[str, ...]:
    """An address that mostly comes without a path is the server's own, also where it has one."""
    requests = pl.col("requests")
    is_mostly_bare = requests.filter("_is_bare_address").sum() * 2 >= requests.sum()
    addresses = referrers.filter("_is_bare_address", is_mostly_bare.over("_referrer_site"))
    return tuple(sorted(set(addresses["_referrer_site"].drop_nulls())))


def _domains(tables: EvidenceTables) -> tuple[tuple[str, ...], str]:
    """The site's own domains, and what they were found from."""
    if hosts := _named_hosts(tables["hosts"]):
        return hosts, HOSTS
    referred = tables["referrers"].drop_nulls(["_referrer_site", "_first_kind"])
    # A known source counts towards the whole, but for no domain. That of an app or a subdomain would not be known.
    referred = referred.with_columns(pl.when(pl.col("_referrer_name").is_null()).then("_referrer_site"))
    is_asset = pl.col("_first_kind") == "asset"
    assets, others = referred.filter(is_asset), referred.filter(~is_asset)
    by_name = assets.filter(~is_address(assets["_referrer_site"]))
    if by_name["requests"].sum() >= FEW_NAMED_ASSETS:  # however many come by the server's address
        referred = referred.filter(is_address(referred["_referrer_site"]).ne_missing(True))
        assets, others = referred.filter(is_asset), referred.filter(~is_asset)
    # A site's own pages load its assets and link to its pages. Other sites do only one or the other.
    of_assets = _with_share(assets, "_referrer_site", 10)
    own = [domain for domain in of_assets if domain in others["_referrer_site"]]
    if assets["requests"].sum() >= FEW_ASSETS:
        return tuple(sorted({*own, *of_assets[:1]})), ASSETS
    return tuple(sorted(own or _with_share(referred, "_referrer_site", 10)[:1])), REFERRERS


def _named_hosts(hosts: pl.DataFrame) -> tuple[str, ...]:
    """The domains in the answer to the query `hosts`, without addresses. Scanners send any Host header."""
    named = hosts.filter(~is_address(hosts["_host_site"]))
    usual = sorted(_with_share(named, "_host_site", 100))
    return tuple(usual) if any(map(is_name, usual)) and 100 * named["requests"].sum() >= hosts["requests"].sum() else ()


def domains_shown_by(site: Site, requests: pl.DataFrame) -> tuple[str, ...]:
    """The site's domains that some chosen hits show, from their `requests` by `host` and internal `referrer_domain`."""
    if hosts := _named_hosts(requests.select("requests", _host_site=registrable(requests["host"]))):
        return tuple(domain for domain in hosts if domain in site.known.domains) or hosts
    referring = registrable(requests["referrer_domain"])
    return tuple(domain for domain in site.known.domains if domain in referring)


def _with_share(table: pl.DataFrame, key: str, parts: int) -> list[str]:
    """The domains with at least one part in `parts` of the requests, the largest first. No search engine is one."""
    sums = table.group_by(key).agg(pl.col("requests").sum()).sort("requests", key, descending=[True, False])
    domains = sums.filter(pl.col("requests") * parts >= pl.col("requests").sum())[key].drop_nulls()
    return domains.filter(known_source(domains).is_null()).to_list() if len(domains) else []
