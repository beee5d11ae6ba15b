"""The columns that come straight from the log."""

import polars as pl

from logkin.addresses.networks import is_proxy, mask
from logkin.columns.column import ADDRESS_NOTE, BEFORE_MASKS, Column
from logkin.hits import Coded
from logkin.parsing.missing_fields import FLAGS
from logkin.parsing.schema import PARSED

LOG_NAME = "log"
DESCRIPTIONS = {
    "time": "When the request was logged.",
    "ip": "The client's address, found behind trusted proxies if the log has X-Forwarded-For.",
    "peer_ip": "The address that connected to the server.",
    "remote_user": "The authenticated user.",
    "host": "The virtual host, in lower case and without a port.",
    "method": "The HTTP method. Null if the request was not HTTP.",
    "url": "The request target, with the log's escaping undone and percent-encoding kept.",
    "protocol": "The HTTP version.",
    "status": "The response's status code.",
    "bytes": "The response's size.",
    "referrer": "The Referer header.",
    "user_agent": "The User-Agent header.",
    "duration_ms": "How long the request took, in milliseconds.",
    "logs_agent": "Whether the server logged user agents at this line, so that a missing one says something.",
}


def null_column(name: str, rows: int) -> Coded:
    """One of `BEFORE_MASKS`, for hits that do not have it."""
    return Coded.constant(pl.Series([None], dtype=_dtype_of(name)), rows)


def _dtype_of(name: str) -> type[pl.DataType]:
    return pl.String if name == ADDRESS_NOTE else pl.UInt32


def _network(hits: pl.DataFrame, _: object) -> pl.Expr:
    start = pl.lit(mask(hits["ip"]))
    return start + pl.when(start.str.contains(":", literal=True)).then(pl.lit("/48")).otherwise(pl.lit("/24"))


def _pace(*_: object) -> pl.Expr:
    """The duration, rounded down to a power of the fourth root of two."""
    return pl.lit(2.0).pow((pl.col("_bucket").clip(0.01).log(2) * 4).floor() / 4)


COLUMNS = (
    *(Column(name, dtype, DESCRIPTIONS[name]) for name, dtype in PARSED.items()),
    *(Column(name, pl.Boolean) for name in FLAGS),
    *(Column(name, _dtype_of(name)) for name in BEFORE_MASKS),
    Column(
        LOG_NAME,
        pl.String,
        "The log's name without its rotation suffix, with as much of its folder as tells it from the other logs.",
    ),
    Column(
        "is_proxy",
        pl.Boolean,
        "Whether `ip` is itself a private address, a CDN's or another trusted proxy's, and so hides the client.",
        ("ip",),
        lambda hits, rules: is_proxy(hits["ip"], rules.proxies),
    ),
    Column("network", pl.String, "The client's /24 or /48, as in 192.0.2.0/24.", ("ip",), _network),
    Column("_timed", pl.Boolean, "", ("duration_ms",), lambda *_: pl.col("duration_ms").is_not_null()),
    Column("_pace", pl.Float64, "", ("_bucket",), _pace),
    # Rounding to three digits moves a duration by at most 0.5%, and leaves whole milliseconds below 1,000 exact.
    Column("_bucket", pl.Float64, "", ("duration_ms",), lambda *_: pl.col("duration_ms").round_sig_figs(3)),
)
