"""Partitions by client address, and the marks on their hits that metrics count."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import polars as pl

from logkin.categories import as_categorical, per_value
from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.engines.dataset import Route, Tables, hash_rows
from logkin.metrics.latency import BUCKET
from logkin.metrics.visits import mark_confirmed, mark_visitors, mark_visits
from logkin.threads import side_by_side

BUSY_SHARE = 50  # an address with over a fiftieth of the sample is busy, so there are fewer than an Int64 has bits


@dataclass
class ByAddress:
    """Routes all hits of an address to one partition, so that distinct counts add up.

    Behind a load balancer one address has all the traffic, so a busy address is routed a day at a time.
    """

    rules: Rules
    busy: tuple[str, ...] = ()

    def plan(self, sample: Callable[[], Tables]) -> Route:
        addresses = sample()["hits"]["ip"]
        busy = addresses.drop_nulls().value_counts().filter(pl.col("count") > len(addresses) / BUSY_SHARE)["ip"]
        self.busy = tuple(busy.cast(pl.String))
        return self.route

    def route(self, _: str, hits: pl.DataFrame) -> pl.Series:
        route = hash_rows(hits, ["ip"])
        if (is_busy := hits["ip"].is_in(self.busy).fill_null(True)).any():
            days = derive(hits.select("time"), ["day"], self.rules)["day"]
            route = (route ^ days.hash()).zip_with(is_busy, route)
        return route


def mark(hits: pl.DataFrame, needs: Collection[str], busy: tuple[str, ...]) -> pl.DataFrame:
    """The hits with the marks that are in `needs`. Marks outlast masking, so that counts come first."""
    if "_address" in needs:
        address = as_categorical(hits["ip"])
        bits = {one: 1 << place for place, one in enumerate(busy)}
        hits = hits.with_columns(_address=address.to_physical(), _has_address=address.is_not_null())
        if bits:
            bit = partial(pl.Series.replace_strict, old=bits, default=0, return_dtype=pl.Int64)
            hits = hits.with_columns(_busy_bit=per_value(address, bit))
            hits = hits.with_columns(_usual_address=pl.col("_has_address") & (pl.col("_busy_bit") == 0))
        else:
            hits = hits.with_columns(_usual_address="_has_address")
    if "_minute" in needs:
        hits = hits.with_columns(_minute=(pl.col("time").to_physical() // 60_000_000).cast(pl.Int32))
    if "_bucket" in needs:
        bucket = BUCKET if hits["duration_ms"].count() else pl.lit(None, pl.Float64)
        hits = hits.with_columns(_timed=pl.col("duration_ms").is_not_null(), _bucket=bucket)
    if "_visitor" in needs:
        hits = mark_visitors(hits)
    steps = [step for name, step in (("_confirmed", mark_confirmed), ("_visit", mark_visits)) if name in needs]
    marked = side_by_side(lambda step: step(hits), steps, len(hits))
    return hits.with_columns(column for one in marked for column in one if column.name not in hits)
