"""Whether a format's values are what it says they are."""

from functools import lru_cache

import polars as pl

from logkin.addresses.networks import IPV4
from logkin.log_formats import patterns
from logkin.log_formats.format import Field, Format
from logkin.parsing.parse import Dialect, ParseOptions, parse

# Formats that people change, by a field here or there. A vendor's is what it is.
GENERAL = ("common", "combined", "combined_extra", "main", "vhost_combined", "vhost_common", "json")
AN_ADDRESS = rf"^(?:{IPV4}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$"
AN_AGENT = r"^[A-Za-z][\w. -]*/v?[0-9]"
AN_ENCODED_AGENT = r"^Mozilla/[0-9.]+(?:\+|%20)[^ ]*$"
A_URL = r"^[a-z][a-z0-9+.-]*://"
# For each column, what counts for a value and what counts against it.
LOOKS = {
    "ip": (f"{AN_ADDRESS}|[a-z]", r"^[0-9]+$|[ /]"),
    "host": (r"^[\w.-]*[a-z][\w.-]*$", r"[ /]|^[0-9]+$|:.*[tz]$"),
    "remote_user": (".", rf"{AN_ADDRESS}|^[0-9]+\.[0-9]+$"),
    "method": ("^[A-Z]+$", "[^A-Za-z_-]"),
    "url": ("^/", r"^[^/*h]"),
    "referrer": (A_URL, rf"{AN_AGENT}|{AN_ADDRESS}|^[0-9.]+$"),
    "user_agent": ("[A-Za-z]", rf"{A_URL}\S*$|{AN_ADDRESS}|^[0-9.]+$|\x22(?:$|\s\x22)|{AN_ENCODED_AGENT}"),
}
COUNTED = ("status", "bytes", "duration_ms", "protocol")
# What the fields of a general format look like in a line that gives no cause for doubt.
USUAL = {
    "peer": rf"(?:{IPV4}|[0-9a-f]*:[0-9a-f:.]*)",
    "host": r"(?:[\w.-]*[A-Za-z][\w.-]*(?::[0-9]+)?|[0-9.]+:[0-9]+|-)",
    "remote_user": r"(?:[^ .]*|[^ ]*@[^ ]*)",
    "referrer": r'(?:-?|[a-z][a-z0-9+.-]*://[^"]*)',
    "user_agent": r'(?:-?|[A-Za-z][^"/]*(?:/[^/"][^"]*)?)',
}
# Signs of another writer: a URL with its host that was served, as Varnish logs each, and an agent without its spaces.
UNUSUAL = r'"[A-Z]+ https?://[^"]*" [23]|"Mozilla/5\.0(?:\+|%20)[^ "]*"'
NEARLY_ALL = 0.8


@lru_cache(maxsize=32)
def _usual_line(format: Format) -> str:
    is_general, pieces = format.name in GENERAL, []
    for token, piece in zip(format.layout, patterns.sign_pieces(format), strict=True):
        if isinstance(token, Field) and is_general:
            piece = USUAL.get(token.role or "", piece) if token.name or token.role else "-"
        elif isinstance(token, Field) and token.role in ("referrer", "user_agent"):
            piece = USUAL[token.role]
        pieces.append(piece)
    return "^" + "".join(pieces) + ("$" if is_general else "")


def are_usual(lines: pl.Series, format: Format) -> pl.Series:
    """Which of these lines, which fit a built-in format exactly, give no cause for doubt."""
    if format.json_signs:
        return pl.repeat(format.name not in GENERAL, len(lines), eager=True)
    is_usual = patterns.respell(lines, format.escaping)[0].str.contains(_usual_line(format))
    return is_usual & ~lines.str.contains(UNUSUAL) if format.name in GENERAL else is_usual


def merits(lines: pl.Series, dialect: Dialect, parsing: ParseOptions) -> pl.DataFrame:
    """For each line, how many of its values are `right` for their columns, and how many `wrong`."""
    hits = parse(lines, dialect, parsing, [*LOOKS, *COUNTED, "peer_ip"]).hits
    right = [pl.col(name).str.contains(good) & ~pl.col(name).str.contains(bad) for name, (good, bad) in LOOKS.items()]
    right += [
        pl.col(*COUNTED).is_not_null(),
        pl.col("ip") != pl.col("peer_ip"),
        pl.col("url").str.contains("?", literal=True),
    ]
    wrong = [pl.col(name).str.contains(bad) for name, (_, bad) in LOOKS.items()]
    wrong.append(pl.col("host").str.contains(AN_ADDRESS) & ~pl.col("ip").str.contains(AN_ADDRESS).fill_null(False))
    found = hits.select("_row", right=pl.sum_horizontal(right), wrong=pl.sum_horizontal(wrong))
    every = pl.int_range(len(lines), dtype=pl.UInt32, eager=True).to_frame("_row")
    return every.join(found, on="_row", how="left", maintain_order="left").fill_null(0).drop("_row").cast(pl.Int64)


def misreads(found: pl.DataFrame) -> bool:
    """Whether too many values are wrong for their columns, by the scores of some lines."""
    return bool(found.select(pl.sum("wrong") > (1 - NEARLY_ALL) * (pl.col("right") > 0).sum()).item())


def is_better(inferred: pl.DataFrame, known: pl.DataFrame, *, has_more_fields: bool) -> bool:
    """Whether an inferred layout scores better than a built-in one. It must gain on more than a few lines."""
    gain = (inferred - known).select(pl.sum("right") - 2 * pl.sum("wrong")).item()
    return bool(gain >= 0 if has_more_fields else gain > len(known) / 20)
