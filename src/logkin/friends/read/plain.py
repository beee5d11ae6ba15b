"""The quick way through a large file: lines that hold only simple names, in the file's layout.

A layout describes such a line with a pattern. A chunk that has any other line goes to its reader instead.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from logkin.friends.read.rows import SPACE
from logkin.hits.arrays import gather, numbered, rows_where
from logkin.hits.dictionary import Dictionary
from logkin.kernels import words
from logkin.kernels.declare import Bytes, Codes, Spans
from logkin.kernels.primitives import PADDING

NAME = r"\w[\w.@+-]*"
NUMBER = r"-?[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?"
GAPS = "\t ,;|:\r\n"
IS_GAP = np.isin(np.arange(256), [*GAPS.encode()]).view(np.uint8)
ANY_NUMBER_OF_NAMES = 2**31


@dataclass(frozen=True)
class PlainLine:
    pattern: str
    names: int  # how many of its words are names: the user's, and then the friends'
    header: str = ""  # a pattern for the start of the header, which may recur where files were joined


def plain_link(separator: str, number: str = NUMBER, times: str = "*") -> PlainLine | None:
    """A user and a friend, and then cells that fit `number`. `times` repeats those as in a pattern."""
    gap = _gap(separator)
    return PlainLine(f"{NAME}{gap}{NAME}(?:{gap}{number}){times}", 2) if separator in GAPS else None


def plain_row(separator: str) -> PlainLine | None:
    """A user, and then a friend in each cell."""
    return PlainLine(f"{NAME}(?:{_gap(separator)}{NAME})*", ANY_NUMBER_OF_NAMES) if separator in GAPS else None


def plain_list(separator: str, between: str | None) -> PlainLine | None:
    """A user, and then one cell of friends. It has several only if `between` cannot be taken for the cell's end."""
    if separator not in GAPS or (between or "") not in GAPS:
        return None
    more = f"(?:{pl.escape_regex(between)} *{NAME})*" if between and between != separator else ""
    return PlainLine(f"{NAME}{_gap(separator)}(?:{NAME}{more})?", ANY_NUMBER_OF_NAMES)


def _gap(separator: str) -> str:
    return r"[ \t]+" if separator == SPACE else pl.escape_regex(separator) + " ?"


@dataclass(frozen=True)
class Words:
    """Where the names stand in a text, and which two make each link."""

    text: Bytes
    spans: Spans  # a row of starts and a row of ends, with room to spare
    count: int
    users: Codes
    friends: Codes

    def coded(self, dictionary: Dictionary) -> tuple[Codes, Codes]:
        """The users and the friends."""
        codes = np.empty(self.count, np.uint32)
        table = dictionary.with_room(self.count, len(self.text))
        words.intern_words(self.text, self.spans, self.spans.shape[1], self.count, *table, codes)
        return gather(codes, self.users), gather(codes, self.friends)


def plain_words(data: bytes, line: PlainLine) -> Words | None:
    """The names in a chunk of lines. None unless every line is plain."""
    whole = pl.Series([data.decode(errors="replace")])
    has_header = line.header and whole.str.contains(f"(?m)^{line.header}").item()
    if has_header or not whole.str.contains(rf"^(?:{line.pattern} ?(?:\r?\n|$))*$").item():
        return None
    text, room = np.frombuffer(data + b"\n" * PADDING, np.uint8), len(data) // 2 + 1
    spans, firsts = np.empty((2, room), np.int32), np.empty(room, np.uint32)
    count = words.find_words(text, len(data), IS_GAP, line.names, spans, room, firsts)
    friends = rows_where(firsts[:count] != numbered(count))
    return Words(text, spans, count, gather(firsts, friends), friends)
