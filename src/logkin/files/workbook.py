"""Tables as the sheets of an xlsx workbook, in which text is never a formula or a link."""

import io
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import BinaryIO

import polars as pl

from logkin.errors import LogkinError

MAX_ROWS = 1_048_575  # Excel's limit, less the header
MAX_CHARACTERS = 32_767
EXACT_INTEGERS = 2**53


def write_workbook(sheets: Mapping[str, Iterable[pl.DataFrame]], file: BinaryIO, *, header: bool = True) -> None:
    """Write flat frames, a sheet for each name."""
    from xlsxwriter import Workbook

    tables = {name: _gather(frames) for name, frames in sheets.items()}
    packed = io.BytesIO()
    settings = {"constant_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}
    with Workbook(packed, settings) as book:
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            title = re.sub(r"[\[\]:*?/\\']", " ", name)[:31]
            sheet = book.add_worksheet(None if book.get_worksheet_by_name(title) else title)
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            for index, column in enumerate(table.head(200).cast(pl.String)):
                longest = max([len(column.name), *column.str.len_chars().drop_nulls()])
                sheet.set_column(index, index, min(longest + 2, 60))
            if header:
                sheet.freeze_panes(1, 0)
            for index, row in enumerate(chain([table.columns] * header, table.iter_rows())):
                sheet.write_row(index, 0, row, bold if header and not index else None)
    file.write(packed.getbuffer())


def _gather(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One frame, refused as soon as a sheet cannot hold it whole."""
    parts: list[pl.DataFrame] = []
    for frame in frames:
        parts.append(frame)
        if sum(map(len, parts)) > MAX_ROWS:
            raise LogkinError(f"an xlsx sheet holds at most {MAX_ROWS:,} rows. Filter, or write .csv or .parquet.")
    table = pl.concat(parts)
    for column in table:
        if column.dtype == pl.String and (column.str.len_chars() > MAX_CHARACTERS).any():
            raise LogkinError(
                f"a value of {column.name} passes the {MAX_CHARACTERS:,} characters that an xlsx cell holds. "
                "Write .csv or .parquet."
            )
        if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= EXACT_INTEGERS).any():
            table = table.with_columns(column.cast(pl.String))
    return table
