"""The command that shows an incident's requests, for a user to copy."""

import os
import re
import shlex
from collections.abc import Callable
from typing import Any

from logkin.config import NAME
from logkin.incidents.finding import Incident
from logkin.jobs.run import Run
from logkin.jobs.tables import paths_and_frames
from logkin.options import listed

CARRIED = ("log_format", "log_tz", "trust_proxy", "encoding", "tz", "exclude", "site", "kind", "bot", "geoip")
MOST_PATHS = 5


def showing(run: Run, logs: Any) -> Callable[[Incident], str] | None:
    """With the run's inputs, and those of its options that decide what a condition means.

    None with --anonymize: the options may hold what it hides, and a masked cause matches no request.
    """
    if run.inputs.accounting.anonymize:
        return None
    paths, frames = paths_and_frames(logs)
    words = ["LOG..."] if frames or len(paths) > MOST_PATHS else paths
    for name in CARRIED:
        words += [word for value in listed(run.options.get(name)) for word in (f"--{name.replace('_', '-')}", value)]
    words += ["--keep-copies"] if run.keeps_copies else []
    words += ["--config", "none"] if os.path.exists(NAME) else []  # what counts of it is among the words
    where = [f"({run.options['where']})"] if run.options.get("where") else []

    def command(incident: Incident) -> str:
        since, until = (run.zone.stamp(end) for end in (incident.start, incident.end))
        conditions = " AND ".join([*where, *([str(incident.cause)] if incident.cause else [])])
        chosen = ["--since", since, "--until", until, *(["--where", conditions] if conditions else [])]
        return " ".join(map(_quoted, ["logkin", "clean", *words, *chosen]))

    return command


def _quoted(word: str) -> str:
    """For a POSIX shell. Double quotes read better around SQL, and are safe without the characters that they expand."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word)
