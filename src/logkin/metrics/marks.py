"""The marks on a partition's hits that metrics count. They outlast masking, so that counts come first."""

from collections.abc import Collection, Sequence

import polars as pl

from logkin.hits import Coded, Hits
from logkin.hits.groups import Groups
from logkin.metrics.visits import visit_marks, visitor_marks

ADDRESS_MARKS = ("_address", "_has_address", "_usual_address")


def mark(hits: Hits, needs: Collection[str], busy: Sequence[str], tie_breaks: Sequence[str]) -> Hits:
    """The hits with the marks and the columns of visits that are in `needs`. Those about visitors need `_client`."""
    if "_address" in needs:
        hits = hits.with_columns(_address_marks(hits["ip"].distinct(), busy))
    if "_of_visitor" in needs:
        hits = hits.with_columns(visitor_marks(hits, needs))
    if "_entry" in needs:
        hits = hits.with_columns(visit_marks(hits, needs, tie_breaks))
    return hits


def _address_marks(ip: Coded, busy: Sequence[str]) -> dict[str, Coded]:
    marks = {
        "_address": Groups.of(ip).column(),
        "_has_address": ip.map(pl.Series.is_not_null),
        "_usual_address": ip.map(lambda addresses: ~addresses.is_in(busy) if busy else addresses.is_not_null()),
    }
    if busy:
        bits = {address: 1 << place for place, address in enumerate(busy)}
        marks["_busy_bit"] = ip.map(lambda addresses: addresses.replace_strict(bits, default=0, return_dtype=pl.Int64))
    return marks
