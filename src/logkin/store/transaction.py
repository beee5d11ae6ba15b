"""Changing a store: one process at a time, and all at once or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from logkin.base.errors import LogkinError, UsageError
from logkin.base.notices import notice
from logkin.files.disks import is_url
from logkin.files.targets import writing
from logkin.options.config import NAME
from logkin.store.access import Access
from logkin.store.change import StoreChange
from logkin.store.client_keys import ClientKeys
from logkin.store.folder import DRAFTS, KEYS, LOCK, Folder
from logkin.store.manifest import COPIES, HITS, INDEX, MANIFEST, SPARE, Damaged, Manifest, read_manifest
from logkin.store.older_versions import migrate
from logkin.store.parts import missing_part

PRIVATE = Access()


def existing_manifest(path: str) -> Manifest:
    if not (manifest := read_manifest(path.rstrip("/"))):
        raise LogkinError(f"{path} is no store: it has no {MANIFEST}. `logkin ingest STORE LOG...` makes one.")
    return manifest


@contextmanager
def locked(path: str, first_access: Access = PRIVATE) -> Iterator[Folder]:
    """Wait for any other change to end. A missing folder is made."""
    from filelock import FileLock, Timeout

    if is_url(path):
        raise UsageError("a store is changed on a local disk. Ingest there, then copy the folder to HDFS or S3.")
    store = Path(path)
    with writing(path):
        with suppress(FileExistsError):
            store.mkdir(0o700, parents=True)
            first_access.for_folder().give(store)
        with suppress(FileExistsError):
            (store / LOCK).touch(0o600, exist_ok=False)
            Folder.at(store, first_access).manifest_access.give(store / LOCK)
        lock = FileLock(store / LOCK, mode=Access.like(store / LOCK).mode)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            notice(f"Waited for another change to {path}.")
            lock.acquire()
        try:
            yield Folder.at(store, first_access)
        finally:
            lock.release()


@contextmanager
def changing(path: str, first_access: Access = PRIVATE, *, keeps_retired: bool = True) -> Iterator[StoreChange]:
    """Commit this change unless it fails. A missing store is made."""
    store = Path(path)
    with writing(path):
        if store.exists() and not (store.is_dir() and _may_become_store(store)):
            raise LogkinError(
                f"{path} is no store, and not an empty folder. The store comes first: ingest STORE LOG..."
            )
    with locked(path, first_access) as folder:
        manifest = read_manifest(path) or Manifest()
        if faults := misplaced_parts(folder, manifest):
            raise Damaged(path, faults[0])
        before = manifest.dump() if (store / MANIFEST).exists() else None
        folder.tidy(manifest)
        try:
            for name in (DRAFTS, HITS):
                folder.subfolder(name)
            if before is None:
                folder.commit(manifest)
            keeps_retired &= not manifest.has_old_masks
            migrate(change := StoreChange(folder, manifest))
            yield change
            if manifest.anonymized and (keys := ClientKeys.of(folder)).drop_expired():
                keys.save()
            if manifest.dump() != before:
                folder.commit(manifest)
            with suppress(OSError):  # the change is made, whatever becomes of this
                folder.renew_spare(manifest.generation)
        finally:
            folder.tidy(read_manifest(path) or Manifest(), keeps_retired=keeps_retired)


def misplaced_parts(folder: Folder, manifest: Manifest) -> list[str]:
    """A sentence for each part that only the folder has, or only the manifest."""
    missing = sorted({part.path for part in manifest.files} - folder.part_files())
    return [
        *(f"{folder.path}/{name} is not in {MANIFEST}, which may be an old one." for name in folder.strays(manifest)),
        *(missing_part(str(folder.path), name) for name in missing),
    ]


def _may_become_store(store: Path) -> bool:
    """A store, an empty folder, or what a first ingest left when it was killed."""
    names = {entry.name for entry in store.iterdir()}
    return names <= {LOCK, DRAFTS, HITS, COPIES, INDEX, KEYS, NAME, "lost+found"} or bool(names & {MANIFEST, SPARE})
