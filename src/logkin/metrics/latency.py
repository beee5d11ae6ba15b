"""Percentiles from histograms, which add up over partitions."""

import polars as pl

# Rounding to three digits moves a duration by at most 0.5%, and leaves whole milliseconds below 1,000 exact.
BUCKET = pl.col("duration_ms").round_sig_figs(3)


def percentile(histograms: pl.Series, percent: int) -> pl.Series:
    """For each list of (`_bucket`, `_rows`), the smallest duration that `percent` of the requests do not exceed."""
    bars = (
        histograms.to_frame("bar").with_row_index().explode("bar").unnest("bar").drop_nulls().sort("index", "_bucket")
    )
    rows = pl.col("_rows").cast(pl.Int64)
    reached = bars.filter((rows.cum_sum() * 100 >= rows.sum() * percent).over("index"))
    firsts = reached.filter(pl.col("index").is_first_distinct())
    return pl.Series([], dtype=pl.Float64).clear(len(histograms)).scatter(firsts["index"], firsts["_bucket"])
