"""The evidence of the site, and the site as it was in each month.

A day is judged by the evidence of its own month and of the months on either side. The zone may be unknown while hits
are described, so evidence is kept by `_slot`, whose month is the same for all its hits in any zone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import polars as pl

from logkin.base.threads import both
from logkin.columns import derive
from logkin.columns.column import SITE, Rules
from logkin.columns.filters import Condition
from logkin.conduct.habits import Habits, fetches_of, merged_fetches
from logkin.conduct.sites import EvidenceTables, Site, site_of
from logkin.hits import Hits
from logkin.metrics.measure import Query, measure_each

MONTH = "_month_number"  # since the year 0
QUERIES = {
    "hosts": Query(
        ("_slot", "_host_site"),
        where=(Condition.of(pl.col("_host_site").is_not_null()), Condition.of(pl.col("_succeeded"))),
    ),
    "referrers": Query(("_slot", "_referrer_site", "_referrer_name", "_is_bare_address", "_first_kind")),
}
DOMAIN_COLUMNS = tuple(dict.fromkeys(name for query in QUERIES.values() for name in query.columns))


@dataclass(frozen=True)
class Sites:
    """The site in each month. Months with the same conclusions share one `Site`."""

    whole: Site  # by all the evidence, for a report's title
    distinct: Sequence[Site]
    of_month: Mapping[int, int]  # each month's place in `distinct`

    def added_to(self, rules: Rules) -> Rules:
        return replace(rules, sites=tuple(site.known for site in self.distinct))

    def on(self, day: date) -> Site:
        return self.distinct[self.of_month.get(day.year * 12 + day.month, 0)]

    def marked(self, hits: Hits, rules: Rules) -> Hits:
        """The hits with the column `SITE`."""
        if len(self.distinct) == 1:
            return derive(hits, [SITE], rules)
        months = derive(hits, ["day"], rules)["day"].map(_month_numbers)
        places = months.map(lambda numbers: numbers.replace_strict(self.of_month, default=0, return_dtype=pl.UInt16))
        return hits.with_columns({SITE: places.distinct()})

    @property
    def habits(self) -> Habits | None:
        """The habits of all months, with the column `SITE` in their table."""
        if not self.whole.habits:
            return None
        each = (site.habits.hosts for site in self.distinct if site.habits)
        hosts = pl.concat(one.with_columns(pl.lit(place, pl.UInt16).alias(SITE)) for place, one in enumerate(each))
        return replace(self.whole.habits, hosts=hosts)

    def judges_as(self, later: "Sites") -> bool:
        """Whether more evidence has left these months' conclusions as they were."""
        return all(
            self.distinct[place].conclusions == later.distinct[later.of_month.get(month, 0)].conclusions
            for month, place in self.of_month.items()
        )


@dataclass(frozen=True)
class Evidence:
    """What hits say about the site. That of several batches adds up, however they were cut."""

    tables: EvidenceTables

    def sites(self, rules: Rules) -> Sites:
        return History.of(self, rules).sites()


@dataclass(frozen=True)
class History:
    """Evidence by month. It remembers the site in each window of months."""

    by_month: EvidenceTables
    rules: Rules
    _found: dict[frozenset[int], Site] = field(default_factory=dict)

    @staticmethod
    def of(evidence: Evidence, rules: Rules) -> "History":
        return History(
            _summed({name: _by_month(table, rules) for name, table in evidence.tables.items()}, MONTH), rules
        )

    @property
    def months(self) -> frozenset[int]:
        return frozenset(month for table in self.by_month.values() for month in table[MONTH].unique())

    def sites(self) -> Sites:
        months = self.months
        windows = {month: months.intersection([month - 1, month, month + 1]) for month in sorted(months)}
        conclusions = {month: self._site_in(window).conclusions for month, window in windows.items()}
        distinct = {conclusions[month]: self._site_in(window) for month, window in windows.items()}
        places = {month: list(distinct).index(conclusions[month]) for month in windows}
        return Sites(self._site_in(months), list(distinct.values()) or [self._site_in(months)], places)

    def sites_with(self, more: Evidence) -> Sites:
        """The sites with a few months' evidence added. Over a long history, the `whole` site stays as it was."""
        new = History.of(more, self.rules)
        tables = {name: pl.concat([rows, new.by_month[name]], how="diagonal") for name, rows in self.by_month.items()}
        whole, months = self.sites().whole, new.months
        found = {window: site for window, site in self._found.items() if window.isdisjoint(months)}
        found |= {self.months | months: whole} if len(self.months) > 3 else {}
        return History(tables, self.rules, found).sites() if months else self.sites()

    def _site_in(self, window: frozenset[int]) -> Site:
        if window not in self._found:
            tables = {
                name: rows.filter(pl.col(MONTH).is_in(window)).drop(MONTH) for name, rows in self.by_month.items()
            }
            self._found[window] = site_of(_summed(tables), self.rules.sites[0])
        return self._found[window]


def evidence_of(hits: Hits, *, of_domains: bool, of_habits: bool) -> Evidence:
    """The hits need the `DOMAIN_COLUMNS` for `of_domains`, and the `HABIT_COLUMNS` for `of_habits`."""
    hits = hits.distinct(["_slot"]) if of_domains or of_habits else hits
    fetches, tables = both(
        lambda: {"fetches": fetches_of(hits)} if of_habits else {},
        lambda: measure_each(hits, QUERIES) if of_domains else {},
        len(hits),
    )
    return Evidence(fetches | tables)


def all_evidence(pieces: Sequence[Evidence]) -> Evidence:
    """The sum of some evidence, with the tables that the first piece has."""
    if len(pieces) == 1:
        return pieces[0]
    tables = {name: pl.concat(piece.tables[name] for piece in pieces) for name in pieces[0].tables}
    return Evidence(_summed(tables, "_slot"))


def _summed(tables: EvidenceTables, *keys: str) -> EvidenceTables:
    """Each table with one row for each value of these keys and of its own."""
    return {
        name: merged_fetches(rows, *keys) if name == "fetches" else rows.group_by(pl.exclude("requests")).sum()
        for name, rows in tables.items()
    }


def _by_month(table: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    days = derive(Hits.of(table.select(_minute="_slot")), ["day"], rules)["day"]
    return table.drop("_slot").with_columns(days.map(_month_numbers).series().alias(MONTH))


def _month_numbers(days: pl.Series) -> pl.Series:
    return days.dt.year() * 12 + days.dt.month()
