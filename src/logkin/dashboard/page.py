"""The report as one HTML file that asks nothing of the network."""

import base64
import gzip
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from logkin.dashboard.incidents import period_of, what_of, why_of
from logkin.dashboard.panels import Panel
from logkin.dashboard.summary import Summary
from logkin.files.cells import with_text_times
from logkin.files.packages import package_text
from logkin.metrics import METRICS
from logkin.metrics.measure import ROW

WEB = Path(__file__).with_name("web")
SCRIPTS = ("format.js", "figures.js", "table.js", "chart.js", "main.js")
LARGEST_PLAIN = 1 << 20  # more data than this is compressed


def page(summary: Summary) -> str:
    script, style = _joined("uPlot.iife.js", SCRIPTS), _joined("uPlot.min.css", ["style.css"])
    data = json.dumps(_data(summary), separators=(",", ":")).replace("<", "\\u003c")
    if len(data) > LARGEST_PLAIN:
        data = json.dumps(base64.b64encode(gzip.compress(data.encode(), 4, mtime=0)).decode())
    template = jinja2.Template((WEB / "page.html").read_text(encoding="utf-8"), autoescape=True, trim_blocks=True)
    about = summary.about
    rendered: str = template.render(
        about=about,
        title=", ".join(about.sites[:3] or about.inputs[:1]),
        masks_addresses=summary.masks_addresses,
        metrics=METRICS.values(),
        incidents=[(period_of(one, summary.zone), what_of(one), why_of(one), one.cause) for one in summary.incidents],
        script=Markup(script),
        style=Markup(style),
        data=Markup(data),
        policy=f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; img-src data:; "
        "base-uri 'none'; form-action 'none'",
    )
    return rendered


def _joined(of_uplot: str, own: Iterable[str]) -> str:
    texts = ((WEB / name).read_text(encoding="utf-8") for name in own)
    return "\n".join([package_text("uplot", f"static/{of_uplot}"), *texts])


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _data(summary: Summary) -> dict[str, Any]:
    """Tables go column by column. Days count from 1970, and times are the zone's clock in seconds since then."""
    figures = summary.figures

    def columns(table: pl.DataFrame | None) -> dict[str, list[Any]] | None:
        if table is None:
            return None
        seconds = summary.zone.clock(pl.selectors.datetime().as_expr()).dt.epoch("s")
        numbers = table.with_columns(seconds, pl.selectors.date().to_physical())
        return numbers.rename({ROW: "row"}, strict=False).to_dict(as_series=False)

    def panel(one: Panel) -> dict[str, Any]:
        whole = figures.panels[one.name]
        keys = whole.drop_nulls(ROW).select(one.by)
        keys = with_text_times(keys, summary.zone, None).with_columns(pl.selectors.date().cast(pl.String))
        return {
            **{name: getattr(one, name) for name in ("name", "title", "section", "by", "metrics", "note")},
            "keys": keys.rows(),
            "detail": columns(figures.detail[one.name]),
            "whole": columns(whole.select(ROW, *(name for name in one.metrics if not METRICS[name].adds_up))),
            "byHost": columns(figures.by_host.get(one.name)),
        }

    return {
        "metrics": {
            name: {"meaning": one.description, "merge": one.parts[0].merge if one.adds_up else None}
            for name, one in METRICS.items()
        },
        "masked": summary.masks_addresses,
        "hosts": figures.hosts,
        "days": columns(figures.days),
        "hours": columns(figures.hours),
        "whole": columns(figures.totals),
        "byHost": columns(figures.by_host.get("")),
        "panels": [*map(panel, summary.panels)],
    }
