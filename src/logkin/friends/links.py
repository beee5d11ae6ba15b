"""What an input says, or a portion of it: who lists whom, and perhaps whether that is mutual."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from logkin.friends.plain import PlainLine
from logkin.friends.rows import Lines

LAYOUTS = {
    "colon": "lists as A:B,C",
    "lists": "lists with all friends in one cell",
    "edges": "one link a line",
    "wide": "lists with one friend a column",
}
NO_LINKS = pl.Schema({"user": pl.String(), "friends": pl.List(pl.String)}).to_frame()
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
    """`friends` is a list, which is empty for someone who lists nobody."""

    frame: pl.DataFrame  # `user`, `friends`
    layout: str
    direction: Direction | None = None  # as the input states it
    may_be_half: bool = False  # tools write a friendship only once in this layout
    is_two_sided: bool = False
    between: str | None = None  # what stood between the friends in a cell. It is empty if spaces are parts of names
    has_guessed_header: bool = False  # more lines could show that it is a link
    plain: PlainLine | None = None
    # These can be checked only when all portions have been read.
    comments: Lines | None = None
    announced: Announced | None = None
    entries: int = 0

    @staticmethod
    def of_ends(users: pl.Series, friends: pl.Series, layout: str, direction: Direction | None = None) -> "Links":
        frame = pl.select(user=users.cast(pl.String), friends=pl.concat_list(pl.lit(friends.cast(pl.String))))
        return Links(frame if len(users) else NO_LINKS, layout, direction, may_be_half=True)

    def with_people(self, names: pl.Series) -> "Links":
        """The links, and these people too, who may have none."""
        alone = names.cast(pl.String).to_frame("user").with_columns(friends=pl.lit([], pl.List(pl.String)))
        return replace(self, frame=pl.concat([self.frame, alone]))
