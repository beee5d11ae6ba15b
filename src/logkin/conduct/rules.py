"""The rules about conduct. docs/bots.md has them in words.

Each is a condition on a client's `FACTS`, and on these:

- `is_bare`: it loaded no asset, or one in a hundred requests at most.
- `has_assets`: the readers of its host do load them.
- `_bot_kind`: what its agent says that it is. Null for a browser.
- `agents`: how many browsers its address had that day.
- `is_in_swarm`: its browser is one of a swarm's.

Only `suspects` get facts, so a rule that fires for others must widen that test.
"""

import numpy as np
import polars as pl

from logkin.columns.bots import REASON
from logkin.conduct.facts import SECOND
from logkin.hits.arrays import Flags, tally
from logkin.kernels.declare import Numbers

FLOOD, LOGINS, PROBES = 100, 20, 3  # the fewest requests, attempts and paths that are hostile
FAST_FLOOD = 300  # requests a minute, which no assets excuse
FEWEST_AGENTS = 5

fact = pl.col
is_bare, has_assets = fact("is_bare"), fact("has_assets")
is_alone = ~fact("_is_shared")  # a rule that adds up what an address did needs this
is_crawler = (~fact("_bot_kind").is_in(["script", "scanner"])).fill_null(False)
is_errand = fact("_bot_kind").is_in(["preview", "feed", "monitor", "AI crawler"]).fill_null(False)  # anyone can send it
follows_no_link = fact("from_site") == 0
browses = (fact("linked_pages") > 0) & (fact("linked_pages") < fact("pages")) & (fact("page_urls") > 1)


def suspects(is_bare: Flags, has_probed_or_missed: Flags, requests: Numbers) -> Flags:
    return is_bare | has_probed_or_missed | (requests >= FAST_FLOOD)


def _share(name: str) -> pl.Expr:
    return fact(name) / fact("requests")


def _two_of(*signs: pl.Expr) -> pl.Expr:
    return pl.sum_horizontal(signs) >= 2


def _scans() -> pl.Expr:
    probes, scans = fact("probe_paths"), _share("probes") + _share("misses")
    fewest = pl.when("_is_declared_bot").then(PROBES).otherwise(5)  # a program has no bookmarks
    guesses = (probes >= PROBES) | (probes + fact("missed_scripts") >= fewest) | (fact("missed_paths") >= 8)
    only_probes = has_assets & ((_share("probes") == 1) | (is_bare & (probes >= 2) & (_share("probes") > 0.5)))
    # One that also reads the site may have dead bookmarks, so it takes far more.
    many = (fact("any_probe_paths") + fact("missed_paths") >= 20) & (_share("from_site") < 0.25)
    is_plain = (guesses & (scans >= 0.25)) | (fact("any_probe_paths") >= 5)  # a referrer may be forged
    by_others = (follows_no_link & (is_plain | only_probes)) | many
    by_crawlers = ~is_errand & (probes >= PROBES) & (_share("probes") > 0.5)  # they follow dead links
    return pl.when(is_crawler).then(by_crawlers).otherwise(by_others)


def _floods() -> pl.Expr:
    requests, rate = fact("flood_requests"), fact("flood_a_minute")
    is_fast = pl.when(is_crawler).then(rate >= 600).when(is_bare).then(rate >= 60).otherwise(rate >= FAST_FLOOD)
    return (requests >= FLOOD) & (requests / 10 >= fact("flood_paths")) & is_fast


def _scrapes() -> pl.Expr:
    urls, is_fast = fact("page_urls"), fact("pages_a_minute") >= 20
    is_unlinked = (fact("referred") == 0) | (has_assets & follows_no_link & (fact("unlogged") == 0))
    return (
        is_bare
        & (urls >= pl.when(is_fast).then(20).otherwise(30))
        & _two_of(has_assets, is_unlinked, is_fast, urls >= 200)
    )


def _spams() -> pl.Expr:
    spam, visits = fact("from_spammers"), fact("from_strangers")
    by_name = (spam == fact("pages")) & (spam >= pl.when(has_assets).then(1).otherwise(3))
    by_number = (fact("strangers") >= 4) | (has_assets & (visits >= 5) & (visits / 3 >= fact("page_urls")))
    return is_bare & follows_no_link & (by_name | (by_number & is_alone))


# The first that fits gives the reason.
RULES = {
    "scanner": (is_alone & _scans()) | (is_bare & has_assets & (_share("by_address") == 1) & ~is_crawler),
    "password guessing": is_alone & is_bare & (fact("logins") >= LOGINS),
    "flood": is_alone & _floods(),
    "clockwork": is_alone & is_bare & fact("is_regular"),
    "robots.txt": is_alone & is_bare & (fact("robots_txt") > 0) & (follows_no_link | (has_assets & ~browses)),
    "scraper": is_alone & _scrapes(),
    "referrer spam": _spams(),
    "changing agent": is_alone & fact("is_changing"),
    "malformed agent": is_bare & fact("is_in_swarm") & fact("_is_malformed"),
    "outdated agent": is_bare & fact("is_in_swarm") & ~browses,
}
# A client that keeps changing its agent is one client, so these facts count for all its agents together.
ADDED_UP = ("requests", "probes", "probe_paths", "misses", "missed_paths", "missed_scripts", "logins")


def verdicts(facts: pl.DataFrame) -> pl.Series:
    """For each client the rule that fires, or null. Clients of one address and day have the same `address`."""
    is_changing = _keeps_changing(facts)
    facts, rows = facts.with_columns(is_changing=is_changing), np.flatnonzero(is_changing)
    if len(rows):
        sums = facts[rows].select(pl.col(ADDED_UP).sum().over("address"))
        facts = facts.with_columns(facts[values.name].clone().scatter(rows, values) for values in sums)
    reasons = (pl.when(rule).then(pl.lit(reason, REASON)) for reason, rule in RULES.items())
    return facts.select(pl.coalesce(reasons)).to_series()


def _keeps_changing(facts: pl.DataFrame) -> Flags:
    """An address with many bare browsers that came from nowhere, and few others. An office's come slowly."""
    is_blank = facts.select(is_bare & (fact("referred") == 0) & ~fact("_is_declared_bot")).to_series().to_numpy()
    address = facts["address"].to_numpy()
    rows = np.flatnonzero(is_blank & (tally(address, int(address.max()) + 1, is_blank)[address] >= FEWEST_AGENTS))
    blanks, start = pl.len(), fact("first_time")
    is_quick = start.max() - start.min() <= blanks.cast(pl.Int64) * 30 * SECOND
    are_many = blanks >= pl.when(has_assets).then(10).otherwise(20)
    test = (blanks >= 0.8 * fact("agents")) & _two_of(has_assets, is_quick, are_many)
    is_changing = np.zeros(len(facts), np.bool_)
    is_changing[rows] = facts[rows].select(test.over("address")).to_series().to_numpy()
    return is_changing
