"""What a job must still do when it is stopped. The command stops it from another thread, where no `finally` runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_STEPS: list[Callable[[], None]] = []


@contextmanager
def at_last(step: Callable[[], None]) -> Iterator[None]:
    _STEPS.append(step)
    try:
        yield
    finally:
        _STEPS.remove(step)
        step()


def take_last_steps() -> None:
    for step in list(_STEPS):
        step()
