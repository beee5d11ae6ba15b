"""Visitors and visits, in a partition that holds all hits of its addresses' days."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from logkin.base.lazy import lazy
from logkin.columns import lineage
from logkin.columns.visit import MADE_FROM
from logkin.hits import Coded, Hits
from logkin.hits.arrays import Flags, gather, gather_flags, latest_events, order_by, rows_where, tally
from logkin.hits.groups import Groups
from logkin.kernels.declare import Codes, Numbers
from logkin.log_formats.format import find_field
from logkin.times.zones import MINUTE

VISIT_GAP = 30 * MINUTE
# A visitor's page views of one instant are ordered by these columns, then by the others, and then by own fields.
TIE_BREAKS = ("url", "referrer_domain", "_is_bare_address", "status", "bytes")
OTHER_TIE_BREAKS = ("duration_ms", "logs_agent", "protocol", "remote_user", "peer_ip", "referrer")
ALIKE_ON_VIEWS = ("is_bot", "bot_reason", "kind", "_is_visitors_view")


def tie_breaks(used: Iterable[str], own_fields: Sequence[str]) -> list[str]:
    """The start of the one order of page views, as far as a job that uses these columns could tell the difference."""
    later = [*OTHER_TIE_BREAKS, *sorted(own_fields)]
    sources = lineage(used, (*TIE_BREAKS, *ALIKE_ON_VIEWS))
    needed = (name if name in later else find_field(name, own_fields) for name in sources)
    return [*TIE_BREAKS, *later[: max((later.index(name) + 1 for name in needed if name), default=0)]]


def visitor_marks(hits: Hits, needs: Collection[str]) -> dict[str, Coded]:
    """Whether each hit is a visitor's, and if that is needed, a `_confirmed` one's."""
    clients = Groups.of(hits["_client"])
    is_visitor = tally(clients.keys, clients.size, hits["_is_visitors_view"].flags()) > 0
    marks = {"_of_visitor": Coded(pl.Series(is_visitor), clients.keys)}
    if "_confirmed" in needs:
        has_asset = tally(clients.keys, clients.size, hits["kind"].map(lambda kinds: kinds == "asset").flags()) > 0
        marks["_confirmed"] = Coded(pl.Series(is_visitor & has_asset), clients.keys)
    return marks


@dataclass(frozen=True)
class Visits:
    """The page views of a partition, in order of visitor and time. Each array but the last has an item for each."""

    rows: Codes
    starts: Flags  # it is the first of its visit
    latest: Codes  # for each hit the place, plus 1, of the page view that it is or that it follows. 0 outside a visit

    @property
    def ends(self) -> Flags:
        return np.roll(self.starts, -1)

    @lazy
    def numbers(self) -> Codes:
        """Each page view's visit, numbered from 0 on."""
        return np.cumsum(self.starts, dtype=np.uint32) - np.uint32(1)

    def spread(self, of_views: Codes, outside: int | np.uint32) -> Codes:
        """For each hit the code of its latest page view."""
        return gather(np.insert(of_views, 0, outside), self.latest)


def visit_marks(hits: Hits, needs: Collection[str], tie_breaks: Sequence[str]) -> dict[str, Coded]:
    """Whether a page view is its visit's `_entry`, `_exit` or both, a `_bounce`; and what else is needed of visits."""
    visits = _visits(hits, tie_breaks)

    def on_views(flags: Flags) -> Coded:
        marked = np.zeros(len(hits), np.bool_)
        marked[visits.rows[flags]] = True
        return Coded(pl.Series(marked))

    flags = {"_entry": visits.starts, "_exit": visits.ends, "_bounce": visits.starts & visits.ends}
    marks = {name: on_views(one) for name, one in flags.items()}
    if "_visit" in needs:
        count = int(np.count_nonzero(visits.starts))
        codes = visits.spread(visits.numbers, count)
        marks["_visit"] = Groups(codes, count + 1).column()
        marks["_in_visit"] = marks["_visit"].map(lambda numbers: numbers < count)
    return marks | {name: _visit_column(name, hits, visits) for name in needs if name in MADE_FROM}


def _visit_column(name: str, hits: Hits, visits: Visits) -> Coded:
    source = hits[MADE_FROM[name]].take(visits.rows)
    if name == "visit":  # the least place, since two page views may be alike in all else
        places = np.minimum.reduceat(source.series().to_numpy(), rows_where(visits.starts))
        source = Coded(pl.Series(places), visits.numbers)
    codes, none = source.places, np.uint32(len(source.values))  # the dictionary gets a null at its end
    if name == "previous_path":
        of_hits = visits.spread(codes, none)
        of_hits[visits.rows] = np.where(visits.starts, none, np.roll(codes, 1))
    elif name == "next_path":
        of_hits = visits.spread(np.where(visits.ends, none, np.roll(codes, -1)), none)
    else:
        of_visits = codes[visits.ends if name == "exit_path" else visits.starts]
        of_hits = visits.spread(gather(of_visits, visits.numbers), none)
    return Coded(source.values.extend_constant(None, 1).rechunk(), of_hits)


def _visits(hits: Hits, tie_breaks: Sequence[str]) -> Visits:
    clients, views = Groups.of(hits["_client"]), rows_where(hits["_is_visitors_view"].flags())
    views = gather(views, order_by(gather(clients.keys, views), clients.size))
    viewers = gather(clients.keys, views)
    views, waits = _in_time_order(hits, views, viewers, tie_breaks)
    starts = np.ones(len(views), np.bool_)
    starts[1:] = (viewers[1:] != viewers[:-1]) | (waits > VISIT_GAP)
    times = hits["time"].series().to_physical().to_numpy()
    events = tally(viewers, clients.size), times[views], VISIT_GAP
    latest = latest_events(clients.keys, times, *events)
    # Within one second, a page's assets come after it, but a form's POST comes before the page that answers it.
    posts = rows_where(hits["_is_post"].flags())
    earlier = latest_events(gather(clients.keys, posts), times[posts] - 1, *events)
    latest[posts] = np.where(earlier, earlier, latest[posts])
    latest[views] = np.arange(1, len(views) + 1)
    return Visits(views, starts, latest)


def _in_time_order(hits: Hits, views: Codes, viewers: Codes, tie_breaks: Sequence[str]) -> tuple[Codes, Numbers]:
    """Page views that are in order of visitor, also in each one's order of time, and the waits between them."""
    is_same = viewers[1:] == viewers[:-1]

    def waits_between() -> Numbers:
        return np.diff(hits["time"].take(views).series().to_physical().to_numpy())

    def sort(chosen: Codes, names: Sequence[str]) -> None:
        names = [name for name in names if not hits[name].is_constant]  # each column makes the sort's keys longer
        rows = pl.DataFrame({"_visitor": viewers[chosen], "_row": views[chosen]})
        rows = rows.with_columns(hits.select(names).take(views[chosen]).frame())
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
