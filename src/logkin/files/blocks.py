"""A source as blocks of whole lines in UTF-8, whatever its compression and encoding."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal, cast

from logkin.base.errors import LogkinError, UsageError
from logkin.files.sources import Source, find_sources

BLOCK_SIZE = 24 << 20
SMALLEST_BLOCK_SIZE = 2 << 20  # with little memory
FIRST_BLOCK_SIZE = 8 << 10
PIECE_SIZE = 1 << 20
# Rotation by copytruncate can leave any number of NULs before a good line. No more than these are passed on, however
# the file is cut into blocks. A store's digests depend on that.
LONGEST_HOLE = bytes(8 << 10)
GZIP, LEAST_GZIP_RATIO = b"\x1f\x8b", 6
COMPRESSIONS: dict[tuple[bytes, ...], Literal["gz", "bz2", "xz", "zst"]] = {
    (GZIP,): "gz",
    tuple(b"BZh%d%s" % (level, start) for level in range(1, 10) for start in (b"1A", b"\x17r")): "bz2",
    (b"\xfd7zXZ\x00",): "xz",
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): "zst",
}


@dataclass(frozen=True)
class Stream:
    """An open source."""

    read: Callable[[int], bytes]  # the next bytes, decompressed and in UTF-8
    position: Callable[[], int]  # how many of the source's own bytes are behind us
    is_plain: bool  # the bytes are the file's own, so it can be read as ranges


class Shrunk(Exception):
    """A file ended before its size."""


class _Counted(io.RawIOBase):
    """A file that knows its position even if it is a pipe, and whose first bytes have been looked at."""

    def __init__(self, file: BinaryIO, position: int) -> None:
        self.file, self.position = file, position
        self.start = self.unread = file.read(6)
        if position:
            file.seek(position)
            self.unread = b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data, self.unread = self.unread + self.file.read(max(size - len(self.unread), 0)), b""
        data, self.unread = data[:size], data[size:]
        self.position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Turn a failure to read into an error that names the source."""
    try:
        yield
    except Shrunk:
        raise LogkinError(f"{source.name} shrank while it was being read. Run the command again.") from None
    except UnicodeError as error:
        raise LogkinError(f"{source.name} is not in the encoding given ({error}). Check --encoding.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise LogkinError(f"cannot read {source.name}: {error.strerror}.") from error
        # Each decompressor has an error class of its own.
        if isinstance(error, OSError | EOFError) or any(
            name in repr(type(error)) for name in ("zlib", "Isal", "zstd", "lzma", "tarfile", "zipfile")
        ):
            raise LogkinError(f"{source.name} is cut short or damaged: {error}. Copy it again.") from error
        raise


@contextmanager
def open_stream(source: Source, encoding: str = "utf-8", errors: str = "replace", start: int = 0) -> Iterator[Stream]:
    """Open a source. Compression is told by content. `errors` applies to encodings other than UTF-8.

    A plain file can be opened at a later `start`.
    """
    try:
        is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"unknown encoding '{encoding}'. Use a name such as utf-16, cp1252 or gbk.") from None
    with ExitStack() as stack:
        with reading(source):
            counted = _Counted(stack.enter_context(source.open()), start)
            file = cast(BinaryIO, counted)
            compression = next((name for magic, name in COMPRESSIONS.items() if counted.start.startswith(magic)), None)
            if compression:
                from xopen import xopen

                buffered = io.BufferedReader(counted, 1 << 16)
                file = stack.enter_context(xopen(buffered, "rb", threads=0, format=compression))
        text = None if is_utf8 else io.TextIOWrapper(file, encoding, errors, newline="")

        def read(size: int) -> bytes:
            with reading(source):
                return text.read(size).encode(errors="replace") if text else file.read(size)

        yield Stream(read, lambda: counted.position, is_utf8 and not compression and source.can_seek)


def gzip_text_size(source: Source) -> int | None:
    """About how much text a local gzip file holds. None for any other source."""
    if not (source.is_local_file and source.can_seek and source.size and source.size > 4):
        return None
    with reading(source), source.open() as file:
        if file.read(2) != GZIP:
            return None
        file.seek(source.size - 4)
        # The size that it states is too low for over 4 GiB, and for several files that were joined.
        return max(int.from_bytes(file.read(4), "little"), LEAST_GZIP_RATIO * source.size)


def block_size(buffer_size: int) -> int:
    """The bytes of a log that a thread parses at once."""
    return min(max(buffer_size // 4, SMALLEST_BLOCK_SIZE), BLOCK_SIZE)


def blocks(stream: Stream, line_limit: int, refuse_long: str | None = None, most: int | None = None) -> Iterator[bytes]:
    """Blocks of whole lines, without the byte-order mark. They start small, so that a look at the head is cheap,
    and grow to `BLOCK_SIZE`, or to `most`.

    Only the last block may lack its final newline. A line that passes `line_limit` is cut somewhere after it, so
    that it never fills the memory, or is an error if `refuse_long` gives the name of the source.
    """
    size = min(FIRST_BLOCK_SIZE, BLOCK_SIZE)
    data = stream.read(max(size, len(codecs.BOM_UTF8))).removeprefix(codecs.BOM_UTF8) or stream.read(size)
    yield from _whole_blocks(stream, data, line_limit, refuse_long, min(most or BLOCK_SIZE, BLOCK_SIZE))


def _whole_blocks(stream: Stream, data: bytes, line_limit: int, refuse_long: str | None, most: int) -> Iterator[bytes]:
    size = FIRST_BLOCK_SIZE
    partial: list[bytes] = []
    while data:
        if end := data.rfind(b"\n") + 1:
            yield _with_short_holes(b"".join([*partial, memoryview(data)[:end]]))
            partial = [data[end:]]
        elif refuse_long:
            partial.append(data)
            if sum(map(len, partial)) > line_limit:
                raise LogkinError(
                    f"{refuse_long} has a line longer than the limit of {line_limit >> 20} MiB. Break it into several."
                )
        else:
            partial = _extend(partial, data, line_limit)
        size = min(size * 16, most)
        data = stream.read(size)
    if any(partial):
        yield _with_short_holes(b"".join(partial))


def _extend(partial: list[bytes], more: bytes, line_limit: int) -> list[bytes]:
    """Add to an unfinished line, unless it is already too long."""
    line = _with_short_holes(b"".join(partial))
    return [line] if len(line) > line_limit + 1 else [line + more]


def _with_short_holes(data: bytes) -> bytes:
    if b"\0" not in data:
        return data
    return re.sub(b"\0+", lambda hole: hole[0][: len(LONGEST_HOLE)], data) if LONGEST_HOLE in data else data


@contextmanager
def opened_at(source: Source, position: int) -> Iterator[Stream]:
    """The position is one in the decompressed text."""
    with open_stream(source) as stream:
        start = position if stream.is_plain else 0
    with open_stream(source, start=start) as stream:
        while start < position and (skipped := stream.read(min(position - start, PIECE_SIZE))):
            start += len(skipped)
        yield stream


def text_from(source: Source, position: int) -> Iterator[bytes]:
    """A source's decompressed bytes from a position on, in pieces."""
    with opened_at(source, position) as stream:
        yield from iter(lambda: stream.read(PIECE_SIZE), b"")


def after_line(file: BinaryIO, at: int, end: int) -> int:
    """The place after the first newline from `at` on, or `end`."""
    file.seek(at)
    while at < end and (some := file.readline(min(end - at, 1 << 20))):
        at += len(some)
        if some.endswith(b"\n"):
            return at
    return end


def whole_lines(file: BinaryIO, start: int, end: int, size: int) -> tuple[int, int]:
    """Where the lines start and end that begin in a range of a plain file, leaving out a byte-order mark."""
    if start:
        start = after_line(file, start - 1, end)
        return start, start if start == end else after_line(file, end - 1, size)
    file.seek(0)
    return len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0, after_line(file, end - 1, size)


def read_lines(file: BinaryIO, start: int, end: int, line_limit: int) -> bytes:
    """The lines between two places. One that passes `line_limit` is cut somewhere after it."""
    file.seek(start)
    stream = Stream(lambda size: file.read(min(size, end - file.tell())), file.tell, is_plain=True)
    data = b"".join(_whole_blocks(stream, stream.read(line_limit), line_limit, None, line_limit))
    if file.tell() < end:
        raise Shrunk
    return data


def read_text(path: str) -> str:
    """All of a small file."""
    with ExitStack() as stack:
        streams = (stack.enter_context(open_stream(source)) for source in find_sources([path]))
        return "\n".join(b"".join(blocks(stream, BLOCK_SIZE, path)).decode(errors="replace") for stream in streams)
