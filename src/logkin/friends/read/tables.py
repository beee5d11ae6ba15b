"""Lines with cells: their separator, their header, and whether they hold links or lists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from logkin.friends.read.direction import stated_in
from logkin.friends.read.header import Header, LinkColumns, find_header, is_header_word, key
from logkin.friends.read.links import IS_ROW, LAYOUTS, NO_LINKS, Layout, Links, rows_below
from logkin.friends.read.lists import check_separator, list_separator, sniff_between, split_lists
from logkin.friends.read.plain import PlainLine, plain_link, plain_list, plain_row
from logkin.friends.read.rows import BLANKS, INTEGER, QUOTED, SAMPLE, SPACE, Lines, split_cells

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "，": "commas", "|": "bars", SPACE: "spaces"}
MANY_ROWS = 100


def separator_of(sample: pl.Series) -> str:
    bare = sample.str.replace_all(f"(^|[\t,;| ]){QUOTED}", "${1}q")
    firsts = bare.str.extract("([\t;,，|])").drop_nulls()
    if bare.str.contains("\t", literal=True).sum() * 2 > len(firsts):
        is_mixed = (
            bare.str.contains(r"^\S+ +\S+\s*$").any() and not bare.str.contains("\t.*,|[^\\s] .*\t|\t.*\\S \\S").any()
        )
        return SPACE if is_mixed and bare.str.contains(r"^[0-9\s]+$").sum() >= len(bare) - 1 else "\t"
    spaced = bare.str.contains(r"\S +\S")
    # `0 1,2,3`: a name, a space and a list. With commas as the separator, only first cells would have spaces.
    if bare.str.contains(r"^\s*[^ ,;]+(?: +[^ ,;]+(?:, ?[^ ,;]+)*,?)?\s*$").all() and spaced.any():
        return SPACE
    if len(firsts) * 2 < (spaced & ~bare.str.contains("[\t;,，|]")).sum() or firsts.is_empty():
        return SPACE
    return str(firsts.mode().sort()[0])


@dataclass(frozen=True)
class SplitRows:
    """Rows, split at their separator."""

    rows: Lines
    cells: pl.Series
    widths: pl.Series  # without the empty cells at a row's end

    @staticmethod
    def of(rows: Lines, separator: str) -> "SplitRows":
        text = rows.text
        if separator == SPACE and text.str.contains(", ", literal=True).any():
            text = text.str.replace_all(", +", ",")
        cells = split_cells(text, separator)
        rows.fail(cells.is_null(), "has a quote out of place")
        if not text.str.contains(r'(?:[\t,;|，]|"")\s*$').any():
            return SplitRows(rows, cells, cells.list.len())
        is_filled = pl.element().str.strip_chars(BLANKS) != ""  # spreadsheets pad short rows
        places = cells.list.eval(pl.when(is_filled).then(pl.int_range(1, pl.len() + 1)).otherwise(0))
        return SplitRows(rows, cells, places.list.max())

    def column(self, index: int) -> pl.Series:
        return self.cells.list.get(index, null_on_oob=True)

    def names(self, index: int) -> pl.Series:
        return self.column(index).str.strip_chars(BLANKS)


@dataclass(frozen=True)
class TableReader:
    """Reads the rows of a table: links, or lists in one cell or in many."""

    separator: str
    shape: str  # one of the `LAYOUTS`
    columns: LinkColumns
    rest_from: int | None  # in a wide table, all cells from this one on hold friends too
    most_cells: int | None
    is_weighted: bool  # each row's third cell is a number
    between: str | None  # the separator that the friends' cells show
    could_be_lists: bool  # the shape is `edges` only because the sample showed no lists
    link_type: tuple[int, str] | None  # the place of Gephi's `Type`, and what it says of all links

    def __call__(self, rows: Lines) -> pl.DataFrame:
        table = SplitRows.of(rows, self.separator)
        if self.most_cells:
            rows.fail(table.widths > self.most_cells, "has more cells than the other lines")
        if self.is_weighted:
            rows.fail(table.names(2).cast(pl.Float64, strict=False).is_null(), "has no weight, as the other lines have")
        if self.link_type:
            place, kind = self.link_type
            rows.fail(
                table.names(place).str.to_lowercase().ne_missing(kind),
                f"is not {kind}, as the other links are",
                "Give each kind a file.",
            )
        users = table.names(self.columns.user)
        friends, nameless = self._friends(table, users), users.is_null() | (users == "")
        if nameless.any():
            rows.fail(nameless & (friends.list.join("").str.strip_chars(BLANKS) != ""), "has friends but no user")
        return pl.DataFrame({"user": users, "friends": friends}).filter(~nameless)

    def _friends(self, table: SplitRows, users: pl.Series) -> pl.Series:
        if self.shape == "wide":
            rest = [] if self.rest_from is None else [table.cells.list.slice(self.rest_from)]
            return pl.select(pl.concat_list(*map(table.column, self.columns.friends), *rest)).to_series()
        cells = table.column(self.columns.friends[0])
        if self.shape == "lists":
            _check_lone_names(table.rows, users, cells)
            return split_lists(table.rows, users, cells.str.strip_chars(BLANKS), self.between)
        table.rows.fail(cells.is_null(), "names one person, where a link has two")
        if self.could_be_lists:
            check_separator(table.rows, users, cells, self.between)
        return cells.reshape((-1, 1)).arr.to_list()

    def plain_line(self) -> PlainLine | None:
        """The pattern of lines that need none of the above. It allows no cell that they would refuse."""
        if (self.columns.user, self.columns.friends) != (0, (1,)) or self.link_type:
            return None
        if self.shape == "wide":
            return plain_row(self.separator)
        if self.shape == "lists":
            return plain_list(self.separator, self.between)
        times = "{1}" if self.is_weighted else f"{{0,{self.most_cells - 2}}}" if self.most_cells else "*"
        return plain_link(self.separator, times=times)


def _check_lone_names(rows: Lines, users: pl.Series, cells: pl.Series) -> None:
    """A line with one cell is someone without friends, unless it has only lost its separator."""
    lone = cells.is_null()
    if lone.any():
        has_spaces = users.filter(~lone).str.contains(" ", literal=True).any()
        rows.fail(lone & users.str.contains("[,;]" if has_spaces else "[,; ]"), "has no separator after its user")


def sniff_table(lines: Lines, chosen: str | None, columns: Sequence[str]) -> Layout:
    """The layout of a table. `chosen` and `columns` are what --graph-format and --columns say."""
    number, first = lines.only(IS_ROW).frame.row(0)
    hint = re.fullmatch("sep=(.)", first)  # Excel's
    is_row = rows_below(number if hint else 0)
    separator = hint[1] if hint else separator_of(lines.only(is_row).text.head(SAMPLE))
    header = find_header(lines, is_row, separator, columns)
    table = SplitRows.of(lines.only(header.is_row), separator)
    if not header.cells and _starts_with_header(table.cells):
        header = Header(rows_below(table.rows.frame["number"][0]), table.cells[0].to_list(), header.columns)
        table = SplitRows.of(lines.only(header.is_row), separator)
    if table.cells.is_empty():
        lines.need_whole_text()
        return Layout(Links(NO_LINKS, "no links"), lambda _: NO_LINKS, is_row=header.is_row)
    reader = _reader(table, header, separator, chosen)
    named = [name for index, name in enumerate(header.cells) if index in (reader.columns.user, *reader.columns.friends)]
    direction = stated_in([reader.link_type[1]] if reader.link_type else [], named)
    words = f"{LAYOUTS[reader.shape]}, separated by {SEPARATORS.get(separator, repr(separator))}"
    if (plain := reader.plain_line()) and header.cells:
        plain = replace(plain, header=r"\W+".join(map(pl.escape_regex, header.cells[:2])) + r"\b")
    return Layout(Links(NO_LINKS, words, direction, may_be_half=reader.shape == "edges"), reader, plain, header.is_row)


def _reader(table: SplitRows, header: Header, separator: str, chosen: str | None) -> TableReader:
    columns = header.columns or LinkColumns(0, (1,), is_open=chosen == "wide")
    is_weighted = not (chosen or header.columns) and _is_weighted(table)
    shape = chosen or ("edges" if is_weighted else _shape(table, header, columns))
    users, cells = table.names(columns.user), table.column(columns.friends[0])
    if shape == "lists":
        is_chosen = bool(chosen) or separator == SPACE
        between = sniff_between(table.rows, users, cells.str.strip_chars(BLANKS), is_chosen=is_chosen)
    else:
        between = list_separator(users, cells)
    rest_from: int | None = columns.friends[0] + 1
    if columns.friends[1:]:
        rest_from = max(len(header.cells), *columns.friends) if columns.is_open else None
    takes_any_width = shape == "wide" or chosen == "edges" or (header.columns and not header.cells)
    most_cells = None if takes_any_width else max(len(header.cells), 3 if is_weighted else 2)
    could_be_lists = not (chosen or is_weighted)
    link_type = _link_type(table, header)
    return TableReader(
        separator, shape, columns, rest_from, most_cells, is_weighted, between, could_be_lists, link_type
    )


def _link_type(table: SplitRows, header: Header) -> tuple[int, str] | None:
    """The column in which Gephi says of each link whether it is directed, and what it says if that is always alike."""
    keys = [*map(key, header.cells)]
    if "type" not in keys:
        return None
    types = table.names(place := keys.index("type")).str.to_lowercase()
    if (types == "directed").any():
        table.rows.fail(types == "undirected", "is undirected among directed links", "Give each kind a file.")
    return next(((place, kind) for kind in ("directed", "undirected") if types.eq_missing(kind).all()), None)


def _starts_with_header(cells: pl.Series) -> bool:
    """Whether the first row is a header in words that we do not know: words above numbers, or ones that never recur."""
    if len(cells) < 2 or len(cells[0]) < 2:
        return False
    first, rest = cells[0].str.strip_chars(BLANKS), cells[1:SAMPLE]
    names = rest.list.head(2).explode().str.strip_chars(BLANKS)
    if not first.str.contains("^[0-9 ,.+-]*$").any() and names.str.contains("^[0-9 ,;+-]*$").all():
        return True
    is_unlike_ids = len(rest) >= MANY_ROWS and _is_unlike(first[:2], names)
    return (is_unlike_ids or any(map(is_header_word, first[:2]))) and not names.is_in(first[:2].implode()).any()


def _is_unlike(cells: pl.Series, names: pl.Series) -> bool:
    """Whether the cells are words above ids such as `u12`, or the numbers that pandas gives to columns above names."""
    if cells.to_list() == ["0", "1"]:
        return not names.str.contains(INTEGER).any()
    return names.str.contains("[0-9]").all() and not cells.str.contains("[0-9]").any()


def _is_weighted(table: SplitRows) -> bool:
    """Whether unnamed third cells are numbers, of a sort that no name here is."""
    if table.widths.max() != 3 or (thirds := table.names(2)).cast(pl.Float64, strict=False).has_nulls():
        return False
    names = pl.concat([table.names(0), table.names(1)])
    is_fraction = not thirds.str.contains(INTEGER).all() and names.str.contains(INTEGER).all()
    return is_fraction or not names.cast(pl.Float64, strict=False).count()


def _shape(table: SplitRows, header: Header, columns: LinkColumns) -> str:
    """Which of the `LAYOUTS` a table without weights has."""
    widest = int(table.widths.max())  # type: ignore[arg-type]
    if columns.friends[1:] or (columns.is_open and widest > columns.friends[0] + 1):
        return "wide"
    if not header.columns and widest > 2:
        _check_wide(table, has_header=bool(header.cells), widest=widest)
        return "wide"
    if columns.is_plural:
        return "lists"
    users, cells = table.names(columns.user), table.column(columns.friends[0])
    separator = list_separator(users, cells)
    if not separator or users.str.contains(separator, literal=True).any():  # names such as "Lee, Ana"
        return "edges"
    listed = cells.filter(cells.str.contains(separator, literal=True)).head(SAMPLE).str.split(separator).explode()
    is_known = listed.str.strip_chars(BLANKS).is_in(users.implode())
    could_be_words = separator == SPACE and not listed.str.contains("^[0-9]*$").all()  # of names such as "Bo Ray"
    if is_known.sum() * 2 > len(listed) if could_be_words else is_known.any() or not header.columns:
        return "lists"
    table.rows.need_whole_text()  # they may be users further on
    return "edges"


def _check_wide(table: SplitRows, *, has_header: bool, widest: int) -> None:
    """Rows of many lengths are lists. Rows of one length are refused, since they could be links with weights."""
    shares = table.widths.value_counts(sort=True, normalize=True, name="share")
    usual, share = shares.row(0)
    if usual == 2 and share >= 0.9:
        table.rows.fail(
            table.widths > 2, "has more cells than the other lines", "Mend it, or pass --graph-format wide."
        )
    lengths = shares[table.widths.name].filter(shares[table.widths.name] > 1)
    if has_header or widest == 3 or len(lengths) == 1 or (share >= 0.9 and usual <= 4):
        table.rows.fail(
            table.widths > 2,
            "has a third cell, which could be a weight or a second friend",
            "Pass --graph-format edges to ignore all cells after the second, or --graph-format wide to read them "
            "as friends. --columns USER,FRIEND picks two.",
        )
