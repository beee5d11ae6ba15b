"""What a cluster's workers do with one partition. Rows are pairs of a key and a value, and frames travel packed."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import count, islice
from typing import Any

import polars as pl

from logkin.engines.compact import Batcher
from logkin.engines.dataset import Route, Tables
from logkin.engines.packing import pack
from logkin.engines.partitions import Partitions, split
from logkin.engines.scratch import Scratch
from logkin.engines.sorting import Order, sorted_frames
from logkin.engines.steps import run_steps

NOTES, SIZE = -1, -2  # the keys of rows that are about the items
WEIGHT, BOUND = "\0weight", "\0bound"
SAMPLE_ROWS = 200
ITEMS_PER_PARTITION = 1 << 20


def NUMBER(_: Any) -> None:
    """Stands for the step that numbers items, which `run_stage` makes."""


def BATCH(_: Any) -> None:
    """Stands for the step that joins items into batches."""


def run_stage(
    load: Callable[[Iterator[Any]], Iterable[Any]],
    steps: list[tuple[Callable[[Any], Any], bool]],
    finish: Callable[[int, Iterator[Any]], Iterable[tuple[int, Any]]],
    partitions: int | None,
    index: int,
    rows: Iterator[Any],
) -> Iterator[tuple[int, Any]]:
    if partitions is not None and index >= partitions:
        return
    numbers, all_notes = count(index * ITEMS_PER_PARTITION), list[tuple[int, Any]]()
    steps = [((lambda item: (next(numbers), item)) if step is NUMBER else step, noting) for step, noting in steps]

    def run(start: int, end: int, item: Any) -> Any:
        item, notes = run_steps(steps[start:end], item)
        all_notes.extend((start + position, note) for position, note in notes)
        return item

    items, start = load(rows), 0
    for end in [position for position, (step, _) in enumerate(steps) if step is BATCH]:
        items, start = Batcher().batches(map(partial(run, start, end), items)), end + 1
    yield from finish(index, map(partial(run, start, len(steps)), items))
    yield NOTES, (index, all_notes)


def is_about(row: tuple[int, Any]) -> bool:
    return row[0] < 0


def expand(produce: Callable[[Any], Iterable[Any]], tasks: Iterator[Any]) -> Iterator[Any]:
    return (item for task in tasks for item in produce(task))


def load_first(load: Callable[[Iterator[Any]], Iterable[Any]], rows: Iterator[Any]) -> Iterator[Any]:
    return islice(load(rows), 1)


def consume(write: Callable[[int, Iterator[Any]], None], index: int, items: Iterator[Any]) -> list[tuple[int, Any]]:
    write(index, items)
    return []


def store(sample: Callable[[Any], Any] | None, _: int, items: Iterator[Any]) -> Iterator[tuple[int, Any]]:
    for item in items:
        packed = pickle.dumps(item)
        yield 0, packed
        yield SIZE, (len(packed), sample(item) if sample else None)


def load_stored(rows: Iterable[tuple[int, Any]]) -> Iterator[Any]:
    return (pickle.loads(value) for key, value in rows if key >= 0)


def scatter(route: Route, partitions: int, index: int, items: Iterator[Tables]) -> Iterator[tuple[int, bytes]]:
    """A task's rows in few large pieces, in which each distinct text stands once."""
    for tables in Batcher().batches(items):
        pieces: dict[int, bytes] = {}
        # The route's low digits are left for a partition that has to be split again.
        split(tables, lambda name, rows: route(name, rows) // 2**32 % partitions, partitions, partial(_take, pieces))
        yield from pieces.items()


def _take(pieces: dict[int, bytes], number: int, piece: Tables) -> None:
    pieces[number] = pickle.dumps({name: pack(frame) for name, frame in piece.items()})


def gather(route: Route, rows: Iterator[tuple[int, bytes]]) -> Iterator[Tables]:
    with closing(Scratch()) as disk:
        partitions = Partitions(disk, lambda _: route)
        partitions.fill_packed(load_stored(rows))
        yield from partitions.read()


def sample_keys(by: Sequence[str], frame: pl.DataFrame) -> pl.DataFrame:
    step = len(frame) // SAMPLE_ROWS + 1
    return frame.select(by).gather_every(step).with_columns(pl.lit(step, pl.Int64).alias(WEIGHT))


def scatter_ranges(bounds: pl.DataFrame, order: Order, rows: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, bytes]]:
    """Sorting a frame together with the bounds shows where it is to be cut. Equal rows stay on one side."""
    for frame in load_stored(rows):
        both = pl.concat([frame, bounds.with_columns(pl.lit(True).alias(BOUND))], how="diagonal")
        both = order.sort(both, stable=True)
        cuts = [-1, *both[BOUND].arg_true(), len(both)]
        for number in range(len(bounds) + 1):
            if len(piece := both[cuts[number] + 1 : cuts[number + 1]]):
                yield number, pickle.dumps(piece.drop(BOUND))


def sort(order: Order, rows: Iterator[tuple[int, bytes]]) -> Iterator[pl.DataFrame]:
    with closing(Scratch()) as disk:
        yield from sorted_frames(load_stored(rows), order, disk)
