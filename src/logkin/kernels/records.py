"""Finding the values of JSON records. Only plainly valid JSON is accepted.

A plain string's span is its text, and a whole number's is its digits. Any other value's span starts at the quote that
closes its key, as in `":1.5`. No plain string can start so, and a JSON reader can finish the job.

A line ends in a control character, at which every loop here stops.
"""

from logkin.kernels.declare import Bytes, Numbers, Spans, helper
from logkin.kernels.field_ends import LINES, STRING_STOPS, escaped_code
from logkin.kernels.letters import (
    BACKSLASH,
    COLON,
    COMMA,
    MINUS,
    OPEN_ARRAY,
    OPEN_OBJECT,
    PLUS,
    POINT,
    QUOTE,
    SLASH,
    SMALL_E,
    SMALL_N,
    SMALL_T,
    SMALL_U,
    SPACE,
    TO_SMALL,
    ZERO,
)
from logkin.kernels.primitives import first_bytes, first_stop, is_digit, same_bytes

# A known key is a row of numbers. Key 0 stands for all others. The keys are in order of size.
NAME, PARENT, SLOT, OPENS, SIGNS = 0, 1, 2, 3, 4  # OPENS is the byte that its value must start with, or 0
KEY_WIDTH = SIGNS + 6  # the signs that the key shows: with and without a space before its colon, by kind of value
OBJECT_VALUE, DIGIT_VALUE, OTHER_VALUE = 0, 1, 2
LONGEST_KEY = 255
TOP = -1  # the parent of the record's own keys
DEEPEST = 16
TRUE, FALSE, NULL = (int.from_bytes(word, "little") for word in (b"true", b"false", b"null"))


@helper
def _after_spaces(text: Bytes, at: int) -> int:
    while text[at] == SPACE:
        at += 1
    return at


@helper
def _after_digits(text: Bytes, at: int) -> int:
    while is_digit(text[at]):
        at += 1
    return at


@helper
def _plain_end(text: Bytes, at: int) -> int:
    """The place of the next quote, backslash or control character."""
    step = 32
    while step == 32:
        step = first_stop(text, at, STRING_STOPS, SPACE)
        at += 32
    return at + step - 32


@helper
def _after_escapes(text: Bytes, at: int) -> int:
    """The place after the string that goes on here, or -1. Surrogates are left to a JSON reader."""
    while text[at] == BACKSLASH:
        letter = text[at + 1]
        if letter == SMALL_U:
            code = escaped_code(text, at)
            if code > 0xFFFF or 0xD800 <= code <= 0xDFFF:
                return -1
        elif not (letter == QUOTE or letter == BACKSLASH or letter == SLASH or letter == SMALL_N or letter == SMALL_T):  # noqa: SIM109
            return -1
        at = _plain_end(text, at + 2)
    return at + 1 if text[at] == QUOTE else -1


@helper
def _after_number(text: Bytes, at: int) -> int:
    """The place after a number that surely fits 64 bits, or -1."""
    first = at + 1 if text[at] == MINUS else at
    end = _after_digits(text, first)
    if end == first or end - at > 19 or (text[first] == ZERO and end > first + 1):
        return -1
    if text[end] == POINT:
        first, end = end + 1, _after_digits(text, end + 1)
        if end == first or end - first > 24:
            return -1
    if text[end] | TO_SMALL == SMALL_E:
        first = end + 2 if text[end + 1] == MINUS or text[end + 1] == PLUS else end + 1
        end = _after_digits(text, first)
        if end == first or end - first > 2:
            return -1
    return end


@helper
def _find_key(text: Bytes, at: int, size: int, parent: int, keys: Numbers, by_size: Numbers, names: Bytes) -> int:
    if size <= LONGEST_KEY:
        for key in range(by_size[size], by_size[size + 1]):
            row = KEY_WIDTH * key
            if keys[row + PARENT] == parent and same_bytes(text, at, names, keys[row + NAME], size):
                return key
    return 0


@helper
def read_record(
    text: Bytes,
    at: int,
    end: int,
    keys: Numbers,
    by_size: Numbers,
    names: Bytes,
    refuses_others: int,
    seen_in: Numbers,
    opened: Numbers,
    spans: Spans,
    line: int,
    number: int,
) -> int:
    """The signs that the record shows, or -1. `opened` has the key and the bracket of each open object and array.

    `line` is its place in the spans. `seen_in` has for each key the `number` of the last record that had it.
    """
    if text[at] != OPEN_OBJECT:
        return -1
    depth = signs = 0
    opened[0], opened[1] = TOP, OPEN_OBJECT
    at += 1
    while True:
        at = start = _after_spaces(text, at)
        key = 0
        if opened[2 * depth + 1] == OPEN_OBJECT:
            if text[at] != QUOTE:
                return -1
            start = _plain_end(text, at + 1)
            key = _find_key(text, at + 1, start - at - 1, opened[2 * depth], keys, by_size, names)
            spaced = 1 if text[start + 1] == SPACE else 0
            if text[start] != QUOTE or text[start + 1 + spaced] != COLON:
                return -1
            at = start + spaced + (3 if text[start + 2 + spaced] == SPACE else 2)
            kind = OBJECT_VALUE if text[at] == OPEN_OBJECT else DIGIT_VALUE if is_digit(text[at]) else OTHER_VALUE
            signs |= keys[KEY_WIDTH * key + SIGNS + 3 * spaced + kind]
            opens = keys[KEY_WIDTH * key + OPENS]
            if (key and seen_in[key] == number) or (opens and text[at] != opens):
                return -1
            if refuses_others and not key and not depth and kind != OBJECT_VALUE:
                return -1
            seen_in[key] = number

        slot, first, after = 2 * LINES * keys[KEY_WIDTH * key + SLOT] + line, text[at], at
        if first == QUOTE:
            after = _plain_end(text, at + 1)
            if text[after] == QUOTE:
                spans[slot], spans[slot + LINES] = at + 1, after
                after += 1
            else:
                after = _after_escapes(text, after)
                spans[slot], spans[slot + LINES] = start, after
        elif first == OPEN_OBJECT or first == OPEN_ARRAY:  # noqa: SIM109
            depth += 1
            if depth == DEEPEST:
                return -1
            opened[2 * depth], opened[2 * depth + 1], spans[slot] = key, first, start
            after = at = _after_spaces(text, at + 1)
            if text[at] != first + 2:  # a closing bracket comes two after its opening one in ASCII
                continue
        elif first_bytes(text, at, 4) == NULL:
            after = at + 4
        else:
            is_true, is_false = first_bytes(text, at, 4) == TRUE, first_bytes(text, at, 5) == FALSE
            after = at + 4 if is_true else at + 5 if is_false else _after_number(text, at)
            spans[slot], spans[slot + LINES] = at if _after_digits(text, at) == after else start, after
        if after < 0:
            return -1

        at = _after_spaces(text, after)
        while text[at] == opened[2 * depth + 1] + 2:
            if depth == 0:
                return signs if at + 1 == end else -1
            spans[2 * LINES * keys[KEY_WIDTH * opened[2 * depth] + SLOT] + LINES + line] = at + 1
            depth -= 1
            at = _after_spaces(text, at + 1)
        if text[at] != COMMA:
            return -1
        at += 1
