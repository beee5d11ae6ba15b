"""Which hits a job counts: --since, --until, --exclude and --where."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl

from logkin.base.errors import UsageError, check_names
from logkin.columns import column, derive, lineage
from logkin.columns.column import Rules
from logkin.columns.exclusions import Exclusion
from logkin.columns.queries import (
    columns_named,
    for_sql,
    has_aggregate,
    sql_errors,
    with_clock_literals,
    with_fixed_now,
)
from logkin.hits import Coded, Hits
from logkin.hits.arrays import Flags, rows_where
from logkin.hits.groups import per_value
from logkin.times.zones import UTC_ZONE, Zone


@dataclass(frozen=True)
class Filters:
    """Times without an offset are the clocks of the zone in which the filters are applied."""

    since: datetime | None = None
    until: datetime | None = None
    exclude: tuple[Exclusion, ...] = ()
    where: "Condition | None" = None

    @property
    def columns(self) -> list[str]:
        timed = ["time"] if self.since or self.until else []
        return [*timed, *(one.column for one in self.exclude), *(self.where.columns if self.where else ())]

    def bounds(self, zone: Zone) -> tuple[datetime | None, datetime | None]:
        """`since` and `until` as instants."""
        return self.since and zone.moment(self.since), self.until and zone.moment(self.until)

    def parted(self, of_visits: Collection[str]) -> "tuple[Filters, Filters]":
        """The filters that apply before visits are formed, and the rest. The columns in `of_visits` need the visits."""
        before = tuple(one for one in self.exclude if one.column not in of_visits)
        after = tuple(one for one in self.exclude if one.column in of_visits)
        return replace(self, exclude=before, where=None), Filters(exclude=after, where=self.where)

    def flags(self, hits: Hits, rules: Rules) -> Flags:
        """Which hits pass them all."""
        return self.test(hits, rules)[0]

    def test(self, hits: Hits, rules: Rules) -> tuple[Flags, frozenset[str]]:
        """Which hits pass them all, and the options of the exclusions that matched any."""
        passes, matched = np.ones(len(hits), np.bool_), set[str]()
        if self.since:
            passes &= (hits["time"].series() >= rules.zone.moment(self.since)).to_numpy()
        if self.until:
            passes &= (hits["time"].series() < rules.zone.moment(self.until)).to_numpy()
        for one in self.exclude:
            is_excluded = derive(hits, [one.column], rules)[one.column].map(partial(one.matches, rules.zone)).flags()
            passes &= ~is_excluded
            matched |= {one.option} if is_excluded.any() else set()
        if self.where:  # it may fail on a value, so it sees only those that the others leave
            sources = (name for name in lineage(self.where.columns, hits.columns) if name in hits)
            rest = derive(hits.select(sources).filter(passes), self.where.columns, rules)
            passes[passes] = self.where.flags(rest, rules.zone)
        return passes, frozenset(matched)

    def choose(self, hits: Hits, rules: Rules) -> Hits:
        return self.apply(hits, rules)[0]

    def apply(self, hits: Hits, rules: Rules) -> tuple[Hits, frozenset[str]]:
        """The hits that pass, and the options of the exclusions that matched any."""
        if self == Filters():
            return hits, frozenset()
        passes, matched = self.test(hits, rules)
        return hits.filter(passes).trimmed(), matched


def _is_of_one_row(test: pl.Expr) -> bool:
    try:
        return test.meta.is_row_separable()
    except pl.exceptions.PolarsError:  # it cannot tell for a Python function
        return False


def _blank(columns: Iterable[str]) -> pl.DataFrame:
    """One row of nulls, to try a condition on."""
    return pl.DataFrame(schema={"_": pl.Int8, **{name: column(name).dtype for name in columns}}).clear(1)


@dataclass(frozen=True, eq=False)
class Condition:
    """A condition on one hit at a time: in SQL, or as a Polars expression."""

    test: str | pl.Expr
    columns: tuple[str, ...]
    option: str = "--where"  # that gave it
    may_fail: bool = True  # as a user's cast may. Then it must see no value that no hit has
    sees_instants: bool = False  # as a frame has them. Otherwise it sees times as the zone's clocks show them
    first: "Condition | None" = None  # a quick one that must hold too, and that spares most hits the test

    @staticmethod
    def of(test: pl.Expr) -> "Condition":
        """One of our own."""
        return Condition(test, tuple(dict.fromkeys(test.meta.root_names())), may_fail=False)

    def among(self, first: "Condition") -> "Condition":
        return replace(self, first=first, columns=tuple(dict.fromkeys([*first.columns, *self.columns])))

    @staticmethod
    def of_caller(test: pl.Expr, known: Collection[str], zone: Zone) -> "Condition":
        """A caller's Polars expression as a condition. It means what it does in a filter on the frame of `scan`."""
        columns = tuple(dict.fromkeys(test.meta.root_names()))
        check_names("column", columns, known)
        if test.meta.has_multiple_outputs():
            raise UsageError('where= must name each of its columns, as in pl.col("status") >= 500.')
        if not _is_of_one_row(test):
            raise UsageError(
                "where= looks at one row at a time. For totals, windows and Python functions, filter `logkin.scan`."
            )
        condition = Condition(test, columns, "where=", sees_instants=True)
        condition._verdicts(zone, _blank(columns), known)
        return condition

    @staticmethod
    def parse(text: str, known: Collection[str], option: str = "--where") -> "Condition":
        from logkin.columns.sql import ONE_AT_A_TIME, rewritten_condition

        columns = columns_named(text, known)
        text = rewritten_condition(text, columns, option)
        is_timed = any(isinstance(column(name).dtype, pl.Datetime) for name in columns)
        condition = Condition(with_fixed_now(text) if is_timed else text, tuple(columns), option)
        blank = _blank(columns)
        if has_aggregate(text, for_sql(blank, UTC_ZONE)):
            raise UsageError(f"{option} {ONE_AT_A_TIME}")
        condition._verdicts(UTC_ZONE, blank, known)
        return condition

    def flags(self, hits: Hits, zone: Zone = UTC_ZONE) -> Flags:
        """Which hits meet it."""
        if not len(hits):
            return np.zeros(0, np.bool_)
        if self.first:
            flags = self.first.flags(hits, zone).copy()
            rows = rows_where(flags)
            flags[rows] = replace(self, first=None).flags(hits.select(self.columns).narrowed(rows), zone)
            return flags
        if isinstance(self.test, pl.Expr) and self.test.meta.is_column():
            return hits[self.columns[0]].flags()
        inputs = hits.select(self.columns)
        inputs = inputs.trimmed() if self.may_fail else inputs
        if not self.columns:
            inputs = Hits({"_": Coded.constant(pl.Series([0]), len(hits))}, len(hits))
        return per_value(inputs, partial(self._verdicts, zone))["verdict"].flags()

    def _verdicts(self, zone: Zone, values: pl.DataFrame, known: Collection[str] = ()) -> pl.DataFrame:
        times, test = pl.selectors.datetime().as_expr(), self.test
        if self.sees_instants and zone.changes and (timed := values.select(times).columns):
            # No label has a log's changing offset, so each row is tested under its own.
            under_each = (
                pl.when(holds).then(self._verdicts(fixed, values).to_series())
                for fixed, holds in zone.by_offset(pl.col(timed[0]))
            )
            return values.select(verdict=pl.coalesce(under_each))
        seen = values.with_columns(zone.attach(times)) if self.sees_instants else for_sql(values, zone)
        if isinstance(test, str) and any(isinstance(dtype, pl.Datetime) for dtype in values.dtypes):
            test = with_clock_literals(test, zone)
        with sql_errors(self.option, known):
            verdict = (
                seen.sql(f"SELECT ({test}\n) FROM self") if isinstance(test, str) else seen.select(test)
            ).to_series()
        if verdict.dtype not in (pl.Boolean, pl.Null):
            raise UsageError(f'{self.option} must be true or false for each request, as in "status >= 500".')
        verdict = verdict.cast(pl.Boolean)
        return (verdict if len(verdict) == len(values) else verdict.new_from_index(0, len(values))).to_frame("verdict")
