"""The changes in a metric: what stands out, less what has an ordinary reason."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from logkin.hits.arrays import Flags
from logkin.incidents.baseline import LEAST, RATIO, Baseline, Change, excess_of, running_sums, silences_in
from logkin.incidents.expectation import NEARBY, has_rhythm, is_weekend
from logkin.incidents.timeline import DAY, RATES, Floats, Timeline
from logkin.incidents.windows import burst_of, strongest
from logkin.kernels.declare import Numbers

LONG = NEARBY * 3 // 4
JUMP = 1.3  # the factor between two sides of an abrupt edge


def changes_in(metric: str, timeline: Timeline, known: Flags) -> list[Change]:
    """The changes in one metric. The expectation is made again without the first finds, which may have bent it."""
    if timeline.series[metric].sum() < LEAST[metric]:
        return []
    found = _found(Baseline.of(metric, timeline, known), timeline)
    long = [] if has_rhythm(known) else _long_changes(metric, timeline, known)
    if not (found or long):
        return []
    inside_long = covered(long, len(timeline))
    calm = known & ~covered(found, len(timeline)) & ~inside_long
    found = _found(Baseline.of(metric, timeline, calm), timeline)
    found = [one for one in found if not inside_long[one.start : one.end].any()]
    return found if has_rhythm(known) else [*long, *(replace(one, may_be_rhythm=_is_mild(one)) for one in found)]


def _is_mild(change: Change) -> bool:
    """Whether a change is as long and as slight as a lunch break or an evening."""
    low, high = sorted([change.observed, change.expected])
    return change.end - change.start >= 30 and high < 2.5 * low


def _long_changes(metric: str, timeline: Timeline, known: Flags) -> list[Change]:
    """The surges so long that they are their own surroundings, in a log without a daily rhythm."""
    wide = Baseline.of(metric, timeline, known, nearby=DAY)
    burst = burst_of(wide)
    surges = (one for one in _joined(wide, strongest(wide, burst)) if one.sign > 0 and one.end - one.start > LONG)
    found = []
    for surge in (_between_jumps(wide, one, burst) for one in surges):
        baseline = Baseline.of(metric, timeline, known & ~covered([surge], len(timeline)))
        change = replace(baseline.change(surge.start, surge.end), may_be_rhythm=True)
        is_long = LONG < change.end - change.start < len(timeline) / 2
        if is_long and change.sign > 0 and _stands(baseline, change, burst, timeline):
            found.append(change)
    return found


def _between_jumps(baseline: Baseline, surge: Change, burst: float) -> Change:
    """A surge cut to its sharpest rise and the sharpest fall after that. The day's own peak may have lengthened it."""
    sums, last = baseline.sums[0], len(baseline.values)
    places = np.arange(max(surge.start - 60, 0), min(surge.end + 60, last) + 1)
    before, after = sums[places] - sums[np.maximum(places - 20, 0)], sums[np.minimum(places + 20, last)] - sums[places]
    jumps = excess_of(after, before, burst)
    rise = int(jumps[:-1].argmax())
    return baseline.change(int(places[rise]), int(places[rise + 1 :][jumps[rise + 1 :].argmin()]))


def is_unusual(baseline: Baseline, change: Change, timeline: Timeline) -> bool:
    """Whether a period that the user chose is unusual. That takes less than to stand out among all periods."""
    burst = burst_of(baseline)
    excess = abs(excess_of(np.array(change.observed), np.array(change.expected), burst))
    is_enough = change.size >= LEAST[change.metric] / 2 and excess >= 1.75 * np.sqrt(burst)
    return bool(is_enough) and _is_news(change, timeline)


def _is_news(change: Change, timeline: Timeline) -> bool:
    if change.metric == "bytes" and not _is_more_than_a_download(change, timeline):
        return False
    return change.is_marked and not _follows_the_requests(change, timeline)


def covered(changes: list[Change], length: int) -> Flags:
    flags = np.zeros(length, np.bool_)
    for change in changes:
        flags[change.start : change.end] = True
    return flags


def sudden_silences(requests: Floats) -> Flags:
    """Minutes without a request between busy ones. However long they last, they say nothing of what is usual."""
    starts, ends = silences_in(requests)
    busy = running_sums(requests >= 3)
    before, after = (
        busy[starts] - busy[np.maximum(starts - 30, 0)],
        busy[np.minimum(ends + 30, len(requests))] - busy[ends],
    )
    is_sudden = (ends - starts >= 10) & (before >= 15) & (after >= 15)
    steps = np.bincount(starts, is_sudden, len(requests) + 1) - np.bincount(ends, is_sudden, len(requests) + 1)
    return steps.cumsum()[:-1] > 0


def _found(baseline: Baseline, timeline: Timeline) -> list[Change]:
    burst = burst_of(baseline)
    changes = _joined(baseline, strongest(baseline, burst))
    changes = [_as_gap(baseline, change) if baseline.metric == "requests" else change for change in changes]
    return [change for change in changes if _stands(baseline, change, burst, timeline)]


def _stands(baseline: Baseline, change: Change, burst: float, timeline: Timeline) -> bool:
    """Whether it has no ordinary reason."""
    clock = timeline.clock
    return (
        _is_news(change, timeline)
        and not _recurs(baseline, change, burst, clock)
        and _is_abrupt(baseline, change, burst, clock)
        and (baseline.knows_rhythm or not _may_be_night(change, clock))
    )


def _joined(baseline: Baseline, changes: Iterable[Change]) -> list[Change]:
    """A peak and its tail are one change, and so are two with a short pause."""
    joined: list[Change] = []
    for change in sorted(changes, key=lambda one: one.start):
        while joined and joined[-1].sign == change.sign:
            last = joined[-1]
            if change.start - last.end > min(max(last.end - last.start, change.end - change.start) / 4 + 2, 3 * 60):
                break
            change = baseline.change(joined.pop().start, max(change.end, last.end))
        joined.append(change)
    return joined


def _as_gap(baseline: Baseline, change: Change) -> Change:
    """A drop that is nearly all one silence is that silence."""
    starts, ends = baseline.silences
    shared = np.minimum(ends, change.end) - np.maximum(starts, change.start)
    if change.sign > 0 or not len(shared) or shared.max() < 0.8 * (change.end - change.start):
        return change
    return baseline.change(int(starts[shared.argmax()]), int(ends[shared.argmax()]))


def _recurs(baseline: Baseline, change: Change, burst: float, clock: Numbers) -> bool:
    """Whether most days have it: of all nearby, of its sort, or of its weekday. A backup is no incident."""
    slack, days = 5 if change.sign > 0 else 0, np.arange(-21, 22)
    length = change.end - change.start + 2 * slack
    # The same time on the clock, which daylight saving moves.
    starts = np.searchsorted(clock, clock[change.start] + days * DAY) - slack
    is_there = (starts > 0) & (starts + length <= len(clock)) & (abs(days) * DAY >= length)
    days, starts = days[is_there], np.append(starts[is_there], change.start - slack)
    sums = baseline.sums

    def excess(shift: int) -> Floats:
        first, last = (np.clip(starts + shift + more, 0, len(clock)) for more in (0, length))
        return excess_of(sums[0][last] - sums[0][first], sums[1][last] - sums[1][first], burst)

    # Against its own surroundings, so that a long incident on another day is not taken for the same thing.
    standing = change.sign * (excess(0) - (excess(-length) + excess(length)) / 2)
    has_it = (standing[:-1] >= 0.4 * standing[-1]) & (standing[:-1] <= 3 * standing[-1])
    today, is_near = clock[change.start] // DAY, abs(days) <= 7
    is_alike = is_weekend(today + days) == is_weekend(np.array(today))
    return any(peers.any() and has_it[peers].mean() > 0.5 for peers in (is_near, is_near & is_alike, days % 7 == 0))


def _is_abrupt(baseline: Baseline, change: Change, burst: float, clock: Numbers) -> bool:
    """Whether the series jumps at each end where the expectation is in doubt.

    In a short log that is both, as a morning's rise is unknown. Otherwise it is at midnight, where days' levels meet.
    """
    start, end, values = change.start, change.end, baseline.values
    reach = int(np.clip(end - start, 10, 60))
    ends = (
        (start, values[start:end][:reach], values[max(start - reach, 0) : start]),
        (end - 1, values[start:end][-reach:], values[end : end + reach]),
    )
    for minute, inside, outside in ends:
        if len(outside) >= 5 and (not baseline.knows_rhythm or (clock[minute] + 30) % DAY <= 60):
            higher, lower = (inside, outside) if change.sign > 0 else (outside, inside)
            step = excess_of(higher.mean() * len(outside), lower.mean() * len(outside), burst) / np.sqrt(burst)
            if higher.mean() < JUMP * lower.mean() or (step < 1.25 and end - start > 10):
                return False
    return True


def _may_be_night(change: Change, clock: Numbers) -> bool:
    hour = clock[(change.start + change.end) // 2] % DAY // 60
    return change.sign < 0 and not change.is_gap and change.end - change.start > 2 * 60 and not 8 <= hour < 22


def _follows_the_requests(change: Change, timeline: Timeline) -> bool:
    """Fewer errors among fewer requests are no news."""
    if change.metric not in RATES or change.sign > 0:
        return False
    requests = timeline.series["requests"]
    usual_rate = timeline.series[change.metric].sum() / requests.sum()
    return bool(change.observed * RATIO >= usual_rate * requests[change.start : change.end].sum())


def _is_more_than_a_download(change: Change, timeline: Timeline) -> bool:
    """One large file more, or one fewer, is chance."""
    largest = timeline.largest[change.start : change.end] if change.sign > 0 else timeline.largest
    return bool(change.size >= 5 * largest.max())
