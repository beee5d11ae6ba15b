"""`count --compare`: each row beside the same row one span earlier."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import polars as pl

from logkin.base.errors import LogkinError, UsageError
from logkin.base.notices import notice, warn
from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.columns.filters import Condition, Filters
from logkin.columns.time import BUCKETS, OF_TIME
from logkin.hits import Coded, Hits
from logkin.metrics import ALL_METRICS
from logkin.metrics.measure import Query
from logkin.parsing.account import Account
from logkin.pipeline.load import Loaded, Pass, prepare
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import Run
from logkin.times.moments import SECONDS, Span
from logkin.times.zones import INSTANT, Zone

IS_EARLIER = "_is_earlier"
NOW, EARLIER = Condition.of(~pl.col(IS_EARLIER)), Condition.of(pl.col(IS_EARLIER))
LEAST_SECONDS = {"minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400, "month": 28 * 86400}
PRESENCE = "_requests"  # null after a join only where a period lacks the row


def itself(metric: str) -> str:
    return metric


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
            for side in (itself, before)
        )

    def with_changes(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(pl.when(self.is_known).then(before(name)) for name in self.metrics)
        return rows.with_columns((pl.col(name) - pl.col(before(name))).alias(change(name)) for name in self.metrics)


def parse_span(text: str, metrics: Sequence[str], keys: Sequence[str]) -> Span:
    span = Span.of_option(text, "--compare", "1h, 7d or 1mo")
    bucket = next((name for name in BUCKETS if name in keys), None)
    if bucket and "time" not in keys and span.seconds < LEAST_SECONDS[bucket]:
        raise UsageError(
            f"--compare {span} is less than a row's {bucket}, so each row would be compared with most of itself. "
            "Use a longer span: m is minutes, and mo months."
        )
    if timed := [name for name in metrics if ALL_METRICS[name].dtype == INSTANT]:
        raise UsageError(f"{timed[0]} is a time, and --compare takes numbers. Leave it out.")
    return span


@dataclass(frozen=True)
class _Periods:
    """The compared periods. Each includes its start and not its end."""

    now: tuple[datetime, datetime]
    earlier: tuple[datetime, datetime]
    input_start: datetime
    input_end: datetime

    def input_misses_earlier(self, *, only_wholly: bool) -> bool:
        """Whether the input starts after half of the earlier period, or after all of it, or ends before it."""
        since, until = self.earlier
        return self.input_end < since or self.input_start >= (until if only_wholly else since + (until - since) / 2)


def load_both(run: Run, wants: Wants, keys: Sequence[str], span: Span, *, is_alert: bool) -> tuple[Loaded, Comparison]:
    """The hits of the run's period, and those one span earlier, with their times moved on and `IS_EARLIER` set.

    Each period has the visits that it would have alone.
    """
    filters, buckets = run.filters, [name for name in ("time", *BUCKETS) if name in keys]
    _check_filters(filters, span)
    wider = replace(filters, since=filters.since and span.before(run.zone.moment(filters.since), run.zone))
    found = prepare(replace(run, filters=wider), replace(wants, columns=[*wants.columns, "time"]))
    run = replace(found.run, filters=filters)
    periods = _periods(run, found.account, span, is_by_time=bool(buckets))
    # A table by time shows which rows have no earlier ones, but an alert on a chosen period would pass over them.
    may_lack_some = bool(buckets) and not (is_alert and filters.since)
    _announce(periods, run.zone, periods.input_misses_earlier(only_wholly=may_lack_some), is_alert)

    now, earlier = (
        replace(found.plan.late, since=since, until=until) for since, until in (periods.now, periods.earlier)
    )
    move = partial(_moved_on, span, keys, run.rules)
    loaded = found.finished(Pass(now, partial(_of_period, None)), Pass(earlier, partial(_of_period, move)))
    is_known = _is_known(periods, span, buckets[:1], run.rules)
    return replace(loaded, run=run), Comparison(keys, wants.metrics, is_known)


def _check_filters(filters: Filters, span: Span) -> None:
    """A filter sees the real times, so it must choose alike in both periods."""
    cycles = {"hour_of_day": SECONDS["d"], "weekday": SECONDS["w"]}
    for name in replace(filters, since=None, until=None).columns:
        if name in OF_TIME and (name not in cycles or span.seconds % cycles[name]):
            raise UsageError(f"with --compare, a filter on {name} would leave out the earlier rows. Use --since.")


def _periods(run: Run, account: Account, span: Span, *, is_by_time: bool) -> _Periods:
    since, until = run.period(account) or (datetime.now(UTC), datetime.now(UTC))
    if not (run.filters.since or is_by_time):
        since = span.before(until, run.zone)
    start, end = run.covered(account) or (until, until)
    return _Periods((since, until), (span.before(since, run.zone), span.before(until, run.zone)), start, end)


def _announce(periods: _Periods, zone: Zone, is_lacking: bool, is_alert: bool) -> None:
    def shown(*times: datetime) -> str:
        return " to ".join(f"{zone.shown(time):%Y-%m-%d %H:%M}" for time in times)

    since, until = periods.earlier
    message = f"Comparing {shown(*periods.now)} with {shown(since, until)}."
    if periods.input_start > since:
        message += f" The input starts at {shown(periods.input_start)}."
    if periods.input_end < since:
        message += f" The input ends at {shown(periods.input_end)}."
    if is_lacking and is_alert:
        advice = "Is the server logging?" if periods.input_end < since else "Name the rotated logs too: 'access.log*'."
        raise LogkinError(f"the input lacks the earlier period. {message} {advice}")
    (warn if is_lacking else notice)(message)


def _is_known(periods: _Periods, span: Span, finest: Sequence[str], rules: Rules) -> pl.Expr:
    """Whether a row has an earlier time in the input. The 30th has none in February, nor has an hour that repeats."""
    since, until = periods.earlier
    tests = [pl.lit(max(since, periods.input_start) < until)]
    for name in finest:
        first = Hits.of(pl.DataFrame({"time": [periods.input_start]}).cast(INSTANT))
        moved = derive(_shifted(first, span, rules.zone), [name], rules)[name].series()
        tests.append(pl.col(name) >= pl.lit(moved).first())
        if name in ("time", "minute", "hour", "day"):
            start = rules.zone.instant(pl.col(name).cast(pl.Datetime("us"))) if name == "day" else pl.col(name)
            tests.append(span.after(span.back.after(start, rules.zone), rules.zone) == start)
    return pl.all_horizontal(tests)


def _of_period(move: Callable[[Hits], Hits] | None, hits: Hits) -> Hits:
    """Mark the hits with their period, and move the times of the earlier one on."""
    hits = move(hits) if move else hits
    return hits.with_columns({IS_EARLIER: Coded.constant(pl.Series([move is not None]), len(hits))})


def _moved_on(span: Span, keys: Sequence[str], rules: Rules, hits: Hits) -> Hits:
    """Where two buckets would land on one, as 30 and 31 May do on 30 June, the first is its counterpart."""
    if not (timed := [name for name in OF_TIME if name in keys]):
        return hits
    moved = _shifted(hits, span, rules.zone)
    back = derive(_shifted(moved, span.back, rules.zone), timed[:1], rules)
    returns = back[timed[0]].series() == hits[timed[0]].series()
    hits = hits.with_columns(derive(moved, timed, rules).select(timed).columns)
    return hits if timed[0] in ("week", "month", "weekday", "hour_of_day") else hits.filter(returns.to_numpy())


def _shifted(hits: Hits, span: Span, zone: Zone) -> Hits:
    return Hits.of(hits.select(["time"]).frame().select(time=span.after(pl.col("time"), zone)))
