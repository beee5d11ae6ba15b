"""Lines with cells: their separator, their header, and whether they hold links or lists."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from logkin.base.lazy import lazy
from logkin.friends.direction import stated_in
from logkin.friends.header import USER, Ends, chosen_ends, find_ends, is_header_word, key
from logkin.friends.links import LAYOUTS, NO_LINKS, Links
from logkin.friends.lists import list_separator, split_lists
from logkin.friends.plain import PlainLine, plain_link, plain_list, plain_row
from logkin.friends.rows import BLANKS, INTEGER, QUOTED, SAMPLE, SPACE, Lines, split_cells

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "，": "commas", "|": "bars", SPACE: "spaces"}
TITLE_LINES, MANY_ROWS = 10, 100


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


def _is_unlike(cells: pl.Series, names: pl.Series) -> bool:
    """Words above ids such as `u12`, or the numbers that pandas gives to columns above names."""
    if cells.to_list() == ["0", "1"]:
        return not names.str.contains(INTEGER).any()
    return names.str.contains("[0-9]").all() and not cells.str.contains("[0-9]").any()


class Table:
    """Lines with cells: edges, or lists in one cell or in many."""

    def __init__(self, data: Lines, comments: Lines, layout: str | None, columns: Sequence[str]) -> None:
        self.data, self.layout = data, layout
        if hint := re.fullmatch("sep=(.)", data.frame["line"][0]):  # Excel's
            self._drop(1)
        self.separator = hint[1] if hint else separator_of(self.data.frame["line"].head(SAMPLE))
        self.header: list[str] = []
        self._header_line = 0  # if the header is no comment
        self.ends = self._find_header(comments, columns)
        text = self.data.frame["line"]
        if self.separator == SPACE and text.str.contains(", ", literal=True).any():
            text = text.str.replace_all(", +", ",")
        self.cells = split_cells(text, self.separator)
        self.data.fail(self.cells.is_null(), "has a quote out of place")
        self.widths = self.cells.list.len()
        if text.str.contains(r'(?:[\t,;|，]|"")\s*$').any():  # spreadsheets pad short rows
            filled = pl.element().str.strip_chars(BLANKS) != ""
            self.widths = self.cells.list.eval(
                pl.when(filled).then(pl.int_range(1, pl.len() + 1)).otherwise(0)
            ).list.max()

    def are_rows(self, lines: Lines) -> pl.Series:
        """Below a header, `#ana,Cy` has the shape of a row, and so is no comment."""
        if not self._header_line or self.separator == SPACE:
            return pl.repeat(False, len(lines.frame), eager=True)
        text, mark = lines.frame["line"], pl.escape_regex(self.separator)
        has_shape = text.str.contains(rf"^[#%][^\s#%](?:\S*?{mark}|[^{mark}]*{mark}\S)")  # prose has spaces around
        is_header = text.str.contains(rf"(?i)^[#%]{USER}{mark}")
        return has_shape & ~is_header & (lines.frame["number"] > self._header_line)

    def _drop(self, count: int) -> None:
        self.data = replace(self.data, frame=self.data.frame.slice(count))

    def _find_header(self, comments: Lines, columns: Sequence[str]) -> Ends | None:
        """Look below any title, and in the comment above the data. The header is dropped wherever it recurs."""
        top = self.data.frame.head(TITLE_LINES)
        above = comments.frame.filter(pl.col("number") < top["number"].first())["line"].tail(1).str.strip_chars("#% \t")
        rows = [(index, line, self.separator) for index, line in enumerate(top["line"])]
        rows += [(-1, line, separator) for line in above for separator in (self.separator, SPACE)]
        is_numbered = columns and all(name.isdecimal() for name in columns)
        for index, line, separator in rows:
            cells = [cell.strip(BLANKS) for cell in split_cells(pl.Series([line]), separator).to_list()[0] or []]
            if columns and not is_numbered:
                is_header = {*map(key, columns)} <= {*map(key, cells)}
                ends = chosen_ends(cells, columns) if is_header else None
            else:
                # A comment is prose unless it is short.
                ends = find_ends(cells, self.data.source) if index >= 0 or len(cells) <= 4 else None
                ends = None if ends and index < 0 and ends.user + min(ends.friends) > 1 else ends
            if ends and (index <= 0 or self._are_titles(top["line"].head(index), len(cells))):
                self.header, self._header_line = cells, top["number"][index] if index >= 0 else 0
                self._drop(index + 1)
                self.data = replace(self.data, frame=self.data.frame.filter(pl.col("line") != line))
                return chosen_ends(cells, columns) if columns else ends
        first = split_cells(top["line"].head(1), self.separator).to_list()[0] or []
        return chosen_ends(first, columns) if columns else None

    def _are_titles(self, lines: pl.Series, width: int) -> bool:
        """Lines above a header are titles unless they have the shape of its rows."""
        filled = split_cells(lines, self.separator).list.eval(pl.element().str.strip_chars(BLANKS) != "").list.sum()
        return not (filled == width).all()

    def _column(self, index: int) -> pl.Series:
        return self.cells.list.get(index, null_on_oob=True)

    def links(self) -> Links:
        if self.cells.is_empty():
            return Links(NO_LINKS, "no links")
        if has_guessed_header := not self.header and self._starts_with_header():
            self.header, self.cells, self.widths = self.cells[0].to_list(), self.cells[1:], self.widths[1:]
            self._drop(1)
        ends = self.ends or Ends(0, (1,), is_open=self.layout == "wide")
        users = self._column(ends.user).str.strip_chars(BLANKS)
        layout, between = self.layout or self._layout(ends, users), None
        if layout == "wide":
            after = max(len(self.header), *ends.friends) if ends.friends[1:] else ends.friends[0] + 1
            rest = [self.cells.list.slice(after)] if ends.is_open or not ends.friends[1:] else []
            friends = pl.select(pl.concat_list(*map(self._column, ends.friends), *rest)).to_series()
        else:
            cells = self._column(ends.friends[0])
            ignores_more_cells = layout == "edges" and (self.layout or self._is_weighted)
            if not ignores_more_cells and (self.header or not self.ends):
                self.data.fail(self.widths > max(len(self.header), 2), "has more cells than the other lines")
            if layout == "edges":
                self.data.fail(cells.is_null(), "names one person, where a link has two")
                friends = cells.reshape((-1, 1)).arr.to_list()
            else:
                self._check_lone_names(users, cells)
                friends, between = split_lists(
                    self.data,
                    users,
                    cells.str.strip_chars(BLANKS),
                    is_chosen=bool(self.layout) or self.separator == SPACE,
                )
        nameless = users.is_null() | (users == "")
        if nameless.any():
            self.data.fail(nameless & (friends.list.join("").str.strip_chars(BLANKS) != ""), "has friends but no user")
        frame = pl.DataFrame({"user": users, "friends": friends}).filter(~nameless)
        words = f"{LAYOUTS[layout]}, separated by {SEPARATORS.get(self.separator, repr(self.separator))}"
        named = [name for index, name in enumerate(self.header) if index in (ends.user, *ends.friends)]
        links = Links(frame, words, stated_in(self._types(), named), may_be_half=layout == "edges", between=between)
        plain = self._plain_line(layout, between) if (ends.user, ends.friends) == (0, (1,)) else None
        if plain and self.header:
            plain = replace(plain, header=r"\W+".join(map(pl.escape_regex, self.header[:2])) + r"\b")
        return replace(links, plain=plain, has_guessed_header=has_guessed_header)

    def _plain_line(self, layout: str, between: str | None) -> PlainLine | None:
        """The pattern of a plain line with the user first and the friends next.

        It allows no cell that `links` refuses.
        """
        if layout == "wide":
            return plain_row(self.separator)
        if layout == "lists":
            return plain_list(self.separator, between)
        if self.layout:
            return plain_link(self.separator)
        times = "{1}" if self._is_weighted else f"{{0,{max(len(self.header) - 2, 0)}}}"
        return plain_link(self.separator, times=times)

    def _types(self) -> list[str]:
        """Gephi says of each link whether it is directed."""
        keys = [*map(key, self.header)]
        if "type" not in keys:
            return []
        types = self._column(keys.index("type")).str.strip_chars(BLANKS).str.to_lowercase()
        if (types == "directed").any():
            self.data.fail(types == "undirected", "is undirected among directed links", "Give each kind a file.")
        return [kind for kind in ("directed", "undirected") if (types == kind).all()]

    def _check_lone_names(self, users: pl.Series, cells: pl.Series) -> None:
        """A line with one cell is someone without friends, unless it has only lost its separator."""
        lone = cells.is_null()
        if lone.any():
            has_spaces = users.filter(~lone).str.contains(" ", literal=True).any()
            self.data.fail(
                lone & users.str.contains("[,;]" if has_spaces else "[,; ]"), "has no separator after its user"
            )

    def _starts_with_header(self) -> bool:
        """A header in words that we do not know: its cells are names above numbers, or odd ones that never recur."""
        first, rest = self.cells[0].str.strip_chars(BLANKS), self.cells[1:SAMPLE]
        if rest.is_empty() or len(first) < 2:
            return False
        names = rest.list.head(2).explode().str.strip_chars(BLANKS)
        if not first.str.contains("^[0-9 ,.+-]*$").any() and names.str.contains("^[0-9 ,;+-]*$").all():
            return True
        is_unlike_ids = len(rest) >= MANY_ROWS and _is_unlike(first[:2], names)
        return (is_unlike_ids or any(map(is_header_word, first[:2]))) and not names.is_in(first[:2].implode()).any()

    def _layout(self, ends: Ends, users: pl.Series) -> str:
        widest = int(self.widths.max())  # type: ignore[arg-type]
        if ends.friends[1:] or (ends.is_open and widest > ends.friends[0] + 1):
            return "wide"
        if self._is_weighted:
            return "edges"
        if not self.ends and widest > 2:
            return self._without_names(widest)
        cells = self._column(ends.friends[0])
        if ends.is_plural:
            return "lists"
        separator = list_separator(users, cells)
        if not separator or users.str.contains(separator, literal=True).any():  # names such as "Lee, Ana"
            return "edges"
        listed = cells.filter(cells.str.contains(separator, literal=True)).head(SAMPLE).str.split(separator).explode()
        is_known = listed.str.strip_chars(BLANKS).is_in(users.implode())
        could_be_words = separator == SPACE and not listed.str.contains("^[0-9]*$").all()  # of names such as "Bo Ray"
        if is_known.sum() * 2 > len(listed) if could_be_words else is_known.any() or not self.ends:
            return "lists"
        self.data.need_all()  # they may be users further on
        return "edges"

    @lazy
    def _is_weighted(self) -> bool:
        """Whether unnamed third cells are numbers, of a sort that no name here is."""
        if self.ends or self.widths.max() != 3:
            return False
        thirds = self._column(2).str.strip_chars(BLANKS)
        if thirds.cast(pl.Float64, strict=False).has_nulls():
            return False
        names = pl.concat([self._column(0), self._column(1)]).str.strip_chars(BLANKS)
        is_fraction = not thirds.str.contains(INTEGER).all() and names.str.contains(INTEGER).all()
        return is_fraction or not names.cast(pl.Float64, strict=False).count()

    def _without_names(self, widest: int) -> str:
        """Rows of many lengths are lists. Rows of one length could be links with weights."""
        shares = self.widths.value_counts(sort=True, normalize=True, name="share")
        usual, share = shares.row(0)
        if usual == 2 and share >= 0.9:
            self.data.fail(
                self.widths > 2, "has more cells than the other lines", "Mend it, or pass --graph-format wide."
            )
        lengths = shares[self.widths.name].filter(shares[self.widths.name] > 1)
        if self.header or widest == 3 or len(lengths) == 1 or (share >= 0.9 and usual <= 4):
            self.data.fail(
                self.widths > 2,
                "has a third cell, which could be a weight or a second friend",
                "Pass --graph-format edges to ignore all cells after the second, or --graph-format wide to read them "
                "as friends. --columns USER,FRIEND picks two.",
            )
        return "wide"
