"""What a log format is: fields, what each means, and how the server escapes them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

Role: TypeAlias = Literal[
    "time",  # a whole time, in one of the usual spellings
    "time_part",  # a piece of one, spelled as `Field.spelling` says
    "fraction",  # the digits after the second's point
    "offset",
    "end",  # the time of the response's end, which gives the duration
    "peer",  # the address that connected
    "client",  # the address that the server itself found behind its proxies
    "forwarded",  # a header that names the client, believed only from a proxy
    "remote_user",
    "host",
    "request",  # the whole request line
    "method",
    "url",
    "path",
    "query",
    "protocol",
    "status",
    "bytes",
    "referrer",
    "user_agent",
    "duration",
    "phase",  # a part of the duration; the parts add up
]
Escaping: TypeAlias = Literal["backslash", "json", "haproxy", "w3c", "cloudfront", "csv", "none"]
DATE_AND_CLOCK = "%Y-%m-%d %H:%M:%S%.f"  # how W3C logs spell a time
OWN = "own "  # before the name of a format's own field, when it is asked for as a column


@dataclass(frozen=True)
class Field:
    name: str  # the server's own; empty if the value is of no use. In JSON, the key
    role: Role | None = None
    rank: int = 0  # of several fields with one role, the lowest that has a value wins
    milliseconds: float | None = 1  # in one unit of a duration; None if that is unknown
    spelling: str = ""  # of a time part, for strptime
    shape: str | None = None  # a pattern, for a value that can hold the delimiter that follows it
    has_port: bool = False  # an address that always ends in a port, even IPv6 without brackets
    label: str = ""  # in text, the key before its `=`, if all later fields have one too
    part: str = ""  # a pattern whose group is the value, where the server writes more than that
    is_encoded: bool = False  # an agent with `+` or `%20` for each space
    is_list: bool = False  # in JSON, a list of texts, as Caddy writes a header
    is_absolute: bool = False  # a URL, or a request line, with scheme://host before the path
    inside: tuple[str, ...] = ()  # in JSON, the objects around the key
    decimal_comma: bool = False  # of a duration
    decimals_are_seconds: bool = False  # of a duration in an unknown unit: a number with a point is seconds


@dataclass(frozen=True)
class Format:
    name: str
    layout: tuple[str | Field, ...]  # literal text and fields; in JSON, fields only
    escaping: Escaping = "backslash"
    json_signs: tuple[str, ...] = ()  # makes this a JSON format: patterns that each of its records matches
    open_ended: bool = False  # more fields may follow
    absolute_urls: bool = False  # the server writes scheme://host:port before each path
    agents_optional: bool = False  # the server may be set to leave out every agent
    offset: int | None = None  # in minutes, of times that are written without one
    request_fields: tuple[str, ...] = ()  # the fields that tell a client's request from the server's other records
    request_sign: str = ""  # a pattern that their joined values match in a request. A missing value is empty
    may_have_colours: bool = False  # an application writes it, perhaps for a terminal
    has_titles: bool = False  # a line without a time is a header
    inferred: str = ""  # the --log-format string, if it was inferred

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        return tuple(token for token in self.layout if isinstance(token, Field))

    def with_role(self, role: Role) -> list[int]:
        """The positions of the fields with this role, best first."""
        found = [index for index, field in enumerate(self.fields) if field.role == role]
        return sorted(found, key=lambda index: self.fields[index].rank)

    @cached_property
    def extras(self) -> dict[str, int]:
        """The fields that no column of ours stands for, by name."""
        return {
            field.name: index
            for index, field in reversed(list(enumerate(self.fields)))
            if field.name and (field.role in (None, "forwarded", "phase") or self._is_spare(index))
        }

    @property
    def time_spelling(self) -> str:
        """The strptime layout of a time that is written in several fields."""
        return " ".join(self.fields[index].spelling for index in self.with_role("time_part"))

    @property
    def json_keys(self) -> set[str]:
        """The keys that a column of ours stands for."""
        return {field.name for field in self.fields if field.role not in (None, "forwarded")}

    def _is_spare(self, index: int) -> bool:
        role = self.fields[index].role
        return not self.json_signs and role not in (None, "time_part") and self.with_role(role)[0] != index


def find_field(name: str, names: Iterable[str]) -> str | None:
    """The name itself, or else another spelling: `X-Cache`, `x_cache` and `http_x_cache` are alike."""

    def key(text: str) -> str:
        return re.sub(r"^http_", "", re.sub(r"\W+", "_", text.lower()).strip("_"))

    return name if name in (names := list(names)) else next((one for one in names if key(one) == key(name)), None)


def joined_literals(tokens: Iterable[str | Field]) -> tuple[str | Field, ...]:
    """A layout in which no text is empty or follows other text."""
    joined: list[str | Field] = []
    for token in filter(None, tokens):
        if joined and isinstance(token, str) and isinstance(joined[-1], str):
            joined[-1] += token
        else:
            joined.append(token)
    return tuple(joined)


def strftime_tokens(layout: str) -> list[str | Field]:
    """A time of the user's own spelling, as one field for each word, and one for the offset."""
    tokens: list[str | Field] = []
    layout = layout.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    for piece in filter(None, re.split(r'( +|%[zZsf]|,(?=%f)|[\[\]"])', layout)):
        special = {"%z": Field("", "offset"), "%Z": Field("zone_name"), "%s": Field("", "time", rank=3)}
        special["%f"] = Field("", "fraction")
        if piece in special:
            tokens.append(special[piece])
        elif "%" in piece:
            shape = " ?[^ ]+" if piece.startswith(("%e", "%k", "%l")) else None
            tokens.append(Field("", "time_part", spelling=piece, shape=shape))
        else:
            tokens.append(piece)
    return tokens
