"""What a job says while it runs. The library prints nothing: the command line listens here."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from logkin.base.errors import LogkinWarning

CONTROL_CHARACTER = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"

logger = logging.getLogger("logkin")
progress_listener: ContextVar[Callable[[int, int | None], None] | None] = ContextVar("progress", default=None)
_is_silent = ContextVar("is_silent", default=False)


def notice(message: str) -> None:
    """Say something that helps to read the result."""
    if not _is_silent.get():
        logger.info(message)


@contextmanager
def silence() -> Iterator[None]:
    """Turn off notices and progress, for work that the user did not ask about."""
    silent, unwatched = _is_silent.set(True), progress_listener.set(None)
    try:
        yield
    finally:
        _is_silent.reset(silent)
        progress_listener.reset(unwatched)


def status(message: str) -> None:
    """Say why nothing seems to happen. Only someone at a terminal needs to know."""
    logger.debug(message)


def warn(message: str) -> None:
    """Say that part of the input is missing from the result. The warning points at the caller's own code."""
    import inspect

    package = str(Path(__file__).parents[1])
    frame, level, outermost = inspect.currentframe(), 1, 1
    while frame:
        if frame.f_code.co_filename.startswith(package):
            outermost = level
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LogkinWarning, stacklevel=outermost + 1)


def say_now() -> None:
    """The command keeps messages for the end of a job. One that follows a log has no end."""
    for handler in logger.handlers:
        handler.flush()


def progress(done: int, total: int | None) -> None:
    """Say how much of the work is done, in any unit."""
    if listener := progress_listener.get():
        listener(done, total)


def inert(text: str) -> str:
    """Strangers' text with its control characters spelled out, so that a terminal only shows it."""
    return re.sub(CONTROL_CHARACTER, lambda match: ascii(match[0])[1:-1], text)


def excerpt(line: str, limit: int = 200) -> str:
    """The start of a line, fit to quote in a message."""
    return inert(line) if len(line) <= limit else inert(line[:limit]) + "…"


def plural(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
