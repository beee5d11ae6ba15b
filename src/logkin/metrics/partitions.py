"""Hits in partitions, and measuring across them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from secrets import randbits
from typing import Protocol, TypeVar

import polars as pl

from logkin.base.threads import WORTH_THREADS, for_each, side_by_side
from logkin.columns.filters import Condition
from logkin.engines.batches import drained
from logkin.engines.dataset import Dataset, Engine
from logkin.engines.notes import without_note
from logkin.engines.shuffle import HitsByName, prepare_shuffle, shuffle
from logkin.hits import Hits, concat
from logkin.hits.arrays import gather, rows_where
from logkin.hits.groups import group, hash_rows
from logkin.kernels.declare import Codes
from logkin.metrics import IPS, rankings
from logkin.metrics.marks import NUMBERED
from logkin.metrics.measure import (
    ADDRESSES,
    AGGREGATES,
    Query,
    answer_each,
    counted_addresses,
    measure_each,
    merged_table,
    partial_aggregates,
)
from logkin.parsing.missing_fields import Lacks

K = TypeVar("K", bound=Hashable)
R = TypeVar("R")

FEW_ROWS = 300_000  # for which it pays to leave out the values that they do not have
ADDRESS_SIZE = 32  # bytes of an address in a dictionary


class Partition(Protocol):
    """`Hits`, or something that makes them as far as they are asked for."""

    def select_existing(self, names: Iterable[str], rows: Codes | None = None) -> Hits: ...


@dataclass(frozen=True)
class _Stepped:
    step: Callable[[Hits], Hits]
    reads: Sequence[str]
    source: Partition

    def select_existing(self, names: Iterable[str], rows: Codes | None = None) -> Hits:
        names = list(names)
        return self.step(self.source.select_existing([*names, *self.reads])).select_existing(names, rows)


@dataclass(frozen=True)
class Narrowed:
    """Some rows of a partition."""

    source: Partition
    rows: Codes

    def select_existing(self, names: Iterable[str], rows: Codes | None = None) -> Hits:
        hits = self.source.select_existing(names, self.rows if rows is None else gather(self.rows, rows))
        return hits.trimmed() if len(hits) < FEW_ROWS else hits


@dataclass(frozen=True)
class Joined:
    """Several partitions as one. For few rows, that is quicker than to merge their answers."""

    sources: Sequence[Partition]

    def select_existing(self, names: Iterable[str], rows: Codes | None = None) -> Hits:
        names = list(names)

        def numbered_apart(place: int) -> Hits:
            hits = self.sources[place].select_existing(names).trimmed()
            own = (name for name in NUMBERED if name in hits)
            return hits.with_columns(
                {name: hits[name].map(lambda one: one.cast(pl.Int64) + (place << 40)) for name in own}
            )

        tables = side_by_side(numbered_apart, range(len(self.sources)), len(self.sources) * WORTH_THREADS)
        shared = [name for name in tables[0].columns if all(name in hits for hits in tables)]
        return concat(hits.select(shared) for hits in drained(tables)).select_existing(names, rows)


@dataclass(frozen=True)
class Partitions:
    """A job's hits, as one or more tables that can be read many times.

    If the job has verdicts, visitors or peaks, all hits of an address's day are in one of them.
    """

    engine: Engine
    tables: Dataset[Partition]
    count: int
    has_whole_days: bool = False  # no day has hits in two
    may_lack: Lacks = frozenset()  # the fields that some hits may be without
    are_small: bool = False  # the memory holds one for each thread

    def each(self, step: Callable[[Hits], Hits], reads: Sequence[str]) -> "Partitions":
        """The partitions through a step that reads these columns. It runs again at each reading."""
        return replace(self, tables=self.tables.map_in_turn(partial(_Stepped, step, reads)))

    def where(self, condition: Condition) -> "Partitions":
        """The hits that meet a condition. It is tested again at each reading."""
        return replace(self, tables=self.tables.map_in_turn(partial(_meeting, condition)))

    def results(self, step: Callable[[Hits], R], reads: Iterable[str]) -> Dataset[R]:
        """What a step makes of each partition, with those of these columns that it has."""
        names = list(dict.fromkeys(reads))
        return self.map(lambda partition: step(partition.select_existing(names)))

    def map(self, step: Callable[[Partition], R]) -> Dataset[R]:
        return self.tables.map(step) if self.are_small and self.count > 1 else self.tables.map_in_turn(step)


def _meeting(condition: Condition, partition: Partition) -> Partition:
    return Narrowed(partition, rows_where(condition.flags(partition.select_existing(condition.columns))))


def _reads(*queries: Mapping[K, Query]) -> list[str]:
    return [name for some in queries for query in some.values() for name in query.reads]


def measure_all(partitions: Partitions, queries: Mapping[K, Query]) -> dict[K, pl.DataFrame]:
    """Several queries' whole tables. A ranking finds its winners first, and measures only those in full."""
    if partitions.count == 1:
        return next(iter(measure_in_pieces(partitions, queries)))
    tables, winners = _first_pass(partitions, queries)
    of_winners, _ = _merged(
        partitions, {name: rankings.only_for(keys, queries[name]) for name, keys in winners.items()}
    )
    tables |= of_winners
    return {name: tables[name] for name in queries}


def _first_pass(
    partitions: Partitions, queries: Mapping[K, Query]
) -> tuple[dict[K, pl.DataFrame], dict[K, pl.DataFrame]]:
    """Returns the tables that are complete, and for the other queries the keys that may be among their top rows."""
    by_day = {name: one for name, one in queries.items() if partitions.has_whole_days and rankings.is_by_day(one)}
    bounded = {name: one for name, one in queries.items() if rankings.has_bounds(one, partitions.may_lack)}
    others = {name: one for name, one in queries.items() if name not in by_day and name not in bounded}

    def to_sort(names: Iterable[K]) -> dict[K, Query]:
        return {name: rankings.with_only_sort_metrics(queries[name]) for name in names}

    leaders = {name: rankings.leaders(one) for name, one in bounded.items()}
    tables, of_partitions = _merged(partitions, to_sort(others), by_day | leaders)
    contenders = {name: rankings.contenders(of_partitions[name], one) for name, one in bounded.items()}
    # Where too many keys are about equal, all of them are merged after all.
    of_all_keys, _ = _merged(partitions, to_sort(name for name, keys in contenders.items() if keys is None))
    tables |= of_all_keys | {name: pl.concat(of_partitions[name]) for name in by_day}
    tables |= {name: keys for name, keys in contenders.items() if keys is not None}
    return tables, {name: rows for name, rows in tables.items() if not set(queries[name].metrics) <= set(rows.columns)}


def measure_in_pieces(partitions: Partitions, queries: Mapping[K, Query]) -> Dataset[dict[K, pl.DataFrame]]:
    """The tables in one or more pieces, to be read once. Each fits in memory, and has all rows of its keys.

    Equal keys of several tables are in one piece, and can be joined there.
    """
    if partitions.count == 1:
        return partitions.results(lambda hits: measure_each(hits, queries), _reads(queries))
    return _pieces(partitions, queries, {}, lambda _: None)[0]


def _merged(
    partitions: Partitions, queries: Mapping[K, Query], unmerged: Mapping[K, Query] = {}
) -> tuple[dict[K, pl.DataFrame], dict[K, list[pl.DataFrame]]]:
    """The queries' whole tables, and each partition's own answers to the `unmerged` ones, from one pass."""
    if not (queries or unmerged):
        return {}, {}
    lazy_pieces, own = _pieces(partitions, queries, unmerged, lambda table: table[0])
    pieces = list(lazy_pieces)
    whole = {name: pl.concat(piece[name] for piece in pieces if name in piece) for name in queries}
    whole = {name: query.top.of(whole[name]) if query.top else whole[name] for name, query in queries.items()}
    return whole, {name: [answers[name] for answers in own] for name in unmerged}


def _pieces(
    partitions: Partitions,
    queries: Mapping[K, Query],
    unmerged: Mapping[K, Query],
    family_of: Callable[[tuple[K, str]], Hashable],
) -> tuple[Dataset[dict[K, pl.DataFrame]], list[dict[K, pl.DataFrame]]]:
    """Each partition's aggregates meet by key, and so do its pairs of a key and an address.

    If one key's pairs may not fit in memory, all pairs first meet by address, and are counted there.
    """
    engine, secret = partitions.engine, randbits(64)

    def measured(hits: Hits) -> tuple[HitsByName, tuple[dict[K, pl.DataFrame], float]]:
        found = answer_each(partial_aggregates, hits, queries)
        tables = {(name, kind): rows for name, some in found.items() for kind, rows in some.items()}
        pairs = [(some[ADDRESSES], queries[name].by) for name, some in found.items() if ADDRESSES in some]
        return tables, (measure_each(hits, unmerged), max(starmap(_size_of_largest_key, pairs), default=0))

    def by_key(table: tuple[K, str], rows: Hits) -> Codes:
        return hash_rows(rows, queries[table[0]].by, secret)

    def by_address(table: tuple[K, str], rows: Hits) -> Codes:
        return hash_rows(rows, [IPS.of], secret) if table[1] == ADDRESSES else by_key(table, rows)

    by_route, notes = prepare_shuffle(engine, partitions.results(measured, _reads(queries, unmerged)), family_of)
    keys_fit = sum(size for _, size in notes) <= engine.buffer_size // 2
    aggregates = by_route(by_key if keys_fit else by_address).map_in_turn(partial(_with_counted_addresses, queries))
    if not keys_fit:
        aggregates, _ = shuffle(engine, aggregates.map_in_turn(without_note), by_key, family_of)
    return aggregates.map_in_turn(partial(_merged_tables, queries)), [own for own, _ in notes]


def _size_of_largest_key(pairs: Hits, by: Iterable[str]) -> float:
    """About how many bytes the rows of one key take at most."""
    rows = group((pairs[name] for name in by), len(pairs)).counts.max()
    return float(rows) * (pairs.size / max(len(pairs), 1) + ADDRESS_SIZE)


def _with_counted_addresses(queries: Mapping[K, Query], tables: HitsByName) -> HitsByName:
    def counted(table: tuple[K, str]) -> Hits:
        name, kind = table
        return counted_addresses(tables[table], queries[name]) if kind == ADDRESSES else tables[table]

    return for_each(counted, tables, sum(map(len, tables.values())))


def _merged_tables(queries: Mapping[K, Query], tables: HitsByName) -> dict[K, pl.DataFrame]:
    def merged(name: K) -> pl.DataFrame:
        return merged_table(tables[name, AGGREGATES], tables.get((name, ADDRESSES)), queries[name])

    return for_each(merged, (name for name, _ in tables), sum(map(len, tables.values())))
