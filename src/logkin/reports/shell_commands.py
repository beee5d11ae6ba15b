"""Commands that show the requests behind a figure, for a user to copy."""

import glob
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import polars as pl

from logkin.incidents.search import Incident
from logkin.options.config import NAME
from logkin.options.values import listed
from logkin.parsing.parse import ParseOptions
from logkin.pipeline.run import Run
from logkin.pipeline.tables import paths_and_frames

CARRIED = ("tz", "exclude", "site", "kind", "bot", "goal", "geoip", "robots")  # beside those for parsing
MOST_PATHS = 5


@dataclass(frozen=True)
class Commands:
    """Writes commands with the run's inputs, and with the options that decide what a condition means."""

    run: Run
    words: Sequence[str]

    @staticmethod
    def of(run: Run, logs: Any) -> "Commands | None":
        """The run's commands.

        None with --anonymize: its options may hold what it hides, and masked values match nothing.
        Nor can a command spell a Polars expression.
        """
        selection = run.options.selection
        if run.inputs.accounting.anonymize or isinstance(selection.where, pl.Expr):
            return None
        paths, frames = paths_and_frames(logs)
        words = ["LOG..."] if frames else _as_few(paths)
        usual = asdict(ParseOptions())
        carried = {name: value for name, value in asdict(run.options.parsing).items() if value != usual[name]}
        carried |= {name: getattr(selection, name) for name in CARRIED}
        for name, values in carried.items():
            words += [word for value in listed(values) for word in (f"--{name.replace('_', '-')}", value)]
        words += ["--keep-copies"] if selection.keep_copies else []
        if any(os.path.exists(f"{one}/{NAME}") for one in (".", *paths)):
            words += ["--config", "none"]  # what counts of the file is among the words
        return Commands(run, words)

    def command(
        self, job: str, since: datetime | None, until: datetime | None, conditions: Sequence[str], *more: str
    ) -> str:
        words = ["logkin", job, *self.words]
        for option, end in {"--since": since, "--until": until}.items():
            words += [option, self.run.zone.stamp(end)] if end else []
        own = [f"({where})" for where in listed(self.run.options.selection.where) if where]
        words += ["--where", " AND ".join([*own, *conditions])] if own or conditions else []
        return " ".join(map(_quoted, [*words, *more]))

    def showing(self, incident: Incident) -> str:
        return self.command("clean", incident.start, incident.end, [str(incident.cause)] if incident.cause else [])


def _as_few(paths: Sequence[str]) -> list[str]:
    """Many paths as the glob that a shell made them of, if it gives just these."""
    pattern = os.path.commonprefix(paths) + "*"  # noqa: RUF071  # it may end within a name
    return [pattern] if len(paths) > MOST_PATHS and sorted(glob.glob(pattern)) == sorted(paths) else list(paths)


def _quoted(word: str) -> str:
    """A word quoted for a POSIX shell. Double quotes read better around SQL, where they would expand nothing."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word)
