"""What is taken out of the columns that others will see."""

from collections.abc import Iterable

import polars as pl

from logkin.addresses.networks import mask
from logkin.base.text import on_distinct, only_where, patch
from logkin.base.threads import for_each
from logkin.columns import COLUMNS, derive
from logkin.columns.column import Rules
from logkin.columns.kinds import CALL_QUERY, FEED_QUERY
from logkin.columns.masks import bare_urls, mask_text, without_parameters
from logkin.columns.masks.addresses import Setting
from logkin.columns.masks.emails import EMAIL
from logkin.columns.masks.tokens import TOKEN
from logkin.columns.origin import registrable
from logkin.columns.parameters import AD_CLICK, CLICK_IDS, TAGS
from logkin.columns.signs import JETPACK_QUERY
from logkin.hits import Coded, Hits
from logkin.parsing.schema import PARSED
from logkin.times.zones import UTC_ZONE

CLIENTS = ("ip", "peer_ip")
PATHS = ("path", "readable_path", "referrer_path", "entry_path", "exit_path", "previous_path", "next_path")
URLS = ("url", "referrer", "referrer_page", "route", *PATHS)
ENCODED = tuple(name for name in URLS if name != "readable_path")
HOSTS = ("host", "referrer_domain")
# What would end a value in a query, or be read as something else.
QUERY_ESCAPES = {character: f"%{ord(character):02X}" for character in "%&#+ \t\r\n"}


def hide(hits: Hits, names: Iterable[str], *, in_report: bool = False, keep_addresses: bool = False) -> Hits:
    """The hits with these columns masked.

    A format's own fields, search terms and clients' host names are emptied. `in_report`, a masked form of them stays.
    """

    def masked(name: str) -> Coded:
        is_dropped = name == "query" or (name == "remote_user" and not keep_addresses)
        if is_dropped or (not in_report and (name == "search_terms" or name not in COLUMNS)):
            return hits[name].map(lambda values: values.clear(len(values)))
        if in_report and name in CLIENTS and not keep_addresses:
            return hits[name].map(_networks_or_domains)
        if in_report and name == "referrer_page":
            return hits[name].map(lambda pages: _masked_pages(pages, keep_addresses))
        if hits[name].values.dtype != pl.String or name == "network":
            return hits[name]
        return hits[name].map(lambda values: mask_column(name, values, keep_addresses=keep_addresses))

    return hits.with_columns(for_each(masked, names, len(hits)))


def mask_column(name: str, values: pl.Series, *, keep_addresses: bool = False) -> pl.Series:
    """A text column's values, masked. A column that has no rule of its own is not spared."""
    setting = None if keep_addresses else _setting(name)
    if name in CLIENTS and not keep_addresses:
        return mask(values)
    if name in URLS or name not in COLUMNS:
        return mask_text(bare_urls(values), setting)
    if name in (*TAGS, "source", "entry_source", "search_terms"):
        return _mask_tags(values, setting)
    return mask_text(values if name == "user_agent" else without_parameters(values), setting)


def _masked_pages(pages: pl.Series, keep_addresses: bool) -> pl.Series:
    """What `referrer_page` keeps of a query is no secret."""
    masked = mask_column("referrer_page", pages, keep_addresses=keep_addresses)
    return masked + pages.str.extract(r"\?.*", 0).fill_null("")


def _networks_or_domains(clients: pl.Series) -> pl.Series:
    """A client that is logged by its name counts under its provider's domain."""
    networks = mask(clients)
    is_named = networks.is_null() & clients.str.contains(r"^[^:]+\.[A-Za-z][A-Za-z0-9-]*$")

    def domains(names: pl.Series) -> pl.Series:
        return mask_text(registrable(names.str.to_lowercase(), by_icann_only=True), "host")

    return networks.fill_null(only_where(clients, is_named, domains)) if is_named.any() else networks


def _setting(name: str) -> Setting:
    if name in HOSTS or name not in COLUMNS:  # own fields are often lists of addresses
        return "host"
    return "agent" if name == "user_agent" else "other"


def _mask_tags(tags: pl.Series, setting: Setting | None) -> pl.Series:
    masked = mask_text(without_parameters(tags), setting)
    # The + of ana+news@example.net was read as a space, so the address may start at any word before it.
    masked = masked.str.replace(f"(?s)^.*{pl.escape_regex(EMAIL)}", EMAIL)
    return masked.replace("", TOKEN)  # an empty tag would be no tag


def hide_for_store(hits: Hits) -> Hits:
    """The parsed columns masked, except that `url` keeps what `channel`, `source`, `kind` and the UTM columns need."""
    hidden = hide(hits, PARSED)
    urls = hits["url"].values
    is_telling = urls.str.contains(f"(?i:utm_|(?:{CLICK_IDS})=)|[?&](?:{FEED_QUERY})|{CALL_QUERY}|\\?{JETPACK_QUERY}")
    kept = patch(hidden["url"].values, is_telling, lambda bare: bare + on_distinct(urls.filter(is_telling), _query))
    return hidden.with_columns({"url": Coded(kept, hits["url"].codes)})


def _query(urls: pl.Series) -> pl.Series:
    """The query that an anonymized store keeps of each URL, with its `?`, or an empty text.

    It has the masked UTM parameters, and the signs of an ad, a feed or a call.
    """
    parts = derive(Hits.of(urls.to_frame("url")), ["query", *TAGS], Rules(UTC_ZONE))
    values = hide(parts, TAGS).frame()
    tags = (f"{tag}=" + pl.col(tag).str.replace_many(QUERY_ESCAPES) for tag in TAGS)
    feed = pl.col("query").str.extract(f"(?:^|&)({FEED_QUERY})")
    call = pl.when(pl.col("query").str.contains(CALL_QUERY)).then(pl.lit("ajax="))
    jetpack = pl.when(pl.col("query").str.starts_with(JETPACK_QUERY)).then(pl.lit(JETPACK_QUERY))
    ad = pl.col("query").str.extract(AD_CLICK, 0).str.extract("([A-Za-z_]+=).$") + "1"  # the id's name alone
    query = pl.concat_str(jetpack, *tags, ad, feed, call, separator="&", ignore_nulls=True)
    return values.select(pl.when(query != "").then("?" + query).otherwise(pl.lit(""))).to_series()
