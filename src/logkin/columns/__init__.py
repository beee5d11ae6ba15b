"""The table of columns, and how they are derived."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from datetime import date
from functools import partial

import polars as pl

from logkin.base.text import with_own_text
from logkin.base.threads import side_by_side
from logkin.columns import (
    agent,
    bots,
    crawlers,
    kinds,
    origin,
    parameters,
    parsed,
    places,
    releases,
    request,
    robots,
    signs,
    time,
    visit,
)
from logkin.columns.column import BEFORE_MASKS, SITE, Column, Rules
from logkin.hits import Coded, Hits
from logkin.hits.groups import per_value
from logkin.parsing.missing_fields import FLAGS
from logkin.times.zones import Zone

GROUPS = {
    "parsed": parsed.COLUMNS,
    "time": time.COLUMNS,
    "request": (*request.COLUMNS, *kinds.COLUMNS),
    "agent": (*agent.COLUMNS, *bots.COLUMNS, *crawlers.COLUMNS, *robots.COLUMNS, *releases.COLUMNS, *signs.COLUMNS),
    "origin": (*origin.COLUMNS, *parameters.COLUMNS, *places.COLUMNS),
    "visit": visit.COLUMNS,
}
COLUMNS = {column.name: column for group in GROUPS.values() for column in group}
PUBLIC = [name for name in COLUMNS if not name.startswith("_")]
# The columns that do without some of what they are made from.
RESTS_ON = {
    **dict.fromkeys(["source", "search_terms"], ()),
    **dict.fromkeys(["kind", "is_page_view"], ("url",)),
    **dict.fromkeys(["is_bot", "bot_reason", "bot", "bot_kind"], ("user_agent",)),
    "is_verified": ("user_agent", "ip"),
    "is_disallowed": ("user_agent", "url"),
    **{column.name: ("url", "ip") for column in visit.COLUMNS},
    "goal": (),
    "channel": ("referrer",),
    "entry_channel": ("url", "ip", "referrer"),
}
SELDOM_VARYING = (*FLAGS, *BEFORE_MASKS, SITE)
MOST_REMEMBERED, REMEMBERED_SIZE = 50_000, 10_000_000  # values of a column, and their bytes
RULE_WORK = 200  # rows that a kernel gets through while a rule does one. Compiling its patterns makes much of that


def column(name: str) -> Column:
    """A name that is not in the table is a log format's own field."""
    return COLUMNS.get(name) or Column(name, pl.String)


def own_column(field: str) -> str:
    """The column for a format's own field. A prefix keeps it apart from our columns, and from Polars' patterns."""
    is_pattern = field == "*" or (field.startswith("^") and field.endswith("$"))
    return f"log_{field}" if field in COLUMNS or field.startswith("_") or is_pattern else field


def lineage(names: Iterable[str], given: Collection[str] = ()) -> list[str]:
    """The named columns and all that they need, each after its needs. The `given` ones need nothing."""
    found: dict[str, None] = {}
    _add_lineage(names, given, found)
    return list(found)


def _add_lineage(names: Iterable[str], given: Collection[str], found: dict[str, None]) -> None:
    """Add the columns to `found`. As a recursive inner function, it would keep `given`, and so a table, alive."""
    for name in names:
        if name not in found:
            _add_lineage(() if name in given else column(name).needs, given, found)
            found[name] = None


def made_by(step: str, names: Iterable[str], given: Collection[str] = ()) -> list[str]:
    """The columns that a step has to make, among the named ones and all that they need."""
    return [name for name in lineage(names, given) if column(name).step == step and name not in given]


def parsed_needs(names: Iterable[str], given: Collection[str] = ()) -> list[str]:
    """The columns that these are made from. The `given` ones count as parsed."""
    return [name for name in lineage(names, given) if name in given or column(name).is_parsed]


def rests_on(name: str) -> list[str]:
    """The parsed columns without which a column says nothing."""
    return list(RESTS_ON[name]) if name in RESTS_ON else parsed_needs([name])


def _root(name: str, hits: Hits) -> str | None:
    """The one column of the hits that this column is a function of, if there is one and it has a dictionary.

    A flag or a site that is the same for all hits does not count.
    """
    roots = [one for one in lineage([name], hits.columns) if one in hits and not _is_fixed(one, hits)]
    return roots[0] if len(roots) == 1 and hits[roots[0]].codes is not None else None


def _is_fixed(name: str, hits: Hits) -> bool:
    return name in SELDOM_VARYING and hits[name].is_constant


def derive(hits: Hits, names: Iterable[str], rules: Rules) -> Hits:
    """The hits with these columns added. Each is worked out once for each distinct value of what it needs."""
    wanted = list(dict.fromkeys([*hits.columns, *names]))
    if SITE not in hits:  # the first site is that of all hits, until a step says otherwise
        hits = hits.with_columns({SITE: Coded.constant(pl.Series([0], dtype=pl.UInt16), len(hits))})
    by_root, others = defaultdict[str, list[str]](list), list[str]()
    for name in _missing(wanted, hits):
        (by_root[root] if (root := _root(name, hits)) else others).append(name)

    def from_root(root: str) -> dict[str, Coded]:
        names = by_root[root]
        steps = lineage(names, [root])
        sources = hits.select([root, *(name for name in steps if name in SELDOM_VARYING)])
        rule, values = partial(_compute, steps, names, rules), hits[root].values
        is_small_text = values.dtype == pl.String and _is_small(values)
        return per_value(
            sources, partial(_remembered, rule, (*sources.columns, *names), rules) if is_small_text else rule
        )

    for found in side_by_side(from_root, by_root, len(hits) * RULE_WORK):
        hits = hits.with_columns(found)
    for name in others:
        found = per_value(hits.select(COLUMNS[name].needs), partial(_compute, [name], [name], rules))
        hits = hits.with_columns({name: found[name].distinct() if name == time.MINUTE_NUMBER else found[name]})
    return hits.select(wanted)


def days_of(hits: Hits, zone: Zone) -> list[date]:
    return (
        derive(hits.select(["time"]), ["day"], Rules(zone)).select(["day"]).trimmed()["day"].values.unique().to_list()
    )


def _remembered(
    rule: Callable[[pl.DataFrame], pl.DataFrame], key: Hashable, rules: Rules, values: pl.DataFrame
) -> pl.DataFrame:
    """`rule(values)`, run only on rows that it has not seen. Agents and referring sites come back in every batch."""
    known = rules.results.get(key)
    if known is None:
        results = rule(values)
        if _is_small(known := values.hstack(results)):
            rules.results[key] = with_own_text(known)
        return results
    new = values.join(known, on=values.columns, how="anti", nulls_equal=True)
    known = (pl.concat([known, with_own_text(new.hstack(rule(new)))]) if len(new) else known).unique(values.columns)
    if _is_small(known):
        rules.results[key] = known
    return values.join(known, on=values.columns, how="left", nulls_equal=True, maintain_order="left").drop(
        values.columns
    )


def _is_small(values: pl.Series | pl.DataFrame) -> bool:
    return len(values) <= MOST_REMEMBERED and values.estimated_size() <= REMEMBERED_SIZE


def _missing(names: Iterable[str], hits: Hits) -> list[str]:
    """The columns that the hits must get, each after its needs. Steps on the way from a root are not among them."""
    steps = []
    for name in names:
        if name not in hits:
            steps += [*_missing(() if _root(name, hits) else COLUMNS[name].needs, hits), name]
    return list(dict.fromkeys(steps))


def _compute(steps: Iterable[str], names: list[str], rules: Rules, values: pl.DataFrame) -> pl.DataFrame:
    for name in steps:
        entry = COLUMNS[name]
        if name not in values and entry.derive:
            values = values.with_columns(entry.derive(values, rules).alias(name))
            if entry.dtype not in (pl.Struct, pl.Datetime):
                values = values.with_columns(pl.col(name).cast(entry.dtype))
    return values.select(names)
