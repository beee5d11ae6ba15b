"""What `--log-format` takes: a name, or a format string as it stands in the server's configuration."""

import json
import re
from dataclasses import replace
from functools import lru_cache

import polars as pl

from logkin.base.errors import UsageError, check_names
from logkin.log_formats.apache import apache_layout
from logkin.log_formats.builtin import BUILTIN
from logkin.log_formats.format import Escaping, Field, Format
from logkin.log_formats.json_lines import Listed, leaves
from logkin.log_formats.labels import with_labels
from logkin.log_formats.nginx import VARIABLE, nginx_layout
from logkin.log_formats.patterns import delimiters

MAX_LENGTH = 16_384
MAX_FIELDS = 250
ALIASES = {
    "nginx": "combined",
    "apache": "combined",
    "iis": "w3c",
    # GoAccess's predefined names
    "vcombined": "vhost_combined",
    "vcommon": "vhost_common",
    "awselb": "alb",
    "awsalb": "alb",
    "awss3": "s3",
    "traefikclf": "traefik",
}
QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
ESCAPINGS: dict[str, Escaping] = {
    "default": "backslash",
    "json": "json",
    "none": "none",
    "csv": "csv",
    "tsv": "backslash",
}
NEVER_QUOTED = ("status", "method", "protocol")
SOMETIMES = ("referrer", "user_agent", "forwarded", "remote_user")


@lru_cache(maxsize=16)
def user_formats(text: str) -> tuple[Format, ...]:
    """The formats that `text` stands for."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"--log-format is longer than the limit of {MAX_LENGTH:,} characters.")
    if not re.search("[$%]", text):
        name = text.strip().lower()
        check_names("log format", [name], [*BUILTIN, *ALIASES])
        name = ALIASES.get(name, name)
        return (BUILTIN[name], BUILTIN["elb"]) if name == "alb" else (BUILTIN[name],)
    if keys := re.fullmatch(r"(?s)json +(\{.*)", text.strip()):
        return (_checked(_json_format(keys[1])),)
    layout, escape = _unwrap(text.strip())
    escaping = ESCAPINGS.get(escape or "")
    if not VARIABLE.search(layout) and re.search(r"%\^(?![a-zA-Z]{2})|%d\b.*%t", layout):
        raise UsageError("--log-format is in GoAccess's syntax. Pass the server's own format string, or leave it out.")
    tokens = nginx_layout(layout, whole_times=escape == "csv") if VARIABLE.search(layout) else apache_layout(layout)
    is_table = escape in ("csv", "tsv")
    found = Format("custom", _stripped(tokens), escaping or "backslash", agents_optional=is_table, has_titles=is_table)
    found = replace(found, may_have_colours=not is_table)
    if layout.startswith("{") and not escaping and VARIABLE.search(layout):
        found = replace(found, escaping="json")
    return (_checked(_as_csv(found) if escape == "csv" else with_labels(found)),)


def _checked(found: Format) -> Format:
    if len(found.fields) > MAX_FIELDS:
        raise UsageError(f"--log-format has more fields than the limit of {MAX_FIELDS}.")
    if not found.with_role("time") and not found.with_role("time_part"):
        raise UsageError("--log-format has no time, such as $time_local or %t. Put it in single quotes in a shell.")
    return replace(found, absolute_urls=any(field.is_absolute for field in found.fields))


def _as_csv(format: Format) -> Format:
    """Any value may be in quotes. Those that never need them are left to the quicker pattern."""
    layout, ends = [], iter(delimiters(format.layout))
    for token in format.layout:
        if isinstance(token, Field):
            _, delimiter, is_quoted = next(ends)
            plain = f"[^{pl.escape_regex(delimiter[0] if token is not format.layout[-1] else _separator(format))}]*"
            if is_quoted and token.role != "time_part":
                token = replace(token, shape='(?:[^"]|"")*')
            elif not is_quoted and not token.shape and token.role not in ("offset", "fraction"):
                token = replace(token, shape=plain if token.role in NEVER_QUOTED else f'(?:"(?:[^"]|"")*"|{plain})')
        layout.append(token)
    return replace(format, layout=tuple(layout))


def _separator(format: Format) -> str:
    return next((token[-1] for token in reversed(format.layout) if isinstance(token, str)), ",")


def _json_format(text: str) -> Format:
    """Records in which these keys may come in any order, among others."""
    if not (variables := leaves(text)):
        raise UsageError('--log-format json takes an object such as {"ts":"$msec","req":{"url":"$request_uri"}}.')
    own = {"remote_addr": Field("", "client")} if "$realip_remote_addr" in variables.values() else {}
    fields = [
        replace(_json_field(one, own), name=path[-1], inside=path[:-1], is_list=isinstance(one, Listed))
        for path, one in variables.items()
    ]
    needed = (("time", "time_part"), ("request", "url", "path"), ("status",))
    keys = ([json.dumps(one.name, ensure_ascii=False) for one in fields if one.role in roles] for roles in needed)
    signs = tuple("|".join(f"{pl.escape_regex(key)} ?:" for key in some) for some in keys if some)
    # A role that the string leaves out may be under a usual key that only some records have.
    roles, named = {field.role for field in fields}, {path[0] for path in variables}
    usual = (one for one in BUILTIN["json"].fields if one.role in SOMETIMES and one.role not in roles)
    fields += [field for field in usual if field.name not in named]
    return Format("custom", tuple(field for field in fields if field.role), "none", signs, agents_optional=True)


def _json_field(variable: str, own: dict[str, Field]) -> Field:
    tokens = nginx_layout(variable, own, whole_times=True)
    return next((token for token in tokens if isinstance(token, Field)), Field(""))


def _unwrap(text: str) -> tuple[str, str | None]:
    """The bare layout, without the directive, its name and its quoting."""
    text = re.sub(r"\\\r?\n", "", text)
    directive = r"(?:log_format\s+\S+\s+|(?i:LogFormat|CustomLog\s+\S+)\s+|[\w-]+\s+(?=escape=|'))?"
    strings = rf"((?:{QUOTED}\s*(?:#[^\n]*\n\s*)*)+)"
    match = re.fullmatch(rf"{directive}(?:escape=(\w+)\s+)?{strings}([\w.-]+)?\s*;?", text, re.DOTALL)
    # `"$a" "$b"` is also a bare layout whose fields are all quoted.
    if not match or (text[0] == '"' and len(re.findall(QUOTED, text)) > 1 and not text.endswith(";")):
        if bare := re.fullmatch(r"log_format\s+\S+\s+(\S+?);?", text):
            return bare[1], None
        return _unescape(text) if re.search(r'\\["t]', text) else text, None
    check_names("escape=", filter(None, [match[1]]), ESCAPINGS)
    pieces = re.findall(rf"({QUOTED})|#[^\n]*", match[2], re.DOTALL)
    layout = "".join(_unescape(piece[1:-1]) for piece in pieces)
    return layout, match[1]


def _unescape(text: str) -> str:
    return re.sub(r"""\\(["'\\tn])""", lambda match: {"t": "\t", "n": "\n"}.get(match[1], match[1]), text)


def _stripped(tokens: tuple[str | Field, ...]) -> tuple[str | Field, ...]:
    """A layout without white space at either end, which lines lose too."""
    edges = list(tokens)
    if isinstance(edges[0], str):
        edges[0] = edges[0].lstrip()
    if isinstance(edges[-1], str):
        edges[-1] = edges[-1].rstrip()
    if any(isinstance(token, str) and "\n" in token for token in edges):
        raise UsageError("--log-format has a line break in it, but a record is one line. Join its parts.")
    return tuple(filter(None, edges))
