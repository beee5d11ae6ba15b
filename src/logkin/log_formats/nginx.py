"""nginx's variables, and layouts written with them."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from logkin.base.errors import check_names
from logkin.log_formats.format import Field, joined_literals, strftime_tokens

# After a retry or an internal redirect, an upstream variable holds one value for each try.
UPSTREAM_LIST = '[^ ",]*(?:(?:, | : )[^ ",]*)*'

VARIABLES = {
    field.name: field
    for field in (
        Field("time_iso8601", "time", rank=1),
        Field("time_local", "time", rank=2),
        Field("msec", "time", rank=3),
        Field("remote_addr", "peer", rank=1),
        Field("realip_remote_addr", "peer"),
        Field("proxy_protocol_addr", "forwarded", rank=1),
        Field("http_x_forwarded_for", "forwarded"),
        Field("proxy_add_x_forwarded_for", "forwarded"),
        Field("http_cf_connecting_ip", "forwarded", rank=2),
        Field("http_true_client_ip", "forwarded", rank=2),
        Field("http_x_real_ip", "forwarded", rank=3),
        Field("http_forwarded", "forwarded", rank=4),
        Field("remote_user", "remote_user"),
        Field("host", "host"),
        Field("http_host", "host", rank=1),
        Field("server_name", "host", rank=2),
        Field("request", "request"),
        Field("request_method", "method"),
        Field("request_uri", "url"),
        Field("uri", "path"),
        Field("document_uri", "path", rank=1),
        Field("args", "query"),
        Field("query_string", "query"),
        Field("server_protocol", "protocol"),
        Field("status", "status"),
        Field("body_bytes_sent", "bytes"),
        Field("bytes_sent", "bytes", rank=1),
        Field("http_referer", "referrer"),
        Field("http_referrer", "referrer", rank=1),
        Field("http_user_agent", "user_agent"),
        Field("request_time", "duration", milliseconds=1000),
    )
}
# For the logs of other servers.
OUR_VARIABLES = {
    field.name: field
    for field in (
        Field("absolute_request", "request", is_absolute=True),
        Field("absolute_uri", "url", is_absolute=True),
        Field("encoded_user_agent", "user_agent", is_encoded=True),
        Field("duration_with_unit", "duration", rank=1, milliseconds=None),
        Field("duration_ms", "duration", rank=1),
        Field("duration_us", "duration", rank=1, milliseconds=1e-3),
        Field("duration_ns", "duration", rank=1, milliseconds=1e-6),
    )
}
# With `:loose`, a value without quotes may hold the character that follows it.
LOOSE = {
    "request": '[^ "]*(?: [^ "]+(?: HTTP/[0-9.]+)?)?',
    "forwarded": '[^ ",;]*(?:, [0-9a-fA-F.:]*[.:][0-9a-fA-F.:]*)*',
    "duration": '[^ "]*(?: [mun]?s)?',
}
VARIABLE = re.compile(r"\$(?:\{(\w+(?::[^}]*)?)\}|(\w+))")


def nginx_layout(
    text: str, own: Mapping[str, Field] | None = None, *, whole_times: bool = False
) -> tuple[str | Field, ...]:
    """The tokens of a `log_format` string. `own` defines variables for servers that have no such syntax."""
    variables = {**VARIABLES, **OUR_VARIABLES, "_": Field(""), **(own or {})}
    if "realip_remote_addr" in text:  # then the realip module has put the client in $remote_addr
        variables["remote_addr"] = Field("remote_addr", "client")
    tokens: list[str | Field] = []
    pieces = VARIABLE.split(text.replace("$is_args$args", "$args").replace("$uri$args", "$request_uri"))
    for literal, braced, bare, after in zip(pieces[::3], pieces[1::3], pieces[2::3], pieces[3::3], strict=False):
        name, _, argument = (braced or bare).partition(":")
        if name == "time" and argument:
            is_one_value = whole_times or literal.endswith(("=", '="'))
            tokens += [literal, *_time_tokens(argument, is_one_value=is_one_value)]
            continue
        field = variables.get(name, Field(name))
        if argument:
            check_names("variable's modifier", [argument], ["loose", "comma"])
            is_loose = argument == "loose"
            field = replace(field, shape=_loose_shape(field, after)) if is_loose else replace(field, decimal_comma=True)
        if re.fullmatch("upstream_(?:addr|status|bytes_.*|.*_time|response_length)", name) and literal[-1:] != '"':
            field = replace(field, shape=UPSTREAM_LIST)
        tokens += [literal, field]
        if name == "time_local":
            tokens += [" ", Field("", "offset")]
    return joined_literals([*tokens, pieces[-1]])


def _loose_shape(field: Field, after: str) -> str:
    """The pattern of a field without quotes. It ends at the next mark that no agent has, if the layout has one."""
    if mark := re.search(r"[|\t~^#`¦│]", after):
        return f'[^{pl.escape_regex(mark[0])}"]*'
    return LOOSE.get(field.role or "", '[^"]*')


def _time_tokens(spelling: str, *, is_one_value: bool) -> list[str | Field]:
    """A time with a key, or in a cell, is one field. Otherwise its clock is a field of its own, which is quicker."""
    if spelling == "auto":
        return [Field("", "time", spelling=spelling)]
    tokens = strftime_tokens(spelling)
    if is_one_value and tokens[1:]:
        tokens = [Field("", "time_part", spelling=spelling)]
    # The date comes before the clock, wherever each is written.
    return [replace(one, rank=1) if isinstance(one, Field) and one.spelling.startswith("%H") else one for one in tokens]
