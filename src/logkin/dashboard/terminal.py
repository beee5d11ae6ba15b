"""The report as text."""

import os
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import polars as pl
from rich.cells import cell_len, set_cell_size

from logkin.dashboard.panels import Panel
from logkin.dashboard.summary import Summary
from logkin.files.output import Output
from logkin.notices import inert, plural

BOLD, DIM, ACCENT = "1", "2", "36"
EIGHTHS = " ▏▎▍▌▋▊▉"
LABELS = {
    "ips": "addresses",
    "bot_requests": "by bots",
    "peak_per_minute": "peak/min",
    "share_of_previous": "of previous",
    "share_of_first": "of first",
}
# The first bucket that gives few enough bars: its name, the longest period, its Polars interval and its label.
BUCKETS = (
    ("hour", timedelta(hours=48), "1h", "%a %d %b %H:%M"),
    ("day", timedelta(days=45), "1d", "%a %d %b %Y"),
    ("week", timedelta(weeks=40), "1w", "%d %b %Y"),
    ("month", timedelta.max, "1mo", "%Y-%m"),
)
SHARES = ("share_of_previous", "share_of_first")
MOST_BARS = 60
NOT_LOGGED = "not logged"


def size(number: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if number < 999.95:
            return f"{number:.0f} B" if unit == "B" else f"{number:.1f} {unit}"
        number /= 1000
    return f"{number:,.1f} PB"


def _figure(metric: str, value: Any) -> str:
    if metric in SHARES:
        return "-" if value is None else f"{value:.1%}"
    return NOT_LOGGED if value is None else size(value) if metric == "bytes" else f"{value:,}"


def _label(metric: str) -> str:
    return LABELS.get(metric, metric.replace("_", " "))


def _fit(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text[: width * 2], width - 1) + "…"


@dataclass(frozen=True)
class Screen:
    width: int
    has_colour: bool

    @staticmethod
    def of(output: Output) -> "Screen":
        width = min(shutil.get_terminal_size().columns, 110) if output.is_terminal else 80
        return Screen(width, output.is_terminal and not os.environ.get("NO_COLOR"))

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.has_colour else text

    def wrap(self, text: str) -> Iterator[str]:
        return (self.paint(line, DIM) for line in textwrap.wrap(inert(text), self.width))

    def report(self, summary: Summary) -> str:
        return "\n".join(self._lines(summary)) + "\n"

    def _lines(self, summary: Summary) -> Iterator[str]:
        about, totals = summary.about, summary.figures.totals.row(0, named=True)
        title = ", ".join(about.inputs[:3]) + (f" and {len(about.inputs) - 3:,} more" if about.inputs[3:] else "")
        yield self.paint(_fit(inert(title), self.width).rstrip(), BOLD)
        if totals["requests"]:
            first, last = (summary.zone.shown(totals[name]) for name in ("first_seen", "last_seen"))
            yield from self.wrap(f"{first:%d %b %Y %H:%M} to {last:%d %b %Y %H:%M}, times in {about.zone}")
        yield ""
        yield from self._totals(totals)
        if totals["requests"]:
            yield from self._traffic(summary, totals["last_seen"] - totals["first_seen"])
        for panel in summary.panels:
            rows = summary.figures.panels[panel.name].to_dicts()
            yield from self.table(panel.title, panel.metrics, [(_key(panel, row), row) for row in rows])
        yield ""
        kept = f"{about.lines_kept:,} kept, {about.lines_rejected:,} rejected, {about.lines_ignored:,} ignored"
        yield from self.wrap(
            f"{plural(about.lines_read, 'line')} read ({', '.join(about.formats) or 'empty'}): {kept}."
        )
        if about.not_logged:
            yield from self.wrap(f"Not logged: {', '.join(about.not_logged)}.")
        if about.sites:
            yield from self.wrap(
                f"Own site, left out of Referrers: {', '.join(about.sites)} (from {about.sites_from})."
            )

    def _totals(self, totals: dict[str, Any]) -> Iterator[str]:
        names = ("requests", "page_views", "visitors", "ips", "bot_requests", "errors", "bytes")
        cells = [(_figure(name, totals[name]), _label(name)) for name in names]
        needed = max(len(text) for cell in cells for text in cell) + 1
        across = min(len(cells), max(self.width // needed, 1))
        for start in range(0, len(cells), across):
            for line, style in enumerate((BOLD, DIM)):
                row = "".join(cell[line].ljust(self.width // across) for cell in cells[start : start + across])
                yield self.paint(row.rstrip(), style)

    def _traffic(self, summary: Summary, span: timedelta) -> Iterator[str]:
        bucket, _, interval, layout = next(one for one in BUCKETS if span <= one[1])
        table = summary.over_time(bucket)
        metrics = [name for name in ("requests", "page_views", "visitors") if name in table]
        if bucket != "month":  # a gap is worth seeing
            start, end = pl.col(bucket).min(), pl.col(bucket).max()
            every = table.select((pl.datetime_range if bucket == "hour" else pl.date_range)(start, end, interval))
            zeros = {name: pl.lit(0, pl.Int64) for name in metrics if table[name].count()}
            gaps = every.join(table, on=bucket, how="anti").with_columns(**zeros)
            table = pl.concat([table, gaps], how="diagonal").sort(bucket)
            key = pl.col(bucket)
            table = table.with_columns(summary.zone.text(key, layout) if bucket == "hour" else key.dt.strftime(layout))
        rows = [(row[bucket], row) for row in table.tail(MOST_BARS).to_dicts()]
        yield from self.table(f"Traffic by {bucket}", tuple(metrics), rows)

    def table(self, title: str, metrics: tuple[str, ...], rows: list[tuple[str, dict[str, Any]]]) -> Iterator[str]:
        """Keys, bars for the first metric in the room that the keys leave, and figures."""
        cells = [[*map(_label, metrics)], *([_figure(name, row[name]) for name in metrics] for _, row in rows)]
        widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
        figures = ["".join(map(str.rjust, line, widths)) for line in cells]
        room = max(self.width - sum(widths), 8)
        key_width = min(max(cell_len(key) for key, _ in rows), room)
        bar_width = room - key_width - 2
        lengths = [row[metrics[0]] or 0 for _, row in rows]
        largest = max(lengths) or 1
        yield ""
        yield self.paint(_fit(inert(title), room), BOLD) + self.paint(figures[0], DIM)
        for (key, _), length, numbers in zip(rows, lengths, figures[1:], strict=True):
            eighths = max(round(length / largest * bar_width * 8), length > 0)
            bar = "  " + ("█" * (eighths // 8) + EIGHTHS[eighths % 8]).rstrip() if bar_width >= 8 else ""
            yield _fit(key, key_width) + self.paint(bar.ljust(room - key_width), ACCENT) + numbers


def _key(panel: Panel, row: dict[str, Any]) -> str:
    if panel.name == "requests":
        request = f"{row['method'] or '-'} {row['path']}" if row["path"] else "(not HTTP)"
        return inert(f"{'-' if row['status'] is None else row['status']} {request}")
    words = ["-" if row[name] is None else str(row[name]) for name in panel.by if name != "is_proxy"]
    return inert(" ".join(words)) + " (proxy)" * bool(panel.by[1:] and row.get("is_proxy"))
