"""Adding logs to a store: their new lines are written as rows, and then the copies among those are set apart."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from logkin.base.notices import notice, plural
from logkin.columns import own_column
from logkin.engines.dataset import Dataset, Engine
from logkin.engines.notes import with_notes
from logkin.files.blocks import block_size
from logkin.files.entries import base_name
from logkin.hits import Hits
from logkin.ledger.bookmarks import digest
from logkin.ledger.names import is_rotated
from logkin.log_formats.format import OWN
from logkin.parsing.account import Account, total
from logkin.parsing.parse import Dialect
from logkin.parsing.reader import LINE, LOG, PLACES, Request, read_block, with_lines_counted_on
from logkin.parsing.schema import PARSED
from logkin.parsing.tasks import Block, LogLines, as_blocks
from logkin.store.change import StoreChange
from logkin.store.client_keys import ClientKeys
from logkin.store.copies import sort_out_copies, spans_of
from logkin.store.fingerprints import first_record
from logkin.store.manifest import Input, Manifest, Part
from logkin.store.new_lines import Content, Continuation, LineRun
from logkin.store.parts import INPUT
from logkin.store.register import Match, Register, options_of
from logkin.times.clocks import Clock
from logkin.times.zones import microseconds

Watch: TypeAlias = Callable[[Dataset[tuple[Any, Account]]], Dataset[tuple[Any, Account]]]
Numbered: TypeAlias = tuple[int, Content]  # a log, with its position among those of the accounts


@dataclass
class _Addition:
    """What one log adds to an input. The counts grow while it is read."""

    known: Input
    old_lines: int  # that the store had before, and that are not read
    replaces: bool  # the input's rows after those lines go
    kept: int = 0
    rejected: int = 0
    tail_kept: int = 0
    tail_rejected: int = 0


def add(
    change: StoreChange,
    engine: Engine,
    logs: Sequence[Numbered],
    fields: Sequence[str],
    watch: Watch,
    *,
    keeps_copies: bool,
) -> Account:
    """Write the logs' new lines as parts. `fields` has the formats' own fields that the logs' first lines show."""
    manifest, additions = change.manifest, dict[int, _Addition]()
    own = () if manifest.anonymized else (OWN + name for name in fields)
    request = Request((*PLACES, *PARSED, *own), all_rejects=True, all_fields=not manifest.anonymized)
    # This is lazy: reading the pieces fills `additions`, and moves each input's bookmark.
    pieces = _new_lines(manifest, logs, additions, keeps_copies=keeps_copies)
    keys = ClientKeys.of(change.folder) if manifest.anonymized else None
    blocks = engine.items(as_blocks(pieces, block_size(engine.buffer_size)))
    reads = blocks.map(partial(_read, request, keys, manifest.clock)).stream(with_lines_counted_on)
    parts, accounts = with_notes(
        partial(_write_parts, change, engine), watch(reads.stream(partial(_as_rows, additions)))
    )
    if keys and additions:
        keys.save()
        _note_late_days(manifest, keys)
    if additions:
        _enter(change, engine, list(additions.values()), parts, keeps_copies=keeps_copies)
    change.merge_small_parts()
    return total(accounts)


def _new_lines(
    manifest: Manifest, logs: Sequence[Numbered], additions: dict[int, _Addition], *, keeps_copies: bool
) -> Iterator[tuple[Dialect, LogLines]]:
    """Each log that has new lines goes into `additions` before its first piece."""
    register, taken = Register(manifest), set[int]()
    for number, content in logs:
        if not (head := content.first_record_digest()):
            continue
        options = options_of(content.log.parsing)
        match = None if keeps_copies else register.match(content, head)
        if match and not match.rest and options == match.known.options:
            _note_name(match.known, base_name(content.log.source.name))
            continue
        if not match or match.known.id in taken:
            match = Match(Input(len(manifest.inputs), "", options, keeps_copies=keeps_copies), content.whole())
            manifest.inputs.append(match.known)
            register.by_head[head].append(match.known)
        additions[number], rest = _start_addition(content, match)
        taken.add(match.known.id)
        yield from _added_lines(number, content, additions[number], rest)


def _note_name(known: Input, name: str) -> None:
    """A file has just the lines of an input: rotation has renamed that, or it is a copy, which `remove` must spare."""
    if is_rotated(name, known.name):
        known.name = name
    elif name not in (known.name, *(earlier for earlier, _ in known.earlier)):
        known.earlier.append((name, known.lines))


def _start_addition(content: Content, match: Match) -> tuple[_Addition, Continuation]:
    """What is to be read of a log."""
    known, name, options = match.known, content.log.source.name, options_of(content.log.parsing)
    if match.rest and options == known.options:
        return _Addition(known, known.lines, bool(known.tail_size) and match.rest.replaces_tail), match.rest
    changed = " and ".join(f"--{key.replace('_', '-')}" for key in options if options[key] != known.options.get(key))
    notice(f"Read {name} again with another {changed}, and replaced the requests of its {plural(known.lines, 'line')}.")
    known.options, known.formats = options, []
    known.lines = known.rejected = known.ignored = 0
    return _Addition(known, 0, replaces=True), content.whole()


def _added_lines(
    number: int, content: Content, addition: _Addition, rest: Continuation
) -> Iterator[tuple[Dialect, LogLines]]:
    """The input gets its digests and its number of lines on the way."""
    assert content.log.dialect
    known, tail, skipped = addition.known, list[LineRun](), addition.old_lines
    name = base_name(content.log.source.name)
    if addition.old_lines and name != known.name:
        known.earlier.append((known.name, addition.old_lines))
    if not (known.folder and is_rotated(name, known.name)):  # rotation may have moved it to another folder
        known.folder = content.log.source.full_name.removesuffix(name).rstrip("/\\")
    known.name = name
    known.formats = list(dict.fromkeys([*known.formats, content.log.dialect.name]))
    known.lacks = sorted(content.log.dialect.lacks)
    has_head = known.lines > known.ignored
    for line_run in rest.line_runs:
        if not has_head and (record := first_record(line_run.known_as)):
            known.head, has_head = digest(record), True
        if line_run.is_tail:
            tail.append(line_run)
        else:
            rest.running_digest.add(line_run.known_as)
            known.lines += int(np.count_nonzero(np.frombuffer(line_run.data, np.uint8) == ord("\n")))
            yield (
                line_run.dialect,
                LogLines(number, content.decode(line_run.data), line_run.source_bytes, skipped=skipped),
            )
            skipped = 0
    known.size, known.digests = rest.running_digest.size, [*rest.running_digest.bookmark.digests]
    known_as = b"".join(one.known_as for one in tail)
    known.tail_size, known.tail_digest, known.tail_lines = len(known_as), digest(known_as), 0
    if tail:
        data = content.decode(b"".join(one.data for one in tail))
        known.tail_lines = data.removesuffix(b"\n").count(b"\n") + 1
        yield tail[0].dialect, LogLines(number, data, 0, skipped=skipped)


def _read(request: Request, keys: ClientKeys | None, clock: Clock, block: Block) -> tuple[Hits, Account]:
    hits, account = read_block(request, block)
    own = {own_column(name.removeprefix(OWN)): hits[name] for name in hits.columns if name.startswith(OWN)}
    parsed = hits.select([*PLACES, *PARSED])
    zone = clock.zone_of_store(account.offsets)
    return keys.anonymized(parsed, zone) if keys else parsed.with_columns(own), account


def _note_late_days(manifest: Manifest, keys: ClientKeys) -> None:
    zone = manifest.own_zone

    def has_hits(day: date) -> bool:
        start, end = (microseconds(zone.start_of(day, n)) for n in (0, 1))
        spans = (span for part in manifest.parts for span in part.times_by_input.values())
        return any(first < end and start <= last for first, last in spans)

    if late := sorted(filter(has_hits, keys.new_days)):
        days = str(late[0]) + (f" to {late[-1]}" if late[1:] else "")
        notice(f"The key of {days} was gone. A client with both old and new lines of such a day counts as two.")


def _as_rows(additions: dict[int, _Addition], reads: Iterator[tuple[Hits, Account]]) -> Iterator[tuple[Hits, Account]]:
    """Each hit with its input in place of its log. The additions get their counts."""
    so_far = Account()
    for hits, account in reads:
        lines = hits.select(PLACES).frame().group_by(LOG).agg(LINE)
        for number, kept in zip(lines[LOG], lines[LINE], strict=True):
            addition = additions[number]
            addition.kept += len(kept)
            addition.tail_kept += int((kept > addition.known.lines).sum())
        rejects = so_far.next_rejects(account).group_by("log").agg("line")
        for number, rejected in zip(rejects["log"], rejects["line"], strict=True):
            additions[number].rejected += len(rejected)
            additions[number].tail_rejected += int((rejected > additions[number].known.lines).sum())
        so_far = (so_far + account).brief()
        ids = hits[LOG].map(lambda logs: pl.Series([additions[number].known.id for number in logs], dtype=pl.Int32))
        yield hits.with_columns({INPUT: ids}).select(name for name in (*hits.columns, INPUT) if name != LOG), account


def _write_parts(change: StoreChange, engine: Engine, blocks: Iterator[Hits]) -> list[Part]:
    return list(engine.items(change.cut(engine.items(blocks).map(Hits.frame))).map(change.write))


def _enter(
    change: StoreChange, engine: Engine, additions: Sequence[_Addition], parts: list[Part], *, keeps_copies: bool
) -> None:
    """Put the new parts into the manifest, in place of the rows that they replace, and without copies."""
    manifest, spans_before = change.manifest, spans_of(change.manifest)
    if outdated := {one.known.id: one.old_lines for one in additions if one.replaces}:
        after = pl.col(INPUT).replace_strict(outdated, default=None, return_dtype=pl.Int64)
        change.remove(lambda part: not outdated.keys().isdisjoint(part.inputs), (pl.col(LINE) > after).fill_null(False))
    manifest.parts += parts
    if manifest.pruned and not keeps_copies:
        _drop_pruned(change, parts, *manifest.pruned)
    rows, ids = manifest.rows, {one.known.id for one in additions}
    changed = [span for spans in (spans_before, spans_of(manifest)) for one, span in spans.items() if one in ids]
    sort_out_copies(change, engine, changed)
    if rows > manifest.rows:
        notice(f"Left out {plural(rows - manifest.rows, 'request')} that the store has from another log.")
    for addition in additions:
        _count_lines(addition)


def _drop_pruned(change: StoreChange, new_parts: Sequence[Part], since: int, until: int) -> None:
    """Nothing is left by which to tell a copy of pruned requests, so their time takes no more."""
    rows, is_pruned = change.manifest.rows, pl.col("time").to_physical().is_between(since, until, "left")
    change.remove(lambda part: part.overlaps(since, until) and part in new_parts, is_pruned)
    if count := rows - change.manifest.rows:
        notice(f"Left out {plural(count, 'request')} of a time that has been pruned.")


def _count_lines(addition: _Addition) -> None:
    """Update the input's counts of rejected and ignored lines."""
    known, rejected = addition.known, addition.rejected - addition.tail_rejected
    known.rejected += rejected
    known.ignored += known.lines - addition.old_lines - (addition.kept - addition.tail_kept) - rejected
    known.tail_rejected = addition.tail_rejected
    known.tail_ignored = known.tail_lines - addition.tail_kept - known.tail_rejected
