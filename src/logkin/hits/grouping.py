"""Rows that are equal in some columns, and rules that run once for each such group."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from logkin.hits.arrays import (
    append_digit,
    constant_codes,
    gather,
    numbered,
    places_among,
    tally,
    used_keys,
    zero_codes,
)
from logkin.hits.coded import Coded
from logkin.hits.dictionary import encode, encode_numbers
from logkin.hits.table import Hits
from logkin.kernels.declare import Codes, Numbers
from logkin.threads import side_by_side

FEW_KEYS = 1024  # up to this many, and to a key for each row, it is quicker to leave keys unused than to number anew
VALUES_AT_ONCE = 1 << 17  # which bounds the memory that a rule's steps take


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's key, which is less than `size`. Some keys may have no row."""

    keys: Codes
    size: int

    @cached_property
    def _used(self) -> tuple[Codes, Codes]:
        return used_keys(self.keys[:1] if self.size == 1 else self.keys, self.size)

    @property
    def used(self) -> Codes:
        """The keys that have rows."""
        return self._used[0]

    @property
    def examples(self) -> Codes:
        """A row of each used key."""
        return self._used[1]

    @cached_property
    def counts(self) -> Numbers:
        """How many rows each key has."""
        return tally(self.keys, self.size)

    def column(self) -> Coded:
        return Coded(pl.Series(numbered(self.size)), self.keys, is_distinct=True)


def group(columns: Iterable[Coded], rows: int) -> Groups:
    """A key is a number with a digit for each column. Keys are numbered anew only when they get too many."""
    groups, settled = Groups(constant_codes(rows), 1), list[Codes]()
    for column in columns:
        column = column.distinct() if column.codes is None else column
        codes = column.places
        if len(column.values) <= 1 or any(codes is other for other in settled):  # it tells no more rows apart
            continue
        if column.is_distinct:
            settled.append(codes)
            if groups.size == 1:
                groups = Groups(codes, len(column.values))
                continue
        values, digits = (column.values, numbered(len(column.values))) if column.is_distinct else encode(column.values)
        if groups.size == 1:
            groups = Groups(gather(digits, codes), len(values))
        elif groups.size * len(values) < 2**32:
            is_a_columns = any(groups.keys is other for other in settled)
            keys = append_digit(groups.keys, len(values), digits, codes, None if is_a_columns else groups.keys)
            groups = Groups(keys, groups.size * len(values))
        else:
            groups = _numbered_anew(groups.keys.astype(np.int64) << 32 | digits[codes])
    is_sparse = groups.size > max(FEW_KEYS, rows)
    return _numbered_anew(groups.keys) if is_sparse else groups


def _numbered_anew(keys: Codes | Numbers) -> Groups:
    codes, largest = encode_numbers(keys)
    return Groups(codes, largest + 1)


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
    return {values.name: Coded(values if places is None else values.gather(places), codes) for values in results}


def places_in(rows: pl.DataFrame, hits: Hits) -> Coded:
    """For each hit, the place of the row that has its values, or null. The rows must differ."""

    def places(table: pl.DataFrame, values: pl.DataFrame) -> pl.Series:
        places = table.with_row_index("_place")
        return values.join(places, on=table.columns, how="left", nulls_equal=True, maintain_order="left")["_place"]

    # Each column's values are first narrowed to those that the rows have, so that few combinations are left.
    narrow, narrow_rows = {}, {}
    for values in rows:
        known = values.unique().to_frame()
        narrow[values.name] = hits[values.name].map(lambda own: places(known, own.to_frame(values.name)))  # noqa: B023
        narrow_rows[values.name] = places(known, values.to_frame())
    table = pl.DataFrame(narrow_rows)
    return per_value(Hits(narrow, len(hits)), lambda values: places(table, values).to_frame())["_place"]


def hash_rows(hits: Hits, names: Iterable[str], secret: int) -> Codes:
    """A number for each row that depends on its values in these columns, and not on their codes."""
    hashes = zero_codes(len(hits))
    for name in names:
        column = hits[name]
        digits = column.values.hash(secret).to_numpy().astype(np.uint32)
        append_digit(hashes, 0x9E3779B1, digits, column.places, hashes)
    return hashes
