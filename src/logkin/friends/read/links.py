"""What an input says, or a chunk of it: who lists whom, and perhaps whether that is mutual."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from logkin.friends.read.plain import PlainLine
from logkin.friends.read.rows import Lines

LAYOUTS = {
    "colon": "lists as A:B,C",
    "lists": "lists with all friends in one cell",
    "edges": "one link a line",
    "wide": "lists with one friend a column",
}
NO_LINKS = pl.Schema({"user": pl.String(), "friends": pl.List(pl.String)}).to_frame()
IS_COMMENT = pl.col("line").str.contains(r'^\s*[#%]|^"[#%] [^"]*"[\s,;]*$')
IS_ROW = ~IS_COMMENT & pl.col("line").str.contains(r"[^\s,;|\ufeff\x1a]")
ITEM = "item "  # before the friends' names in a two-sided graph, where user 1 is not item 1


class Direction(NamedTuple):
    is_mutual: bool
    reason: str


class Announced(NamedTuple):
    """The sizes that a file states."""

    people: int
    entries: int


@dataclass(frozen=True)
class Links:
    """Users with their lists of friends, and what the input says about them. A list may be empty."""

    frame: pl.DataFrame  # `user`, `friends`
    layout: str
    direction: Direction | None = None  # as the input states it
    may_be_half: bool = False  # tools write a friendship only once in this layout
    is_two_sided: bool = False
    # These can be checked only when all chunks have been read.
    comments: Lines | None = None
    announced: Announced | None = None
    entries: int = 0

    @staticmethod
    def of_ends(users: pl.Series, friends: pl.Series, layout: str) -> "Links":
        return Links(frame_of_ends(users, friends), layout, may_be_half=True)

    def with_people(self, names: pl.Series) -> "Links":
        """The links, and these people too, who may have none."""
        alone = names.cast(pl.String).to_frame("user").with_columns(friends=pl.lit([], pl.List(pl.String)))
        return replace(self, frame=pl.concat([self.frame, alone]))


@dataclass(frozen=True)
class Layout:
    """How a text is read. It is decided once, from a sample of the lines, and then holds for all of them."""

    facts: Links  # what is true of the whole text, without any links
    read: Callable[[Lines], pl.DataFrame]  # takes one or more rows, and refuses any that the layout does not fit
    plain: PlainLine | None = None
    is_row: pl.Expr = field(default_factory=lambda: IS_ROW)  # of each `number` and `line`
    unwrap: Callable[[pl.Series], pl.Series] | None = None  # comes first, and takes away what is around each line
    checks_names: bool = False  # whether punctuation in a name's place is refused


def rows_below(number: int) -> pl.Expr:
    """Which lines are rows, if the line with this number is a header."""
    return IS_ROW & (pl.col("number") > number)


def frame_of_ends(users: pl.Series, friends: pl.Series) -> pl.DataFrame:
    """The frame of `Links` for one link in each row."""
    frame = pl.select(user=users.cast(pl.String), friends=pl.concat_list(pl.lit(friends.cast(pl.String))))
    return frame if len(users) else NO_LINKS
