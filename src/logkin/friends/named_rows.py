"""People's numbers back to names, in the shape that the output takes."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from logkin.files.cells import escape_separator
from logkin.friends.adjacency import Ids, Ints
from logkin.friends.follower_blocks import Followers
from logkin.friends.pair_blocks import Pairs
from logkin.friends.suggestions import Suggestions
from logkin.hits.arrays import gather
from logkin.kernels import line_writer
from logkin.kernels.declare import Bytes
from logkin.kernels.primitives import PADDING

SHORT_NAME = 32  # bytes

Shape: TypeAlias = Literal["lists", "text", "job"]  # real lists; lists joined with commas; the MapReduce job's rows


@dataclass(frozen=True)
class NameTable:
    names: pl.Series
    shape: Shape

    def of(self, people: Ints | Ids | pl.Series) -> pl.Series:
        return self.names.gather(people)

    def _escaped(self, separator: str) -> pl.Series:
        return pl.select(escape_separator(pl.lit(self.names), separator)).to_series()

    @cached_property
    def _end(self) -> str:
        """What no name holds, to end a list with."""
        return f"<{secrets.token_hex(8)}>" if self.names.str.contains("[\r\n]").any() else "\n"

    @cached_property
    def _tokens(self) -> pl.Series:
        """Each name as it stands within a list, and then as it stands at a list's end."""
        items = self._escaped(",")
        return pl.concat([items + ",", items + self._end], rechunk=True)

    @cached_property
    def _halves(self) -> pl.Series:
        return self._escaped("-")

    def lists(self, items: Ints | Ids, lengths: Ints) -> pl.Series:
        """One list for each length, none of which is zero."""
        if self.shape == "lists":
            owners = pl.Series("owner", np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)).set_sorted()
            groups = pl.DataFrame([owners, self.of(items).alias("item")]).lazy().group_by("owner", maintain_order=True)
            return groups.agg("item").collect(engine="in-memory")["item"]
        # All lists as one text that is then cut is much faster than a join for each.
        tokens = items.astype(np.uint32)
        tokens[np.cumsum(lengths) - 1] += np.uint32(len(self.names))
        return self._tokens.gather(tokens).str.join().str.split(self._end).explode().head(len(lengths))

    def suggestions(self, found: Suggestions) -> pl.DataFrame:
        rows = found.rows.with_columns(user=self.of(found.rows["user"]), suggestion=self.of(found.rows["suggestion"]))
        return (
            rows
            if found.common is None
            else rows.with_columns(common=self.lists(found.common, rows["count"].to_numpy()))
        )

    def followers(self, found: Followers) -> pl.DataFrame:
        people, counts, items = found
        rows = pl.DataFrame({"user": self.of(people), "count": counts, "followers": self.lists(items, counts)})
        return rows.drop("count") if self.shape == "job" else rows

    @cached_property
    def are_plain(self) -> bool:
        """Whether no name needs quotes or escapes in delimited text."""
        marks = r'[,"\\\t\r\n-]' if self.shape == "job" else r'[,"\\\t\r\n]'
        return self.shape != "lists" and not self.names.str.contains(marks).any()

    @cached_property
    def _cells(self) -> tuple[Bytes, Ints]:
        text = (self.names + " ").str.join().item().encode() + bytes(PADDING)
        return np.frombuffer(text, np.uint8), np.append(
            0, np.cumsum(self.names.str.len_bytes().to_numpy() + 1, dtype=np.int64)
        )

    def pair_lines(self, separator: str, pairs: Pairs) -> Bytes:
        """What `pairs` gives, as lines of CSV or TSV, several times as fast. The names must be plain."""
        has_lists, is_job = pairs.common is not None, self.shape == "job"
        after_count = ("\0" if is_job else separator) if has_lists else "\n"
        marks = ("-" if is_job else separator) + separator + after_count + ('"' if separator == "," else "\0")
        (cells, ends), items = self._cells, pairs.a[:0] if pairs.common is None else pairs.common
        size = (
            self._size_of(pairs.a) + self._size_of(pairs.b) + self._size_of(items) + len('4294967295,""') * len(pairs.a)
        )
        out = np.empty(size + PADDING, np.uint8)
        lines = pairs.a, pairs.b, pairs.counts, items, len(pairs.a)
        return out[: line_writer.join_lists(cells, ends, *lines, np.frombuffer(marks.encode(), np.uint8), out)]

    def _size_of(self, people: Ids) -> int:
        """An upper bound for the bytes of these people's names as cells."""
        if self._sizes[1] <= SHORT_NAME:
            return self._sizes[1] * len(people)
        return int(gather(self._sizes[0], people).sum())

    @cached_property
    def _sizes(self) -> tuple[Ids, int]:
        sizes = np.diff(self._cells[1]).astype(np.uint32)
        return sizes, int(sizes.max(initial=0))

    def pairs(self, pairs: Pairs) -> pl.DataFrame:
        counts = pairs.counts.astype(np.int64)
        common = {} if pairs.common is None else {"common": self.lists(pairs.common, counts)}
        if self.shape == "job":
            key = self._halves.gather(pairs.a) + "-" + self._halves.gather(pairs.b)
            return pl.DataFrame({"pair": key, **(common or {"count": counts})})
        return pl.DataFrame({"user_a": self.of(pairs.a), "user_b": self.of(pairs.b), "count": counts, **common})
