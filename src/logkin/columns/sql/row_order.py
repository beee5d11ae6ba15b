"""One order for a query's rows. Polars gives groups, joined rows and ties in another order in each run."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import polars as pl

from logkin.columns.sql import syntax
from logkin.columns.sql.syntax import Node

EmptyTables: TypeAlias = Mapping[str, pl.DataFrame]  # by name, without rows


def fix_order(query: Node, tables: EmptyTables) -> None:
    """Sort by their columns the ties of each ORDER BY, and rows of no order before a LIMIT or at the end."""
    _fix(query, (), tables, is_result=True)


def _fix(query: Node, named: Sequence[Node], tables: EmptyTables, *, is_result: bool = False) -> None:
    """`named` holds the entries of the WITH clauses around the query."""
    seen = list(named)
    for entry in syntax.named_queries(query):
        _fix(entry["query"], seen, tables)
        seen.append(entry)
    for subquery in syntax.subqueries([query["body"], query["order_by"]]):
        _fix(subquery, seen, tables)
    body = query["body"]
    if query["order_by"]:
        _break_ties(query, _width(body, seen, tables) or _listed_width(body))
    elif _has_no_order(query, named):
        is_cut = query["limit_clause"] or query["fetch"]
        if is_result or (is_cut and _width(body, seen, tables)):  # Polars cannot sort a correlated subquery's groups
            _sort(query)


def _sort(query: Node) -> None:
    outer = syntax.parse("SELECT * FROM (SELECT 1) AS unsorted ORDER BY ALL")["Query"]
    query["order_by"] = outer["order_by"]
    distinct = query["body"].get("Select", {}).get("distinct")
    if distinct and "On" in distinct:  # an ORDER BY beside DISTINCT ON would change which rows it keeps
        syntax.subqueries(outer["body"])[0]["body"] = query["body"]
        query["body"] = outer["body"]


def _break_ties(query: Node, width: int) -> None:
    keys = query["order_by"]["kind"]["Expressions"]
    if syntax.expression_text(keys[0]["expr"]).upper() != "ALL":
        positions = ", ".join(str(number + 1) for number in range(width))
        keys += syntax.parse(f"SELECT 1 ORDER BY {positions}")["Query"]["order_by"]["kind"]["Expressions"]


def _width(body: Node, named: Sequence[Node], tables: EmptyTables) -> int | None:
    """How many columns a query gives: only Polars knows what each `*` stands for. None for a correlated subquery."""
    alone = syntax.parse("WITH a AS (SELECT 1) SELECT 1")["Query"]
    alone["body"] = body
    alone["with"] = {**alone["with"], "cte_tables": list(named)} if named else None
    try:
        return len(pl.SQLContext(tables).execute(syntax.text_of({"Query": alone})).collect_schema())
    except pl.exceptions.PolarsError:
        return None


def _listed_width(body: Node) -> int:
    return next((len(node["projection"]) for node in syntax.nodes(body) if "projection" in node), 1)


def _has_no_order(query: Node, named: Sequence[Node]) -> bool:
    """Whether its rows come neither from an ORDER BY nor in the order of the log."""
    body, named = query["body"], [*named, *syntax.named_queries(query)]
    if query["order_by"]:
        return False
    if "Query" in body:
        return _has_no_order(body["Query"], named)
    if "Select" not in body:
        return "SetOperation" in body
    select = body["Select"]
    relations = syntax.relations(select["from"])
    is_grouped = "All" in select["group_by"] or any(select["group_by"]["Expressions"])
    is_distinct = select["distinct"] not in (None, "All")
    is_joined = len(relations) > 1 or syntax.subqueries([select["selection"], select["projection"]])
    if is_grouped or is_distinct or is_joined:
        return True
    return any(_source_has_no_order(relation, named) for relation in relations)


def _source_has_no_order(relation: Node, named: Sequence[Node]) -> bool:
    if "subquery" in relation:
        return _has_no_order(relation["subquery"], named)
    for place, entry in reversed(list(enumerate(named))):
        if entry["alias"]["name"]["value"] == syntax.table_name(relation):
            return _has_no_order(entry["query"], named[:place])
    return False
