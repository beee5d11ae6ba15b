"""A job's input as a graph: inputs ─► chunks of links ─► names as codes ─► people as numbers ─► lists."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from logkin.base.errors import UsageError, check_names
from logkin.base.notices import inert, notice, plural
from logkin.engines import open_engine
from logkin.engines.dataset import Dataset, Engine
from logkin.engines.notes import without_note
from logkin.files.held_files import spooled
from logkin.files.output import Output
from logkin.files.sources import find_sources
from logkin.friends.adjacency import Ends, Ids, Lists
from logkin.friends.graph import Graph
from logkin.friends.read.checks import check_comments, check_sizes
from logkin.friends.read.direction import HALF_LISTED, lists_each_pair_once
from logkin.friends.read.inputs import GraphInputs
from logkin.friends.read.links import LAYOUTS, Direction, Links
from logkin.friends.read.name_codes import CodedLinks, LinkNumbers, People, coded
from logkin.friends.read.objects import is_object
from logkin.friends.shards import ShardedGraph
from logkin.options.values import listed, names

MEMORY = "2GB"  # for rows on their way, beside the graph, which is held whole
LARGEST_ON_DRIVER = 64 << 20  # bytes of files, which the driver reads sooner than Spark could


@dataclass(frozen=True)
class GraphOptions:
    """The options for reading a graph."""

    graph_format: str | None = None
    columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    undirected: bool = False
    directed: bool = False
    spark: Any = None


@dataclass(frozen=True)
class _Read:
    """All links, with codes for their names."""

    batches: Dataset[CodedLinks]
    notes: list[list[Links]]  # of each chunk of each input, without the links themselves


def load(
    graphs: Sequence[Any], options: GraphOptions, output: Output, formats: Sequence[str], cluster: Engine
) -> Graph | ShardedGraph:
    """The graph of all these files and values. The links of large files stay on the cluster, if there is one."""
    check_names("graph format", filter(None, [options.graph_format]), LAYOUTS)
    if options.directed and options.undirected:
        raise UsageError("--directed and --undirected contradict each other. Leave one out.")
    values, paths = [*filter(is_object, graphs)], listed([one for one in graphs if not is_object(one)])
    sources = find_sources(paths) if paths or not values else []
    output.check((source.path for source in sources), formats)
    are_files = not values and not any(source.is_read_once for source in sources)
    is_large = are_files and sum(source.size or 0 for source in sources) > LARGEST_ON_DRIVER
    with ExitStack() as stack:
        engine = cluster if is_large else stack.enter_context(open_engine(memory=MEMORY))
        sources = [spooled(source, stack) for source in sources]  # a text is opened more than once
        inputs = GraphInputs(values, sources, options.encoding, options.graph_format, names(options.columns), stack)
        return _graph(engine, _read(engine, inputs), options)


def _read(engine: Engine, inputs: GraphInputs) -> _Read:
    batches, by_batch = inputs.read(engine).stream(coded).keep()
    notes = [list[Links]() for _ in (*inputs.values, *inputs.sources)]
    for chunk in chain.from_iterable(by_batch):
        notes[chunk.input].append(chunk.links)
    for source, chunks in zip(inputs.sources, notes[len(inputs.values) :], strict=True):
        check_sizes(source.name, chunks)
    return _Read(batches, notes)


def _graph(engine: Engine, read: _Read, options: GraphOptions) -> Graph | ShardedGraph:
    firsts = [chunks[0] for chunks in read.notes]
    people = People.of(
        read.batches.map(lambda batch: batch.names),
        is_two_sided=all(one.is_two_sided for one in firsts),
        counted=max(one.announced.people if one.announced else 0 for one in firsts),
    )
    check_comments(chain.from_iterable(read.notes), people.names)
    numbered = read.batches.stream(lambda batches: chain.from_iterable(map(people.take_numbered, batches)))
    pieces, _ = numbered.map(without_note).keep()
    is_chosen = options.directed or options.undirected
    directions = [Direction(options.undirected, "")] * len(firsts) if is_chosen else _directions(read, people, pieces)
    are_mutual = [bool(one and one.is_mutual) for one in directions]
    size, loops = _sizes(pieces)
    links = pieces.stream(partial(_both_ways, are_mutual))
    graph: Graph | ShardedGraph
    if engine.is_local:
        friends = Lists.of(links.__iter__, len(people.names))
        del pieces, links  # before the followers take as much room again
        graph = Graph.of(people.names, friends, is_mutual=all(are_mutual))
    else:
        graph = ShardedGraph.of(engine, people.names, links, size, is_mutual=all(are_mutual))
    sentences = [_what_was_read(graph, firsts), *([f"Dropped {plural(loops, 'self-link')}."] if loops else [])]
    notice(" ".join([*sentences, *([] if is_chosen else _why(graph, directions))]))
    return graph


def _directions(read: _Read, people: People, pieces: Dataset[LinkNumbers]) -> list[Direction | None]:
    """The inputs that state none are judged together, as the chunks of one list."""
    stated = [chunks[0].direction for chunks in read.notes]
    silent = {number for number, direction in enumerate(stated) if not direction}
    links = pieces.stream(lambda some: ((one.users, one.friends) for one in some if one.input in silent))
    may_be_half = silent and all(chunk.may_be_half for number in silent for chunk in read.notes[number])
    guessed = HALF_LISTED if may_be_half and lists_each_pair_once(people.names, links) else None
    return [direction or guessed for direction in stated]


def _sizes(pieces: Dataset[LinkNumbers]) -> tuple[int, int]:
    """How many links were read, and how many people list themselves."""

    def measured(piece: LinkNumbers) -> tuple[int, Ids]:
        return len(piece.users), piece.users[piece.users == piece.friends]

    found = list(pieces.map(measured))
    return sum(size for size, _ in found), len(np.unique(np.concatenate([[], *(loops for _, loops in found)])))


def _both_ways(are_mutual: Sequence[bool], pieces: Iterable[LinkNumbers]) -> Iterator[Ends]:
    for piece in pieces:
        yield piece.users, piece.friends
        if are_mutual[piece.input]:
            yield piece.friends, piece.users


def _what_was_read(graph: Graph | ShardedGraph, inputs: Sequence[Links]) -> str:
    people = f"{len(graph.names):,} {'person' if len(graph.names) == 1 else 'people'}"
    links = plural(graph.links, "two-way link" if graph.is_mutual else "one-way link")
    return f"Read {people} and {links} ({'; '.join(dict.fromkeys(one.layout for one in inputs))})."


def _why(graph: Graph | ShardedGraph, directions: Sequence[Direction | None]) -> list[str]:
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
