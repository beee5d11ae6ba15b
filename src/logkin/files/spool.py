"""A pipe that can be read more than once."""

import io
import tempfile
from threading import Lock
from typing import Any, BinaryIO

from logkin.engines.scratch import temporary_disk
from logkin.files.cursor import cursor

CHUNK = 1 << 20


class Spool:
    """What has been read of a pipe stays in a file without a name."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self._lock, self._has_ended = pipe, Lock(), False
        with temporary_disk():
            self._file = tempfile.TemporaryFile(prefix="logkin-")  # noqa: SIM115

    def open(self) -> BinaryIO:
        return cursor(self._read_at, self.fill)

    def fill(self) -> int:
        """Read the pipe to its end. Returns its size."""
        with self._lock:
            while self._keep_more():
                pass
            return self._file.tell()

    def _keep_more(self) -> bool:
        data = b"" if self._has_ended else self._pipe.read(CHUNK)
        self._has_ended = not data  # a terminal would be read again
        with temporary_disk():
            self._file.seek(0, io.SEEK_END)
            self._file.write(data)
            self._file.flush()
        return bool(data)

    def _read_at(self, position: int, buffer: Any) -> int:
        with self._lock:
            while position >= self._file.seek(0, io.SEEK_END) and self._keep_more():
                pass
            self._file.seek(position)
            return self._file.readinto(buffer)

    def close(self) -> None:
        with temporary_disk():
            self._file.close()
