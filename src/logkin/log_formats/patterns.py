"""Regular expressions made from a layout. Field `i` is the group `f<i>`.

The exact pattern defines the format. The tolerant ones also read what servers, disks and editors do to it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import polars as pl

from logkin.addresses.networks import IPV4
from logkin.base.text import patch
from logkin.log_formats.durations import WITH_UNITS
from logkin.log_formats.format import Field, Format
from logkin.log_formats.months import MONTH

NUMBER = r"(?:[+-]?[0-9]+(?:\.[0-9]+)?|-)"
ADDRESS = r"[0-9A-Za-z:\[\]_][0-9A-Za-z_.:%\[\]()/-]*"
PLAIN_ADDRESS = rf"(?:{IPV4}|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*\]?)(?::[0-9]+)?"
TIME = (
    rf"(?:[0-9]{{1,2}}/{MONTH}/[0-9]{{4}}:[0-9:.]+"
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.,+Z-]+|[0-9]{9,}(?:\.[0-9]+)?)"
)
# What a value with each role looks like. This tells formats apart, and ends a value that no delimiter ends.
SHAPES = {
    "time": TIME,
    "offset": "(?:[+-][0-9]{2}:?[0-9]{2}|Z)",
    "fraction": "[0-9]+",
    "peer": f"(?:{ADDRESS}|-)",
    "status": "(?:[0-9]+|-)?",
    "bytes": r"(?:\+?[0-9]+|-)?",
    "duration": NUMBER + "?",
    "phase": NUMBER,
    "protocol": "(?:[A-Z]+/[0-9.]+|-)?",
}
SIGNS = {
    **SHAPES,
    "status": "(?:[0-9]+|-|-1)",
    "bytes": r"(?:\+?[0-9]+|-)",
    "peer": ADDRESS,
    "host": r"(?:[0-9A-Za-z_.*-]*(?::[0-9]*)?|[0-9A-Fa-f.:\[\]]*)",
    "forwarded": rf'(?:-|(?:[^"]*[, ;])?(?:{PLAIN_ADDRESS}|[Ff]or=[^"]*))?',
    "duration": f"(?:{NUMBER}|{WITH_UNITS})?",
    "method": "[A-Z_-]+",
    "protocol": None,
}
FOLLOWING_FIELDS = r'(?:[ \t][^"]*(?:"[^"]*"[^"]*)*)?'
# The patterns see a line in which no escape holds a quote, so that every quote is a delimiter.
RESPELLED = {"backslash": {'\\"': r"\x22", "\\\\": r"\x5C"}, "json": {'\\"': r"\u0022", "\\\\": r"\u005C"}}


def respell(lines: pl.Series, escaping: str) -> tuple[pl.Series, pl.Series | None]:
    """The lines as the patterns expect them, and which of them have a backslash, if the format escapes with those."""
    if escaping not in RESPELLED:
        return lines, None
    escaped = lines.str.contains("\\", literal=True)
    return patch(lines, escaped, lambda some: some.str.replace_many(RESPELLED[escaping])), escaped


def delimiters(layout: Sequence[str | Field]) -> list[tuple[Field, str, bool]]:
    """For each field: the characters that end it, and whether it stands between quotes."""
    text = "".join(token if isinstance(token, str) else "\0" for token in layout)
    fields = (token for token in layout if isinstance(token, Field))
    found = []
    for field, place in zip(fields, (match.start() for match in re.finditer("\0", text)), strict=False):
        quoted = text.count('"', 0, place) % 2 == 1
        ends = text[place + 1 : place + 2].strip("\0")
        if not ends or ends.isalnum():  # no delimiter follows, so the value is one word
            ends = "\t" if "\t" in text else " "
        if not quoted and text[place - 1 : place] == " " and ends not in " \t" and not text.startswith(" ", place + 2):
            ends += " "  # a word such as a/b
        found.append((field, ends + ('"' if '"' in text and ends != '"' else ""), quoted))
    return found


def _values(format: Format) -> Iterator[tuple[Field, str, bool]]:
    """For each field: its exact pattern, and whether it stands between quotes."""
    following = [after for token, after in pairwise((*format.layout, "")) if isinstance(token, Field)]
    for (field, ends, quoted), after in zip(delimiters(format.layout), following, strict=True):
        value = f"[^{pl.escape_regex(ends)}]*"
        if field.shape:
            value = field.shape
        elif field.role == "time_part" and (isinstance(after, Field) or ends[0] in field.spelling):
            value = time_part_shape(field.spelling)
        elif field.role in ("time", "peer", "duration") and (isinstance(after, Field) or ends[0] in ":.-/+"):
            value = PLAIN_ADDRESS.removesuffix("(?::[0-9]+)?") if field.role == "peer" else SHAPES[field.role]
        elif isinstance(after, Field):
            value = SHAPES.get(field.role or "") or (r"[^/? ]*" if after.role in ("url", "path") else value + "?")
        yield field, value, quoted


def _shape(field: Field, shapes: Mapping[str, str | None]) -> str | None:
    """The pattern of a field's role. None for a time in any spelling, and for a duration with its unit."""
    return None if field.spelling == "auto" or field.milliseconds is None else shapes.get(field.role or "")


def time_part_shape(spelling: str) -> str:
    def shape(match: re.Match[str]) -> str:
        if not match[0].startswith("%"):
            return pl.escape_regex(match[0])
        if match[0][-1] in "bBh":
            return MONTH
        special = {"%.f": r"(?:\.[0-9]+)?", "%z": SHAPES["offset"], "%Z": "[A-Z]+", "%e": " ?[0-9]+"}
        return special.get(match[0]) or ("[A-Za-z]+" if match[0][-1] in "aApP" else "[0-9]+")

    return re.sub(r"%\.?.|.", shape, spelling)


def _join(format: Format, values: Sequence[str], *, spaces: bool = False) -> list[str]:
    """The pattern of each token."""
    groups = iter(f"(?P<f{index}>{value})" for index, value in enumerate(values))
    return [next(groups) if isinstance(token, Field) else _literal(token, spaces) for token in format.layout]


def _literal(text: str, any_spaces: bool) -> str:
    words = re.split(r"[ \t]+", text) if any_spaces else [text]
    return r"[ \t]+".join(map(pl.escape_regex, words))


@lru_cache(maxsize=256)
def exact_values(format: Format) -> tuple[str, ...]:
    return tuple(value for _, value, _ in _values(format))


@lru_cache(maxsize=256)
def exact(format: Format) -> str:
    return "^" + "".join(_join(format, exact_values(format))) + FOLLOWING_FIELDS * format.open_ended + "$"


@lru_cache(maxsize=256)
def sign_pieces(format: Format) -> tuple[str, ...]:
    """The exact pattern, token by token, with each value held to the shape of its role."""
    values = []
    for field, value, _ in _values(format):
        if field.role == "time_part":
            values.append(time_part_shape(field.spelling))
        else:
            values.append(field.shape or _shape(field, SIGNS) or value)
    return (*(re.sub(r"\(\?P<f\d+>", "(?:", piece) for piece in _join(format, values)),)


def sign(format: Format) -> str:
    """The pattern by which a line is known to be of this format."""
    return "^" + "".join(sign_pieces(format)) + FOLLOWING_FIELDS * format.open_ended + "$"


@lru_cache(maxsize=256)
def tolerant(format: Format) -> tuple[str, ...]:
    """Patterns for quotes without escapes, spaces in a value, lists of addresses, and then for a line cut short."""
    if format.escaping == "csv":
        return (exact(format),)
    if format.escaping in ("w3c", "cloudfront"):
        pieces = _join(format, [r'"(?:[^"]|"")*"|[^ \t]+'] * len(format.fields), spaces=True)
        return ("^" + "".join(pieces) + ("(?:\t.*)?" if format.open_ended else "") + "$",)
    # In an inferred layout, a URL without quotes could swallow the fields after it.
    may_hold_spaces = [
        "remote_user",
        "user_agent",
        *([] if format.inferred else ["request", "url", "path", "referrer"]),
    ]
    values = []
    for field, value, quoted in _values(format):
        if field.role in ("peer", "forwarded") and not quoted:
            value = rf'"?(?:{ADDRESS}|-)(?:, ?{ADDRESS})*"?(?: {PLAIN_ADDRESS})?'
        elif field.role != "protocol" and (shape := _shape(field, SHAPES)):
            value = shape
        elif quoted or field.role in may_hold_spaces:
            value = ".*?"
        elif not field.shape and value.endswith("]*"):
            value += "?"
        values.append(value)
    for user in format.with_role("remote_user"):
        if user and not format.fields[user - 1].name:
            values[user - 1] = "-"  # as %l always is. Otherwise any prefix would pass for an address and a user
    pieces = _join(format, values, spaces=True)
    # Some servers write a missing value as a bare dash, where a present one has quotes.
    for index, token in enumerate(format.layout[1:-1], 1):
        before, after = format.layout[index - 1], format.layout[index + 1]
        if isinstance(token, Field) and str(before)[-1] == '"' == str(after)[0] and format.escaping == "none":
            pieces[index - 1] = pieces[index - 1].removesuffix('"')
            pieces[index + 1] = pieces[index + 1].removeprefix('"')
            pieces[index] = f'(?:"{pieces[index]}"|-)'
    whole = "^" + "".join(pieces) + FOLLOWING_FIELDS * format.open_ended + "$"
    vital = ("time", "time_part", "offset", "peer", "request", "url", "path", "status", "bytes")
    end = 1 + max(i for i, token in enumerate(format.layout) if isinstance(token, Field) and token.role in vital)
    if str(format.layout[end : end + 1]).startswith("('\""):
        pieces[end - 1 : end + 1] = [
            pieces[end - 1] + ("" if format.escaping == "none" else '"'),
            pieces[end].removeprefix('"'),
        ]
    # Each later piece is there, or else the line has ended, perhaps within the piece's closing quote.
    rest = "".join(f'(?:{piece}|"?$)' for piece in pieces[end:])
    return whole, "^" + "".join(pieces[:end]) + rest + r"(?:[ \t].*)?$"
