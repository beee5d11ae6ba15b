"""Visitors and visits: marks on the page views of one partition, which holds all hits of its addresses' days."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from logkin.categories import as_categorical, plain

VISIT_GAP = timedelta(minutes=30)
VISITOR = ("host", "ip", "user_agent", "day")
# Page views of one second are ordered by URL. The others, then a hash of the rest, make the order the same in all runs.
TIE_BREAKS = ("url", "referrer_domain", "status", "bytes")


def packed(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """One integer for each row, equal where the columns are. It means nothing outside this frame."""
    key, span = pl.lit(0, pl.Int64), 1
    for name in columns:
        if frame[name].null_count() < len(frame):
            codes = (as_categorical(frame[name]) if frame.schema[name] == pl.String else frame[name]).to_physical()
            frame = frame.with_columns(codes)
            low, high = int(codes.min()), int(codes.max())  # type: ignore[arg-type]
            if span * (width := high - low + 2) >= 2**63:
                key, span = key.rank("dense").cast(pl.Int64), len(frame) + 1
            key, span = key * width + (pl.col(name).cast(pl.Int64) - (low - 1)).fill_null(0), span * width
    return frame.lazy().with_columns(_key=key).select("_key").collect().to_series()


def mark_visitors(hits: pl.DataFrame) -> pl.DataFrame:
    return hits.with_columns(_visitor=packed(hits, VISITOR))


def mark_confirmed(hits: pl.DataFrame) -> pl.DataFrame:
    """`_confirmed` is true on the page views of visitors who also fetched an asset."""
    fetchers = hits["_visitor"].filter(hits["kind"] == "asset")
    rows = hits["is_page_view"].arg_true()
    confirmed = hits["_visitor"].gather(rows).is_in(fetchers.filter(fetchers.ne_missing(fetchers.shift())).implode())
    return hits.with_columns(_confirmed=_flag(len(hits), rows.filter(confirmed)))


def starts_visit() -> pl.Expr:
    """True on a visit's first page view. Rows must be sorted by visitor, then time."""
    new_visitor = pl.col("_visitor") != pl.col("_visitor").shift()
    return (new_visitor | (pl.col("time").diff() > VISIT_GAP)).fill_null(True)


def mark_visits(hits: pl.DataFrame) -> pl.DataFrame:
    """Each page view's `_visit`, and whether it is the visit's `_entry`, `_exit`, or both: a `_bounce`."""
    views = hits.select("_visitor", "time", row=pl.int_range(pl.len(), dtype=pl.UInt32)).filter(hits["is_page_view"])
    views = views.sort("_visitor", "time")
    same = (pl.col("_visitor") == pl.col("_visitor").shift()) & (pl.col("time") == pl.col("time").shift())
    if len(tied := views.select(same | same.shift(-1)).to_series().arg_true()):
        keys, rows = ["_visitor", "time", *TIE_BREAKS], views["row"].gather(tied)
        rest = hits.select(~pl.selectors.starts_with("_"))[rows].hash_rows()
        ordered = (
            plain(hits.select(keys)[rows]).with_columns(_rest=rest, _row=rows).sort(*keys, "_rest", nulls_last=True)
        )
        views = views.with_columns(views["row"].scatter(tied, ordered["_row"]))
    starts = views.select(starts_visit()).to_series()
    ends, rows = starts.shift(-1, fill_value=True), views["row"]
    return hits.with_columns(
        _visit=pl.zeros(len(hits), pl.UInt32, eager=True).scatter(rows, starts.cum_sum()),
        _entry=_flag(len(hits), rows.filter(starts)),
        _exit=_flag(len(hits), rows.filter(ends)),
    ).with_columns(_bounce=pl.col("_entry") & pl.col("_exit"))


def _flag(length: int, rows: pl.Series) -> pl.Series:
    return pl.zeros(length, pl.UInt8, eager=True).scatter(rows, 1) == 1
