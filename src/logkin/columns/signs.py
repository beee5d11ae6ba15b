"""What one hit shows of its client's conduct. `conduct/` adds these up, and makes the columns of the step `judge`."""

import polars as pl

from logkin.addresses.networks import is_proxy, proxy_networks
from logkin.base.text import only_where, patch
from logkin.columns.bots import REASON
from logkin.columns.column import ADDRESS_KEY, PATH_KEY, QUERY_KEY, SITE, Column, Rules, first_match
from logkin.columns.kinds import MEDIA, REVISION
from logkin.columns.parameters import IS_TAGGED
from logkin.columns.sources import SOURCES

CLIENT = ("host", "ip", ADDRESS_KEY, "user_agent", "day")
JETPACK_QUERY = "for=jetpack"
TARGETS = {
    "robots.txt": r"^/robots\.txt$",
    "icon": r"/(?:favicon|apple-touch-icon)[^/]*$",
    "login": r"/(?:xmlrpc\.php|wp-login\.php|log[_-]?in|sign[_-]?in)(?:\.php|/)?$",
    "front": r"^/(?:index\.html?)?$",
    "media": rf"\.(?:{'|'.join(MEDIA.split())})$",
    "script": r"\.(?:php[0-9]?|phtml|aspx?|ashx|jspx?|cgi|cfm|do|action)$",
}
TARGET = pl.Enum(list(TARGETS))
SPAM_WORDS = (
    r"(?:^|[.-])(?:seo|semalt|darodar|backlinks?|casino|porno?|xxx|viagra|cialis|pills|payday|spam[a-z]*|buttons"
    r"|(?:free|buy|cheap|get|web|more)-?traffic|make-?money|get-?rich)[0-9]*[.-]"
)
# What a referrer is. A `known` one is a social site or an assistant, and `unlogged` is for a log without referrers.
ORIGIN = pl.Enum(["none", "unlogged", "address", "own", "search", "known", "unknown", "spam"])
IS_SEARCHED = pl.col("_referrer_name").is_in(list(SOURCES["search"]))


def _target(hits: pl.DataFrame, _: Rules) -> pl.Series:
    paths = hits["_lower_path"]

    def named(some: pl.Series) -> pl.Series:
        return pl.select(first_match(pl.lit(some), TARGETS)).to_series()

    targets = only_where(paths, paths.str.contains("|".join(TARGETS.values())), named).cast(TARGET)
    # Jetpack's servers call a WordPress site through this door all day.
    is_jetpack = hits["query"].str.starts_with(JETPACK_QUERY).fill_null(False)
    return targets.set(is_jetpack, None) if is_jetpack.any() else targets


def _outside_origin(hits: pl.DataFrame, _: Rules) -> pl.Expr:
    """A private address is as likely a colleague's page as the server."""
    domain, is_own = pl.col("referrer_domain"), hits["_is_own_address"]
    is_public = patch(is_own, is_own, lambda _: ~is_proxy(hits["referrer_domain"].filter(is_own), proxy_networks(())))
    return (
        pl.when(domain.is_null())
        .then(pl.lit("none"))
        .when(is_public)
        .then(pl.lit("address"))
        .when(IS_SEARCHED)
        .then(pl.lit("search"))
        .when(pl.col("_referrer_name").is_not_null())
        .then(pl.lit("known"))
        .when(domain.str.contains(SPAM_WORDS))
        .then(pl.lit("spam"))
        .otherwise(pl.lit("unknown"))
    )


def _origin(*_: object) -> pl.Expr:
    return (
        pl.when(~pl.col("_logs_referrer"))
        .then(pl.lit("unlogged", ORIGIN))
        .when("_is_internal")
        .then(pl.lit("own", ORIGIN))
        .otherwise("_outside_origin")
    )


def _looks_masked(*_: object) -> pl.Expr:
    address = pl.col("ip")
    is_network = (address.str.ends_with(".0") | address.str.ends_with("::")) & pl.col(ADDRESS_KEY).is_null()
    return is_network & ~pl.col("_hides_client")


def _is_shared(_: pl.DataFrame, rules: Rules) -> pl.Expr:
    """Whether an address may stand for many clients."""
    is_masked = pl.col("_looks_masked") & rules.holds_for_site(lambda site: site.has_masked_addresses)
    return pl.col("_is_relayed") | is_masked


def _is_relayed(_: pl.DataFrame, rules: Rules) -> pl.Expr:
    """Whether an address is a proxy's, or that of the site's own balancer."""
    is_in_cloud = pl.col("_network_kind").eq_missing("cloud")
    return pl.col("_hides_client") | (is_in_cloud & rules.holds_for_site(lambda site: site.has_balancer))


def _has_query(*_: object) -> pl.Expr:
    return pl.col("query").is_not_null() | pl.col(QUERY_KEY).is_not_null()


def _path_key(*_: object) -> pl.Expr:
    return pl.col("path").hash() ^ pl.col(PATH_KEY).fill_null(0).cast(pl.UInt64) * 2**32


def _url_key(*_: object) -> pl.Expr:
    """The two hashes have different seeds, so that a path and a query cannot change places."""
    return pl.col("_path_key") ^ pl.col("query").hash(seed=1) ^ pl.col(QUERY_KEY).fill_null(0).cast(pl.UInt64)


OF_REQUEST = (
    "_first_kind",
    "_users_kind",
    "_target",
    "_path_key",
    "_url_key",
    "_has_url",
    "_has_query",
    "_is_tagged",
    "_is_post",
    "_is_preflight",
)
OF_ANSWER = ("time", "_minute", "status", "bytes", "_succeeded", "_delivered")
OF_SENDER = ("_origin", "_referrer_site", "_is_shared", "_network_kind", "_agent_is_bot", "_is_declared_bot")
OF_BROWSER = ("_make", "_release")
JUDGED_BY = (SITE, *CLIENT, *OF_REQUEST, *OF_ANSWER, *OF_SENDER, *OF_BROWSER, "_is_malformed", "_is_player")
# The signs of conduct, a verdict, a kind and a page view are all made from these.
FEW_VALUED = (
    "_is_post",
    "_is_get",
    "_is_preflight",
    "status",
    "_succeeded",
    "_delivered",
    "_first_kind",
    "_target",
    "_has_query",
    "_is_tagged",
    "_origin",
    "_is_declared_bot",
    "_is_player",
    "logs_agent",
)
COLUMNS = (
    Column("_is_post", pl.Boolean, "", ("method",), lambda *_: pl.col("method") == "POST"),
    Column("_is_preflight", pl.Boolean, "", ("method",), lambda *_: pl.col("method") == "OPTIONS"),
    Column("_target", TARGET, "", ("_lower_path", "query"), _target),
    # These tell paths and URLs apart, where their text would be carried to disk and back for nothing.
    Column("_path_key", pl.UInt64, "", ("path", PATH_KEY), _path_key),
    Column("_url_key", pl.UInt64, "", ("_path_key", "query", QUERY_KEY), _url_key),
    Column("_has_url", pl.Boolean, "", ("url",), lambda *_: pl.col("url").is_not_null()),
    Column("_has_query", pl.Boolean, "", ("query", QUERY_KEY), _has_query),
    Column(
        "_is_tagged", pl.Boolean, "", ("query",), lambda *_: pl.col("query").str.contains(IS_TAGGED).fill_null(False)
    ),
    Column("_outside_origin", ORIGIN, "", ("referrer_domain", "_referrer_name", "_is_own_address"), _outside_origin),
    Column("_origin", ORIGIN, "", ("_outside_origin", "_is_internal", "_logs_referrer"), _origin),
    Column(
        "_is_referred",  # or may have been, in a log without referrers
        pl.Boolean,
        "",
        ("referrer_domain", "_logs_referrer"),
        lambda *_: pl.col("referrer_domain").is_not_null() | ~pl.col("_logs_referrer"),
    ),
    Column("_is_searched", pl.Boolean, "", ("_referrer_name",), lambda *_: IS_SEARCHED),
    Column("_hides_client", pl.Boolean, "", ("ip", "is_proxy"), lambda *_: pl.col("is_proxy") | pl.col("ip").is_null()),
    Column("_looks_masked", pl.Boolean, "", ("ip", ADDRESS_KEY, "_hides_client"), _looks_masked),
    Column("_is_relayed", pl.Boolean, "", ("_hides_client", "_network_kind", SITE), _is_relayed),
    Column("_is_shared", pl.Boolean, "", ("_is_relayed", "_looks_masked", SITE), _is_shared),
    Column("_conduct", REASON, "", JUDGED_BY, step="judge"),  # the rule that fired for the hit's client, if any
    Column("_revision", REVISION, "", JUDGED_BY, step="judge"),
)
