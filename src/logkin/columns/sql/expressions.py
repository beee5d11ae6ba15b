"""Single expressions that Polars would answer wrongly or uselessly. Each is refused or mended."""

from typing import Any

import polars as pl

from logkin.addresses.networks import networks, networks_pattern, normalise
from logkin.base.errors import UsageError, check_names
from logkin.columns.column import ADDRESS_COLUMNS
from logkin.columns.sql import syntax
from logkin.columns.sql.scopes import Scope
from logkin.columns.sql.syntax import Node

COMPARISONS = ("Eq", "NotEq", "Lt", "LtEq", "Gt", "GtEq")


def mend(node: Node, scope: Scope) -> None:
    operator, sides = _operator_and_sides(node)
    if operator in (*COMPARISONS, "Between", "In", "NotIn"):
        _refuse_time_beside_number(sides, scope)
    if operator in ("Eq", "NotEq") and syntax.literal_text(sides[0]) is not None:
        sides.reverse()
    if operator in ("Eq", "NotEq", "In", "NotIn"):
        _mend_equality(node, sides[0], sides[1:], scope, is_negated=operator.startswith("Not"))
    # Polars adds up conditions as unsigned 32-bit integers, so a difference of such sums would wrap around.
    elif operator == "Plus":
        _make_signed([side for side in sides if scope.column(side).dtype == pl.Boolean])
    elif syntax.function_name(node) == "sum":
        _make_signed(syntax.arguments(node))
    elif syntax.function_name(node) == "array_sum":
        _make_signed([node])


def _operator_and_sides(node: Node) -> tuple[Any, list[Node]]:
    if parts := node.get("BinaryOp"):
        return parts["op"], [parts["left"], parts["right"]]
    if parts := node.get("InList"):
        return "NotIn" if parts["negated"] else "In", [parts["expr"], *parts["list"]]
    if parts := node.get("Between"):
        return "Between", [parts["expr"], parts["low"], parts["high"]]
    return None, []


def _refuse_time_beside_number(sides: list[Node], scope: Scope) -> None:
    """Polars would take `day > 2026-03-10` for a subtraction, and answer."""
    for column in map(scope.column, sides if any(map(_is_number, sides)) else ()):
        if column.dtype.is_temporal():
            other = " For the hour of any day, use hour_of_day." if column.name == "hour" else ""
            raise UsageError(
                f"{column.name} is a time, and is compared with a number. "
                f"Put a time in single quotes, as in {column.name} >= '2026-03-10'.{other}"
            )


def _is_number(node: Node) -> bool:
    """Whether an expression is a number, or arithmetic on numbers alone."""
    node = syntax.without_brackets(node)
    while "BinaryOp" in node and _is_number(node["BinaryOp"]["right"]):
        node = syntax.without_brackets(node["BinaryOp"]["left"])
    return "Value" in node and "Number" in node["Value"]["value"]


def _mend_equality(node: Node, subject: Node, others: list[Node], scope: Scope, *, is_negated: bool) -> None:
    """Refuse a value outside a closed set, and let addresses match in any spelling and by range."""
    column = scope.column(subject)
    texts = [text for text in map(syntax.literal_text, others) if text is not None]
    if column.values:
        check_names(column.name, texts, column.values)
    elif column.name in ADDRESS_COLUMNS and texts:
        test = _is_among(syntax.expression_text(subject), others)
        syntax.replace(node, syntax.expression(f"(NOT ({test}))" if is_negated else f"({test})"))


def _is_among(address: str, others: list[Node]) -> str:
    """SQL for whether an address is one of the others, or in one that is a range."""
    ranges, spellings, singles = [], [], []
    for other in others:
        if (text := syntax.literal_text(other)) is None:
            singles.append(syntax.expression_text(other))
        elif "/" in text:
            ranges.append(text)
        else:
            spellings.append(text)
    singles += map(syntax.quoted, normalise(pl.Series(spellings, dtype=pl.String)))
    tests = [f"{address} IN ({', '.join(singles)})"] if singles else []
    if ranges:
        tests.append(f"{address} ~ {syntax.quoted(networks_pattern(networks(ranges)))}")
    return " OR ".join(tests)


def _make_signed(terms: list[Node]) -> None:
    for term in terms:
        # Unlike a cast, this leaves fractions and spans of time as they are.
        widened = {"left": {"Nested": dict(term)}, "op": "Multiply", "right": syntax.expression("CAST(1 AS BIGINT)")}
        syntax.replace(term, {"Nested": {"BinaryOp": widened}})
