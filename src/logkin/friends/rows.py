"""A graph's file as numbered lines, and lines as cells."""

import io
from dataclasses import dataclass

import polars as pl

from logkin.errors import LogkinError
from logkin.files.blocks import blocks, open_stream
from logkin.files.sources import Source
from logkin.notices import excerpt, notice
from logkin.text import patch, split_lines

MAX_LINE = 256 << 20
SAMPLE = 20_000  # lines, by which a layout is told
INTEGER = "^[+-]?[0-9]+$"
SPACE = " "  # as a separator, any run of spaces and tabs
QUOTED = '"(?:[^"]|"")*"'
BLANKS = " \t\r\n\xa0\u3000\ufeff\u200b"


@dataclass(frozen=True)
class Lines:
    source: str
    frame: pl.DataFrame  # `number`, `line`

    def only(self, which: pl.Series) -> "Lines":
        return Lines(self.source, self.frame.filter(which))

    def fail(
        self, which: pl.Series, problem: str, remedy: str = "Mend it, or name the layout with --graph-format."
    ) -> None:
        """Refuse the first of these lines, if there is one."""
        if which.any():
            number, line = self.frame.filter(which).select("number", "line").row(0)
            raise LogkinError(f"{self.source} line {number} {problem}:\n  {excerpt(line)}\n{remedy}")


def read_lines(source: Source, encoding: str) -> Lines:
    """Every line of a text file, or every row of a workbook with tabs between its cells."""
    parts: list[pl.Series] = []
    with open_stream(source, encoding, errors="strict") as stream:
        pieces = blocks(stream, MAX_LINE, refuse_long=source.name)
        for data in pieces:
            if not parts and data.startswith(b"PK\x03\x04"):
                data = _workbook_text(source, b"".join([data, *pieces]))
            try:
                if b"\0" in data:
                    raise UnicodeDecodeError("utf-8", data, data.index(b"\0"), 0, "NUL")
                parts.append(split_lines(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data))
            except UnicodeDecodeError as error:
                number = sum(map(len, parts)) + data.count(b"\n", 0, error.start) + 1
                raise LogkinError(
                    f"{source.name} line {number} is not UTF-8 text, and a guess could merge two people's names. "
                    "Name the file's encoding with --encoding, such as cp1252, gbk or utf-16."
                ) from None
    lines = pl.concat(parts or [split_lines(b"")])
    return Lines(source.name, lines.to_frame("line").with_row_index("number", 1))


def _workbook_text(source: Source, data: bytes) -> bytes:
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


def join_quoted(lines: Lines) -> Lines:
    """A quoted cell may hold line breaks. Its lines become one, with commas for the breaks."""
    text = lines.frame["line"]
    if not text.str.contains('"', literal=True).any():
        return lines
    opens = text.str.replace_all(QUOTED + r" *([\t,;|]|$)", "${1}").str.contains(r'(?:^|[\t,;|]) *"(?:[^"]|"")*$')
    if not (opens := opens & ~text.str.contains(r"^\s*[#%]")).any():
        return lines
    odd = (text.str.count_matches('"', literal=True) % 2) * (opens.cum_sum() > 0)
    inside = odd.cum_sum() % 2 == 1
    lines.fail(opens & (opens.cum_sum() == 1) & inside[-1], "opens a quote that is never closed", "Close or remove it.")
    record = (~inside.shift(fill_value=False)).cum_sum().alias("record")
    joined = lines.frame.group_by(record, maintain_order=True).agg(
        pl.col("number").first(), pl.col("line").str.join(", ")
    )
    return Lines(lines.source, joined.drop("record"))


def split_cells(text: pl.Series, separator: str) -> pl.Series:
    """Each text as a list of cells without their quotes. Null where the quotes are wrong."""
    if separator == SPACE:
        text = text.str.strip_chars(BLANKS)
    has_quote = text.str.contains('"', literal=True)
    if separator == SPACE:
        spaced = patch(text, text.str.contains(r"  |\t") & ~has_quote, lambda some: some.str.replace_all("[ \t]+", " "))
        cells = spaced.str.split(" ")
    else:
        cells = text.str.split(separator)
    if not has_quote.any():
        return cells
    mark = "[ \t]+" if separator == SPACE else pl.escape_regex(separator)
    banned = " \t" if separator == SPACE else mark
    pad = "" if separator == SPACE else " *"
    cell = f'(?:{pad}{QUOTED}{pad}|{pad}(?:[^{banned}" ][^{banned}]*)?){mark}'
    closed = text + separator
    unmarked = pl.element().str.replace(f"{mark}$", "").str.strip_chars(" ")
    unquoted = unmarked.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    found = closed.str.extract_all(cell).list.eval(
        pl.when(unmarked.str.starts_with('"')).then(unquoted).otherwise(unmarked)
    )
    is_sound = closed.str.contains(f"^(?:{cell})+$")
    return pl.select(pl.when(~has_quote).then(cells).when(is_sound).then(found)).to_series()
