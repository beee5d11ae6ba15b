"""The counting kernels as functions that make their own results. All keys must be less than `size`."""

import mmap
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.base.text import end_to_end
from logkin.kernels import tallies, texts
from logkin.kernels.declare import Codes, Numbers

Flags: TypeAlias = NDArray[np.bool_]

MOST_ROWS = 2**32 - 2  # a row's number, plus 1, fits a code
SMALLEST, LARGEST = -(2**63), 2**63 - 1


class Fold(NamedTuple):
    operation: int  # its number in the kernel
    start: int  # its result for no values
    join: np.ufunc


FOLDS = {
    "sum": Fold(tallies.SUM, 0, np.add),
    "min": Fold(tallies.MIN, LARGEST, np.minimum),
    "max": Fold(tallies.MAX, SMALLEST, np.maximum),
}


def zero_codes(rows: int) -> Codes:
    return np.zeros(rows, np.uint32)


def constant_codes(rows: int) -> Codes:
    """Zeros that are never written to, and so take no memory."""
    return (
        zero_codes(rows)
        if rows < 1 << 16
        else np.frombuffer(mmap.mmap(-1, 4 * rows, access=mmap.ACCESS_COPY), np.uint32)
    )


def numbered(rows: int) -> Codes:
    return np.arange(rows, dtype=np.uint32)


def rows_where(flags: Flags) -> Codes:
    rows = np.empty(np.count_nonzero(flags) + 1, np.uint32)
    if len(rows) > 1:
        tallies.list_flagged(flags.view(np.uint8), len(flags), rows)
    return rows[:-1]


def gather(source: Codes, places: Codes, out: Codes | None = None) -> Codes:
    """`source[places]`, without NumPy's copy of the places as 64-bit numbers."""
    out = np.empty(len(places), np.uint32) if out is None else out
    assert len(out) == len(places)
    tallies.gather(source, places, len(places), out)
    return out


def gather_values(values: pl.Series, places: Codes) -> pl.Series:
    """`values.gather(places)`, which kernels do several times as fast for numbers and flags without nulls."""
    if len(places) > 1000 and not values.has_nulls():
        if values.dtype == pl.Boolean:
            return pl.Series(gather_flags(values.to_numpy(), places))
        if values.dtype in (pl.Int64, pl.Datetime):
            return pl.Series(gather_numbers(values.cast(pl.Int64).to_numpy(), places)).cast(values.dtype)
    return values[pl.Series(places)]  # `gather` would first build a query, which takes longer than a few rows do


def gather_numbers(source: Numbers, places: Codes) -> Numbers:
    out = np.empty(len(places), np.int64)
    tallies.gather_numbers(source, places, len(places), out)
    return out


def add_gathered(first: Numbers, places: Codes, second: Numbers, other_places: Codes) -> Numbers:
    """`first[places] + second[other_places]`."""
    assert len(places) == len(other_places)
    out = np.empty(len(places), np.int64)
    tallies.add_gathered(first, places, second, other_places, len(places), out)
    return out


def gather_flags(source: Flags, places: Codes) -> Flags:
    out = np.empty(len(places), np.uint8)
    tallies.gather_flags(source.view(np.uint8), places, len(places), out)
    return out.view(np.bool_)


def append_digit(keys: Codes, base: int, digits: Codes, codes: Codes, out: Codes | None = None) -> Codes:
    """`keys * base + digits[codes]`. `out` may be `keys`."""
    assert len(keys) == len(codes)
    out = np.empty(len(keys), np.uint32) if out is None else out
    assert len(out) == len(keys)
    tallies.append_digit(keys, base, digits, codes, len(keys), out)
    return out


def used_keys(keys: Codes, size: int) -> tuple[Codes, Codes]:
    """The keys that occur, in order, and a row of each."""
    rows = zero_codes(size)
    tallies.note_rows(keys, len(keys), rows)
    used = rows_where(rows != 0)
    return used, gather(rows, used) - np.uint32(1)


def places_among(used: Codes, size: int) -> Codes:
    """For each key its place among those that are used."""
    places = zero_codes(size)
    places[used] = numbered(len(used))
    return places


def _lane_bits(size: int) -> int:
    """Few keys get several places each, which are then joined."""
    return 3 if size <= 4096 else 0


def tally(keys: Codes, size: int, flags: Flags | None = None) -> Numbers:
    """How many rows each key has, or how many that are flagged."""
    if size == 1:
        return np.array([len(keys) if flags is None else np.count_nonzero(flags)], np.int64)
    bits = _lane_bits(size)
    out = np.zeros((size, 1 << bits), np.int64)
    if flags is None:
        tallies.tally(keys, len(keys), bits, out)
    else:
        assert len(flags) == len(keys)
        tallies.tally_flags(keys, flags.view(np.uint8), len(keys), bits, out)
    return out.sum(axis=1) if bits else out.ravel()


def fold(keys: Codes, size: int, values: Numbers, how: str, codes: Codes | None = None) -> Numbers:
    """Each key's values as one: their `sum`, `min` or `max`. With `codes`, the values are a dictionary."""
    assert len(values if codes is None else codes) == len(keys)
    (operation, start, join), bits = FOLDS[how], _lane_bits(size)
    out = np.full((size, 1 << bits), start, np.int64)
    if codes is None:
        tallies.fold(keys, values, len(keys), operation, bits, out)
    else:
        tallies.fold_coded(keys, values, codes, len(keys), operation, bits, out)
    return join.reduce(out, axis=1) if bits else out.ravel()


def sorted_by(keys: Codes, size: int, items: Codes | None = None) -> tuple[Codes, Numbers]:
    """The items, or else the rows, by key, and where each key's end. Those of one key keep their order."""
    counts = tally(keys, size)
    ends, out = counts.cumsum() - counts, np.empty(len(keys), np.uint32)
    if items is None:
        tallies.place_rows(keys, len(keys), ends, out)
    else:
        assert len(keys) == len(items)
        tallies.place(keys, items, len(keys), ends, out)
    return out, ends


def order_by(keys: Codes, size: int) -> Codes:
    """The rows by key. Those of one key keep their order."""
    return sorted_by(keys, size)[0]


def count_distinct(keys: Codes, size: int, values: Codes, value_count: int, flags: Flags) -> Numbers:
    """How many different values each key has in the flagged rows, exactly.

    A client mostly keeps its key from one request to the next, so one pass leaves few rows. With a value's rows
    adjacent, counting those needs no hashing.
    """
    assert len(keys) == len(values) == len(flags)
    rest = np.empty((2, np.count_nonzero(flags) + 1), np.uint32)
    last_keys = zero_codes(value_count)
    count = tallies.list_changes(keys, values, flags.view(np.uint8), len(keys), last_keys, *rest)
    if size == 1:
        return np.array([count], np.int64)
    keys, values = rest[:, :count]
    if count == np.count_nonzero(last_keys):  # each value has one key, as a visitor has one day
        return tally(keys, size)
    by_value, ends = sorted_by(values, value_count, keys)
    out = np.zeros(size, np.int64)
    tallies.count_in_runs(by_value, ends, value_count, zero_codes(size), out)
    return out


def number_pairs(keys: Codes, size: int, others: Codes, other_count: int) -> tuple[Codes, Codes]:
    """A number for each pair of a key and another, from 0 on, and a row of each. It is quickest with few others."""
    assert len(keys) == len(others)
    order, ends = sorted_by(others, other_count)
    numbers, examples = np.empty(len(keys), np.uint32), np.empty(len(keys) + 1, np.uint32)
    count = tallies.number_pairs(keys, order, ends, other_count, zero_codes(size), numbers, examples)
    return numbers, examples[:count]


def nth_largest(keys: Codes, size: int, values: Numbers, n: int) -> Numbers:
    """Each key's nth largest value, or `SMALLEST` if it has fewer."""
    assert len(values) == len(keys) and n > 0
    out = np.full((size, n), SMALLEST, np.int64)
    tallies.keep_largest(keys, values, len(keys), n, out)
    return out[:, 0]


def smallest_distinct(
    keys: Codes, size: int, first: tuple[Numbers, Codes], second: tuple[Numbers, Codes], count: int
) -> Numbers:
    """A row for each key, with the `count` smallest different sums of two coded columns, filled up with `LARGEST`."""
    assert len(first[1]) == len(second[1]) == len(keys) and count > 0
    out = np.full((size, count), LARGEST, np.int64)
    tallies.keep_smallest_distinct(keys, *first, *second, len(keys), count, out)
    return out


def latest_events(keys: Codes, times: Numbers, events_of_key: Numbers, events: Numbers, gap: int) -> Codes:
    """For each row the place, plus 1, of its key's last event that is at most `gap` before it, or else 0.

    The events are times, in order of key and then of time. `events_of_key` says how many each key has.
    """
    starts, out = np.append(0, events_of_key.cumsum()), np.empty(len(keys), np.uint32)
    assert len(times) == len(keys) and starts[-1] == len(events)
    tallies.find_latest(keys, times, len(keys), starts, events, gap, out)
    return out


def portable_hashes(values: pl.Series) -> pl.Series:
    """A hash of each value, for choosing a sample. Polars' own differs between processors and between its versions."""
    hashes = np.empty(len(values), np.int64)
    texts.hash_texts(*end_to_end(values.to_physical().cast(pl.String)), len(values), hashes)
    return pl.Series(hashes.view(np.uint64))
