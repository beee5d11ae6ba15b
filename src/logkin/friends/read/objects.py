"""Graphs that are values already: frames, dicts, networkx's graphs, and what JSON holds."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import polars as pl

from logkin.base.errors import LogkinError, UsageError
from logkin.friends.read.direction import stated_in
from logkin.friends.read.exports import matrix_links
from logkin.friends.read.header import LinkColumns, chosen_link_columns, find_link_columns
from logkin.friends.read.links import NO_LINKS, Direction, Links
from logkin.friends.read.rows import Lines

MOST_COLUMNS = 20
JSON_START = r'\s*(?:\{\s*["}]|\[\s*[\[{\]]|\[\s*(?:"[^"]*"|-?[0-9]+)\s*,[^\n]*\]\s*(?:\n|$))'


def is_object(value: object) -> bool:
    is_whole = isinstance(value, pl.DataFrame | pl.LazyFrame | Mapping) or hasattr(value, "is_directed")
    return is_whole or _is_links(value)


def _is_links(value: object) -> bool:
    """A list or a set of tuples. networkx's `edges` is such a set, though it is a mapping too."""
    return isinstance(value, Sequence | Set) and isinstance(next(iter(value), None), tuple)


def object_links(value: Any) -> Links:
    """The links in a list of tuples, a dict, or a networkx graph."""
    if _is_links(value):
        if not all(isinstance(link, tuple) and len(link) == 2 and None not in link for link in value):
            raise UsageError("a list of links takes tuples of two names, as in [('Ana', 'Bob')].")
        users, friends = ([*map(str, names)] for names in zip(*value, strict=True))
        return frame_links(pl.DataFrame({"user": users, "friend": friends}), (), "the list", "a list of links")
    if isinstance(value, Mapping):
        return _lists(value, "a dict")
    direction = Direction(not value.is_directed(), f"it is a {type(value).__name__}")
    return replace(_lists(value.adj, "a networkx graph"), direction=direction)


def frame_links(frame: pl.DataFrame, columns: Sequence[str], source: str, layout: str) -> Links:
    """A frame has a link, or a list of friends, in each row."""
    ends = chosen_link_columns(frame.columns, columns) if columns else find_link_columns(frame.columns, source)
    if not ends and frame.width != 2:
        raise UsageError(f"{source} has {frame.width} columns. Name the user's and the friend's with --columns.")
    ends = ends or LinkColumns(0, (1,))
    if max(ends.user, *ends.friends) >= frame.width:
        raise UsageError(f"{source} has only {frame.width} columns. Check --columns.")
    user, *friends = (_as_names(frame.to_series(index), source) for index in (ends.user, *ends.friends))
    if user.dtype != pl.String or (user.is_null() | (user.str.strip_chars() == "")).any():
        raise LogkinError(f"{source}'s column {user.name} has an empty value, or a list. Drop or mend those rows.")
    direction = stated_in([], [user.name, *(one.name for one in friends)])
    if ends.is_plural and friends[0].dtype == pl.String and friends[0].str.contains(",", literal=True).any():
        friends[0] = friends[0].fill_null("").str.split(",")
    is_edge_list = [one.dtype for one in friends] == [pl.String]
    return Links(pl.select(user=user, friends=pl.concat_list(friends)), layout, direction, is_edge_list)


def _as_names(column: pl.Series, source: str) -> pl.Series:
    is_list = isinstance(column.dtype, pl.List | pl.Array)
    if (column.explode() if is_list else column).dtype.is_nested():
        raise LogkinError(f"{source}'s column {column.name} holds records, where names should be.")
    if is_list:
        return column.cast(pl.List(pl.String)).fill_null([])
    if not column.dtype.is_float():
        return column.cast(pl.String)
    numbers = column.fill_nan(None)  # ids that a missing value made floats
    whole = numbers.cast(pl.Int128, strict=False).cast(pl.String)
    return whole.zip_with((numbers % 1 == 0) & whole.is_not_null(), numbers.cast(pl.String))


def _lists(lists: Mapping[Any, Any], layout: str) -> Links:
    """A value may also be one name, or a dict by the friends' names."""

    def names(friends: Any) -> list[str]:
        several = friends if isinstance(friends, Iterable) and not isinstance(friends, str) else [friends]
        if any(isinstance(one, Mapping | list) for one in several):
            raise LogkinError(f"{layout} holds records or lists, where the names of friends should be.")
        return [str(one) for one in several if one is not None]

    return Links(
        pl.DataFrame([[*map(str, lists)], [*map(names, lists.values())]], NO_LINKS.schema, orient="col"), layout
    )


def json_links(lines: Lines, columns: Sequence[str]) -> Links | None:
    """The links in a JSON text. None unless the text starts as JSON does."""
    text = lines.text
    if not re.match(JSON_START, text.head(50).str.head(1000).str.join("\n").item()):
        return None
    lines.need_whole_text()
    records = text.filter(text.str.strip_chars() != "")
    has_one_a_line = len(records) > 1 and records.str.contains(r"^(?:\{.*\}|\[.*\])\s*$").all()
    try:
        whole = f"[{records.str.join(',').item()}]" if has_one_a_line else text.str.join("\n").item()
        return _of_json(json.loads(whole, object_pairs_hook=_merged), columns, lines.source)
    except json.JSONDecodeError as error:
        raise LogkinError(f"{lines.source} starts as JSON, but is none: {error}. Mend it.") from None
    except (TypeError, KeyError, IndexError, RecursionError, pl.exceptions.PolarsError):
        raise LogkinError(f"{lines.source} is JSON, but no graph. Give lists by name, or a list of links.") from None


def _of_json(value: Any, columns: Sequence[str], source: str) -> Links:
    if isinstance(value, list):
        return _records(value, columns, source)
    parts = value["elements"] if isinstance(value.get("elements"), dict) else value  # as Cytoscape has them
    edges = next((parts[name] for name in ("links", "edges") if _has_records(parts.get(name))), None)
    nodes = [_unwrapped(node) for node in parts["nodes"]] if _has_records(parts.get("nodes")) else []
    if nodes and "adjacency" in parts:
        lists = {node["id"]: [one["id"] for one in some] for node, some in zip(nodes, parts["adjacency"], strict=False)}
        links = _lists(lists, "JSON")
    elif edges or (nodes and ("links" in parts or "edges" in parts)):
        links = _records(edges or [], columns, source)
        links = links.with_people(
            pl.Series([str(node["id"]) for node in nodes if isinstance(node, dict) and "id" in node], dtype=pl.String)
        )
    else:
        return _of_mapping(value, columns, source)
    if isinstance(is_directed := value.get("directed"), bool):
        return replace(
            links, direction=Direction(not is_directed, f"the file says directed: {json.dumps(is_directed)}")
        )
    return links


def _of_mapping(value: dict[str, Any], columns: Sequence[str], source: str) -> Links:
    """Lists by name, unless the keys are a table's, as pandas writes them, or one key wraps the graph."""
    inner = list(value.values())

    def is_header(keys: Any) -> bool:
        return (
            isinstance(keys, dict) and len(keys) <= MOST_COLUMNS and find_link_columns(list(keys), source) is not None
        )

    if {"columns", "data"} <= value.keys():
        return _records([dict(zip(value["columns"], row, strict=False)) for row in value["data"]], columns, source)
    if is_header(value) or columns:
        if not all(isinstance(one, dict | list) for one in inner):
            return _records([value], columns, source)
        table = {name: list(one.values()) if isinstance(one, dict) else one for name, one in value.items()}
        return frame_links(pl.DataFrame(table, strict=False), columns, source, "JSON")
    if inner and is_header(inner[0]):
        return _records(inner, columns, source)
    holds_lists = inner and isinstance(inner[0], dict) and any(isinstance(one, list) for one in inner[0].values())
    if len(inner) == 1 and (holds_lists or _has_records(inner[0])):
        return _of_json(inner[0], columns, source)
    if holds_lists:
        raise TypeError
    return _lists(value, "JSON")


def _merged(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """A person who stands twice keeps both lists."""
    merged = dict(members)
    if len(merged) < len(members):
        merged = {}
        for name, value in members:
            are_lists = isinstance(value, list) and isinstance(merged.get(name), list)
            merged[name] = merged[name] + value if are_lists else value
    return merged


def _has_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _unwrapped(record: Any) -> Any:
    return record["data"] if isinstance(record, dict) and isinstance(record.get("data"), dict) else record


def _records(records: Sequence[Any], columns: Sequence[str], source: str) -> Links:
    if not records:
        return Links(NO_LINKS, "JSON")
    if isinstance(records[0], list):
        if len(records) > 2 and all(
            len(one) == len(records) and one.count(0) + one.count(1) == len(one) for one in records
        ):
            names = pl.int_range(len(records), eager=True)
            return matrix_links(names, names, pl.Series(records, dtype=pl.List(pl.Float64), strict=False).explode())
        if any(len(one) > 2 and not isinstance(one[2], dict | float) for one in records):  # attributes, or a weight
            raise TypeError
        records = [{"user": one[0], "friend": one[1]} for one in records]
    frame = pl.DataFrame([*map(_unwrapped, records)], strict=False, infer_schema_length=None)
    return frame_links(frame, columns, source, "JSON")
