"""A step with its listener, as both engines hold them."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

Step: TypeAlias = tuple[Callable[[Any], Any], Callable[[Any], None] | None]


def run_steps(steps: Iterable[tuple[Callable[[Any], Any], Any]], item: Any) -> tuple[Any, list[tuple[int, Any]]]:
    """An item after all steps, and the notes that they made, each with its step's position."""
    notes = []
    for position, (step, is_noting) in enumerate(steps):
        item = step(item)
        if is_noting:
            item, note = item
            notes.append((position, note))
    return item, notes
