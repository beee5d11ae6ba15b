"""HDFS and S3 as disks. Both take their settings from the usual files and variables."""

import errno
import io
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from tempfile import SpooledTemporaryFile
from threading import Thread
from typing import Any, BinaryIO, TypeVar, cast

from logkin.errors import LogkinError, UsageError
from logkin.files.disks import Disk, Entry, base_name, walk

T = TypeVar("T")

FIRST_ANSWER_SECONDS = 20
PAUSES = (0, 0.02, 0.1, 0.5)  # seconds after each MiB, in each attempt at an upload
SMALLEST_FETCH, LARGEST_FETCH = 1 << 16, 16 << 20
KEYS_AT_ONCE = 1000  # the most that S3 lists in one answer
WILDCARD = re.compile(r"[*?\[]")


def remote_disk(url: str) -> Disk:
    scheme, _, rest = url.partition("://")
    return _disk(scheme.lower(), rest.partition("/")[0])


@cache
def _disk(scheme: str, authority: str) -> Disk:
    if scheme in ("hdfs", "viewfs"):
        return Hdfs(f"{scheme}://{authority}")
    if scheme in ("s3", "s3a"):
        return S3(f"{scheme}://{authority}")
    raise UsageError(f"{scheme}:// is not supported. Use a path, hdfs:// or s3://, or pipe the data in as -.")


def _library(name: str, extra: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise LogkinError(
            f"{extra}:// needs the `{extra}` extra. In logkin's folder, run: pip install '.[{extra}]'"
        ) from None


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """The libraries raise errors of many classes, some with a Java stack trace for a message."""
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, "No such file or directory") from error
    except Exception as error:
        message = re.sub(r'^RPCError\("[\w.]*", "|(?s:(?:\n|\\n|"\)$).*)', "", str(error) or repr(error))
        raise OSError(errno.EIO, message.replace('\\"', '"').rstrip(".")) from error


def _promptly(ask: Callable[[], T], where: str) -> T:
    """Give up on a server that never answers, long before its client's own retries would."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(ask())
        except BaseException as error:
            answer.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        return answer.result(FIRST_ANSWER_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"{where} did not answer within {FIRST_ANSWER_SECONDS} seconds") from None


def _entry_at(path: str, ask: Callable[[], Entry], server: str) -> Entry | None:
    """The entry under the path as the user wrote it, or None if there is none."""
    with suppress(FileNotFoundError), _as_os_errors():
        return replace(_promptly(ask, server), path=path)
    return None


class _RangeReader(io.RawIOBase):
    """A file that is fetched in ranges, which grow while it is read in order, and never pass its end."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size = fetch, size
        self._position, self._start, self._fetched = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        at, end = self._position, self._start + len(self._fetched)
        if at >= self._size:
            return 0
        if not self._start <= at < end:
            ahead = (
                min(2 * len(self._fetched), LARGEST_FETCH) if at == end and len(buffer) > io.DEFAULT_BUFFER_SIZE else 0
            )
            with _as_os_errors():
                self._start, self._fetched = (
                    at,
                    self._fetch(at, min(max(len(buffer), ahead, SMALLEST_FETCH), self._size - at)),
                )
        data = memoryview(self._fetched)[at - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""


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
        with _as_os_errors(), ExitStack() as stack:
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


class _S3Upload(io.RawIOBase):
    """A file that s3fs sends in parts while it is written. After a failure, nothing more is sent, and no part stays."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._file.tell())

    def write(self, data: Any) -> int:
        with _as_os_errors():
            return int(self._file.write(data))

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        if kind:
            self._abandon()
        self.close()

    def close(self) -> None:
        super().close()
        try:
            with _as_os_errors():
                self._file.close()
        except OSError:
            self._abandon()
            raise

    def _abandon(self) -> None:
        with suppress(OSError), _as_os_errors():
            self._file.discard()
        self._file.closed = True


class Hdfs:
    def __init__(self, root: str) -> None:
        self._root, self._library = root, _library("hdfs_native", "hdfs")
        with _as_os_errors():
            self._client = self._library.Client(None if root == "hdfs://" else root)

    def _path(self, url: str) -> str:
        return url[len(self._root) :].rstrip("/") or "/"

    def _entry(self, status: Any) -> Entry:
        return Entry(self._root + status.path, status.isdir, status.length, (self._root, status.path))

    def entry(self, path: str) -> Entry | None:
        return _entry_at(path, lambda: self._entry(self._client.get_file_info(self._path(path))), "the NameNode")

    def children(self, folder: str) -> list[Entry]:
        with _as_os_errors():
            return [*map(self._entry, self._client.list_status(self._path(folder)))]

    def glob(self, pattern: str) -> list[Entry]:
        with suppress(FileNotFoundError), _as_os_errors():
            return [*map(self._entry, self._client.glob_status(self._path(pattern)))]
        return []

    def read(self, path: str) -> BinaryIO:
        with _as_os_errors():
            file = self._client.read(self._path(path))
        return cast(BinaryIO, io.BufferedReader(_RangeReader(file.read_range, len(file))))

    def create(self, path: str) -> BinaryIO:
        options = self._library.WriteOptions()
        options.overwrite = True
        return cast(BinaryIO, _Upload(lambda: self._client.create(self._path(path), options)))

    def make_folder(self, path: str) -> None:
        if not self.entry(path):
            with _as_os_errors():
                self._client.mkdirs(self._path(path), 0o755, True)

    def move(self, source: str, target: str) -> None:
        with _as_os_errors():
            self._client.rename(self._path(source), self._path(target), True)

    def remove(self, path: str) -> None:
        with _as_os_errors():
            self._client.delete(self._path(path), True)


class S3:
    def __init__(self, root: str) -> None:
        self._scheme = root.partition("://")[0] + "://"
        self._files = _library("s3fs", "s3").S3FileSystem(use_listings_cache=False)

    def _key(self, url: str) -> str:
        return url[len(self._scheme) :].rstrip("/")

    def _entry(self, key: str, size: int, *, is_folder: bool) -> Entry:
        return Entry(self._scheme + key, is_folder, size, ("s3", key))

    def entry(self, path: str) -> Entry | None:
        return _entry_at(path, lambda: self._look_up(path), "S3")

    def _look_up(self, path: str) -> Entry:
        """`logs` can be an object and a folder at once. The object is meant if it has content and no slash follows."""
        key = self._key(path)
        info = self._files.info(key)
        may_be_folder = info["size"] == 0 or path.endswith("/")
        is_folder = info["type"] == "directory" or (may_be_folder and self._has_keys(f"{key}/"))
        return self._entry(key, info["size"], is_folder=is_folder)

    def _has_keys(self, prefix: str) -> bool:
        bucket, _, start = prefix.partition("/")
        return "Contents" in self._files.call_s3("list_objects_v2", Bucket=bucket, Prefix=start, MaxKeys=1)

    def _pages(self, prefix: str) -> Iterator[dict[str, Any]]:
        """S3's own listing. That of s3fs strips slashes, and so takes `logs//` for `logs/`."""
        bucket, _, start = prefix.partition("/")
        request = {"Bucket": bucket, "Prefix": start, "Delimiter": "/", "MaxKeys": KEYS_AT_ONCE}
        while True:
            page = self._files.call_s3("list_objects_v2", **request)
            yield page
            if not page["IsTruncated"]:
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def _list(self, folder: str, start: str = "") -> Iterator[Entry]:
        """What a folder holds under names with this start. As on a disk, `logs//b.log` is in `logs`."""
        bucket = folder.partition("/")[0]
        has_doubled_slash = bool(start) and self._has_keys(f"{folder}//")
        for page in self._pages(f"{folder}/{start}"):
            for found in page.get("Contents", ()):
                if not found["Key"].endswith("/"):  # which only marks the folder
                    yield self._entry(f"{bucket}/{found['Key']}", found["Size"], is_folder=False)
            for found in page.get("CommonPrefixes", ()):
                key = f"{bucket}/{found['Prefix']}".removesuffix("/")
                if key.endswith("/"):
                    has_doubled_slash = True
                else:
                    yield self._entry(key, 0, is_folder=True)
        if has_doubled_slash:
            yield from self._list(f"{folder}/", start)

    def children(self, folder: str) -> list[Entry]:
        with _as_os_errors():
            return list(self._list(self._key(folder)))

    def glob(self, pattern: str) -> list[Entry]:
        key = self._key(pattern)
        if not (wildcard := WILDCARD.search(key)):
            return []
        folder = key[: wildcard.start()].rpartition("/")[0]
        if not folder:
            raise UsageError(f"{pattern} has a wildcard in its bucket. Name each bucket.")
        names = [name for name in key.removeprefix(folder).split("/") if name]
        with _as_os_errors():
            return [entry for entry in self._matches(folder, names) if entry.is_folder or not pattern.endswith("/")]

    def _matches(self, folder: str, names: list[str]) -> Iterator[Entry]:
        """What lies below a folder, and fits a pattern for each level. `**` stands for any number of levels."""
        name, *deeper = names
        is_recursive = name == "**" and bool(deeper)
        if is_recursive:
            yield from self._matches(folder, deeper)
        for entry in self._list(folder, WILDCARD.split(name)[0]):
            if not fnmatchcase(base_name(entry.path), name):
                continue
            if not deeper:
                yield entry
            elif entry.is_folder:
                yield from self._matches(self._key(entry.path), names if is_recursive else deeper)

    def read(self, path: str) -> BinaryIO:
        key = self._key(path)
        with _as_os_errors():
            size = self._files.size(key)
        reader = _RangeReader(lambda start, length: self._files.cat_file(key, start=start, end=start + length), size)
        return cast(BinaryIO, io.BufferedReader(reader))

    def create(self, path: str) -> BinaryIO:
        with _as_os_errors():
            return cast(BinaryIO, _S3Upload(self._files.open(self._key(path), "wb")))

    def make_folder(self, path: str) -> None:
        """S3 has only keys, and needs none."""

    def move(self, source: str, target: str) -> None:
        """S3 cannot rename, so each object is copied, and those that say that the job is done go last."""
        if not (found := self.entry(source)):
            return
        files = [one.path for one in walk(found, hidden=True)] if found.is_folder else [source]
        try:
            with _as_os_errors():
                for path in sorted(files, key=lambda path: base_name(path) == "_SUCCESS"):
                    self._files.cp_file(self._key(path), self._key(target + path[len(source) :]))
        except BaseException:
            if found.is_folder:
                self.remove(target)
            raise
        self.remove(source)

    def remove(self, path: str) -> None:
        if found := self.entry(path):
            files = [one.path for one in walk(found, hidden=True)] if found.is_folder else [path]
            with _as_os_errors():
                for file in sorted(files, key=lambda path: base_name(path) != "_SUCCESS"):
                    self._files.rm_file(self._key(file))
