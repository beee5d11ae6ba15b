"""The table of columns, and how they are derived."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache

import polars as pl

from logkin.categories import as_categorical, new_categorical, recode, several_per_value
from logkin.columns import agent, bots, origin, parsed, places, request, time
from logkin.columns.column import Column, Rules
from logkin.threads import side_by_side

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


def own_column(field: str) -> str:
    """The column for a format's own field. One that is called like a column of ours gets a prefix."""
    return f"log_{field}" if field in COLUMNS or field.startswith("_") else field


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


def derive(hits: pl.DataFrame, names: Iterable[str], rules: Rules) -> pl.DataFrame:
    """The hits with these columns added. Text comes as categoricals.

    A column that is a function of one text column is worked out once for each distinct value of that column.
    """
    wanted = list(dict.fromkeys([*hits.columns, *names]))
    missing = _missing(wanted, hits.columns)
    by_root = defaultdict(list)
    for name in missing:
        by_root[_text_root(name)].append(name)
    by_row = by_root.pop(None, [])
    found = side_by_side(lambda root: _by_distinct(hits[root], by_root[root], rules), filter(None, by_root), len(hits))
    hits = hits.with_columns(one for columns in found for one in columns)
    for name in by_row:
        values = _compute(_in_one_mapping(hits.select(COLUMNS[name].needs)), name, rules)[name]
        hits = hits.with_columns(as_categorical(values) if values.dtype == pl.String else values)
    return hits.select(wanted)


def _missing(names: Iterable[str], present: Collection[str]) -> list[str]:
    """The columns that each row must get, each after its needs."""
    lacking = (name for name in names if name not in present)
    steps = ((*_missing(() if _text_root(name) else COLUMNS[name].needs, present), name) for name in lacking)
    return list(dict.fromkeys(name for step in steps for name in step))


def _by_distinct(root: pl.Series, names: list[str], rules: Rules) -> list[pl.Series]:
    def compute(values: pl.Series) -> list[pl.Series]:
        lookup = values.to_frame()
        for name in lineage(names):
            lookup = lookup if name in lookup else _compute(lookup, name, rules)
        return lookup.select(names).get_columns()

    return several_per_value(root, compute)


def _compute(frame: pl.DataFrame, name: str, rules: Rules) -> pl.DataFrame:
    entry = COLUMNS[name]
    assert entry.derive
    frame = frame.with_columns(entry.derive(frame, rules).alias(name))
    is_cast = not isinstance(frame.schema[name], pl.Categorical) and entry.dtype not in (pl.Struct, pl.Datetime)
    return frame.with_columns(pl.col(name).cast(entry.dtype)) if is_cast else frame


def _in_one_mapping(frame: pl.DataFrame) -> pl.DataFrame:
    """So that categoricals can be compared and mixed."""
    texts, shared = frame.select(pl.selectors.categorical()), new_categorical()
    if texts.width < 2:
        return frame
    return frame.with_columns(recode(text, shared) for text in texts)
