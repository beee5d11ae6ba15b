"""A graph's text in chunks, so that little of it is in memory at a time.

The layout is told once, from a sample: the head, and a few lines of each later chunk. A chunk whose lines are all as
plain as that layout allows then goes to a kernel, and any other to the layout's own reader.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise

import polars as pl

from logkin.base.errors import LogkinError, UsageError
from logkin.engines.dataset import Engine
from logkin.files.blocks import Stream, after_line, blocks, open_stream, reading
from logkin.files.sources import Source
from logkin.friends.read.layouts import read_lines, sniff
from logkin.friends.read.links import Layout, Links
from logkin.friends.read.plain import Words, plain_words
from logkin.friends.read.rows import Lines, NeedsWholeText, count_lines, ends_in_quotes, numbered_lines
from logkin.friends.read.workbooks import ZIP_START, workbook_text

MAX_LINE = 256 << 20
HEAD_SIZE, HEAD_LINES = 256 << 10, 20  # at least
CHUNK_SIZE = 2 << 20
SAMPLED_SIZE = 256 << 20  # how far into a text the sample goes. A shorter text is read whole if it leaves a doubt
RANGE_SIZE = 64 << 20  # of a file, for one task on a cluster
MARKS = [mark.encode() for mark in ",，;|\t "]  # a line with one of these can change the layout


@dataclass(frozen=True)
class Chunk:
    """Whole lines, which do not end within a quoted cell."""

    source: str
    data: bytes
    first_line: int

    def lines(self) -> Lines:
        return Lines(self.source, numbered_lines(self.source, self.data, self.first_line))

    def telling_lines(self) -> Iterator["Chunk"]:
        """The lines that say most about the layout: the last, and the first with each of the `MARKS`."""
        data, has_quotes = self.data, b'"' in self.data
        places = {len(data) - 1, *map(data.find, MARKS)} - {-1}
        for start in sorted({data.rfind(b"\n", 0, place) + 1 for place in places}):
            line = data[start : data.find(b"\n", start) + 1 or None]
            if not (has_quotes and (data.count(b'"', 0, start) % 2 or line.count(b'"') % 2)):
                yield Chunk(self.source, line, self.first_line + count_lines(data[:start]))

    def read(self, layout: Layout) -> tuple[Links, Words | None]:
        """The chunk's links. If it is plain, they are in the words."""
        if layout.plain and (words := plain_words(self.data, layout.plain)):
            return replace(layout.facts, entries=len(words.friends)), words
        return read_lines(layout, self.lines()), None


@dataclass(frozen=True)
class GraphText:
    """A file, or the lines between two places in a plain one, and the options for reading it."""

    source: Source
    encoding: str
    chosen_layout: str | None
    columns: Sequence[str]
    start: int = 0
    end: int | None = None
    first_line: int = 1

    def blocks(self) -> Iterator[bytes]:
        with open_stream(self.source, self.encoding, errors="strict", start=self.start) as whole:
            stream = whole if self.end is None else replace(whole, read=partial(_read_up_to, whole, self.end))
            yield from blocks(stream, MAX_LINE, self.source.name, CHUNK_SIZE)

    def chunks(self) -> Iterator[Chunk]:
        """The text in chunks. The first is its head, which is short: a header or a comment keeps it from the kernel."""
        data, number, is_head = b"", self.first_line, not self.start
        for block in self.blocks():
            data += block
            if is_head and (size := _head_size(data)):
                yield Chunk(self.source.name, data[:size], number)
                data, number, is_head = data[size:], number + count_lines(data[:size]), False
            if not is_head and not ends_in_quotes(data):
                yield Chunk(self.source.name, data, number)
                data, number = b"", number + count_lines(data)
        if data:
            yield Chunk(self.source.name, data, number)

    def sniff(self) -> Layout | None:
        """The layout, from a sample of the lines. None if the text is short, or has to be read whole."""
        chunks = self.chunks()
        head = next(chunks, None)
        if not head or head.data.startswith(ZIP_START):
            return None
        sample, size = [head], len(head.data)
        for chunk in chunks:
            sample += chunk.telling_lines()
            if (size := size + len(chunk.data)) > SAMPLED_SIZE:
                break
        if size == len(head.data):
            return None
        try:
            lines = Lines(self.source.name, pl.concat(one.lines().frame for one in sample), is_sample=True)
            layout = sniff(lines, self.chosen_layout, self.columns)
        except LogkinError as error:
            if isinstance(error, NeedsWholeText) or (size <= SAMPLED_SIZE and not isinstance(error, UsageError)):
                return None
            raise
        assert isinstance(layout, Layout)
        return layout

    def read_whole(self) -> Links:
        data = b"".join(self.blocks())
        lines = Chunk(
            self.source.name, workbook_text(self.source, data) if data.startswith(ZIP_START) else data, 1
        ).lines()
        del data
        found = sniff(lines, self.chosen_layout, self.columns)
        return found if isinstance(found, Links) else read_lines(found, lines)

    def ranges(self, engine: Engine) -> list["GraphText"]:
        """The text, shared out for a cluster's tasks. One with quotes stays whole: a cell may hold line breaks."""
        source, size = self.source, self.source.size or 0
        if engine.is_local or size <= RANGE_SIZE or b'"' in next(self.chunks()).data:
            return [self]
        with open_stream(source, self.encoding) as stream:
            if not stream.is_plain:
                return [self]
        with reading(source), source.open() as file:
            cuts = {after_line(file, at, size) for at in range(RANGE_SIZE, size, RANGE_SIZE)}
        ranges = [replace(self, start=start, end=end) for start, end in pairwise(sorted({0, *cuts, size}))]
        counts = engine.expand(ranges, lambda one: [sum(map(count_lines, one.blocks()))])
        return [
            replace(one, first_line=first) for one, first in zip(ranges, accumulate(counts, initial=1), strict=False)
        ]


def _read_up_to(stream: Stream, end: int, size: int) -> bytes:
    return stream.read(min(size, end - stream.position()))


def _head_size(data: bytes) -> int:
    """Where the head ends in a text's first blocks. It is 0 if they do not go beyond it."""
    size = data.find(b"\n", HEAD_SIZE) + 1
    while 0 < size < len(data) and (data.count(b"\n", 0, size) < HEAD_LINES or ends_in_quotes(data[:size])):
        size = data.find(b"\n", size + size // 8) + 1
    return size if size < len(data) else 0
