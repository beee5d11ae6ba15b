"""A metric's aggregates: measured for groups of hits, merged, and made into figures."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from logkin.hits import Coded, Hits
from logkin.hits.arrays import FOLDS, count_distinct, fold, gather_numbers, tally
from logkin.hits.groups import Groups, group
from logkin.kernels.declare import Codes, Numbers
from logkin.metrics import ALL_METRICS, Aggregate, support_of
from logkin.metrics.latency import HISTOGRAM, bars_of, histograms

KEY = "_key"


def measured(aggregate: Aggregate, hits: Hits, groups: Groups, keys: Codes) -> pl.Series:
    """The aggregate's figure for each of these keys, which must be in order."""
    if aggregate.how == "histogram":
        cells, counts = _cells(aggregate, hits, groups)
        bars = pl.DataFrame({"key": cells[KEY].places, "bucket": cells[aggregate.per[0]].series(), "hits": counts})
        return histograms(bars, keys)
    by_key = _by_key(aggregate, hits, groups)
    return pl.Series(by_key if len(keys) == groups.size else gather_numbers(by_key, keys))


def merged(aggregate: Aggregate, partial: Hits, groups: Groups, keys: Codes) -> pl.Series:
    """The merged figure for each of these keys, from rows that each hold one partition's figure."""
    if aggregate.how == "histogram":
        return histograms(bars_of(partial[aggregate.name].series(), groups.keys), keys)
    return pl.Series(gather_numbers(_folded(partial[aggregate.name], groups, aggregate.merge), keys))


def with_empty_aggregates(table: Hits, aggregates: Iterable[Aggregate]) -> Hits:
    """The table with the figure that each of these aggregates has for no hits, which changes nothing in a merge."""

    def empty(aggregate: Aggregate) -> Coded:
        figure = (
            pl.Series([None], dtype=HISTOGRAM)
            if aggregate.how == "histogram"
            else pl.Series([FOLDS[aggregate.merge].start])
        )
        return Coded.constant(figure, len(table))

    return table.with_columns({aggregate.name: empty(aggregate) for aggregate in aggregates})


def figures(name: str, aggregates: Mapping[str, pl.Series]) -> pl.Series:
    """A metric, from its aggregates by their names. It is null where an aggregate of its support is there, and is 0."""
    metric = ALL_METRICS[name]
    first = metric.aggregates[0]
    values = metric.finish(aggregates) if metric.finish else aggregates[first.name]
    if first.how in ("min", "max") and (is_of_no_hits := values == FOLDS[first.how].start).any():
        values = values.set(is_of_no_hits, None)
    for support in support_of([name]):
        if support.name in aggregates and (is_unlogged := aggregates[support.name] == 0).any():
            values = values.set(is_unlogged, None)
    return values.cast(metric.dtype)


def _by_key(aggregate: Aggregate, hits: Hits, groups: Groups) -> Numbers:
    if aggregate.how == "count":
        if not aggregate.over or hits[aggregate.over].is_always_true:
            return groups.counts
        return tally(groups.keys, groups.size, hits[aggregate.over].flags())
    if aggregate.how == "distinct":
        values = hits[aggregate.of]
        return count_distinct(groups.keys, groups.size, values.places, len(values.values), hits[aggregate.over].flags())
    if aggregate.how == "peak":
        cells, counts = _cells(aggregate, hits, groups)
        return np.maximum(fold(cells[KEY].places, groups.size, counts, "max"), 0)
    if aggregate.how == "combinations":
        return tally(_cells(aggregate, hits, groups)[0][KEY].places, groups.size)
    return _folded(hits[aggregate.of], groups, aggregate.how)


def _cells(aggregate: Aggregate, hits: Hits, groups: Groups) -> tuple[Hits, Numbers]:
    """Each combination of a key with values of the aggregate's `per`, and how many hits have it."""
    counted = hits.select(aggregate.per).with_columns({KEY: groups.column()}).where(hits[aggregate.over])
    cells = group(counted.columns.values(), len(counted))
    return counted.take(cells.examples), cells.counts[cells.used]


def _folded(column: Coded, groups: Groups, how: str) -> Numbers:
    values = column.values.cast(pl.Int64)
    numbers = (values.fill_null(0) if values.has_nulls() else values).to_numpy()
    return fold(groups.keys, groups.size, numbers, how, column.codes)
