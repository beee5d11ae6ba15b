"""The stretches in which a series leaves its expectation.

Windows of every length from a minute on are held against the noise that the series itself shows at that length.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from logkin.hits.arrays import Flags
from logkin.incidents.expectation import expected, has_rhythm, is_weekend
from logkin.incidents.timeline import DAY, Floats, Timeline
from logkin.kernels.declare import Numbers
from logkin.lazy import lazy

RATIO = 1.4  # a change is by this factor or more
JUMP = 1.3
LEAST = {"requests": 50, "page_views": 30, "errors": 20, "server_errors": 10, "p95_ms": 15, "bytes": 100}  # requests
DEVIATIONS, TAIL = 5.5, 8  # how far past the bulk of the noise, and past its usual peaks
LONGEST_WINDOW = 2048
MOST = 100  # for one metric


@dataclass(frozen=True)
class Change:
    """From the minute `start` to before `end`. Figures are in the unit of the metric's series."""

    metric: str
    start: int
    end: int
    observed: float
    expected: float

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
class Course:
    """A series beside its expectation."""

    metric: str
    values: Floats
    usual: Floats

    @staticmethod
    def of(metric: str, timeline: Timeline, known: Flags) -> "Course":
        values = timeline.series[metric]
        return Course(metric, values, expected(values, known, timeline.clock))

    @lazy
    def sums(self) -> tuple[Floats, Floats]:
        return _sums(self.values), _sums(self.usual)

    @lazy
    def silences(self) -> tuple[Numbers, Numbers]:
        return _silences(self.values)

    def change(self, start: int, end: int) -> Change:
        return Change(self.metric, start, end, float(self.values[start:end].sum()), float(self.usual[start:end].sum()))


def changes_in(metric: str, timeline: Timeline, known: Flags) -> list[Change]:
    """Those of one metric. The expectation is made again without the first finds, which may have bent it."""
    found = _found(Course.of(metric, timeline, known), timeline, has_rhythm(known))
    calm = known & ~covered(found, len(timeline))
    return _found(Course.of(metric, timeline, calm), timeline, has_rhythm(known)) if found else []


def covered(changes: list[Change], length: int) -> Flags:
    flags = np.zeros(length, np.bool_)
    for change in changes:
        flags[change.start : change.end] = True
    return flags


def sudden_silences(requests: Floats) -> Flags:
    """Minutes without a request between busy ones. However long they last, they say nothing of what is usual."""
    starts, ends = _silences(requests)
    busy = _sums(requests >= 3)
    before, after = (
        busy[starts] - busy[np.maximum(starts - 30, 0)],
        busy[np.minimum(ends + 30, len(requests))] - busy[ends],
    )
    is_sudden = (ends - starts >= 10) & (before >= 15) & (after >= 15)
    steps = np.bincount(starts, is_sudden, len(requests) + 1) - np.bincount(ends, is_sudden, len(requests) + 1)
    return steps.cumsum()[:-1] > 0


def _silences(requests: Floats) -> tuple[Numbers, Numbers]:
    edges = np.flatnonzero(np.diff(np.pad(requests == 0, 1)))
    return edges[::2], edges[1::2]


def _sums(values: Floats | Flags) -> Floats:
    """What lies from `start` to before `end` is `sums[end] - sums[start]`."""
    return np.append(0.0, values.cumsum())


def _found(course: Course, timeline: Timeline, knows_rhythm: bool) -> list[Change]:
    burst = _burst(course)
    changes = _joined(course, sorted(_strongest(course, burst), key=lambda change: change.start))
    changes = [_as_gap(course, change) if course.metric == "requests" else change for change in changes]
    return [
        change
        for change in changes
        if change.is_marked
        and not _recurs(course, change, burst, timeline.clock)
        and _is_abrupt(course, change, timeline.clock, knows_rhythm)
        and (knows_rhythm or not _may_be_night(change, timeline.clock))
        and (course.metric != "bytes" or _is_more_than_a_download(change, timeline))
    ]


def _burst(course: Course) -> float:
    """How many requests come together, as a page's do with its assets: the variance for each one expected."""
    observed, usual = (np.diff(sums[::10]) for sums in course.sums)
    if len(observed) < 6:
        return 1
    low, high = np.quantile((observed - usual) / np.sqrt(usual + 1), [0.25, 0.75])
    return float(np.clip(((high - low) / 1.35) ** 2, 1, 100))


def _excess(observed: Floats, usual: Floats, burst: float) -> Floats:
    """Roots make the noise of counts the same by night as by day."""
    return np.sqrt(np.maximum(observed, 0) + burst) - np.sqrt(np.maximum(usual, 0) + burst)


def _windows(course: Course, burst: float) -> tuple[Numbers, Numbers, Floats]:
    """The starts and ends of the windows that stand out, and the excess that each had to pass: negative for a drop."""
    (sums, usual_sums), count = course.sums, len(course.values)
    found, deviation = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))], 0.5  # that of a Poisson count
    for length in 2 ** np.arange(int(min(count / 2, LONGEST_WINDOW)).bit_length()):
        step = max(length // 4, 1)
        starts = np.arange(0, count - length + 1, step)
        excess = _excess(sums[starts + length] - sums[starts], usual_sums[starts + length] - usual_sums[starts], burst)
        center, spread = _center_and_spread(excess[:: len(excess) // 4001 + 1])
        deviation = max(deviation, 1.48 * spread)
        block = max(min(count // 16, 6 * 60), 4 * length) // step
        for sign in (1, -1):
            bar = max(sign * center, 0) + DEVIATIONS * deviation
            if len(excess) >= 8 * block:  # the peaks of blocks follow Gumbel's law, whatever the noise's own
                peak, spread = _center_and_spread(
                    (sign * excess[: len(excess) // block * block]).reshape(-1, block).max(1)
                )
                bar = max(bar, peak + TAIL * spread / 0.77)
            past = starts[sign * excess > bar]
            past = (
                past if sign > 0 else past[(past > 0) & (past + length < count)]
            )  # the first and last are part minutes
            found.append((past, past + length, np.full(len(past), sign * bar)))
    starts, ends, bars = map(np.concatenate, zip(*found, strict=True))
    return starts, ends, bars


def _center_and_spread(values: Floats) -> tuple[float, float]:
    center = np.sort(values)[len(values) // 2]
    return center, np.sort(np.abs(values - center))[len(values) // 2]


def _strongest(course: Course, burst: float) -> Iterator[Change]:
    """The strongest change, and then the strongest of what is left without it."""
    (starts, ends, bars), rest, usual_sums = _windows(course, burst), course.values.copy(), course.sums[1]
    usual = usual_sums[ends] - usual_sums[starts]
    for _ in range(MOST if len(starts) else 0):
        sums = _sums(rest)
        observed = sums[ends] - sums[starts]
        is_marked = np.maximum(observed, usual) >= RATIO * np.minimum(observed, usual)
        strength = np.where(
            is_marked & (abs(observed - usual) >= LEAST[course.metric]), _excess(observed, usual, burst) / bars, 0
        )
        if strength[best := strength.argmax()] <= 1:
            return
        start, end = _bounds(rest, course.usual, int(starts[best]), int(ends[best]))
        yield course.change(start, end)
        rest[start:end] = course.usual[start:end]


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
    sums = _sums(evidence)
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    return int(sums[: end + 1].argmin()), end


def _joined(course: Course, changes: list[Change]) -> list[Change]:
    """A peak and its tail are one change, and so are two with a short pause."""
    joined: list[Change] = []
    for change in changes:
        while joined and joined[-1].sign == change.sign:
            last = joined[-1]
            if change.start - last.end > min(max(last.end - last.start, change.end - change.start) / 4 + 2, 3 * 60):
                break
            change = course.change(joined.pop().start, max(change.end, last.end))
        joined.append(change)
    return joined


def _as_gap(course: Course, change: Change) -> Change:
    """A drop that is nearly all one silence is that silence."""
    starts, ends = course.silences
    shared = np.minimum(ends, change.end) - np.maximum(starts, change.start)
    if change.sign > 0 or not len(shared) or shared.max() < 0.8 * (change.end - change.start):
        return change
    return course.change(int(starts[shared.argmax()]), int(ends[shared.argmax()]))


def _recurs(course: Course, change: Change, burst: float, clock: Numbers) -> bool:
    """Whether most days have it: of all nearby, of its sort, or of its weekday. A backup is no incident."""
    slack, days = 5 if change.sign > 0 else 0, np.arange(-21, 22)
    length = change.end - change.start + 2 * slack
    # The same time on the clock, which daylight saving moves.
    starts = np.searchsorted(clock, clock[change.start] + days * DAY) - slack
    is_there = (starts > 0) & (starts + length <= len(clock)) & (abs(days) * DAY >= length)
    days, starts = days[is_there], np.append(starts[is_there], change.start - slack)
    sums = course.sums

    def excess(shift: int) -> Floats:
        first, last = (np.clip(starts + shift + more, 0, len(clock)) for more in (0, length))
        return _excess(sums[0][last] - sums[0][first], sums[1][last] - sums[1][first], burst)

    # Against its own surroundings, so that a long incident on another day is not taken for the same thing.
    standing = change.sign * (excess(0) - (excess(-length) + excess(length)) / 2)
    has_it = (standing[:-1] >= 0.4 * standing[-1]) & (standing[:-1] <= 3 * standing[-1])
    today, is_near = clock[change.start] // DAY, abs(days) <= 7
    is_alike = is_weekend(today + days) == is_weekend(np.array(today))
    return any(peers.any() and has_it[peers].mean() > 0.5 for peers in (is_near, is_near & is_alike, days % 7 == 0))


def _is_abrupt(course: Course, change: Change, clock: Numbers, knows_rhythm: bool) -> bool:
    """Whether the series jumps at each end where the expectation is in doubt.

    In a short log that is both, as a morning's rise is unknown. Otherwise it is at midnight, where days' levels meet.
    """
    start, end, values = change.start, change.end, course.values
    reach = int(np.clip(end - start, 10, 60))
    ends = (
        (start, values[start:end][:reach], values[max(start - reach, 0) : start]),
        (end - 1, values[start:end][-reach:], values[end : end + reach]),
    )
    for minute, inside, outside in ends:
        if len(outside) >= 5 and (not knows_rhythm or (clock[minute] + 30) % DAY <= 60):
            higher, lower = (inside, outside) if change.sign > 0 else (outside, inside)
            if higher.mean() < JUMP * lower.mean():
                return False
    return True


def _may_be_night(change: Change, clock: Numbers) -> bool:
    hour = clock[(change.start + change.end) // 2] % DAY // 60
    return change.sign < 0 and not change.is_gap and change.end - change.start > 2 * 60 and not 8 <= hour < 22


def _is_more_than_a_download(change: Change, timeline: Timeline) -> bool:
    """One large file more, or one fewer, is chance."""
    largest = timeline.largest[change.start : change.end] if change.sign > 0 else timeline.largest
    return bool(change.size >= 5 * largest.max())
