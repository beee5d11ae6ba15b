"""Lines to raw fields, each with its dictionary. The scanner accepts a line or declines it, and knows no rule.

To keep dictionaries small, the kernel cuts the part that varies out of some values. `12/Mar/2024:09:15:42` becomes a
*stub*, `12/Mar/2024:00:00:00`, which enters the dictionary, and an *amount*, the time since midnight.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.files.blocks import Shrunk, after_line
from logkin.hits import Coded
from logkin.hits.dictionary import Dictionary
from logkin.kernels import line_scan, records, stubs
from logkin.kernels.declare import Codes, Numbers
from logkin.kernels.field_ends import LINES
from logkin.kernels.primitives import PADDING
from logkin.parsing.parse import MAX_LINE
from logkin.parsing.programs import Program
from logkin.parsing.tasks import NO_END, OpenText

WINDOW = 2 << 20  # bytes that are read at once. They stay in the processor's cache
SHORT_LINE = 48  # bytes. A round takes as many lines as there would be of this size
LONGEST_LINE = MAX_LINE // 3  # which stays within the limit even if each byte has to be replaced
BYTES_A_VALUE = 640  # of a usual log, for each new value. A table of that size from the start need not grow
NEW_VALUES = 32_768  # that a window may bring, beside those of its last lines


@dataclass(frozen=True)
class Window:
    """Lines that were scanned together."""

    start: int
    end: int
    first_line: int


@dataclass(frozen=True)
class Scanned:
    """A row for each line. All fields of a declined line are null, and a slot that is null in all is left out."""

    texts: dict[int, Coded]  # by slot. If part of a value was cut out, this is the stub that remains
    amounts: dict[int, Numbers]  # the microseconds since midnight, or the number, that was cut out
    lines: int
    windows: list[Window]
    end: int  # where the lines that were not scanned begin


class _Scanner:
    """The kernel's memory. `codes` and `amounts` hold one window's results."""

    def __init__(self, program: Program, size: int) -> None:
        slots = program.target_slot + 1
        self.program, self.size, self.room = program, size, size // SHORT_LINE + LINES
        self.copy_at = size + 1 + PADDING
        self.buffer = bytearray(2 * self.copy_at + stubs.STUB * LINES + PADDING)
        self.text = np.frombuffer(self.buffer, np.uint8)
        self.spans, self.fits = np.zeros((slots, 2, LINES), np.int32), np.empty(LINES, np.uint8)
        self.spans[:, 1] = -1
        self.filled = self.read_to = 0  # the bytes that the window holds, and where they end in the file
        self.opened = np.empty((records.DEEPEST, 2), np.int64)
        self.dictionary, self.values = Dictionary(slots), np.zeros(slots, np.int64)
        self.codes, self.amounts = np.zeros((slots, self.room), np.uint32), np.zeros((slots, self.room), np.int64)

    def read(self, text: OpenText, at: int) -> int:
        """Read the window that starts here. Returns the size of its whole lines."""
        kept, wanted = max(self.read_to - at, 0), min(self.size, text.end - at)
        self.text[:kept] = self.text[self.filled - kept : self.filled]  # since to seek back may be slow
        text.file.seek(at + kept)
        size = self.filled = kept + text.file.readinto(self.text[kept:wanted])  # type: ignore[attr-defined]
        self.read_to = at + size
        if size < wanted and text.end != NO_END:
            raise Shrunk
        if at + size == text.end and self.buffer[size - 1] != ord("\n"):
            self.buffer[size], size = ord("\n"), size + 1
        return self.buffer.rfind(b"\n", 0, size) + 1

    def scan(self, size: int) -> tuple[int, int]:
        """Scan the window's first lines. Returns their number and their size."""
        steps, keys, stopped_at = self.program.steps, self.program.keys, np.zeros(1, np.int64)
        new_values = min(NEW_VALUES, size // 16)
        text = (self.text, size, self.copy_at, LONGEST_LINE)
        program = (steps, len(steps), self.program.automata, keys.table, keys.by_size, keys.names)
        memory = (np.full(len(keys.table), -1, np.int64), self.opened, self.spans, self.fits)
        # The last lines may each bring a value for every slot. A stub and its target overlap.
        dictionary = self.dictionary.with_room(new_values + LINES * len(self.values), 2 * size)
        results = (self.dictionary.count + new_values, self.room, self.codes, self.amounts, self.values, stopped_at)
        arguments: tuple[Any, ...] = (*text, *program, *memory, *dictionary, *results)
        lines = line_scan.scan_lines(*arguments)
        return lines, int(stopped_at[0])


def scan(text: OpenText, program: Program, most_lines: int) -> Scanned:
    """The first lines of a text: all of them, or about `most_lines`."""
    scanner = _Scanner(program, min(WINDOW, text.size))
    scanner.dictionary.make_room(min(text.size // BYTES_A_VALUE, most_lines))
    codes, amounts = dict[int, Codes](), dict[int, Numbers]()
    windows, at, lines, room = list[Window](), text.start, 0, 0
    while at < text.end:
        size = scanner.read(text, at)
        if not scanner.filled or lines >= most_lines:
            at = at if scanner.filled else text.end
            break
        if size:
            count, size = scanner.scan(size)
            end = min(at + size, text.end)
        else:  # one line is longer than the window
            count, end = 1, after_line(text.file, scanner.read_to, text.end)
            scanner.codes[:, 0] = 0
        if lines + count > room:  # for as many lines as the rest has, if it is like the start
            whole = max(text.size, end - text.start)
            room = min((lines + count) * whole // (end - text.start) * 9 // 8, most_lines) + count
            _resize([*codes.values(), *amounts.values()], room)
        for slot in np.flatnonzero(scanner.values).tolist():
            if slot not in codes:
                codes[slot] = _starting_with_zeros(lines, room, np.uint32)
                if program.cuts.get(slot) in ("clock", "number"):
                    amounts[slot] = _starting_with_zeros(lines, room, np.int64)
            codes[slot][lines : lines + count] = scanner.codes[slot, :count]
            if slot in amounts:
                amounts[slot][lines : lines + count] = scanner.amounts[slot, :count]
        windows.append(Window(at, end, lines))
        at, lines = end, lines + count
    _resize([*codes.values(), *amounts.values()], lines)
    texts = {
        slot: _column(values, codes[slot], is_full=scanner.values[slot] == lines)
        for slot, values in scanner.dictionary.values().items()
    }
    return Scanned(texts, amounts, lines, windows, at)


def _starting_with_zeros(zeros: int, length: int, dtype: type[np.integer]) -> NDArray[Any]:
    """The rest takes no memory until it is filled."""
    array = np.empty(length, dtype)
    array[:zeros] = 0
    return array


def _resize(arrays: Sequence[NDArray[Any]], length: int) -> None:
    for array in arrays:
        array.resize(length, refcheck=False)


def _column(values: pl.Series, codes: Codes, *, is_full: bool) -> Coded:
    is_constant = is_full and len(values) == 2  # null, and the one value
    return Coded.constant(values.tail(1), len(codes)) if is_constant else Coded(values, codes)
