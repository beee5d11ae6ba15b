"""How each file is to be read, from the lines at its head."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from typing import Any

import polars as pl

from logkin.clocks import Clock, Offsets
from logkin.files.blocks import Stream, blocks, open_stream
from logkin.files.sources import Source
from logkin.parsing import patterns
from logkin.parsing.json_lines import other_keys
from logkin.parsing.parse import MAX_LINE, Parsing, Reading, guess, parse, tidy
from logkin.parsing.stretches import Stretches
from logkin.parsing.w3c import DIRECTIVE, Header
from logkin.parsing.wrappers import STAMP, WRAPPERS, unwrap
from logkin.text import decode_lines
from logkin.zones import Zone, microseconds

SEARCH_LIMIT = 16 << 20  # how much text may stand above a log's first record
HOLE_LIMIT = 4 << 30  # and how many NULs, which rotation by copytruncate can leave there
FILES_AT_ONCE = 1000
OPENING = ("time", "peer_ip", "status", "bytes", "url")  # by which a log's first request is found in another
JSON_RECORDS = 200  # whose keys are looked at, of all those files together
MORE_THAN_DIRECTIVES = "(?:^|\r)[^#\r]"  # in a line. A file whose lines end in a bare CR is one line


@dataclass
class Log:
    """A source, and what its head shows."""

    source: Source
    parsing: Parsing
    reading: Reading | None = None  # None if it is empty or no access log
    is_plain: bool = False
    has_header: bool = False  # W3C directives say what the fields are
    offset: int | None = None  # minutes east of UTC of its first record, if that is written
    opening: tuple[Any, ...] | None = None  # the `OPENING` columns of that record
    second_client: datetime | None = None  # the earliest time in its head of another client than that record's
    extras: tuple[str, ...] = ()  # the format's own fields
    head: bytes = b""  # kept only if no format fits
    copied: Stretches | None = None  # lines that another input of the query has too, and that are not read
    lines_done: int = 0  # lines at its start that have been read and accounted for
    opened: tuple[Stream, Iterator[bytes]] | None = field(default=None, repr=False)  # a pipe, from its start

    @property
    def is_left_out(self) -> bool:
        return self.copied is not None and self.copied.is_everything

    def without(self, lines: Stretches) -> "Log":
        return replace(self, copied=self.copied | lines if self.copied else lines)

    @property
    def clock(self) -> Clock:
        if self.offset is None or not self.opening:
            return Clock(self.parsing.zone)
        first = microseconds(self.opening[0])
        return Clock(Zone(minutes=self.offset), Offsets.of_spans([(first, first, self.offset)]))

    @property
    def is_empty(self) -> bool:
        """It has nothing but blank lines and directives."""
        return (
            not self.reading
            and not tidy(decode_lines(self.head)).str.contains(MORE_THAN_DIRECTIVES).any()
            and b"\0" not in self.head
        )


class _TooFar(Exception):
    pass


class _Head:
    """A source's first blocks, read as far as detection needs."""

    def __init__(self, source: Source, parsing: Parsing, stack: ExitStack) -> None:
        self.stream = stack.enter_context(open_stream(source, parsing.encoding))
        self.log = Log(source, parsing, is_plain=self.stream.is_plain)
        self.blocks: list[bytes] = []
        self._text = self._nuls = 0
        self._last = b""
        self._rest = blocks(replace(self.stream, read=self._read), MAX_LINE)

    def _read(self, size: int) -> bytes:
        data = self.stream.read(size)
        if not self.log.reading:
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

    def forget_stream(self) -> None:
        """Free a closed file's buffers. Thousands of heads can wait to be recognised."""
        del self.stream, self._rest

    def finish(self) -> Log:
        if not self.log.reading:
            self.log.head = b"".join(self.blocks[:2])
        if self.log.source.is_read_once:
            self.log.opened = self.stream, chain(self.blocks, self._rest)
        return self.log


def detect(sources: Sequence[Source], parsing: Parsing, pipes: ExitStack) -> list[Log]:
    """Look at each source. Pipes cannot be opened twice, so they stay open until `pipes` closes."""
    logs = []
    for start in range(0, len(sources), FILES_AT_ONCE):
        heads = []
        for source in sources[start : start + FILES_AT_ONCE]:
            with ExitStack() as stack:
                heads.append(_Head(source, parsing, pipes if source.is_read_once else stack))
                heads[-1].more()
            if not source.is_read_once:
                heads[-1].forget_stream()
        _recognise([(head.log, b"".join(head.blocks)) for head in heads], parsing)
        for head in heads:
            with ExitStack() as stack:
                if not head.log.reading and not head.log.source.is_read_once:
                    head = _Head(head.log.source, parsing, stack)
                while not head.log.reading and head.more():
                    _recognise([(head.log, head.blocks[-1])], parsing)
                logs.append(head.finish())
    return logs


def recognise_again(log: Log, lines: bytes, parsing: Parsing) -> Log:
    """How some lines of a log would be read with other options."""
    again = Log(log.source, parsing)
    _recognise([(again, lines)], parsing)
    return again


def _recognise(heads: list[tuple[Log, bytes]], parsing: Parsing) -> None:
    """Set the reading of each log whose lines have records. All are tried at once: there can be thousands."""
    texts = [lines.removesuffix(b"\n") + b"\n" for _, lines in heads]
    files = pl.DataFrame({"lines": [text.count(b"\n") for text in texts]}).with_row_index("file")
    sample = files.select(pl.col("file").repeat_by("lines").explode().drop_nulls())
    sample = sample.with_columns(line=decode_lines(b"".join(texts))).filter(pl.col("line").str.len_bytes() <= MAX_LINE)
    # Records that end in a bare CR make one long line, which must not pass for one record.
    sample = sample.filter(pl.col("line").str.count_matches("\r[^\r]") < 2)
    readings: dict[int, Reading] = {}
    if not parsing.log_format or parsing.formats[0].escaping in ("w3c", "cloudfront"):
        for number, (log, _) in enumerate(heads):
            header = Header()
            for directive in DIRECTIVE.finditer(texts[number]) if b"#Fields:" in texts[number] else ():
                before = texts[number][: directive.start()].rpartition(b"\n")[2]
                if before.strip() or b"\r" in directive[0].rstrip():  # it is not a line of its own
                    continue
                if (header := header.after(directive)).format:
                    assert header.format
                    readings[number], log.has_header = Reading(header.format), True
                    break
    found = _formats_of(sample.filter(~pl.col("file").is_in(list(readings))), parsing)
    votes = (
        found.group_by("file", "format", "wrappers")
        .len()
        .sort("len", "format", "wrappers", descending=[True, False, False])
    )
    formats = [*parsing.formats, *parsing.last_resorts]
    extras: dict[int, dict[str, None]] = {number: dict.fromkeys(one.format.extras) for number, one in readings.items()}
    for number, position, bits, _ in votes.iter_rows():
        wrappers = tuple(wrapper for bit, wrapper in enumerate(WRAPPERS) if bits >> bit & 1)
        readings.setdefault(number, Reading(formats[position], wrappers))
        if not formats[position].json_signs:
            extras.setdefault(number, {}).update(dict.fromkeys(reversed(formats[position].extras)))
    for position in (i for i in found["format"].unique().sort() if formats[i].json_signs):
        records = found.filter(format=position).group_by("file").head(max(1, JSON_RECORDS // len(heads)))
        keys = other_keys(records["line"], formats[position].json_keys)
        for number, key in keys.select(records["file"].gather(keys["row"]), "key").unique(maintain_order=True).rows():
            extras.setdefault(number, {})[key] = None
    for reading in set(readings.values()):
        numbers = [number for number, one in readings.items() if one == reading]
        lines = sample.filter(pl.col("file").is_in(numbers))
        hits = parse(lines["line"], reading, parsing, [*OPENING, "ip", "user_agent"]).hits
        by_file = hits.group_by(lines["file"].gather(hits["_row"]))
        has_agents = pl.col("user_agent").count() > 0 if reading.format.agents_optional else pl.lit(True)
        client = pl.struct("ip", "user_agent")
        second = pl.col("time").filter(client != client.first()).min().alias("second")
        firsts = {
            row[0]: row[1:] for row in by_file.agg(has_agents, second, pl.col("_offset", *OPENING).first()).iter_rows()
        }
        for number in numbers:
            log = heads[number][0]
            logs_agents, log.second_client, log.offset, *opening = firsts.get(number, (True, None, None))
            log.opening = tuple(opening) or None
            log.reading, log.extras = replace(reading, logs_agents=logs_agents), tuple(extras.get(number, ()))


def _formats_of(sample: pl.DataFrame, parsing: Parsing) -> pl.DataFrame:
    """The lines that fit a format, unwrapped, with its position and a bit for each wrapper that they had."""
    left = sample.with_columns(line=tidy(sample["line"], wrapped=True), wrappers=pl.lit(0, pl.Int32))
    found = []
    for bit, wrapper in [(0, None), *enumerate(WRAPPERS)]:
        if wrapper:
            wrapped = left["line"].str.contains(f"^(?:{wrapper.prefix})")
            if not wrapped.any():
                continue
            left = left.with_columns(
                pl.col("wrappers") | wrapped.cast(pl.Int32) * 2**bit,
                line=tidy(unwrap(left["line"], [wrapper]), wrapped=True),
            )
        lines = tidy(left["line"])
        numbers = guess(lines, parsing.formats)
        for position, format in enumerate(parsing.last_resorts, len(parsing.formats)):
            if numbers.has_nulls() and not format.json_signs:
                fits = lines.str.contains(patterns.tolerant(format)[-1]) & ~lines.str.contains(f"^{STAMP}")
                numbers = numbers.fill_null(pl.select(pl.when(fits).then(pl.lit(position, pl.UInt32))).to_series())
        found.append(left.with_columns(line=lines, format=numbers).drop_nulls("format"))
        left = left.filter(numbers.is_null())
        if left.is_empty():
            break
    return pl.concat(found)
