"""Friends in one cell: after a colon, after an arrow, in brackets, or in a column of a table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import TypeAlias

import polars as pl

from logkin.base.text import patch
from logkin.friends.read.header import find_link_columns
from logkin.friends.read.links import LAYOUTS, NO_LINKS, Direction, Layout, Links, rows_below
from logkin.friends.read.plain import plain_list
from logkin.friends.read.rows import BLANKS, SAMPLE, SPACE, Lines, split_cells

LONGEST_NAME = 4  # words
ARROW = r"<-+>|[-=]+>|[→⇒↔]|\s--\s"
BRACKETED = r"^[({\[]((?:[^(){}\[\]]|\([^()]*\))*)[)}\]]$"
# A user and a list, as Spark, Pig, Scala and Python print a pair. The pair's round brackets are gone by now.
COLLECTION = "List|Set|HashSet|Seq|Vector|Array|ArraySeq|ArrayBuffer|CompactBuffer|WrappedArray"
PRINTED_PAIR = (
    rf"""^\[?("[^"]*"|[^,;:\t"(){{}}\[\]]+?)(?:, ?| )(?:(?:{COLLECTION})(\(.*\))\]?|(\[.*?\]|\{{.*\}})\]?)\s*$"""
)
MUTUAL_ARROWS = ["<->", "<-->", "↔", "--"]
# What may stand between the friends in a cell. Of several that occur, the first here is the one.
# The empty text means that spaces are parts of names, and None that no cell has several words.
SEPARATORS = (",", "，", ";", "|", "\t", "", SPACE)

Split: TypeAlias = Callable[[Lines], tuple[pl.Series, pl.Series]]  # rows to users, and their cells of friends


def sniff_lists(rows: Lines, *, is_chosen: bool) -> Layout | None:
    """The layout of lists after an arrow, in brackets or after a colon. `is_chosen` means the last."""
    sample = rows.text.head(SAMPLE)
    if not is_chosen and sample.str.contains(f'^(?:"[^"]*"|[^\t,;|])*(?:{ARROW})').sum() * 2 >= len(sample):
        arrow = _arrows(rows)[1][0]
        users, _ = _split_at_arrows(rows, arrow, may_end_with_number=True)
        split = partial(_split_at_arrows, arrow=arrow, may_end_with_number=users.str.contains("^[0-9]").any())
        direction = Direction(arrow in MUTUAL_ARROWS, f"the arrow is {arrow}")
        return _layout(rows, split, Links(NO_LINKS, f"lists as A {arrow} B C", direction))[0]
    if not is_chosen and sample.str.contains(PRINTED_PAIR).all():
        return _layout(rows, _split_printed_pairs, Links(NO_LINKS, "lists as (A,[B,C])"))[0]
    if is_chosen or _have_colons(sample):
        split = partial(_split_at_colons, allows_more=is_chosen)
        layout, between = _layout(rows, split, Links(NO_LINKS, LAYOUTS["colon"]), is_chosen=is_chosen)
        return replace(layout, plain=plain_list(":", between))
    return None


def _layout(rows: Lines, split: Split, facts: Links, *, is_chosen: bool = False) -> tuple[Layout, str | None]:
    """The layout of lists whose rows split in this way, and what stands between their friends."""
    users, cells = split(rows)
    between = sniff_between(rows, users, cells, is_chosen=is_chosen)

    def read(some: Lines) -> pl.DataFrame:
        users, cells = split(some)
        return pl.DataFrame({"user": users, "friends": split_lists(some, users, cells, between)})

    has_header = find_link_columns([users[0], cells[0]], rows.source) is not None
    return Layout(facts, read, is_row=rows_below(rows.frame["number"][0] if has_header else 0)), between


def _arrows(rows: Lines) -> tuple[pl.Series, pl.Series]:
    """The rows' text without attributes at its end, and each row's arrow."""
    text = rows.text.str.replace(r'^\s*"([^"]*)"[\s,;]*$', "${1}")  # as a spreadsheet saves one column
    text = text.str.strip_chars_end(BLANKS + ";").str.replace(r"\s\[\w+ ?=[^\]]*\]$", "") + " "
    arrows = text.str.extract(ARROW, 0).str.strip_chars()
    rows.fail(arrows.is_null(), "has no arrow between its user and the friends", "Mend it.")
    return text, arrows


def _split_at_arrows(rows: Lines, arrow: str, *, may_end_with_number: bool) -> tuple[pl.Series, pl.Series]:
    text, arrows = _arrows(rows)
    is_other_kind = arrows.is_in(MUTUAL_ARROWS) != (arrow in MUTUAL_ARROWS)
    rows.fail(is_other_kind, "has another kind of arrow than the first line", "Use one kind.")
    users, cells = (
        one.str.strip_chars(BLANKS) for one in text.str.replace(ARROW, "\n").str.splitn("\n", 2).struct.unnest()
    )
    rows.fail(cells.str.contains(ARROW) | (users == ""), "has a second arrow, or no user", "Give each user a line.")
    cells = _without_brackets(cells)
    if not may_end_with_number:
        rows.fail(cells.str.contains(r"[\s,][0-9.]+$"), "ends with a number, which could be a weight", "Leave it out.")
    return _unquoted(users), cells


def _split_printed_pairs(rows: Lines) -> tuple[pl.Series, pl.Series]:
    found = rows.text.str.extract_groups(PRINTED_PAIR).struct.unnest()
    rows.fail(found["1"].is_null(), "has no user with a list in brackets, as the first lines have", "Mend it.")
    cells = found["2"].fill_null(found["3"]).str.replace_all(r"([{,])\(([^(),]*)\)", "${1}${2}")  # Pig's tuples of one
    return _unquoted(found["1"]), cells


def _have_colons(sample: pl.Series) -> bool:
    listed = sample.str.contains(r'^"?[^:：\t,;]+[:：][^:：]*$') & ~sample.str.contains(r"^\S+ +\S+ .*[0-9]:[0-9][0-9]")
    return bool(listed.sum() * 2 >= len(sample))


def _split_at_colons(rows: Lines, *, allows_more: bool) -> tuple[pl.Series, pl.Series]:
    text = rows.text.str.replace_many({"：": ":", "，": ",", "、": ","})
    text = text.str.replace(r'^\s*"([^"]*:[^"]*)"[\s,;]*$', "${1}")  # as a spreadsheet saves one column
    rows.fail(~text.str.contains(r"^\s*[^\s:][^:]*:"), "has no name and colon before its friends")
    if not allows_more:
        rows.fail(text.str.contains(":.*:"), "has a second colon", "Mend it, or pass --graph-format colon to keep it.")
    users, cells = text.str.splitn(":", 2).struct.unnest()
    return _unquoted(users.str.strip_chars(BLANKS)), cells.str.strip_chars(BLANKS)


def _unquoted(users: pl.Series) -> pl.Series:
    return users.str.replace('^"(.*)"$', "${1}")


def _without_brackets(cells: pl.Series) -> pl.Series:
    """The cells without the brackets that Python and JSON put around a list."""

    def bare(some: pl.Series) -> pl.Series:
        return some.str.replace(BRACKETED, "${1}").str.strip_chars().str.replace_all("'([^']*)'", '"${1}"')

    return patch(cells, cells.str.contains(BRACKETED), bare)


def list_separator(users: pl.Series, cells: pl.Series) -> str | None:
    """The first of the `SEPARATORS` that some row shows."""
    return next((one for one in SEPARATORS if _shows(one, users, cells).any()), None)


def _shows(separator: str, users: pl.Series, cells: pl.Series) -> pl.Series:
    if separator in ("", SPACE):
        return (cells if separator else users).str.contains(r"\S +\S")
    return cells.str.contains(separator, literal=True)


def check_separator(rows: Lines, users: pl.Series, cells: pl.Series, between: str | None) -> None:
    """Refuse a row that would have given the lists another separator, had it been in the sample."""
    for other in takewhile(lambda one: one != between, SEPARATORS):
        if other or between:  # a space in a user's name matters only where spaces separate friends
            problem = "would make the file's lists split in another way than its other lines do"
            rows.fail(_shows(other, users, cells), problem, "Put a comma after each friend throughout.")


def sniff_between(rows: Lines, users: pl.Series, cells: pl.Series, *, is_chosen: bool) -> str | None:
    """What stands between the friends in these cells. Spaces must be beyond doubt, unless the layout was named."""
    cells = _without_brackets(cells)
    between = list_separator(users, cells)
    if between == SPACE and not is_chosen and not _are_several(users, cells):
        rows.need_whole_text()
        rows.fail(
            cells.str.contains(r"\S +\S"),
            "has words that could be one friend or several",
            "Put a comma after each friend, or name the layout with --graph-format to split them at spaces.",
        )
    return between


def _are_several(users: pl.Series, cells: pl.Series) -> bool:
    """Whether the words in a cell are several names: they head lines too, or cannot be the parts of one name."""
    spaced = cells.filter(cells.str.contains(r"\S +\S")).head(SAMPLE)
    words = spaced.str.extract_all(r"\S+")
    if spaced.str.contains('"', literal=True).all() or (words.list.len() > LONGEST_NAME).any():
        return True
    words = words.explode().unique()
    is_whole_name = words.is_in(pl.concat([users, cells]).implode()) | words.str.contains(r"^.$|[0-9@_]")
    return bool(is_whole_name.sum() * 2 >= len(words))


def split_lists(rows: Lines, users: pl.Series, cells: pl.Series, between: str | None) -> pl.Series:
    """The friends in each cell."""
    cells = _without_brackets(cells)
    check_separator(rows, users, cells, between)
    if between == ",":
        if cells.str.contains("，", literal=True).any():
            cells = cells.str.replace_all("，", ",", literal=True)
        others = cells.str.contains(r"\t|;\s*[^\s;]") & ~cells.str.contains('"', literal=True)
        rows.fail(others, "has a tab or semicolon among friends that commas separate", "Use commas, or quote the name.")
    friends = split_cells(cells.fill_null(""), between or ",")
    rows.fail(friends.is_null(), "has a quote out of place")
    return friends
