"""The table of columns, and how they are derived."""

from collections.abc import Iterable
from functools import cache

import polars as pl

from logkin.columns import agent, bots, origin, parsed, places, request, time
from logkin.columns.column import Column, Rules

GROUPS = {
    "parsed": parsed.COLUMNS,
    "time": time.COLUMNS,
    "request": request.COLUMNS,
    "agent": (*agent.COLUMNS, *bots.COLUMNS),
    "origin": (*origin.COLUMNS, *places.COLUMNS),
}
COLUMNS = {column.name: column for group in GROUPS.values() for column in group}
PUBLIC = [name for name in COLUMNS if not name.startswith("_")]


def column(name: str) -> Column:
    """A name that is not in the table is a log format's own field."""
    return COLUMNS.get(name) or Column(name, pl.String)


def lineage(names: Iterable[str]) -> list[str]:
    """These columns and all that they need, each after its needs."""
    return list(dict.fromkeys(one for name in names for one in (*lineage(column(name).needs), name)))


def parsed_needs(names: Iterable[str]) -> list[str]:
    return [name for name in lineage(names) if not column(name).derive]


@cache
def _text_root(name: str) -> str | None:
    """The one parsed text column that this column is a function of, if there is one."""
    roots = parsed_needs([name])
    return roots[0] if len(roots) == 1 and column(roots[0]).dtype == pl.String and roots != [name] else None


def as_categorical(text: pl.Series) -> pl.Series:
    return text if isinstance(text.dtype, pl.Categorical) else text.cast(pl.Categorical(pl.Categories.random()))


def dictionary(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Distinct values, ending in a null, and each row's position among them."""
    text = as_categorical(text)
    codes = text.to_physical()
    count = len(codes) > codes.null_count() and int(codes.max()) + 1  # type: ignore[arg-type]
    values = pl.select(pl.int_range(int(count), dtype=pl.UInt32).cat.to(text.dtype).cast(pl.String).alias(text.name))
    return values.to_series().extend_constant(None, 1).rechunk(), codes.fill_null(len(values))


def derive(hits: pl.DataFrame, names: Iterable[str], rules: Rules) -> pl.DataFrame:
    """The hits with these columns added. Text comes as categoricals, all in one mapping.

    A column that is a function of one text column is worked out once for each distinct value of that column.
    """
    names = [name for name in dict.fromkeys(names) if name not in hits]
    if not names:
        return hits
    wanted, text = [*hits.columns, *names], pl.Categorical(pl.Categories.random())
    lookups: dict[str, tuple[pl.DataFrame, pl.Series]] = {}

    def compute(frame: pl.DataFrame, name: str) -> pl.DataFrame:
        entry = COLUMNS[name]
        assert entry.derive
        frame = frame.with_columns(entry.derive(frame, rules).alias(name))
        is_cast = not isinstance(frame.schema[name], pl.Categorical) and entry.dtype not in (pl.Struct, pl.Datetime)
        return frame.with_columns(pl.col(name).cast(entry.dtype)) if is_cast else frame

    def add(name: str) -> None:
        nonlocal hits
        if name in hits:
            return
        if root := _text_root(name):
            if root not in lookups:
                values, codes = dictionary(hits[root])
                lookups[root] = values.to_frame(), codes
            lookup, codes = lookups[root]
            for step in lineage([name]):
                lookup = lookup if step in lookup else compute(lookup, step)
            lookups[root] = lookup, codes
            found = lookup[name].cast(text) if lookup.schema[name] == pl.String else lookup[name]
            hits = hits.with_columns(found.gather(codes))
            return
        for need in COLUMNS[name].needs:
            add(need)
        needs = hits.select(COLUMNS[name].needs).with_columns(pl.selectors.categorical().cast(text))
        hits = hits.with_columns(compute(needs, name)[name])
        if hits.schema[name] == pl.String:
            hits = hits.with_columns(pl.col(name).cast(text))

    for name in names:
        add(name)
    return hits.select(wanted)


def plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Categoricals as strings, which tie no mapping to the frame."""
    return frame.with_columns(pl.selectors.categorical().cast(pl.String))
