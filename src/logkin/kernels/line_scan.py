"""Running a program of steps on lines: their fields are found, cut and interned while they are in the fastest cache.

Each step runs over `LINES` lines before the next begins. The lines do not wait for one another, so the processor works
on several at once. In `spans`, the slot `REST` has what is left of each line. Its start never passes its end, even
after a step has found that the line does not fit. A value that is absent ends at -1.
"""

from logkin.kernels.declare import Bytes, Codes, Numbers, Spans, helper, kernel
from logkin.kernels.field_ends import LINES, has_paired_quotes, line_end, next_stop, shape_end, unquote
from logkin.kernels.hash_table import COUNT, HashTable, intern_spans
from logkin.kernels.letters import BACKSLASH, CR
from logkin.kernels.primitives import first_bytes, first_stop, word
from logkin.kernels.records import read_record
from logkin.kernels.stubs import STUB, cut_clock, cut_number, cut_path, cut_target

# A step is a row of numbers: its kind, the slot of its value, two arguments, a literal of up to eight bytes with its
# size, and how many of that literal's bytes come before the stop. Only the first two kinds have a literal, which must
# come next in the line.
STEP_WIDTH = 7
LITERAL = 0
UNTIL = 1  # a value that ends before one of four bytes. A backslash among them escapes, if the second argument is 1
SHAPE = 2  # a value that an automaton reads: where its table starts, and its first accepting state
WITHOUT = 3  # none of these four bytes is in the rest of the line
UNQUOTE = 4  # a JSON string that ends in a newline, and then these eleven bytes. Later steps read its text
PAIRED_QUOTES = 5  # the rest of the line, if it starts with a blank and closes each quote. Arguments as for UNTIL
END = 6
RECORD = 7  # a JSON record with all these signs. If the second argument is 1, it must have no unknown key
KEEP = 8  # a slot's values go into its column, after the cut in the first argument

# The cuts of `stubs.py`. A target goes to the slot in the second argument, and HOST drops a URL's path.
WHOLE, CLOCK, NUMBER, TARGET, HOST = 0, 1, 2, 3, 4

UNUSED, REST = 0, 1  # the slot for values that nobody wants, and the one for the rest of the line
SEARCHING = 2 * LINES * UNUSED  # `_find_stops` lists its lines among these starts, which nobody reads
REST_STARTS, REST_ENDS = 2 * LINES * REST, 2 * LINES * REST + LINES


@helper
def _find_stops(text: Bytes, stops: int, lines: int, spans: Spans, ends: int) -> None:
    """Move each line's place in `ends` on to its first stop, or past the end of its rest.

    All lines go 32 bytes on, and then those that have found none. A loop for each line would end where the processor
    cannot foresee it, which costs more than the search. It reads up to 32 bytes past a line's end.
    """
    for line in range(lines):
        spans[SEARCHING + line], spans[ends + line] = line, spans[REST_STARTS + line]
    while lines:
        left = 0
        for place in range(lines):
            line = spans[SEARCHING + place]
            step = first_stop(text, spans[ends + line], stops, 0)
            at = spans[ends + line] + step
            spans[ends + line], spans[SEARCHING + left] = at, line
            left += (step == 32) & (at < spans[REST_ENDS + line])
        lines = left


@helper
def _split(
    text: Bytes, copy_at: int, lines: int, program: Numbers, step: int, automata: Bytes, spans: Spans, fits: Bytes
) -> None:
    """Take a step along the lines. Unquoted text goes `copy_at` bytes further on."""
    kind, starts, one, other = program[step], 2 * LINES * program[step + 1], program[step + 2], program[step + 3]
    literal, size, before_stop = program[step + 4], program[step + 5], program[step + 6]
    mask = ~(-1 << 4 * size << 4 * size)
    if kind == UNTIL:
        _find_stops(text, one, lines, spans, starts + LINES)
        for line in range(lines):
            at, end = spans[REST_STARTS + line], spans[REST_ENDS + line]
            stop = min(spans[starts + LINES + line], end)
            if text[stop] == BACKSLASH:
                stop = next_stop(text, stop, end, one, other)
            stop = max(stop - before_stop, at)
            spans[starts + line], spans[starts + LINES + line] = at, stop
            spans[REST_STARTS + line] = min(stop + size, end)
            if word(text, stop) & mask != literal or stop + size > end:
                fits[line] = False
        return
    for line in range(lines):
        at, end = spans[REST_STARTS + line], spans[REST_ENDS + line]
        if kind == LITERAL:
            at = at + size if first_bytes(text, at, size) == literal and at + size <= end else -1
        elif kind == END:
            at = at if at == end else -1
        elif kind == SHAPE:
            spans[starts + line] = at
            spans[starts + LINES + line] = at = shape_end(text, at, end, automata, one, other)
        elif kind == WITHOUT:
            at = at if next_stop(text, at, end, one, other) == end else -1
        elif kind == PAIRED_QUOTES:
            at = at if has_paired_quotes(text, at, end, one, other) else -1
        else:
            copy_end = unquote(text, at, one, other, at + copy_at)
            at, spans[REST_ENDS + line] = (at + copy_at, copy_end) if copy_end >= 0 else (-1, end)
        if at < 0:
            fits[line] = False
        else:
            spans[REST_STARTS + line] = at


@helper
def _count_values(spans: Spans, slot: int, lines: int, fits: Bytes) -> int:
    """How many lines have a value in the slot. Those that do not fit lose theirs."""
    ends, count = 2 * LINES * slot + LINES, 0
    for line in range(lines):
        spans[ends + line] = spans[ends + line] if fits[line] else -1
        count += spans[ends + line] >= 0
    return count


@helper
def _cut(
    text: Bytes, stubs: int, lines: int, cut: int, starts: int, spans: Spans, targets: int, amounts: Numbers, out: int
) -> None:
    ends = starts + LINES
    if cut == CLOCK:
        for line in range(lines):
            found = cut_clock(text, spans[starts + line], spans[ends + line], stubs + STUB * line)
            spans[starts + line], spans[ends + line], amounts[out + line] = found
    elif cut == NUMBER:
        for line in range(lines):
            found = cut_number(text, spans[starts + line], spans[ends + line], stubs)
            spans[starts + line], spans[ends + line], amounts[out + line] = found
    elif cut == TARGET:
        for line in range(lines):
            both = cut_target(text, spans[starts + line], spans[ends + line], stubs + STUB * line)
            spans[starts + line], spans[ends + line], spans[targets + line], spans[targets + LINES + line] = both
    elif cut == HOST:
        for line in range(lines):
            spans[ends + line] = cut_path(text, spans[starts + line], spans[ends + line])


@kernel
def scan_lines(
    text: Bytes,
    size: int,
    copy_at: int,
    longest: int,
    program: Numbers,
    steps: int,
    automata: Bytes,
    keys: Numbers,
    by_size: Numbers,
    names: Bytes,
    seen_in: Numbers,
    opened: Numbers,
    spans: Spans,
    fits: Bytes,
    secret: Numbers,
    slots: Numbers,
    mask: int,
    heap: Bytes,
    owners: Codes,
    filled: Numbers,
    most_entries: int,
    room: int,
    codes: Codes,
    amounts: Numbers,
    values: Numbers,
    stopped_at: Numbers,
) -> int:
    """Scan a text that ends in a newline, while `room` lasts and the dictionary has at most `most_entries`.

    `codes` and `amounts` have `room` places for each slot, and `values` counts each slot's. The buffer of `text` goes
    on with its unquoted copy at `copy_at`, and with the stubs at twice that. Returns the number of lines.
    """
    dictionary: HashTable = (secret, slots, mask, heap, owners, filled)
    at = done = 0
    while at < size and done + LINES <= room and filled[COUNT] <= most_entries:
        lines = 0
        while at < size and lines < LINES:
            end = line_end(text, at)
            spans[REST_STARTS + lines] = at
            spans[REST_ENDS + lines] = end - 1 if end > at and text[end - 1] == CR else end
            fits[lines] = end - at <= longest
            at, lines = end + 1, lines + 1
        for step in range(0, STEP_WIDTH * steps, STEP_WIDTH):
            kind, slot, one, other = program[step], program[step + 1], program[step + 2], program[step + 3]
            if kind < RECORD:
                _split(text, copy_at, lines, program, step, automata, spans, fits)
            elif kind == RECORD:
                for line in range(lines):
                    if fits[line]:
                        start, end = spans[REST_STARTS + line], spans[REST_ENDS + line]
                        signs = read_record(
                            text, start, end, keys, by_size, names, other, seen_in, opened, spans, line, done + line
                        )
                        fits[line] = signs == one
            else:
                values[slot] += _count_values(spans, slot, lines, fits)
                if values[slot]:  # most keys that a JSON format knows are in no record
                    starts, out = 2 * LINES * slot, slot * room + done
                    _cut(text, 2 * copy_at, lines, one, starts, spans, 2 * LINES * other, amounts, out)
                    intern_spans(text, spans, starts, starts + LINES, lines, slot, dictionary, codes, out)
                    for line in range(LINES):
                        spans[starts + LINES + line] = -1
        done += lines
    stopped_at[0] = at
    return done
