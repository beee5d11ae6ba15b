"""People's numbers back to names, in the shape that the output takes."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from logkin.files.cells import escape_separator
from logkin.friends.graph import Ids, Ints
from logkin.friends.pairing import Pairs


@dataclass(frozen=True)
class Naming:
    names: pl.Series
    shape: Literal["lists", "text", "job"]  # real lists; lists joined with commas; the MapReduce job's rows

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

    def pairs(self, pairs: Pairs) -> pl.DataFrame:
        common = {} if pairs.common is None else {"common": self.lists(pairs.common, pairs.counts)}
        if self.shape == "job":
            key = self._halves.gather(pairs.a) + "-" + self._halves.gather(pairs.b)
            return pl.DataFrame({"pair": key, **(common or {"count": pairs.counts})})
        return pl.DataFrame({"user_a": self.of(pairs.a), "user_b": self.of(pairs.b), "count": pairs.counts, **common})
