"""The finished hits of some days, as bytes that can be mapped: a store's index, and a dashboard's closed days."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from logkin.base.threads import for_each
from logkin.columns import lineage
from logkin.columns.column import ADDRESS_KEY, ADDRESS_NOTE, PATH_KEY, QUERY_KEY, SITE, KnownSite, Rules
from logkin.columns.goals import Goal
from logkin.columns.parsed import LOG_NAME
from logkin.columns.time import MINUTE_NUMBER
from logkin.columns.visit import MADE_FROM, POSITION
from logkin.hits import Coded, Hits
from logkin.hits.arrays import LARGEST, add_gathered, fold, gather, order_by, rows_where, tally
from logkin.hits.groups import group
from logkin.hits.mapped import MappedTable, RowNumbers, serialized
from logkin.kernels.declare import Bytes
from logkin.metrics.goals import FOR_GOALS, GOAL_MARKS, Completions
from logkin.metrics.marks import ADDRESS_MARKS, mark
from logkin.parsing.missing_fields import FLAGS
from logkin.parsing.reader import LOG
from logkin.pipeline.planner import Wants
from logkin.times.zones import INSTANT, MINUTE

WITHIN_MINUTE = "_within_minute"  # in microseconds. With the minute, it takes the place of `time`
SORT = "_sort"  # a number for each combination of the columns that have few values
# The columns that a segment has. Any other is derived from these when a job asks for it.
BY_ROW = ("url", "path", "referrer", "bytes", "duration_ms", "remote_user", "peer_ip", QUERY_KEY, PATH_KEY)
BY_PARENT = {
    SORT: (
        *("method", "protocol", "status", "logs_agent", *FLAGS, SITE, "kind", "channel", "_revision"),
        *("source", "_source_or_direct", "search_terms", "bot", "is_verified", "_is_download"),
        *("_first_kind", "_target", "_origin", "_delivered", "_is_declared_bot", "_is_preflight", "_is_shared"),
        *("is_page_view", "is_bot", "bot_reason", "bot_kind", "_is_visitors_view", "_is_set_aside"),
        *(
            "_is_internal",
            "_is_own_address",
            "_has_query",
            "_has_call_query",
            "_is_post",
            "_succeeded",
            "_failed",
            "_is_2xx",
        ),
        *("_is_server_error", "_entry", "_exit", "_bounce", "_in_visit", "_of_visitor", "_confirmed"),
    ),
    "_client": ("host", "ip", ADDRESS_KEY, ADDRESS_NOTE, "user_agent", "_conduct", "country", "provider"),
    "ip": ("is_proxy",),
    "user_agent": ("browser", "browser_version", "os", "device", "_bot", "_bot_kind", "_is_player", "assistant"),
    "url": ("utm_source", "utm_medium", "utm_campaign", "_file_key"),
    "path": ("route",),
    "referrer": ("referrer_domain", "referrer_path", "referrer_page"),
    "duration_ms": ("_timed", "_bucket", "_pace"),
    MINUTE_NUMBER: ("day", "hour", "minute", "weekday", "hour_of_day", "_clock_hour"),
}
PARENTS = {name: parent for parent, names in BY_PARENT.items() for name in names}
MARKS = ("_client", "_visit", "_entry", "_exit", "_bounce", "_in_visit", "_of_visitor", "_confirmed")
SELDOM_READ = ("url", "referrer", "referrer_path", "referrer_page", "peer_ip", "remote_user")
STORED = ("time", MINUTE_NUMBER, *BY_ROW, *PARENTS, "_client", "_visit")
# The columns of visits that one marked page view gives.
MARKED_BY = {"entry_path": "_entry", "entry_source": "_entry", "entry_channel": "_entry", "exit_path": "_exit"}
ALWAYS_HELD = frozenset((*STORED, LOG, *ADDRESS_MARKS, LOG_NAME, POSITION, *MARKED_BY, *GOAL_MARKS))


def wants_for_segments(more_columns: Sequence[str]) -> Wants:
    """What hits need for `sealed`. One of the other columns must be `LOG` or `LOG_NAME`."""
    columns = [name for name in dict.fromkeys([*STORED, *more_columns]) if name not in MARKS]
    return Wants(columns, ["visitors", "visits", "entries", "bounces", "exits", "confirmed_visitors"])


def sealed(hits: Hits, rules: Rules, *, all_are_derived: bool = True) -> tuple[dict[str, Any], list[Bytes]]:
    """Some finished hits as a header, which can be JSON, and as bytes. Their days are put in order.

    Unless `all_are_derived` from the parsed ones, as a table's columns may not be, no column gets a parent.
    """
    days = hits["day"].map(lambda values: (values.to_physical().rank("dense") - 1).cast(pl.UInt32)).series().to_numpy()
    if (days[1:] < days[:-1]).any():
        hits = hits.take(order_by(days, int(days.max()) + 1))
    within = hits["time"].series().to_physical().to_numpy() % MINUTE
    in_seconds = not (within % 10**6).any()  # so few numbers need no hashing
    seconds = Coded(pl.int_range(0, MINUTE, 10**6, eager=True), (within // 10**6).astype(np.uint32), is_distinct=True)
    made = {
        SORT: group(hits.select(BY_PARENT[SORT]).columns.values(), len(hits)).dense().column(),
        WITHIN_MINUTE: seconds if in_seconds else Coded(pl.Series(within)),
    }
    has_peers = not hits["peer_ip"].series().equals(hits["ip"].series())
    hits = hits.select(
        name for name in hits.columns if name not in ("time", "peer_ip") or (name == "peer_ip" and has_peers)
    )
    hits = hits.with_columns(made)

    def as_parent(name: str) -> Coded:
        return hits.select([name]).distinct([name]).trimmed()[name]

    hits = hits.with_columns(for_each(as_parent, BY_PARENT, len(hits)))
    layout, pieces = serialized(hits, PARENTS if all_are_derived else {}, SELDOM_READ)
    counted = hits["day"].distinct()
    rows = sorted(zip(counted.values.cast(pl.String), tally(counted.places, len(counted.values)).tolist(), strict=True))
    sites = [
        [*map(list, (one.domains, one.addresses)), one.has_masked_addresses, one.is_certain, one.has_balancer]
        for one in rules.sites
    ]
    return {"layout": layout, "days": {day: count for day, count in rows if count}, "sites": sites}, pieces


@dataclass(frozen=True, eq=False)
class Segment:
    table: MappedTable
    days: Mapping[date, range]  # the rows of each
    sites: tuple[KnownSite, ...]  # that its column `SITE` refers to
    log_names: pl.Series  # for the numbers in `LOG`
    first_position: int = 1
    rules: Rules | None = None  # of the job that reads it
    goals: Sequence[Goal] = ()  # likewise
    _completions: dict[Sequence[Goal], Completions] = field(default_factory=dict)  # shared with its copies

    @staticmethod
    def of(header: Mapping[str, Any], data: Bytes, log_names: pl.Series) -> "Segment":
        ends = list(accumulate(header["days"].values(), initial=0))
        days = {date.fromisoformat(day): range(*rows) for day, rows in zip(header["days"], pairwise(ends), strict=True)}
        sites = tuple(KnownSite(tuple(one[0]), tuple(one[1]), *one[2:]) for one in header["sites"])
        return Segment(MappedTable(data, header["layout"], ends[-1]), days, sites, log_names)

    def __len__(self) -> int:
        return sum(map(len, self.days.values()))

    def __contains__(self, name: str) -> bool:
        is_outdated = name == "country" and self.rules is not None and bool(self.rules.geoip)
        return (name in ALWAYS_HELD or name in self.table) and not is_outdated

    def under(self, rules: Rules, goals: Sequence[Goal]) -> "Segment":
        """The segment as a job with these rules and goals reads it."""
        return replace(self, rules=replace(rules, sites=self.sites), goals=goals)

    def sources(self, names: Iterable[str]) -> list[str]:
        """The columns that it has to read for these."""
        return [name for name in lineage(names, self) if name in self]  # type: ignore[arg-type]

    def verify(self, names: Iterable[str]) -> None:
        self.table.verify(self._stored_for(self.sources(names)))

    def read(self, names: Collection[str], rows: RowNumbers) -> Hits:
        hits = self.table.read(self._stored_for(names), rows)
        if "time" in names:
            minutes, within = hits[MINUTE_NUMBER], hits[WITHIN_MINUTE]
            starts = (minutes.values.cast(pl.Int64) * MINUTE).to_numpy()
            times = add_gathered(starts, minutes.places, within.values.to_numpy(), within.places)
            hits = hits.with_columns({"time": Coded(pl.Series(times).cast(INSTANT))})
        if LOG_NAME in names and LOG_NAME not in hits:
            hits = hits.with_columns({LOG_NAME: hits[LOG].map(self.log_names.gather)})
        if "peer_ip" in names and "peer_ip" not in hits:
            hits = hits.with_columns({"peer_ip": hits["ip"]})
        if POSITION in names:
            numbers = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows.astype(np.int64)
            hits = hits.with_columns({POSITION: Coded(pl.Series(numbers + self.first_position))})
        if "visit" in names:
            hits = hits.with_columns({"visit": Coded(self._visit_ids, hits["_visit"].places)})
        if not set(GOAL_MARKS).isdisjoint(names):
            places = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
            hits = hits.with_columns(self._completed().marks(names, hits["_visit"], places))
        hits = hits.with_columns({name: self._of_visits(name, hits["_visit"]) for name in names if name in MARKED_BY})
        return mark(hits, ["_address"] if set(ADDRESS_MARKS) & set(names) else [], ()).select(names)

    def _completed(self) -> Completions:
        assert self.rules
        if self.goals not in self._completions:
            names = self.sources([*FOR_GOALS, *(name for goal in self.goals for name in goal.step.columns)])
            hits = self.read(names, range(self.table.length))
            self._completions[self.goals] = Completions.of(self.goals, hits, self.rules)
        return self._completions[self.goals]

    def _of_visits(self, name: str, visits: Coded) -> Coded:
        mark, source = MARKED_BY[name], MADE_FROM[name]
        views = self.table.read(
            [source, "_visit"], rows_where(self.table.read([mark], range(self.table.length))[mark].flags())
        )
        column = views.select([source]).distinct([source]).trimmed()[source]
        codes = np.full(len(visits.values), len(column.values), np.uint32)  # outside a visit it is null
        codes[views["_visit"].places] = column.places
        return Coded(column.values.extend_constant(None, 1).rechunk(), gather(codes, visits.places))

    @property
    def _visit_ids(self) -> pl.Series:
        """For each code of `_visit`, the position of that visit's first page view."""
        hits = self.table.read(["_visit", "_is_visitors_view"], range(self.table.length))
        views, visits = rows_where(hits["_is_visitors_view"].flags()), hits["_visit"]
        firsts = pl.Series(fold(gather(visits.places, views), len(visits.values), views.astype(np.int64), "min"))
        return firsts.set(firsts == LARGEST, None) + self.first_position

    def _stored_for(self, names: Iterable[str]) -> list[str]:
        made_from: dict[str, tuple[str, ...]] = {"time": (MINUTE_NUMBER, WITHIN_MINUTE), POSITION: ()}
        made_from |= dict.fromkeys(["visit", *GOAL_MARKS], ("_visit",))
        made_from |= {name: ("_visit", mark, MADE_FROM[name]) for name, mark in MARKED_BY.items()}
        made_from |= {} if LOG_NAME in self.table else {LOG_NAME: (LOG,)}
        made_from |= dict.fromkeys([*ADDRESS_MARKS, *(() if "peer_ip" in self.table else ["peer_ip"])], ("ip",))
        return list(dict.fromkeys(source for name in names for source in made_from.get(name, (name,))))


def numbered_on(segments: Iterable[Segment]) -> Iterator[Segment]:
    """The segments, with positions that count on from one to the next."""
    position = 1
    for segment in segments:
        yield replace(segment, first_position=position)
        position += segment.table.length
