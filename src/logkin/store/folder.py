"""A store's folder, and the order in which its files are written so that a kill loses nothing."""

import gzip
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from logkin.store.access import Access
from logkin.store.manifest import (
    HITS,
    INDEX,
    MANIFEST,
    RETIRED,
    SPARE,
    SUFFIXES,
    Damaged,
    Manifest,
    Part,
    parse_manifest,
    read_spare,
)

LOCK = "_lock"
DRAFTS = "_drafts"
KEYS = "_keys.json"
SET_ASIDE = "_damaged"
NOTES = "_notes"  # what versions 2 and 3 had in place of the index
RETIRED_SECONDS, RETIRED_COMMITS = 6 * 3600, 16


@dataclass(frozen=True)
class Folder:
    path: Path
    manifest_access: Access
    part_access: Access

    @staticmethod
    def at(path: Path, first_access: Access) -> "Folder":
        """New files are as readable as those that it has. `first_access` is for a folder without any."""
        manifests = (one for one in (path / MANIFEST, path / SPARE) if one.exists())
        for_manifest = next(map(Access.like, manifests), first_access)
        with suppress(FileNotFoundError):  # another change may retire the part
            return Folder(path, for_manifest, next(map(Access.like, (path / HITS).glob("*.parquet")), for_manifest))
        return Folder(path, for_manifest, for_manifest)

    def subfolder(self, name: str) -> Path:
        """A folder of the store, which is made if need be."""
        with suppress(FileExistsError):
            (self.path / name).mkdir(0o700)
            self.manifest_access.for_folder().give(self.path / name)
        return self.path / name

    def draft(self, part: Part) -> Path:
        return self.path / DRAFTS / Path(part.path).stem

    def write_draft(self, part: Part, data: bytes) -> None:
        _write_durably(self.draft(part), data, self.part_access)

    def part_files(self) -> set[str]:
        return {f"{name}/{path.name}" for name, end in SUFFIXES.items() for path in (self.path / name).glob(f"*{end}")}

    def leftovers(self, manifest: Manifest) -> set[str]:
        """The part files that a change has replaced, or that one brought just before it was killed."""
        names = set(manifest.replaced)
        with suppress(FileNotFoundError, Damaged):
            unfinished = parse_manifest(str(self.path), (self.path / DRAFTS / MANIFEST).read_bytes())
            names |= {part.path for part in unfinished.files}
        return (names & self.part_files()) - {part.path for part in manifest.files}

    def strays(self, manifest: Manifest) -> list[str]:
        """The part files that the manifest knows nothing of. It may be an old one, from a backup."""
        return sorted(self.part_files() - {part.path for part in manifest.files} - self.leftovers(manifest))

    def commit(self, manifest: Manifest) -> None:
        manifest.generation += 1
        manifest.replaced = sorted(self.part_files() - {part.path for part in manifest.files})
        _write_durably(self.path / DRAFTS / MANIFEST, manifest.dump(), self.manifest_access)
        _sync_folder(self.path / DRAFTS)
        for part in manifest.files:
            if self.draft(part).exists():
                self.draft(part).replace(self.subfolder(part.folder) / Path(part.path).name)
        for name in SUFFIXES:
            _sync_folder(self.path / name)
        (self.path / DRAFTS / MANIFEST).replace(self.path / MANIFEST)
        _sync_folder(self.path)

    def renew_spare(self, generation: int) -> None:
        """One that is up to date stays, since it may be the better copy."""
        spare = read_spare(str(self.path))
        if not spare or parse_manifest(str(self.path), spare).generation != generation:
            text = (self.path / MANIFEST).read_bytes()
            self.write_whole(SPARE, gzip.compress(text, 1, mtime=0), self.manifest_access)

    def write_whole(self, name: str, data: bytes, access: Access) -> None:
        """Replace a file of the store's own folder."""
        draft = self.subfolder(DRAFTS) / name
        _write_durably(draft, data, access)
        draft.replace(self.path / name)
        _sync_folder(self.path)

    def write_to_index(self, name: str, pieces: Iterable[bytes | memoryview]) -> None:
        """Write a file of the index, without a sync: its checksums show if a crash has left it incomplete."""
        draft = self.subfolder(INDEX) / f"draft.{name}"
        with _new_file(draft, self.part_access) as file:
            file.writelines(pieces)
        draft.replace(draft.with_name(name))

    def tidy(self, manifest: Manifest, *, keeps_retired: bool = True) -> None:
        """Clear away what changes have left. What is left undone, the next change does."""
        now = time.time()
        with suppress(OSError):
            for name in self.leftovers(manifest):
                os.utime((self.path / name).replace(self.subfolder(RETIRED) / f"{Path(name).name}.old"), (now, now))
            shutil.rmtree(self.path / DRAFTS, ignore_errors=True)
            shutil.rmtree(self.path / NOTES, ignore_errors=True)
            if not keeps_retired:  # what a user deletes must not live on in a damaged file
                shutil.rmtree(self.path / SET_ASIDE, ignore_errors=True)
            retired = {path: path.stat().st_mtime for path in (self.path / RETIRED).glob("*.old")}
            recent = sorted({when for when in retired.values() if when > now - RETIRED_SECONDS})[-RETIRED_COMMITS:]
            for path, when in retired.items():
                if when not in recent or not keeps_retired:
                    path.unlink()


@contextmanager
def _new_file(path: Path, access: Access) -> Iterator[BinaryIO]:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        access.give(path)
        yield file


def _write_durably(path: Path, data: bytes, access: Access) -> None:
    with _new_file(path, access) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder, and needs no such call
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
