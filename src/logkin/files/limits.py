"""`--limit`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import polars as pl

from logkin.base.errors import UsageError
from logkin.engines.dataset import Engine
from logkin.files.output import Rows
from logkin.hits import Hits
from logkin.hits.arrays import numbered

N = TypeVar("N")


def check_limit(limit: int | None) -> None:
    if limit is not None and limit < 0:
        raise UsageError("--limit cannot be negative.")


def first_rows(engine: Engine, rows: Rows[N], limit: int | None) -> Rows[N]:
    """The first `limit` rows. No further piece is computed once there are enough."""

    def pieces(room: int) -> Iterator[tuple[pl.DataFrame | Hits, N]]:
        for piece, note in rows.pieces:
            if len(piece) >= room:
                yield piece.take(numbered(room)).trimmed() if isinstance(piece, Hits) else piece.head(room), note
                return
            room -= len(piece)
            yield piece, note

    return rows if limit is None else replace(rows, pieces=engine.items(pieces(limit)))
