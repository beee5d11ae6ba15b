"""A table as the XML of an xlsx sheet (ECMA-376, part 1, 18.3), in which text is never a formula or a link."""

from collections.abc import Iterator
from datetime import date

import polars as pl

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
ROWS_AT_ONCE = 10_000
DAY_ZERO = date(1899, 12, 30)  # a date is the number of days since
BOLD, DATE = 1, 2  # places in `cellXfs`
STYLES = (
    f'<styleSheet xmlns="{MAIN}">'
    '<numFmts count="1"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/></numFmts>'
    '<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>'
    '<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>'
    '<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1"/>'
    '<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
    "</styleSheet>"
)
FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/><selection pane="bottomLeft"/>'
    "</sheetView></sheetViews>"
)
# XML cannot hold these characters, so xlsx spells them as _x001B_.
UNFIT = [*range(0x09), *range(0x0B, 0x20), 0xFFFE, 0xFFFF]
ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", **{chr(code): f"_x{code:04X}_" for code in UNFIT}}


def sheet_xml(table: pl.DataFrame, *, header: bool) -> Iterator[str]:
    """The sheet's text, in pieces."""
    first_row = 2 if header else 1
    last_cell = f"{_letters(table.width)}{max(first_row + len(table) - 1, 1)}"
    yield f'<worksheet xmlns="{MAIN}"><dimension ref="A1:{last_cell}"/>'
    if header:
        yield FROZEN_HEADER
    yield f"<cols>{''.join(_widths(table))}</cols><sheetData>"
    if header:
        yield _rows(pl.DataFrame({name: [name] for name in table.columns}), 1, BOLD)
    for start in range(0, len(table), ROWS_AT_ONCE):
        yield _rows(table.slice(start, ROWS_AT_ONCE), first_row + start)
    yield "</sheetData></worksheet>"


def _widths(table: pl.DataFrame) -> Iterator[str]:
    for place, column in enumerate(table.head(200), 1):
        longest = max([len(column.name), *column.cast(pl.String).str.len_chars().drop_nulls()])
        yield f'<col min="{place}" max="{place}" width="{min(longest + 3, 60)}" customWidth="1"/>'


def _letters(place: int) -> str:
    """A column's name: A for 1, Z for 26, AA for 27."""
    before, letter = divmod(place - 1, 26)
    return (_letters(before) if before else "") + chr(ord("A") + letter)


def _rows(table: pl.DataFrame, first_row: int, style: int = 0) -> str:
    number = pl.int_range(first_row, first_row + pl.len()).cast(pl.String)
    cells = []
    for index, dtype in enumerate(table.dtypes):
        kind, content = _content(pl.nth(index), dtype)
        attributes = f's="{DATE if dtype == pl.Date else style}"'
        cells.append(
            pl.format(f'<c r="{_letters(index + 1)}{{}}" {attributes} t="{{}}">{{}}</c>', number, kind, content)
        )
    row = pl.concat_str(pl.format('<row r="{}">', number), *cells, pl.lit("</row>"), ignore_nulls=True)
    text: str = table.select(row.str.join()).item()
    return text


def _content(values: pl.Expr, dtype: pl.DataType) -> tuple[pl.Expr, pl.Expr]:
    """Each cell's type and what is between its tags, which is null for no cell."""
    if dtype == pl.Boolean:
        return pl.lit("b"), pl.format("<v>{}</v>", values.cast(pl.UInt8))
    if dtype == pl.Date:
        return pl.lit("n"), pl.format("<v>{}</v>", (values - DAY_ZERO).dt.total_days())
    if dtype.is_numeric():
        is_error = ~values.cast(pl.Float64).is_finite()
        number = pl.when(is_error).then(pl.lit("#NUM!")).otherwise(values.cast(pl.String))
        return pl.when(is_error).then(pl.lit("e")).otherwise(pl.lit("n")), pl.format("<v>{}</v>", number)
    # Text that looks like the start of an escape has its `_` escaped.
    text = values.cast(pl.String).str.replace_all(r"_(x[0-9A-Fa-f]{4})", "_x005F_${1}")
    return pl.lit("inlineStr"), pl.format('<is><t xml:space="preserve">{}</t></is>', text.str.replace_many(ESCAPES))
