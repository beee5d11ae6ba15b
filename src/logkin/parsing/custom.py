"""What `--log-format` takes: a name, or a format string as it stands in the server's configuration."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import cast

from logkin.errors import UsageError, check_names
from logkin.parsing.apache import apache_layout
from logkin.parsing.builtin import BUILTIN
from logkin.parsing.format import Escaping, Field, Format
from logkin.parsing.nginx import VARIABLE, nginx_layout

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
NGINX_ESCAPINGS = {"default": "backslash", "json": "json", "none": "none"}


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
    layout, escaping = _unwrap(text.strip())
    if not VARIABLE.search(layout) and re.search(r"%\^(?![a-zA-Z]{2})|%d\b.*%t", layout):
        raise UsageError("--log-format is in GoAccess's syntax. Pass the server's own format string, or leave it out.")
    tokens = nginx_layout(layout) if VARIABLE.search(layout) else apache_layout(layout)
    found = Format("custom", tokens, escaping or "backslash")
    if layout.startswith("{") and not escaping and VARIABLE.search(layout):
        found = replace(found, escaping="json")
    if len(found.fields) > MAX_FIELDS:
        raise UsageError(f"--log-format has more fields than the limit of {MAX_FIELDS}.")
    if not found.having("time") and not found.having("time_part"):
        raise UsageError("--log-format has no time, such as $time_local or %t. Put it in single quotes in a shell.")
    return (replace(found, layout=_stripped(tokens)),)


def _unwrap(text: str) -> tuple[str, Escaping | None]:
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
    check_names("escape=", filter(None, [match[1]]), NGINX_ESCAPINGS)
    pieces = re.findall(rf"({QUOTED})|#[^\n]*", match[2], re.DOTALL)
    layout = "".join(_unescape(piece[1:-1]) for piece in pieces)
    return layout, cast(Escaping, NGINX_ESCAPINGS[match[1]]) if match[1] else None


def _unescape(text: str) -> str:
    return re.sub(r"""\\(["'\\tn])""", lambda match: {"t": "\t", "n": "\n"}.get(match[1], match[1]), text)


def _stripped(tokens: tuple[str | Field, ...]) -> tuple[str | Field, ...]:
    """Without white space at either end, which lines lose too."""
    edges = list(tokens)
    if isinstance(edges[0], str):
        edges[0] = edges[0].lstrip()
    if isinstance(edges[-1], str):
        edges[-1] = edges[-1].rstrip()
    if any(isinstance(token, str) and "\n" in token for token in edges):
        raise UsageError("--log-format has a line break in it, but a record must be one line.")
    return tuple(filter(None, edges))
