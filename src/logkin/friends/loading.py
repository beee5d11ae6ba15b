"""A job's input as a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from logkin.errors import LogkinError, UsageError, check_names
from logkin.files.output import Output
from logkin.files.sources import find_sources
from logkin.friends.graph import Graph, from_links
from logkin.friends.header import Ends, chosen_ends, find_ends
from logkin.friends.layouts import LAYOUTS, Links, read_links
from logkin.friends.rows import read_lines
from logkin.notices import notice, plural
from logkin.options import listed, names


@dataclass(frozen=True)
class Loading:
    """The options for reading a graph."""

    graph_format: str | None = None
    columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    undirected: bool = False
    spark: Any = None


def load(inputs: Sequence[Any], loading: Loading, output: Output) -> Graph:
    """The graph of all these files and frames."""
    check_names("graph format", filter(None, [loading.graph_format]), LAYOUTS)
    columns = names(loading.columns)
    frames = [one for one in inputs if isinstance(one, pl.DataFrame | pl.LazyFrame)]
    paths = listed([one for one in inputs if not isinstance(one, pl.DataFrame | pl.LazyFrame)])
    sources = find_sources(paths) if paths or not frames else []
    output.check(source.path for source in sources)
    links = [_frame_links(frame.lazy().collect(), columns) for frame in frames]
    links += [read_links(read_lines(source, loading.encoding), loading.graph_format, columns) for source in sources]
    layouts = "; ".join(dict.fromkeys(one.layout for one in links))
    graph, loops = from_links([one.frame for one in links], undirected=loading.undirected)
    people = f"{len(graph.names):,} {'person' if len(graph.names) == 1 else 'people'}"
    count = len(graph.friends.items)
    read = plural(count // 2, "two-way link") if loading.undirected else plural(count, "one-way link")
    notice(f"Read {people} and {read} ({layouts})." + f" Dropped {plural(loops, 'self-link')}." * bool(loops))
    return graph


def _frame_links(frame: pl.DataFrame, columns: Sequence[str]) -> Links:
    """A frame has a link, or a list of friends, in each row."""
    ends = chosen_ends(frame.columns, columns) if columns else find_ends(frame.columns, "the frame")
    if not ends and frame.width != 2:
        raise UsageError(f"the frame has {frame.width} columns. Name the user's and the friend's with columns=.")
    ends = ends or Ends(0, (1,))
    user, *friends = (_as_names(frame.to_series(index)) for index in (ends.user, *ends.friends))
    if (user.is_null() | (user.str.strip_chars() == "")).any():
        raise LogkinError(f"the frame's column {user.name} has an empty value. Drop or fill those rows.")
    return Links(pl.select(user=user, friends=pl.concat_list(friends)), "a frame")


def _as_names(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.List | pl.Array):
        return column.cast(pl.List(pl.String)).fill_null([])
    if column.dtype.is_float() and (column.fill_nan(None) % 1 == 0).all():  # ids that a missing value made floats
        column = column.fill_nan(None).cast(pl.Int128)
    return column.cast(pl.String)
