"""What kind of file a source is, by its first bytes, and its bytes for readers that jump about."""

import io
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from secrets import token_hex
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, cast

from logkin.base.lazy import lazy
from logkin.files.blocks import open_stream, reading
from logkin.files.cursor import cursor
from logkin.files.sources import Source
from logkin.files.spool import Spool

if TYPE_CHECKING:
    from zipfile import ZipFile

Kind = Literal["text", "tar", "zip", "parquet"]

TAR_BLOCK = 512
KEPT_IN_WORKER = 4
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")  # a member, an empty archive, a split one


class _Replayed(io.RawIOBase):
    """A pipe whose start can be read a second time."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self._start, self._is_first_time = pipe, io.BytesIO(), True

    def rewind(self) -> None:
        self._start.seek(0)
        self._is_first_time = False

    def read(self, size: int = -1) -> bytes:
        again = self._start.read(size)
        more = self._pipe.read(size - len(again))
        if self._is_first_time:
            self._start.write(more)
        return again + more


def told_apart(source: Source, stack: ExitStack) -> tuple[Source, Kind]:
    """A source's kind, whatever its compression. The source that comes back is still at its start, even as a pipe."""
    if not source.is_read_once:
        return source, kind_of(source)
    with reading(source):
        pipe = _Replayed(stack.enter_context(source.open()))
    source = replace(source, pipe=cast(BinaryIO, pipe))
    kind = kind_of(source)
    pipe.rewind()
    return source, kind


def kind_of(source: Source) -> Kind:
    with open_stream(source) as stream:
        start = stream.read(TAR_BLOCK)
    if b"\0" not in start:
        return "text"
    if _is_tar_header(start):
        return "tar"
    if start.startswith(ZIP_STARTS):
        return "zip"
    return "parquet" if start.startswith(b"PAR1") else "text"


def _is_tar_header(block: bytes) -> bool:
    """Whether a block has a tar header's checksum. The oldest tars have no magic number."""
    import tarfile

    try:
        tarfile.TarInfo.frombuf(block, "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


class Contents:
    """A source's bytes, decompressed, in any order. Unless it is a plain file, they pass through a spool once."""

    def __init__(self, source: Source, stack: ExitStack) -> None:
        self.source, self.stack = source, stack
        self._token = token_hex(8)  # tells this run's file from an earlier one of that name
        self._spool: Spool | None = None
        with ExitStack() as opened:
            stream = opened.enter_context(open_stream(source))
            self.is_plain = stream.is_plain
            if not stream.is_plain:
                stack.enter_context(opened.pop_all())
                self._spool = stack.enter_context(closing(Spool(cast(BinaryIO, stream))))

    def open(self) -> AbstractContextManager[BinaryIO]:
        return self._spool.open() if self._spool else self.source.open()

    @lazy
    def zip(self) -> "ZipFile":
        """The open zip archive. All members share it, since to open it is to read its whole list of them."""
        from zipfile import ZipFile

        source = self.source
        if self.is_plain and source.is_local_file:  # a folder may have more archives than can be open at once
            return ZipFile(cursor(self._read_at, lambda: source.size or 0))
        return ZipFile(self.stack.enter_context(self.open()))

    def _read_at(self, position: int, buffer: Any) -> int:
        with self.open() as file:
            file.seek(position)
            data = file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Elsewhere, (self.source, self.is_plain, self._token)


class _Elsewhere:
    """`Contents` in a worker. It is opened when it is first read, and then serves the worker's later tasks too."""

    def __init__(self, source: Source, is_plain: bool, token: str) -> None:
        self.source, self.is_plain, self._token = source, is_plain, token

    def open(self) -> AbstractContextManager[BinaryIO]:
        return self._contents().open()

    @property
    def zip(self) -> "ZipFile":
        return self._contents().zip

    def _contents(self) -> Contents:
        contents = _IN_WORKER.pop(self._token, None) or Contents(self.source, ExitStack())
        _IN_WORKER[self._token] = contents
        if len(_IN_WORKER) > KEPT_IN_WORKER:
            del _IN_WORKER[next(iter(_IN_WORKER))]  # its files close when its last reader lets go
        return contents


_IN_WORKER: dict[str, Contents] = {}  # the one that was used last comes last
