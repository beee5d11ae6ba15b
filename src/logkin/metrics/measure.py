"""`measure(hits, query)`: the one function behind `count`, `kpi` and every panel.

A query's parts are measured first. For hits in several partitions, those of each partition are then merged by key.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from secrets import randbits
from typing import TypeAlias, TypeVar

import numpy as np
import polars as pl

from logkin.columns.filters import Condition
from logkin.engines.dataset import Dataset, Tables, in_turn
from logkin.engines.notes import without_note
from logkin.hits import Coded, Hits
from logkin.hits.arrays import FOLDS, count_runs, fold, gather, rows_where, tally
from logkin.hits.grouping import Groups, group, hash_rows, places_in
from logkin.kernels.declare import Codes, Numbers
from logkin.metrics import ALL_METRICS, Part, measured_columns, parts_of
from logkin.metrics.latency import bars_of, histograms
from logkin.metrics.ranking import Top
from logkin.threads import side_by_side

K = TypeVar("K", bound=Hashable)
# All hits of an address's day are in one partition. In memory there is just the one.
Partitions: TypeAlias = Hits | Dataset[Hits]

ROW = "_row"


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
    return _finished(_parts(hits, query), query)


def measure_all(partitions: Partitions, queries: Mapping[K, Query]) -> dict[K, pl.DataFrame]:
    """Several queries' whole tables, from one pass over the partitions."""
    if isinstance(partitions, Hits):
        tables = side_by_side(partial(measure, partitions), queries.values(), len(partitions))
        return dict(zip(queries, tables, strict=True))
    pieces = list(measure_in_pieces(partitions, queries))
    whole = {name: pl.concat(piece[name] for piece in pieces) for name in queries}
    return {name: query.top.of(whole[name]) if query.top else whole[name] for name, query in queries.items()}


def measure_in_pieces(partitions: Dataset[Hits], queries: Mapping[K, Query]) -> Dataset[dict[K, pl.DataFrame]]:
    """The tables in pieces that each fit in memory, and have no key in common. There is at least one piece."""
    secret = randbits(64)

    def all_parts(hits: Hits) -> Tables:
        return dict(zip(queries, side_by_side(partial(_parts, hits), queries.values(), len(hits)), strict=True))

    def by_key(name: Hashable, parts: Hits) -> Codes:
        return hash_rows(parts, queries[name].by, secret)  # type: ignore[index]

    def all_merged(tables: Tables) -> dict[K, pl.DataFrame]:
        def merged(name: K) -> pl.DataFrame:
            return _finished(_merged(tables[name], queries[name]), queries[name])

        return dict(zip(queries, side_by_side(merged, queries, sum(map(len, tables.values()))), strict=True))

    regrouped, _ = partitions.stream(in_turn(lambda hits: without_note(all_parts(hits)))).shuffle(by_key)
    return regrouped.stream(in_turn(all_merged))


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
    hits = hits if rows is None else hits.take(rows)
    return hits if query.rows is None else hits.with_columns({ROW: places_in(query.rows, hits)})


def _parts(hits: Hits, query: Query) -> Hits:
    """A row for each key, with its parts."""
    hits = _chosen(hits, query)
    groups = group((hits[name] for name in query.by), len(hits))
    return _table(hits, query, groups, {part: _measured(part, hits, groups, query) for part in parts_of(query.metrics)})


def _used(groups: Groups, query: Query) -> Codes:
    return groups.used if query.by else np.zeros(1, np.uint32)


def _table(hits: Hits, query: Query, groups: Groups, parts: Mapping[Part, Numbers | pl.Series]) -> Hits:
    """The keys that have hits, with their parts. Numbers come by key, and histograms for the used keys only."""
    used = _used(groups, query)
    keys = hits.select(query.by).take(groups.examples) if query.by else Hits({}, 1)
    values = {
        part.name: one if isinstance(one, pl.Series) else pl.Series(one).gather(used) for part, one in parts.items()
    }
    return keys.with_columns({name: Coded(one) for name, one in values.items()})


def _numbers(column: Coded) -> Numbers:
    return column.series().to_physical().fill_null(0).to_numpy()


def _measured(part: Part, hits: Hits, groups: Groups, query: Query) -> Numbers | pl.Series:
    keys, size = groups.keys, groups.size
    if part.how == "count":
        return tally(keys, size, hits[part.over].flags() if part.over else None)
    if part.how == "distinct":
        return count_runs(keys, size, hits[part.of].places, hits[part.over].flags())
    if part.how in FOLDS:
        is_given = part.of in hits  # no address has a bit of its own while all hits are in memory
        return fold(keys, size, _numbers(hits[part.of]), part.how) if is_given else np.zeros(size, np.int64)
    counted = hits.select(part.per).with_columns({"_key": groups.column()}).filter(hits[part.over].flags())
    cells = group(counted.columns.values(), len(counted))
    counts, examples = tally(cells.keys, cells.size)[cells.used], counted.take(cells.examples)
    if part.how == "peak":
        return np.maximum(fold(examples["_key"].places, size, counts, "max"), 0)
    bars = pl.DataFrame({"key": examples["_key"].places, "bucket": examples["_bucket"].series(), "hits": counts})
    return histograms(bars, _used(groups, query))


def _merged(parts: Hits, query: Query) -> Hits:
    """The parts of several partitions, with one row for each key."""
    if not query.by and not len(parts):  # that row is in another piece
        return parts
    groups = group((parts[name] for name in query.by), len(parts))

    def merged(part: Part) -> Numbers | pl.Series:
        if part.how == "histogram":
            return histograms(bars_of(parts[part.name].series(), groups.keys), _used(groups, query))
        return fold(groups.keys, groups.size, _numbers(parts[part.name]), part.merge)

    return _table(parts, query, groups, {part: merged(part) for part in parts_of(query.metrics)})


def _finished(parts: Hits, query: Query) -> pl.DataFrame:
    values = {part.name: parts[part.name].series() for part in parts_of(query.metrics)}

    def figures(name: str) -> Coded:
        metric = ALL_METRICS[name]
        if metric.finish:
            return Coded(metric.finish(values).cast(metric.dtype))
        part = metric.parts[0]
        if part.how in ("min", "max"):  # of no hits, there is none
            return Coded(values[part.name].replace(FOLDS[part.how][1], None).cast(metric.dtype))
        return Coded(values[part.name])

    table = parts.select(query.by).with_columns({name: figures(name) for name in query.metrics})
    return query.top.of(query.top.contenders(table).frame()) if query.top else table.frame()
