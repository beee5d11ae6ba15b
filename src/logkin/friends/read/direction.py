"""Whether links are one-way or mutual."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from logkin.engines.dataset import Dataset
from logkin.friends.adjacency import Ends, Ids
from logkin.friends.read.links import Direction
from logkin.hits.arrays import Flags, gather

ENOUGH_LINKS = 100
HALF_LISTED = Direction(True, "the smaller number comes first on every line")
ONE_WAY_WORDS = r"(?i)follow|item|product|movie|cit(?:es|ing|ed)"


def stated_in(comments: Sequence[str], header: Sequence[str] = ()) -> Direction | None:
    """The direction that a file's header or comments state. The first such word decides, as in SNAP's files."""
    if name := next((name for name in header if re.search(ONE_WAY_WORDS, name)), None):
        return Direction(False, f"a column is called {name}")
    if comments and (kind := re.match(r"%\s*(a?sym)\b", comments[0])):  # KONECT's
        return Direction(kind[1] == "sym", f"the file says {kind[1]}")
    if word := re.search(r"(?i)\b(not |non-?)?(un)?directed\b", "\n".join(comments)):
        return Direction(bool(word[1]) != bool(word[2]), f"the file says {word[0].lower()}")
    return None


def lists_each_pair_once(names: pl.Series, links: Dataset[Ends]) -> bool:
    """Whether the smaller number always comes first. Users and items may do so too, but nobody is on both sides."""
    ranks = names.cast(pl.Int64, strict=False).rank("dense").fill_null(0).to_numpy()  # 0 for a name that is no number
    count, sides = 0, np.zeros((2, len(names)), np.bool_)
    for found in links.stream(partial(_sides, ranks)):
        if found is None:
            return False
        count, sides = count + found[0], sides | found[1]
    return bool(count >= ENOUGH_LINKS and sides.all(axis=0).sum() * 10 >= sides.sum(axis=1).min())


def _sides(ranks: Ids, links: Iterator[Ends]) -> list[tuple[int, Flags] | None]:
    """How many links there are, and who is at each of their ends. None unless the smaller number always comes first."""
    count, sides = 0, np.zeros((2, len(ranks)), np.bool_)
    for users, friends in links:
        firsts = gather(ranks, users)
        if not (firsts.all() and (firsts <= gather(ranks, friends)).all()):
            return [None]
        count += len(users)
        sides[0][users] = sides[1][friends] = True
    return [(count, sides)]
