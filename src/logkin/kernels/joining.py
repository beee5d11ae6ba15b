"""Writing rows of text from cells that were each formatted once."""

from logkin.kernels.declare import Bytes, Codes, Numbers, kernel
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
