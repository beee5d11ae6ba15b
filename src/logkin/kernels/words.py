"""Lines of words, of which the first owns the others."""

from logkin.kernels.declare import Bytes, Codes, Numbers, Spans, kernel
from logkin.kernels.hash_table import HashTable, intern_spans
from logkin.kernels.letters import NEWLINE

WORDS_AT_ONCE = 256  # whose slots are fetched together


@kernel
def find_words(text: Bytes, size: int, is_gap: Bytes, most: int, spans: Spans, room: int, firsts: Codes) -> int:
    """The first `most` words of each line, and for each the number of its line's first. Returns how many there are.

    A gap must follow the text. In `spans`, the ends come `room` places after the starts.
    """
    at = words = first = 0
    while at < size:
        start = at
        while not is_gap[text[at]]:
            at += 1
        if at > start and words - first < most:
            spans[words], spans[room + words], firsts[words] = start, at, first
            words += 1
        if text[at] == NEWLINE:
            first = words
        at += 1
    return words


@kernel
def intern_words(
    text: Bytes,
    spans: Spans,
    room: int,
    words: int,
    secret: Numbers,
    slots: Numbers,
    mask: int,
    heap: Bytes,
    owners: Codes,
    filled: Numbers,
    codes: Codes,
) -> int:
    """Each word's code in a dictionary of one column."""
    dictionary: HashTable = (secret, slots, mask, heap, owners, filled)
    for first in range(0, words, WORDS_AT_ONCE):
        intern_spans(text, spans, first, room + first, min(WORDS_AT_ONCE, words - first), 0, dictionary, codes, first)
    return 0
