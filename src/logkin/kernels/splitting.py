"""Finding lines, and their fields by a program of steps.

Each step runs over a hundred lines before the next begins. The lines do not wait for one another, so the processor
works on several at once. A line has `at`, where the next step starts, and `ends`. It always holds that at <= ends,
even after a step has found that the line does not fit.

`spans` has a row of starts and a row of ends for each slot, `room` entries each. A value that is absent ends at -1.
"""

from logkin.kernels.declare import Bytes, Numbers, Spans, helper, kernel
from logkin.kernels.letters import (
    BACKSLASH,
    CR,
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

# A step is four numbers: its kind, the slot for its value, and two arguments.
LITERAL = 0  # these bytes, and how many they are: at most eight
UNTIL = 1  # a value that ends before one of four bytes. A backslash among them escapes, if the second argument is 1
SHAPE = 2  # a value that an automaton reads: where its table starts, and its first accepting state
WITHOUT = 3  # none of these four bytes is in the rest of the line
UNQUOTE = 4  # a JSON string that ends in a newline, and then these eight bytes. Later steps read the string's text
PAIRED_QUOTES = 5  # the rest of the line, if it starts with a blank and closes each quote. Arguments as for UNTIL
END = 6

DEAD, UNSURE, START = 0, 1, 2  # the first states of an automaton
LINES_AT_ONCE = 128
STRING_STOPS = QUOTE | QUOTE << 8 | BACKSLASH << 16 | BACKSLASH << 24


@kernel
def find_lines(text: Bytes, size: int, room: int, starts: Spans, ends: Spans) -> int:
    """The first lines of a text that ends in a newline, without LF or CRLF. `starts` gets one more, for the next."""
    at = lines = 0
    while at < size and lines < room:
        starts[lines] = start = at
        step = 64
        while step == 64:
            step = first_newline(text, at)
            at += 64
        at += step - 64
        ends[lines] = at - 1 if at > start and text[at - 1] == CR else at
        at += 1
        lines += 1
    starts[lines] = at
    return lines


@helper
def _next_stop(text: Bytes, at: int, end: int, stops: int, escapes: int) -> int:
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
def _shape_end(text: Bytes, at: int, end: int, automata: Bytes, table: int, accepting: int) -> int:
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
def _unquote(text: Bytes, at: int, closing: int, target: int) -> int:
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
            return target if letter == SMALL_N and text[at + 2] == QUOTE and word(text, at + 3) == closing else -1
        target += 1


@helper
def _has_paired_quotes(text: Bytes, at: int, end: int, stops: int, escapes: int) -> bool:
    if at < end and text[at] != SPACE and text[at] != TAB:
        return False
    is_paired = True
    while True:
        at = _next_stop(text, at, end, stops, escapes) + 1
        if at > end:
            return is_paired
        is_paired = not is_paired


@kernel
def split(
    text: Bytes,
    copy_at: int,
    lines: int,
    at: Spans,
    ends: Spans,
    program: Numbers,
    steps: int,
    automata: Bytes,
    spans: Spans,
    room: int,
    fits: Bytes,
) -> int:
    """Run the program on each line, and clear `fits` where it fails. Unquoted text goes `copy_at` bytes further on."""
    for first in range(0, lines, LINES_AT_ONCE):
        last = min(first + LINES_AT_ONCE, lines)
        for step in range(steps):
            kind, slot = program[4 * step], 2 * room * program[4 * step + 1]
            one, other = program[4 * step + 2], program[4 * step + 3]
            if kind == LITERAL:
                for line in range(first, last):
                    fits[line] &= (first_bytes(text, at[line], other) == one) & (at[line] + other <= ends[line])
                    at[line] = min(at[line] + other, ends[line])
            elif kind == UNTIL:
                for line in range(first, last):
                    end = _next_stop(text, at[line], ends[line], one, other)
                    spans[slot + line], spans[slot + room + line], at[line] = at[line], end, end
            elif kind == SHAPE:
                for line in range(first, last):
                    end = _shape_end(text, at[line], ends[line], automata, one, other)
                    fits[line] &= end >= 0
                    spans[slot + line], spans[slot + room + line], at[line] = at[line], end, max(end, at[line])
            elif kind == WITHOUT:
                for line in range(first, last):
                    fits[line] &= _next_stop(text, at[line], ends[line], one, other) == ends[line]
            elif kind == UNQUOTE:
                for line in range(first, last):
                    end = _unquote(text, at[line], one, at[line] + copy_at)
                    fits[line] &= end >= 0
                    at[line] += copy_at
                    ends[line] = max(end, at[line])
            elif kind == PAIRED_QUOTES:
                for line in range(first, last):
                    fits[line] &= _has_paired_quotes(text, at[line], ends[line], one, other)
            else:
                for line in range(first, last):
                    fits[line] &= at[line] == ends[line]
    return 0
