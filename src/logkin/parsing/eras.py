"""The time that an input covers. A server whose clock was wrong for a moment leaves stray lines, as of 1970."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from logkin.kernels.declare import Numbers
from logkin.times.moments import present
from logkin.times.zones import DAY

APART = 732 * DAY
MOST_STRAYS = 10  # requests of one era


class Era(NamedTuple):
    """Requests that are years apart from all others."""

    first: int
    last: int
    requests: int


def eras_of(times: Numbers) -> tuple[Era, ...]:
    """The ranges that one or more times fall into. The times may be in any order."""
    first, last = int(times.min()), int(times.max())
    if last - first <= APART:
        return (Era(first, last, len(times)),)
    times = np.sort(times)
    pieces = np.split(times, np.flatnonzero(np.diff(times) > APART) + 1)
    return tuple(Era(int(one[0]), int(one[-1]), len(one)) for one in pieces)


def eras_between(first: int, last: int, requests: int) -> tuple[Era, ...]:
    """The ranges of requests of which only the ends are known. If those are far apart, either may be a stray."""
    return (Era(first, last, requests),) if last - first <= APART else (Era(first, first, 0), Era(last, last, 0))


def merged(eras: Iterable[Era]) -> tuple[Era, ...]:
    """The ranges in order, with those joined that are not years apart."""
    found: list[Era] = []
    for era in sorted(eras):
        if found and era.first - found[-1].last <= APART:
            found[-1] = Era(found[-1].first, max(found[-1].last, era.last), found[-1].requests + era.requests)
        else:
            found.append(era)
    return tuple(found)


def without_strays(eras: Sequence[Era]) -> list[Era]:
    """A stray era has few requests, and under a third of those of the busiest. What is dated now is no stray."""
    since, until = present()
    most = max((era.requests for era in eras), default=0)
    return [
        era
        for era in eras
        if era.requests > MOST_STRAYS or 3 * era.requests >= most or (era.last >= since and era.first <= until)
    ]
