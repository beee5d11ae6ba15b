"""The verdicts on the clients of a partition, which holds all hits of its addresses' days."""

import polars as pl

from logkin.addresses.networks import is_address, is_proxy, proxy_networks
from logkin.base.threads import both
from logkin.columns import derive
from logkin.columns.bots import REASON
from logkin.columns.column import ADDRESS_KEY, SITE, Rules
from logkin.columns.kinds import REVISION, REVISIONS
from logkin.columns.signs import CLIENT, OF_BROWSER
from logkin.conduct.calls import background_calls
from logkin.conduct.facts import COUNTED, facts_of, signs_of
from logkin.conduct.habits import MOST_POINTS, Habits
from logkin.conduct.rules import FAST_FLOOD, OUTDATED, verdicts
from logkin.hits import Coded, Hits
from logkin.hits.arrays import Flags, gather, rows_where, tally, zero_codes
from logkin.hits.groups import Groups, group, per_value
from logkin.kernels.declare import Codes
from logkin.metrics.visits import VISIT_GAP
from logkin.times.zones import DAY, INSTANT

CIRCUMSTANCES = ("_is_declared_bot", "_is_shared", "_network_kind", *OF_BROWSER, "_is_malformed")
OF_CLIENTS = (SITE, *CLIENT, "_agent_is_bot", "_is_player", *CIRCUMSTANCES)


def judge(hits: Hits, clients: Groups, habits: Habits, rules: Rules, *, of_declared_bots: bool) -> dict[str, Coded]:
    """The columns `_conduct` and `_revision`. Every key of `clients` must have a row.

    A declared bot is a bot anyway. Without `of_declared_bots`, only a player or a guesser of scripts is judged.
    """
    if not len(hits):
        return {"_conduct": Coded(pl.Series(dtype=REASON)), "_revision": _revision(hits, {})}
    revised = {"empty connection": _empty_connections(hits)}
    signs = signs_of(hits.with_columns({"_revision": _revision(hits, revised)}))
    scripts = rows_where(signs["is_missing_script"].flags())
    is_bare = tally(clients.keys, clients.size, signs["is_asset"].flags()) * 100 <= clients.counts

    def judged_and_known() -> tuple[Codes, pl.DataFrame | None]:
        about = hits.select(OF_CLIENTS).take(clients.examples)  # a row for each client
        matters = ~about["_is_declared_bot"].flags() | about["_is_player"].flags() | clients.with_any_of(scripts)
        judged = rows_where((matters | of_declared_bots) & (is_bare | _are_odd(about, clients, signs, habits, rules)))
        if not len(judged):
            return judged, None
        rows, groups = clients.only(judged)
        facts = facts_of(signs.with_columns(hits.select(COUNTED).columns).take(rows), groups)
        return judged, facts.hstack(_circumstances(about, judged, habits, rules))

    found, calls = both(judged_and_known, lambda: background_calls(hits, clients, signs), len(hits))
    (judged, known), reasons = found, pl.Series(dtype=REASON).clear(clients.size)
    if known is not None:
        time_of_day = rules.zone.clock(pl.col("first_time").cast(INSTANT)).to_physical() % DAY
        known = known.with_columns(
            is_bare=is_bare[judged],
            has_calls=clients.with_any_of(calls)[judged],
            is_after_midnight=time_of_day < VISIT_GAP,
        )
        reasons = reasons.scatter(judged, verdicts(known))
    conduct = Coded(reasons, clients.keys)
    revised["guessed script"] = _kept(scripts, conduct.take(scripts).series() == "scanner")
    revised["background call"] = calls
    return {"_conduct": conduct, "_revision": _revision(hits, revised)}


def _are_odd(about: Hits, clients: Groups, signs: Hits, habits: Habits, rules: Rules) -> Flags:
    """Which clients could get enough points although they load assets."""

    def having(*names: str) -> Flags:
        either = per_value(signs.select(names), lambda values: values.select(either=pl.any_horizontal(names)))
        return clients.with_any_of(rows_where(either["either"].flags()))

    is_in_cloud = about["_network_kind"].map(lambda kinds: kinds == "cloud").flags() & ~having("is_from_search")
    newest = habits.hosts.select(pl.max("usual_release").fill_null(0)).item()
    has_odd_agent = about["_is_malformed"].flags() | about["_release"].map(lambda one: one <= newest - OUTDATED).flags()
    scans = having("is_any_probe", "is_miss", "is_by_address") | _asks_by_address(about, rules)
    is_odd: Flags = is_in_cloud | has_odd_agent | scans | (clients.counts >= FAST_FLOOD)
    return is_odd


def _kept(rows: Codes, are_kept: pl.Series) -> Codes:
    return gather(rows, rows_where(Coded(are_kept).flags()))


def _asks_by_address(about: Hits, rules: Rules) -> Flags:
    """Which clients asked for a public address as the host, on a site that has a name."""
    is_public = about["host"].map(lambda hosts: is_address(hosts) & ~is_proxy(hosts, proxy_networks(())))
    has_name = about[SITE].map(pl.Series([site.has_name for site in rules.sites]).gather)
    return is_public.flags() & has_name.flags()


def _circumstances(about: Hits, judged: Codes, habits: Habits, rules: Rules) -> pl.DataFrame:
    """What the rules need to know of the judged clients, beside what they did. `about` has a row for every client."""
    addresses = group(about.select(["host", "ip", ADDRESS_KEY, "day"]).columns.values(), len(about))
    agents = tally(addresses.keys, addresses.size, ~about["_is_declared_bot"].flags())
    address, about = gather(addresses.keys, judged), about.take(judged).trimmed()
    own = derive(about, ["_bot_kind"], rules).select([SITE, "host", "_bot_kind", *CIRCUMSTANCES]).frame()
    own = own.join(habits.hosts, on=[SITE, "host"], how="left", nulls_equal=True, maintain_order="left")
    return own.with_columns(
        pl.col("has_assets").fill_null(False),
        pl.col("bare_points").fill_null(0),
        pl.col("cloud_points").fill_null(MOST_POINTS),
        address=address,
        agents=agents[address],
        asks_by_address=_asks_by_address(about, rules),
    )


def _empty_connections(hits: Hits) -> Codes:
    """Browsers connect in advance. An unused connection times out, or is closed without an answer."""
    rows = rows_where(~hits["_has_url"].flags())
    found = hits.select(["_first_kind", "status", "bytes"]).take(rows).frame()
    is_empty = pl.col("_first_kind").is_not_null() & ((pl.col("status") == 408) | (pl.col("bytes") == 0))
    return _kept(rows, found.select(is_empty).to_series())


def _revision(hits: Hits, revised: dict[str, Codes]) -> Coded:
    """The column for these rows' revisions. What --kind says stands."""
    if not any(map(len, revised.values())):
        return Coded.constant(pl.Series([None], dtype=REVISION), len(hits))
    codes = zero_codes(len(hits))
    for name, rows in revised.items():
        codes[_kept(rows, hits["_users_kind"].take(rows).series().is_null())] = 1 + list(REVISIONS).index(name)
    return Coded(pl.Series([None, *REVISIONS], dtype=REVISION), codes, is_distinct=True)
