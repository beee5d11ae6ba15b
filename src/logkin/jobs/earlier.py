"""`count --compare`: each row beside the same row one span earlier."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import polars as pl

from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.columns.filters import Condition
from logkin.columns.time import BUCKETS, OF_TIME
from logkin.errors import UsageError
from logkin.hits import Coded, Hits
from logkin.jobs.loading import Loaded, gather
from logkin.jobs.needs import Wants
from logkin.jobs.run import Run
from logkin.metrics import ALL_METRICS
from logkin.metrics.measure import Query
from logkin.moments import Span
from logkin.notices import notice
from logkin.zones import INSTANT

IS_EARLIER = "_is_earlier"
NOW, EARLIER = Condition.of(~pl.col(IS_EARLIER)), Condition.of(pl.col(IS_EARLIER))
PRESENCE = "_requests"  # null after a join only where a period lacks the row


def before(metric: str) -> str:
    return f"{metric}_before"


def change(metric: str) -> str:
    return f"{metric}_change"


@dataclass(frozen=True)
class Comparison:
    keys: Sequence[str]
    metrics: Sequence[str]
    is_known: pl.Expr  # whether the input reaches back to a row's earlier time

    def queries(self, query: Query) -> dict[str, Query]:
        query = replace(query, metrics=tuple(dict.fromkeys([*query.metrics, PRESENCE])))
        return {"rows": replace(query, where=(NOW,)), "earlier": replace(query, where=(EARLIER,))}

    def joined(self, tables: Mapping[str, pl.DataFrame], zeros: Mapping[str, int]) -> pl.DataFrame:
        """The answers to the `queries`, side by side. `zeros` has the metrics that are 0 for a missing row."""
        now = tables["rows"]
        earlier = tables["earlier"].rename({name: before(name) for name in now.columns if name not in self.keys})
        if not self.keys:
            return now.hstack(earlier)
        rows = now.join(earlier, on=self.keys, how="full", nulls_equal=True, coalesce=True)
        return rows.with_columns(
            pl.when(pl.col(side(PRESENCE)).is_null()).then(zero).otherwise(side(name)).alias(side(name))
            for name, zero in zeros.items()
            for side in (str, before)
        )

    def with_changes(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(pl.when(self.is_known).then(before(name)) for name in self.metrics)
        return rows.with_columns((pl.col(name) - pl.col(before(name))).alias(change(name)) for name in self.metrics)


def parse_span(text: str, metrics: Sequence[str]) -> Span:
    span = Span.parse(text)
    if not (span and span.number):
        raise UsageError(f"--compare cannot read '{text}'. Use a span such as 1h, 7d or 1mo.")
    if timed := [name for name in metrics if ALL_METRICS[name].dtype == INSTANT]:
        raise UsageError(f"{timed[0]} is a time, and --compare takes numbers. Leave it out.")
    return span


def load_both(run: Run, wants: Wants, keys: Sequence[str], span: Span) -> tuple[Loaded, Comparison]:
    """The hits of the run's period, and those one span earlier, with their times moved on and `IS_EARLIER` set.

    Each period has the visits that it would have alone.
    """
    filters = run.filters
    if timed := [name for name in replace(filters, since=None, until=None).columns if name in ("time", *BUCKETS)]:
        raise UsageError(f"with --compare, a filter on {timed[0]} would leave out the earlier rows. Use --since.")
    wider = replace(filters, since=filters.since and span.before(run.zone.moment(filters.since), run.zone))
    found = gather(replace(run, filters=wider), replace(wants, columns=[*wants.columns, "time"]))
    run, buckets = replace(found.run, filters=filters), [name for name in keys if name in ("time", *BUCKETS)]
    since, until = run.period(found.account) or (datetime.now().astimezone(),) * 2
    if not (filters.since or buckets):
        since = span.before(until, run.zone)
    earlier = span.before(since, run.zone), span.before(until, run.zone)
    steps = [found.finishing(replace(found.needs.late, since=a, until=b)) for a, b in ((since, until), earlier)]
    whole = run.engine.items([found.partitions]) if isinstance(found.partitions, Hits) else found.partitions
    both = whole.stream(partial(_both_periods, steps, partial(_moved_on, span, keys, run.rules)))

    first = (run.covered(found.account) or (until,))[0]
    now, then = (
        " to ".join(f"{run.zone.shown(end):%Y-%m-%d %H:%M}" for end in one) for one in ((since, until), earlier)
    )
    late = f" The input starts at {run.zone.shown(first):%Y-%m-%d %H:%M}." if first > earlier[0] else ""
    notice(f"Comparing {now} with {then}.{late}")
    start = _moved_on(span, buckets, run.rules, Hits.of(pl.DataFrame({"time": [first]}).cast(INSTANT))).frame()
    is_known = pl.all_horizontal(first < earlier[1], *(pl.col(name) >= pl.lit(start[name]).first() for name in buckets))
    return replace(found.loaded(both), run=run), Comparison(keys, wants.metrics, is_known)


def _both_periods(
    steps: Sequence[Callable[[Hits], Hits]], move: Callable[[Hits], Hits], partitions: Iterator[Hits]
) -> Iterator[Hits]:
    for hits in partitions:
        for step, is_earlier in zip(steps, (False, True), strict=True):
            some = move(step(hits.copy())) if is_earlier else step(hits.copy())
            yield some.with_columns({IS_EARLIER: Coded.constant(pl.Series([is_earlier]), len(some))})


def _moved_on(span: Span, keys: Sequence[str], rules: Rules, hits: Hits) -> Hits:
    if not (timed := [name for name in keys if name in OF_TIME]):
        return hits
    moved = Hits.of(hits.select(["time"]).frame().select(span.after(pl.col("time"), rules.zone).alias("time")))
    return hits.with_columns(derive(moved, timed, rules).select(timed).columns)
