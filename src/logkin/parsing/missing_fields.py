"""What a log lacks. That a format has no such field is another thing than that a request had no such value."""

import re
from collections.abc import Collection, Iterable
from typing import TypeAlias

import polars as pl

from logkin.hits import Coded, Hits
from logkin.hits.groups import per_value
from logkin.log_formats.format import Format
from logkin.parsing.fields import fields_of

Lacks: TypeAlias = frozenset[str]  # some of the `FIELDS`

# The parsed columns that figures rest on, each in a user's words.
FIELDS = {
    "ip": "addresses",
    "url": "URLs",
    "status": "statuses",
    "bytes": "sizes",
    "referrer": "referrers",
    "user_agent": "user agents",
    "duration_ms": "durations",
}
# For each, the column that says whether a hit's log has it. A store does not hold these: its inputs give them.
LOGS = {field: f"_logs_{field}" for field in FIELDS}
FLAGS = tuple(LOGS.values())
EMPTY_VALUE = r' ?: ?\\?"-?\\?"'  # after a key of JSON: "" or "-"


def lacked_by(format: Format, unseen: Lacks = frozenset()) -> Lacks:
    return unseen | {field for field in FIELDS if not fields_of(format, field)}


def writes_missing_agents(head: bytes, format: Format) -> bool:
    """Whether a log whose first lines have no agent would have written one, as nginx shows with `"agent":""`.

    JSON's null shows nothing, since `clean` writes it for a log without agents too.
    """
    if not format.agents_optional:
        return True
    return bool(format.json_signs) and _has_key(head, format, "user_agent", then=EMPTY_VALUE)


def agent_clue(format: Format) -> str:
    """A pattern for the lines that may have an agent. In text, only a browser's stands out from the other fields."""
    keys = "|".join(pl.escape_regex(format.fields[index].name) for index in format.with_role("user_agent"))
    return rf'(?:{keys})\\?" ?: ?\[?\\?"' if format.json_signs else "Mozilla/"


def _has_key(head: bytes, format: Format, field: str, then: str = "") -> bool:
    """Whether JSON has a key for the field, followed by the pattern `then`."""
    keys = (re.escape(format.fields[index].name) for index in fields_of(format, field))
    # The closing quote has a backslash before it in a container's log.
    return any(re.search(rf'"{key}\\?"{then}'.encode(), head) for key in keys)


def unseen_in(head: bytes, format: Format, *, logs_agents: bool) -> Lacks:
    """What a format can have, but the server was set to leave out, to judge by a log's first lines."""
    if not format.agents_optional:
        return frozenset()
    if not format.json_signs:  # it writes all headers, or a dash for each
        return frozenset() if logs_agents else frozenset({"user_agent", "referrer"})
    return frozenset(
        field for field in FIELDS if not (logs_agents if field == "user_agent" else _has_key(head, format, field))
    )


def in_words(lacks: Collection[str]) -> list[str]:
    return [words for field, words in FIELDS.items() if field in lacks]


def flag_sources(names: Collection[str], lacks: Lacks) -> list[str]:
    """The parsed columns from which `with_flags` makes the flags among these names."""
    return [source for field, flag in LOGS.items() if flag in names for source in _signs(field, lacks)]


def with_flags(hits: Hits, names: Iterable[str], lacks: Lacks) -> Hits:
    """Hits of one log, with the flags among these names."""
    wanted = set(names)
    return hits.with_columns({flag: _flag(hits, field, lacks) for field, flag in LOGS.items() if flag in wanted})


def logged_in(hits: Hits, fields: Iterable[str]) -> frozenset[str]:
    """The fields, among these, that some hit's flag shows to be logged."""
    return frozenset(field for field in fields if hits[LOGS[field]].flags().any())


def _signs(field: str, lacks: Lacks) -> list[str]:
    """The columns that show line by line whether the field is logged. There are none if it always is.

    A log can hold lines of another format, such as those from before its server went from common to combined.
    """
    go_together = ("referrer" in lacks) == ("user_agent" in lacks)
    follows_agent = field == "user_agent" or (field == "referrer" and go_together)
    signs = ["logs_agent"] if follows_agent else []
    return [*signs, field] if field in lacks else signs


def _flag(hits: Hits, field: str, lacks: Lacks) -> Coded:
    if not (signs := _signs(field, lacks)):
        return Coded.constant(pl.Series([True]), len(hits))
    shown = {name: hits[name].map(pl.Series.is_not_null) if name == field else hits[name] for name in signs}
    is_logged = pl.any_horizontal(signs).alias("flag")
    return per_value(Hits(shown, len(hits)), lambda values: values.select(is_logged))["flag"].distinct()
