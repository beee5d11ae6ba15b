"""The few operations that a processor has and Python cannot spell.

Each is defined here in plain Python, and kernels get the LLVM of `intrinsics.py` in its place. Several read past the
byte that they are asked about, so a text must be followed by `PADDING` bytes of anything.
"""

from logkin.kernels.declare import Bytes, Numbers, helper
from logkin.kernels.letters import NINE, ZERO

PADDING = 64
ALL_BITS = (1 << 64) - 1


def word(text: Bytes, at: int) -> int:
    """Eight bytes from any place, the first one lowest."""
    return int.from_bytes(text[at : at + 8].tobytes(), "little", signed=True)


def put_word(text: Bytes, at: int, value: int) -> None:
    text[at : at + 8] = list(value.to_bytes(8, "little", signed=True))


def first_stop(text: Bytes, at: int, stops: int, below: int) -> int:
    """How many of the next 32 bytes come before one that is among the four bytes of `stops`, or less than `below`."""
    is_stop = [byte in stops.to_bytes(4, "little") or byte < below for byte in text[at : at + 32].tobytes()]
    return [*is_stop, True].index(True)


def first_newline(text: Bytes, at: int) -> int:
    """How many of the next 64 bytes come before a newline."""
    return (text[at : at + 64].tobytes() + b"\n").index(b"\n")


def mix(left: int, right: int) -> int:
    """The two halves of a 128-bit product, folded together. This is the heart of wyhash."""
    product = (left & ALL_BITS) * (right & ALL_BITS)
    return int.from_bytes(((product ^ product >> 64) & ALL_BITS).to_bytes(8, "little"), "little", signed=True)


def lowest_bit(bits: int, none: int) -> int:
    """The place of the lowest bit that is set, or `none`."""
    return (bits & -bits).bit_length() - 1 if bits else none


def prefetch(array: Bytes | Numbers, at: int) -> None:
    """Start to bring an element into the cache. It changes no result, and any place is allowed."""


@helper
def first_bytes(text: Bytes, at: int, count: int) -> int:
    """The `count` bytes at a place as one word, filled up with zeros."""
    bits = 4 * min(max(count, 0), 8)
    return word(text, at) & ~(-1 << bits << bits)  # one shift by 64 would be undefined


@helper
def _difference(left: Bytes, i: int, right: Bytes, j: int) -> int:
    """0 if 16 bytes are equal."""
    return (word(left, i) ^ word(right, j)) | (word(left, i + 8) ^ word(right, j + 8))


@helper
def same_bytes(left: Bytes, i: int, right: Bytes, j: int, size: int) -> bool:
    if size <= 16:
        low = first_bytes(left, i, size) ^ first_bytes(right, j, size)
        high = first_bytes(left, i + 8, size - 8) ^ first_bytes(right, j + 8, size - 8)
        return (low | high) == 0
    # The last 16 bytes may overlap those before them, which spares a mask.
    last = size - 16
    difference = _difference(left, i + last, right, j + last)
    at = 0
    while at < last and difference == 0:
        difference = _difference(left, i + at, right, j + at)
        at += 16
    return difference == 0


@helper
def copy_bytes(source: Bytes, i: int, target: Bytes, j: int, size: int) -> None:
    """Copy whole words, and so up to 16 bytes too many."""
    at = 0
    while True:
        put_word(target, j + at, word(source, i + at))
        put_word(target, j + at + 8, word(source, i + at + 8))
        at += 16
        if at >= size:
            return


@helper
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE
