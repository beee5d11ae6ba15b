"""The fast path: the exact pattern's fields, found by splitting at delimiters, which takes half the time.

It accepts fewer lines than the pattern, and never reads one differently.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

import polars as pl

from logkin.parsing.format import Field, Format
from logkin.parsing.patterns import FOLLOWING_FIELDS, delimiters, exact_values

# Conversion refuses such a value if it holds a delimiter, so it needs no check here.
CHECKED_LATER = ("time", "offset", "status", "bytes")


@dataclass
class Splitter:
    format: Format
    stages: list[list[pl.Expr]] = field(default_factory=list)  # each splits the pieces of the one before
    checks: list[pl.Expr] = field(default_factory=list)
    values: dict[int, pl.Expr] = field(default_factory=dict)
    is_possible: bool = True
    numbers: "count[int]" = field(default_factory=count)

    def split(self, lines: pl.Series, wanted: Sequence[int]) -> pl.DataFrame:
        """The wanted fields of each line, and `fits`, without which they mean nothing."""
        plan = lines.alias("line").to_frame().lazy()
        for stage in self.stages:
            plan = plan.with_columns(stage)
        fits = pl.all_horizontal(self.checks or [True]).fill_null(False)
        chosen = {f"f{index}": self.values[index] for index in wanted}
        return plan.select(**chosen, fits=fits).collect(engine="in-memory")

    def add(self, text: pl.Expr, tokens: list[str | int], depth: int, absent: str, open_ended: bool) -> None:
        """Plan to read `tokens` from `text`, in which the characters `absent` cannot occur."""
        indexes = [token for token in tokens if isinstance(token, int)]
        literals = "".join(token for token in tokens if isinstance(token, str))
        inner = "".join(token for token in tokens[1:-1] if isinstance(token, str))
        if len(indexes) < 2 and '"' not in literals and not (open_ended and indexes):
            self._add_value(text, tokens, absent, open_ended)
            return
        choices = [*filter(literals.__contains__, '"\t '), *(c for c in inner if not c.isalnum())]
        if not choices and not (open_ended and len(indexes) == 1):
            self.is_possible = False
            return
        separator = choices[0] if choices else "\t" if self.format.escaping == "cloudfront" else " "
        parts = _cut(tokens, separator)
        last = parts[-1][-1] if parts[-1] else None
        wide = isinstance(last, int) and self.format.fields[last].shape is not None and separator == " "
        is_literal = not open_ended and not any(isinstance(token, int) for token in parts[-1])  # checked whole
        keeps_rest = wide or is_literal or (open_ended and separator == '"')
        name = f"split{next(self.numbers)}"
        self.stages += [[] for _ in range(depth + 1 - len(self.stages))]
        self.stages[depth].append(text.str.splitn(separator, len(parts) + (not keeps_rest)).alias(name))
        pieces = [pl.col(name).struct.field(f"field_{index}") for index in range(len(parts) + 1)]
        self.checks.append(pieces[-2].is_not_null())
        if not keeps_rest and not open_ended:
            self.checks.append(pieces[-1].is_null())
        elif not keeps_rest:
            self._check_following(separator + pieces[-1].fill_null(""))
        for index, part in enumerate(parts):
            holds_rest = keeps_rest and index == len(parts) - 1
            self.add(pieces[index], part, depth + 1, absent + separator * (not holds_rest), open_ended and holds_rest)

    def _check_following(self, rest: pl.Expr) -> None:
        self.checks.append(rest.str.contains(f"^{FOLLOWING_FIELDS}$"))

    def _add_value(self, text: pl.Expr, tokens: list[str | int], absent: str, open_ended: bool) -> None:
        index = next((token for token in tokens if isinstance(token, int)), None)
        if index is None:
            literal = "".join(map(str, tokens))
            self.checks.append(text.str.starts_with(literal) if open_ended else text == literal)
            if open_ended:
                self._check_following(text.str.strip_prefix(literal))
            return
        if isinstance(tokens[0], str):
            self.checks.append(text.str.starts_with(tokens[0]))
            text = text.str.strip_prefix(tokens[0])
        if isinstance(tokens[-1], str):
            self.checks.append(text.str.ends_with(tokens[-1]))
            text = text.str.strip_suffix(tokens[-1])
        self.values[index] = text
        (value, ends, _), pattern = delimiters(self.format.layout)[index], exact_values(self.format)[index]
        if value.role in CHECKED_LATER and self.format.having(value.role) == [index]:
            return
        if not pattern.startswith("[^") or not pattern.endswith("*") or value.shape:
            self.checks.append(text.str.contains(f"^(?:{pattern})$"))
            return
        self.checks += [~text.str.contains(end, literal=True) for end in ends if end not in absent]


def _cut(tokens: list[str | int], separator: str) -> list[list[str | int]]:
    parts: list[list[str | int]] = [[]]
    for token in tokens:
        first, *others = token.split(separator) if isinstance(token, str) else [token]
        parts[-1] += [first] * (first != "")
        parts += [[other] * (other != "") for other in others]
    return parts


@lru_cache(maxsize=256)
def splitter(format: Format) -> Splitter | None:
    """None for a layout in which two fields touch."""
    indexes = count()
    tokens = [next(indexes) if isinstance(token, Field) else token for token in format.layout]
    planned = Splitter(format)
    planned.add(pl.col("line"), tokens, 0, "", format.open_ended)
    return planned if planned.is_possible else None
