"""The report as text."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from logkin.base.notices import inert, plural
from logkin.pipeline.comparison import before
from logkin.reports.changes import change_in_words, period_in_words
from logkin.reports.coverage import Coverage
from logkin.reports.figures import merged
from logkin.reports.incidents import told
from logkin.reports.panels import Panel
from logkin.reports.screen import BOLD, DIM, Screen, figure, fit, label
from logkin.reports.summary import Summary
from logkin.reports.wire import decoded
from logkin.times.zones import MINUTE

# The first bucket that gives few enough bars: its name, the longest period, its Polars interval and its label.
BUCKETS = (
    ("minute", timedelta(minutes=59), "1m", "%H:%M"),
    ("minute", timedelta(hours=4), "5m", "%a %H:%M"),
    ("hour", timedelta(hours=48), "1h", "%a %d %b %H:%M"),
    ("day", timedelta(days=45), "1d", "%a %d %b %Y"),
    ("week", timedelta(weeks=40), "1w", "%d %b %Y"),
    ("month", timedelta.max, "1mo", "%Y-%m"),
)
MOST_BARS = 60
HEADLINE = (
    *("requests", "page_views", "visitors", "conversions", "conversion_rate", "set_aside"),
    *("ips", "bot_requests", "errors", "server_errors", "bytes"),
)
COMPARED = ("visitors", "page_views", "conversions", "requests", "errors")


def report_text(screen: Screen, summary: Summary) -> str:
    return "\n".join(_lines(screen, summary)) + "\n"


def _lines(screen: Screen, summary: Summary) -> Iterator[str]:
    about, totals = summary.about, summary.figures.totals.row(0, named=True)
    title = ", ".join(about.inputs[:3]) + (f" and {len(about.inputs) - 3:,} more" if about.inputs[3:] else "")
    if about.filters:
        title = f"{', '.join(about.sites[:3]) or title or 'Requests'} (filtered)"
    yield screen.paint(fit(inert(about.title or title), screen.width).rstrip(), BOLD)
    if totals["requests"]:
        first, last = (summary.zone.shown(totals[name]) for name in ("first_seen", "last_seen"))
        yield from screen.wrap(f"{first:%d %b %Y %H:%M} to {last:%d %b %Y %H:%M}, times in {about.zone}")
    yield ""
    yield from _totals(screen, totals)
    if changes := summary.changes:
        then = changes.totals.row(0, named=True)
        names = (name for name in COMPARED if None not in (totals.get(name), then.get(name)))
        said = "; ".join(f"{label(name)} {change_in_words(totals[name], then[name])}" for name in names)
        yield from screen.wrap(f"Against {period_in_words(changes.earlier.times, summary.zone)}: {said}.")
    yield from screen.wrap(about.doubt or "")
    if summary.coverage:
        yield from _traffic(screen, summary, summary.coverage)
    if summary.incidents:
        yield from ("", screen.paint("Incidents", BOLD) + screen.paint("  `logkin explain` has them all", DIM))
        yield from told(screen, summary.incidents, summary.zone)
    for panel, rows in summary.listings():
        yield from _table(screen, panel, rows)
    yield ""
    if about.lines_read is None:
        yield from screen.wrap(f"Filtered by {inert(' '.join(about.filters))}")
    else:
        kept = f"{about.lines_kept:,} kept, {about.lines_rejected:,} rejected, {about.lines_ignored:,} ignored"
        formats = ", ".join(about.formats) or "empty"
        yield from screen.wrap(f"{plural(about.lines_read, 'line')} read ({formats}): {kept}.")
    if about.not_logged:
        yield from screen.wrap(f"Not logged: {', '.join(about.not_logged)}.")
    if about.sites:
        yield from screen.wrap(f"Own site, left out of Referrers: {', '.join(about.sites)} (from {about.sites_from}).")


def _table(screen: Screen, panel: Panel, table: pl.DataFrame) -> Iterator[str]:
    rows, metrics, first = decoded(table).to_dicts()[: screen.most_rows], panel.metrics, panel.metrics[0]
    if before(first) in table:
        rows = [row | {"change": change_in_words(row[first], row[before(first)])} for row in rows]
        metrics = (first, "change", *metrics[1:])
    metrics += ("conversion_rate",) if "conversion_rate" in table else ()
    return screen.table(panel.title, metrics, [(_key(panel, row), row) for row in rows])


def _totals(screen: Screen, totals: dict[str, Any]) -> Iterator[str]:
    cells = [(figure(name, totals[name]), label(name)) for name in HEADLINE if name in totals]
    needed = max(len(text) for cell in cells for text in cell) + 1
    rows = math.ceil(len(cells) / max(screen.width // needed, 1))
    across = math.ceil(len(cells) / rows)
    for start in range(0, len(cells), across):
        for line, style in enumerate((BOLD, DIM)):
            row = "".join(cell[line].ljust(screen.width // across) for cell in cells[start : start + across])
            yield screen.paint(row.rstrip(), style)


def _traffic(screen: Screen, summary: Summary, coverage: Coverage) -> Iterator[str]:
    first, last = (datetime.fromtimestamp(60 * minute, UTC) for minute in coverage.traffic)
    bucket, _, interval, layout = next(one for one in BUCKETS if last - first - timedelta(minutes=1) <= one[1])
    table = summary.over_time(bucket, (first, last))
    metrics = [name for name in ("requests", "page_views", "visitors", "errors", "server_errors") if name in table]
    is_instant = bucket in ("minute", "hour")
    if bucket == "minute":
        table = table.group_by(pl.col(bucket).dt.truncate(interval)).agg(map(merged, metrics))
    if bucket != "month":  # a silence is worth seeing
        key = pl.col(bucket)
        every = table.select((pl.datetime_range if is_instant else pl.date_range)(key.min(), key.max(), interval))
        zeros = {name: pl.lit(0, pl.Int64) for name in metrics if table[name].count()}
        start = key if is_instant else summary.zone.instant(key.cast(pl.Datetime("us")))
        silent = every.join(table, on=bucket, how="anti").with_columns(**zeros, is_gap=_is_in(coverage.gaps, start))
        table = pl.concat([table, silent], how="diagonal").sort(bucket)
        table = table.with_columns(summary.zone.text(key, layout) if is_instant else key.dt.strftime(layout))
    last_rows = table.tail(screen.most_rows or MOST_BARS).to_dicts()
    rows = [(row[bucket], {} if row.get("is_gap") else row) for row in last_rows]
    yield from screen.table(f"Traffic by {'5 minutes' if interval == '5m' else bucket}", tuple(metrics), rows)
    if coverage.strays:
        yield from screen.wrap(f"Not drawn: {plural(coverage.strays, 'request')} with a time far from all others.")


def _is_in(gaps: Sequence[tuple[int, int]], instant: pl.Expr) -> pl.Expr:
    """Within a gap, an odd number of the gaps' starts and ends have passed."""
    edges = pl.Series([edge for gap in gaps for edge in gap], dtype=pl.Int64)
    return pl.lit(edges).search_sorted(instant.to_physical() // MINUTE, "right") % 2 == 1


def _key(panel: Panel, row: dict[str, Any]) -> str:
    if panel.name == "requests":
        request = f"{row['method'] or '-'} {row['path']}" if row["path"] else "(not HTTP)"
        return inert(f"{'-' if row['status'] is None else row['status']} {request}")
    words = ["-" if row[name] is None else str(row[name]) for name in panel.by if name != "is_proxy"]
    return inert(" ".join(words)) + (" (proxy)" if panel.by[1:] and row.get("is_proxy") else "")
