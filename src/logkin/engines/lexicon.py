"""Mappings that stay in memory for a whole run, so that their columns go to disk and back as bare codes.

Building a mapping anew is the dearest part of reading a partition, and a value such as a popular path is in them all.
"""

from collections.abc import Collection

import polars as pl

from logkin import categories
from logkin.categories import code_count, new_categorical, recode
from logkin.threads import side_by_side

ENTRY_OVERHEAD = 72  # bytes that a mapping spends on each value beside its text


def entries_size(column: pl.Series, known: int) -> tuple[int, int]:
    """How many values a categorical's mapping has at least, and the bytes of those after the first `known`."""
    codes = column.to_physical()
    if (entries := code_count(codes)) <= known:
        return known, 0
    new = column.filter(codes >= known)
    sample = new.gather_every(len(new) // 64 + 1).cast(pl.String)
    length = sample.str.len_bytes().sum() / len(sample)
    return entries, int((entries - known) * (length + ENTRY_OVERHEAD))


def _has_few_values(text: pl.Series) -> bool:
    return code_count(text.to_physical()) <= categories.FEW_VALUES


class Lexicon:
    """Each column with few values has a mapping of its own. The others share one, as a path is often its route."""

    def __init__(self) -> None:
        self._large = new_categorical()
        self._entries = self._size = 0  # of the large one
        self._dtypes: dict[str, pl.Categorical] = {}
        self._anchors: dict[object, pl.Series] = {}  # an empty series keeps its mapping alive
        self._closed: set[object] = set()  # these take no more values, and so lack some of their columns'

    def adopt(self, frame: pl.DataFrame, wanted: Collection[str], room: int) -> pl.DataFrame:
        """The frame with its categoricals in these mappings: the small ones, and those `wanted` while they fit."""
        texts = frame.select(pl.selectors.categorical())
        for text in texts:
            is_small = _has_few_values(text)
            fitting = self._large if text.name in wanted and not is_small else new_categorical(pl.UInt16)
            dtype = self._dtypes.setdefault(text.name, fitting)
            self._anchors.setdefault(dtype, pl.Series(dtype=dtype))
            if self._size > room if dtype == self._large else not is_small:
                self._closed.add(dtype)
        open_texts = (text for text in texts if self._dtypes[text.name] not in self._closed)
        adopted = side_by_side(lambda text: recode(text, self._dtypes[text.name]), open_texts, len(frame))
        for text in adopted:
            if text.dtype == self._large:
                self._entries, size = entries_size(text, self._entries)
                self._size += size
            elif not _has_few_values(text):
                self._closed.add(text.dtype)
        return frame.with_columns(adopted)

    def complete(self, dtype: object) -> pl.Categorical | None:
        """The type, if it is one of these mappings and has taken every value of its columns."""
        is_complete = dtype in self._anchors and dtype not in self._closed
        return dtype if is_complete and isinstance(dtype, pl.Categorical) else None
