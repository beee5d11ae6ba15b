"""The dashboard's API: each request is checked at once, and then waits for its turn with the hits."""

import json
import re
import time
from collections.abc import Collection, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from logkin.base.errors import UsageError, check_names
from logkin.base.notices import plural
from logkin.base.process_settings import release_memory
from logkin.columns import column
from logkin.live.dashboard import BUCKETS, RATES, Dashboard, ShownFigures
from logkin.live.feed import Arrival
from logkin.live.starting import first_arrivals
from logkin.options.values import names
from logkin.pipeline.run import Run
from logkin.reports.page import page
from logkin.reports.panels import Panel
from logkin.reports.summary import About
from logkin.reports.views import Parameters, View
from logkin.reports.wire import Json, glossary, second_of
from logkin.times.moments import typed_time
from logkin.times.zones import Zone

RECENT = timedelta(minutes=30)
REMEMBERED = 64  # answers, until the hits change
MOST_ROWS, LONGEST_SEARCH = 10_000, 200
INCIDENTS_LAST = 20  # seconds, for which they are not looked for again
HEAT_MAP = "heat_map"
# Each question is a method of `Dashboard`, and takes these beside a view.
QUESTIONS = {
    "view": ("totals", "by", "series", "panels"),
    "before": ("totals", "by", "series", "panels", "start", "end"),
    "totals": (),
    "rows": ("panel", "search", "sort", "rising", "limit"),
    "opened": ("panel",),
    "requests": ("limit",),
    "why": (),
    "report": (),
}


@dataclass(frozen=True)
class _State:
    """What can be said without waiting for the hits."""

    dashboard: Dashboard
    about: About
    outline: Json
    version: str


class Api:
    """Updates and answers take turns in one thread, so that neither can starve the other.

    Nothing is pushed. A page polls `status`, and asks its questions again when the `version` there has changed.
    """

    names = (*QUESTIONS, "status", "incidents")

    def __init__(self, worker: ThreadPoolExecutor) -> None:
        self._worker = worker
        self._answer = lru_cache(REMEMBERED)(self._answer_anew)
        self._incidents: tuple[str, float, bytes] = ("", -INCIDENTS_LAST, b"")  # of which version, and when
        self._recent = lru_cache(1)(self._recent_from)

    def load(self, dashboard: Dashboard) -> None:
        """What the inputs hold at the start, in place of any earlier dashboard."""
        self.update(dashboard, first_arrivals(dashboard.feed, dashboard.live))

    def update(self, dashboard: Dashboard, arrivals: Iterable[Arrival], stored: Run | None = None) -> None:
        """`stored` is a run on the dashboard's store, after an ingest."""

        def work() -> None:
            if stored:
                dashboard.live.take_index(stored)
            for arrival in arrivals:
                dashboard.live.take(arrival)
            self._answer.cache_clear()
            self._state = _State(dashboard, *dashboard.outline(), version=str(time.time_ns()))
            if dashboard.live.closed:  # days have left the memory, so it is scarce
                release_memory()

        self._worker.submit(copy_context().run, work).result()

    def page(self) -> str:
        dashboard, about = self._state.dashboard, self._state.about
        values = {name: column(name).values for name in dashboard.known if column(name).values}
        data = glossary(dashboard.plan.panels) | {
            "masked": dashboard.masks_addresses,
            "columns": dashboard.known,
            "values": values,
        }
        return page(about, data, masks_addresses=dashboard.masks_addresses, is_live=True)

    def ask(self, name: str, parameters: Parameters) -> bytes | Future[bytes]:
        """The answer, as JSON. A wrong question is a `UsageError`."""
        dashboard = self._state.dashboard
        if name == "status":
            return _encoded(self._status(dict(parameters).get("version")))
        if name == "incidents":
            return self._worker.submit(self._recent_incidents)
        view, others = View.parse(parameters, dashboard.known, dashboard.live.run.zone)
        check_names("parameter", others, ["since", "until", "is.COLUMN", "not.COLUMN", *QUESTIONS[name]])
        return self._worker.submit(self._answer, name, view, *_arguments(name, others, dashboard))

    def _answer_anew(self, name: str, view: View, *arguments: Hashable) -> bytes:
        answer = getattr(self._state.dashboard, name)(view, *arguments)
        return answer if isinstance(answer, bytes) else _encoded(answer)

    def _recent_incidents(self) -> bytes:
        version, found_at, answer = self._incidents
        if version != self._state.version and time.monotonic() - found_at > INCIDENTS_LAST:
            answer = _encoded(self._state.dashboard.incidents())
            self._incidents = self._state.version, time.monotonic(), answer
        return answer

    def _status(self, known_version: str | None) -> Json:
        """A page asks for this several times a second, so it is short unless the hits have changed."""
        state = self._state
        feed, about = state.dashboard.feed, state.about
        looking_since, problems = feed.looking_since, feed.problems
        if problems and state.dashboard.masks_addresses:  # they name files
            problems = [f"{plural(len(problems), 'file')} cannot be read. The server's own output says which."]
        status = {
            "version": state.version,
            "behind": time.monotonic() - looking_since if looking_since else 0,
            "hasEnded": feed.follower.has_ended,
            "problems": problems,
            **self._recent(int(time.time() // 60), state.dashboard.live.run.zone),
        }
        if known_version == state.version:
            return status
        return status | {"outline": state.outline, "about": asdict(about)}

    @staticmethod
    def _recent_from(minute: int, zone: Zone) -> Json:
        now = datetime.fromtimestamp(60 * (minute + 1), UTC)
        return {"now": second_of(now, zone), "recent": zone.stamp(now - RECENT)}


@contextmanager
def open_api() -> Iterator[Api]:
    worker = ThreadPoolExecutor(1)
    try:
        yield Api(worker)
    finally:
        worker.shutdown(wait=False, cancel_futures=True)


def _encoded(answer: Any) -> bytes:
    return json.dumps(answer, separators=(",", ":")).encode()


def _arguments(name: str, given: dict[str, str], dashboard: Dashboard) -> tuple[Hashable, ...]:
    """The arguments for the dashboard's method of this name, after the view."""

    rates = RATES if "conversions" in dashboard.plan.totals else RATES[:1]

    def one_of(parameter: str, choices: Collection[str], usual: str = "") -> str:
        check_names(parameter, [value := given.get(parameter, usual)], choices)
        return value

    def panel() -> Panel:
        panels = {one.name: one for one in dashboard.plan.panels if one.opens_to or name != "opened"}
        return panels[one_of("panel", panels)]

    def limit() -> int:
        text = given.get("limit", "100")
        if not re.fullmatch("[0-9]{1,5}", text) or not 0 < int(text) <= MOST_ROWS:
            raise UsageError(f"limit must be a number from 1 to {MOST_ROWS}.")
        return int(text)

    def some_of(parameter: str, choices: Collection[str], usual: Iterable[str]) -> tuple[str, ...]:
        check_names(parameter, values := names(given[parameter]) if parameter in given else [*usual], choices)
        return tuple(dict.fromkeys(values))

    def wanted() -> ShownFigures:
        plan, known = dashboard.plan, [*(one.name for one in dashboard.plan.panels), HEAT_MAP]
        usual, shown = (*plan.totals, *plan.whole_totals), some_of("panels", known, known)
        totals, series = some_of("totals", [*usual, *rates], usual), some_of("series", plan.totals, ())
        panels = tuple(one for one in plan.panels if one.name in shown)
        return ShownFigures(totals, one_of("by", BUCKETS, "day"), series, panels, HEAT_MAP in shown)

    if name == "view":
        return (wanted(),)
    if name == "before":
        zone = dashboard.live.run.zone
        return wanted(), tuple(zone.moment(typed_time(given.get(end, ""), end, zone)) for end in ("start", "end"))
    if name == "rows":
        if len(search := given.get("search", "")) > LONGEST_SEARCH:
            raise UsageError(f"a search has at most {LONGEST_SEARCH} characters.")
        sort = one_of("sort", ["", *panel().by, *panel().metrics, *(rates if "entries" in panel().metrics else ())])
        return panel(), search, (sort, "rising" not in given) if sort else None, limit()
    return (panel(),) if name == "opened" else (limit(),) if name == "requests" else ()
