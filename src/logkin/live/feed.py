"""A job's inputs as blocks of hits: first what they hold, and then what is written to them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from logkin.base.errors import UsageError
from logkin.base.notices import excerpt, inert, progress, say_now, warn
from logkin.columns.parsed import LOG_NAME
from logkin.engines.batches import batches
from logkin.files import blocks
from logkin.files.disks import absolute
from logkin.kernels.declare import Numbers
from logkin.live.copies import LiveCopies, with_ids
from logkin.live.following.follower import Follower
from logkin.parsing.account import Account, total
from logkin.parsing.log import Log
from logkin.pipeline.copies import judged
from logkin.pipeline.inputs import ParsedBlock
from logkin.pipeline.load import BATCH_STAGES
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Plan
from logkin.pipeline.reading import chosen, parsed_blocks, read_blocks
from logkin.pipeline.rejects import StrictError
from logkin.pipeline.run import Run, open_run
from logkin.store.snapshot import Period

AT_ONCE = 2  # blocks of new lines


@dataclass(frozen=True)
class Arrival:
    """Whoever takes it empties its lists, so that the hits are not held twice."""

    reads: list[ParsedBlock]
    unfinished: list[ParsedBlock] | None = None  # all last lines that lack their end, if they have changed
    withdrawn: Sequence[int] | Numbers = ()  # the ids of earlier hits that have turned out to be copies


@dataclass
class Feed:
    run: Run
    follower: Follower
    copies: LiveCopies | None  # None with --keep-copies
    names: dict[str, None] = field(default_factory=dict)  # of the logs that lines have come from
    problems: list[str] = field(default_factory=list)  # at the last look
    looking_since: float | None = None  # while it brings lines: when it began to
    _unfinished_lines: int = 0
    _later: Account = field(default_factory=Account)
    _said: set[str] = field(default_factory=set)

    def first(self, plan: Plan) -> Iterator[Arrival]:
        """What the inputs held at the start: in one piece, if that fits in memory."""
        account, size = Account(), int(BATCH_STAGES * self.run.engine.stage_size)
        for reads in batches(size, self._first_blocks(plan)):
            account = total([account, *(one for _, one in reads)])
            yield Arrival(reads, self._unfinished(plan))
        progress(0, 0)
        self.run.inputs.conclude(account)
        say_now()

    def _first_blocks(self, plan: Plan) -> Iterator[ParsedBlock]:
        run = self.run
        if not self.copies:
            return iter(read_blocks(run, plan, Period()))
        reads = parsed_blocks(run, plan, Period(), are_compared=True)
        blocks = self.copies.first(judged(run.inputs, run.engine, reads, self.copies.ledger))
        return iter(run.engine.items(blocks).map(partial(chosen, plan, run.rules, run.clock)))

    def later(self, plan: Plan) -> Iterator[Arrival | None]:
        """None for each look that finds nothing. It ends when no input can grow any more."""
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
        skipped = (
            f"skipped {name}, which no log format fits." for name in self.follower.skipped() if name not in known
        )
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
        return [chosen(plan, self.run.rules, self.run.clock, block) for block in reads]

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
        return list(parsed_blocks(replace(self.run, inputs=inputs), plan, Period(), are_compared=bool(self.copies)))

    def _warn_once(self, about: str, message: str) -> None:
        if about not in self._said:
            self._said.add(about)
            warn(message)


@contextmanager
def open_feed(
    logs: Any, options: Options, check: Callable[[Run], object], *, must_follow: bool = True, is_for_rows: bool = False
) -> Iterator[Feed]:
    """Like `open_run`. `must_follow` is a `Follower`'s. Rows cannot be taken back once they are written."""
    if options.resources.spark:
        raise UsageError("--spark does not work on a log that is being followed. Leave it out.")
    if options.accounting.rejects:
        raise UsageError("--rejects does not work on a log that is being followed. Run `clean --rejects` on it.")
    follower = Follower(options.parsing, must_follow, waits=is_for_rows, keeps_copies=options.selection.keep_copies)
    with open_run(logs, options, check, follower.start) as run:
        follower.files.learn(run.inputs.logs)
        copies = LiveCopies(run.inputs, run.engine.stage_size // 2, can_withdraw=not is_for_rows)
        yield Feed(run, follower, None if options.selection.keep_copies else copies)
