"""What a log is called, whatever rotation has done to its files."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from logkin.base.lazy import lazy

DATE = r"(?:19|20)\d\d[._-]?[01]\d[._-]?[0-3]\d(?:[T_-]?\d\d(?:[:_-]?\d\d){0,2}(?:\.\d{3})?)?"
OLD_FOLDER = r"(?<=/)(?:old|archived?|rotated)/$"  # as logrotate's olddir is usually called
# What rotation adds, in the order in which it is taken off.
ROTATION = (
    r"\.(?:gz|bz2|xz|zst)$",
    r"(?<=\D)\.(?!8?443$|8080$)\d{1,4}$|\.(?:old|bak)$|[.-]\d{10}(?=\.|$)",  # a number that is no port, or seconds
    rf"[._-]{DATE}(?=\.|$)|-[A-Z][a-z]{{2}}-20\d\d$",  # a date, or cPanel's month
    r"(?<=^u_ex)\d{4,8}",  # IIS
)


@dataclass(frozen=True)
class Origin:
    """A log, read from its file or from a store. Of equal requests, that of the log with the most columns counts."""

    name: str  # of the file or the store, for messages
    path: str
    format: str
    missing: int  # how many fields it lacks
    place: int  # among logs that have as many columns
    store: str | None = None
    keeps_copies: bool = False  # it was ingested with --keep-copies

    @lazy
    def stem(self) -> str:
        return without_rotation(self.path)


def without_rotation(path: str) -> str:
    """`logs/access.log` for `logs/access.log.2.gz` and for `logs/access-2026-03-01.log`."""
    folder, slash, name = path.replace("\\", "/").rpartition("/")
    stem = name
    for pattern in ROTATION:
        stem = re.sub(pattern, "", stem) or stem
    return (folder + slash if stem == name else re.sub(OLD_FOLDER, "", folder + slash)) + stem


def is_rotated(path: str, original: str) -> bool:
    """Whether rotation can have given a log this name, in any folder."""
    name, other = (one.replace("\\", "/").rpartition("/")[2] for one in (path, original))
    return name != without_rotation(name) == without_rotation(other)


def log_names(paths: Iterable[str]) -> dict[str, str]:
    """The column `log` for each path: its name without rotation, after as many folders as tell it from the others."""
    stems = {path: tuple(without_rotation(path).split("/")) for path in paths}
    # A store may know an old log without its folder. That is no reason to show more of a newer one's.
    ends = Counter(stem[start:] for stem in set(stems.values()) for start in range(1, len(stem)))

    def name(stem: tuple[str, ...]) -> str:
        candidates = (stem[start:] for start in range(len(stem) - 1, 0, -1))
        return "/".join(next((end for end in candidates if ends[end] == 1), stem))

    return {path: name(stem) for path, stem in stems.items()}
