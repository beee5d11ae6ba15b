"""`report --follow`: the summary, drawn again as lines arrive."""

import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from logkin.base.errors import UsageError
from logkin.files.targets import STDOUT, new_file
from logkin.live.feed import Feed, open_feed
from logkin.live.starting import first_arrivals, live_for
from logkin.pipeline.options import Options
from logkin.reports.assembly import Audience, report_plan, summarise, wants_of
from logkin.reports.screen import DIM, Screen
from logkin.reports.summary import Summary
from logkin.reports.terminal import report_text

INTERVAL = 0.5  # seconds between two drawings, at least
TABLES, OTHER_LINES = 5, 8  # a window is to have room for so many of each
HOME, CLEAR_LINE, CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


def watch(logs: Any, columns: Sequence[str], options: Options) -> None:
    if options.output.output != STDOUT or options.output.format not in (None, "table"):
        raise UsageError("report --follow draws on standard output. For a live page, run `logkin serve`.")
    with open_feed(logs, options, lambda run: run.check_columns(columns)) as feed, new_file(STDOUT) as file:
        output = feed.run.output
        for summary in _summaries(feed, columns):
            screen = Screen.of(output)
            text = _in_window(screen, summary) if output.is_terminal else report_text(screen, summary) + "\n"
            file.write(text.encode())
            file.flush()


def _summaries(feed: Feed, columns: Sequence[str]) -> Iterator[Summary]:
    """One for each change of the figures or of the window's size."""
    audience = Audience(is_terminal=True)
    plan = report_plan(feed.run, audience, columns)
    live = live_for(feed, replace(wants_of(feed.run, plan, audience), only_where={}), columns)

    def summary() -> Summary:
        return summarise(live.loaded([*live.closed_partitions(), live.hits]), plan, audience, feed.names)

    for first in first_arrivals(feed, live):
        live.take(first)
    yield summary()
    drawn, due = (live.version, shutil.get_terminal_size()), time.monotonic() + INTERVAL
    for arrival in feed.later(live.plan):
        if arrival:
            live.take(arrival)
        if time.monotonic() > due and (state := (live.version, shutil.get_terminal_size())) != drawn:
            yield summary()
            drawn, due = state, time.monotonic() + INTERVAL
    if live.version != drawn[0]:
        yield summary()


def _in_window(screen: Screen, summary: Summary) -> str:
    """The text in place of the last one, with fewer rows in a low window."""
    height = shutil.get_terminal_size().lines
    screen = replace(screen, most_rows=max((height - OTHER_LINES) // TABLES - 2, 3))
    lines = report_text(screen, summary).splitlines()[: height - 2]
    lines.append(screen.paint(f"Following. Drawn at {time.strftime('%H:%M:%S')}; Ctrl-C ends it.", DIM))
    return HOME + "".join(f"{line}{CLEAR_LINE}\n" for line in lines) + CLEAR_BELOW
