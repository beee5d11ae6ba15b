"""What kind of thing a value is, by its looks."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from logkin.addresses.networks import IPV4
from logkin.detection.inference.times import CLOCK, DATE, EPOCH, TIME
from logkin.detection.shapes import ADDRESS, IPV6, SCHEME

METHOD = (
    "GET|HEAD|POST|PUT|DELETE|PATCH|OPTIONS|CONNECT|TRACE|PRI|PURGE"
    "|PROPFIND|PROPPATCH|MKCOL|COPY|MOVE|LOCK|UNLOCK|REPORT"
)
PROTOCOL = r"HTTP/\d(?:\.\d)?"
WITH_PORT = rf"(?:{IPV4}|\[(?:{IPV6})\]):\d+"
# A browser's agent, as far as it can be told from the fields after it.
BROWSER = (
    r"Mozilla/\d\.\d \((?:[^()]|\([^()]*\))*\)"
    r"(?: (?:\((?:[^()]|\([^()]*\))*\)|(?!HTTP/)[A-Za-z][\w.-]*/\d[\w.+]*|Mobile\b|like Gecko))*"
)
AGENT = r"(?!HTTP/|TLS|TCP_|HIER_)[A-Za-z][\w.+!-]*(?: [A-Za-z][\w.-]*){0,3}?/v?\d[^\s|,;]*(?:[ ;][^\t|]*)?"
# The first that fits a whole value gives its kind.
KINDS = {
    "missing": r"-?|null|NULL|\\N|NA|NaN|#N/A|\(null\)",
    "time": TIME,
    "date": DATE,
    "clock": CLOCK,
    "offset": r"[+-][01]\d:?[0-5]\d",
    "epoch": EPOCH,
    "integer": "[0-9]+",
    "decimal": r"[0-9]+\.[0-9]+",
    "duration": r" *(?:\d+(?:\.\d+)? ?(?:ns|us|µs|μs|ms|s|m|h))+",
    "address": rf"{ADDRESS}|unix:",
    "socket": WITH_PORT,
    "addresses": rf"(?:{ADDRESS}|{WITH_PORT}|unknown)(?:, ?(?:{ADDRESS}|{WITH_PORT}|unknown))+",
    "method": METHOD,
    "protocol": PROTOCOL,
    "request": rf"(?:{METHOD}) (?:[/*]\S*|/.*(?= HTTP/))(?: {PROTOCOL})?",
    "absolute_request": rf"(?:{METHOD}) https?://\S*(?: {PROTOCOL})?",
    "path": r"/[^\s|]*",
    "query": r"\?[^\s|]*",
    "url": rf"{SCHEME}[^\s|]*",
    "host": r"(?:(?:[\w-]+\.)+[A-Za-z]{2,}|localhost)(?::\d+)?",
    "agent": AGENT,
    "word": r"[\w.:@+=/~*-]+",
}
OTHER = "text"
# A column is of the first of these kinds that so large a share of its values has, counting the kinds beside it.
MIXTURES = {
    "absolute_request": (0.6, ()),
    "request": (0.5, ("absolute_request",)),
    "addresses": (0.8, ("address", "socket")),
    "address": (0.8, ("socket", "host")),  # a server may look up its clients' names
    "url": (0.7, ()),
    "path": (0.7, ("url",)),
    "agent": (0.4, ()),
    "decimal": (0.9, ("integer",)),
    "duration": (0.9, ("integer",)),
    "host": (0.7, ()),
}
NEARLY_ALL = 0.9
_ANY_KIND = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in KINDS.items()))


@lru_cache(maxsize=4096)
def kind_of(value: str) -> str:
    found = _ANY_KIND.fullmatch(value[:1000])
    return (found and found.lastgroup) or OTHER


def present(values: Sequence[str]) -> list[str]:
    return [value for value in values if kind_of(value) != "missing"]


def common_kind(values: Sequence[str]) -> str:
    """The kind of a column of values."""
    counts = Counter(map(kind_of, values))
    del counts["missing"]
    if not (total := counts.total()):
        return "missing"
    if counts["host"] > 2 * counts["address"]:  # a few requests name the server by its address
        counts["host"] += counts.pop("address", 0)
    for kind, (share, others) in MIXTURES.items():
        if counts[kind] and sum(counts[one] for one in (kind, *others)) >= share * total:
            return kind
    kind, count = counts.most_common(1)[0]
    if count >= NEARLY_ALL * total:
        return kind
    return OTHER if counts[OTHER] > (1 - NEARLY_ALL) * total else "word"
