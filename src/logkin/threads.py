"""Independent pieces of one step, side by side. Polars runs many operations on one core, but frees the others."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")

WORTH_THREADS = 200_000  # rows. A block has fewer, and the engine already works on several of those at once
MOST_THREADS = 4


def side_by_side(step: Callable[[T], R], items: Iterable[T], rows: int) -> list[R]:
    threads = min(pl.thread_pool_size(), MOST_THREADS)
    if rows < WORTH_THREADS or threads == 1:
        return [*map(step, items)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(step, items))
