"""The verdicts on the clients of a partition, which holds all hits of its addresses' days."""

import numpy as np
import polars as pl

from logkin.base.threads import both
from logkin.columns import derive
from logkin.columns.bots import REASON
from logkin.columns.column import ADDRESS_KEY, SITE, Rules
from logkin.columns.kinds import REVISION, REVISIONS
from logkin.conduct.facts import COUNTED, facts_of, signs_of
from logkin.conduct.habits import BROWSER, Habits
from logkin.conduct.rules import suspects, verdicts
from logkin.hits import Coded, Hits
from logkin.hits.arrays import Flags, fold, gather, gather_flags, rows_where, tally, zero_codes
from logkin.hits.groups import Groups, group, places_in
from logkin.kernels.declare import Codes

SMALL_ANSWER = 500  # bytes
OF_CLIENTS = (SITE, *BROWSER, "ip", ADDRESS_KEY, "day", "user_agent", "_agent_is_bot", "_is_declared_bot", "_is_shared")


def judge(hits: Hits, clients: Groups, habits: Habits, rules: Rules, *, of_declared_bots: bool) -> dict[str, Coded]:
    """The columns `_conduct` and `_revision`. Every key of `clients` must have a row.

    A declared bot is a bot anyway. Without `of_declared_bots`, it is judged only if it may have guessed scripts.
    """
    if not len(hits):
        return {"_conduct": Coded(pl.Series(dtype=REASON)), "_revision": _revision(hits, {})}
    revised = {"empty connection": _empty_connections(hits)}
    signs = signs_of(hits.with_columns({"_revision": _revision(hits, revised)}))
    scripts = rows_where(signs["is_missing_script"].flags())

    # These have an item for each client.
    about = hits.select(OF_CLIENTS).take(clients.examples)
    is_bare = tally(clients.keys, clients.size, signs["is_asset"].flags()) * 100 <= clients.counts
    has_failed = _having(clients, rows_where(signs["is_any_probe"].flags() | signs["is_miss"].flags()))
    matters = ~about["_is_declared_bot"].flags() | _having(clients, scripts) | of_declared_bots
    judged = rows_where(matters & suspects(is_bare, has_failed, clients.counts))
    reasons = pl.Series(dtype=REASON).clear(clients.size)

    def facts() -> pl.DataFrame:
        rows, groups = clients.only(judged)
        return facts_of(signs.with_columns(hits.select(COUNTED).columns).take(rows), groups)

    if len(judged):
        found = both(facts, lambda: _circumstances(about, judged, habits, rules), len(hits))
        known = pl.concat(found, how="horizontal").with_columns(is_bare=is_bare[judged])
        reasons = reasons.scatter(judged, verdicts(known))
    conduct = Coded(reasons, clients.keys)
    revised["guessed script"] = _kept(scripts, conduct.take(scripts).series() == "scanner")
    revised["background call"] = _background_calls(hits, clients, signs)
    return {"_conduct": conduct, "_revision": _revision(hits, revised)}


def _kept(rows: Codes, are_kept: pl.Series) -> Codes:
    return gather(rows, rows_where(Coded(are_kept).flags()))


def _having(clients: Groups, rows: Codes) -> Flags:
    """Which clients have one of these rows."""
    has_row = np.zeros(clients.size, np.bool_)
    has_row[gather(clients.keys, rows)] = True
    return has_row


def _circumstances(about: Hits, judged: Codes, habits: Habits, rules: Rules) -> pl.DataFrame:
    """What the rules need to know of the judged clients, beside what they did. `about` has a row for every client."""
    addresses = group(about.select(["host", "ip", ADDRESS_KEY, "day"]).columns.values(), len(about))
    agents = tally(addresses.keys, addresses.size, ~about["_is_declared_bot"].flags())
    address, about = gather(addresses.keys, judged), about.take(judged).trimmed()
    own = derive(about, ["_bot_kind"], rules).select(["_bot_kind", "_is_declared_bot", "_is_shared", "_is_malformed"])
    return own.frame().with_columns(
        address=address,
        agents=agents[address],
        has_assets=_is_among(habits.hosts_with_assets, about),
        is_in_swarm=_is_among(habits.swarms, about),
    )


def _is_among(rows: pl.DataFrame, hits: Hits) -> Flags:
    return places_in(rows, hits).map(pl.Series.is_not_null).flags() if len(rows) else np.zeros(len(hits), np.bool_)


def _empty_connections(hits: Hits) -> Codes:
    """Browsers connect in advance. An unused connection times out, or is closed without an answer."""
    rows = rows_where(~hits["_has_url"].flags())
    found = hits.select(["_first_kind", "status", "bytes"]).take(rows).frame()
    is_empty = pl.col("_first_kind").is_not_null() & ((pl.col("status") == 408) | (pl.col("bytes") == 0))
    return _kept(rows, found.select(is_empty).to_series())


def _background_calls(hits: Hits, clients: Groups, signs: Hits) -> Codes:
    """Calls with a query, from the site, whose answer is tiny beside the page that the client got at the same path."""

    def sizes(rows: Codes) -> pl.Series:
        return hits["bytes"].take(rows).series()

    calls = rows_where(signs["may_be_call"].flags())
    calls = _kept(calls, sizes(calls) < SMALL_ANSWER)
    if not len(calls):
        return calls
    pages = rows_where(gather_flags(_having(clients, calls), clients.keys) & signs["is_page"].flags())
    same = Hits({"client": clients.column(), "path": hits["_path_key"]}, len(hits)).take(pages).trimmed()
    paths = group(same.columns.values(), len(pages))
    largest = fold(paths.keys, paths.size, sizes(pages).fill_null(0).to_numpy(), "max")
    return _kept(calls, sizes(calls) * 10 < pl.Series(largest[paths.keys[np.searchsorted(pages, calls)]]))


def _revision(hits: Hits, revised: dict[str, Codes]) -> Coded:
    """The column for these rows' revisions. What --kind says stands."""
    if not any(map(len, revised.values())):
        return Coded.constant(pl.Series([None], dtype=REVISION), len(hits))
    codes = zero_codes(len(hits))
    for name, rows in revised.items():
        codes[_kept(rows, hits["_users_kind"].take(rows).series().is_null())] = 1 + list(REVISIONS).index(name)
    return Coded(pl.Series([None, *REVISIONS], dtype=REVISION), codes, is_distinct=True)
