"""What a store holds. Replacing the manifest is the one step that changes a store."""

import gzip
import json
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import repeat
from typing import Any

from logkin.base.errors import LogkinError
from logkin.columns.column import ADDRESS_KEY, ADDRESS_NOTE, PATH_KEY, QUERY_KEY
from logkin.files.disks import disk_of
from logkin.ledger.bookmarks import Bookmark
from logkin.times.clocks import Clock, Offsets
from logkin.times.zones import Zone

VERSION = 4
MANIFEST = "_logkin.json"
SPARE = "_spare.gz"  # a copy of the manifest, with gzip's checksum
HITS = "hits"
COPIES = "_copies"  # requests that a part in `HITS` has too, from another log
SUFFIXES = {HITS: ".parquet", COPIES: ".copies"}  # so that no glob for Parquet files finds a request twice
INDEX = "_index"
RETIRED = "_retired"  # files that have left the manifest, kept a while for readers who started before that


class Damaged(LogkinError):
    """Some file of a store is not as it was written."""

    def __init__(self, store: str, fault: str) -> None:
        super().__init__(f"{fault} Run `logkin store repair {store}`.")
        self.fault = fault


@dataclass
class Part:
    """One Parquet file."""

    path: str  # within the store
    rows: int
    bytes: int
    first: int  # its earliest and latest time, in microseconds since 1970
    last: int
    inputs: list[int]
    extras: list[str]
    checksum: int | None = None  # the file's CRC-32. Version 1 had none
    text: int = 0  # the bytes of its strings when they are read. Versions 1 and 2 did not note them
    has_hashes: bool = False  # the columns of client_keys.py
    has_notes: bool = False  # the countries and providers of masked addresses, and the hashes of masked paths
    spans: list[list[int]] = field(default_factory=list)  # each input's earliest and latest time, since version 4

    @property
    def folder(self) -> str:
        return self.path.partition("/")[0]

    @property
    def before_masks(self) -> list[str]:
        """The names of the part's hashes and notes, which an anonymized store makes before it masks the text."""
        return [
            *([ADDRESS_KEY, QUERY_KEY] if self.has_hashes else []),
            *([PATH_KEY, ADDRESS_NOTE] if self.has_notes else []),
        ]

    @property
    def times_by_input(self) -> dict[int, list[int]]:
        return dict(zip(self.inputs, self.spans or repeat([self.first, self.last]), strict=False))

    def overlaps(self, first: int, last: int) -> bool:
        return self.first <= last and first <= self.last


@dataclass
class Input:
    """A log that has been ingested: its whole lines, and the unfinished tail after them."""

    id: int
    name: str
    options: dict[str, Any]
    folder: str = ""  # of its file. Versions 1 to 3 did not note it
    formats: list[str] = field(default_factory=list)
    head: str | None = None  # the digest of its first record, by which it is looked up
    size: int = 0  # this and the digests are the `Bookmark` after its whole lines
    digests: list[str] = field(default_factory=list)
    lines: int = 0
    rejected: int = 0
    ignored: int = 0
    tail_size: int = 0
    tail_digest: str = ""
    tail_lines: int = 1  # version 1 did not count them
    tail_rejected: int = 0
    tail_ignored: int = 0
    earlier: list[tuple[str, int]] = field(default_factory=list)  # the files that it continued, and their lines
    shared: str = ""  # how versions 2 and 3 noted its copies. See older_versions.py
    is_removed: bool = False
    keeps_copies: bool = False  # none of its requests is taken for a copy
    host: str | None = None  # the site that its name says it is of, if it logs no hosts
    lacks: list[str] | None = None  # the fields that it does not log. Version 1 did not note them

    @property
    def has_bookmark(self) -> bool:
        """Whether the digests say which lines the store has."""
        return bool(self.digests)

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.size, tuple(self.digests))

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}" if self.folder else self.name

    def forget_digests(self) -> None:
        self.size, self.digests, self.tail_size = 0, [], 0

    def mark_removed(self) -> None:
        self.forget_digests()
        self.is_removed, self.head, self.formats, self.earlier = True, None, [], []
        self.lines = self.rejected = self.ignored = self.tail_rejected = self.tail_ignored = 0


@dataclass
class Manifest:
    version: int = VERSION
    generation: int = 0  # how many changes the store has seen
    zone: str | None = None
    offsets: list[tuple[int, int, int]] | None = None  # of the logs' times, if the zone follows them
    anonymized: bool = False
    parts: list[Part] = field(default_factory=list)
    copies: list[Part] = field(default_factory=list)
    pruned: list[int] | None = None  # from when to before when `prune` has deleted requests
    replaced: list[str] = field(default_factory=list)  # parts that the last change has left to be retired
    inputs: list[Input] = field(default_factory=list)

    @property
    def has_old_masks(self) -> bool:
        """Version 1 left email addresses and tokens in an anonymized store's text."""
        return self.anonymized and self.version == 1

    @property
    def files(self) -> list[Part]:
        return [*self.parts, *self.copies]

    def set_files(self, files: Sequence[Part]) -> None:
        self.parts, self.copies = ([one for one in files if one.folder == folder] for folder in (HITS, COPIES))

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def clock(self) -> Clock:
        return Clock(Zone.parse(self.zone or "UTC"), None if self.offsets is None else Offsets.of_spans(self.offsets))

    def set_clock(self, clock: Clock) -> None:
        self.zone, self.offsets = clock.start.name, None if clock.offsets is None else list(clock.offsets.spans)

    @property
    def own_zone(self) -> Zone:
        return self.clock.zone()

    def dump(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":")).encode() + b"\n"


def parse_manifest(store: str, text: bytes) -> Manifest:
    try:
        fields = json.loads(text)
        if fields["version"] > VERSION:
            raise LogkinError(
                f"{store} is a store of format version {fields['version']}, and this logkin reads up to version "
                f"{VERSION}. Upgrade logkin."
            )
        if fields["version"] < VERSION:
            from logkin.store.older_versions import with_new_fields

            fields = with_new_fields(fields)
        files = {name: [Part(**one) for one in fields[name]] for name in ("parts", "copies")}
        return Manifest(**{**fields, **files, "inputs": [Input(**one) for one in fields["inputs"]]})
    except (ValueError, KeyError, TypeError) as error:
        raise Damaged(store, f"{store}/{MANIFEST} is damaged ({error}).") from error


def read_file(store: str, name: str) -> bytes | None:
    """The bytes of a store's file. None if there is no such file."""
    path = f"{store}/{name}"
    try:
        with disk_of(path).read(path) as file:
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise LogkinError(f"cannot read {path}: {error.strerror or error}.") from error


def read_spare(store: str) -> bytes | None:
    """The manifest's text as its copy has it. None if that is missing or damaged."""
    try:
        return gzip.decompress(read_file(store, SPARE) or b"") or None
    except (OSError, EOFError, zlib.error):
        return None


def is_folder(path: str) -> bool:
    try:
        return bool((entry := disk_of(path).entry(path)) and entry.is_folder)
    except OSError as error:
        raise LogkinError(f"cannot read {path}: {error.strerror or error}.") from error


def state_on_disk(store: str) -> tuple[int, int] | None:
    """A value that changes with each commit to a local store."""
    with suppress(OSError):
        status = os.stat(f"{store}/{MANIFEST}")
        return status.st_ino, status.st_mtime_ns
    return None


def read_manifest(store: str) -> Manifest | None:
    """A store's manifest. None if the path is no store."""
    if not is_folder(store):
        return None
    spare = read_spare(store)  # a change writes it last, so it is never the newer of the two
    if (text := read_file(store, MANIFEST)) is None:
        if spare:
            raise Damaged(store, f"{store}/{MANIFEST} is missing.")
        return None
    manifest = parse_manifest(store, text)
    copy = parse_manifest(store, spare) if spare and spare != text else manifest
    if copy.generation > manifest.generation:
        raise Damaged(store, f"{store}/{MANIFEST} is older than the rest of the store.")
    if copy.generation == manifest.generation and copy.files != manifest.files:
        raise Damaged(store, f"{store}/{MANIFEST} is damaged: it differs from its copy.")
    return manifest
