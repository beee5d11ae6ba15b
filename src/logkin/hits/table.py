"""The one type that holds hits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from logkin.base.text import cut_loose
from logkin.base.threads import for_each, side_by_side
from logkin.hits.arrays import MOST_ROWS, Flags, gather, gather_values, places_among, rows_where, used_keys
from logkin.hits.coded import Coded, concat_columns, stack_columns
from logkin.hits.packed import Packed, pack
from logkin.kernels.declare import Codes

SLICE_ROWS = 200_000
SCATTERED = 8  # to fetch a row that is far from the last takes about so many times as long
LEAST_ROW_SIZE = 16  # bytes that measuring takes for each row, however narrow


@dataclass(frozen=True, eq=False)
class Hits:
    """Named columns. Codes mean nothing outside their table, so no order, tie or route may depend on them."""

    columns: Mapping[str, Coded]
    length: int
    is_trimmed: bool = False  # it is known to have only values that some row has

    def __post_init__(self) -> None:
        assert self.length <= MOST_ROWS and all(len(column) == self.length for column in self.columns.values())

    @staticmethod
    def of(frame: pl.DataFrame) -> "Hits":
        """A frame's rows. All but times and 64-bit integers get a dictionary."""

        def coded(values: pl.Series) -> Coded:
            if len(values) and not values.count():
                return Coded.constant(values.head(1), len(values))
            return Coded(values) if values.dtype in (pl.Datetime, pl.Int64) else Coded(values).distinct()

        return Hits({values.name: coded(values) for values in frame}, len(frame))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the hits, for a disk or a network."""
        packed = side_by_side(lambda names: pack(self.select(names).columns), self.sharing(), self.length)
        return _unpickled, (list(self.columns), packed, self.length)

    def __len__(self) -> int:
        return self.length

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Coded:
        return self.columns[name]

    @property
    def size(self) -> int:
        """The memory that the hits take, in bytes."""
        arrays = sum(not self[names[0]].is_constant and self[names[0]].codes is not None for names in self.sharing())
        dictionaries = sum({id(column.values): column.dictionary_size for column in self.columns.values()}.values())
        return max(4 * self.length * arrays + dictionaries, LEAST_ROW_SIZE * self.length)

    def sharing(self) -> list[list[str]]:
        """The columns' names. Those that share their codes stand together."""
        found = defaultdict[object, list[str]](list)
        for name, column in self.columns.items():
            found[name if column.codes is None else id(column.codes)].append(name)
        return list(found.values())

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([column.series().alias(name) for name, column in self.columns.items()])

    def select(self, names: Iterable[str]) -> "Hits":
        return Hits({name: self[name] for name in names}, self.length)

    def select_existing(self, names: Iterable[str], rows: Codes | None = None) -> "Hits":
        """The hits with those of the named columns that exist, and only the given `rows`, if any."""
        hits = self.select(name for name in names if name in self)
        return hits if rows is None else hits.take(rows)

    def with_columns(self, columns: Mapping[str, Coded]) -> "Hits":
        return Hits({**self.columns, **columns}, self.length)

    def filter(self, flags: Flags) -> "Hits":
        return self if flags.all() else self.take(rows_where(flags))

    def where(self, column: Coded) -> "Hits":
        """The hits for which a column of truth values is true."""
        return self if column.is_always_true else self.filter(column.flags())

    def take(self, rows: Codes) -> "Hits":
        def taken(names: list[str]) -> dict[str, Coded]:
            first = self[names[0]].take(rows)
            return {names[0]: first, **{name: replace(self[name], codes=first.codes) for name in names[1:]}}

        work = len(rows) * (SCATTERED if len(rows) < self.length // SCATTERED else 1)
        columns = {name: one for some in side_by_side(taken, self.sharing(), work) for name, one in some.items()}
        return Hits({name: columns[name] for name in self.columns}, len(rows))

    def narrowed(self, rows: Codes | None) -> "Hits":
        """The chosen rows, or all for None. If they are few, the dictionaries lose the values that they do not have."""
        if rows is None:
            return self
        return self.take(rows).trimmed() if len(rows) < self.length // 8 else self.take(rows)

    def slices(self) -> Iterator["Hits"]:
        """The hits in one or more slices, each small enough to be turned into text."""
        if self.length <= SLICE_ROWS:
            return iter([self])
        starts = range(0, self.length, SLICE_ROWS)
        return (self.take(np.arange(at, min(at + SLICE_ROWS, self.length), dtype=np.uint32)) for at in starts)

    def distinct(self, names: Iterable[str]) -> "Hits":
        """The hits with each value of these columns once in its dictionary."""
        return self.with_columns(for_each(lambda name: self[name].distinct(), names, self.length))

    def trimmed(self) -> "Hits":
        """The hits without the values that no row has. It may be this very table."""
        if self.is_trimmed:
            return self
        columns = {}
        for names in self.sharing():
            first = self[names[0]]
            if first.codes is not None and not first.is_constant:
                used, _ = used_keys(first.codes, len(first.values))
                if len(used) < len(first.values):
                    codes = gather(places_among(used, len(first.values)), first.codes)
                    for name in names:
                        values = self[name].values
                        columns[name] = replace(
                            self[name], values=cut_loose(gather_values(values, used), values), codes=codes
                        )
        return replace(self.with_columns(columns), is_trimmed=True)


def _unpickled(names: list[str], packed: list[Packed], length: int) -> Hits:
    found = side_by_side(lambda some: some.unpacked(length), packed, length)
    return Hits({name: one for some in found for name, one in some.items()}, length).select(names)


def concat(pieces: Iterable[Hits], *, keeps_sharing: bool = False) -> Hits:
    """The pieces' rows, one after another. If nothing else holds the pieces, each column is freed once it is copied.

    Each dictionary has a value once. With `keeps_sharing`, columns that share their codes in every piece go on to share
    them, and may repeat values.
    """
    lengths, tables = zip(*((len(piece), dict(piece.columns)) for piece in pieces), strict=True)
    length, names = sum(lengths), list(tables[0])
    if len(tables) == 1:
        return Hits(tables[0], length)
    families = defaultdict[object, list[str]](list)
    for name in names:
        columns = (table[name] for table in tables)
        may_share = keeps_sharing and all(one.codes is not None and not one.is_constant for one in columns)
        families[tuple(id(table[name].codes) for table in tables) if may_share else name].append(name)

    def joined(family: list[str]) -> dict[str, Coded]:
        if len(family) == 1:
            return {family[0]: concat_columns([table.pop(family[0]) for table in tables])}
        return stack_columns([{name: table.pop(name) for name in family} for table in tables])

    slowest_first = sorted(families.values(), key=lambda family: tables[0][family[0]].dictionary_size, reverse=True)
    found = {name: column for some in side_by_side(joined, slowest_first, length) for name, column in some.items()}
    return Hits(found, length).select(names)
