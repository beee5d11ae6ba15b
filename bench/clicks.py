"""Times `measure` on hits in memory, as a dashboard would use it: `python -m bench.clicks LOG`."""

import sys
import time

import polars as pl

from logkin.columns import lineage
from logkin.columns.filters import Condition
from logkin.dashboard.figures import Plan
from logkin.dashboard.panels import PANELS, TOTALS, VISIT_TOTALS
from logkin.jobs.loading import load
from logkin.jobs.needs import Wants
from logkin.jobs.run import open_run
from logkin.metrics.measure import Query, measure_all
from logkin.metrics.ranking import Top

CLICKS = {
    "no filter": pl.lit(True),
    "a status": pl.col("status") == 404,
    "a browser": pl.col("browser") == "Firefox",
    "a path": pl.col("path") == "/pricing",
    "a day": pl.col("day") == pl.date(2026, 3, 15),
}

panels = [panel for panel in PANELS.values() if "_place" not in lineage(panel.by)]
plan = Plan(panels, (*TOTALS, *VISIT_TOTALS), ("ips",), 10, in_detail=False)
queries = {"totals": Query((), (*plan.totals, "ips")), "days": Query(("day",), plan.totals)}
for panel in panels:
    queries[panel.name] = Query(panel.by, panel.metrics, panel.where, Top(panel.order, plan.top))

with open_run(sys.argv[1], {}) as run:
    hits = load(run, Wants(plan.columns, plan.metrics)).partitions
for name, test in CLICKS.items():
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        measure_all(hits.filter(Condition.of(test).flags(hits)), queries)
        seconds.append(time.perf_counter() - start)
    print(f"{f'{len(queries)} tables from memory, {name}':46}{min(seconds):8.2f} s", flush=True)
