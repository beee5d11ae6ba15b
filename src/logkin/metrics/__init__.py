"""The table of metrics."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import polars as pl

from logkin.metrics.latency import percentile
from logkin.metrics.visits import TIE_BREAKS, VISITOR
from logkin.zones import INSTANT


@dataclass(frozen=True)
class Part:
    """A figure that is measured in each partition, and then merged.

    The hits for which the column `over` is true are first grouped by `per` as well, each group with its `_rows`.
    """

    name: str
    measure: pl.Expr
    merge: Literal["sum", "min", "max", "bitwise_or", "concat"] = "sum"
    over: str | None = None
    per: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[str]:
        return [*filter(None, [self.over]), *self.per, *self.measure.meta.root_names()]


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    needs: tuple[str, ...]  # columns, and the marks that `marks.mark` makes
    parts: tuple[Part, ...]
    finish: Callable[[pl.DataFrame], pl.Series] | None = None  # without it, the metric is its one part
    dtype: pl.DataType | type[pl.DataType] = pl.Int64
    adds_up: bool = True  # over days and hosts, by its parts' merge


def _sum(name: str, description: str, needs: tuple[str, ...], value: pl.Expr) -> Metric:
    return Metric(name, description, needs, (Part(name, value.sum()),))


def _distinct(name: str, description: str, needs: tuple[str, ...], over: str, per: str) -> Metric:
    return Metric(name, description, (*needs, over, per), (Part(name, pl.len(), over=over, per=(per,)),))


def _percentile(percent: int) -> Metric:
    histogram = Part("_durations", pl.struct("_bucket", "_rows"), "concat", over="_timed", per=("_bucket",))
    description = f"The duration that {percent}% of requests do not exceed, within 1%."
    finish = partial(lambda percent, parts: percentile(parts["_durations"], percent), percent)
    needs = ("duration_ms", "_timed", "_bucket")
    return Metric(f"p{percent}_ms", description, needs, (histogram,), finish, pl.Float64, adds_up=False)


VISITORS = (*VISITOR, "is_page_view", "_visitor")
VISITS = (*VISITORS, "time", *TIE_BREAKS, "_visit")
METRICS = {
    metric.name: metric
    for metric in (
        Metric("requests", "Lines kept.", (), (Part("requests", pl.len()),)),
        _sum("bytes", "The responses' sizes, summed.", ("bytes",), pl.col("bytes")),
        _sum("errors", "Requests with status 400 or above.", ("status",), pl.col("status") >= 400),
        _sum("bot_requests", "Requests by bots.", ("is_bot",), pl.col("is_bot")),
        Metric(
            "ips",
            "Distinct client addresses.",
            ("ip", "_address"),
            # An address with a large share of the traffic is spread over partitions, and has a bit of its own.
            (
                Part("_ips", pl.len(), over="_usual_address", per=("_address",)),
                Part("_busy_ips", pl.col("_busy_bit").bitwise_or(), "bitwise_or"),
            ),
            lambda parts: parts["_ips"] + parts["_busy_ips"].bitwise_count_ones().fill_null(0),
            adds_up=False,
        ),
        _sum(
            "page_views",
            "GET requests for a page, with status 304 or 2xx but not 206, not by a bot.",
            ("is_page_view",),
            pl.col("is_page_view"),
        ),
        _distinct(
            "visitors",
            "Distinct (host, address, user agent, day) with a page view, so they add up over days and hosts.",
            VISITORS,
            "is_page_view",
            "_visitor",
        ),
        _distinct(
            "confirmed_visitors",
            "Visitors who also fetched an asset, as browsers do and most disguised bots do not.",
            (*VISITORS, "kind"),
            "_confirmed",
            "_visitor",
        ),
        _distinct(
            "visits", "Runs of a visitor's page views with no gap over 30 minutes.", VISITS, "is_page_view", "_visit"
        ),
        _sum("entries", "Visits that start here.", VISITS, pl.col("_entry")),
        _sum("exits", "Visits that end here.", VISITS, pl.col("_exit")),
        _sum("bounces", "Visits that start here and have one page view.", VISITS, pl.col("_bounce")),
        *map(_percentile, (50, 95, 99)),
        Metric(
            "peak_per_minute",
            "The most requests that one address made in one clock minute.",
            ("ip", "time", "_address", "_minute"),
            (Part("peak_per_minute", pl.col("_rows").max(), "max", over="_has_address", per=("_address", "_minute")),),
            adds_up=False,  # an address's minute can span hosts
        ),
        *(
            Metric(name, f"The time of the {word} request.", ("time",), (part,), dtype=INSTANT)
            for name, word, part in (
                ("first_seen", "first", Part("first_seen", pl.col("time").min(), "min")),
                ("last_seen", "last", Part("last_seen", pl.col("time").max(), "max")),
            )
        ),
    )
}


def needs_of(metrics: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(need for name in metrics for need in METRICS[name].needs))


def measured_columns(metrics: Iterable[str]) -> list[str]:
    """Those of the needs that measuring itself reads. The rest only go into marks."""
    return [name for metric in metrics for part in METRICS[metric].parts for name in part.inputs]
