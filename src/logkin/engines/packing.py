"""Frames as bytes, for a disk or a network. A categorical travels as its distinct values and small numbers."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from logkin.text import new_categorical, values_of
from logkin.threads import side_by_side


@dataclass(frozen=True)
class Packed:
    rows: bytes
    values: dict[str, bytes]  # of each categorical column


def _to_bytes(frame: pl.DataFrame) -> bytes:
    packed = io.BytesIO()
    frame.write_ipc(packed)  # lz4 would halve the size, but take four times as long
    return packed.getvalue()


def pack(frame: pl.DataFrame) -> Packed:
    def numbered(column: pl.Series) -> tuple[pl.Series, bytes]:
        codes = column.to_physical()
        count = int(codes.max() or 0) + 1  # type: ignore[arg-type]
        is_used = pl.zeros(count, pl.UInt8, eager=True).scatter(codes.drop_nulls(), 1) == 1
        values = values_of(is_used.arg_true(), column)
        return (is_used.cum_sum() - 1).gather(codes).alias(column.name), _to_bytes(values.to_frame())

    columns = side_by_side(numbered, frame.select(pl.selectors.categorical()), len(frame) // 4)
    return Packed(
        _to_bytes(frame.with_columns(one for one, _ in columns)), {one.name: values for one, values in columns}
    )


def unpack(packed: Packed, mapping: Callable[[str], pl.Categorical] = lambda _: new_categorical()) -> pl.DataFrame:
    """The frame again, with each categorical in the mapping that is given for its name."""
    frame = pl.read_ipc(packed.rows)

    def column(name: str) -> pl.Series:
        values = pl.read_ipc(packed.values[name]).to_series().cast(mapping(name))
        return values.rechunk().gather(frame[name]).alias(name)

    return frame.with_columns(side_by_side(column, packed.values, len(frame) // 4))
