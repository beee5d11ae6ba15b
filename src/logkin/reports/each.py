"""`report --each`: the values that get a file, and the files' names."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from logkin.base.errors import LogkinError
from logkin.columns.filters import Condition
from logkin.metrics.measure import Query
from logkin.metrics.partitions import Partitions, measure_all
from logkin.metrics.top import Top

MOST_FILES, LONGEST_NAME = 200, 100
# Scanners send any Host header, and a server may answer them all. A real site has a reader, or a name and its programs.
IS_OF_SITE = Condition.of(
    pl.col("is_page_view")
    | (
        pl.col("host").str.contains(r"\.[^.]*[a-z]$")
        & pl.col("_is_2xx")
        & pl.col("kind").is_in(["api", "feed", "download"])
        & pl.col("bot_kind").ne_missing("scanner")
    )
)


def columns_for_each(column: str) -> list[str]:
    return [column, *(IS_OF_SITE.columns if column == "host" else ())]


def values_by_file_name(periods: Iterable[Partitions], column: str) -> Mapping[str, Any]:
    """The values of any of these periods, so that a client whose site has died hears of it. Names have no extension."""
    where = (Condition.of(pl.col(column).is_not_null()), *([IS_OF_SITE] if column == "host" else []))
    query = Query((column,), ("_requests",), where, Top({"_requests": True, column: False}, MOST_FILES + 1))
    values = {value for one in periods for value in measure_all(one, {"": query})[""][column]}
    if len(values) > MOST_FILES:
        raise LogkinError(f"--each {column} would write over {MOST_FILES} files. Choose fewer values with --where.")
    spellings = Counter(str(value).casefold() for value in values)  # some disks ignore case
    return {_file_name(str(value), is_alone=spellings[str(value).casefold()] == 1): value for value in values}


def _file_name(value: str, *, is_alone: bool) -> str:
    """A value that had to change gets a hash, so that no two share a file."""
    name = re.sub(r"[^A-Za-z0-9._-]+", "_", value).strip("._-")[:LONGEST_NAME]
    if name and name == value and is_alone:
        return name
    return f"{name or 'value'}+{hashlib.sha256(value.encode()).hexdigest()[:10]}"


def page_views_without(partitions: Partitions, column: str) -> int:
    """How many page views have no value in this column, and so are in no file."""
    query = Query((), ("page_views",), (Condition.of(pl.col(column).is_null()),))
    return measure_all(partitions, {"": query})[""].item() or 0
