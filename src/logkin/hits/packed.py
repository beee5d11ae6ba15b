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
from logkin.kernels.declare import Bytes


@dataclass(frozen=True)
class Packed:
    dictionaries: Bytes  # in Arrow's format
    distinct: frozenset[str]
    codes: NDArray[Any] | None  # in the fewest bytes. None if the columns have none, or are constant
    is_constant: bool

    def unpacked(self, length: int) -> dict[str, Coded]:
        codes = None if self.codes is None else self.codes.astype(np.uint32)
        codes = constant_codes(length) if self.is_constant else codes
        dictionaries = pl.read_ipc_stream(self.dictionaries.tobytes()).rechunk()
        return {values.name: Coded(values, codes, values.name in self.distinct) for values in dictionaries}


def pack(columns: Mapping[str, Coded]) -> Packed:
    first, file = next(iter(columns.values())), io.BytesIO()
    # Unlike pickling the values, this frees the GIL. The oldest form of strings has no views to collect.
    frame = pl.DataFrame([column.values.alias(name) for name, column in columns.items()])
    frame.write_ipc_stream(file, compat_level=pl.CompatLevel.oldest())
    has_codes = first.codes is not None and not first.is_constant
    codes = first.places.astype(np.min_scalar_type(len(first.values))) if has_codes else None
    distinct = frozenset(name for name, column in columns.items() if column.is_distinct)
    return Packed(np.frombuffer(file.getbuffer(), np.uint8), distinct, codes, first.is_constant)
