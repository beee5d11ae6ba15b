"""Codes of up to 32 bits each, one after another. The bytes end with a word of padding."""

from logkin.kernels.declare import Bytes, Codes, kernel
from logkin.kernels.primitives import put_word, word


@kernel
def pack_codes(codes: Codes, rows: int, bits: int, out: Bytes) -> int:
    held = count = at = 0
    for row in range(rows):
        held |= codes[row] << count
        count += bits
        put_word(out, at, held)
        at += count >> 3
        held >>= count & ~7
        count &= 7
    return 0


@kernel
def unpack_codes(packed: Bytes, bits: int, start: int, rows: int, out: Codes) -> int:
    mask = (1 << bits) - 1
    for row in range(rows):
        at = (start + row) * bits
        out[row] = word(packed, at >> 3) >> (at & 7) & mask
    return 0


@kernel
def gather_packed(packed: Bytes, bits: int, places: Codes, rows: int, out: Codes) -> int:
    mask = (1 << bits) - 1
    for row in range(rows):
        at = places[row] * bits
        out[row] = word(packed, at >> 3) >> (at & 7) & mask
    return 0
