"""A block of lines to hits: the scanner reads what it can, and the patterns read the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from logkin.files import blocks as files
from logkin.hits import Coded, Hits, concat
from logkin.hits.arrays import Flags, numbered, rows_where
from logkin.kernels.declare import Codes
from logkin.parsing.account import REJECTS, Account
from logkin.parsing.convert import schema_of
from logkin.parsing.format import OWN
from logkin.parsing.framing import Block, Piece, Range, Text, line_counts
from logkin.parsing.parse import MAX_LINE, Parsing, Reading, known_keys, parse, tidy, unasked_fields, with_json_keys
from logkin.parsing.programs import DECLINE_ALL, program_for
from logkin.parsing.scanned import ScannedLines, wanted_cuts
from logkin.parsing.scanner import SHORT_LINE, Window, scan
from logkin.parsing.wrappers import has_fragments
from logkin.text import decode_lines

LINE = "_line"  # a column that can be asked for: each hit's position among the block's lines
MAX_UNASKED = 250  # fields that one block may add to those that were asked for
FEWEST_LINES, LINES_AT_ONCE = 250_000, 3_000_000  # that room is made for in one round of scanning
BLOCK = 0  # until `_placed` finds their logs, rejects count as lines of this one, from 0 on


@dataclass(frozen=True)
class Request:
    """What a job wants of each block."""

    parsing: Parsing
    columns: tuple[str, ...]
    all_rejects: bool = False  # not only the first
    all_fields: bool = False  # any own field that a line has is a column too
    whole_referrers: bool = True  # otherwise one may end after its host, so that there are far fewer of them


@dataclass(frozen=True)
class _Lines:
    """Some of the scanned lines, as text again."""

    rows: Codes
    text: pl.Series


def read_block(request: Request, block: Block | Range) -> tuple[Hits, Account]:
    """A block's hits, in the order of its lines, and its account."""
    columns = [name for name in request.columns if name != LINE]
    if request.all_fields:
        columns += [OWN + name for name in unasked_fields(block.reading.format, columns)]
    pieces, account = list[Hits](), Account()
    with block.open() as text:
        while text.start < text.end:
            hits, is_kept, more, end = _read_first_lines(text, block.reading, request, columns)
            columns = list(hits.columns)
            if LINE in request.columns:
                hits = hits.with_columns({LINE: Coded(pl.int_range(len(hits), eager=True) + account.read)})
            pieces.append(hits.filter(is_kept))
            account, text = account + more, replace(text, start=end)
    pieces = pieces or [
        Hits.of(pl.DataFrame(schema={**schema_of(request.columns), LINE: pl.Int64})).select(request.columns)
    ]
    if request.all_fields and not _room_for_fields(request, columns):
        account = replace(account, has_more_fields=True)
    account = _placed(account if request.all_rejects else account.brief(), block.pieces)
    return concat([_with_nulls(hits, columns) for hits in pieces]), account


def _read_first_lines(
    text: Text, reading: Reading, request: Request, columns: list[str]
) -> tuple[Hits, Flags, Account, int]:
    """A row for each of a text's first lines, which of them are hits, their account, and where they end."""
    format = with_json_keys(reading.format, columns)
    keys = frozenset(known_keys(format, columns)) if request.all_fields else None
    wanted = wanted_cuts(format, columns, whole_referrers=request.whole_referrers)
    program = program_for(format, reading.wrappers, wanted, keys)
    size = text.end - text.start
    scanned = scan(text, program, min(max(size // SHORT_LINE, FEWEST_LINES), size, LINES_AT_ONCE))
    lines = ScannedLines(scanned, program, format, request.parsing, reading.logs_agents)
    is_kept = lines.is_read()
    left: Iterable[_Lines] = _lines_at(text, scanned.windows, rows_where(~is_kept))
    if any(wrapper.fragment for wrapper in reading.wrappers):
        left = list(left)
        has_more = scanned.windows[-1].end < text.end
        if has_more or any(has_fragments(tidy(some.text, wrapped=True), reading.wrappers) for some in left):
            # A record's fragments must be read together, so the patterns get the whole block.
            scanned = scan(text, DECLINE_ALL, size)
            lines = replace(lines, scanned=scanned, program=DECLINE_ALL)
            is_kept, left = lines.is_read(), [_joined(list(_lines_at(text, scanned.windows, numbered(scanned.lines))))]
    hits = lines.hits(columns)
    kept, without_zone = (int(np.count_nonzero(flags)) for flags in (is_kept, is_kept & lines.lacks_zone()))
    account = Account(kept=kept, without_zone=without_zone, formats=(format.name,) if kept else ())

    found: list[tuple[Codes, Hits]] = []
    for some in left:
        rows, others, more = _by_patterns(some, reading, request, columns)
        columns, account = list(others.columns), account + more
        found += [(rows, others)] if len(rows) else []
    hits = _with_nulls(hits, columns)
    if found:
        rows, others = (
            np.concatenate([rows for rows, _ in found]),
            concat([_with_nulls(one, columns) for _, one in found]),
        )
        hits = Hits({name: hits[name].patched(rows, others[name]) for name in columns}, len(hits))
        is_kept[rows] = True
    return hits, is_kept, replace(account, read=len(hits), last_log=BLOCK, last_line=len(hits)), scanned.windows[-1].end


def _lines_at(text: Text, windows: Sequence[Window], rows: Codes) -> Iterator[_Lines]:
    """These lines, read again, in portions of about a block."""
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


def _by_patterns(lines: _Lines, reading: Reading, request: Request, columns: list[str]) -> tuple[Codes, Hits, Account]:
    """The rows that the patterns read, their hits, and the account of all these lines."""
    parsed = parse(lines.text, reading, request.parsing, columns, unasked=_room_for_fields(request, columns))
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
        rejects=pl.DataFrame(details).cast(REJECTS),
    )
    return lines.rows[parsed.hits["_row"].to_numpy()], Hits.of(parsed.hits.drop("_row", "_offset")), account


def _room_for_fields(request: Request, columns: Sequence[str]) -> int:
    """How many more own fields the block may add to these columns."""
    added = sum(name not in request.columns for name in columns)
    return max(MAX_UNASKED - added, 0) if request.all_fields else 0


def _with_nulls(hits: Hits, columns: Sequence[str]) -> Hits:
    """The hits with each own field that they lack."""
    return hits.with_columns({name: Coded.absent(len(hits)) for name in columns if name not in hits})


def _placed(account: Account, pieces: Sequence[Piece]) -> Account:
    """A block's account, with each reject's log and line in place of its position in the block."""
    counts, numbers, last_log, last_line = line_counts(pieces, account.read), [], None, 0
    for piece, count in zip(pieces, counts, strict=True):
        before = piece.skipped + (last_line if piece.log == last_log else 0)
        numbers.append(before + 1)
        last_log, last_line = piece.log, before + count
    rejects = account.rejects
    if len(rejects):
        starts, places = np.array([0, *accumulate(counts)]), rejects["line"].to_numpy()
        which = np.searchsorted(starts, places, "right") - 1
        logs = np.array([piece.log for piece in pieces])
        rejects = rejects.with_columns(log=logs[which], line=np.array(numbers)[which] + places - starts[which])
    progress = sum(piece.progress for piece in pieces)
    return replace(account, progress=progress, rejects=rejects, last_log=last_log, last_line=last_line)
