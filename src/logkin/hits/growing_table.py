"""Hits that take new rows, and new values for old rows. Codes are written in place, and no old text is coded again."""

import numpy as np
import polars as pl

from logkin.base.text import with_own_text
from logkin.base.threads import side_by_side
from logkin.hits.arrays import constant_codes, gather, places_among
from logkin.hits.coded import Coded
from logkin.hits.groups import group
from logkin.hits.table import Hits
from logkin.kernels.declare import Codes

PLACE = "_place in the dictionary"


class _Family:
    """Columns that share their codes. Their dictionaries are the columns of one frame."""

    def __init__(self, hits: Hits) -> None:
        self._values = pl.DataFrame([column.values.alias(name) for name, column in hits.columns.items()])
        self._distinct = {name for name, column in hits.columns.items() if column.is_distinct}
        self._codes = next(iter(hits.columns.values())).places
        self._hashes: pl.Series | None = None
        self._is_own = False  # another table may share the codes, so they are copied before they are written to

    def columns(self, length: int) -> dict[str, Coded]:
        codes = self._codes[:length] if len(self._values) > 1 else constant_codes(length)
        return {values.name: Coded(values, codes, values.name in self._distinct) for values in self._values}

    def put(self, rows: Codes, hits: Hits, length: int) -> None:
        hits = hits.select(self._values.columns)
        groups = group(hits.columns.values(), len(hits))
        places = self._places(hits.take(groups.examples).frame().cast(self._values.schema))
        if len(self._values) == 1:
            return
        if not self._is_own or length > len(self._codes):
            old, self._codes, self._is_own = self._codes, np.zeros(2 * length, np.uint32), True
            self._codes[: len(old)] = old
        self._codes[rows] = gather(places, gather(places_among(groups.used, groups.size), groups.keys))

    def _places(self, wanted: pl.DataFrame) -> Codes:
        """The codes of rows that all differ. Those that the dictionary lacks are added to it."""
        if self._hashes is None:
            self._hashes = self._values.hash_rows()
        hashes, names = wanted.hash_rows(), wanted.columns
        near = self._hashes.is_in(hashes.implode()).arg_true()
        known = self._values[near].with_columns(near.alias(PLACE)).unique(names)
        places = wanted.join(known, on=names, how="left", nulls_equal=True, maintain_order="left")[PLACE]
        if len(missing := places.is_null().arg_true()):
            places = places.scatter(missing, pl.int_range(len(missing), eager=True) + len(self._values))
            self._extend(wanted[missing])
            self._hashes = pl.concat([self._hashes, hashes.gather(missing)], rechunk=True)
        return places.to_numpy()

    def _extend(self, new: pl.DataFrame) -> None:
        """A column stays distinct only while the others depend on it alone."""

        def repeats(name: str) -> bool:
            is_known = self._values[name].is_in(new[name].implode(), nulls_equal=True)
            return new[name].n_unique() < len(new) or is_known.any()

        if new.width > 1:
            self._distinct = {name for name in self._distinct if not repeats(name)}
        self._values = pl.concat([self._values, with_own_text(new)], rechunk=True)


class _Plain:
    """A column with a value for each row. Polars cannot extend one in place, so it is copied."""

    def __init__(self, name: str, values: pl.Series) -> None:
        self._name, self._values = name, values

    def columns(self, _: int) -> dict[str, Coded]:
        return {self._name: Coded(self._values)}

    def put(self, rows: Codes, hits: Hits, length: int) -> None:
        values, old = hits[self._name].series(), len(rows) - (length - len(self._values))
        longer = pl.concat([self._values, values.slice(old)], rechunk=True)
        is_same = self._values.gather(rows[:old]).equals(values.head(old))
        self._values = longer if is_same else longer.scatter(rows[:old], values.head(old))


class GrowingTable:
    """A table that it gave out before a `put` must not be read after it."""

    def __init__(self, hits: Hits) -> None:
        self.hits = hits
        self._parts = [
            _Plain(names[0], hits[names[0]].values) if hits[names[0]].codes is None else _Family(hits.select(names))
            for names in hits.sharing()
        ]

    def put(self, rows: Codes, hits: Hits) -> None:
        """`rows` rise. Those past the end follow on from it, without a hole."""
        length = max(len(self.hits), int(rows[-1]) + 1)
        side_by_side(lambda part: part.put(rows, hits, length), self._parts, length)
        self.hits = Hits({name: one for part in self._parts for name, one in part.columns(length).items()}, length)

    def append(self, hits: Hits) -> Codes:
        """Returns their rows."""
        rows = np.arange(len(self.hits), len(self.hits) + len(hits), dtype=np.uint32)
        self.put(rows, hits)
        return rows
