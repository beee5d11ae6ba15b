"""Codes for values. The sizes that the interning kernels rely on are all here."""

import secrets
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.base.text import cut_loose, decode_lines
from logkin.hits.arrays import LARGEST, MOST_ROWS, gather_values, used_keys, zero_codes
from logkin.kernels import hash_table
from logkin.kernels.declare import Codes, Numbers
from logkin.kernels.primitives import PADDING

ROWS_AT_ONCE = 1 << 14


class _Slots:
    """A hash table with a secret of its own. It is never more than two thirds full."""

    def __init__(self) -> None:
        self.secret = np.frombuffer(secrets.token_bytes(24), np.int64)
        self.slots = np.zeros((1, 2), np.int64)
        self.filled = np.zeros(2, np.int64)

    @property
    def count(self) -> int:
        return int(self.filled[hash_table.COUNT])

    @property
    def mask(self) -> int:
        return len(self.slots) - 1

    def make_room(self, more: int) -> None:
        most = self.count + more
        assert most <= MOST_ROWS
        if 3 * most > 2 * len(self.slots):
            old, self.slots = self.slots, np.zeros((min(1 << (3 * most // 2).bit_length(), 2**32), 2), np.int64)
            hash_table.rehash(old, len(old), self.slots, self.mask)


class Dictionary(_Slots):
    """The texts of some columns. In each column a text has a code from 1 on, and code 0 is null."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.filled = np.zeros(hash_table.COLUMNS + columns, np.int64)
        self.heap, self.owners = np.empty(0, np.uint8), np.empty(0, np.uint32)

    def with_room(self, entries: int, size: int) -> hash_table.HashTable:
        """The kernels' arguments, with room for this many more texts, which have `size` bytes together."""
        self.make_room(entries)
        used = self.filled[hash_table.HEAP_SIZE]
        self.heap = _with_room(self.heap, used, size + len(b"\r\n") * entries + PADDING)
        self.owners = _with_room(self.owners, self.count, entries)
        return self.secret, self.slots, self.mask, self.heap, self.owners, self.filled

    def values(self) -> dict[int, pl.Series]:
        """Each column's texts by code, if none holds a newline. Bytes that are no UTF-8 are replaced."""
        texts = decode_lines(self.heap[: self.filled[hash_table.HEAP_SIZE]].tobytes())
        owners = self.owners[: self.count]

        def texts_of(column: int) -> pl.Series:
            own = cut_loose(texts.filter(pl.Series(owners == column)), texts)
            return pl.concat([texts.clear(1), own], rechunk=True)

        return {column: texts_of(column) for column in np.flatnonzero(self.filled[hash_table.COLUMNS :]).tolist()}


def _with_room(array: NDArray[Any], used: int, more: int) -> NDArray[Any]:
    if used + more <= len(array):
        return array
    larger = np.empty(2 * (used + more), array.dtype)
    larger[:used] = array[:used]
    return larger


def _encode_numbers(numbers: Numbers, expected: int) -> tuple[Codes, Codes]:
    """A code for each number, from 0 on, and a row of each code."""
    table, codes = _Slots(), np.empty(len(numbers), np.uint32)
    table.make_room(expected)
    for start in range(0, len(numbers), ROWS_AT_ONCE):
        some, out = numbers[start : start + ROWS_AT_ONCE], codes[start : start + ROWS_AT_ONCE]
        table.make_room(len(some))
        hash_table.intern_numbers(some, len(some), table.secret, table.slots, table.mask, table.filled, out)
    return codes, used_keys(codes, table.count)[1]


def _listed(values: pl.Series) -> tuple[pl.Series, Codes] | None:
    """Whole numbers that lie close together need no hashing: the dictionary lists their range, and then null."""
    numbers = values.to_physical()
    low, high = cast(int, numbers.min()), cast(int, numbers.max())
    if high - low >= len(values) // 8 or high >= LARGEST:
        return None
    listed = pl.int_range(low, high + 1, eager=True).cast(numbers.dtype)
    listed = listed.cat.to(values.dtype) if values.dtype == pl.Enum else listed.cast(values.dtype)
    if numbers.has_nulls():
        listed, numbers = listed.extend_constant(None, 1).rechunk(), numbers.cast(pl.Int64).fill_null(high + 1)
    codes = numbers.to_numpy().astype(np.uint32)
    codes -= np.uint32(low % 2**32)
    return listed, codes


def encode(values: pl.Series, expected: int = 0) -> tuple[pl.Series, Codes]:
    """A dictionary that has each of the values once, and each value's place in it. It may have others too.

    If about `expected` values differ, saying so saves time.
    """
    is_one_flag = values.dtype == pl.Boolean and not values.has_nulls() and values.any() == values.all()
    if values.null_count() == len(values) or is_one_flag:
        return values.head(1), zero_codes(len(values))
    if values.dtype == pl.Boolean:
        return pl.Series([False, True, None]), values.cast(pl.UInt32).fill_null(2).to_numpy()
    if (values.dtype.is_integer() or values.dtype in (pl.Enum, pl.Date)) and (listed := _listed(values)):
        return listed
    codes, rows = _encode_numbers(values.hash(secrets.randbits(64)).to_numpy().view(np.int64), expected)
    if len(rows) == len(values):
        return values, codes
    distinct = gather_values(values, rows)
    if not gather_values(distinct, codes).equals(values):  # two have one hash
        codes, rows = _encode_numbers(values.rank("dense").cast(pl.Int64).fill_null(0).to_numpy(), expected)
        distinct = gather_values(values, rows)
    return cut_loose(distinct, values), codes
