"""A job's input as a graph."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import polars as pl

from logkin.engines.partitions import drained
from logkin.errors import LogkinError, UsageError, check_names
from logkin.files.contents import Contents, told_apart
from logkin.files.encoding import FORMATS
from logkin.files.output import Output
from logkin.files.sources import Source, find_sources
from logkin.friends.direction import directions_of
from logkin.friends.graph import Graph, from_links
from logkin.friends.layouts import read_links
from logkin.friends.links import LAYOUTS, Direction, Links
from logkin.friends.objects import frame_links, is_object, object_links
from logkin.friends.rows import read_lines
from logkin.notices import inert, notice, plural
from logkin.options import listed, names


@dataclass(frozen=True)
class Loading:
    """The options for reading a graph."""

    graph_format: str | None = None
    columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    undirected: bool = False
    directed: bool = False
    spark: Any = None


def load(inputs: Sequence[Any], loading: Loading, output: Output, formats: Sequence[str] = FORMATS) -> Graph:
    """The graph of all these files and values."""
    check_names("graph format", filter(None, [loading.graph_format]), LAYOUTS)
    if loading.directed and loading.undirected:
        raise UsageError("--directed and --undirected contradict each other. Leave one out.")
    values, paths = [*filter(is_object, inputs)], listed([one for one in inputs if not is_object(one)])
    sources = find_sources(paths) if paths or not values else []
    output.check((source.path for source in sources), formats)
    links = [*(object_links(one, names(loading.columns)) for one in values), *(_read(one, loading) for one in sources)]

    is_chosen = loading.directed or loading.undirected
    directions = [Direction(loading.undirected, "")] * len(links) if is_chosen else directions_of(links)
    layouts, frames = "; ".join(dict.fromkeys(one.layout for one in links)), [one.frame for one in links]
    del links  # so that each frame is freed once its names are coded
    graph, loops = from_links(drained(frames), [bool(one and one.is_mutual) for one in directions])
    people = f"{len(graph.names):,} {'person' if len(graph.names) == 1 else 'people'}"
    read = plural(graph.links, "two-way link" if graph.is_mutual else "one-way link")
    said = [f"Read {people} and {read} ({layouts})."]
    said += [f"Dropped {plural(loops, 'self-link')}."] if loops else []
    notice(" ".join([*said, *([] if is_chosen else _why(graph, directions))]))
    return graph


def _read(source: Source, loading: Loading) -> Links:
    columns = names(loading.columns)
    with ExitStack() as stack:
        source, kind = told_apart(source, stack)
        if kind != "parquet":
            return read_links(read_lines(source, loading.encoding), loading.graph_format, columns)
        try:
            frame = pl.read_parquet(stack.enter_context(Contents(source, stack).open()).read())
        except pl.exceptions.PolarsError as error:
            raise LogkinError(f"{source.name} is cut short or damaged: {error}. Copy it again.") from None
        return frame_links(frame, columns, source.name, "Parquet")


def _why(graph: Graph, directions: Sequence[Direction | None]) -> list[str]:
    """Which reading was taken, and how to get the other."""
    said = [
        inert(f"Links are {'mutual' if one.is_mutual else 'one-way'}, since {one.reason}.")
        for one in dict.fromkeys(filter(None, directions))
    ]
    if any(one and one.is_mutual for one in directions):
        return [*said, "--directed reads them as they are written."]
    if graph.links and not graph.returned_links:
        return [*said, "No link is returned: if each friendship is listed once, pass --undirected."]
    return said
