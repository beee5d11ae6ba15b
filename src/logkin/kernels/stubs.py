"""Cutting out the part of a value that varies from line to line, so that what remains has few distinct values.

What remains is a stub: a valid value of the same kind, which the usual rules then read. It is written at `stub`, where
there are `STUB` bytes. Each function returns the stub's span first, or the value's own if its form is unusual.
"""

from logkin.kernels.declare import Bytes, helper
from logkin.kernels.letters import (
    CAPITAL_A,
    CAPITAL_T,
    CAPITAL_Z,
    CLOSE_BRACKET,
    COLON,
    MINUS,
    PLUS,
    POINT,
    SLASH,
    SPACE,
    ZERO,
)
from logkin.kernels.primitives import copy_bytes, first_bytes, first_stop, is_digit, put_word, word

STUB = 32
MIDNIGHT, ZEROS, HTTP = (int.from_bytes(text, "little") for text in (b"00:00:00", b"00000000", b" HTTP/"))
URL_STOPS = int.from_bytes(b'//"\\', "little")  # quotes and escapes could make any part mean something else
COLONS = 0x0000FF0000FF0000  # the bytes of a clock that are no digits


@helper
def _are_digits(values: int) -> bool:
    """Whether each of eight bytes is at most 9."""
    return (values | (values + 0x0606060606060606)) & ~0x0F0F0F0F0F0F0F0F == 0


@helper
def _second_of_day(clock: int) -> int:
    """The second of the day for eight bytes such as 14:05:59, or -1."""
    digits = clock ^ MIDNIGHT
    pairs = digits * 10 + (digits >> 8)
    hour, minute, second = pairs & 255, pairs >> 24 & 255, pairs >> 48 & 255
    is_valid = _are_digits(digits) and digits & COLONS == 0 and hour < 24 and minute < 60 and second < 60
    return 3600 * hour + 60 * minute + second if is_valid else -1


@helper
def cut_clock(text: Bytes, start: int, end: int, stub: int) -> tuple[int, int, int]:
    """A time at its midnight, and the microseconds since. Its date, if it has one, is 11 or 12 bytes long."""
    date = 0 if text[start + 2] == COLON else 12 if text[start + 11] == COLON else 11
    second, at = _second_of_day(word(text, start + date)), start + date + 8
    if second < 0 or at > end or (date == 11 and text[start + 10] != SPACE and text[start + 10] != CAPITAL_T):
        return start, end, 0
    fraction, unit = 0, 100_000
    if at + 1 < end and text[at] == POINT and is_digit(text[at + 1]):
        at += 1
        while at < end and is_digit(text[at]):
            fraction += unit * (text[at] - ZERO)
            at, unit = at + 1, unit // 10
    if at < end:
        is_zone = text[at] == SPACE or text[at] == PLUS or text[at] == MINUS or text[at] == CAPITAL_Z
        if not is_zone or end - at > 8:
            return start, end, 0
    copy_bytes(text, start, text, stub, 16)
    put_word(text, stub + date, MIDNIGHT)
    put_word(text, stub + date + 8, word(text, at))
    return stub, stub + date + 8 + end - at, second * 1_000_000 + fraction


@helper
def cut_number(text: Bytes, start: int, end: int, stub: int) -> tuple[int, int, int]:
    """A number of up to eight digits as 0, and its value."""
    if not 1 <= end - start <= 8:
        return start, end, 0
    digits = (word(text, start) ^ ZEROS) << 8 * (8 - (end - start))
    if not _are_digits(digits):
        return start, end, 0
    # Neighbouring digits are joined, then pairs, then fours: no loop whose length must be guessed.
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
    text[stub] = ZERO
    return stub, stub + 1, (digits * 10_000 + (digits >> 32)) & 0xFFFFFFFF


@helper
def cut_target(text: Bytes, start: int, end: int, stub: int) -> tuple[int, int, int, int]:
    """A line such as `GET /a HTTP/1.1` with the target `/`, and the target's own span."""
    if end - start < 10:
        return start, end, 0, -1
    method = 0
    while method < 8 and CAPITAL_A <= text[start + method] <= CAPITAL_Z:
        method += 1
    version = 3 if text[end - 2] == POINT and is_digit(text[end - 3]) else 1
    first, last = start + method + 1, end - version - 6
    has_words = method > 0 and text[first - 1] == SPACE and first_bytes(text, last, 6) == HTTP
    has_target = first < last and text[first] != SPACE and text[first] != MINUS and text[last - 1] != SPACE
    if not (has_words and has_target and is_digit(text[end - 1])):
        return start, end, 0, -1
    copy_bytes(text, start, text, stub, 16)
    text[stub + method + 1] = SLASH
    copy_bytes(text, last, text, stub + method + 2, 16)
    return stub, stub + method + 2 + end - last, first, last


@helper
def cut_path(text: Bytes, start: int, end: int) -> int:
    """Where a URL such as `https://a.test/b` has ended once its host is known: after its third slash.

    One whose host may be an address stays whole, since it matters whether that has a path.
    """
    at = start
    for _ in range(3):
        at += first_stop(text, at, URL_STOPS, 0)
        if at >= end or text[at] != SLASH:
            return end
        at += 1
    return end if is_digit(text[at - 2]) or text[at - 2] == CLOSE_BRACKET else at
