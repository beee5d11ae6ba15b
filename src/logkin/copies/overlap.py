"""The lines that two logs share.

Shared lines prove a copy when they run on, in order, to the end of either log, and hold requests of several clients
that are no monitors. A run goes on past lines that only one of the logs has, and ends where both have their own. Once
a copy is proven, every run with such a client is part of it, as when the pieces of a log were joined in another order.
"""

import numpy as np
import polars as pl

from logkin.copies.pairing import NONE, partners
from logkin.copies.traces import keys
from logkin.zones import MINUTE

PAIRS = pl.Schema({"line": pl.Int64(), "known_line": pl.Int64()})
SEVERAL = 2  # clients
SEAM = MINUTE  # where the time goes back by more, one log may have been joined to another
# A client that keeps repeating a few requests may be a monitor that does not say so. It proves nothing if it is a bot,
# and otherwise only as one of a crowd.
FEW_REQUESTS, REPEATS, CROWD = 3, 3, 8


def shared_lines(new: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Of two traces, each `line` of the new one that is a proven copy, and its `known_line`."""
    if not (_has_end_of(new, known) or _has_end_of(known, new)):
        return PAIRS.to_frame()
    pairs = _pairs(new, known)
    is_repeater = pl.col("client").is_in(pl.concat([_repeaters(new), _repeaters(known)]).implode())
    is_witness = ~pl.col("is_monitor") & ~is_repeater
    is_in_crowd = ~pl.col("is_monitor") & ~(is_repeater & pl.col("is_bot"))
    last_runs = pairs.filter(pl.col("run").is_in(pl.col("run").filter("is_last").implode()))
    for witness, needed in ((is_witness, SEVERAL), (is_in_crowd, CROWD)):
        clients = last_runs.filter(witness).group_by("run").agg(pl.col("client").n_unique())["client"]
        if (clients >= needed).any():
            return _copied(pairs.with_columns(is_witness=witness)).select(PAIRS.names())
    return PAIRS.to_frame()


def same_lines(new: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """The same, if the known trace is what is left of this very log: each row at its line, as far as the log goes."""
    both = known.filter(pl.col("line") <= new["line"].max()).select("line", keys())
    is_same = both.join(new.select("line", keys()), on=["line", "key"], how="anti").is_empty()
    return both.select("line", known_line="line") if is_same else PAIRS.to_frame()


def _ends(trace: pl.DataFrame) -> pl.Series:
    """Which rows are the last of the log, or of one that another was joined to."""
    return (trace["time"].diff(-1) > SEAM).fill_null(True)


def _has_end_of(trace: pl.DataFrame, other: pl.DataFrame) -> bool:
    """This is quickly seen, and seldom true of two logs."""
    ends = other.filter(_ends(other))
    near = trace.filter(pl.col("time").is_in(ends["time"].implode()))
    return not near.join(ends, on=["time", "peer"], how="semi").is_empty()


def _pairs(new: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """The new rows that have a partner, each with the number of its `run`, and of its `piece`, which skips no line."""
    found = partners(new, known)
    rows = np.flatnonzero(found != NONE)
    places = found[rows]
    step, known_step = np.diff(rows, prepend=0), np.diff(places, prepend=0)
    return new.select("line", "client", "is_monitor", "is_bot")[rows].with_columns(
        known_line=known["line"].gather(places),
        piece=np.cumsum((step != 1) | (known_step != 1), dtype=np.uint32),
        run=np.cumsum((known_step < 0) | ((step != 1) & (known_step != 1)), dtype=np.uint32),
        is_first=(rows == 0) | (places == 0),
        is_last=_ends(new).gather(rows) | _ends(known).gather(places),
    )


def _repeaters(trace: pl.DataFrame) -> pl.Series:
    requests = pl.col("request").n_unique()
    repeats = (requests <= FEW_REQUESTS) & (pl.len() >= REPEATS * requests)
    return trace.group_by("client").agg(repeats=repeats).filter("repeats")["client"]


def _copied(pairs: pl.DataFrame) -> pl.DataFrame:
    """The runs with a witness. Monitors' lines that lie apart from a run's others may be another server's."""
    is_firm = pl.col("is_witness") | pl.col("is_first") | pl.col("is_last")
    firm = pl.col("piece").filter(is_firm)
    runs = pairs.group_by("run").agg(pl.col("is_witness").any(), low=firm.min(), high=firm.max()).filter("is_witness")
    return pairs.join(runs, on="run", maintain_order="left").filter(pl.col("piece").is_between("low", "high"))
