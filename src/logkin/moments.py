"""The times that users type."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, timedelta

from logkin.errors import UsageError

SPANS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
MONTHS = {"mo": 1, "y": 12}


def typed_time(typed: str | date, option: str, *, whole_day: bool = False) -> datetime:
    """A date, a time or a span back from now. With `whole_day`, a bare date means that day's end."""
    text = str(typed).strip()
    try:
        if span := re.fullmatch(r"(\d+)(mo|[smhdwy])", text):
            return span_before(datetime.now(UTC), int(span[1]), span[2])
        moment = datetime.fromisoformat(text)
        if whole_day and re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            moment += timedelta(days=1)
        # Far from any log's times, but not so far that an offset would take it out of the calendar.
        return moment if 1 < moment.year < 9999 else moment.replace(year=4 if moment.year == 1 else 9996)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{option} cannot read '{text}'. Use 2026-03-31, '2026-03-31 14:00', or a span such as 12h, 7d or 6mo."
        ) from None


def span_before(moment: datetime, number: int, unit: str) -> datetime:
    """Months and years are the calendar's. A day that the month lacks becomes its last."""
    if unit in SPANS:
        return moment - timedelta(**{SPANS[unit]: number})
    year, month = divmod(moment.year * 12 + moment.month - 1 - number * MONTHS[unit], 12)
    first = moment.replace(year=year, month=month + 1, day=1)
    return first.replace(day=min(moment.day, monthrange(first.year, first.month)[1]))
