"""Columns and their roles as a `--log-format` string."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from logkin.detection.inference import names
from logkin.detection.inference.fields import LineLayout, SampledField, columns_of
from logkin.detection.inference.roles import Roles, has_nginx_seconds
from logkin.detection.inference.times import USUAL, spellings
from logkin.log_formats.json_lines import Listed, Path
from logkin.log_formats.nginx import OUR_VARIABLES, VARIABLES

PLAIN = {
    "peer": "remote_addr",
    "forwarded": "http_x_forwarded_for",
    "remote_user": "remote_user",
    "host": "host",
    "method": "request_method",
    "query": "args",
    "protocol": "server_protocol",
    "status": "status",
    "bytes": "body_bytes_sent",
    "referrer": "http_referer",
    "user_agent": "http_user_agent",
    "offset": "time:%z",
}


def variables(columns: Sequence[SampledField], roles: Roles, *, month_first: bool = False) -> list[str]:
    """For each column what stands between `${` and `}`."""
    found = [_own_name(column, place) for place, column in enumerate(columns)]
    for role, place in roles.items():
        column = columns[place]
        if role in ("time", "date", "clock"):
            found[place] = _time(column, month_first=month_first)
        elif role in ("request", "url"):
            found[place] = _target(column, role, has_query="query" in roles)
        elif role == "user_agent" and _has_encoded_spaces(column):
            found[place] = "encoded_user_agent"
        elif role == "duration":
            variable = _duration(column)
            found[place] = variable + ":comma" * column.decimal_comma if variable else found[place]
        elif role == "client" or (role == "peer" and "client" in roles):
            found[place] = "remote_addr" if role == "client" else "realip_remote_addr"
        else:
            found[place] = PLAIN[role]
    return found


def _own_name(column: SampledField, place: int) -> str:
    """One that no role has."""
    if not column.label:
        return "_" if column.kind == "missing" else f"field_{place + 1}"
    name = re.sub(r"\W+", "_", column.label, flags=re.ASCII).strip("_") or f"field_{place + 1}"
    return f"log_{name}" if name in VARIABLES or name in OUR_VARIABLES else name


def _has_encoded_spaces(agents: SampledField) -> bool:
    """A few bots send `+` for spaces themselves, so it is the log's doing only if no agent has a space."""
    text = "\n".join(agents.logged)
    return " " not in text and bool(re.search(r"(?:\+|%20)(?:\(|%28)", text))


def _time(column: SampledField, *, month_first: bool) -> str:
    first = column.logged[0]
    if column.kind == "epoch":
        return "msec"
    if re.fullmatch(r"\d\d/\D+/\d{4}:[\d:]+ [+-]\d{4}", first) and not column.label:
        return "time_local"
    is_one_value = column.is_quoted or column.may_be_quoted or not re.search("[ ,]", first)
    if re.fullmatch(USUAL, first) and is_one_value:
        return "time_iso8601" if "T" in first[10:11] else "time:auto"
    return f"time:{spellings(column.logged)[-1 if month_first else 0]}"


def _target(column: SampledField, role: str, *, has_query: bool) -> str:
    if role == "request":
        return "absolute_request" if column.kind == "absolute_request" else "request"
    return "absolute_uri" if column.kind == "url" else "uri" if has_query else "request_uri"


def _duration(column: SampledField) -> str | None:
    """The format variable for a column of durations. None if nothing gives its unit."""
    if column.kind == "duration":
        return "duration_with_unit"
    if unit := names.unit(column.label):
        return "request_time" if unit == "s" else f"duration_{unit}"
    name = "".join(names.words(column.label.rpartition(".")[2]))
    if not column.label or name in ("requesttime", "rt", "reqtime"):
        return "request_time" if column.kind == "decimal" or not any(map(int, column.logged)) else None
    return "request_time" if name == "responsetime" and has_nginx_seconds(column) else None


def text_format(layout: LineLayout, found: Sequence[str], escape: str = "") -> str:
    """`found` has the columns' variables."""
    if any(column.may_be_quoted and not column.label for column in columns_of(layout)):
        escape = "csv"
    pieces, left = [], iter(found)
    for token, after in pairwise([*filter(None, layout), " "]):
        if isinstance(token, str):
            pieces.append(token)
        elif token.may_be_quoted:
            # A key's value that is spelled in the other way is then read by its key.
            has_quotes = not escape and 2 * sum(" " in value for value in token.values) > len(token.values)
            pieces.append(f'"${{{next(left)}}}"' if has_quotes else f"${{{next(left)}}}")
        else:
            variable = next(left)
            pieces.append(f"${{{variable}:loose}}" if _is_loose(token, variable, str(after)[0]) else f"${{{variable}}}")
    text = re.sub(r"\$\{(\w+)\}(?!\w)", r"$\1", "".join(pieces))
    if not escape and text[0] not in "\"'" and "\\" not in text:
        return text.replace("\t", "\\t")
    quoted = text.replace("\\", "\\\\").replace('"', '\\"').replace("\t", "\\t")
    return f'escape={escape} "{quoted}"' if escape else f'"{quoted}"'


def _is_loose(column: SampledField, variable: str, end: str) -> bool:
    """Whether a value may hold the character that follows it. An agent or a list of addresses can at any time."""
    if column.is_quoted or variable.startswith("time"):
        return False
    may_grow = variable in ("http_user_agent", "http_x_forwarded_for") and end in " ,;" and not column.label
    return may_grow or any(end in value for value in column.values)


def json_format(columns: Mapping[Path, SampledField], found: Sequence[str]) -> str:
    tree: dict[str, Any] = {}
    for (path, column), variable in zip(columns.items(), found, strict=True):
        branch = tree
        for key in path[:-1]:
            branch = branch.setdefault(key, {})
        value = f"${{{variable}}}" if ":" in variable else f"${variable}"
        branch[path[-1]] = [value] if any(isinstance(one, Listed) for one in column.values) else value
    return f"json {json.dumps(tree, ensure_ascii=False, separators=(',', ':'))}"
