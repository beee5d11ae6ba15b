"""Recognising an input by its content: digests of its whole lines, chunk by chunk."""

import hashlib
import re
from collections.abc import Sequence

from logkin.copies.first_masking import masked_as_in_version_1
from logkin.text import decode_lines

CHUNK = 4 << 20  # part of the store's format


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def first_record(block: bytes) -> bytes | None:
    """The first line that is no directive, without its line end."""
    found = re.search(rb"(?m)^[^#\r\n][^\r\n]*", block)
    return found[0] if found else None


def masked(block: bytes) -> bytes:
    """The same lines with addresses masked, even those spelled out in a host's name.

    An anonymized store takes its digests of these. One of the real lines would give an address away in 256 guesses.
    """
    if not block:
        return block
    lines = decode_lines(block).str.replace_all(r"[0-9]{1,3}(?:-[0-9]{1,3}){3}[.-]", "")
    text: str = masked_as_in_version_1(lines).str.join("\n").item()
    return text.encode() + b"\n" * block.endswith(b"\n")


class Digests:
    """The digests of a text that comes in pieces."""

    def __init__(self) -> None:
        self.size = 0
        self._full: list[str] = []
        self._open = hashlib.sha256()

    def add(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            piece, rest = rest[: CHUNK - self.size % CHUNK], rest[CHUNK - self.size % CHUNK :]
            self._open.update(piece)
            self.size += len(piece)
            if not self.size % CHUNK:
                self._full.append(self._open.hexdigest()[:32])
                self._open = hashlib.sha256()

    def all(self) -> list[str]:
        return [*self._full, self._open.hexdigest()[:32]]

    def start_like(self, known: Sequence[str]) -> bool:
        """Whether the full chunks so far are the first of the known ones."""
        return self._full == list(known[: len(self._full)])
