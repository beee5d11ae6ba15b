"""Tables of metrics: measured in each partition, then merged."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import polars as pl

from logkin.categories import code_count, plain
from logkin.engines.dataset import Dataset, Route, Tables, hash_rows
from logkin.metrics import METRICS, Part, measured_columns
from logkin.threads import side_by_side


@dataclass(frozen=True, eq=False)
class Table:
    by: tuple[str, ...]
    metrics: tuple[str, ...]
    over: str | None = None  # only the hits for which this column is true
    # Joined to the hits first, on the columns that they share. It adds `row`, which is null on hits that it lacks.
    rows: pl.DataFrame | None = None
    only_rows: bool = False  # leave those hits out
    # Keeps the rows of a finished table that matter. It sees all rows with one value of `together` at once.
    keep: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    together: tuple[str, ...] | None = None

    @property
    def parts(self) -> list[Part]:
        return list({part.name: part for name in self.metrics for part in METRICS[name].parts}.values())

    def inputs(self) -> set[str]:
        """The columns of the hits that measuring reads."""
        return {*self.by, *(self.rows.columns if self.rows is not None else ()), *measured_columns(self.metrics)}


def measure(partitions: Dataset[Tables], tables: Mapping[str, Table]) -> Dataset[Tables]:
    """The finished tables, in pieces that have no key in common. There is at least one piece."""
    if partitions.is_single:
        return partitions.map(partial(_measure_all, tables, _finish))
    partials = partitions.map(partial(_measure_all, tables, _as_it_is))
    return partials.shuffle(partial(_by_key, tables)).map(partial(_merge_all, tables))


def collect(partitions: Dataset[Tables], tables: Mapping[str, Table]) -> Tables:
    """The finished tables, whole, in no order."""
    pieces = list(measure(partitions, tables))
    whole = {name: pl.concat(piece[name] for piece in pieces) for name in tables}
    return {name: t.keep(whole[name]) if t.keep and len(pieces) > 1 else whole[name] for name, t in tables.items()}


def first_rows(order: Mapping[str, bool], limit: int, table: pl.DataFrame) -> pl.DataFrame:
    """The first rows in an order: for each column, whether the largest comes first. Nulls come last."""
    (name, descending), *rest = order.items()
    if not limit or len(table) <= 4 * limit:
        return plain(table).sort(list(order), descending=list(order.values()), nulls_last=True).head(limit)
    # A sample shows a value that enough rows reach. Only those ahead of it are ranked further, and then those that
    # tie with it, by the next column.
    column, known = pl.col(name), table[name].drop_nulls()
    if len(known) < limit:
        is_ahead, is_tied = column.is_not_null(), column.is_null()
    else:
        sample = plain(known.gather_every(math.isqrt(len(known) // limit)).to_frame()).to_series()
        last = pl.lit(sample.sort(descending=descending)[limit - 1], sample.dtype)
        is_ahead, is_tied = column > last if descending else column < last, column == last
    ahead = first_rows(order, limit, table.filter(is_ahead))
    if not (room := limit - len(ahead)):
        return ahead
    tied = table.filter(is_tied)
    return pl.concat([ahead, first_rows(dict(rest), room, tied) if rest else plain(tied.head(room))])


def _by_key(tables: Mapping[str, Table], _: object) -> Route:
    return lambda name, rows: hash_rows(rows, tables[name].together or tables[name].by)


def _as_it_is(partial: pl.DataFrame, _: Table) -> pl.DataFrame:
    return partial


def _measure_all(
    tables: Mapping[str, Table], then: Callable[[pl.DataFrame, Table], pl.DataFrame], partition: Tables
) -> Tables:
    """Tables over the same hits share the work of choosing and joining them."""
    hits = partition["hits"]

    def measure_group(names: list[str]) -> Tables:
        group = [tables[name] for name in names]
        chosen, measured = _select(hits, group, group[0].over), Tables()
        for _, sharing in groupby(names, key=lambda name: id(tables[name].rows)):
            some = {name: tables[name] for name in sharing}
            joined = _join(_select(chosen, list(some.values()), None), next(iter(some.values())))
            measured |= {name: then(_measure(joined, table), table) for name, table in some.items()}
        return measured

    groups = defaultdict(list)
    for name, table in tables.items():
        groups[table.over or (name if table.rows is None else id(table.rows))].append(name)
    measured = {
        name: one for group in side_by_side(measure_group, groups.values(), len(hits)) for name, one in group.items()
    }
    return {name: measured[name] for name in tables}


def _select(hits: pl.DataFrame, tables: list[Table], over: str | None) -> pl.DataFrame:
    needed = set[str]().union(*(table.inputs() for table in tables))
    chosen = hits.select([name for name in hits.columns if name in needed] or hits.columns[:1])
    return chosen.filter(hits[over]) if over and not hits[over].all(ignore_nulls=False) else chosen


def _join(hits: pl.DataFrame, table: Table) -> pl.DataFrame:
    if table.rows is None:
        return hits
    keys = [name for name in table.rows.columns if name != "row"]
    rows = table.rows.cast({name: hits.schema[name] for name in keys})
    # The key with the most values rules out most hits, and looking its code up is several times as fast as a join.
    lead = max(keys, key=lambda name: rows[name].n_unique())
    found = None
    if isinstance(hits.schema[lead], pl.Categorical) or lead == "status":
        places, wanted = ((frame[lead].to_physical().cast(pl.UInt32) + 1).fill_null(0) for frame in (hits, rows))
        found = rows["row"].clear(max(map(code_count, (places, wanted)))).scatter(wanted, rows["row"]).gather(places)
    if found is None or keys[1:]:
        candidates = hits.select(keys).with_row_index("_place").filter(found is None or found.is_not_null())
        near = candidates.lazy().join(rows.lazy(), on=keys, nulls_equal=True).collect()
        found = rows["row"].clear(len(hits)).scatter(near["_place"], near["row"])
    hits = hits.with_columns(found)
    return hits.drop_nulls("row") if table.only_rows else hits


def _measure(hits: pl.DataFrame, table: Table) -> pl.DataFrame:
    """A row for each key, with each part under its name after a `+`: a key may be called like a metric."""
    parts = [part for part in table.parts if part.name != "_busy_ips" or "_busy_bit" in hits]
    # The hits as they are come first, and give every key its row.
    ways = dict.fromkeys([(None, ()), *((part.over, part.per) for part in parts)])
    plans = []
    for over, per in ways:
        rows = hits.lazy() if over is None or hits[over].all() else hits.lazy().filter(over)
        if per:
            rows = rows.group_by(*table.by, *per).agg(_rows=pl.len())
        measures = {f"+{part.name}": part.measure for part in parts if (part.over, part.per) == (over, per)}
        plans.append(_aggregate(rows, table.by, measures))
    whole, *others = (plan.collect() for plan in plans)
    for other in others:
        whole = whole.join(other, on=table.by or ("+",), how="left", nulls_equal=True)
    return whole.with_columns((pl.selectors.starts_with("+") & pl.selectors.integer()).cast(pl.Int64))


def _aggregate(rows: pl.LazyFrame, by: tuple[str, ...], measures: dict[str, pl.Expr]) -> pl.LazyFrame:
    """A table without keys has the constant key `+`, and its one row even if there are no hits."""
    if by:
        return rows.group_by(by).agg(**measures)
    listed = {name: one.implode() if name == "+_durations" else one for name, one in measures.items()}
    return rows.select(pl.lit(0, pl.Int64).alias("+"), **listed)


def _merge_all(tables: Mapping[str, Table], partials: Tables) -> Tables:
    def merged(name: str) -> pl.DataFrame:
        return _finish(_merge(partials[name], tables[name]), tables[name])

    return dict(zip(tables, side_by_side(merged, tables, sum(map(len, partials.values()))), strict=True))


def _parts_in(partials: pl.DataFrame, table: Table) -> dict[str, Part]:
    return {f"+{part.name}": part for part in table.parts if f"+{part.name}" in partials}


def _merge(partials: pl.DataFrame, table: Table) -> pl.DataFrame:
    merges = (
        pl.col(name).explode().drop_nulls() if part.merge == "concat" else getattr(pl.col(name), part.merge)()
        for name, part in _parts_in(partials, table).items()
    )
    return partials.lazy().group_by(table.by or "+").agg(merges).collect()


def _finish(partials: pl.DataFrame, table: Table) -> pl.DataFrame:
    parts = _parts_in(partials, table)
    merged = partials.select(
        (pl.col(name).fill_null(0) if partials.schema[name] == pl.Int64 else pl.col(name)).alias(part.name)
        for name, part in parts.items()
    )
    if "_ips" in merged and "_busy_ips" not in merged:
        merged = merged.with_columns(_busy_ips=0)
    figures = [
        (metric.finish(merged) if metric.finish else merged[name]).cast(metric.dtype).alias(name)
        for name, metric in ((name, METRICS[name]) for name in table.metrics)
    ]
    finished = pl.DataFrame([*(partials[name] for name in table.by), *figures])
    return plain(table.keep(finished) if table.keep else finished)
