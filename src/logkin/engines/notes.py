"""Parting items from their notes."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
N = TypeVar("N")


def with_notes(use: Callable[[Iterator[T]], R], noted: Iterable[tuple[T, N]]) -> tuple[R, list[N]]:
    """What `use` makes of the items, and the notes of those that it takes. If it is lazy, they come as it goes."""
    notes: list[N] = []

    def item_of(pair: tuple[T, N]) -> T:
        notes.append(pair[1])
        return pair[0]

    return use(map(item_of, noted)), notes


def without_note(item: T) -> tuple[T, None]:
    return item, None


def beside_note(step: Callable[[T], R]) -> Callable[[tuple[T, N]], tuple[R, N]]:
    """A step that passes an item's note on."""
    return lambda noted: (step(noted[0]), noted[1])
