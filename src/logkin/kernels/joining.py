"""Writing rows of text from cells that were each formatted once."""

from logkin.kernels.declare import Bytes, Codes, Numbers, kernel
from logkin.kernels.primitives import copy_bytes, prefetch


@kernel
def join_cells(cells: Bytes, edges: Numbers, chosen: Codes, columns: int, rows: int, out: Bytes) -> int:
    """Each row's cells, one after another. `chosen` has a column's cell numbers for all rows, then the next one's."""
    size = 0
    for row in range(rows):
        for column in range(columns):
            cell = chosen[column * rows + row]
            if row + 8 < rows:
                prefetch(cells, edges[chosen[column * rows + row + 8]])
            copy_bytes(cells, edges[cell], out, size, edges[cell + 1] - edges[cell])
            size += edges[cell + 1] - edges[cell]
    return size
