"""Which columns of a table hold the users and their friends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import polars as pl

from logkin.base.errors import LogkinError, UsageError, check_names
from logkin.friends.read.links import IS_COMMENT, IS_ROW
from logkin.friends.read.rows import BLANKS, SPACE, Lines, split_cells

TITLE_LINES = 10  # the most that may stand above a header
PERSON = "(?:user|person|people|node|vertex|member|name|id|friend)"
ENDING = "(?:s|id|ids|name|names|node|nodeid|user|userid|list)?"
# Pairs of names for the two ends of a link. The first pair that a header has wins.
PAIRS = (
    (f"(?:source|src){ENDING}", f"(?:target|dst|dest|destination|tgt){ENDING}"),
    (f"from{ENDING}", f"to{ENDING}"),
    (f"follower{ENDING}", f"(?:followee|followed|following){ENDING}"),
    (f"(?:sender|caller){ENDING}", f"(?:recipient|receiver|callee){ENDING}"),
    (f"a{PERSON}", f"b{PERSON}"),
    (f"{PERSON}(?:id)?[1a]", f"{PERSON}(?:id)?[2b]"),
)
USER = f"(?:user|person|name|fullname|member|node|source|from|who|uid|student|player|account|用户|姓名){ENDING}"
FRIEND = f"(?:friend|follows|following|knows|contact|connection|neighbou?r|target|to|好友|朋友){ENDING}"


@dataclass(frozen=True)
class LinkColumns:
    """The places of the columns that hold users and their friends."""

    user: int
    friends: tuple[int, ...]
    is_plural: bool = False  # the header says that a cell holds several friends
    is_open: bool = False  # cells past the header's end hold friends too


@dataclass(frozen=True)
class Header:
    """A table's header. A table that has none has no `cells`."""

    is_row: pl.Expr  # which lines hold links, by their `number` and `line`
    cells: Sequence[str]
    columns: LinkColumns | None


def key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def is_header_word(name: str) -> bool:
    return any(re.fullmatch(pattern, key(name)) for pattern in (USER, FRIEND, "id"))


def find_link_columns(header: Sequence[str], source: str) -> LinkColumns | None:
    """The columns of users and friends. None if these cells are no header that we know."""
    keys = [key(name) for name in header]

    def matching(pattern: str) -> list[int]:
        return [index for index, name in enumerate(keys) if re.fullmatch(pattern, name)]

    users = matching(USER) or matching("id")
    if (numbered := matching(f"{FRIEND}[0-9]+")) and (users or numbered[0] == 1 or len(numbered) > 2):
        return LinkColumns(_only(users or [0], header, source), (*matching(FRIEND), *numbered), is_open=True)
    for user, friend in (*PAIRS, (USER if matching(USER) else "id", FRIEND)):
        if matching(user) and (friends := matching(friend)):
            if len({keys[index] for index in friends}) > 1:
                _only(friends, header, source)
            is_plural = keys[friends[0]].endswith(("s", "list", "following"))
            is_last = not any(keys[friends[-1] + 1 :])
            return LinkColumns(
                _only(matching(user), header, source), tuple(friends), is_plural, is_open=is_plural and is_last
            )
    is_named_twice = len(users) == 2 and keys[users[0]] == keys[users[1]]  # as in Person.id|Person.id
    return LinkColumns(users[0], (users[1],)) if is_named_twice else None


def _only(columns: list[int], header: Sequence[str], source: str) -> int:
    if columns[1:]:
        names = " or ".join(repr(header[index]) for index in columns)
        raise LogkinError(f"{source}: the people could be in {names}. Choose with --columns USER,FRIEND.")
    return columns[0]


def chosen_link_columns(header: Sequence[str], columns: Sequence[str]) -> LinkColumns:
    """The columns that `--columns` names or numbers."""
    if len(columns) < 2:
        raise UsageError("--columns takes the user's column, then the friends', such as 'name,knows' or '1,3'.")
    keys = [key(name) for name in header]
    if all(name.isdecimal() and int(name) > 0 for name in columns):
        return LinkColumns(int(columns[0]) - 1, tuple(int(name) - 1 for name in columns[1:]))
    check_names("column", (name for name in columns if key(name) not in keys), header)
    user, *friends = (header.index(name) if name in header else keys.index(key(name)) for name in columns)
    return LinkColumns(user, tuple(friends), keys[friends[0]].endswith("s"))


def find_header(lines: Lines, is_row: pl.Expr, separator: str, columns: Sequence[str]) -> Header:
    """Look for a header below any title, and in the comment above the rows. `columns` is what --columns says."""
    top = lines.only(is_row).frame.head(TITLE_LINES)
    above = lines.only(IS_COMMENT & (pl.col("number") < top["number"].first())).text.tail(1).str.strip_chars("#% \t")
    are_named = bool(columns) and not all(name.isdecimal() for name in columns)

    def link_columns(cells: list[str], *, is_comment: bool) -> LinkColumns | None:
        if are_named:
            return chosen_link_columns(cells, columns) if {*map(key, columns)} <= {*map(key, cells)} else None
        found = None if is_comment and len(cells) > 4 else find_link_columns(cells, lines.source)
        if not found or (is_comment and found.user + min(found.friends) > 1):  # such a comment is prose
            return None
        return chosen_link_columns(cells, columns) if columns else found

    # A header is dropped wherever it recurs, as it does where files were joined.
    for index, (number, line) in enumerate(top.rows()):
        found = link_columns(cells := _cells_of(line, separator), is_comment=False)
        if found and (index == 0 or _are_titles(top["line"].head(index), separator, len(cells))):
            is_below = (pl.col("number") > number) & (pl.col("line") != line)
            return Header((IS_ROW | _is_row_with_mark(separator)) & is_below, cells, found)
    for line, mark in product(above, (separator, SPACE)):
        if found := link_columns(cells := _cells_of(line, mark), is_comment=True):
            return Header(is_row & (pl.col("line") != line), cells, found)
    first = _cells_of(top["line"][0], separator) if len(top) else []
    return Header(is_row, (), chosen_link_columns(first, columns) if columns else None)


def _cells_of(line: str, separator: str) -> list[str]:
    return [cell.strip(BLANKS) for cell in split_cells(pl.Series([line]), separator).to_list()[0] or []]


def _are_titles(lines: pl.Series, separator: str, width: int) -> bool:
    """Whether the lines above a header are titles. They are unless they have the shape of its rows."""
    filled = split_cells(lines, separator).list.eval(pl.element().str.strip_chars(BLANKS) != "").list.sum()
    return not (filled == width).all()


def _is_row_with_mark(separator: str) -> pl.Expr:
    """Whether a line such as `#ana,Cy` has the shape of a row. Below a header, it is then no comment."""
    if separator == SPACE:
        return pl.lit(False)
    line, mark = pl.col("line"), pl.escape_regex(separator)
    has_shape = line.str.contains(rf"^[#%][^\s#%](?:\S*?{mark}|[^{mark}]*{mark}\S)")  # prose has spaces around
    return has_shape & ~line.str.contains(rf"(?i)^[#%]{USER}{mark}")
