"""Files, folders, globs, URLs and `-`, as a list of sources."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, Protocol

from logkin.base.errors import LogkinError, MissingInput, UsageError
from logkin.files.cursor import cursor
from logkin.files.disks import absolute, disk_of, identity_of, is_url
from logkin.files.entries import Entry, is_hidden, walk
from logkin.files.spool import Spool

STDIN = "-"


class Member(Protocol):
    """Where a file lies in an archive."""

    @property
    def archive(self) -> "Source": ...
    @property
    def can_seek(self) -> bool: ...
    def open(self) -> AbstractContextManager[BinaryIO]: ...


@dataclass(frozen=True)
class Source:
    path: str
    size: int | None  # None for a pipe, which can be read only once
    named: bool  # given by its own name, not found in a folder or by a glob
    location: str  # the path, for a process in another folder
    identity: object = None  # of the file that had this name when it was found
    spool: Spool | None = None  # lets a pipe be read again
    descriptor: int | None = None  # of a file that stays open, whatever becomes of its name
    pipe: BinaryIO | None = None  # one that has been opened
    member: Member | None = None  # `location` is then that of the archive
    is_bounded: bool = False  # the open file ends at `size` for its readers, whatever it holds beyond

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process, perhaps on another machine, has only the name."""
        return partial(Source, member=self.member), (self.path, self.size, self.named, self.location)

    @property
    def origin(self) -> "Source":
        """The file or the pipe that holds it."""
        return self.member.archive.origin if self.member else self

    @property
    def can_seek(self) -> bool:
        return self.member.can_seek if self.member else self.size is not None

    @property
    def is_read_once(self) -> bool:
        return self.size is None and not self.spool

    @property
    def is_local_file(self) -> bool:
        return self.origin.size is not None and not is_url(self.location)

    @property
    def name(self) -> str:
        return "stdin" if self.path == STDIN else self.path.encode(errors="replace").decode()

    @property
    def full_name(self) -> str:
        """The name with all its folders."""
        return self.name if self.path == STDIN else absolute(self.name)

    def open(self) -> AbstractContextManager[BinaryIO]:
        if self.spool:
            return self.spool.open()
        if self.member:
            return self.member.open()
        if self.pipe:
            return nullcontext(self.pipe)
        if self.descriptor is not None:
            return _cursor_of(self.descriptor, self.size if self.is_bounded else None)
        if self.path == STDIN:
            return nullcontext(sys.stdin.buffer)
        file = disk_of(self.location).read(self.location)
        if (
            self.identity
            and self.is_local_file
            and identity_of(os.fstat(file.fileno()), self.location) != self.identity
        ):
            file.close()
            raise LogkinError(f"{self.name} was replaced while it was being read. Run the command again.")
        return file


def _cursor_of(descriptor: int, end: int | None) -> BinaryIO:
    def read_at(position: int, buffer: Any) -> int:
        room = None if end is None else max(end - position, 0)
        return os.preadv(descriptor, [memoryview(buffer)[:room]], position)

    return cursor(read_at, lambda: os.fstat(descriptor).st_size if end is None else end)


def find_sources(paths: Iterable[str]) -> list[Source]:
    """The files that these paths name, in their order. A file that is named twice is listed once."""
    found: dict[object, Source] = {}
    for path in paths:
        if path == STDIN:
            found[STDIN] = Source(STDIN, None, named=True, location=STDIN)
            continue
        try:
            entries = _entries(path)
        except OSError as error:
            raise LogkinError(f"cannot read {error.filename or path}: {error.strerror or error}.") from error
        for entry in entries:
            if entry.identity not in found or entry.path == path:
                found[entry.identity] = Source(
                    entry.path, entry.size, entry.path == path, absolute(entry.path), entry.identity
                )
    if not found:
        raise UsageError("no input was given. Name a file, a folder, a glob, or - for standard input.")
    return list(found.values())


def _entries(path: str) -> list[Entry]:
    disk = disk_of(path)
    if entry := disk.entry(path):
        if not entry.is_folder:
            return [entry]
        matches = [entry]
    elif not (matches := [match for match in disk.glob(path) if not is_hidden(match.path)]):
        if re.search(r"[*?\[]", path):
            raise LogkinError(f"no file matches {path}. Check the pattern.")
        raise MissingInput(f"{path} does not exist. Check the path.", path)
    files = [file for match in matches for file in (walk(disk, match, hidden=False) if match.is_folder else [match])]
    if not (files := [file for file in files if file.size is not None]):
        raise LogkinError(f"{path} holds no files. Check the path.")
    return sorted(files, key=lambda file: rotation_order(file.path))


def rotation_order(path: str) -> tuple[list[str | int], int, str]:
    """A sort key for paths: numbers count as numbers, and rotated logs come oldest first: log.2.gz, log.1, log."""
    rotated = re.fullmatch(r"(.*\D)\.([0-9]{1,4})(?:\.(?:gz|bz2|xz|zst))?", path, re.DOTALL)
    stem, age = (rotated[1], int(rotated[2])) if rotated else (path, 0)
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", stem))], -age, path
