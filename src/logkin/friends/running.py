"""A job on a graph, from its options to its output."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
import polars as pl

from logkin.engines import open_engine
from logkin.engines.dataset import Dataset, Engine
from logkin.errors import LogkinError, UsageError
from logkin.files.cells import without_formulas
from logkin.files.encoding import FORMATS
from logkin.files.output import Output, Rows
from logkin.friends.graph import Graph, Ids, Ints, cut, from_ids
from logkin.friends.loading import Loading, load
from logkin.friends.naming import Naming
from logkin.notices import excerpt, notice, plural, progress
from logkin.options import check_options, listed, pick
from logkin.zones import Zone

T = TypeVar("T")

BLOCK_WORK = 500_000  # about what a processor's cache holds
TASK_WORK = 30_000_000  # on a cluster, where each task is sent its own part of the graph
MOST_TASKS = 512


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


@dataclass(frozen=True)
class _Share:
    """Some people, and as much of the graph as their work needs."""

    method: Method
    naming: Naming
    start: int
    end: int


@dataclass(frozen=True)
class Job:
    graph: Graph
    output: Output
    spark: Any
    naming: Naming
    users: Ids | None  # if it is only for some

    @staticmethod
    def open(graphs: Any, options: dict[str, Any], user: object = None, formats: Sequence[str] = FORMATS) -> "Job":
        check_options(options, Loading, Output)
        loading, output = pick(Loading, options), pick(Output, options)
        graph = load(graphs, loading, output, formats)
        first_halves = graph.names + "-"  # of a pair's key. What is inert so is inert alone and in a list
        if without_formulas(first_halves).equals(first_halves):  # then no cell needs that check
            output = replace(output, raw=True)
        shape: Literal["lists", "text", "job"] = "lists"
        if output.output and not output.encoding(Zone()).has_lists:
            shape = "job" if output.is_folder and output.kind == "tsv" else "text"
        users = np.unique(np.array([*map(graph.find, listed(user))], np.uint32))
        return Job(graph, output, loading.spark, Naming(graph.names, shape), users if len(users) else None)

    def limited(self, max_followers: int | None, max_pairs: int) -> "Job":
        """Without the hubs, and refused if the work is still too much. Named people's work is never too much."""
        at_least(0, max_followers=max_followers, max_pairs=max_pairs)
        graph = self.graph
        if max_followers is not None:
            graph = graph.without_hubs(max_followers)
            notice(
                f"Left out {plural(int((~graph.counts).sum()), 'common friend')} with over {max_followers:,} followers."
            )
        audiences = np.sort(graph.audiences.lengths)
        work = np.cumsum(audiences * (audiences - 1.0) / 2)
        if self.users is None and len(work) and work[-1] > max_pairs:
            hubs = np.argsort(-graph.audiences.lengths, kind="stable")[:5]
            named = ", ".join(
                f"{excerpt(graph.names[int(hub)], 40)} ({graph.audiences.lengths[hub]:,})" for hub in hubs
            )
            raise LogkinError(
                f"the graph has {work[-1]:,.0f} pairs of links to a common friend, past the limit of {max_pairs:,}. "
                f"The people with the most followers are {named}. "
                f"--max-followers {audiences[np.searchsorted(work, max_pairs, 'right')] - 1} leaves out enough of "
                "them, and --max-pairs raises the limit."
            )
        return replace(self, graph=graph)

    def pieces(self, engine: Engine, make: Callable[[Graph], Method], name: Callable[[Naming, Any], T]) -> Dataset[T]:
        """The rows in order, a block of people at a time."""
        whole = _Share(make(self.graph), self.naming, 0, len(self.graph.names))
        if self.users is not None:
            return engine.items([name(self.naming, whole.method.of_people(self.users))])
        shares, total = [whole], int(whole.method.work.sum())
        if not engine.is_local:
            size = max(min(TASK_WORK, total // 4 + 1), total // MOST_TASKS)
            parts = (self.graph.around(*people) for people in cut(whole.method.work, size, 0, whole.end))
            shares = [_Share(make(part), replace(self.naming, names=part.names), *people) for part, *people in parts]
        return engine.expand(shares, partial(_blocks, total)).map(partial(_rows, name))

    def schema(self, make: Callable[[Graph], Method], name: Callable[[Naming, Any], pl.DataFrame]) -> pl.Schema:
        nobody = np.zeros(0, np.uint32)
        names = self.graph.names.clear()
        return name(replace(self.naming, names=names), make(from_ids(names, nobody, nobody)).block(0, 0)).schema

    def run(self, make: Callable[[Graph], Method], name: Callable[[Naming, Any], pl.DataFrame]) -> pl.DataFrame | None:
        with open_engine(self.spark) as engine:
            return self.output.deliver(Rows.of(self.pieces(engine, make, name), self.schema(make, name)))[0]


def _blocks(total: int, share: _Share) -> Iterator[tuple[_Share, int, int]]:
    work, done = share.method.work, 0
    for start, end in cut(work[share.start : share.end], BLOCK_WORK, share.start, share.end):
        yield share, start, end
        done += int(work[start:end].sum())
        progress(done, total)


def _rows(name: Callable[[Naming, Any], T], block: tuple[_Share, int, int]) -> T:
    share, start, end = block
    return name(share.naming, share.method.block(start, end))
