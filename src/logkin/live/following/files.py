"""Files, folders and globs, through rename, copytruncate, compression and new files."""

import glob
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

from logkin.base.errors import LogkinError
from logkin.files.blocks import text_from
from logkin.files.contents import kind_of
from logkin.files.disks import identity_of
from logkin.files.entries import base_name
from logkin.files.sources import Source, find_sources
from logkin.ledger.bookmarks import Mismatch, digest_at
from logkin.ledger.names import is_rotated, without_rotation
from logkin.live.following.followed_log import FollowedLog, ends_of, head_of, is_plain
from logkin.live.following.records import Records
from logkin.live.following.unstored import UnstoredLines
from logkin.parsing.log import Log
from logkin.parsing.parse import ParseOptions

LINGER = 60  # seconds. A server writes on to a renamed or deleted log until it is told to open the new one
SEARCH = 10  # seconds, for which the copy of a truncated log is looked for
PATIENCE = 5  # seconds, after which a file that cannot be read is worth a word
# Where logrotate's olddir usually is, from the log's folder.
OLD_FOLDERS = (
    ".",
    "*",
    *(f"../{name}*{below}" for name in ("old", "archiv", "rotat", "backup") for below in ("", "/*")),
)
REMEMBERED = 1000  # logs that no file holds any more, and that may turn up again
LISTING_PAUSE = 600  # the pause between two listings of a folder is this many times as long as a listing took


@dataclass(eq=False)
class _File:
    descriptor: int
    source: Source  # it reads by the descriptor
    is_named: bool  # by the user's paths, now or earlier. Any other file may only go on with a log
    changed: float
    state: tuple[int, int] | None = None  # its size and its time at the last look
    is_read: bool = False  # in that state
    followed: FollowedLog | None = None
    first_read: Source | None = None  # what the job has read of it at the start
    problem: str = ""
    is_new: bool = False  # `take_changed` has not given it out as it is now


class FollowedFiles:
    def __init__(self, parsing: ParseOptions, *, keeps_copies: bool) -> None:
        self._parsing, self._keeps_copies, self._paths = parsing, keeps_copies, list[str]()
        self._files: dict[object, _File] = {}  # by identity
        self._left = deque[FollowedLog](maxlen=REMEMBERED)
        self._truncated: dict[str, float] = {}  # when each was
        self._named, self._next_listing = dict[object, Source](), 0.0
        self._latest: dict[str, Records] = {}  # by path
        self._unfinished: dict[FollowedLog, bytes] = {}  # last lines that were without their end at the start
        self._closed_to_us: dict[str, str] = {}
        self.is_stored = False  # a file then stays open until `take_changed` has given it out
        # Rotation leaves files beside a log that is followed by its name. Those that it had at the start stay out.
        self._by_name, self._older_heads = list[str](), set[bytes]()
        self._passed = set[tuple[object, int | None]]()  # the identity and size of each that needs no further look

    @property
    def has_paths(self) -> bool:
        return bool(self._paths)

    def start(self, paths: Sequence[str], sources: Sequence[Source], stack: ExitStack) -> list[Source]:
        """Follow these paths, which hold these files now. Returns each as far as it has whole lines."""
        self._paths = list(paths)
        stack.callback(self._close)
        self._by_name = [source.location for source in sources if source.named]
        for older in _rotated_beside(self._by_name):
            self._passed.add((older.identity, older.size))
            with suppress(LogkinError):
                self._older_heads.add(head_of(older))
        return [self._started(source) for source in sources]

    def _started(self, source: Source) -> Source:
        if not (file := self._opened(source, is_named=True)):
            raise LogkinError(self._closed_to_us.get(source.path, f"{source.name} is gone. Run the command again."))
        file.state, file.is_read, source = _state_of(file), True, file.source
        source = replace(source, size=file.state[0])
        followed = FollowedLog(
            Records(source.path, self._parsing), head_of(source), None, last_read_at=file.state[1] / 1e9
        )
        if is_plain(source) and kind_of(source) == "text":
            followed.last, rest = ends_of(source)
            followed.running_digest = digest_at(file.state[0] - len(rest), partial(text_from, source))
            self._unfinished |= {followed: rest} if rest else {}
        file.followed = followed if file.state[0] else None
        file.first_read = replace(
            source, size=followed.length if followed.running_digest else source.size, is_bounded=True
        )
        return file.first_read

    def learn(self, logs: Sequence[Log]) -> None:
        """How the files that `start` returned are read."""
        for log in logs:
            file = self._files.get(log.source.identity)
            if file and file.followed and log.dialect and not log.source.member:
                file.followed.records = self._latest[log.source.path] = Records(log.source.path, self._parsing, log)
                if log.has_header and log.is_plain:  # the fields may have changed since its head
                    file.followed.retrace(log.source)

    def look(self) -> Iterator[Log]:
        """The whole lines that have come since the last look."""
        now = time.monotonic()
        self._list(now)
        for identity, file in list(self._files.items()):
            state = _state_of(file)
            has_changed = state != file.state
            if has_changed:
                file.state, file.changed, file.is_read = state, now, False
            if not file.is_read:
                yield from self._read(file, is_still=not has_changed)
            elif identity not in self._named and now - file.changed > LINGER and not (file.is_new and self.is_stored):
                self._forget(identity)

    def take_changed(self, stack: ExitStack) -> list[Source]:
        """The logs that have changed since the last call. They stay open until the stack closes."""
        sources = []
        for file in list(self._files.values()):
            if file.followed and (file.is_new or file.state != _state_of(file)):
                file.is_new, descriptor = False, os.dup(file.descriptor)
                stack.callback(os.close, descriptor)
                sources.append(replace(file.source, descriptor=descriptor, size=_state_of(file)[0], is_bounded=True))
        held = {file.followed for file in self._files.values() if file.followed}
        truncated = []
        for followed in {*held, *self._left}:
            lines, followed.unstored = followed.unstored, None
            if lines and followed in held:
                lines.close()
            elif lines:
                truncated.append(lines.as_source(followed.records.path, stack))
        return [*truncated, *sources]

    def older_files(self) -> list[Source]:
        """The files that rotation has left beside the logs that are followed by name."""
        return [source for source in _rotated_beside(self._by_name) if source.identity not in self._files]

    @property
    def unfinished_lines(self) -> int:
        return len(self._unfinished)

    def unfinished(self) -> list[Log]:
        distinct = {
            (followed.head, line): followed for followed, line in self._unfinished.items()
        }  # a copy has the same one
        return [log for (_, line), followed in distinct.items() for log in followed.records.unfinished(line)]

    def skipped(self) -> list[str]:
        followed_logs = (file.followed for file in self._files.values() if file.followed)
        return list(dict.fromkeys(followed.records.path for followed in followed_logs if followed.records.is_skipped))

    def problems(self) -> list[str]:
        """A file that is being compressed seems cut short, so only one that stays so counts."""
        still = (file for file in self._files.values() if time.monotonic() - file.changed > PATIENCE)
        return [*self._closed_to_us.values(), *(file.problem for file in still if file.problem and file.is_named)]

    def _list(self, now: float) -> None:
        if now >= self._next_listing:
            start = time.thread_time()
            self._named = {source.identity: source for source in _found(self._paths)}
            self._closed_to_us.clear()
            for identity, source in self._named.items():
                file = self._files.get(identity) or self._opened(source, is_named=True)
                if file and not file.is_named:
                    file.is_named, file.is_read = True, False
            self._open_unseen(_rotated_beside(self._by_name))
            self._next_listing = now + LISTING_PAUSE * (time.thread_time() - start)
        self._truncated = {path: when for path, when in self._truncated.items() if now - when < SEARCH}
        self._open_unseen(_rotated_beside(self._truncated, OLD_FOLDERS))

    def _open_unseen(self, rotated: Iterable[Source]) -> None:
        for source in rotated:
            if source.identity not in self._files and (source.identity, source.size) not in self._passed:
                self._opened(source, is_named=False)

    def _opened(self, source: Source, *, is_named: bool) -> _File | None:
        """Open a file. None if its name has meanwhile gone to another file: the next listing finds both."""
        try:
            held = source.descriptor
            descriptor = os.open(source.location, os.O_RDONLY) if held is None else os.dup(held)
        except OSError as error:
            if is_named and not isinstance(error, FileNotFoundError):
                self._closed_to_us[source.path] = f"cannot read {source.name}: {error.strerror}."
            return None
        if identity_of(os.fstat(descriptor), source.location) != source.identity:
            os.close(descriptor)
            return None
        self._files[source.identity] = file = _File(
            descriptor, replace(source, descriptor=descriptor), is_named, time.monotonic()
        )
        return file

    def _read(self, file: _File, *, is_still: bool) -> Iterator[Log]:
        try:
            if not (is_still or is_plain(file.source)):  # it is still being compressed
                return
            file.is_read, file.problem = True, ""
            if followed := self._followed_of(file):
                file.is_new = True
                if self.is_stored and followed.unstored is None:
                    followed.unstored = UnstoredLines(followed.head)
                before = followed.length
                for log in followed.read_on(file.source):
                    self._unfinished.pop(followed, None)
                    yield log
                if followed.length != before:
                    self._unfinished.pop(followed, None)
                if not (followed.length or followed in self._unfinished):
                    file.problem = f"{file.source.name} has no whole line. A line counts once a line feed ends it."
        except LogkinError as error:
            file.is_read, file.problem = True, str(error)

    def _followed_of(self, file: _File) -> FollowedLog | None:
        """The log that a changed file goes on with. None while it has nothing new."""
        if file.followed:
            self._measure(file)
            if file.followed.is_still_in(file.source):
                return file.followed
            self._left.append(file.followed)
            file.followed, self._truncated[file.source.location] = None, time.monotonic()
        if not (head := head_of(file.source)) or kind_of(file.source) != "text":
            return None
        for other in self._files.values():
            if other.followed and other.followed.starts_as(head):
                self._measure(other)
        followed_logs = {*self._left, *(other.followed for other in self._files.values() if other.followed)}
        file.followed = self._matching(file, head, sorted(followed_logs, key=lambda followed: -followed.last_read_at))
        return file.followed

    def _matching(self, file: _File, head: bytes, followed_logs: Sequence[FollowedLog]) -> FollowedLog | None:
        """Any other file than a log's own is read from its start. The ledger then finds the copies in it."""
        source = file.source
        rotated = [one for one in followed_logs if one.starts_as(head) and is_rotated(source.path, one.records.path)]
        # Another file may be a copy too, as rsync or cp leave it. One line, however often, shows nothing.
        may_be_copy = not (self._keeps_copies and file.is_named)
        replaced = [
            one for one in followed_logs if one.starts_as(head) and (may_be_copy or one.records.path == source.path)
        ]
        is_shorter = False
        for followed in (*rotated, *(replaced if len(set(head.split(b"\n")[:-1])) > 1 else ())):
            if not (mismatch := followed.mismatch_of(source)):
                return followed
            is_shorter |= mismatch is Mismatch.SHORTER and followed in rotated
        if is_shorter:  # it is still being copied
            return None
        # A log that was written and truncated between two looks is only in its copy.
        is_missed = without_rotation(source.location) in self._by_name and head not in self._older_heads
        if not (file.is_named or is_missed):
            return None
        latest = self._latest.get(source.path) or self._latest.get(without_rotation(source.path))
        self._latest[source.path] = Records(source.path, self._parsing, earlier=latest.log if latest else None)
        return FollowedLog(self._latest[source.path])

    def _measure(self, file: _File) -> None:
        """Find the end of a compressed log that the job has read. nginx can write on to one."""
        if file.followed and not file.followed.running_digest and file.followed.records.log and file.first_read:
            file.followed.retrace(file.first_read)

    def _forget(self, identity: object) -> None:
        file = self._files.pop(identity)
        os.close(file.descriptor)
        self._passed.add((identity, file.state and file.state[0]))
        if file.followed:
            self._left.append(file.followed)

    def _close(self) -> None:
        for identity in list(self._files):
            self._forget(identity)


def _state_of(file: _File) -> tuple[int, int]:
    status = os.fstat(file.descriptor)
    return status.st_size, status.st_mtime_ns


def _rotated_beside(paths: Iterable[str], folders: Sequence[str] = (".",)) -> Iterator[Source]:
    for path in paths:
        folder, name = os.path.split(glob.escape(path))
        patterns = [os.path.normpath(f"{folder}/{other}/{name.partition('.')[0]}?*") for other in folders]
        yield from (
            source
            for source in _found(patterns)
            if is_rotated(source.path, path) or (folders[1:] and base_name(source.path).startswith(base_name(path)))
        )


def _found(paths: Sequence[str]) -> list[Source]:
    """During a rotation, a path may name no file."""
    sources = []
    for path in paths:
        with suppress(LogkinError):
            sources += find_sources([path])
    return [source for source in sources if source.is_local_file]
