"""HDFS as a disk. It takes its settings from the usual files and variables.

The client is used directly. Its fsspec form parses each path as a URL, and so cuts a name at `?` or `#`.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from logkin.files.entries import Entry
from logkin.files.remote import LARGEST_FETCH, as_os_errors, entry_at, library_of, remote_file

PAUSES = (0, 0.02, 0.1, 0.5)  # seconds after each MiB, in each attempt at an upload


class _Upload(SpooledTemporaryFile[bytes]):
    """A file that is sent when it is closed, so that a failed attempt can be made again.

    A NameNode answers "not replicated yet" to a fast writer. Java's client then waits, but hdfs-native gives up.
    """

    def __init__(self, create: Callable[[], Any]) -> None:
        super().__init__(LARGEST_FETCH, prefix="logkin-")
        self._create = create

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        if kind:
            super().close()
        self.close()

    def __del__(self) -> None:
        super().close()

    def close(self) -> None:
        with as_os_errors(), ExitStack() as stack:
            stack.callback(super().close)
            for pause in () if self.closed else PAUSES:
                try:
                    return self._send(pause)
                except RuntimeError as error:
                    if "NotReplicatedYet" not in str(error) or pause == PAUSES[-1]:
                        raise
        return None

    def _send(self, pause: float) -> None:
        self.seek(0)
        file = self._create()
        while data := self.read(1 << 20):
            file.write(data)
            time.sleep(pause)
        file.close()


class Hdfs:
    def __init__(self, root: str) -> None:
        self._root, self._library = root, library_of("hdfs_native", "hdfs")
        with as_os_errors():
            self._client = self._library.Client(None if root == "hdfs://" else root)

    def _path(self, url: str) -> str:
        return url[len(self._root) :].rstrip("/") or "/"

    def _entry(self, status: Any) -> Entry:
        return Entry(self._root + status.path, status.isdir, status.length, (self._root, status.path))

    def entry(self, path: str) -> Entry | None:
        return entry_at(path, lambda: self._entry(self._client.get_file_info(self._path(path))), "the NameNode")

    def children(self, folder: str) -> list[Entry]:
        with as_os_errors():
            return [*map(self._entry, self._client.list_status(self._path(folder)))]

    def glob(self, pattern: str) -> list[Entry]:
        with suppress(FileNotFoundError), as_os_errors():
            return [*map(self._entry, self._client.glob_status(self._path(pattern)))]
        return []

    def read(self, path: str) -> BinaryIO:
        with as_os_errors():
            file = self._client.read(self._path(path))
        return remote_file(file.read_range, len(file))

    def create(self, path: str) -> BinaryIO:
        options = self._library.WriteOptions()
        options.overwrite = True
        return cast(BinaryIO, _Upload(lambda: self._client.create(self._path(path), options)))

    def make_folder(self, path: str) -> None:
        if not self.entry(path):
            with as_os_errors():
                self._client.mkdirs(self._path(path), 0o755, True)

    def move(self, source: str, target: str) -> None:
        with as_os_errors():
            self._client.rename(self._path(source), self._path(target), True)

    def remove(self, path: str) -> None:
        with as_os_errors():
            self._client.delete(self._path(path), True)
