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
from logkin.categories import plain
from logkin.columns import lineage, parsed_needs
from logkin.columns.bots import bot_rules
from logkin.columns.column import Rules
from logkin.columns.filters import Condition, Filters, exclusions
from logkin.columns.places import check_databases
from logkin.columns.request import kind_rules
from logkin.engines import open_engine
from logkin.engines.dataset import Dataset, Engine, Tables
from logkin.errors import UsageError, check_names
from logkin.files.disks import absolute
from logkin.files.output import Output, Rows
from logkin.jobs.inputs import Accounting, Inputs, open_inputs
from logkin.jobs.preparation import Preparation, needs_sites
from logkin.metrics import needs_of
from logkin.metrics.marks import ByAddress
from logkin.metrics.sites import Evidence, given_sites
from logkin.notices import notice
from logkin.options import check_options, listed, pick
from logkin.parsing.format import find_field
from logkin.parsing.parse import Parsing
from logkin.store.reading import Period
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
        self.filters = Filters(
            self.zone.moment(chosen.since, "--since") if chosen.since else None,
            self.zone.moment(chosen.until, "--until", whole_day=True) if chosen.until else None,
            exclusions(chosen.exclude, self.known),
            Condition.parse(chosen.where, self.known, self.zone) if chosen.where else None,
        )
        self.evidence, self._notes = Evidence(), Counter[str]()

    @property
    def proxy_warning(self) -> str | None:
        if (share := self._notes["proxied"] / max(self._notes["addressed"], 1)) <= 0.1:
            return None
        return f"{share:.0%} of requests come from a proxy's or a private address, {PROXY_ADVICE}"

    @property
    def is_masked(self) -> bool:
        return any(store.manifest.anonymized for store in self.inputs.stores)

    def check_columns(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.known and (name.startswith("_") or not find_field(name, self.extras)):
                check_names("column", [name], self.known)
            if "_place" in lineage([name]) and not self.rules.geoip:
                raise UsageError(f"the column {name} needs a database. Pass a MaxMind or DB-IP file with --geoip.")

    def schema(self, names: Iterable[str]) -> pl.Schema:
        return pl.Schema({name: columns.column(name).dtype for name in names})

    def hits(self, names: Sequence[str]) -> Dataset[pl.DataFrame]:
        """The chosen hits with these columns, in the order of the input."""
        return self.partitions(names, ()).map(partial(_finished_hits, names))

    def partitions(self, names: Sequence[str], metrics: Sequence[str], hidden: Sequence[str] = ()) -> Dataset[Tables]:
        """The chosen hits under the name `hits`, ready to measure. If a metric needs `ip`, they can be read again.

        The columns in `hidden` are masked, as all are with --anonymize.
        """
        self.check_columns(self.filters.columns)
        needs, anonymize = needs_of(metrics), self.inputs.accounting.anonymize
        infers_sites = needs_sites([*names, *self.filters.columns]) and not self.sites_from
        # Sites come from the whole input, and visits are formed before --where. Otherwise filters go first.
        if infers_sites:
            early, late = Filters(), self.filters
        elif "_visit" in needs or "_confirmed" in needs:
            early, late = replace(self.filters, where=None), Filters(where=self.filters.where)
        else:
            early, late = self.filters, Filters()
        masked = tuple(dict.fromkeys(names if anonymize else hidden))
        steps = Preparation(self.rules, tuple(names), tuple(metrics), late, infers_sites, masked, not anonymize)

        blocks = self.inputs.read(self.engine, parsed_needs([*steps.parsed, *early.columns]), self._period(early))
        data = blocks.map(partial(_filter_early, early, self.rules, steps.parsed))
        if "ip" in needs:
            by_address = ByAddress(self.rules)
            data = data.batches().map_noting(steps.describe, self.evidence.add).shuffle(by_address.plan, steps.keys)
            steps = replace(steps, busy=by_address.busy)
        else:
            data = data.map_noting(steps.describe, self.evidence.add)
            data = data.keep() if infers_sites else data
        if infers_sites:
            sites, self.sites_from = self.evidence.infer()
            self.rules = replace(self.rules, sites=sites)
        data = data.map_noting(replace(steps, rules=self.rules).finish, self._notes.update)
        return data.keep() if data.is_single else data  # several are quicker to finish again than to write to disk

    def _period(self, early: Filters) -> Period:
        """What a store needs to skip the days that the early filters would drop."""
        is_daily = early.where and set(early.where.columns) <= {"day", "week", "month", "weekday"}
        return Period(early.since, early.until, partial(early.choose, rules=self.rules) if is_daily else None)

    def deliver(self, rows: Rows) -> pl.DataFrame | None:
        """Write the rows, or return them, with their times in the run's zone."""
        if any(isinstance(dtype, pl.Datetime) for dtype in rows.schema.values()):
            step = partial(in_zone, self.zone)
            rows = Rows(rows.frames.map(step), step(rows.schema.to_frame()).schema)
        return self.output.deliver(rows, self.zone)


def in_zone(zone: Zone, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(zone.attach(pl.selectors.datetime().as_expr()))


def _filter_early(filters: Filters, rules: Rules, kept: Sequence[str], hits: pl.DataFrame) -> Tables:
    return {"hits": filters.choose(filters.bound(hits, rules), rules).select(kept)}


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
