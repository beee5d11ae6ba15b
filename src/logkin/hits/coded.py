"""One column of hits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import polars as pl

from logkin.base.lazy import lazy
from logkin.hits.arrays import Flags, constant_codes, gather, gather_flags, gather_values, numbered
from logkin.hits.dictionary import encode
from logkin.kernels.declare import Codes

VIEW_SIZE = 16  # bytes that Polars spends on each string beside its text


@dataclass(frozen=True, eq=False)
class Coded:
    """A dictionary of values, and for each row its value's place in it.

    A column that is made from another shares that one's codes, so its dictionary may repeat a value. It may also hold
    values that no row has. A column whose values seldom repeat, such as the time, has no codes and a
    value for each row. So may one of flags, which then takes a bit a row.
    """

    values: pl.Series
    codes: Codes | None = None
    is_distinct: bool = False  # no value is repeated, so that equal codes mean equal values and the reverse

    def __post_init__(self) -> None:
        assert len(self.values) or not len(self), "a code must be a place in the dictionary"

    @staticmethod
    def constant(value: pl.Series, rows: int) -> "Coded":
        return Coded(value, constant_codes(rows), is_distinct=True)

    @staticmethod
    def absent(rows: int) -> "Coded":
        """A text column that no row has a value in."""
        return Coded.constant(pl.Series([None], dtype=pl.String), rows)

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def is_constant(self) -> bool:
        return self.codes is not None and len(self.values) == 1

    @property
    def is_always_true(self) -> bool:
        """Whether a column of truth values has only True in its dictionary."""
        return bool(self.values.all(ignore_nulls=False))

    @property
    def places(self) -> Codes:
        """Each row's place in `values`."""
        return numbered(len(self)) if self.codes is None else self.codes

    @property
    def dictionary_size(self) -> int:
        """The dictionary's size in bytes."""
        views = VIEW_SIZE * len(self.values) if self.values.dtype == pl.String else 0
        return int(self.values.estimated_size()) + views

    def series(self) -> pl.Series:
        """A value for each row."""
        if self.is_constant:
            return self.values.new_from_index(0, len(self))
        return self.values if self.codes is None else gather_values(self.values, self.codes)

    def flags(self) -> Flags:
        """Where a column of truth values is true."""
        flags = self._true_values
        if self.codes is not None and (flags.all() or not flags.any()):
            return np.full(len(self), flags.any())
        return flags if self.codes is None else gather_flags(flags, self.codes)

    @lazy
    def _true_values(self) -> Flags:
        flags = (self.values.fill_null(False) if self.values.has_nulls() else self.values).to_numpy()
        flags.flags.writeable = False
        return flags

    def map(self, rule: Callable[[pl.Series], pl.Series]) -> "Coded":
        """`rule` applied to each value of the dictionary. No row is touched."""
        values = rule(self.values)
        return self if values is self.values else Coded(values, self.codes)

    def take(self, rows: Codes) -> "Coded":
        if self.codes is None and self.values.dtype == pl.Boolean and not self.values.has_nulls():
            return Coded(pl.Series(gather_flags(self.flags(), rows)))
        if self.codes is None:
            return Coded(gather_values(self.values, rows))
        return replace(self, codes=constant_codes(len(rows)) if self.is_constant else gather(self.codes, rows))

    def coded(self) -> "Coded":
        """This column with codes, if it has none yet."""
        return self.distinct() if self.codes is None else self

    def distinct(self) -> "Coded":
        """This column with codes, and with each value once in its dictionary."""
        if self.is_distinct:
            return self
        values, places = encode(self.values, 0 if self.codes is None else len(self.values) // 2)
        if self.codes is not None and values is self.values:
            return replace(self, is_distinct=True)
        if len(values) == 1:
            return Coded.constant(values, len(self))
        return Coded(values, places if self.codes is None else gather(places, self.codes), is_distinct=True)

    def patched(self, rows: Codes, other: "Coded") -> "Coded":
        """The column with the other one's values in these rows."""
        if self.codes is None:
            return Coded(self.values.clone().scatter(rows, other.series()))
        codes = self.codes.copy()
        codes[rows] = other.places + np.uint32(len(self.values))
        return Coded(pl.concat([self.values, other.values], rechunk=True), codes)


def concat_columns(pieces: Sequence[Coded]) -> Coded:
    """The pieces' rows, one after another, with one dictionary of distinct values."""
    if any(piece.codes is None for piece in pieces):
        return Coded(pl.concat([piece.series() for piece in pieces], rechunk=True))
    stacked = pl.concat([piece.values for piece in pieces], rechunk=True)
    values, places = encode(stacked, len(stacked) // 2)
    if len(values) == 1:
        return Coded.constant(values, sum(map(len, pieces)))
    codes, row, place = np.empty(sum(map(len, pieces)), np.uint32), 0, 0
    for piece in pieces:
        gather(places[place : place + len(piece.values)], piece.places, codes[row : row + len(piece)])
        row, place = row + len(piece), place + len(piece.values)
    return Coded(values, codes, is_distinct=True)


def stack_columns(pieces: Sequence[Mapping[str, Coded]]) -> dict[str, Coded]:
    """The pieces' rows of some columns that share their codes. The dictionaries follow each other too."""
    firsts = [next(iter(piece.values())) for piece in pieces]
    starts = accumulate((len(column.values) for column in firsts), initial=0)
    codes = np.concatenate([column.places + np.uint32(start) for column, start in zip(firsts, starts, strict=False)])
    return {name: Coded(pl.concat([piece[name].values for piece in pieces], rechunk=True), codes) for name in pieces[0]}
