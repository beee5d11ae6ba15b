"""Which addresses it is safe to block. docs/bots.md gives the reasons for each test."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

import polars as pl

from logkin.addresses.networks import Networks, in_networks, networks, proxy_networks
from logkin.columns.bots import IS_PLAYING
from logkin.columns.filters import Condition
from logkin.conduct.facts import SIGNS, is_inside, is_outside
from logkin.conduct.rules import FLOOD, LOGINS, PROBES
from logkin.metrics.measure import Query
from logkin.metrics.partitions import Partitions, measure_all

CHOSEN = "_is_chosen"  # by the run's filters
NEVER = ("0.0.0.0/8", "224.0.0.0/3", "::/8", "ff00::/8")  # no client has these
FIGURES = ("requests", "first_seen", "last_seen")

conduct = pl.col("_conduct")
# For each hostile conduct: the requests that are evidence of it, and how much of that an address must have given.
HOSTILE = {
    "scanner": (SIGNS["is_probe"] | SIGNS["is_miss"], pl.col("_path_key").n_unique() >= PROBES),
    "password guessing": (SIGNS["is_login"], pl.sum("requests") >= LOGINS),
    "flood": (SIGNS["may_flood"] & ~is_outside, pl.sum("requests") >= FLOOD),
}
is_evidence = pl.any_horizontal((conduct == reason) & sign for reason, (sign, _) in HOSTILE.items())
is_browser = ~pl.col("_is_declared_bot")
is_search_engine = (pl.col("_bot_kind") == "search") & pl.col("is_verified").ne_missing(False)
# A crawler and a player load no assets and may run in a cloud, so only hostile conduct counts against them.
is_hostile = conduct.is_in(list(HOSTILE)).fill_null(False)
behaves = pl.col("_delivered") & ((is_browser & conduct.is_null()) | ((is_search_engine | IS_PLAYING) & ~is_hostile))
reads = is_inside & (SIGNS["is_asset"] | (SIGNS["is_page"] & (conduct == "scanner")))
is_welcome = behaves | (is_browser & reads)
COLUMNS = (
    "ip",
    "peer_ip",
    "_is_shared",
    "_is_site_certain",
    "_path_key",
    *is_evidence.meta.root_names(),
    *is_welcome.meta.root_names(),
)


@dataclass(frozen=True)
class Blocklist:
    """Each `ip` with its `reason` and `FIGURES`, and how many more hostile ones were left out."""

    rows: pl.DataFrame
    also_used: int  # by a person or a search engine
    from_headers: int
    from_unsure_site: int  # their referrer may be another site's


def blocklist_of(partitions: Partitions, trusted: Networks, allowed: Networks) -> Blocklist:
    """A header counts if a `trusted` proxy sent it. The hits need `CHOSEN` and the `COLUMNS`."""
    chosen = Condition.of(pl.col(CHOSEN))
    where = (Condition.of(is_evidence), chosen, Condition.of(~pl.col("_is_shared")))
    keys = ("ip", "peer_ip", "_conduct", "_origin", "_is_site_certain", "_path_key")
    evidence = measure_all(partitions, {"evidence": Query(keys, where=where)})["evidence"]
    evidence = evidence.filter(~in_networks(evidence["ip"], (*allowed, *proxy_networks(()), *networks(NEVER))))

    theirs = Condition.of(pl.col("ip").is_in(evidence["ip"].unique().implode()))
    queries = {
        "figures": Query(("ip",), FIGURES, (theirs, chosen)),
        "welcome": Query(("ip",), where=(theirs, Condition.of(is_welcome))),
    }
    found = measure_all(partitions, queries)
    of_strangers = evidence.join(found["welcome"], on="ip", how="anti")
    believed = of_strangers.filter(_is_believed(of_strangers["ip"], of_strangers["peer_ip"], trusted))
    sure = believed.filter(pl.col("_is_site_certain") | ~is_inside)
    accused, strangers, named, listed = map(_reasons, (evidence, of_strangers, believed, sure))
    rows = listed.join(found["figures"], on="ip").sort("requests", "ip", descending=[True, False])
    return Blocklist(rows, len(accused) - len(strangers), len(strangers) - len(named), len(named) - len(listed))


def _is_believed(clients: pl.Series, peers: pl.Series, trusted: Networks) -> pl.Series:
    """A log without peers has only the header."""
    return clients.eq_missing(peers) | in_networks(peers, trusted) | (peers.is_null() & bool(trusted))


def _reasons(evidence: pl.DataFrame) -> pl.DataFrame:
    """Each `ip` against which there is enough, with the first `reason` that holds."""
    enough = (evidence.filter(conduct == name).filter(test.over("ip")) for name, (_, test) in HOSTILE.items())
    reasons = pl.concat(enough).group_by("ip").agg(reason=conduct.first().cast(pl.String))
    return reasons.filter(pl.Series(map(_is_address, reasons["ip"]), dtype=pl.Boolean))


def _is_address(text: str) -> bool:
    """Spelled just as a parser writes it back, so that nothing else can reach a server's configuration."""
    with suppress(ValueError):
        return str(ip_address(text)) == text and "%" not in text
    return False
