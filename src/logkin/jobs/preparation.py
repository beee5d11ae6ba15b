"""The steps from parsed hits to hits with every column and mark that a job needs.

What one hit's text decides is worked out before the shuffle, where each distinct value is in few batches, and the
text is then dropped. What needs the site's domains, or an address's other hits, comes after.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from logkin.columns import COLUMNS, column, derive, lineage, parsed_needs
from logkin.columns.column import Rules
from logkin.columns.filters import Filters
from logkin.columns.privacy import hide
from logkin.engines.dataset import Tables
from logkin.metrics import measured_columns, needs_of
from logkin.metrics.marks import mark
from logkin.metrics.sites import SITE_COLUMNS, Evidence

MASKED = "\0masked "  # before the name of a column's masked copy


def needs_sites(names: Iterable[str]) -> bool:
    return "_is_internal" in lineage(names)


def _waits(name: str) -> bool:
    """Whether a column is derived after the shuffle. Buckets of time are, to keep the rows narrow."""
    return needs_sites([name]) or (name != "time" and parsed_needs([name]) == ["time"])


def _before_shuffle(names: Iterable[str]) -> list[str]:
    """The columns, or for one that has to wait, what it needs."""
    found = (_before_shuffle(column(name).needs) if _waits(name) else [name] for name in names)
    return list(dict.fromkeys(name for some in found for name in some))


@dataclass(frozen=True)
class Preparation:
    rules: Rules
    names: tuple[str, ...]  # the columns that the job shows or groups by
    metrics: tuple[str, ...]
    filters: Filters  # those that have to wait
    infers_sites: bool
    hidden: tuple[str, ...]
    keeps_extras: bool  # a hidden field of the format's own is masked, not emptied
    busy: tuple[str, ...] = ()

    @property
    def _measured(self) -> list[str]:
        """The columns that the marks and the metrics read."""
        needs = [name for name in needs_of(self.metrics) if name in COLUMNS]
        return [*needs, *["is_proxy"] * ("ip" in needs), "time"]

    @property
    def parsed(self) -> list[str]:
        return parsed_needs([*self.names, *self._measured, *self.filters.columns, *SITE_COLUMNS * self.infers_sites])

    @property
    def keys(self) -> list[str]:
        """The job's columns whose values recur in many partitions, as they are called in the shuffle."""
        return [MASKED * (name in self.hidden) + name for name in self.names if name != "ip"]

    def describe(self, tables: Tables) -> tuple[Tables, Evidence]:
        """The first step. Its note is the evidence for the site's domains."""
        masked = [name for name in self.hidden if not _waits(name)]
        unmasked = (name for name in self.names if name not in masked)
        kept = _before_shuffle([*unmasked, *self._measured, *self.filters.columns])
        hits = derive(tables["hits"], [*kept, *masked, *SITE_COLUMNS * self.infers_sites], self.rules)
        evidence = Evidence.of(hits, self.infers_sites)
        copies = hide(hits.select(masked), masked, keep_extras=self.keeps_extras)
        if "url" in kept and "url" not in (*self.names, *self.filters.columns):  # then it only orders page views
            hits = hits.with_columns(pl.when("is_page_view").then("url"))
        return {"hits": hits.select(*kept, *(copy.alias(MASKED + copy.name) for copy in copies))}, evidence

    def finish(self, tables: Tables) -> tuple[Tables, Counter[str]]:
        """The second step. Its note is how many hits there are, and how many come from a proxy."""
        copies = {name: MASKED + name for name in self.hidden if MASKED + name in tables["hits"]}
        hits = self.filters.bound(tables["hits"], self.rules)
        hits = derive(hits, [*(name for name in self.names if name not in copies), *self._measured], self.rules)
        hits = self.filters.choose(mark(hits, needs_of(self.metrics), self.busy), self.rules)
        notes = Counter[str]()
        if self.metrics and "is_proxy" in hits:
            notes.update(proxied=int(hits["is_proxy"].sum()), addressed=len(hits))
        hits = hits.with_columns(hits[copy].alias(name) for name, copy in copies.items())
        hits = hide(hits, (name for name in self.hidden if name not in copies), keep_extras=self.keeps_extras)
        kept = {*self.names, *measured_columns(self.metrics), "time"}  # the others' mappings can be large
        is_mark = pl.selectors.starts_with("_") - pl.selectors.by_name(COLUMNS, require_all=False)
        return {"hits": hits.select(pl.selectors.by_name(kept, require_all=False) | is_mark)}, notes
