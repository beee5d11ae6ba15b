"""SQL as a tree, from the parser that Polars itself uses.

Nodes are dictionaries, laid out as in https://docs.rs/sqlparser/0.61.0/sqlparser/ast/. An expression has one key,
which is its kind.
"""

import marshal
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, cast

import sqloxide

from logkin.base.errors import UsageError

Node: TypeAlias = dict[str, Any]

TEXT_OR_OPERATOR = r"(?i)'[^']*'|\b(or|and)\b"
MOST_OPERATORS = 5_000  # the parser recurses for each, and a full stack would end the process


def count_operators(text: str) -> int:
    """The ORs and ANDs."""
    return sum(map(bool, re.findall(TEXT_OR_OPERATOR, text)))


def parse(text: str, what: str = "the query") -> Node:
    """The tree of one statement."""
    if count_operators(text) > MOST_OPERATORS:
        raise UsageError(f"{what} has over {MOST_OPERATORS:,} ORs and ANDs. List the values with IN (...).")
    try:
        statement, *others = sqloxide.parse_sql(text, "generic")
    except ValueError as error:
        cause = re.sub(r" at Line: .*", "", str(error).splitlines()[-1].strip())  # which counts in our own text
        example = "status_class = '4xx'" if re.search(r"\b[1-5]xx\b", text) else "path = '/a'"
        raise UsageError(f"cannot run {what}: {cause}. Text goes in single quotes, as in {example}.") from None
    if others:
        raise UsageError(f"cannot run {what}: it has more than one statement. Run them one at a time.")
    return cast(Node, statement)


def text_of(tree: Node) -> str:
    """A statement as SQL again."""
    # The printer leaves some quotes undoubled, and would join two minus signs into the start of a comment.
    try:
        printable = marshal.loads(marshal.dumps(tree))  # a copy, far sooner than deepcopy's
    except ValueError:
        raise UsageError(
            "the SQL has an expression that is about 1,000 steps deep. Put brackets around its parts."
        ) from None
    for node in list(nodes(printable)):
        if "SingleQuotedString" in node:
            replace(node, {"Placeholder": quoted(node["SingleQuotedString"])})
        elif "UnaryOp" in node and "UnaryOp" in node["UnaryOp"]["expr"]:
            node["UnaryOp"]["expr"] = {"Nested": node["UnaryOp"]["expr"]}
    return str(sqloxide.restore_ast([printable])[0])


def expression(text: str) -> Node:
    return expression_of(parse(f"SELECT {text}")["Query"]["body"]["Select"]["projection"][0])


def expression_text(node: Node) -> str:
    statement = parse("SELECT 1")
    statement["Query"]["body"]["Select"]["projection"] = [{"UnnamedExpr": node}]
    return text_of(statement).removeprefix("SELECT ")


def expression_of(item: Node) -> Node:
    """The expression of an item in a SELECT list, without its alias."""
    return cast(Node, item["ExprWithAlias"]["expr"] if "ExprWithAlias" in item else item.get("UnnamedExpr", item))


def replace(node: Node, new: Node) -> None:
    node.clear()
    node.update(new)


def nodes(tree: Any, stop_at: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Every node of a tree, each before those within it. It does not look inside those that it must stop at."""
    waiting = [tree]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            yield part
            if not (stop_at and stop_at(part)):
                waiting.extend(part.values())
        elif isinstance(part, list | tuple):
            waiting.extend(part)


def is_query(node: Node) -> bool:
    return "limit_clause" in node


def subqueries(tree: Any) -> list[Node]:
    """The outermost queries in a part of a query."""
    return [node for node in nodes(tree, stop_at=is_query) if is_query(node)]


def relations(sources: list[Node]) -> list[Node]:
    """The tables and subqueries that a FROM joins."""
    found = list[Node]()
    for source in sources:
        for part in (source, *source["joins"]):
            ((kind, relation),) = part["relation"].items()
            found += relations([relation["table_with_joins"]]) if kind == "NestedJoin" else [relation]
    return found


def named_queries(query: Node) -> list[Node]:
    """The entries of a query's WITH."""
    return cast(list[Node], query["with"]["cte_tables"]) if query["with"] else []


def table_name(relation: Node) -> str:
    """The name of a table in FROM. Empty for a subquery."""
    return str(relation["name"][-1]["Identifier"]["value"]) if "name" in relation else ""


def function_name(node: Node) -> str:
    """The name of the function that a node calls, in lower case. Empty if it is no call."""
    return str(node["Function"]["name"][-1]["Identifier"]["value"]).lower() if "Function" in node else ""


def arguments(call: Node) -> list[Node]:
    """The expressions that a function is called with."""
    given = call["Function"]["args"]
    listed = given["List"]["args"] if "List" in given else []
    return [one["Unnamed"]["Expr"] for one in listed if "Expr" in one.get("Unnamed", ())]


def words(expression: Node) -> list[str]:
    """The parts of a name, as in `hits.ip`. Other expressions have none."""
    if "Identifier" in expression:
        return [expression["Identifier"]["value"]]
    return [word["value"] for word in expression.get("CompoundIdentifier", ())]


def without_brackets(node: Node) -> Node:
    while "Nested" in node:
        node = node["Nested"]
    return node


def literal_text(node: Node) -> str | None:
    """The text of an expression that is text in single quotes."""
    value = without_brackets(node).get("Value", {}).get("value")
    return value.get("SingleQuotedString") if isinstance(value, dict) else None


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
