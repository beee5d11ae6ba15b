"""The watched metrics, minute by minute."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.columns.filters import Condition
from logkin.hits.arrays import Flags
from logkin.kernels.declare import Numbers
from logkin.metrics.measure import Query
from logkin.times.moments import present
from logkin.times.zones import INSTANT, MINUTE, Zone

Floats: TypeAlias = NDArray[np.float64]

DAY = 24 * 60  # in this package, times and lengths are minutes
LONGEST, PAUSE = 732 * DAY, 7 * DAY
SLOW = 2  # times the usual p95

COUNTED = ("requests", "server_errors", "errors", "page_views", "bytes")
# In the order in which they head an incident.
WATCHED = ("requests", "server_errors", "errors", "page_views", "p95_ms", "bytes")
RATES = ("errors", "server_errors", "p95_ms")  # they can change while the requests stay the same
QUERIES = {
    "minutes": Query(("_minute",), (*COUNTED, "_largest")),
    "paces": Query(("_minute", "_pace"), where=(Condition.of(pl.col("_timed")),)),
}


@dataclass(frozen=True)
class Timeline:
    """Each series counts requests: that of `bytes` in responses of the usual size, and that of `p95_ms` slow ones."""

    first: int  # since 1970
    clock: Numbers  # what the zone's clocks show, likewise
    series: Mapping[str, Floats]  # those that the input logs
    largest: Floats  # response, in the unit of `bytes`
    usual_size: float
    slow_ms: float  # the least `_pace` that is slow

    def __len__(self) -> int:
        return len(self.clock)

    def instant(self, place: int) -> datetime:
        return datetime.fromtimestamp(0, UTC) + timedelta(minutes=self.first + place)

    def place(self, instant: datetime) -> float:
        return instant.timestamp() / 60 - self.first


def timeline_of(tables: Mapping[str, pl.DataFrame], zone: Zone) -> Timeline | None:
    """The timeline from the answers to the `QUERIES`. None without requests."""
    if tables["minutes"].is_empty():
        return None
    minutes = _with_traffic(tables["minutes"].sort("_minute"))
    first, last = minutes["_minute"][0], minutes["_minute"][-1]

    def spread(table: pl.DataFrame, name: str) -> Floats:
        table = table.filter(pl.col("_minute").is_between(first, last))
        weights = table[name].cast(pl.Float64).fill_null(0).to_numpy()
        return np.bincount(table["_minute"].to_numpy() - first, weights, last - first + 1).astype(np.float64)

    # Where a field begins or ends to be logged, its metric would seem to jump.
    series = {name: spread(minutes, name) for name in COUNTED if not minutes[name].has_nulls()}
    size = 1.0
    if "bytes" in series:
        hours = minutes.group_by(pl.col("_minute") // 60).agg(size=pl.sum("bytes") / pl.sum("requests"))
        size = max(hours.select(pl.median("size")).item(), 1)
        series["bytes"] /= size
    slow_ms = _slow_pace(tables["paces"])
    if slow_ms:
        series["p95_ms"] = spread(tables["paces"].filter(pl.col("_pace") >= slow_ms), "requests")
    clock = clocks(np.arange(first, last + 1), zone)
    return Timeline(first, clock, series, spread(minutes, "_largest") / size, size, slow_ms)


def with_silence_until(minutes: pl.DataFrame, end: datetime) -> pl.DataFrame:
    """The answer to the query `minutes` with an empty minute before `end`, so that a log that has stopped has a gap."""
    last = minutes.sort("_minute").tail(1)
    zeros = last.with_columns(
        pl.exclude("_minute") * 0, _minute=pl.lit(int(end.timestamp()) // 60 - 1, last["_minute"].dtype)
    )
    return pl.concat([minutes, zeros.filter(zeros["_minute"] > last["_minute"])])


def clocks(minutes: Numbers, zone: Zone) -> Numbers:
    """What the zone's clocks show."""
    instants = pl.lit(pl.Series(minutes * MINUTE, dtype=pl.Int64).cast(INSTANT))
    return pl.select(zone.clock(instants).to_physical() // MINUTE).to_series().to_numpy()


def is_now(minutes: Numbers) -> Flags:
    """Which minutes are too recent to be stray, however long the pause before them."""
    since, until = present()
    return (minutes >= since // MINUTE) & (minutes <= until // MINUTE)


def _with_traffic(minutes: pl.DataFrame) -> pl.DataFrame:
    """The minutes of the last two years, without stray lines such as one from 1970."""
    stretch = (pl.col("_minute").diff() > PAUSE).fill_null(False).cum_sum()
    requests = pl.sum("requests").over(stretch)
    is_held = (requests * 100 >= requests.max()) | pl.lit(pl.Series(is_now(minutes["_minute"].to_numpy())))
    held = minutes.select(pl.col("_minute").filter(is_held)).to_series()
    return minutes.filter(pl.col("_minute").is_between(max(held[0], held[-1] - LONGEST), held[-1]))


def _slow_pace(paces: pl.DataFrame) -> float:
    """The duration from which a request is slow, by the p95 of the median quarter of an hour. 0 without durations."""
    quarter, requests = pl.col("_minute") // 15, pl.col("requests")
    p95 = pl.col("_pace").filter(requests.cum_sum() >= 0.95 * requests.sum()).first()
    usual = paces.sort("_pace").group_by(quarter).agg(p95, requests.sum()).sort("_pace")
    middle = usual.filter(requests.cum_sum() * 2 >= requests.sum())["_pace"]
    return SLOW * max(float(middle[0]), 1) if len(middle) else 0
