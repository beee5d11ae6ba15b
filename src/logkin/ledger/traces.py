"""A log's trace: the few numbers by which each of its requests is compared with those of other logs."""

from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from logkin.columns.bots import KINDS
from logkin.columns.privacy import hide
from logkin.hits import Hits
from logkin.hits.arrays import Flags, gather, order_by, tally
from logkin.hits.groups import hash_rows
from logkin.kernels.declare import Codes, Numbers
from logkin.ledger.first_masks import masked_as_in_version_1
from logkin.parsing.reader import LINE, LOG

Trace: TypeAlias = np.ndarray[Any, np.dtype[np.void]]  # of `ROW`s
Address: TypeAlias = Literal["ip", "peer_ip"]

COLUMNS = (LOG, "time", "ip", "peer_ip", "host", "method", "url", "status", "bytes", "user_agent")
ID = "_id"  # a column with the ids of a block's rows
ROW = np.dtype(
    [
        ("id", np.int64),  # its number among the rows of all logs
        ("line", np.uint32),  # it rises in the order of the log's lines
        ("second", np.uint32),
        ("bytes", np.uint32),
        ("request", np.uint32),  # this and the next four are hashes. Those of a missing host and status are 0
        ("ip", np.uint32),
        ("peer_ip", np.uint32),
        ("host", np.uint16),
        ("status", np.uint8),
        ("sender", np.uint8),
    ]
)
BROWSER, SCRIPT, MONITOR = range(3)  # senders
STATUS_BASE = 251
REDIRECTS = [status % STATUS_BASE + 1 for status in (301, 302, 307, 308)]
# The end of a URL. An anchored pattern is matched backwards, and so most URLs take one step.
HEALTH_CHECK = (
    r"(?i-u)(?:health[a-z_/.-]{0,12}|heartbeat|/ping|/probe|/a?livez?|/readyz?|liveness|readiness|status|\*)/?$"
)
SEED = 0


def traces_of(hits: Hits, *, is_masked: bool) -> dict[int, Trace]:
    """The trace of each log among these hits, which have `COLUMNS`. The ids count from 0.

    With `is_masked`, the traces match those of an anonymized store.
    """
    trace = np.empty(len(hits), ROW)
    trace["id"] = np.arange(len(hits))
    trace["line"] = hits[LINE].series().to_numpy() if LINE in hits else 0
    trace["second"] = hits["time"].series().to_physical().to_numpy() // 10**6
    trace["bytes"] = hits["bytes"].map(lambda sizes: sizes.fill_null(0)).series().to_numpy()
    trace["sender"] = _senders(hits)
    hits = _masked(hits) if is_masked else hits
    trace["request"] = hash_rows(hits, ["method", "url"], SEED)
    trace["ip"] = trace["peer_ip"] = hash_rows(hits, ["ip"], SEED)
    if hits["peer_ip"] is not hits["ip"]:
        has_peer = hits["peer_ip"].map(pl.Series.is_not_null).flags()
        np.copyto(trace["peer_ip"], hash_rows(hits, ["peer_ip"], SEED), where=has_peer)
    trace["host"] = _numbers(hits, "host", pl.when(pl.col("host").is_not_null()).then(pl.col("host").hash(SEED) | 1))
    trace["status"] = _numbers(hits, "status", pl.col("status") % STATUS_BASE + 1)

    logs = hits[LOG].distinct()
    if len(logs.values) > 1:
        trace = trace.take(order_by(logs.places, len(logs.values)))
    pieces = np.split(trace, tally(logs.places, len(logs.values)).cumsum()[:-1])
    return {log: piece for log, piece in zip(logs.values, pieces, strict=False) if len(piece)}


def keys_of(trace: Trace, address: Address = "ip") -> Numbers:
    """A number for each row that is equal for equal seconds, addresses, methods and URLs. It rises with the second."""
    keys: Numbers = trace["second"].astype(np.uint64) << np.uint64(32) | (trace["request"] ^ trace[address])
    return keys


def any_keys_of(trace: Trace) -> Numbers:
    """The distinct keys by either address."""
    return np.union1d(keys_of(trace, "ip"), keys_of(trace, "peer_ip"))


def word_places(address: Address) -> Codes:
    """The number of 32-bit words in a row, and the places of a key's three, for a kernel."""
    return np.array([ROW.itemsize, *(ROW.fields[name][1] for name in ("second", "request", address))], np.uint32) // 4  # type: ignore[index]


def is_among(numbers: Numbers, ordered: Numbers) -> Flags:
    """Which of the numbers are among some sorted ones. It is quick if they are nearly sorted themselves."""
    if not len(ordered):
        return np.zeros(len(numbers), np.bool_)
    is_found: Flags = ordered.take(np.searchsorted(ordered, numbers), mode="clip") == numbers
    return is_found


def _numbers(hits: Hits, name: str, rule: pl.Expr) -> Codes:
    """The rule's result for each hit, or 0 for null."""
    column = hits[name].coded()
    values = column.values.to_frame(name).select(rule.fill_null(0)).to_series().to_numpy()
    return gather(values.astype(np.uint32), column.places)


def _senders(hits: Hits) -> Codes:
    agent, url = pl.col("user_agent"), pl.col("url")
    is_monitor = agent.str.contains_any(KINDS["monitor"][1].split("|"), ascii_case_insensitive=True)
    by_agent = pl.when(is_monitor).then(MONITOR).when(agent.str.starts_with("Mozilla/")).then(BROWSER).otherwise(SCRIPT)
    is_check = url.str.contains(HEALTH_CHECK)
    return np.maximum(_numbers(hits, "user_agent", by_agent), _numbers(hits, "url", pl.when(is_check).then(MONITOR)))


def _masked(hits: Hits) -> Hits:
    """The hits masked so that they come out the same from a log and from the anonymized store of any release."""
    hits = hide(hits, ["ip", "peer_ip", "url", "host"])
    return hits.with_columns({name: hits[name].map(masked_as_in_version_1) for name in ("url", "host")})
