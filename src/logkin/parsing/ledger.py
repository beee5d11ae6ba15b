"""The account of every line: read = kept + rejected + ignored."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from logkin.notices import excerpt, plural
from logkin.parsing.framing import Block, Range
from logkin.parsing.parse import MAX_LINE, Parsing, decode_lines, parse

ROW = "_row"
REJECTS = pl.Schema({"file": pl.String, "line": pl.Int64, "reason": pl.String, "text": pl.String})


@dataclass(frozen=True)
class Tally:
    """The account of one block."""

    lines: tuple[tuple[int, int], ...]  # for each piece, its log and how many lines it has
    kept: int
    reasons: dict[str, int]
    rejects: pl.DataFrame  # `row`, `reason`, `text`: all of them, or the first as an example
    without_zone: int
    formats: tuple[str, ...]
    progress: int


def read_block(
    block: Block | Range, parsing: Parsing, columns: Sequence[str], *, all_rejects: bool, all_fields: bool = False
) -> tuple[pl.DataFrame, Tally]:
    """A block's hits, and its account. The column `ROW` is each hit's position among the block's lines."""
    block = block.load()
    texts = [piece.data if piece.data[-1:] in (b"", b"\n") else piece.data + b"\n" for piece in block.pieces]
    lines = decode_lines(b"".join(texts))
    counts = [text.count(b"\n") for text in texts[:-1]]
    parsed = parse(lines, block.reading, parsing, [name for name in columns if name != ROW], all_fields=all_fields)
    rejects = parsed.rejects if all_rejects else parsed.rejects.head(1)
    tally = Tally(
        tuple(zip((piece.log for piece in block.pieces), [*counts, len(lines) - sum(counts)], strict=False)),
        len(parsed.hits),
        dict(parsed.rejects["reason"].value_counts().rows()) if len(rejects) else {},
        rejects.with_columns(text=lines.gather(rejects["row"]).str.head(MAX_LINE) + "") if len(rejects) else rejects,
        parsed.hits["_offset"].null_count(),
        parsed.formats,
        sum(piece.progress for piece in block.pieces),
    )
    return parsed.hits.drop("_offset", *[ROW] * (ROW not in columns)), tally


@dataclass
class Ledger:
    """The tallies of a run, added up in order."""

    names: Sequence[str]  # of the logs
    on_rejects: Callable[[pl.DataFrame], None] = lambda _: None
    anonymize: bool = False
    kept: int = 0
    without_zone: int = 0
    progress: int = 0
    lines: Counter[int] = field(default_factory=Counter)
    earlier_lines: Counter[int] = field(default_factory=Counter)  # of each log, before those that were read
    reasons: Counter[str] = field(default_factory=Counter)
    formats: dict[str, None] = field(default_factory=dict)
    example: str = ""

    @property
    def read(self) -> int:
        return self.lines.total()

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    @property
    def ignored(self) -> int:
        return self.read - self.kept - self.rejected

    def add(self, tally: Tally) -> None:
        pieces, row = [], 0
        for log, lines in tally.lines:
            pieces.append((row, self.names[log], self.earlier_lines[log] + self.lines[log] + 1 - row))
            self.lines[log] += lines
            row += lines
        self.kept += tally.kept
        self.without_zone += tally.without_zone
        self.progress += tally.progress
        self.reasons.update(tally.reasons)
        self.formats.update(dict.fromkeys(tally.formats))
        if len(tally.rejects):
            places = pl.DataFrame(pieces, {"row": pl.UInt32, "file": pl.String, "first": pl.Int64}, orient="row")
            rejects = tally.rejects.join_asof(places, on="row").with_columns(line=pl.col("first") + pl.col("row"))
            if self.anonymize:
                rejects = rejects.with_columns(text=pl.lit(None, pl.String))
            file, line, reason, text = rejects.select(REJECTS.names()).row(0)
            self.example = self.example or f"{file} line {line} ({reason})" + (f":\n  {excerpt(text)}" if text else ".")
            self.on_rejects(rejects.select(REJECTS.names()))

    def summary(self) -> str:
        reasons = "; ".join(f"{reason}: {number:,}" for reason, number in self.reasons.most_common())
        return f"rejected {self.rejected:,} of {plural(self.read, 'line')} ({reasons}). The first is {self.example}"
