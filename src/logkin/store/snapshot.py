"""A store as an input of the log jobs."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from logkin.columns import own_column
from logkin.columns.column import BEFORE_MASKS
from logkin.columns.parsed import null_column
from logkin.columns.privacy import hide
from logkin.files.disks import absolute
from logkin.files.entries import base_name
from logkin.hits import Coded, Hits
from logkin.hits.arrays import rows_where
from logkin.ledger.names import Origin
from logkin.log_formats.builtin import BUILTIN
from logkin.log_formats.custom import user_formats
from logkin.log_formats.format import find_field
from logkin.parsing.missing_fields import FLAGS, Lacks, flag_sources, lacked_by, with_flags
from logkin.parsing.reader import LINE, LOG
from logkin.parsing.schema import PARSED, schema_of
from logkin.store.manifest import MANIFEST, SPARE, Input, Manifest, Part, read_manifest
from logkin.store.parts import FIXED, INPUT, part_bytes, rows_of
from logkin.times.zones import HOUR, INSTANT, microseconds


@dataclass(frozen=True)
class PartFilter:
    """The times that a job can use, so that a store may skip its other parts."""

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
    first_number: int  # that `LOG` has for the store's input 0
    lacks: Mapping[int, Lacks]  # by the part's inputs
    has_old_masks: bool

    @property
    def size(self) -> int:
        return self.part.bytes

    def read(self, columns: Sequence[str]) -> Hits:
        """`LINE` comes with `LOG`."""
        flags = [name for name in columns if name in FLAGS]
        first, *others = set(self.lacks.values())
        sources = [source for lacks in (first, *others) for source in flag_sources(flags, lacks)]
        names = [*(name for name in columns if name not in (*FLAGS, LOG)), *sources]
        places = [INPUT, LINE] if LOG in columns else [INPUT] if flags and others else []
        stored = self._stored([*names, *places])
        hits = with_flags(stored, flags, first)
        for lacks in others if flags else ():
            ids = [number for number, own in self.lacks.items() if own == lacks]
            rows = rows_where(stored[INPUT].series().is_in(ids).to_numpy())
            theirs = with_flags(stored.select(sources).take(rows), flags, lacks)
            hits = hits.with_columns({name: hits[name].patched(rows, theirs[name]) for name in flags})
        if LOG not in columns:
            return hits.select(columns)
        logs = stored[INPUT].map(lambda ids: ids.cast(pl.Int64) + self.first_number)
        return hits.with_columns({LOG: logs}).select([*columns, LINE])

    def _stored(self, columns: Sequence[str]) -> Hits:
        extras = {own_column(name): name for name in self.part.extras}
        own = (*FIXED, *self.part.before_masks)
        stored = {
            name: name if name in own else None if name in BEFORE_MASKS else extras.get(find_field(name, extras) or "")
            for name in columns
        }
        names = list(dict.fromkeys(filter(None, stored.values()))) or ["time"]
        rows = read_part(self.store, self.part, names)
        hits = Hits.of(rows.cast(schema_of([name for name in names if name not in (INPUT, LINE, *BEFORE_MASKS)])))
        hits = hide(hits, (name for name in names if name in PARSED)) if self.has_old_masks else hits
        absent = {
            name: null_column(name, len(hits)) if name in BEFORE_MASKS else Coded.absent(len(hits))
            for name in stored
            if not stored[name]
        }
        return Hits({name: hits[source] if source else absent[name] for name, source in stored.items()}, len(hits))


@dataclass(frozen=True)
class Snapshot:
    """A store as it was when its manifest was read."""

    path: str
    manifest: Manifest
    with_copies: bool = False  # a query compares its logs anew with other inputs

    @property
    def _parts(self) -> list[Part]:
        return self.manifest.files if self.with_copies else self.manifest.parts

    @property
    def paths(self) -> list[str]:
        return [f"{self.path}/{name}" for name in (MANIFEST, SPARE, *(part.path for part in self.manifest.files))]

    @property
    def extras(self) -> list[str]:
        """An earlier release may have stored an own field under a name that a column has since taken."""
        return list(dict.fromkeys(own_column(name) for part in self.manifest.parts for name in part.extras))

    @property
    def formats(self) -> list[str]:
        return list(dict.fromkeys(name for one in self.manifest.inputs for name in one.formats))

    @cached_property
    def lacks(self) -> dict[int, Lacks]:
        """The fields that each input with rows lacks, by its id."""
        used = {number for part in self._parts for number in part.inputs}
        return {one.id: _lacks_of(one) for one in self.manifest.inputs if one.id in used}

    @property
    def lines(self) -> Counter[str]:
        kept = self.manifest.rows
        rejected = sum(one.rejected + one.tail_rejected for one in self.manifest.inputs)
        ignored = sum(one.ignored + one.tail_ignored for one in self.manifest.inputs)
        return Counter(read=kept + rejected + ignored, kept=kept, rejected=rejected)

    def read(self, part: Part, columns: Sequence[str] | None = None) -> pl.DataFrame:
        return read_part(self.path, part, columns)

    def slices(self, period: PartFilter, first_number: int = 0) -> list[Slice]:
        def slice_of(part: Part) -> Slice:
            lacks = {number: self.lacks.get(number, frozenset()) for number in part.inputs}
            return Slice(self.path, part, first_number, lacks, self.manifest.has_old_masks)

        return [slice_of(part) for part in self._parts if period.overlaps(part)]


def _lacks_of(known: Input) -> Lacks:
    """The fields that an input lacks. Version 1 did not record them, so there its format tells."""
    if known.lacks is not None:
        return frozenset(known.lacks)
    name = known.formats[0].partition(" in ")[0] if known.formats else ""
    format = user_formats(known.options["log_format"])[0] if name == "custom" else BUILTIN.get(name)
    return lacked_by(format) if format else frozenset()


def origins_in(manifest: Manifest, store: str, first_place: int = 0) -> list[Origin]:
    """A store's inputs for a ledger. One that `repair` has left incomplete gives way to the log that replaces it."""
    name, inputs = f"the store {base_name(store)}", manifest.inputs
    places = {
        one.id: place for place, one in enumerate(sorted(inputs, key=lambda one: not one.has_bookmark), first_place)
    }
    return [
        Origin(name, one.path, "".join(one.formats[-1:]), len(_lacks_of(one)), places[one.id], store, one.keeps_copies)
        for one in inputs
    ]


def open_stores(paths: Sequence[str]) -> tuple[list[Snapshot], list[str]]:
    """The stores among these paths, each once, and the other paths."""
    stores, others = {}, []
    for path in paths:
        if path != "-" and (manifest := read_manifest(path.rstrip("/"))):
            stores[absolute(path)] = Snapshot(absolute(path), manifest)
        else:
            others.append(path)
    return list(stores.values()), others
