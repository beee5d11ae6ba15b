"""Visitors and visits, in a partition that holds all hits of its addresses' days."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

from logkin.columns import lineage
from logkin.hits import Coded, Hits
from logkin.hits.arrays import Flags, gather, gather_flags, order_by, rows_where, tally, zero_codes
from logkin.hits.grouping import Groups, group
from logkin.kernels.declare import Codes, Numbers
from logkin.metrics import VISITOR
from logkin.parsing.format import find_field
from logkin.zones import MINUTE

VISIT_GAP = 30 * MINUTE
# A visitor's page views of one instant are ordered by these columns, then by the others, and then by own fields.
TIE_BREAKS = ("url", "referrer_domain", "status", "bytes")
OTHER_TIE_BREAKS = ("duration_ms", "logs_agent", "protocol", "remote_user", "peer_ip", "referrer")


def tie_breaks(used: Iterable[str], own_fields: Sequence[str]) -> list[str]:
    """The start of the one order of page views, as far as a job that uses these columns could tell the difference."""
    later = [*OTHER_TIE_BREAKS, *sorted(own_fields)]
    needed = (
        name if name in later else find_field(name, own_fields) for name in lineage(used, (*TIE_BREAKS, "is_bot"))
    )
    return [*TIE_BREAKS, *later[: max((later.index(name) + 1 for name in needed if name), default=0)]]


def visitor_marks(hits: Hits, needs: Collection[str], tie_breaks: Sequence[str]) -> dict[str, Coded]:
    """Each page view's `_visitor`, and those of the marks `_confirmed` and `_visit` that are needed."""
    is_view = hits["_is_visitors_view"].flags()
    is_asset = hits["kind"].map(lambda kinds: kinds == "asset").flags() if "_confirmed" in needs else None
    rows = rows_where(is_view if is_asset is None else is_view | is_asset)
    visitors = group(hits.select(VISITOR).take(rows).columns.values(), len(rows))
    marks = {"_visitor": _numbers_on(rows, visitors, len(hits))}
    if is_asset is not None:
        has_asset = tally(visitors.keys, visitors.size, gather_flags(is_asset, rows)) > 0
        marks["_confirmed"] = Coded(pl.Series(gather_flags(has_asset, marks["_visitor"].places) & is_view))
    if "_visit" in needs:
        views = rows_where(is_view)
        marks |= _visit_marks(hits, views, Groups(gather(marks["_visitor"].places, views), visitors.size), tie_breaks)
    return marks


def _numbers_on(rows: Codes, numbers: Groups, length: int) -> Coded:
    """A column that means nothing in the other rows."""
    keys = zero_codes(length)
    keys[rows] = numbers.keys
    return Groups(keys, numbers.size).column()


def _visit_marks(hits: Hits, views: Codes, visitors: Groups, tie_breaks: Sequence[str]) -> dict[str, Coded]:
    """Each page view's `_visit`, and whether it is the visit's `_entry`, `_exit`, or both: a `_bounce`."""
    order = order_by(visitors.keys, visitors.size)
    viewers = gather(visitors.keys, order)
    views, waits = _in_time_order(hits, gather(views, order), viewers, tie_breaks)
    starts = np.ones(len(views), np.bool_)
    starts[1:] = (viewers[1:] != viewers[:-1]) | (waits > VISIT_GAP)
    ends = np.roll(starts, -1)

    def on_views(flags: Flags) -> Coded:
        marked = np.zeros(len(hits), np.bool_)
        marked[views[flags]] = True
        return Coded(pl.Series(marked))

    visits = Groups(np.cumsum(starts, dtype=np.uint32), int(np.count_nonzero(starts)) + 1)
    flags = {"_entry": starts, "_exit": ends, "_bounce": starts & ends}
    return {"_visit": _numbers_on(views, visits, len(hits)), **{name: on_views(one) for name, one in flags.items()}}


def _in_time_order(hits: Hits, views: Codes, viewers: Codes, tie_breaks: Sequence[str]) -> tuple[Codes, Numbers]:
    """Page views that are in order of visitor, also in each one's order of time, and the waits between them."""
    is_same = viewers[1:] == viewers[:-1]

    def waits_between() -> Numbers:
        return np.diff(hits["time"].take(views).series().to_physical().to_numpy())

    def sort(chosen: Codes, names: Sequence[str]) -> None:
        rows = hits.select(names).take(views[chosen]).frame()
        rows = rows.with_columns(_visitor=viewers[chosen], _row=views[chosen])
        views[chosen] = rows.sort("_visitor", *names, nulls_last=True)["_row"].to_numpy()

    # A log is nearly in the order of time, so only the few visitors who need it are sorted.
    waits = waits_between()
    if (goes_back := is_same & (waits < 0)).any():
        is_unsorted = tally(viewers[1:], int(viewers[-1]) + 1, goes_back) > 0
        sort(rows_where(gather_flags(is_unsorted, viewers)), ["time"])
        waits = waits_between()
    if (is_tie := is_same & (waits == 0)).any():
        sort(rows_where(np.append(is_tie, False) | np.insert(is_tie, 0, False)), ["time", *tie_breaks])
    return views, waits
