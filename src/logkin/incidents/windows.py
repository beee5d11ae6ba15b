"""Where a series leaves its expectation by more than chance.

Windows of every length from a minute on are held against the noise that the series itself shows at that length.
"""

from collections.abc import Iterator

import numpy as np

from logkin.incidents.baseline import LEAST, RATIO, Baseline, Change, excess_of, running_sums
from logkin.incidents.timeline import Floats
from logkin.kernels.declare import Numbers

DEVIATIONS, TAIL = 5.5, 8  # how far past the bulk of the noise, and past its usual peaks
DEVIATION, GUMBEL_SCALE = 1.48, 1.3  # each as a multiple of the median distance from the median
ENOUGH = 4001  # windows, to tell their noise from
LONGEST_WINDOW = 2048
MOST = 100  # for one metric


def burst_of(baseline: Baseline) -> float:
    """How many requests come together, as a page's do with its assets: the variance for each one expected."""
    observed, usual = (np.diff(sums[::10]) for sums in baseline.sums)
    if len(observed) < 6:
        return 1
    return float(np.clip(_deviation((observed - usual) / np.sqrt(usual + 1), baseline) ** 2, 1, 100))


def _deviation(residuals: Floats, baseline: Baseline) -> float:
    """One incident can fill much of a short log. It then shows in few of the steps from one residual to the next."""
    noise = residuals if baseline.knows_rhythm else np.diff(residuals) / np.sqrt(2)
    return DEVIATION * _center_and_spread(noise[:: len(noise) // ENOUGH + 1])[1]


def _windows(baseline: Baseline, burst: float) -> tuple[Numbers, Numbers, Floats]:
    """The starts and ends of the windows that stand out, and the excess that each had to pass: negative for a drop."""
    (sums, usual_sums), count = baseline.sums, len(baseline.values)
    found, deviation = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))], 0.5  # that of a Poisson count
    for length in (2**power for power in range(min(count // 2, LONGEST_WINDOW).bit_length())):
        step = max(length // 4, 1)
        starts = np.arange(0, count - length + 1, step)
        excess = excess_of(
            sums[starts + length] - sums[starts], usual_sums[starts + length] - usual_sums[starts], burst
        )
        center, _ = _center_and_spread(excess[:: len(excess) // ENOUGH + 1])
        if baseline.knows_rhythm or count >= 12 * length:  # long windows are few, and never less noisy than short ones
            deviation = max(deviation, _deviation(excess[:: length // step], baseline))
        block = max(min(count // 16, 6 * 60), 4 * length) // step
        for sign in (1, -1):
            bar = max(sign * center, 0) + DEVIATIONS * deviation
            if len(excess) >= 12 * block:  # the peaks of blocks follow Gumbel's law, whatever the noise's own
                peak, spread = _center_and_spread(
                    (sign * excess[: len(excess) // block * block]).reshape(-1, block).max(1)
                )
                bar = max(bar, peak + TAIL * GUMBEL_SCALE * spread)
            past = starts[sign * excess > bar]
            if sign < 0:  # the log has only a part of its first and last minute
                past = past[(past > 0) & (past + length < count)]
            found.append((past, past + length, np.full(len(past), sign * bar)))
    starts, ends, bars = map(np.concatenate, zip(*found, strict=True))
    return starts, ends, bars


def _center_and_spread(values: Floats) -> tuple[float, float]:
    center = np.sort(values)[len(values) // 2]
    return center, np.sort(np.abs(values - center))[len(values) // 2]


def strongest(baseline: Baseline, burst: float) -> Iterator[Change]:
    """The strongest change, and then the strongest of what is left without it."""
    (starts, ends, bars), rest = _windows(baseline, burst), baseline.values.copy()
    observed, usual = (sums[ends] - sums[starts] for sums in baseline.sums)
    for _ in range(MOST if len(starts) else 0):
        is_marked = np.maximum(observed, usual) >= RATIO * np.minimum(observed, usual)
        strength = np.where(
            is_marked & (abs(observed - usual) >= LEAST[baseline.metric]), excess_of(observed, usual, burst) / bars, 0
        )
        if strength[best := strength.argmax()] <= 1:
            return
        start, end = _bounds(rest, baseline.usual, int(starts[best]), int(ends[best]))
        yield baseline.change(start, end)
        removed = running_sums(rest[start:end] - baseline.usual[start:end])
        observed -= removed[ends.clip(start, end) - start] - removed[starts.clip(start, end) - start]
        rest[start:end] = baseline.usual[start:end]


def _bounds(values: Floats, usual: Floats, start: int, end: int) -> tuple[int, int]:
    """The run of minutes around a window that is, on the whole, nearer to the window's rate than to the usual one.

    If it has a long lull, it is two changes, and this is the greater.
    """
    window, room = range(start, end), range(len(values))
    for _ in range(6):
        ratio = values[start:end].sum() / (usual[start:end] + 0.01).sum()
        first = max(2 * start - end - 2, room.start)
        around = slice(first, min(2 * end - start + 2, room.stop))
        evidence = np.sign(ratio - 1) * (values[around] - (usual[around] + 0.01) * (ratio + 1) / 2)
        begins, ends = _best_run(evidence)
        lull_begins, lull_ends = (begins + place for place in _best_run(-evidence[begins:ends]))
        if lull_ends - lull_begins >= max((ends - begins) / 3, 10):
            if evidence[begins:lull_begins].sum() >= evidence[lull_ends:ends].sum():
                ends, room = lull_begins, range(room.start, first + lull_ends)
            else:
                begins, room = lull_ends, range(first + lull_begins, room.stop)
        found = first + begins, first + ends
        if found == (start, end) or not (found[0] < window.stop and window.start < found[1] and begins < ends):
            break
        start, end = found
    return start, end


def _best_run(evidence: Floats) -> tuple[int, int]:
    """The one with the greatest sum."""
    sums = running_sums(evidence)
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    return int(sums[: end + 1].argmin()), end
