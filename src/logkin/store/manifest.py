"""What a store holds. Replacing the manifest is the one step that changes a store."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from logkin.errors import LogkinError
from logkin.files.disks import disk_of

VERSION = 1
MANIFEST = "_logkin.json"
HITS = "hits"
RETIRED = "_retired"  # files that have left the manifest, kept a while for readers who started before that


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


@dataclass
class Input:
    """A log that has been ingested: its whole lines, and the unfinished tail after them."""

    id: int
    name: str
    options: dict[str, Any]
    formats: list[str] = field(default_factory=list)
    head: str | None = None  # the digest of its first record, by which it is looked up
    size: int = 0
    digests: list[str] = field(default_factory=list)  # of each chunk of the whole lines
    lines: int = 0
    rejected: int = 0
    ignored: int = 0
    tail_size: int = 0
    tail_digest: str = ""
    tail_rejected: int = 0
    tail_ignored: int = 0
    pruned_before: int | None = None


@dataclass
class Manifest:
    version: int = VERSION
    zone: str | None = None
    anonymized: bool = False
    parts: list[Part] = field(default_factory=list)
    inputs: list[Input] = field(default_factory=list)

    def dump(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":")).encode() + b"\n"


def read_manifest(store: str) -> Manifest | None:
    """None if the path is no store."""
    path = f"{store}/{MANIFEST}"
    try:
        if not ((folder := disk_of(store).entry(store)) and folder.is_folder and disk_of(path).entry(path)):
            return None
        with disk_of(path).read(path) as file:
            fields = json.loads(file.read())
        if fields["version"] > VERSION:
            raise LogkinError(
                f"{store} is a store of format version {fields['version']}, and this logkin reads up to version "
                f"{VERSION}. Upgrade logkin."
            )
        parts, inputs = [Part(**one) for one in fields["parts"]], [Input(**one) for one in fields["inputs"]]
        return Manifest(**{**fields, "parts": parts, "inputs": inputs})
    except OSError as error:
        raise LogkinError(f"cannot read {store}: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise LogkinError(f"{path} is damaged ({error}). Restore it from a backup.") from error
