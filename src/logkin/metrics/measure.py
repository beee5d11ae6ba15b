"""`measure(hits, query)`: the one function behind `count`, `kpi` and every panel.

A query's parts are measured first. For hits in several partitions, those of each partition are then merged by key.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from secrets import randbits
from typing import TypeAlias, TypeVar

import numpy as np
import polars as pl

from logkin.columns.filters import Condition
from logkin.engines.dataset import Dataset, Tables, in_turn
from logkin.engines.notes import without_note
from logkin.hits import Coded, Hits
from logkin.hits.arrays import (
    FOLDS,
    count_distinct,
    fold,
    gather,
    gather_flags,
    gather_values,
    numbered,
    places_among,
    rows_where,
    tally,
    zero_codes,
)
from logkin.hits.grouping import Groups, group, hash_rows, places_in
from logkin.kernels.declare import Codes, Numbers
from logkin.metrics import ALL_METRICS, Part, measured_columns, parts_of
from logkin.metrics.latency import bars_of, histograms
from logkin.metrics.ranking import Top
from logkin.threads import side_by_side

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
# All hits of an address's day are in one partition. In memory there is just the one.
Partitions: TypeAlias = Hits | Dataset[Hits]

ROW, KEY = "_row", "_key"
MANY_KEYS = 10_000


@dataclass(frozen=True, eq=False)
class Query:
    by: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ("requests",)
    where: tuple[Condition, ...] = ()  # all must hold. Each looks only at the hits that those before it leave
    top: Top | None = None  # without it, all rows come, in no order
    rows: pl.DataFrame | None = None  # gives each hit the column `ROW`: the place of its values here, or null

    @property
    def columns(self) -> list[str]:
        """Those of the hits that it reads, apart from its metrics'."""
        keys = [*(name for name in self.by if name != ROW), *(() if self.rows is None else self.rows.columns)]
        return list(dict.fromkeys([*keys, *(name for condition in self.where for name in condition.columns)]))


PROXIES = Query(("is_proxy",))  # a job that counts addresses asks this as well


def measure(hits: Hits, query: Query) -> pl.DataFrame:
    """The query's keys and metrics. Without keys there is one row, even if there are no hits."""
    hits = _chosen(hits, query)
    groups = group((hits[name] for name in query.by), len(hits))
    if query.top and query.top.lead in query.metrics and groups.size > MANY_KEYS:
        return _finished(_contenders(hits, groups, query, query.top), query)
    return _finished(_measured(hits, groups, query.by, query.metrics), query)


def measure_all(partitions: Partitions, queries: Mapping[K, Query]) -> dict[K, pl.DataFrame]:
    """Several queries' whole tables, from one pass over the partitions."""
    if isinstance(partitions, Hits):
        return _each(measure, partitions, queries)
    pieces = list(measure_in_pieces(partitions, queries))
    whole = {name: pl.concat(piece[name] for piece in pieces) for name in queries}
    return {name: query.top.of(whole[name]) if query.top else whole[name] for name, query in queries.items()}


def measure_in_pieces(partitions: Dataset[Hits], queries: Mapping[K, Query]) -> Dataset[dict[K, pl.DataFrame]]:
    """The tables in pieces that each fit in memory, and have no key in common. There is at least one piece."""
    secret = randbits(64)

    def by_key(name: K, parts: Hits) -> Codes:
        return hash_rows(parts, queries[name].by, secret)

    def all_merged(tables: Tables) -> dict[K, pl.DataFrame]:
        def merged(name: K) -> pl.DataFrame:
            return _finished(_merged(tables[name], queries[name]), queries[name])

        return dict(zip(queries, side_by_side(merged, queries, sum(map(len, tables.values()))), strict=True))

    regrouped, _ = partitions.stream(in_turn(lambda hits: without_note(_each(_parts, hits, queries)))).shuffle(by_key)
    return regrouped.stream(in_turn(all_merged))


def _each(answer: Callable[[Hits, Query], T], hits: Hits, queries: Mapping[K, Query]) -> dict[K, T]:
    """Queries side by side. Those with the most keys start first, so that none is left running alone."""
    names = sorted(queries, key=lambda name: (bool(queries[name].where), -len(queries[name].by)))
    answers = dict(zip(names, side_by_side(lambda name: answer(hits, queries[name]), names, len(hits)), strict=True))
    return {name: answers[name] for name in queries}


def _chosen(hits: Hits, query: Query) -> Hits:
    """The hits that meet the conditions, with the columns that grouping and measuring read."""
    rows = None
    for condition in query.where:
        tested = hits.select(condition.columns)
        flags = condition.flags(tested if rows is None else tested.take(rows))
        if not flags.all():
            rows = rows_where(flags) if rows is None else gather(rows, rows_where(flags))
    keys = [*query.by, *(() if query.rows is None else query.rows.columns)]
    hits = hits.select(name for name in (*keys, *measured_columns(query.metrics)) if name in hits)
    if rows is not None:
        are_few = len(rows) < len(hits) // 8  # then most values are of no use
        hits = hits.take(rows).trimmed() if are_few else hits.take(rows)
    return hits if query.rows is None else hits.with_columns({ROW: places_in(query.rows, hits)})


def _parts(hits: Hits, query: Query) -> Hits:
    """A row for each key, with its parts."""
    hits = _chosen(hits, query)
    return _measured(hits, group((hits[name] for name in query.by), len(hits)), query.by, query.metrics)


def _measured(hits: Hits, groups: Groups, by: Sequence[str], metrics: Sequence[str]) -> Hits:
    used = _used(groups, by)
    return _table(hits.select(by), groups, {part: _part(part, hits, groups, used) for part in parts_of(metrics)})


def _contenders(hits: Hits, groups: Groups, query: Query, top: Top) -> Hits:
    """Like `_measured`, without the keys that the ranking metric rules out. They need no other metric."""
    parts = {part.name: _part(part, hits, groups, groups.used) for part in parts_of([top.lead])}
    slices = hits[top.per].take(groups.examples) if top.per else None
    places = rows_where(top.may_place(_figures(top.lead, parts), slices))
    table = hits.select(query.by).take(gather(groups.examples, places))
    table = table.with_columns({name: Coded(values).take(places) for name, values in parts.items()})
    if others := [part for part in parts_of(query.metrics) if part.name not in parts]:
        keys = gather(groups.used, places)
        is_contender = np.zeros(groups.size, np.bool_)
        is_contender[keys] = True
        rows = rows_where(gather_flags(is_contender, groups.keys))
        hits = hits.select(name for part in others for name in part.inputs if name in hits).take(rows)
        groups = Groups(gather(places_among(keys, groups.size), gather(groups.keys, rows)), len(keys))
        table = table.with_columns(
            {part.name: Coded(_part(part, hits, groups, numbered(len(keys)))) for part in others}
        )
    return table


def _used(groups: Groups, by: Sequence[str]) -> Codes:
    return groups.used if by else zero_codes(1)


def _table(keys: Hits, groups: Groups, parts: Mapping[Part, pl.Series]) -> Hits:
    table = keys.take(groups.examples) if keys.columns else Hits({}, 1)
    return table.with_columns({part.name: Coded(values) for part, values in parts.items()})


def _numbers(column: Coded) -> Numbers:
    return column.map(lambda values: values.to_physical().fill_null(0)).series().to_numpy()


def _part(part: Part, hits: Hits, groups: Groups, used: Codes) -> pl.Series:
    """The part's figure for each used key."""
    if part.how == "count":
        by_key = tally(groups.keys, groups.size, hits[part.over].flags()) if part.over else groups.counts
    elif part.how in FOLDS:
        is_given = part.of in hits  # no address has a bit of its own while all hits are in memory
        by_key = (
            fold(groups.keys, groups.size, _numbers(hits[part.of]), part.how)
            if is_given
            else np.zeros(groups.size, np.int64)
        )
    else:
        counted = hits.select([part.of] if part.of else part.per).with_columns({KEY: groups.column()})
        counted = counted.where(hits[part.over])
        if part.how == "distinct":
            by_key = count_distinct(
                counted[KEY].places, groups.size, counted[part.of].places, len(counted[part.of].values)
            )
        else:
            cells = group(counted.columns.values(), len(counted))
            counts, examples = cells.counts[cells.used], counted.take(cells.examples)
            if part.how == "histogram":
                bars = {"key": examples[KEY].places, "bucket": examples["_bucket"].series(), "hits": counts}
                return histograms(pl.DataFrame(bars), used)
            by_key = np.maximum(fold(examples[KEY].places, groups.size, counts, "max"), 0)
    return gather_values(pl.Series(by_key), used)


def _merged(parts: Hits, query: Query) -> Hits:
    """The parts of several partitions, with one row for each key."""
    if not query.by and not len(parts):  # that row is in another piece
        return parts
    groups = group((parts[name] for name in query.by), len(parts))

    used = _used(groups, query.by)

    def merged(part: Part) -> pl.Series:
        if part.how == "histogram":
            return histograms(bars_of(parts[part.name].series(), groups.keys), used)
        return gather_values(pl.Series(fold(groups.keys, groups.size, _numbers(parts[part.name]), part.merge)), used)

    return _table(parts.select(query.by), groups, {part: merged(part) for part in parts_of(query.metrics)})


def _figures(name: str, parts: Mapping[str, pl.Series]) -> pl.Series:
    metric = ALL_METRICS[name]
    first = metric.parts[0]
    figures = metric.finish(parts) if metric.finish else parts[first.name]
    if first.how in ("min", "max"):  # of no hits, there is none
        figures = figures.replace(FOLDS[first.how][1], None)
    return figures.cast(metric.dtype)


def _finished(parts: Hits, query: Query) -> pl.DataFrame:
    values = {part.name: parts[part.name].series() for part in parts_of(query.metrics)}
    table = parts.select(query.by).with_columns({name: Coded(_figures(name, values)) for name in query.metrics})
    if not query.top:
        return table.frame()
    if query.top.lead in query.metrics:  # so that the other rows' keys need not be spelled
        slices = table[query.top.per] if query.top.per else None
        table = table.filter(query.top.may_place(table[query.top.lead].values, slices))
    return query.top.of(table.frame())
