"""A graph on a cluster. The driver knows the people, and each task is sent only the links that its work needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from logkin.engines.dataset import Dataset, Engine
from logkin.friends.adjacency import Ends, Ids, Ints, Lists, cut
from logkin.friends.graph import Graph, People
from logkin.hits.arrays import numbered, sorted_by

SHARD_LINKS = 8_000_000
TASK_WORK = 30_000_000
MOST_TASKS = 512
MOST_RUNS = 1 << 16  # of people, whose work the shards tell the driver


@dataclass(frozen=True)
class Share:
    """Some people, and as much of the graph as their work needs."""

    graph: Graph
    start: int
    end: int


@dataclass(frozen=True)
class ShardedGraph(People):
    """Each person belongs to one shard, which has all links from and to them. There, only its own people count."""

    shards: Dataset[Graph]
    returned_links: int

    @staticmethod
    def of(engine: Engine, names: pl.Series, links: Dataset[Ends], size: int, *, is_mutual: bool) -> "ShardedGraph":
        """The graph of about `size` links, which come in any order."""
        people = len(names)
        count = size // max(SHARD_LINKS, people) + 1
        dealt = links.stream(lambda some: (message for ends in some for message in _dealt(ends, count)))
        shards = engine.spread(dealt.gather(count)).map(partial(_shard, people, count, is_mutual))
        degrees, follower_counts, returned = np.zeros(people, np.int64), np.zeros(people, np.int64), 0
        for number, (own_degrees, own_counts, own_returned) in enumerate(shards.map(_facts)):
            degrees[number::count], follower_counts[number::count] = own_degrees, own_counts
            returned += own_returned
        return ShardedGraph(names, degrees, follower_counts, np.ones(people, bool), is_mutual, shards, returned)

    def counting(self) -> Dataset[Graph]:
        is_counted = self.is_counted
        return self.shards.map(lambda shard: replace(shard, is_counted=shard.is_counted & is_counted))

    def around(self, people: Ids) -> Graph:
        """The part of the graph that work on a few people needs."""
        found = self.counting().map(lambda shard: shard.links_around(people))
        return self.with_links([ends for some in found for ends in some])


def _dealt(links: Ends, count: int) -> Iterator[tuple[int, Ends]]:
    """Each link for its user's shard, and for its friend's."""
    mine, theirs = (ends % np.uint32(count) for ends in links)
    rows = numbered(len(mine))
    differs = mine != theirs
    rows, stops = sorted_by(np.append(mine, theirs[differs]), count, np.append(rows, rows[differs]))
    for number, some in enumerate(np.split(rows, stops[:-1])):
        yield number, (links[0][some], links[1][some])


def _shard(people: int, count: int, is_mutual: bool, group: tuple[int, Sequence[Ends]]) -> Graph:
    number, links = group
    graph = Graph.of(pl.repeat(None, people, eager=True), Lists.of(lambda: links, people), is_mutual=is_mutual)
    return replace(graph, is_counted=numbered(people) % count == number)


def _facts(shard: Graph) -> tuple[Ints, Ints, int]:
    return shard.degrees[shard.is_counted], shard.follower_counts[shard.is_counted], shard.returned_links


def shares(engine: Engine, whole: Graph | ShardedGraph, work_of: Callable[[Graph], Ints]) -> Dataset[Share]:
    """All people in order, in runs of about equal work."""
    shards = whole.counting() if isinstance(whole, ShardedGraph) else engine.items([whole])
    people = len(whole.names)
    step = people // MOST_RUNS + 1
    starts = np.arange(0, people, step)
    work = np.zeros(len(starts), np.int64)
    for some in shards.map(lambda shard: np.add.reduceat(work_of(shard), starts)):
        work += some
    total = int(work.sum())
    size = max(min(TASK_WORK, total // 4 + 1), total // MOST_TASKS)
    runs = [(start * step, min(end * step, people)) for start, end in cut(work, size, 0)] or [(0, 0)]
    needed = shards.stream(partial(_needed, runs))
    return engine.spread(needed.gather(len(runs))).map(partial(_share, whole.only(), runs))


def _needed(runs: Sequence[tuple[int, int]], shards: Iterator[Graph]) -> Iterator[tuple[int, Ends]]:
    for shard in shards:
        for number, run in enumerate(runs):
            yield from ((number, ends) for ends in shard.links_around(np.arange(*run, dtype=np.uint32)))


def _share(people: People, runs: Sequence[tuple[int, int]], group: tuple[int, Sequence[Ends]]) -> Share:
    """The people whom these links name get numbers of their own, so that a task's arrays are small."""
    (start, end), links = runs[group[0]], group[1]
    is_named = np.zeros(len(people.names), bool)
    is_named[start:end] = True
    for users, friends in links:
        is_named[users] = is_named[friends] = True
    numbers, first = (np.cumsum(is_named) - 1).astype(np.uint32), int(is_named[:start].sum())
    graph = people.only(is_named).with_links([(numbers[users], numbers[friends]) for users, friends in links])
    return Share(graph, first, first + end - start)
