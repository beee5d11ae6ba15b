"""A source as blocks of whole lines in UTF-8, whatever its compression and encoding."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Literal, cast

from logkin.errors import LogkinError, UsageError
from logkin.files.sources import Source, find_sources
from logkin.files.spool import Spool

BLOCK_SIZE = 24 << 20
FIRST_BLOCK_SIZE = 8 << 10
COMPRESSIONS: dict[tuple[bytes, ...], Literal["gz", "bz2", "xz", "zst"]] = {
    (b"\x1f\x8b",): "gz",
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


class _Counted(io.RawIOBase):
    """A file that knows its position even if it is a pipe, and whose first bytes have been looked at."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.position = file, 0
        self.start = self.unread = file.read(6)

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
    except UnicodeError as error:
        raise LogkinError(f"{source.name} is not in the encoding given ({error}). Check --encoding.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise LogkinError(f"cannot read {source.name}: {error.strerror}.") from error
        # Each decompressor has an error class of its own.
        if isinstance(error, OSError | EOFError) or any(
            name in repr(type(error)) for name in ("zlib", "Isal", "zstd", "lzma")
        ):
            raise LogkinError(f"{source.name} is cut short or damaged: {error}. Copy it again.") from error
        raise


@contextmanager
def open_stream(source: Source, encoding: str = "utf-8", errors: str = "replace") -> Iterator[Stream]:
    """Open a source. Compression is told by content. `errors` applies to encodings other than UTF-8."""
    try:
        is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"unknown encoding '{encoding}'. Use a name such as utf-16, cp1252 or gbk.") from None
    with ExitStack() as stack:
        with reading(source):
            counted = _Counted(stack.enter_context(source.open()))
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

        yield Stream(read, lambda: counted.position, is_utf8 and not compression and source.size is not None)


def spooled(source: Source, stack: ExitStack) -> Source:
    """The source, such that even a pipe can be opened again until the stack closes."""
    if source.size is not None:
        return source
    with reading(source):
        return replace(source, spool=stack.enter_context(closing(Spool(stack.enter_context(source.open())))))


def blocks(stream: Stream, line_limit: int, refuse_long: str | None = None, most: int | None = None) -> Iterator[bytes]:
    """Blocks of whole lines, without the byte-order mark. They start small, so that a look at the head is cheap,
    and grow to `BLOCK_SIZE`, or to `most`.

    Only the last block may lack its final newline. A line that passes `line_limit` is cut somewhere after it, so
    that it never fills the memory, or is an error if `refuse_long` gives the name of the source.
    """
    size = min(FIRST_BLOCK_SIZE, BLOCK_SIZE)
    data = stream.read(max(size, len(codecs.BOM_UTF8))).removeprefix(codecs.BOM_UTF8) or stream.read(size)
    partial: list[bytes] = []
    while data:
        if end := data.rfind(b"\n") + 1:
            yield b"".join([*partial, memoryview(data)[:end]])
            partial = [data[end:]]
        elif refuse_long:
            partial.append(data)
            if sum(map(len, partial)) > line_limit:
                raise LogkinError(f"{refuse_long} has a line longer than the limit of {line_limit >> 20} MiB.")
        else:
            partial = _extend(partial, data, line_limit)
        size = min(size * 16, most or BLOCK_SIZE, BLOCK_SIZE)
        data = stream.read(size)
    if any(partial):
        yield b"".join(partial)


def _extend(partial: list[bytes], more: bytes, line_limit: int) -> list[bytes]:
    """Add to an unfinished line, unless it is already too long."""
    line = b"".join(partial)
    if len(line) > line_limit + 1:
        return [line]
    line += more
    # Rotation by copytruncate can leave any number of NULs before a good line. One of them is evidence enough.
    return [b"\0" + line.lstrip(b"\0") if line.startswith(b"\0") else line]


def read_range(source: Source, start: int, end: int, line_limit: int) -> bytes:
    """The whole lines of a plain file that begin at or after `start` and before `end`."""
    assert source.size is not None
    with reading(source), source.open() as file:
        if start:
            file.seek(start - 1)
            start += len(file.readline(end - start + 1)) - 1
        if start >= end:
            return b""
        # Finding the end first lets one read return the block, with no copy to trim it.
        file.seek(end - 1)
        last = file.readline(min(line_limit, source.size - end + 1))
        file.seek(start)
        data = file.read(end - 1 + len(last) - start)
        if len(data) < end - start:
            raise LogkinError(f"{source.name} shrank while it was being read. Run the command again.")
        if not data.endswith(b"\n"):
            cut = data.rfind(b"\n") + 1
            partial = _extend([], data[cut:], line_limit)
            while len(partial[0]) <= line_limit + 1 and not partial[0].endswith(b"\n"):
                if not (more := file.readline(min(line_limit, source.size - file.tell()))):
                    break
                partial = _extend(partial, more, line_limit)
            data = data[:cut] + partial[0]
    return data if start else data.removeprefix(codecs.BOM_UTF8)


def read_text(path: str) -> str:
    """All of a small file."""
    with ExitStack() as stack:
        streams = (stack.enter_context(open_stream(source)) for source in find_sources([path]))
        return "\n".join(b"".join(blocks(stream, BLOCK_SIZE, path)).decode(errors="replace") for stream in streams)
