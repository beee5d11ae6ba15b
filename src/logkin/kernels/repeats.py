"""Finding the rows of traces whose key may stand twice, without sorting them.

Each key has a slot of two bits: it was seen, and it was seen again. Slots follow the seconds, so a log in order of time
stays in the processor's cache. A row is `WORDS` numbers.
"""

from logkin.kernels.declare import Bytes, Codes, helper, kernel

WORDS, SECOND, REQUEST = 8, 3, 4
SPREAD_SLOTS = 1 << 18  # over which the keys of one second are spread
SCALE_BITS = 16


@helper
def _slot(words: Codes, row: int, address: int, first: int, scale: int) -> int:
    """`scale` is the slots for each second after the first, shifted left by `SCALE_BITS`."""
    at = row * WORDS
    spread = (words[at + REQUEST] ^ words[at + address]) & (SPREAD_SLOTS - 1)
    return int(((words[at + SECOND] - first) * scale >> SCALE_BITS) + spread)


@kernel
def mark_keys(words: Codes, rows: int, address: int, first: int, last: int, scale: int, slots: Bytes) -> int:
    """Note the rows from the first second to the last."""
    for row in range(rows):
        if first <= words[row * WORDS + SECOND] <= last:
            slot = _slot(words, row, address, first, scale)
            seen = 1 << 2 * (slot & 3)
            slots[slot >> 2] |= seen | (slots[slot >> 2] & seen) << 1
    return 0


@kernel
def list_repeats(
    words: Codes, rows: int, address: int, first: int, last: int, scale: int, slots: Bytes, out: Codes
) -> int:
    """The rows whose slot was marked more than once. `out` needs one place more than there are."""
    count = 0
    for row in range(rows):
        if first <= words[row * WORDS + SECOND] <= last:
            slot = _slot(words, row, address, first, scale)
            out[count] = row
            count += slots[slot >> 2] >> 2 * (slot & 3) + 1 & 1
    return count
