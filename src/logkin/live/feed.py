"""A job's inputs as blocks of hits: first what they hold, and then what is written to them."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.notices import excerpt, inert, progress, say_now, warn
from logkin.columns import derive
from logkin.columns.parsed import LOG_NAME
from logkin.columns.time import MINUTE_NUMBER
from logkin.engines.batches import batches, drained
from logkin.files import blocks
from logkin.files.disks import absolute
from logkin.hits import Hits, concat
from logkin.kernels.declare import Numbers
from logkin.live.copies import LiveCopies, with_ids
from logkin.live.following.follower import Follower
from logkin.parsing.account import Account, total
from logkin.parsing.log import Log
from logkin.pipeline.copies import find_copies
from logkin.pipeline.days import cuts_for, in_runs_of_days, sizes_by_time
from logkin.pipeline.inputs import ParsedBlock
from logkin.pipeline.load import BATCH_SIZE
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Plan
from logkin.pipeline.reading import filter_block, parsed_blocks, read_blocks
from logkin.pipeline.rejects import StrictError
from logkin.pipeline.run import Run, open_run
from logkin.store.snapshot import PartFilter

AT_ONCE = 2  # blocks of new lines
ERROR_LOG = r"(?:^|[/._-])error[._]log[^/]*$"  # nginx and Apache keep one beside the access log


@dataclass
class Arrival:
    """Some new hits. Whoever takes them empties the lists, so that the hits are not held twice."""

    reads: list[ParsedBlock]
    unfinished: list[ParsedBlock] | None = None  # all last lines that lack their end, if they have changed
    withdrawn: Sequence[int] | Numbers = ()  # the ids of earlier hits that have turned out to be copies
    is_history: bool = False  # these are whole days, and later ones follow


@dataclass
class Feed:
    run: Run
    follower: Follower
    copies: LiveCopies | None  # None with --keep-copies
    as_stored: Callable[[Hits, Account], Hits] = lambda hits, _: hits  # for new lines, as a store would mask them
    names: dict[str, None] = field(default_factory=dict)  # of the logs that lines have come from
    problems: list[str] = field(default_factory=list)  # at the last look
    looking_since: float | None = None  # while it brings lines: when it began to
    _unfinished_lines: int = 0
    _later: Account = field(default_factory=Account)
    _said: set[str] = field(default_factory=set)

    def first(self, plan: Plan, since: datetime | None = None, *, by_day: bool = False) -> Iterator[Arrival]:
        """What the inputs held at the start: in one piece, if that fits in memory.

        Otherwise the pieces are in the order of the input, or runs of days. `since` spares a store's earlier parts.
        """
        accounts, size = list[Account](), int(BATCH_SIZE * self.run.engine.buffer_size)

        def noted(reads: list[ParsedBlock]) -> list[ParsedBlock]:
            accounts.append(total(account for _, account in reads))
            return reads

        pieces = map(noted, batches(size // 2 if by_day else size, self._first_blocks(plan, PartFilter(since))))
        if by_day:
            count, runs = self._runs_of_days(pieces, accounts)
            for number, hits in enumerate(runs):
                reads = [
                    (one, Account() if number or place else total(accounts)) for place, one in enumerate(drained(hits))
                ]
                is_last = number == count - 1
                yield Arrival(reads, self._unfinished(plan) if is_last else None, is_history=not is_last)
        else:
            yield from (Arrival(reads, self._unfinished(plan)) for reads in pieces)
        progress(0, 0)
        self.run.inputs.conclude(total(accounts))
        say_now()

    def _runs_of_days(
        self, pieces: Iterable[list[ParsedBlock]], accounts: list[Account]
    ) -> tuple[int, Iterable[list[Hits]]]:
        engine = self.run.engine

        def joined(numbered: tuple[int, list[ParsedBlock]]) -> tuple[tuple[int, Hits], pl.DataFrame]:
            hits = concat(hits for hits, _ in drained(numbered[1]))
            sizes = sizes_by_time(derive(hits, [MINUTE_NUMBER], self.run.rules))
            return (numbered[0], hits), sizes

        kept, sizes = engine.items(pieces).numbered().keep_each(joined, is_read_once=True)
        rules = self.run.with_resolved_zone(total(accounts).offsets).rules
        cuts = cuts_for(dict(enumerate(sizes)), engine.buffer_size, rules)
        return cuts.count, in_runs_of_days(kept, cuts, rules)

    def _first_blocks(self, plan: Plan, period: PartFilter) -> Iterator[ParsedBlock]:
        run = self.run
        if not self.copies:
            return iter(read_blocks(run, plan, period))
        reads = parsed_blocks(run, plan, period, are_compared=True)
        blocks = self.copies.first(find_copies(run.inputs, run.engine, reads, self.copies.ledger))
        return iter(run.engine.items(blocks).map(partial(filter_block, plan, run.rules, run.clock)))

    def later(self, plan: Plan) -> Iterator[Arrival | None]:
        """The new hits of each look, or None if it finds nothing. It ends when no input can grow any more."""
        while not self.follower.has_ended:
            self.follower.wait()
            logs, has_come = list[Log](), False
            self.looking_since = time.monotonic()
            for log in self.follower.look():
                logs.append(log)
                if sum(one.source.size or 0 for one in logs) >= AT_ONCE * blocks.BLOCK_SIZE:
                    yield self._arrival(plan, logs)
                    logs, has_come = [], True
            if logs:
                yield self._arrival(plan, logs)
            elif not has_come:
                yield None
            self.problems, self.looking_since = self._problems(), None
            for message in self.problems:
                self._warn_once(message, message)
            say_now()
        if self._later.rejected:
            warn(f"while following, {self._later.summary()}")

    def _problems(self) -> list[str]:
        """What keeps lines from being counted."""
        known = {log.source.path for log in self.run.inputs.skipped}
        names = (name for name in self.follower.skipped() if name not in known and not re.search(ERROR_LOG, name))
        skipped = (f"skipped {name}, which no log format fits." for name in names)
        return [inert(message) for message in (*self.follower.files.problems(), *skipped)]

    def _unfinished(self, plan: Plan) -> list[ParsedBlock] | None:
        files = self.follower.files
        if files.unfinished_lines == self._unfinished_lines:
            return None
        self._unfinished_lines = files.unfinished_lines
        reads = self._parsed(plan, files.unfinished())
        return self._chosen(plan, [(with_ids(hits) if self.copies else hits, account) for hits, account in reads])

    def _arrival(self, plan: Plan, logs: list[Log]) -> Arrival:
        reads = self._read(plan, logs)
        reads, withdrawn = self.copies.later(logs, reads) if self.copies else (reads, ())
        return Arrival(self._chosen(plan, reads), self._unfinished(plan), withdrawn)

    def _chosen(self, plan: Plan, reads: list[ParsedBlock]) -> list[ParsedBlock]:
        return [filter_block(plan, self.run.rules, self.run.clock, block) for block in reads]

    def _read(self, plan: Plan, logs: list[Log]) -> list[ParsedBlock]:
        self.names |= dict.fromkeys(log.source.name for log in logs)
        reads, accounting = self._parsed(plan, logs), self.run.inputs.accounting
        account = total(one for _, one in reads)
        self._later = total([self._later, account])
        if account.rejected:
            number, _, reason, text = account.rejects.row(0)
            line = f"a line of {inert(logs[number].source.name)} ({reason})"
            line += "." if accounting.anonymize else f":\n  {excerpt(text or '')}"
            if accounting.strict:
                raise StrictError(f"--strict stops at {line}")
            self._warn_once(reason, f"rejected {line}\nFurther lines like it are counted, and not shown.")
        return reads

    def _parsed(self, plan: Plan, logs: list[Log]) -> list[ParsedBlock]:
        inputs = self.run.inputs
        paths = (
            (*(one.path for one in inputs.origins), *map(absolute, self.names))
            if LOG_NAME in plan.reading.columns
            else ()
        )
        inputs = replace(inputs.only(logs), late_fields=tuple(inputs.fields.values()), other_paths=paths)
        reads = parsed_blocks(replace(self.run, inputs=inputs), plan, PartFilter(), are_compared=bool(self.copies))
        return [(self.as_stored(hits, account), account) for hits, account in reads]

    def _warn_once(self, about: str, message: str) -> None:
        if about not in self._said:
            self._said.add(about)
            warn(message)


@contextmanager
def open_feed(
    logs: Any, options: Options, check: Callable[[Run], object], *, must_follow: bool = True, is_for_rows: bool = False
) -> Iterator[Feed]:
    """Open a feed as `open_run` opens a run. `must_follow` goes to `Follower`.

    With `is_for_rows`, a hit that has been passed on is never withdrawn as a copy.
    """
    follower = follower_for(options, must_follow=must_follow, waits=is_for_rows)
    with open_run(logs, options, check, follower.start) as run:
        follower.files.learn(run.inputs.logs)
        yield feed_of(run, follower, can_withdraw=not is_for_rows)


def follower_for(options: Options, *, must_follow: bool = True, waits: bool = False) -> Follower:
    if options.resources.spark:
        raise UsageError("--spark does not work on a log that is being followed. Leave it out.")
    if options.accounting.rejects:
        raise UsageError("--rejects does not work on a log that is being followed. Run `clean --rejects` on it.")
    return Follower(options.parsing, must_follow, waits, options.selection.keep_copies)


def feed_of(run: Run, follower: Follower, *, can_withdraw: bool = True) -> Feed:
    copies = LiveCopies(run.inputs, run.engine.buffer_size // 2, can_withdraw)
    return Feed(run, follower, None if run.options.selection.keep_copies else copies)
