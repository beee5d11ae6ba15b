"""A time that is compared with a number. Polars would take `day > 2026-03-10` for a subtraction, and answer."""

from logkin.base.errors import UsageError
from logkin.columns.sql import syntax
from logkin.columns.sql.scopes import Scope
from logkin.columns.sql.syntax import Node

COMPARISONS = ("Eq", "NotEq", "Lt", "LtEq", "Gt", "GtEq")


def check_literals(node: Node, scope: Scope) -> None:
    sides = _compared(node)
    if not any(map(_is_number, sides)):
        return
    for column in map(scope.column, sides):
        if column.dtype.is_temporal():
            other = " For the hour of any day, use hour_of_day." if column.name == "hour" else ""
            raise UsageError(
                f"{column.name} is a time, and is compared with a number. "
                f"Put a time in single quotes, as in {column.name} >= '2026-03-10'.{other}"
            )


def _compared(node: Node) -> list[Node]:
    if "BinaryOp" in node and node["BinaryOp"]["op"] in COMPARISONS:
        return [node["BinaryOp"]["left"], node["BinaryOp"]["right"]]
    if "Between" in node:
        return [node["Between"][part] for part in ("expr", "low", "high")]
    return [node["InList"]["expr"], *node["InList"]["list"]] if "InList" in node else []


def _is_number(node: Node) -> bool:
    """Whether an expression is a number, or arithmetic on numbers alone."""
    node = syntax.without_brackets(node)
    while "BinaryOp" in node and _is_number(node["BinaryOp"]["right"]):
        node = syntax.without_brackets(node["BinaryOp"]["left"])
    return "Value" in node and "Number" in node["Value"]["value"]
