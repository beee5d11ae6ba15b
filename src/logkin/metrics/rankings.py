"""The top rows of hits in several partitions, without merging all their keys.

Each partition names its leaders. A key that it does not name has at most the last leader's figure there, so each key's
sum lies between two bounds. Those rule out all but a few keys, unless very many are about equal.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import polars as pl

from logkin.metrics import ALL_METRICS, is_supported
from logkin.metrics.measure import Query
from logkin.metrics.top import Top
from logkin.parsing.missing_fields import Lacks

FEWEST_LEADERS, LEADERS_A_PLACE, MOST_PLACES = 1000, 20, 1000


def is_by_day(query: Query) -> bool:
    """Whether a query ranks each day's keys, which a partition of whole days can do alone."""
    return query.top is not None and query.top.per == "day"


def has_bounds(query: Query, may_lack: Lacks) -> bool:
    """Whether a query asks for a few keys with the largest sums. A sum that may be null has no bounds."""
    top = query.top
    if not top or top.per or top.lead not in query.metrics or not 0 < top.limit <= MOST_PLACES:
        return False
    metric = ALL_METRICS[top.lead]
    return (
        top.order[top.lead]
        and metric.adds_up
        and metric.aggregates[0].merge == "sum"
        and is_supported(top.lead, may_lack)
    )


def with_only_sort_metrics(query: Query) -> Query:
    """A ranking without the metrics that do not order it. Any other query stays as it is."""
    if not query.top or query.top.per:
        return query
    return replace(query, metrics=tuple(name for name in query.metrics if name in query.top.order))


def only_for(winners: pl.DataFrame, query: Query) -> Query:
    """The query for the hits of these rows' keys."""
    return replace(query, rows=winners[:, list(query.by)], skips_other=True)


def leaders(query: Query) -> Query:
    """The query for a partition's leaders."""
    top = cast(Top, query.top)
    return replace(query, metrics=(top.lead,), top=Top({top.lead: True}, _leader_count(top)))


def contenders(each_leaders: Sequence[pl.DataFrame], query: Query) -> pl.DataFrame | None:
    """The keys that may be among the top rows, from each partition's leaders. None if any other key may be too.

    If the leaders show their figures, and the query asks for no other, these are its rows.
    """
    top = cast(Top, query.top)
    lead = pl.col(top.lead).fill_null(0)
    is_cut = [len(table) == _leader_count(top) for table in each_leaders]
    floors = [table.select(lead.min()).item() if cut else 0 for table, cut in zip(each_leaders, is_cut, strict=True)]
    named = pl.concat(
        table.with_columns(_floor=pl.lit(floor, pl.Int64)) for table, floor in zip(each_leaders, floors, strict=True)
    )
    bounds = named.group_by(query.by).agg(_least=lead.sum(), _most=(lead - pl.col("_floor")).sum() + sum(floors))
    last_place = cast(int, bounds["_least"].top_k(top.limit).min() or 0)
    if any(is_cut) and sum(floors) >= last_place:
        return None
    bounds = bounds.filter(pl.col("_most") >= last_place)
    if query.metrics == (top.lead,) and bounds["_least"].equals(bounds["_most"]):
        return top.of(bounds.select(*query.by, pl.col("_least").alias(top.lead)))
    return bounds.select(query.by)


def _leader_count(top: Top) -> int:
    return max(FEWEST_LEADERS, LEADERS_A_PLACE * top.limit)
