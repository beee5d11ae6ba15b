"""What a cluster's workers do with one partition. Its rows are pairs of a key and a value, and items travel pickled."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, TypeAlias

import polars as pl

from logkin.engines.merge_sort import Order, sort_frames
from logkin.engines.scratch import PICKLE_PROTOCOL, Scratch

Row: TypeAlias = tuple[int, Any]
Step: TypeAlias = Callable[[int, Iterator[Any]], Iterable[Any]]  # of a partition's number and its items

NOTE, SIZE = -1, -2  # the keys of rows that are about the items
WEIGHT, BOUND = "\0weight", "\0bound"
SAMPLE_ROWS = 200


def run_steps(steps: Sequence[Step], index: int, rows: Iterator[Any]) -> Iterator[Any]:
    for step in steps:
        rows = iter(step(index, rows))
    return rows


def is_about(row: Row) -> bool:
    return row[0] < 0


def store(sample: Callable[[Any], Any] | None, index: int, noted: Iterator[tuple[Any, Any]]) -> Iterator[Row]:
    for place, (item, note) in enumerate(noted):
        packed = pickle.dumps(item, PICKLE_PROTOCOL)
        yield 0, packed
        yield SIZE, (len(packed), sample(item) if sample else None)
        yield NOTE, ((index, place), note)


def load_stored(_: int, rows: Iterable[Row]) -> Iterator[Any]:
    return (pickle.loads(value) for key, value in rows if key >= 0)


def pickled(_: int, numbered: Iterator[tuple[int, Any]]) -> Iterator[Row]:
    return ((number, pickle.dumps(item, PICKLE_PROTOCOL)) for number, item in numbered)


def gathered(index: int, rows: Iterator[Row]) -> list[tuple[int, list[Any]]]:
    return [(index, list(load_stored(index, rows)))]


def sample_keys(by: Sequence[str], frame: pl.DataFrame) -> pl.DataFrame:
    step = len(frame) // SAMPLE_ROWS + 1
    return frame.select(by).gather_every(step).with_columns(pl.lit(step, pl.Int64).alias(WEIGHT))


def scatter_ranges(bounds: pl.DataFrame, order: Order, index: int, rows: Iterator[Row]) -> Iterator[Row]:
    """Sorting a frame together with the bounds shows where it is to be cut. Equal rows stay on one side."""
    for frame in load_stored(index, rows):
        both = pl.concat([frame, bounds.with_columns(pl.lit(True).alias(BOUND))], how="diagonal")
        both = order.sort(both, stable=True)
        cuts = [-1, *both[BOUND].arg_true(), len(both)]
        for number in range(len(bounds) + 1):
            if len(piece := both[cuts[number] + 1 : cuts[number + 1]]):
                yield number, pickle.dumps(piece.drop(BOUND), PICKLE_PROTOCOL)


def sort(order: Order, buffer_size: int, index: int, rows: Iterator[Row]) -> Iterator[pl.DataFrame]:
    with closing(Scratch()) as disk:
        yield from sort_frames(order, disk, buffer_size, load_stored(index, rows))
