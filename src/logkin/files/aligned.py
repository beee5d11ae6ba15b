"""Rows as aligned columns, for reading on a terminal. No cell is ever cut."""

from collections.abc import Iterable, Iterator

import polars as pl

from logkin.files.cells import each_text, without_controls
from logkin.notices import inert

# A longer cell pushes the rest of its own row aside, rather than widening every row.
WIDEST = 60


def aligned(frames: Iterable[pl.DataFrame], *, header: bool) -> Iterator[bytes]:
    """Flat frames as text. The first frame sets the widths, so that rows stream."""
    widths: dict[str, int] = {}
    for frame in frames:
        numeric = {name for name, dtype in frame.schema.items() if dtype.is_numeric()}
        cells = each_text(frame, without_controls).select(map(_readable, frame.columns, frame.dtypes))
        if not widths:
            longest = cells.select(_width(pl.all()).max().clip(upper_bound=WIDEST).fill_null(0)).row(0)
            widths = {name: max(len(name), width) for name, width in zip(cells.columns, longest, strict=True)}
            if header:
                titles = {name: [inert(name), "─" * width] for name, width in widths.items()}
                cells = pl.concat([pl.DataFrame(titles), cells])
        padded = []
        for name, width in widths.items():
            cell = pl.col(name)
            characters = (width + cell.str.len_chars().cast(pl.Int64) - _width(cell)).clip(lower_bound=0)
            padded.append(cell.str.pad_start(characters) if name in numeric else cell.str.pad_end(characters))
        lines = cells.select(pl.concat_str(padded, separator="  ").str.strip_chars_end(" "))
        yield lines.write_csv(include_header=False, quote_style="never").encode()


def _width(cell: pl.Expr) -> pl.Expr:
    wide = cell.str.count_matches(r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Emoji_Presentation}！-｠]")
    return (cell.str.len_chars() + wide).cast(pl.Int64)


def _readable(name: str, dtype: pl.DataType) -> pl.Expr:
    text = (pl.col(name).round(4) if dtype.is_float() else pl.col(name)).cast(pl.String)
    if dtype.is_integer() and name != "asn":  # which is a name
        text = text.str.reverse().str.replace_all("([0-9]{3})", "${1},").str.reverse().str.replace("^(-?),", "${1}")
    return text.fill_null("-")
