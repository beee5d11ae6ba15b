"""What a series would have been without incidents. Medians make it hold while under half of the time is unusual."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from logkin.hits.arrays import Flags
from logkin.incidents.timeline import DAY, Floats
from logkin.kernels.declare import Numbers

RHYTHM = 60 * 60  # a log of this length shows its daily rhythm
NEARBY = 4 * 60  # without one, what lies this near is usual
LEVEL_SPREAD = 1.3  # a day within this factor of its peers is ordinary
QUIETEST, BUSIEST = 1 / 50, 4  # beside all other days, for a day that has no peers
PEERS, FEWEST_PEERS = 7, 4


def has_rhythm(known: Flags) -> bool:
    """A single other day is a poor guide, but better than none for a long stretch that is not known."""
    return len(known) >= RHYTHM or (len(known) >= 1.5 * DAY and int(np.count_nonzero(~known)) > 1.5 * NEARBY)


def is_weekend(days: Numbers) -> Flags:
    """Whether each day is a Saturday or a Sunday. Days count from 1 January 1970, a Thursday."""
    return (days + 3) % 7 >= 5


def expected(values: Floats, known: Flags, clock: Numbers, nearby: int) -> Floats:
    """For each minute, from the `known` ones: by their rhythm, or else from those `nearby`."""
    if not known.any():
        return values
    if has_rhythm(known):
        hours = clock // 60 - clock.min() // DAY * 24
        counts = _in_bins(values, known, hours, 60, (hours.max() // 24 + 1) * 24).reshape(-1, 24)
        return _by_minute(_by_rhythm(counts, clock.min() // DAY).ravel(), clock - clock.min() // DAY * DAY, 60)
    length = int(np.clip(len(values) // 24, 1, 10))
    places, reach = np.arange(len(values)), nearby // length
    counts = _in_bins(values, known, places // length, length, 0)
    around = sliding_window_view(np.pad(counts, reach, constant_values=np.nan), 2 * reach + 1)
    return _by_minute(_middle(around.T), places, length)


def _in_bins(values: Floats, known: Flags, bins: Numbers, length: int, count: int) -> Floats:
    """What each bin would sum to if it were all known. NaN if under a quarter is."""
    sums, minutes = (np.bincount(bins, weights, count) for weights in (values * known, known))
    return np.where(minutes * 4 >= length, sums * length / np.maximum(minutes, 1), np.nan)


def _by_minute(counts: Floats, places: Numbers, length: int) -> Floats:
    bins = np.flatnonzero(~np.isnan(counts))
    return np.interp(places + 0.5, (bins + 0.5) * length, counts[bins] / length) if len(bins) else np.zeros(len(places))


def median(rows: Floats) -> Floats:
    """The median of each column, without its NaNs. NumPy's own is slow on short columns, and warns of empty ones."""
    ordered, count = np.sort(rows, axis=0), np.count_nonzero(~np.isnan(rows), axis=0)
    places = np.array([np.maximum(count - 1, 0) // 2, count // 2])
    middle: Floats = np.take_along_axis(ordered, places, axis=0).mean(axis=0)
    return middle


def _middle(rows: Floats) -> Floats:
    """Each column's mean, with no count taken as far from the median. For rare events, the median alone would be 0."""
    center = median(rows)
    reach = center / 4 + 2 * np.sqrt(center) + 2
    count = np.count_nonzero(~np.isnan(rows), axis=0)
    return np.where(
        count, np.nansum(np.clip(rows, center - reach, center + reach), axis=0) / np.maximum(count, 1), np.nan
    )


def _by_rhythm(counts: Floats, first_day: int) -> Floats:
    """For each day and hour: the day's level, times the shape of weekdays or of weekends."""

    def levels(shapes: Floats) -> Floats:
        return median(((counts + 2) / (shapes + 2)).T)

    weekend = is_weekend(first_day + np.arange(len(counts)))
    levelled = counts / levels(_middle(counts))[:, None]
    shapes = np.tile(_middle(levelled), (len(counts), 1))
    for alike in (weekend, ~weekend):
        if alike.any():
            is_seen = np.count_nonzero(~np.isnan(levelled[alike]), axis=0) >= 3
            shapes[alike] = np.where(is_seen, _middle(levelled[alike]), shapes[alike])
    usual: Floats = _ordinary(levels(shapes), weekend)[:, None] * shapes
    return usual


def _ordinary(levels: Floats, weekend: Flags) -> Floats:
    """Each day's own level if days like it bear that out, and otherwise theirs.

    So growth, weekends and a Monday's peak are no incidents, while a day of flood does not become its own measure.
    The tables here have a column for each day, and a row for each other day.
    """
    days = np.arange(len(levels))
    back = days - days[:, None]  # how many days earlier the other is
    is_other = (back != 0) & ~np.isnan(levels)[:, None]
    is_alike = is_other & (weekend[:, None] == weekend)
    is_peer = _nearest(is_alike, back)

    def level_of(others: Flags) -> Floats:
        return median(np.where(others, levels[:, None], np.nan))

    def distance_to(others: Flags) -> Floats:
        return np.abs(np.log(levels / level_of(others)))

    spread = np.fmax(np.log(LEVEL_SPREAD), 5 * median(distance_to(is_peer)[:, None]).item())
    is_as_weekday = distance_to(is_other & (back % 7 == 0) & (abs(back) <= 4 * 7)) <= np.log(LEVEL_SPREAD)

    # A first weekend has nothing to be like. It may be far quieter than the week, or busier if both its days are.
    is_new = (weekend & ~(is_other & (back >= 7)).any(axis=0)) | (np.count_nonzero(is_peer, axis=0) < 2)
    share = levels / level_of(is_other)
    is_plausible = (share >= QUIETEST) & (share <= np.where(weekend, LEVEL_SPREAD, BUSIEST))
    has_twin = distance_to(is_alike & (abs(back) == 1)) <= spread

    is_ordinary = (distance_to(is_peer) <= spread) | is_as_weekday | (is_new & (is_plausible | has_twin))
    return np.where(is_ordinary | ~is_peer.any(axis=0), levels, level_of(is_peer))


def _nearest(is_alike: Flags, back: Numbers) -> Flags:
    """Each day's peers. Later days only make up the number, so that a lasting change shows where it began."""
    earlier_first = np.where(back > 0, back, len(back) - back)
    rank = np.where(is_alike, earlier_first, np.inf).argsort(axis=0).argsort(axis=0)
    return is_alike & (rank < np.where(back > 0, PEERS, FEWEST_PEERS))
