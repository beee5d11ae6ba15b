"""`sql`: a query over the table `hits`."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, Unpack, overload

import polars as pl

from logkin.base.errors import UsageError
from logkin.columns.filters import Condition
from logkin.columns.queries import columns_named, for_sql, from_sql, sql_errors, with_clock_literals, with_fixed_now
from logkin.columns.sql import has_wildcard, hit_columns_in, reads_twice, rewritten_query, with_shallow_chains
from logkin.commands.scan import hits_with, lazy_frame
from logkin.files.output import Rows
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs, PathLike, with_polars_frames
from logkin.parsing.account import Account, total
from logkin.pipeline.options import Options
from logkin.pipeline.run import Run, open_run
from logkin.times.clocks import Offsets
from logkin.times.zones import UTC_ZONE, Zone

Tables: TypeAlias = Mapping[str, pl.DataFrame | pl.LazyFrame]


@overload
def sql(query: str, *logs: Logs, output: None = None, **options: Unpack[keywords.Sql]) -> pl.DataFrame: ...
@overload
def sql(query: str, *logs: Logs, output: PathLike, **options: Unpack[keywords.Sql]) -> None: ...
@public(keywords.Sql)
def sql(query: str, *logs: Logs, tables: Tables | None = None, **options: Any) -> pl.DataFrame | None:
    """The result of a query in Polars' SQL over `hits`, and over your own `tables`, which are frames by name.

    Returns the rows, or None if they went to `output`.
    """
    if os.path.exists(query):
        raise UsageError(f'{query} is a file. The query comes first, as in: logkin sql "SELECT ... FROM hits" LOG')
    query, own = with_shallow_chains(query), _checked({} if tables is None else tables)
    with open_run(logs, Options.of(options), partial(_check, query, own)) as run, sql_errors("the query", run.known):
        run.output.check(run.inputs.paths)
        query = with_fixed_now(query)
        has_instants = with_clock_literals(query, UTC_ZONE) != query  # they must be clocks before any line is read
        has_instants |= any(frame.select(pl.selectors.datetime()).collect_schema() for frame in own.values())
        run = run.with_resolved_zone() if has_instants or run.clock.is_in_doubt else run
        query, blanks = with_clock_literals(query, run.zone), _blanks(run, own)
        rewritten = rewritten_query(query, blanks)
        hits, accounts = _hits(run, query, blanks["hits"].schema)
        frames = {name: for_sql(frame, run.zone) for name, frame in own.items()}
        rows = pl.SQLContext({**frames, "hits": hits}).execute(rewritten)
        result, _ = run.deliver(_with_instants(run, rows, accounts))
    run.conclude(total(accounts))
    return result


def _checked(tables: Tables) -> dict[str, pl.LazyFrame]:
    if not isinstance(tables, Mapping):
        raise UsageError('tables= takes frames by name, as in tables={"owners": frame}.')
    tables = {name: with_polars_frames(frame) for name, frame in tables.items()}
    for name, frame in tables.items():
        if name == "hits":
            raise UsageError("tables= cannot have one called hits. Rename it, or pass a frame of hits as a log.")
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            raise UsageError(f"the table {name} is no frame. Convert it with pl.DataFrame(...).")
    return {name: frame.lazy() for name, frame in tables.items()}


def _blanks(run: Run, own: Mapping[str, pl.LazyFrame]) -> dict[str, pl.DataFrame]:
    """Each table as a query sees it, without rows."""
    schemas = {**{name: frame.collect_schema() for name, frame in own.items()}, "hits": run.schema(run.known)}
    return {name: for_sql(schema.to_frame(), run.zone) for name, schema in schemas.items()}


def _check(query: str, own: Mapping[str, pl.LazyFrame], run: Run) -> None:
    """Try the query on no rows before it is rewritten, so that errors quote the user's words."""
    blanks, others = _blanks(run, own), [name for frame in own.values() for name in frame.collect_schema()]
    with sql_errors("the query", [*run.known, *others]):
        pl.SQLContext(blanks).execute(with_clock_literals(with_fixed_now(query), run.zone)).explain()
    run.check_columns(hit_columns_in(query, blanks))


def _with_instants(run: Run, rows: pl.LazyFrame, accounts: list[Account]) -> Rows[Zone]:
    """Each batch of the result in the zone of the lines that Polars has taken by then."""

    def batches() -> Iterator[tuple[pl.DataFrame, Zone]]:
        offsets, taken = Offsets(), 0
        for batch in rows.collect_batches():
            more = accounts[taken:]
            offsets, taken = offsets + total(more).offsets, taken + len(more)
            zone = run.clock.zone(offsets)
            yield from_sql(batch, zone), zone

    schema = from_sql(rows.collect_schema().to_frame(), run.zone).schema
    return Rows(run.engine.items(batches()), schema, zone_of=lambda zone: zone)


def _hits(run: Run, query: str, schema: pl.Schema) -> tuple[pl.LazyFrame, list[Account]]:
    """The table, and the accounts of the blocks that Polars has taken of it so far.

    A query that reads it once streams it. Otherwise it is read once and kept.
    """
    if reads_twice(query):
        shared = run.known if has_wildcard(query) else columns_named(query, run.known) or ["time"]
        blocks = ((for_sql(hits, zone), account) for hits, account, zone in hits_with(run, shared))
        kept, accounts = run.engine.items(blocks).keep()
        schema = pl.Schema({name: schema[name] for name in shared})
        return lazy_frame(lambda names, _: (hits[:, names] for hits in kept), schema), accounts
    accounts = []

    def read(names: list[str], predicate: pl.Expr | None) -> Iterator[pl.DataFrame]:
        filters = run.filters
        if predicate is not None and not filters.where and not run.inputs.accounting.anonymize:
            where = Condition(predicate, tuple(dict.fromkeys(predicate.meta.root_names())))
            filters = replace(filters, where=where)
        for hits, account, zone in hits_with(replace(run, filters=filters), names):
            accounts.append(account)
            yield for_sql(hits, zone)

    return lazy_frame(read, schema), accounts
