"""Frames as the bytes of each output format.

`encode` runs in the workers, a frame at a time. `assemble` joins what they made into one file.
"""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeAlias

import polars as pl

from logkin.files.aligned import aligned
from logkin.files.cells import each_text, flat, with_text_times, without_controls, without_formulas, without_tabs
from logkin.files.delimited_lines import joined_lines
from logkin.files.parquet import ParquetRows, write_parquet
from logkin.files.workbook import write_workbook
from logkin.hits import Hits
from logkin.kernels.declare import Bytes
from logkin.times.zones import Zone

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx", "table")
SEPARATORS = {"csv": ",", "tsv": "\t"}

Encoded: TypeAlias = bytes | Bytes | pl.DataFrame | ParquetRows


def as_frame(rows: pl.DataFrame | Hits) -> pl.DataFrame:
    return rows.frame() if isinstance(rows, Hits) else rows


@dataclass(frozen=True)
class Encoding:
    format: str
    zone: Zone
    time_format: str | None = None
    header: bool = True
    raw: bool = False
    null: str = ""
    terminal: bool = False
    lacks: frozenset[str] = frozenset()  # the fields that the rows' logs lack, which Parquet notes

    @property
    def has_lists(self) -> bool:
        """Whether a list stays a list. Elsewhere it is joined with commas."""
        return self.format in ("json", "jsonl", "parquet")

    def encode(self, rows: pl.DataFrame | Hits | Bytes) -> Encoded:
        """Rows as text, or as a frame for the formats that cannot be written in pieces. Text stays as it is."""
        if not isinstance(rows, pl.DataFrame | Hits):
            return rows
        if self.format == "parquet":
            return ParquetRows.of(as_frame(rows), self.zone)
        if self.format in ("xlsx", "table"):
            return flat(with_text_times(as_frame(rows), self.zone, self.time_format))
        if self.format in SEPARATORS and isinstance(rows, Hits) and len(rows):
            lines = joined_lines(rows, self._lines, SEPARATORS[self.format], has_iso_times=not self.time_format)
            if lines is not None:
                return lines
        return self._lines(as_frame(rows))

    def _lines(self, frame: pl.DataFrame) -> bytes:
        frame = with_text_times(frame, self.zone, self.time_format)
        if not self.has_lists:
            frame = flat(frame)
        if self.terminal:
            frame = each_text(frame, without_controls)
        text = io.BytesIO()
        if self.format == "csv":
            frame = frame if self.raw else each_text(frame, without_formulas)
            frame.write_csv(text, include_header=False, null_value=self.null)
        elif self.format == "tsv":
            frame = each_text(frame, without_tabs)
            frame.write_csv(text, include_header=False, null_value=self.null, separator="\t", quote_style="never")
        else:
            frame.write_ndjson(text)
        return text.getvalue()

    def assemble(self, pieces: Iterable[Encoded], schema: pl.Schema, file: BinaryIO, *, is_live: bool = False) -> None:
        """Write encoded pieces, in order, as one file."""
        if self.format in ("csv", "tsv", "json", "jsonl"):
            texts = (piece for piece in pieces if not isinstance(piece, pl.DataFrame | ParquetRows) and len(piece))
            self._assemble_text(texts, schema, file)
        elif self.format == "table":
            file.writelines(aligned(self._frames(pieces, schema), header=self.header, is_live=is_live))
        elif self.format == "xlsx":
            write_workbook({"logkin": self._frames(pieces, schema)}, file, header=self.header)
        else:
            write_parquet((piece for piece in pieces if isinstance(piece, ParquetRows)), schema, self.lacks, file)

    def _frames(self, pieces: Iterable[Encoded], schema: pl.Schema) -> Iterable[pl.DataFrame]:
        """The frames that have rows, or one without, which still names the columns."""
        empty = True
        for piece in pieces:
            if isinstance(piece, pl.DataFrame) and len(piece):
                empty = False
                yield piece
        if empty and isinstance(blank := self.encode(schema.to_frame()), pl.DataFrame):
            yield blank

    def _assemble_text(self, pieces: Iterable[Any], schema: pl.Schema, file: BinaryIO) -> None:
        pieces = iter(pieces)
        first = next(pieces, b"")  # a run that fails at once writes nothing, not even a header
        if self.format == "json":
            file.write(b"[" + (b"\n" + first[:-1].replace(b"\n", b",\n") if first else b""))
            file.writelines(b",\n" + piece[:-1].replace(b"\n", b",\n") for piece in pieces)
            file.write(b"\n]\n")
            return
        if self.header and self.format != "jsonl":
            file.write(self._lines(pl.DataFrame({name: [name] for name in schema})))
        file.write(first)
        file.writelines(pieces)
