"""One log among the inputs, and how it is to be read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from logkin.base.text import decode_lines
from logkin.files.blocks import Stream, gzip_text_size
from logkin.files.sources import Source
from logkin.parsing.parse import Dialect, ParseOptions, tidy
from logkin.times.clocks import Clock, Offsets
from logkin.times.zones import Zone, microseconds

if TYPE_CHECKING:
    from logkin.detection.inference.layouts import Inference
    from logkin.detection.inference.tables import UnreadableColumn

MORE_THAN_DIRECTIVES = "(?:^|\r)[^#\r]"  # in a line. A file whose lines end in a bare CR is one line


@dataclass
class Log:
    """A source, and what its head shows."""

    source: Source
    parsing: ParseOptions
    dialect: Dialect | None = None  # None if it is empty or no access log
    is_plain: bool = False
    has_header: bool = False  # W3C directives say what the fields are
    offset: int | None = None  # minutes east of UTC of its first record, if that is written
    first_time: datetime | None = None  # that of its first record
    extras: tuple[str, ...] = ()  # the format's own fields
    doubt: "Inference | None" = None  # two layouts fit equally well
    unreadable: "UnreadableColumn | None" = None  # why it is a table that cannot be read
    head: bytes = b""  # kept only if no format fits
    opened: tuple[Stream, Iterator[bytes]] | None = field(default=None, repr=False)  # a pipe, from its start

    @property
    def is_stateful(self) -> bool:
        """Whether a line can change how the later ones are read."""
        return self.has_header or bool(self.dialect and self.dialect.awaits_agents)

    @cached_property
    def text_size(self) -> int | None:
        """About how many bytes its lines have, if that is known before reading."""
        return None if self.opened else self.source.size if self.is_plain else gzip_text_size(self.source)

    @property
    def clock(self) -> Clock:
        if self.offset is None or not self.first_time:
            return Clock(self.parsing.zone)
        first = microseconds(self.first_time)
        return Clock(Zone(minutes=self.offset), Offsets.of_spans([(first, first, self.offset)]))

    @property
    def is_empty(self) -> bool:
        """Whether the log has nothing but blank lines and directives."""
        return (
            not self.dialect
            and not tidy(decode_lines(self.head)).str.contains(MORE_THAN_DIRECTIVES).any()
            and b"\0" not in self.head
        )
