"""Columns with names: the keys of JSON records, and the titles of CSV and TSV."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import polars as pl

from logkin.detection.inference import names
from logkin.detection.inference.fields import MOST, LineLayout, SampledField
from logkin.detection.inference.roles import KINDS
from logkin.detection.inference.values import common_kind, kind_of, present
from logkin.log_formats.json_lines import Path, leaves
from logkin.log_formats.numbers import decimals, whole_numbers

MOST_KEYS = 200
FEWEST_KNOWN_TITLES = 2
LOWEST_HEADER = 20  # the line by which a table's header must have come
# A title with one of these words promises a role so clearly that the job stops rather than go on without it.
PROMISES = {
    "time": ({"time", "timestamp", "datetime"}, "time"),
    "peer": ({"ip", "addr"}, "address"),
    "method": ({"method"}, "HTTP method"),
    "url": ({"url", "uri"}, "URL"),
    "status": ({"status"}, "HTTP status"),
    "bytes": ({"bytes", "size"}, "whole number of bytes"),
    "duration": (set(names.UNITS), "duration"),
}
THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class UnreadableColumn(Exception):
    """A table's column does not hold what its title says."""

    def __init__(self, title: str, value: str, problem: str) -> None:
        super().__init__(title)
        self.title, self.value, self.problem = title, value, problem


def json_columns(lines: Sequence[str]) -> dict[Path, SampledField]:
    """A column for each key of the JSON records that have a URL. An application writes others between them."""
    records = [record for line in lines if (record := leaves(line))]
    targets = ("path", "url", "request", "absolute_request")
    records = [record for record in records if any(kind_of(value) in targets for value in record.values())]
    seen = defaultdict[Path, int](int)
    for record in records:
        for path in record:
            seen[path] += 1
    paths = [path for path in seen if not any(path[:length] in seen for length in range(1, len(path)))]
    values = {path: [_without_brackets(record.get(path, "")) for record in records] for path in paths[:MOST_KEYS]}
    return {path: _named_column(".".join(path), some) for path, some in values.items()}


def _without_brackets(value: str) -> str:
    """Apache's %t writes brackets around a time."""
    return value[1:-1] if value.startswith("[") and kind_of(value[1:-1]) == "time" else value


def _named_column(name: str, values: Sequence[str]) -> SampledField:
    """A column whose numbers are spelled plainly, if its name says that it has numbers."""
    text, decimal_comma = pl.Series(values, dtype=pl.String), False
    if names.rank(name, "status") is not None or names.rank(name, "bytes") is not None:
        values = whole_numbers(text).cast(pl.String).fill_null(text).to_list()
    elif names.rank(name, "duration") is not None:
        with_point, with_comma = (decimals(text, decimal_comma=comma) for comma in (False, True))
        decimal_comma = with_comma.count() > with_point.count()
        numbers = (with_comma if decimal_comma else with_point).abs()  # -1 is a duration that was not measured
        if names.unit(name) or decimal_comma:  # otherwise the spelling may tell the unit
            values = numbers.cast(pl.String).fill_null(text).to_list()
    return SampledField(values, common_kind(values), name, is_quoted=True, decimal_comma=decimal_comma)


def _check_marks(title: str, values: Sequence[str]) -> None:
    """Refuse durations such as 1,830 and 12, in which nothing shows what the mark is."""
    if not names.unit(title) or names.rank(title, "duration") is None:
        return
    marked = [value for value in values if re.search("[.,]", value)]
    if not marked or not all(map(THOUSANDS_OR_DECIMALS.fullmatch, marked)):
        return
    has_three_decimals = "." in marked[0] and marked == present(values)
    if not has_three_decimals:
        raise UnreadableColumn(title, marked[0], "may have a decimal mark or a thousands separator")


def check_titles(columns: Sequence[SampledField], roles: Mapping[str, int]) -> None:
    """Refuse a table in which a column did not get the role that its title promises."""
    filled = {*roles, *(["time"] if "date" in roles else []), *(["url"] if "request" in roles else [])}
    for place, column in enumerate(columns):
        for role, (words, meaning) in PROMISES.items():
            rank = names.rank(column.label, role)
            is_promised = (
                rank is not None and rank < names.QUALIFIED and not words.isdisjoint(names.words(column.label))
            )
            if is_promised and role not in filled and place not in roles.values() and column.logged:
                odd = (value for value in column.logged if kind_of(value) not in KINDS[role])
                raise UnreadableColumn(column.label, next(odd, column.logged[0]), f"is no {meaning}")


def header_line(lines: Sequence[str]) -> int:
    """The position of a table's header, which may stand below a title. 0 if there is none."""
    return next((number for number, line in enumerate(lines[:LOWEST_HEADER]) if titles(line)), 0)


def titles(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the titles, if this line is a header."""
    for delimiter in "\t,;|":
        with suppress(csv.Error):
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
            is_text = all(kind_of(cell) in ("word", "text", "missing", "host") for cell in cells)
            if is_text and sum(map(names.is_known, cells)) >= FEWEST_KNOWN_TITLES:
                return delimiter, cells
    return None


def titled_layout(lines: Sequence[str]) -> tuple[LineLayout, str] | None:
    """The layout of a file with a header, and how it escapes its values."""
    if not (header := titles(lines[0])):
        return None
    delimiter, labels = header
    is_csv = delimiter != "\t" or any(line.startswith('"') or '\t"' in line for line in lines)
    rows = []
    for line in lines[1:]:
        with suppress(csv.Error):
            rows.append(next(csv.reader([line], delimiter=delimiter)) if is_csv else line.split(delimiter))
    rows = [row for row in rows if len(row) == len(labels) and row != labels]
    if not rows or len(rows) < MOST * (len(lines) - 1):
        return None
    layout: LineLayout = []
    for label, values in zip(labels, zip(*rows, strict=True), strict=True):
        _check_marks(label, values)
        layout += [delimiter, _named_column(label, values)]
    return layout[1:], "csv" if is_csv else "tsv"
