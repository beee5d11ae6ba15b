"""Pairs and their common friends, for a block of people at a time.

Each link (a, friend) meets every later follower b of that friend. The triples are packed into integers and sorted,
which brings each pair's common friends together, in order.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logkin.friends.graph import Graph, Ids, Ints, Lists, firsts, spans


@dataclass(frozen=True)
class Pairs:
    a: Ints
    b: Ints
    counts: Ints
    common: Ints | None  # the lists, end to end


@dataclass(frozen=True)
class Pairing:
    graph: Graph
    with_lists: bool = True
    minimum: int = 1
    only_linked: bool = False
    both_ways: bool = False  # also meet earlier followers, to get all pairs of one person

    @cached_property
    def bits(self) -> int:
        return max(len(self.graph.names) - 1, 1).bit_length()

    @property
    def most_people(self) -> int:
        return 1 << (63 - 2 * self.bits)

    @cached_property
    def partners(self) -> Ids:
        """For each link, how many people it meets: the end of its friend's list of followers."""
        friends, followers = self.graph.friends, self.graph.followers
        if self.both_ways:
            return self.graph.audiences[friends.items].astype(np.int32)
        links = friends.items.astype(np.int64) << 32 | np.arange(len(friends.items))
        links.sort()  # into the order of the followers' lists
        later = np.repeat(followers.starts[1:], followers.lengths) - np.arange(1, len(links) + 1)
        partners = np.empty(len(links), np.int32)
        partners[links.astype(np.uint32)] = later
        return partners * self.graph.counts[friends.items]

    def work(self) -> Ints:
        return self.graph.friends.sums(self.partners.astype(np.int64))

    def block(self, start: int, end: int) -> Pairs:
        friends, followers, bits = self.graph.friends, self.graph.followers, self.bits
        listed = friends.between(start, end)
        lengths = self.partners[friends.starts[start] : friends.starts[end]].astype(np.int64)
        low = bits * self.with_lists
        keys = followers.items[spans(followers.starts[listed + 1] - lengths, lengths)].astype(np.int64)
        keys <<= low
        keys |= np.repeat(
            (friends.owners(start, end) - np.int64(start)) << bits + low | listed * self.with_lists, lengths
        )
        keys.sort()
        pairs = keys >> low
        starts = np.flatnonzero(firsts(pairs))
        pairs, counts = pairs[starts], np.diff(starts, append=len(keys))
        if self.minimum > 1 or self.only_linked or self.both_ways:
            kept = (counts >= self.minimum) & ((pairs >> bits) + start != pairs & (1 << bits) - 1)
            if self.only_linked:
                links = [self._keys(lists, start, end) for lists in (friends, followers)]
                kept &= np.isin(pairs, np.concatenate(links), kind="sort")
            keys, pairs, counts = keys[np.repeat(kept, counts)], pairs[kept], counts[kept]
        a, b = (pairs >> bits) + start, pairs & (1 << bits) - 1
        if self.both_ways:
            a, b = np.minimum(a, b), np.maximum(a, b)
        return Pairs(a, b, counts, keys & (1 << bits) - 1 if self.with_lists else None)

    def _keys(self, lists: Lists, start: int, end: int) -> Ints:
        return (lists.owners(start, end) - np.int64(start)) << self.bits | lists.between(start, end)
