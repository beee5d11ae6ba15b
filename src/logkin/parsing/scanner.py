"""Lines to raw fields, each with its dictionary. The scanner accepts a line or declines it, and knows no rule.

The sizes that the splitting and cutting kernels rely on are all here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from logkin.files.blocks import Shrunk, after_line
from logkin.hits import Coded
from logkin.hits.dictionary import Dictionary
from logkin.kernels import cutting, records, splitting
from logkin.kernels.declare import Bytes, Numbers, Spans
from logkin.kernels.primitives import PADDING
from logkin.parsing.framing import Text
from logkin.parsing.parse import MAX_LINE
from logkin.parsing.programs import Keys, Program

Cut: TypeAlias = Literal["clock", "number", "target"]

WINDOW = 1 << 20  # bytes that are scanned at once. They stay in the processor's cache
SHORT_LINE = 48  # bytes. Room is made for lines of this size; shorter ones take more rounds
LONGEST_LINE = MAX_LINE // 3  # which stays within the limit even if each byte has to be replaced


@dataclass(frozen=True)
class RawField:
    """A field in each line, or null. If part of it was cut out, `text` is the stub that remains."""

    text: Coded
    amounts: Numbers | None  # the microseconds since midnight, or the number, that was cut out
    targets: Coded | None  # the URL that was cut out of a request line


@dataclass(frozen=True)
class Window:
    """Lines that were scanned together."""

    start: int
    end: int
    first_line: int


@dataclass(frozen=True)
class Scanned:
    """A row for each line. All fields of a declined line are null."""

    fields: dict[int, RawField]  # by slot. A JSON key that no line has is left out
    lines: int
    windows: list[Window]


class _Buffers:
    """One window's text and spans. After the text come its unquoted copy, and then the stubs."""

    def __init__(self, size: int, slots: int) -> None:
        self.size, self.room = size, size // SHORT_LINE + 1
        self.copy_at = size + 1 + PADDING
        self.stubs_at = 2 * self.copy_at
        self.text = np.empty(self.stubs_at + cutting.STUB * self.room + PADDING, np.uint8)
        self.starts, self.ends = np.empty(self.room + 1, np.int32), np.empty(self.room, np.int32)
        self.spans = np.zeros((1 + slots, 2, self.room), np.int32)
        self.spans[:, 1] = -1
        self.target_spans = np.empty((2, self.room), np.int32)

    def read(self, text: Text, at: int) -> tuple[int, int]:
        """Find the whole lines of the window that starts here. Returns their number, and where they end."""
        size = min(self.size, text.end - at)
        text.file.seek(at)
        if text.file.readinto(self.text[:size]) < size:  # type: ignore[attr-defined]
            raise Shrunk
        self.text[size] = ord("\n")  # so that every search ends
        lines = splitting.find_lines(self.text, size, self.room, self.starts, self.ends)
        if self.starts[lines] > size and at + size < text.end:  # the last line goes on in the next window
            lines -= 1
        return lines, min(at + int(self.starts[lines]), text.end)

    def split(self, program: Program, lines: int) -> list[int]:
        """Find the fields of the lines that fit. Returns the slots that may have values."""
        fits = (self.ends[:lines] - self.starts[:lines] <= LONGEST_LINE).view(np.uint8)
        steps, automata = program.steps, program.automata
        splitting.split(
            self.text,
            self.copy_at,
            lines,
            self.starts,
            self.ends,
            steps,
            len(steps),
            automata,
            self.spans,
            self.room,
            fits,
        )
        slots = self._read_records(program.keys, lines, fits) if program.keys else list(program.slots.values())
        if not fits.all():
            self.spans[:, 1, np.flatnonzero(fits == 0)] = -1
        return slots

    def _read_records(self, keys: Keys, lines: int, fits: Bytes) -> list[int]:
        seen_in, opened = np.full(len(keys.table), -1, np.int64), np.empty((records.DEEPEST, 2), np.int64)
        self.spans[:, 1, :lines] = -1
        records.read_records(
            self.text,
            lines,
            self.starts,
            self.ends,
            keys.table,
            keys.by_size,
            keys.names,
            keys.all_signs,
            keys.refuses_others,
            seen_in,
            opened,
            self.spans,
            self.room,
            fits,
        )
        return [slot for slot in keys.table[seen_in >= 0, records.SLOT].tolist() if slot]


class _Texts:
    """A column that grows a window at a time. Rows that are passed over are null."""

    def __init__(self, most_lines: int) -> None:
        self.dictionary, self.codes, self.filled = Dictionary(), np.empty(most_lines, np.uint32), 0

    def add(self, buffers: _Buffers, starts: Spans, ends: Spans, rows: slice) -> None:
        self.codes[self.filled : rows.start] = 0
        self.dictionary.add(buffers.text, starts, ends, self.codes[rows], buffers.size)
        self.filled = rows.stop

    def finish(self, lines: int) -> Coded:
        self.codes[self.filled : lines] = 0
        return Coded(self.dictionary.values(), self.codes[:lines])


class _Field:
    """A raw field that grows a window at a time."""

    def __init__(self, cut: Cut | None, most_lines: int) -> None:
        self.cut, self.texts = cut, _Texts(most_lines)
        self.targets = _Texts(most_lines) if cut == "target" else None
        self.amounts = np.empty(most_lines, np.int64) if cut in ("clock", "number") else None

    def add(self, buffers: _Buffers, slot: int, rows: slice) -> None:
        lines = rows.stop - rows.start
        starts, ends = buffers.spans[slot, :, :lines]
        if self.targets:
            target_starts, target_ends = buffers.target_spans[:, :lines]
            cutting.cut_target(buffers.text, buffers.stubs_at, lines, starts, ends, target_starts, target_ends)
            self.targets.add(buffers, target_starts, target_ends, rows)
        elif self.amounts is not None:
            self.amounts[self.texts.filled : rows.start] = 0
            cut = cutting.cut_clock if self.cut == "clock" else cutting.cut_number
            cut(buffers.text, buffers.stubs_at, lines, starts, ends, self.amounts[rows])
        self.texts.add(buffers, starts, ends, rows)

    def finish(self, lines: int) -> RawField:
        if self.amounts is not None:
            self.amounts[self.texts.filled : lines] = 0
        amounts = None if self.amounts is None else self.amounts[:lines]
        return RawField(self.texts.finish(lines), amounts, self.targets and self.targets.finish(lines))


def scan(text: Text, program: Program | None, cuts: Mapping[int, Cut], most_lines: int) -> Scanned:
    """The first lines of a text: all of them, or about `most_lines`. Without a program, every line is declined."""
    buffers = _Buffers(min(WINDOW, text.end - text.start), max(program.slots.values()) if program else 0)
    fields, windows = dict[int, _Field](), list[Window]()
    at, lines = text.start, 0
    while at < text.end and lines < most_lines:
        count, end = buffers.read(text, at)
        if not count:  # one line is longer than the window
            count, end = 1, after_line(text.file, at, text.end)
        elif program:
            for slot in buffers.split(program, count):
                if slot not in fields:
                    fields[slot] = _Field(cuts.get(slot), most_lines + buffers.room)
                fields[slot].add(buffers, slot, slice(lines, lines + count))
        windows.append(Window(at, end, lines))
        at, lines = end, lines + count
    return Scanned({slot: fields.pop(slot).finish(lines) for slot in list(fields)}, lines, windows)
