"""The time that an input covers. A server whose clock was wrong for a moment leaves stray lines, as of 1970."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from logkin.kernels.declare import Numbers
from logkin.times.moments import present
from logkin.times.zones import DAY

APART = 732 * DAY
MOST_STRAYS = 10  # requests of one range


class TimeRange(NamedTuple):
    """Requests that are years apart from all others."""

    first: int
    last: int
    requests: int


def time_ranges_of(times: Numbers) -> tuple[TimeRange, ...]:
    """The ranges that one or more times fall into. The times may be in any order."""
    first, last = int(times.min()), int(times.max())
    if last - first <= APART:
        return (TimeRange(first, last, len(times)),)
    times = np.sort(times)
    pieces = np.split(times, np.flatnonzero(np.diff(times) > APART) + 1)
    return tuple(TimeRange(int(one[0]), int(one[-1]), len(one)) for one in pieces)


def time_ranges_between(first: int, last: int, requests: int) -> tuple[TimeRange, ...]:
    """The ranges of requests of which only the ends are known. If those are far apart, either may be a stray."""
    return (
        (TimeRange(first, last, requests),)
        if last - first <= APART
        else (TimeRange(first, first, 0), TimeRange(last, last, 0))
    )


def merged(ranges: Iterable[TimeRange]) -> tuple[TimeRange, ...]:
    """The ranges in order, with those joined that are not years apart."""
    found: list[TimeRange] = []
    for one in sorted(ranges):
        if found and one.first - found[-1].last <= APART:
            found[-1] = TimeRange(found[-1].first, max(found[-1].last, one.last), found[-1].requests + one.requests)
        else:
            found.append(one)
    return tuple(found)


def without_strays(ranges: Sequence[TimeRange]) -> list[TimeRange]:
    """A stray range has few requests, and under a third of those of the busiest. What is dated now is no stray."""
    since, until = present()
    most = max((one.requests for one in ranges), default=0)
    return [
        one
        for one in ranges
        if one.requests > MOST_STRAYS or 3 * one.requests >= most or (one.last >= since and one.first <= until)
    ]
