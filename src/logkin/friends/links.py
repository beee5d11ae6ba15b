"""What one input says: who lists whom, and perhaps whether that is mutual."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

LAYOUTS = {
    "colon": "lists as A:B,C",
    "lists": "lists with all friends in one cell",
    "edges": "one link a line",
    "wide": "lists with one friend a column",
}
NO_LINKS = pl.Schema({"user": pl.String(), "friends": pl.List(pl.String)}).to_frame()


class Direction(NamedTuple):
    is_mutual: bool
    reason: str


@dataclass(frozen=True)
class Links:
    """`friends` is a list, which is empty for someone who lists nobody."""

    frame: pl.DataFrame  # `user`, `friends`
    layout: str
    direction: Direction | None = None  # as the input states it
    may_be_half: bool = False  # tools write a friendship only once in this layout

    @staticmethod
    def of_ends(users: pl.Series, friends: pl.Series, layout: str, direction: Direction | None = None) -> "Links":
        frame = pl.select(user=users.cast(pl.String), friends=pl.concat_list(pl.lit(friends.cast(pl.String))))
        return Links(frame if len(users) else NO_LINKS, layout, direction, may_be_half=True)

    def with_people(self, names: pl.Series) -> "Links":
        """With those who may have no link."""
        alone = names.cast(pl.String).to_frame("user").with_columns(friends=pl.lit([], pl.List(pl.String)))
        return Links(pl.concat([self.frame, alone]), self.layout, self.direction, self.may_be_half)
