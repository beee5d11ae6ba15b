"""Logs as tasks, and tasks as blocks that can be parsed on their own."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import BinaryIO, TypeAlias, cast

from logkin.engines.dataset import Engine
from logkin.files import blocks as files
from logkin.files.disks import is_url
from logkin.files.joined_text import JoinedText
from logkin.files.sources import Source
from logkin.log_formats.builtin import BUILTIN
from logkin.log_formats.w3c import DIRECTIVE, Header
from logkin.log_formats.wrappers import open_fragments
from logkin.parsing.first_agent import end_of_first_agent
from logkin.parsing.log import Log
from logkin.parsing.parse import MAX_LINE, Dialect

NO_END = 1 << 62
SEARCH_STEP = 4 << 20
SLACK = 0.05  # of a range, by which a file may be longer without getting one more
REMOTE_RANGE = 64 << 20  # a range of a URL is fetched whole


@dataclass(frozen=True)
class LogLines:
    """Whole lines of one log."""

    log: int  # its position among the logs
    data: bytes
    progress: int  # how many of the source's own bytes it stands for
    skipped: int = 0  # lines of the log between it and the last that was accounted for


@dataclass(frozen=True)
class OpenText:
    """Whole lines, between two places of an open file."""

    file: BinaryIO
    start: int
    end: int  # or `NO_END`, if only reading shows it
    line_counts: Sequence[int] = ()  # of the block's pieces, once they have been read. The last may be missing
    guessed_size: int = 0

    @property
    def size(self) -> int:
        return self.guessed_size if self.end == NO_END else self.end - self.start


@dataclass(frozen=True)
class Block:
    """Lines that are read one way: a part of one log, or many small logs."""

    dialect: Dialect
    pieces: tuple[LogLines, ...]

    @contextmanager
    def open(self) -> Iterator[OpenText]:
        texts = [*map(_with_newline, self.pieces)]
        data = b"".join(texts)
        yield OpenText(io.BytesIO(data), 0, len(data), [text.count(b"\n") for text in texts[:-1]])


def _with_newline(piece: LogLines) -> bytes:
    return piece.data if piece.data[-1:] in (b"", b"\n") else piece.data + b"\n"


def line_spans(pieces: Sequence[LogLines], text: OpenText, total: int) -> list[range]:
    """The numbers of each piece's lines in a block of `total` lines. They count on from the log's earlier blocks."""
    counts = text.line_counts[: len(pieces) - 1]
    spans, log, line = [], None, 1
    for piece, count in zip(pieces, [*counts, total - sum(counts)], strict=False):
        line, log = piece.skipped + (line if piece.log == log else 1), piece.log
        spans.append(range(line, line + count))
        line += count
    return spans


@dataclass(frozen=True)
class FileRange:
    """A block of a plain file, which the worker that parses it reads: the lines that begin between two places."""

    dialect: Dialect
    log: int
    source: Source
    start: int
    end: int

    @property
    def pieces(self) -> tuple[LogLines, ...]:
        return (LogLines(self.log, b"", self.end - self.start),)

    @contextmanager
    def open(self) -> Iterator[OpenText]:
        assert self.source.size is not None
        with files.reading(self.source), self.source.open() as file:
            start, end = files.whole_lines(file, self.start, self.end, self.source.size)
            if is_url(self.source.location):
                data = files.read_lines(file, start, end, max(self.end - self.start, MAX_LINE))
                yield OpenText(io.BytesIO(data), 0, len(data))
            else:
                yield OpenText(file, start, end)


@dataclass(frozen=True)
class Bundle:
    """A block of whole logs, which the worker that parses it reads and decompresses. They share its dictionaries."""

    dialect: Dialect
    logs: tuple[tuple[int, Log], ...]

    @property
    def pieces(self) -> tuple[LogLines, ...]:
        return tuple(LogLines(number, b"", log.source.size or 0) for number, log in self.logs)

    @contextmanager
    def open(self) -> Iterator[OpenText]:
        joined = JoinedText([partial(_lines_of, log) for _, log in self.logs])
        with io.BufferedReader(joined) as file:
            yield OpenText(cast(BinaryIO, file), 0, NO_END, joined.line_counts, sum(map(_size_of, self.logs)))


@dataclass(frozen=True)
class StreamedLogs:
    """Logs that one thread cuts into blocks: large compressed ones, pipes, and those with state across lines."""

    logs: tuple[tuple[int, Log], ...]
    block_size: int


LogTask: TypeAlias = FileRange | Bundle | StreamedLogs
LogBlock: TypeAlias = FileRange | Bundle | Block


def plan_tasks(logs: Sequence[Log], range_size: int) -> list[LogTask]:
    """The tasks that read these logs: at least one. A range and a bundle have about `range_size` bytes of text."""
    tasks, block_size = list[LogTask](), min(range_size, files.BLOCK_SIZE)

    def way_to_read(numbered: tuple[int, Log]) -> tuple[type[LogTask], Dialect | None]:
        log, dialect = numbered[1], numbered[1].dialect
        if not (dialect and log.text_size) or log.has_header or any(one.fragment for one in dialect.wrappers):
            return StreamedLogs, None
        is_large = log.text_size > max(block_size, 0 if dialect.awaits_agents else range_size // 2)
        if log.is_plain and is_large:
            return FileRange, dialect
        return (StreamedLogs, None) if dialect.awaits_agents or log.text_size > range_size else (Bundle, dialect)

    for (way, dialect), some in groupby(enumerate(logs), way_to_read):
        if not dialect:
            tasks += [StreamedLogs(group, block_size) for group in _groups(some, block_size)]
        elif way is Bundle:
            tasks += [Bundle(dialect, group) for group in _groups(some, range_size)]
        else:
            tasks += [one for number, log in some for one in _ranges(dialect, number, log.source, range_size)]
    return tasks or [StreamedLogs((), block_size)]


def _size_of(numbered: tuple[int, Log]) -> int:
    return numbered[1].text_size or numbered[1].source.size or 0


def _groups(logs: Iterable[tuple[int, Log]], size: int) -> Iterator[tuple[tuple[int, Log], ...]]:
    """Neighbouring logs in groups of about so many bytes. A log belongs to the group that its middle falls in."""
    logs = list(logs)
    sizes = [*map(_size_of, logs)]
    numbers = [(end - own // 2) // size for end, own in zip(accumulate(sizes), sizes, strict=True)]
    for _, group in groupby(zip(numbers, logs, strict=True), itemgetter(0)):
        yield tuple(log for _, log in group)


def _ranges(dialect: Dialect, number: int, source: Source, range_size: int) -> list[FileRange]:
    size, most = source.size or 0, min(range_size, REMOTE_RANGE) if is_url(source.location) else range_size
    count = math.ceil(size / most - SLACK) or 1
    edges = (size * part // count for part in range(count + 1))
    return [FileRange(dialect, number, source, start, end) for start, end in pairwise(edges)]


def cut_at_first_agents(tasks: Sequence[LogTask], engine: Engine) -> Iterator[LogTask]:
    """The tasks, with the ranges after a log's first agent read as a log with agents. That takes a quick pass."""
    searched = [task for task in tasks if isinstance(task, FileRange) and task.dialect.awaits_agents]
    ends = engine.expand(searched, lambda task: [task]).map(_first_agent_in) if searched else ()
    firsts = {task.log: end for task, end in reversed(list(zip(searched, ends, strict=True))) if end}
    for task in tasks:
        if not isinstance(task, FileRange) or (first := firsts.get(task.log, task.end)) >= task.end:
            yield task
            continue
        if first > task.start:
            yield replace(task, end=first)
        yield replace(task, start=max(first, task.start), dialect=replace(task.dialect, logs_agents=True))


def _first_agent_in(task: FileRange) -> int:
    """The place in the file at which the range's first line with an agent ends, or 0."""
    assert task.source.size is not None
    with files.reading(task.source), task.source.open() as file:
        for at in range(task.start, task.end, SEARCH_STEP):
            start, end = files.whole_lines(file, at, min(at + SEARCH_STEP, task.end), task.source.size)
            file.seek(start)
            if found := end_of_first_agent(file.read(min(end - start, SEARCH_STEP + MAX_LINE)), task.dialect):
                return start + found
    return 0


def blocks_of(task: LogTask) -> Iterator[LogBlock]:
    """The blocks of a task, in order: at least one."""
    if not isinstance(task, StreamedLogs):
        yield task
        return
    pieces = (piece for number, log in task.logs for piece in _pieces(number, log, task))
    yield from as_blocks(pieces, task.block_size)


def as_blocks(read_pieces: Iterable[tuple[Dialect, LogLines]], block_size: int) -> Iterator[Block]:
    """Neighbouring pieces that are read one way, as blocks: at least one."""
    dialect, pieces, size = Dialect(BUILTIN["combined"]), list[LogLines](), 0
    for next_dialect, piece in read_pieces:
        # After a gap, a piece's first record must not be joined to an open fragment of the piece before.
        is_apart = piece.skipped and any(wrapper.fragment for wrapper in dialect.wrappers)
        if pieces and (next_dialect != dialect or is_apart or size + len(piece.data) > block_size * 1.1):
            yield Block(dialect, tuple(pieces))
            pieces, size = [], 0
        dialect, size = next_dialect, size + len(piece.data)
        pieces.append(piece)
    yield Block(dialect, tuple(pieces))


def _pieces(number: int, log: Log, task: StreamedLogs) -> Iterator[tuple[Dialect, LogLines]]:
    with ExitStack() as stack:
        stream = (
            log.opened[0] if log.opened else stack.enter_context(files.open_stream(log.source, log.parsing.encoding))
        )
        position = 0
        blocks = log.opened[1] if log.opened else files.blocks(stream, MAX_LINE, most=task.block_size)
        for dialect, data in framed(log, blocks):
            yield dialect, LogLines(number, data, stream.position() - position)
            position = stream.position()
        _check_end(log, stream)


def _lines_of(log: Log) -> Iterator[bytes]:
    with files.open_stream(log.source, log.parsing.encoding) as stream:
        yield from files.blocks(stream, MAX_LINE, most=files.PIECE_SIZE)
        _check_end(log, stream)


def _check_end(log: Log, stream: files.Stream) -> None:
    if stream.is_plain and stream.position() < (log.source.size or 0):
        with files.reading(log.source):
            raise files.Shrunk


def framed(log: Log, blocks: Iterator[bytes]) -> Iterator[tuple[Dialect, bytes]]:
    framer = Framer(log)
    for block in blocks:
        yield from framer.cut(block)
    yield from framer.rest()


class Framer:
    """Cuts a log's blocks again, so that none ends within a fragmented record or has lines that are read in two ways.

    The way changes at a W3C header, and after the first agent of a log that began without.
    """

    def __init__(self, log: Log) -> None:
        self.dialect = log.dialect or Dialect(BUILTIN["combined"], parsing=log.parsing)
        self._has_header, self._header, self._carried = log.has_header, Header(), b""

    def cut(self, block: bytes) -> Iterator[tuple[Dialect, bytes]]:
        if any(wrapper.fragment for wrapper in self.dialect.wrappers):
            block = self._carried + block
            end = open_fragments(block, self.dialect.wrappers)
            end = end if len(block) - end <= 8 * MAX_LINE else len(block)
            block, self._carried = block[:end], block[end:]
        start = 0
        for directive in DIRECTIVE.finditer(block) if self._has_header else ():
            line_start = block.rfind(b"\n", 0, directive.start()) + 1
            if not block[line_start : directive.start()].strip(b" \t\0\xef\xbb\xbf"):
                self._header = self._header.after(directive)
                if (format := self._header.format) and format != self.dialect.format:
                    if line_start > start:
                        yield self.dialect, block[start:line_start]
                    self.dialect, start = replace(self.dialect, format=format), line_start
        if self.dialect.awaits_agents and (start := end_of_first_agent(block, self.dialect)):
            yield self.dialect, block[:start]
            self.dialect = replace(self.dialect, logs_agents=True)
        if start < len(block):
            yield self.dialect, block[start:]

    def rest(self) -> Iterator[tuple[Dialect, bytes]]:
        """The fragments that no line has ended."""
        if self._carried:
            yield self.dialect, self._carried
