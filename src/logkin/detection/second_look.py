"""A second look at a log that no built-in format fits beyond doubt."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.text import decode_lines
from logkin.detection import scores
from logkin.detection.inference.layouts import Inference, infer
from logkin.detection.inference.tables import header_line
from logkin.detection.votes import lines_of
from logkin.log_formats import patterns
from logkin.log_formats.custom import user_formats
from logkin.log_formats.json_lines import leaves, other_keys
from logkin.log_formats.wrappers import WRAPPERS, Wrapper, unwrap, without_colours
from logkin.parsing.parse import ANY_TIME, NO_REQUEST, Dialect, ParseOptions, parse, tidy

SAMPLE, FIRST_LINES = 200, 20
LONGEST_LINE = 8192
FEWEST_READ = 0.6  # of the sampled lines. An application's log has a few requests among its messages
FEWEST_RECORDS = 0.1  # in JSON, where requests are told from messages by their keys


@dataclass(frozen=True)
class InferredLayout:
    """An inferred layout, and what to do with it."""

    dialect: Dialect
    extras: tuple[str, ...]
    names: tuple[object, ...]  # its keys or its titles, if it has them
    score: float  # right values a line. 0 if the names alone decide
    is_better: bool = False  # than the built-in format, if one fits
    doubt: Inference | None = None  # it has a rival, and no built-in format will do

    def holds_for(self, texts: Sequence[bytes]) -> set[int]:
        """The positions of the files, given by their first blocks, that have the same layout."""
        format = self.dialect.format
        numbers = [number for number, text in enumerate(texts) if _names(text, self.dialect) == self.names]
        if not self.score:
            return set(numbers if self.names else ())
        sample = lines_of(texts).filter(pl.col("file").is_in(numbers), pl.col("line").str.contains(ANY_TIME))
        sample = sample.group_by("file", maintain_order=True).head(FIRST_LINES)
        found = scores.score_lines(sample["line"], self.dialect, ParseOptions())
        inner = tidy(unwrap(sample["line"], self.dialect.wrappers), wrapped=True).str.strip_suffix("\r")
        fits = (
            pl.lit(True)
            if self.names
            else patterns.respell(inner, format.escaping)[0].str.contains(patterns.exact(format))
        )
        shares = found.with_columns(sample["file"], fits=fits).group_by("file").mean()
        is_alike = (pl.col("fits") >= FEWEST_READ) & (pl.col("right") >= scores.NEARLY_ALL * self.score)
        return set(shares.filter(is_alike, pl.col("wrong") <= 1 - scores.NEARLY_ALL)["file"])


def reconsider(text: bytes, known: Dialect | None, parsing: ParseOptions) -> InferredLayout | None:
    """`known` is how the built-in formats would read this text. None if no layout can be inferred."""
    if b"#Fields:" in text:  # they say what the fields are
        return None
    lines = _sample(text)
    if known and known.format.request_fields and NO_REQUEST in parse(lines, known, parsing, []).rejects["reason"]:
        return None  # an inferred layout would count those records
    if known and known.format.name == "json" and _agrees(lines, known):
        return InferredLayout(known, (), _names(text, known), score=0)
    of_known = scores.score_lines(lines, known, parsing) if known else None
    inferred = _inferred(lines, parsing)
    if not inferred and of_known is not None:  # the other lines may be noise
        is_read = of_known["right"] > 0
        lines, of_known = lines.filter(is_read), of_known.filter(is_read)
        inferred = None if is_read.all() else _inferred(lines, parsing)
    if not inferred:
        return None
    inference, dialect, found = inferred
    score = cast(float, found["right"].filter(found["right"] > 0).mean())
    layout = InferredLayout(dialect, _extras(lines, dialect), _names(text, dialect), score)
    if inference.question:
        is_settled = (
            of_known is not None and not scores.misreads(of_known) and 2 * (of_known["right"] > 0).sum() > len(lines)
        )
        return layout if is_settled else replace(layout, doubt=inference)
    if known is None or of_known is None:
        return replace(layout, is_better=True)
    has_more_fields = any(field.label for field in dialect.format.fields)
    return replace(layout, is_better=scores.is_better(found, of_known, has_more_fields=has_more_fields))


def _agrees(lines: pl.Series, known: Dialect) -> bool:
    """Whether the keys' values and names give just the roles that the usual keys have. That spares a comparison."""
    if not (inference := infer(unwrap(lines, known.wrappers).to_list())) or not inference.formats[0].startswith("json"):
        return False
    keys = {path[0] for path in leaves(inference.formats[0].removeprefix("json")) if not path[1:]}
    inferred, usual = (
        {
            (one.inside, one.name, one.role, one.milliseconds, one.is_encoded)
            for one in format.fields
            if one.inside or one.name in keys
        }
        for format in (user_formats(inference.formats[0])[0], known.format)
    )
    return inferred == usual


def _sample(text: bytes) -> pl.Series:
    """The first lines, from a table's header on, and others from all over."""
    lines = without_colours(decode_lines(text)).str.strip_chars("\0\ufeff\r\x1a").str.strip_chars_end(" ")
    is_record = lines.str.contains(r"^\s*[^#\s]") & ~lines.str.contains("\r", literal=True)
    lines = lines.filter(is_record & (lines.str.len_bytes() <= LONGEST_LINE))
    lines = lines.slice(header_line(lines.head(FIRST_LINES).to_list()))
    return pl.concat([lines.head(FIRST_LINES), lines.slice(FIRST_LINES).gather_every(len(lines) // SAMPLE + 1)])


def _inferred(lines: pl.Series, parsing: ParseOptions) -> tuple[Inference, Dialect, pl.DataFrame] | None:
    """A layout that reads the lines well, and its scores."""
    if lines.str.contains(ANY_TIME).sum() < FEWEST_READ * (len(lines) - 1):
        return None
    for inner, wrappers in _unwrappings(lines):
        with suppress(UsageError):  # it may pass a limit
            if inference := infer(inner.to_list()):
                (format,) = user_formats(inference.formats[0])
                dialect = Dialect(replace(format, name="inferred", inferred=inference.formats[0]), wrappers)
                found = scores.score_lines(lines, dialect, replace(parsing, log_format=inference.formats[0]))
                records = len(inner) - 1 if format.has_titles else len(inner)
                least = FEWEST_RECORDS if format.json_signs else FEWEST_READ
                if (found["right"] > 0).sum() >= max(least * records, 1) and not scores.misreads(found):
                    return inference, dialect, found
    return None


def _extras(lines: pl.Series, dialect: Dialect) -> tuple[str, ...]:
    format = dialect.format
    if not format.json_signs:
        return tuple(reversed(format.extras))
    return tuple(other_keys(unwrap(lines, dialect.wrappers), format.json_keys)["key"].unique(maintain_order=True))


def _names(text: bytes, dialect: Dialect) -> tuple[object, ...]:
    """The keys of a text's first JSON record, or its line of titles."""
    if not (dialect.format.json_signs or dialect.format.has_titles):
        return ()
    lines = text.split(b"\n", FIRST_LINES)[:FIRST_LINES]
    if dialect.format.has_titles:
        first = [line.decode(errors="replace") for line in lines]
        return (first[header_line(first)],)
    if dialect.wrappers:
        records = unwrap(decode_lines(b"\n".join(lines)), dialect.wrappers).to_list()
    else:
        records = [line.decode("utf-8-sig", "replace") for line in lines]
    return tuple(next(filter(None, map(leaves, records)), {}))


def _unwrappings(lines: pl.Series) -> list[tuple[pl.Series, tuple[Wrapper, ...]]]:
    """The lines without what is around them, and then with it: that may be where their time is."""
    found, inner, wrappers = [(lines, tuple[Wrapper, ...]())], lines, list[Wrapper]()
    for wrapper in WRAPPERS:
        plain = tidy(inner, wrapped=True)
        if 2 * plain.str.contains(f"^(?:{wrapper.prefix})").sum() > len(plain):
            unwrapped = unwrap(plain, [wrapper])
            # In `a | b | c`, the first field only looks like a container's name.
            if wrapper.name == "compose" and unwrapped.str.contains(r" \| ").all():
                continue
            inner, wrappers = unwrapped.filter(unwrapped != ""), [*wrappers, wrapper]
            found.insert(0, (inner, tuple(wrappers)))
    return [(some, wrappers) for some, wrappers in found if len(some)]
