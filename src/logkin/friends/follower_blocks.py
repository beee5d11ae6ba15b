"""Followers, for a block of people at a time."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from logkin.friends.adjacency import Ids, Ints
from logkin.friends.graph import Graph

Followers: TypeAlias = tuple[Ints | Ids, Ints, Ids]  # people, how many follow each, and those, end to end


@dataclass(frozen=True)
class Audiences:
    graph: Graph

    @property
    def work(self) -> Ints:
        return self.graph.followers.lengths

    def block(self, start: int, end: int) -> Followers:
        people = np.flatnonzero(self.work[start:end]) + start
        return people, self.work[people], self.graph.followers.between(start, end)

    def of_people(self, people: Ids) -> Followers:
        followed = people[self.work[people] > 0]
        return followed, self.work[followed], self.graph.followers.links_of(followed)[1]
