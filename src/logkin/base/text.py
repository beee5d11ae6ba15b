"""Operations on whole columns of text that Polars lacks."""

import secrets
import string
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

HEX_DIGITS = np.array([int(one, 16) if one in string.hexdigits else 256 for one in map(chr, range(256))], np.uint16)
WORTH_FREEING = 100_000  # bytes of text. To copy a column takes longer than less would be worth


def on_distinct(values: pl.Series, compute: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`compute(values)`, run once for each distinct value. Nulls stay null."""
    distinct = values.drop_nulls().unique()
    results = compute(distinct)
    return values.replace_strict(distinct, results, default=None, return_dtype=results.dtype)


def patch(values: pl.Series, where: pl.Series, compute: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`values` with `compute` applied to the chosen rows, which are usually few or none."""
    rows = where.arg_true()
    if len(rows) in (0, len(values)):
        return compute(values).alias(values.name) if len(rows) else values
    return values.clone().scatter(rows, compute(values.gather(rows)))


def only_where(values: pl.Series, where: pl.Series, compute: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """The result of `compute` for the chosen rows, and null for the others."""
    chosen = values.filter(where)
    return patch(values.clear(len(values)), where, lambda _: compute(chosen))


def _as_utf8(values: pl.Series, decode: Callable[[bytes], bytes]) -> pl.Series:
    """One call decodes all values, joined by a separator that no log can have foreseen."""
    separator = f"<{secrets.token_hex(8)}>"
    decoded = decode(values.str.join(separator).cast(pl.Binary).item())
    return pl.Series([decoded.decode(errors="replace")]).str.split(separator).explode()


def decode_backslashes(values: pl.Series) -> pl.Series:
    r"""Undo `\"`, `\\`, `\n` and `\xHH`, where runs of `\xHH` are UTF-8. Any other backslash stays."""

    def decode(escaped: pl.Series) -> pl.Series:
        known = escaped.str.replace_all(r'\\(x[0-9a-fA-F]{2}|["\\nrtbv])|(\\)', r"\${1}${2}")
        return _as_utf8(known, lambda text: text.decode("unicode_escape").encode("latin-1"))

    return patch(values, values.str.contains("\\", literal=True), decode)


def decode_hex(values: pl.Series, mark: str) -> pl.Series:
    """Undo escapes of a mark and two hex digits, as in `%22` or `#22`."""

    def decode(escaped: bytes) -> bytes:
        text = np.frombuffer(bytearray(escaped), np.uint8)
        marks = np.flatnonzero(text[:-2] == ord(mark))
        numbers = 16 * HEX_DIGITS[text[marks + 1]] + HEX_DIGITS[text[marks + 2]]
        marks, is_kept = marks[numbers < 256], np.ones(len(text), np.bool_)
        text[marks] = numbers[numbers < 256]
        is_kept[marks + 1] = is_kept[marks + 2] = False
        return text[is_kept].tobytes()

    return patch(values, values.str.contains(mark, literal=True), lambda some: _as_utf8(some, decode))


def glob_pattern(glob: str) -> str:
    """A regular expression for a glob in which only `*` is special: URLs are full of `?` and brackets."""
    return "(?s)^" + ".*".join(map(pl.escape_regex, glob.split("*"))) + "$"


def split_lines(data: bytes) -> pl.Series:
    """The lines of UTF-8 text, without their line ends. Raises `UnicodeDecodeError` on other bytes."""
    if data[:1] in (b"x", b"\x1f", b"("):  # Polars would take some such starts for a compressed stream
        return split_lines(b"\n" + data).slice(1)
    try:
        return pl.read_lines(data).to_series().rechunk() if data else pl.Series("line", [], pl.String)
    except pl.exceptions.ComputeError:
        data.decode()  # which says where
        raise


def end_to_end(texts: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """The texts' bytes in one array, and each text's length, for a kernel. Null is an empty text."""
    texts = texts.fill_null("")
    return np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8), texts.str.len_bytes().to_numpy()


def decode_lines(data: bytes) -> pl.Series:
    """The lines of some bytes as text. Bytes that are no UTF-8 are replaced."""
    try:
        return split_lines(data)
    except UnicodeDecodeError:
        return split_lines(data.decode(errors="replace").encode())


def with_own_text(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with a copy of their text. Otherwise a few rows keep all the text in memory that they came from."""
    return rows.with_columns(pl.selectors.string().as_expr() + "")


def cut_loose(part: pl.Series, whole: pl.Series) -> pl.Series:
    """Values that were picked from `whole`, copied if they would keep more of its text in memory than their own.

    A column's size then tells, within a factor of two, what it takes to hold it.
    """
    if part.dtype != pl.String:
        return part
    size = part.estimated_size()
    keeps_too_much = whole.estimated_size() - size > max(size, WORTH_FREEING)
    return with_own_text(part.to_frame()).to_series() if keeps_too_much else part
