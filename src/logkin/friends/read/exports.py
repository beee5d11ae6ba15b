"""The text that graph tools write: Matrix Market, KONECT, networkx's lists and adjacency matrices."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from logkin.base.errors import LogkinError
from logkin.friends.read.direction import stated_in
from logkin.friends.read.header import find_link_columns
from logkin.friends.read.links import ITEM, NO_LINKS, Announced, Direction, Layout, Links, frame_of_ends, rows_below
from logkin.friends.read.plain import plain_link, plain_row
from logkin.friends.read.rows import BLANKS, SPACE, Lines, split_cells

NETWORKX_HEADER = r"# GMT \w{3} \w{3} +[0-9]+ [0-9:]{8} "
ATTRIBUTES = r"[ \t,;|]\{(?:['\"][^'\"]*['\"]:.*)?\}\s*$"  # of a link, as networkx writes them
NONZERO = r"-?(?:0\.0{0,99})?[1-9][0-9]*(?:\.[0-9]*)?(?:[eE][+-]?[0-9]{1,2})?"
UNREAD = {
    "XML": r"<(?:\?xml|!doctype|graphml|gexf|html)",
    "GML": r"graph\s*\[\s*(?:$|node|directed)",
    "Pajek": r"\*(?:vertices|network)",
    "UCINET's DL": r"dl(?:\s*$|[\s,]+n[rcm]?\s*=)",
    "DOT": r"(?:strict )?(?:di)?graph\b[^,:]*\{",
}


def sniff_matrix_market(rows: Lines, remarks: Sequence[str]) -> Layout | None:
    banner = re.match(r"%%?matrixmarket\s+matrix\s+(\w+)\s+\w+\s+([\w-]+)", remarks[0].lower()) if remarks else None
    if not banner:
        return None
    (storage, symmetry), sizes = banner.groups(), rows.text[0].split()
    if storage != "coordinate" or len(sizes) != 3 or not all(map(str.isdecimal, sizes)):
        raise LogkinError(f"{rows.source} is no Matrix Market file of coordinates. Save the matrix as a sparse one.")
    direction, announced = (
        Direction(symmetry != "general", f"the file says {symmetry}"),
        Announced(int(sizes[0]), int(sizes[2])),
    )
    facts = Links(NO_LINKS, "Matrix Market", direction, may_be_half=True, announced=announced)
    layout = Layout(facts, _nonzero_entries, plain_link(SPACE, NONZERO), rows_below(rows.frame["number"][0]))
    return layout if sizes[0] == sizes[1] else _two_sided(layout)


def sniff_export(rows: Lines, remarks: Sequence[str], separator: str) -> Layout | Links | None:
    """The layout of KONECT's or networkx's files. None unless the lines show that one of these wrote them."""
    if name := next((name for name, start in UNREAD.items() if re.match(rf"(?i)\s*{start}", rows.text[0])), None):
        raise LogkinError(f"{rows.source} is {name}, which is not read. Save it as a list of links in CSV.")
    if remarks and (kind := re.match(r"%\s*(sym|asym|bip)\b", remarks[0])):
        facts = Links(NO_LINKS, "KONECT", Direction(kind[1] == "sym", f"the file says {kind[1]}"), may_be_half=True)
        layout = Layout(facts, lambda some: frame_of_ends(*_cells(some)[:2]), plain_link(SPACE))
        return _two_sided(layout) if kind[1] == "bip" else layout
    has_attributes = rows.text.head(1000).str.contains(ATTRIBUTES)
    if any(re.match(NETWORKX_HEADER, line) for line in remarks):
        if has_attributes.any():
            return _multiline_list(rows)
        facts = Links(NO_LINKS, "networkx's adjacency list", may_be_half=True)
        return Layout(facts, partial(_adjacency_list, separator), plain_row(separator))
    if has_attributes.all():
        facts = Links(NO_LINKS, "networkx's list of links", stated_in(remarks), may_be_half=True)
        return Layout(facts, partial(_links_with_attributes, rows.text.head(1).str.extract(ATTRIBUTES, 0).item()[0]))
    return None


def _cells(rows: Lines, separator: str = SPACE) -> list[pl.Series]:
    """The first three columns, of which each row must have two."""
    cells = split_cells(rows.text, separator)
    rows.fail(cells.list.len().fill_null(0) < 2, "has too few cells", "Mend it.")
    return [cells.list.get(index, null_on_oob=True) for index in range(3)]


def _two_sided(layout: Layout) -> Layout:
    """The layout with the second column as items, which are not the users of the same number."""
    items = pl.col("friends").list.eval(ITEM + pl.element())
    facts = replace(layout.facts, is_two_sided=True)
    return replace(layout, facts=facts, read=lambda rows: layout.read(rows).with_columns(items), plain=None)


def _nonzero_entries(rows: Lines) -> pl.DataFrame:
    users, friends, values = _cells(rows)
    is_link = values.cast(pl.Float64, strict=False).ne_missing(0)
    return frame_of_ends(users.filter(is_link), friends.filter(is_link))


def _links_with_attributes(separator: str, rows: Lines) -> pl.DataFrame:
    users, friends, more = _cells(rows.with_text(rows.text.str.replace(ATTRIBUTES, "")), separator)
    rows.fail(more.is_not_null(), "names over two people, where a link has two", "Write it with a comma as delimiter.")
    return frame_of_ends(users, friends)


def _adjacency_list(separator: str, rows: Lines) -> pl.DataFrame:
    cells = split_cells(rows.text, separator)
    rows.fail(cells.is_null(), "has a quote out of place")
    return pl.DataFrame({"user": cells.list.first(), "friends": cells.list.slice(1)})


def _multiline_list(rows: Lines) -> Links:
    """The links of a list that has a line with a user and a number, and then a line for each friend."""
    rows.need_whole_text()
    is_friend = rows.text.str.contains(ATTRIBUTES)
    users = rows.text.str.replace(r"[\s,;|]+[0-9]+\s*$", "").set(is_friend, None).forward_fill()
    friends = rows.text.str.replace(ATTRIBUTES, "").set(~is_friend, None)
    return Links.of_ends(users, friends, "networkx's multiline adjacency list")


def read_matrix(lines: Lines, separator: str) -> Links | None:
    """An adjacency matrix: with the names in its first row and column, or a bare square of 0 and 1."""
    text = lines.text
    text = text.str.strip_suffix(separator) if text.str.ends_with(separator).all() else text
    top = split_cells(text.head(2), separator)
    if len(text) < 2 or top.has_nulls() or (width := len(top[1])) < 3:
        return None
    head = top[0].str.strip_chars(BLANKS)
    has_blank_corner = head[0] == "" or len(head) == width - 1
    could_be_square = len(text) <= width if lines.is_sample else len(text) == width
    if not (has_blank_corner or could_be_square) or (
        len(head) < 10 and find_link_columns(head.to_list(), lines.source)
    ):
        return None
    cells = split_cells(text, separator)
    if cells.has_nulls() or (cells.slice(1).list.len() != width).any():
        return None
    lines.need_whole_text()
    columns, rows = head.tail(width - 1), cells.slice(1).list.first().str.strip_chars(BLANKS)
    values = _numbers(cells.slice(1).list.slice(1))
    starts_with_data = not has_blank_corner and head.head(1).cast(pl.Float64, strict=False).count()
    if values is None or starts_with_data or columns.is_duplicated().any() or (columns == "").any():
        bare = _numbers(cells) if len(text) == width == len(head) else None
        names = pl.int_range(width, eager=True)
        return matrix_links(names, names, bare) if bare is not None and bare.is_in([0.0, 1.0]).all() else None
    is_square = len(rows) == len(columns) and rows.sort().equals(columns.sort())
    return (
        matrix_links(rows, columns, values)
        if is_square or (has_blank_corner and values.is_in([0.0, 1.0]).all())
        else None
    )


def _numbers(rows: pl.Series) -> pl.Series | None:
    """Row after row. An empty cell is 0. None if a cell is no number."""
    cells = rows.explode().str.strip_chars(BLANKS).replace("", "0").str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False)
    return None if numbers.has_nulls() else numbers


def matrix_links(rows: pl.Series, columns: pl.Series, values: pl.Series) -> Links:
    places = (values != 0).arg_true()
    links = Links.of_ends(
        rows.gather(places // len(columns)), columns.gather(places % len(columns)), "an adjacency matrix"
    )
    return links.with_people(rows)
