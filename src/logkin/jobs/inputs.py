"""The logs and stores of a run, and the account of their lines."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias, TypeVar

from logkin.clocks import Clock, common_clock
from logkin.columns import own_column
from logkin.engines.dataset import Dataset, Engine
from logkin.errors import LogkinError, UsageError
from logkin.files import blocks
from logkin.files.holding import held_sources, spooled
from logkin.hits import Hits
from logkin.jobs.rejects import RejectsFile, StrictError, rejects_file
from logkin.kernels.library import load_kernels
from logkin.notices import inert, notice, plural, progress, warn
from logkin.parsing.account import Account
from logkin.parsing.convert import PARSED
from logkin.parsing.detect import Log, detect
from logkin.parsing.format import OWN, find_field
from logkin.parsing.framing import Batch, Block, Range, frame, plan_tasks
from logkin.parsing.lacking import FIELDS, FLAGS, Lacks, flag_sources, with_flags
from logkin.parsing.parse import Parsing
from logkin.parsing.reader import PLACES, Request, read_block
from logkin.store.reading import Period, Slice, Snapshot, open_stores

T = TypeVar("T")
Read: TypeAlias = tuple[Hits, Account]

BLOCKS_TOGETHER = 16  # in one task of a cluster


@dataclass(frozen=True)
class Accounting:
    """The options for what cannot be read."""

    rejects: str | None = None
    strict: bool = False
    anonymize: bool = False


@dataclass(frozen=True)
class Inputs:
    logs: list[Log]
    skipped: list[Log]
    stores: list[Snapshot]
    parsing: Parsing
    accounting: Accounting
    rejects: RejectsFile | None = None

    @property
    def size(self) -> int | None:
        """In bytes. None if there is a pipe."""
        sizes = [*(log.source.size for log in self.logs), *(one.bytes for s in self.stores for one in s.manifest.parts)]
        return None if None in sizes else sum(filter(None, sizes))

    @property
    def has_pipes(self) -> bool:
        return any(log.source.size is None for log in self.logs)

    @property
    def names(self) -> list[str]:
        return [log.source.name for log in self.logs]

    @property
    def paths(self) -> list[str]:
        """Every file that no output may replace."""
        logs = (log.source.path for log in self.logs)
        return [*logs, *(path for store in self.stores for path in store.paths)]

    @property
    def fields(self) -> dict[str, str]:
        """The own fields that the logs' heads show, by their columns."""
        return {own_column(name): name for log in self.logs for name in log.extras}

    @cached_property
    def extras(self) -> list[str]:
        """The columns for the formats' own fields."""
        return list(dict.fromkeys([*self.fields, *(name for store in self.stores for name in store.extras)]))

    @cached_property
    def _lacks_of_each(self) -> set[Lacks]:
        readings = {log.reading for log in self.logs if log.reading}
        return {*(one.lacks for one in readings), *(one for store in self.stores for one in store.lacks.values())}

    @property
    def lacks(self) -> Lacks:
        """What no input logs, as far as their heads show."""
        return frozenset.intersection(*self._lacks_of_each) if self._lacks_of_each else frozenset()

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
        return common_clock([*of_stores, *(log.clock for log in self.logs if log.reading)])

    def read(
        self, engine: Engine, columns: Sequence[str], period: Period, range_size: int, *, whole_referrers: bool
    ) -> Dataset[Read]:
        """The hits, in order, in at least one block. Those outside the period may be left out."""
        if not engine.is_local and self.has_pipes:
            raise UsageError("Spark's workers cannot read a pipe. Save it as a file that they can all reach.")
        tasks: list[Range | Batch | Slice] = [one for store in self.stores for one in store.slices(period)]
        if self.logs or not tasks:
            tasks += plan_tasks(self.logs, self.parsing.encoding, range_size)
        fields = self.fields
        own = (name for name in columns if name not in (*PARSED, *PLACES, *FLAGS))
        asked = {name: name for name in columns} | {
            name: OWN + fields.get(find_field(name, fields) or "", name) for name in own
        }
        request = Request(
            self.parsing, tuple(dict.fromkeys(asked.values())), bool(self.rejects), whole_referrers=whole_referrers
        )
        together = max(BLOCKS_TOGETHER * blocks.BLOCK_SIZE // range_size, 1)
        return engine.expand(tasks, _blocks, together=together).map(partial(_read, request, asked))

    def watched(self, engine: Engine, reads: Dataset[tuple[T, Account]]) -> Dataset[tuple[T, Account]]:
        """The same blocks, with progress shown, rejects saved and --strict enforced. That takes accounts in order."""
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
        if inferred := [log for log in self.logs if log.reading and log.reading.format.inferred]:
            name, more = inert(inferred[0].source.name), f" and {len(inferred) - 1:,} more" if inferred[1:] else ""
            notice(f"The layout of {name}{more} was inferred. `logkin formats` prints it as a --log-format.")
        if account.rejected:
            first = account.example(self.names, anonymize=self.accounting.anonymize)
            where = f"All are in {self.accounting.rejects}." if self.rejects else "--rejects FILE saves them all."
            warn(f"{account.summary()} The first is {first}\n{where}")
        if account.without_zone and not any(log.parsing.log_tz for log in self.logs):
            notice(f"{plural(account.without_zone, 'time')} had no zone, so UTC was assumed. --log-tz sets another.")


def _blocks(task: Range | Batch | Slice) -> Iterator[Range | Block | Slice]:
    return iter([task]) if isinstance(task, Slice) else frame(task)


def _read(request: Request, columns: dict[str, str], block: Range | Block | Slice) -> Read:
    """`columns` has what the parser calls each column."""
    if isinstance(block, Slice):
        return block.read(list(columns)), Account(progress=block.size)
    lacks = block.reading.lacks
    parsed = [*(name for name in request.columns if name not in FLAGS), *flag_sources(columns, lacks)]
    hits, account = read_block(replace(request, columns=tuple(dict.fromkeys(parsed))), block)
    hits = with_flags(hits, columns, lacks)
    return Hits({name: hits[source] for name, source in columns.items()}, len(hits)), account


@contextmanager
def open_inputs(paths: Sequence[str], parsing: Parsing, accounting: Accounting) -> Iterator[Inputs]:
    """Find out how to read each input of a query."""
    parsing.check()
    with ExitStack() as stack:
        stores, others = open_stores(paths)
        sources = held_sources(others, stack) if others or not stores else []
        if len(stores) + len(sources) > 1:  # they may have to be compared
            sources = [spooled(one, stack) for one in sources]
        yield inputs_of(detect(sources, parsing, stack), stores, parsing, accounting, stack)


def inputs_of(
    found: Sequence[Log], stores: list[Snapshot], parsing: Parsing, accounting: Accounting, stack: ExitStack
) -> Inputs:
    """Refuse what cannot be read. The file of rejects is written when the stack closes."""
    logs = [log for log in found if log.reading or log.is_empty]
    skipped = [log for log in found if not (log.reading or log.is_empty)]
    for log in skipped:
        if log.source.named or log.doubt or accounting.strict or not (logs or stores):
            from logkin.parsing.misfit import explain

            raise LogkinError(explain(log, log.parsing, anonymize=accounting.anonymize))
    load_kernels()  # here, so that a first run compiles them before any task starts
    inputs = Inputs(logs, skipped, stores, parsing, accounting)
    if not accounting.rejects:
        return inputs
    saving = rejects_file(accounting.rejects, inputs.names, inputs.paths, anonymize=accounting.anonymize)
    return replace(inputs, rejects=stack.enter_context(saving))
