"""Lines cut into fields, by the delimiters that give the most values of a known kind."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import TypeAlias

from logkin.detection.inference.times import TIME
from logkin.detection.inference.values import BROWSER, METHOD, OTHER, PROTOCOL, common_kind, kind_of, present
from logkin.detection.shapes import ADDRESS

COMMON = ("\t", "|", ";", ",", " ")
DELIMITERS = ("\x01", "\x1f", *COMMON, "^", "~", "#", "`", "!", "¦", "│")
IN_URLS = ",;~!#"
SUFFIXES = {"B": (("integer",), "bytes"), ":": (("time",), "")}  # the kinds that each may follow, and its meaning
PAIRS = {'"': '"', "'": "'", "[": "]", "(": ")", "<": ">", "{": "}"}
NOUNS = {"bytes": "bytes", "msecs": "duration_ms", "headers": "headers", "switches": "switches", "vars": "vars"}
LABEL = re.compile(r"""([A-Za-z_][\w.-]*)(?:=|: ?|(?<=[A-Za-z]) )""")
BROWSER_START = re.compile(r"(?:\w+[=:])?Mozilla/")
MOST = 0.6  # of the values must have a cut or a wrapping for it to count
DEEPEST = 3
# How much a column of each kind says about a request.
WORTH: dict[str, float] = {
    "request": 3,
    "absolute_request": 3,
    "time": 2,
    "date": 1,
    "clock": 1,
    "epoch": 2,
    "agent": 2,
    "path": 2,
}
WORTH |= {"url": 2, "address": 2, "addresses": 2, "socket": 2, "method": 1, "protocol": 1, "host": 1, "duration": 1}
WORTH |= {"integer": 0.5, "decimal": 0.5, "offset": 0.5}
OPEN_ENDED = ("path", "url", "agent")  # any text may follow such a value and pass for a part of it


@dataclass(frozen=True)
class SampledField:
    """A field's values in the sample."""

    values: Sequence[str]
    kind: str
    label: str = ""  # its key, its title or the word before it
    is_quoted: bool = False
    may_be_quoted: bool = False  # only some values are, and the layout has no quotes around it
    decimal_comma: bool = False  # the log has one where `values` have a point
    delimiter: str = ""  # that ends it, unless it is quoted

    @property
    def logged(self) -> list[str]:
        return present(self.values)


LineLayout: TypeAlias = list[str | SampledField]


def columns_of(layout: LineLayout) -> list[SampledField]:
    return [token for token in layout if isinstance(token, SampledField)]


def worth(layout: LineLayout) -> float:
    return sum(WORTH.get(column.kind, 0) for column in columns_of(layout))


def cut(lines: Sequence[str]) -> LineLayout:
    """Each column has a value for each line that fits, though not always for the same lines."""
    return _best([*_unwrapped(lines, "", 0), *_splits(lines, "", 0)], len(lines)) or []


def _layout(values: Sequence[str], outer: str, depth: int) -> LineLayout:
    """`outer` has the delimiters that these values were cut out by."""
    is_quoted = [value[1:] != "" and value[0] == value[-1] == '"' for value in values]
    if any(is_quoted) and not all(is_quoted) and outer:
        bare = [value[1:-1] if has_quotes else value for value, has_quotes in zip(values, is_quoted, strict=True)]
        return [SampledField(bare, common_kind(bare), may_be_quoted=True)]
    whole = SampledField(values, common_kind(values), delimiter=outer[-1:])
    if whole.kind == "word" and len(set(values)) == 1 and not re.search(r"\w", values[0]):
        return [values[0]]
    if whole.kind not in (OTHER, "word", *OPEN_ENDED) or depth > DEEPEST:
        return [whole]
    if whole.kind in OPEN_ENDED:
        # Only what no URL or agent would hold shows that other fields follow.
        cuts = (one for one in _splits(values, outer, depth) if _has_kind(one, "time", "epoch", "address", "request"))
        return _best([[whole], *cuts], len(values)) or [whole]
    if suffixed := _without_suffix(values, outer):
        return suffixed
    if wrapped := next(_unwrapped(values, outer, depth), None):
        return _best([wrapped, *_splits(values, outer, depth)], len(values)) or wrapped
    return _best([[whole], *_splits(values, outer, depth)], len(values)) or [whole]


def _without_suffix(values: Sequence[str], outer: str) -> LineLayout | None:
    """The layout of values that all end in one known suffix, such as `4312B`, or a time and then a colon."""
    suffix = values[0][-1:]
    if suffix not in SUFFIXES or not all(value.endswith(suffix) for value in values):
        return None
    bare = [value[:-1] for value in values]
    kinds, label = SUFFIXES[suffix]
    return (
        [SampledField(bare, kind, label, delimiter=outer[-1:]), suffix]
        if (kind := common_kind(bare)) in kinds
        else None
    )


def _has_kind(layout: LineLayout, *kinds: str) -> bool:
    return any(column.kind in kinds for column in columns_of(layout))


def _best(layouts: list[LineLayout], lines: int) -> LineLayout | None:
    """The layout that explains the most values. Of equals, the one with the fewest columns."""

    def score(layout: LineLayout) -> tuple[float, int]:
        columns = columns_of(layout)
        share = min((len(column.values) for column in columns), default=0) / lines
        return 0 if _cuts_a_url(layout) else round(worth(layout) * (1 + share), 1), -len(columns)

    return max(layouts, key=score, default=None)


def _cuts_a_url(layout: LineLayout) -> bool:
    """Whether a URL ends at a character that URLs may have, although other fields end at another."""
    others = [token for token in layout if isinstance(token, str) and token.strip(IN_URLS)[:1] in ("\t", "|", " ")]
    ends = [
        after for token, after in pairwise(layout) if isinstance(token, SampledField) and token.kind in ("path", "url")
    ]
    return any(str(end) in IN_URLS and layout.count(end) < len(others) for end in ends)


def _unwrapped(values: Sequence[str], outer: str, depth: int) -> Iterator[LineLayout]:
    """The layout within the quotes or brackets, or after the label, that most values have."""
    opening, count = Counter(value[:1] for value in values).most_common(1)[0]
    if closing := PAIRS.get(opening):
        inner = [value[1:-1] for value in values if value[1:] and value[0] + value[-1] == opening + closing]
        if len(inner) >= MOST * len(values):
            layout = _layout(inner, "", depth)
            if opening == '"' and not _has_kind(layout, "time", "epoch", "method", "address"):
                layout = [SampledField(inner, common_kind(inner))]
            if len(layout) == 1 and isinstance(layout[0], SampledField):
                layout = [replace(layout[0], is_quoted=True)]
            yield [opening, *layout, closing]
        return
    label, count = Counter(found and found[0] for found in map(LABEL.match, values)).most_common(1)[0]
    if label and count >= MOST * len(values) and kind_of(label.strip()) != "method":
        layout = _layout([value[len(label) :] for value in values if value.startswith(label)], outer, depth)
        columns = columns_of(layout)
        if len(columns) == 1 and (label.endswith("=") or columns[0].kind not in (OTHER, "word")):
            named = replace(columns[0], label=label.rstrip("=: "))
            yield [label, *(named if isinstance(token, SampledField) else token for token in layout)]


def _splits(values: Sequence[str], outer: str, depth: int) -> Iterator[LineLayout]:
    for delimiter in DELIMITERS:
        is_common = delimiter not in outer and sum(delimiter in value for value in values) >= MOST * len(values)
        if is_common and (layout := _split(values, delimiter, outer, depth)):
            yield layout


def _split(values: Sequence[str], delimiter: str, outer: str, depth: int) -> LineLayout | None:
    rows = _aligned([pieces(value, delimiter) for value in values])
    if len(rows) < MOST * len(values) or len(rows[0]) == 1:
        return None
    if len(rows[0]) == 3 and delimiter not in COMMON:  # as in #412
        return None
    layout: LineLayout = []
    for place, cells in enumerate(zip(*rows, strict=True)):
        if place % 2:  # between two cells
            layout.append(Counter(cells).most_common(1)[0][0])
            continue
        inner = _layout(cells, outer + delimiter, depth + 1)
        before = columns_of(layout)[-1:]
        if before and (label := _word_label(before[0])) and len(columns_of(inner)) == 1 and delimiter == " ":
            layout[layout.index(before[0])] = before[0].values[0]
            inner = [replace(one, label=one.label or label) if isinstance(one, SampledField) else one for one in inner]
        layout += inner
    return _with_nouns(layout) if delimiter == " " else layout


def _with_nouns(layout: LineLayout) -> LineLayout:
    """A number is named by a noun after it, as in `4312 bytes in 18 msecs` or `4 headers`."""
    named = list(layout)
    for place, (number, noun) in enumerate(zip(layout, layout[2:], strict=False)):
        is_number = isinstance(number, SampledField) and number.kind in ("integer", "decimal") and not number.label
        if is_number and isinstance(noun, SampledField) and not noun.label and len(set(noun.values)) == 1:
            assert isinstance(number, SampledField)
            if (word := noun.values[0]) in NOUNS and layout[place + 1] == " ":
                named[place], named[place + 2] = replace(number, label=NOUNS[word]), word
    return named


def _word_label(column: SampledField) -> str | None:
    """The label that a column holds for the next one, as in `status: 200`."""
    is_label = len(set(column.values)) == 1 and re.fullmatch(r"[A-Za-z_][\w-]*:", column.values[0])
    return (
        column.values[0][:-1]
        if is_label and column.kind == "word" and not column.label and not column.is_quoted
        else None
    )


def pieces(text: str, delimiter: str) -> list[str]:
    """The cells of a text, with what stands between each two."""
    cell, between = _patterns(delimiter)
    found, position = [], 0
    while match := cell.match(text, position):
        found.append(match[0])
        if not (gap := between.match(text, match.end())):
            found[-1] = text[position:]
            break
        found.append(gap[0])
        position = gap.end()
    return found


@cache
def _patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A pattern for a cell, which keeps quotes, times and agents whole, and one for what follows the cell."""
    mark = re.escape(delimiter)
    between = r' +|(?<=")(?=\w+=)' if delimiter == " " else rf" *{mark} *"
    things = [r'"(?:[^"\\]|\\.|"")*"', r"\[[^\[\]]*\]", TIME, BROWSER]
    if delimiter == " ":
        things += [rf"(?:{METHOD}) [/*h]\S* {PROTOCOL}", r"\d+(?:\.\d+)? [mµn]s\b"]
    if delimiter in " ,":
        things.append(rf"{ADDRESS}(?:, {ADDRESS})+")
    whole = rf"(?:\([^()]*\)|'[^']*')(?={between}|$)"
    # A cell is empty only before a delimiter that has a width, or no line would come to an end.
    empty = f"(?={' ' if delimiter == ' ' else between}|$)"
    return re.compile(rf"{empty}|{whole}|(?>{'|'.join(things)}|\w+|.)+?(?={between}|$)"), re.compile(between)


def _aligned(rows: list[list[str]]) -> list[list[str]]:
    """The rows that have the usual number of cells. In others, an agent without quotes may make up for the rest."""
    with_browser = [row for row in rows if any(map(BROWSER_START.match, row))]
    length = Counter(map(len, with_browser or rows)).most_common(1)[0][0]
    usual = next((row for row in with_browser if len(row) == length), None)
    if usual is None:
        return [row for row in rows if len(row) == length]
    place = next(place for place, cell in enumerate(usual) if BROWSER_START.match(cell))

    def with_one_agent(row: list[str]) -> list[str]:
        end = place + 1 + len(row) - length
        return [*row[:place], "".join(row[place:end]), *row[end:]]

    return [with_one_agent(row) for row in rows if len(row) >= length]
