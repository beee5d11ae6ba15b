"""The hits of each change, beside those of calm times like it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import polars as pl

from logkin.base.lazy import lazy
from logkin.base.text import with_own_text
from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.hits import Hits, concat
from logkin.hits.arrays import Flags, portable_hashes, rows_where
from logkin.incidents.baseline import Change
from logkin.incidents.causes import COSTS, SECTION, Contrast
from logkin.incidents.expectation import has_rhythm, is_weekend
from logkin.incidents.timeline import DAY, RATES, Floats, Timeline
from logkin.kernels.declare import Numbers
from logkin.metrics.partitions import Partition, Partitions

CALM_REQUESTS = 3000  # are enough to show the usual mix
MOST_HITS = 2_000_000  # past these, one in so many is looked at
COLUMNS = ("ip", "path", "method", "status", "user_agent", "referrer_domain", "source", "host")
WEIGHED_BY = ("time", "_minute", "bytes", "is_page_view", "_is_internal", "_bucket", "_pace")


def calm_minutes(change: Change, timeline: Timeline, calm: Flags) -> Numbers:
    """The calm minutes to compare a change with: its time of day on similar days, or in a short log the nearest."""
    length = change.end - change.start
    places = np.arange(max(change.start - 8 * DAY, 0), min(change.end + 8 * DAY, len(timeline)))
    places = places[calm[places] & ((places < change.start) | (places >= change.end))]
    distance = np.maximum(change.start - places, places - change.end)
    if has_rhythm(calm):
        clock, first = timeline.clock[places], timeline.clock[change.start]
        into = (clock - first) % DAY
        apart = np.where(into < length, 0, np.minimum(into - length + 1, DAY - into))
        is_unlike = is_weekend(clock // DAY) != is_weekend(np.array(first // DAY))
        distance = apart + distance / DAY * 5 + np.where(is_unlike, 60, 0)
    places = places[distance.argsort(kind="stable")]
    enough = np.searchsorted(timeline.series["requests"][places].cumsum(), CALM_REQUESTS) + 1
    return places[: max(int(enough), min(length, DAY), 20)]


@dataclass(frozen=True)
class Sample:
    """The hits of some minutes, with every column that a cause can have."""

    hits: Hits
    timeline: Timeline

    @staticmethod
    def of(
        partitions: Partitions,
        columns: Sequence[str],
        timeline: Timeline,
        wanted: Flags,
        rules: Rules,
        masked: Callable[[Hits], Hits],
    ) -> "Sample":
        one_in = math.ceil(timeline.series["requests"][wanted].sum() / MOST_HITS)
        minutes = np.flatnonzero(wanted) + timeline.first
        hits = concat(partitions.map(partial(_in_minutes, columns, minutes, one_in)))
        hits = derive(hits, ["network", "route", "_bot"], rules)
        hits = masked(hits.with_columns({"bot": hits["bot" if "bot" in hits else "_bot"]}))
        hits = hits.with_columns({SECTION: hits["path"].map(lambda paths: paths.str.extract("^/[^/]+/", 0))})
        return Sample(hits.distinct(name for name in COSTS if name in hits), timeline)

    @lazy
    def own_domains(self) -> set[str]:
        return set(
            self.hits.select(["referrer_domain"]).where(self.hits["_is_internal"]).trimmed()["referrer_domain"].values
        )

    def during(self, minutes: Numbers) -> Flags:
        return _is_among(self.hits, minutes + self.timeline.first)

    def contrast(self, change: Change, calm: Numbers) -> Contrast | None:
        """The hits of a change beside those of calm minutes. None if the hits do not show the change."""
        is_inside = self.during(np.arange(change.start, change.end))
        rows = rows_where(is_inside | self.during(calm))
        hits, is_inside = self.hits.take(rows), is_inside[rows]
        weights = self._weights(change.metric, hits)
        observed = _scaled(np.where(is_inside, weights, 0), change.observed)
        usual = _scaled(weights * ~is_inside, change.expected)
        if (size := change.sign * (observed.sum() - usual.sum())) <= 0 or is_inside.all():
            return None
        all_usual = _scaled((~is_inside).astype(np.float64), 1)
        parts = change.sign * (observed - usual) / size
        if change.metric in RATES and change.sign > 0:
            return Contrast(
                hits, parts, all_usual, np.where(is_inside, observed.max(), 0) / size, 0.3, self.own_domains
            )
        return Contrast(
            hits,
            parts,
            _scaled(usual, 1) if usual.any() else all_usual,
            (observed if change.sign > 0 else usual) / size,
            1,
            self.own_domains,
        )

    def _weights(self, metric: str, hits: Hits) -> Floats:
        status = pl.col("status")
        weight = {
            "requests": pl.col("time").is_not_null(),
            "page_views": pl.col("is_page_view"),
            "errors": status >= 400,
            "server_errors": status.is_between(500, 599),
            "p95_ms": pl.col("_pace") >= self.timeline.slow_ms,
            "bytes": pl.col("bytes"),
        }[metric]
        return (
            hits.select(weight.meta.root_names())
            .frame()
            .select(weight.cast(pl.Float64).fill_null(0))
            .to_series()
            .to_numpy()
        )


def _scaled(weights: Floats, total: float) -> Floats:
    return weights * (total / weights.sum()) if weights.any() else weights


def _is_among(hits: Hits, minutes: Numbers) -> Flags:
    return hits["_minute"].map(lambda numbers: pl.Series(np.isin(numbers.to_numpy(), minutes))).flags()


def _in_minutes(columns: Sequence[str], minutes: Numbers, one_in: int, partition: Partition) -> Hits:
    hits = partition.select_existing(columns, rows_where(_is_among(partition.select_existing(["_minute"]), minutes)))
    if one_in > 1:  # by their values, so that every engine keeps the same
        hashes = (hits[name].map(portable_hashes).series().to_numpy() for name in ("time", "ip", "path"))
        hits = hits.filter(reduce(np.bitwise_xor, hashes) % one_in == 0)
    hits = hits.trimmed()
    return hits.with_columns(
        {
            name: replace(one, values=with_own_text(one.values.to_frame()).to_series())
            for name, one in hits.columns.items()
        }
    )
