"""When an agent's browser came out, and whether any browser spells itself that way."""

import numpy as np
import polars as pl

from logkin.columns.column import Column, Rules, first_match

# A pattern for the major version, and the years in which some versions came out. The first pattern that matches counts.
# Other versions lie on the lines between these, and later ones follow at the last pace.
CALENDARS = {
    r"(?:Chrome|CriOS)/([0-9]{1,3})": {1: 2008.9, 10: 2011.2, 30: 2013.8, 70: 2018.8, 94: 2021.7, 140: 2025.7},
    r"(?:Firefox|FxiOS)/([0-9]{1,3})": {1: 2004.9, 4: 2011.2, 22: 2013.5, 72: 2020.0, 100: 2022.3, 140: 2025.5},
    r"Trident/([0-9])": {4: 2009.2, 5: 2011.2, 6: 2012.8, 7: 2013.8},
    r"MSIE ([0-9]{1,2})": {4: 1997.7, 6: 2001.6, 7: 2006.8, 8: 2009.2, 10: 2012.8},
    r"^Opera/9\.80 \((?:Windows|X11|Macintosh)[ -~]*Version/([0-9]{1,2})": {10: 2009.7, 12: 2012.5},
    r"Version/([0-9]{1,2})[0-9.]* (?:Mobile[/0-9A-Z]* )?Safari": {
        3: 2007.5,
        6: 2012.6,
        7: 2013.8,
        18: 2024.7,
        26: 2025.7,
        27: 2026.7,
    },
}
LAST_VERSION = 1000
ENGINES = {"Blink": "Chrome/", "Gecko": "Firefox/", "WebKit": "Safari/"}
SYSTEMS = {"Android": "Android", "iOS": "like Mac OS X", "macOS": "Macintosh", "Windows": "Windows"}
MALFORMED = (
    r" Chrome/[0-9]+(?:\.[0-9]+){0,2}(?: |$)"  # Chrome's version has four parts
    r"|Safari/537\.3(?: |$)|AppleWebkit/|KHTML, live Gecko"
)


def _month(versions: pl.Series, calendar: dict[int, float]) -> pl.Series:
    (before, year_before), (last, year) = list(calendar.items())[-2:]
    calendar = {**calendar, LAST_VERSION: year + (LAST_VERSION - last) * (year - year_before) / (last - before)}
    months = np.interp(np.arange(LAST_VERSION), list(calendar), list(calendar.values())) * 12
    return pl.Series(months.astype(np.int32)).gather(versions.cast(pl.UInt32))


def _release(hits: pl.DataFrame, _: Rules) -> pl.Series:
    agents = hits["user_agent"]
    months = agents.clear(len(agents)).cast(pl.Int32)
    for pattern, calendar in CALENDARS.items():
        if len(rows := (months.is_null() & ~hits["_agent_is_bot"]).arg_true()):
            months = months.scatter(rows, _month(agents.gather(rows).str.extract(pattern), calendar))
    return months


def _make(*_: object) -> pl.Expr:
    agent = pl.col("user_agent")
    return pl.concat_str(first_match(agent, ENGINES), first_match(agent, SYSTEMS), separator=" ", ignore_nulls=True)


COLUMNS = (
    Column("_make", pl.String, "", ("user_agent",), _make),  # its engine and system
    Column("_release", pl.Int32, "", ("user_agent", "_agent_is_bot"), _release),  # in months since the year 0
    Column("_is_malformed", pl.Boolean, "", ("user_agent",), lambda *_: pl.col("user_agent").str.contains(MALFORMED)),
)
