"""A graph's text in portions, so that little of it is in memory at a time.

The layout is told from the file's head. A later portion whose lines are all as plain as that layout allows goes to a
kernel. Any other is read below a copy of the head, and must give the same layout. The copy adds no link, since a
repeated one counts once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise

import polars as pl

from logkin.base.errors import LogkinError
from logkin.engines.dataset import Engine
from logkin.files.blocks import Stream, after_line, blocks, open_stream, reading
from logkin.files.sources import Source
from logkin.friends.layouts import read_links
from logkin.friends.links import NO_LINKS, Links
from logkin.friends.plain import Words, plain_words
from logkin.friends.rows import SAMPLE, Lines, NeedsAll, count_lines, ends_in_quotes, numbered_lines
from logkin.friends.workbooks import ZIP_START, workbook_text

MAX_LINE = 256 << 20
HEAD_SIZE, HEAD_LINES = 256 << 10, 20  # at least
PORTION_SIZE = 2 << 20
STRETCH_SIZE = 64 << 20  # of a file, for one task on a cluster


@dataclass(frozen=True)
class Text:
    """A file, and the options for reading it."""

    source: Source
    encoding: str
    layout: str | None
    columns: Sequence[str]

    def blocks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """The text in blocks of whole lines. `start` and `end` are places in a plain file."""
        with open_stream(self.source, self.encoding, errors="strict", start=start) as whole:
            stream = whole if end is None else replace(whole, read=partial(_read_up_to, whole, end))
            yield from blocks(stream, MAX_LINE, self.source.name, PORTION_SIZE)

    def is_larger_than(self, size: int) -> bool:
        return any(total > size for total in accumulate(map(len, self.blocks())))

    def all_links(self) -> Links:
        data = b"".join(self.blocks())
        data = workbook_text(self.source, data) if data.startswith(ZIP_START) else data
        lines = Lines(self.source.name, numbered_lines(self.source.name, data, 1))
        del data
        return read_links(lines, self.layout, self.columns)


def _read_up_to(stream: Stream, end: int, size: int) -> bytes:
    return stream.read(min(size, end - stream.position()))


@dataclass(frozen=True)
class Head:
    size: int
    lines: Lines
    links: Links


def head_of(text: Text, least_lines: int = HEAD_LINES) -> Head | None:
    """The first lines of a text, and how they read. None if the text is short, or has to be read whole."""
    data, name = b"", text.source.name
    for block in text.blocks():
        data += block
        size = data.find(b"\n", HEAD_SIZE) + 1
        while 0 < size < len(data) and (data.count(b"\n", 0, size) < least_lines or ends_in_quotes(data[:size])):
            size = data.find(b"\n", size + size // 8) + 1
        if 0 < size < len(data) and not data.startswith(ZIP_START):
            lines = Lines(name, numbered_lines(name, data[:size], 1), is_whole=False)
            try:
                links = read_links(lines, text.layout, text.columns)
            except NeedsAll:
                return None
            if links.has_guessed_header and least_lines < SAMPLE:  # that guess goes by so many lines
                return head_of(text, 2 * SAMPLE)
            return Head(size, lines, links)
    return None


@dataclass(frozen=True)
class Portion:
    text: Text
    head: Head
    data: bytes
    first_line: int

    def read(self) -> tuple[Links, Words | None]:
        """The links are in the words, if there are any."""
        head, name = self.head, self.text.source.name
        if head.links.plain and (words := plain_words(self.data, head.links.plain)):
            return replace(head.links, frame=NO_LINKS, comments=None, entries=len(words.friends)), words
        frame = pl.concat([head.lines.frame, numbered_lines(name, self.data, self.first_line)])
        lines = Lines(name, frame, is_whole=False, repeated=len(head.lines.frame))
        links = read_links(lines, self.text.layout, self.text.columns)
        if (links.layout, links.direction) != (head.links.layout, head.links.direction):
            raise LogkinError(
                f"{name} starts with {head.links.layout}, and changes its layout after line {self.first_line - 1:,}. "
                "Give each layout a file, or name the layout with --graph-format."
            )
        return links, None


@dataclass(frozen=True)
class Stretch:
    """The lines between two places in a file. The first stretch starts with the head."""

    text: Text
    head: Head
    start: int = 0
    end: int | None = None
    first_line: int = 1

    def portions(self) -> Iterator[Portion]:
        """The lines in chunks. No chunk ends within a quoted cell, and none is much smaller than the head."""
        data, number = b"", self.first_line
        skipped = 0 if self.start else self.head.size
        for block in self.text.blocks(self.start, self.end):
            number += count_lines(block[:skipped])
            data, skipped = data + block[skipped:], max(skipped - len(block), 0)
            if len(data) >= self.head.size and not ends_in_quotes(data):
                yield Portion(self.text, self.head, data, number)
                data, number = b"", number + count_lines(data)
        if data:
            yield Portion(self.text, self.head, data, number)


def stretches(engine: Engine, text: Text, head: Head) -> list[Stretch]:
    """A file's ranges for a cluster's tasks. A file with quotes is one range, since a cell may hold line breaks."""
    source, size = text.source, text.source.size or 0
    if engine.is_local or size <= head.size + STRETCH_SIZE or head.lines.frame["line"].str.contains('"').any():
        return [Stretch(text, head)]
    with open_stream(source, text.encoding) as stream:
        if not stream.is_plain:
            return [Stretch(text, head)]
    with reading(source), source.open() as file:
        cuts = {after_line(file, at, size) for at in range(head.size + STRETCH_SIZE, size, STRETCH_SIZE)}
    ranges = list(pairwise(sorted({0, *cuts, size})))
    counts = engine.expand(ranges, lambda ends: [sum(map(count_lines, text.blocks(*ends)))])
    found, first_line = [], 1
    for (start, end), count in zip(ranges, counts, strict=True):
        found.append(Stretch(text, head, start, end, first_line))
        first_line += count
    return found
