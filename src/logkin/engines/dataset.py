"""What every engine offers: a lazy, ordered sequence of items, and steps over it.

Steps are pure functions, and may run on another machine or more than once.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Protocol, TypeAlias, TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")
N = TypeVar("N")
Item = TypeVar("Item", covariant=True)

Tables: TypeAlias = dict[str, pl.DataFrame]
# Given a table's name and rows, a UInt64 for each row. It must depend on values only, never on categorical codes.
Route: TypeAlias = Callable[[str, pl.DataFrame], pl.Series]
# Makes the route. It may call its argument to get a sample of the rows.
Plan: TypeAlias = Callable[[Callable[[], Tables]], Route]


class Dataset(Protocol[Item]):
    """`batches`, `keep` and `shuffle` need items that are `Tables`, and `sort` needs frames."""

    is_single: bool  # it is known to have exactly one item

    def __iter__(self) -> Iterator[Item]:
        """Run the steps, and bring the items here in order."""

    def map(self, step: Callable[[Item], R]) -> "Dataset[R]":
        """Each item through a step."""

    def map_noting(self, step: Callable[[Item], tuple[R, N]], listen: Callable[[N], None]) -> "Dataset[R]":
        """Like `map`, for a step that also returns a small note. `listen` gets each note here, once and in order."""

    def numbered(self) -> "Dataset[tuple[int, Item]]":
        """Each item after a number below 2**39. The numbers rise, but may skip."""

    def keep(self) -> "Dataset[Tables]":
        """Run the steps now, and keep the items so that they can be read many times."""

    def batches(self) -> "Dataset[Tables]":
        """The items joined while they fit in memory, with text as categoricals. They can be read once."""

    def shuffle(self, plan: Plan, shared: Collection[str] = ()) -> "Dataset[Tables]":
        """Run the steps now, and regroup the rows into partitions that fit in memory and can be read many times.

        Rows of a table with the same route end in one partition. `plan` is not called if there is only one.
        Text comes back as categoricals, and the columns in `shared` may keep one mapping in all partitions.
        If there was any item, there is at least one partition, and each has every table.
        """

    def sort(self, by: Sequence[str], descending: Sequence[bool], *, unique: bool = False) -> "Dataset[pl.DataFrame]":
        """The rows of all frames in one order, nulls last. With `unique`, one of those that are equal in `by`."""

    def consume(self, write: Callable[[int, Iterator[Item]], None]) -> int:
        """Run the steps, and call `write` where the items are, for each numbered run of them. Returns how many."""


class Engine(Protocol):
    @property
    def is_local(self) -> bool: ...

    def items(self, items: Iterable[T]) -> Dataset[T]:
        """A dataset of these items, which stay in this process."""

    def expand(self, tasks: Sequence[T], produce: Callable[[T], Iterable[R]], *, heavy: bool = False) -> Dataset[R]:
        """A dataset of what each task produces, such as the blocks of a file. One task's items come from one place.

        A `heavy` task is worth scheduling on its own.
        """


def hash_rows(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """A route by the values of these columns."""
    # The hash of a categorical is that of its value, whatever the mapping.
    return frame.select(columns).hash_rows() if columns else pl.zeros(len(frame), pl.UInt64, eager=True)
