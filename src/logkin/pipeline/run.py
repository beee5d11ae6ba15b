"""One run of a log job: its inputs, its options as rules and filters, and what it says when it is done."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import polars as pl

from logkin import columns
from logkin.base.errors import UnknownColumn, UsageError, check_names
from logkin.base.notices import inert, notice, warn
from logkin.columns import lineage
from logkin.columns.bots import bot_rules
from logkin.columns.column import KnownSite, Rules
from logkin.columns.exclusions import Exclusion
from logkin.columns.filters import Condition, Filters
from logkin.columns.goals import Goal, parse_goals
from logkin.columns.kinds import kind_rules
from logkin.columns.places import IN_DATABASE, check_databases
from logkin.columns.robots import read_robots
from logkin.columns.visit import OF_GOALS
from logkin.conduct.sites import given_sites
from logkin.engines import open_engine
from logkin.engines.dataset import Engine
from logkin.engines.notes import beside_note
from logkin.files.disks import absolute
from logkin.files.held_files import held_sources
from logkin.files.output import Output, Rows
from logkin.hits import Hits
from logkin.log_formats.format import find_field
from logkin.metrics import METRICS, is_supported
from logkin.parsing.account import Account
from logkin.parsing.missing_fields import Lacks, in_words
from logkin.parsing.schema import PARSED
from logkin.parsing.time_ranges import merged, time_ranges_between, without_strays
from logkin.pipeline.inputs import Finder, Inputs, open_inputs
from logkin.pipeline.late_fields import with_late_fields
from logkin.pipeline.options import Options, Selection
from logkin.times.clocks import Clock, Offsets
from logkin.times.moments import is_from_now, typed_time
from logkin.times.zones import INSTANT, Zone

N = TypeVar("N")
FrameOrHits = TypeVar("FrameOrHits", bound=pl.DataFrame | Hits)

ALL = "all"
FREE_DATABASE = "https://db-ip.com/db/lite.php"
PROXY_ADVICE = (
    "Have the server log the real client: in nginx, "
    "set_real_ip_from with real_ip_header X-Forwarded-For; in Apache, mod_remoteip with RemoteIPHeader and %a."
)
EXACT_TEXT = "In --where, upper and lower case differ, and the wildcard is %, as in path LIKE '/blog/%'."
MASKED_STORE = "The store holds masked addresses, so `ips` counts networks (/24 and /48)."
WITHOUT_HASHES = " So do `visitors` and `visits` in the days that an earlier release ingested."


@dataclass(frozen=True)
class Run:
    inputs: Inputs
    engine: Engine
    clock: Clock
    rules: Rules  # with the zone that the clock shows so far
    filters: Filters
    options: Options
    goals: tuple[Goal, ...]

    @property
    def output(self) -> Output:
        return self.options.output

    @property
    def zone(self) -> Zone:
        return self.rules.zone

    def with_resolved_zone(self, offsets: Offsets | None = None) -> "Run":
        """The run with its zone known for good, from the offsets of all lines.

        Without them, the logs are read an extra time. A pipe cannot be, so its zone stays open.
        """
        if offsets is None:
            if self.clock.offsets is None or any(log.source.is_read_once for log in self.inputs.logs):
                return self
            offsets = self.inputs.offsets(self.engine)
        clock = self.clock.fixed(offsets)
        return replace(self, clock=clock, rules=replace(self.rules, zone=clock.start))

    @property
    def known(self) -> list[str]:
        return [*columns.PUBLIC, *self.inputs.extras]

    @property
    def is_masked(self) -> bool:
        return self.rules.sites[0].has_masked_addresses

    def missing_option(self, names: Iterable[str]) -> str | None:
        """What these columns need, and the run has not been given."""
        needed = set(lineage(names, self.inputs.given)) - self.inputs.given
        if not self.rules.geoip and needed.intersection(IN_DATABASE):
            return f"a database. Pass a MaxMind or DB-IP file with --geoip. A free one is at {FREE_DATABASE}"
        if self.rules.robots is None and "is_disallowed" in needed:
            return "the site's robots.txt. Pass it with --robots."
        if not self.goals and needed.intersection(OF_GOALS):
            return "a goal. Name one, as in --goal 'signup=POST /signup'."
        return None

    def check_columns(self, names: Iterable[str]) -> None:
        known = self.known
        for name in names:
            if name not in known and (name.startswith("_") or not find_field(name, self.inputs.extras)):
                check_names("column", [name], known)
            if missing := self.missing_option([name]):
                raise UsageError(f"the column {name} needs {missing}")

    def schema(self, names: Iterable[str]) -> pl.Schema:
        return pl.Schema({name: columns.column(name).dtype for name in names})

    def deliver(self, rows: Rows[N]) -> tuple[pl.DataFrame | None, list[N]]:
        """Write the rows, or return them, with their times in the run's zone. Their notes come back too."""
        zone = self.zone
        if any(isinstance(dtype, pl.Datetime) for dtype in rows.schema.values()):
            pieces = rows.pieces.map(beside_note(lambda piece: in_zone(zone, piece)))
            rows = replace(rows, pieces=pieces, schema=in_zone(zone, rows.schema.to_frame()).schema)
        return self.output.deliver(rows, zone)

    def notices(self, proxies: Iterable[pl.DataFrame] = ()) -> list[str]:
        """What makes addresses unreliable. `proxies` is the answer to `PROXIES`, in pieces."""
        proxied = [f"{warning} {PROXY_ADVICE}"] if (warning := proxy_warning(proxies)) else []
        parts = (part for store in self.inputs.stores if store.manifest.anonymized for part in store.manifest.parts)
        masked = MASKED_STORE + ("" if all(part.has_hashes for part in parts) else WITHOUT_HASHES)
        if any(store.manifest.anonymized and store.manifest.own_zone != self.zone for store in self.inputs.stores):
            masked += " In another zone than its own, a client counts again after the store's midnight."
        return [*proxied, *([masked] if self.is_masked else [])]

    def conclude(self, account: Account, proxies: Iterable[pl.DataFrame] = ()) -> None:
        """Say what was left out, and what makes the figures unreliable."""
        self.inputs.conclude(account)
        since, until = self.filters.since, self.filters.until
        if since and until and self.zone.moment(since) >= self.zone.moment(until):
            warn("--since is not before --until, so no request can pass. Give the earlier time to --since.")
        idle = [one.option for one in self.filters.exclude if one.option not in account.excluded]
        unmatched = (f"--exclude '{inert(option)}' matched no request." for option in idle)
        for message in [*unmatched, *self._nothing_chosen(account), *self.notices(proxies)]:
            notice(message)

    def covered(self, account: Account) -> tuple[datetime, datetime] | None:
        """The input's first and last time, whatever the filters, and apart from stray lines.

        The account has them if the job looks at times.
        """
        parts = (part for store in self.inputs.stores for part in store.manifest.parts)
        stored = (one for part in parts for one in time_ranges_between(part.first, part.last, part.rows))
        if not (time_ranges := without_strays(merged([*account.time_ranges, *stored]))):
            return None
        first, last = pl.Series([time_ranges[0].first, time_ranges[-1].last]).cast(INSTANT)
        return first, last

    def period(self, account: Account) -> tuple[datetime, datetime] | None:
        """The time from --since to before --until.

        They default to the input's ends, or to now if --since counts from now.
        A --period that is still running ends now.
        """
        since, until = self.filters.bounds(self.zone)
        chosen, now = self.options.selection, datetime.now(UTC)
        until = until or (now if is_from_now(chosen.since) else None)
        if chosen.period and since and until and since < now:
            until = min(until, now)
        if covered := self.covered(account):
            since, until = since or covered[0], until or covered[1].replace(microsecond=0) + timedelta(seconds=1)
        return (since, until) if since and until else None

    def _nothing_chosen(self, account: Account) -> list[str]:
        if account.chosen or self.filters == Filters() or not (covered := self.covered(account)):
            return []
        zone = self.clock.zone(account.offsets)
        first, last = (f"{zone.shown(end):%Y-%m-%d %H:%M:%S}" for end in covered)
        covers = f"No request passes the filters. The input covers {first} to {last}, in {zone.name}."
        where = self.filters.where
        compares_text = where and isinstance(where.test, str) and re.search("'[A-Za-z/*]", where.test)
        return [covers, EXACT_TEXT] if compares_text else [covers]


def proxy_warning(proxies: Iterable[pl.DataFrame]) -> str | None:
    """A sentence, if proxies hide many clients. `proxies` is the answer to `PROXIES`, in pieces."""
    requests = [row for piece in proxies for row in piece.rows()]
    share = sum(number for is_proxy, number in requests if is_proxy) / max(sum(number for _, number in requests), 1)
    effect = "so addresses, visitors and places are unreliable"
    return f"{share:.0%} of requests come from a proxy's or a private address, {effect}." if share > 0.1 else None


def columns_for(fields: Iterable[str], run: Run) -> list[str]:
    """The columns that --fields names. `all` stands for those that the inputs bring, from which any other follows."""
    inputs = run.inputs
    brought = [*PARSED, *(name for name in columns.PUBLIC if name in inputs.given), *inputs.extras]
    found = list(dict.fromkeys(name for field in fields for name in (brought if field == ALL else [field])))
    run.check_columns(found)
    return found


def note_lacks(lacks: Lacks, metrics: Collection[str], names: Iterable[str]) -> None:
    """Say which of these metrics and columns the input cannot support, and which it makes less exact."""
    of_people = [name for name in metrics if "is_page_view" in METRICS[name].needs and is_supported(name, lacks)]
    if of_people and "user_agent" in lacks:
        notice(f"The input has no user agents, so bots count as people in {', '.join(of_people)}.")
    missing = {name: lacks.intersection(METRICS[name].rests_on) for name in metrics}
    missing |= {name: lacks.intersection(columns.rests_on(name)) for name in names}
    if unsupported := [name for name, fields in missing.items() if fields]:
        words = in_words([field for fields in missing.values() for field in fields])
        notice(f"Not logged: {', '.join(unsupported)}. The input has no {' or '.join(words)}.")


def in_zone(zone: Zone, piece: FrameOrHits) -> FrameOrHits:
    def attached(values: pl.Series) -> pl.Series:
        return pl.select(zone.attach(pl.lit(values))).to_series() if values.dtype == pl.Datetime else values

    if isinstance(piece, Hits):
        return piece.with_columns({name: column.map(attached) for name, column in piece.columns.items()})  # type: ignore[return-value]
    return piece.with_columns(zone.attach(pl.selectors.datetime().as_expr()))  # type: ignore[return-value]


@contextmanager
def open_run(
    logs: Any, options: Options, check: Callable[[Run], object] = lambda _: None, find: Finder = held_sources
) -> Iterator[Run]:
    """A run on these inputs, with the options that all log jobs share.

    `check` refuses a run that lacks a column of the job's. The logs are then searched for a field of that name.
    """
    with open_inputs(logs, options, find) as inputs, ExitStack() as stack:
        options = options.with_settings_of([store.path for store in inputs.stores])
        clock = Clock(Zone.parse(options.selection.tz)) if options.selection.tz else inputs.clock
        options = options.with_period_in(clock.zone())
        chosen, resources = options.selection, options.resources
        rules = _rules(chosen, inputs, clock.zone())
        engine = stack.enter_context(open_engine(resources.spark, resources.memory))

        def checked_run(inputs: Inputs) -> Run:
            known = [*columns.PUBLIC, *inputs.extras]
            filters, goals = _filters(chosen, known, rules.zone), parse_goals(chosen.goal, known)
            run = Run(inputs, engine, clock, rules, filters, options, goals)
            run.check_columns(name for goal in goals for name in goal.step.columns if name in known)
            check(run)
            return run

        yield _with_named_fields(checked_run, inputs, engine, stack)


def _with_named_fields(checked_run: Callable[[Inputs], Run], inputs: Inputs, engine: Engine, stack: ExitStack) -> Run:
    """A filter or the job may name a field that begins below the logs' heads. Each unknown name is sought once."""
    sought = set[str]()
    while True:
        try:
            return checked_run(inputs)
        except UnknownColumn as unknown:
            if unknown.name in sought:
                raise
            sought.add(unknown.name)
            inputs = with_late_fields(inputs, unknown.name, engine, stack)


def _rules(chosen: Selection, inputs: Inputs, zone: Zone) -> Rules:
    check_databases(chosen.geoip)
    geoip = tuple(map(absolute, chosen.geoip))
    kinds, bots, sites = kind_rules(chosen.kind), bot_rules(chosen.bot), given_sites(chosen.site)
    site = KnownSite(sites, has_masked_addresses=inputs.is_masked, is_certain=bool(sites))
    robots = read_robots(chosen.robots) if chosen.robots else None
    return Rules(zone, inputs.parsing.proxies, kinds, bots, geoip, robots, (site,))


def _filters(chosen: Selection, known: list[str], zone: Zone) -> Filters:
    since = typed_time(chosen.since, "--since", zone) if chosen.since else None
    until = typed_time(chosen.until, "--until", zone, whole_day=True) if chosen.until else None
    exclusions = tuple(Exclusion.parse(option, known) for option in chosen.exclude)
    return Filters(since, until, exclusions, _where(chosen.where, known, zone))


def _where(given: str | pl.Expr | None, known: list[str], zone: Zone) -> Condition | None:
    if isinstance(given, pl.Expr):
        return Condition.of_caller(given, known, zone)
    if not isinstance(given, str | None):
        raise UsageError("where= takes one condition, in SQL or as a Polars expression. Join several with AND or &.")
    try:
        return Condition.parse(given, known) if given else None
    except UnknownColumn as unknown:
        if unknown.name not in METRICS:
            raise
        message = f"--where looks at one request, and {unknown.name} is a metric. Choose rows with count --having."
        raise UnknownColumn(message, unknown.name) from None
