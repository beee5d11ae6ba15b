"""--period: a day, week, month or year of the calendar, by its name."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from logkin.base.errors import UsageError
from logkin.times.moments import Span

DAY, WEEK, MONTH, YEAR = (Span(1, unit) for unit in ("d", "w", "mo", "y"))
# The names that count from today: each one's length, and how many of those it lies back.
RELATIVE = {
    "today": (DAY, 0),
    "yesterday": (DAY, 1),
    "this-week": (WEEK, 0),
    "last-week": (WEEK, 1),
    "this-month": (MONTH, 0),
    "last-month": (MONTH, 1),
}


@dataclass(frozen=True)
class CalendarPeriod:
    first: date
    length: Span

    @staticmethod
    def parse(text: str, today: date) -> "CalendarPeriod":
        name = str(text).strip().lower()
        if name in RELATIVE:
            length, back = RELATIVE[name]
            start: date = pl.Series([today]).dt.truncate(str(length)).item()  # a week starts on Monday
            return CalendarPeriod(_later(start, Span(-back, length.unit)), length)
        with suppress(ValueError):
            if found := re.fullmatch(r"([12]\d{3})(?:-(\d\d?)|-?w(\d\d?))?", name, re.ASCII):
                year, month, week = found.groups()
                if week:
                    return CalendarPeriod(date.fromisocalendar(int(year), int(week), 1), WEEK)
                return CalendarPeriod(date(int(year), int(month or 1), 1), MONTH if month else YEAR)
        raise UsageError(
            f"--period cannot read '{text}'. Use {', '.join(RELATIVE)}, 2026-03, 2026-W11 or 2026. "
            "For other days, use --since and --until."
        )

    @property
    def last(self) -> date:
        return _later(self.first, self.length) - timedelta(days=1)


def _later(day: date, span: Span) -> date:
    later: date = pl.Series([day]).dt.offset_by(str(span)).item()
    return later
