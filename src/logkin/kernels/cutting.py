"""Cutting out the part of a value that varies from line to line, so that what remains has few distinct values.

What remains is a stub: a valid value of the same kind, which the usual rules then read. Each row has `STUB` bytes for
one, from `stubs_at` on in the text's own buffer. A value of an unusual form is left whole.
"""

from logkin.kernels.declare import Bytes, Numbers, Spans, helper, kernel
from logkin.kernels.letters import CAPITAL_A, CAPITAL_T, CAPITAL_Z, COLON, MINUS, PLUS, POINT, SLASH, SPACE, ZERO
from logkin.kernels.primitives import copy_bytes, first_bytes, is_digit, put_word, word

STUB = 32
MIDNIGHT, ZEROS, HTTP = (int.from_bytes(text, "little") for text in (b"00:00:00", b"00000000", b" HTTP/"))
COLONS = 0x0000FF0000FF0000  # the bytes of a clock that are no digits


@helper
def _are_digits(values: int) -> bool:
    """Whether each of eight bytes is at most 9."""
    return (values | (values + 0x0606060606060606)) & ~0x0F0F0F0F0F0F0F0F == 0


@helper
def _second_of_day(clock: int) -> int:
    """Of eight bytes such as 14:05:59, or -1."""
    digits = clock ^ MIDNIGHT
    pairs = digits * 10 + (digits >> 8)
    hour, minute, second = pairs & 255, pairs >> 24 & 255, pairs >> 48 & 255
    is_valid = _are_digits(digits) and digits & COLONS == 0 and hour < 24 and minute < 60 and second < 60
    return 3600 * hour + 60 * minute + second if is_valid else -1


@kernel
def cut_clock(text: Bytes, stubs_at: int, rows: int, starts: Spans, ends: Spans, microseconds: Numbers) -> int:
    """Set each time to its midnight, and give the time since. Its date, if it has one, is 11 or 12 bytes long."""
    for row in range(rows):
        start, end = starts[row], ends[row]
        microseconds[row] = 0
        date = 0 if text[start + 2] == COLON else 12 if text[start + 11] == COLON else 11
        second, at = _second_of_day(word(text, start + date)), start + date + 8
        if second < 0 or at > end or (date == 11 and text[start + 10] != SPACE and text[start + 10] != CAPITAL_T):
            continue
        fraction, unit = 0, 100_000
        if at + 1 < end and text[at] == POINT and is_digit(text[at + 1]):
            at += 1
            while at < end and is_digit(text[at]):
                fraction += unit * (text[at] - ZERO)
                at, unit = at + 1, unit // 10
        is_zone = text[at] == SPACE or text[at] == PLUS or text[at] == MINUS or text[at] == CAPITAL_Z
        if at == end or (is_zone and end - at <= 8):
            stub = stubs_at + STUB * row
            copy_bytes(text, start, text, stub, 16)
            put_word(text, stub + date, MIDNIGHT)
            put_word(text, stub + date + 8, word(text, at))
            starts[row], ends[row] = stub, stub + date + 8 + end - at
            microseconds[row] = second * 1_000_000 + fraction
    return 0


@kernel
def cut_number(text: Bytes, stubs_at: int, rows: int, starts: Spans, ends: Spans, numbers: Numbers) -> int:
    """Set each number of up to eight digits to 0, and give its value."""
    text[stubs_at] = ZERO
    for row in range(rows):
        size = ends[row] - starts[row]
        numbers[row] = 0
        if 1 <= size <= 8:
            digits = (word(text, starts[row]) ^ ZEROS) << 8 * (8 - size)
            if _are_digits(digits):
                # Neighbouring digits are joined, then pairs, then fours: no loop whose length must be guessed.
                digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
                digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
                numbers[row] = (digits * 10_000 + (digits >> 32)) & 0xFFFFFFFF
                starts[row], ends[row] = stubs_at, stubs_at + 1
    return 0


@kernel
def cut_target(
    text: Bytes, stubs_at: int, rows: int, starts: Spans, ends: Spans, target_starts: Spans, target_ends: Spans
) -> int:
    """Set the target of each line such as `GET /a HTTP/1.1` to `/`, and give its span."""
    for row in range(rows):
        start, end = starts[row], ends[row]
        target_starts[row], target_ends[row] = 0, -1
        if end - start < 10:
            continue
        method = 0
        while method < 8 and CAPITAL_A <= text[start + method] <= CAPITAL_Z:
            method += 1
        version = 3 if text[end - 2] == POINT and is_digit(text[end - 3]) else 1
        first, last = start + method + 1, end - version - 6
        has_words = method > 0 and text[first - 1] == SPACE and first_bytes(text, last, 6) == HTTP
        has_target = first < last and text[first] != SPACE and text[first] != MINUS and text[last - 1] != SPACE
        if has_words and is_digit(text[end - 1]) and has_target:
            stub = stubs_at + STUB * row
            copy_bytes(text, start, text, stub, 16)
            text[stub + method + 1] = SLASH
            copy_bytes(text, last, text, stub + method + 2, 16)
            starts[row], ends[row] = stub, stub + method + 2 + end - last
            target_starts[row], target_ends[row] = first, last
    return 0
