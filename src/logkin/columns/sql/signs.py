"""Polars adds up conditions as unsigned 32-bit integers, so a difference of such sums wraps around below zero."""

import polars as pl

from logkin.columns.sql import syntax
from logkin.columns.sql.scopes import Scope
from logkin.columns.sql.syntax import Node


def make_signed(node: Node, scope: Scope) -> None:
    """Let a SUM, or a `+` of conditions, work in signed 64-bit integers."""
    if syntax.function_name(node) == "sum":
        terms = syntax.arguments(node)
    elif syntax.function_name(node) == "array_sum":
        terms = [node]
    elif "BinaryOp" in node and node["BinaryOp"]["op"] == "Plus":
        sides = node["BinaryOp"]["left"], node["BinaryOp"]["right"]
        terms = [side for side in sides if scope.column(side).dtype == pl.Boolean]
    else:
        return
    for term in terms:
        # Unlike a cast, this leaves fractions and spans of time as they are.
        widened = {"left": {"Nested": dict(term)}, "op": "Multiply", "right": syntax.expression("CAST(1 AS BIGINT)")}
        syntax.replace(term, {"Nested": {"BinaryOp": widened}})
