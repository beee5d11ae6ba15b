"""The ways in which logs spell a time."""

import re
from collections.abc import Sequence

WORD = r"[^\W\d_]{3,9}\.?"  # a month's or a weekday's name
DATES = {
    "%Y-%m-%d": r"\d{4}-\d\d-\d\d",
    "%Y/%m/%d": r"\d{4}/\d\d/\d\d",
    "%Y.%m.%d": r"\d{4}\.\d\d\.\d\d",
    "%d/%b/%Y": rf"\d\d?/{WORD}/\d{{4}}",
    "%d-%b-%Y": rf"\d\d?-{WORD}-\d{{4}}",
    "%d %b %Y": rf"\d\d? {WORD} \d{{4}}",
    "%b %d, %Y": r"[A-Z][a-z]{2} \d\d?, \d{4}",
    "%b %d %Y": r"[A-Z][a-z]{2} \d\d? \d{4}",
    "%d.%m.%Y": r"\d\d?\.\d\d?\.\d{4}",
    # These two may also have the month first.
    "%d/%m/%Y": r"\d\d?/\d\d?/\d{4}",
    "%d-%m-%Y": r"\d\d-\d\d-\d{4}",
}
WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
DATE = "|".join(DATES.values())
CLOCK = r"\d\d?:\d\d:\d\d(?:\.\d+|,\d{3}(?![,.\w]))?(?: [AP]M)?"
ZONE = r"Z|[+-][01]\d:?[0-5]\d\b| [+-][01]\d:?[0-5]\d\b| UTC| GMT"
C_TIME = rf"{WEEKDAY} [A-Z][a-z]{{2}} [ \d]?\d \d\d:\d\d:\d\d(?:\.\d+)? \d{{4}}"
MINUTE = r"\d\d?:\d\d(?![:\d])(?: [AP]M)?"  # a spreadsheet may save a time without its seconds
TIME = rf"(?:{WEEKDAY},? )?(?:{DATE})(?: - |, |[T :_])(?:{CLOCK}|{MINUTE})(?:{ZONE})?|{C_TIME}"
EPOCH = r"[12]\d{9}(?:\.\d+|\d{3}|\d{6}|\d{9})?"  # from 2001 on
# What `read_times` reads without being told.
USUAL_DATE = rf"\d{{4}}-\d\d-\d\d[T ]|\d{{4}}/\d\d/\d\d |\d\d/{WORD}/\d{{4}}:"
USUAL = rf"(?:{USUAL_DATE})\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-][\d:]+)?|{EPOCH}"
PARTS = rf"({WEEKDAY},? )?({DATE})?( - |, |[T :_])??({CLOCK}|{MINUTE})?({ZONE})?"


def spellings(times: Sequence[str]) -> list[str]:
    """The strftime layouts that fit these times. There are two if the day and the month could change places."""
    first = times[0]
    if re.fullmatch(C_TIME, first):
        return [f"%a %b %e %H:%M:%S{'%.f' if '.' in first else ''} %Y"]
    if not (parts := re.fullmatch(PARTS, first)):
        return []
    weekday, date, between, clock, zone = (part or "" for part in parts.groups())
    start = re.sub(WEEKDAY, "%a", weekday)
    end = between + _clock(clock) + re.sub(r"[+-].*|^Z", "%z", re.sub("UTC|GMT", "%Z", zone))
    return [start + one + end for one in _dates(date, times)]


def _clock(clock: str) -> str:
    if not clock:
        return ""
    fraction = ",%f" if "," in clock else "%.f"
    seconds = f":%S{fraction}" if clock.count(":") == 2 else ""
    return f"%I:%M{seconds} %p" if clock.endswith("M") else f"%H:%M{seconds}"


def _dates(date: str, times: Sequence[str]) -> list[str]:
    spelling = next((one for one, pattern in DATES.items() if re.fullmatch(pattern, date)), "")
    if spelling not in ("%d/%m/%Y", "%d-%m-%Y"):
        return [spelling]
    numbers = [(int(found[1]), int(found[2])) for time in times if (found := re.search(r"(\d+)[/-](\d+)", time))]
    month_first = f"%m{spelling[2]}%d{spelling[5:]}"
    return [one for one, place in ((spelling, 1), (month_first, 0)) if all(pair[place] <= 12 for pair in numbers)]
