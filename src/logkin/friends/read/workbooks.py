"""An xlsx workbook as text."""

import io

import polars as pl

from logkin.base.errors import LogkinError
from logkin.base.notices import notice
from logkin.files.sources import Source

ZIP_START = b"PK\x03\x04"


def workbook_text(source: Source, data: bytes) -> bytes:
    """The first filled sheet's rows, with tabs between their cells."""
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
        filled = [sheet for sheet in sheets if sheet.height and sheet.width]
    except fastexcel.FastExcelError as error:
        raise LogkinError(f"{source.name} is a zip archive, but no xlsx workbook. Unpack it first.") from error
    if not filled:
        return b""
    if filled[1:]:
        names = ", ".join(sheet.name for sheet in filled[1:])
        notice(f"{source.name}: read the sheet {filled[0].name}, and not {names}.")
    text = io.BytesIO()
    cells = filled[0].to_polars().select(pl.all().cast(pl.String).str.replace_all(r"\s*\n\s*", ", "))
    cells.write_csv(text, separator="\t", include_header=False)
    return text.getvalue()
