"""What a page asks to see: a period, and values to keep or to exclude. These are typed, and never SQL."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import polars as pl

from logkin.base.errors import UsageError, check_names
from logkin.columns import column
from logkin.columns.privacy import ENCODED
from logkin.columns.request import one_spelling
from logkin.hits import Hits
from logkin.hits.arrays import Flags
from logkin.incidents.causes import Term
from logkin.times.moments import typed_time
from logkin.times.zones import Zone

Parameters = Sequence[tuple[str, str]]

MOST_FILTERS = 100
TRUTHS = {"true": True, "false": False}


@dataclass(frozen=True)
class ValueFilter:
    column: str
    values: tuple[Any, ...]  # None stands for no value, and for an empty one
    is_kept: bool

    def matches(self, values: pl.Series) -> pl.Series:
        """Which values are among its own. A path is so in any spelling, and a visit's goals are if one of them is."""
        known = pl.Series([one for one in self.values if one is not None], dtype=values.dtype)
        if self.column in ENCODED:
            values, known = one_spelling(values), one_spelling(known)
        if self.column == "visit_goals":
            return values.str.contains(self._any_goal()).fill_null(None in self.values)
        is_among = values.is_in(known.implode()).fill_null(None in self.values)
        return is_among | values.eq_missing("") if None in self.values and values.dtype == pl.String else is_among

    def flags(self, hits: Hits) -> Flags:
        return hits[self.column].map(lambda values: self.matches(values) == self.is_kept).flags()

    def _any_goal(self) -> str:
        return f"(^|,)({'|'.join(pl.escape_regex(one) for one in self.values if one)})(,|$)"

    def condition(self, zone: Zone) -> str:
        """The choice as a condition for --where."""
        values = [_literal(one, zone) for one in self.values if one is not None]
        if None in self.values and column(self.column).dtype == pl.String and not column(self.column).values:
            values.append("")
        name = self.column if self.column.isidentifier() else '"' + self.column.replace('"', '""') + '"'
        terms = [str(Term(name, tuple(values)))] if values else []
        if terms and name == "visit_goals":
            terms = ["visit_goals ~ '" + self._any_goal().replace("'", "''") + "'"]
        terms += [f"{name} IS NULL"] if None in self.values else []
        either = f"({' OR '.join(terms)})" if terms[1:] else terms[0]
        return either if self.is_kept else f"NOT COALESCE({either}, FALSE)"


@dataclass(frozen=True)
class View:
    since: datetime | None = None
    until: datetime | None = None
    choices: tuple[ValueFilter, ...] = ()

    @staticmethod
    def parse(parameters: Parameters, known: Collection[str], zone: Zone) -> tuple["View", dict[str, str]]:
        """The view, and the other parameters. Several values for one column are alternatives."""
        if len(parameters) > MOST_FILTERS:
            raise UsageError(f"a request takes at most {MOST_FILTERS} filters.")
        values, others = defaultdict[tuple[str, bool], list[Any]](list), dict[str, str]()
        for name, text in parameters:
            verb, dot, key = name.partition(".")
            if dot and verb in ("is", "not"):
                check_names("column", [key], known)
                values[key, verb == "is"].append(_value(key, text, zone))
            else:
                others[name] = text
        since, until = (
            zone.moment(typed_time(text, name, zone, whole_day=name == "until"))
            if (text := others.pop(name, ""))
            else None
            for name in ("since", "until")
        )
        choices = (ValueFilter(key, tuple(dict.fromkeys(some)), is_kept) for (key, is_kept), some in values.items())
        return View(since, until, tuple(choices)), others

    @property
    def columns(self) -> list[str]:
        return [choice.column for choice in self.choices]


def _value(name: str, text: str, zone: Zone) -> Any:
    dtype = column(name).dtype
    if not text:
        return None
    if column(name).values:
        check_names(name, [text], column(name).values)
    try:
        if dtype == pl.Boolean:
            return TRUTHS[text.lower()]
        if dtype == pl.Date:
            return date.fromisoformat(text)
        if dtype == pl.Datetime:
            return zone.moment(datetime.fromisoformat(text))
        if not dtype.is_numeric():
            return text
        number = pl.Series([text]).cast(dtype)
        if number.is_finite().all():
            return number.item()
    except (KeyError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass
    raise UsageError(f"the column {name} has no such value as '{text[:80]}'.")


def _literal(value: Any, zone: Zone) -> Any:
    return zone.stamp(value) if isinstance(value, datetime) else str(value) if isinstance(value, date) else value
