"""The table of metrics."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import polars as pl

from logkin.columns.column import PATH_KEY
from logkin.columns.signs import CLIENT
from logkin.metrics.latency import percentile
from logkin.parsing.missing_fields import LOGS
from logkin.times.zones import INSTANT

WEIGHT_OF_2XX = 2**30
RELIABLE = 5  # requests, below which percentiles say little


@dataclass(frozen=True)
class Aggregate:
    """A figure that is measured in each partition, and then merged. It looks at the hits for which `over` is true.

    - `count` counts them, and `sum`, `min` and `max` fold their values in the column `of`.
    - `distinct` counts the values of `of`.
    - `peak` is the most hits that have one value of each column in `per`, and `histogram` lists those numbers.
    - `combinations` counts the different values that the columns in `per` have together.
    """

    name: str
    how: Literal["count", "sum", "min", "max", "distinct", "peak", "histogram", "combinations"]
    of: str = ""
    over: str = ""
    per: tuple[str, ...] = ()

    @property
    def merge(self) -> str:
        return {"count": "sum", "distinct": "sum", "combinations": "sum", "peak": "max"}.get(self.how, self.how)

    @property
    def inputs(self) -> list[str]:
        return [name for name in (self.of, self.over, *self.per) if name]


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    needs: tuple[str, ...]  # columns, and the marks that `marks.mark` makes
    aggregates: tuple[Aggregate, ...]
    finish: Callable[[Mapping[str, pl.Series]], pl.Series] | None = None  # without it, the metric is its one aggregate
    dtype: pl.DataType | type[pl.DataType] = pl.Int64
    adds_up: bool = True  # over days and hosts, by its aggregates' merge
    rests_on: tuple[str, ...] = ()  # fields. It is null for hits that all come from logs without one of them


def _count(name: str, description: str, over: str, field: str) -> Metric:
    return Metric(name, description, (over,), (Aggregate(f"_{name}", "count", over=over),), rests_on=(field,))


def _of_visitors(name: str, description: str, needs: tuple[str, ...], over: str, of: str = "") -> Metric:
    """A metric that counts the hits that `over` marks, or their distinct values in `of`."""
    aggregate = Aggregate(f"_{name}", "distinct" if of else "count", of, over)
    return Metric(name, description, (*needs, *aggregate.inputs), (aggregate,), rests_on=("url", "ip"))


def _rate(
    name: str,
    description: str,
    some: Aggregate,
    whole: Aggregate,
    rests_on: tuple[str, ...],
    needs: tuple[str, ...] = (),
) -> Metric:
    """A metric that is one figure's share of another. It is null where the whole is 0."""

    def finish(aggregates: Mapping[str, pl.Series]) -> pl.Series:
        return aggregates[some.name] / aggregates[whole.name].replace(0, None)

    needs = (*needs, some.over, whole.over)
    return Metric(name, description, needs, (some, whole), finish, pl.Float64, adds_up=False, rests_on=rests_on)


def _percentile(percent: int) -> Metric:
    histogram = Aggregate("_durations", "histogram", over="_timed", per=("_bucket",))
    description = f"The duration that {percent}% of requests do not exceed, within 1%."
    finish = partial(lambda percent, aggregates: percentile(aggregates["_durations"], percent), percent)
    return Metric(
        f"p{percent}_ms",
        description,
        ("_timed", "_bucket"),
        (histogram,),
        finish,
        pl.Float64,
        adds_up=False,
        rests_on=("duration_ms",),
    )


REQUESTS = Aggregate("_requests", "count")
# An address returns in other partitions, so this aggregate alone cannot be merged by its figures.
IPS = Aggregate("_ips", "distinct", "_address", "_has_address")
# For each field, the hits whose logs have it. These are measured only if some input may lack the field.
SUPPORT = {field: Aggregate(f"_with_{field}", "count", over=flag) for field, flag in LOGS.items()}
VISITORS = (*CLIENT, "is_page_view", "_is_visitors_view", "_client", "_of_visitor")
VISITS = (*VISITORS, "time", "_is_post", "_entry")
ERRORS = Aggregate("_errors", "count", over="_failed")
ENTRIES, BOUNCES = Aggregate("_entries", "count", over="_entry"), Aggregate("_bounces", "count", over="_bounce")
CONVERSIONS = (*VISITS, "visit_goals", "_visit", "_in_visit")
METRICS = {
    metric.name: metric
    for metric in (
        Metric("requests", "Lines kept.", (), (REQUESTS,)),
        Metric(
            "bytes",
            "The responses' sizes, summed.",
            ("bytes",),
            (Aggregate("_bytes", "sum", "bytes"),),
            rests_on=("bytes",),
        ),
        _count("errors", "Requests with status 400 or above.", "_failed", "status"),
        _count("server_errors", "Requests with a 5xx status.", "_is_server_error", "status"),
        _rate(
            "error_rate", "`errors` as a share of the requests, from 0 to 1.", ERRORS, SUPPORT["status"], ("status",)
        ),
        _count("bot_requests", "Requests by bots.", "is_bot", "user_agent"),
        Metric("ips", "Distinct client addresses.", ("ip", "_address"), (IPS,), adds_up=False, rests_on=("ip",)),
        _count(
            "page_views",
            "GET requests for a page, with status 304 or 2xx but not 206, not by a bot.",
            "is_page_view",
            "url",
        ),
        _of_visitors(
            "visitors",
            "People who viewed a page. A person is an address with a user agent, and counts anew on each day and "
            "host. One who read three pages counts in the row of each, so rows can add up to more than the total.",
            VISITORS,
            "_of_visitor",
            "_client",
        ),
        _of_visitors(
            "confirmed_visitors",
            "Visitors who also fetched an asset, as browsers do and most disguised bots do not.",
            (*VISITORS, "kind"),
            "_confirmed",
            "_client",
        ),
        Metric(
            "set_aside",
            "Bots posing as browsers: clients that would count as visitors if logkin went by user agents alone.",
            (*CLIENT, "_client", "_is_set_aside"),
            (Aggregate("_set_aside", "distinct", "_client", "_is_set_aside"),),
            rests_on=("url", "ip", "user_agent"),
        ),
        _of_visitors(
            "visits",
            "Series of a visitor's page views with no pause over 30 minutes. A visit counts in the row of each of its "
            "requests.",
            VISITS,
            "_in_visit",
            "_visit",
        ),
        _of_visitors("entries", "Visits that start here.", VISITS, "_entry"),
        _of_visitors("exits", "Visits that end here.", VISITS, "_exit"),
        _of_visitors("bounces", "Visits that start here and have one page view.", VISITS, "_bounce"),
        _rate("bounce_rate", "`bounces` as a share of `entries`.", BOUNCES, ENTRIES, ("url", "ip"), VISITS),
        _of_visitors(
            "conversions",
            "Visits that completed a goal. Such a visit counts in the row of each of its requests.",
            CONVERSIONS,
            "_converted",
            "_visit",
        ),
        _rate(
            "conversion_rate",
            "`conversions` as a share of `visits`. By `goal`, it is their share of the visits with any goal or none.",
            Aggregate("_conversions", "distinct", "_visit", "_converted"),
            Aggregate("_visits", "distinct", "_visit", "_in_visit"),
            ("url", "ip"),
            CONVERSIONS,
        ),
        Metric(
            "downloads",
            "Distinct (host, address, user agent, day, path) with a GET of a download, with status 200 or 206, "
            "not by a bot. A file that is fetched in pieces counts once.",
            (*CLIENT, "_client", "_is_download", "_file_key", PATH_KEY),
            (Aggregate("_downloads", "combinations", over="_is_download", per=("_client", "_file_key", PATH_KEY)),),
            rests_on=("url", "ip"),
        ),
        *map(_percentile, (50, 95, 99)),
        Metric(
            "peak_per_minute",
            "The most requests that one address made in one clock minute.",
            ("ip", "_address", "_minute"),
            (Aggregate("_peak", "peak", over="_has_address", per=("_address", "_minute")),),
            adds_up=False,  # an address's minute can span hosts
            rests_on=("ip",),
        ),
        Metric(
            "first_seen",
            "The time of the first request.",
            ("time",),
            (Aggregate("_first", "min", "time"),),
            dtype=INSTANT,
        ),
        Metric(
            "last_seen", "The time of the last request.", ("time",), (Aggregate("_last", "max", "time"),), dtype=INSTANT
        ),
    )
}
# With those that only a report uses.
ALL_METRICS = {
    **METRICS,
    "_requests": Metric("_requests", "For when a column is called `requests`.", (), (REQUESTS,)),
    "disallowed": _count("disallowed", "Requests that robots.txt forbids.", "is_disallowed", "user_agent"),
    "_largest": Metric("_largest", "", ("bytes",), (Aggregate("_largest", "max", "bytes"),)),
    "_reliable": Metric(
        "_reliable", "", (), (REQUESTS,), lambda aggregates: aggregates["_requests"] >= RELIABLE, adds_up=False
    ),
    # One number and not two sort keys: a ranking rules keys out by its first figure, and most have no 2xx to tell by.
    "_urgency": Metric(
        "_urgency",
        "Requests, of which one with a 2xx status outweighs any number of others.",
        ("_is_2xx",),
        (REQUESTS, Aggregate("_with_2xx", "count", over="_is_2xx")),
        lambda aggregates: aggregates["_requests"] + WEIGHT_OF_2XX * aggregates["_with_2xx"],
    ),
}


def needs_of(metrics: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(need for name in metrics for need in ALL_METRICS[name].needs))


def aggregates_of(metrics: Iterable[str]) -> list[Aggregate]:
    return list(dict.fromkeys(aggregate for name in metrics for aggregate in ALL_METRICS[name].aggregates))


def support_of(metrics: Iterable[str], fields: Collection[str] = tuple(LOGS)) -> list[Aggregate]:
    """The aggregates that say whether the logs have those of these fields that the metrics rest on."""
    rested_on = dict.fromkeys(field for name in metrics for field in ALL_METRICS[name].rests_on)
    return [SUPPORT[field] for field in rested_on if field in fields]


def is_supported(metric: str, lacks: Collection[str]) -> bool:
    return not support_of([metric], lacks)


def measured_columns(metrics: Collection[str]) -> list[str]:
    """The columns that measuring itself reads. The metrics' other needs only go into marks."""
    return list(
        dict.fromkeys(
            name for aggregate in (*aggregates_of(metrics), *support_of(metrics)) for name in aggregate.inputs
        )
    )
