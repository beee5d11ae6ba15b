"""Regrouping rows by a hash of their values, into parts that each fit in memory."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from logkin.base.threads import for_each
from logkin.engines.batches import batches, drained
from logkin.engines.dataset import Dataset, Engine
from logkin.hits import Hits, concat
from logkin.hits.arrays import order_by, tally
from logkin.kernels.declare import Codes
from logkin.kernels.hash_table import SPREAD

N = TypeVar("N")

HitsByName: TypeAlias = dict[Any, Hits]
# Given a table's name and rows, a hash for each row. It must depend on values only, never on codes.
Route: TypeAlias = Callable[[Any, Hits], Codes]


def shuffle(
    engine: Engine,
    noted: Dataset[tuple[HitsByName, N]],
    route: Route,
    family_of: Callable[[Any], Hashable] = lambda _: None,
) -> tuple[Dataset[HitsByName], list[N]]:
    """The tables' rows in one or more parts, to be read once, and the notes.

    Rows of a family of tables that have one route end in one part. That part has every table of the family.
    """
    by_route, notes = prepare_shuffle(engine, noted, family_of)
    return by_route(route), notes


def prepare_shuffle(
    engine: Engine, noted: Dataset[tuple[HitsByName, N]], family_of: Callable[[Any], Hashable]
) -> tuple[Callable[[Route], Dataset[HitsByName]], list[N]]:
    """`shuffle` in two steps, for a route that depends on the notes."""
    kept, notes = noted.keep_each(_with_sizes, is_read_once=True)
    sizes = Counter[Any]()
    for own_sizes, _ in notes:
        sizes.update(own_sizes)
    places = _places(sizes, family_of, engine.part_size(sizes.total()))
    count = max((numbers.stop for numbers in places.values()), default=1)
    joined = kept.stream(partial(batches, engine.buffer_size // 2)).map_in_turn(_joined)

    def by_route(route: Route) -> Dataset[HitsByName]:
        parts = joined.stream(partial(_pieces, route, places, count)).gather(count)
        return parts.map_in_turn(lambda part: _joined(part[1]))

    return by_route, [note for _, note in notes]


def part_numbers(hashes: Codes, count: Codes | int) -> Codes:
    """For each hash a number below `count`."""
    mixed = (hashes * np.uint32(SPREAD)).astype(np.uint64)
    return (mixed * np.uint64(count) >> np.uint64(32)).astype(np.uint32)


def split(hits: Hits, numbers: Codes, count: int) -> list[Callable[[], Hits]]:
    """For each number below `count`, a function that returns the rows that have it, in their order."""
    sizes = tally(numbers, count)
    if len(hits) in sizes:
        return [partial(_rows, hits, None if size else numbers[:0]) for size in sizes]
    return [partial(_rows, hits, rows) for rows in np.split(order_by(numbers, count), sizes.cumsum()[:-1])]


def _rows(hits: Hits, rows: Codes | None) -> Hits:
    if rows is None:
        return hits
    return hits.take(rows) if 4 * len(rows) > 3 * len(hits) else hits.take(rows).trimmed()


def _with_sizes(noted: tuple[HitsByName, N]) -> tuple[HitsByName, tuple[dict[Any, int], N]]:
    tables = for_each(lambda name: noted[0][name].trimmed(), noted[0], sum(map(len, noted[0].values())))
    return tables, ({name: rows.size for name, rows in tables.items()}, noted[1])


def _places(sizes: Mapping[Any, int], family_of: Callable[[Any], Hashable], part_size: int) -> dict[Any, range]:
    """The parts that each table goes to. Small families stay whole and share a part, since cutting many takes long."""
    totals = Counter[Hashable]()
    for name, size in sizes.items():
        totals[family_of(name)] += size
    places, part, room = {}, -1, 0
    for family, size in totals.most_common():
        if part < 0 or size > room:
            count = math.ceil(size / part_size) or 1
            places[family], part, room = range(part + 1, part + 1 + count), part + count, part_size - size // count
        else:
            places[family], room = range(part, part + 1), room - size
    return {name: places[family_of(name)] for name in sizes}


def _pieces(
    route: Route, places: Mapping[Any, range], count: int, items: Iterator[HitsByName]
) -> Iterator[tuple[int, HitsByName]]:
    for tables in items:
        pieces = [dict[Any, Callable[[], Hits]]() for _ in range(count)]
        for name in list(tables):
            rows, numbers = tables.pop(name), places[name]
            parts: list[Callable[[], Hits]] = [partial(_rows, rows, None)]
            if len(numbers) > 1:
                parts = split(rows, part_numbers(route(name, rows), len(numbers)), len(numbers))
            for number, part in zip(numbers, parts, strict=True):
                pieces[number][name] = part
        for number, piece in enumerate(drained(pieces)):
            yield number, {name: part() for name, part in piece.items()}


def _joined(items: list[HitsByName]) -> HitsByName:
    """The items as one. It empties the list."""
    rows = sum(len(hits) for tables in items for hits in tables.values())
    own = [dict(tables) for tables in drained(items)]
    names = [name for tables in own for name in tables]
    return for_each(lambda name: concat(tables.pop(name) for tables in own if name in tables), names, rows)
