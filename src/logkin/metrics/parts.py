"""A metric's parts: measured for groups of hits, merged, and made into figures."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from logkin.hits import Coded, Hits
from logkin.hits.arrays import FOLDS, count_distinct, fold, gather_numbers, tally
from logkin.hits.groups import Groups, group
from logkin.kernels.declare import Codes, Numbers
from logkin.metrics import ALL_METRICS, Part, support_of
from logkin.metrics.latency import HISTOGRAM, bars_of, histograms

KEY = "_key"


def measured(part: Part, hits: Hits, groups: Groups, keys: Codes) -> pl.Series:
    """The part's figure for each of these keys, which must be in order."""
    if part.how == "histogram":
        cells, counts = _cells(part, hits, groups)
        bars = pl.DataFrame({"key": cells[KEY].places, "bucket": cells[part.per[0]].series(), "hits": counts})
        return histograms(bars, keys)
    by_key = _by_key(part, hits, groups)
    return pl.Series(by_key if len(keys) == groups.size else gather_numbers(by_key, keys))


def merged(part: Part, partial: Hits, groups: Groups, keys: Codes) -> pl.Series:
    """The merged figure for each of these keys, from rows that each hold one partition's figure."""
    if part.how == "histogram":
        return histograms(bars_of(partial[part.name].series(), groups.keys), keys)
    return pl.Series(gather_numbers(_folded(partial[part.name], groups, part.merge), keys))


def with_empty_parts(table: Hits, parts: Iterable[Part]) -> Hits:
    """The table with the figure that each of these parts has for no hits, which changes nothing in a merge."""

    def empty(part: Part) -> Coded:
        figure = pl.Series([None], dtype=HISTOGRAM) if part.how == "histogram" else pl.Series([FOLDS[part.merge].start])
        return Coded.constant(figure, len(table))

    return table.with_columns({part.name: empty(part) for part in parts})


def figures(name: str, parts: Mapping[str, pl.Series]) -> pl.Series:
    """A metric, from its parts by their names. It is null where a part of its support is there, and is 0."""
    metric = ALL_METRICS[name]
    first = metric.parts[0]
    values = metric.finish(parts) if metric.finish else parts[first.name]
    if first.how in ("min", "max") and (is_of_no_hits := values == FOLDS[first.how].start).any():
        values = values.set(is_of_no_hits, None)
    for support in support_of([name]):
        if support.name in parts and (is_unlogged := parts[support.name] == 0).any():
            values = values.set(is_unlogged, None)
    return values.cast(metric.dtype)


def _by_key(part: Part, hits: Hits, groups: Groups) -> Numbers:
    if part.how == "count":
        if not part.over or hits[part.over].is_always_true:
            return groups.counts
        return tally(groups.keys, groups.size, hits[part.over].flags())
    if part.how == "distinct":
        values = hits[part.of]
        return count_distinct(groups.keys, groups.size, values.places, len(values.values), hits[part.over].flags())
    if part.how == "peak":
        cells, counts = _cells(part, hits, groups)
        return np.maximum(fold(cells[KEY].places, groups.size, counts, "max"), 0)
    if part.how == "combinations":
        return tally(_cells(part, hits, groups)[0][KEY].places, groups.size)
    return _folded(hits[part.of], groups, part.how)


def _cells(part: Part, hits: Hits, groups: Groups) -> tuple[Hits, Numbers]:
    """Each combination of a key with values of the part's `per`, and how many hits have it."""
    counted = hits.select(part.per).with_columns({KEY: groups.column()}).where(hits[part.over])
    cells = group(counted.columns.values(), len(counted))
    return counted.take(cells.examples), cells.counts[cells.used]


def _folded(column: Coded, groups: Groups, how: str) -> Numbers:
    values = column.values.cast(pl.Int64)
    numbers = (values.fill_null(0) if values.has_nulls() else values).to_numpy()
    return fold(groups.keys, groups.size, numbers, how, column.codes)
