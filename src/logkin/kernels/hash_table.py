"""Giving each distinct value a code, from 1 on.

A table has two numbers for each slot. The first holds 32 bits of the hash and the code, and is 0 if the slot is free.
The second is the value itself, or where its text is in the heap. Strangers write these values, so the hash has a
secret, and equal hashes prove nothing.
"""

from typing import TypeAlias

from logkin.kernels.declare import Bytes, Codes, Numbers, Spans, helper, kernel
from logkin.kernels.primitives import copy_bytes, first_bytes, mix, prefetch, put_word, same_bytes, word

LOW = 0xFFFFFFFF
SIZE_BITS = 24  # of a text's size, which shares a number with its place in the heap
LONGEST = (1 << SIZE_BITS) - 1
COUNT, HEAP_SIZE, COLUMNS = 0, 1, 2  # places in `filled`. From the last on come the columns' own counts
CRLF = 0x0A0D
SPREAD = 0x9E3779B1
CACHED_VALUES = 400  # so few stay in the fastest cache
AHEAD = 16  # rows, for which a number's slot is fetched early

# The secret, the slots, one less than their number, the heap, each text's column, and `filled`.
HashTable: TypeAlias = tuple[Numbers, Numbers, int, Bytes, Codes, Numbers]


@helper
def _hash_text(text: Bytes, at: int, size: int, secret: Numbers) -> int:
    end = at + size
    low = high = size ^ secret[2]
    if size <= 16:
        low = mix(first_bytes(text, at, size) ^ secret[0], first_bytes(text, at + 8, size - 8) ^ low)
    else:
        while end - at > 32:
            low = mix(word(text, at) ^ secret[0], word(text, at + 8) ^ low)
            high = mix(word(text, at + 16) ^ secret[1], word(text, at + 24) ^ high)
            at += 32
        at = min(at, end - 16)
        low = mix(word(text, at) ^ secret[0], word(text, at + 8) ^ low)
        low ^= mix(word(text, end - 16) ^ secret[1], word(text, end - 8) ^ high)
    return mix(low, secret[1]) >> 32 & LOW


@helper
def _code(text: Bytes, at: int, size: int, hashed: int, column: int, dictionary: HashTable) -> int:
    """A new text goes into the heap, followed by CRLF."""
    _, slots, mask, heap, owners, filled = dictionary
    slot = hashed & mask
    while slots[2 * slot] != 0:
        place = slots[2 * slot + 1]
        is_alike = slots[2 * slot] >> 32 & LOW == hashed and place & LONGEST == size
        if is_alike and same_bytes(heap, place >> SIZE_BITS, text, at, size):
            return int(slots[2 * slot] & LOW)
        slot = (slot + 1) & mask
    heap_size, code = filled[HEAP_SIZE], filled[COLUMNS + column] + 1
    slots[2 * slot], slots[2 * slot + 1] = hashed << 32 | code, heap_size << SIZE_BITS | size
    copy_bytes(text, at, heap, heap_size, size)
    put_word(heap, heap_size + size, CRLF)
    owners[filled[COUNT]] = column
    filled[COUNT], filled[HEAP_SIZE], filled[COLUMNS + column] = filled[COUNT] + 1, heap_size + size + 2, code
    return int(code)


@helper
def intern_spans(
    text: Bytes,
    spans: Spans,
    starts: int,
    ends: int,
    rows: int,
    column: int,
    dictionary: HashTable,
    codes: Codes,
    out: int,
) -> None:
    """Each span's code in a column, or 0 if it is absent. `starts`, `ends` and `out` are places in their arrays.

    One text has another hash in each column, so that the columns can share a table.
    """
    secret, slots, mask, heap, _, filled = dictionary
    if filled[COLUMNS + column] <= CACHED_VALUES:  # then a value is often the one before
        last_at, last_size, code = 0, -1, 0
        for row in range(rows):
            at, size = spans[starts + row], max(spans[ends + row] - spans[starts + row], -1)
            if size != last_size or not same_bytes(text, last_at, text, at, size):
                hashed = (_hash_text(text, at, size, secret) + column * SPREAD) & LOW
                last_at, last_size, code = (
                    at,
                    size,
                    _code(text, at, size, hashed, column, dictionary) if size >= 0 else 0,
                )
            codes[out + row] = code
        return
    # A lookup misses the cache twice, so all rows' slots are fetched first, and then their texts.
    for row in range(rows):
        at = spans[starts + row]
        codes[out + row] = _hash_text(text, at, spans[ends + row] - at, secret) + column * SPREAD
        prefetch(slots, 2 * (codes[out + row] & mask))
    for row in range(rows):
        hashed = codes[out + row] & LOW
        slot = hashed + (slots[2 * (hashed & mask)] >> 32 & LOW != hashed)  # few lie further on than the next one
        place = slots[2 * (slot & mask) + 1]
        start, size = place >> SIZE_BITS, place & LONGEST
        prefetch(heap, start)
        prefetch(heap, start + size // 2)
        prefetch(heap, start + size)
    for row in range(rows):
        at, size = spans[starts + row], spans[ends + row] - spans[starts + row]
        codes[out + row] = _code(text, at, size, codes[out + row] & LOW, column, dictionary) if size >= 0 else 0


@kernel
def intern_numbers(
    numbers: Numbers, rows: int, secret: Numbers, slots: Numbers, mask: int, filled: Numbers, codes: Codes
) -> int:
    """Each number's code, less 1."""
    for row in range(rows):
        codes[row] = mix(mix(numbers[row] ^ secret[0], secret[2]), secret[1]) >> 32
    count = filled[COUNT]
    for row in range(rows):
        if row + AHEAD < rows:
            prefetch(slots, 2 * (codes[row + AHEAD] & mask))
        slot = codes[row] & mask
        while slots[2 * slot] != 0 and slots[2 * slot + 1] != numbers[row]:
            slot = (slot + 1) & mask
        if slots[2 * slot] == 0:
            count += 1
            slots[2 * slot], slots[2 * slot + 1] = (codes[row] & LOW) << 32 | count, numbers[row]
        codes[row] = (slots[2 * slot] & LOW) - 1
    filled[COUNT] = count
    return 0


@kernel
def rehash(old: Numbers, old_size: int, slots: Numbers, mask: int) -> int:
    """Put a table's entries into a larger one."""
    for entry in range(old_size):
        if old[2 * entry] != 0:
            slot = old[2 * entry] >> 32 & LOW & mask
            while slots[2 * slot] != 0:
                slot = (slot + 1) & mask
            slots[2 * slot], slots[2 * slot + 1] = old[2 * entry], old[2 * entry + 1]
    return 0
