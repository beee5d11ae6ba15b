"""Moving codes, and adding up by key. Each key is a place in `out`."""

from logkin.kernels.declare import Bytes, Codes, Numbers, helper, kernel

SUM, MIN, MAX = 0, 1, 2


@kernel
def gather(source: Codes, places: Codes, rows: int, out: Codes) -> int:
    for row in range(rows):
        out[row] = source[places[row]]
    return 0


@kernel
def gather_numbers(source: Numbers, places: Codes, rows: int, out: Numbers) -> int:
    for row in range(rows):
        out[row] = source[places[row]]
    return 0


@kernel
def list_flagged(flags: Bytes, rows: int, out: Codes) -> int:
    """The rows that are flagged. `out` needs one place more than there are."""
    count = 0
    for row in range(rows):
        out[count] = row
        count += flags[row] != 0
    return count


@kernel
def gather_flags(source: Bytes, places: Codes, rows: int, out: Bytes) -> int:
    for row in range(rows):
        out[row] = source[places[row]]
    return 0


@kernel
def append_digit(keys: Codes, base: int, digits: Codes, codes: Codes, rows: int, out: Codes) -> int:
    """Keys that also tell the digits of these codes apart."""
    for row in range(rows):
        out[row] = keys[row] * base + digits[codes[row]]
    return 0


@kernel
def note_rows(keys: Codes, rows: int, out: Codes) -> int:
    """For each key one of its rows, plus 1."""
    for row in range(rows):
        out[keys[row]] = row + 1
    return 0


@helper
def _lane(key: int, row: int, bits: int) -> int:
    """A key has `2**bits` places, which rows take in turn. With one, each of a run of equal keys waits for the last."""
    return (key << bits) + (row & ((1 << bits) - 1))


@kernel
def tally(keys: Codes, rows: int, bits: int, out: Numbers) -> int:
    for row in range(rows):
        out[_lane(keys[row], row, bits)] += 1
    return 0


@kernel
def tally_flags(keys: Codes, flags: Bytes, rows: int, bits: int, out: Numbers) -> int:
    for row in range(rows):
        out[_lane(keys[row], row, bits)] += flags[row]
    return 0


@helper
def _fold_in(out: Numbers, at: int, new: int, how: int) -> None:
    if how == SUM:
        out[at] += new
    else:
        out[at] = min(out[at], new) if how == MIN else max(out[at], new)


@kernel
def fold(keys: Codes, values: Numbers, rows: int, how: int, bits: int, out: Numbers) -> int:
    for row in range(rows):
        _fold_in(out, _lane(keys[row], row, bits), values[row], how)
    return 0


@kernel
def place(keys: Codes, items: Codes, rows: int, nexts: Numbers, out: Codes) -> int:
    """The second half of a stable counting sort. `nexts` starts with where each key's items begin, and ends after."""
    for row in range(rows):
        out[nexts[keys[row]]] = items[row]
        nexts[keys[row]] += 1
    return 0


@kernel
def place_rows(keys: Codes, rows: int, nexts: Numbers, out: Codes) -> int:
    """Sort the rows' own numbers by key, as `place` sorts values."""
    for row in range(rows):
        out[nexts[keys[row]]] = row
        nexts[keys[row]] += 1
    return 0


@kernel
def fold_coded(keys: Codes, values: Numbers, codes: Codes, rows: int, how: int, bits: int, out: Numbers) -> int:
    for row in range(rows):
        _fold_in(out, _lane(keys[row], row, bits), values[codes[row]], how)
    return 0


@kernel
def add_gathered(first: Numbers, places: Codes, second: Numbers, other_places: Codes, rows: int, out: Numbers) -> int:
    for row in range(rows):
        out[row] = first[places[row]] + second[other_places[row]]
    return 0


@kernel
def list_changes(
    keys: Codes, values: Codes, flags: Bytes, rows: int, last: Codes, out: Codes, out_values: Codes
) -> int:
    """The keys and values of the flagged rows, unless a value has the key that it had last. Returns how many.

    `last` holds each value's last key, plus 1. The two results need one place more than there are rows.
    """
    count = 0
    for row in range(rows):
        if flags[row]:
            out[count], out_values[count] = keys[row], values[row]
            count += last[values[row]] != keys[row] + 1
            last[values[row]] = keys[row] + 1
    return count


@kernel
def count_in_runs(keys: Codes, ends: Numbers, runs: int, seen_in: Codes, out: Numbers) -> int:
    """Count in how many runs of rows each key occurs. `seen_in` holds each key's last run, plus 1."""
    start = 0
    for run in range(runs):
        for row in range(start, ends[run]):
            out[keys[row]] += seen_in[keys[row]] != run + 1
            seen_in[keys[row]] = run + 1
        start = ends[run]
    return 0


@kernel
def number_pairs(
    keys: Codes, order: Codes, ends: Numbers, runs: int, latest: Codes, out: Codes, examples: Codes
) -> int:
    """A number for each pair of a key and a run of `order`, and a row that has it. Returns how many there are.

    `latest` holds each key's last number, plus 1. It is of this run if it is larger than all that came before the run.
    """
    start = count = 0
    for run in range(runs):
        before = count
        for at in range(start, ends[run]):
            row = order[at]
            known = latest[keys[row]]
            examples[count] = row
            count += known <= before
            number = count if known <= before else known
            latest[keys[row]], out[row] = number, number - 1
        start = ends[run]
    return count


@kernel
def keep_largest(keys: Codes, values: Numbers, rows: int, count: int, out: Numbers) -> int:
    """Each key has `count` places, which end up with its largest values, the smallest of them first."""
    for row in range(rows):
        at, last = keys[row] * count, keys[row] * count + count - 1
        if values[row] > out[at]:
            while at < last and out[at + 1] < values[row]:
                out[at] = out[at + 1]
                at += 1
            out[at] = values[row]
    return 0


@kernel
def keep_smallest_distinct(
    keys: Codes, first: Numbers, codes: Codes, second: Numbers, other_codes: Codes, rows: int, count: int, out: Numbers
) -> int:
    """Each key has `count` places for its smallest different `first[codes] + second[other_codes]`, in order."""
    for row in range(rows):
        at, value = keys[row] * count, first[codes[row]] + second[other_codes[row]]
        last = at + count - 1
        if value < out[last]:
            while out[at] < value:
                at += 1
            if out[at] != value:
                for place in range(last, at, -1):
                    out[place] = out[place - 1]
                out[at] = value
    return 0


@kernel
def find_latest(keys: Codes, times: Numbers, rows: int, starts: Numbers, events: Numbers, gap: int, out: Codes) -> int:
    """For each row the place, plus 1, of its key's last event up to its time, or 0 if none is within `gap` before it.

    A key's events are in order, from `starts[key]` up to `starts[key + 1]`.
    """
    for row in range(rows):
        first = low = starts[keys[row]]
        high = starts[keys[row] + 1]
        while low < high:
            middle = (low + high) >> 1
            if events[middle] <= times[row]:
                low = middle + 1
            else:
                high = middle
        out[row] = low if low > first and times[row] - events[low - 1] <= gap else 0
    return 0
