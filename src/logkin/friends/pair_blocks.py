"""Pairs and their common friends, for a block of people at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logkin.friends.adjacency import Ids, Ints
from logkin.friends.graph import Graph
from logkin.hits.arrays import Flags, zero_codes
from logkin.kernels import walks


@dataclass(frozen=True)
class Pairs:
    a: Ids
    b: Ids
    counts: Ids
    common: Ids | None  # the lists, end to end

    def filter(self, kept: Flags) -> "Pairs":
        common = None if self.common is None else self.common[np.repeat(kept, self.counts)]
        return Pairs(self.a[kept], self.b[kept], self.counts[kept], common)


@dataclass(frozen=True)
class PairSearch:
    graph: Graph
    with_lists: bool = True
    minimum: int = 1
    only_linked: bool = False
    strongest: int | None = None  # of each block, only so many pairs are kept

    @cached_property
    def work(self) -> Ints:
        return self.graph.work(is_once=True)

    def block(self, start: int, end: int) -> Pairs:
        is_direct = self.strongest is None
        pairs = self._met(
            start, end, int(self.work[start:end].sum()), is_once=True, with_lists=self.with_lists and is_direct
        )
        if is_direct:
            return pairs
        is_strong = np.zeros(len(pairs.a), np.bool_)
        is_strong[np.argsort(~pairs.counts, kind="stable")[: self.strongest]] = True
        return self._with_lists(pairs.filter(is_strong))

    def of_people(self, people: Ids) -> Pairs:
        """All pairs with one of these in them."""
        found = [
            self._met(one, one + 1, self.graph.work_of(one), is_once=False, with_lists=False) for one in people.tolist()
        ]
        a, b, counts = (np.concatenate([getattr(one, name) for one in found]) for name in ("a", "b", "counts"))
        a, b = np.minimum(a, b), np.maximum(a, b)
        rows = np.unique(a.astype(np.int64) << 32 | b, return_index=True)[1]
        return self._with_lists(Pairs(a[rows], b[rows], counts[rows], None).filter(a[rows] != b[rows]))

    def _with_lists(self, pairs: Pairs) -> Pairs:
        return (
            Pairs(pairs.a, pairs.b, pairs.counts, self.graph.common_friends(pairs.a, pairs.b))
            if self.with_lists
            else pairs
        )

    def _met(self, start: int, end: int, steps: int, *, is_once: bool, with_lists: bool) -> Pairs:
        friends, back, people = self.graph.friends, self.graph.audiences, len(self.graph.names)
        middle, top, size = np.cumsum([(people >> shift) + 1 for shift in (6, 12, 18)]).tolist()
        a, b, counts, common = (np.empty(steps, np.uint32) for _ in range(4))
        found = walks.meet(
            friends.starts,
            friends.items,
            back.starts,
            back.items,
            start,
            end,
            is_once,
            with_lists,
            zero_codes(people),
            np.zeros(size, np.int64),
            middle,
            top,
            size,
            a,
            b,
            counts,
            common,
        )
        pairs = Pairs(a[:found], b[:found], counts[:found], common if with_lists else None)
        if self.minimum > 1:
            pairs = pairs.filter(pairs.counts >= self.minimum)
        if self.only_linked:
            both = (friends, self.graph.followers)
            links = [lists.owners(start, end).astype(np.int64) << 32 | lists.between(start, end) for lists in both]
            pairs = pairs.filter(np.isin(pairs.a.astype(np.int64) << 32 | pairs.b, np.concatenate(links), kind="sort"))
        return pairs
