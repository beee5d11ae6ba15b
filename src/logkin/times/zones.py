"""The one time zone of a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from logkin.base.errors import UsageError, check_names

INSTANT = pl.Datetime("us", "UTC")
MINUTE, HOUR, DAY = 60_000_000, 3_600_000_000, 86_400_000_000  # in microseconds, as an `INSTANT` is held
# The offsets in use that are no whole hours, each with a zone that has it. Polars takes no such offset as a label.
NAMED_OFFSETS = {
    "-09:30": "Pacific/Marquesas",
    "-03:30": "America/St_Johns",
    "-02:30": "America/St_Johns",
    "+03:30": "Asia/Tehran",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+08:45": "Australia/Eucla",
    "+09:30": "Australia/Darwin",
    "+10:30": "Australia/Adelaide",
    "+12:45": "Pacific/Chatham",
    "+13:45": "Pacific/Chatham",
}


def microseconds(moment: datetime) -> int:
    """A moment in microseconds since 1970, as an `INSTANT` is held."""
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


@dataclass(frozen=True)
class Zone:
    """A named zone, or an offset in minutes. Polars has no zone for offsets such as +05:30, so we shift those."""

    iana: str | None = None
    minutes: int = 0
    changes: tuple[tuple[int, int], ...] = ()  # of a log's own clock: each instant, and the minutes from then on

    @staticmethod
    def parse(text: str | tzinfo) -> "Zone":
        text = str(text).strip()
        if text.upper() in ("UTC", "GMT", "Z"):
            return Zone()
        if match := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", text):
            return Zone(minutes=int(match[1] + "1") * (int(match[2]) * 60 + int(match[3] or 0)))
        try:
            pl.Series([0], dtype=INSTANT).dt.convert_time_zone(ZoneInfo(text).key)
        except (KeyError, ValueError, OSError, pl.exceptions.PolarsError):
            from difflib import get_close_matches

            if close := get_close_matches(text.title(), available_timezones() - {text}, n=1):
                check_names("time zone", [text], close)
            raise UsageError(f"unknown time zone '{text}'. Use a name like Europe/Paris, or +05:30.") from None
        return Zone(iana=text)

    @property
    def name(self) -> str:
        if self.changes:
            return " and ".join(Zone(minutes=minutes).offset for minutes in self._offsets)
        return self.iana or (self.offset if self.minutes else "UTC")

    @property
    def _offsets(self) -> list[int]:
        return list(dict.fromkeys([self.minutes, *(minutes for _, minutes in self.changes)]))

    @property
    def offset(self) -> str:
        return f"{'-' if self.minutes < 0 else '+'}{abs(self.minutes) // 60:02}:{abs(self.minutes) % 60:02}"

    def clock(self, instant: pl.Expr) -> pl.Expr:
        """What a clock on the wall shows at an instant."""
        if self.iana:
            return instant.dt.convert_time_zone(self.iana).dt.replace_time_zone(None)
        return instant.dt.convert_time_zone("UTC").dt.replace_time_zone(None) + self._shift(instant, self.changes)

    def _shift(self, time: pl.Expr, changes: Sequence[tuple[int, int]]) -> pl.Expr:
        """The offset at each time, as a duration. `changes` says from which times on it is another."""
        shift = pl.lit(timedelta(minutes=self.minutes))
        for start, minutes in changes:
            shift = pl.when(time.dt.epoch("us") >= start).then(timedelta(minutes=minutes)).otherwise(shift)
        return shift

    def instant(self, clock: pl.Expr, repeated: Literal["earliest", "latest"] = "earliest") -> pl.Expr:
        """The reverse of `clock`. A skipped time keeps the old offset."""
        if not self.iana:
            changes, old = [], self.minutes
            for start, new in self.changes:
                changes.append((start + (max(old, new) if repeated == "earliest" else new) * MINUTE, new))
                old = new
            return (clock - self._shift(clock, changes)).cast(INSTANT)
        hour = timedelta(hours=1)
        exact, before = (
            one.dt.replace_time_zone(self.iana, ambiguous=repeated, non_existent="null").dt.convert_time_zone("UTC")
            for one in (clock, clock - hour)
        )
        return exact.fill_null(before + hour)

    def attach(self, instant: pl.Expr) -> pl.Expr:
        """Label an instant with this zone. For an offset, the label is a named zone that has it, or UTC."""
        hours, rest = divmod(self.minutes, 60)
        whole_hours = f"Etc/GMT{-hours:+}" if hours and not rest and -12 <= hours <= 14 else "UTC"
        return instant.dt.convert_time_zone(self.iana or NAMED_OFFSETS.get(self.offset, whole_hours))

    def by_offset(self, instant: pl.Expr) -> "list[tuple[Zone, pl.Expr]]":
        """Each offset that a log's clock changes between, as a zone, with whether it holds at an instant."""
        shift = self._shift(instant, self.changes)
        return [(Zone(minutes=minutes), shift == timedelta(minutes=minutes)) for minutes in self._offsets]

    def text(self, instant: pl.Expr, layout: str | None = None) -> pl.Expr:
        """An instant as text: ISO 8601 with the offset, or a strftime layout."""
        layout = layout or "%Y-%m-%dT%H:%M:%S%.f%:z"
        if self.iana:
            return instant.dt.convert_time_zone(self.iana).dt.strftime(layout)
        if self.changes:
            fixed = self.by_offset(instant)
            return pl.coalesce(zone.text(pl.when(holds).then(instant), layout) for zone, holds in fixed)
        own = {"%:z": self.offset, "%z": self.offset.replace(":", ""), "%Z": self.name}
        own["%+"] = "%Y-%m-%dT%H:%M:%S%.f" + self.offset
        # A shifted clock would give the wrong epoch seconds, so they are written apart.
        pieces = [""]
        for token in re.findall("%:?.|[^%]+|%", layout):
            pieces[-1:] = [pieces[-1], ""] if token == "%s" else [pieces[-1] + own.get(token, token)]
        parts = [self.clock(instant).dt.strftime(piece) if piece else pl.lit("") for piece in pieces]
        seconds = instant.dt.epoch("s").cast(pl.String)
        return pl.concat_str([one for part in parts for one in (seconds, part)][1:]) if parts[1:] else parts[0]

    def shown(self, moment: datetime) -> datetime:
        """`clock` for one instant."""
        shown: datetime = pl.select(self.clock(pl.lit(moment.astimezone(UTC)))).item()
        return shown

    def moment(self, typed: datetime) -> datetime:
        """A typed time in UTC. One without an offset is what this zone's clocks show."""
        if typed.tzinfo:
            return typed.astimezone(UTC)
        moment: datetime = pl.select(self.instant(pl.lit(typed))).item()
        return moment

    def stamp(self, moment: datetime) -> str:
        """An instant as a user can type it, with the offset only where the clocks show it twice."""
        shown = self.shown(moment)
        offset = timezone(shown - moment.astimezone(UTC).replace(tzinfo=None))
        typed = shown if self.moment(shown) == moment else moment.astimezone(offset)
        return typed.isoformat(timespec="auto" if moment.second or moment.microsecond else "minutes")

    def midnight(self, moment: datetime, days_later: int = 0) -> datetime:
        """The start of an instant's day, or of a later day."""
        return self.start_of(self.shown(moment).date(), days_later)

    def start_of(self, day: date, days_later: int = 0) -> datetime:
        return self.moment(datetime.combine(day + timedelta(days_later), datetime.min.time()))

    def whole_days(self, since: datetime | None, until: datetime | None) -> tuple[datetime | None, datetime | None]:
        """A period, widened to the midnights around it."""
        return since and self.midnight(since), until and self.midnight(until - timedelta(microseconds=1), days_later=1)


UTC_ZONE = Zone()
