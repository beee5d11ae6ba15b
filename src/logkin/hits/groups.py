"""Rows that are equal in some columns, and rules that run once for each such group."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from logkin.base.lazy import lazy
from logkin.base.threads import side_by_side
from logkin.hits.arrays import (
    Flags,
    append_digit,
    constant_codes,
    gather,
    gather_flags,
    gather_values,
    number_pairs,
    numbered,
    places_among,
    rows_where,
    tally,
    used_keys,
    zero_codes,
)
from logkin.hits.coded import Coded
from logkin.hits.table import Hits
from logkin.kernels.declare import Codes, Numbers
from logkin.kernels.hash_table import SPREAD

FEW_KEYS = 1024  # up to this many, or to a key for every other row, it is quicker to leave some keys unused
VALUES_AT_ONCE = 1 << 17  # which bounds the memory that a rule's steps take


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's key, which is less than `size`. Some keys may have no row."""

    keys: Codes
    size: int
    a_row_of_each: Codes | None = None  # if it is known, and every key has one

    @lazy
    def _used(self) -> tuple[Codes, Codes]:
        if self.a_row_of_each is not None:
            return numbered(self.size), self.a_row_of_each
        return used_keys(self.keys[:1] if self.size == 1 else self.keys, self.size)

    @property
    def used(self) -> Codes:
        """The keys that have rows."""
        return self._used[0]

    @property
    def examples(self) -> Codes:
        """A row of each used key."""
        return self._used[1]

    @lazy
    def counts(self) -> Numbers:
        """How many rows each key has."""
        return tally(self.keys, self.size)

    def with_any_of(self, rows: Codes) -> Flags:
        """Which keys have one of these rows."""
        has_row = np.zeros(self.size, np.bool_)
        has_row[gather(self.keys, rows)] = True
        return has_row

    def only(self, keys: Codes) -> "tuple[Codes, Groups]":
        """The rows that have these keys, and their groups: each key's place among these."""
        is_wanted = np.zeros(self.size, np.bool_)
        is_wanted[keys] = True
        rows = rows_where(gather_flags(is_wanted, self.keys))
        return rows, Groups(gather(places_among(keys, self.size), gather(self.keys, rows)), len(keys))

    def dense(self) -> "Groups":
        """The groups numbered anew, without keys that have no row."""
        if self.a_row_of_each is not None or not len(self.keys):
            return self
        return Groups(gather(places_among(self.used, self.size), self.keys), len(self.used), self.examples)

    @staticmethod
    def of(column: Coded) -> "Groups":
        """The reverse of `column`."""
        return Groups(column.places, len(column.values))

    def column(self) -> Coded:
        return Coded(pl.Series(numbered(self.size)), self.keys, is_distinct=True)


@dataclass(frozen=True)
class _Digit:
    """A column as numbers below `base`: `of_code[codes]`, or the codes themselves."""

    base: int
    codes: Codes
    of_code: Codes | None

    def groups(self) -> Groups:
        return Groups(self.codes if self.of_code is None else gather(self.of_code, self.codes), self.base)

    def after(self, groups: Groups) -> Groups:
        if groups.size == 1:
            return self.groups()
        of_code = numbered(self.base) if self.of_code is None else self.of_code
        return Groups(append_digit(groups.keys, self.base, of_code, self.codes), groups.size * self.base)


def _digits(columns: Iterable[Coded]) -> list[_Digit]:
    """The columns that tell rows apart as digits of one key, the smallest first."""
    coded = [column.coded() for column in columns]
    digits = {id(one.codes): _Digit(len(one.values), one.places, None) for one in coded if one.is_distinct}
    for codes in {id(one.codes): one.places for one in coded if id(one.codes) not in digits}.values():
        # Columns that share their codes make one digit, and so take one pass over the rows.
        values = [Coded(one.values).distinct() for one in coded if one.codes is codes]
        alike = Groups.of(values[0]) if len(values) == 1 else group(values, len(values[0])).dense()
        digits[id(codes)] = _Digit(alike.size, codes, alike.keys)
    return sorted((digit for digit in digits.values() if digit.base > 1), key=lambda digit: digit.base)


def group(columns: Iterable[Coded], rows: int) -> Groups:
    """A key is a number with a digit for each column. Where most such numbers would be unused, pairs are numbered.

    There is always a key 0, even without rows.
    """
    most, nothing = max(FEW_KEYS, rows // 2), Groups(constant_codes(rows), 1)
    parts = [nothing]
    for digit in _digits(columns) if rows else ():
        if parts[-1].size > 1 and parts[-1].size * digit.base > most:
            parts.append(nothing)
        parts[-1] = digit.after(parts[-1])
    groups = parts.pop()
    for other in reversed(parts or ([nothing] if groups.size > 4 * most else [])):
        keys, examples = number_pairs(groups.keys, groups.size, other.keys, other.size)
        groups = Groups(keys, len(examples), examples)
    return groups


def per_value(hits: Hits, rule: Callable[[pl.DataFrame], pl.DataFrame]) -> dict[str, Coded]:
    """The columns that `rule` makes of these, worked out once for each value or combination of values.

    The rule must look at one row at a time. It may also see values that are in a dictionary but in no row.
    """
    varying = [column for column in hits.columns.values() if not column.is_constant]
    places = None
    uncoded = [column for column in varying if column.codes is None]
    if uncoded and (len(uncoded) == len(varying) or any(column.values.dtype != pl.Boolean for column in uncoded)):
        return {values.name: Coded(values) for values in rule(hits.frame())}
    if all(column.codes is not None and column.codes is varying[0].codes for column in varying):
        codes, count = (varying[0].places, len(varying[0].values)) if varying else (constant_codes(len(hits)), 1)
        inputs = pl.DataFrame(
            [
                (column.values.new_from_index(0, count) if column.is_constant else column.values).alias(name)
                for name, column in hits.columns.items()
            ]
        )
    else:
        groups = group(varying, len(hits))
        codes, inputs = groups.keys, hits.take(groups.examples).frame()
        places = places_among(groups.used, groups.size) if len(hits) else zero_codes(0)
    pieces = list(inputs.iter_slices(VALUES_AT_ONCE)) or [inputs]
    results = pl.concat(side_by_side(rule, pieces, len(inputs)), rechunk=True)
    return {
        values.name: Coded(values if places is None else gather_values(values, places), codes) for values in results
    }


def fused(hits: Hits, names: Iterable[str]) -> Hits:
    """The hits with one array of codes for these columns. A rule on any of them then touches no row.

    It pays where the columns have few combinations of values, and several rules combine them.
    """
    varying = [name for name in names if name in hits and not hits[name].is_constant]
    return hits.with_columns(per_value(hits.select(varying), lambda values: values)) if varying else hits


def places_in(rows: pl.DataFrame, hits: Hits) -> Coded:
    """For each hit, the place of the row that has its values, or null. The rows must differ."""

    def places(table: pl.DataFrame, values: pl.DataFrame) -> pl.Series:
        places = table.with_row_index("_place")
        return values.join(places, on=table.columns, how="left", nulls_equal=True, maintain_order="left")["_place"]

    def places_of_few(known: pl.Series, values: pl.Series) -> pl.Series:
        rows = values.is_in(known.implode(), nulls_equal=True).arg_true()
        found = places(known.to_frame("value"), values.gather(rows).to_frame("value"))
        return found.clear(len(values)).scatter(rows, found)

    # Each column's values are first narrowed to those that the rows have, so that few combinations are left.
    known = {values.name: values.unique(maintain_order=True) for values in rows}
    narrow = {name: hits[name].coded().map(partial(places_of_few, values)) for name, values in known.items()}
    if rows.width == 1:
        return narrow[rows.columns[0]]
    table = pl.DataFrame({values.name: places_of_few(known[values.name], values) for values in rows})
    return per_value(Hits(narrow, len(hits)), lambda values: places(table, values).to_frame())["_place"]


def hash_rows(hits: Hits, names: Iterable[str], secret: int) -> Codes:
    """A number for each row that depends on its values in these columns, and not on their codes."""
    hashes = zero_codes(len(hits))
    for name in names:
        column = hits[name]
        digits = column.values.hash(secret).to_numpy().astype(np.uint32)
        append_digit(hashes, SPREAD, digits, column.places, hashes)
    return hashes
