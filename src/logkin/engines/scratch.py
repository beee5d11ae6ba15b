"""Temporary files for what does not fit in memory: private to the user, and removed when the run ends."""

import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import IO, Any, TypeVar

from logkin.base.errors import LogkinError

T = TypeVar("T")

ALIGNMENT = 64  # of arrays, in bytes
WORTH_MAPPING = 4 << 20  # a smaller value is copied, since each mapping keeps a file open
PICKLE_PROTOCOL = 5  # the first that pickles an array without an extra copy


class Scratch:
    """One file without a name, so that not even `kill -9` leaves it behind."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = Lock()

    def put(self, value: T) -> Callable[[], T]:
        """Put a value on disk. Returns the function that reads it back, with its arrays mapped and not copied."""
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, PICKLE_PROTOCOL, buffer_callback=buffers.append)
        parts = [memoryview(pickled), *(one.raw() for one in buffers)]
        with self._lock, temporary_disk():
            self._file = self._file or tempfile.TemporaryFile(prefix="logkin-")  # noqa: SIM115
            start, spans = self._pad(self._file, mmap.ALLOCATIONGRANULARITY), []
            for part in parts:
                at = self._pad(self._file, ALIGNMENT) - start
                spans.append(slice(at, at + self._file.write(part)))
            self._file.flush()
        return partial(self._get, start, spans)

    @staticmethod
    def _pad(file: IO[bytes], unit: int) -> int:
        file.write(bytes(-file.tell() % unit))
        return file.tell()

    def _get(self, start: int, spans: list[slice]) -> Any:
        assert self._file
        mapped = mmap.mmap(self._file.fileno(), spans[-1].stop, access=mmap.ACCESS_COPY, offset=start)
        view = memoryview(mapped if len(mapped) > WORTH_MAPPING else bytearray(mapped))
        return pickle.loads(view[spans[0]], buffers=[view[span] for span in spans[1:]])

    def close(self) -> None:
        if self._file:
            with temporary_disk():
                self._file.close()


@contextmanager
def temporary_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LogkinError(
            f"cannot write temporary files in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Free some space there, or set TMPDIR to a larger disk."
        ) from error
