"""The default zone: the log's own clock, which may change with daylight saving."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import polars as pl

from logkin.times.zones import DAY, HOUR, MINUTE, UTC_ZONE, Zone

SEASON = 45 * DAY  # no two spans of this length have room for a whole summer or winter between their times
LARGEST_SHIFT = 60  # minutes. Offsets that differ by more are those of two places


class OffsetRange(NamedTuple):
    """The earliest and the latest of some times that were written with one offset."""

    first: int
    last: int
    minutes: int


@dataclass(frozen=True)
class Offsets:
    """The offsets that a log's times are written with, and when each was in use."""

    spans: tuple[OffsetRange, ...] = ()

    @staticmethod
    def of_spans(spans: Iterable[Sequence[int]]) -> "Offsets":
        """The offsets of these ranges. Ranges with one offset that start in one season become one."""
        joined: dict[tuple[int, int], OffsetRange] = {}
        for first, last, minutes in sorted(map(tuple, spans)):
            before = joined.get((first // SEASON, minutes), OffsetRange(first, last, minutes))
            joined[first // SEASON, minutes] = OffsetRange(before.first, max(before.last, last), minutes)
        return Offsets(tuple(joined.values()))

    @staticmethod
    def of_times(times: pl.Series, offsets: pl.Series) -> "Offsets":
        """`offsets` has one value for all times, or one for each. A null says nothing."""
        time = pl.lit(times.to_physical())
        if len(offsets) == 1 and offsets.count() and times.count():
            first, last = cast(tuple[int, int], pl.select(first=time.min(), last=time.max()).row(0))
            if last - first < SEASON:
                return Offsets((OffsetRange(first, last, offsets.item()),))
        rows = pl.select(time=time, minutes=pl.lit(offsets).first() if len(offsets) == 1 else offsets).drop_nulls()
        spans = rows.group_by("minutes", season=pl.col("time") // SEASON).agg(first=pl.min("time"), last=pl.max("time"))
        return Offsets.of_spans(spans.select(OffsetRange._fields).rows())

    def __add__(self, other: "Offsets") -> "Offsets":
        return Offsets.of_spans([*self.spans, *other.spans]) if other.spans else self

    def near(self, minutes: int) -> "Offsets":
        """The offsets that a clock at this one can change to."""
        return Offsets(tuple(span for span in self.spans if abs(span.minutes - minutes) <= LARGEST_SHIFT))

    def without_strays(self, strays: "Offsets") -> "Offsets":
        """The offsets without those ranges of `strays` that lie within a range of another offset."""

        def is_stray(span: OffsetRange) -> bool:
            around = (one for one in self.spans if one.first < span.first and span.last < one.last)
            return span in strays.spans and any(one.minutes != span.minutes for one in around)

        return Offsets(tuple(span for span in self.spans if not is_stray(span)))

    def zone(self) -> Zone | None:
        """The one clock that shows them all, if there is one."""
        if not self.spans or self.near(self.spans[0].minutes) != self:
            return None
        changes, minutes, last = [], self.spans[0].minutes, self.spans[0].last
        for span in self.spans[1:]:
            if span.minutes != minutes:
                if (moment := _change(last, span)) > span.first:
                    return None
                changes.append((moment, span.minutes))
            minutes, last = span.minutes, max(last, span.last)
        return Zone(minutes=self.spans[0].minutes, changes=tuple(changes))


def _change(last: int, span: OffsetRange) -> int:
    """The moment when the clocks changed, between the last time with the old offset and a range with the new."""
    full_hour = span.first - (span.first + span.minutes * MINUTE) % HOUR
    # After a gap it is put earlier, so that no request lies in the hour that is skipped or repeated.
    early = (full_hour - hours * HOUR for hours in (2, 1, 0))
    return next((moment for moment in early if moment > last), last - last % MINUTE + MINUTE)


NO_OFFSETS = Offsets()


@dataclass(frozen=True)
class Clock:
    """What is known of a zone before the logs are read."""

    start: Zone  # it holds throughout, unless the offsets show one clock
    offsets: Offsets | None = None  # so far. None if the zone does not follow the logs

    def zone(self, more: Offsets = NO_OFFSETS) -> Zone:
        followed = None if self.offsets is None else (self.offsets + more).zone()
        return followed or self.start

    def zone_of_store(self, more: Offsets) -> Zone:
        """A store's zone after more lines. Lines from another place do not move its days."""
        return self.zone(more.near(self.start.minutes) if self.offsets and self.offsets.spans else more)

    def fixed(self, more: Offsets) -> "Clock":
        """The final clock, given the offsets of all lines."""
        return Clock(self.zone(more))

    @property
    def is_in_doubt(self) -> bool:
        """The inputs start with different offsets. Only all their lines can tell two seasons from two places."""
        return self.offsets is not None and self.zone() != self.start


def common_clock(clocks: Sequence[Clock]) -> Clock:
    """The clock of several inputs. If theirs differ, it is the zone that all start with, else UTC."""
    starts = {clock.start for clock in clocks}
    start = starts.pop() if len(starts) == 1 else UTC_ZONE
    if any(clock.offsets is None for clock in clocks):
        return Clock(start)
    return Clock(start, Offsets.of_spans(span for clock in clocks if clock.offsets for span in clock.offsets.spans))
