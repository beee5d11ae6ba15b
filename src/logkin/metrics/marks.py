"""Marks: hidden columns that metrics count, such as `_entry` on a visit's first page view.

They are made before masking, so that masking changes no count.
"""

from collections.abc import Collection, Sequence

import polars as pl

from logkin.hits import Hits
from logkin.metrics.visits import visit_marks, visitor_marks

ADDRESS_MARKS = ("_address", "_has_address")
NUMBERED = ("_client", "_visit")  # marks whose values mean something only within their partition


def mark(hits: Hits, needs: Collection[str], tie_breaks: Sequence[str]) -> Hits:
    """The hits with the marks and the columns of visits that are in `needs`. Those about visitors need `_client`."""
    if "_address" in needs:
        ip = hits["ip"].distinct()
        hits = hits.with_columns({"_address": ip, "_has_address": ip.map(pl.Series.is_not_null)})
    if "_of_visitor" in needs:
        hits = hits.with_columns(visitor_marks(hits, needs))
    if "_entry" in needs:
        hits = hits.with_columns(visit_marks(hits, needs, tie_breaks))
    return hits
