"""Percentiles from histograms, which add up over partitions."""

import polars as pl

from logkin.hits.arrays import numbered
from logkin.kernels.declare import Codes

HISTOGRAM = pl.List(pl.Struct({"bucket": pl.Float64, "hits": pl.Int64}))


def histograms(bars: pl.DataFrame, keys: Codes) -> pl.Series:
    """The histogram of each of these keys, from rows of `key`, `bucket` and `hits`."""
    if bars.is_empty():
        return pl.Series([], dtype=HISTOGRAM).clear(len(keys))
    lists = bars.group_by("key").agg(bars=pl.struct("bucket", "hits"))
    return pl.DataFrame({"key": keys}).join(lists, on="key", how="left", maintain_order="left")["bars"]


def bars_of(histograms: pl.Series, keys: Codes) -> pl.DataFrame:
    """The reverse of `histograms`."""
    return pl.DataFrame({"key": keys, "bars": histograms}).drop_nulls().explode("bars").unnest("bars")


def percentile(histograms: pl.Series, percent: int) -> pl.Series:
    """For each histogram, the smallest duration that `percent` of the requests do not exceed."""
    bars = bars_of(histograms, numbered(len(histograms))).sort("key", "bucket")
    hits = pl.col("hits")
    firsts = bars.filter((hits.cum_sum() * 100 >= hits.sum() * percent).over("key")).filter(
        pl.col("key").is_first_distinct()
    )
    return pl.Series([], dtype=pl.Float64).clear(len(histograms)).scatter(firsts["key"], firsts["bucket"])
