"""The report as a short summary in Markdown. It has lists and no tables, so that it also reads well as plain mail."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from logkin.base.notices import excerpt, inert
from logkin.pipeline.comparison import before
from logkin.pipeline.run import proxy_warning
from logkin.reports.changes import change_in_words, period_in_words
from logkin.reports.incidents import period_of, what_of, why_of
from logkin.reports.panels import IN_TERMINAL_INCIDENTS, Panel
from logkin.reports.summary import Summary
from logkin.reports.wire import decoded

ROWS, LONGEST_KEY = 5, 100
HEADLINE = ("visitors", "visits", "page_views", "conversions", "downloads", "server_errors")
ALWAYS_SHOWN = HEADLINE[:4]
NOUNS = {"entries": "visits"}


def report_markdown(summary: Summary) -> str:
    return "\n\n".join(_paragraphs(summary)) + "\n"


def _paragraphs(summary: Summary) -> Iterator[str]:
    about, zone, changes = summary.about, summary.zone, summary.changes
    totals = summary.figures.totals.row(0, named=True)
    yield f"# {_escaped(about.name or 'Report')}"
    if period := summary.period or (totals["requests"] and (totals["first_seen"], totals["last_seen"])):
        against = f", against {period_in_words(changes.earlier.times, zone)}" if changes else ""
        is_filtered = any(not one.startswith(("--since", "--until")) for one in about.filters)
        yield "".join(
            [
                f"{period_in_words(period, zone)}{against}.",
                " There is no earlier period to compare with." if summary.period and not changes else "",
                " This summary covers only some of the server's requests." if is_filtered else "",
            ]
        )
    if not totals["requests"]:
        yield "There are no requests to report on."
    then = changes.totals.row(0, named=True) if changes else {}
    names = [
        name
        for name in HEADLINE
        if totals.get(name) is not None and (totals[name] or then.get(name) or name in ALWAYS_SHOWN)
    ]
    yield "\n".join(f"- {_amount(name, totals, then.get(name))}" for name in names or ["requests"])
    yield from filter(None, [proxy_warning([summary.figures.proxies]), about.doubt])
    for panel, rows in summary.listings():
        yield from _section(panel, rows)
    if incidents := (summary.incidents or [])[:IN_TERMINAL_INCIDENTS]:
        yield "## Incidents"
        causes = (f" {why_of(one)} {_code(str(one.cause))}." if one.cause else "" for one in incidents)
        yield "\n".join(
            f"- {period_of(one, zone)}: {what_of(one)}{cause}" for one, cause in zip(incidents, causes, strict=True)
        )
    bots = (
        f" Bots made {totals['bot_requests'] / totals['requests']:.0%} of the requests, and are no visitors."
        if totals["bot_requests"]
        else ""
    )
    yield f"Times are in {_escaped(zone.name)}.{bots}"


def _section(panel: Panel, table: pl.DataFrame) -> Iterator[str]:
    def line(number: int, row: dict[str, Any]) -> str:
        keys = " ".join("unknown" if row[name] is None else _code(str(row[name])) for name in panel.by)
        converted = [_amount("conversions", row, None)] if metric != "conversions" and row.get("conversions") else []
        return f"{number}. {keys}: {'; '.join([_amount(metric, row, row.get(before(metric))), *converted])}"

    metric = panel.metrics[0]
    yield f"## {_escaped(panel.title)}"
    yield "\n".join(line(number, row) for number, row in enumerate(decoded(table.head(ROWS)).to_dicts(), 1))


def _amount(metric: str, row: dict[str, Any], then: int | None) -> str:
    now, noun = row[metric], NOUNS.get(metric, metric.replace("_", " "))
    amount = f"{now:,} {noun.removesuffix('s') if now == 1 else noun}"
    amount += f" ({row['conversion_rate']:.1%} of visits)" if metric == "conversions" and now else ""
    return amount if then is None else f"{amount}, {change_in_words(now, then)}"


def _code(text: str) -> str:
    """Logged text in a code span, in which nothing is markup or becomes a link."""
    text = excerpt(text, LONGEST_KEY)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&#~|!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", inert(text))
