"""`kpi`: the five tables of the classic Hadoop KPI jobs."""

from functools import partial
from operator import itemgetter
from typing import Any

import polars as pl

from logkin.columns.time import HOUR
from logkin.engines.dataset import Tables
from logkin.files.blocks import read_text
from logkin.files.output import Rows
from logkin.files.several import deliver_several
from logkin.jobs.run import open_run
from logkin.metrics.tables import Table, measure
from logkin.notices import notice
from logkin.options import PathLike, Paths, listed

COLUMNS = {
    "pv": ("url", "requests"),
    "ip": ("url", "ips"),
    "time": ("hour", "requests"),
    "browser": ("browser", "requests"),
    "domain": ("referrer_domain", "requests"),
}


def kpi(
    *logs: Paths, page: str | list[str] | None = None, pages: PathLike | None = None, **options: Any
) -> dict[str, pl.DataFrame] | None:
    """The tables pv, ip, time, browser and domain, over the requests with status below 400, each sorted by key.

    `page`, and the lines of the file `pages`, limit pv and ip to those exact URLs. Returns the tables by name, or
    None if they went to `output`.
    """
    with open_run(logs, options) as run:
        run.output.check([*run.inputs.paths, *listed(pages)])
        urls = [*listed(page), *(line.strip() for path in listed(pages) for line in read_text(path).splitlines())]
        chosen = pl.DataFrame({"url": list(dict.fromkeys(urls))}, {"url": pl.String}).with_row_index("row")
        tables = {
            "url": Table(
                ("url",), ("requests", "ips"), "_succeeded", chosen if page or pages else None, only_rows=True
            ),
            **{
                key: Table((key,), ("requests",), "_succeeded") for key in ("_clock_hour", "browser", "referrer_domain")
            },
        }
        pieces = measure(run.partitions([*tables, "_succeeded"], ["requests", "ips"]), tables).map(_named).keep()
        # Two tables have the URLs, which take long to sort.
        ordered = {
            key: pieces.map(itemgetter(key)).sort([key], [False]).map(_as_tables).keep()
            for key in dict.fromkeys(key for key, _ in COLUMNS.values())
        }
        rows = {
            name: Rows(ordered[key].map(partial(_select, key, value)), pl.Schema({key: pl.String, value: pl.Int64}))
            for name, (key, value) in COLUMNS.items()
        }
        result = deliver_several(run.output, rows, run.zone)
        notice(f"Hours are in {run.zone.name}.")
        return result


def _named(tables: Tables) -> Tables:
    hour = (pl.col("_clock_hour").cast(pl.Int64) * HOUR).cast(pl.Datetime("us")).dt.strftime("%Y%m%d%H")
    return {**tables, "hour": tables["_clock_hour"].with_columns(hour=hour)}


def _as_tables(rows: pl.DataFrame) -> Tables:
    return {"rows": rows}


def _select(key: str, value: str, tables: Tables) -> pl.DataFrame:
    return tables["rows"].select(key, value)
