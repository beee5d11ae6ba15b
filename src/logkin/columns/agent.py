"""Browsers, systems and devices, from the ua-parser project's rules."""

from functools import cache
from operator import attrgetter
from typing import Any

import polars as pl

from logkin.columns.column import Column, Derive, first_match

LONGEST = 1024  # real agents are far shorter, and the rules' time grows with the length
DEVICES = {
    "tv": r"(?i)smart-?tv|hbbtv|googletv|appletv|android tv|crkey|web0s|bravia|roku|\bAFT[A-Z]"
    "|playstation|xbox|nintendo",
    "tablet": r"(?i)ipad|tablet;|kindle|silk/|playbook",
    "mobile": r"(?i)mobi|iphone|ipod|windows phone|blackberry|symbian|midp|opera mini",
    " tablet": "Android",  # Android's phones say Mobile, and its tablets do not
    "desktop": r"Windows|Macintosh|X11|CrOS|Linux",
}


@cache
def _extractor(which: int) -> Any:
    """The Rust matcher for browsers (0) or systems (1). `ua_parser.parse` would also build the one for devices."""
    import ua_parser_rs
    from ua_parser_builtins.lazy import MATCHERS

    rules = map(attrgetter("regex", "family", "major", "minor", "patch", "patch_minor"), MATCHERS[which])
    return (ua_parser_rs.UserAgentExtractor, ua_parser_rs.OSExtractor)[which](rules)


def _extract(which: int) -> Derive:
    def derive(hits: pl.DataFrame, _: object) -> pl.Series:
        rows = (hits["user_agent"] != "").arg_true()
        found = list(map(_extractor(which).extract, hits["user_agent"].gather(rows).str.head(LONGEST).to_list()))
        parts = {
            "family": [one.family if one else "Other" for one in found],
            "major": [one and one.major for one in found],
        }
        blank = hits["user_agent"].clear(len(hits))
        return pl.DataFrame(
            {name: blank.clone().scatter(rows, pl.Series(one, dtype=pl.String)) for name, one in parts.items()}
        ).to_struct()

    return derive


def _device(*_: object) -> pl.Expr:
    agent = pl.col("user_agent")
    return pl.when(agent.is_not_null()).then(first_match(agent, DEVICES).str.strip_chars().fill_null("other"))


COLUMNS = (
    Column("_browser", pl.Struct, "", ("user_agent",), _extract(0)),
    Column("_os", pl.Struct, "", ("user_agent",), _extract(1)),
    Column(
        "browser",
        pl.String,
        "The browser's family, or `Other`.",
        ("_browser",),
        lambda *_: pl.col("_browser").struct.field("family"),
    ),
    Column(
        "browser_version",
        pl.String,
        "The browser's major version.",
        ("_browser",),
        lambda *_: pl.col("_browser").struct.field("major"),
    ),
    Column("os", pl.String, "The operating system, or `Other`.", ("_os",), lambda *_: pl.col("_os").struct["family"]),
    Column(
        "device",
        pl.String,
        "desktop, mobile, tablet, tv or other.",
        ("user_agent",),
        _device,
        choices=(*dict.fromkeys(name.strip() for name in DEVICES), "other"),
    ),
)
