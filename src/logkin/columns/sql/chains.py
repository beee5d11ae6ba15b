"""Long chains of OR and AND, as programs write them. Polars takes time with the square of a tree's depth."""

from collections import defaultdict
from typing import Any

import polars as pl

from logkin.columns.sql import syntax
from logkin.columns.sql.scopes import Scope
from logkin.columns.sql.syntax import Node

LONG = 16  # terms


def _operator(node: Node) -> str | None:
    operator = node["BinaryOp"]["op"] if "BinaryOp" in node else None
    return operator if operator in ("Or", "And") else None


def _terms(chain: Node) -> list[Node]:
    terms, waiting = [], [chain]
    while waiting:
        node = waiting.pop()
        inner = syntax.without_brackets(node)
        if _operator(inner) == _operator(chain):
            waiting += [inner["BinaryOp"]["right"], inner["BinaryOp"]["left"]]
        else:
            terms.append(node)
    return terms


def _balanced(terms: list[Node], operator: str) -> Node:
    if len(terms) == 1:
        return dict(terms[0])
    half = len(terms) // 2
    left, right = _balanced(terms[:half], operator), _balanced(terms[half:], operator)
    return {"Nested": {"BinaryOp": {"left": left, "op": operator, "right": right}}}


def long_chains(tree: Any) -> list[Node]:
    """Each before those within its terms."""
    found, waiting = [], [tree]
    while waiting:
        for chain in filter(_operator, list(syntax.nodes(waiting.pop(), stop_at=lambda node: bool(_operator(node))))):
            terms = _terms(chain)
            found += [chain] if len(terms) >= LONG else []
            waiting.append(terms)
    return found


def balance(chain: Node, scope: Scope) -> None:
    """Make it shallow, with one test for the values that a column is compared with, and one for its patterns."""
    operator = chain["BinaryOp"]["op"]
    is_negated = operator == "And"  # `a <> 1 AND a <> 2` is `a NOT IN (1, 2)`, as `a = 1 OR a = 2` is `a IN (1, 2)`
    terms = defaultdict[tuple[str, object], list[Node]](list)  # by how they can be joined, and by their column
    for place, term in enumerate(map(syntax.without_brackets, _terms(chain))):
        ((kind, parts),) = term.items()
        if kind == "BinaryOp" and parts["op"] == ("NotEq" if is_negated else "Eq") and _is_listable(parts, scope):
            terms["values", _name(parts["left"])].append(parts)
        elif kind == "Like" and parts["negated"] == is_negated and _is_plain_like(parts, scope):
            terms["patterns", _name(parts["expr"])].append(parts)
        else:
            terms["alone", place].append(term)

    def joined(how: str, some: list[Node]) -> Node:
        if how == "values":
            return {"InList": {"expr": some[0]["left"], "list": [one["right"] for one in some], "negated": is_negated}}
        if how == "patterns":
            pattern = "(?s)" + "|".join(_like_as_pattern(syntax.literal_text(one["pattern"]) or "") for one in some)
            sign = "PGRegexNotMatch" if is_negated else "PGRegexMatch"
            return {
                "BinaryOp": {"left": some[0]["expr"], "op": sign, "right": syntax.expression(syntax.quoted(pattern))}
            }
        return some[0]

    syntax.replace(chain, _balanced([{"Nested": joined(how, some)} for (how, _), some in terms.items()], operator))


def _name(column: Node) -> tuple[str, ...]:
    return tuple(syntax.words(syntax.without_brackets(column)))


def _is_plain_like(like: Node, scope: Scope) -> bool:
    has_pattern = bool(syntax.literal_text(like["pattern"])) and not (like["escape_char"] or like["any"])
    return has_pattern and scope.column(like["expr"]).dtype == pl.String


def _like_as_pattern(like: str) -> str:
    inner = pl.escape_regex(like.strip("%")).replace("%", ".*").replace("_", ".")
    return ("" if like.startswith("%") else "^") + inner + ("" if like.endswith("%") else "$")


def _is_listable(comparison: Node, scope: Scope) -> bool:
    """Whether a comparison can join an IN list: no type has to be converted, which `=` and `IN` do differently."""
    name, value = comparison["left"], comparison["right"]
    dtype, literal = scope.column(name).dtype, value.get("Value", {}).get("value")
    if dtype.is_integer():
        return isinstance(literal, dict) and "Number" in literal and literal["Number"][0].isdecimal()
    return dtype in (pl.String, pl.Enum) and syntax.literal_text(value) is not None
