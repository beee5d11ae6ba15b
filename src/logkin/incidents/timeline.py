"""The watched metrics, minute by minute."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.columns.filters import Condition
from logkin.kernels.declare import Numbers
from logkin.metrics.measure import Query
from logkin.zones import INSTANT, MINUTE, Zone

Floats: TypeAlias = NDArray[np.float64]

DAY = 24 * 60  # in this package, times and lengths are minutes
LONGEST, PAUSE, FAR = 732 * DAY, 7 * DAY, 180 * DAY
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
    """From the answers to the `QUERIES`. None without requests."""
    if tables["minutes"].is_empty():
        return None
    minutes = with_traffic(tables["minutes"])
    minutes = minutes.filter(pl.col("_minute") >= pl.last("_minute") - LONGEST)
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


def clocks(minutes: Numbers, zone: Zone) -> Numbers:
    """What the zone's clocks show."""
    instants = pl.lit(pl.Series(minutes * MINUTE, dtype=pl.Int64).cast(INSTANT))
    return pl.select(zone.clock(instants).to_physical() // MINUTE).to_series().to_numpy()


def without_strays(minutes: Numbers, requests: Numbers) -> slice:
    """Of rising minutes, all but the stretches at either end that are tiny beside the busiest, or small and far off."""
    firsts = np.flatnonzero(np.diff(minutes, prepend=-2 * PAUSE) > PAUSE)
    lasts, sizes = np.append(firsts[1:], len(minutes)) - 1, np.add.reduceat(requests, firsts)
    main = sizes.argmax()
    apart = np.maximum(minutes[firsts] - minutes[lasts[main]], minutes[firsts[main]] - minutes[lasts])
    is_far = apart > max(FAR, 10 * (minutes[lasts[main]] - minutes[firsts[main]]))
    held = np.flatnonzero(sizes * np.where(is_far, 3, 100) > sizes[main])
    return slice(firsts[held[0]], lasts[held[-1]] + 1)


def with_traffic(minutes: pl.DataFrame) -> pl.DataFrame:
    """The `requests` of each `_minute` in order, without strays such as a line from 1970. There must be some."""
    minutes = minutes.sort("_minute")
    return minutes[without_strays(minutes["_minute"].cast(pl.Int64).to_numpy(), minutes["requests"].to_numpy())]


def _slow_pace(paces: pl.DataFrame) -> float:
    """From the p95 of the median quarter of an hour. It is 0 without durations."""
    quarter, requests = pl.col("_minute") // 15, pl.col("requests")
    p95 = pl.col("_pace").filter(requests.cum_sum() >= 0.95 * requests.sum()).first()
    usual = paces.sort("_pace").group_by(quarter).agg(p95, requests.sum()).sort("_pace")
    middle = usual.filter(requests.cum_sum() * 2 >= requests.sum())["_pace"]
    return SLOW * max(float(middle[0]), 1) if len(middle) else 0
