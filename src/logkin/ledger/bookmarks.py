"""How far a log has been read. A log is known by its text, since rotation renames, copies and compresses it."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum

CHUNK = 4 << 20  # part of the store's format


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass(frozen=True)
class Bookmark:
    """The size of a text, and the digests of its last whole chunk and of the bytes after that."""

    size: int
    digests: tuple[str, ...]

    @property
    def start(self) -> int:
        """Where the text begins that the digests cover."""
        return max(self.size // CHUNK - 1, 0) * CHUNK


class RunningDigest:
    """The digests of a text that is being read. It may begin at the start of any chunk."""

    def __init__(self, start: int = 0) -> None:
        self.size = start
        self._whole: tuple[str, ...] = ()
        self._open = hashlib.sha256()

    def add(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        if (start := Bookmark(self.size + len(rest), ()).start) > self.size:  # no bookmark covers what is before
            rest, self.size, self._open = rest[start - self.size :], start, hashlib.sha256()
        while rest:
            piece, rest = rest[: CHUNK - self.size % CHUNK], rest[CHUNK - self.size % CHUNK :]
            self._open.update(piece)
            self.size += len(piece)
            if not self.size % CHUNK:
                self._whole, self._open = (self._open.hexdigest()[:32],), hashlib.sha256()

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.size, (*self._whole, self._open.hexdigest()[:32]))


class Mismatch(Enum):
    SHORTER = "the text ends before the bookmark"
    UNRELATED = "it has other bytes there"


Text = Callable[[int], Iterable[bytes]]  # gives the pieces of a text from a place on


def digest_at(size: int, text: Text) -> RunningDigest:
    """Hash a text up to `size`, or to its end if it is shorter."""
    running_digest = RunningDigest(Bookmark(size, ()).start)
    for piece in text(running_digest.size) if size else ():
        running_digest.add(memoryview(piece)[: size - running_digest.size])
        if running_digest.size == size:
            break
    return running_digest


def resume(bookmark: Bookmark, text: Text) -> RunningDigest | Mismatch:
    """The running digest at the bookmark, if a text with the same first line has the same bytes before it."""
    running_digest = digest_at(bookmark.size, text)
    if running_digest.size < bookmark.size:
        return Mismatch.SHORTER
    return running_digest if running_digest.bookmark == bookmark else Mismatch.UNRELATED
