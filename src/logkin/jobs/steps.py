"""The two steps from parsed hits to hits with every column and mark that a job needs.

Each takes its hits' columns away, so that those it has no more use for are freed at once.
"""

from collections.abc import Callable, Sequence

import polars as pl

from logkin.columns import derive, lineage, parsed_needs
from logkin.columns.column import Rules
from logkin.columns.privacy import hide
from logkin.hits import Coded, Hits
from logkin.hits.arrays import tally
from logkin.jobs.needs import Needs, described_for
from logkin.metrics import measured_columns
from logkin.metrics.marks import mark
from logkin.metrics.sites import Evidence, evidence_of
from logkin.threads import side_by_side

FEW_VALUES = 10_000  # a larger dictionary is worth a pass over the rows to make it smaller


def describe(needs: Needs, rules: Rules, hits: Hits) -> tuple[Hits, Evidence]:
    """Work out what one hit's text decides, and drop the text that is not needed any more."""
    names = described_for([*needs.finished, *needs.evidence], needs.given)
    from_text = (name for name in needs.wants.of_views if set(needs.given).isdisjoint(lineage([name])))
    costly = [name for name in from_text if len(hits[parsed_needs([name])[0]].values) > FEW_VALUES]
    hits = derive(hits.hand_over(), (name for name in names if name not in costly), rules)
    if costly:
        of_views = derive(_as_page_views_have(hits, parsed_needs(costly)), costly, rules)
        hits = hits.with_columns(of_views.select(costly).columns)
    hits = _compact(hits.select(names))
    evidence = evidence_of(derive(hits, needs.evidence, rules), in_full=needs.infers_site)
    return hits.select(described_for(needs.finished, needs.given)), evidence


def finish(needs: Needs, rules: Rules, busy: Sequence[str], hits: Hits) -> Hits:
    """Add what needs the site or an address's other hits, apply the filters that have waited, and mask."""
    wants = needs.wants
    hits = derive(needs.late.bound(hits.hand_over(), rules), needs.finished, rules)
    hits = _compact(hits.select(needs.finished))
    steps: list[Callable[[], Hits]] = [
        lambda: mark(hits, needs.marks, busy, needs.tie_breaks),
        lambda: _hidden(needs, hits),
    ]
    marked, masked = side_by_side(lambda step: step(), steps, len(hits))
    names = (name for name in (*wants.columns, *measured_columns(wants.metrics)) if name in marked)
    finished = marked.with_columns(masked.columns).select(names)
    return finished.filter(needs.late.where.flags(hits, rules.zone)).trimmed() if needs.late.where else finished


def _hidden(needs: Needs, hits: Hits) -> Hits:
    """Only the columns to mask, masked."""
    names, keeps_addresses = needs.wants.hidden, needs.wants.keeps_addresses
    masked = hide(hits.select(names), names, keep_extras=needs.keeps_extras, keep_addresses=keeps_addresses)
    return _without_repeats(masked)


def _as_page_views_have(hits: Hits, names: Sequence[str]) -> Hits:
    """These columns, with null for each value that no page view has. No rule then spends time on it."""
    is_view = hits["is_page_view"].flags()

    def narrowed(column: Coded) -> Coded:
        is_used = pl.Series(tally(column.places, len(column.values), is_view) > 0)
        return column.map(lambda values: values.zip_with(is_used, values.clear(len(values))))

    return Hits({name: narrowed(hits[name]) for name in names}, len(hits))


def _without_repeats(hits: Hits) -> Hits:
    """The same hits, with each text once in the large dictionaries. Otherwise every query would have to see to that."""
    texts = (name for name, column in hits.columns.items() if column.values.dtype == pl.String)
    return hits.distinct(name for name in texts if hits[name].values.count() > FEW_VALUES)


def _compact(hits: Hits) -> Hits:
    """The same hits, without repeats, and with flags as bits where that frees their codes."""
    hits = _without_repeats(hits)
    for names in hits.sharing():
        if all(hits[name].values.dtype == pl.Boolean and not hits[name].is_constant for name in names):
            hits = hits.with_columns({name: Coded(hits[name].series()) for name in names})
    return hits
