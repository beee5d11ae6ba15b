"""The layouts that friend lists come in: `sniff` tells a text's layout, and `read_lines` reads its lines with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from logkin.base.notices import excerpt
from logkin.base.text import patch
from logkin.friends.read.direction import stated_in
from logkin.friends.read.exports import read_matrix, sniff_export, sniff_matrix_market
from logkin.friends.read.links import IS_COMMENT, IS_ROW, NO_LINKS, Layout, Links
from logkin.friends.read.lists import sniff_lists
from logkin.friends.read.objects import json_links
from logkin.friends.read.rows import BLANKS, SAMPLE, Lines, join_quoted
from logkin.friends.read.tables import separator_of, sniff_table

PUNCTUATION = r"[-=<>(){}\[\]&/→←↔–—]+"
SINGLY_QUOTED = r"""^(?:[\[\]\s,;|:]|'[^'"]*')*$"""
OPEN_BRACKET = r"^(?:\([^)]*|\[[^\]]*|\{[^}]*)$"  # a name that is the start of a list


def sniff(sample: Lines, chosen: str | None, columns: Sequence[str]) -> Layout | Links:
    """The layout of a text. Some layouts, such as JSON, are known only by reading all of it, and give its links."""
    if not chosen and (links := json_links(sample, columns)):
        return links
    unwrap = _unwrapper(sample.text)
    lines = _records(sample, unwrap)
    rows, remarks = lines.only(IS_ROW), lines.only(IS_COMMENT).text.head(50).to_list()
    if rows.frame.is_empty():
        sample.need_whole_text()
        return Links(NO_LINKS, "no links")
    is_free = not (chosen or columns)
    separator = separator_of(rows.text.head(SAMPLE))
    found = sniff_matrix_market(rows, remarks) or (sniff_export(rows, remarks, separator) if is_free else None)
    if found:
        return found if isinstance(found, Links) else replace(found, unwrap=unwrap)
    layout = sniff_lists(rows, is_chosen=not is_free) if is_free or chosen == "colon" else None
    if not layout and is_free and (links := read_matrix(rows, separator)):
        return replace(links, direction=stated_in(remarks))
    layout = layout or sniff_table(lines, chosen, columns)
    facts = replace(layout.facts, direction=layout.facts.direction or stated_in(remarks))
    return replace(layout, facts=facts, unwrap=unwrap, checks_names=is_free)


def read_lines(layout: Layout, lines: Lines) -> Links:
    """The links in a text, or in any chunk of it."""
    lines = _records(lines, layout.unwrap)
    rows, comments = lines.only(layout.is_row), lines.only(IS_COMMENT & ~layout.is_row)
    frame = layout.read(rows) if len(rows.frame) else NO_LINKS
    if layout.checks_names:
        _check_names(frame, rows)
    return replace(layout.facts, frame=frame, comments=comments, entries=len(rows.frame))


def _records(lines: Lines, unwrap: Callable[[pl.Series], pl.Series] | None) -> Lines:
    """The lines with plain spaces, unwrapped, and joined where a quoted cell spans several."""
    text = patch(
        lines.text, lines.text.str.contains("\xa0", literal=True), lambda some: some.str.replace_all("\xa0", " ")
    )
    return join_quoted(lines.with_text(unwrap(text) if unwrap else text))


def _unwrapper(text: pl.Series) -> Callable[[pl.Series], pl.Series] | None:
    """What undoes Python's way to print lines: `(0, 1)`, or names in single quotes."""
    if text.head(1).str.starts_with("(").any() and text.str.contains(r"^(?:\(.*,.*\),?)?\s*$").all():
        return lambda lines: _with_double_quotes(lines.str.replace(r"^\((.*)\),?\s*$", "${1}"))
    if text.head(1).str.starts_with("'").any() and text.str.contains(SINGLY_QUOTED).all():
        return _with_double_quotes
    return None


def _with_double_quotes(text: pl.Series) -> pl.Series:
    return text.str.replace_all("'([^']*)'", '"${1}"')


def _check_names(frame: pl.DataFrame, rows: Lines) -> None:
    if rows.text.str.contains(rf"(?:^|[\s,;|:])(?:{PUNCTUATION}(?:[\s,;|]|$)|[(\[{{])").any():
        names = pl.concat([frame["user"], frame["friends"].explode()]).str.strip_chars(BLANKS)
        if len(marks := names.filter(names.str.contains(f"^{PUNCTUATION}$|{OPEN_BRACKET}"))):
            has_mark = rows.text.str.contains(rf"(?:^|[\s,;|:]){pl.escape_regex(marks[0])}(?:[\s,;|]|$)")
            rows.fail(has_mark, f"has {excerpt(marks[0])} where a name should be")
