"""Each person's list, as two arrays. Large ones are worked on a run of people at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from logkin.base.threads import side_by_side
from logkin.hits.arrays import Flags
from logkin.kernels import tallies, walks

Ints: TypeAlias = npt.NDArray[np.int64]
Ids: TypeAlias = npt.NDArray[np.uint32]
Ends: TypeAlias = tuple[Ids, Ids]  # of some links: the owners, and the items

ITEMS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Lists:
    """Person `i`'s sorted list is `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Ids

    @staticmethod
    def of(links: Callable[[], Iterable[Ends]], people: int) -> "Lists":
        """Each person's list, from links in any order, read twice.

        A repeated link counts once, and a self-link never.
        """
        lists = _by_owner(links, people)
        lengths, size = np.zeros(people, np.int64), 0

        def tidy(run: tuple[int, int]) -> Ids:
            """The run's items in order, at the start of the room that they had."""
            items, owners = lists.between(*run), lists.owners(*run)
            keys = (owners.astype(np.int64) << 32 | items)[owners != items]
            if not (keys[1:] > keys[:-1]).all():
                keys.sort()
                keys = keys[np.append(True, keys[1:] != keys[:-1])]
            lengths[run[0] : run[1]] = np.bincount((keys >> 32) - run[0], minlength=run[1] - run[0])
            items[: len(keys)] = keys
            return items[: len(keys)]

        for items in side_by_side(tidy, lists.runs(), len(lists.items)):
            lists.items[size : size + len(items)] = items
            size += len(items)
        return Lists(np.append(0, lengths.cumsum()), lists.items[:size])

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    def runs(self) -> Iterator[tuple[int, int]]:
        return cut(self.lengths, ITEMS_AT_ONCE, 0)

    def owners(self, start: int, end: int) -> Ids:
        """The owner of each item of these people's lists."""
        return np.repeat(np.arange(start, end, dtype=np.uint32), self.lengths[start:end])

    def between(self, start: int, end: int) -> Ids:
        return self.items[self.starts[start] : self.starts[end]]

    def links(self) -> Iterator[Ends]:
        return ((self.owners(*run), self.between(*run)) for run in self.runs())

    def links_of(self, people: Ids) -> Ends:
        lengths = self.lengths[people]
        shifts = self.starts[people] - (lengths.cumsum() - lengths)
        return np.repeat(people, lengths), self.items[np.repeat(shifts, lengths) + np.arange(lengths.sum())]

    def reversed(self) -> "Lists":
        return _by_owner(lambda: ((items, owners) for owners, items in self.links()), len(self.lengths))

    def only_of(self, people: Flags) -> "Lists":
        """The other people's lists are empty."""
        if people.all():
            return self
        lengths = np.where(people, self.lengths, 0)
        return Lists(np.append(0, lengths.cumsum()), self.items[np.repeat(people, self.lengths)])

    def shared_with(self, other: "Lists", lefts: Ids, rights: Ids) -> Ids:
        """The items that each of these lists shares with the other's beside it, end to end."""
        items = np.empty(int(np.minimum(self.lengths[lefts], other.lengths[rights]).sum()), np.uint32)
        size = walks.intersect(self.starts, self.items, other.starts, other.items, lefts, rights, len(lefts), items)
        return items[:size]


def _by_owner(links: Callable[[], Iterable[Ends]], people: int) -> Lists:
    """A counting sort. Each list has its items in the order in which they came."""
    starts = np.zeros(people + 1, np.int64)
    for owners, _ in links():
        tallies.tally(owners, len(owners), 0, starts[1:])
    starts = starts.cumsum()
    nexts, placed = starts.copy(), np.empty(starts[-1], np.uint32)
    for owners, items in links():
        tallies.place(owners, items, len(owners), nexts, placed)
    return Lists(starts, placed)


def cut(work: Ints, size: int, start: int) -> Iterator[tuple[int, int]]:
    """Runs of people, each with about `size` of the work. `work` is that of the people from `start` on."""
    done = np.concatenate([[0], np.cumsum(work)])
    at = 0
    while at < len(work):
        stop = max(int(np.searchsorted(done, done[at] + size, "right")) - 1, at + 1)
        yield start + at, start + stop
        at = stop
