"""`measure(hits, query)`: the one function behind `count`, `kpi` and every panel.

A query's aggregates are measured first, and then made into its metrics. `partitions.py` merges those of several tables.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np
import polars as pl

from logkin.base.text import with_own_text
from logkin.base.threads import side_by_side
from logkin.columns.filters import Condition
from logkin.hits import Coded, Hits, concat
from logkin.hits.arrays import (
    gather,
    gather_flags,
    gather_values,
    numbered,
    rows_where,
    zero_codes,
)
from logkin.hits.groups import Groups, group, places_in
from logkin.kernels.declare import Codes
from logkin.metrics import IPS, REQUESTS, Aggregate, aggregates_of, is_supported, measured_columns, support_of
from logkin.metrics.aggregates import figures, measured, merged, with_empty_aggregates
from logkin.metrics.goals import once_for_each_goal
from logkin.metrics.top import Top
from logkin.parsing.missing_fields import Lacks

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_How: TypeAlias = Callable[[Aggregate, Hits, Groups, Codes], pl.Series]

ROW = "_row"
AGGREGATES, ADDRESSES = "aggregates", "addresses"
MANY_KEYS = 10_000  # past these, a query for the top rows rules most keys out before it measures all its metrics


@dataclass(frozen=True, eq=False)
class Query:
    by: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ("requests",)
    where: tuple[Condition, ...] = ()  # all must hold. Each looks only at the hits that those before it leave
    top: Top | None = None  # without it, all rows come, in no order
    rows: pl.DataFrame | None = None  # gives each hit the column `ROW`: the place of its values here, or null
    skips_other: bool = False  # the hits for which `ROW` is null are left out
    lacks: Lacks = frozenset()  # what no input logs. Where no hit is chosen, that alone says which figures are null
    by_visit_goals: bool = False  # a hit counts under each `goal` of its visit, and not only under its own

    @property
    def keys(self) -> list[str]:
        """The columns of the hits that decide a hit's row."""
        listed = [*(() if self.rows is None else self.rows.columns), *(["visit_goals"] if self.by_visit_goals else [])]
        return [*(name for name in self.by if name != ROW), *listed]

    @property
    def columns(self) -> list[str]:
        """The columns of the hits that it reads, apart from its metrics'."""
        return list(dict.fromkeys([*self.keys, *(name for condition in self.where for name in condition.columns)]))

    @property
    def reads(self) -> list[str]:
        """The columns that the query and its metrics read."""
        return [*self.columns, *measured_columns(self.metrics)]


PROXIES = Query(("is_proxy",))  # a job that counts addresses asks this as well


def measure(hits: Hits, query: Query) -> pl.DataFrame:
    """The query's keys and metrics. Without keys there is one row, even if there are no hits."""
    hits = _chosen(hits, query)
    if query.top and query.top.is_by_most("requests") and "requests" not in query.by:
        hits = _with_frequent_values(hits, query.by, query.top.limit)
    groups = group((hits[name] for name in query.by), len(hits))
    if query.top and query.top.lead in query.metrics and groups.size > MANY_KEYS:
        return _metrics_from_aggregates(_contenders(hits, groups, query, query.top), query)
    return _metrics_from_aggregates(_table(measured, hits, groups, query), query)


def measure_each(hits: Hits, queries: Mapping[K, Query]) -> dict[K, pl.DataFrame]:
    """Several queries' tables, from one table of hits."""
    return answer_each(measure, hits, queries)


def answer_each(answer: Callable[[Hits, Query], T], hits: Hits, queries: Mapping[K, Query]) -> dict[K, T]:
    """Queries side by side. Those that start with the same condition choose their hits together."""
    sharing = defaultdict[Condition | None, list[K]](list)
    for name, query in queries.items():
        sharing[query.where[0] if query.where else None].append(name)
    shared = {condition: names for condition, names in sharing.items() if condition and len(names) > 1}
    alone = [name for name, query in queries.items() if not query.where or query.where[0] not in shared]

    def together(condition: Condition) -> dict[K, T]:
        rest = {name: replace(queries[name], where=queries[name].where[1:]) for name in shared[condition]}
        read = (name for query in rest.values() for name in query.reads)
        return answer_each(answer, _meeting(hits, [condition], read), rest)

    def by_itself(name: K) -> dict[K, T]:
        return {name: answer(hits, queries[name])}

    # Those with the most work start first, so that none is left running alone.
    alone.sort(key=lambda name: (bool(queries[name].where), -len(queries[name].by) - len(queries[name].metrics)))
    steps = [*(partial(together, condition) for condition in shared), *(partial(by_itself, name) for name in alone)]
    found = {
        name: one
        for some in side_by_side(lambda step: step(), steps, len(steps) * len(hits) // 4)
        for name, one in some.items()
    }
    return {name: found[name] for name in queries}


def _meeting(hits: Hits, conditions: Iterable[Condition], columns: Iterable[str]) -> Hits:
    """The hits that meet the conditions, with those of these columns that they have."""
    rows = None
    for condition in conditions:
        tested = hits.select(condition.columns)
        flags = condition.flags(tested if rows is None else tested.take(rows))
        if not flags.all():
            rows = rows_where(flags) if rows is None else gather(rows, rows_where(flags))
    return hits.select(name for name in columns if name in hits).narrowed(rows)


def _chosen(hits: Hits, query: Query) -> Hits:
    """The hits that meet the conditions, with the columns that grouping and measuring read."""
    read = [*query.by, *measured_columns(query.metrics)]
    hits = _meeting(hits, query.where, [*read, *query.keys])
    if query.by_visit_goals:
        hits = once_for_each_goal(hits)
    if query.rows is None:
        return hits
    hits = hits.with_columns({ROW: places_in(query.rows, hits)})
    return _meeting(hits, [Condition.of(pl.col(ROW).is_not_null())] if query.skips_other else [], read)


def partial_aggregates(hits: Hits, query: Query) -> dict[str, Hits]:
    """What one partition adds to a query's table.

    `AGGREGATES` has a row for each key, with its aggregates. For `ips`, `ADDRESSES` has a row for each key and address.
    """
    hits = _chosen(hits, query)
    groups = group((hits[name] for name in query.by), len(hits))
    others = replace(query, metrics=tuple(name for name in query.metrics if name != "ips"))
    tables = {AGGREGATES: _table(measured, hits, groups, others, support_of(query.metrics))}
    if "ips" in query.metrics:
        pairs = group([groups.column(), hits[IPS.of]], len(hits))
        tables[ADDRESSES] = hits.select([*query.by, *IPS.inputs]).take(pairs.examples)
    return tables


def counted_addresses(pairs: Hits, query: Query) -> Hits:
    """For each key its distinct addresses, from rows of `ADDRESSES`. Those of other addresses can be added to them."""
    groups = group((pairs[name] for name in query.by), len(pairs))
    keys = pairs.select(query.by).take(groups.examples)
    return keys.with_columns({IPS.name: Coded(measured(IPS, pairs, groups, groups.used))})


def merged_table(aggregates: Hits, addresses: Hits | None, query: Query) -> pl.DataFrame:
    """The query's rows, from all partitions' `AGGREGATES` and `counted_addresses` of some keys."""
    if addresses is not None:
        others = [
            aggregate
            for aggregate in (*_aggregates_in(aggregates, query.metrics), REQUESTS)
            if aggregate.name in aggregates
        ]
        aggregates = concat([with_empty_aggregates(aggregates, [IPS]), with_empty_aggregates(addresses, others)])
    if query.by or len(aggregates):  # otherwise the one row is in another piece
        aggregates = _table(merged, aggregates, group((aggregates[name] for name in query.by), len(aggregates)), query)
    return _metrics_from_aggregates(aggregates, query)


def _table(how: _How, hits: Hits, groups: Groups, query: Query, support: Iterable[Aggregate] = ()) -> Hits:
    """A row for each key that has hits, with its aggregates. Without keys, there is always one."""
    table = hits.select(query.by).take(groups.examples) if query.by else Hits({}, 1)
    keys = groups.used if query.by else zero_codes(1)
    aggregates = [*_aggregates_in(hits, query.metrics), *(aggregate for aggregate in support if aggregate.over in hits)]
    aggregates += [] if query.by else [REQUESTS]
    return table.with_columns(
        {aggregate.name: Coded(how(aggregate, hits, groups, keys)) for aggregate in dict.fromkeys(aggregates)}
    )


def _aggregates_in(table: Hits, metrics: Collection[str]) -> list[Aggregate]:
    """The metrics' aggregates, with that of their support which the table has: as flags on hits, or measured."""
    return [
        *aggregates_of(metrics),
        *(aggregate for aggregate in support_of(metrics) if aggregate.over in table or aggregate.name in table),
    ]


def _with_frequent_values(hits: Hits, by: Sequence[str], limit: int) -> Hits:
    """Drop the hits that cannot be among the keys with the most requests. It spares numbering all keys.

    A value with n requests has a key with at least n / k of them, if the other columns have k combinations.
    """
    widest = max(by, key=lambda name: len(hits[name].values), default="")
    if len(by) < 2 or not hits[widest].is_distinct or len(hits[widest].values) <= max(MANY_KEYS, limit) or not limit:
        return hits
    values, others = Groups.of(hits[widest]), [hits[name] for name in by if name != widest]
    combinations = math.prod(one.values.n_unique() for one in others)
    floor = np.partition(values.counts, -limit)[-limit] / combinations
    is_frequent = values.counts >= floor
    if 2 * values.counts[is_frequent].sum() > len(hits):
        return hits
    return hits.filter(gather_flags(is_frequent, values.keys)).trimmed()


def _contenders(hits: Hits, groups: Groups, query: Query, top: Top) -> Hits:
    """The table of the keys that may be among the top rows. The others need no metric but the ranking one."""
    aggregates = {
        aggregate.name: measured(aggregate, hits, groups, groups.used) for aggregate in _aggregates_in(hits, [top.lead])
    }
    slices = hits[top.per].take(groups.examples) if top.per else None
    places = rows_where(top.may_place(figures(top.lead, aggregates), slices))
    aggregates = {name: gather_values(values, places) for name, values in aggregates.items()}
    table = hits.select(query.by).take(gather(groups.examples, places))
    if others := [aggregate for aggregate in _aggregates_in(hits, query.metrics) if aggregate.name not in aggregates]:
        rows, groups = groups.only(gather(groups.used, places))
        hits = hits.select(name for aggregate in others for name in aggregate.inputs if name in hits).take(rows)
        aggregates |= {aggregate.name: measured(aggregate, hits, groups, numbered(groups.size)) for aggregate in others}
    return table.with_columns({name: Coded(values) for name, values in aggregates.items()})


def _of_no_hits(aggregates: Mapping[str, pl.Series], query: Query) -> pl.DataFrame:
    """The one row for a query that chose nothing."""
    own = {aggregate.name: aggregates[aggregate.name] for aggregate in aggregates_of(query.metrics)}
    row = pl.DataFrame({name: figures(name, own) for name in query.metrics})
    return row.with_columns(row[name].clear(1) for name in query.metrics if not is_supported(name, query.lacks))


def _metrics_from_aggregates(aggregates: Hits, query: Query) -> pl.DataFrame:
    values = {
        aggregate.name: aggregates[aggregate.name].series() for aggregate in _aggregates_in(aggregates, query.metrics)
    }
    if not query.by and len(aggregates) and not aggregates[REQUESTS.name].series().item():
        return _of_no_hits(values, query)
    table = aggregates.select(query.by).with_columns({name: Coded(figures(name, values)) for name in query.metrics})
    if not (top := query.top):
        return table.frame()
    if top.lead in query.metrics:  # so that the other rows' keys need not be spelled
        table = table.filter(top.may_place(table[top.lead].values, table[top.per] if top.per else None))
    firsts = [top.of(some.frame()) for some in table.slices()]
    return with_own_text(top.of(pl.concat(firsts)) if firsts[1:] else firsts[0])
