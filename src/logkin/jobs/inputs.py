"""The logs and stores of a run, and the account of their lines."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from logkin.columns import own_column
from logkin.engines.dataset import Dataset, Engine
from logkin.engines.local import local_engine
from logkin.errors import LogkinError, UsageError
from logkin.files.blocks import spooled
from logkin.files.disks import absolute
from logkin.files.encoding import FORMATS
from logkin.files.output import Output, Rows
from logkin.files.sources import find_sources
from logkin.notices import inert, notice, plural, progress, warn
from logkin.parsing.convert import PARSED
from logkin.parsing.detect import Log, detect
from logkin.parsing.format import OWN, find_field
from logkin.parsing.framing import Batch, Block, Range, frame, plan_tasks
from logkin.parsing.ledger import REJECTS, Ledger, Tally, read_block
from logkin.parsing.misfit import explain
from logkin.parsing.parse import Parsing
from logkin.store.reading import Period, Slice, Snapshot, open_stores
from logkin.zones import Zone


@dataclass(frozen=True)
class Accounting:
    """The options for what cannot be read."""

    rejects: str | None = None
    strict: bool = False
    anonymize: bool = False


@dataclass
class Inputs:
    logs: list[Log]
    skipped: list[Log]
    stores: list[Snapshot]
    parsing: Parsing
    accounting: Accounting
    ledger: Ledger

    @property
    def paths(self) -> list[str]:
        """Every file that no output may replace."""
        logs = (log.source.path for log in self.logs)
        return [*logs, *(path for store in self.stores for path in store.paths)]

    @property
    def fields(self) -> dict[str, str]:
        """The own fields that the logs' heads show, by their columns."""
        return {own_column(name): name for log in self.logs for name in log.extras}

    @property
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

    def read(self, engine: Engine, columns: Sequence[str], period: Period) -> Dataset[pl.DataFrame]:
        """The hits, in order, in at least one frame. Those outside the period may be left out."""
        if not engine.is_local and any(log.opened for log in self.logs):
            raise UsageError("Spark's workers cannot read a pipe. Save it as a file that they can all reach.")
        slices = [one for store in self.stores for one in store.slices(period)]
        tasks: list[Range | Batch | Slice] = [*slices]
        if self.logs or not tasks:
            tasks += plan_tasks(self.logs, self.parsing.encoding)
        sizes = [*(log.source.size for log in self.logs), *(one.size for one in slices)]
        fields = self.fields
        asked = {
            name: name if name in PARSED else OWN + fields.get(find_field(name, fields) or "", name) for name in columns
        }
        step = partial(_read, self.parsing, asked, bool(self.accounting.rejects))
        return engine.expand(tasks, _blocks).map_noting(step, partial(self.note, total_size(sizes)))

    def note(self, total: int | None, tally: Tally | int) -> None:
        """Take the account of a block of a log, or the size of a slice of a store."""
        if isinstance(tally, Tally):
            self.ledger.add(tally)
        else:
            self.ledger.progress += tally
        progress(self.ledger.progress, total)


def total_size(sizes: Sequence[int | None]) -> int | None:
    return None if None in sizes else sum(filter(None, sizes))


def _blocks(task: Range | Batch | Slice) -> Iterator[Range | Block | Slice]:
    return iter([task]) if isinstance(task, Slice) else frame(task)


def _read(parsing: Parsing, columns: dict[str, str], all_rejects: bool, block: Range | Block | Slice) -> Any:
    """`columns` has what the parser calls each column."""
    if isinstance(block, Slice):
        return block.read(list(columns)), block.size
    hits, tally = read_block(block, parsing, list(dict.fromkeys(columns.values())), all_rejects=all_rejects)
    return pl.DataFrame([hits[parsed].alias(name) for name, parsed in columns.items()]), tally


@contextmanager
def open_inputs(
    paths: Sequence[str], parsing: Parsing, accounting: Accounting, store: str | None = None
) -> Iterator[Inputs]:
    """Find out how to read each input. When the job is done, say what was left out.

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
        ledger = Ledger([log.source.name for log in logs], anonymize=accounting.anonymize)
        inputs = Inputs(logs, skipped, stores, parsing, accounting, ledger)
        with _rejects_file(inputs) as keep:
            ledger.on_rejects = keep
            yield inputs
    if skipped:
        names = ", ".join(inert(log.source.name) for log in skipped[:20]) + ", …" * (len(skipped) > 20)
        warn(f"skipped {plural(len(skipped), 'file')} that no log format fits: {names}. See `logkin formats`.")
    if ledger.rejected:
        where = f"All are in {accounting.rejects}." if accounting.rejects else "--rejects FILE saves them all."
        warn(f"{ledger.summary()}\n{where}")
    if ledger.without_zone and not parsing.log_tz:
        notice(f"{plural(ledger.without_zone, 'time')} had no zone, so UTC was assumed. --log-tz sets another.")


class _Strict(LogkinError):
    pass


@contextmanager
def _rejects_file(inputs: Inputs) -> Iterator[Callable[[pl.DataFrame], None]]:
    """A function that takes rejected lines, which are written when the job ends."""
    accounting = inputs.accounting
    output = Output(accounting.rejects)
    if output.kind not in FORMATS:
        output = Output(accounting.rejects, format="tsv")
    output.check(inputs.paths)
    with local_engine() as engine:
        saved: list[Callable[[], pl.DataFrame]] = []

        def keep(rejects: pl.DataFrame) -> None:
            if accounting.rejects:
                saved.append(engine.scratch.save(rejects))
            if accounting.strict:
                raise _Strict(f"--strict stops at {inputs.ledger.example}")

        def write() -> None:
            if accounting.rejects:
                output.deliver(Rows(engine.items(load() for load in saved), REJECTS))

        try:
            yield keep
        except _Strict:
            write()
            raise
        write()
