"""From a run's inputs to hits that are ready to be measured or written.

    read ─► describe ─► find the site ─► finish

`describe` works out what one hit's text decides, and drops the text that is not needed any more. `finish` adds what
needs the site's domains or an address's other hits. Hits that fit in memory go through each once. Others go through
`describe` a batch at a time, and through `finish` a partition at a time.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import polars as pl

from logkin.columns import COLUMNS, column, derive, lineage, parsed_needs
from logkin.columns.column import Rules
from logkin.columns.filters import Filters
from logkin.columns.privacy import hide
from logkin.engines.dataset import Dataset, Tables, in_turn
from logkin.engines.local import THREADS
from logkin.engines.memory import size_of
from logkin.engines.notes import beside_note
from logkin.engines.partitions import batches
from logkin.files import blocks
from logkin.hits import Coded, Hits, concat
from logkin.hits.arrays import numbered, tally
from logkin.jobs.run import Run
from logkin.metrics import measured_columns, needs_of
from logkin.metrics.marks import mark
from logkin.metrics.measure import Partitions, Query, measure_all, measure_in_pieces
from logkin.metrics.routing import ByAddress, busy_addresses
from logkin.metrics.sites import SITE_COLUMNS, Evidence, Site, evidence_of
from logkin.metrics.visits import tie_breaks
from logkin.parsing.account import Account, total
from logkin.store.reading import Period
from logkin.threads import side_by_side

IN_MEMORY = 1.6  # stages. Hits of up to this size never see the disk
FEW_VALUES = 10_000  # a larger dictionary loses its repeats once, and not in every query
STREAMED_BLOCKS = 4  # that one task reads of a plain file, if rows are written as they come
ROWS_AT_ONCE = 200_000  # that are written


@dataclass(frozen=True)
class Loaded:
    partitions: Partitions
    account: Account
    site: Site


@dataclass(frozen=True)
class _Needs:
    """What a job needs of the hits."""

    columns: tuple[str, ...]  # that it shows, groups by or chooses by
    metrics: tuple[str, ...]
    early: Filters  # that are applied to each block
    late: Filters  # that have to wait
    tie_breaks: tuple[str, ...]
    infers_site: bool
    of_views: tuple[str, ...]  # the columns that matter only for page views
    hidden: tuple[str, ...]
    keeps_extras: bool  # a hidden field of the format's own is masked, not emptied

    @property
    def by_address(self) -> bool:
        return "ip" in needs_of(self.metrics)

    @property
    def finished(self) -> list[str]:
        """The columns that `finish` reads or makes."""
        names = [*self.columns, *needs_of(self.metrics), *self.tie_breaks, *self.late.columns]
        return [name for name in (*names, *(["time"] if self.by_address else [])) if name in COLUMNS or name[0] != "_"]

    @property
    def evidence(self) -> tuple[str, ...]:
        return SITE_COLUMNS if self.infers_site else ()


def load(
    run: Run, columns: Sequence[str], metrics: Sequence[str], hidden: Sequence[str] = (), of_views: Sequence[str] = ()
) -> Loaded:
    """The chosen hits, with these columns and the marks for these metrics.

    The columns in `hidden` are masked, as all are with --anonymize. Those in `of_views` may be wrong for
    hits that are no page views.
    """
    needs, rules, stage_size = _needs(run, columns, metrics, hidden, of_views), run.rules, run.engine.stage_size
    first, reads = _read(run, needs, _range_size(run)).head(int(IN_MEMORY * stage_size))
    if reads is None:
        hits, account = _joined(first)
        hits, evidence = _describe(needs, rules, hits)
        site = _site(run, needs, evidence)
        return Loaded(_finish(needs, replace(rules, sites=site.domains), (), hits), account, site)

    def described(reads: list[tuple[Hits, Account]]) -> tuple[Tables, tuple[Account, Evidence]]:
        hits, account = _joined(reads)
        hits, evidence = _describe(needs, rules, hits)
        return {"hits": hits}, (account, evidence)

    tables = reads.stream(partial(batches, stage_size, described))
    busy = busy_addresses(max((hits for hits, _ in first), key=len)) if needs.by_address else ()
    if needs.by_address:
        kept, notes = tables.shuffle(ByAddress(rules, busy), _expected_size(first, run.inputs.size))
    else:
        kept, notes = tables.keep()
    site = _site(run, needs, reduce(add, (evidence for _, evidence in notes)))
    finish = partial(_finish, needs, replace(rules, sites=site.domains), busy)
    partitions = kept.stream(in_turn(lambda tables: finish(tables["hits"].hand_over())))
    return Loaded(partitions, total(account for account, _ in notes), site)


def pieces_of(run: Run, loaded: Loaded, queries: Mapping[str, Query]) -> Dataset[dict[str, pl.DataFrame]]:
    """Tables that may be larger than the memory, in pieces that have no key in common."""
    if isinstance(loaded.partitions, Hits):
        return run.engine.items([measure_all(loaded.partitions, queries)])
    return measure_in_pieces(loaded.partitions, queries)


def stream(run: Run, columns: Sequence[str]) -> tuple[Dataset[tuple[Hits, Account]], Account]:
    """The chosen hits with these columns, in the order of the input, and the account of what has been read for that.

    Each block comes with the account of any further lines.
    """
    needs, rules = _needs(run, columns, (), (), ()), run.rules
    if needs.infers_site:
        loaded = load(run, columns, ())
        whole = run.engine.items([loaded.partitions]) if isinstance(loaded.partitions, Hits) else loaded.partitions
        return whole.stream(_in_slices), loaded.account

    def finished(hits: Hits) -> Hits:
        return hide(derive(hits, needs.columns, rules), needs.hidden).select(needs.columns)

    return _read(run, needs, min(_range_size(run), STREAMED_BLOCKS * blocks.BLOCK_SIZE)).map(
        beside_note(finished)
    ), Account()


def _needs(
    run: Run, columns: Sequence[str], metrics: Sequence[str], hidden: Sequence[str], of_views: Sequence[str]
) -> _Needs:
    filters, marks, anonymize = run.filters, needs_of(metrics), run.inputs.accounting.anonymize
    run.check_columns(filters.columns)
    infers_site = _needs_site([*columns, *filters.columns]) and not run.has_given_sites
    # The site comes from the whole input, and visits are formed before --where. Otherwise filters go first.
    if infers_site:
        early, late = Filters(), filters
    elif "_visit" in marks or "_confirmed" in marks:
        early, late = replace(filters, where=None), Filters(where=filters.where)
    else:
        early, late = filters, Filters()
    used = [*columns, *(filters.where.columns if filters.where else ())]
    ties = tie_breaks(used, run.inputs.extras) if "_visit" in marks else []
    only_ordering = ["url"] if ties and "url" not in columns else []
    of_views = tuple(name for name in (*of_views, *only_ordering) if name not in filters.columns)
    masked = tuple(name for name in (columns if anonymize else hidden) if not name.startswith("_"))
    return _Needs(
        tuple(dict.fromkeys(columns)),
        tuple(metrics),
        early,
        late,
        tuple(ties),
        infers_site,
        of_views,
        masked,
        not anonymize,
    )


def _range_size(run: Run) -> int:
    """How much of a plain file one task reads. In a long range, fewer values enter a dictionary twice."""
    if not run.engine.is_local:
        return 5 * blocks.BLOCK_SIZE
    size = run.inputs.size or 0
    rounds = math.ceil(size / (1.5 * run.engine.stage_size)) or 1
    return max(math.ceil(size / (rounds * THREADS)), blocks.BLOCK_SIZE)


def _read(run: Run, needs: _Needs, range_size: int) -> Dataset[tuple[Hits, Account]]:
    early, rules, kept = needs.early, run.rules, parsed_needs([*needs.finished, *needs.evidence])
    is_daily = early.where and set(early.where.columns) <= {"day", "week", "month", "weekday"}
    period = Period(early.since, early.until, partial(early.choose, rules=rules) if is_daily else None)
    whole_referrers = "referrer" in lineage([*needs.finished, *early.columns], given=["referrer_domain"])
    reads = run.inputs.read(
        run.engine, parsed_needs([*kept, *early.columns]), period, range_size, whole_referrers=whole_referrers
    )
    chosen = reads.map(beside_note(lambda hits: early.choose(early.bound(hits, rules), rules).select(kept)))
    return run.inputs.watched(run.engine, chosen)


def _joined(reads: Sequence[tuple[Hits, Account]]) -> tuple[Hits, Account]:
    return concat([hits for hits, _ in reads]), total(account for _, account in reads)


def _expected_size(first: Sequence[tuple[Hits, Account]], input_size: int | None) -> int | None:
    read = sum(account.progress for _, account in first)
    return sum(map(size_of, first)) * input_size // read if input_size and read else None


def _needs_site(names: Iterable[str]) -> bool:
    return "_is_internal" in lineage(names)


def _waits(name: str) -> bool:
    """Whether `finish` derives a column: it needs the site, or it is quickly made from a column that is kept anyway."""
    return _needs_site([name]) or not {"time", "host", "referrer_domain"}.isdisjoint(lineage(column(name).needs))


def _not_waiting(names: Iterable[str]) -> list[str]:
    """The columns, or for one that waits, what it needs."""
    found = (_not_waiting(column(name).needs) if _waits(name) else [name] for name in names)
    return list(dict.fromkeys(name for some in found for name in some))


def _describe(needs: _Needs, rules: Rules, hits: Hits) -> tuple[Hits, Evidence]:
    """`hits` gives its columns up."""
    kept = _not_waiting(needs.finished)
    names = list(dict.fromkeys([*kept, *_not_waiting(needs.evidence)]))
    costly = [name for name in needs.of_views if len(hits[parsed_needs([name])[0]].values) > FEW_VALUES]
    hits = derive(hits.hand_over(), (name for name in names if name not in costly), rules)
    if costly:
        hits = hits.with_columns(
            derive(_as_page_views_have(hits, parsed_needs(costly)), costly, rules).select(costly).columns
        )
    hits = _compact(hits.select(names))
    return hits.select(kept), evidence_of(derive(hits, needs.evidence, rules), in_full=needs.infers_site)


def _as_page_views_have(hits: Hits, names: Sequence[str]) -> Hits:
    """These columns, with null for each value that no page view has. No rule then spends time on it."""
    is_view = hits["is_page_view"].flags()

    def narrowed(column: Coded) -> Coded:
        is_used = pl.Series(tally(column.places, len(column.values), is_view) > 0)
        return column.map(lambda values: values.zip_with(is_used, values.clear(len(values))))

    return Hits({name: narrowed(hits[name]) for name in names}, len(hits))


def _site(run: Run, needs: _Needs, evidence: Evidence) -> Site:
    if needs.infers_site:
        return evidence.site()
    return Site(run.rules.sites, "--site" if run.has_given_sites else "", evidence.has_hosts)


def _finish(needs: _Needs, rules: Rules, busy: Sequence[str], hits: Hits) -> Hits:
    """`hits` gives its columns up."""
    hits = derive(needs.late.bound(hits.hand_over(), rules), needs.finished, rules)
    hits = _compact(hits.select(needs.finished))  # which frees what they were made from
    steps: list[Callable[[], Hits]] = [
        lambda: mark(hits, needs_of(needs.metrics), busy, needs.tie_breaks),
        lambda: _without_repeats(hide(hits.select(needs.hidden), needs.hidden, keep_extras=needs.keeps_extras)),
    ]
    marked, masked = side_by_side(lambda step: step(), steps, len(hits))
    names = (name for name in (*needs.columns, *measured_columns(needs.metrics)) if name in marked)
    finished = marked.with_columns(masked.columns).select(names)
    return finished.filter(needs.late.where.flags(hits)).trimmed() if needs.late.where else finished


def _without_repeats(hits: Hits) -> Hits:
    """The same hits, with each text once in the large dictionaries."""
    texts = (name for name, column in hits.columns.items() if column.values.dtype == pl.String)
    return hits.distinct(name for name in texts if hits[name].values.count() > FEW_VALUES)


def _compact(hits: Hits) -> Hits:
    """The same hits, without repeats, and with flags as bits where that frees their codes."""
    hits = _without_repeats(hits)
    for names in hits.sharing():
        if all(hits[name].values.dtype == pl.Boolean and not hits[name].is_constant for name in names):
            hits = hits.with_columns({name: Coded(hits[name].series()) for name in names})
    return hits


def _in_slices(partitions: Iterator[Hits]) -> Iterator[tuple[Hits, Account]]:
    for hits in partitions:
        for start in range(0, max(len(hits), 1), ROWS_AT_ONCE):
            yield hits.take(start + numbered(min(ROWS_AT_ONCE, len(hits) - start))).trimmed(), Account()
