"""Categorical columns: their distinct values, and work that is done once for each of those."""

from collections.abc import Callable, Sequence
from typing import cast

import polars as pl

from logkin.threads import side_by_side

FEW_VALUES = 10_000  # so few that two-byte codes leave ample room for those that later steps add
VALUES_AT_ONCE = 1 << 18


def new_categorical(codes: type[pl.DataType] = pl.UInt32) -> pl.Categorical:
    """A type with a mapping of its own, which is freed with its last column."""
    return pl.Categorical(pl.Categories.random(physical=codes))


def as_categorical(text: pl.Series) -> pl.Series:
    return text if isinstance(text.dtype, pl.Categorical) else text.cast(new_categorical())


def plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Categoricals as strings, which tie no mapping to the frame."""
    return frame.with_columns(pl.selectors.categorical().cast(pl.String))


def code_count(codes: pl.Series) -> int:
    """One more than the largest code."""
    return cast(int, codes.max()) + 1 if codes.count() else 0


def decoded(codes: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The categorical that has these codes."""
    return codes.cast(pl.Series(dtype=dtype).to_physical().dtype).cat.to(dtype)


def distinct(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Distinct values as a categorical that ends in a null, and each row's position among them.

    If they are few, some may be in no row.
    """
    text = as_categorical(text)
    codes = text.to_physical().cast(pl.UInt32)
    used = pl.int_range(count := code_count(codes), dtype=pl.UInt32, eager=True)
    if count > min(FEW_VALUES, len(codes)):  # the mapping may hold other rows' and other columns' values
        is_used = pl.zeros(count, pl.UInt8, eager=True).scatter(codes.drop_nulls(), 1) == 1
        if not is_used.all():
            used, codes = is_used.arg_true(), (is_used.cum_sum() - 1).gather(codes).alias(text.name)
    return decoded(used.extend_constant(None, 1).rechunk(), text.dtype).alias(text.name), codes.fill_null(len(used))


def recode(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Text in another mapping. A categorical's values are looked up once each, not once a row."""
    if text.dtype in (dtype, pl.String):
        return text.cast(dtype)
    values, places = distinct(text)
    return values.cast(dtype).gather(places)


def per_value(text: pl.Series, compute: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`compute(text)`, run once for each distinct value and for null. Text comes as a categorical."""
    return several_per_value(text, lambda values: [compute(values)])[0]


def several_per_value(text: pl.Series, compute: Callable[[pl.Series], Sequence[pl.Series]]) -> list[pl.Series]:
    """Like `per_value`, for several results."""
    entries, places = distinct(text := as_categorical(text))
    values = entries.cast(pl.String)
    starts = range(0, len(values), VALUES_AT_ONCE)
    pieces = side_by_side(lambda start: compute(values.slice(start, VALUES_AT_ONCE)), starts, len(values))

    def spread(results: pl.Series) -> pl.Series:
        if results.dtype == pl.String:
            changed = results.ne_missing(values).arg_true()
            if not len(changed):
                return text.alias(results.name)
            if len(values) > FEW_VALUES and len(changed) < 0.7 * len(values):
                # Most paths are their URLs. They keep their codes, since a new mapping takes long to build.
                codes = results.gather(changed).cast(entries.dtype).to_physical()
                results = decoded(entries.to_physical().scatter(changed, codes), entries.dtype).alias(results.name)
            else:
                results = results.cast(new_categorical(pl.UInt16 if results.count() < FEW_VALUES else pl.UInt32))
        return results.gather(places)

    return [spread(pl.concat(results, rechunk=True)) for results in zip(*pieces, strict=True)]
