"""Logs and stores that a query reads beside a store: what that store has of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from logkin.copies.overlap import shared_lines
from logkin.copies.traces import stretches_of
from logkin.parsing.detect import Log
from logkin.parsing.stretches import END, Stretches
from logkin.store.manifest import Input
from logkin.store.matching import Content
from logkin.store.pool import Pool
from logkin.store.reading import Snapshot
from logkin.store.recognising import Match, Register


def held_lines(
    store: Snapshot, logs: Sequence[Log], trace_of: Callable[[Log], pl.DataFrame]
) -> Iterator[tuple[int, Stretches]]:
    """The position of each log of which the store has some lines, and those lines."""
    register = Register(store.manifest, store.read)
    for number, log in enumerate(logs):
        if not log.reading:
            continue
        match = register.match(Content(log, store.manifest.anonymized))
        held = _prefix(match, trace_of) if match else None
        if not (match and match.rest is None):
            rest = trace_of(log.without(Stretches.between(1, _last_known_line(match))) if match else log)
            copied = _copied(store, rest, match.known.id if match else len(store.manifest.inputs))
            held = held | copied if held and copied else held or copied
        if held:
            yield number, held


def _last_known_line(match: Match) -> int:
    known = match.known
    if match.rest is None:
        return END
    has_tail_row = known.tail_size and match.rest.replaces_tail and not (known.tail_rejected or known.tail_ignored)
    return known.lines + 1 if has_tail_row else known.lines


def _prefix(match: Match, trace_of: Callable[[Log], pl.DataFrame]) -> Stretches:
    """The lines that the store has by the whole-prefix rule, unless it has pruned them."""
    if match.known.pruned_before is None:
        return Stretches.between(1, _last_known_line(match))
    trace = trace_of(match.content.log)
    is_held = (trace["line"] <= _last_known_line(match)) & (trace["time"] >= match.known.pruned_before)
    return Stretches.of_rows(trace["line"].to_numpy(), is_held.to_numpy())


def _copied(store: Snapshot, trace: pl.DataFrame, own_input: int) -> Stretches | None:
    """The lines that are proven copies of another input's."""
    if trace.is_empty():
        return None
    first, last = trace.select(first=pl.min("time"), last=pl.max("time")).row(0)
    near = (part for part in store.manifest.parts if part.first <= last and first <= part.last)
    ids = {number for part in near for number in part.inputs if number != own_input}
    copies = list(Pool.of(store.manifest, store.read, ids).copies(trace, trace, ids, own_input))
    if not copies:
        return None
    return stretches_of(trace, pl.concat(copy.shared["line"] for copy in copies))


def without_rows_of(store: Snapshot, earlier: Snapshot) -> Snapshot:
    """A store without the files that an earlier one has too, and without the rows of logs that both have taken."""
    files = {(part.path, part.checksum) for part in earlier.manifest.parts}
    parts = [part for part in store.manifest.parts if (part.path, part.checksum) not in files]
    register, ids = Register(earlier.manifest, earlier.read), {number for part in parts for number in part.inputs}
    rows = []
    for known in (one for one in store.manifest.inputs if one.id in ids):
        for other in register.starting_with(known.head):
            trace = _trace(store, known)
            rows.append(trace.join(shared_lines(trace, _trace(earlier, other)), on="line", how="semi")["row"])
    if len(parts) == len(store.manifest.parts) and not any(map(len, rows)):
        return store
    left_out = pl.concat([store.left_out, *rows])
    return replace(store, left_out=left_out, skipped=store.skipped | {path for path, _ in files})


def _trace(store: Snapshot, known: Input) -> pl.DataFrame:
    return Pool.of(store.manifest, store.read, [known.id]).trace(known)
