"""The logs and stores of a run, and the account of their lines."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from logkin.columns import own_column
from logkin.engines.dataset import Dataset, Engine
from logkin.errors import LogkinError, UsageError
from logkin.files import blocks
from logkin.files.blocks import spooled
from logkin.files.disks import absolute
from logkin.files.sources import find_sources
from logkin.hits import Hits
from logkin.jobs.rejects import RejectsFile, StrictError, rejects_file
from logkin.kernels.library import load_kernels
from logkin.notices import inert, notice, plural, progress, warn
from logkin.parsing.account import Account
from logkin.parsing.convert import PARSED
from logkin.parsing.detect import Log, detect
from logkin.parsing.format import OWN, find_field
from logkin.parsing.framing import Batch, Block, Range, frame, plan_tasks
from logkin.parsing.misfit import explain
from logkin.parsing.parse import Parsing
from logkin.parsing.reader import Request, read_block
from logkin.store.reading import Period, Slice, Snapshot, open_stores
from logkin.zones import Zone

T = TypeVar("T")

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

    @property
    def zone_name(self) -> str:
        """The zone that all inputs start with, else UTC."""
        zones = {store.manifest.zone for store in self.stores if store.manifest.zone}
        for log in self.logs:
            if log.reading:
                zones.add(self.parsing.zone.name if log.offset is None else Zone(minutes=log.offset).name)
        return zones.pop() if len(zones) == 1 else "UTC"

    def read(
        self, engine: Engine, columns: Sequence[str], period: Period, range_size: int, *, whole_referrers: bool
    ) -> Dataset[tuple[Hits, Account]]:
        """The hits, in order, in at least one block. Those outside the period may be left out."""
        if not engine.is_local and any(log.opened for log in self.logs):
            raise UsageError("Spark's workers cannot read a pipe. Save it as a file that they can all reach.")
        tasks: list[Range | Batch | Slice] = [one for store in self.stores for one in store.slices(period)]
        if self.logs or not tasks:
            tasks += plan_tasks(self.logs, self.parsing.encoding, range_size)
        fields = self.fields
        asked = {
            name: name if name in PARSED else OWN + fields.get(find_field(name, fields) or "", name) for name in columns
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
        if account.rejected:
            first = account.example(self.names, anonymize=self.accounting.anonymize)
            where = f"All are in {self.accounting.rejects}." if self.rejects else "--rejects FILE saves them all."
            warn(f"{account.summary()} The first is {first}\n{where}")
        if account.without_zone and not self.parsing.log_tz:
            notice(f"{plural(account.without_zone, 'time')} had no zone, so UTC was assumed. --log-tz sets another.")


def _blocks(task: Range | Batch | Slice) -> Iterator[Range | Block | Slice]:
    return iter([task]) if isinstance(task, Slice) else frame(task)


def _read(request: Request, columns: dict[str, str], block: Range | Block | Slice) -> tuple[Hits, Account]:
    """`columns` has what the parser calls each column."""
    if isinstance(block, Slice):
        return block.read(list(columns)), Account(progress=block.size)
    hits, account = read_block(request, block)
    return Hits({name: hits[parsed] for name, parsed in columns.items()}, len(hits)), account


@contextmanager
def open_inputs(
    paths: Sequence[str], parsing: Parsing, accounting: Accounting, store: str | None = None
) -> Iterator[Inputs]:
    """Find out how to read each input.

    For an ingest into `store`, its own files are no inputs, and pipes can be read more than once.
    """
    _ = parsing.formats, parsing.zone, parsing.proxies  # wrong options fail before any file is touched
    with ExitStack() as stack:
        stores, others = open_stores(paths)
        sources = find_sources(others) if others or not stores else []
        if store:
            sources = [spooled(one, stack) for one in sources if not one.location.startswith(absolute(store) + os.sep)]
        found = detect(sources, parsing, stack)
        logs = [log for log in found if log.reading or log.is_empty]
        skipped = [log for log in found if not (log.reading or log.is_empty)]
        for log in skipped:
            if log.source.named or accounting.strict or not (logs or stores):
                raise LogkinError(explain(log, parsing, anonymize=accounting.anonymize))
        load_kernels()  # here, so that a first run compiles them before any task starts
        inputs = Inputs(logs, skipped, stores, parsing, accounting)
        if accounting.rejects:
            saving = rejects_file(accounting.rejects, inputs.names, inputs.paths, anonymize=accounting.anonymize)
            inputs = replace(inputs, rejects=stack.enter_context(saving))
        yield inputs
