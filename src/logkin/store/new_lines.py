"""Which of a log's lines a store does not have yet: those after the bookmark of an input that it continues."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from logkin.files.blocks import blocks, open_stream, text_from
from logkin.ledger.bookmarks import CHUNK, Mismatch, RunningDigest, digest, resume
from logkin.log_formats.wrappers import open_fragments
from logkin.parsing.log import Log
from logkin.parsing.parse import MAX_LINE, Dialect
from logkin.parsing.tasks import framed
from logkin.store.fingerprints import first_record, masked
from logkin.store.manifest import Input


@dataclass(frozen=True)
class LineRun:
    """Whole lines of a log, or its tail: an unfinished line, or fragments of an unfinished record."""

    dialect: Dialect
    data: bytes
    known_as: bytes  # what digests are taken of, line for line the same as `data`
    is_tail: bool
    source_bytes: int  # for the progress bar

    def split(self, size: int) -> tuple["LineRun", "LineRun"]:
        """The lines that make up the first `size` bytes of `known_as`, and the others."""
        cut = size
        if self.known_as is not self.data:
            cut = len(self.data) - len(self.data.split(b"\n", self.known_as.count(b"\n", 0, size))[-1])
        halves = (
            (self.data[:cut], self.known_as[:size], 0),
            (self.data[cut:], self.known_as[size:], self.source_bytes),
        )
        first, second = (LineRun(self.dialect, data, known, self.is_tail, done) for data, known, done in halves)
        return first, second


@dataclass(frozen=True)
class Content:
    """A log that can be read again and again."""

    log: Log
    is_masked: bool
    block_size: int = CHUNK  # in which lines that are all new are read

    @property
    def encoding(self) -> str:
        return self.log.parsing.encoding

    @property
    def is_read_raw(self) -> bool:
        """Lines are recognised before they are decoded, so that a wrong --encoding can be put right later."""
        return "a\n".encode(self.encoding) == b"a\n"

    @property
    def is_as_on_disk(self) -> bool:
        """Whether the digests are likely those of the file's own bytes, and any line can be read without the others."""
        return self.log.is_plain and not (self.log.is_stateful or self.is_masked)

    def decode(self, data: bytes) -> bytes:
        is_done = self.encoding == "utf-8" or not self.is_read_raw
        return data if is_done else data.decode(self.encoding, "replace").encode(errors="replace")

    def whole(self) -> "Continuation":
        return Continuation(RunningDigest(), self.line_runs(most=self.block_size), replaces_tail=True)

    def line_runs(self, start: int = 0, most: int = CHUNK) -> Iterator[LineRun]:
        """The log's lines in runs. Only a file that `is_as_on_disk` can be read from a later `start`."""
        with open_stream(self.log.source, "utf-8" if self.is_read_raw else self.encoding, start=start) as stream:
            position = 0
            for read_as, data in framed(self.log, blocks(stream, MAX_LINE, most=most)):
                end = open_fragments(data[: data.rfind(b"\n") + 1], read_as.wrappers)
                end = len(data) if len(data) - end > 8 * MAX_LINE and data.endswith(b"\n") else end
                for part, is_tail in ((data[:end], False), (data[end:], True)):
                    if part:
                        known_as = masked(part) if self.is_masked else part
                        yield LineRun(read_as, part, known_as, is_tail, stream.position() - position)
                        position = stream.position()

    def first_record_digest(self) -> str | None:
        """The digest of the first record."""
        records = (first_record(line_run.known_as) for line_run in self.line_runs())
        return next((digest(record) for record in records if record), None)


@dataclass(frozen=True)
class Continuation:
    """What a log adds to a known input."""

    running_digest: RunningDigest  # over the known lines
    line_runs: Iterator[LineRun]
    replaces_tail: bool


def after_known_lines(content: Content, known: Input) -> Continuation | Mismatch | None:
    """The rest of a log that starts with an input's lines. None if it has nothing new."""
    running_digest, line_runs = _resumed(content, known)
    if isinstance(running_digest, Mismatch):
        return running_digest
    # The known tail may have grown, or be the same, or be longer than this copy's.
    rest = list[LineRun]()
    while sum(len(one.known_as) for one in rest) <= known.tail_size and (more := next(line_runs, None)):
        rest.append(more)
    start = b"".join(one.known_as[: known.tail_size + 1] for one in rest)
    has_tail = digest(start[: known.tail_size]) == known.tail_digest or not known.tail_size
    if len(start) <= known.tail_size and (has_tail or (known.size and all(one.is_tail for one in rest))):
        return None
    if not has_tail and not known.size:
        return Mismatch.UNRELATED
    return Continuation(running_digest, chain(rest, line_runs), has_tail)


def _resumed(content: Content, known: Input) -> tuple[RunningDigest | Mismatch, Iterator[LineRun]]:
    """The running digest at an input's bookmark, and the lines after it. A plain file is not read from its start."""
    if content.is_as_on_disk:
        running_digest = resume(known.bookmark, partial(text_from, content.log.source))
        if isinstance(running_digest, RunningDigest):
            return running_digest, content.line_runs(known.size, content.block_size)
    line_runs, left_over = content.line_runs(), list[LineRun]()

    def text(start: int) -> Iterator[bytes]:
        position = 0
        for line_run in (one for one in line_runs if not one.is_tail):
            if position + len(line_run.known_as) > known.size:
                line_run, after = line_run.split(known.size - position)
                left_over.append(after)
            yield line_run.known_as[max(start - position, 0) :]
            position += len(line_run.known_as)

    return resume(known.bookmark, text), chain(left_over, line_runs)
