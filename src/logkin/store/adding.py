"""Adding logs to a store."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from logkin.columns import own_column
from logkin.columns.privacy import hide
from logkin.engines.dataset import Dataset, Engine, in_turn
from logkin.engines.notes import with_notes
from logkin.files.disks import base_name
from logkin.notices import notice
from logkin.options import pick
from logkin.parsing.account import Account, total
from logkin.parsing.convert import PARSED
from logkin.parsing.detect import recognise_again
from logkin.parsing.format import OWN
from logkin.parsing.framing import Block, Piece, gather, line_counts
from logkin.parsing.parse import Parsing, Reading
from logkin.parsing.reader import LINE, Request, read_block
from logkin.store.fingerprints import digest
from logkin.store.manifest import Input, Part
from logkin.store.matching import Content, Continuation, Segment, follow, same_rows
from logkin.store.writing import Change


@dataclass
class Adding:
    """One ingest. `logs` are numbered as in the accounts."""

    change: Change
    engine: Engine
    parsing: Parsing
    fields: Sequence[str]  # the formats' own that the logs' heads show
    watched: Callable[[Dataset[tuple[Any, Account]]], Dataset[tuple[Any, Account]]]
    _targets: dict[int, Input] = field(default_factory=dict)  # for each log of this round, its input
    _outdated: dict[int, int] = field(default_factory=dict)  # for each input, the line after which its rows go

    @property
    def options(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self.parsing).items()
        }

    def add(self, logs: list[tuple[int, Content]]) -> Account:
        """Add the logs in rounds: one that may be a copy of another waits until that one's rows are written."""
        accounts: list[Account] = []
        while logs:
            waiting: list[tuple[int, Content]] = []
            self._targets, self._outdated = {}, {}
            parsed = self.engine.items(gather(self._pieces(logs, waiting))).map(partial(self._parse, self.parsing))
            parts, more = with_notes(self._written, self.watched(parsed.stream(in_turn(self._placed))))
            accounts += more
            if outdated := self._outdated:
                after = pl.col("_input").replace_strict(outdated, default=None, return_dtype=pl.Int64)
                self.change.remove(
                    lambda part: any(map(outdated.__contains__, part.inputs)),
                    (pl.col("_line") > after).fill_null(False),
                )
            self.change.manifest.parts += parts
            logs = waiting
        self.change.merge_small_parts()
        return total(accounts)

    def _written(self, frames: Iterator[pl.DataFrame]) -> list[Part]:
        return list(self.engine.items(self.change.cut(frames)).map(self.change.write))

    def _pieces(
        self, logs: list[tuple[int, Content]], waiting: list[tuple[int, Content]]
    ) -> Iterator[tuple[Reading, Piece]]:
        inputs = self.change.manifest.inputs
        by_head, busy = defaultdict[str | None, list[Input]](list), set[str | None]()
        for one in inputs:
            by_head[one.head].append(one)
        # An input whose first record was unfinished cannot be looked up by it.
        unfinished = [one for one in inputs if one.tail_size and one.lines == one.ignored]
        for number, log in logs:
            heads = [(form, form.head()) for form in log.forms]
            if not heads[0][1]:
                continue
            if any(head in busy for _, head in heads):
                waiting.append((number, log))
                continue
            for content, head in heads:
                candidates = [*by_head[head], *(one for one in unfinished if one.head not in (head, *busy))]
                if found := self._match(content, sorted(candidates, key=lambda one: -one.size)):
                    known, rest = found
                    break
            else:
                content, head = heads[0]
                known, rest = Input(len(inputs), "", self.options), content.whole()
                inputs.append(known)
            if rest:
                busy |= {head, known.head}
                self._start(number, content, known, rest)
                known.head = head
                yield from self._new_pieces(number, content, known, rest)

    def _match(self, content: Content, candidates: list[Input]) -> tuple[Input, Continuation | None] | None:
        """The input that a log continues, if any, and what is to be read of the log, if anything."""
        for known in candidates:
            if not (found := follow(content, known, partial(self._holds, content))):
                continue
            if known.options == self.options:
                return known, None if found is True else found
            if found is True and sum(len(one.known_as) for one in content.segments()) < known.size + known.tail_size:
                notice(
                    f"{content.log.source.name} is the start of a longer known log. Ingest that to change its options."
                )
                return known, None
            # Other options: every line is read anew.
            known.options, known.formats = self.options, []
            known.lines = known.rejected = known.ignored = 0
            self._outdated[known.id] = 0
            return known, content.whole()
        return None

    def _start(self, number: int, content: Content, known: Input, rest: Continuation) -> None:
        if known.tail_size and rest.replaces_tail:
            self._outdated[known.id] = known.lines
        known.name = base_name(content.log.source.name)
        known.tail_size = known.tail_rejected = known.tail_ignored = 0
        assert content.log.reading
        known.formats = list(dict.fromkeys([*known.formats, content.log.reading.name]))
        self._targets[number] = known

    def _new_pieces(
        self, number: int, content: Content, known: Input, rest: Continuation
    ) -> Iterator[tuple[Reading, Piece]]:
        tail: list[Segment] = []
        skipped = known.lines
        for segment in rest.segments:
            if segment.is_tail:
                tail.append(segment)
            else:
                rest.digests.add(segment.known_as)
                yield segment.reading, Piece(number, content.decode(segment.data), segment.progress, skipped=skipped)
                skipped = 0
        known.size, known.digests = rest.digests.size, rest.digests.all()
        known_as = b"".join(one.known_as for one in tail)
        known.tail_size, known.tail_digest = len(known_as), digest(known_as)
        if tail:
            data = content.decode(b"".join(one.data for one in tail))
            yield tail[0].reading, Piece(number, data, 0, is_tail=True, skipped=skipped)

    def _parse(self, parsing: Parsing, block: Block) -> tuple[list[tuple[Piece, int]], pl.DataFrame, Account]:
        """Each piece, without its text, with its number of lines; the hits; and their account."""
        is_masked = self.change.manifest.anonymized
        columns = (LINE, *PARSED, *(OWN + name for name in self.fields if not is_masked))
        hits, account = read_block(Request(parsing, columns, all_rejects=True, all_fields=not is_masked), block)
        own = {own_column(name.removeprefix(OWN)): hits[name] for name in hits.columns if name.startswith(OWN)}
        hits = hide(hits.select([LINE, *PARSED]), PARSED if is_masked else ()).with_columns(own)
        counts = line_counts(block.pieces, account.read)
        pieces = [(replace(piece, data=b""), count) for piece, count in zip(block.pieces, counts, strict=True)]
        return pieces, hits.frame(), account

    def _placed(self, parsed: tuple[list[tuple[Piece, int]], pl.DataFrame, Account]) -> tuple[pl.DataFrame, Account]:
        """The hits with their input and line, less those that were pruned. The inputs get their counts."""
        pieces, hits, account = parsed
        places, row, line, log = [], 0, 0, None
        for piece, lines in pieces:
            known = self._targets[piece.log]
            line, log = piece.skipped + (line if piece.log == log else 0), piece.log
            kept = hits[LINE].search_sorted(row + lines) - hits[LINE].search_sorted(row)
            is_own = (pl.col("log") == log) & pl.col("line").is_between(line + 1, line + lines)
            rejected = len(account.rejects.filter(is_own)) if account.rejected else 0
            places.append((row, known.id, known.lines + 1 - row, known.pruned_before))
            if piece.is_tail:
                known.tail_rejected, known.tail_ignored = rejected, lines - kept - rejected
            else:
                known.lines, known.rejected = known.lines + lines, known.rejected + rejected
                known.ignored += lines - kept - rejected
            row, line = row + lines, line + lines
        schema = {LINE: pl.Int64, "_input": pl.Int32, "_first": pl.Int64, "_pruned": pl.Int64}
        placed = hits.select(LINE).join_asof(pl.DataFrame(places, schema, orient="row"), on=LINE)
        hits = hits.with_columns(placed["_input"], placed[LINE] + placed["_first"])
        return hits.filter((hits["time"].to_physical() >= placed["_pruned"]).fill_null(True)), account

    def _holds(self, content: Content, known: Input, segments: list[Segment], line: int) -> bool:
        """Digests cover only whole chunks, so the end of a shorter log is compared with the stored rows."""
        parsing = pick(Parsing, known.options)
        if known.options != self.options:
            if not (log := recognise_again(content.log, b"".join(one.data for one in segments), parsing)).reading:
                return False
            content = replace(content, encoding=parsing.encoding)
            segments = [one if log.has_header else replace(one, reading=log.reading) for one in segments]
        frames, whole = [], (*PARSED, *map(own_column, self.fields))
        for segment in segments:
            _, hits, account = self._parse(
                parsing, Block(segment.reading, (Piece(0, content.decode(segment.data), 0),))
            )
            # An unfinished line is only the start of the stored one.
            frames.append(
                hits.select(pl.selectors.by_name(LINE, ("time", "ip") if segment.is_tail else whole, require_all=False))
            )
            frames[-1] = frames[-1].with_columns(pl.col(LINE) + line + 1)
            line += account.read
        if not sum(map(len, frames)):
            return False
        times = pl.concat(frame["time"] for frame in frames).to_physical()
        parts = (one for one in self.change.manifest.parts if known.id in one.inputs)
        near = [self.change.read(one) for one in parts if one.last >= times.min() and one.first <= times.max()]  # type: ignore[operator]
        stored = pl.concat([frames[0].clear(), *(one.filter(_input=known.id) for one in near)], how="diagonal")
        unpruned = pl.col("time").to_physical() >= (known.pruned_before or 0)
        return all(same_rows(frame.filter(unpruned), stored) for frame in frames)
