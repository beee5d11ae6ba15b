"""The logs, stores and tables of a run, and the account of their lines."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, TypeAlias, TypeVar

import polars as pl

from logkin.base.errors import LogkinError, UsageError
from logkin.base.notices import inert, notice, plural, progress, warn
from logkin.columns import column, own_column
from logkin.columns.column import BEFORE_MASKS
from logkin.columns.parsed import LOG_NAME, null_column
from logkin.engines.dataset import Dataset, Engine
from logkin.files import blocks
from logkin.files.archives import unpack
from logkin.files.held_files import spooled
from logkin.files.sources import Source
from logkin.hits import Hits
from logkin.kernels.library import load_kernels
from logkin.ledger.names import Origin, log_names
from logkin.log_formats.format import OWN, find_field
from logkin.parsing.account import Account
from logkin.parsing.log import Log
from logkin.parsing.missing_fields import FIELDS, FLAGS, Lacks, flag_sources, with_flags
from logkin.parsing.parse import ParseOptions
from logkin.parsing.reader import LOG, PLACES, Request, read_block
from logkin.parsing.schema import PARSED
from logkin.parsing.tasks import LogBlock, LogTask, blocks_of, cut_at_first_agents, plan_tasks
from logkin.pipeline.options import InputOptions, Options
from logkin.pipeline.rejects import RejectsFile, StrictError, rejects_file
from logkin.pipeline.site_names import NAMED_HOST, named_sites, site_in
from logkin.pipeline.table_layout import NoHits
from logkin.pipeline.tables import InputTable, TableBlock, TableRange, paths_and_frames
from logkin.store.register import detect_as_before
from logkin.store.snapshot import PartFilter, Slice, Snapshot, open_stores, origins_in
from logkin.times.clocks import Clock, Offsets, common_clock

T = TypeVar("T")
ParsedBlock: TypeAlias = tuple[Hits, Account]
Task: TypeAlias = LogTask | Slice | TableRange
Finder: TypeAlias = Callable[[Sequence[str], ExitStack], list[Source]]  # opens the paths that are no stores

BLOCKS_TOGETHER = 16  # in one task of a cluster


def origin_of(log: Log, place: int) -> Origin:
    format, lacks = (log.dialect.name, log.dialect.lacks) if log.dialect else ("", frozenset(FIELDS))
    return Origin(log.source.name, log.source.full_name, format, len(lacks), place)


@dataclass(frozen=True)
class Inputs:
    logs: list[Log]
    skipped: list[Log]
    stores: list[Snapshot]
    parsing: ParseOptions
    accounting: InputOptions
    rejects: RejectsFile | None = None
    tables: list[InputTable] = field(default_factory=list)
    late_fields: tuple[str, ...] = ()  # own fields that were found below the logs' heads
    other_paths: tuple[str, ...] = ()  # of logs that are not read here, and that the column `log` tells apart too
    sites: frozenset[str] = frozenset()  # the domains that logs are named for

    def only(self, logs: list[Log]) -> "Inputs":
        """The inputs with these logs alone, for an extra pass."""
        return replace(self, logs=logs, stores=[], tables=[], rejects=None)

    @property
    def sources(self) -> list[Source]:
        return [*(log.source for log in self.logs), *(table.source for table in self.tables if table.source)]

    @property
    def size(self) -> int | None:
        """The inputs' size in bytes. None if there is a pipe or a LazyFrame."""
        sizes = [*(log.source.size for log in self.logs), *(one.bytes for s in self.stores for one in s.manifest.parts)]
        sizes += [table.size for table in self.tables]
        return None if None in sizes else sum(filter(None, sizes))

    @property
    def has_pipes(self) -> bool:
        return any(source.origin.size is None for source in self.sources)

    @property
    def names(self) -> list[str]:
        return [log.source.name for log in self.logs]

    @property
    def is_masked(self) -> bool:
        return any(store.manifest.anonymized for store in self.stores)

    @cached_property
    def origins(self) -> list[Origin]:
        """The origin of each number in the column `LOG`. A store's inputs are numbered last, but win among copies."""
        stored = list[Origin]()
        for store in self.stores:
            stored += origins_in(store.manifest, store.path, len(stored))
        return [*(origin_of(log, len(stored) + number) for number, log in enumerate(self.logs)), *stored]

    @property
    def paths(self) -> list[str]:
        """Every file that no output may replace."""
        files = dict.fromkeys(source.origin.path for source in self.sources)
        return [*files, *(path for store in self.stores for path in store.paths)]

    @property
    def fields(self) -> dict[str, str]:
        """The own fields that the logs are known to have, by their columns."""
        in_heads = (name for log in self.logs for name in log.extras)
        return {own_column(name): name for name in (*in_heads, *self.late_fields)}

    @cached_property
    def extras(self) -> list[str]:
        """The columns for the formats' own fields."""
        of_stores = (name for store in self.stores for name in store.extras)
        return list(
            dict.fromkeys([*self.fields, *of_stores, *(name for one in self.tables for name in one.layout.extras)])
        )

    @cached_property
    def given(self) -> frozenset[str]:
        """The derived columns that a table has, and that could not be derived again."""
        return frozenset(name for table in self.tables for name in table.layout.given)

    def all_have(self, name: str) -> bool:
        """Whether every input brings one of the `given` columns."""
        return not (self.logs or self.stores) and all(name in table.layout.given for table in self.tables)

    @cached_property
    def _lacks_of_each(self) -> set[Lacks]:
        dialects = {log.dialect for log in self.logs if log.dialect}
        of_stores = (one for store in self.stores for one in store.lacks.values())
        return {*(one.lacks for one in dialects), *of_stores, *(table.layout.lacks for table in self.tables)}

    @property
    def lacks(self) -> Lacks:
        """What no input logs, as far as their heads show."""
        return frozenset.intersection(*self._lacks_of_each) if self._lacks_of_each else frozenset()

    @property
    def lacks_as_one_table(self) -> Lacks:
        """The fields whose nulls mean "not logged" in a table of all these hits. `logs_agent` tells that of headers."""
        return self.lacks | (frozenset().union(*self._lacks_of_each) - {"referrer", "user_agent"})

    @property
    def may_lack(self) -> Lacks:
        """What some hit may be without. Any log can have lines without agents, and a W3C log can change its fields."""
        if any(log.has_header for log in self.logs):
            return frozenset(FIELDS)
        return frozenset({"user_agent"}).union(*self._lacks_of_each)

    @cached_property
    def clock(self) -> Clock:
        """The inputs' own, as far as their heads show it."""
        of_stores = (store.manifest.clock for store in self.stores if store.manifest.zone)
        of_tables = (table.clock for table in self.tables if table.clock)
        return common_clock([*of_stores, *of_tables, *(log.clock for log in self.logs if log.dialect)])

    def read(
        self, engine: Engine, columns: Sequence[str], period: PartFilter, range_size: int, *, whole_referrers: bool
    ) -> Dataset[ParsedBlock]:
        """The hits, in order, in at least one block. Those outside the period may be left out.

        A block has a derived column only if it is of a table that gives it.
        """
        self.check_engine(engine)
        starts = accumulate((len(store.manifest.inputs) for store in self.stores), initial=len(self.logs))
        tasks: list[Task] = [one for store in self.stores for one in store.slices(period, next(starts))]
        of_tables = [name for name in columns if name not in PLACES]
        tasks += [one for table in self.tables for one in table.ranges(of_tables, is_local=engine.is_local)]
        of_logs = {LOG_NAME: self.log_names} if LOG_NAME in columns else {}
        of_logs |= {NAMED_HOST: self.hosts} if self.sites and "host" in columns else {}
        columns = [*(name for name in columns if name != LOG_NAME), *([LOG] if of_logs else [])]
        columns = [name for name in columns if column(name).is_parsed]
        if self.logs or not tasks:
            tasks += cut_at_first_agents(plan_tasks(self.logs, range_size), engine)
        fields = self.fields
        own = (name for name in columns if name not in (*PARSED, *PLACES, *FLAGS, *BEFORE_MASKS))
        # The parser knows a format's own field by its name in the log, after `OWN`.
        parser_names = {name: name for name in columns} | {
            name: OWN + fields.get(find_field(name, fields) or "", name) for name in own
        }
        request = Request(
            tuple(dict.fromkeys(parser_names.values())),
            bool(self.rejects),
            whole_referrers=whole_referrers,
        )
        together = max(BLOCKS_TOGETHER * blocks.BLOCK_SIZE // range_size, 1)
        return engine.expand(tasks, _blocks, together=together).map(partial(_read, request, parser_names, of_logs))

    @cached_property
    def log_names(self) -> pl.Series:
        """The column `log` for each of the `origins`."""
        paths = [one.path for one in self.origins]
        names = log_names([*paths, *self.other_paths])
        return pl.Series([names[path] for path in paths], dtype=pl.String)

    @cached_property
    def hosts(self) -> pl.Series:
        """The host that each of the `origins` has by its name."""
        return pl.Series([site_in(one.path, self.sites) for one in self.origins], dtype=pl.String)

    def offsets(self, engine: Engine) -> Offsets:
        """The offsets of the logs' times, from an extra pass."""
        reads = self.only(self.logs).read(engine, ["time"], PartFilter(), blocks.BLOCK_SIZE, whole_referrers=False)
        return sum(reads.map(lambda read: read[1].offsets), Offsets())

    def check_engine(self, engine: Engine) -> None:
        if not engine.is_local and self.has_pipes:
            raise UsageError("Spark's workers cannot read a pipe. Save it as a file that they can all reach.")

    def with_progress(self, engine: Engine, reads: Dataset[tuple[T, Account]]) -> Dataset[tuple[T, Account]]:
        """Pass the blocks on, show progress, save rejects and enforce --strict. That takes the accounts in order."""
        if engine.is_local:
            return reads.stream(self._watch)
        if not (self.rejects or self.accounting.strict):
            return reads
        kept, accounts = reads.map(lambda read: ((read[0], read[1].brief()), read[1])).keep()
        deque(self._watch((None, account) for account in accounts), maxlen=0)
        return kept

    def _watch(self, reads: Iterable[tuple[T, Account]]) -> Iterator[tuple[T, Account]]:
        so_far, size = Account(), self.size
        for item, account in reads:
            if self.rejects and len(account.rejects):
                self.rejects.add(so_far.next_rejects(account))
            so_far = (so_far + account).brief()
            if self.accounting.strict and so_far.rejected:
                raise StrictError(
                    f"--strict stops at {so_far.example(self.names, anonymize=self.accounting.anonymize)}"
                )
            progress(so_far.progress, size)
            yield item, account.brief()
        if size:  # parts of a store may have been passed over
            progress(size, size)

    def conclude(self, account: Account) -> None:
        """Say what was left out."""
        if skipped := self.skipped:
            names = ", ".join(inert(log.source.name) for log in skipped[:20]) + (", …" if skipped[20:] else "")
            warn(f"skipped {plural(len(skipped), 'file')} that no log format fits: {names}. See `logkin formats`.")
        if inferred := [log for log in self.logs if log.dialect and log.dialect.format.inferred]:
            name, more = inert(inferred[0].source.name), f" and {len(inferred) - 1:,} more" if inferred[1:] else ""
            notice(f"The layout of {name}{more} was inferred. `logkin formats` prints it as a --log-format.")
        for message in dict.fromkeys(table.caveat for table in self.tables if table.caveat):
            notice(message)
        if any(not log.source.named for log in self.logs) and any(t.source and not t.source.named for t in self.tables):
            notice("Both logs and Parquet files were found. If those were made from these logs, requests count twice.")
        if account.rejected:
            first = account.example(self.names, anonymize=self.accounting.anonymize)
            where = f"All are in {self.accounting.rejects}." if self.rejects else "--rejects FILE saves them all."
            warn(f"{account.summary()} The first is {first}\n{where}")
        if account.without_zone and not any(log.parsing.log_tz for log in self.logs):
            notice(f"{plural(account.without_zone, 'time')} had no zone, so UTC was assumed. --log-tz sets another.")


def _blocks(task: Task) -> Iterator[LogBlock | Slice | TableBlock]:
    if isinstance(task, TableRange):
        return task.blocks()
    return iter([task]) if isinstance(task, Slice) else blocks_of(task)


def _read(
    request: Request, parser_names: dict[str, str], of_logs: dict[str, pl.Series], block: LogBlock | Slice | TableBlock
) -> ParsedBlock:
    """`parser_names` has what the parser calls each column, and `of_logs` the columns with one value for each log."""
    if isinstance(block, TableBlock):
        return block.read()
    if isinstance(block, Slice):
        hits, account = block.read(list(parser_names)), Account(progress=block.size)
    else:
        lacks = block.dialect.lacks
        parsed = [
            *(name for name in request.columns if name not in (*FLAGS, *BEFORE_MASKS)),
            *flag_sources(parser_names, lacks),
        ]
        hits, account = read_block(replace(request, columns=tuple(dict.fromkeys(parsed))), block)
        hits = with_flags(hits, parser_names, lacks).with_columns(
            {name: null_column(name, len(hits)) for name in BEFORE_MASKS}
        )
        hits = Hits({name: hits[source] for name, source in parser_names.items()}, len(hits))
    return hits.with_columns({name: hits[LOG].map(values.gather) for name, values in of_logs.items()}), account


@contextmanager
def open_inputs(logs: Any, options: Options, find: Finder) -> Iterator[Inputs]:
    """Find out how to read each input of a query."""
    parsing, accounting = options.parsing, options.accounting
    parsing.check()
    with ExitStack() as stack:
        paths, frames = paths_and_frames(logs)
        stores, others = open_stores(paths)
        sources, parquets = unpack(find(others, stack) if others or not (stores or frames) else [], stack)
        tables, unfit = [InputTable.of_frame(frame, parsing) for frame in frames], []
        for source in parquets:
            try:
                tables.append(InputTable.of_parquet(source, parsing, stack))
            except NoHits as error:
                if source.named or accounting.strict:
                    raise
                unfit.append((Log(source, parsing), error))
        if unfit and not (sources or stores or tables):
            raise unfit[0][1]
        if stores:  # a log is looked up in them before it is read
            sources = [spooled(one, stack) for one in sources]
        found = detect_as_before(
            sources, [store.manifest for store in stores], options.explicit_parsing, parsing, stack
        )
        inputs = inputs_of(found, stores, tables, parsing, accounting, stack)
        yield replace(inputs, skipped=[*inputs.skipped, *(log for log, _ in unfit)])


def inputs_of(
    found: Sequence[Log],
    stores: list[Snapshot],
    tables: list[InputTable],
    parsing: ParseOptions,
    accounting: InputOptions,
    stack: ExitStack,
) -> Inputs:
    """Refuse what cannot be read. The file of rejects is written when the stack closes."""
    logs = [log for log in found if log.dialect or log.is_empty]
    skipped = [log for log in found if not (log.dialect or log.is_empty)]
    for log in skipped:
        if log.source.named or log.doubt or accounting.strict or not (logs or stores or tables):
            from logkin.detection.diagnosis import explain

            raise LogkinError(explain(log, log.parsing, anonymize=accounting.anonymize))
    load_kernels()  # here, so that a first run compiles them before any task starts
    stored = {one.host for store in stores for one in store.manifest.inputs if one.host}
    inputs = Inputs(logs, skipped, stores, parsing, accounting, tables=tables, sites=named_sites(logs) | stored)
    if not accounting.rejects:
        return inputs
    saving = rejects_file(accounting.rejects, inputs.names, inputs.paths, anonymize=accounting.anonymize)
    return replace(inputs, rejects=stack.enter_context(saving))
