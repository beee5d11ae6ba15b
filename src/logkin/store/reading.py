"""A store as an input of the log jobs."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from logkin.files.disks import absolute
from logkin.hits import Coded, Hits
from logkin.parsing.convert import PARSED, schema_of
from logkin.parsing.format import find_field
from logkin.parsing.reader import LINE
from logkin.store.manifest import MANIFEST, SPARE, Manifest, Part, read_manifest
from logkin.store.parts import INPUT, part_bytes, rows_of
from logkin.store.sharing import LINES, is_among
from logkin.zones import HOUR, INSTANT, microseconds


@dataclass(frozen=True)
class Period:
    """The times that a job can use."""

    since: datetime | None = None
    until: datetime | None = None
    by_day: Callable[[Hits], Hits] | None = None  # keeps the rows whose `time` is on a wanted day

    def overlaps(self, part: Part) -> bool:
        if self.since and part.last < microseconds(self.since):
            return False
        if self.until and part.first >= microseconds(self.until):
            return False
        if not self.by_day:
            return True
        times = pl.int_range(part.first, part.last, 6 * HOUR, eager=True).extend_constant(part.last, 1)
        return len(self.by_day(Hits.of(times.cast(INSTANT).to_frame("time")))) > 0


def read_part(store: str, part: Part, columns: Sequence[str] | None = None) -> pl.DataFrame:
    return rows_of(store, part.path, part_bytes(store, part), columns)


@dataclass(frozen=True)
class Slice:
    """A block of a store."""

    store: str
    part: Part
    left_out: pl.Series

    @property
    def size(self) -> int:
        return self.part.bytes

    def read(self, columns: Sequence[str]) -> Hits:
        stored = {name: name if name in PARSED else find_field(name, self.part.extras) for name in columns}
        names = list(dict.fromkeys(filter(None, stored.values()))) or ["time"]
        if len(self.left_out):
            rows = read_part(self.store, self.part, [*names, INPUT, LINE]).filter(~is_among(self.left_out))[:, names]
        else:
            rows = read_part(self.store, self.part, names)
        hits = Hits.of(rows.cast(schema_of(names)))
        absent = Coded.absent(len(hits))
        return Hits({name: hits[source] if source else absent for name, source in stored.items()}, len(hits))


@dataclass(frozen=True)
class Snapshot:
    """A store as it was when its manifest was read."""

    path: str
    manifest: Manifest
    # What a query has from another store: rows, and whole parts.
    left_out: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Int64))
    skipped: frozenset[str] = frozenset()

    @property
    def paths(self) -> list[str]:
        return [f"{self.path}/{name}" for name in (MANIFEST, SPARE, *(part.path for part in self.manifest.parts))]

    @property
    def extras(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.manifest.parts for name in part.extras))

    @property
    def formats(self) -> list[str]:
        return list(dict.fromkeys(name for one in self.manifest.inputs for name in one.formats))

    @property
    def lines(self) -> Counter[str]:
        kept = self.manifest.rows
        rejected = sum(one.rejected + one.tail_rejected for one in self.manifest.inputs)
        ignored = sum(one.ignored + one.tail_ignored for one in self.manifest.inputs)
        return Counter(read=kept + rejected + ignored, kept=kept, rejected=rejected)

    def read(self, part: Part, columns: Sequence[str] | None = None) -> pl.DataFrame:
        return read_part(self.path, part, columns)

    def slices(self, period: Period) -> list[Slice]:
        parts = (part for part in self.manifest.parts if period.overlaps(part) and part.path not in self.skipped)
        inputs = self.left_out // LINES
        return [Slice(self.path, part, self.left_out.filter(inputs.is_in(part.inputs))) for part in parts]


def open_stores(paths: Sequence[str]) -> tuple[list[Snapshot], list[str]]:
    """The stores among these paths, each once, and the other paths."""
    stores, others = {}, []
    for path in paths:
        if path != "-" and (manifest := read_manifest(path.rstrip("/"))):
            stores[absolute(path)] = Snapshot(absolute(path), manifest)
        else:
            others.append(path)
    return list(stores.values()), others
