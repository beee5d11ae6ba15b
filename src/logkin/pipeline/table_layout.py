"""How the columns of a table become those of hits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from logkin.base.errors import LogkinError
from logkin.columns import COLUMNS, PUBLIC, column, own_column, parsed_needs
from logkin.columns.column import BEFORE_MASKS
from logkin.columns.places import OF_ADDRESSES
from logkin.files.parquet import INSTANTS
from logkin.hits import Coded, Hits
from logkin.log_formats.format import find_field
from logkin.parsing.missing_fields import FIELDS, FLAGS, LOGS, Lacks, flag_sources, with_flags
from logkin.parsing.parse import ParseOptions
from logkin.parsing.schema import MAX_BYTES, PARSED, YEARS
from logkin.times.zones import INSTANT, UTC_ZONE, Zone

TIMES = (*INSTANTS, "day")  # the first that a table has stands for the time
BOUNDS: dict[str, tuple[Any, Any]] = {"time": YEARS, "status": (0, 999), "bytes": (0, MAX_BYTES)}
MAY_BE_UNKNOWN = ("is_verified", "is_disallowed")  # the truth values whose null says something


class NoHits(LogkinError):
    """A table is not one of hits."""


@dataclass(frozen=True)
class TableLayout:
    """The columns of one table."""

    name: str
    format: str
    schema: pl.Schema  # by our names for the columns, in the table's order
    unlogged: Lacks  # the fields that its logs are known to lack, although it may have their columns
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
        at_hand = {*self.schema, *BEFORE_MASKS, "logs_agent", *(["time"] if self.time in INSTANTS else [])}
        derived = (name for name in self.schema if name in PUBLIC and name not in PARSED)
        return [name for name in derived if not at_hand.issuperset(parsed_needs([name])) or name in OF_ADDRESSES]

    @property
    def lacks(self) -> Lacks:
        """A table that has every parsed column has null ones for what its log lacked."""
        kept_as = {"user_agent": ["is_bot"], "referrer": ["channel", "referrer_domain"]}
        absent = {one for one in FIELDS if not any(map(self.stored, [one, *kept_as.get(one, [])]))}
        if "logs_agent" not in self.schema:
            return frozenset(absent)
        return frozenset(absent | (self.unlogged & set(FIELDS)))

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
        if name in COLUMNS:
            return [name] if name in self.schema else []
        return list(filter(None, [find_field(name, self.extras)]))

    def selection(self, columns: Sequence[str]) -> list[pl.Expr]:
        """Expressions that select these columns by position, since Polars takes some names for patterns."""
        needed = ("time", *columns, *self._flag_sources(columns))
        names = dict.fromkeys(one for name in needed for one in self.stored(name))
        return [pl.nth(self.schema.names().index(name)).alias(name) for name in names]

    def hits(self, rows: pl.DataFrame, columns: Sequence[str]) -> Hits:
        names = dict.fromkeys([*(name for name in columns if name not in FLAGS), *self._flag_sources(columns)])
        hits = Hits({name: self._column(rows, name) for name in names}, len(rows))
        if "logs_agent" in self.schema:
            return with_flags(hits, columns, self.lacks).select(columns)
        flags = {LOGS[field]: Coded.constant(pl.Series([field not in self.lacks]), len(rows)) for field in FIELDS}
        return hits.with_columns(flags).select(columns)

    def _flag_sources(self, columns: Sequence[str]) -> list[str]:
        """The columns that show row by row what was logged. Only a table with `logs_agent` shows that."""
        return flag_sources(columns, self.lacks) if "logs_agent" in self.schema else []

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
        values = values.fill_null(False) if dtype == pl.Boolean and name not in MAY_BE_UNKNOWN else values
        return Hits.of(values.rechunk().to_frame("values"))["values"]

    def _cast(self, values: pl.Series, name: str) -> pl.Series:
        dtype = column(name).dtype
        if dtype == INSTANT:
            if zone_name(values.dtype):
                return values.dt.convert_time_zone("UTC").cast(INSTANT)
            clocks = pl.lit(values.cast(pl.Datetime("us")))
            return pl.select((self.log_tz or UTC_ZONE).instant(clocks)).to_series()
        values = values.fill_nan(None) if values.dtype.is_float() else values
        try:
            return (values.cast(pl.String) if isinstance(dtype, pl.Enum) else values).cast(dtype)
        except pl.exceptions.PolarsError:
            raise LogkinError(f"{self.name} has a value that no {name} can have. Mend or rename that column.") from None


def zone_name(dtype: pl.DataType) -> str | None:
    return dtype.time_zone if isinstance(dtype, pl.Datetime) else None


def _can_be_text(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary, pl.Duration)


def _fits(dtype: pl.DataType, wanted: pl.DataType | type[pl.DataType]) -> bool:
    if wanted in (pl.String, pl.Enum):
        return dtype in (pl.String, pl.Enum, pl.Categorical, pl.Null)
    return dtype in (wanted.base_type(), pl.Null) or (dtype.is_numeric() and wanted.is_numeric())


def unlogged_in(frame: pl.DataFrame) -> Lacks:
    """The columns without a value. Beside agents, a column without referrers is that of a log in which all were `-`."""
    empty = frozenset(values.name for values in frame if not values.count())
    return empty if "user_agent" in empty else empty - {"referrer"}


def layout_of(name: str, format: str, schema: pl.Schema, unlogged: Lacks, parsing: ParseOptions) -> TableLayout:
    ours = {one if one in PUBLIC else own_column(one): dtype for one, dtype in schema.items()}
    if len(ours) < len(schema):
        raise NoHits(f"{name} has a column both with and without the prefix log_. Rename one.")
    layout = TableLayout(name, format, pl.Schema(ours), unlogged, parsing.zone if parsing.log_tz else None)
    layout.check()
    return layout
