"""The jobs on a graph. Each takes files, folders, globs, Polars frames, dicts of lists or networkx's graphs."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Literal, Protocol, TypeAlias, Unpack, overload

import numpy as np
import polars as pl

from logkin.base.errors import UsageError, check_names
from logkin.engines.dataset import Dataset
from logkin.engines.merge_sort import Order
from logkin.engines.notes import without_note
from logkin.files.cells import flat
from logkin.files.limits import check_limit, first_rows
from logkin.files.output import Output, Rows
from logkin.files.output_formats import FORMATS, SEPARATORS
from logkin.files.targets import new_file
from logkin.friends.follower_blocks import Audiences
from logkin.friends.graph import Graph
from logkin.friends.named_rows import NameTable
from logkin.friends.pair_blocks import Pairs, PairSearch
from logkin.friends.read.loader import GraphOptions
from logkin.friends.run import Job, at_least, open_job
from logkin.friends.shape import shape_of
from logkin.friends.suggestions import SCORES, SuggestionSearch
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import ArrowTable, PathLike, Paths, pick


class NetworkxGraph(Protocol):
    def is_directed(self) -> bool: ...


GraphInput: TypeAlias = (
    Paths | ArrowTable | pl.LazyFrame | Mapping[Any, Any] | Collection[tuple[Any, Any]] | NetworkxGraph
)

MAX_PAIRS = 10_000_000_000
STRENGTH, PLACE = "_strength", "_place"


@overload
def pairs(*graphs: GraphInput, output: None = None, **options: Unpack[keywords.Pairs]) -> pl.DataFrame: ...
@overload
def pairs(*graphs: GraphInput, output: PathLike, **options: Unpack[keywords.Pairs]) -> None: ...
@public(keywords.Pairs)
def pairs(
    *graphs: GraphInput,
    min: int = 1,
    counts_only: bool = False,
    user: object = None,
    linked: bool = False,
    sort: Literal["count"] | None = None,
    limit: int | None = None,
    max_followers: int | None = None,
    max_pairs: int = MAX_PAIRS,
    **options: Any,
) -> pl.DataFrame | None:
    """`user_a`, `user_b`, `count` and `common`, for each pair with at least `min` common friends.

    `user` keeps the pairs of one person or several, and `linked` those where one lists the other. `sort="count"` puts
    the strongest first.
    """
    at_least(1, min=min)
    check_limit(limit)
    check_names("sort", filter(None, [sort]), ["count"])
    make = partial(
        PairSearch, with_lists=not counts_only, minimum=min, only_linked=linked, strongest=limit if sort else None
    )
    with open_job(graphs, pick(GraphOptions, options), pick(Output, options), user) as whole:
        job = whole.limited(max_followers, max_pairs)
        output = job.output
        is_delimited = output.kind in SEPARATORS and output.raw and not output.is_terminal
        if sort:
            pieces: Dataset[Any] = _strongest_first(job, make, limit)
        elif limit is None and is_delimited and job.naming.are_plain:
            pieces = job.pieces(make, partial(_as_lines, SEPARATORS[output.kind]))
        else:
            pieces = job.pieces(make, NameTable.pairs)
        return output.deliver(first_rows(job.engine, Rows.of(pieces, job.schema(make, NameTable.pairs)), limit))[0]


def _as_lines(separator: str, naming: NameTable, found: Pairs) -> Any:
    return naming.pair_lines(separator, found)


def _strongest_first(job: Job, make: Callable[[Graph], PairSearch], limit: int | None) -> Dataset[pl.DataFrame]:
    """Equally strong pairs keep their order. With a limit, no more than that many are held beside a block."""
    frames = job.pieces(make, lambda naming, found: naming.pairs(found).with_columns(pl.Series(STRENGTH, found.counts)))
    if limit is None:
        placed = frames.numbered().map(
            lambda one: one[1].with_columns((pl.int_range(pl.len()) + (one[0] << 24)).alias(PLACE))
        )
        return (
            placed.map(without_note)
            .sort(Order([STRENGTH, PLACE], [True, False]))[0]
            .map(lambda rows: rows.drop(STRENGTH, PLACE))
        )
    best = list[pl.DataFrame]()
    for frame in frames:
        best = [pl.concat([*best, frame]).sort(STRENGTH, descending=True, maintain_order=True).head(limit).rechunk()]
    return job.engine.items([rows.drop(STRENGTH) for rows in best])


@overload
def suggest(*graphs: GraphInput, output: None = None, **options: Unpack[keywords.Suggest]) -> pl.DataFrame: ...
@overload
def suggest(*graphs: GraphInput, output: PathLike, **options: Unpack[keywords.Suggest]) -> None: ...
@public(keywords.Suggest)
def suggest(
    *graphs: GraphInput,
    top: int = 10,
    score: Literal["common", "jaccard", "adamic-adar"] = "common",
    user: object = None,
    why: bool = False,
    max_followers: int | None = None,
    max_pairs: int = MAX_PAIRS,
    **options: Any,
) -> pl.DataFrame | None:
    """`user`, `rank`, `suggestion` and `count`: for each person, the best `top` people whom they do not list yet.

    The best have the most common friends, or the highest `score`, which is then a column too. Ties go by name.
    `why` adds those friends, as `common`.
    """
    at_least(1, top=top)
    check_names("score", [score], SCORES)
    make = partial(SuggestionSearch, top=top, score=score, with_lists=why)
    with open_job(graphs, pick(GraphOptions, options), pick(Output, options), user) as job:
        return job.limited(max_followers, max_pairs).run(make, NameTable.suggestions)


@overload
def followers(*graphs: GraphInput, output: None = None, **options: Unpack[keywords.Followers]) -> pl.DataFrame: ...
@overload
def followers(*graphs: GraphInput, output: PathLike, **options: Unpack[keywords.Followers]) -> None: ...
@public(keywords.Followers)
def followers(*graphs: GraphInput, user: object = None, **options: Any) -> pl.DataFrame | None:
    """`user`, `count` and `followers`: who lists each person that anyone lists."""
    with open_job(graphs, pick(GraphOptions, options), pick(Output, options), user) as job:
        without_common_friends = replace(job, graph=job.graph.without_hubs(0))  # so that no task is sent their links
        return without_common_friends.run(Audiences, NameTable.followers)


@overload
def common(
    graph: GraphInput, a: object, b: object, *more: object, output: None = None, **options: Unpack[keywords.Common]
) -> pl.DataFrame: ...
@overload
def common(
    graph: GraphInput, a: object, b: object, *more: object, output: PathLike, **options: Unpack[keywords.Common]
) -> None: ...
@public(keywords.Common)
def common(graph: GraphInput, a: object, b: object, *more: object, **options: Any) -> pl.DataFrame | None:
    """The row of `pairs` for two people, even if they have no common friend. For more, `users`, `count` and `common`.

    An .svg file gets a drawing.
    """
    with open_job([graph], pick(GraphOptions, options), pick(Output, options), [a, b, *more], (*FORMATS, "svg")) as job:
        if job.users is None or len(job.users) < 2 + len(more):
            raise UsageError("someone is named twice. Name different people.")
        lists = job.around_users().friends
    shared = reduce(np.intersect1d, (lists.between(one, one + 1) for one in job.users.tolist()))
    people, friends = job.naming.of(job.users), job.naming.of(shared)
    if job.output.output and job.output.kind == "svg":
        from logkin.friends.picture import drawing

        with new_file(job.output.output) as file:
            file.write(drawing(people.to_list(), friends.to_list()).encode())
        return None
    who = {"users": people.implode()} if more else {"user_a": people[:1], "user_b": people[1:]}
    return job.output.deliver_small(
        pl.DataFrame({**who, "count": len(friends), "common": friends.implode()}).cast({"count": pl.Int64})
    )


@overload
def summary(*graphs: GraphInput, output: None = None, **options: Unpack[keywords.Summary]) -> pl.DataFrame: ...
@overload
def summary(*graphs: GraphInput, output: PathLike, **options: Unpack[keywords.Summary]) -> None: ...
@public(keywords.Summary)
def summary(*graphs: GraphInput, **options: Any) -> pl.DataFrame | None:
    """One row: people, links, degrees, hubs, components, triangles, and the work that `pairs` would take."""
    with open_job(graphs, pick(GraphOptions, options), pick(Output, options)) as job:
        assert isinstance(job.graph, Graph)
        row = shape_of(job.graph).with_columns(pl.selectors.integer().cast(pl.Int64))
    if job.output.output and job.output.kind == "table":  # too wide to read across
        values = [
            f"{one:,.6g}" if isinstance(one, float) else f"{one:,}" if type(one) is int else one
            for one in flat(row).row(0)
        ]
        row = pl.DataFrame({"fact": row.columns, "value": [None if one is None else str(one) for one in values]})
    return job.output.deliver_small(row)
