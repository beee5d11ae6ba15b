"""Text columns as categoricals, which take four bytes a row and group fast."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import polars as pl

from logkin.engines import scratch
from logkin.engines.dataset import Tables
from logkin.engines.packing import Packed, unpack
from logkin.engines.scratch import size_of
from logkin.text import new_categorical

ENTRY_OVERHEAD = 48  # bytes that a mapping spends on each value beside its text


class Dictionaries:
    """A mapping for each column, shared by the frames of one partition. It only grows, so it must not outlive them."""

    def __init__(self) -> None:
        self._dtypes: dict[tuple[str, str], pl.Categorical] = {}
        self._entries: dict[tuple[str, str], int] = defaultdict(int)
        self.size = 0

    def _mapping(self, table: str, column: str) -> pl.Categorical:
        return self._dtypes.setdefault((table, column), new_categorical())

    def compact(self, tables: Mapping[str, pl.DataFrame | Packed]) -> Tables:
        """The same tables with their text in these mappings. Safe to call from many threads."""
        return {name: self._compact(name, frame) for name, frame in tables.items()}

    def _compact(self, table: str, frame: pl.DataFrame | Packed) -> pl.DataFrame:
        if isinstance(frame, Packed):
            frame = unpack(frame, partial(self._mapping, table))
        text = [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.String | pl.Categorical)]
        return frame.cast({name: self._mapping(table, name) for name in text})

    def account(self, tables: Tables) -> None:
        """Add compact tables to `size`, with the values that they brought into the mappings."""
        for table, frame in tables.items():
            self.size += size_of(frame.select(pl.selectors.categorical().to_physical(), ~pl.selectors.categorical()))
            for column in frame.select(pl.selectors.categorical()):
                known, codes = self._entries[table, column.name], column.to_physical()
                if (entries := int(codes.max() or 0) + 1) > known:  # type: ignore[arg-type]
                    length = column.filter(codes >= known).head(64).cast(pl.String).str.len_bytes().mean() or 0
                    self.size += int(min(entries - known, len(frame)) * (length + ENTRY_OVERHEAD))  # type: ignore[operator]
                    self._entries[table, column.name] = entries


def size_if_large(tables: Tables) -> int | None:
    """The size of an item that is compact already, and too large to be worth joining with others."""
    if any(pl.String in frame.dtypes for frame in tables.values()):
        return None
    if sum(map(len, tables.values())) * ENTRY_OVERHEAD < scratch.MEMORY // 4:
        return None
    own = Dictionaries()
    own.account(tables)
    return own.size


def concat_tables(items: list[Tables]) -> Tables:
    return {name: pl.concat([tables[name] for tables in items]) for name in items[0]}


def batches(items: Iterable[Tables]) -> Iterator[Tables]:
    """The items, compact, and joined while they fit in memory."""
    dictionaries, held = Dictionaries(), []
    for tables in items:
        if size_if_large(tables):
            yield tables
            continue
        held.append(dictionaries.compact(tables))
        dictionaries.account(held[-1])
        if dictionaries.size > scratch.MEMORY:
            yield concat_tables(held)
            dictionaries, held = Dictionaries(), []
    if held:
        yield concat_tables(held)
