"""Which hits a job counts: --since, --until, --exclude and --where."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from logkin.addresses import in_networks, networks, normalise
from logkin.categories import per_value
from logkin.columns import column, derive
from logkin.columns.column import Rules
from logkin.columns.queries import columns_named, for_sql, sql_errors, with_clock_literals
from logkin.errors import UsageError, check_names
from logkin.text import glob_pattern
from logkin.zones import Zone


@dataclass(frozen=True)
class Filters:
    since: datetime | None = None
    until: datetime | None = None
    exclude: tuple[tuple[str, str], ...] = ()  # a column, and a glob or a network
    where: "Condition | None" = None

    @property
    def columns(self) -> list[str]:
        excluded = (name for name, _ in self.exclude)
        return [*["time"] * bool(self.since or self.until), *excluded, *(self.where.columns if self.where else ())]

    def bound(self, hits: pl.DataFrame, rules: Rules) -> pl.DataFrame:
        """The hits that exist, as far as the job is concerned."""
        if self.since:
            hits = hits.filter(pl.col("time") >= self.since)
        if self.until:
            hits = hits.filter(pl.col("time") < self.until)
        for name, glob in self.exclude:
            hits = hits.filter(~_matches(derive(hits, [name], rules)[name], glob, rules.zone))
        return hits

    def choose(self, hits: pl.DataFrame, rules: Rules) -> pl.DataFrame:
        return self.where.apply(hits, rules) if self.where else hits


def exclusions(options: Iterable[str], known: Collection[str]) -> tuple[tuple[str, str], ...]:
    found = []
    for option in options:
        name, equals, glob = option.partition("=")
        if not equals:
            raise UsageError(f"--exclude takes COL=GLOB, such as 'path=/health*', not '{option}'.")
        check_names("column", [name], known)
        if name in ("ip", "peer_ip"):
            if "/" in glob:
                networks([glob])
            elif "*" not in glob:
                glob = normalise(pl.Series([glob])).item()
        found.append((name, glob.lower() if column(name).dtype == pl.Boolean else glob))
    return tuple(found)


def _matches(values: pl.Series, glob: str, zone: Zone) -> pl.Series:
    if isinstance(values.dtype, pl.Datetime):
        values = values.to_frame().select(zone.text(pl.col(values.name))).to_series()
    text = values if isinstance(values.dtype, pl.Categorical) else values.cast(pl.String)
    if values.name in ("ip", "peer_ip") and "/" in glob:
        return per_value(text, lambda addresses: in_networks(addresses, networks([glob])))
    return per_value(text, lambda some: some.str.contains(glob_pattern(glob)).fill_null(False))


@dataclass(frozen=True)
class Condition:
    """A condition in SQL, or the expression that Polars has made of one."""

    sql: str | pl.Expr
    columns: tuple[str, ...]

    @staticmethod
    def parse(text: str, known: Collection[str], zone: Zone) -> "Condition":
        columns = columns_named(text, known)
        is_timed = any(isinstance(column(name).dtype, pl.Datetime) for name in columns)
        condition = Condition(with_clock_literals(text, zone) if is_timed else text, tuple(columns))
        blank = pl.DataFrame(schema={"_": pl.Int8, **{name: column(name).dtype for name in columns}}).clear(1)
        if re.search(r"(?i)\b(?:select|over|count|sum|avg|min|max)\b *[ (]", re.sub("'[^']*'", "", text)):
            raise UsageError("--where looks at one request at a time. For subqueries and totals, use `logkin sql`.")
        condition.test(blank, zone, known)
        return condition

    def test(self, hits: pl.DataFrame, zone: Zone, known: Collection[str] = ()) -> pl.Series:
        seen = for_sql(hits.select(self.columns or hits.columns[:1]), zone)
        with sql_errors("--where", known):
            is_text = isinstance(self.sql, str)
            verdict = (seen.sql(f"SELECT ({self.sql}\n) FROM self") if is_text else seen.select(self.sql)).to_series()
        if verdict.dtype not in (pl.Boolean, pl.Null):
            raise UsageError('--where must be true or false for each request, as in "status >= 500".')
        verdict = verdict.cast(pl.Boolean).fill_null(False)
        return verdict if len(verdict) == len(hits) else verdict.new_from_index(0, len(hits))

    def apply(self, hits: pl.DataFrame, rules: Rules) -> pl.DataFrame:
        return hits.filter(self.test(derive(hits, self.columns, rules), rules.zone)) if len(hits) else hits
