"""The jobs on a graph. Each takes files, folders, globs or Polars frames, and the options of `Loading` and `Output`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import polars as pl

from logkin.engines import open_engine
from logkin.errors import LogkinError, UsageError, check_names
from logkin.files.cells import without_formulas
from logkin.files.output import Output, Rows
from logkin.friends.graph import Graph, Ints, cut
from logkin.friends.loading import Loading, load
from logkin.friends.naming import Naming
from logkin.friends.pairing import Pairing, Pairs
from logkin.friends.suggesting import SCORES, Suggesting
from logkin.notices import excerpt, notice, plural, progress
from logkin.options import Paths, check_options, pick
from logkin.zones import Zone

Input: TypeAlias = Paths | pl.DataFrame | pl.LazyFrame

MAX_PAIRS = 10_000_000_000
BLOCK_WORK = 500_000  # about what a processor's cache holds
TASK_WORK = 30_000_000  # on a cluster, where each task is sent its own part of the graph
MOST_TASKS = 512


def pairs(
    *graphs: Input,
    min: int = 1,
    counts_only: bool = False,
    user: object = None,
    linked: bool = False,
    max_followers: int | None = None,
    max_pairs: int = MAX_PAIRS,
    **options: Any,
) -> pl.DataFrame | None:
    """`user_a`, `user_b`, `count` and `common`, for each pair with at least `min` common friends.

    `user` keeps one person's pairs, and `linked` those where one lists the other.
    """
    _at_least(1, min=min)
    job = _Job.open(graphs, options).limited(max_followers, max_pairs, user)
    make = partial(Pairing, with_lists=not counts_only, minimum=min, only_linked=linked, both_ways=user is not None)
    return job.run(make, Naming.pairs, user)


def suggest(
    *graphs: Input,
    top: int = 10,
    score: Literal["common", "jaccard", "adamic-adar"] = "common",
    user: object = None,
    max_followers: int | None = None,
    max_pairs: int = MAX_PAIRS,
    **options: Any,
) -> pl.DataFrame | None:
    """`user`, `rank`, `suggestion` and `count`: for each person, the best `top` people whom they do not list yet.

    The best have the most common friends, or the highest `score`, which is then a column too. Ties go by name.
    """
    _at_least(1, top=top)
    check_names("score", [score], SCORES)
    job = _Job.open(graphs, options).limited(max_followers, max_pairs, user)
    return job.run(partial(Suggesting, top=top, score=score), _name_suggestions, user)


def followers(*graphs: Input, **options: Any) -> pl.DataFrame | None:
    """`user`, `count` and `followers`: who lists each person that anyone lists."""
    return _Job.open(graphs, options).run(_Following, _name_followers)


def common(graph: Input, a: object, b: object, **options: Any) -> pl.DataFrame | None:
    """The row of `pairs` for two people, even if they have no common friend."""
    job = _Job.open([graph], options)
    first, second = sorted(map(job.graph.find, (a, b)))
    if first == second:
        raise UsageError("a pair is two different people. Name another.")
    shared = np.intersect1d(*(job.graph.friends.between(one, one + 1) for one in (first, second)))  # type: ignore[call-overload]
    naming = Naming(job.graph.names, "lists")
    row = naming.pairs(Pairs(np.array([first]), np.array([second]), np.array([len(shared)]), None))
    row = row.with_columns(common=naming.of(shared).implode())
    return job.output.deliver_small(row)


def _at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise UsageError(f"--{name.replace('_', '-')} must be at least {least}.")


class Method(Protocol):
    """A way to work through a graph's people, a block at a time."""

    @property
    def most_people(self) -> int | None: ...
    def work(self) -> Ints: ...
    def block(self, start: int, end: int) -> Any: ...


@dataclass(frozen=True)
class _Following:
    graph: Graph
    most_people: None = None

    def work(self) -> Ints:
        return self.graph.followers.lengths

    def block(self, start: int, end: int) -> tuple[Ints, Ints, Any]:
        people = np.flatnonzero(self.graph.followers.lengths[start:end]) + start
        return people, self.graph.followers.lengths[people], self.graph.followers.between(start, end)


def _name_followers(naming: Naming, block: tuple[Ints, Ints, Any]) -> pl.DataFrame:
    people, counts, items = block
    rows = pl.DataFrame({"user": naming.of(people), "count": counts, "followers": naming.lists(items, counts)})
    return rows.drop("count") if naming.shape == "job" else rows


def _name_suggestions(naming: Naming, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(user=naming.of(rows["user"]), suggestion=naming.of(rows["suggestion"]))


@dataclass(frozen=True)
class _Share:
    """Some people, and as much of the graph as their work needs."""

    method: Method
    naming: Naming
    start: int
    end: int


@dataclass(frozen=True)
class _Job:
    graph: Graph
    output: Output
    spark: Any

    @staticmethod
    def open(graphs: Any, options: dict[str, Any]) -> "_Job":
        check_options(options, Loading, Output)
        loading, output = pick(Loading, options), pick(Output, options)
        graph = load(graphs, loading, output)
        first_halves = graph.names + "-"  # of a pair's key. What is inert so is inert alone and in a list
        if without_formulas(first_halves).equals(first_halves):  # then no cell needs that check
            output = replace(output, raw=True)
        return _Job(graph, output, loading.spark)

    def limited(self, max_followers: int | None, max_pairs: int, user: object) -> "_Job":
        """Without the hubs, and refused if the work is still too much. One person's work is never too much."""
        _at_least(0, max_followers=max_followers, max_pairs=max_pairs)
        graph = self.graph
        if max_followers is not None:
            graph = graph.without_hubs(max_followers)
            notice(
                f"Left out {plural(int((~graph.counts).sum()), 'common friend')} with over {max_followers:,} followers."
            )
        audiences = np.sort(graph.audiences)
        work = np.cumsum(audiences * (audiences - 1.0) / 2)
        if user is None and len(work) and work[-1] > max_pairs:
            hubs = np.argsort(-graph.audiences, kind="stable")[:5]
            named = ", ".join(f"{excerpt(graph.names[int(hub)], 40)} ({graph.audiences[hub]:,})" for hub in hubs)
            raise LogkinError(
                f"the graph has {work[-1]:,.0f} pairs of links to a common friend, past the limit of {max_pairs:,}. "
                f"The people with the most followers are {named}. "
                f"--max-followers {audiences[np.searchsorted(work, max_pairs, 'right')] - 1} leaves out enough of "
                "them, and --max-pairs raises the limit."
            )
        return replace(self, graph=graph)

    def run(
        self, make: Callable[[Graph], Method], name: Callable[[Naming, Any], pl.DataFrame], user: object = None
    ) -> pl.DataFrame | None:
        shape: Literal["lists", "text", "job"] = "lists"
        if self.output.output and not self.output.encoding(Zone()).has_lists:
            shape = "job" if self.output.is_folder and self.output.kind == "tsv" else "text"
        start = 0 if user is None else self.graph.find(user)
        end = len(self.graph.names) if user is None else start + 1
        whole = _Share(make(self.graph), Naming(self.graph.names, shape), start, end)
        work = whole.method.work()[start:end]
        total = int(work.sum())
        with open_engine(self.spark) as engine:
            shares = [whole]
            if not engine.is_local:
                size = max(min(TASK_WORK, total // 4 + 1), total // MOST_TASKS)
                parts = (self.graph.around(*people) for people in cut(work, size, start, end))
                shares = [_Share(make(part), Naming(part.names, shape), *people) for part, *people in parts]
            frames = engine.expand(shares, partial(_blocks, total)).map(partial(_rows, name))
            return self.output.deliver(Rows.of(frames, name(whole.naming, whole.method.block(0, 0)).schema))[0]


def _blocks(total: int, share: _Share) -> Iterator[tuple[_Share, int, int]]:
    work, done = share.method.work(), 0
    for start, end in cut(work[share.start : share.end], BLOCK_WORK, share.start, share.end, share.method.most_people):
        yield share, start, end
        done += int(work[start:end].sum())
        progress(done, total)


def _rows(name: Callable[[Naming, Any], pl.DataFrame], block: tuple[_Share, int, int]) -> pl.DataFrame:
    share, start, end = block
    return name(share.naming, share.method.block(start, end))
