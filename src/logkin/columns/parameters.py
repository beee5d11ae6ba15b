"""What a query string tells: campaign tags, and what was searched for."""

import polars as pl

from logkin.base.text import decode_hex, only_where, patch
from logkin.columns.column import Column, Derive, Rules
from logkin.columns.request import host_of
from logkin.columns.sources import SOURCES, known_source

TAGS = ("utm_source", "utm_medium", "utm_campaign")
# The parameters that hold what was searched for: at a search engine, and on a site of one's own.
ENGINE_TERMS, OWN_TERMS = "q|p|wd|word|text|query|keyword", "q|s|query|search|keywords?|search_query"
# What ad networks add to a paid click's URL. fbclid, epik, srsltid and ysclid are on unpaid links too.
CLICK_IDS = (
    "gclid|gbraid|wbraid|dclid|gad_source|gad_campaignid|msclkid|yclid|"
    "ttclid|twclid|li_fat_id|rdt_cid|sccid|qclid|tblci|ob_click_id|dicbo"
)
PAID_WORDS = "cp[acimv]|ppc|paid(?:search|social|media)?|display|banner|retargeting|remarketing"
UNPAID_MEDIUM = "(?i)(?:^|[ _-])(?:non|not|un|e?-?mail|newsletter)(?:$|[ _-])"
PAID_MEDIUM = f"(?i)(?:^|[ _-])(?:{PAID_WORDS})(?:$|[ _-])"
LONGEST_TERMS = 1000  # characters, as they are logged


def _start(names: str) -> str:
    return f"(?:^|&|&amp;)(?i-u:{names})="


AD_CLICK = f"{_start(CLICK_IDS)}[^&#]"
IS_TAGGED = _start("|".join([CLICK_IDS, *TAGS])) + "[^&#]"


def _parameter(queries: pl.Series, names: str) -> pl.Series:
    """The decoded value of the first parameter whose name matches, in any case."""
    start = _start(names)

    def read(some: pl.Series) -> pl.Series:
        return decode_hex(some.str.extract(f"{start}([^&#]+)").str.replace_all("+", " ", literal=True), "%")

    return only_where(queries, queries.str.contains(start), read)


def _terms(queries: pl.Series, names: str) -> pl.Series:
    """Nobody types a very long value, and the report would spend long on masking and ranking it."""
    too_long = f"{_start(names)}[^&#]{{{LONGEST_TERMS + 1}}}"
    may_be = (queries.str.len_bytes() > LONGEST_TERMS).fill_null(False)
    is_too_long = patch(may_be, may_be, lambda _: queries.filter(may_be).str.contains(too_long))
    return _parameter(queries.set(is_too_long, None), names)


def _tag(name: str) -> Derive:
    return lambda hits, _: _parameter(hits["query"], name)


def _engine_terms(hits: pl.DataFrame, _: Rules) -> pl.Series:
    def terms(urls: pl.Series) -> pl.Series:
        return _terms(urls.str.extract("[?#](.*)").str.replace("#", "&", literal=True), ENGINE_TERMS)

    def of_engines(urls: pl.Series) -> pl.Series:
        return only_where(urls, known_source(host_of(urls)).is_in(list(SOURCES["search"])), terms)

    return only_where(hits["referrer"], hits["referrer"].str.contains("=", literal=True), of_engines)


def _search_terms(*_: object) -> pl.Expr:
    """Google's redirects carry their target in the parameter for terms. Terms that are no UTF-8 cannot be read."""
    terms = pl.coalesce("_engine_terms", "_own_terms").str.strip_chars()
    return pl.when(~terms.str.contains("^(?:https?://|$)|\ufffd")).then(terms)


COLUMNS = (
    Column("_engine_terms", pl.String, "", ("referrer",), _engine_terms),
    Column("_own_terms", pl.String, "", ("query",), lambda hits, _: _terms(hits["query"], OWN_TERMS)),
    Column(
        "search_terms",
        pl.String,
        "What was searched for: at the search engine that referred, else by the URL's own `q`, `s` or the like.",
        ("_engine_terms", "_own_terms"),
        _search_terms,
    ),
    Column("_is_ad_click", pl.Boolean, "", ("query",), lambda *_: pl.col("query").str.contains(AD_CLICK)),
    *(Column(tag, pl.String, f"The URL's `{tag}` parameter, decoded.", ("query",), _tag(tag)) for tag in TAGS),
)
