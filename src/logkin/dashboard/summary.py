"""A finished report, and its forms as plain tables."""

import io
import json
from dataclasses import asdict, dataclass
from typing import BinaryIO

import polars as pl

from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.dashboard.figures import Figures, merged
from logkin.dashboard.panels import Panel
from logkin.files.cells import flat, with_text_times
from logkin.files.workbook import write_workbook
from logkin.hits import Hits
from logkin.incidents.finding import Incident, as_table
from logkin.metrics import METRICS
from logkin.metrics.measure import ROW
from logkin.zones import Zone


@dataclass(frozen=True)
class About:
    """What the report was made from."""

    inputs: list[str]  # base names only: paths can say more than a reader should know
    formats: list[str]
    skipped: list[str]
    not_logged: list[str]  # what no input has
    zone: str
    lines_read: int
    lines_kept: int
    lines_rejected: int
    lines_ignored: int
    sites: list[str]
    sites_from: str
    filters: list[str]
    notices: list[str]


@dataclass(frozen=True)
class Summary:
    about: About
    panels: list[Panel]  # those with something to show
    figures: Figures
    zone: Zone
    masks_addresses: bool
    incidents: list[Incident]

    def over_time(self, bucket: str) -> pl.DataFrame:
        """The figures that add up, for each minute, hour, day, week or month that has requests."""
        if bucket == "minute":
            minutes = self.figures.timeline["minutes"]
            return derive(Hits.of(minutes), [bucket], Rules(self.zone)).frame().sort(bucket)
        table = self.figures.hours if bucket in ("hour", "weekday") else self.figures.days
        metrics = [merged(name) for name in table.columns if name in METRICS and METRICS[name].dtype == pl.Int64]
        keys = ["weekday", "hour_of_day"] if bucket == "weekday" else [bucket]
        timed = table.rename({"hour": "time"}) if bucket == "weekday" else table
        return derive(Hits.of(timed), keys, Rules(self.zone)).frame().group_by(keys).agg(metrics).sort(keys)

    def tables(self) -> dict[str, pl.DataFrame]:
        times = {"hours": "hour", "days": "day", "weeks": "week", "months": "month", "heat_map": "weekday"}
        tables = {
            "totals": self.figures.totals,
            "incidents": as_table(self.incidents),
            **{name: self.over_time(bucket) for name, bucket in times.items()},
            **{panel.name: self.figures.panels[panel.name].drop_nulls(ROW).drop(ROW) for panel in self.panels},
        }
        return {
            name: table.with_columns(self.zone.attach(pl.selectors.datetime().as_expr()))
            for name, table in tables.items()
        }

    def write_json(self, file: BinaryIO, time_format: str | None) -> None:
        members = {"about": asdict(self.about)}
        for name, table in self.tables().items():
            text = io.BytesIO()
            with_text_times(table, self.zone, time_format).write_json(text)
            rows = json.loads(text.getvalue())
            members[name] = rows[0] if name == "totals" else rows
        file.write(json.dumps(members, ensure_ascii=False, indent=1).encode() + b"\n")

    def write_xlsx(self, file: BinaryIO, time_format: str | None) -> None:
        facts = [
            (name, "; ".join(value) if isinstance(value, list) else str(value))
            for name, value in asdict(self.about).items()
        ]
        tables = {**self.tables(), "about": pl.DataFrame(facts, ["fact", "value"], orient="row")}
        write_workbook(
            {name: [flat(with_text_times(one, self.zone, time_format))] for name, one in tables.items()}, file
        )
