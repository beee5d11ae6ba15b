"""`store info` and `store prune`."""

import os
from datetime import date
from typing import Any

import polars as pl

from logkin.files.output import deliver_frame
from logkin.notices import notice, plural
from logkin.options import PathLike
from logkin.store.reading import Snapshot
from logkin.store.writing import changing, existing_manifest
from logkin.zones import INSTANT, Zone, microseconds


def info(store: PathLike, **options: Any) -> pl.DataFrame | None:
    """One row that says what the store holds."""
    manifest = existing_manifest(os.fspath(store))
    snapshot, zone, parts = Snapshot(os.fspath(store), manifest), Zone.parse(manifest.zone or "UTC"), manifest.parts
    first, last = min((one.first for one in parts), default=None), max((one.last for one in parts), default=None)
    row = pl.select(
        requests=pl.lit(snapshot.lines["kept"], pl.Int64),
        rejected=pl.lit(snapshot.lines["rejected"], pl.Int64),
        first=zone.attach(pl.lit(first, pl.Int64).cast(INSTANT)),
        last=zone.attach(pl.lit(last, pl.Int64).cast(INSTANT)),
        zone=pl.lit(zone.name),
        inputs=len(manifest.inputs),
        files=len(parts),
        bytes=pl.lit(sum(part.bytes for part in parts), pl.Int64),
        anonymized=manifest.anonymized,
        version=manifest.version,
    )
    return deliver_frame(row, options, zone=zone, inputs=snapshot.paths)


def prune(store: PathLike, *, before: str | date) -> int:
    """Delete the requests before a date, a time or a span back from now. Returns how many there were."""
    existing_manifest(os.fspath(store))
    with changing(os.fspath(store)) as change:
        moment = change.zone.moment(before, "--before")
        cutoff = microseconds(moment)
        gone = [part for part in change.manifest.parts if part.last < cutoff]
        change.manifest.parts = [part for part in change.manifest.parts if part.last >= cutoff]
        removed = sum(part.rows for part in gone) + change.remove(
            lambda part: part.first < cutoff, pl.col("time") < moment
        )
        for known in change.manifest.inputs:
            known.pruned_before = max(known.pruned_before or 0, cutoff)
        change.keeps_retired = False
    local = moment.astimezone(change.zone.tzinfo).isoformat(timespec="seconds")
    notice(f"Deleted {plural(removed, 'request')} before {local}.")
    return removed
