"""Rows as aligned columns, for reading on a terminal. No cell is ever cut."""

import io
from collections.abc import Iterable, Iterator
from typing import cast

import polars as pl

from logkin.base.notices import inert
from logkin.base.text import patch
from logkin.base.threads import side_by_side
from logkin.files.cells import each_text, without_controls

# A longer cell pushes the rest of its own row aside, rather than widening every row.
WIDEST = 60
FIRST_ROWS = 1000  # which set the widths
WIDE = r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Emoji_Presentation}！-｠]"


def aligned(frames: Iterable[pl.DataFrame], *, header: bool, is_live: bool) -> Iterator[bytes]:
    """Flat frames as text. The first rows set the widths, so that the rest can stream. Live rows wait for no others."""
    widths: dict[str, int] = {}
    for frame in frames if is_live else _with_first_rows_joined(iter(frames)):
        cells = side_by_side(_readable, each_text(frame, without_controls), len(frame) * frame.width)
        is_numeric = {name: dtype.is_numeric() for name, dtype in frame.schema.items()}
        if not widths:
            longest = (cast(int, (cell.str.len_chars() + _wide(cell)).max() or 0) for cell in cells)
            widths = {
                name: max(len(name), min(most, WIDEST)) for name, most in zip(frame.columns, longest, strict=True)
            }
            if header:
                titles = [pl.Series(name, [inert(name), "─" * width]) for name, width in widths.items()]
                yield _lines(titles, widths, is_numeric)
        yield _lines(cells, widths, is_numeric)


def _with_first_rows_joined(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    first = next(frames)
    while len(first) < FIRST_ROWS and (frame := next(frames, None)) is not None:
        first = first.vstack(frame)
    yield first
    yield from frames


def _lines(cells: list[pl.Series], widths: dict[str, int], is_numeric: dict[str, bool]) -> bytes:
    padded = []
    for cell in cells:
        characters = (widths[cell.name] - _wide(cell)).clip(lower_bound=0)
        text = pl.lit(cell).str
        padded.append(text.pad_start(pl.lit(characters)) if is_numeric[cell.name] else text.pad_end(pl.lit(characters)))
    lines, file = pl.select(pl.concat_str(padded, separator="  ").str.strip_chars_end(" ")), io.BytesIO()
    lines.write_csv(file, include_header=False, quote_style="never")
    return file.getvalue()


def _wide(cells: pl.Series) -> pl.Series:
    """How many characters of each cell take two places."""
    if cells.str.len_bytes().sum() == cells.str.len_chars().sum():
        return pl.zeros(len(cells), pl.Int64, eager=True)
    return cells.str.count_matches(WIDE).cast(pl.Int64)


def _readable(column: pl.Series) -> pl.Series:
    text = (column.round(4) if column.dtype.is_float() else column).cast(pl.String)
    if column.dtype.is_integer() and column.name != "asn":  # which is a name
        text = patch(text, text.str.len_bytes() > 3, _with_commas)
    return text.fill_null("-")


def _with_commas(numbers: pl.Series) -> pl.Series:
    groups = -(-cast(int, numbers.str.len_bytes().max()) // 3)
    digits = pl.lit(numbers.str.pad_start(3 * groups))
    joined = pl.concat_str((digits.str.slice(3 * group, 3) for group in range(groups)), separator=",")
    return pl.select(joined.str.strip_chars_start(" ,").str.replace("-,", "-", literal=True)).to_series()
