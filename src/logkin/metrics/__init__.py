"""The table of metrics."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import polars as pl

from logkin.metrics.latency import percentile
from logkin.zones import INSTANT

VISITOR = ("host", "ip", "user_agent", "day")
RELIABLE = 5  # requests, below which percentiles say little


@dataclass(frozen=True)
class Part:
    """A figure that is measured in each partition, and then merged. It looks at the hits for which `over` is true.

    - `count` counts them, and `sum`, `min`, `max` and `or` fold their values in the column `of`.
    - `distinct` counts the values of `of`.
    - `peak` is the most hits that have one value of each column in `per`, and `histogram` lists those numbers.
    """

    name: str
    how: Literal["count", "sum", "min", "max", "or", "distinct", "peak", "histogram"]
    of: str = ""
    over: str = ""
    per: tuple[str, ...] = ()

    @property
    def merge(self) -> str:
        return {"count": "sum", "distinct": "sum", "peak": "max"}.get(self.how, self.how)

    @property
    def inputs(self) -> list[str]:
        return [name for name in (self.of, self.over, *self.per) if name]


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    needs: tuple[str, ...]  # columns, and the marks that `marks.mark` makes
    parts: tuple[Part, ...]
    finish: Callable[[Mapping[str, pl.Series]], pl.Series] | None = None  # without it, the metric is its one part
    dtype: pl.DataType | type[pl.DataType] = pl.Int64
    adds_up: bool = True  # over days and hosts, by its parts' merge


def _count(name: str, description: str, over: str, needs: tuple[str, ...] = ()) -> Metric:
    return Metric(name, description, (*needs, over), (Part(f"_{name}", "count", over=over),))


def _distinct(name: str, description: str, of: str, over: str, needs: tuple[str, ...]) -> Metric:
    return Metric(name, description, (*needs, of, over), (Part(f"_{name}", "distinct", of, over),))


def _percentile(percent: int) -> Metric:
    histogram = Part("_durations", "histogram", over="_timed", per=("_bucket",))
    description = f"The duration that {percent}% of requests do not exceed, within 1%."
    finish = partial(lambda percent, parts: percentile(parts["_durations"], percent), percent)
    return Metric(f"p{percent}_ms", description, ("_timed", "_bucket"), (histogram,), finish, pl.Float64, adds_up=False)


REQUESTS = Part("_requests", "count")
VISITORS = (*VISITOR, "is_page_view", "_visitor")
VISITS = (*VISITORS, "time", "_visit")
METRICS = {
    metric.name: metric
    for metric in (
        Metric("requests", "Lines kept.", (), (REQUESTS,)),
        Metric("bytes", "The responses' sizes, summed.", ("bytes",), (Part("_bytes", "sum", "bytes"),)),
        _count("errors", "Requests with status 400 or above.", "_failed"),
        _count("bot_requests", "Requests by bots.", "is_bot"),
        Metric(
            "ips",
            "Distinct client addresses.",
            ("ip", "_address"),
            # An address with a large share of the traffic is spread over partitions, and has a bit of its own.
            (Part("_ips", "distinct", "_address", "_usual_address"), Part("_busy_ips", "or", "_busy_bit")),
            lambda parts: parts["_ips"] + parts["_busy_ips"].bitwise_count_ones(),
            adds_up=False,
        ),
        _count(
            "page_views", "GET requests for a page, with status 304 or 2xx but not 206, not by a bot.", "is_page_view"
        ),
        _distinct(
            "visitors",
            "Distinct (host, address, user agent, day) with a page view, so they add up over days and hosts.",
            "_visitor",
            "is_page_view",
            VISITORS,
        ),
        _distinct(
            "confirmed_visitors",
            "Visitors who also fetched an asset, as browsers do and most disguised bots do not.",
            "_visitor",
            "_confirmed",
            (*VISITORS, "kind"),
        ),
        _distinct(
            "visits", "Runs of a visitor's page views with no gap over 30 minutes.", "_visit", "is_page_view", VISITS
        ),
        _count("entries", "Visits that start here.", "_entry", VISITS),
        _count("exits", "Visits that end here.", "_exit", VISITS),
        _count("bounces", "Visits that start here and have one page view.", "_bounce", VISITS),
        *map(_percentile, (50, 95, 99)),
        Metric(
            "peak_per_minute",
            "The most requests that one address made in one clock minute.",
            ("ip", "_address", "_minute"),
            (Part("_peak", "peak", over="_has_address", per=("_address", "_minute")),),
            adds_up=False,  # an address's minute can span hosts
        ),
        Metric(
            "first_seen", "The time of the first request.", ("time",), (Part("_first", "min", "time"),), dtype=INSTANT
        ),
        Metric("last_seen", "The time of the last request.", ("time",), (Part("_last", "max", "time"),), dtype=INSTANT),
    )
}
# With those that only order rows.
ALL_METRICS = {
    **METRICS,
    "_requests": Metric("_requests", "For when a column is called `requests`.", (), (REQUESTS,)),
    "_reliable": Metric("_reliable", "", (), (REQUESTS,), lambda parts: parts["_requests"] >= RELIABLE),
}


def needs_of(metrics: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(need for name in metrics for need in ALL_METRICS[name].needs))


def parts_of(metrics: Iterable[str]) -> list[Part]:
    return list(dict.fromkeys(part for name in metrics for part in ALL_METRICS[name].parts))


def measured_columns(metrics: Iterable[str]) -> list[str]:
    """Those of the needs that measuring itself reads. The rest only go into marks."""
    return list(dict.fromkeys(name for part in parts_of(metrics) for name in part.inputs))
