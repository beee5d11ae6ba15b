"""Suggestions, for a block of people at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from logkin.friends.adjacency import Ids, Ints
from logkin.friends.graph import Graph
from logkin.hits.arrays import zero_codes
from logkin.kernels import walks

SCORES = {"common": walks.COMMON, "jaccard": walks.JACCARD, "adamic-adar": walks.WEIGHTED}
COLUMNS = ("user", "rank", "suggestion", "count", "merit")


@dataclass(frozen=True)
class Suggestions:
    rows: pl.DataFrame  # `user`, `rank`, `suggestion`, `count`, and `score` unless that is the count
    common: Ids | None  # the lists, end to end


@dataclass(frozen=True)
class SuggestionSearch:
    graph: Graph
    top: int
    score: str
    with_lists: bool = False

    @cached_property
    def work(self) -> Ints:
        return self.graph.work(is_once=False)

    @cached_property
    def _weights(self) -> Ints:
        """Each friend's Adamic-Adar weight in fixed point, so that a sum has no order and equal scores tie."""
        audiences = self.graph.audiences.lengths if self.score == "adamic-adar" else np.zeros(0)
        weights: Ints = np.rint(walks.UNIT / np.log(np.maximum(audiences, 2))).astype(np.int64)
        return weights

    def block(self, start: int, end: int) -> Suggestions:
        return self._finished(self._best(start, self.work[start:end]))

    def of_people(self, people: Ids) -> Suggestions:
        found = [self._best(one, np.array([self.graph.work_of(one)])) for one in people.tolist()]
        return self._finished(np.concatenate(found))

    def _best(self, start: int, work: Ints) -> Ints:
        """The best suggestions for the people from `start` on, who have this much work each."""
        friends, back, people = self.graph.friends, self.graph.audiences, len(self.graph.names)
        top, end = min(self.top, people), start + len(work)
        met, heap = np.empty(min(int(work.max(initial=0)), people) + 1, np.uint32), np.empty(3 * top, np.int64)
        out = np.empty((int(np.minimum(work, top).sum()), len(COLUMNS)), np.int64)
        rows = walks.meet_best(
            friends.starts,
            friends.items,
            back.starts,
            back.items,
            start,
            end,
            top,
            SCORES[self.score],
            self.graph.degrees,
            self._weights,
            zero_codes(people),
            np.zeros(len(self._weights), np.int64),
            met,
            heap,
            out,
        )
        return out[:rows]

    def _finished(self, best: Ints) -> Suggestions:
        users, _, others, counts, scores = best.T
        rows = pl.DataFrame(dict(zip(COLUMNS[:-1], np.ascontiguousarray(best.T), strict=False)))
        if self.score == "jaccard":
            rows = rows.with_columns(score=counts / (self.graph.degrees[users] + self.graph.degrees[others] - counts))
        elif self.score == "adamic-adar":
            rows = rows.with_columns(score=scores / walks.ROUNDED)
        common = (
            self.graph.common_friends(users.astype(np.uint32), others.astype(np.uint32)) if self.with_lists else None
        )
        return Suggestions(rows, common)
