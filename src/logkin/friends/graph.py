"""A graph as arrays of dense integers, numbered in the order in which names are sorted."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from logkin.base.errors import LogkinError
from logkin.friends.adjacency import Ends, Ids, Ints, Lists
from logkin.friends.read.rows import BLANKS
from logkin.hits.arrays import Flags, zero_codes
from logkin.kernels import walks


@dataclass(frozen=True)
class People:
    """What is known of each person. It holds for the whole graph, even where only some links are at hand."""

    names: pl.Series
    degrees: Ints  # how many each person lists
    follower_counts: Ints
    is_counted: Flags  # whether a person counts as a common friend
    is_mutual: bool  # every link was read as two-way

    @property
    def links(self) -> int:
        """A two-way link counts once."""
        return int(self.degrees.sum()) // (2 if self.is_mutual else 1)

    def find(self, name: object) -> int:
        text = unicodedata.normalize("NFC", str(name).strip(BLANKS))
        if (index := self.names.index_of(text)) is None:
            raise LogkinError(f"nobody in the graph is called '{text}'. Names must match exactly, in case too.")
        return index

    def without_hubs(self, max_followers: int) -> Self:
        return replace(self, is_counted=self.follower_counts <= max_followers)

    def only(self, chosen: Flags | slice = slice(None)) -> "People":
        names = self.names[chosen] if isinstance(chosen, slice) else self.names.filter(chosen)
        return People(
            names, self.degrees[chosen], self.follower_counts[chosen], self.is_counted[chosen], self.is_mutual
        )

    def with_links(self, links: Sequence[Ends]) -> "Graph":
        """Some of these people's links."""
        friends = Lists.of(lambda: links, len(self.names))
        facts = self.names, self.degrees, self.follower_counts, self.is_counted
        return Graph(*facts, False, friends, friends.reversed())


@dataclass(frozen=True)
class Graph(People):
    friends: Lists  # whom each person lists
    followers: Lists  # who lists each person

    @staticmethod
    def of(names: pl.Series, friends: Lists, *, is_mutual: bool) -> "Graph":
        followers = friends if is_mutual else friends.reversed()
        return Graph(
            names, friends.lengths, followers.lengths, np.ones(len(names), bool), is_mutual, friends, followers
        )

    @cached_property
    def returned_links(self) -> int:
        """How many of the one-way links have a reverse, among those to people who count."""
        if self.is_mutual:
            return int(self.follower_counts[self.is_counted].sum())
        runs = (np.arange(*run, dtype=np.uint32) for run in self.friends.runs())
        return sum(len(self.friends.shared_with(self.audiences, run, run)) for run in runs)

    @cached_property
    def audiences(self) -> Lists:
        """The followers of those who count as common friends."""
        return self.followers.only_of(self.is_counted)

    def work(self, *, is_once: bool) -> Ints:
        """For each person, the links of others to the same friends. With `is_once`, only those of later people."""
        people = len(self.names)
        work, friends = np.empty(people, np.int64), self.friends
        walks.count_meetings(
            friends.starts, friends.items, self.audiences.starts, people, is_once, zero_codes(people), work
        )
        return work

    def work_of(self, person: int) -> int:
        return int(self.audiences.lengths[self.friends.between(person, person + 1)].sum())

    def common_friends(self, lefts: Ids, rights: Ids) -> Ids:
        """The common friends of each pair, in one array."""
        shared = self.friends.shared_with(self.friends, lefts, rights)
        return shared[self.is_counted[shared]]

    def links_around(self, people: Ids) -> list[Ends]:
        """What work on these people needs: their own links, and all links to them and to their friends who count."""
        users, friends = self.friends.links_of(people)
        is_wanted = np.zeros(len(self.names), bool)
        is_wanted[friends[self.is_counted[friends]]] = is_wanted[people] = True
        followed, followers = self.followers.links_of(np.flatnonzero(is_wanted).astype(np.uint32))
        return [(users, friends), (followers, followed)]
