"""Text columns as categoricals, which take four bytes a row and group fast, and frames joined into batches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from logkin.categories import new_categorical, recode
from logkin.engines import scratch
from logkin.engines.dataset import Tables
from logkin.engines.lexicon import Lexicon, entries_size
from logkin.engines.packing import Packed, unpack
from logkin.engines.scratch import size_of

BYTES_PER_BATCH_ROW = 400  # an item is a batch by itself once it has a row for each this many bytes of memory


class Dictionaries:
    """A mapping for each column, shared by the frames of one partition. It only grows, so it must not outlive them."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._dtypes: dict[str, pl.Categorical] = {}
        self._entries: dict[pl.DataType, int] = defaultdict(int)
        self.size = 0

    def _mapping(self, column: str, dtype: object) -> pl.Categorical:
        return self._dtypes.setdefault(column, self._lexicon.complete(dtype) or new_categorical())

    def compact(self, tables: Mapping[str, pl.DataFrame | Packed]) -> Tables:
        """The same tables with their text in these mappings. Safe to call from many threads."""
        return {name: self._compact(frame) for name, frame in tables.items()}

    def _compact(self, frame: pl.DataFrame | Packed) -> pl.DataFrame:
        if isinstance(frame, Packed):
            return unpack(frame, self._mapping)
        texts = (column for column in frame if isinstance(column.dtype, pl.String | pl.Categorical))
        return frame.with_columns(recode(text, self._mapping(text.name, text.dtype)) for text in texts)

    def account(self, tables: Tables) -> None:
        """Add compact tables to `size`, with the values that they brought into the mappings."""
        for frame in tables.values():
            self.size += size_of(frame)
            for column in frame.select(pl.selectors.categorical()):
                if not self._lexicon.complete(column.dtype):
                    self._entries[column.dtype], size = entries_size(column, self._entries[column.dtype])
                    self.size += size


def joined(items: list[Tables]) -> Tables:
    """The items as one, in which each column is contiguous. They are taken out of the list, and freed one by one."""
    columns = {name: pl.concat([tables[name] for tables in items]).get_columns() for name in items[0]}
    items.clear()
    return {name: pl.DataFrame([some.pop(0).rechunk() for _ in range(len(some))]) for name, some in columns.items()}


def _is_batch(tables: Tables) -> bool:
    """Whether an item is compact already, and too large to be worth joining with others."""
    has_strings = any(pl.String in frame.dtypes for frame in tables.values())
    return not has_strings and sum(map(len, tables.values())) > scratch.MEMORY // BYTES_PER_BATCH_ROW


class Batcher:
    """Joins items while they fit in memory."""

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self._lexicon = lexicon or Lexicon()
        self._dictionaries = Dictionaries(self._lexicon)
        self.has_overflowed = False  # there may be more than one batch. Known when the first one comes

    def compact(self, tables: Mapping[str, pl.DataFrame | Packed]) -> Tables:
        """A step for the workers, which spares `batches` that work."""
        return self._dictionaries.compact(tables)

    def batches(self, items: Iterable[Tables]) -> Iterator[Tables]:
        held: list[Tables] = []
        for tables in items:
            if self._dictionaries.size > scratch.MEMORY:
                self._dictionaries, self.has_overflowed = Dictionaries(self._lexicon), True
                yield joined(held)
            if _is_batch(tables):
                self.has_overflowed = True
                yield tables
            else:
                held.append(self.compact(tables))  # again, since the mappings may have changed
                self._dictionaries.account(held[-1])
            del tables  # or it would live while the next one is made
        self._dictionaries = Dictionaries(self._lexicon)
        if held:
            yield joined(held)
