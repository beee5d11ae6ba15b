"""The page: as one HTML file that asks nothing of the network, or as the live dashboard."""

import base64
import gzip
import hashlib
import json
from functools import cache
from pathlib import Path

import jinja2
import polars as pl
from markupsafe import Markup

from logkin.metrics import METRICS
from logkin.pipeline.period_before import Times
from logkin.reports.detail import Detail, PanelDetail
from logkin.reports.summary import About, Summary
from logkin.reports.wire import Json, as_text, columns_of, decoded, glossary, incident_of, movers_of, outline, second_of
from logkin.times.zones import Zone

WEB = Path(__file__).with_name("web")
SHARED = [
    *("format", "dom", "keyboard", "periods", "layout", "view", "csv", "table", "cards"),
    *("plot", "chart", "heat", "overview", "incidents", "calendar", "controls"),
]
SCRIPTS = {False: [*SHARED, "sums", "embedded", "main"], True: [*SHARED, "filters", "requests", "live", "main"]}
LARGEST_PLAIN = 1 << 20  # more data than this is compressed


def offline_page(summary: Summary, detail: Detail | None) -> str:
    """There is no detail without requests."""
    zone, coverage = summary.zone, summary.coverage
    data = glossary(summary.panels) | outline(coverage, summary.figures.days["last_seen"], summary.plan.lacks, zone)
    data |= {
        "masked": summary.masks_addresses,
        "hasCondition": not summary.has_gaps,
        "hasPeriod": summary.period is not None,
        "hasGoals": "conversions" in summary.plan.totals,
        "notices": summary.about.all_notices,
        "incidents": [incident_of(one, zone) for one in summary.incidents or ()],
    }
    if (changes := summary.changes) and summary.period and detail:
        data["before"] = {
            "then": _as_period(changes.earlier.times, zone),
            "now": _as_period(summary.period, zone),
            "tables": {name: columns_of(table, zone) for name, table in detail.earlier.items()},
            "movers": movers_of(changes),
        }
    if detail:
        data |= {name: columns_of(getattr(detail, name), zone) for name in ("days", "hours", "so_far", "wholes")}
        data |= {"hosts": detail.hosts, "isApi": detail.is_mostly_api}
        for panel, told in zip(summary.panels, data["panels"], strict=True):
            told |= _panel(detail.panels[panel.name], zone)
    return page(summary.about, data, masks_addresses=summary.masks_addresses, is_live=False)


def _as_period(times: Times, zone: Zone) -> Json:
    return {"from": second_of(times[0], zone), "to": second_of(times[1], zone)}


def page(about: About, data: Json, *, masks_addresses: bool, is_live: bool) -> str:
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    if len(text) > LARGEST_PLAIN:
        text = json.dumps(base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode())
    template = jinja2.Template((WEB / "page.html").read_text(encoding="utf-8"), autoescape=True, trim_blocks=True)
    rendered: str = template.render(
        about=about,
        title=about.name or ("Live" if is_live else "Report"),
        masks_addresses=masks_addresses,
        is_live=is_live,
        metrics=METRICS.values(),
        script=Markup(_script(is_live)),
        style=Markup(_style()),
        data=Markup(text),
        policy=policy(is_live=is_live),
    )
    return rendered


def policy(*, is_live: bool) -> str:
    return (
        f"default-src 'none'; script-src '{_hash(_script(is_live))}'; style-src '{_hash(_style())}'; img-src data:; "
        "base-uri 'none'; form-action 'none'" + ("; connect-src 'self'" if is_live else "")
    )


@cache
def _script(is_live: bool) -> str:
    return "\n".join((WEB / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS[is_live])


@cache
def _style() -> str:
    return (WEB / "style.css").read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _panel(detail: PanelDetail, zone: Zone) -> Json:
    """`ties` has each row's place among rows with equal figures."""
    tables = {name: getattr(detail, name) for name in ("sums", "wholes", "floors", "durations", "so_far")}
    tables["opened"] = None if detail.opened is None else decoded(detail.opened)
    in_order = pl.arg_sort_by(detail.keys.columns, nulls_last=True)
    return {
        "keys": decoded(as_text(detail.keys, zone)).rows(),
        "isByDay": detail.is_ranked_by_day,
        "ties": detail.keys.select(in_order.arg_sort()).to_series().to_list(),
        **{name: columns_of(table, zone) for name, table in tables.items()},
    }
