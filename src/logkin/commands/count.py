"""`count`: one table of metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Unpack, overload

import polars as pl

from logkin.base.errors import LogkinError, RowsFound, UsageError, check_names
from logkin.base.notices import notice, plural
from logkin.columns.queries import columns_named, for_sql, sql_errors, with_clock_literals, with_fixed_now
from logkin.columns.time import OF_TIME
from logkin.engines.dataset import Dataset
from logkin.engines.merge_sort import Order
from logkin.engines.notes import beside_note
from logkin.files.limits import check_limit, first_rows
from logkin.files.output import Rows
from logkin.files.targets import alert_outlasting_reader
from logkin.metrics import ALL_METRICS, METRICS, is_supported, needs_of
from logkin.metrics.empty_buckets import check_fillable, filled
from logkin.metrics.goals import with_rates_among
from logkin.metrics.measure import PROXIES, Query
from logkin.metrics.partitions import measure_all, measure_in_pieces
from logkin.metrics.top import Top
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs, Names, PathLike, names
from logkin.pipeline.comparison import NOW, Comparison, before, change, itself, load_both, parse_span
from logkin.pipeline.load import Loaded, load
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import Run, note_lacks, open_run
from logkin.times.zones import Zone

DEFAULT_METRICS = ("requests", "ips", "page_views", "visitors", "bytes")
Noted = Dataset[tuple[pl.DataFrame, list[pl.DataFrame]]]  # pieces of the table, each with the proxies' share in it


@overload
def count(*logs: Logs, output: None = None, **options: Unpack[keywords.Count]) -> pl.DataFrame: ...
@overload
def count(*logs: Logs, output: PathLike, **options: Unpack[keywords.Count]) -> None: ...
@public(keywords.Count)
def count(
    *logs: Logs,
    by: Names | None = None,
    metrics: Names | None = None,
    sort: Names | None = None,
    limit: int | None = None,
    compare: str | None = None,
    having: str | None = None,
    fill: bool = False,
    fail_if_any: bool = False,
    **options: Any,
) -> pl.DataFrame | None:
    """The metrics for each value of the columns in `by`, or for all requests.

    Rows come in time order for a time column, otherwise by requests. `sort` orders by a metric, largest first, or
    by a column; `name:asc` and `name:desc` choose. `compare` adds each metric's value a span earlier and its change,
    `having` is a condition on the rows, and `fill` adds those of empty times. With `fail_if_any`, a remaining row
    raises `RowsFound`. Returns the rows, or None if they went to `output`.
    """
    keys = names(by)
    figures = names(metrics) or [name for name in DEFAULT_METRICS if name not in keys]
    check_names("metric", figures, METRICS)
    check_limit(limit)
    # Each column that the table can have beside its keys, and the metric that it is made from.
    forms = (itself, before, change) if compare else (itself,)
    made_from = {form(name): name for name in METRICS if name not in keys for form in forms}
    shown = [form(name) for name in figures for form in forms]
    if both := set(keys) & set(shown):
        raise UsageError(f"{both.pop()} cannot be both a column in --by and a metric. Leave it out of one.")

    with open_run(logs, Options.of(options), lambda run: run.check_columns(keys)) as run:
        order = _order(keys, names(sort), made_from)
        used = [*shown, *order, *columns_named(having or "", made_from)]
        measured = tuple(dict.fromkeys(made_from.get(name, name) for name in used if name not in keys))
        types = {form(name): ALL_METRICS[name].dtype for name in measured for form in forms}
        schema = pl.Schema({**run.schema(keys), **types})
        if having:
            _passing(having, run.zone, [*keys, *made_from], schema.to_frame())
        if fill:
            check_fillable(keys, run.filters)
        run.output.check(run.inputs.paths)

        table = _measured(run, keys, measured, compare, is_alert=fail_if_any)
        run, tested = table.loaded.run, [made_from[name] for name in columns_named(having or "", made_from)]
        if fail_if_any and (blind := [name for name in tested if not is_supported(name, table.loaded.lacks)]):
            raise LogkinError(
                f"the input does not log {blind[0]}, so --having could never hold. Choose another metric."
            )
        chosen_by = run.filters.where.columns if fail_if_any and run.filters.where else ()
        if blind := [name for name in chosen_by if name in table.loaded.lacks]:
            raise LogkinError(f"the input does not log {blind[0]}, so the alert could not go by it. Change --where.")
        if (
            limit is not None
            and keys
            and not (compare or having or fill or fail_if_any or _has_rates_by_goal(table.query))
        ):
            noted = table.top_rows(Top(order, limit))
        else:
            noted = table.pieces(fill=fill)
        if having:
            noted = noted.map(beside_note(partial(_passing, having, run.zone, [])))
        counted = noted.map(_with_note)
        rows, notes = counted.sort(Order(list(order), list(order.values()))) if keys else counted.keep()
        schema = pl.Schema({name: schema[name] for name in (*keys, *shown)})
        pieces = Rows.of(rows.map(lambda frame: frame[:, schema.names()]), schema)
        found = sum(note.rows for note in notes) if fail_if_any else 0
        with alert_outlasting_reader(has_found=found > 0):
            result, _ = run.deliver(first_rows(run.engine, pieces, limit))
    if set(keys) & set(OF_TIME):
        notice(f"Times are in {run.zone.name}.")
    if limit and not sort and "requests" in order and "requests" not in (*keys, *shown):
        notice(f"These are the rows with the most requests. For the most {shown[0]}, add --sort {shown[0]}.")
    note_lacks(table.loaded.lacks, [name for name in measured if name in METRICS], keys)
    run.conclude(table.loaded.account, [table for note in notes for table in note.proxies])
    if found:
        raise RowsFound(f"{plural(found, 'row')} remained.")
    return result


class _Note(NamedTuple):
    """About a piece of the table."""

    rows: int
    proxies: list[pl.DataFrame]  # its part of the answer to `PROXIES`


def _with_note(piece: tuple[pl.DataFrame, list[pl.DataFrame]]) -> tuple[pl.DataFrame, _Note]:
    rows, proxies = piece
    return rows, _Note(len(rows), proxies)


@dataclass(frozen=True)
class _Counting:
    """The hits, and the queries that make the table of them."""

    loaded: Loaded
    query: Query
    proxies: Mapping[str, Query]
    comparison: Comparison | None

    def top_rows(self, top: Top) -> Noted:
        tables = measure_all(self.loaded.partitions, {"rows": replace(self.query, top=top), **self.proxies})
        return self.loaded.run.engine.items([(tables.pop("rows"), list(tables.values()))])

    def pieces(self, *, fill: bool) -> Noted:
        loaded, comparison, proxies = self.loaded, self.comparison, list(self.proxies)
        counts = (name for name in self.query.metrics if ALL_METRICS[name].dtype == pl.Int64)
        zeros = {name: 0 for name in counts if is_supported(name, loaded.lacks)}
        queries = comparison.queries(self.query) if comparison else {"rows": self.query}

        visits = {}
        if _has_rates_by_goal(self.query):
            queries = {name: replace(one, metrics=(*{*one.metrics, "conversions"},)) for name, one in queries.items()}
            others = tuple(name for name in self.query.by if name != "goal")
            of_others = {name: replace(one, by=others, metrics=("visits",)) for name, one in queries.items()}
            visits = measure_all(loaded.partitions, of_others)

        def noted(tables: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
            tables = {**tables, **{name: with_rates_among(visits[name], tables[name]) for name in visits}}
            return comparison.joined(tables, zeros) if comparison else tables["rows"], [tables[one] for one in proxies]

        pieces = measure_in_pieces(loaded.partitions, {**queries, **self.proxies}).map(noted)
        if fill and (period := loaded.run.period(loaded.account)):
            frames, shares = zip(*pieces, strict=True)
            both = zeros | ({before(name): 0 for name in zeros} if comparison else {})
            whole = filled(pl.concat(frames), self.query.by, both, period, loaded.run.filters, loaded.run.rules)
            pieces = loaded.run.engine.items([(whole, [share for some in shares for share in some])])
        return pieces.map(beside_note(comparison.with_changes)) if comparison else pieces


def _has_rates_by_goal(query: Query) -> bool:
    return "goal" in query.by and "conversion_rate" in query.metrics


def _measured(
    run: Run, keys: Sequence[str], metrics: tuple[str, ...], compare: str | None, *, is_alert: bool
) -> _Counting:
    counts_addresses = "ip" in needs_of(metrics)
    wants = Wants([*keys, *(PROXIES.by if counts_addresses else ())], metrics)
    if compare:
        loaded, comparison = load_both(run, wants, keys, parse_span(compare, metrics, keys), is_alert=is_alert)
    else:
        loaded, comparison = load(run, wants), None
    proxies = {"proxies": replace(PROXIES, where=(NOW,) if compare else ())} if counts_addresses else {}
    return _Counting(loaded, Query(tuple(keys), metrics, lacks=loaded.lacks), proxies, comparison)


def _passing(having: str, zone: Zone, known: Sequence[str], rows: pl.DataFrame) -> pl.DataFrame:
    """`known` is for the message about a wrong name."""
    from logkin.columns.sql import rewritten_condition

    test = rewritten_condition(with_clock_literals(with_fixed_now(having), zone), rows.columns, "--having")
    with sql_errors("--having", known):
        verdicts = for_sql(rows, zone).with_row_index("_row").sql(f"SELECT _row FROM self WHERE {test}")
    return rows[verdicts["_row"]]


def _order(keys: list[str], sort: list[str], figures: Mapping[str, str]) -> dict[str, bool]:
    """The columns to sort by, and for each whether the largest comes first."""
    order = {}
    for option in sort:
        name, _, direction = option.partition(":")
        check_names("--sort column", [name], [*keys, *figures])
        check_names("--sort direction", filter(None, [direction]), ["asc", "desc"])
        order[name] = direction == "desc" if direction else name not in keys
    if keys and not sort:
        order = {name: False for name in keys if name in OF_TIME}
        if len(order) < len(keys):
            order["_requests" if "requests" in keys else "requests"] = True
    return order | {name: False for name in keys if name not in order}
