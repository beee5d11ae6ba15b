"""Incidents in words."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

import numpy as np

from logkin.base.notices import inert
from logkin.incidents.search import Incident
from logkin.reports.screen import ACCENT, BOLD, DIM, Screen, size
from logkin.times.zones import Zone

WORDS = {"p95_ms": "p95"}
LEVELS = " ▁▂▃▄▅▆▇█"
CELLS = 48


def period_of(incident: Incident, zone: Zone) -> str:
    """An incident's time in words. It names the last minute, as people do."""
    start, last = zone.shown(incident.start), zone.shown(incident.end - timedelta(minutes=1))
    until = f" to {last:%H:%M}" if last.date() == start.date() else f" to {last:%a %d %b %H:%M}"
    return f"{start:%a %d %b %Y %H:%M}{until if last != start else ''}"


def what_of(incident: Incident) -> str:
    observed, expected = (_amount(incident.metric, one) for one in (incident.observed, incident.expected))
    if incident.change.is_gap and not incident.is_ordinary:
        return f"The log has a gap, where about {expected} requests were expected."
    name = _word(incident.metric) if incident.metric in WORDS else _word(incident.metric).capitalize()
    if incident.is_ordinary:
        return f"{name}: {observed}, against about {expected} expected. That is nothing unusual."
    what = f"{name} {'rose' if incident.change.sign > 0 else 'fell'} to {observed}, from about {expected}."
    for sign, verb in ((1, "rose"), (-1, "fell")):
        names = [_word(one.metric) for one in incident.also if one.sign == sign and one.metric != incident.metric]
        what += f" With that, {_listed(list(dict.fromkeys(names)))} {verb}." if names else ""
    return what


def why_of(incident: Incident) -> str:
    """The words before the cause, or in its place."""
    if incident.cause:
        whole = "the change" if incident.metric != "p95_ms" else "the change in slow requests"
        return f"{incident.cause.share:.0%} of {whole} is"
    return "" if incident.change.is_gap or incident.is_ordinary else "The change is broad: nothing stands out."


def told(
    screen: Screen,
    incidents: Sequence[Incident],
    zone: Zone,
    command: Callable[[Incident], str] | None = None,
    *,
    in_full: bool = False,
) -> Iterator[str]:
    """The incidents as lines for a terminal. `in_full` adds a chart to each. Lines to copy are not wrapped."""
    if not incidents:
        yield "No incidents: nothing left its usual course."
    for number, incident in enumerate(incidents, 1):
        yield from [""] if number > 1 and in_full else []
        yield screen.paint(f"{number}. {period_of(incident, zone)}", BOLD)
        yield from screen.indented(what_of(incident))
        yield from ("   " + line for line in (_chart(screen, incident) if in_full else ()))
        if incident.cause:
            yield f"   {why_of(incident)} {screen.paint(inert(str(incident.cause)), ACCENT)}"
        else:
            yield from screen.indented(why_of(incident))
        if command and not incident.change.is_gap:
            yield "   " + screen.paint(inert(command(incident)), DIM)
    if incidents and in_full:
        yield from ("", screen.paint(f"Times are in {zone.name}.", DIM))


def _word(metric: str) -> str:
    return WORDS.get(metric, metric.replace("_", " "))


def _listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else words[0]


def _amount(metric: str, number: float) -> str:
    return size(number) if metric == "bytes" else f"{number:,.0f} ms" if metric == "p95_ms" else f"{number:,.0f}"


def _chart(screen: Screen, incident: Incident) -> Iterator[str]:
    """The metric before, during and after, and marks below the incident."""
    start, end, series = incident.change.start, incident.change.end, incident.series
    step = -(-3 * (end - start) // CELLS)
    before = (CELLS - -(-(end - start) // step)) // 2
    starts = np.arange(start - before * step, start + (CELLS - before) * step, step)
    starts = starts[(starts >= 0) & (starts < len(series))]
    means = np.array([series[at : at + step].mean() for at in starts])
    bars = "".join(LEVELS[level] for level in np.ceil(8 * means / (means.max() or 1)).astype(int))
    marks = "".join("^" if start <= at < end else " " for at in starts)
    what = "slow requests, " if incident.metric == "p95_ms" else ""
    yield screen.paint(bars, ACCENT) + screen.paint(f"  {what}{step:,} min a bar", DIM)
    yield screen.paint(marks.rstrip(), DIM)
