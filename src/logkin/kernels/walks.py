"""Walks of two steps over sorted lists: from an owner to each item, and on to that item's other owners.

List `i` is `items[starts[i]:starts[i + 1]]`. `back` holds the reverse lists, which are empty for items that are not to
count. All scratch arrays start as zeros, and end so.
"""

from logkin.kernels.declare import Codes, Numbers, helper, kernel
from logkin.kernels.primitives import lowest_bit

COMMON, JACCARD, WEIGHTED = 0, 1, 2
UNIT, ROUNDED = 2.0**40, 1e9  # a weight of 1, and its value


@kernel
def count_meetings(
    starts: Numbers, items: Codes, back_starts: Numbers, owners: int, is_once: int, seen: Codes, out: Numbers
) -> int:
    """How many steps each owner's walk takes. With `is_once`, it meets only later owners."""
    for owner in range(owners):
        steps = 0
        for at in range(starts[owner], starts[owner + 1]):
            item = items[at]
            seen[item] += is_once
            steps += max(back_starts[item + 1] - back_starts[item] - seen[item], 0)
        out[owner] = steps
    return 0


@helper
def _mark(bits: Numbers, middle: int, top: int, number: int) -> None:
    """Three levels of bits, each with one for a word of the level below, give the numbers back in order."""
    bits[number >> 6] |= 1 << (number & 63)
    bits[middle + (number >> 12)] |= 1 << (number >> 6 & 63)
    bits[top + (number >> 18)] |= 1 << (number >> 12 & 63)


@helper
def _unmark_all(bits: Numbers, middle: int, top: int, end: int, out: Codes, count: int) -> int:
    """Appends the marked numbers to `out`, and returns its new length."""
    for high in range(end - top):
        highs, bits[top + high] = bits[top + high], 0
        while highs:
            mid = high << 6 | lowest_bit(highs, 0)
            mids, bits[middle + mid] = bits[middle + mid], 0
            while mids:
                low = mid << 6 | lowest_bit(mids, 0)
                lows, bits[low] = bits[low], 0
                while lows:
                    out[count] = low << 6 | lowest_bit(lows, 0)
                    count += 1
                    lows &= lows - 1
                mids &= mids - 1
            highs &= highs - 1
    return count


@kernel
def meet(
    starts: Numbers,
    items: Codes,
    back_starts: Numbers,
    back: Codes,
    first: int,
    last: int,
    is_once: int,
    with_items: int,
    tallies: Codes,
    bits: Numbers,
    middle: int,
    top: int,
    end: int,
    out_owners: Codes,
    out_others: Codes,
    out_counts: Codes,
    out_items: Codes,
) -> int:
    """Each pair of one of these owners and another, in order, with how many items they share and perhaps which."""
    pairs = written = 0
    for owner in range(first, last):
        lowest, before = owner + 1 if is_once else 0, pairs
        for at in range(starts[owner], starts[owner + 1]):
            place, stop = back_starts[items[at] + 1] - 1, back_starts[items[at]]
            while place >= stop and back[place] >= lowest:
                tallies[back[place]] += 1
                _mark(bits, middle, top, int(back[place]))
                place -= 1
        pairs = _unmark_all(bits, middle, top, end, out_others, pairs)
        for pair in range(before, pairs):
            other = out_others[pair]
            out_owners[pair], out_counts[pair] = owner, tallies[other]
            tallies[other] = written if with_items else 0  # where its next item goes
            written += out_counts[pair]
        if with_items:
            for at in range(starts[owner], starts[owner + 1]):
                place, stop = back_starts[items[at] + 1] - 1, back_starts[items[at]]
                while place >= stop and back[place] >= lowest:
                    out_items[tallies[back[place]]] = items[at]
                    tallies[back[place]] += 1
                    place -= 1
            for pair in range(before, pairs):
                tallies[out_others[pair]] = 0
    return pairs


@helper
def _is_worse(heap: Numbers, at: int, value: int, other: int) -> bool:
    """Whether an entry is worse than another. Of equal values, the later owner's is."""
    return bool(heap[3 * at] < value or (heap[3 * at] == value and heap[3 * at + 1] > other))


@helper
def _replace_worst(heap: Numbers, size: int, value: int, other: int, count: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and _is_worse(heap, child + 1, heap[3 * child], heap[3 * child + 1])
        if not _is_worse(heap, child, value, other):
            break
        heap[3 * at], heap[3 * at + 1], heap[3 * at + 2] = heap[3 * child], heap[3 * child + 1], heap[3 * child + 2]
        at = child
    heap[3 * at], heap[3 * at + 1], heap[3 * at + 2] = value, other, count


@kernel
def meet_best(
    starts: Numbers,
    items: Codes,
    back_starts: Numbers,
    back: Codes,
    first: int,
    last: int,
    most: int,
    score: int,
    sizes: Numbers,
    weights: Numbers,
    tallies: Codes,
    sums: Numbers,
    met: Codes,
    heap: Numbers,
    out: Numbers,
) -> int:
    """For each owner the best others that it does not list, as rows of owner, rank, other, count and value.

    The value is the count, the count over the `sizes` of both lists together, or the sum of the items' `weights`.
    """
    rows = 0
    for owner in range(first, last):
        count = 0
        for at in range(starts[owner], starts[owner + 1]):
            for place in range(back_starts[items[at]], back_starts[items[at] + 1]):
                met[count] = back[place]
                count += tallies[back[place]] == 0
                tallies[back[place]] += 1
                if score == WEIGHTED:
                    sums[back[place]] += weights[items[at]]
        tallies[owner] = 0
        for at in range(starts[owner], starts[owner + 1]):
            tallies[items[at]] = 0
        size, found = min(most, count), 0
        for at in range(size):
            heap[3 * at], heap[3 * at + 1] = -1, 0
        for at in range(count):
            other = int(met[at])
            shared = value = int(tallies[other])
            tallies[other] = 0
            if score == JACCARD:
                value = int(shared / max(sizes[owner] + sizes[other] - shared, 1) * 2.0**52)
            elif score == WEIGHTED:
                value, sums[other] = round(sums[other] / UNIT * ROUNDED), 0
            found += shared > 0
            if shared and _is_worse(heap, 0, value, other):
                _replace_worst(heap, size, value, other, shared)
        for rank in range(size, 0, -1):
            if rank <= found:
                row = 5 * (rows + rank - 1)
                out[row], out[row + 1], out[row + 2], out[row + 3], out[row + 4] = (
                    owner,
                    rank,
                    heap[1],
                    heap[2],
                    heap[0],
                )
            _replace_worst(heap, rank - 1, heap[3 * rank - 3], heap[3 * rank - 2], heap[3 * rank - 1])
        rows += min(size, found)
    return rows


@kernel
def intersect(
    starts: Numbers,
    items: Codes,
    other_starts: Numbers,
    other_items: Codes,
    lefts: Codes,
    rights: Codes,
    pairs: int,
    out: Codes,
) -> int:
    """The items that each pair of lists shares, end to end. Returns how many there are."""
    count = 0
    for pair in range(pairs):
        left, right = starts[lefts[pair]], other_starts[rights[pair]]
        while left < starts[lefts[pair] + 1] and right < other_starts[rights[pair] + 1]:
            mine, theirs = items[left], other_items[right]
            if mine == theirs:
                out[count] = mine
                count += 1
            left += mine <= theirs
            right += theirs <= mine
    return count
