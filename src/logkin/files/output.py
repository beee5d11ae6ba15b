"""Where a job's rows go: back to the caller, to standard output, to a file or to a Hadoop job folder."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import BinaryIO, Generic, TypeVar

import polars as pl

from logkin.base.errors import LogkinError, UsageError, check_names
from logkin.engines import open_engine
from logkin.engines.dataset import Dataset
from logkin.engines.notes import beside_note, with_notes, without_note
from logkin.files.disks import disk_of
from logkin.files.entries import base_name, is_hidden
from logkin.files.output_formats import FORMATS, Encoded, Encoding, as_frame
from logkin.files.targets import STDOUT, check_target, is_folder, new_file, new_folder
from logkin.hits import Hits
from logkin.times.zones import UTC_ZONE, Zone

EXTENSIONS = {"ndjson": "jsonl", "pq": "parquet", "txt": "tsv", "htm": "html", "md": "markdown"}


N = TypeVar("N")


@dataclass(frozen=True)
class Rows(Generic[N]):
    """A table whose pieces may still have to be computed. Each comes with a note."""

    pieces: Dataset[tuple[pl.DataFrame | Hits, N]]
    schema: pl.Schema
    zone_of: Callable[[N], Zone] | None = None  # from its note, if a piece has a zone of its own
    lacks: frozenset[str] = frozenset()  # for hits, the fields that their logs lack

    @staticmethod
    def of(frames: Dataset[pl.DataFrame], schema: pl.Schema) -> "Rows[None]":
        return Rows(frames.map(without_note), schema)

    def frames(self) -> Iterator[pl.DataFrame]:
        return (as_frame(piece) for piece, _ in self.pieces)

    def collect(self) -> tuple[pl.DataFrame, list[N]]:
        frames, notes = with_notes(list, self.pieces.map(beside_note(as_frame)))
        return pl.concat([self.schema.to_frame(), *frames]), notes

    def encoded(self, encoding: Encoding) -> Dataset[tuple[Encoded, N]]:
        zone_of = self.zone_of

        def encode(noted: tuple[pl.DataFrame | Hits, N]) -> tuple[Encoded, N]:
            piece, note = noted
            return (replace(encoding, zone=zone_of(note)) if zone_of else encoding).encode(piece), note

        return self.pieces.map(encode)

    def write(self, encoding: Encoding, file: BinaryIO) -> list[N]:
        return with_notes(lambda pieces: encoding.assemble(pieces, self.schema, file), self.encoded(encoding))[1]


@dataclass(frozen=True)
class Output:
    """The output options of every job. Without `output`, the job returns its rows."""

    output: str | None = None
    format: str | None = None
    overwrite: bool = False
    no_header: bool = False
    time_format: str | None = None
    raw: bool = False

    @property
    def is_folder(self) -> bool:
        return self.output is not None and is_folder(self.output)

    @property
    def is_terminal(self) -> bool:
        return self.output == STDOUT and sys.stdout.isatty()

    @property
    def kind(self) -> str:
        """The format: as given, else by the extension, else the one that suits the target."""
        if self.format:
            return self.format
        if self.is_folder:
            return "tsv"
        extension = os.path.splitext(base_name(self.output or ""))[1][1:].lower()
        return EXTENSIONS.get(extension, extension) or ("table" if self.is_terminal else "csv")

    def check(self, inputs: Iterable[str], formats: Iterable[str] = FORMATS) -> None:
        """Refuse, before any work is done, what could not be written."""
        if self.output is None:
            return
        if self.kind not in (formats := tuple(formats)):
            check_names("format", filter(None, [self.format]), formats)
            raise UsageError(f"the name {self.output} gives no format. Use one of: {', '.join(formats)}; or --format.")
        if self.is_terminal and self.kind in ("parquet", "xlsx"):
            raise UsageError(f"{self.kind} cannot be read on a terminal. Write it with -o FILE.")
        try:
            pl.select(Zone().text(pl.lit(datetime.now(UTC)), self.time_format))
        except pl.exceptions.PolarsError:
            raise UsageError(f"--time-format '{self.time_format}' is no strftime layout, such as %Y-%m-%d.") from None
        check_target(self.output, inputs, overwrite=self.overwrite)

    def encoding(self, zone: Zone, lacks: frozenset[str] = frozenset()) -> Encoding:
        header, null = (False, "-") if self.is_folder else (not self.no_header, "")
        return Encoding(self.kind, zone, self.time_format, header, self.raw, null, self.is_terminal, lacks)

    def deliver(self, rows: Rows[N], zone: Zone = UTC_ZONE) -> tuple[pl.DataFrame | None, list[N]]:
        """Return the rows, or stream them to the output. Their notes come back either way."""
        if self.output is None:
            return rows.collect()
        if self.is_folder:
            return None, self.write_folders({"": rows}, zone)
        with new_file(self.output) as file:
            return None, rows.write(self.encoding(zone, rows.lacks), file)

    def deliver_small(self, frame: pl.DataFrame, zone: Zone = UTC_ZONE) -> pl.DataFrame | None:
        """Write or return rows that are all in one frame."""
        with open_engine() as engine:
            return self.deliver(Rows.of(engine.items([frame]), frame.schema), zone)[0]

    def write_folders(self, tables: Mapping[str, Rows[N]], zone: Zone) -> list[N]:
        """Write each table as a job folder of that name inside the output folder. The empty name is the folder."""
        assert self.output is not None
        notes = list[N]()
        with new_folder(self.output, overwrite=self.overwrite) as draft:
            disk = disk_of(draft)
            for name, rows in tables.items():
                folder = f"{draft}/{name}".rstrip("/")
                disk.make_folder(folder)
                encoding = self.encoding(zone, rows.lacks)
                parts = rows.encoded(encoding).consume(partial(_write_part, folder, encoding, rows.schema))
                notes += [note for part in parts for note in part]
                written = disk.children(folder)
                for entry in written:
                    if is_hidden(entry.path):  # the draft of a task that was killed
                        disk.remove(entry.path)
                if sum(not is_hidden(entry.path) for entry in written) != len(parts):
                    raise LogkinError(
                        f"Spark's workers do not share {self.output}. Write to HDFS, S3 or a shared disk."
                    )
                disk.create(f"{folder}/_SUCCESS").close()
        return notes


def _write_part(
    folder: str, encoding: Encoding, schema: pl.Schema, index: int, noted: Iterator[tuple[Encoded, N]]
) -> list[N]:
    extension = ".parquet" if encoding.format == "parquet" else ""  # by which other tools find the files
    with new_file(f"{folder}/part-{index:05}{extension}") as file:
        return with_notes(lambda pieces: encoding.assemble(pieces, schema, file), noted)[1]


def deliver_frame(
    frame: pl.DataFrame,
    output: Output,
    *,
    zone: Zone = UTC_ZONE,
    inputs: Iterable[str] = (),
) -> pl.DataFrame | None:
    """Return or write a small table that needs no engine."""
    output.check(inputs)
    return output.deliver_small(frame, zone)
