"""Friends in one cell: after a colon, after an arrow, in brackets, or in a column of a table."""

from dataclasses import replace

import polars as pl

from logkin.base.text import patch
from logkin.friends.header import find_ends
from logkin.friends.links import LAYOUTS, Direction, Links
from logkin.friends.plain import plain_list
from logkin.friends.rows import BLANKS, SAMPLE, SPACE, Lines, split_cells

LONGEST_NAME = 4  # words
ARROW = r"<-+>|[-=]+>|[→⇒↔]|\s--\s"
BRACKETED = r"^[({\[]((?:[^(){}\[\]]|\([^()]*\))*)[)}\]]$"
# A user and a list, as Spark, Pig, Scala and Python print a pair. The pair's round brackets are gone by now.
COLLECTION = "List|Set|HashSet|Seq|Vector|Array|ArraySeq|ArrayBuffer|CompactBuffer|WrappedArray"
PRINTED_PAIR = (
    rf"""^\[?("[^"]*"|[^,;:\t"(){{}}\[\]]+?)(?:, ?| )(?:(?:{COLLECTION})(\(.*\))\]?|(\[.*?\]|\{{.*\}})\]?)\s*$"""
)
MUTUAL_ARROWS = ["<->", "<-->", "↔", "--"]


def arrow_lists(data: Lines) -> Links:
    text = data.frame["line"].str.replace(r'^\s*"([^"]*)"[\s,;]*$', "${1}")  # as a spreadsheet saves one column
    text = text.str.strip_chars_end(BLANKS + ";").str.replace(r"\s\[\w+ ?=[^\]]*\]$", "") + " "
    arrows = text.str.extract(ARROW, 0).str.strip_chars()
    data.fail(arrows.is_null(), "has no arrow between its user and the friends", "Mend it.")
    is_mutual = arrows.is_in(MUTUAL_ARROWS)
    data.fail(is_mutual != is_mutual[0], "has another kind of arrow than the first line", "Use one kind.")
    user, cell = (
        one.str.strip_chars(BLANKS) for one in text.str.replace(ARROW, "\n").str.splitn("\n", 2).struct.unnest()
    )
    data.fail(cell.str.contains(ARROW) | (user == ""), "has a second arrow, or no user", "Give each user a line.")
    user, cell = user.str.replace('^"(.*)"$', "${1}"), _without_brackets(cell)
    if not user.str.contains("^[0-9]").any():
        data.fail(cell.str.contains(r"[\s,][0-9.]+$"), "ends with a number, which could be a weight", "Leave it out.")
    links = _lists(data, user, cell, f"lists as A {arrows[0]} B C", is_chosen=False)
    return replace(links, direction=Direction(is_mutual[0], f"the arrow is {arrows[0]}"))


def printed_lists(data: Lines) -> Links:
    found = data.frame["line"].str.extract_groups(PRINTED_PAIR).struct.unnest()
    data.fail(found["1"].is_null(), "has no user with a list in brackets, as the first lines have", "Mend it.")
    cells = found["2"].fill_null(found["3"]).str.replace_all(r"([{,])\(([^(),]*)\)", "${1}${2}")  # Pig's tuples of one
    return _lists(data, found["1"].str.replace('^"(.*)"$', "${1}"), cells, "lists as (A,[B,C])", is_chosen=False)


def has_colons(sample: pl.Series) -> bool:
    listed = sample.str.contains(r'^"?[^:：\t,;]+[:：][^:：]*$') & ~sample.str.contains(r"^\S+ +\S+ .*[0-9]:[0-9][0-9]")
    return bool(listed.sum() * 2 >= len(sample))


def colon_lists(data: Lines, *, is_chosen: bool) -> Links:
    text = data.frame["line"].str.replace_many({"：": ":", "，": ",", "、": ","})
    text = text.str.replace(r'^\s*"([^"]*:[^"]*)"[\s,;]*$', "${1}")  # as a spreadsheet saves one column
    data.fail(~text.str.contains(r"^\s*[^\s:][^:]*:"), "has no name and colon before its friends")
    if not is_chosen:
        data.fail(text.str.contains(":.*:"), "has a second colon", "Mend it, or pass --graph-format colon to keep it.")
    user, cell = text.str.splitn(":", 2).struct.unnest()
    user, cell = user.str.strip_chars(BLANKS).str.replace('^"(.*)"$', "${1}"), cell.str.strip_chars(BLANKS)
    links = _lists(data, user, cell, LAYOUTS["colon"], is_chosen=is_chosen)
    return replace(links, plain=plain_list(":", links.between))


def _lists(data: Lines, users: pl.Series, cells: pl.Series, layout: str, *, is_chosen: bool) -> Links:
    friends, between = split_lists(data, users, cells, is_chosen=is_chosen)
    frame = pl.DataFrame({"user": users, "friends": friends})
    has_header = find_ends([users[0], cells[0]], data.source) is not None
    return Links(frame.slice(1) if has_header else frame, layout, between=between)


def list_separator(users: pl.Series, cells: pl.Series) -> str | None:
    """What stands between the friends in a cell. Without a mark, it is empty if a user's name has a space."""
    for separator in (",", "，", ";", "|", "\t"):
        if cells.str.contains(separator, literal=True).any():
            return separator
    if users.str.contains(r"\S +\S").any():
        return ""
    return SPACE if cells.str.contains(r"\S +\S").any() else None


def _without_brackets(cells: pl.Series) -> pl.Series:
    """The cells without the brackets that Python and JSON put around a list."""

    def bare(some: pl.Series) -> pl.Series:
        return some.str.replace(BRACKETED, "${1}").str.strip_chars().str.replace_all("'([^']*)'", '"${1}"')

    return patch(cells, cells.str.contains(BRACKETED), bare)


def _are_several(users: pl.Series, cells: pl.Series) -> bool:
    """Whether the words in a cell are several names: they head lines too, or cannot be the parts of one name."""
    spaced = cells.filter(cells.str.contains(r"\S +\S")).head(SAMPLE)
    words = spaced.str.extract_all(r"\S+")
    if spaced.str.contains('"', literal=True).all() or (words.list.len() > LONGEST_NAME).any():
        return True
    words = words.explode().unique()
    is_whole_name = words.is_in(pl.concat([users, cells]).implode()) | words.str.contains(r"^.$|[0-9@_]")
    return bool(is_whole_name.sum() * 2 >= len(words))


def split_lists(data: Lines, users: pl.Series, cells: pl.Series, *, is_chosen: bool) -> tuple[pl.Series, str | None]:
    """The friends in each cell, and what stood between them."""
    cells = _without_brackets(cells)
    between = list_separator(users, cells)
    separator = between or ","
    if separator == SPACE and not is_chosen and not _are_several(users, cells):
        data.need_all()
        data.fail(
            cells.str.contains(r"\S +\S"),
            "has words that could be one friend or several",
            "Put a comma after each friend, or name the layout with --graph-format to split them at spaces.",
        )
    if separator == "," and cells.str.contains("，", literal=True).any():
        cells = cells.str.replace_all("，", ",", literal=True)
    if separator == ",":
        others = cells.str.contains(r"\t|;\s*[^\s;]") & ~cells.str.contains('"', literal=True)
        data.fail(others, "has a tab or semicolon among friends that commas separate", "Use commas, or quote the name.")
    friends = split_cells(cells.fill_null(""), separator)
    data.fail(friends.is_null(), "has a quote out of place")
    return friends, between
