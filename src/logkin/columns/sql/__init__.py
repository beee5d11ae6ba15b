"""What logkin changes in a query before Polars runs it, so that it means what its author meant."""

from collections.abc import Collection, Mapping

import polars as pl

from logkin.base.errors import UsageError
from logkin.columns import PUBLIC, column
from logkin.columns.sql import syntax
from logkin.columns.sql.chains import LONG, balance, long_chains
from logkin.columns.sql.expressions import mend
from logkin.columns.sql.row_order import EmptyTables, fix_order
from logkin.columns.sql.scopes import COMPUTED, CONDITION, Scope, TableColumns, expressions_in

# Polars takes these for functions of one row if they have no OVER.
ACROSS_ROWS = ("row_number", "last_value", "unnest")
SEVERAL_GROUPINGS = ("Rollup", "Cube", "GroupingSets")
ONE_AT_A_TIME = "looks at one row at a time. For subqueries and totals, use `logkin sql`."


def with_shallow_chains(text: str) -> str:
    """A query as it is, unless it has long chains of OR or AND. They would take Polars long even to check."""
    if syntax.count_operators(text) < LONG:
        return text
    statement = syntax.parse(text, "the query")
    if "Query" in statement:
        _balance_chains(statement["Query"], {"hits": _hit_columns(PUBLIC)})
    return syntax.text_of(statement)


def rewritten_query(text: str, tables: EmptyTables) -> str:
    """A query over `hits` and the other tables, which Polars has already accepted."""
    statement = syntax.parse(text, "the query")
    if "Query" not in statement:
        return text
    _mend_expressions(statement["Query"], _columns_of(tables))
    fix_order(statement["Query"], tables)
    return syntax.text_of(statement)


def hit_columns_in(text: str, tables: EmptyTables) -> list[str]:
    """The columns of `hits` that a query names, directly or through an alias."""
    statement = syntax.parse(text)
    found = expressions_in(statement["Query"], _columns_of(tables)) if "Query" in statement else []
    return list(filter(None, (scope.column(node).name for node, scope in found if syntax.words(node))))


def reads_twice(text: str) -> bool:
    """Whether a query passes over a table more than once: it names one twice, or groups it in several ways."""
    nodes = list(syntax.nodes(syntax.parse(text)))
    tables = [syntax.table_name(node["Table"]) for node in nodes if "Table" in node]
    return len(set(tables)) < len(tables) or any(name in node for node in nodes for name in SEVERAL_GROUPINGS)


def has_wildcard(text: str) -> bool:
    """Whether a query uses columns that it does not name. COUNT(*) does not."""
    return any(
        "Wildcard" in node or "QualifiedWildcard" in node or syntax.function_name(node) == "columns"
        for node in syntax.nodes(syntax.parse(text))
    )


def rewritten_condition(text: str, names: Collection[str], option: str) -> str:
    """A condition on these columns. Subqueries and windows are refused."""
    query = syntax.parse(f"SELECT ({text}\n) FROM hits", option)["Query"]
    for node in syntax.nodes(query["body"]):
        is_window = "Function" in node and node["Function"]["over"]
        if is_window or syntax.is_query(node) or "SetOperation" in node or syntax.function_name(node) in ACROSS_ROWS:
            raise UsageError(f"{option} {ONE_AT_A_TIME}")
    _mend_expressions(query, {"hits": _hit_columns(names)})
    return syntax.expression_text(syntax.expression_of(query["body"]["Select"]["projection"][0]))


def _columns_of(tables: EmptyTables) -> dict[str, TableColumns]:
    others = {name: _plain_columns(table.schema) for name, table in tables.items()}
    return {**others, "hits": _hit_columns(tables["hits"].columns)}


def _hit_columns(names: Collection[str]) -> TableColumns:
    return {name: column(name) for name in names}


def _plain_columns(schema: pl.Schema) -> TableColumns:
    """The columns of a caller's table. They have no closed sets and hold no addresses, whatever they are called."""
    return {name: CONDITION if dtype == pl.Boolean else COMPUTED for name, dtype in schema.items()}


def _balance_chains(query: syntax.Node, tables: Mapping[str, TableColumns]) -> None:
    if chains := long_chains(query):
        scopes = {id(node): scope for node, scope in expressions_in(query, tables)}
        for chain in reversed(chains):
            balance(chain, scopes.get(id(chain), Scope()))


def _mend_expressions(query: syntax.Node, tables: Mapping[str, TableColumns]) -> None:
    _balance_chains(query, tables)
    for expression, scope in expressions_in(query, tables):
        mend(expression, scope)
