"""The options that all log jobs share, as one typed value."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, date, datetime
from typing import Any

import polars as pl

from logkin.base.errors import UsageError
from logkin.engines.memory import parse_size
from logkin.files.output import Output
from logkin.options.config import NAME, OF_STORES, Unnamed, configured, settings_of
from logkin.options.values import pick
from logkin.parsing.parse import ParseOptions
from logkin.store.manifest import read_file
from logkin.times.periods import CalendarPeriod
from logkin.times.zones import Zone


@dataclass(frozen=True)
class InputOptions:
    """What to do with lines that cannot be read, and whether addresses are masked."""

    rejects: str | None = None
    strict: bool = False
    anonymize: bool = False


@dataclass(frozen=True)
class Selection:
    """The options for which hits count, and for what is derived from them."""

    tz: str | None = None
    since: str | date | None = None
    until: str | date | None = None
    period: str | None = None  # it sets those two, once the zone is known
    where: str | pl.Expr | None = None
    exclude: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    bot: tuple[str, ...] = ()
    site: tuple[str, ...] = ()
    goal: tuple[str, ...] = ()
    geoip: tuple[str, ...] = ()
    robots: str | None = None
    title: str | None = None
    keep_copies: bool = False

    def calendar_period(self, zone: Zone) -> CalendarPeriod | None:
        return CalendarPeriod.parse(self.period, zone.shown(datetime.now(UTC)).date()) if self.period else None


@dataclass(frozen=True)
class Resources:
    """The options for where a job runs."""

    spark: Any = None
    memory: str | int | None = None


@dataclass(frozen=True)
class Options:
    parsing: ParseOptions
    accounting: InputOptions
    selection: Selection
    resources: Resources
    output: Output
    left_to_stores: tuple[str, ...] = ()  # the options that a store's own logkin.toml may set
    explicit_parsing: tuple[str, ...] = ()  # the `parsing` options that were passed, and so override a store's memory

    @staticmethod
    def of(keywords: Mapping[str, Any]) -> "Options":
        """The options in a public function's keywords and its `config`. Wrong ones fail before any log is touched."""
        given = configured(keywords)
        accounting, resources, output = pick(InputOptions, given), pick(Resources, given), pick(Output, given)
        if resources.memory is not None:
            parse_size(resources.memory)
        rejects, target = accounting.rejects, output.output
        if rejects and target and os.path.realpath(rejects) == os.path.realpath(target):
            raise UsageError("--rejects names the same place as the output. Give each its own file.")
        if given.get("period") and (given.get("since") or given.get("until")):
            raise UsageError("--period stands for a --since and an --until. Give either it or those.")
        config = keywords.get("config")
        unset = (name for name in OF_STORES if not keywords.get(name) and isinstance(config, Unnamed | None))
        explicit = (field.name for field in fields(ParseOptions) if keywords.get(field.name))
        parsing, selection = pick(ParseOptions, given), pick(Selection, given)
        return Options(parsing, accounting, selection, resources, output, (*unset,), (*explicit,))

    def with_settings_of(self, stores: Sequence[str]) -> "Options":
        """The options, filled in from these stores' own files."""
        texts = {store: read_file(store, NAME) for store in stores if self.left_to_stores}
        what = f"the keys {', '.join(OF_STORES)}"
        each = [settings_of(f"{store}/{NAME}", text, OF_STORES, what) if text else {} for store, text in texts.items()]
        used = [{name: own[name] for name in self.left_to_stores if name in own} for own in each]
        if any(one != used[0] for one in used):
            raise UsageError(f"the stores' own {NAME} files differ. Choose one with --config FILE, or --config none.")
        selection = pick(Selection, {**vars(self.selection), **(used[0] if used else {})})
        return replace(self, selection=selection, left_to_stores=())

    def with_period_in(self, zone: Zone) -> "Options":
        """The options with `since` and `until` set to the days of `period`."""
        if not (period := self.selection.calendar_period(zone)):
            return self
        return replace(self, selection=replace(self.selection, since=period.first, until=period.last))
