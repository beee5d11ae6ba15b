"""Which of a store's inputs a log continues, and how the store has read logs like it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any

from logkin.base.lazy import lazy
from logkin.detection.detect import detect
from logkin.files.sources import STDIN, Source
from logkin.ledger.bookmarks import Mismatch
from logkin.ledger.names import without_rotation
from logkin.options.values import pick
from logkin.parsing.log import Log
from logkin.parsing.parse import ParseOptions
from logkin.store.manifest import Input, Manifest
from logkin.store.new_lines import Content, Continuation, after_known_lines


def options_of(parsing: ParseOptions) -> dict[str, Any]:
    """The options for reading, as a manifest has them."""
    return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(parsing).items()}


@dataclass(frozen=True)
class Match:
    known: Input
    rest: Continuation | None  # None if the store has all of the log


class Register:
    """A store's inputs, by their first records."""

    def __init__(self, manifest: Manifest) -> None:
        self._is_masked, self._inputs = manifest.anonymized, [one for one in manifest.inputs if not one.is_removed]
        self.by_head = defaultdict[str | None, list[Input]](list)
        for one in self._inputs:
            self.by_head[one.head].append(one)
        # An input whose first record was unfinished cannot be looked up by it.
        self._unfinished = [one for one in self._inputs if one.tail_size and one.lines == one.ignored]

    def match(self, content: Content, head: str | None) -> Match | None:
        """The longest input that a log with this first record continues."""
        candidates = [*self.by_head[head], *(one for one in self._unfinished if one.head != head)]
        for known in sorted(candidates, key=lambda one: -one.size):
            if known.has_bookmark and not isinstance(rest := after_known_lines(content, known), Mismatch):
                return Match(known, rest)
        return None

    def options_for(self, source: Source, given: Mapping[str, Any], usual: ParseOptions) -> dict[str, Any] | None:
        """How this log was read before, or else the last one of its name. None if that adds nothing to `given`."""
        if all({**options, **given} == options_of(usual) for options in self._options):
            return None
        for encoding in dict.fromkeys([usual.encoding, *(options["encoding"] for options in self._options)]):
            content = Content(Log(source, replace(usual, encoding=encoding)), self._is_masked)
            alike = [*self.by_head[head]] if (head := content.first_record_digest()) else []
            is_unclear = self._unfinished or any(one.options != alike[0].options for one in alike)
            if is_unclear and (match := self.match(content, head)):
                return match.known.options
            if alike:  # an edited copy is no match, but is still read in the same way
                return alike[-1].options
        path = without_rotation(source.full_name)
        known = self._last_by_path.get(path) or self._last_by_path.get(path.rpartition("/")[2])
        return known.options if known and source.path != STDIN else None

    @lazy
    def _options(self) -> list[dict[str, Any]]:
        return list({repr(one.options): one.options for one in self._inputs}.values())

    @lazy
    def _last_by_path(self) -> dict[str, Input]:
        return {without_rotation(one.path): one for one in self._inputs}


def detect_as_before(
    sources: Sequence[Source], stores: Sequence[Manifest], given: Sequence[str], usual: ParseOptions, stack: ExitStack
) -> list[Log]:
    """Look at each source as is `usual`, but with what a store remembers for the options that were not `given`."""
    chosen = {name: value for name, value in options_of(usual).items() if name in given}
    registers, groups = [*map(Register, stores)], defaultdict[ParseOptions, list[Source]](list)
    for source in sources:
        known = next(filter(None, (one.options_for(source, chosen, usual) for one in registers)), None)
        groups[pick(ParseOptions, {**known, **chosen}) if known else usual].append(source)
    logs = {log.source: log for parsing, some in groups.items() for log in detect(some, parsing, stack)}
    for source, log in logs.items():
        if not log.dialect and log.parsing.log_format != usual.log_format:  # the server has changed its format
            [logs[source]] = detect([source], replace(log.parsing, log_format=usual.log_format), stack)
    return [logs[source] for source in sources]
