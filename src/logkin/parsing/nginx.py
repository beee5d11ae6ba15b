"""nginx's variables, and layouts written with them."""

import re
from collections.abc import Mapping
from dataclasses import replace

from logkin.parsing.format import Field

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
VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")


def nginx_layout(text: str, own: Mapping[str, Field] | None = None) -> tuple[str | Field, ...]:
    """The tokens of a `log_format` string. `own` defines variables for servers that have no such syntax."""
    variables = {**VARIABLES, "_": Field(""), **(own or {})}
    if "realip_remote_addr" in text:  # then the realip module has put the client in $remote_addr
        variables["remote_addr"] = Field("remote_addr", "client")
    tokens: list[str | Field] = []
    pieces = VARIABLE.split(text.replace("$is_args$args", "$args").replace("$uri$args", "$request_uri"))
    for literal, braced, bare in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        name = braced or bare
        field = variables.get(name, Field(name))
        if re.fullmatch("upstream_(?:addr|status|bytes_.*|.*_time|response_length)", name) and literal[-1:] != '"':
            field = replace(field, shape=UPSTREAM_LIST)
        tokens += [literal, field]
        if name == "time_local":
            tokens += [" ", Field("", "offset")]
    return tuple(filter(None, [*tokens, pieces[-1]]))
