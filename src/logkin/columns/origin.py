"""Where a request came from: its referrer, its source and its channel."""

from typing import Any

import polars as pl

from logkin.addresses.networks import IPV4, is_address
from logkin.base.packages import package_file
from logkin.base.text import on_distinct, only_where, patch
from logkin.columns.column import SITE, Column, Rules
from logkin.columns.parameters import PAID_MEDIUM, TAGS, UNPAID_MEDIUM
from logkin.columns.request import host_of, without_host
from logkin.columns.sources import APPS, ASSISTANT_TAGS, CHANNELS, SOURCES, known_source

CHANNEL = pl.Enum(["direct", "search", "social", "AI assistant", "paid", "campaign", "referral", "internal"])
DIRECT = "Direct"
PAGE_NUMBER = "(?:p|page_id|cat|tid|topic|t|id)=[0-9]{1,7}"  # how blogs, forums and shops name a page in its query


def _public_suffixes(names: pl.Series, by_icann_only: bool) -> Any:
    """The list, with only the rules that can apply to these names. Reading all would slow a small job down."""
    from publicsuffixlist import PublicSuffixList

    text = package_file("publicsuffixlist", "public_suffix_list.dat").read_text("utf-8")
    rules = pl.Series((text.partition("===END ICANN")[0] if by_icann_only else text).split("\n"))
    names = names.str.to_lowercase().str.strip_suffix(".")
    if not names.str.contains("xn--|[^ -~]").any():  # such names have two spellings
        last_label, last_two = "[^.!]*$", r"(?:[^.!]*\.)?[^.!]*$"
        top = names.str.extract(last_label, 0).unique()
        endings = pl.concat([top, "*." + top, names.str.extract(last_two, 0)])
        rules = rules.filter(rules.str.extract(last_two, 0).is_in(endings.implode()))
    return PublicSuffixList(rules)


def registrable(hosts: pl.Series, *, by_icann_only: bool = False) -> pl.Series:
    """The domain that someone registered: example.co.uk for www.example.co.uk. An address stays as it is.

    With `by_icann_only`, a provider's customers have no domains of their own: ana.github.io is at github.io.
    """

    def domains(names: pl.Series) -> pl.Series:
        found = pl.Series(map(_public_suffixes(names, by_icann_only).privatesuffix, names), dtype=pl.String)
        return names.zip_with(is_address(names) | found.is_null(), found)

    return on_distinct(hosts, domains) if hosts.count() else hosts


def _referrer_path(hits: pl.DataFrame, _: Rules) -> pl.Series:
    def paths(urls: pl.Series) -> pl.Series:
        starts = urls.str.extract("^[^?#]*", 0)
        return without_host(patch(starts, ~starts.str.contains("(?i)^https?://"), _as_http))

    return only_where(hits["referrer"], host_of(hits["referrer"]).is_not_null(), paths)


def _referrer_page(*_: object) -> pl.Expr:
    query = pl.col("referrer").str.extract(r"^[^?#]*\?([^#]+)")
    number = "?" + query.str.extract(f"(?:^|&)({PAGE_NUMBER})(?:&|$)")
    rest = pl.when(query.is_not_null()).then(pl.lit("?…"))
    return pl.col("referrer_domain") + pl.col("referrer_path") + pl.coalesce(number, rest, pl.lit(""))


def _as_http(urls: pl.Series) -> pl.Series:
    return "http://" + urls.str.replace("^(?:[A-Za-z][A-Za-z0-9+.-]*:)?//", "")


def _is_bare_address(*_: object) -> pl.Expr:
    """A client that asks a server by its address, and is redirected, names that address. It is no other site."""
    return (
        pl.col("referrer")
        .str.contains(rf"^(?:https?://)?(?:{IPV4}|\[[0-9a-fA-F:.]+\])(?::[0-9]+)?/?$")
        .fill_null(False)
    )


def _is_own_address(_: pl.DataFrame, rules: Rules) -> pl.Expr:
    return pl.col("_is_bare_address") | rules.holds_for_site(
        lambda site: pl.col("referrer_domain").is_in(site.addresses)
    )


def _is_internal(_: pl.DataFrame, rules: Rules) -> pl.Expr:
    referring = pl.col("_referrer_site")
    is_on_own_host = (referring == pl.col("_host_site")).fill_null(False)
    return is_on_own_host | rules.holds_for_site(lambda site: referring.is_in(site.domains))


def _tag_name(hits: pl.DataFrame, _: Rules) -> pl.Series:
    """The known source that a `utm_source` names by its domain. An email address is no source."""

    def name(tags: pl.Series) -> pl.Series:
        tags = tags.str.to_lowercase().replace(ASSISTANT_TAGS)
        return only_where(tags, tags.str.contains(r"^[^@]*\.[^@]*$"), known_source)

    return only_where(hits["utm_source"], hits["utm_source"].is_not_null(), lambda tags: on_distinct(tags, name))


def _tag_channel(*_: object) -> pl.Expr:
    """Assistants tag their own links, as in utm_source=chatgpt.com. That is no campaign of the site's."""
    is_assistant = pl.col("_tag_name").is_in(list(SOURCES["AI assistant"]))
    is_tagged = pl.any_horizontal(pl.col("utm_source", "utm_medium", "utm_campaign").is_not_null())
    medium = pl.col("utm_medium")
    is_paid = pl.col("_is_ad_click") | (medium.str.contains(PAID_MEDIUM) & ~medium.str.contains(UNPAID_MEDIUM))
    channels = {"paid": is_paid, "AI assistant": is_assistant, "campaign": is_tagged}
    return pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in channels.items())


def _referrer_source(*_: object) -> pl.Expr:
    domain = pl.when(~pl.col("_is_own_address")).then(pl.col("referrer_domain").replace(APPS).str.strip_prefix("www."))
    return pl.col("_referrer_name").fill_null(domain)


def _referrer_channel(*_: object) -> pl.Expr:
    other = pl.when(pl.col("_referrer_source").is_null()).then(pl.lit("direct")).otherwise(pl.lit("referral"))
    return pl.col("_referrer_name").replace_strict(CHANNELS, default=None).fill_null(other)


def _channel(*_: object) -> pl.Expr:
    return (
        pl.when(~pl.col("_logs_referrer"))
        .then(pl.lit(None, CHANNEL))
        .when("_is_internal")
        .then(pl.lit("internal", CHANNEL))
        .otherwise(pl.coalesce("_tag_channel", "_referrer_channel"))
    )


def _source(*_: object) -> pl.Expr:
    return pl.when(~pl.col("_is_internal")).then(pl.coalesce("_tag_source", "_referrer_source"))


# What a referrer still tells when the scanner has dropped its path.
OF_REFERRERS_START = ("referrer_domain", "_is_bare_address")
COLUMNS = (
    Column(
        "referrer_domain",
        pl.String,
        "The referrer's host, in lower case and without a port.",
        ("referrer",),
        lambda hits, _: host_of(hits["referrer"]),
    ),
    Column(
        "referrer_path",
        pl.String,
        "The referrer's path, without its query.",
        ("referrer",),
        _referrer_path,
    ),
    Column(
        "referrer_page",
        pl.String,
        "The referrer's host and path. Of its query stays a page's number, as in `?p=12`, or else `?…`.",
        ("referrer", "referrer_domain", "referrer_path"),
        _referrer_page,
    ),
    Column(SITE, pl.UInt16, step="site"),
    Column(
        "_is_site_certain", pl.Boolean, "", (SITE,), lambda _, rules: rules.holds_for_site(lambda site: site.is_certain)
    ),
    Column("_referrer_site", pl.String, "", ("referrer_domain",), lambda hits, _: registrable(hits["referrer_domain"])),
    Column("_host_site", pl.String, "", ("host",), lambda hits, _: registrable(hits["host"])),
    Column("_is_internal", pl.Boolean, "", ("_referrer_site", "_host_site", SITE), _is_internal),
    Column(
        "_referrer_name", pl.String, "", ("referrer_domain",), lambda hits, _: known_source(hits["referrer_domain"])
    ),
    Column("_is_bare_address", pl.Boolean, "", ("referrer",), _is_bare_address),
    Column("_is_own_address", pl.Boolean, "", ("_is_bare_address", "referrer_domain", SITE), _is_own_address),
    Column("_referrer_channel", CHANNEL, "", ("_referrer_name", "_referrer_source"), _referrer_channel),
    Column(
        "_referrer_source", pl.String, "", ("_referrer_name", "referrer_domain", "_is_own_address"), _referrer_source
    ),
    Column("_tag_name", pl.String, "", ("utm_source",), _tag_name),
    Column("_tag_channel", CHANNEL, "", ("_tag_name", "_is_ad_click", *TAGS), _tag_channel),
    Column(
        "_tag_source", pl.String, "", ("_tag_name", "utm_source"), lambda *_: pl.coalesce("_tag_name", "utm_source")
    ),
    Column(
        "channel",
        CHANNEL,
        "direct, search, social, AI assistant, paid, campaign, referral or internal. Null if the log has no referrers.",
        ("_is_internal", "_tag_channel", "_referrer_channel", "_logs_referrer"),
        _channel,
    ),
    Column(
        "source",
        pl.String,
        "`utm_source`, else the referring site's name or domain. Null if direct or internal.",
        ("_is_internal", "_tag_source", "_referrer_source"),
        _source,
    ),
    Column(
        "_source_or_direct",
        pl.String,
        "",
        ("source", "_logs_referrer"),
        lambda *_: pl.col("source").fill_null(pl.when("_logs_referrer").then(pl.lit(DIRECT))),
    ),
)
