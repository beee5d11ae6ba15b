"""Text for a terminal: colours, wrapped lines, and tables with bars."""

import os
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len, set_cell_size

from logkin.base.notices import inert
from logkin.files.output import Output

BOLD, DIM, ACCENT = "1", "2", "36"
EIGHTHS = " ▏▎▍▌▋▊▉"
LABELS = {
    "server_errors": "5xx",
    "ips": "addresses",
    "bot_requests": "by bots",
    "peak_per_minute": "peak/min",
    "entries": "visits",
    "set_aside": "disguised bots",
    "conversion_rate": "conv. rate",
    "share_of_previous": "of previous",
    "share_of_first": "of first",
}
SHARES = ("share_of_previous", "share_of_first", "conversion_rate")
NOT_LOGGED, NO_DATA = "not logged", "no data"


def size(number: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if number < 999.95:
            return f"{number:.0f} B" if unit == "B" else f"{number:.1f} {unit}"
        number /= 1000
    return f"{number:,.1f} PB"


def figure(metric: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if metric in SHARES:
        return "-" if value is None else f"{value:.1%}"
    return NOT_LOGGED if value is None else size(value) if metric == "bytes" else f"{value:,}"


def label(metric: str) -> str:
    return LABELS.get(metric, metric.replace("_", " "))


def fit(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text[: width * 2], width - 1) + "…"


@dataclass(frozen=True)
class Screen:
    width: int
    has_colour: bool
    most_rows: int | None = None  # of each table

    @staticmethod
    def of(output: Output) -> "Screen":
        width = min(shutil.get_terminal_size().columns, 110) if output.is_terminal else 80
        return Screen(width, output.is_terminal and not os.environ.get("NO_COLOR"))

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.has_colour else text

    def wrap(self, text: str) -> Iterator[str]:
        return (self.paint(line, DIM) for line in textwrap.wrap(inert(text), self.width))

    def indented(self, text: str) -> list[str]:
        return textwrap.wrap(inert(text), self.width, initial_indent="   ", subsequent_indent="   ")

    def table(self, title: str, metrics: tuple[str, ...], rows: list[tuple[str, dict[str, Any]]]) -> Iterator[str]:
        """Keys, bars for the first metric in the room that the keys leave, and figures. An empty row has no data."""
        blank = [NO_DATA, *[""] * (len(metrics) - 1)]
        filled = ([figure(name, row[name]) for name in metrics] if row else blank for _, row in rows)
        cells = [[*map(label, metrics)], *filled]
        widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
        figures = ["".join(map(str.rjust, line, widths)) for line in cells]
        room = max(self.width - sum(widths), 8)
        key_width = min(max(cell_len(key) for key, _ in rows), room)
        bar_width = room - key_width - 2
        lengths = [row.get(metrics[0]) or 0 for _, row in rows]
        largest = max(lengths) or 1
        yield ""
        yield self.paint(fit(inert(title), room), BOLD) + self.paint(figures[0], DIM)
        for (key, _), length, numbers in zip(rows, lengths, figures[1:], strict=True):
            eighths = max(round(length / largest * bar_width * 8), length > 0)
            bar = "  " + ("█" * (eighths // 8) + EIGHTHS[eighths % 8]).rstrip() if bar_width >= 8 else ""
            yield fit(key, key_width) + self.paint(bar.ljust(room - key_width), ACCENT) + numbers.rstrip()
