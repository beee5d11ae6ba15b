"""A graph in a few figures. Components and triangles take every link as two-way."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from logkin.friends.adjacency import Ends, Lists
from logkin.friends.graph import Graph
from logkin.hits.arrays import gather, numbered, zero_codes
from logkin.kernels import shapes

HUBS = 5


def shape_of(graph: Graph) -> pl.DataFrame:
    people, friends, degrees, audiences = (
        len(graph.names),
        graph.friends,
        pl.Series(graph.degrees),
        graph.followers.lengths,
    )
    roots = numbered(people)
    shapes.join_components(friends.starts, friends.items, people, roots)
    sizes, hubs = np.bincount(roots), np.argsort(-audiences, kind="stable")[:HUBS]
    facts = {
        "people": people,
        "links": graph.links,
        "mutual": graph.is_mutual,
        "returned_share": graph.returned_links / len(friends.items) if len(friends.items) else None,
        "mean_degree": degrees.mean(),
        "median_degree": degrees.median(),
        "max_degree": degrees.max(),
        "max_followers": int(audiences.max(initial=0)),
        "hubs": graph.names.gather(hubs[audiences[hubs] > 0]).implode(),
        "components": int(np.count_nonzero(sizes)),
        "largest_component": int(sizes.max(initial=0)),
        "triangles": _triangles(graph),
        "pair_work": int((audiences * (audiences - 1) // 2).sum()),
    }
    return pl.DataFrame(facts).with_columns(
        pl.col("returned_share", "mean_degree", "median_degree").cast(pl.Float64), pl.col("max_degree").cast(pl.Int64)
    )


def _triangles(graph: Graph) -> int:
    """Each link points at the person with more links, which keeps every list short."""
    people = len(graph.names)
    ranks = np.argsort(np.argsort(graph.degrees + graph.followers.lengths, kind="stable")).astype(np.uint32)

    def upwards() -> Iterator[Ends]:
        for users, friends in graph.friends.links():
            if graph.is_mutual:  # each link is there twice
                users, friends = users[users < friends], friends[users < friends]
            users, friends = gather(ranks, users), gather(ranks, friends)
            yield np.minimum(users, friends), np.maximum(users, friends)

    lists = Lists.of(upwards, people)
    return shapes.count_triangles(lists.starts, lists.items, people, zero_codes(people))
