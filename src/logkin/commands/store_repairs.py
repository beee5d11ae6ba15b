"""`store check` and `store repair`."""

import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

import polars as pl

from logkin.addresses.networks import mask
from logkin.base.notices import notice, plural, warn
from logkin.engines import open_engine
from logkin.files.disks import is_url
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import PathLike
from logkin.parsing.missing_fields import FIELDS
from logkin.parsing.parse import ParseOptions
from logkin.parsing.reader import LINE
from logkin.pipeline.indexing import index_faults, update_index
from logkin.store.change import StoreChange
from logkin.store.copies import sort_out_copies
from logkin.store.folder import DRAFTS, SET_ASIDE, Folder
from logkin.store.manifest import (
    HITS,
    MANIFEST,
    SPARE,
    Damaged,
    Input,
    Manifest,
    Part,
    parse_manifest,
    read_file,
    read_spare,
)
from logkin.store.older_versions import migrate
from logkin.store.parts import FIXED, INPUT, part_bytes, part_entry, rows_of, verified
from logkin.store.register import options_of
from logkin.store.transaction import existing_manifest, locked, misplaced_parts


@public(keywords.NoKeywords, has_output=False)
def check(store: PathLike) -> int:
    """Verify every file of a store. Returns how many requests it holds, or raises an error that names each fault."""
    path = os.fspath(store).rstrip("/")
    existing_manifest(path)
    is_writable = not is_url(path) and os.access(path, os.W_OK)
    with locked(path) if is_writable else nullcontext() as folder:  # so that no ingest is half done
        manifest = existing_manifest(path)
        faults = [*_manifest_faults(path, manifest), *_part_faults(path, manifest), *index_faults(path)]
        faults += misplaced_parts(folder, manifest) if folder else []
    if faults:
        raise Damaged(path, "\n".join(dict.fromkeys(faults)))
    notice(f"{path} is whole: {plural(manifest.rows, 'request')} in {plural(len(manifest.parts), 'file')}.")
    return manifest.rows


def _manifest_faults(store: str, manifest: Manifest) -> Iterator[str]:
    if spare := read_spare(store):
        copy = parse_manifest(store, spare)
        if copy.generation == manifest.generation and copy != manifest:
            yield f"{store}/{MANIFEST} is damaged: it differs from its copy."
    elif read_file(store, SPARE) is not None:
        yield f"{store}/{SPARE} is damaged."


def _part_faults(store: str, manifest: Manifest) -> Iterator[str]:
    for part in manifest.files:
        try:
            verified(store, part)
        except Damaged as error:
            yield error.fault


@public(keywords.NoKeywords, has_output=False)
def repair(store: PathLike) -> int:
    """Make the manifest agree with the files that are whole, and set the others aside. Returns the store's requests.

    The lines of a damaged part come back when their logs are ingested again.
    """
    path = os.fspath(store).rstrip("/")
    if not is_url(path) and not any(Path(path, name).exists() for name in (MANIFEST, SPARE, HITS)):
        existing_manifest(path)
    with locked(path) as folder:
        known = _best_manifest(path)
        manifest = known or Manifest()
        folder.tidy(manifest)
        for name in (DRAFTS, HITS):
            folder.subfolder(name)
        strays, change = folder.strays(manifest), StoreChange(folder, manifest)
        lost = _drop_bad_parts(folder, manifest)
        found = [part for name in strays if (part := _adopt(change, name))]
        _forget(manifest, {number for part in (*lost, *found) for number in part.inputs})
        _note_lacks(change, found)
        if not known and found:
            addresses = (change.read(part, ["ip"])["ip"].unique() for part in found)
            manifest.anonymized = all(one.equals(mask(one)) for one in addresses)
            warn(f"both copies of {MANIFEST} are lost, and the store's zone with them. `ingest --tz` sets it again.")
        migrate(change)
        with open_engine() as engine:
            sort_out_copies(change, engine, [(part.first, part.last) for part in (*lost, *found)])
        folder.commit(manifest)
        folder.renew_spare(manifest.generation)
        folder.tidy(manifest)
    update_index(path, verifies=True)
    if found:
        notice(f"Took {plural(sum(part.rows for part in found), 'request')} from files that the manifest lacked.")
    if lost:
        ids = {number for part in lost for number in part.inputs}
        names = ", ".join(dict.fromkeys(one.name for one in manifest.inputs if one.id in ids))
        requests = plural(sum(part.rows for part in lost), "request")
        warn(f"damaged or missing files had {requests}. To get them back, ingest these logs again: {names}.")
    notice(f"{path} holds {plural(manifest.rows, 'request')}.")
    return manifest.rows


def _best_manifest(store: str) -> Manifest | None:
    """The newer of the two copies. Of equals it is the spare, which has a checksum."""
    copies = []
    for text in (read_spare(store), read_file(store, MANIFEST)):
        with suppress(Damaged):
            copies += [parse_manifest(store, text)] if text else []
    return max(copies, key=lambda one: one.generation, default=None)


def _drop_bad_parts(folder: Folder, manifest: Manifest) -> list[Part]:
    """Returns those that were dropped."""
    good, lost, present = [], [], folder.part_files()
    for part in manifest.files:
        try:
            if part.path not in present:  # it may only have been retired
                folder.write_draft(part, part_bytes(str(folder.path), part))
            good.append(verified(str(folder.path), part))
        except Damaged:
            _set_aside(folder, part.path)
            lost.append(part)
    manifest.set_files(good)
    return lost


def _set_aside(folder: Folder, name: str) -> None:
    with suppress(FileNotFoundError):
        target = (folder.path / name).rename(folder.subfolder(SET_ASIDE) / f"{Path(name).name}.bad")
        notice(f"Moved the damaged {name} to {target}.")


def _adopt(change: StoreChange, name: str) -> Part | None:
    """Add the rows of a file that the manifest lacks, unless a listed part has them."""
    store = str(change.folder.path)
    try:
        data = read_file(store, name) or b""
        rows = rows_of(store, name, data)
        if rows.is_empty() or not set(FIXED) <= set(rows.columns):
            raise Damaged(store, f"{name} is no part.")
    except Damaged:
        _set_aside(change.folder, name)
        return None
    whole, place = part_entry(name, rows, data), [INPUT, LINE, "time"]
    for part in change.manifest.files:
        if part.overlaps(whole.first, whole.last):
            rows = rows.join(change.read(part, place), on=place, how="anti", maintain_order="left")
    if rows.is_empty():
        return None
    adopted = whole if len(rows) == whole.rows else change.write(rows, whole.folder)
    change.manifest.set_files([*change.manifest.files, adopted])
    return adopted


def _note_lacks(change: StoreChange, parts: list[Part]) -> None:
    """An input that the manifest had lost lacks the fields that none of its rows has."""
    counts = [change.read(part, [INPUT, *FIELDS]).group_by(INPUT).agg(pl.all().count()) for part in parts]
    for row in pl.concat(counts).group_by(INPUT).sum().to_dicts() if parts else ():
        known = change.manifest.inputs[row[INPUT]]
        if known.lacks is None and not known.formats:
            known.lacks = [name for name in FIELDS if not row[name] and (name != "referrer" or not row["user_agent"])]


def _forget(manifest: Manifest, ids: set[int]) -> None:
    """Drop the digests of inputs that have lost lines. Their logs are then known by their rows."""
    for number in range(len(manifest.inputs), max(ids, default=0) + 1) if ids else ():
        manifest.inputs.append(Input(number, "unknown", options_of(ParseOptions()), is_removed=number not in ids))
    for known in manifest.inputs:
        if known.id in ids:
            known.forget_digests()
