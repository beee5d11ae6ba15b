"""All followed inputs of a job."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from logkin.base.errors import UsageError
from logkin.files.disks import is_url
from logkin.files.held_files import held_sources
from logkin.files.sources import STDIN, Source
from logkin.live.following.files import FollowedFiles
from logkin.live.following.pipes import Pipe
from logkin.parsing.log import Log
from logkin.parsing.parse import ParseOptions

PAUSE = 0.1  # seconds between two looks


def can_follow(parsing: ParseOptions) -> bool:
    """Whether following can work. It takes POSIX's files and pipes, and an encoding in which one byte ends a line."""
    try:
        return hasattr(os, "preadv") and b"\n".decode(parsing.encoding, "replace") == "\n"
    except LookupError:  # reading says that it is unknown
        return True


@dataclass
class Follower:
    """A job reads what `start` returns as it reads any input. Each `look` then brings the lines that came after."""

    parsing: ParseOptions
    must_follow: bool = True  # otherwise a pipe is followed only if it is live
    waits: bool = False  # for a pipe's first record
    keeps_copies: bool = False
    pipes: list[Pipe] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.files = FollowedFiles(self.parsing, keeps_copies=self.keeps_copies)

    def start(self, paths: Sequence[str], stack: ExitStack) -> list[Source]:
        if not can_follow(self.parsing):
            raise UsageError("a log cannot be followed on Windows, nor in UTF-16 or UTF-32. Run `report` on it.")
        with ExitStack() as held:  # `FollowedFiles` closes a log once it is deleted
            sources = held_sources(paths, held)
            local = [source for source in sources if source.is_local_file]
            others = {STDIN, *(source.path for source in sources if source.size is None)}
            watched = [path for path in paths if path not in others and not is_url(path)]
            started: dict[Source, Source | None] = dict(
                zip(local, self.files.start(watched, local, stack), strict=True)
            )
        for source in sources:
            if source.size is None:
                self.pipes.append(Pipe(source, self.parsing, stack))
                waits = self.waits and len(sources) == 1
                started[source] = self.pipes[-1].start(must_follow=self.must_follow, waits=waits)
        return [first for source in sources if (first := started.get(source, source))]

    @property
    def has_ended(self) -> bool:
        return not self.files.has_paths and all(pipe.has_ended for pipe in self.pipes)

    def wait(self) -> None:
        """Wait until the next look is due."""
        open_pipes = [pipe for pipe in self.pipes if not pipe.has_ended]
        for pipe in open_pipes:
            pipe.listen(PAUSE / len(open_pipes))
        if not open_pipes:
            time.sleep(PAUSE)

    def look(self) -> Iterator[Log]:
        yield from self.files.look()
        for pipe in self.pipes:
            yield from pipe.look()

    def skipped(self) -> list[str]:
        """The logs whose lines fit no format."""
        return [*self.files.skipped(), *("stdin" for pipe in self.pipes if pipe.is_skipped)]
