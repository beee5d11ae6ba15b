"""The report's figures, all exact.

A first pass over the partitions ranks each panel's keys by one metric. A second measures every metric for the
chosen rows only, and for the rest as one row, "other". That keeps both the work and the file small.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from logkin.categories import per_value
from logkin.dashboard.panels import SUBSETS, Panel
from logkin.engines.dataset import Dataset, Tables
from logkin.metrics import METRICS
from logkin.metrics.tables import Table, collect, first_rows

HOSTS = 10
RELIABLE = 5  # requests, below which a route's percentiles say little
MANY_TIES = 2000  # for the last place of a day, above which it pays to take the days one by one
SLICE = ("day", "_host")  # what the page can be narrowed to


@dataclass(frozen=True)
class Plan:
    panels: Sequence[Panel]
    totals: tuple[str, ...]  # metrics that add up
    whole_totals: tuple[str, ...]  # those that do not
    top: int
    in_detail: bool  # also by day and host, with each day's top rows
    may_have_hosts: bool = False


@dataclass
class Figures:
    """In `detail`, `row` is a position in the panel's rows or null for "other", and `_host` one in `hosts`."""

    totals: pl.DataFrame
    days: pl.DataFrame
    hours: pl.DataFrame
    hosts: list[str]
    panels: Tables = field(default_factory=dict)  # the rows in order, with their figures for the whole period
    detail: Tables = field(default_factory=dict)  # figures that add up, by row, day and host
    by_host: Tables = field(default_factory=dict)  # figures that do not, by row and host; "" has the totals


def subset_columns(panels: Sequence[Panel]) -> list[str]:
    """The columns and marks that choose the panels' hits."""
    overs = (panel.over for panel in panels if panel.over)
    return [name for over in overs for name in (SUBSETS[over].meta.root_names() if over in SUBSETS else [over])]


def compute(partitions: Dataset[Tables], plan: Plan) -> Figures:
    hosts: list[str] = []
    if plan.in_detail and plan.may_have_hosts:
        busiest = Table(
            ("host",), ("requests",), keep=partial(first_rows, {"requests": True, "host": False}, HOSTS + 1)
        )
        found = collect(partitions, {"": busiest})[""]["host"]
        hosts = found.drop_nulls().head(HOSTS).to_list() if len(found) > 1 else []
    subsets = sorted({panel.over for panel in plan.panels if panel.over in SUBSETS})
    partitions = partitions.map(partial(_label, subsets, hosts))
    partitions = partitions.keep() if partitions.is_single else partitions
    split = SLICE[: 1 + bool(hosts)] if plan.in_detail else ()

    tables = {
        "+days": Table(split or ("day",), (*plan.totals, "first_seen", "last_seen")),
        "+hours": Table(("hour", *split[1:]), ("requests", "page_views", "errors", "bytes")),
        "+totals": Table((), plan.whole_totals),
        **({"+hosts": Table(("_host",), plan.whole_totals)} if hosts else {}),
    }
    for panel in plan.panels:
        is_sliced = METRICS[panel.metrics[0]].adds_up
        by = tuple(dict.fromkeys((*panel.by, *split * is_sliced)))
        ranking = panel.metrics[:1] if is_sliced else (panel.metrics[0], "requests")
        choose = partial(_choose, panel, plan.top, split * is_sliced)
        tables[panel.name] = Table(by, ranking, panel.over, keep=choose, together=panel.by)
    first = collect(partitions, tables)

    days = first["+days"].sort(pl.all())
    sums = days.select(pl.col(plan.totals).sum(), pl.col("first_seen").min(), pl.col("last_seen").max())
    figures = Figures(sums.hstack(first["+totals"]), days, first["+hours"].sort(pl.all()), hosts)
    if hosts:
        figures.by_host[""] = first["+hosts"].sort("_host")
    chosen = {panel: rows for panel in plan.panels if (rows := _rows(panel, first[panel.name], plan)) is not None}
    _measure_rows(partitions, chosen, split, figures)
    return figures


def _label(subsets: Sequence[str], hosts: Sequence[str], tables: Tables) -> Tables:
    hits = tables["hits"].with_columns(**{name: SUBSETS[name].fill_null(False) for name in subsets})
    if hosts:
        places = {host: place for place, host in enumerate(hosts)}
        place = partial(pl.Series.replace_strict, old=places, default=len(hosts), return_dtype=pl.Int8)
        hits = hits.with_columns(_host=per_value(hits["host"], place))
    return {"hits": hits}


def _order(panel: Panel) -> dict[str, bool]:
    return {panel.metrics[0]: True, **dict.fromkeys(panel.by, False)}


def _summed(table: pl.DataFrame, by: Sequence[str], metric: str) -> pl.DataFrame:
    return table.lazy().group_by(by).agg(pl.col(metric).sum()).collect()


def _best(panel: Panel, top: int, ranked: pl.DataFrame) -> pl.DataFrame:
    """The top rows of the whole period."""
    rank = panel.metrics[0]
    if not METRICS[rank].adds_up:
        reliable = ranked.with_columns(_reliable=pl.col("requests") >= RELIABLE)
        return first_rows({"_reliable": True, **_order(panel)}, top, reliable).drop("_reliable")
    if ranked.width == len(panel.by) + 1:
        return first_rows(_order(panel), top, ranked)
    slices = math.prod(ranked[name].n_unique() for name in SLICE if name in ranked)
    if len(ranked) > 4 * top * slices:
        # The largest figures alone show a total that the top must reach. Few keys have a figure that could lead there.
        largest = ranked.filter(pl.col(rank) >= ranked[rank].top_k(top * slices).min())
        if len(largest) < len(ranked) // 4:  # or ties would leave every key in the race
            floor = _summed(largest, panel.by, rank)[rank].top_k(top).min()
            possible = ranked.filter(pl.col(rank) * slices >= floor).select(panel.by)
            ranked = ranked.join(possible, on=panel.by, how="semi", nulls_equal=True)
    return first_rows(_order(panel), top, _summed(ranked, panel.by, rank))


def _choose(panel: Panel, top: int, split: tuple[str, ...], ranked: pl.DataFrame) -> pl.DataFrame:
    """The ranking's rows for the keys that are at the top of the whole period, of a day or of a host."""
    if not split:
        return _best(panel, top, ranked)
    rank = panel.metrics[0]
    keys = [_best(panel, top, ranked)]
    for name in split:
        by = list(dict.fromkeys([name, *panel.by]))
        sliced = _summed(ranked, by, rank) if split[1:] else ranked
        count = top // 10 if name == "day" else top // 4
        floors = sliced.group_by(name).agg(_floor=pl.col(rank).top_k(count).min())
        near = sliced.lazy().join(floors.lazy(), on=name).filter(pl.col(rank) >= pl.col("_floor")).collect()
        if len(near) > MANY_TIES * len(floors):
            near = pl.concat(first_rows(_order(panel), count, one) for one in near.partition_by(name))
        keys.append(first_rows(_order(panel), len(near), near).group_by(name).head(count))
    chosen = pl.concat(one.select(panel.by) for one in keys).unique().cast(dict(ranked.select(panel.by).schema))  # type: ignore[arg-type]
    return ranked.join(chosen, on=panel.by, how="semi", nulls_equal=True)


def _rows(panel: Panel, ranked: pl.DataFrame, plan: Plan) -> pl.DataFrame | None:
    """The chosen keys in order, or None for a panel with nothing to show."""
    rows = _best(panel, len(ranked) if plan.in_detail else plan.top, ranked)
    if not (rows[panel.metrics[0]] > 0).any() or (panel.skips_null and rows[panel.by[0]].is_null().all()):
        return None
    return rows.select(panel.by).with_row_index("row")


def _measure_rows(
    partitions: Dataset[Tables], chosen: dict[Panel, pl.DataFrame], split: tuple[str, ...], figures: Figures
) -> None:
    tables = {}
    for panel, rows in chosen.items():
        table = partial(Table, over=panel.over, rows=rows, only_rows=not split)
        adding = tuple(name for name in panel.metrics if METRICS[name].adds_up)
        others = tuple(name for name in panel.metrics if name not in adding)
        tables[f"{panel.name}+detail"] = table(("row", *split), adding)
        if others:
            tables[f"{panel.name}+whole"] = table(("row",), others)
            if figures.hosts:
                tables[f"{panel.name}+hosts"] = table(("row", "_host"), others)
    second = collect(partitions, tables) if tables else {}
    for panel, rows in chosen.items():
        detail = second[f"{panel.name}+detail"].sort("row", *split, nulls_last=True)
        merges = (getattr(pl.col(name), METRICS[name].parts[0].merge)() for name in panel.metrics if name in detail)
        whole = detail.group_by("row").agg(merges).join(rows, on="row", how="left")
        if f"{panel.name}+whole" in second:
            whole = whole.join(second[f"{panel.name}+whole"], on="row", nulls_equal=True)
        figures.panels[panel.name] = whole.sort("row", nulls_last=True).select("row", *panel.by, *panel.metrics)
        figures.detail[panel.name] = detail
        if f"{panel.name}+hosts" in second:
            figures.by_host[panel.name] = second[f"{panel.name}+hosts"].sort("row", "_host")
