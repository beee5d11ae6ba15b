"""Values from lines of JSON, as text. A line that is no JSON gives nulls, and costs the others nothing."""

import io
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

import polars as pl

from logkin.base.text import decode_backslashes, patch

Path = tuple[str, ...]  # a key, after those of the objects around it

MAX_BRACKETS = 1000  # objects and arrays in one record: the parser recurses, and deep nesting would crash it
CHUNK_LINES = 512
STRING = r'"(?:[^"\\]|\\.)*"'
INSIDE = reduce(lambda inner, _: rf'(?:{STRING}|[^"\[\]{{}}]|[\[{{]{inner}[\]}}])*', range(5), "")
OBJECT = rf"\{{{INSIDE}\}}"
VALUE = rf'(?:{STRING}|{OBJECT}|\[{INSIDE}\]|[^,"\[{{]+)'


def json_values(lines: pl.Series, paths: Mapping[str, Path], lists: Collection[Path] = ()) -> pl.DataFrame:
    """A column for each named path of keys. A number comes as its text, and the values of the `lists` are joined."""
    tree: dict[str, Any] = {}
    for path in sorted(paths.values(), key=len, reverse=True):
        branch = tree
        for key in path:
            branch = branch.setdefault(key, {})
    schema = _schema(tree, (), lists)
    lines = patch(lines, ~(lines.str.starts_with("{") & lines.str.ends_with("}")) | too_deep(lines), _blank)
    lines = patch(lines, lines.str.contains(r"\\u[dD]"), _without_lone_surrogates)
    try:
        records = _read(lines, schema)
    except pl.exceptions.PolarsError:
        records = pl.concat(
            _read_mended(lines.slice(at, CHUNK_LINES), schema) for at in range(0, len(lines), CHUNK_LINES)
        )
    columns = {}
    for name, path in paths.items():
        column = records[path[0]]
        for key in path[1:]:
            column = column.struct.field(key)
        column = column.list.join(", ") if column.dtype == pl.List else column
        columns[name] = column.struct.json_encode() if column.dtype == pl.Struct else column
    return pl.DataFrame(columns)


def other_keys(lines: pl.Series, known: Collection[str]) -> pl.DataFrame:
    """The top-level keys that are not known and hold no object, each as `key` with the `row` of its line."""
    keys = "|".join(map(pl.escape_regex, known))
    usual = rf'^\{{(?:\s*(?:"(?:{keys})"\s*:\s*{VALUE}|{STRING}\s*:\s*{OBJECT})\s*,?)*\}}$'
    records = lines.to_frame("key").with_row_index("row").filter(~pl.col("key").str.contains(usual))
    members = records.with_columns(pl.col("key").str.extract_all(rf"{STRING}\s*:\s*{VALUE}")).explode("key")
    found = members.with_columns(pl.col("key").str.extract(rf"^({STRING})\s*:\s*[^{{\s]").str.slice(1).str.head(-1))
    found = found.drop_nulls()
    return found.with_columns(json_strings(found["key"])).filter(~pl.col("key").is_in(list(known)))


def too_deep(lines: pl.Series) -> pl.Series:
    deep = lines.str.len_bytes() > MAX_BRACKETS
    if len(rows := deep.arg_true()):
        long = lines.gather(rows)
        many = long.str.count_matches("[", literal=True) + long.str.count_matches("{", literal=True) > MAX_BRACKETS
        bare = patch(long, many, lambda some: some.str.replace_all(STRING + r"|[^\[{]", ""))
        deep = deep.scatter(rows, many & (bare.str.len_bytes() > MAX_BRACKETS))
    return deep


def _schema(tree: dict[str, Any], inside: Path, lists: Collection[Path]) -> dict[str, Any]:
    def dtype(path: Path, more: dict[str, Any]) -> Any:
        if more:
            return pl.Struct(_schema(more, path, lists))
        return pl.List(pl.String) if path in lists else pl.String

    return {key: dtype((*inside, key), more) for key, more in tree.items()}


def _blank(lines: pl.Series) -> pl.Series:
    return pl.repeat("{}", len(lines), eager=True)


def _without_lone_surrogates(lines: pl.Series) -> pl.Series:
    r"""The lines with U+FFFD for each lone half of a surrogate pair. Polars' two JSON readers disagree on those.

    Each is first marked as `\u\u\u`, which no valid record has.
    """
    pairs_or_lone = r"(\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\[^u])|(\\u)[dD][89a-fA-F][0-9a-fA-F]{2}"
    return lines.str.replace_all(pairs_or_lone, "${1}${2}${2}${2}").str.replace_all(r"\u\u\u", r"\ufffd", literal=True)


def _read(lines: pl.Series, schema: dict[str, Any]) -> pl.DataFrame:
    if lines.is_empty():
        return pl.DataFrame(schema=schema)
    text = io.BytesIO()
    lines.to_frame().write_csv(text, include_header=False, quote_style="never")
    records = pl.read_ndjson(text.getvalue(), schema=schema, ignore_errors=True)
    if len(records) != len(lines):
        raise pl.exceptions.ShapeError("a line holds more than one record")
    return records


def _read_mended(lines: pl.Series, schema: dict[str, Any]) -> pl.DataFrame:
    try:
        return _read(lines, schema)
    except pl.exceptions.PolarsError:
        for mend in (_from_nginx_escapes, _blank):
            lines = patch(lines, lines.str.json_path_match("$").is_null(), mend)
        return _read_by_halves(lines, schema)


def _read_by_halves(lines: pl.Series, schema: dict[str, Any]) -> pl.DataFrame:
    """A few lines pass for JSON and still cannot be read, such as one with a newline in it."""
    try:
        return _read(lines, schema)
    except pl.exceptions.PolarsError:
        if len(lines) == 1:
            return _read(_blank(lines), schema)
        return pl.concat(_read_by_halves(half, schema) for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]))


def _from_nginx_escapes(lines: pl.Series) -> pl.Series:
    r"""nginx without `escape=json` writes `\x22`, which JSON does not have."""
    return decode_backslashes(lines.str.replace_all(r"\\x([0-7][0-9a-fA-F])", r"\x5Cu00${1}"))


def json_strings(escaped: pl.Series) -> pl.Series:
    """Text with JSON's escapes undone, or as it is if it breaks their rules."""

    def decode(some: pl.Series) -> pl.Series:
        return json_values('{"v":"' + some + '"}', {"v": ("v",)})["v"].fill_null(some)

    return patch(escaped, escaped.str.contains("\\", literal=True), decode)


def scanned_values(values: pl.Series, *, is_list: bool) -> pl.Series:
    """Values as the scanner found them, as text. One that starts with a quote is still JSON, as in `":1.5`."""

    def read(members: pl.Series) -> pl.Series:
        return json_values('{"v' + members + "}", {"v": ("v",)}, [("v",)] if is_list else [])["v"]

    return patch(values, values.str.starts_with('"'), read)


class Listed(str):
    """The texts of a list, joined."""


def leaves(line: str) -> dict[Path, str]:
    """A record's values as text. Empty if the line is no JSON object."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line, parse_int=str, parse_float=str), dict):
            return dict(_leaves(record, ()))
    return {}


def _leaves(record: dict[str, Any], inside: Path) -> Iterator[tuple[Path, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*inside, key))
        elif isinstance(value, str):
            yield (*inside, key), value
        elif isinstance(value, list) and value and all(isinstance(one, str) for one in value):
            yield (*inside, key), Listed(", ".join(value))
