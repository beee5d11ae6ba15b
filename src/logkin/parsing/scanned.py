"""The scanner's raw fields to hits. The rules of `Conversion` run on the dictionaries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from logkin.base.lazy import lazy
from logkin.hits import Coded, Hits
from logkin.hits.arrays import Flags, rows_where, zero_codes
from logkin.hits.groups import per_value
from logkin.kernels.declare import Numbers
from logkin.log_formats.format import Field, Format
from logkin.log_formats.json_lines import scanned_values
from logkin.log_formats.patterns import respell
from logkin.parsing.convert import Conversion, instants, is_impossible
from logkin.parsing.fields import CHECKED, fields_of, fields_with, request_fields, wanted_fields
from logkin.parsing.parse import ParseOptions
from logkin.parsing.programs import Cut, Program
from logkin.parsing.scanner import Scanned
from logkin.parsing.schema import PARSED
from logkin.times.clocks import Offsets


def _clock_fields(format: Format) -> list[int]:
    """The fields that may hold the time of day, best first."""
    if format.with_role("fraction") or format.with_role("end"):  # their rules need the whole time
        return []
    parts = format.with_role("time_part")
    return format.with_role("time") or [index for index in parts if "%H:%M:%S%.f" in format.fields[index].spelling][:1]


def _plus(stubs: Coded, amounts: Numbers) -> Coded:
    """Each line's stub with what was cut out of it added again."""
    numbers = stubs.map(lambda values: values.to_physical().fill_null(0))
    if numbers.values.abs().max():
        amounts = np.add(numbers.series().to_numpy(), amounts)
    sums = pl.Series(amounts)
    if stubs.values.has_nulls() and (is_null := stubs.map(pl.Series.is_null).flags()).any():
        sums = sums.set(pl.Series(is_null), None)
    return Coded(sums.cast(stubs.values.dtype))


def wanted_cuts(format: Format, columns: Sequence[str], *, whole_referrers: bool) -> tuple[tuple[int, Cut | None], ...]:
    """The fields to scan, each with what to cut out of it. One that is also asked for by name stays whole."""
    cuts: dict[int, Cut] = dict.fromkeys(_clock_fields(format), "clock")
    cuts.update(dict.fromkeys(format.with_role("bytes"), "number"))
    cuts.update(dict.fromkeys(format.with_role("request")[:1], "target"))
    cuts.update(dict.fromkeys(() if whole_referrers else format.with_role("referrer"), "host"))
    whole = {index for name in columns if name not in PARSED for index in fields_of(format, name)}
    return tuple((index, None if index in whole else cuts.get(index)) for index in wanted_fields(format, columns))


@dataclass(frozen=True)
class ScannedLines:
    """The columns of some scanned lines. Each is worked out when asked for."""

    scanned: Scanned
    program: Program
    format: Format
    parsing: ParseOptions
    logs_agents: bool

    def hits(self, columns: Sequence[str]) -> Hits:
        """A row for each line. It means nothing where the line is not read."""
        return Hits({name: self._column(name) for name in columns}, self.scanned.lines)

    def is_read(self) -> Flags:
        """Which lines were accepted, and have no value that cannot be."""
        is_faulty = is_impossible(self._time).to_numpy()
        for role in CHECKED:
            faults = self._converted(self._raw(fields_with(self.format, role)), lambda hit, role=role: hit.fault(role))  # type: ignore[misc]
            if faults.values.any():
                is_faulty = is_faulty | faults.flags()
        if fields := request_fields(self.format):
            is_faulty = is_faulty | self._converted(self._raw(fields), Conversion.is_no_request).flags()
        return ~is_faulty

    def lacks_zone(self) -> Flags:
        return self._clock["offset"].map(pl.Series.is_null).flags()

    def offsets(self) -> Offsets:
        """The offsets that the times are written with."""
        clock, offset = self._clock["clock"], self._clock["offset"]
        written = offset.values.filter(clock.values.is_not_null()).unique()
        return Offsets.of_times(self._time, written if len(written) == 1 else offset.series())

    @lazy
    def _texts(self) -> dict[int, Coded]:
        """Each field as the patterns would have found it."""
        texts = {}
        for index, slot in self.program.slots.items():
            if slot in self.scanned.texts:
                texts[index] = self._as_matched(self.scanned.texts[slot], self.format.fields[index])
        return texts

    def _as_matched(self, text: Coded, field: Field) -> Coded:
        if self.format.json_signs:
            return text.map(lambda values: scanned_values(values, is_list=field.is_list))
        return text.map(lambda values: respell(values, self.format.escaping)[0])

    def _raw(self, fields: Sequence[int]) -> Hits:
        """`line` only gives the frame its length when there are no fields."""
        absent = Coded.absent(self.scanned.lines)
        return Hits({"line": absent, **{f"f{index}": self._texts.get(index, absent) for index in fields}}, len(absent))

    def _conversion(self, raw: pl.DataFrame) -> Conversion:
        return Conversion(raw, self.format, self.parsing.zone, self.parsing.proxies, self.logs_agents)

    def _converted(self, raw: Hits, rule: Callable[[Conversion], pl.Series]) -> Coded:
        return per_value(raw, lambda values: rule(self._conversion(values)).to_frame("value"))["value"]

    def _converted_column(self, raw: Hits, name: str) -> Coded:
        return self._converted(raw, lambda conversion: conversion.column(name))

    def _column(self, name: str) -> Coded:
        if name == "time":
            return Coded(self._time)
        fields = fields_of(self.format, name)
        if name == "url" or (name == "host" and self.format.absolute_urls):
            return self._from_targets(name, fields)
        column = self._converted_column(self._raw(fields), name)
        if name == "bytes" and column.values.count():
            return _plus(column, self._amounts(self.format.with_role("bytes")))
        return column.distinct() if name == "logs_agent" else column  # which makes it a constant, as a rule

    def _from_targets(self, name: str, fields: Sequence[int]) -> Coded:
        """A column that is made from the URL: the one that was cut out, or else the one that the fields give."""
        targets = self.scanned.texts.get(self.program.target_slot)
        if targets is None:
            return self._converted_column(self._raw(fields), name)
        url = Field("", "url")
        only_urls = replace(self, format=replace(self.format, layout=(url,)))
        raw = Hits({"f0": self._as_matched(targets, url)}, len(targets))
        column = only_urls._converted_column(raw, name)
        # Code 0 says that the kernel cut no URL out of a line.
        uncut = rows_where(targets.places == 0) if not targets.is_constant else zero_codes(0)
        if not len(uncut):
            return column
        return column.patched(uncut, self._converted_column(self._raw(fields).take(uncut), name))

    def _amounts(self, fields: Sequence[int]) -> Numbers:
        """What was cut out of the first of these fields that has a value."""
        amounts = None
        for index in reversed([index for index in fields if index in self._texts]):
            own = self.scanned.amounts.get(self.program.slots[index])
            own = np.zeros(self.scanned.lines, np.int64) if own is None else own
            if amounts is not None:
                has_value = self._converted(self._raw([index]), lambda hit, index=index: hit.field(index).is_not_null())  # type: ignore[misc]
                own = np.where(has_value.flags(), own, amounts)
            amounts = own
        return np.zeros(self.scanned.lines, np.int64) if amounts is None else amounts

    @lazy
    def _clock(self) -> dict[str, Coded]:
        """`clock` and `offset`, without the time of day that was cut out."""
        return per_value(self._raw(fields_of(self.format, "time")), lambda values: self._conversion(values).clock)

    @lazy
    def _time(self) -> pl.Series:
        since_midnight = self._amounts(_clock_fields(self.format))
        clock, offset = self._clock["clock"], self._clock["offset"]
        zone = self.parsing.zone
        if zone.iana:  # its clocks may change during the day
            return instants(
                pl.DataFrame({"clock": _plus(clock, since_midnight).values, "offset": offset.series()}), zone
            )
        midnights = instants(pl.DataFrame({"clock": clock.values, "offset": offset.values}), zone)
        return _plus(Coded(midnights, clock.codes), since_midnight).values
