"""The two steps from parsed hits to hits with every column and mark that a job's plan asks for.

Each takes its hits in pieces, and frees the columns that it has no more use for, unless the caller holds them.
"""

from collections.abc import Iterable, Sequence

import polars as pl

from logkin.base.threads import both
from logkin.columns import derive, lineage, parsed_needs
from logkin.columns.column import Rules
from logkin.columns.filters import Filters
from logkin.columns.privacy import hide
from logkin.columns.signs import CLIENT, FEW_VALUED, JUDGED_BY
from logkin.conduct.evidence import Evidence, Sites, evidence_of
from logkin.conduct.habits import with_lasting_keys
from logkin.conduct.judge import judge
from logkin.engines.batches import drained
from logkin.hits import Coded, Hits, concat
from logkin.hits.arrays import rows_where, tally
from logkin.hits.groups import Groups, fused, group
from logkin.metrics import measured_columns
from logkin.metrics.goals import Completions
from logkin.metrics.marks import mark
from logkin.parsing.account import Account
from logkin.pipeline.planner import Plan, as_given

FEW_VALUES = 10_000  # a larger dictionary is worth a pass over the rows to make it smaller


def describe(plan: Plan, rules: Rules, blocks: Iterable[Hits]) -> tuple[Hits, Evidence]:
    """Work out what one hit's text decides, and drop the text that is not needed any more."""
    hits = _derived(concat(blocks), plan, rules).select(plan.described)
    hits = fused(hits, FEW_VALUED) if plan.judges else hits
    for_evidence = with_lasting_keys(hits, rules) if plan.judges else hits
    return both(
        lambda: _compact(hits.select(plan.carried)),
        lambda: evidence_of(
            derive(for_evidence, plan.evidence, rules), of_domains=plan.infers_domains, of_habits=plan.judges
        ),
        len(hits),
    )


def _derived(hits: Hits, plan: Plan, rules: Rules) -> Hits:
    """A column that the job looks at only where a flag is true is, if it has many values, derived only there."""
    only_where = plan.wants.only_where
    costly = {name: flag for name, flag in only_where.items() if len(hits[parsed_needs([name])[0]].values) > FEW_VALUES}
    hits = derive(hits, [*(name for name in plan.described if name not in costly), *costly.values()], rules)
    for flag in dict.fromkeys(costly.values()):
        some = [name for name in costly if costly[name] == flag]
        derived = derive(_values_of_flagged_hits(hits, flag, parsed_needs(some)), some, rules)
        hits = hits.with_columns(derived.select(some).columns)
    return hits


def finish(plan: Plan, rules: Rules, sites: Sites, pieces: list[Hits]) -> tuple[Hits, Account]:
    """Add what needs the site or an address's other hits, apply the filters that have waited, and mask.

    The rules must have the sites. It takes the pieces out of their list. The account has what the filters found.
    """
    return filter_mark_and_mask(plan, rules, _judged(plan, rules, sites, pieces))


def _judged(plan: Plan, rules: Rules, sites: Sites, pieces: list[Hits]) -> Hits:
    hits = sites.marked(concat(drained(pieces), keeps_sharing=True), rules)
    if plan.judges or "_client" in plan.marks:
        hits = derive(hits, JUDGED_BY if plan.judges else CLIENT, rules)
        clients, hits = _clients_and_fused(hits)
        hits = _with_verdicts(plan, rules, sites, hits, clients)
    return hits


def filter_mark_and_mask(plan: Plan, rules: Rules, hits: Hits) -> tuple[Hits, Account]:
    """The second half of `finish`, for hits that have their verdicts."""
    wants = plan.wants
    before_visits, after_visits = plan.late.parted(plan.of_visits)
    hits, excluded = before_visits.apply(hits, rules)
    # The columns that only verdicts and filters needed are freed before more are made.
    hits = hits.select(name for name in lineage([*plan.final_columns, "_client"], hits.columns) if name in hits)
    hits = derive(hits, plan.final_columns, rules)
    hits = _compact(hits.select([*plan.final_columns, *(["_client"] if "_client" in plan.marks else [])]))
    marked, masked = both(
        lambda: mark(hits, plan.marks, plan.tie_breaks),
        lambda: _hidden(plan, hits, [name for name in wants.hidden if name in hits]),
        len(hits),
    )
    if plan.goals:
        marked = marked.with_columns(Completions.of(plan.goals, marked, rules).marks(plan.marks, marked["_visit"]))
    masked_visits = _hidden(plan, marked, [name for name in wants.hidden if name not in hits])
    names = (name for name in (*wants.columns, *measured_columns(wants.metrics)) if name in marked)
    finished = marked.with_columns(masked.columns).with_columns(masked_visits.columns).select(names)
    for name, test in wants.tests.items():
        passes, matched = test.test(marked, rules)
        finished, excluded = finished.with_columns({name: Coded(pl.Series(passes))}), excluded | matched
    if after_visits != Filters():
        passes, matched = after_visits.test(marked, rules)
        finished, excluded = finished.filter(passes).trimmed(), excluded | matched
    return finished, Account(chosen=len(finished), excluded=excluded)


def _clients_and_fused(hits: Hits) -> tuple[Groups, Hits]:
    return both(
        lambda: group(hits.select(CLIENT).columns.values(), len(hits)).dense(),
        lambda: fused(hits, FEW_VALUED),
        len(hits),
    )


def _with_verdicts(plan: Plan, rules: Rules, sites: Sites, hits: Hits, clients: Groups) -> Hits:
    """The hits with their `_client`, and with what its conduct decides."""
    if habits := sites.habits:
        judged = judge(hits, clients, habits, rules, of_declared_bots="_conduct" in plan.wants.columns)
        hits = fused(hits.with_columns(judged), [*FEW_VALUED, *judged])
    hits = hits.with_columns({"_client": clients.column()})
    for name in plan.partly_given:
        theirs = hits[as_given(name)]
        rows = rows_where(theirs.map(pl.Series.is_not_null).flags())
        hits = hits.with_columns({name: derive(hits, [name], rules)[name].patched(rows, theirs.take(rows))})
    return hits


def _hidden(plan: Plan, hits: Hits, names: Sequence[str]) -> Hits:
    """The named columns alone, masked."""
    keeps_addresses = plan.wants.keeps_addresses
    masked = hide(hits.select(names), names, in_report=plan.masks_for_report, keep_addresses=keeps_addresses)
    return _without_repeats(masked)


def _values_of_flagged_hits(hits: Hits, flag: str, names: Sequence[str]) -> Hits:
    """The named columns, with null for each value that no flagged hit has. No rule then spends time on it."""
    is_flagged = hits[flag].flags()

    def narrowed(column: Coded) -> Coded:
        is_used = pl.Series(tally(column.places, len(column.values), is_flagged) > 0)
        return column.map(lambda values: values.zip_with(is_used, values.clear(len(values))))

    return Hits({name: narrowed(hits[name]) for name in names}, len(hits))


def _without_repeats(hits: Hits) -> Hits:
    """Remove repeated texts from the large dictionaries, so that not every query has to."""
    texts = (name for name, column in hits.columns.items() if column.values.dtype == pl.String)
    return hits.distinct(name for name in texts if hits[name].values.count() > FEW_VALUES)


def _compact(hits: Hits) -> Hits:
    """Make hits smaller: remove repeated texts, and hold flags as bits where that frees their codes."""
    hits = _without_repeats(hits)
    for names in hits.sharing():
        if all(hits[name].values.dtype == pl.Boolean and not hits[name].is_constant for name in names):
            hits = hits.with_columns({name: Coded(hits[name].series()) for name in names})
    return hits
