"""What the digests of a store's bookmarks are taken of."""

import re

from logkin.base.text import decode_lines
from logkin.ledger.first_masks import masked_as_in_version_1

# What version 1 left: the end of an address in other spellings, and of the name in an email address.
GUESSABLE = (
    r"(?i-u)(?:(?:[._-]|%2e)[0-9]{1,3}){2,}(?:\.0*[1-9][0-9]*|(?:[_-]|%2e)[0-9]{1,3})"
    r"|(?:(?:%3a|[_-])[0-9a-f]{0,4}){3,}|[a-z0-9._+-]{1,64}(?:@|%40)"
)


def first_record(block: bytes) -> bytes | None:
    """The first line that is no directive, without its line end."""
    found = re.search(rb"(?m)^[^#\r\n][^\r\n]*", block)
    return found[0] if found else None


def masked(block: bytes) -> bytes:
    """The lines with addresses masked. This is part of the store's format, and must never change.

    An anonymized store takes its digests of these. One of the real lines would give an address away in 256 guesses.
    """
    if not block:
        return block
    lines = masked_as_in_version_1(decode_lines(block).str.replace_all(r"[0-9]{1,3}(?:-[0-9]{1,3}){3}[.-]", ""))
    text: str = lines.str.replace_all(GUESSABLE, "").str.join("\n").item()
    return text.encode() + (b"\n" if block.endswith(b"\n") else b"")
