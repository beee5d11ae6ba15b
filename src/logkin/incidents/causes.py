"""A short condition that accounts for a change.

As in Adtributor, a value is judged by how much of the change it has and by how unlike its usual self it is. A narrow
beam then adds columns.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from logkin.base.notices import CONTROL_CHARACTER, inert
from logkin.hits import Hits
from logkin.hits.arrays import Flags, gather_flags, numbered, rows_where
from logkin.incidents.timeline import Floats
from logkin.kernels.declare import Codes

SECTION = "_section"  # a path's first folder
# What each column costs. Of conditions that choose the same requests, the cheapest tells a reader most.
COSTS = {
    "ip": 0.0,
    "bot": 0.03,
    "source": 0.035,
    "path": 0.04,
    "referrer_domain": 0.045,
    "route": 0.05,
    "network": 0.05,
    "user_agent": 0.055,
    "host": 0.055,
    SECTION: 0.06,
    "country": 0.07,
    "method": 0.12,
    "status": 0.12,
}
FURTHER_VALUE, FURTHER_COLUMN, NULL = 0.02, 0.04, 0.15
MOST_VALUES, MOST_COLUMNS, BEAM = 5, 3, 3
LONGEST_VALUE = 2000
ENOUGH, GOOD = 0.5, 0.9  # of the change: for a cause to stand out, and to look no further


@dataclass(frozen=True)
class Term:
    column: str
    values: tuple[str | float | None, ...]

    def __str__(self) -> str:
        literals = [str(one) if isinstance(one, int | float) else _quoted(str(one)) for one in self.values]
        if self.values == (None,):
            return f"{self.column} IS NULL"
        if any(inert(str(one)) != str(one) for one in self.values):  # no terminal or shell may get such characters
            choices = "|".join(re.sub(CONTROL_CHARACTER, _in_hex, pl.escape_regex(str(one))) for one in self.values)
            column, end = ("path", "") if self.column == SECTION else (self.column, "$")
            return f"{column} ~ {_quoted(f'^(?:{choices}){end}')}"
        if self.column == SECTION:
            return f"STARTS_WITH(path, {literals[0]})"
        return f"{self.column} IN ({', '.join(literals)})" if literals[1:] else f"{self.column} = {literals[0]}"

    def flags(self, hits: Hits) -> Flags:
        return hits[self.column].map(lambda values: values.is_in(self.values, nulls_equal=True)).flags()


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _in_hex(character: re.Match[str]) -> str:
    return f"\\x{{{ord(character[0]):x}}}"


@dataclass(frozen=True)
class Cause:
    terms: tuple[Term, ...]
    share: float  # of the change

    def __str__(self) -> str:
        return " AND ".join(map(str, self.terms))


@dataclass(frozen=True)
class Contrast:
    """The hits of a change and those of calm times like it, with three weights for each."""

    hits: Hits  # with each value once in its dictionary
    change: Floats  # its part in the change: negative for a calm hit in a surge. They sum to 1
    usual: Floats  # its part in the usual traffic. They sum to 1
    chosen: Floats  # what a condition that takes it must answer for, in the unit of `change`
    strictness: float  # how much it counts against a condition that it also takes requests that are as usual
    own_domains: Collection[str]  # they refer all who read on, whatever brought them

    def share(self, terms: Sequence[Term]) -> float:
        return float(self.change[self.rows(terms)].sum())

    def rows(self, terms: Sequence[Term]) -> Codes:
        return rows_where(
            np.logical_and.reduce([np.ones(len(self.hits), np.bool_), *(one.flags(self.hits) for one in terms)])
        )


@dataclass(frozen=True)
class _Candidate:
    terms: tuple[Term, ...]
    rows: Codes
    cost: float
    reach: float = 0  # the share of the change that it has, beyond what its usual size would give it
    score: float = 0

    @property
    def stands_out(self) -> bool:
        """Where there are few clients, some handful of values has half of any change."""
        return self.reach >= ENOUGH + 0.08 * sum(len(term.values) - 1 for term in self.terms)


def cause_of(contrast: Contrast, costs: Mapping[str, float], most_columns: int = MOST_COLUMNS) -> Cause | None:
    """A condition on the columns in `costs` that accounts for a change. None if the change is broad."""
    contrast = replace(contrast, hits=contrast.hits.trimmed())
    beam, found = [_Candidate((), numbered(len(contrast.hits)), 0)], list[_Candidate]()
    for _ in range(most_columns):
        level = [one for parent in beam for one in _narrower(contrast, parent, costs)]
        found += [one for one in level if one.stands_out]
        if any(one.score >= GOOD for one in found):
            break
        # One that has all of the change may need another column to be rid of the rest.
        beam = sorted(level, key=lambda one: -one.score)[:BEAM]
        beam += [
            one
            for one in sorted(level, key=lambda one: one.cost - one.reach)[:BEAM]
            if one.terms not in [b.terms for b in beam]
        ]
    if not found:
        return None
    best = max(found, key=lambda one: one.score)
    return Cause(best.terms, min(float(contrast.change[best.rows].sum()), 1))


def with_statuses(contrast: Contrast, cause: Cause | None) -> Cause | None:
    """The cause of more errors, with their statuses unless it takes little else."""
    terms = cause.terms if cause else ()
    rows, status = contrast.rows(terms), contrast.hits["status"]
    if cause and contrast.change[rows].sum() >= GOOD * contrast.chosen[rows].sum():
        return cause
    parts = np.bincount(status.places[rows], contrast.change[rows], len(status.values)).astype(np.float64)
    order = _largest(parts, status.values, MOST_VALUES)
    needed = order[: int(np.searchsorted(parts[order].cumsum(), 0.95 * parts.sum())) + 1]
    terms = (*terms, Term("status", tuple(sorted(status.values.gather(needed)))))
    return Cause(terms, min(contrast.share(terms), 1)) if len(needed) else cause


def _narrower(contrast: Contrast, parent: _Candidate, costs: Mapping[str, float]) -> Iterator[_Candidate]:
    """For each further column, the parent with the best few of its values."""
    weights = [one[parent.rows] for one in (contrast.change, contrast.usual, contrast.chosen)]
    for name, cost in costs.items():
        if any(term.column == name for term in parent.terms):
            continue
        column = contrast.hits[name]
        codes = column.places[parent.rows]
        sums = np.array([np.bincount(codes, one, len(column.values)) for one in weights])
        base = replace(parent, cost=parent.cost + (FURTHER_COLUMN + cost / 4 if parent.terms else cost))
        best, places = None, list[int]()
        for place in _largest(sums[0], column.values, MOST_VALUES + 2):
            values = tuple(column.values[one] for one in (*places, place))
            is_own = name == "referrer_domain" and values[-1] in contrast.own_domains
            if is_own or not _can_be_said(name, values) or (places and _is_bystander(name, *sums[:2, place])):
                continue
            tried = _scored(contrast, base, Term(name, values), sums[:, [*places, place]].sum(axis=1))
            if not best or tried.score > best.score:
                best, places = tried, [*places, place]
        if best and best.reach >= ENOUGH / 2:
            is_taken = np.isin(np.arange(len(column.values)), places)
            yield replace(best, rows=parent.rows[gather_flags(is_taken, codes)])


def _largest(parts: Floats, values: pl.Series, count: int) -> list[int]:
    """The places of the values with a fair part in the change, the largest first. Ties go by value."""
    places = np.flatnonzero(parts >= 0.03)
    found = pl.DataFrame({"part": -parts[places].round(9), "value": values.gather(places), "place": places})
    return found.sort("part", "value")["place"].head(count).to_list()


def _is_bystander(name: str, change: float, usual: float) -> bool:
    """Whether a further value has too little of the change to be named. Someone may block a named address."""
    return change < max(0.1 if name == "ip" else 0.04, 1.5 * usual)


def _can_be_said(name: str, values: Sequence[str | int | None]) -> bool:
    if None in values:
        return len(values) == 1 and name in ("user_agent", "referrer_domain", "path")
    is_range = name == "ip" and any("/" in str(one) for one in values)
    is_short = all(len(str(one)) <= LONGEST_VALUE for one in values)
    return is_short and not is_range and len(values) <= (1 if name == SECTION else MOST_VALUES)


def _scored(contrast: Contrast, parent: _Candidate, term: Term, sums: Floats) -> _Candidate:
    change, usual, chosen = sums
    reach = min((change - usual) / (1 - usual), 1) if usual < 0.9 else 0
    cost = parent.cost + FURTHER_VALUE * (len(term.values) - 1) + (NULL if None in term.values else 0)
    purity = min(max(change, 0) / max(chosen, 1e-9), 1) ** contrast.strictness
    return _Candidate((*parent.terms, term), parent.rows, cost, reach, round(reach * purity * (1 - cost), 9))
