"""Finding the rows of traces whose key may stand twice, without sorting them.

Each key has a slot of two bits: it was seen, and it was seen again. Slots follow the seconds, so a log in order of time
stays in the processor's cache. `places` has the words of a row, and where its second, request and address are.
"""

from logkin.kernels.declare import Bytes, Codes, helper, kernel

SPREAD_SLOTS = 1 << 18  # over which the keys of one second are spread
SCALE_BITS = 16


@helper
def _slot(words: Codes, row: int, places: Codes, first: int, last: int, scale: int) -> int:
    """-1 outside the seconds from first to last. `scale` is the slots a second, shifted left by `SCALE_BITS`."""
    at = row * places[0]
    second = words[at + places[1]]
    if second < first or second > last:
        return -1
    spread = (words[at + places[2]] ^ words[at + places[3]]) & (SPREAD_SLOTS - 1)
    slot: int = ((second - first) * scale >> SCALE_BITS) + spread
    return slot


@kernel
def mark_keys(words: Codes, rows: int, places: Codes, first: int, last: int, scale: int, slots: Bytes) -> int:
    for row in range(rows):
        slot = _slot(words, row, places, first, last, scale)
        if slot >= 0:
            seen = 1 << 2 * (slot & 3)
            slots[slot >> 2] |= seen | (slots[slot >> 2] & seen) << 1
    return 0


@kernel
def list_repeats(
    words: Codes, rows: int, places: Codes, first: int, last: int, scale: int, slots: Bytes, out: Codes
) -> int:
    """The rows whose slot was marked more than once. `out` needs one place more than there are."""
    count = 0
    for row in range(rows):
        slot = _slot(words, row, places, first, last, scale)
        if slot >= 0:
            out[count] = row
            count += slots[slot >> 2] >> 2 * (slot & 3) + 1 & 1
    return count
