"""A way of reading lines, as the tables that the splitting kernels run on.

A step takes the match that its piece of the pattern prefers, and never goes back. So a line that a program accepts has
exactly the fields that the pattern gives it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from logkin.kernels import records, splitting
from logkin.kernels.declare import Bytes, Numbers
from logkin.kernels.primitives import PADDING
from logkin.parsing.automata import Unsupported, automaton, stop_bytes
from logkin.parsing.format import Field, Format
from logkin.parsing.json_lines import HEADERS
from logkin.parsing.patterns import RESPELLED, exact_values
from logkin.parsing.wrappers import DOCKER, Wrapper

UNUSED = 0  # the slot for values that nobody wants


@dataclass(frozen=True, eq=False)
class Keys:
    """The JSON keys that a format knows. `kernels/records.py` describes the tables."""

    table: Numbers
    by_size: Numbers
    names: Bytes
    all_signs: int
    refuses_others: bool


@dataclass(frozen=True, eq=False)
class Program:
    steps: Numbers
    automata: Bytes
    slots: dict[int, int]  # where each wanted field's spans go
    keys: Keys | None  # for JSON, which is read once the steps have unwrapped it


@dataclass(frozen=True)
class _Step:
    kind: int
    argument: bytes | str = b""  # bytes, or a pattern
    slot: int = UNUSED


@lru_cache(maxsize=64)
def program_for(
    format: Format, wrappers: tuple[Wrapper, ...], wanted: tuple[int, ...], known_keys: frozenset[str] | None
) -> Program | None:
    """None if only the patterns can read these lines. With `known_keys`, a JSON record with another is declined."""
    try:
        steps = list(_unwrapping(wrappers))
        if format.json_signs:
            paths = {index: _path(format.fields[index]) for index in wanted}
            by_path = {path: slot for slot, path in enumerate(dict.fromkeys(paths.values()), 1)}
            slots, keys = {index: by_path[path] for index, path in paths.items()}, _keys(format, by_path, known_keys)
        else:
            slots, keys = {index: slot for slot, index in enumerate(wanted, 1)}, None
            steps += _splitting(format, slots)
        return Program(*_assembled(steps), slots, keys)
    except Unsupported:
        return None


def _literal(text: str) -> Iterator[_Step]:
    data = text.encode()
    return (_Step(splitting.LITERAL, data[at : at + 8]) for at in range(0, len(data), 8))


def _unwrapping(wrappers: Sequence[Wrapper]) -> Iterator[_Step]:
    if any(wrapper.fragment for wrapper in wrappers[1:]):
        raise Unsupported("fragments within another wrapper")
    if wrappers:
        yield _Step(splitting.WITHOUT, b"\x1b")  # colour codes are tidied away first
    for wrapper in wrappers:
        if wrapper == DOCKER:
            yield from _literal('{"log":"')
            yield _Step(splitting.UNQUOTE, b',"stream')
        else:
            yield _Step(splitting.SHAPE, wrapper.whole_prefix or wrapper.prefix)


def _splitting(format: Format, slots: dict[int, int]) -> Iterator[_Step]:
    escape = b"\\" if format.escaping in RESPELLED else b""
    patterns = iter(enumerate(exact_values(format)))
    for token in format.layout:
        if isinstance(token, Field):
            index, pattern = next(patterns)
            stops = stop_bytes(pattern)
            if stops and len(stops) <= 3:
                yield _Step(splitting.UNTIL, stops + escape, slots.get(index, UNUSED))
            else:
                yield _Step(splitting.SHAPE, pattern, slots.get(index, UNUSED))
        elif "\\" in token or "\ufffd" in token:  # the patterns see such lines changed
            raise Unsupported(token)
        else:
            yield from _literal(token)
    yield _Step(splitting.PAIRED_QUOTES, b'"' + escape) if format.open_ended else _Step(splitting.END)


def _assembled(steps: Sequence[_Step]) -> tuple[Numbers, Bytes]:
    rows, automata = [], b""
    for step in steps:
        if isinstance(step.argument, str):
            shape = automaton(step.argument)
            arguments, automata = (len(automata), shape.accepting), automata + shape.table.tobytes()
        elif step.kind in (splitting.LITERAL, splitting.UNQUOTE):
            arguments = int.from_bytes(step.argument, "little", signed=len(step.argument) == 8), len(step.argument)
        else:
            arguments = int.from_bytes((4 * step.argument)[:4], "little"), int(b"\\" in step.argument)
        rows.append((step.kind, step.slot, *arguments))
    return np.array(rows, np.int64), np.frombuffer(automata, np.uint8)


def _path(field: Field) -> tuple[str, ...]:
    return (*field.inside, field.name)


def _keys(format: Format, slots: dict[tuple[str, ...], int], known_keys: frozenset[str] | None) -> Keys:
    leaves = set(map(_path, format.fields))
    objects = {path[:length] for path in leaves for length in range(1, len(path))}
    if objects & set(slots):
        raise Unsupported("a key is wanted both as text and as an object")
    leaves = {path for path in leaves if known_keys is None or path[1:] or path[0] in known_keys}
    paths = sorted(leaves | objects, key=lambda path: (len(path[-1].encode()), path))
    sizes = [len(path[-1].encode()) for path in paths]
    if sizes[-1] > records.LONGEST_KEY:
        raise Unsupported("a key is too long")
    table, names = np.zeros((1 + len(paths), records.KEY_WIDTH), np.int64), b""
    for row, path in zip(table[1:], paths, strict=True):
        row[records.NAME], names = len(names), names + path[-1].encode()
        row[records.PARENT] = 1 + paths.index(path[:-1]) if path[1:] else records.TOP
        row[records.SLOT] = slots.get(path, UNUSED)
        row[records.OPENS] = ord("{") if path in objects else ord("[") if path[-2:-1] == (HEADERS,) else 0
        row[records.SIGNS :] = [
            _signs(format, f'"{path[-1]}"{colon}', value) for colon in (":", " :") for value in "{0x"
        ]
    by_size = 1 + np.searchsorted(sizes, range(records.LONGEST_KEY + 2)).astype(np.int64)
    all_signs = (1 << len(format.json_signs)) - 1
    return Keys(table, by_size, np.frombuffer(names + bytes(PADDING), np.uint8), all_signs, known_keys is not None)


def _signs(format: Format, key: str, value: str) -> int:
    """A bit for each of the format's signs that a member shows, with or without a space before its value."""
    shown = (re.search(sign, key + value) and re.search(sign, f"{key} {value}") for sign in format.json_signs)
    return sum(1 << bit for bit, is_shown in enumerate(shown) if is_shown)
