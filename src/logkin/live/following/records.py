"""The new lines of one log, as logs in memory that the usual readers take."""

import io
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace

from logkin.detection.detect import SEARCH_LIMIT, detect
from logkin.files.blocks import FIRST_BLOCK_SIZE, Stream
from logkin.files.sources import Source
from logkin.parsing.log import Log
from logkin.parsing.parse import Dialect, ParseOptions
from logkin.parsing.tasks import Framer

EAGER = 64 << 10  # up to so much text without a format, each new line is worth another try
PLAIN_START = b"\n"  # keeps a line of garbage from passing for the start of a compressed file


def in_memory(path: str, text: bytes) -> Source:
    return Source(path, None, named=True, location=path, pipe=io.BytesIO(text))


def recognised(path: str, text: bytes, parsing: ParseOptions) -> Log | None:
    """How a log with this start is read, if some format fits."""
    with ExitStack() as stack:
        [log] = detect([in_memory(path, PLAIN_START + text)], parsing, stack)
    return replace(log, source=in_memory(path, b"")) if log.dialect else None


class Records:
    """Lines wait here until they show their format.

    `earlier` is the log that had this name before. A few lines are too little to infer a layout from, so its format is
    kept.
    """

    def __init__(self, path: str, parsing: ParseOptions, log: Log | None = None, earlier: Log | None = None) -> None:
        self.path, self.log, self._earlier = path, log, earlier
        self._parsing = known.parsing if (known := log or earlier) else parsing  # a store may have given it options
        self._framer = log and Framer(log)
        self._identity = log.source.identity if log else object()  # that all its lines' sources have
        self._waiting, self._tried, self._taken = bytearray(), 0, 0

    @property
    def is_skipped(self) -> bool:
        return not self.log and self._tried > 0

    def of(self, lines: bytes) -> list[Log]:
        """The records that these whole lines complete."""
        if not self._framer:
            if len(self._waiting) > SEARCH_LIMIT:
                return []
            self._waiting += lines
            if EAGER < len(self._waiting) < 2 * self._tried:
                return []
            self._tried, self.log = len(self._waiting), self._recognised(bytes(self._waiting))
            if not self.log:
                return []
            self._framer, lines, self._waiting = Framer(self.log), bytes(self._waiting), bytearray()
        elif self._taken < FIRST_BLOCK_SIZE:
            self._look_for_agents(self._framer, lines)
        self._taken += len(lines)
        return self._as_logs(self.log, self._framer.cut(self._in_utf8(lines)))

    def unfinished(self, line: bytes) -> list[Log]:
        """A line that may yet go on. It leaves no trace here."""
        log = self.log or self._recognised(bytes(self._waiting) + line)
        dialect = self._framer.dialect if self._framer else log and log.dialect
        return self._as_logs(log, [(dialect, self._in_utf8(line))]) if dialect else []

    def _look_for_agents(self, framer: Framer, lines: bytes) -> None:
        """A log's first lines may all be of clients that sent no agent. A job sees more of a head before it decides."""
        if framer.dialect.logs_agents or not (found := recognised(self.path, lines, self._parsing)):
            return
        if found.dialect and found.dialect.format == framer.dialect.format and found.dialect.logs_agents:
            self.log, framer.dialect = found, found.dialect

    def _recognised(self, text: bytes) -> Log | None:
        earlier, found = self._earlier, recognised(self.path, text, self._parsing)
        if not (earlier and earlier.dialect) or earlier.has_header:
            return found
        is_sure = found and found.dialect and not (found.dialect.format.inferred or earlier.dialect.format.inferred)
        return found if is_sure else earlier

    def _in_utf8(self, text: bytes) -> bytes:
        encoding = self._parsing.encoding
        return (
            text if encoding == ParseOptions().encoding else text.decode(encoding, "replace").encode(errors="replace")
        )

    def _as_logs(self, log: Log | None, pieces: Iterable[tuple[Dialect, bytes]]) -> list[Log]:
        def as_log(dialect: Dialect, text: bytes) -> Log:
            source = Source(self.path, len(text), named=True, location=self.path, identity=self._identity)
            opened = Stream(lambda _: b"", lambda: len(text), is_plain=False), iter([text])
            return Log(source, self._parsing, dialect, extras=log.extras if log else (), opened=opened)

        return [as_log(dialect, text) for dialect, text in pieces]
