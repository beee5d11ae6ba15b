"""A graph's file as numbered lines, and lines as cells."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from logkin.base.errors import LogkinError
from logkin.base.notices import excerpt
from logkin.base.text import decode_lines, patch, split_lines

SAMPLE = 20_000  # lines, by which a layout is told
INTEGER = "^[+-]?[0-9]+$"
SPACE = " "  # as a separator, any run of spaces and tabs
QUOTED = '"(?:[^"]|"")*"'
BLANKS = " \t\r\n\xa0\u3000\ufeff\u200b"


class NeedsWholeText(LogkinError):
    """A sample of a file's lines cannot tell its layout, but all of them may."""


@dataclass(frozen=True)
class Lines:
    """Some of a file's lines, with their numbers for messages."""

    source: str
    frame: pl.DataFrame  # `number`, `line`
    is_sample: bool = False

    @property
    def text(self) -> pl.Series:
        return self.frame["line"]

    def only(self, which: pl.Series | pl.Expr) -> "Lines":
        return replace(self, frame=self.frame.filter(which))

    def with_text(self, text: pl.Series) -> "Lines":
        return replace(self, frame=self.frame.with_columns(line=text))

    def need_whole_text(self) -> None:
        if self.is_sample:
            raise NeedsWholeText

    def fail(
        self, which: pl.Series, problem: str, remedy: str = "Mend it, or name the layout with --graph-format."
    ) -> None:
        """Refuse the first of these lines, if there is one."""
        if which.any():
            number, line = self.frame.filter(which).select("number", "line").row(0)
            raise LogkinError(f"{self.source} line {number} {problem}:\n  {excerpt(line)}\n{remedy}")


def with_newlines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(with_newlines(data), np.uint8) == ord("\n")))


def numbered_lines(source: str, data: bytes, first: int) -> pl.DataFrame:
    data = with_newlines(data)
    try:
        if b"\0" in data:
            raise UnicodeDecodeError("utf-8", data, data.index(b"\0"), 0, "NUL")
        lines = split_lines(data)
    except UnicodeDecodeError as error:
        raise LogkinError(
            f"{source} line {first + count_lines(data[: error.start])} is not UTF-8 text, and a guess could merge two "
            "people's names. Name the file's encoding with --encoding, such as cp1252, gbk or utf-16."
        ) from None
    return pl.DataFrame({"number": pl.int_range(first, first + len(lines), eager=True), "line": lines})


def _open_quotes(text: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """The lines that open a quoted cell and leave it open, and those that end inside one. None if there are none."""
    if not text.str.contains('"', literal=True).any():
        return None
    opens = text.str.replace_all(QUOTED + r" *([\t,;|]|$)", "${1}").str.contains(r'(?:^|[\t,;|]) *"(?:[^"]|"")*$')
    if not (opens := opens & ~text.str.contains(r"^\s*[#%]")).any():
        return None
    quotes = text.str.count_matches('"', literal=True).set(opens.cum_sum() == 0, 0)
    return opens, quotes.cum_sum() % 2 == 1


def ends_in_quotes(data: bytes) -> bool:
    if b'"' not in data or data.count(b'"') % 2 == 0:
        return False
    found = _open_quotes(decode_lines(with_newlines(data)))
    return bool(found and found[1][-1])


def join_quoted(lines: Lines) -> Lines:
    """A quoted cell may hold line breaks. Its lines become one, with commas for the breaks."""
    if not (found := _open_quotes(lines.text)):
        return lines
    opens, inside = found
    lines.fail(opens & (opens.cum_sum() == 1) & inside[-1], "opens a quote that is never closed", "Close or remove it.")
    record = (~inside.shift(fill_value=False)).cum_sum().alias("record")
    joined = lines.frame.group_by(record, maintain_order=True).agg(
        pl.col("number").first(), pl.col("line").str.join(", ")
    )
    return replace(lines, frame=joined.drop("record"))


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
