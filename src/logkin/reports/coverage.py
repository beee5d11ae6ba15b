"""The time that a log covers. Outside it, and in its gaps, a figure is "no data" and not 0.

Times are minutes since 1970.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import cast

import numpy as np
import polars as pl

from logkin.hits.arrays import Flags
from logkin.incidents.baseline import running_sums
from logkin.incidents.changes import sudden_silences
from logkin.incidents.timeline import DAY, LONGEST, PAUSE, Floats, clocks, is_now
from logkin.kernels.declare import Numbers
from logkin.times.zones import MINUTE, Zone

SHORTEST_GAP = 10
FAR = 180 * DAY
OTHER_DAYS = np.array([*range(-7, 0), *range(1, 8)])
BUSY_MINUTES = 15  # with requests, that a time has on most days if its silence on one is a gap
SLOT = 10  # minutes
QUIET = 3  # requests
NEARBY, UNLIKELY = 30, 1e-9  # minutes on each side of a silence, and a chance


@dataclass(frozen=True)
class Coverage:
    everything: tuple[int, int]  # with stray lines
    traffic: tuple[int, int]  # without them
    full: tuple[int, int]  # the same, from or to midnight where other days are as quiet then
    gaps: list[tuple[int, int]]
    strays: int

    def last_of(self, times: pl.Series) -> datetime:
        """The latest of these that is no stray's."""
        return cast(datetime, times.filter(times.to_physical() < self.traffic[1] * MINUTE).max())


def coverage_of(minutes: pl.DataFrame, zone: Zone, *, has_gaps: bool) -> Coverage | None:
    """The time that a log covers, from the `requests` of each `_minute`. A filtered log may have no gaps to show."""
    if minutes.is_empty():
        return None
    minutes = minutes.sort("_minute")
    every, counts = minutes["_minute"].to_numpy().astype(np.int64), minutes["requests"].to_numpy()
    inside = _worth_drawing(every, counts)
    times, requests = every[inside], counts[inside]
    first, end = int(times[0]), int(times[-1]) + 1

    into_day = clocks(np.array([first, end]), zone) % DAY
    starts, ends = np.array([first - into_day[0], end]), np.array([first, end + -into_day[1] % DAY])
    usual, _, is_known = _on_other_days(times, requests, starts, ends)
    is_quiet = _on_most(usual < QUIET, is_known)
    full = int(starts[0]) if is_quiet[0] else first, int(ends[1]) if is_quiet[1] else end
    everything = int(every[0]), int(every[-1]) + 1
    gaps = _gaps(times, requests) if has_gaps else []
    return Coverage(everything, (first, end), full, gaps, int(counts.sum() - requests.sum()))


def _worth_drawing(minutes: Numbers, requests: Numbers) -> slice:
    """The minutes to draw: all but the stretches at either end that are tiny beside the busiest, or small and far off.

    Incidents are looked for in more than this, since a small stretch would flatten only a chart.
    """
    firsts = np.flatnonzero(np.diff(minutes, prepend=-2 * PAUSE) > PAUSE)
    lasts, sizes = np.append(firsts[1:], len(minutes)) - 1, np.add.reduceat(requests, firsts)
    main = sizes.argmax()
    apart = np.maximum(minutes[firsts] - minutes[lasts[main]], minutes[firsts[main]] - minutes[lasts])
    is_far = apart > max(FAR, 10 * (minutes[lasts[main]] - minutes[firsts[main]]))
    is_large = sizes * np.where(is_far, 3, 100) > sizes[main]
    held = np.flatnonzero(is_large | np.logical_or.reduceat(is_now(minutes), firsts))
    return slice(firsts[held[0]], lasts[held[-1]] + 1)


def _gaps(times: Numbers, requests: Numbers) -> list[tuple[int, int]]:
    """The silences that come between busy minutes, or at times that are busy on most other days."""
    is_long = np.diff(times) > SHORTEST_GAP
    starts, ends = times[:-1][is_long] + 1, times[1:][is_long]
    usual, active, is_known = _on_other_days(times, requests, starts, ends)
    # A visit spans several minutes, so the chance of a lull is judged by the share of longer slots that have requests.
    slots = ((ends - starts) / SLOT)[:, None]
    used, _, _ = _on_other_days(times, np.diff(times // SLOT, prepend=-1).clip(max=1), starts, ends)
    is_busy = (active >= BUSY_MINUTES) & ((1 - used / slots).clip(min=0) ** slots < UNLIKELY)
    is_weekly = _on_most(usual < QUIET, is_known & (abs(OTHER_DAYS) == 7))  # as an office's weekend is
    origin = max(times[0], times[-1] - LONGEST)
    is_recent = times >= origin
    silent = sudden_silences(np.bincount(times[is_recent] - origin, requests[is_recent]).astype(np.float64))
    is_sudden = (starts >= origin) & silent[np.maximum(starts - origin, 0)]
    # Where visits come in bursts, a lull is ordinary. It must be unlikely at the share of minutes that have requests.
    nearby = np.searchsorted(times, ends + NEARBY) - np.searchsorted(times, starts - NEARBY)
    is_sudden &= (1 - nearby / (2 * NEARBY + 1)) ** (ends - starts) < UNLIKELY
    is_sudden &= ~_on_most(4 * active < (ends - starts)[:, None], is_known)  # it falls quiet then on most days
    is_nightly = _on_most(usual < QUIET, is_known)
    is_gap = (_on_most(is_busy, is_known) | is_sudden) & ~is_weekly & ~is_nightly
    return list(zip(starts[is_gap].tolist(), ends[is_gap].tolist(), strict=True))


def _on_other_days(times: Numbers, requests: Numbers, starts: Numbers, ends: Numbers) -> tuple[Floats, Numbers, Flags]:
    """For each period, moved to each of the `OTHER_DAYS`: its requests, its minutes with any, and if the log has it."""
    starts, ends = (edges[:, None] + OTHER_DAYS * DAY for edges in (starts, ends))
    first, last, sums = (
        np.searchsorted(times, starts),
        np.searchsorted(times, ends),
        running_sums(requests.astype(np.float64)),
    )
    is_mostly_inside = np.minimum(ends, times[-1] + 1) - np.maximum(starts, times[0]) >= 0.8 * (ends - starts)
    return sums[last] - sums[first], last - first, is_mostly_inside


def _on_most(holds: Flags, is_known: Flags) -> Flags:
    on_most: Flags = 2 * (holds & is_known).sum(axis=1) > is_known.sum(axis=1)
    return on_most
