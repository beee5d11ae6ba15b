"""Which addresses it is safe to block. docs/bots.md gives the reasons for each test."""

from contextlib import suppress
from ipaddress import ip_address

import polars as pl

from logkin.addresses import Networks, in_networks, networks, proxy_networks
from logkin.columns.filters import Condition
from logkin.conduct.facts import SIGNS, is_inside, is_outside
from logkin.conduct.rules import FLOOD, GUESSES, PROBES
from logkin.metrics.measure import Partitions, Query, measure_all

CHOSEN = "_is_chosen"  # by the run's filters
NEVER = ("0.0.0.0/8", "224.0.0.0/3", "::/8", "ff00::/8")  # no client has these
FIGURES = ("requests", "first_seen", "last_seen")

conduct = pl.col("_conduct")
# For each hostile conduct: the requests that are evidence of it, and how much of that an address must have given.
HOSTILE = {
    "scanner": (SIGNS["scan"], pl.col("_path_key").n_unique() >= PROBES),
    "password guessing": (SIGNS["guess"], pl.sum("requests") >= GUESSES),
    "flood": (SIGNS["push"] & ~is_outside, pl.sum("requests") >= FLOOD),
}
is_evidence = pl.any_horizontal((conduct == reason) & sign for reason, (sign, _) in HOSTILE.items())
is_browser = ~pl.col("_is_declared_bot")
behaves = conduct.is_null() & pl.col("_delivered") & (is_browser | (pl.col("_bot_kind") == "search"))
is_welcome = behaves | (is_browser & SIGNS["asset"] & is_inside)
COLUMNS = ("ip", "peer_ip", "_is_shared", "_path_key", *is_evidence.meta.root_names(), *is_welcome.meta.root_names())


def blockable(partitions: Partitions, trusted: Networks, allowed: Networks) -> tuple[pl.DataFrame, int]:
    """The addresses with their `reason` and `FIGURES`, and how many more are known only from a header.

    A header counts if a `trusted` proxy sent it. The hits need `CHOSEN` and the `COLUMNS`.
    """
    chosen = Condition.of(pl.col(CHOSEN))
    where = (Condition.of(is_evidence), chosen, Condition.of(~pl.col("_is_shared")))
    evidence = measure_all(partitions, {"": Query(("ip", "peer_ip", "_conduct", "_path_key"), where=where)})[""]
    evidence = evidence.filter(~in_networks(evidence["ip"], (*allowed, *proxy_networks(()), *networks(NEVER))))
    is_believed = evidence["ip"].eq_missing(evidence["peer_ip"]) | in_networks(evidence["peer_ip"], trusted)
    is_believed |= evidence["peer_ip"].is_null() & bool(trusted)  # the log has only the header
    accused, proven = _reasons(evidence), _reasons(evidence.filter(is_believed))

    theirs = Condition.of(pl.col("ip").is_in(accused["ip"].implode()))
    queries = {
        "figures": Query(("ip",), FIGURES, (theirs, chosen)),
        "welcome": Query(("ip",), where=(theirs, Condition.of(is_welcome))),
    }
    found = measure_all(partitions, queries)
    accused, proven = (some.join(found["welcome"], on="ip", how="anti") for some in (accused, proven))
    listed = proven.join(found["figures"], on="ip").sort("requests", "ip", descending=[True, False])
    return listed, len(accused) - len(listed)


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
