"""A followed log: its bookmark, and the reading of what comes after it."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from logkin.files import blocks as files
from logkin.files.blocks import PIECE_SIZE, opened_at, text_from
from logkin.files.sources import Source
from logkin.ledger.bookmarks import Mismatch, RunningDigest, resume
from logkin.live.following.records import Records
from logkin.live.following.unstored import UnstoredLines
from logkin.parsing.log import Log
from logkin.parsing.parse import MAX_LINE

SAMPLE = 4 << 10  # bytes at either end of what has been read


@dataclass(eq=False)
class FollowedLog:
    records: Records
    head: bytes = b""
    # Up to the end of a line. None for a compressed file that a job has read.
    running_digest: RunningDigest | None = field(default_factory=RunningDigest)
    last: bytes = b""  # the bytes before that. They show at little cost that a file has not been truncated
    last_read_at: float = 0
    unstored: UnstoredLines | None = None  # if a store is kept

    @property
    def length(self) -> int:
        return self.running_digest.size if self.running_digest else 0

    def starts_as(self, head: bytes) -> bool:
        return bool(self.head) and (self.head.startswith(head) or head.startswith(self.head))

    def mismatch_of(self, source: Source) -> Mismatch | None:
        """Why another file does not go on with this log."""
        found = (
            resume(self.running_digest.bookmark, partial(text_from, source))
            if self.running_digest
            else Mismatch.UNRELATED
        )
        return found if isinstance(found, Mismatch) else None

    def is_still_in(self, source: Source) -> bool:
        """Whether the file that it was read from still has its last bytes."""
        return bool(self.running_digest) and _has_at(source, self.length - len(self.last), self.last)

    def retrace(self, source: Source) -> None:
        """Go over what a job has read, to find its end and the headers in it."""
        self.running_digest, self.last = RunningDigest(), b""
        deque(self.read_on(source), maxlen=0)

    def read_on(self, source: Source) -> Iterator[Log]:
        """The file's whole lines after those that were read. The bookmark moves on with each block."""
        running_digest, unfinished, self.last_read_at = self.running_digest, bytearray(), time.time()
        assert running_digest
        if len(self.head) < SAMPLE and (head := head_of(source)).startswith(self.head):
            self.head = head

        def move_on(size: int) -> None:
            running_digest.add(passed := bytes(unfinished[:size]))
            self.last = (self.last + passed[-SAMPLE:])[-SAMPLE:]
            del unfinished[:size]

        with opened_at(source, running_digest.size) as stream:

            def read(size: int) -> bytes:
                data = stream.read(size)
                # A truncation may come at any moment. What was read is of this log if its start is there afterwards.
                start = self.last + (unfinished + data[:SAMPLE])[:SAMPLE]
                if data and stream.is_plain and not _has_at(source, running_digest.size - len(self.last), start):
                    return b""
                unfinished.extend(data)
                move_on(unfinished.rfind(b"\n") + 1 if len(unfinished) <= MAX_LINE + size else len(unfinished))
                return data

            for block in files.blocks(replace(stream, read=read), MAX_LINE):
                if block.endswith(b"\n"):
                    yield from self.records.of(block)
                    if self.unstored:  # last, so that a full temporary disk does not cost the page these lines
                        self.unstored.add(block)
                elif not stream.is_plain:  # a compressed file's last line is finished
                    move_on(len(unfinished))
                    yield from self.records.of(block + b"\n")


def _has_at(source: Source, position: int, text: bytes) -> bool:
    with opened_at(source, position) as stream:
        return stream.read(len(text)) == text


def head_of(source: Source) -> bytes:
    """A file's first text. A truncated file's writer may have left NULs before it."""
    with files.open_stream(source) as stream:
        data = stream.read(SAMPLE)
        while data and not data.strip(b"\0"):
            data = stream.read(PIECE_SIZE)
        return (data.lstrip(b"\0") + stream.read(SAMPLE))[:SAMPLE]


def is_plain(source: Source) -> bool:
    with files.open_stream(source) as stream:
        return stream.is_plain


def ends_of(source: Source) -> tuple[bytes, bytes]:
    """The last of a plain file's whole lines, and what follows them within its size."""
    size = source.size or 0
    for most in (2 * SAMPLE, MAX_LINE + SAMPLE):
        with opened_at(source, max(size - most, 0)) as stream:
            data = stream.read(min(size, most))
        if (end := data.rfind(b"\n") + 1) >= SAMPLE or most >= size:
            return data[:end][-SAMPLE:], data[end:]
    return data[-SAMPLE:], b""  # too long to be a line
