"""The faults of a file that show only when all of it has been read."""

from collections.abc import Iterable, Sequence

import polars as pl

from logkin.base.errors import LogkinError
from logkin.friends.read.links import Links

MOST_UNLINKED = 10_000_000


def check_sizes(source: str, chunks: Sequence[Links]) -> None:
    """Refuse a file that does not have the sizes that it announces."""
    if announced := chunks[0].announced:
        if (entries := sum(one.entries for one in chunks)) != announced.entries:
            raise LogkinError(f"{source} announces {announced.entries} entries, and has {entries}. Copy it again.")
        if announced.people > 2 * entries + MOST_UNLINKED:
            raise LogkinError(f"{source} announces over {MOST_UNLINKED:,} people without a link. Check its sizes.")


def check_comments(chunks: Iterable[Links], names: pl.Series) -> None:
    """A line that starts with `#ana` is that person's, if anyone lists `#ana`."""
    comments = [one.comments for one in chunks if one.comments and len(one.comments.frame)]
    if comments and len(marked := names.filter(names.str.contains("^[#%]."))):
        for lines in comments:
            starts = lines.frame["line"].str.extract(r"^\s*([^\t ,;:]+)")
            problem = "looks like a comment, but starts with a friend's name"
            lines.fail(starts.is_in(marked.implode()), problem, "Quote it.")
