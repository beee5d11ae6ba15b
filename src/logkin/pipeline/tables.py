"""Tables of hits as inputs: Parquet files, such as those of `clean`, and Polars frames."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from logkin.columns import column
from logkin.columns.privacy import hide
from logkin.files import blocks
from logkin.files.cells import with_text_times
from logkin.files.parquet import INSTANTS, ParquetFile
from logkin.files.sources import Source
from logkin.hits import Hits
from logkin.options.values import listed
from logkin.parsing.account import Account
from logkin.parsing.parse import ParseOptions
from logkin.parsing.schema import PARSED
from logkin.pipeline.table_layout import NoHits, TableLayout, layout_of, unlogged_in, zone_name
from logkin.times.clocks import NO_OFFSETS, Clock, Offsets
from logkin.times.zones import UTC_ZONE, Zone

Frame: TypeAlias = pl.DataFrame | pl.LazyFrame

LINE_SIZE = 100  # a block has as many rows as it would have lines of this size


def paths_and_frames(inputs: Any) -> tuple[list[str], list[Frame]]:
    """One input, or lists of them."""
    if isinstance(inputs, pl.DataFrame | pl.LazyFrame):
        return [], [inputs]
    if isinstance(inputs, str | os.PathLike) or not isinstance(inputs, Iterable):
        return list(listed(inputs)), []
    parts = [paths_and_frames(one) for one in inputs]
    return [path for paths, _ in parts for path in paths], [frame for _, frames in parts for frame in frames]


@dataclass(frozen=True)
class TableBlock:
    """A block of a table."""

    layout: TableLayout
    columns: Sequence[str]
    frame: pl.DataFrame
    progress: int

    def read(self) -> tuple[Hits, Account]:
        layout, count = self.layout, len(self.frame)
        lacks_zone = layout.time in INSTANTS and not (layout.log_tz or zone_name(layout.schema[layout.time]))
        account = Account(count, count, count if lacks_zone else 0, self.progress, formats=(layout.format,))
        return layout.hits(self.frame, self.columns), account


@dataclass(frozen=True)
class TableRange:
    """The rows that one task reads."""

    layout: TableLayout
    columns: Sequence[str]
    data: ParquetFile | Frame  # a frame has only these rows, and the columns that are read
    at_once: int
    row_size: float = 0  # of the table's own bytes
    rows: range = range(0)  # of a Parquet file

    def blocks(self) -> Iterator[TableBlock]:
        """The rows in blocks: at least one, even if it is empty."""
        is_empty = True
        for frame in self._frames():
            is_empty = False
            yield TableBlock(self.layout, self.columns, frame, int(len(frame) * self.row_size))
        if is_empty:
            yield TableBlock(self.layout, self.columns, self.layout.schema.to_frame(), 0)

    def _frames(self) -> Iterable[pl.DataFrame]:
        if isinstance(self.data, ParquetFile):
            return self.data.read(self.layout.selection(self.columns), self.rows, self.at_once)
        return (
            [self.data] if isinstance(self.data, pl.DataFrame) else self.data.collect_batches(chunk_size=self.at_once)
        )


@dataclass(frozen=True)
class InputTable:
    layout: TableLayout
    data: ParquetFile | Frame
    source: Source | None = None

    @staticmethod
    def of_frame(frame: Frame, parsing: ParseOptions) -> "InputTable":
        unlogged = unlogged_in(frame) if isinstance(frame, pl.DataFrame) else frozenset()
        return InputTable(layout_of("the frame", "frame", frame.collect_schema(), unlogged, parsing), frame)

    @staticmethod
    def of_parquet(source: Source, parsing: ParseOptions, stack: ExitStack) -> "InputTable":
        file = ParquetFile.of(source, stack)
        return InputTable(layout_of(source.name, "parquet", file.schema, file.lacks, parsing), file, source)

    @property
    def size(self) -> int | None:
        if isinstance(self.data, pl.DataFrame):
            return int(self.data.estimated_size())
        return self.source.size if self.source else None

    @property
    def caveat(self) -> str | None:
        time = self.layout.time
        return None if time == "time" else f"A table has no time, so its requests count at the start of their {time}."

    @property
    def clock(self) -> Clock | None:
        """The zone and offsets of the table's times. None if it has no rows."""
        offsets: Offsets = NO_OFFSETS
        if isinstance(self.data, ParquetFile):
            if not self.data.rows:
                return None
            offsets = self.data.offsets
        if zone := offsets.zone():
            return Clock(Zone(minutes=zone.minutes), offsets)
        name = zone_name(self.layout.schema[self.layout.time])
        if name and (hours := re.fullmatch(r"Etc/GMT([+-]\d+)", name)):  # as `Zone.attach` labels an offset
            return Clock(Zone(minutes=-60 * int(hours[1])))
        return Clock(Zone.parse(name) if name else self.layout.log_tz or UTC_ZONE)

    def ranges(self, columns: Sequence[str], *, is_local: bool) -> list[TableRange]:
        """The table's rows, shared out for tasks. They have only those derived columns that the table gives."""
        layout, data, at_once = self.layout, self.data, blocks.BLOCK_SIZE // LINE_SIZE
        given = layout.given
        columns = [name for name in columns if name in given or column(name).is_parsed]
        if isinstance(data, ParquetFile):
            rows, row_size = range(data.rows), (self.size or 0) / max(data.rows, 1)
            ranges = [rows[at : at + at_once] for at in rows[::at_once]] if data.is_in_place else [rows]
            return [TableRange(layout, columns, data, at_once, row_size, some) for some in ranges]
        chosen = data.lazy().select(layout.selection(columns))
        if is_local and isinstance(data, pl.LazyFrame):
            return [TableRange(layout, columns, chosen, at_once)]
        frame = chosen.collect()  # a worker may not reach what a LazyFrame reads
        row_size = (self.size or 0) / max(len(frame), 1)
        return [TableRange(layout, columns, some, at_once, row_size) for some in frame.iter_slices(at_once)]


def describe_parquet(source: Source, parsing: ParseOptions, anonymize: bool, stack: ExitStack) -> dict[str, Any]:
    """A Parquet file's row in the output of `formats`."""
    try:
        table = InputTable.of_parquet(source, parsing, stack)
    except NoHits as error:
        return {"file": source.name, "problem": str(error)}
    if not table.clock:
        return {"file": source.name, "problem": "It is empty."}
    names = [*(name for name in PARSED if name != "logs_agent"), *table.layout.given, *table.layout.extras]
    hits, _ = next(table.ranges(names, is_local=True)[0].blocks()).read()
    first = hide(Hits.of(hits.frame().head(1)), names if anonymize else ()).frame()
    row = with_text_times(first, table.clock.start, None).cast(pl.String).row(0, named=True)
    values = {name: value for name, value in row.items() if value is not None}
    shown = {"fields": list(values), "values": list(values.values())}
    return {"file": source.name, "format": table.layout.format, "sampled": len(hits), "share": 1.0, **shown}
