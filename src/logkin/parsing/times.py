"""Logged times, as what the server's clock showed and that clock's offset."""

import re

import polars as pl

from logkin.base.text import on_distinct, patch
from logkin.log_formats.months import in_english
from logkin.log_formats.patterns import time_part_shape

CLOCK = pl.Datetime("us")
APACHE = "%d/%b/%Y:%H:%M:%S"
# The usual spellings and their widths. A fixed width lets Polars take its fast parser.
SPELLINGS = {APACHE: 20, "%Y-%m-%dT%H:%M:%S": 19, "%Y-%m-%d %H:%M:%S": 19, "%Y/%m/%d %H:%M:%S": 19}


def strptime(text: pl.Series, spelling: str) -> pl.Series:
    return text.str.strptime(CLOCK, spelling, strict=False, cache=False)


def _spelled(text: pl.Series, spelling: str) -> pl.Series:
    """Parse times as `strptime` does, but with the month's name in any language."""
    clock = strptime(text, spelling)
    if not (month := re.search("%[bBh]", spelling)):
        return clock
    start, rest = spelling[: month.start()], spelling[month.end() :]
    before = " *" + time_part_shape(start).replace(" ", " +")
    if rest.startswith("."):  # the point that ends a short name is also the layout's own
        rest = rest[1:]
    unread = clock.is_null() & text.is_not_null()
    return patch(clock, unread, lambda _: strptime(in_english(text.filter(unread), before), f"{start}%b{rest}"))


def offset_minutes(text: pl.Series) -> pl.Series:
    """Offsets such as +05:30, in minutes. Null for any other text."""

    def minutes(distinct: pl.Series) -> pl.Series:
        parts = distinct.str.replace("^Z$", "+0000").str.extract_groups("^ ?([+-])([01][0-9]|2[0-3]):?([0-5][0-9])$")
        sign, hours, rest = parts.struct.unnest()
        return (sign + "1").cast(pl.Int32) * (hours.cast(pl.Int32) * 60 + rest.cast(pl.Int32))

    if len(text) and text.eq_missing(text[0]).all():
        return minutes(text.head(1)).new_from_index(0, len(text))
    return on_distinct(text, minutes)


def read_times(text: pl.Series) -> pl.DataFrame:
    """`clock` and `offset` of times in any usual spelling. `offset` is null where none is written."""
    text = patch(text, text.str.starts_with("["), lambda some: some.str.strip_chars("[]"))  # Apache's %t, in JSON
    first = text.drop_nulls().first() or ""
    assert isinstance(first, str)
    readers = sorted([*SPELLINGS, ""], key=lambda spelling: not _resembles(first, spelling))
    times = _read(text, readers[0])
    for spelling in (APACHE, *(other for other in readers[1:] if other != APACHE)):
        if not len(rows := (times["clock"].is_null() & text.is_not_null()).arg_true()):
            break
        unread = text.gather(rows)
        again = _read(_as_apache_writes(unread) if spelling == APACHE else unread, spelling)
        times = pl.DataFrame([times[name].scatter(rows, again[name]) for name in times.columns])
    return times


def read_spelled_times(text: pl.Series, spelling: str) -> pl.DataFrame:
    """The `clock` and `offset` of times in one strptime layout, which may end with the offset or the zone's name."""
    offset = pl.Series([], dtype=pl.Int32).clear(len(text))
    if spelling.endswith(("%z", "%Z")):
        text, zone = text.str.extract_groups("^(.*?)([+-][0-9]{2}:?[0-9]{2}|[A-Z]+)$").struct.unnest()
        offset, spelling = offset_minutes(zone), spelling[:-2]
    return pl.DataFrame({"clock": _spelled(text, spelling.replace(",%f", ",%3f")), "offset": offset})


def _as_apache_writes(text: pl.Series) -> pl.Series:
    """`2/sept./2026:…` as `02/Sep/2026:…`."""
    return in_english(text, "[0-9]{1,2}/").str.replace("^([0-9]/)", "0${1}")


def _resembles(time: str, spelling: str) -> bool:
    if not spelling:
        return time[:9].isdigit()
    return time[2:3] == "/" if spelling == APACHE else (time[4:5], time[10:11]) == (spelling[2], spelling[8])


def _read(text: pl.Series, spelling: str) -> pl.DataFrame:
    if not spelling:
        return _from_epoch(text)
    width = SPELLINGS[spelling]
    if not (text.str.len_bytes() > width).any():
        return pl.DataFrame({"clock": strptime(text, spelling)}).with_columns(offset=pl.lit(None, pl.Int32))
    rest = text.str.slice(width)
    zone = rest.str.strip_chars_start(".,0123456789")
    digits = rest.str.strip_suffix(zone).str.slice(1)
    offset = offset_minutes(zone)
    clock = strptime(text.str.head(width), spelling) + fraction(digits)
    frame = pl.DataFrame({"clock": clock, "offset": offset})
    return frame.with_columns(pl.when(offset.is_not_null() | (zone == "")).then("clock"))


def fraction(digits: pl.Series) -> pl.Series:
    """The duration that digits after a second's point stand for."""
    return digits.str.pad_end(6, "0").str.head(6).cast(pl.UInt32, strict=False).cast(pl.Int64).cast(pl.Duration("us"))


def _from_epoch(text: pl.Series) -> pl.DataFrame:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970: for any date since 1973, the size tells."""
    whole, number = pl.col("text").cast(pl.Int64, strict=False), pl.col("text").cast(pl.Float64, strict=False)
    scale = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1.0)
    scaled = (number * scale.otherwise(1e-3)).round().cast(pl.Int64, strict=False)
    micros = pl.when(number >= 1e8).then(pl.when(whole >= 10**17).then(whole // 1000).otherwise(scaled))
    return text.to_frame("text").select(clock=micros.cast(CLOCK), offset=pl.lit(0, pl.Int32))
