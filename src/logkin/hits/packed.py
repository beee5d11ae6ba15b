"""Columns that share their codes, as arrays that a pickler hands on without a copy."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.hits.arrays import constant_codes
from logkin.hits.coded import Coded
from logkin.kernels.declare import Bytes, Codes

SLICE_SIZE = 4 << 20  # bytes


@dataclass(frozen=True)
class Packed:
    arrays: dict[str, tuple[NDArray[Any], pl.DataType]]  # the dictionaries of plain numbers
    others: list[Bytes]  # slices of the other dictionaries, in Arrow's format
    distinct: frozenset[str]
    codes: Codes | None  # None if the columns have none, or are constant
    is_constant: bool

    def unpacked(self, length: int) -> dict[str, Coded]:
        codes = constant_codes(length) if self.is_constant else self.codes
        dictionaries = [pl.Series(name, array).cast(dtype) for name, (array, dtype) in self.arrays.items()]
        if self.others:
            slices = (pl.read_ipc_stream(one.tobytes()) for one in self.others)
            dictionaries += pl.concat(slices).rechunk().get_columns()
        return {values.name: Coded(values, codes, values.name in self.distinct) for values in dictionaries}


def pack(columns: Mapping[str, Coded]) -> Packed:
    first, arrays, others = next(iter(columns.values())), {}, []
    for name, column in columns.items():
        values = column.values
        if (values.dtype.is_numeric() or values.dtype == pl.Datetime) and not values.has_nulls():
            arrays[name] = values.to_physical().to_numpy(), values.dtype
        else:
            others.append(values.alias(name))
    distinct = frozenset(name for name, column in columns.items() if column.is_distinct)
    codes = None if first.is_constant else first.codes
    slices = [*map(_as_arrow, _slices(pl.DataFrame(others)))] if others else []
    return Packed(arrays, slices, distinct, codes, first.is_constant)


def _slices(frame: pl.DataFrame) -> list[pl.DataFrame]:
    """The frame in at least one slice. Polars takes about four times a frame's size to write it."""
    rows = SLICE_SIZE * len(frame) // max(int(frame.estimated_size()), 1) + 1
    return [*frame.iter_slices(rows)] or [frame]


def _as_arrow(dictionaries: pl.DataFrame) -> Bytes:
    """Unlike pickling the values, this frees the GIL. The oldest form of strings has no views to collect."""
    dictionaries.write_ipc_stream(file := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(file.getbuffer(), np.uint8)
