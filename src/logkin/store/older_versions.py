"""Stores of the older format versions. They are read as they are, and migrated by their first change."""

import base64
import zlib
from typing import Any

import numpy as np
import polars as pl

from logkin.columns import own_column
from logkin.columns.privacy import hide_for_store
from logkin.hits import Hits
from logkin.parsing.reader import LINE
from logkin.store.change import StoreChange
from logkin.store.manifest import COPIES, HITS, VERSION, Input
from logkin.store.parts import INPUT, verified
from logkin.times.zones import Zone

LINES = 2**40  # versions 2 and 3 called a row by its input times this, plus its line


def with_new_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """An older manifest's JSON, with the fields of today's. Its `version` stays."""
    pruned_before = max((one.get("pruned_before") or 0 for one in fields["inputs"]), default=0)
    inputs = [
        {name: value for name, value in one.items() if name not in ("ends", "pruned_before")}
        | {"digests": one["digests"][-2:]}  # it had those of all chunks
        for one in fields["inputs"]
    ]
    first = min((span[0] for span in fields.get("offsets") or ()), default=0)  # of all that it ever held
    fields = {
        "copies": [],
        "pruned": [first, pruned_before] if pruned_before > first else None,
        **fields,
        "inputs": inputs,
    }
    # Version 1 did not note whether its zone was given. One that is only an offset was the first log's.
    if fields["version"] == 1 and fields["parts"] and (minutes := Zone.parse(fields["zone"] or "UTC").minutes):
        first = min(part["first"] for part in fields["parts"])
        fields["offsets"] = [(first, first, minutes)]
    return fields


def migrate(change: StoreChange) -> None:
    """The parts stay as they are, unless their text has to be masked again. Those of version 1 get checksums.

    In any version, an own field whose name a column has since taken gets its prefix.
    """
    store, manifest = str(change.folder.path), change.manifest
    if manifest.has_old_masks:
        manifest.parts = [change.write(hide_for_store(Hits.of(change.read(part))).frame()) for part in manifest.parts]
    files = manifest.files
    for place, part in enumerate(files):
        if renamed := {name: own_column(name) for name in part.extras if name != own_column(name)}:
            files[place] = change.write(change.read(part).rename(renamed), part.folder)
    manifest.set_files([verified(store, part) if part.checksum is None else part for part in files])
    if any(one.shared for one in manifest.inputs):
        _write_shared_lines(change)
    manifest.version = VERSION


def _write_shared_lines(change: StoreChange) -> None:
    """An input only noted which rows of other inputs its copies are. It gets rows of its own for them."""
    manifest = change.manifest
    shared = pl.concat(_shared_lines(one) for one in manifest.inputs if one.shared)
    holders = set((shared["row"] // LINES).unique())
    removed = [one.id for one in manifest.inputs if one.is_removed]
    # A removed input's rows had stayed for the others' sake. The first of those now takes each.
    is_heir = (pl.col("row") // LINES).is_in(removed) & pl.col("row").is_first_distinct()
    shared, written = shared.with_columns(is_heir=is_heir), []
    for part in (one for one in manifest.parts if not holders.isdisjoint(one.inputs)):
        rows = change.read(part).with_columns(_row=pl.col(INPUT).cast(pl.Int64) * LINES + pl.col(LINE))
        rows = rows.drop(INPUT, LINE).join(shared.rename({"row": "_row", "is_heir": "_is_heir"}), on="_row")
        for (is_hit,), some in rows.sort(INPUT, LINE).drop("_row").partition_by("_is_heir", as_dict=True).items():
            written += [change.write(one, HITS if is_hit else COPIES) for one in change.cut([some.drop("_is_heir")])]
    change.remove(lambda part: not set(removed).isdisjoint(part.inputs), pl.col(INPUT).is_in(removed))
    manifest.set_files([*manifest.files, *written])
    for one in manifest.inputs:
        one.shared = ""


def _shared_lines(known: Input) -> pl.DataFrame:
    """The lines that an input shares, unpacked from runs: the first line, the first row and the length of each."""
    runs = np.frombuffer(zlib.decompress(base64.b64decode(known.shared)), "<i8").reshape(3, -1).cumsum(axis=1)
    lines, rows, lengths = runs
    steps = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    table = pl.DataFrame({LINE: np.repeat(lines, lengths) + steps, "row": np.repeat(rows, lengths) + steps})
    return table.with_columns(pl.lit(known.id, pl.Int32).alias(INPUT))
