"""Codes for values. The sizes that the interning kernels rely on are all here."""

import io
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.hits.arrays import MOST_ROWS, used_keys
from logkin.kernels import interning
from logkin.kernels.declare import Bytes, Codes, Numbers, Spans
from logkin.kernels.primitives import PADDING
from logkin.text import decode_lines

ROWS_AT_ONCE = 1 << 16
BYTES_AT_ONCE = 1 << 24


class _Table:
    """A hash table with a secret of its own. It is never more than two thirds full."""

    def __init__(self) -> None:
        self.secret = np.frombuffer(os.urandom(24), np.int64)
        self.slots = np.zeros((1, 2), np.int64)
        self.filled = np.zeros(2, np.int64)

    @property
    def count(self) -> int:
        return int(self.filled[interning.COUNT])

    @property
    def mask(self) -> int:
        return len(self.slots) - 1

    def make_room(self, more: int) -> None:
        most = self.count + more
        assert most <= MOST_ROWS
        if 3 * most > 2 * len(self.slots):
            old, self.slots = self.slots, np.zeros((min(1 << (3 * most // 2).bit_length(), 2**32), 2), np.int64)
            interning.rehash(old, len(old), self.slots, self.mask)


class Dictionary(_Table):
    """The texts of some columns. In each column a text has a code from 1 on, and code 0 is null."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.filled = np.zeros(interning.COLUMNS + columns, np.int64)
        self.heap, self.owners = np.empty(0, np.uint8), np.empty(0, np.uint32)

    def with_room(self, entries: int, size: int) -> interning.Dictionary:
        """The kernels' arguments, with room for this many more texts, which have `size` bytes together."""
        self.make_room(entries)
        used = self.filled[interning.HEAP_SIZE]
        self.heap = _with_room(self.heap, used, size + len(b"\r\n") * entries + PADDING)
        self.owners = _with_room(self.owners, self.count, entries)
        return self.secret, self.slots, self.mask, self.heap, self.owners, self.filled

    def values(self) -> dict[int, pl.Series]:
        """Each column's texts by code, if none holds a newline. Bytes that are no UTF-8 are replaced."""
        texts, owners = decode_lines(self.heap[: self.filled[interning.HEAP_SIZE]].tobytes()), self.owners[: self.count]
        columns = np.flatnonzero(self.filled[interning.COLUMNS :]).tolist()
        return {
            one: pl.concat([texts.clear(1), texts.filter(pl.Series(owners == one))], rechunk=True) for one in columns
        }


def _with_room(array: NDArray[Any], used: int, more: int) -> NDArray[Any]:
    if used + more <= len(array):
        return array
    larger = np.empty(2 * (used + more), array.dtype)
    larger[:used] = array[:used]
    return larger


def encode_numbers(numbers: Numbers | Codes) -> tuple[Codes, int]:
    """A code for each number, from 1 on, and the largest code."""
    table, codes = _Table(), np.empty(len(numbers), np.uint32)
    for start in range(0, len(numbers), ROWS_AT_ONCE):
        some = numbers[start : start + ROWS_AT_ONCE].astype(np.int64, copy=False)
        table.make_room(len(some))
        out = codes[start : start + ROWS_AT_ONCE]
        interning.intern_numbers(some, len(some), table.secret, table.slots, table.mask, table.filled, out)
    return codes, table.count


def text_blocks(texts: pl.Series) -> Iterator[tuple[Bytes, Spans]]:
    """Texts as blocks of padded bytes, each with its texts' starts and ends. A null ends before it starts."""
    sizes = texts.str.len_bytes().cast(pl.Int64).fill_null(-1).to_numpy()
    assert sizes.max(initial=0) <= interning.LONGEST
    edges, first = np.concatenate([[0], np.cumsum(np.maximum(sizes, 0) + 1)]), 0
    while first < len(texts):
        fitting = int(np.searchsorted(edges, edges[first] + BYTES_AT_ONCE))
        last = min(max(fitting - 1, first + 1), first + ROWS_AT_ONCE)
        block = io.BytesIO()
        texts[first:last].to_frame("text").write_csv(block, include_header=False, quote_style="never")
        assert block.tell() == edges[last] - edges[first]
        block.write(bytes(PADDING))
        starts = (edges[first:last] - edges[first]).astype(np.int32)
        yield (
            np.frombuffer(block.getbuffer(), np.uint8),
            np.stack([starts, starts + sizes[first:last].astype(np.int32)]),
        )
        first = last


def _encode_texts(texts: pl.Series) -> tuple[Codes, int]:
    dictionary, codes, done = Dictionary(1), np.empty(len(texts), np.uint32), 0
    dictionary.with_room(len(texts), 0)
    for text, spans in text_blocks(texts):
        rows = spans.shape[1]
        interning.intern_texts(text, spans, rows, *dictionary.with_room(rows, len(text)), codes[done : done + rows])
        done += rows
    return codes, dictionary.count


def encode(values: pl.Series) -> tuple[pl.Series, Codes]:
    """The distinct values, and each value's place among them."""
    if values.dtype == pl.String:
        codes, count = _encode_texts(values)
    else:
        physical = values.to_physical()
        # Adding 0 makes -0.0 and 0.0 one number.
        numbers = physical.fill_null(0.0) + 0.0 if values.dtype.is_float() else physical.cast(pl.Int64).fill_null(0)
        codes, count = encode_numbers(numbers.to_numpy().view(np.int64))
        if values.has_nulls():
            codes[values.is_null().to_numpy()] = 0
    used, rows = used_keys(codes, count + 1)
    if not values.has_nulls():
        codes -= np.uint32(1)
    elif len(used) <= count:  # the 0 that stood in for null is no value
        codes = np.searchsorted(used, codes).astype(np.uint32)
    return values.gather(rows), codes
