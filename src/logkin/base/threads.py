"""Independent pieces of one step, side by side. Polars runs many operations on one core, but frees the others."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")

WORTH_THREADS = 200_000  # rows. A block of a stream has fewer, and the engine works on several of those at once
MOST_THREADS = 8


def side_by_side(step: Callable[[T], R], items: Iterable[T], rows: int) -> list[R]:
    threads = min(pl.thread_pool_size(), MOST_THREADS, len(items := list(items)))
    if rows < WORTH_THREADS or threads <= 1:
        return [*map(step, items)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(step, items))


def both(first: Callable[[], T], second: Callable[[], R], rows: int) -> tuple[T, R]:
    """Two different steps, side by side."""
    steps: list[Callable[[], Any]] = [first, second]
    one, other = side_by_side(lambda step: step(), steps, rows)
    return one, other


def for_each(step: Callable[[T], R], keys: Iterable[T], rows: int) -> dict[T, R]:
    """Run a step on each key in threads, and return the results by key. A repeated key is worked on once."""
    keys = list(dict.fromkeys(keys))
    return dict(zip(keys, side_by_side(step, keys, rows), strict=True))


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Yield the items, making each in a thread while the one before is in use. An item that is None ends them."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
            del item  # or it would live while the next but one is made
