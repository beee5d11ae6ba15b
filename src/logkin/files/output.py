"""Where a job's rows go: back to the caller, to standard output, to a file or to a Hadoop job folder."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import polars as pl

from logkin.engines.dataset import Dataset
from logkin.engines.local import local_engine
from logkin.errors import LogkinError, UsageError, check_names
from logkin.files.disks import base_name, disk_of, is_hidden
from logkin.files.encoding import FORMATS, Encoding
from logkin.files.targets import STDOUT, check_target, is_folder, new_file, new_folder
from logkin.options import check_options, pick
from logkin.zones import Zone

UTC_ZONE = Zone()
EXTENSIONS = {"ndjson": "jsonl", "pq": "parquet", "txt": "tsv", "htm": "html"}


@dataclass(frozen=True)
class Rows:
    """A table whose frames may still have to be computed."""

    frames: Dataset[pl.DataFrame]
    schema: pl.Schema

    def collect(self) -> pl.DataFrame:
        return pl.concat([self.schema.to_frame(), *self.frames])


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

    def encoding(self, zone: Zone) -> Encoding:
        header, null = (False, "-") if self.is_folder else (not self.no_header, "")
        return Encoding(self.kind, zone, self.time_format, header, self.raw, null, self.is_terminal)

    def deliver(self, rows: Rows, zone: Zone = UTC_ZONE) -> pl.DataFrame | None:
        """Return the rows, or stream them to the output."""
        if self.output is None:
            return rows.collect()
        if self.is_folder:
            self.write_folders({"": rows}, zone)
        else:
            encoding = self.encoding(zone)
            with new_file(self.output) as file:
                encoding.assemble(rows.frames.map(encoding.encode), rows.schema, file)
        return None

    def write_folders(self, tables: Mapping[str, Rows], zone: Zone) -> None:
        """Write each table as a job folder of that name inside the output folder. The empty name is the folder."""
        assert self.output is not None
        encoding = self.encoding(zone)
        with new_folder(self.output, overwrite=self.overwrite) as draft:
            disk = disk_of(draft)
            for name, rows in tables.items():
                folder = f"{draft}/{name}".rstrip("/")
                disk.make_folder(folder)
                parts = rows.frames.map(encoding.encode).consume(partial(_write_part, folder, encoding, rows.schema))
                written = disk.children(folder)
                for entry in written:
                    if is_hidden(entry.path):  # the draft of a task that was killed
                        disk.remove(entry.path)
                if sum(not is_hidden(entry.path) for entry in written) != parts:
                    raise LogkinError(
                        f"Spark's workers do not share {self.output}. Write to HDFS, S3 or a shared disk."
                    )
                disk.create(f"{folder}/_SUCCESS").close()


def _write_part(
    folder: str, encoding: Encoding, schema: pl.Schema, index: int, pieces: Iterator[bytes | pl.DataFrame]
) -> None:
    with new_file(f"{folder}/part-{index:05}") as file:
        encoding.assemble(pieces, schema, file)


def deliver_frame(
    frame: pl.DataFrame,
    options: dict[str, Any],
    *other_options: type,
    zone: Zone = UTC_ZONE,
    inputs: Iterable[str] = (),
) -> pl.DataFrame | None:
    """Return or write a small table that needs no engine."""
    check_options(options, Output, *other_options)
    output = pick(Output, options)
    output.check(inputs)
    with local_engine() as engine:
        return output.deliver(Rows(engine.items([frame]), frame.schema), zone)
