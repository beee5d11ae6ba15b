"""Which goals the requests and the visits of a partition complete."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import polars as pl

from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.columns.goals import Goal
from logkin.columns.visit import OF_GOALS
from logkin.hits import Coded, Hits
from logkin.hits.arrays import numbered, rows_where
from logkin.kernels.declare import Codes

GOAL_MARKS = (*OF_GOALS, "_converted")
FOR_GOALS = ("_visit", "_in_visit", "is_bot")  # what hits need, beside the columns of the goals' steps


@dataclass(frozen=True)
class Completions:
    names: Sequence[str]
    of_hits: npt.NDArray[np.uint8]  # the place of each hit's goal among the names, plus 1. 0 for none
    of_visits: Coded  # `visit_goals` for each code of `_visit`

    @staticmethod
    def of(goals: Sequence[Goal], hits: Hits, rules: Rules) -> "Completions":
        names = list(dict.fromkeys(goal.name for goal in goals))
        hits = derive(hits, [name for goal in goals for name in goal.step.columns], rules)
        is_person, in_visit, visits = ~hits["is_bot"].flags(), hits["_in_visit"].flags(), hits["_visit"]
        numbers, bits = np.zeros(len(hits), np.uint8), np.zeros(len(visits.values), np.int64)
        for goal in reversed(goals):  # so that a hit keeps the number of its first goal
            number, rows = names.index(goal.name) + 1, rows_where(goal.step.flags(hits, rules.zone) & is_person)
            numbers[rows] = number
            bits[visits.places[rows[in_visit[rows]]]] |= 1 << number

        def as_text(values: pl.Series) -> pl.Series:
            each = (pl.when(pl.lit(values) & (2 << place) > 0).then(pl.lit(name)) for place, name in enumerate(names))
            return pl.select(pl.concat_str(each, separator=",", ignore_nulls=True).replace("", None)).to_series()

        return Completions(names, numbers, Coded(pl.Series(bits)).distinct().map(as_text))

    def marks(self, wanted: Collection[str], visits: Coded, rows: slice | Codes = slice(None)) -> dict[str, Coded]:
        """The wanted `GOAL_MARKS` for some rows, whose `_visit` is given."""
        marks = {}
        if "goal" in wanted:
            marks["goal"] = Coded(pl.Series([None, *self.names]), self.of_hits[rows].astype(np.uint32), True)
        if "visit_goals" in wanted:
            marks["visit_goals"] = self.of_visits.take(visits.places)
        if "_converted" in wanted:
            marks["_converted"] = Coded(self.of_visits.map(pl.Series.is_not_null).series()).take(visits.places)
        return marks


def once_for_each_goal(hits: Hits) -> Hits:
    """Each hit once for each of its `visit_goals`, with that goal as its `goal`."""
    of_visits = hits["visit_goals"].distinct()
    lists = of_visits.values.str.split(",")
    names = lists.explode().drop_nulls().unique()
    rows = [rows_where(Coded(lists.list.contains(name), of_visits.codes).flags()) for name in names]
    if not rows:
        return hits.take(numbered(0)).with_columns({"goal": Coded.absent(0)})
    codes = np.repeat(numbered(len(names)), [*map(len, rows)])
    return hits.take(np.concatenate(rows)).with_columns({"goal": Coded(names, codes, is_distinct=True)})


def with_rates_among(visits: pl.DataFrame, by_goal: pl.DataFrame) -> pl.DataFrame:
    """A table by goal with its `conversion_rate`. `visits` has that metric by the table's other keys."""
    whole, keys = visits.rename({"visits": "_visits"}), visits.drop("visits").columns
    rows = by_goal.join(whole, keys or None, "left" if keys else "cross", nulls_equal=True, maintain_order="left")
    return rows.with_columns(conversion_rate=pl.col("conversions") / pl.col("_visits").replace(0, None)).drop("_visits")
