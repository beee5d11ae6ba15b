"""Keeping the copies among a store's requests apart from its hits, so that those have each request once."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from logkin.engines.dataset import Engine
from logkin.engines.scratch import Scratch
from logkin.hits import Hits
from logkin.ledger.copies import Ledger, overlaps, rows_among
from logkin.ledger.traces import COLUMNS, Trace, traces_of
from logkin.parsing.reader import LINE, LOG
from logkin.store.change import StoreChange
from logkin.store.manifest import COPIES, HITS, Manifest, Part
from logkin.store.parts import INPUT
from logkin.store.snapshot import origins_in

Span = tuple[int, int]  # a first and a last time, in microseconds since 1970

SECOND = 10**6


@dataclass(frozen=True)
class _Compared:
    """Which of a file's rows a ledger has."""

    part: Part
    rows: pl.DataFrame  # each `row` of the file, and whether it `is_in_span`
    ids: range


def spans_of(manifest: Manifest) -> dict[int, Span]:
    """The whole seconds in which each input has its rows."""
    times = defaultdict[int, list[int]](list)
    for part in manifest.files:
        for number, ends in part.times_by_input.items():
            times[number] += ends
    return {
        number: (min(ends) // SECOND * SECOND, (max(ends) // SECOND + 1) * SECOND - 1) for number, ends in times.items()
    }


def sort_out_copies(change: StoreChange, engine: Engine, changed: Collection[Span]) -> None:
    """Move rows between the hits and the copies, after inputs with these spans have gained or lost rows."""
    if not changed:
        return
    manifest, span = change.manifest, (min(one[0] for one in changed), max(one[1] for one in changed))
    spans = {number: own for number, own in spans_of(manifest).items() if own[0] <= span[1] and span[0] <= own[1]}
    files = [part for part in manifest.files if not spans.keys().isdisjoint(part.inputs)]
    shared = overlaps(spans.values())
    with closing(Scratch()) as disk:
        compare = partial(_compared, change, engine, disk, spans, span)
        # Rotated logs overlap by a second or two. A look at the files of those seconds shows that there is no copy.
        near = [part for part in files if any(part.overlaps(*one) for one in shared)]
        ledger, compared = compare(near)
        has_copies = any(part.folder == COPIES and part.overlaps(*span) for part in files)
        if not (has_copies or ledger.may_have_copies(span[0] // SECOND, span[1] // SECOND)):
            return
        if near != files:
            ledger, compared = compare(files)
        _move(change, compared, ledger.copies())
    for known in manifest.inputs:  # another input has taken the place of one that `repair` left incomplete
        if known.id in spans and not known.has_bookmark and not any(known.id in part.inputs for part in manifest.parts):
            change.remove(lambda part: part.folder == COPIES, pl.col(INPUT) == known.id)
            known.mark_removed()


def _compared(
    change: StoreChange, engine: Engine, disk: Scratch, ids: Collection[int], span: Span, files: Sequence[Part]
) -> tuple[Ledger, list[_Compared]]:
    """A ledger of these inputs' rows in these files."""

    def traced(part: Part) -> tuple[Part, pl.DataFrame, dict[int, Trace]]:
        rows = change.read(part, [INPUT if name == LOG else name for name in (*COLUMNS, LINE)]).rename({INPUT: LOG})
        rows = rows.with_row_index("row").filter(pl.col(LOG).is_in(list(ids)))
        places = rows.select("row", is_in_span=pl.col("time").to_physical().is_between(*span))
        return part, places, traces_of(Hits.of(rows.drop("row")), is_masked=change.manifest.anonymized)

    ledger = Ledger(origins_in(change.manifest, str(change.folder.path)), disk, engine.buffer_size)
    return ledger, [_Compared(part, rows, ledger.add(traces)) for part, rows, traces in engine.items(files).map(traced)]


def _move(change: StoreChange, compared: Sequence[_Compared], copies: pl.DataFrame) -> None:
    """Move rows between hits/ and _copies/. Those outside the span stay, since the ledger lacks inputs there."""
    files = {part.path: [part] for part in change.manifest.files}

    def leaving(folder: str) -> Iterator[pl.DataFrame]:
        for one in (one for one in compared if one.part.folder == folder):
            is_copy = np.zeros(len(one.rows), np.bool_)
            is_copy[rows_among(one.ids, copies)] = True
            if len(wrong := one.rows.filter("is_in_span", is_copy != (folder == COPIES))["row"]):
                rows, is_wrong = change.read(one.part), pl.int_range(pl.len()).is_in(wrong.implode())
                files[one.part.path] = [change.write(rest, folder) for rest in change.cut([rows.filter(~is_wrong)])]
                yield rows.filter(is_wrong)

    moved = [change.write(rows, to) for at, to in ((HITS, COPIES), (COPIES, HITS)) for rows in change.cut(leaving(at))]
    change.manifest.set_files([*(part for parts in files.values() for part in parts), *moved])
