"""Files and folders, on any disk."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Protocol


@dataclass(frozen=True)
class Entry:
    path: str
    is_folder: bool
    size: int | None  # None for a pipe or a device, which can be read only once
    identity: object  # equal for two names of one file


class Disk(Protocol):
    """The file operations that logkin needs. Paths are as the user wrote them, and failures are `OSError`."""

    def entry(self, path: str) -> Entry | None: ...
    def children(self, folder: str) -> list[Entry]: ...
    def glob(self, pattern: str) -> list[Entry]: ...
    def read(self, path: str) -> BinaryIO: ...
    def create(self, path: str) -> BinaryIO: ...
    def make_folder(self, path: str) -> None: ...
    def move(self, source: str, target: str) -> None: ...
    def remove(self, path: str) -> None: ...


def base_name(path: str) -> str:
    return os.path.basename(path.rstrip("/" + os.sep))


def walk(disk: Disk, folder: Entry, *, hidden: bool, seen: frozenset[object] = frozenset()) -> Iterator[Entry]:
    """The files below a folder. Like Hadoop, it leaves out names that start with `.` or `_`, unless `hidden`."""
    for entry in disk.children(folder.path):
        if hidden or not is_hidden(entry.path):
            if not entry.is_folder:
                yield entry
            elif entry.identity not in seen:  # a link back up would never end
                yield from walk(disk, entry, hidden=hidden, seen=seen | {folder.identity, entry.identity})


def is_hidden(path: str) -> bool:
    return base_name(path).startswith((".", "_"))
