"""A job on a graph, from its options to its output."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

from logkin.base.errors import LogkinError, UsageError
from logkin.base.notices import excerpt, notice, plural, progress
from logkin.engines import open_engine
from logkin.engines.dataset import Dataset, Engine
from logkin.files.cells import without_formulas
from logkin.files.output import Output, Rows
from logkin.files.output_formats import FORMATS
from logkin.friends.adjacency import Ids, Ints, cut
from logkin.friends.graph import Graph
from logkin.friends.named_rows import NameTable, Shape
from logkin.friends.read.loader import MEMORY, GraphOptions, load
from logkin.friends.shards import ShardedGraph, Share, shares
from logkin.options.values import listed
from logkin.times.zones import Zone

T = TypeVar("T")

BLOCK_WORK = 500_000  # about what a processor's cache holds


def at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise UsageError(f"--{name.replace('_', '-')} must be at least {least}.")


class Method(Protocol):
    """A way to work through a graph's people: a block at a time, or for a few that are named."""

    @property
    def work(self) -> Ints: ...
    def block(self, start: int, end: int) -> Any: ...
    def of_people(self, people: Ids) -> Any: ...


@contextmanager
def open_job(
    graphs: Any, chosen: GraphOptions, output: Output, user: object = None, formats: Sequence[str] = FORMATS
) -> Iterator["Job"]:
    with open_engine(chosen.spark, MEMORY) as engine:
        graph = load(graphs, chosen, output, formats, engine)
        first_halves = graph.names + "-"  # of a pair's key. What is inert so is inert alone and in a list
        if without_formulas(first_halves).equals(first_halves):  # then no cell needs that check
            output = replace(output, raw=True)
        del first_halves
        shape: Shape = "lists"
        if output.output and not output.encoding(Zone()).has_lists:
            shape = "job" if output.is_folder and output.kind == "tsv" else "text"
        users = np.unique(np.array([*map(graph.find, listed(user))], np.uint32))
        yield Job(engine, graph, output, NameTable(graph.names, shape), users if len(users) else None)


@dataclass(frozen=True)
class Job:
    engine: Engine
    graph: Graph | ShardedGraph
    output: Output
    naming: NameTable
    users: Ids | None  # if it is only for some

    def around_users(self) -> Graph:
        """A graph with all links that the work for the named people needs."""
        assert self.users is not None
        return self.graph.around(self.users) if isinstance(self.graph, ShardedGraph) else self.graph

    def limited(self, max_followers: int | None, max_pairs: int) -> "Job":
        """The job without the hubs. It is refused if the work is still too much, unless people are named."""
        at_least(0, max_followers=max_followers, max_pairs=max_pairs)
        graph = self.graph
        if max_followers is not None:
            graph = graph.without_hubs(max_followers)
            hub_count = int((~graph.is_counted).sum())
            notice(f"Left out {plural(hub_count, 'common friend')} with over {max_followers:,} followers.")
        followers = np.where(graph.is_counted, graph.follower_counts, 0)
        if self.users is None and np.sum(followers * (followers - 1.0) / 2) > max_pairs:
            audiences, hubs = np.sort(followers), np.argsort(-followers, kind="stable")[:5]
            work = np.cumsum(audiences * (audiences - 1.0) / 2)
            named = ", ".join(f"{excerpt(graph.names[int(hub)], 40)} ({followers[hub]:,})" for hub in hubs)
            raise LogkinError(
                f"the graph has {work[-1]:,.0f} pairs of links to a common friend, past the limit of {max_pairs:,}. "
                f"The people with the most followers are {named}. "
                f"--max-followers {audiences[np.searchsorted(work, max_pairs, 'right')] - 1} leaves out enough of "
                "them, and --max-pairs raises the limit."
            )
        return replace(self, graph=graph)

    def pieces(self, make: Callable[[Graph], Method], name: Callable[[NameTable, Any], T]) -> Dataset[T]:
        """The rows in order, a block of people at a time."""
        engine, graph = self.engine, self.graph
        if self.users is not None:
            return engine.items([name(self.naming, make(self.around_users()).of_people(self.users))])
        if engine.is_local and isinstance(graph, Graph):
            some = engine.items([Share(graph, 0, len(graph.names))])
        else:
            some = shares(engine, graph, lambda shard: make(shard).work)
        return some.stream(partial(_blocks, make, self.naming.shape, name)).map(lambda rows: rows())

    def schema(self, make: Callable[[Graph], Method], name: Callable[[NameTable, Any], pl.DataFrame]) -> pl.Schema:
        nobody = self.graph.only(slice(0)).with_links([])
        return name(replace(self.naming, names=nobody.names), make(nobody).block(0, 0)).schema

    def run(
        self, make: Callable[[Graph], Method], name: Callable[[NameTable, Any], pl.DataFrame]
    ) -> pl.DataFrame | None:
        return self.output.deliver(Rows.of(self.pieces(make, name), self.schema(make, name)))[0]


def _blocks(
    make: Callable[[Graph], Method], shape: Shape, name: Callable[[NameTable, Any], T], some: Iterator[Share]
) -> Iterator[Callable[[], T]]:
    """For each block of people, a function that makes its rows. This runs in one thread, and those run side by side."""

    def rows(method: Method, naming: NameTable, start: int, end: int) -> T:
        return name(naming, method.block(start, end))

    for share in some:
        method, naming = make(share.graph), NameTable(share.graph.names, shape)
        done, total = 0, int(method.work[share.start : share.end].sum())
        for start, end in cut(method.work[share.start : share.end], BLOCK_WORK, share.start):
            yield partial(rows, method, naming, start, end)
            done += int(method.work[start:end].sum())
            progress(done, total)
