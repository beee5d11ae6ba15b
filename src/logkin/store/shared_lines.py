"""The lines of an input whose requests another input brought first.

A request is one row, however many inputs have it. An input notes for each such line the row that stands for it, so
that it can be compared whole with later logs, and so that removing the other input takes nothing from it.
"""

import base64
import zlib

import numpy as np
import polars as pl

from logkin.kernels.declare import Numbers
from logkin.parsing.reader import LINE
from logkin.store.manifest import Input, Manifest
from logkin.store.parts import INPUT

LINES = 2**40  # no input has as many
SHARED = pl.Schema({"line": pl.Int64(), "row": pl.Int64()})
HOLDER = pl.col("row") // LINES


def row_of(holder: pl.Expr, line: pl.Expr) -> pl.Expr:
    """A number that stays with a row for good."""
    return (holder.cast(pl.Int64) * LINES + line).alias("row")


ROW = row_of(pl.col(INPUT), pl.col(LINE))


def shared_rows(known: Input) -> pl.DataFrame:
    """Each such `line` with its `row`."""
    lines, rows, lengths = _runs(known)
    steps = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return pl.DataFrame([np.repeat(lines, lengths) + steps, np.repeat(rows, lengths) + steps], SHARED, orient="col")


def holders(known: Input) -> set[int]:
    """The inputs that brought those rows."""
    return set(np.unique(_runs(known)[1] // LINES).tolist())


def rows_shared_of(manifest: Manifest, ids: set[int]) -> pl.Series:
    """The rows that any input shares, if it shares some of these inputs'."""
    sharing = (one for one in manifest.inputs if one.shared and not ids.isdisjoint(holders(one)))
    return pl.concat([SHARED.to_frame(), *map(shared_rows, sharing)])["row"]


def packed(shared: pl.DataFrame) -> str:
    """For `Input.shared`. Nearly always the lines are a few long runs."""
    run = pl.struct(pl.col("line") - pl.int_range(pl.len()), pl.col("row") - pl.col("line")).rle_id().alias("run")
    runs = shared.sort("line").group_by(run, maintain_order=True).agg(pl.col("line", "row").first(), pl.len())
    numbers = runs.drop("run").to_numpy().astype("<i8").T
    return base64.b64encode(zlib.compress(np.diff(numbers, prepend=0).tobytes())).decode() if len(runs) else ""


def _runs(known: Input) -> Numbers:
    """The first line, the first row and the length of each run."""
    data = zlib.decompress(base64.b64decode(known.shared)) if known.shared else b""
    return np.frombuffer(data, "<i8").reshape(3, -1).cumsum(axis=1)


def is_among(rows: pl.Series) -> pl.Expr:
    """Whether a part's row is one of these."""
    if rows.is_empty():
        return ROW.is_null()
    ordered = pl.lit(rows.sort())
    return ordered.gather(ordered.search_sorted(ROW).clip(upper_bound=len(rows) - 1)) == ROW
