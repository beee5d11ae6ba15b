"""A dashboard's hits at its start."""

from collections.abc import Iterator, Sequence

from logkin.columns import COLUMNS, parsed_needs
from logkin.live.closed_days import ClosedDays
from logkin.live.feed import Arrival, Feed
from logkin.live.live_hits import LiveHits
from logkin.pipeline.planner import Wants


def live_for(feed: Feed, wants: Wants, more_columns: Sequence[str]) -> LiveHits:
    """Nothing is read yet. A store's index gives the closed days, unless a format's own field is among the columns."""
    run = feed.run
    own_fields = [name for name in parsed_needs([*more_columns, *run.filters.columns]) if name not in COLUMNS]
    closed = ClosedDays([*own_fields, *sorted(run.inputs.given)])
    if not own_fields:
        closed.take_index(run)
    return LiveHits(run, wants, closed)


def first_arrivals(feed: Feed, live: LiveHits) -> Iterator[Arrival]:
    since = live.closed.end_of_index(live.run.zone) if live.closed else None
    return feed.first(live.plan, since, by_day=True)
