"""Keyword arguments, sorted into the frozen option objects that the steps take."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from logkin.base.errors import UsageError

if TYPE_CHECKING:
    import polars as pl


class ArrowTable(Protocol):
    """A table of Polars, pandas or Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]
Logs: TypeAlias = "PathLike | ArrowTable | pl.LazyFrame | Iterable[PathLike | ArrowTable | pl.LazyFrame]"
Names: TypeAlias = str | Iterable[str]

T = TypeVar("T")


def listed(values: Any) -> tuple[str, ...]:
    """One value, none, or lists of them, as a flat tuple of strings."""
    if values is None:
        return ()
    if isinstance(values, str | os.PathLike) or not isinstance(values, Iterable):
        return (os.fsdecode(values) if isinstance(values, os.PathLike) else str(values),)
    return tuple(one for value in values for one in listed(value))


def with_polars_frames(value: Any) -> Any:
    """An input, or a list of them, with each table of pandas or Arrow as a Polars frame."""
    if isinstance(value, list | tuple) and any(map(_is_foreign_table, value)):
        return [*map(with_polars_frames, value)]
    if not _is_foreign_table(value):
        return value
    import polars as pl

    has_named_index = hasattr(value, "reset_index") and any(value.index.names)  # pandas often has the time there
    try:
        return pl.DataFrame(value.reset_index() if has_named_index else value)
    except (ImportError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UsageError(f"cannot read the {type(value).__name__} as a table: {error}") from None


def _is_foreign_table(value: object) -> bool:
    kind = type(value)
    return hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "columns") and not kind.__module__.startswith("polars")


def names(values: Names | None) -> list[str]:
    """Column or metric names from a list or from `a,b,c`, each once."""
    return list(dict.fromkeys(filter(None, (name.strip() for value in listed(values) for name in value.split(",")))))


def pick(kind: type[T], options: Mapping[str, Any]) -> T:
    """The options that belong to `kind`. None stands for the default, and a repeatable option may be one value."""
    chosen = {}
    for field in fields(kind):  # type: ignore[arg-type]
        if (value := options.get(field.name)) is not None:
            if field.default == ():
                value = listed(value)
            chosen[field.name] = os.fsdecode(value) if isinstance(value, os.PathLike) else value
    return kind(**chosen)
