"""What the disks on servers share: their libraries, their errors, and reading in ranges."""

import errno
import io
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from threading import Thread
from typing import Any, TypeVar

from logkin.errors import LogkinError
from logkin.files.disks import Entry

T = TypeVar("T")

FIRST_ANSWER_SECONDS = 20
SMALLEST_FETCH, LARGEST_FETCH = 1 << 16, 16 << 20


def library_of(name: str, extra: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise LogkinError(
            f"{extra}:// needs the `{extra}` extra. In logkin's folder, run: pip install '.[{extra}]'"
        ) from None


@contextmanager
def as_os_errors() -> Iterator[None]:
    """The libraries raise errors of many classes, some with a Java stack trace for a message."""
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, "No such file or directory") from error
    except Exception as error:
        message = re.sub(r'^RPCError\("[\w.]*", "|(?s:(?:\n|\\n|"\)$).*)', "", str(error) or repr(error))
        raise OSError(errno.EIO, message.replace('\\"', '"').rstrip(".")) from error


def _promptly(ask: Callable[[], T], where: str) -> T:
    """Give up on a server that never answers, long before its client's own retries would."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(ask())
        except BaseException as error:
            answer.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        return answer.result(FIRST_ANSWER_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"{where} did not answer within {FIRST_ANSWER_SECONDS} seconds") from None


def entry_at(path: str, ask: Callable[[], Entry], server: str) -> Entry | None:
    """The entry under the path as the user wrote it, or None if there is none."""
    with suppress(FileNotFoundError), as_os_errors():
        return replace(_promptly(ask, server), path=path)
    return None


class RangeReader(io.RawIOBase):
    """A file that is fetched in ranges, which grow while it is read in order, and never pass its end."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size = fetch, size
        self._position, self._start, self._fetched = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        at, end = self._position, self._start + len(self._fetched)
        if at >= self._size:
            return 0
        if not self._start <= at < end:
            ahead = (
                min(2 * len(self._fetched), LARGEST_FETCH) if at == end and len(buffer) > io.DEFAULT_BUFFER_SIZE else 0
            )
            with as_os_errors():
                self._start, self._fetched = (
                    at,
                    self._fetch(at, min(max(len(buffer), ahead, SMALLEST_FETCH), self._size - at)),
                )
        data = memoryview(self._fetched)[at - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""
