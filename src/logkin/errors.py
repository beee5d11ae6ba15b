"""What logkin raises. A message names the cause, the place and the remedy."""

from collections.abc import Collection, Iterable


class LogkinError(Exception):
    """The job could not be done. The command exits with status 1."""


class UsageError(LogkinError, ValueError):
    """An option is wrong. The command exits with status 2."""


class LogkinWarning(UserWarning):
    """Some of the input is not in the result: lines were rejected, or files skipped."""


def check_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first name that is not known, and suggest the closest that is."""
    for name in names:
        if name not in known:
            from difflib import get_close_matches

            spellings = {one.lower(): one for one in known}
            close = get_close_matches(name.lower(), spellings, n=1)
            remedy = f"Did you mean '{spellings[close[0]]}'?" if close else f"Choose from: {', '.join(known)}."
            raise UsageError(f"unknown {kind} '{name}'. {remedy}")
