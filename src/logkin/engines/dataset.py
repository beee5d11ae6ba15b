"""What every engine offers: a lazy, ordered sequence of items, and steps over it.

Steps are pure functions, and may run on another machine or more than once. What a step finds out on the way, such as
the account of a block's lines, travels beside its item as a small note. `keep` and `sort` take such pairs,
run the steps, and return the notes: each once, and in order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import polars as pl

from logkin.engines.merge_sort import Order

T = TypeVar("T")
R = TypeVar("R")
N = TypeVar("N")
Item = TypeVar("Item", covariant=True)


class Dataset(Protocol[Item]):
    def __iter__(self) -> Iterator[Item]:
        """Run the steps, and bring the items here in order."""

    def map(self, step: Callable[[Item], R]) -> "Dataset[R]":
        """Each item through a step. Several may be in the works at once."""

    def map_in_turn(self, step: Callable[[Item], R]) -> "Dataset[R]":
        """Each item through a step, one at a time, for items so large that the memory holds only one."""
        return self.stream(lambda items: map(step, items))

    def stream(self, step: Callable[[Iterator[Item]], Iterable[R]]) -> "Dataset[R]":
        """Each run of neighbouring items through a step. In one process, all items are one run."""

    def numbered(self) -> "Dataset[tuple[int, Item]]":
        """Each item after a number below 2**39. The numbers rise, but may skip."""

    def keep(self: "Dataset[tuple[T, N]]") -> "tuple[Dataset[T], list[N]]":
        """The items, kept so that they can be read many times."""
        return self.keep_each(lambda noted: noted)

    def keep_each(
        self,
        step: Callable[[Item], tuple[T, N]],
        *,
        is_read_once: bool = False,
        is_one_of_many: Callable[[N], bool] | None = None,
    ) -> "tuple[Dataset[T], list[N]]":
        """What a step makes of each item in turn, kept. If that is read once, each is freed as it is read.

        `is_one_of_many` tells from a note that all results will not fit in memory, before the next item is loaded.
        """

    def gather(self: "Dataset[tuple[int, T]]", count: int, sizes: Sequence[int] = ()) -> "Dataset[tuple[int, list[T]]]":
        """For each number below `count`, in order, the items that came with it.

        If `sizes` says how many each number gets, a list need not wait for the later ones' items.
        """

    def sort(self: "Dataset[tuple[pl.DataFrame, N]]", order: Order) -> "tuple[Dataset[pl.DataFrame], list[N]]":
        """The rows of all frames in one order. They can be read many times."""

    def consume(self, write: Callable[[int, Iterator[Item]], R]) -> list[R]:
        """Run the steps, and call `write` where the items are, for each numbered run of them."""


class Engine(Protocol):
    @property
    def is_local(self) -> bool: ...

    @property
    def buffer_size(self) -> int:
        """The bytes of rows that one step may hold at a time: about a fifth of --memory. Other sizes are set by it."""

    def part_size(self, total: int) -> int:
        """The bytes of rows for each part, if so many are cut up to be worked on."""

    def items(self, items: Iterable[T]) -> Dataset[T]:
        """A dataset of these items, which stay in this process."""

    def spread(self, items: Dataset[T]) -> Dataset[T]:
        """Move the items to the engine's workers, if they are not there yet."""

    def expand(self, tasks: Sequence[T], produce: Callable[[T], Iterable[R]], *, together: int = 1) -> Dataset[R]:
        """A dataset of what each task produces, such as the blocks of a file. One task's items come from one place.

        It is worth scheduling about `together` tasks as one.
        """
