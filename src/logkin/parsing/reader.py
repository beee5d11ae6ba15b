"""A block of lines to hits: the scanner reads what it can, and the patterns read the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from logkin.base.text import decode_lines
from logkin.files import blocks as files
from logkin.hits import Coded, Hits, concat
from logkin.hits.arrays import Flags, numbered, rows_where
from logkin.kernels.declare import Codes, Numbers
from logkin.log_formats.format import OWN
from logkin.log_formats.wrappers import has_fragments
from logkin.parsing.account import REJECTS, Account
from logkin.parsing.parse import (
    MAX_LINE,
    Dialect,
    known_keys,
    parse,
    tidy,
    unasked_fields,
    with_json_keys,
)
from logkin.parsing.programs import DECLINE_ALL, program_for
from logkin.parsing.scanned import ScannedLines, wanted_cuts
from logkin.parsing.scanner import SHORT_LINE, Window, scan
from logkin.parsing.schema import schema_of
from logkin.parsing.tasks import LogBlock, LogLines, OpenText, line_spans
from logkin.times.clocks import Offsets

# Columns that can be asked for: each hit's log, and its line there, which is counted as those of rejects are.
LOG, LINE = PLACES = "_log", "_line"
MAX_UNASKED = 250  # fields that one block may add to those that were asked for
FEWEST_LINES, LINES_AT_ONCE = 250_000, 3_000_000  # that room is made for in one round of scanning
BLOCK = 0  # until `_placed` finds their logs, rejects count as lines of this one, from 0 on


@dataclass(frozen=True)
class Request:
    """What a job wants of each block."""

    columns: tuple[str, ...]
    all_rejects: bool = False  # not only the first
    all_fields: bool = False  # any own field that a line has is a column too
    whole_referrers: bool = True  # otherwise one may end after its host, so that there are far fewer of them


@dataclass(frozen=True)
class _Lines:
    """Some of the scanned lines, as text again."""

    rows: Codes
    text: pl.Series


def read_block(request: Request, block: LogBlock) -> tuple[Hits, Account]:
    """A block's hits, in the order of its lines, and its account."""
    columns = [name for name in request.columns if name not in PLACES]
    if request.all_fields:
        columns += [OWN + name for name in unasked_fields(block.dialect.format, columns)]
    pieces, rows, account = list[Hits](), [np.zeros(0, np.int64)], Account()
    places = [name for name in PLACES if name in request.columns]
    with block.open() as text:
        while text.start < text.end:
            hits, is_kept, more, end = _read_first_lines(text, block.dialect, request, columns)
            columns = list(hits.columns)
            if places:
                rows.append(np.flatnonzero(is_kept) + account.read)
            pieces.append(hits.filter(is_kept))
            account, text = account + more, replace(text, start=end)
    pieces = pieces or [Hits.of(schema_of(columns).to_frame())]
    if request.all_fields and not _room_for_fields(request, columns):
        account = replace(account, has_more_fields=True)
    hits, spans = concat([_with_nulls(hits, columns) for hits in pieces]), line_spans(block.pieces, text, account.read)
    if places:
        found = dict(zip(PLACES, _places(np.concatenate(rows), block.pieces, spans), strict=True))
        hits = hits.with_columns({name: found[name] for name in places})
    return hits, _placed(account if request.all_rejects else account.brief(), block.pieces, spans)


def _read_first_lines(
    text: OpenText, dialect: Dialect, request: Request, columns: list[str]
) -> tuple[Hits, Flags, Account, int]:
    """A row for each of a text's first lines, which of them are hits, their account, and where they end."""
    format = with_json_keys(dialect.format, columns)
    keys = frozenset(known_keys(format, columns)) if request.all_fields else None
    wanted = wanted_cuts(format, columns, whole_referrers=request.whole_referrers)
    program = program_for(format, dialect.wrappers, wanted, keys)
    size = text.size
    scanned = scan(text, program, min(max(size // SHORT_LINE, FEWEST_LINES), size, LINES_AT_ONCE))
    lines = ScannedLines(scanned, program, format, dialect.parsing, dialect.logs_agents)
    is_scanned = lines.is_read()
    declined: Iterable[_Lines] = _lines_at(text, scanned.windows, rows_where(~is_scanned))
    if any(wrapper.fragment for wrapper in dialect.wrappers):
        declined = list(declined)
        has_more = scanned.end < text.end
        if has_more or any(has_fragments(tidy(some.text, wrapped=True), dialect.wrappers) for some in declined):
            # A record's fragments must be read together, so the patterns get the whole block.
            scanned = scan(text, DECLINE_ALL, size)
            lines = replace(lines, scanned=scanned, program=DECLINE_ALL)
            is_scanned, declined = (
                lines.is_read(),
                [_joined(list(_lines_at(text, scanned.windows, numbered(scanned.lines))))],
            )
    hits = lines.hits(columns)
    kept, without_zone = (int(np.count_nonzero(flags)) for flags in (is_scanned, is_scanned & lines.lacks_zone()))
    formats = (format.name,) if kept else ()
    account = Account(kept=kept, without_zone=without_zone, formats=formats, offsets=lines.offsets())

    found: list[tuple[Codes, Hits]] = []
    for some in declined:
        rows, matched, more = _by_patterns(some, dialect, request, columns)
        columns, account = list(matched.columns), account + more
        found += [(rows, matched)] if len(rows) else []
    hits, is_kept = _with_nulls(hits, columns), is_scanned.copy()
    if found:
        rows, matched = (
            np.concatenate([rows for rows, _ in found]),
            concat([_with_nulls(one, columns) for _, one in found]),
        )
        hits = Hits({name: hits[name].patched(rows, matched[name]) for name in columns}, len(hits))
        is_kept[rows] = True
    return hits, is_kept, replace(account, read=len(hits), last_log=BLOCK, last_line=len(hits)), scanned.end


def _lines_at(text: OpenText, windows: Sequence[Window], rows: Codes) -> Iterator[_Lines]:
    """The lines with these numbers, read again, about a block at a time."""
    edges = [*np.searchsorted(rows, [window.first_line for window in windows]).tolist(), len(rows)]
    held, size = list[_Lines](), 0
    for window, (first, last) in zip(windows, pairwise(edges), strict=True):
        if first < last:
            data = files.read_lines(text.file, window.start, window.end, MAX_LINE)
            lines = decode_lines(data if data.endswith(b"\n") else data + b"\n")
            # Adding "" copies the text, so that a few lines do not keep all others in memory.
            held.append(_Lines(rows[first:last], lines.gather(rows[first:last] - np.uint32(window.first_line)) + ""))
            size += int(held[-1].text.estimated_size()) + SHORT_LINE * (last - first)
            if size > files.BLOCK_SIZE or last == len(rows):
                yield _joined(held)
                held, size = [], 0


def _joined(portions: Sequence[_Lines]) -> _Lines:
    rows, texts = [one.rows for one in portions], [one.text for one in portions]
    return _Lines(np.concatenate(rows), pl.concat(texts, rechunk=True))


def _by_patterns(lines: _Lines, dialect: Dialect, request: Request, columns: list[str]) -> tuple[Codes, Hits, Account]:
    """The rows that the patterns read, their hits, and the account of all these lines."""
    with_time = list(dict.fromkeys([*columns, "time"]))
    parsed = parse(lines.text, dialect, dialect.parsing, with_time, unasked=_room_for_fields(request, columns))
    rejects = parsed.rejects if request.all_rejects else parsed.rejects.head(1)
    places = rejects["row"].to_numpy()
    text = lines.text.gather(places).str.head(MAX_LINE) + ""
    details = {
        "log": np.full(len(places), BLOCK),
        "line": lines.rows[places],
        "reason": rejects["reason"],
        "text": text,
    }
    account = Account(
        kept=len(parsed.hits),
        without_zone=parsed.hits["_offset"].null_count(),
        reasons=Counter(dict(parsed.rejects["reason"].value_counts().sort("reason").rows())),
        formats=parsed.formats,
        offsets=Offsets.of_times(parsed.hits["time"], parsed.hits["_offset"]),
        rejects=pl.DataFrame(details).cast(REJECTS),
    )
    hits = parsed.hits.drop("_row", "_offset", *(() if "time" in columns else ["time"]))
    return lines.rows[parsed.hits["_row"].to_numpy()], Hits(Hits.of(hits).columns, len(parsed.hits)), account


def _room_for_fields(request: Request, columns: Sequence[str]) -> int:
    """How many more own fields the block may add to these columns."""
    added = sum(name not in request.columns for name in columns)
    return max(MAX_UNASKED - added, 0) if request.all_fields else 0


def _with_nulls(hits: Hits, columns: Sequence[str]) -> Hits:
    """The hits with each own field that they lack."""
    return hits.with_columns({name: Coded.absent(len(hits)) for name in columns if name not in hits})


def _places(rows: Numbers, pieces: Sequence[LogLines], spans: Sequence[range]) -> tuple[Coded, Coded]:
    """The log and the line at each of these rising positions in a block."""
    starts = np.array([0, *accumulate(map(len, spans))])
    counts = np.diff(np.searchsorted(rows, starts))
    shifts = np.array([span.start for span in spans], np.int64) - starts[:-1]
    logs = Coded(pl.Series([piece.log for piece in pieces], dtype=pl.Int64), np.repeat(numbered(len(pieces)), counts))
    return logs, Coded(pl.Series(rows + np.repeat(shifts, counts)))


def _placed(account: Account, pieces: Sequence[LogLines], spans: Sequence[range]) -> Account:
    """A block's account, with each reject's log and line in place of its position in the block."""
    if not pieces:
        return account
    rejects = account.rejects
    if len(rejects):
        logs, lines = _places(rejects["line"].to_numpy(), pieces, spans)
        rejects = rejects.with_columns(log=logs.series(), line=lines.series())
    return replace(
        account,
        progress=sum(piece.progress for piece in pieces),
        rejects=rejects,
        last_log=pieces[-1].log,
        last_line=spans[-1].stop - 1,
    )


def with_lines_counted_on(reads: Iterable[tuple[Hits, Account]]) -> Iterator[tuple[Hits, Account]]:
    """Blocks in their order, with `LINE` counted from the start of each log."""
    so_far = Account()
    for hits, account in reads:
        lines = hits.select(PLACES).frame().select(so_far.counted_on(pl.col(LOG), pl.col(LINE)))
        so_far = (so_far + account).brief()
        yield hits.with_columns({LINE: Coded(lines.to_series())}), account
