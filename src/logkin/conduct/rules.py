"""The signs that a client with a browser's agent is a bot, and their points. docs/bot-rules.md has them in words.

Each is a condition on a client's `FACTS`, on its host's row of `Habits`, and on these:

- `is_bare`: it loaded no asset, or one in a hundred requests at most.
- `has_calls`: some of its requests were calls by a page's script.
- `is_after_midnight`: it began so early that its visit may have begun the day before.
- `asks_by_address`: its Host header was the server's address.
- `_bot_kind`: what its agent says that it is. Null for a browser.
- `agents`: how many browsers its address had that day.

`judge` gathers facts only for the clients that could get enough points. A new sign may have to widen `_are_odd`.
"""

import numpy as np
import polars as pl

from logkin.columns.bots import REASON
from logkin.conduct.facts import SECOND
from logkin.hits.arrays import Flags, tally

FLOOD, LOGINS, PROBES = 100, 20, 3  # the fewest requests, attempts and paths that are hostile
FAST_FLOOD = 300  # requests a minute, which no assets excuse
FEWEST_AGENTS = 5
ENOUGH = 4  # points that make a bot
ANCIENT, OUTDATED, BEHIND = 72, 36, 6  # months before the readers' browsers

fact = pl.col
is_bare, has_assets = fact("is_bare"), fact("has_assets")
has_pages, network = fact("pages") > 0, fact("_network_kind")
is_alone = ~fact("_is_shared")  # a rule that adds up what an address did needs this
is_in_cloud = is_alone & network.eq_missing("cloud")
is_crawler = (~fact("_bot_kind").is_in(["script", "scanner"])).fill_null(False)
is_errand = fact("_bot_kind").is_in(["preview", "feed", "monitor", "AI crawler"]).fill_null(False)  # anyone can send it
follows_no_link = fact("from_site") == 0
reads_after_search = (fact("from_search") > 0) & (~is_bare | (fact("from_site") > 0))
takes_files = (fact("files") > 0) & (fact("referred") == 0)
has_arrived = (fact("linked_pages") < fact("pages")) & (fact("page_urls") > 1)
browses = (fact("linked_pages") > 0) & (has_arrived | fact("is_after_midnight"))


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
    has_no_links = (fact("referred") == 0) | (has_assets & follows_no_link & (fact("unlogged") == 0))
    return (
        is_bare
        & (urls >= pl.when(is_fast).then(20).otherwise(30))
        & _two_of(has_assets, has_no_links, is_fast, urls >= 200)
    )


def _spams() -> pl.Expr:
    spam, visits = fact("from_spammers"), fact("from_strangers")
    by_name = (spam == fact("pages")) & (spam >= pl.when(has_assets).then(1).otherwise(3))
    by_number = (fact("strangers") >= 4) | (has_assets & (visits >= 5) & (visits / 3 >= fact("page_urls")))
    return is_bare & follows_no_link & (by_name | (by_number & is_alone))


def _if(condition: pl.Expr, points: int | pl.Expr) -> pl.Expr:
    return pl.when(condition).then(points).otherwise(0)


def _without_assets() -> pl.Expr:
    """Others share a proxy's or a VPN's address, and a CDN keeps the assets, so being bare there says little."""
    is_passed_on = ~is_alone | network.is_in(["CDN", "VPN"]).fill_null(False)
    is_like_browser = browses | (fact("like_browser") > 0) | fact("has_calls")
    points = pl.min_horizontal("bare_points", pl.when(is_passed_on).then(1))
    return _if(is_bare & has_pages & ~is_like_browser, points)


def _guesses_passwords() -> pl.Expr:
    """A browser sends a form with the referrer of its page."""
    is_blind = (fact("logins") == fact("requests")) & (fact("referred") == 0)
    return pl.when(is_alone & is_bare & (fact("logins") >= LOGINS)).then(ENOUGH).otherwise(_if(is_blind, 3))


def _outdated() -> pl.Expr:
    age = fact("usual_release") - fact("_release")
    is_behind = (age >= BEHIND) & fact("_make").str.starts_with("Blink")  # Safari and Firefox ESR lag for people too
    points = pl.when(age >= ANCIENT).then(3).when(age >= OUTDATED).then(ODD_AGENT_POINTS).when(is_behind).then(1)
    return _if(~browses & (fact("from_search") == 0), points.otherwise(0))


def _is_by_address() -> pl.Expr:
    """Where a site has no name, its address is its own referrer, and no sign."""
    by_referrers = has_assets & (fact("by_address") > 0) & (fact("by_address") == fact("referred"))
    return (by_referrers | fact("asks_by_address")) & ~is_crawler


ODD_AGENT_POINTS = pl.when(is_bare).then(3).otherwise(2)
# Each sign by its `bot_reason`. Of those with the most points, the first gives the reason.
SIGNS = {
    "scanner": pl.max_horizontal(_if(is_alone & _scans(), ENOUGH), _if(_is_by_address(), 3)),
    "password guessing": _guesses_passwords(),
    "flood": _if(is_alone & _floods(), ENOUGH),
    "clockwork": _if(is_alone & is_bare & fact("is_regular"), ENOUGH),
    "robots.txt": _if(is_alone & is_bare & (fact("robots_txt") > 0) & ~browses, ENOUGH),
    "scraper": _if(is_alone & _scrapes(), ENOUGH),
    "referrer spam": _if(_spams(), ENOUGH),
    "prefetch": _if(is_bare & (network == "Google") & (_share("from_search") == 1) & has_pages, ENOUGH),
    "changing agent": _if(is_alone & fact("is_changing"), 2 + (fact("agents") >= 2 * FEWEST_AGENTS)),
    "malformed agent": _if(fact("_is_malformed"), ODD_AGENT_POINTS),
    "outdated agent": _outdated(),
    "cloud": _if(is_in_cloud & (has_pages | takes_files) & ~reads_after_search, fact("cloud_points")),
    "no assets": _without_assets(),
}
# How a client came adds to the signs, and is no reason by itself.
# A link to a file, or in an email or an ad, often sends no referrer. Scanners of email follow those links from clouds.
may_be_linked = (fact("files") + fact("tagged") > 0) & ~is_in_cloud
is_unlinked = ~browses & (fact("from_outside") + fact("unlogged") == 0) & ~may_be_linked
leaves_at_once = has_assets & is_bare & (fact("front_pages") == fact("requests")) & (fact("requests") <= 3)
ARRIVAL = _if(is_unlinked, 1 + leaves_at_once) - _if(fact("from_known") > 0, 1)
# A client that keeps changing its agent is one client, so these facts count for all its agents together.
ADDED_UP = ("requests", "probes", "probe_paths", "misses", "missed_paths", "missed_scripts", "logins")


def verdicts(facts: pl.DataFrame) -> pl.Series:
    """Each bot's strongest sign, and null for a person. Clients of one address and day have the same `address`."""
    is_changing = _keeps_changing(facts)
    facts, rows = facts.with_columns(is_changing=is_changing), np.flatnonzero(is_changing)
    if len(rows):
        sums = facts[rows].select(pl.col(ADDED_UP).sum().over("address"))
        facts = facts.with_columns(facts[values.name].clone().scatter(rows, values) for values in sums)
    points = facts.select(**SIGNS).select(pl.all().cast(pl.Int8))
    most, total = points.max_horizontal(), points.sum_horizontal() + facts.select(ARRIVAL).to_series()
    reasons = (pl.when(pl.col(reason) == most).then(pl.lit(reason, REASON)) for reason in SIGNS)
    return points.select(pl.when((most >= ENOUGH) | (total >= ENOUGH)).then(pl.coalesce(reasons))).to_series()


def _keeps_changing(facts: pl.DataFrame) -> Flags:
    """An address with many bare browsers that came from nowhere, and few others. An office's come slowly."""
    blank = is_bare & (fact("referred") == 0) & ~fact("_is_declared_bot") & network.ne_missing("VPN")
    is_blank = facts.select(blank).to_series().to_numpy()
    address = facts["address"].to_numpy()
    rows = np.flatnonzero(is_blank & (tally(address, int(address.max()) + 1, is_blank)[address] >= FEWEST_AGENTS))
    blanks, start = pl.len(), fact("first_time")
    is_quick = start.max() - start.min() <= blanks.cast(pl.Int64) * 30 * SECOND
    test = (blanks >= 0.8 * fact("agents")) & (is_quick | (blanks >= 2 * FEWEST_AGENTS))
    is_changing = np.zeros(len(facts), np.bool_)
    is_changing[rows] = facts[rows].select(test.over("address")).to_series().to_numpy()
    return is_changing
