"""Tables of hits as inputs: Parquet files, such as those of `clean`, and Polars frames."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from logkin.clocks import NO_OFFSETS, Clock, Offsets
from logkin.columns import PUBLIC, column, lineage, own_column, parsed_needs
from logkin.columns.privacy import hide
from logkin.errors import LogkinError
from logkin.files import blocks
from logkin.files.cells import with_text_times
from logkin.files.parquet import INSTANTS, ParquetFile
from logkin.files.sources import Source
from logkin.hits import Coded, Hits
from logkin.options import listed
from logkin.parsing.account import Account
from logkin.parsing.convert import MAX_BYTES, PARSED, YEARS
from logkin.parsing.format import find_field
from logkin.parsing.parse import Parsing
from logkin.zones import INSTANT, UTC_ZONE, Zone

Frame: TypeAlias = pl.DataFrame | pl.LazyFrame

LINE_SIZE = 100  # a block has as many rows as it would have lines of this size
TIMES = (*INSTANTS, "day")  # the first that a table has stands for the time
BOUNDS: dict[str, tuple[Any, Any]] = {"time": YEARS, "status": (0, 999), "bytes": (0, MAX_BYTES)}


class NoHits(LogkinError):
    """A table is not one of hits."""


def paths_and_frames(inputs: Any) -> tuple[list[str], list[Frame]]:
    """One input, or lists of them."""
    if isinstance(inputs, pl.DataFrame | pl.LazyFrame):
        return [], [inputs]
    if isinstance(inputs, str | os.PathLike) or not isinstance(inputs, Iterable):
        return list(listed(inputs)), []
    parts = [paths_and_frames(one) for one in inputs]
    return [path for paths, _ in parts for path in paths], [frame for _, frames in parts for frame in frames]


@dataclass(frozen=True)
class Layout:
    """How a table's columns become those of hits."""

    name: str
    format: str
    schema: pl.Schema  # by our names for the columns, in the table's order
    log_tz: Zone | None  # for times without a zone

    @property
    def time(self) -> str:
        return next(name for name in TIMES if name in self.schema)

    @property
    def extras(self) -> list[str]:
        return [name for name, dtype in self.schema.items() if name not in PUBLIC and _can_be_text(dtype)]

    @property
    def given(self) -> list[str]:
        """The derived columns to take as they are: the table lacks what they are made from, or they are places."""
        at_hand = {*self.schema, "logs_agent", *(["time"] if self.time in INSTANTS else [])}
        derived = (name for name in self.schema if name in PUBLIC and name not in PARSED)
        return [name for name in derived if not at_hand.issuperset(parsed_needs([name])) or "_place" in lineage([name])]

    def check(self) -> None:
        if not any(name in self.schema for name in TIMES):
            raise NoHits(f"{self.name} has no column time, so it holds no hits. Give `clean` --fields with time.")
        for name, dtype in self.schema.items():
            if name in (*PARSED, *self.given, self.time) and not _fits(dtype, column(name).dtype):
                wanted = column(name).dtype.base_type()
                raise NoHits(f"the column {name} of {self.name} is {dtype}, not {wanted}. Cast it, or rename it.")

    def stored(self, name: str) -> list[str]:
        """The table's columns that one of ours is read from."""
        if name == "time":
            return [self.time]
        if name == "url" and "url" not in self.schema and "path" in self.schema:
            return [one for one in ("path", "query") if one in self.schema]
        if name in PUBLIC:
            return [name] if name in self.schema else []
        return list(filter(None, [find_field(name, self.extras)]))

    def selection(self, columns: Sequence[str]) -> list[pl.Expr]:
        """By position, since Polars takes some names for patterns."""
        names = dict.fromkeys(one for name in ("time", *columns) for one in self.stored(name))
        return [pl.nth(self.schema.names().index(name)).alias(name) for name in names]

    def hits(self, rows: pl.DataFrame, columns: Sequence[str]) -> Hits:
        return Hits({name: self._column(rows, name) for name in columns}, len(rows))

    def _column(self, rows: pl.DataFrame, name: str) -> Coded:
        stored, dtype = self.stored(name), column(name).dtype
        if not stored:
            value = "user_agent" in self.schema if name == "logs_agent" else None
            return Coded.constant(pl.Series([value], dtype=dtype), len(rows))
        values = rows[stored[0]]
        if stored == ["path", "query"]:
            values = values.cast(pl.String) + ("?" + rows["query"].cast(pl.String)).fill_null("")
        values = self._cast(values, name)
        if name == "time" and values.has_nulls():
            raise LogkinError(f"{self.name} has a row without a time. Drop or fill those rows.")
        if name in BOUNDS and len(wrong := values.filter(~values.is_between(*BOUNDS[name]))):
            raise LogkinError(f"{self.name} has the impossible {name} {wrong.cast(pl.String)[0]}. Drop those rows.")
        values = values.fill_null(False) if dtype == pl.Boolean else values
        return Hits.of(values.rechunk().to_frame("values"))["values"]

    def _cast(self, values: pl.Series, name: str) -> pl.Series:
        dtype = column(name).dtype
        if dtype == INSTANT:
            if _zone_name(values.dtype):
                return values.dt.convert_time_zone("UTC").cast(INSTANT)
            clocks = pl.lit(values.cast(pl.Datetime("us")))
            return pl.select((self.log_tz or UTC_ZONE).instant(clocks)).to_series()
        values = values.fill_nan(None) if values.dtype.is_float() else values
        try:
            return (values.cast(pl.String) if isinstance(dtype, pl.Enum) else values).cast(dtype)
        except pl.exceptions.PolarsError:
            raise LogkinError(f"{self.name} has a value that no {name} can have. Mend or rename that column.") from None


def _zone_name(dtype: pl.DataType) -> str | None:
    return dtype.time_zone if isinstance(dtype, pl.Datetime) else None


def _can_be_text(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary, pl.Duration)


def _fits(dtype: pl.DataType, wanted: pl.DataType | type[pl.DataType]) -> bool:
    if wanted in (pl.String, pl.Enum):
        return dtype in (pl.String, pl.Enum, pl.Categorical, pl.Null)
    return dtype in (wanted.base_type(), pl.Null) or (dtype.is_numeric() and wanted.is_numeric())


@dataclass(frozen=True)
class Rows:
    """A block of a table."""

    layout: Layout
    columns: Sequence[str]
    frame: pl.DataFrame
    progress: int

    def read(self) -> tuple[Hits, Account]:
        layout, count = self.layout, len(self.frame)
        lacks_zone = layout.time in INSTANTS and not (layout.log_tz or _zone_name(layout.schema[layout.time]))
        account = Account(count, count, count if lacks_zone else 0, self.progress, formats=(layout.format,))
        return layout.hits(self.frame, self.columns), account


@dataclass(frozen=True)
class Portion:
    """The rows that one task reads."""

    layout: Layout
    columns: Sequence[str]
    data: ParquetFile | Frame  # a frame has only these rows, and the columns that are read
    at_once: int
    row_size: float = 0  # of the table's own bytes
    rows: range = range(0)  # of a Parquet file

    def blocks(self) -> Iterator[Rows]:
        """At least one."""
        is_empty = True
        for frame in self._frames():
            is_empty = False
            yield Rows(self.layout, self.columns, frame, int(len(frame) * self.row_size))
        if is_empty:
            yield Rows(self.layout, self.columns, self.layout.schema.to_frame(), 0)

    def _frames(self) -> Iterable[pl.DataFrame]:
        if isinstance(self.data, ParquetFile):
            return self.data.read(self.layout.selection(self.columns), self.rows, self.at_once)
        return (
            [self.data] if isinstance(self.data, pl.DataFrame) else self.data.collect_batches(chunk_size=self.at_once)
        )


@dataclass(frozen=True)
class Table:
    layout: Layout
    data: ParquetFile | Frame
    source: Source | None = None

    @staticmethod
    def of_frame(frame: Frame, parsing: Parsing) -> "Table":
        return Table(_layout("the frame", "frame", frame.collect_schema(), parsing), frame)

    @staticmethod
    def of_parquet(source: Source, parsing: Parsing, stack: ExitStack) -> "Table":
        file = ParquetFile.of(source, stack)
        return Table(_layout(source.name, "parquet", file.schema, parsing), file, source)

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
        """None if it has no rows."""
        offsets: Offsets = NO_OFFSETS
        if isinstance(self.data, ParquetFile):
            if not self.data.rows:
                return None
            offsets = self.data.offsets
        if zone := offsets.zone():
            return Clock(Zone(minutes=zone.minutes), offsets)
        name = _zone_name(self.layout.schema[self.layout.time])
        if name and (hours := re.fullmatch(r"Etc/GMT([+-]\d+)", name)):  # as `Zone.attach` labels an offset
            return Clock(Zone(minutes=-60 * int(hours[1])))
        return Clock(Zone.parse(name) if name else self.layout.log_tz or UTC_ZONE)

    def portions(self, columns: Sequence[str], *, is_local: bool) -> list[Portion]:
        """Of the derived columns, they have only those that the table gives."""
        layout, data, at_once = self.layout, self.data, blocks.BLOCK_SIZE // LINE_SIZE
        given = layout.given
        columns = [name for name in columns if name in given or not column(name).derive]
        if isinstance(data, ParquetFile):
            rows, row_size = range(data.rows), (self.size or 0) / max(data.rows, 1)
            ranges = [rows[at : at + at_once] for at in rows[::at_once]] if data.is_in_place else [rows]
            return [Portion(layout, columns, data, at_once, row_size, some) for some in ranges]
        chosen = data.lazy().select(layout.selection(columns))
        if is_local and isinstance(data, pl.LazyFrame):
            return [Portion(layout, columns, chosen, at_once)]
        frame = chosen.collect()  # a worker may not reach what a LazyFrame reads
        row_size = (self.size or 0) / max(len(frame), 1)
        return [Portion(layout, columns, some, at_once, row_size) for some in frame.iter_slices(at_once)]


def _layout(name: str, format: str, schema: pl.Schema, parsing: Parsing) -> Layout:
    ours = {one if one in PUBLIC else own_column(one): dtype for one, dtype in schema.items()}
    if len(ours) < len(schema):
        raise NoHits(f"{name} has a column both with and without the prefix log_. Rename one.")
    layout = Layout(name, format, pl.Schema(ours), parsing.zone if parsing.log_tz else None)
    layout.check()
    return layout


def describe_parquet(source: Source, parsing: Parsing, anonymize: bool, stack: ExitStack) -> dict[str, Any]:
    """Its row in `formats`."""
    try:
        table = Table.of_parquet(source, parsing, stack)
    except NoHits as error:
        return {"file": source.name, "problem": str(error)}
    if not table.clock:
        return {"file": source.name, "problem": "It is empty."}
    names = [*(name for name in PARSED if name != "logs_agent"), *table.layout.given, *table.layout.extras]
    hits, _ = next(table.portions(names, is_local=True)[0].blocks()).read()
    first = hide(Hits.of(hits.frame().head(1)), names if anonymize else ()).frame()
    row = with_text_times(first, table.clock.start, None).cast(pl.String).row(0, named=True)
    values = {name: value for name, value in row.items() if value is not None}
    shown = {"fields": list(values), "values": list(values.values())}
    return {"file": source.name, "format": table.layout.format, "sampled": len(hits), "share": 1.0, **shown}
