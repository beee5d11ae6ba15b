"""Which column a name in a query stands for, through aliases, subqueries and WITH."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from logkin.columns.column import Column
from logkin.columns.sql import syntax
from logkin.columns.sql.syntax import Node

TableColumns: TypeAlias = Mapping[
    str, Column
]  # for each name, the column of the hits that it passes on, or one of these:
COMPUTED = Column("", pl.Unknown)
CONDITION = Column("", pl.Boolean)

TESTS = """IsNull IsNotNull IsTrue IsNotTrue IsFalse IsNotFalse IsDistinctFrom IsNotDistinctFrom
InList InSubquery Between Like ILike RLike Exists AnyOp AllOp""".split()
TEST_OPERATORS = """Eq NotEq Lt LtEq Gt GtEq Spaceship And Or Xor Not PGStartsWith
PGRegexMatch PGRegexIMatch PGRegexNotMatch PGRegexNotIMatch
PGLikeMatch PGILikeMatch PGNotLikeMatch PGNotILikeMatch""".split()
TEST_FUNCTIONS = "starts_with ends_with regexp_like array_contains bool_and bool_or every".split()
CHOOSING_FUNCTIONS = "min max first last any_value coalesce ifnull nullif greatest least lag lead".split()
AFTER_SELECT = ("having", "qualify")  # the clauses that see the SELECT list's aliases, as ORDER BY does


@dataclass(frozen=True)
class Scope:
    """The tables that an expression sees, by their names. The nearest comes first."""

    tables: tuple[tuple[str, TableColumns], ...] = ()

    def behind(self, *nearer: tuple[str, TableColumns]) -> "Scope":
        return Scope((*nearer, *self.tables))

    def column(self, expression: Node) -> Column:
        """What an expression gives."""
        expression = syntax.without_brackets(expression)
        if not (words := syntax.words(expression)):
            return CONDITION if self._is_condition(expression) else COMPUTED
        for table_name, table in self.tables:
            if words[-1] in table and words[:-1] in ([], [table_name]):
                return table[words[-1]]
        return COMPUTED

    def _is_condition(self, expression: Node) -> bool:
        ((kind, parts),) = expression.items()
        if kind in ("BinaryOp", "UnaryOp"):
            return parts["op"] in TEST_OPERATORS
        if kind == "Cast":
            return parts["data_type"] in ("Bool", "Boolean")
        if kind == "Value":
            return "Boolean" in parts["value"]
        if kind == "Case":
            return any(self.column(branch["result"]).dtype == pl.Boolean for branch in parts["conditions"])
        if syntax.function_name(expression) in CHOOSING_FUNCTIONS:
            return any(self.column(argument).dtype == pl.Boolean for argument in syntax.arguments(expression))
        return kind in TESTS or syntax.function_name(expression) in TEST_FUNCTIONS


Found: TypeAlias = list[tuple[Node, Scope]]


def expressions_in(query: Node, tables: Mapping[str, TableColumns]) -> Found:
    """The nodes of all the expressions in a query, each with its scope and after the nodes within it."""
    return _read_query(query, tables, Scope())[1][::-1]


def _read_query(query: Node, tables: Mapping[str, TableColumns], outer: Scope) -> tuple[TableColumns, Found]:
    """The columns that a query gives, and its nodes."""
    tables, found = dict(tables), Found()
    for entry in syntax.named_queries(query):
        table, within = _read_query(entry["query"], tables, outer)
        tables[entry["alias"]["name"]["value"]] = _renamed(table, entry["alias"])
        found += within
    table, within = _read_body(query["body"], query["order_by"], tables, outer)
    return table, found + within


def _read_body(
    body: Node, order: Node | None, tables: Mapping[str, TableColumns], outer: Scope
) -> tuple[TableColumns, Found]:
    if "Select" in body:
        return _read_select(body["Select"], order, tables, outer)
    if "Query" in body:
        table, found = _read_query(body["Query"], tables, outer)
    elif "SetOperation" in body:
        left, found = _read_body(body["SetOperation"]["left"], None, tables, outer)
        right, more = _read_body(body["SetOperation"]["right"], None, tables, outer)
        table = {name: column if right.get(name) is column else COMPUTED for name, column in left.items()}
        found += more
    else:
        table, found = {}, []
    return table, [*found, *_read_clause(order, tables, outer.behind(("", table)))]


def _read_select(
    select: Node, order: Node | None, tables: Mapping[str, TableColumns], outer: Scope
) -> tuple[TableColumns, Found]:
    sources, found = list[tuple[str, TableColumns]](), Found()
    for relation in syntax.relations(select["from"]):
        name, alias = syntax.table_name(relation), relation.get("alias")
        table = tables.get(name, {})
        if "subquery" in relation:
            table, within = _read_query(relation["subquery"], tables, outer.behind(*sources))
            found += within
        sources.append((alias["name"]["value"], _renamed(table, alias)) if alias else (name, table))
    scope = outer.behind(*sources)
    given = {name: column for item in select["projection"] for name, column in _given(item, sources, scope).items()}
    joins = [node["join_operator"] for node in syntax.nodes(select["from"], syntax.is_query) if "join_operator" in node]
    early = [clause for name, clause in select.items() if name not in ("from", *AFTER_SELECT)]
    late = [order, *(select[name] for name in AFTER_SELECT)]
    found += _read_clause([joins, early], tables, scope)
    found += _read_clause(late, tables, scope.behind(("", given)))
    return given, found


def _read_clause(clause: Any, tables: Mapping[str, TableColumns], scope: Scope) -> Iterator[tuple[Node, Scope]]:
    for node in syntax.nodes(clause, stop_at=syntax.is_query):
        if syntax.is_query(node):
            yield from _read_query(node, tables, scope)[1]
        else:
            yield node, scope


def _given(item: Node, sources: list[tuple[str, TableColumns]], scope: Scope) -> TableColumns:
    """The columns that one item of a SELECT list gives."""
    if "ExprWithAlias" in item:
        return {item["ExprWithAlias"]["alias"]["value"]: scope.column(syntax.expression_of(item))}
    if "UnnamedExpr" in item:
        words = syntax.words(syntax.without_brackets(item["UnnamedExpr"]))
        return {words[-1]: scope.column(item["UnnamedExpr"])} if words else {}
    if "QualifiedWildcard" in item:
        owner, options = item["QualifiedWildcard"]
        sources = [source for source in sources if source[0] == owner["ObjectName"][-1]["Identifier"]["value"]]
    else:
        options = item["Wildcard"]
    given = {name: column for _, table in reversed(sources) for name, column in table.items()}
    for node in syntax.nodes([options["opt_replace"], options["opt_rename"]], stop_at=syntax.is_query):
        if "column_name" in node:
            given[node["column_name"]["value"]] = scope.column(node["expr"])
        elif "ident" in node:
            given[node["alias"]["value"]] = given.get(node["ident"]["value"], COMPUTED)
    return given


def _renamed(table: TableColumns, alias: Node) -> TableColumns:
    """A table under an alias that may name its columns, as in `t(a, b)`."""
    names = [column["name"]["value"] for column in alias["columns"]]
    if len(names) == len(table):
        return dict(zip(names, table.values(), strict=True))
    return dict.fromkeys(names, COMPUTED) or table
