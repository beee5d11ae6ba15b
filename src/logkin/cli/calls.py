"""Calling a job from the command line: its progress, notices, warnings and errors go to stderr."""

import logging
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from operator import attrgetter
from threading import Thread
from typing import Any

import click

import logkin
from logkin.base.errors import LogkinError, LogkinWarning, MissingInput, RowsFound, UsageError
from logkin.base.last_steps import take_last_steps
from logkin.base.notices import inert, logger, progress_listener, warn
from logkin.cli.usage_hints import with_likely_cause
from logkin.files.targets import abandon_drafts

QUIET_SECONDS = 1.0  # a shorter run shows no bar


class _Failure(click.ClickException):
    def __init__(self, error: BaseException | str, status: int = 1) -> None:
        super().__init__(_safe(str(error)))
        self.exit_code = status  # type: ignore[misc]


def _safe(message: str) -> str:
    return "\n".join(map(inert, message.split("\n")))


class _Messages(logging.Handler):
    """Messages wait until the results are out, so that they neither tear the bar nor scroll away."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.DEBUG:
            self.lines.append(record.getMessage())
        else:  # it says what is being waited for
            click.echo(record.getMessage(), err=True)

    def flush(self) -> None:
        while self.lines:
            click.echo(_safe(self.lines.pop(0)), err=True)

    def warn(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if isinstance(message, LogkinWarning):
            self.lines.append(f"Warning: {message}")


class _Bar:
    """A progress bar, which goes away before anything else is written to its terminal."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._stack = ExitStack()
        self._is_over = False
        self._update: Callable[..., None] | None = None

    def show(self, done: int, total: int | None) -> None:
        if done == total or self._is_over:
            self.close()
        elif self._update:
            self._update(completed=done, total=total)
        elif time.monotonic() - self._start > QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5)
            task = self._stack.enter_context(bar).add_task("Working", completed=done, total=total)
            self._update = lambda **figures: bar.update(task, **figures)

    def close(self) -> None:
        self._stack.close()
        self._is_over = True


@contextmanager
def running(*, is_quiet: bool = False) -> Iterator[None]:
    messages, bar = _Messages(), _Bar()
    logger.addHandler(messages)
    is_watched = sys.stderr.isatty() and not is_quiet
    logger.setLevel(logging.WARNING if is_quiet else logging.DEBUG if is_watched else logging.INFO)
    listening = progress_listener.set(bar.show if is_watched else None)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", LogkinWarning)
            warnings.showwarning = messages.warn
            yield
    except RowsFound:
        sys.exit(3)
    except LogkinError as error:
        raise _Failure(error, 2 if isinstance(error, UsageError) else 1) from None
    except MemoryError:
        raise _Failure("out of memory. Narrow the job, or run it with --spark.") from None
    except (KeyboardInterrupt, SystemExit) as stop:
        messages.lines.clear()
        abandon_drafts()
        sys.exit(stop.code if isinstance(stop, SystemExit) else 128 + signal.SIGINT)
    except BrokenPipeError:  # the reader has all that it wants, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        messages.lines.clear()
    finally:
        bar.close()
        progress_listener.reset(listening)
        logger.removeHandler(messages)
        messages.flush()


def _config_file(named: str | None) -> str | None:
    """The one that is named, else that of the current folder. Whoever put a file there cannot stop the user's work."""
    from logkin.options.config import NAME, Unnamed, distrust

    if named is not None or not os.path.exists(NAME):
        return named
    if doubt := distrust(NAME):
        warn(doubt)
    return None if doubt else Unnamed(NAME)


def call(job: str, *arguments: Any, quiet: bool = False, **options: Any) -> None:
    """Call a job of the API by name, with the options that were given.

    It runs in a thread, so that Ctrl-C takes effect even while it waits for a pipe or a server.
    """
    given = {name: value for name, value in options.items() if value is not None and value is not False and value != ()}
    failures: list[BaseException] = []

    def work() -> None:
        try:
            attrgetter(job)(logkin)(*arguments, **given)
        except BaseException as error:
            failures.append(error)

    with running(is_quiet=quiet):
        if "config" in options:
            given["config"] = _config_file(options["config"])
        worker = Thread(target=copy_context().run, args=[work], daemon=True)
        worker.start()
        try:
            while worker.is_alive():
                worker.join(0.1)
        except (KeyboardInterrupt, SystemExit):
            take_last_steps()
            raise
        if failures and isinstance(failures[0], MissingInput):
            raise with_likely_cause(failures[0], sys.argv[1:])
        if failures:
            raise failures[0]
