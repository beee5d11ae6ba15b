"""Writing rows of text from cells that were each formatted once."""

from logkin.kernels.declare import Bytes, Codes, Numbers, helper, kernel
from logkin.kernels.letters import COMMA, NEWLINE, ZERO
from logkin.kernels.primitives import copy_bytes, prefetch

ROWS_AT_ONCE = 64


@kernel
def join_cells(cells: Bytes, spans: Numbers, chosen: Codes, columns: int, rows: int, out: Bytes) -> int:
    """Each row's cells, one after another. `chosen` has a column's cell numbers for all rows, then the next one's."""
    size = 0
    for first in range(0, rows, ROWS_AT_ONCE):
        last = min(first + ROWS_AT_ONCE, rows)
        # These loads do not wait for one another, as those of the copying would.
        for column in range(columns):
            for row in range(first, last):
                prefetch(cells, spans[2 * chosen[column * rows + row]])
        for row in range(first, last):
            for column in range(columns):
                cell = 2 * chosen[column * rows + row]
                start, end = spans[cell], spans[cell + 1]
                copy_bytes(cells, start, out, size, end - start)
                size += end - start
    return size


@helper
def _put_cell(cells: Bytes, ends: Numbers, cell: int, after: int, out: Bytes, size: int) -> int:
    length = ends[cell + 1] - ends[cell]
    copy_bytes(cells, ends[cell], out, size, length)
    out[size + length - 1] = after
    return int(size + length)


@kernel
def join_lists(
    cells: Bytes,
    ends: Numbers,
    firsts: Codes,
    seconds: Codes,
    counts: Codes,
    items: Codes,
    rows: int,
    marks: Bytes,
    out: Bytes,
) -> int:
    """Rows of two cells, a count and a list of so many cells. Each cell ends with a spare byte.

    `marks` has the bytes after the first cell, the second and the count, and the quote around a list of several. The
    last two may be 0, for none. If the count ends the line, there are no lists.
    """
    size = item = 0
    for row in range(rows):
        prefetch(ends, int(seconds[min(row + 16, rows - 1)]))
        prefetch(cells, ends[seconds[min(row + 8, rows - 1)]])
        size = _put_cell(cells, ends, int(firsts[row]), marks[0], out, size)
        size = _put_cell(cells, ends, int(seconds[row]), marks[1], out, size)
        count = int(counts[row])
        if marks[2]:
            unit = 1
            while unit * 10 <= count:
                unit *= 10
            while unit > 1:
                out[size] = ZERO + count // unit % 10
                size, unit = size + 1, unit // 10
            out[size], out[size + 1] = ZERO + count % 10, marks[2]
            size += 2
        if marks[2] != NEWLINE:
            quotes = count > 1 and marks[3] != 0
            out[size] = marks[3]
            size += quotes
            for at in range(item, item + count):
                size = _put_cell(cells, ends, int(items[at]), COMMA, out, size)
            item += count
            out[size - 1] = marks[3]
            size += quotes
            out[size - 1] = NEWLINE
    return size
