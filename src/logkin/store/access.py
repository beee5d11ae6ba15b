"""Who may read a store: at first no more people than may read its logs, and later whoever its owner lets in."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from logkin.files.sources import STDIN, Source

UNCHANGED = -1  # as `chown` takes it


@dataclass(frozen=True)
class Access:
    """The mode and the owners for a new file."""

    mode: int = 0o600
    user: int = UNCHANGED
    group: int = UNCHANGED

    @staticmethod
    def like(path: Path) -> "Access":
        status = path.stat()
        return Access(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid)

    def give(self, path: Path) -> None:
        """Where the group cannot be set, another group does not get its rights."""
        mode = self.mode
        for owners in ((UNCHANGED, self.group), (self.user, UNCHANGED)) if sys.platform != "win32" else ():
            with suppress(OSError):
                os.chown(path, *owners)
        if self.group not in (UNCHANGED, path.stat().st_gid):
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        with suppress(PermissionError):  # some file systems have no modes
            path.chmod(mode)

    def for_folder(self) -> "Access":
        """Whoever may read the files may enter the folder."""
        return Access(self.mode | (self.mode & 0o444) >> 2, self.user, self.group)


def access_of_logs(sources: Iterable[Source], store: Path) -> Access:
    """The access for a new store's files. Nobody knows who may read a pipe or a URL, so those make it private."""
    umask = _umask()
    is_public, groups = True, set[int | None]()
    for source in sources:
        barriers = _barriers(source.origin, store)
        if barriers is None:
            return Access()
        for status, bit in barriers:
            if not status.st_mode & bit:
                is_public = False
                groups.add(status.st_gid if status.st_mode & bit << 3 else None)
    if is_public:
        return Access(0o644 & ~umask)
    group = groups.pop()
    return Access() if groups or group is None else Access(0o640 & ~umask, group=group)


def _barriers(source: Source, store: Path) -> list[tuple[os.stat_result, int]] | None:
    """The log, and the folders above it that are not above the store, each with the bit that lets everyone pass."""
    if source.path == STDIN or not source.is_local_file:
        return None
    path, above_store = Path(source.location).resolve(), store.resolve().parents
    folders = [(folder.stat(), stat.S_IXOTH) for folder in path.parents if folder not in above_store]
    return [(os.stat(path if source.descriptor is None else source.descriptor), stat.S_IROTH), *folders]


def _umask() -> int:
    """The process's umask, which can be read only by setting it. A strict one harms no other thread meanwhile."""
    umask = os.umask(0o077)
    os.umask(umask)
    return umask
