"""ClickHouse answers the dashboard's tables from memory: `python -m bench.clickhouse_panels LOG CLICKS`.

CLICKS is JSON: a list of clicks, each a list of [column, value]. It prints each click's seconds, as JSON. The peer gets
logkin's finished hits, with each panel's condition as a column, and leaves out peaks and percentiles.
"""

import json
import sys
import tempfile
import time

import numpy as np
import polars as pl
from chdb import session

from logkin.live.dashboard import FIRST_ROWS, Dashboard
from logkin.live.feed import open_feed
from logkin.metrics import METRICS, measured_columns
from logkin.pipeline.options import Options

FUNCTIONS = {"count": "countIf({over})", "distinct": "uniqExactIf({of}, {over})"}


def figures(metrics):
    aggregates = (METRICS[name].aggregates[0] for name in metrics)
    return ", ".join(
        FUNCTIONS.get(one.how, one.how + "({of})").format(of=one.of, over=one.over or "1")
        for one in aggregates
        if one.how not in ("peak", "histogram", "combinations")
    )


def load(db, log, clicked):
    """Returns the plan of the tables."""
    with open_feed([log], Options.of({}), lambda _: None) as feed, tempfile.TemporaryDirectory() as folder:
        dashboard = Dashboard(feed, [log], [])
        for arrival in feed.first(dashboard.live.plan):
            dashboard.live.take(arrival)
        hits, plan = dashboard.live.hits, dashboard.plan
        names = [*plan.keys, *measured_columns(plan.metrics), *clicked, "day", "hour"]
        frame = hits.select(name for name in names if name in hits).frame()
        for panel in plan.panels:
            flags = np.logical_and.reduce([np.ones(len(hits), np.bool_), *(one.flags(hits) for one in panel.where)])
            frame = frame.with_columns(pl.Series(f"in_{panel.name}", flags))
        texts = pl.selectors.string() | pl.selectors.enum()
        frame = frame.with_columns(texts.cast(pl.String).fill_null(""), pl.selectors.boolean().fill_null(False))
        frame.write_parquet(f"{folder}/hits")
        coded = (name for name in frame.select(pl.selectors.string()).columns if frame[name].n_unique() < 10_000)
        replaced = ", ".join(f"toLowCardinality({name}) AS {name}" for name in coded)
        db.query("SET schema_inference_make_columns_nullable = 0")
        db.query(
            f"CREATE TABLE hits ENGINE = Memory AS SELECT * REPLACE ({replaced}) FROM file('{folder}/hits', Parquet)"
        )
        return plan


def tables(plan, where):
    yield f"SELECT {figures([*plan.totals, *plan.whole_totals])} FROM hits WHERE {where}"
    yield f"SELECT day, {figures(['visitors'])} FROM hits WHERE {where} GROUP BY day"
    yield f"SELECT hour, count() FROM hits WHERE {where} GROUP BY hour"
    for panel in plan.panels:
        keys = ", ".join(panel.by)
        yield (
            f"SELECT {keys}, {figures(panel.metrics)} FROM hits WHERE in_{panel.name} AND {where} "
            f"GROUP BY {keys} ORDER BY {len(panel.by) + 1} DESC LIMIT {FIRST_ROWS + 1}"
        )


def literal(value):
    return str(value) if isinstance(value, int) else "'" + (value or "").replace("\\", "\\\\").replace("'", "\\'") + "'"


if __name__ == "__main__":
    clicks, db, seconds = json.loads(sys.argv[2]), session.Session(), []
    plan = load(db, sys.argv[1], [column for click in clicks for column, _ in click])
    for click in clicks:
        start = time.perf_counter()
        for query in tables(plan, " AND ".join(f"{column} = {literal(value)}" for column, value in click)):
            db.query(query, "JSONCompact")
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))
