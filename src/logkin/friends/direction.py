"""Whether links are one-way or mutual."""

import re
from collections.abc import Sequence

import polars as pl

from logkin.friends.links import Direction, Links

ENOUGH_LINKS = 100
ONE_WAY_WORDS = r"(?i)follow|item|product|movie|cit(?:es|ing|ed)"


def stated_in(comments: Sequence[str], header: Sequence[str] = ()) -> Direction | None:
    """As SNAP's files state it. The first word decides, since a description may go on to use the other."""
    if name := next((name for name in header if re.search(ONE_WAY_WORDS, name)), None):
        return Direction(False, f"a column is called {name}")
    if comments and (kind := re.match(r"%\s*(a?sym)\b", comments[0])):  # KONECT's
        return Direction(kind[1] == "sym", f"the file says {kind[1]}")
    if word := re.search(r"(?i)\b(not |non-?)?(un)?directed\b", "\n".join(comments)):
        return Direction(bool(word[1]) != bool(word[2]), f"the file says {word[0].lower()}")
    return None


def directions_of(inputs: Sequence[Links]) -> list[Direction | None]:
    """Those that state none are judged together, as the parts of one list."""
    silent = [one for one in inputs if not one.direction]
    is_half = bool(silent) and all(one.may_be_half for one in silent) and _lists_each_pair_once(silent)
    guessed = Direction(True, "the smaller number comes first on every line") if is_half else None
    return [one.direction or guessed for one in inputs]


def _lists_each_pair_once(inputs: Sequence[Links]) -> bool:
    """In a list of users and items the smaller number may come first too, but nobody is on both sides."""

    def numbers(frame: pl.DataFrame) -> pl.DataFrame:
        links = frame.explode("friends").drop_nulls()
        return links.select(pl.all().str.strip_chars().cast(pl.Int64, strict=False))

    def rises(links: pl.DataFrame) -> bool:
        return (links["user"] <= links["friends"]).all(ignore_nulls=False) is True

    if not all(rises(numbers(one.frame.head(10 * ENOUGH_LINKS))) for one in inputs):  # which is quick
        return False
    links = pl.concat(numbers(one.frame) for one in inputs)
    if len(links) < ENOUGH_LINKS or not rises(links):
        return False
    users, friends = links["user"].unique(), links["friends"].unique()
    return bool(users.is_in(friends.implode()).sum() * 10 >= min(len(users), len(friends)))
