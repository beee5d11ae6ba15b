"""Which row of one trace is which row of another.

It is Heckel's method ("A technique for isolating differences between files", 1978): a request that each log has
once pairs off, and then so do equal neighbours. That finds moved and joined pieces, and tells identical lines apart.
"""

import numpy as np
import polars as pl

from logkin.copies.traces import keys
from logkin.hits.arrays import Flags
from logkin.kernels.declare import Numbers

NONE = -1


def partners(trace: pl.DataFrame, other: pl.DataFrame) -> tuple[Numbers, Flags]:
    """For each row the other trace's row or `NONE`, and whether each log has its request just once."""
    own, others = (one.select(keys()).with_row_index("row") for one in (trace, other))
    found = np.full(len(own), NONE)
    _pair(found, own.filter(pl.col("key").is_unique()), others.filter(pl.col("key").is_unique()))
    is_single = found != NONE
    _spread(found, own["key"].to_numpy(), others["key"].to_numpy(), len(own))
    _pair(found, _numbered(own.filter(found == NONE)), _numbered(others.filter(_is_free(found, len(others)))))
    # A line that was edited or cut short still has its time and peer, and its place beside a shared line.
    _spread(found, _moments(trace), _moments(other), 1)
    return found, is_single


def _moments(trace: pl.DataFrame) -> Numbers:
    return trace.select(pl.struct("time", "peer").hash()).to_series().to_numpy()


def _pair(found: Numbers, own: pl.DataFrame, others: pl.DataFrame) -> None:
    pairs = own.join(others, on=[name for name in own.columns if name != "row"])
    found[pairs["row"].to_numpy()] = pairs["row_right"].to_numpy()


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """So that identical requests pair off in their order."""
    is_first = rows["key"].is_first_distinct()
    repeats = rows.filter(~is_first).with_columns(repeat=pl.int_range(1, pl.len() + 1).over("key"))
    return pl.concat([rows.filter(is_first).with_columns(repeat=pl.lit(0, pl.Int64)), repeats])


def _is_free(found: Numbers, size: int) -> Flags:
    is_free = np.ones(size, np.bool_)
    is_free[found[found != NONE]] = False
    return is_free


def _spread(found: Numbers, own: Numbers, others: Numbers, most: int) -> None:
    """Pair the rows that follow a pair, or lead up to one, for as long as their values are equal: at most so many."""
    for step in (1, -1):
        rows = np.flatnonzero(found == NONE)[::step]
        if not len(rows):
            return
        # For each row without a partner, where its gap starts among these rows, and the row beside the gap.
        is_start = np.diff(rows, prepend=rows[0]) != step
        start = np.maximum.accumulate(np.where(is_start, np.arange(len(rows)), 0))
        beside = rows[start] - step
        places = found.take(beside, mode="clip") + rows - beside
        fits = (
            (beside >= 0) & (beside < len(own)) & (places >= 0) & (places < len(others)) & (abs(rows - beside) <= most)
        )
        fits &= (others.take(places, mode="clip") == own[rows]) & _is_free(found, len(others)).take(places, mode="clip")
        misfits = np.cumsum(~fits)
        chosen = np.flatnonzero(fits & (misfits == misfits[start]) & fits[start])
        chosen = chosen[pl.Series(places[chosen]).is_first_distinct().to_numpy()]
        found[rows[chosen]] = places[chosen]
