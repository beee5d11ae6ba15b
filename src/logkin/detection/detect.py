"""How each file is to be read, from the lines at its head."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from logkin.detection.votes import Fit, lines_of, vote
from logkin.files.blocks import blocks, open_stream
from logkin.files.sources import Source
from logkin.parsing.log import Log
from logkin.parsing.missing_fields import unseen_in, writes_missing_agents
from logkin.parsing.parse import MAX_LINE, ParseOptions, parse

if TYPE_CHECKING:  # most jobs need no inference, and do not load it
    from logkin.detection.second_look import InferredLayout

SEARCH_LIMIT = 16 << 20  # how much text may stand above a log's first record
HOLE_LIMIT = 4 << 30  # and how many NULs, which rotation by copytruncate can leave there
FILES_AT_ONCE = 1000
SAMPLED_BLOCKS = 3  # of a file whose layout is in doubt: about 2 MB


class _TooFar(Exception):
    pass


class _Head:
    """A source's first blocks, read as far as detection needs."""

    def __init__(self, source: Source, parsing: ParseOptions, stack: ExitStack) -> None:
        self.log = Log(source, parsing)
        self.reopen(stack)

    @property
    def so_far(self) -> tuple[Log, bytes]:
        return self.log, b"".join(self.blocks)

    def reopen(self, stack: ExitStack) -> None:
        self.stream = stack.enter_context(open_stream(self.log.source, self.log.parsing.encoding))
        self.log.is_plain = self.stream.is_plain
        self.blocks: list[bytes] = []
        self._text = self._nuls = 0
        self._last = b""
        self._rest = blocks(replace(self.stream, read=self._read), MAX_LINE)
        stack.callback(self._forget_stream)

    def _read(self, size: int) -> bytes:
        data = self.stream.read(size)
        if not self.log.dialect:
            nuls = len(data) if data[:1] == b"\0" == data[-1:] else 0
            self._text, self._nuls = self._text + len(data) - nuls, self._nuls + nuls
            self._last = data[: MAX_LINE + 1] or self._last
            if self._text > SEARCH_LIMIT + size or self._nuls > HOLE_LIMIT:
                raise _TooFar
        return data

    def more(self) -> bool:
        try:
            block = next(self._rest, None)
        except _TooFar:
            self.blocks = self.blocks or [self._last]
            return False
        self.blocks += [block] if block else []
        return bool(block)

    def _forget_stream(self) -> None:
        """Free a closed source's buffers at once. They refer back to this head, which would keep both alive."""
        del self.stream, self._rest
        self.log.opened = None

    def finish(self) -> Log:
        if not self.log.dialect:
            self.log.head = b"".join(self.blocks[:2])
        if self.log.source.is_read_once:
            self.log.opened = self.stream, chain(self.blocks, self._rest)
        return self.log


def detect(sources: Sequence[Source], parsing: ParseOptions, pipes: ExitStack) -> list[Log]:
    """Look at each source. Pipes cannot be opened twice, so they stay open until `pipes` closes."""
    logs, layouts = [], list["InferredLayout"]()
    for start in range(0, len(sources), FILES_AT_ONCE):
        heads = []
        for source in sources[start : start + FILES_AT_ONCE]:
            with ExitStack() as stack:
                heads.append(_Head(source, parsing, pipes if source.is_read_once else stack))
                heads[-1].more()
        unsure = [heads[number] for number in _recognise([head.so_far for head in heads], parsing)]
        unsure.sort(key=lambda head: -(head.log.source.size or 0))  # a large file may settle what a small one cannot
        for layout in layouts:
            unsure = _without_alike(layout, unsure)
        while unsure:
            if found := _look_further(unsure.pop(0)):
                layouts.append(found)
                unsure = _without_alike(found, unsure)
        logs += [head.finish() for head in heads]
    return logs


def _look_further(head: _Head) -> "InferredLayout | None":
    """Returns what inference has found, which may hold for other files too."""
    if head.log.source.is_read_once:
        return _read_on(head)
    with ExitStack() as stack:
        head.reopen(stack)
        layout = _read_on(head)
    head.blocks = [] if head.log.dialect else [b"".join(head.blocks[:2])]
    return layout


def _read_on(head: _Head) -> "InferredLayout | None":
    """Read further blocks of a file until some format fits."""
    log = head.log
    is_json = log.dialect and log.dialect.format.json_signs  # its keys are named, even where they have no value
    while len(head.blocks) < (1 if is_json else SAMPLED_BLOCKS) and head.more():
        pass
    layout = _reconsidered(log, b"".join(head.blocks))
    number = 1
    while not (layout or log.dialect or log.unreadable) and (number < len(head.blocks) or head.more()):
        if _recognise([(log, head.blocks[number])], log.parsing) and (log.dialect or number >= SAMPLED_BLOCKS):
            layout = _reconsidered(log, head.blocks[number])
        number += 1
    return layout


def _reconsidered(log: Log, text: bytes) -> "InferredLayout | None":
    if log.parsing.log_format:
        return None
    from logkin.detection.inference.tables import UnreadableColumn
    from logkin.detection.second_look import reconsider

    try:
        layout = reconsider(text, log.dialect, log.parsing)
    except UnreadableColumn as column:
        log.unreadable = column
        return None
    if layout:
        _apply(layout, [(log, text)])
    return layout


def _without_alike(layout: "InferredLayout", heads: list[_Head]) -> list[_Head]:
    """Apply an inferred layout to the files that have the same layout. Returns the others."""
    alike = layout.holds_for([head.so_far[1] for head in heads]) if heads else set()
    _apply(layout, [head.so_far for number, head in enumerate(heads) if number in alike])
    return [head for number, head in enumerate(heads) if number not in alike]


def _apply(layout: "InferredLayout", heads: list[tuple[Log, bytes]]) -> None:
    if heads and layout.is_better:
        sample = lines_of([text for _, text in heads])
        fit = Fit(layout.dialect, layout.extras)
        _set_dialects(heads, sample, dict.fromkeys(range(len(heads)), fit), heads[0][0].parsing)
    for log, _ in heads if layout.doubt else ():
        log.dialect, log.doubt = None, layout.doubt


def _recognise(heads: list[tuple[Log, bytes]], parsing: ParseOptions) -> list[int]:
    """Set the dialect of each log whose lines fit a known format. Returns the positions of those that need more."""
    texts = [text for _, text in heads]
    sample = lines_of(texts)
    fits = vote(texts, sample, parsing)
    _set_dialects(heads, sample, fits, parsing)
    sure = {
        number
        for number, fit in fits.items()
        if fit.has_header or (heads[number][0].first_time and not fit.is_doubtful)
    }
    return [number for number in range(len(heads)) if number not in sure]


def _set_dialects(
    heads: Sequence[tuple[Log, bytes]], sample: pl.DataFrame, fits: dict[int, Fit], parsing: ParseOptions
) -> None:
    """Give each log that has a fit its dialect, and what its first records show."""
    facts = {
        "has_agents": pl.col("user_agent").count() > 0,
        "offset": pl.col("_offset").first(),
        "time": pl.col("time").first(),
    }
    for dialect in {fit.dialect for fit in fits.values()}:
        numbers = [number for number, fit in fits.items() if fit.dialect == dialect]
        lines = sample.filter(pl.col("file").is_in(numbers))
        hits = parse(lines["line"], dialect, parsing, ["time", "user_agent"]).hits
        for number in numbers:
            log, fit = heads[number][0], fits[number]
            log.dialect, log.extras, log.has_header = replace(dialect, parsing=parsing), fit.extras, fit.has_header
        for row in hits.group_by(lines["file"].gather(hits["_row"])).agg(**facts).to_dicts():
            log, text = heads[row["file"]]
            logs_agents = row["has_agents"] or writes_missing_agents(text, dialect.format)
            unseen = unseen_in(text, dialect.format, logs_agents=logs_agents)
            log.dialect = replace(dialect, logs_agents=logs_agents, unseen=unseen, parsing=parsing)
            log.offset, log.first_time = row["offset"], row["time"]
