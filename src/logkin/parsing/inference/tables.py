"""Columns with names: the keys of JSON records, and the titles of CSV and TSV."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from logkin.parsing.inference import names
from logkin.parsing.inference.fields import MOST, Column, Layout
from logkin.parsing.inference.values import common_kind, kind_of
from logkin.parsing.json_lines import Path, leaves

MOST_KEYS = 200
FEWEST_KNOWN_TITLES = 2


def json_columns(lines: Sequence[str]) -> dict[Path, Column]:
    """Of the records that have a URL. An application writes others between them."""
    records = [record for line in lines if (record := leaves(line))]
    targets = ("path", "url", "request", "absolute_request")
    records = [record for record in records if any(kind_of(value) in targets for value in record.values())]
    seen = defaultdict[Path, int](int)
    for record in records:
        for path in record:
            seen[path] += 1
    paths = [path for path in seen if not any(path[:length] in seen for length in range(1, len(path)))]
    values = {path: [record.get(path, "") for record in records] for path in paths[:MOST_KEYS]}
    return {path: Column(some, common_kind(some), ".".join(path), is_quoted=True) for path, some in values.items()}


def titles(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the titles, if this line is a header."""
    for delimiter in "\t,;|":
        with suppress(csv.Error):
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
            is_text = all(kind_of(cell) in ("word", "text", "missing", "host") for cell in cells)
            if is_text and sum(map(names.is_known, cells)) >= FEWEST_KNOWN_TITLES:
                return delimiter, cells
    return None


def titled_layout(lines: Sequence[str]) -> tuple[Layout, str] | None:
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
    layout: Layout = []
    for label, values in zip(labels, zip(*rows, strict=True), strict=True):
        layout += [delimiter, Column(values, common_kind(values), label, is_quoted=True)]
    return layout[1:], "csv" if is_csv else "tsv"
