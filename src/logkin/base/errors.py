"""What logkin raises. A message names the cause, the place and the remedy."""

from collections.abc import Collection, Iterable

# Other tools' words for our columns and metrics, which are too unlike them to be found by their spelling.
ALSO_CALLED = {
    "date": "day",
    "page": "path",
    "uri": "url",
    "address": "ip",
    "client": "ip",
    "code": "status",
    "size": "bytes",
    "ua": "user_agent",
    "hits": "requests",
    "count": "requests",
    "sessions": "visits",
    "users": "visitors",
}


class LogkinError(Exception):
    """The job could not be done. The command exits with status 1."""


class UsageError(LogkinError, ValueError):
    """An option is wrong. The command exits with status 2."""


class UnknownColumn(UsageError):
    """A column that no input is known to have. A log may yet have it further down."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class MissingInput(LogkinError):
    """A path names nothing."""

    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path


class RowsFound(LogkinError):
    """An alert under `fail_if_any`: some row remained. The output is written, and the command exits with status 3."""


class LogkinWarning(UserWarning):
    """Some of the input is not in the result: lines were rejected, or files skipped."""


def missing_extra(what: str, extra: str) -> str:
    return (
        f"{what} needs the `{extra}` extra. Install logkin again as 'logkin[{extra}] @ git+URL', "
        f"or in a clone with: pip install '.[{extra}]'"
    )


def check_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first name that is not known, and suggest the closest that is."""
    for name in names:
        if name not in known:
            from difflib import get_close_matches

            spellings = {one.lower(): one for one in known}
            meant = ALSO_CALLED.get(name.lower())
            close = [meant] if meant in spellings else get_close_matches(name.lower(), spellings, n=1)
            remedy = f"Did you mean '{spellings[close[0]]}'?" if close else f"Choose from: {', '.join(known)}."
            message = f"unknown {kind} '{name}'. {remedy}"
            raise UnknownColumn(message, name) if kind == "column" else UsageError(message)
