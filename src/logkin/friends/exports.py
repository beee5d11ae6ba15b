"""The text that graph tools write: Matrix Market, KONECT, networkx's lists and adjacency matrices."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from logkin.base.errors import LogkinError
from logkin.friends.direction import stated_in
from logkin.friends.header import find_ends
from logkin.friends.links import ITEM, Announced, Direction, Links
from logkin.friends.plain import plain_link, plain_row
from logkin.friends.rows import BLANKS, SPACE, Lines, split_cells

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


def read_matrix_market(data: Lines, remarks: Sequence[str]) -> Links | None:
    banner = re.match(r"%%?matrixmarket\s+matrix\s+(\w+)\s+\w+\s+([\w-]+)", remarks[0].lower()) if remarks else None
    return _matrix_market(data, *banner.groups()) if banner else None


def read_export(data: Lines, remarks: Sequence[str], separator: str) -> Links | None:
    """The links in a graph tool's text. None unless the lines show that such a tool wrote them."""
    first, text = data.frame["line"][0], data.frame["line"]
    if name := next((name for name, start in UNREAD.items() if re.match(rf"(?i)\s*{start}", first)), None):
        raise LogkinError(f"{data.source} is {name}, which is not read. Save it as a list of links in CSV.")
    if remarks and (kind := re.match(r"%\s*(sym|asym|bip)\b", remarks[0])):
        users, friends = _cells(data, 2)[:2]
        links = Links.of_ends(users, friends, "KONECT", Direction(kind[1] == "sym", f"the file says {kind[1]}"))
        return _two_sided(links) if kind[1] == "bip" else replace(links, plain=plain_link(SPACE))
    has_attributes = text.head(1000).str.contains(ATTRIBUTES)
    if any(re.match(NETWORKX_HEADER, line) for line in remarks):
        return _multiline_list(data) if has_attributes.any() else _adjacency_list(data, separator)
    if has_attributes.all():
        return _with_attributes(data, stated_in(remarks))
    return None


def _cells(data: Lines, least: int, separator: str = SPACE) -> list[pl.Series]:
    """The first three columns."""
    cells = split_cells(data.frame["line"], separator)
    data.fail(cells.list.len().fill_null(0) < least, "has too few cells", "Mend it.")
    return [cells.list.get(index, null_on_oob=True) for index in range(3)]


def _two_sided(links: Links) -> Links:
    items = pl.col("friends").list.eval(ITEM + pl.element())
    return replace(links, frame=links.frame.with_columns(items), is_two_sided=True)


def _matrix_market(data: Lines, storage: str, symmetry: str) -> Links:
    sizes, entries = data.frame["line"][0].split(), replace(data, frame=data.frame.slice(1))
    if storage != "coordinate" or len(sizes) != 3 or not all(map(str.isdecimal, sizes)):
        raise LogkinError(f"{data.source} is no Matrix Market file of coordinates. Save the matrix as a sparse one.")
    users, friends, values = _cells(entries, 2)
    is_link = values.cast(pl.Float64, strict=False).ne_missing(0)
    direction = Direction(symmetry != "general", f"the file says {symmetry}")
    links = replace(
        Links.of_ends(users.filter(is_link), friends.filter(is_link), "Matrix Market", direction),
        announced=Announced(people=int(sizes[0]), entries=int(sizes[2])),
        entries=int((entries.frame["number"] > data.repeated).sum()),
    )
    return replace(links, plain=plain_link(SPACE, NONZERO)) if sizes[0] == sizes[1] else _two_sided(links)


def _with_attributes(data: Lines, direction: Direction | None) -> Links:
    text = data.frame["line"]
    separator = text.head(1).str.extract(ATTRIBUTES, 0).item()[0]
    bare = replace(data, frame=data.frame.with_columns(text.str.replace(ATTRIBUTES, "")))
    users, friends, more = _cells(bare, 2, separator)
    data.fail(more.is_not_null(), "names over two people, where a link has two", "Write it with a comma as delimiter.")
    return Links.of_ends(users, friends, "networkx's list of links", direction)


def _adjacency_list(data: Lines, separator: str) -> Links:
    cells = split_cells(data.frame["line"], separator)
    data.fail(cells.is_null(), "has a quote out of place")
    frame = pl.DataFrame({"user": cells.list.first(), "friends": cells.list.slice(1)})
    return Links(frame, "networkx's adjacency list", may_be_half=True, plain=plain_row(separator))


def _multiline_list(data: Lines) -> Links:
    """A line with a user and a number, and then a line for each friend."""
    data.need_all()
    text = data.frame["line"]
    is_friend = text.str.contains(ATTRIBUTES)
    users = text.str.replace(r"[\s,;|]+[0-9]+\s*$", "").set(is_friend, None).forward_fill()
    friends = text.str.replace(ATTRIBUTES, "").set(~is_friend, None)
    return Links.of_ends(users, friends, "networkx's multiline adjacency list")


def read_matrix(data: Lines, separator: str) -> Links | None:
    """An adjacency matrix: with the names in its first row and column, or a bare square of 0 and 1."""
    text = data.frame["line"]
    text = text.str.strip_suffix(separator) if text.str.ends_with(separator).all() else text
    top = split_cells(text.head(2), separator)
    if len(text) < 2 or top.has_nulls() or (width := len(top[1])) < 3:
        return None
    head = top[0].str.strip_chars(BLANKS)
    has_blank_corner = head[0] == "" or len(head) == width - 1
    could_be_square = len(text) == width if data.is_whole else len(text) <= width
    if not (has_blank_corner or could_be_square) or (len(head) < 10 and find_ends(head.to_list(), data.source)):
        return None
    cells = split_cells(text, separator)
    if cells.has_nulls() or (cells.slice(1).list.len() != width).any():
        return None
    data.need_all()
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
