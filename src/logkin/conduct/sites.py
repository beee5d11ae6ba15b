"""What the whole input shows of the site: its own domains, and its readers' habits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from logkin.columns.filters import Condition
from logkin.columns.origin import host_of, registrable
from logkin.columns.sources import known_source
from logkin.conduct.habits import Habits, fetches_of, habits_of, merged_fetches
from logkin.hits import Hits
from logkin.metrics.measure import Query, measure_all
from logkin.threads import both

FEW_ASSETS = 20
SHARED_ADDRESSES = (
    "have an address that stands for many clients, a proxy's or a masked one. For those, the bot rules about one "
    "address are off, and only agents and swarms are judged."
)
DOMAIN_COLUMNS = ("_host_site", "_succeeded", "_referrer_site", "_referrer_name", "_first_kind")
QUERIES = {
    "hosts": Query(
        ("_host_site",), where=(Condition.of(pl.col("_host_site").is_not_null()), Condition.of(pl.col("_succeeded")))
    ),
    "referrers": Query(("_referrer_site", "_referrer_name", "_first_kind")),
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
    habits: Habits | None

    @property
    def notices(self) -> list[str]:
        share = self.habits.shared_share if self.habits else 0
        return [f"{share:.0%} of requests {SHARED_ADDRESSES}"] if share > 0.1 else []


@dataclass(frozen=True)
class Evidence:
    """What hits say about the site. That of several batches adds up, however they were cut."""

    has_hosts: bool
    tables: dict[str, pl.DataFrame]  # the answers to `QUERIES`, and `fetches`, as far as a job needs them

    def site(self, given_domains: tuple[str, ...]) -> Site:
        habits = habits_of(self.tables["fetches"]) if "fetches" in self.tables else None
        if given_domains or "hosts" not in self.tables:
            return Site(given_domains, "--site" if given_domains else "", self.has_hosts, habits)
        return Site(*self._domains(), self.has_hosts, habits)

    def _domains(self) -> tuple[tuple[str, ...], str]:
        """With what they were found from."""
        # Scanners send any Host header, so a stray one does not count.
        hosts = _with_share(self.tables["hosts"].drop_nulls(), "_host_site", 100)
        if any("." in host and not host[-1].isdigit() for host in hosts):
            return hosts, "the log's hosts"
        referred = self.tables["referrers"].drop_nulls(["_referrer_site", "_first_kind"])
        # A known source counts towards the whole, but for no domain. That of an app or a subdomain would not be known.
        referred = referred.with_columns(pl.when(pl.col("_referrer_name").is_null()).then("_referrer_site"))
        assets = referred.filter(_first_kind="asset")
        if assets["requests"].sum() >= FEW_ASSETS:
            return _with_share(assets, "_referrer_site", 10), "the referrers of assets"
        return _with_share(referred, "_referrer_site", 10), "the referrers"


def evidence_of(hits: Hits, *, of_domains: bool, of_habits: bool) -> Evidence:
    """It needs the `DOMAIN_COLUMNS` for the one, and the `HABIT_COLUMNS` for the other."""
    fetches, tables = both(
        lambda: {"fetches": fetches_of(hits)} if of_habits else {},
        lambda: measure_all(hits, QUERIES) if of_domains else {},
        len(hits),
    )
    return Evidence("host" in hits and hits["host"].values.count() > 0, fetches | tables)


def all_evidence(pieces: Sequence[Evidence]) -> Evidence:
    """With the tables that the first has."""

    def merged(name: str) -> pl.DataFrame:
        rows = pl.concat(piece.tables[name] for piece in pieces)
        return merged_fetches(rows) if name == "fetches" else rows.group_by(pl.exclude("requests")).sum()

    if len(pieces) == 1:
        return pieces[0]
    return Evidence(any(piece.has_hosts for piece in pieces), {name: merged(name) for name in pieces[0].tables})


def _with_share(table: pl.DataFrame, key: str, parts: int) -> tuple[str, ...]:
    """The domains with at least one part in `parts` of the requests. A search engine is never the site."""
    sums = table.group_by(key).agg(pl.col("requests").sum())
    domains = sums.filter(pl.col("requests") * parts >= pl.col("requests").sum())[key].drop_nulls()
    return tuple(sorted(domains.filter(known_source(domains).is_null()) if len(domains) else ()))
