"""Frames as bytes, for a disk or a network. A categorical travels as its distinct values and small numbers."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pickle import PickleBuffer
from typing import Any, SupportsIndex

import polars as pl

from logkin.categories import code_count, decoded, distinct, new_categorical, recode
from logkin.threads import side_by_side


@dataclass(frozen=True)
class Packed:
    rows: bytes  # with each column in the narrowest type that holds it
    dtypes: dict[str, pl.DataType]  # of the columns that were narrowed, or whose mapping stays in memory
    values: dict[str, bytes]  # of each other categorical
    entries: int  # how many values those have together

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """Lets a pickler hand the rows on without a copy."""
        rows = PickleBuffer(self.rows) if int(protocol) >= 5 else self.rows
        return Packed, (rows, self.dtypes, self.values, self.entries)


def _to_bytes(frame: pl.DataFrame) -> bytes:
    packed = io.BytesIO()
    frame.write_ipc(packed)  # lz4 would halve the size, but take four times as long
    return packed.getvalue()


def pack(frame: pl.DataFrame, lasting: Callable[[object], pl.Categorical | None] = lambda _: None) -> Packed:
    dtypes, values, entries = {}, {}, []

    def narrowed(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.Categorical) and not lasting(column.dtype):
            texts, column = distinct(column)
            values[column.name] = _to_bytes(texts.cast(pl.String).to_frame())
            entries.append(len(texts))
        elif isinstance(column.dtype, pl.Categorical) or column.dtype.is_numeric():
            dtypes[column.name], column = column.dtype, column.to_physical()
        else:
            return column
        if column.has_nulls() and not column.count():
            return pl.Series(column.name).clear(len(column))
        return column.shrink_dtype() if column.dtype.is_integer() else column

    return Packed(_to_bytes(pl.DataFrame(side_by_side(narrowed, frame, len(frame) // 4))), dtypes, values, sum(entries))


def unpack(packed: Packed, mapping: Callable[[str, object], pl.Categorical] | None = None) -> pl.DataFrame:
    """The frame again. `mapping` gives each categorical's type, from its name and the type that it has if any."""

    def restored(column: pl.Series) -> pl.Series:
        name, dtype = column.name, packed.dtypes.get(column.name)
        if name in packed.values:
            texts = pl.read_ipc(packed.values[name]).to_series()
            return texts.cast(mapping(name, None) if mapping else new_categorical()).rechunk().gather(column)
        if not isinstance(dtype, pl.Categorical):
            return column.cast(dtype) if dtype else column
        if column.dtype in (pl.UInt8, pl.UInt16):  # for few values, this is several times as fast
            texts = decoded(pl.int_range(code_count(column), eager=True), dtype).gather(column).alias(name)
        else:
            texts = decoded(column, dtype)
        return recode(texts, mapping(name, dtype)) if mapping else texts

    frame = pl.read_ipc(packed.rows)
    return pl.DataFrame(side_by_side(restored, frame, len(frame) // 4))
