"""A series beside its expectation, and a stretch in which they differ."""

from dataclasses import dataclass

import numpy as np

from logkin.base.lazy import lazy
from logkin.hits.arrays import Flags
from logkin.incidents.expectation import NEARBY, expected, has_rhythm
from logkin.incidents.timeline import Floats, Timeline
from logkin.kernels.declare import Numbers

RATIO = 1.4  # a change is by this factor or more
LEAST = {"requests": 50, "page_views": 30, "errors": 20, "server_errors": 10, "p95_ms": 15, "bytes": 100}  # requests


@dataclass(frozen=True)
class Change:
    """An unusual stretch, from the minute `start` to before `end`. Figures are in the unit of the metric's series."""

    metric: str
    start: int
    end: int
    observed: float
    expected: float
    may_be_rhythm: bool = False  # in a short log, only a cause can tell

    @property
    def sign(self) -> int:
        return 1 if self.observed >= self.expected else -1

    @property
    def size(self) -> float:
        return abs(self.observed - self.expected)

    @property
    def is_gap(self) -> bool:
        return self.metric == "requests" and not self.observed

    @property
    def is_marked(self) -> bool:
        return max(self.observed, self.expected) >= RATIO * min(self.observed, self.expected) and self.size > 0


@dataclass(frozen=True)
class Baseline:
    """A series beside its expectation."""

    metric: str
    values: Floats
    usual: Floats
    knows_rhythm: bool

    @staticmethod
    def of(metric: str, timeline: Timeline, known: Flags, nearby: int = NEARBY) -> "Baseline":
        values = timeline.series[metric]
        return Baseline(metric, values, expected(values, known, timeline.clock, nearby), has_rhythm(known))

    @lazy
    def sums(self) -> tuple[Floats, Floats]:
        return running_sums(self.values), running_sums(self.usual)

    @lazy
    def silences(self) -> tuple[Numbers, Numbers]:
        return silences_in(self.values)

    def change(self, start: int, end: int) -> Change:
        return Change(self.metric, start, end, float(self.values[start:end].sum()), float(self.usual[start:end].sum()))


def silences_in(requests: Floats) -> tuple[Numbers, Numbers]:
    edges = np.flatnonzero(np.diff(np.pad(requests == 0, 1)))
    return edges[::2], edges[1::2]


def running_sums(values: Floats | Flags) -> Floats:
    """What lies from `start` to before `end` is `sums[end] - sums[start]`."""
    return np.append(0.0, values.cumsum())


def excess_of(observed: Floats, usual: Floats, burst: float) -> Floats:
    """Roots make the noise of counts the same by night as by day."""
    return np.sqrt(np.maximum(observed, 0) + burst) - np.sqrt(np.maximum(usual, 0) + burst)
