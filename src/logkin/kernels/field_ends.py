"""Finding lines, and the ends of their fields."""

from logkin.kernels.declare import Bytes, helper
from logkin.kernels.letters import (
    BACKSLASH,
    NEWLINE,
    QUOTE,
    SLASH,
    SMALL_A,
    SMALL_F,
    SMALL_N,
    SMALL_T,
    SMALL_U,
    SPACE,
    TAB,
    TO_SMALL,
    ZERO,
)
from logkin.kernels.primitives import copy_bytes, first_bytes, first_newline, first_stop, is_digit, word

LINES = 128  # that are worked on together. Their spans have a row of starts and a row of ends for each slot
DEAD, UNSURE, START = 0, 1, 2  # the first states of an automaton
STRING_STOPS = QUOTE | QUOTE << 8 | BACKSLASH << 16 | BACKSLASH << 24


@helper
def line_end(text: Bytes, at: int) -> int:
    """The place of the next newline, of which there must be one."""
    step = 64
    while step == 64:
        step = first_newline(text, at)
        at += 64
    return at + step - 64


@helper
def next_stop(text: Bytes, at: int, end: int, stops: int, escapes: int) -> int:
    """The place of the first stop, or `end`."""
    while True:
        step = first_stop(text, at, stops, 0)
        if step == 32 and at + 32 < end:
            at += 32
            continue
        at += step
        if at >= end:
            return end
        if not escapes or text[at] != BACKSLASH:
            return at
        at = min(at + (2 if text[at + 1] == QUOTE or text[at + 1] == BACKSLASH else 1), end)


@helper
def shape_end(text: Bytes, at: int, end: int, automata: Bytes, table: int, accepting: int) -> int:
    """Where the automaton last accepted, or -1."""
    state = START
    found = at if automata[table] else -1  # the dead state needs no row, so it says whether nothing is a match
    while at < end:
        state = automata[table + 256 * state + text[at]]
        if state < START:
            return found if state == DEAD else -1
        at += 1
        found = at if state >= accepting else found
    return found


@helper
def _hex_digit(byte: int) -> int:
    if is_digit(byte):
        return byte - ZERO
    return (byte | TO_SMALL) - SMALL_A + 10 if SMALL_A <= byte | TO_SMALL <= SMALL_F else 1 << 16


@helper
def escaped_code(text: Bytes, at: int) -> int:
    """The number in a JSON escape of the form \\uXXXX, or over 65535 if it is none."""
    code = 0
    for place in range(at + 2, at + 6):
        code = code << 4 | _hex_digit(text[place])
    return code


@helper
def unquote(text: Bytes, at: int, closing: int, more: int, target: int) -> int:
    """Copy a JSON string's text to `target`. Returns the place of its last newline, or -1 if it is unusual."""
    while True:
        step = first_stop(text, at, STRING_STOPS, SPACE)
        copy_bytes(text, at, text, target, 32)
        at, target = at + step, target + step
        if step == 32:
            continue
        if text[at] != BACKSLASH:
            return -1
        letter = text[at + 1]
        if letter == QUOTE or letter == BACKSLASH or letter == SLASH:  # noqa: SIM109
            text[target], at = letter, at + 2
        elif letter == SMALL_T:
            text[target], at = TAB, at + 2
        elif letter == SMALL_U and SPACE <= escaped_code(text, at) < 128:
            text[target], at = escaped_code(text, at), at + 6
        else:
            text[target] = NEWLINE
            is_closed = (
                text[at + 2] == QUOTE and word(text, at + 3) == closing and first_bytes(text, at + 11, 3) == more
            )
            return target if letter == SMALL_N and is_closed else -1
        target += 1


@helper
def has_paired_quotes(text: Bytes, at: int, end: int, stops: int, escapes: int) -> bool:
    if at < end and text[at] != SPACE and text[at] != TAB:
        return False
    is_paired = True
    while True:
        at = next_stop(text, at, end, stops, escapes) + 1
        if at > end:
            return is_paired
        is_paired = not is_paired
