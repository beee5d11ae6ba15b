"""A graph as arrays of dense integers, numbered in the order in which names are sorted."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import polars as pl

from logkin.errors import LogkinError
from logkin.friends.rows import BLANKS, INTEGER
from logkin.hits.arrays import Flags, numbered, sorted_by, zero_codes
from logkin.kernels import meeting
from logkin.text import patch

Ints: TypeAlias = npt.NDArray[np.int64]
Ids: TypeAlias = npt.NDArray[np.uint32]


@dataclass(frozen=True)
class Lists:
    """Person `i`'s sorted list is `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Ids

    @staticmethod
    def of(owners: Ids, items: Ids, people: int) -> "Lists":
        """From links in any order. A repeated link counts once."""
        keys = owners.astype(np.int64) << 32 | items
        keys.sort()
        keys = keys[firsts(keys)]
        return Lists(np.searchsorted(keys, np.arange(people + 1) << 32), keys.astype(np.uint32))

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    def owners(self, start: int = 0, end: int | None = None) -> Ids:
        """The owner of each item of these people's lists."""
        lengths = self.lengths[start:end]
        return np.repeat(np.arange(start, start + len(lengths), dtype=np.uint32), lengths)

    def between(self, start: int, end: int) -> Ids:
        return self.items[self.starts[start] : self.starts[end]]

    def reversed(self) -> "Lists":
        items, ends = sorted_by(self.items, max(len(self.lengths), 1), self.owners())
        return Lists(np.append(0, ends[: len(self.lengths)]), items)

    def only_of(self, people: Flags) -> "Lists":
        """The other people's lists are empty."""
        if people.all():
            return self
        return Lists(np.append(0, np.cumsum(self.lengths * people)), self.items[np.repeat(people, self.lengths)])

    def shared_with(self, other: "Lists", lefts: Ids, rights: Ids) -> Ids:
        """The items that each of these lists shares with the other's beside it, end to end."""
        items = np.empty(int(np.minimum(self.lengths[lefts], other.lengths[rights]).sum()), np.uint32)
        size = meeting.intersect(self.starts, self.items, other.starts, other.items, lefts, rights, len(lefts), items)
        return items[:size]


def firsts(ordered: Ints) -> Flags:
    """True on the first of each run of equal values."""
    mask = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=mask[1:])
    return mask


@dataclass(frozen=True)
class Graph:
    names: pl.Series
    friends: Lists  # whom each person lists
    followers: Lists  # who lists each person
    degrees: Ints  # how many each person lists, even in a part of the graph
    counts: Flags  # whether a person counts as a common friend
    is_mutual: bool = False  # every link was read as two-way

    @property
    def links(self) -> int:
        """A two-way link counts once."""
        return len(self.friends.items) // (2 if self.is_mutual else 1)

    @cached_property
    def returned_links(self) -> int:
        """How many of the one-way links have a reverse."""
        everyone = numbered(len(self.names))
        return len(self.friends.shared_with(self.followers, everyone, everyone))

    def find(self, name: object) -> int:
        text = unicodedata.normalize("NFC", str(name).strip(BLANKS))
        if (index := self.names.index_of(text)) is None:
            raise LogkinError(f"nobody in the graph is called '{text}'. Names must match exactly, in case too.")
        return index

    def without_hubs(self, max_followers: int) -> "Graph":
        return replace(self, counts=self.followers.lengths <= max_followers)

    @cached_property
    def audiences(self) -> Lists:
        """The followers of those who count as common friends."""
        return self.followers.only_of(self.counts)

    def work(self, *, is_once: bool) -> Ints:
        """For each person, the links of others to the same friends. With `is_once`, only those of later people."""
        people = len(self.names)
        work, friends = np.empty(people, np.int64), self.friends
        meeting.count_meetings(
            friends.starts, friends.items, self.audiences.starts, people, is_once, zero_codes(people), work
        )
        return work

    def common_friends(self, lefts: Ids, rights: Ids) -> Ids:
        """Of each pair, end to end."""
        shared = self.friends.shared_with(self.friends, lefts, rights)
        return shared[self.counts[shared]]

    def around(self, start: int, end: int) -> tuple["Graph", int, int]:
        """The part of the graph that work on these people needs, and their numbers in it."""
        needed = np.zeros(len(self.names), bool)
        needed[self.friends.between(start, end)] = True
        needed &= self.counts
        needed[start:end] = True
        owners, items = self.friends.owners(), self.friends.items
        kept = needed[items] | ((owners >= start) & (owners < end))
        owners, items = owners[kept], items[kept]
        needed[owners] = needed[items] = True
        number = (np.cumsum(needed) - 1).astype(np.uint32)
        part = from_ids(self.names.filter(needed), number[owners], number[items])
        part = replace(part, degrees=self.degrees[needed], counts=self.counts[needed])
        return part, int(number[start]), int(number[start]) + end - start


def from_ids(names: pl.Series, users: Ids, friends: Ids, *, is_mutual: bool = False) -> Graph:
    lists = Lists.of(users, friends, len(names))
    return Graph(
        names, lists, lists if is_mutual else lists.reversed(), lists.lengths, np.ones(len(names), bool), is_mutual
    )


def from_links(frames: Iterable[pl.DataFrame], are_mutual: Sequence[bool]) -> tuple[Graph, int]:
    """The graph of frames with `user` and a list of `friends`, and how many self-links were dropped."""
    codes = pl.Categorical(pl.Categories.random())

    def coded(frame: pl.DataFrame) -> pl.DataFrame:
        parts = frame.iter_slices(20_000 if frame["friends"].list.len().sum() > 2 * len(frame) else 500_000)
        return pl.concat(
            part.lazy()
            .select(pl.col("user").cast(codes), "friends")
            .explode("friends", empty_as_null=True)
            .cast(codes)
            .collect()
            for part in [frame.clear(), *parts]
        )

    pieces = [*map(coded, frames)]
    links = pl.concat(pieces)
    written = pl.concat([links["user"].unique(), links["friends"].unique()]).drop_nulls().unique()
    tidy = written.cast(pl.String).str.strip_chars(BLANKS)
    tidy = patch(tidy, tidy.str.len_bytes() != tidy.str.len_chars(), lambda some: some.str.normalize("NFC"))
    names = _sorted(tidy.filter(tidy != "").unique())
    number = np.full(len(written) + 1, -1, np.int32)
    ids = tidy.replace_strict(names, pl.int_range(len(names), eager=True), default=-1) if len(names) else -1
    number[written.to_physical().to_numpy()] = ids
    users, friends = (number[column.to_physical().fill_null(len(written)).to_numpy()] for column in links)
    is_link = (users >= 0) & (friends >= 0)
    loops = len(np.unique(users[is_link & (users == friends)]))
    is_link &= users != friends
    goes_back = is_link & np.repeat(are_mutual, [*map(len, pieces)])
    users, friends = (
        np.append(one[is_link], other[goes_back]).view(np.uint32) for one, other in [(users, friends), (friends, users)]
    )
    return from_ids(names, users, friends, is_mutual=all(are_mutual)), loops


def _sorted(names: pl.Series) -> pl.Series:
    """By number if every name is an integer, of whatever length, and otherwise by text."""
    if not names.str.contains(INTEGER).all():
        return names.sort()
    name = pl.col("name")
    digits = name.str.strip_chars_start("+-").str.strip_chars_start("0")
    size = pl.struct(length=digits.str.len_bytes(), digits=digits).rank("dense").cast(pl.Int64)
    if (numbers := names.cast(pl.Int64, strict=False)).has_nulls():
        numbers = (
            names.to_frame("name").select(pl.when(name.str.starts_with("-")).then(-size).otherwise(size)).to_series()
        )
    return pl.DataFrame({"number": numbers, "name": names}).sort("number", "name")["name"]


def cut(work: Ints, size: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Runs of people, each with about `size` of the work. `work` is that of `start` to `end`."""
    done = np.concatenate([[0], np.cumsum(work)])
    at = 0
    while at < end - start:
        stop = max(int(np.searchsorted(done, done[at] + size, "right")) - 1, at + 1)
        yield start + at, start + stop
        at = stop
