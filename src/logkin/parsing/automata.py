"""A small pattern as a table of states, with which a kernel finds the match that the pattern itself would prefer.

A state is what remains to be matched, for each way that is still open, the preferred way first. Once a way has
matched, those after it are dropped. RE2 builds its automata so.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any, TypeAlias

import numpy as np

from logkin.kernels.declare import Bytes
from logkin.kernels.field_ends import DEAD, START, UNSURE

ASCII = frozenset(range(128))
# An escape or a character of several bytes may read differently in the pattern, so the kernel gives up at one.
PLAIN = ASCII - {ord("\\")}
MOST_STATES = 256
ENDLESS = -1


class Unsupported(Exception):
    """The pattern has more in it than classes, groups, choices and repeats."""


@dataclass(frozen=True)
class _Choice:
    ways: tuple["_Way", ...]


@dataclass(frozen=True)
class _Repeat:
    way: "_Way"
    least: int
    most: int
    is_greedy: bool


_Way: TypeAlias = tuple["frozenset[int] | _Choice | _Repeat", ...]  # a set of bytes matches one of them
_State: TypeAlias = tuple[_Way, ...]


@dataclass(frozen=True)
class Automaton:
    table: Bytes  # 256 next states for each state. Its first entry says whether the empty text is a match
    accepting: int  # the states from this one on have matched


def stop_bytes(pattern: str) -> bytes | None:
    """The first byte of each character that ends a pattern of the form `[^abc]*`. None for any other pattern."""
    match list(_parsed(pattern)):
        case [(_parser.MAX_REPEAT, (0, _parser.MAXREPEAT, repeated))]:
            match list(repeated):
                case [(_parser.NOT_LITERAL, code)]:
                    return chr(code).encode()[:1]
                case [(_parser.IN, [(_parser.NEGATE, _), *members])] if all(k == _parser.LITERAL for k, _ in members):
                    return b"".join(chr(code).encode()[:1] for _, code in members)
    return None


def _parsed(pattern: str) -> Any:
    try:
        return _parser.parse(pattern)
    except re.error as error:
        raise Unsupported(pattern) from error


def _way(parsed: Any) -> _Way:
    return tuple(_element(kind, argument) for kind, argument in parsed)


def _element(kind: Any, argument: Any) -> frozenset[int] | _Choice | _Repeat:
    match kind:
        case _parser.LITERAL:
            return frozenset([argument])
        case _parser.NOT_LITERAL:
            return ASCII - {argument}
        case _parser.ANY:
            return ASCII - {ord("\n")}
        case _parser.IN if all(member in (_parser.LITERAL, _parser.RANGE, _parser.NEGATE) for member, _ in argument):
            ranges = (one if member == _parser.RANGE else (one, one) for member, one in argument if one is not None)
            members = frozenset(code for low, high in ranges for code in range(low, min(high, 127) + 1))
            return ASCII - members if argument[0][0] == _parser.NEGATE else members
        case _parser.BRANCH:
            return _Choice(tuple(map(_way, argument[1])))
        case _parser.MAX_REPEAT | _parser.MIN_REPEAT if argument[1] == 1 or argument[2].getwidth()[0]:
            least, most, repeated = argument
            return _Repeat(
                _way(repeated), least, ENDLESS if most == _parser.MAXREPEAT else most, kind == _parser.MAX_REPEAT
            )
    raise Unsupported(kind)


def _opened(way: _Way) -> Iterator[_Way]:
    """The ways that this one stands for, in order of preference. Each starts with a set of bytes, or has matched."""
    match way:
        case [_Choice(ways), *rest]:
            for one in ways:
                yield from _opened((*one, *rest))
        case [_Repeat(repeated, least, most, is_greedy), *rest]:
            later = _Repeat(repeated, max(least - 1, 0), most if most == ENDLESS else most - 1, is_greedy)
            again = [(*repeated, later, *rest)] if most else []
            leave = [] if least else [tuple(rest)]
            for one in [*again, *leave] if is_greedy else [*leave, *again]:
                yield from _opened(one)
        case _:
            yield way


def _state(ways: list[_Way]) -> _State:
    opened = list(dict.fromkeys(one for way in ways for one in _opened(way)))
    return tuple(opened[: opened.index(()) + 1] if () in opened else opened)


def _steps(state: _State) -> Iterator[tuple[list[int], _State]]:
    """The states that can follow, each with the bytes that lead there."""
    waiting = [(way[0], way[1:]) for way in state if way and isinstance(way[0], frozenset)]
    classes = [PLAIN]
    for members, _ in waiting:
        classes = [part for one in classes for part in (one & members, one - members) if part]
    for one in classes:
        if after := _state([rest for members, rest in waiting if one <= members]):
            yield list(one), after


@lru_cache(maxsize=256)
def automaton(pattern: str) -> Automaton:
    states, steps = [_state([_way(_parsed(pattern))])], dict[_State, list[tuple[list[int], _State]]]()
    for state in states:
        steps[state] = list(_steps(state))
        states += [after for after in dict.fromkeys(after for _, after in steps[state]) if after not in states]
        if START + 1 + len(states) > MOST_STATES:
            raise Unsupported(pattern)
    # The first state has a row of its own at START. Then come all states, those that have matched last.
    ordered = sorted(states, key=lambda state: () in state)
    numbers = {state: START + 1 + place for place, state in enumerate(ordered)}
    table = np.full((START + 1 + len(states), 256), DEAD, np.uint8)
    for row, state in enumerate([states[0], *ordered], START):
        if any(state):
            table[row, [byte for byte in range(256) if byte not in PLAIN]] = UNSURE
        for members, after in steps[state]:
            table[row, members] = numbers[after]
    table[0, 0] = () in states[0]
    return Automaton(table.ravel(), START + 1 + sum(() not in state for state in states))
