"""Lines to links: the layouts that friend lists come in, told apart by their content."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from logkin.base.notices import excerpt
from logkin.base.text import patch
from logkin.friends.direction import stated_in
from logkin.friends.exports import read_export, read_matrix, read_matrix_market
from logkin.friends.links import NO_LINKS, Links
from logkin.friends.lists import ARROW, PRINTED_PAIR, arrow_lists, colon_lists, has_colons, printed_lists
from logkin.friends.objects import json_links
from logkin.friends.rows import BLANKS, SAMPLE, Lines, join_quoted
from logkin.friends.tables import Table, separator_of

PUNCTUATION = r"[-=<>(){}\[\]&/→←↔–—]+"

SINGLY_QUOTED = r"""^(?:[\[\]\s,;|:]|'[^'"]*')*$"""
OPEN_BRACKET = r"^(?:\([^)]*|\[[^\]]*|\{[^}]*)$"  # a name that is the start of a list


def read_links(lines: Lines, layout: str | None, columns: Sequence[str]) -> Links:
    if not layout and (links := json_links(lines, columns)):
        return links
    lines = join_quoted(_plain(lines))
    text = lines.frame["line"]
    is_comment = text.str.contains(r'^\s*[#%]|^"[#%] [^"]*"[\s,;]*$')
    is_filled = text.str.contains(r"[^\s,;|\ufeff\x1a]")
    data, comments = lines.only(~is_comment & is_filled), lines.only(is_comment)
    if data.frame.is_empty():
        lines.need_all()
        return Links(NO_LINKS, "no links")
    sample, remarks = data.frame["line"].head(SAMPLE), comments.frame["line"].head(50).to_list()
    is_free = not (layout or columns)
    separator = separator_of(sample)
    if links := read_matrix_market(data, remarks) or (read_export(data, remarks, separator) if is_free else None):
        return links
    if is_free and sample.str.contains(f'^(?:"[^"]*"|[^\t,;|])*(?:{ARROW})').sum() * 2 >= len(sample):
        links = arrow_lists(data)
    elif is_free and sample.str.contains(PRINTED_PAIR).all():
        links = printed_lists(data)
    elif layout == "colon" or (is_free and has_colons(sample)):
        links = colon_lists(data, is_chosen=bool(layout))
    elif not (is_free and (links := read_matrix(data, separator))):
        table = Table(data, comments, layout, columns)
        if (is_row := is_comment & table.are_rows(lines)).any():
            comments = lines.only(is_comment & ~is_row)
            table = Table(lines.only((~is_comment & is_filled) | is_row), comments, layout, columns)
        links = table.links()
    assert links
    if is_free:
        _check_names(links, data)
    return replace(links, direction=links.direction or stated_in(remarks), comments=comments)


def _plain(lines: Lines) -> Lines:
    """The lines with plain spaces, double quotes, and no brackets around a whole line such as `(0, 1)`."""
    text = lines.frame["line"]
    text = patch(text, text.str.contains("\xa0", literal=True), lambda some: some.str.replace_all("\xa0", " "))
    if text.head(1).str.starts_with("(").any() and text.str.contains(r"^(?:\(.*,.*\),?)?\s*$").all():
        text = text.str.replace(r"^\((.*)\),?\s*$", "${1}").str.replace_all("'([^']*)'", '"${1}"')
    elif text.head(1).str.starts_with("'").any() and text.str.contains(SINGLY_QUOTED).all():
        text = text.str.replace_all("'([^']*)'", '"${1}"')
    return replace(lines, frame=lines.frame.with_columns(text))


def _check_names(links: Links, data: Lines) -> None:
    text = data.frame["line"]
    if text.str.contains(rf"(?:^|[\s,;|:])(?:{PUNCTUATION}(?:[\s,;|]|$)|[(\[{{])").any():
        names = pl.concat([links.frame["user"], links.frame["friends"].explode()]).str.strip_chars(BLANKS)
        if len(marks := names.filter(names.str.contains(f"^{PUNCTUATION}$|{OPEN_BRACKET}"))):
            has_mark = text.str.contains(rf"(?:^|[\s,;|:]){pl.escape_regex(marks[0])}(?:[\s,;|]|$)")
            data.fail(has_mark, f"has {excerpt(marks[0])} where a name should be")
