"""Suggestions, for a block of people at a time, from a sparse matrix product."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from logkin.friends.graph import Graph, Ints, spans

SCORES = ("common", "jaccard", "adamic-adar")
# Weights are fixed-point integers, so that a sum does not depend on its order and equal scores tie.
UNIT = 1 << 40
DIGITS = 9


@dataclass(frozen=True)
class Suggesting:
    graph: Graph
    top: int
    score: str

    @cached_property
    def bits(self) -> int:
        return max(len(self.graph.names), 1).bit_length()

    @property
    def most_people(self) -> int:
        return 1 << max(63 - self.bits - max(self.bits, 22), 0)

    def work(self) -> Ints:
        return self.graph.friends.sums(self.graph.audiences[self.graph.friends.items])

    @cached_property
    def _meetings(self) -> Any:
        """Each person's followers, and below them each person's own list, for `block` to strike out."""
        from scipy.sparse import csr_array

        friends, followers, people = self.graph.friends, self.graph.followers, len(self.graph.names)
        lengths = np.concatenate([[0], self.graph.audiences, friends.lengths])
        items = np.concatenate([followers.items[np.repeat(self.graph.counts, followers.lengths)], friends.items])
        starts = np.cumsum(lengths).astype(np.int32 if len(items) < 2**31 else np.int64)
        return csr_array((np.ones(len(items), np.int32), items, starts), shape=(2 * people, people))

    def _product(self, start: int, end: int, weights: Any) -> Any:
        """For each of these people and each other person, the summed weights of their common friends.

        A person who is already listed gets a negative value instead.
        """
        from scipy.sparse import csr_array

        friends, people = self.graph.friends, len(self.graph.names)
        starts = friends.starts[start : end + 1] - friends.starts[start]
        items = np.insert(friends.between(start, end), starts[1:], np.arange(start, end) + people)
        values = np.insert(weights, starts[1:], np.iinfo(weights.dtype).min)
        starts = (starts + np.arange(len(starts))).astype(self._meetings.indptr.dtype)
        return csr_array((values, items, starts), shape=(end - start, 2 * people)) @ self._meetings

    def block(self, start: int, end: int) -> pl.DataFrame:
        """`user`, `rank`, `suggestion`, `count`, and `score` unless that is the count."""
        listed = self.graph.friends.between(start, end)
        product = self._product(start, end, np.ones(len(listed), np.int32))
        lengths = np.diff(product.indptr)
        users = np.repeat(np.arange(start, end, dtype=np.int32), lengths)
        others, counts = product.indices, product.data
        kept = (counts > 0) & (others != users)
        scores = None
        if self.score == "common":
            # Where enough people share two friends or more, those who share one cannot make the top.
            strong = np.bincount(users[kept & (counts > 1)] - start, minlength=end - start)
            kept &= counts > np.repeat(strong >= self.top, lengths)
        elif self.score == "jaccard":
            scores = counts[kept] / (self.graph.degrees[users[kept]] + self.graph.degrees[others[kept]] - counts[kept])
        else:
            weights = np.rint(UNIT / np.log(np.maximum(self.graph.audiences[listed], 2))).astype(np.int64)
            scores = (self._product(start, end, weights).data[kept] / UNIT).round(DIGITS)
        users, others, counts = users[kept], others[kept], counts[kept]
        merit = counts if scores is None else np.unique(scores, return_inverse=True)[1]
        best = int(merit.max(initial=0))
        keys = ((users - np.int64(start)) << best.bit_length() | best - merit) << self.bits | others
        order = None if scores is None else keys.argsort()
        keys = np.sort(keys) if order is None else keys[order]
        bounds = np.searchsorted(keys >> self.bits + best.bit_length(), np.arange(end - start + 1))
        taken = np.minimum(np.diff(bounds), self.top)
        chosen = spans(bounds[:-1], taken)
        columns = {
            "user": np.repeat(np.arange(start, end), taken),
            "rank": spans(np.ones_like(taken), taken),
            "suggestion": keys[chosen] & (1 << self.bits) - 1,
        }
        if order is None or scores is None:
            return pl.DataFrame({**columns, "count": best - (keys[chosen] >> self.bits & (1 << best.bit_length()) - 1)})
        return pl.DataFrame(
            {**columns, "count": counts[order[chosen]].astype(np.int64), "score": scores[order[chosen]]}
        )
