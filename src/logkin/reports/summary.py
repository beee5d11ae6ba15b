"""A finished report, and its forms as plain tables."""

import io
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import BinaryIO

import polars as pl

from logkin.base.lazy import lazy
from logkin.columns import derive
from logkin.columns.column import Rules, is_name
from logkin.columns.request import readable
from logkin.files.cells import flat, with_text_times
from logkin.files.workbook import write_workbook
from logkin.hits import Hits
from logkin.incidents.search import Incident, as_table
from logkin.metrics import METRICS
from logkin.pipeline.period_before import Times
from logkin.reports.changes import MOVERS, Changes
from logkin.reports.coverage import Coverage, coverage_of
from logkin.reports.figures import Figures, ReportPlan, merged, with_rate
from logkin.reports.panels import Panel
from logkin.reports.wire import decoded
from logkin.times.zones import Zone

RENAMED = {name: {"entry_source": "source"} for name in ("sources", "ai_visits")}  # in tables, as programs know it


@dataclass(frozen=True)
class About:
    """What the report was made from."""

    title: str | None  # the user's own
    inputs: list[str]  # base names only: paths can say more than a reader should know
    formats: list[str]
    skipped: list[str]
    not_logged: list[str]  # what no input has
    zone: str
    lines_read: int | None  # a filtered report does not count the lines
    lines_kept: int | None
    lines_rejected: int | None
    lines_ignored: int | None
    sites: list[str]
    sites_from: str
    filters: list[str]
    notices: list[str]
    doubt: str | None  # why the number of visitors may be too high

    @property
    def name(self) -> str:
        """The report's heading: its title, else its domains, else its first input. Empty without any of those."""
        return self.title or ", ".join([*filter(is_name, self.sites)][:3] or self.inputs[:1])

    @property
    def all_notices(self) -> list[str]:
        return [*self.notices, *filter(None, [self.doubt])]


@dataclass(frozen=True)
class Summary:
    about: About
    plan: ReportPlan
    figures: Figures
    zone: Zone
    masks_addresses: bool
    incidents: list[Incident] | None  # None if they were not looked for
    has_gaps: bool  # its requests are not a choice, such as the errors, that is silent at times
    period: Times | None = None  # that the options chose
    changes: Changes | None = None

    @property
    def panels(self) -> list[Panel]:
        """The panels that have something to show."""
        return [panel for panel in self.plan.panels if panel.name in self.figures.panels]

    @lazy
    def coverage(self) -> Coverage | None:
        return coverage_of(self.figures.timeline["minutes"], self.zone, has_gaps=self.has_gaps)

    def rows_of(self, panel: Panel) -> pl.DataFrame:
        rows = panel.listed(self.figures.panels[panel.name]).select(*panel.by, *panel.metrics)
        is_by_goal = panel.name == "goals"
        rows = with_rate(rows, pl.lit(self.figures.totals["visits"]).first() if is_by_goal else pl.col("entries"))
        if panel.beside:
            other = self.figures.panels.get(panel.beside)
            key, figures = pl.col(panel.by[-1]), {} if other is None else dict(other[:, :2].rows())
            sent = key.replace_strict(figures, default=0, return_dtype=pl.Int64)
            rows = rows.with_columns(visits_sent=pl.when(key.is_not_null()).then(sent))
        return self.changes.added_to(panel, rows) if self.changes else rows

    def listings(self) -> Iterator[tuple[Panel, pl.DataFrame]]:
        """Each panel with its rows, as text lists them. The pages that rose and fell most follow the pages."""
        for panel in self.panels:
            yield panel, self.rows_of(panel)
            if self.changes and panel.name == "pages":
                for name, rows in self.changes.movers.items():
                    yield replace(panel, title=MOVERS[name], metrics=panel.metrics[:1]), rows

    def over_time(self, bucket: str, period: tuple[datetime, datetime] | None = None) -> pl.DataFrame:
        """The figures that add up, for each minute, hour, day, week or month that has requests."""
        if bucket == "minute":
            table, time = (
                derive(Hits.of(self.figures.timeline["minutes"]), [bucket], Rules(self.zone)).frame(),
                "minute",
            )
        else:
            table, time = (
                (self.figures.hours, "hour") if bucket in ("hour", "weekday") else (self.figures.days, "last_seen")
            )
        if period:
            table = table.filter(pl.col(time).is_between(period[0] - timedelta(hours=1), period[1]))
        metrics = [merged(name) for name in table.columns if name in METRICS and METRICS[name].dtype == pl.Int64]
        keys = ["weekday", "hour_of_day"] if bucket == "weekday" else [bucket]
        timed = table.rename({"hour": "time"}) if bucket == "weekday" else table
        return derive(Hits.of(timed), keys, Rules(self.zone)).frame().group_by(keys).agg(metrics).sort(keys)

    def tables(self) -> dict[str, pl.DataFrame]:
        times = {"hours": "hour", "days": "day", "weeks": "week", "months": "month", "heat_map": "weekday"}
        tables = {
            "totals": self.figures.totals,
            **({} if self.incidents is None else {"incidents": as_table(self.incidents)}),
            **{name: self.over_time(bucket) for name, bucket in times.items()},
            **{panel.name: self.rows_of(panel).rename(RENAMED.get(panel.name, {})) for panel in self.panels},
            **(self.changes.tables() if self.changes else {}),
        }
        return {
            name: table.with_columns(self.zone.attach(pl.selectors.datetime().as_expr()))
            for name, table in tables.items()
        }

    def write_json(self, file: BinaryIO, time_format: str | None) -> None:
        members = {"about": asdict(self.about)}
        for name, table in self.tables().items():
            text = io.BytesIO()
            with_text_times(_with_readable_path(table), self.zone, time_format).write_json(text)
            rows = json.loads(text.getvalue())
            members[name] = rows[0] if name in ("totals", "before") else rows
        file.write(json.dumps(members, ensure_ascii=False, indent=1).encode() + b"\n")

    def write_xlsx(self, file: BinaryIO, time_format: str | None) -> None:
        facts = [
            (name, "; ".join(value) if isinstance(value, list) else value if value is None else str(value))
            for name, value in asdict(self.about).items()
        ]
        tables = {**self.tables(), "about": pl.DataFrame(facts, ["fact", "value"], orient="row")}
        write_workbook(
            {name: [flat(with_text_times(decoded(one), self.zone, time_format))] for name, one in tables.items()}, file
        )


def _with_readable_path(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with `readable_path`. It comes last, so that the other columns keep their places."""
    return rows.with_columns(readable_path=readable(rows["path"])) if "path" in rows else rows
