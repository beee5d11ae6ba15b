"""`sql`: a query over the table `hits`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from logkin.columns.filters import Condition
from logkin.columns.queries import columns_named, for_sql, from_sql, sql_errors, with_clock_literals
from logkin.errors import UsageError
from logkin.files.output import Rows
from logkin.jobs.run import Run, open_run
from logkin.jobs.scan import hits_with, lazy_frame
from logkin.options import Paths


def sql(query: str, *logs: Paths, **options: Any) -> pl.DataFrame | None:
    """The result of a query in Polars' SQL over `hits`. Returns the rows, or None if they went to `output`."""
    if options.get("spark"):
        raise UsageError("sql runs in one process. On Spark, read a store's Parquet files with Spark SQL.")
    with open_run(logs, options) as run, sql_errors("the query", run.known):
        run.output.check(run.inputs.paths)
        run.check_columns(
            name for name in columns_named(query, run.known) if not re.search(rf"(?i)\bas\s+{name}\b", query)
        )
        query = with_clock_literals(query, run.zone)
        schema = for_sql(run.schema(run.known).to_frame(), run.zone).schema
        plan = pl.SQLContext(hits=schema.to_frame()).execute(query).explain(optimized=False)
        result = pl.SQLContext(hits=_hits(run, query, schema, plan)).execute(query)
        if "SORT BY" not in plan and re.search(r"AGGREGATE|UNIQUE|JOIN|UNION", plan):  # or the order would vary
            result = result.sort(pl.all(), nulls_last=True)
        result = from_sql(result, run.zone)
        return run.output.deliver(Rows(run.engine.items(result.collect_batches()), result.collect_schema()), run.zone)


def _hits(run: Run, query: str, schema: pl.Schema, plan: str) -> pl.LazyFrame:
    """The table. A query that reads it once streams it; otherwise it is read once and kept."""
    kept = None
    if len(re.findall(r"(?m)^\s*(?:DF |CACHE)\[", plan)) > 1:
        has_star = re.search(r"(?i)(?:select|distinct|[,.])\s*\*|columns", query)
        shared = run.known if has_star else columns_named(query, run.known) or ["time"]
        schema = pl.Schema({name: schema[name] for name in shared})
        kept = run.engine.items({"hits": hits} for hits in hits_with(run, shared)).keep()

    def read(names: list[str], predicate: pl.Expr | None) -> Iterator[pl.DataFrame]:
        if kept is None and predicate is not None and not run.filters.where and not run.inputs.accounting.anonymize:
            where = Condition(predicate, tuple(dict.fromkeys(predicate.meta.root_names())))
            run.filters = replace(run.filters, where=where)
        frames = hits_with(run, names) if kept is None else (tables["hits"].select(names) for tables in kept)
        return (for_sql(hits, run.zone) for hits in frames)

    return lazy_frame(read, schema)
