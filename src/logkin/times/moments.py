"""The times that users type."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from logkin.base.errors import UsageError
from logkin.times.zones import DAY, Zone, microseconds

SPAN = r"(\d{1,12})(mo|[smhdwy])"
OF_TODAY = r"(today|yesterday)?[ T]?(?:(\d\d?):(\d\d)(?::(\d\d))?)?"
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "mo": 31 * 86400, "y": 366 * 86400}
EARLIEST = datetime(4, 1, 1, tzinfo=UTC)
LONGEST = 2000 * SECONDS["y"]


@dataclass(frozen=True)
class Span:
    """Such as 15m or 7d. Days and longer units are the calendar's, and a day that a month lacks becomes its last."""

    number: int
    unit: str

    @staticmethod
    def parse(text: str) -> "Span | None":
        found = re.fullmatch(SPAN, text.strip())
        return Span(int(found[1]), found[2]) if found and int(found[1]) * SECONDS[found[2]] < LONGEST else None

    @staticmethod
    def of_option(text: str, option: str, examples: str) -> "Span":
        """The span that an option gives, which must not be empty."""
        span = Span.parse(str(text))
        if not (span and span.number):
            raise UsageError(f"{option} cannot read '{text}'. Use a span such as {examples}.")
        return span

    def __str__(self) -> str:
        return f"{self.number}{self.unit}"

    @property
    def back(self) -> "Span":
        return Span(-self.number, self.unit)

    @property
    def seconds(self) -> int:
        """The span's greatest length in seconds."""
        return self.number * SECONDS[self.unit]

    def after(self, instant: pl.Expr, zone: Zone) -> pl.Expr:
        if self.unit in ("s", "m", "h"):
            return instant + timedelta(seconds=self.seconds)
        return zone.instant(zone.clock(instant).dt.offset_by(str(self)))

    def before(self, moment: datetime, zone: Zone) -> datetime:
        earlier: datetime = pl.select(pl.max_horizontal(self.back.after(pl.lit(moment), zone), EARLIEST)).item()
        return earlier


def typed_time(
    typed: str | date, option: str, zone: Zone, *, whole_day: bool = False, clock_day: date | None = None
) -> datetime:
    """A date, a time, a time of today or yesterday, or a span back from now.

    With `whole_day`, a day without a time means that day's end. A time without an offset is one of the zone's clocks.
    One without a day is on `clock_day`, or else today.
    """
    text, now = str(typed).strip(), datetime.now(UTC)
    if span := Span.parse(text):
        return span.before(now, Zone())
    with suppress(ValueError, OverflowError):
        if text and (near := re.fullmatch(OF_TODAY, text.lower())):
            today = zone.shown(now).date()
            day = {"today": today, "yesterday": today - timedelta(days=1), None: clock_day or today}[near[1]]
            moment = datetime.combine(day, time(int(near[2] or 0), int(near[3] or 0), int(near[4] or 0)))
            is_day = not near[2]
        else:
            moment, is_day = datetime.fromisoformat(text), bool(re.fullmatch(r"\d{4}-?\d\d-?\d\d", text))
        moment += timedelta(days=1 if whole_day and is_day else 0)
        # Far from any log's times, but not so far that an offset would take it out of the calendar.
        return moment if 1 < moment.year < 9999 else moment.replace(year=4 if moment.year == 1 else 9996)
    raise UsageError(
        f"{option} cannot read '{text}'. Use 2026-03-31, '2026-03-31 14:00', 14:00, today, yesterday, "
        "or a span such as 12h, 7d or 6mo."
    )


def present() -> tuple[int, int]:
    """The times that count as now, in microseconds: the last week, and a day more for a wrong zone or a fast clock."""
    now = microseconds(datetime.now(UTC))
    return now - 7 * DAY, now + DAY


def is_from_now(typed: str | date | None) -> bool:
    """Whether a typed time moves with the clock on the wall."""
    return bool(typed and re.fullmatch(f"{SPAN}|{OF_TODAY}", str(typed).strip().lower()))
