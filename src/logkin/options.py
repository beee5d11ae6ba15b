"""Keyword arguments, sorted into the frozen option objects that the steps take."""

import os
from collections.abc import Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from logkin.errors import check_names

if TYPE_CHECKING:
    import polars as pl

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]
Logs: TypeAlias = "PathLike | pl.DataFrame | pl.LazyFrame | Iterable[PathLike | pl.DataFrame | pl.LazyFrame]"
Names: TypeAlias = str | Iterable[str]

T = TypeVar("T")


def listed(values: Any) -> tuple[str, ...]:
    """One value, none, or lists of them, as a flat tuple of strings."""
    if values is None:
        return ()
    if isinstance(values, str | os.PathLike) or not isinstance(values, Iterable):
        return (os.fsdecode(values) if isinstance(values, os.PathLike) else str(values),)
    return tuple(one for value in values for one in listed(value))


def names(values: Names | None) -> list[str]:
    """Column or metric names from a list or from `a,b,c`, each once."""
    return list(dict.fromkeys(filter(None, (name.strip() for value in listed(values) for name in value.split(",")))))


def check_options(options: dict[str, Any], *kinds: Any) -> None:
    """Refuse a keyword that none of these option classes has."""
    check_names("option", options, [field.name for kind in kinds for field in fields(kind)])


def pick(kind: type[T], options: dict[str, Any]) -> T:
    """The options that belong to `kind`. None stands for the default, and a repeatable option may be one value."""
    chosen = {}
    for field in fields(kind):  # type: ignore[arg-type]
        if (value := options.get(field.name)) is not None:
            if field.default == ():
                value = listed(value)
            chosen[field.name] = os.fsdecode(value) if isinstance(value, os.PathLike) else value
    return kind(**chosen)
