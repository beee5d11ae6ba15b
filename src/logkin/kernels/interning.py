"""Giving each distinct value a code, from 1 on.

A table has two numbers for each slot. The first holds 32 bits of the hash and the code, and is 0 if the slot is free.
The second is the value itself, or where its text is in the heap. Strangers write these values, so the hash has a
secret, and equal hashes prove nothing.
"""

from logkin.kernels.declare import Bytes, Codes, Numbers, Spans, helper, kernel
from logkin.kernels.primitives import copy_bytes, first_bytes, mix, prefetch, put_word, same_bytes, word

LOW = 0xFFFFFFFF
SIZE_BITS = 24  # of a text's size, which shares a number with its place in the heap
LONGEST = (1 << SIZE_BITS) - 1
COUNT, HEAP_SIZE = 0, 1  # the numbers in `filled`
CRLF = 0x0A0D
AHEAD = 16  # rows. A lookup misses the cache twice, so its slot is fetched this far ahead, and its text half as far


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


@kernel
def intern_texts(
    text: Bytes,
    rows: int,
    starts: Spans,
    ends: Spans,
    secret: Numbers,
    slots: Numbers,
    mask: int,
    heap: Bytes,
    filled: Numbers,
    codes: Codes,
) -> int:
    """Each span's code, or 0 if it is absent. A new text goes into the heap, followed by CRLF."""
    for row in range(rows):  # until its row is looked up, `codes` holds the hash
        codes[row] = _hash_text(text, starts[row], ends[row] - starts[row], secret)
    count, heap_size = filled[COUNT], filled[HEAP_SIZE]
    fetching = rows - AHEAD if count > 2000 else 0  # fewer values are in the cache anyway
    for row in range(rows):
        if row < fetching:
            prefetch(slots, 2 * (codes[row + AHEAD] & mask))
            prefetch(heap, slots[2 * (codes[row + AHEAD // 2] & mask) + 1] >> SIZE_BITS)
        at, size, hashed = starts[row], ends[row] - starts[row], codes[row] & LOW
        if size < 0:
            codes[row] = 0
            continue
        slot = hashed & mask
        while slots[2 * slot] != 0:
            place = slots[2 * slot + 1]
            is_alike = slots[2 * slot] >> 32 & LOW == hashed and place & LONGEST == size
            if is_alike and same_bytes(heap, place >> SIZE_BITS, text, at, size):
                break
            slot = (slot + 1) & mask
        if slots[2 * slot] == 0:
            count += 1
            slots[2 * slot], slots[2 * slot + 1] = hashed << 32 | count, heap_size << SIZE_BITS | size
            copy_bytes(text, at, heap, heap_size, size)
            put_word(heap, heap_size + size, CRLF)
            heap_size += size + 2
        codes[row] = slots[2 * slot] & LOW
    filled[COUNT], filled[HEAP_SIZE] = count, heap_size
    return 0


@kernel
def intern_numbers(
    numbers: Numbers, rows: int, secret: Numbers, slots: Numbers, mask: int, filled: Numbers, codes: Codes
) -> int:
    """Each number's code."""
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
        codes[row] = slots[2 * slot] & LOW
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
