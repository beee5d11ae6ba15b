"""Visitors and visits, in a partition that holds all hits of its addresses' days."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from logkin.columns import lineage
from logkin.hits import Coded, Hits
from logkin.hits.arrays import Flags, gather, gather_flags, rows_where, tally, zero_codes
from logkin.hits.grouping import Groups
from logkin.kernels.declare import Codes, Numbers
from logkin.parsing.format import find_field

VISIT_GAP = 30 * 60_000_000  # microseconds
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


def numbered_visitors(addresses: Codes, others: Codes) -> Groups:
    """A number for each run of rows that are equal in both."""
    numbers = zero_codes(len(addresses))
    np.cumsum((addresses[1:] != addresses[:-1]) | (others[1:] != others[:-1]), dtype=np.uint32, out=numbers[1:])
    return Groups(numbers, int(numbers[-1]) + 1 if len(numbers) else 0)


def _microseconds(hits: Hits, rows: Codes) -> Numbers:
    return hits["time"].take(rows).series().to_physical().to_numpy()


def _both_of(pairs: Flags) -> Flags:
    """From a flag for each two neighbours, whether each row is in a flagged pair."""
    return np.append(pairs, False) | np.insert(pairs, 0, False)


def in_visit_order(hits: Hits, order: Codes, visitors: Codes, tie_breaks: Sequence[str]) -> Codes:
    """An order by visitor, changed so that each one's page views are in the order of time."""
    places = rows_where(gather_flags(hits["is_page_view"].flags(), order))
    views, viewers = gather(order, places), gather(visitors, places)
    is_same = viewers[1:] == viewers[:-1]

    def sort(chosen: Codes, names: Sequence[str]) -> None:
        rows = hits.select(names).take(views[chosen]).frame()
        rows = rows.with_columns(_visitor=viewers[chosen], _row=views[chosen])
        views[chosen] = rows.sort("_visitor", *names, nulls_last=True)["_row"].to_numpy()

    # A log is nearly in the order of time, so only the few visitors who need it are sorted.
    waits = np.diff(_microseconds(hits, views))
    if (goes_back := is_same & (waits < 0)).any():
        is_unsorted = tally(viewers[1:], int(viewers[-1]) + 1, goes_back) > 0
        sort(rows_where(gather_flags(is_unsorted, viewers)), ["time"])
        waits = np.diff(_microseconds(hits, views))
    if (is_tie := is_same & (waits == 0)).any():
        sort(rows_where(_both_of(is_tie)), ["time", *tie_breaks])
    order[places] = views
    return order


def confirmed(hits: Hits, visitors: Groups) -> Coded:
    """True on the page views of visitors who also fetched an asset."""
    is_asset = hits["kind"].map(lambda kinds: kinds == "asset").flags()
    has_asset = tally(visitors.keys, visitors.size, is_asset) > 0
    return Coded(pl.Series(gather_flags(has_asset, visitors.keys) & hits["is_page_view"].flags()))


def visit_marks(hits: Hits, visitors: Groups) -> dict[str, Coded]:
    """Each page view's `_visit`, and whether it is the visit's `_entry`, `_exit`, or both: a `_bounce`."""
    views = rows_where(hits["is_page_view"].flags())
    viewers, starts = gather(visitors.keys, views), np.ones(len(views), np.bool_)
    starts[1:] = (viewers[1:] != viewers[:-1]) | (np.diff(_microseconds(hits, views)) > VISIT_GAP)
    ends = np.roll(starts, -1)
    visits = zero_codes(len(hits))
    visits[views] = np.cumsum(starts, dtype=np.uint32)

    def on_views(flags: Flags) -> Coded:
        marked = np.zeros(len(hits), np.bool_)
        marked[views] = flags
        return Coded(pl.Series(marked))

    return {
        "_visit": Groups(visits, int(np.count_nonzero(starts)) + 1).column(),
        "_entry": on_views(starts),
        "_exit": on_views(ends),
        "_bounce": on_views(starts & ends),
    }
