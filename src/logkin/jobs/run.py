"""One run of a log job: its inputs, its zone and rules, and the steps from blocks to hits that can be measured."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from logkin import columns
from logkin.columns import COLUMNS, derive, lineage, parsed_needs
from logkin.columns.bots import bot_rules
from logkin.columns.column import Rules
from logkin.columns.filters import Bounds, Condition, exclusions
from logkin.columns.places import check_databases
from logkin.columns.privacy import hide
from logkin.columns.request import kind_rules
from logkin.engines import open_engine
from logkin.engines.dataset import Dataset, Engine, Tables
from logkin.errors import UsageError, check_names
from logkin.files.disks import absolute
from logkin.files.output import Output, Rows
from logkin.jobs.inputs import Accounting, Inputs, open_inputs
from logkin.metrics import measured_columns, needs_of
from logkin.metrics.marks import ByAddress, mark
from logkin.metrics.sites import SITE_COLUMNS, SITE_TABLES, given_sites, infer_sites
from logkin.metrics.tables import collect
from logkin.notices import notice
from logkin.options import check_options, listed, pick
from logkin.parsing.format import field_key
from logkin.parsing.parse import Parsing
from logkin.store.reading import Period
from logkin.text import plain
from logkin.zones import Zone

PROXY_ADVICE = (
    "so addresses, visitors and places are unreliable. Have the server log the real client: in nginx, "
    "set_real_ip_from with real_ip_header X-Forwarded-For; in Apache, mod_remoteip with RemoteIPHeader and %a."
)
MASKED_STORE = "The store holds masked addresses, so `ips`, `visitors` and `visits` count networks (/24 and /48)."


@dataclass(frozen=True)
class Selection:
    """The options for which hits count, and for what is derived from them."""

    tz: str | None = None
    since: str | None = None
    until: str | None = None
    where: str | None = None
    exclude: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    bot: tuple[str, ...] = ()
    site: tuple[str, ...] = ()
    geoip: tuple[str, ...] = ()
    spark: Any = None


@dataclass(frozen=True)
class Preparation:
    """The step from parsed hits to hits with every column and mark that the job needs."""

    rules: Rules
    wanted: tuple[str, ...]
    bounds: Bounds | None = None
    condition: Condition | None = None
    marks: tuple[str, ...] = ()
    busy: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    keeps_extras: bool = False  # a hidden field of the format's own is masked, not emptied
    kept: tuple[str, ...] = ()  # the columns that are of use afterwards, beside the marks

    def __call__(self, tables: Tables) -> tuple[Tables, Counter[str]]:
        """The hits, and how many of them have a host and come from a proxy."""
        hits = self.bounds.apply(tables["hits"], self.rules) if self.bounds else tables["hits"]
        hits = mark(derive(hits, self.wanted, self.rules), self.marks, self.busy)
        hits = self.condition.apply(hits, self.rules) if self.condition else hits
        notes = Counter(hosts=hits["host"].count() if "host" in hits else 0)
        if self.marks and "is_proxy" in hits:
            notes.update(proxied=int(hits["is_proxy"].sum()), addressed=len(hits))
        if self.kept:  # the others' mappings can be large
            hits = hits.select(name for name in hits.columns if name in self.kept or name not in COLUMNS)
        return {"hits": hide(hits, self.hidden, keep_extras=self.keeps_extras)}, notes


class Run:
    def __init__(self, inputs: Inputs, engine: Engine, chosen: Selection, output: Output) -> None:
        self.inputs, self.engine, self.output = inputs, engine, output
        self.zone = Zone.parse(chosen.tz or inputs.zone_name)
        self.extras = inputs.extras
        self.known = [*columns.PUBLIC, *self.extras]
        check_databases(chosen.geoip)
        self.rules = Rules(
            self.zone,
            inputs.parsing.proxies,
            kind_rules(chosen.kind),
            bot_rules(chosen.bot),
            given_sites(chosen.site),
            tuple(map(absolute, chosen.geoip)),
        )
        self.sites_from = "--site" if chosen.site else ""
        self.bounds = Bounds(
            self.zone.moment(chosen.since, "--since") if chosen.since else None,
            self.zone.moment(chosen.until, "--until", whole_day=True) if chosen.until else None,
            exclusions(chosen.exclude, self.known),
        )
        self.condition = Condition.parse(chosen.where, self.known, self.zone) if chosen.where else None
        self._notes = Counter[str]()

    @property
    def proxy_warning(self) -> str | None:
        if (share := self._notes["proxied"] / max(self._notes["addressed"], 1)) <= 0.1:
            return None
        return f"{share:.0%} of requests come from a proxy's or a private address, {PROXY_ADVICE}"

    @property
    def has_hosts(self) -> bool:
        """Known once the partitions have been read."""
        return self._notes["hosts"] > 0

    @property
    def is_masked(self) -> bool:
        return any(store.manifest.anonymized for store in self.inputs.stores)

    def check_columns(self, names: Iterable[str]) -> None:
        keys = set(map(field_key, self.extras))
        for name in names:
            if name not in self.known and (name.startswith("_") or field_key(name) not in keys):
                check_names("column", [name], self.known)
            if "_place" in lineage([name]) and not self.rules.geoip:
                raise UsageError(f"the column {name} needs a database. Pass a MaxMind or DB-IP file with --geoip.")

    def schema(self, names: Iterable[str]) -> pl.Schema:
        return pl.Schema({name: columns.column(name).dtype for name in names})

    def hits(self, names: Sequence[str]) -> Dataset[pl.DataFrame]:
        """The chosen hits with these columns, in the order of the input."""
        return self.partitions(names, ()).map(partial(_finished_hits, names))

    def partitions(
        self, names: Sequence[str], metrics: Sequence[str], *, again: bool = False, hidden: Sequence[str] = ()
    ) -> Dataset[Tables]:
        """The chosen hits under the name `hits`, ready to measure. With `again`, they can be read many times.

        The columns in `hidden` are masked, as all are with --anonymize.
        """
        needs = needs_of(metrics)
        by_address = ByAddress(self.rules) if "ip" in needs else None
        wanted = [*names, *(name for name in needs if name in COLUMNS), *["is_proxy"] * bool(by_address)]
        filtered = [*self.bounds.columns, *(self.condition.columns if self.condition else ())]
        self.check_columns(filtered)
        infers_sites = "_is_internal" in lineage([*wanted, *filtered]) and not self.sites_from

        # Sites come from the whole input, and visits are formed before --where. Otherwise filters go first.
        is_late = infers_sites or "_visit" in needs or "_confirmed" in needs
        early = Preparation(self.rules, (), None if infers_sites else self.bounds, None if is_late else self.condition)
        late_columns = [*wanted, *filtered * is_late, *SITE_COLUMNS * infers_sites, "time"]
        blocks = self.inputs.read(self.engine, parsed_needs([*late_columns, *filtered]), self._period(early))
        data = blocks.map(partial(_filter_early, early, parsed_needs(late_columns)))
        if by_address:
            data = data.shuffle(by_address.plan)
        elif infers_sites or again:
            data = data.keep()
        if infers_sites:
            sited = [name for name in wanted if "_is_internal" not in lineage([name])]
            data = self._infer_sites(data, [*sited, *_before_sites(wanted)])

        anonymize = self.inputs.accounting.anonymize
        late = Preparation(
            self.rules,
            tuple(wanted),
            self.bounds if infers_sites else None,
            self.condition if is_late else None,
            tuple(needs),
            by_address.busy if by_address else (),
            tuple(names if anonymize else hidden),
            not anonymize,
            (*names, *measured_columns(metrics), "time"),
        )
        data = data.map_noting(late, self._notes.update)
        return data.keep() if again else data

    def _infer_sites(self, data: Dataset[Tables], also: Sequence[str]) -> Dataset[Tables]:
        """Set the sites. A partition in memory gets the other columns too, which share most of the work."""
        if data.is_single:
            data = data.map(partial(_derive, [*SITE_COLUMNS, *also], self.rules)).keep()
        tables = collect(data.map(partial(_derive, SITE_COLUMNS, self.rules)), SITE_TABLES)
        sites, self.sites_from = infer_sites(tables)
        self.rules = replace(self.rules, sites=sites)
        return data

    def _period(self, early: Preparation) -> Period:
        """What a store needs to skip the days that the early filters would drop."""
        bounds, condition = early.bounds or Bounds(None, None, ()), early.condition
        is_daily = condition and set(condition.columns) <= {"day", "week", "month", "weekday"}
        return Period(
            bounds.since, bounds.until, partial(condition.apply, rules=self.rules) if condition and is_daily else None
        )

    def deliver(self, rows: Rows) -> pl.DataFrame | None:
        """Write the rows, or return them, with their times in the run's zone."""
        if any(isinstance(dtype, pl.Datetime) for dtype in rows.schema.values()):
            step = partial(in_zone, self.zone)
            rows = Rows(rows.frames.map(step), step(rows.schema.to_frame()).schema)
        return self.output.deliver(rows, self.zone)


def in_zone(zone: Zone, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(zone.attach(pl.selectors.datetime().as_expr()))


def _before_sites(names: Sequence[str]) -> list[str]:
    """What the columns that depend on the sites need, apart from the sites."""
    sited = [name for name in lineage(names) if "_is_internal" in lineage([name])]
    return [need for name in sited for need in COLUMNS[name].needs if need not in sited]


def _derive(names: Sequence[str], rules: Rules, tables: Tables) -> Tables:
    return {"hits": derive(tables["hits"], names, rules)}


def _filter_early(filters: Preparation, kept: Sequence[str], hits: pl.DataFrame) -> Tables:
    return {"hits": filters({"hits": hits})[0]["hits"].select(kept)}


def _finished_hits(names: Sequence[str], tables: Tables) -> pl.DataFrame:
    return plain(tables["hits"].select(names))


@contextmanager
def open_run(logs: Any, options: dict[str, Any]) -> Iterator[Run]:
    """A run on these logs and stores, with the options that all log jobs share."""
    check_options(options, Parsing, Accounting, Selection, Output)
    chosen, accounting, output = pick(Selection, options), pick(Accounting, options), pick(Output, options)
    if accounting.rejects and output.output and os.path.realpath(accounting.rejects) == os.path.realpath(output.output):
        raise UsageError("--rejects names the same place as the output. Give each its own file.")
    with open_inputs(listed(logs), pick(Parsing, options), accounting) as inputs, open_engine(chosen.spark) as engine:
        run = Run(inputs, engine, chosen, output)
        yield run
    for message in (run.proxy_warning, run.is_masked and MASKED_STORE):
        if message:
            notice(message)
