"""Temporary files for what does not fit in memory: private to the user, and removed when the run ends."""

import io
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import IO, Any, TypeVar

import polars as pl

from logkin.engines.dataset import Tables
from logkin.engines.lexicon import Lexicon
from logkin.engines.packing import Packed, pack, unpack
from logkin.errors import LogkinError

T = TypeVar("T")

# How many bytes of rows one stage may hold. Work on them takes about as much again.
MEMORY = 340 << 20
LEXICON_SHARE = 1.5  # the mappings that last for the whole run may take this many times as much


def size_of(frame: pl.DataFrame) -> int:
    """Bytes in memory, without mappings. Polars' estimate leaves out the 16 that each string has beside its text."""
    codes = frame.with_columns(pl.selectors.categorical().to_physical())
    return int(codes.estimated_size()) + 16 * len(frame) * frame.dtypes.count(pl.String())


class Scratch:
    """One file without a name, so that not even `kill -9` leaves it behind."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = Lock()
        self.lexicon = Lexicon()

    def pack(self, frame: pl.DataFrame) -> Packed:
        return pack(frame, self.lexicon.complete)

    def put(self, value: T) -> Callable[[], T]:
        """Put a value on disk. Returns the function that reads it back."""
        buffers: list[pickle.PickleBuffer] = []
        parts = [memoryview(pickle.dumps(value, 5, buffer_callback=buffers.append)), *(one.raw() for one in buffers)]
        with self._lock, temporary_disk():
            self._file = self._file or tempfile.TemporaryFile(prefix="logkin-")  # noqa: SIM115
            start = self._file.seek(0, io.SEEK_END)
            self._file.writelines(parts)
            self._file.flush()
        return partial(self._get, start, [*map(len, parts)])

    def _get(self, start: int, sizes: list[int]) -> Any:
        assert self._file
        with self._lock:
            self._file.seek(start)
            data, *buffers = map(self._file.read, sizes)
        return pickle.loads(data, buffers=buffers)

    def save(self, frame: pl.DataFrame) -> Callable[[], pl.DataFrame]:
        """Like `put`, for a frame."""
        get = self.put(self.pack(frame))
        return lambda: unpack(get())

    def keep(self, items: Iterable[Tables]) -> list[Callable[[], Tables]]:
        """For each item a function that returns it: from memory while there is room, then from disk."""
        kept: list[Callable[[], Tables]] = []
        held = 0
        for tables in items:
            held += sum(map(size_of, tables.values()))
            if held <= MEMORY // 2:  # their mappings are not counted
                kept.append(tables.copy)
            else:
                kept.append(partial(_load_all, {name: self.save(frame) for name, frame in tables.items()}))
            del tables  # or it would live while the next one is made
        return kept

    def close(self) -> None:
        if self._file:
            with temporary_disk():
                self._file.close()


def _load_all(saved: dict[str, Callable[[], pl.DataFrame]]) -> Tables:
    return {name: load() for name, load in saved.items()}


@contextmanager
def temporary_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LogkinError(
            f"cannot write temporary files in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Free some space there, or set TMPDIR to a larger disk."
        ) from error
