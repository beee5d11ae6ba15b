"""The rules about conduct. docs/bots.md has them in words.

Each is a condition on a client's `facts`, and on these:

- `is_bare`: it loaded no asset, or under one in a hundred requests.
- `has_assets`: the readers of its host do load them.
- `is_crawler`: its agent says that it is a crawler or a service. Those follow dead links, and fast.
- `is_blank`: it is a bare browser that no link of the site's led anywhere.
- `agents` and `blank_agents`: how many browsers its address had that day, and how many of them are blank.
- `is_in_swarm`: its browser is one of a swarm's.
"""

import polars as pl

from logkin.columns.bots import REASON

FLOOD, GUESSES, PROBES = 100, 20, 3  # the fewest requests, attempts and paths that are hostile

fact = pl.col
is_bare, has_assets, is_crawler = fact("is_bare"), fact("has_assets"), fact("is_crawler")
is_alone = ~fact("_is_shared")  # a rule that adds up what an address did needs this
is_changing = (
    fact("is_blank")
    & (fact("blank_agents") >= pl.when(has_assets).then(5).otherwise(30))
    & (fact("blank_agents") >= 0.8 * fact("agents"))
)


def _share(name: str) -> pl.Expr:
    return fact(name) / fact("requests")


def _scans() -> pl.Expr:
    is_no_reader = (fact("inside") == 0) | (_share("probe") > 0.5)
    fewest = pl.when(~has_assets).then(PROBES).when(_share("probe") < 1).then(2).otherwise(1)
    probes = ((fact("probe_paths") >= 5) & is_no_reader) | (
        (fact("probe_paths") >= fewest) & is_bare & (_share("probe") >= 0.25)
    )
    misses = ((fact("miss_paths") >= 8) | (fact("script_paths") >= PROBES)) & (_share("miss") > 1 / 3)
    only_probes = (fact("probe_paths") >= PROBES) & (_share("probe") > 0.5)
    return pl.when(is_crawler).then(only_probes).otherwise(probes | misses)


def _floods() -> pl.Expr:
    fastest = pl.when(is_crawler).then(600).when(is_bare).then(60).otherwise(300)
    return (fact("push") >= FLOOD) & (fact("push") >= 10 * fact("push_paths")) & (fact("push_peak") >= fastest)


def _scrapes() -> pl.Expr:
    signs = (has_assets, fact("referred") == 0, fact("page_peak") >= 20, fact("page_paths") >= 200)
    return is_bare & (fact("page_paths") >= 20) & (pl.sum_horizontal(signs) >= 2)


def _spams() -> pl.Expr:
    by_name = (fact("spam") >= pl.when(has_assets).then(1).otherwise(3)) & (fact("spam") == fact("page"))
    by_number = (fact("stranger_sites") >= 4) | (has_assets & (fact("stranger") >= 5))
    return is_bare & (fact("inside") == 0) & (by_name | (by_number & is_alone))


# The first that fits gives the reason.
RULES = {
    "scanner": (is_alone & _scans()) | (is_bare & has_assets & (_share("by_address") == 1) & ~is_crawler),
    "password guessing": is_alone & is_bare & (fact("guess") >= GUESSES),
    "flood": is_alone & _floods(),
    "clockwork": is_alone & is_bare & fact("is_regular"),
    "robots.txt": is_alone & is_bare & (fact("robots") > 0) & (has_assets | (fact("inside") == 0)),
    "scraper": is_alone & _scrapes(),
    "referrer spam": _spams(),
    "changing agent": is_alone & is_changing,
    "malformed agent": is_bare & fact("is_in_swarm") & fact("_is_malformed"),
    "outdated agent": is_bare & fact("is_in_swarm"),
}
# A client that keeps changing its agent is one client, so these facts count for all its agents together.
ADDED_UP = ("requests", "probe", "probe_paths", "miss", "miss_paths", "script_paths", "guess")


def verdicts(facts: pl.DataFrame) -> pl.Series:
    """For each client the rule that fires, or null. Clients of one address and day have the same `address`."""
    if facts.select(is_changing.any()).item():
        sums = {name: pl.sum(name).over("address", is_changing) for name in ADDED_UP}
        facts = facts.with_columns(
            pl.when(is_changing).then(whole).otherwise(name).alias(name) for name, whole in sums.items()
        )
    reasons = (pl.when(rule).then(pl.lit(reason, REASON)) for reason, rule in RULES.items())
    return facts.select(pl.coalesce(reasons)).to_series()
