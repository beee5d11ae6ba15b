"""One of several readers of a file that is open only once."""

import errno
import io
import os
from collections.abc import Callable
from typing import Any, BinaryIO, cast


def cursor(read_at: Callable[[int, Any], int], size: Callable[[], int]) -> BinaryIO:
    """A file with a position of its own. `read_at` fills a buffer from a position, and returns how far."""
    return cast(BinaryIO, io.BufferedReader(_Cursor(read_at, size)))


class _Cursor(io.RawIOBase):
    def __init__(self, read_at: Callable[[int, Any], int], size: Callable[[], int]) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        start = self._size() if whence == io.SEEK_END else {io.SEEK_SET: 0, io.SEEK_CUR: self._position}[whence]
        if start + offset < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = start + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = self._read_at(self._position, buffer)
        self._position += size
        return size
