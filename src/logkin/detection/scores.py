"""One score for built-in and inferred layouts: how many of the values that each reads have their column's shape."""

from functools import lru_cache

import polars as pl

from logkin.addresses.networks import is_address
from logkin.detection.shapes import ENCODED_AGENT, SHAPES
from logkin.log_formats import patterns
from logkin.log_formats.format import Field, Format
from logkin.parsing.parse import Dialect, ParseOptions, parse

# Formats that people change, by a field here or there. A vendor's is what it is.
GENERAL = ("common", "combined", "combined_extra", "main", "vhost_combined", "vhost_common", "json")
COUNTED = ("status", "bytes", "duration_ms", "protocol")  # any value of these is right
# Signs of another writer: a URL with its host that was served, as Varnish logs each, and an agent without its spaces.
UNUSUAL = rf'"[A-Z]+ https?://[^"]*" [23]|"{ENCODED_AGENT}"'
NEARLY_ALL = 0.8


def are_usual(lines: pl.Series, format: Format) -> pl.Series:
    """Which of these lines, which fit a built-in format exactly, have only usual values. Those need no score."""
    if format.json_signs:
        return pl.repeat(format.name not in GENERAL, len(lines), eager=True)
    is_usual = patterns.respell(lines, format.escaping)[0].str.contains(_usual_line(format))
    return is_usual & ~lines.str.contains(UNUSUAL) if format.name in GENERAL else is_usual


@lru_cache(maxsize=32)
def _usual_line(format: Format) -> str:
    is_general, pieces = format.name in GENERAL, []
    for token, piece in zip(format.layout, patterns.sign_pieces(format), strict=True):
        if isinstance(token, Field) and (is_general or token.role in ("referrer", "user_agent")):
            if token.role == "peer":
                piece = SHAPES["ip"].usual
            elif token.role in SHAPES:
                piece = f"(?:{SHAPES[token.role].usual}|-?)"
            elif not (token.name or token.role):
                piece = "-"
        pieces.append(piece)
    return "^" + "".join(pieces) + ("$" if is_general else "")


def score_lines(lines: pl.Series, dialect: Dialect, parsing: ParseOptions) -> pl.DataFrame:
    """For each line, how many of its values are `right` for their columns, and how many `wrong`."""
    hits = parse(lines, dialect, parsing, [*SHAPES, *COUNTED, "peer_ip"]).hits
    is_wrong = {name: pl.col(name).str.contains(shape.wrong) for name, shape in SHAPES.items()}
    right = [pl.col(name).str.contains(f"^(?:{shape.usual})$") & ~is_wrong[name] for name, shape in SHAPES.items()]
    right += [
        pl.col(*COUNTED).is_not_null(),
        pl.col("ip") != pl.col("peer_ip"),
        pl.col("url").str.contains("?", literal=True),
    ]
    are_swapped = is_address(hits["host"]) & ~is_address(hits["ip"]).fill_null(False)
    found = hits.select(
        "_row", right=pl.sum_horizontal(right), wrong=pl.sum_horizontal(*is_wrong.values(), are_swapped)
    )
    every = pl.int_range(len(lines), dtype=pl.UInt32, eager=True).to_frame("_row")
    return every.join(found, on="_row", how="left", maintain_order="left").fill_null(0).drop("_row").cast(pl.Int64)


def misreads(found: pl.DataFrame) -> bool:
    """Whether too many values are wrong for their columns, by the scores of some lines."""
    return bool(found.select(pl.sum("wrong") > (1 - NEARLY_ALL) * (pl.col("right") > 0).sum()).item())


def is_better(inferred: pl.DataFrame, known: pl.DataFrame, *, has_more_fields: bool) -> bool:
    """Whether an inferred layout scores better than a built-in one. It must gain on more than a few lines."""
    gain = (inferred - known).select(pl.sum("right") - 2 * pl.sum("wrong")).item()
    return bool(gain >= 0 if has_more_fields else gain > len(known) / 20)
