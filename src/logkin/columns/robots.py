"""What a site's robots.txt forbids, as protego reads it."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import polars as pl

from logkin.base.errors import UsageError
from logkin.columns.column import QUERY_KEY, Column, Rules

LARGEST = 1 << 20  # twice what RFC 9309 asks a crawler to read
LONGEST_PATTERN = 1000
ABOUT_QUERIES = r"(?im)^[ \t]*(?:dis)?allow[^#\n]*(?:[?$]|\*[^\s#])"  # a rule that a query string can decide
PLAIN_URL = r"^(?:/[A-Za-z0-9._~=&+,-]+)*/?(?:\?[A-Za-z0-9._~=&+,/-]+)?$"  # it has one spelling


def read_robots(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LARGEST + 1)
    except OSError as error:
        raise UsageError(f"cannot read --robots {path}: {error.strerror or error}. Name a saved robots.txt.") from None
    if len(text) > LARGEST:
        raise UsageError(f"--robots {path} is over 1 MiB, so it is no robots.txt.")
    if "\0" in text:
        raise UsageError(f"--robots {path} is UTF-16 or no text. Crawlers read only UTF-8: save it so.")
    lines = [line for line in (one.partition("#")[0].strip() for one in text.splitlines()) if line]
    if lines and not any(re.match(r"(?i)user.?agent|sitemap", line) for line in lines):
        raise UsageError(f"--robots {path} has no User-agent line. Name the site's robots.txt.")
    return re.sub(r"(?im)^([ \t]*user-agent[ \t]*:[ \t]*[\w-]+)/[0-9.]+", r"\1", text)  # crawlers ignore a version


@lru_cache(maxsize=2)
def _parsed(text: str) -> Any:
    from protego import Protego

    return Protego.parse(text)


def _patterns(text: str) -> set[str]:
    """Regular expressions for all that the file's rules can tell apart in a plain URL."""
    values = {"/robots.txt$", "/robots.txt?", *re.findall(r"(?m)^[^#/*\r\n]*([/*][^#\r\n]*)", text)}
    values = {value.strip() for value in (*values, *map(unquote, values))}
    values |= {value.removesuffix("index.html") + "$" for value in values if value.endswith("/index.html")}
    return {
        "^" + ".*".join(map(pl.escape_regex, value.removesuffix("$").split("*"))) + ("$" if value.endswith("$") else "")
        for value in values
    }


def _alike_url(hits: pl.DataFrame, rules: Rules) -> pl.Series:
    """For each URL one that the same rules match. protego takes one URL at a time, and so is asked about few."""
    url, urls, patterns = pl.col("url"), hits.select("url"), _patterns(rules.robots or "")
    if re.search(ABOUT_QUERIES, rules.robots or ""):  # which an anonymized store has dropped
        urls = hits.select(pl.when(pl.col(QUERY_KEY).is_null()).then(url))
    if len(patterns) > len(urls) or max(map(len, patterns)) > LONGEST_PATTERN:
        return urls.to_series()
    matches = pl.lit(0, pl.UInt64)
    for pattern in patterns:
        urls = urls.with_columns(matches=(matches ^ url.str.contains(pattern).cast(pl.UInt64)).hash())
        matches = pl.col("matches")
    is_plain = url.str.contains(PLAIN_URL) & url.str.starts_with("/")
    return urls.select(pl.when(is_plain).then(url.first().over("matches", is_plain)).otherwise(url)).to_series()


def _is_disallowed(hits: pl.DataFrame, rules: Rules) -> pl.Series:
    def is_disallowed(bot: str | None, url: str | None) -> bool | None:
        if rules.robots is None or bot is None or url is None:
            return None
        try:
            return not _parsed(rules.robots).can_fetch(f"http://site{url}" if url.startswith("/") else url, bot)
        except ValueError:  # it is no URL
            return None

    return pl.Series(map(is_disallowed, hits["bot"], hits["_alike_url"]), dtype=pl.Boolean)


COLUMNS = (
    Column("_alike_url", pl.String, "", ("url", QUERY_KEY), _alike_url),
    Column(
        "is_disallowed",
        pl.Boolean,
        "Whether the `--robots` file forbids this crawler this URL. Null for a person.",
        ("bot", "_alike_url"),
        _is_disallowed,
    ),
)
