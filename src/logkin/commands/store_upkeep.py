"""`store info`, `store prune` and `store remove`."""

import json
import os
import re
from datetime import UTC, date, datetime
from itertools import chain
from typing import Any, Unpack, overload

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.notices import inert, notice, plural
from logkin.engines import open_engine
from logkin.files.entries import base_name
from logkin.files.output import Output, deliver_frame
from logkin.files.sources import find_sources
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import PathLike, pick
from logkin.parsing.log import Log
from logkin.parsing.parse import ParseOptions
from logkin.parsing.reader import LINE
from logkin.pipeline.indexing import update_index
from logkin.store.change import StoreChange
from logkin.store.copies import sort_out_copies, spans_of
from logkin.store.manifest import Input, Part
from logkin.store.new_lines import Content
from logkin.store.parts import INPUT
from logkin.store.register import Register, options_of
from logkin.store.snapshot import Snapshot
from logkin.store.transaction import changing, existing_manifest
from logkin.times.moments import typed_time
from logkin.times.zones import INSTANT, microseconds


@overload
def info(store: PathLike, *, output: None = None, **options: Unpack[keywords.Info]) -> pl.DataFrame: ...
@overload
def info(store: PathLike, *, output: PathLike, **options: Unpack[keywords.Info]) -> None: ...
@public(keywords.Info)
def info(store: PathLike, *, inputs: bool = False, **options: Any) -> pl.DataFrame | None:
    """One row that says what the store holds, or with `inputs` a row for each log that it has taken."""
    snapshot = Snapshot(os.fspath(store), existing_manifest(os.fspath(store)))
    zone = snapshot.manifest.own_zone
    rows = _inputs(snapshot) if inputs else _summary(snapshot)
    rows = rows.with_columns(zone.attach(pl.col("first", "last").cast(INSTANT)))
    return deliver_frame(rows, pick(Output, options), zone=zone, inputs=snapshot.paths)


def _summary(snapshot: Snapshot) -> pl.DataFrame:
    manifest, parts = snapshot.manifest, snapshot.manifest.parts
    return pl.select(
        requests=pl.lit(snapshot.lines["kept"], pl.Int64),
        rejected=pl.lit(snapshot.lines["rejected"], pl.Int64),
        first=pl.lit(min((one.first for one in parts), default=None), pl.Int64),
        last=pl.lit(max((one.last for one in parts), default=None), pl.Int64),
        zone=pl.lit(manifest.own_zone.name),
        inputs=sum(not one.is_removed for one in manifest.inputs),
        files=len(parts),
        bytes=pl.lit(sum(part.bytes for part in parts), pl.Int64),
        anonymized=manifest.anonymized,
        version=manifest.version,
    )


def _inputs(snapshot: Snapshot) -> pl.DataFrame:
    time, usual = pl.col("time").to_physical(), options_of(ParseOptions())
    figures = {"requests": pl.len().cast(pl.Int64), "first": time.min(), "last": time.max()}
    tables = (snapshot.read(part, [INPUT, "time"]) for part in snapshot.manifest.parts)
    blank = pl.DataFrame(schema={INPUT: pl.Int32, "time": INSTANT})
    of_parts = pl.concat(rows.group_by(input=INPUT).agg(**figures) for rows in chain([blank], tables))
    totals = of_parts.group_by("input").agg(pl.col("requests").sum(), pl.col("first").min(), pl.col("last").max())

    def row(one: Input) -> tuple[int, str, str, str | None]:
        given = {name: value for name, value in one.options.items() if value != usual.get(name)}
        return one.id, one.name, ", ".join(one.formats), json.dumps(given) if given else None

    schema = {"input": pl.Int32, "name": pl.String, "format": pl.String, "options": pl.String}
    known = pl.DataFrame([row(one) for one in snapshot.manifest.inputs if not one.is_removed], schema, orient="row")
    rows = known.join(totals, on="input", how="left", maintain_order="left")
    return rows.select("input", "name", pl.col("requests").fill_null(0), "first", "last", "format", "options")


@public(keywords.NoKeywords, has_output=False)
def prune(store: PathLike, *, before: str | date, dry_run: bool = False) -> int:
    """Delete the requests before a date, a time or a span back from now. Returns how many there were.

    With `dry_run`, they are only counted.
    """
    path = os.fspath(store)
    snapshot = Snapshot(path, existing_manifest(path))
    zone = snapshot.manifest.own_zone
    if span := re.fullmatch(r"(\d+)[mM]", str(before).strip()):
        raise UsageError(
            f"--before {span[0]} is ambiguous: minutes or months? Write {span[1]}mo for months, or a time."
        )
    moment = zone.moment(typed_time(before, "--before", zone))
    local = pl.select(zone.text(pl.lit(moment.replace(microsecond=0)))).item()
    if moment > datetime.now(UTC):
        raise UsageError(f"--before {local} is in the future. Name a past time, or delete the store's folder.")
    cutoff, is_old = microseconds(moment), pl.col("time") < moment
    if dry_run:
        parts = [part for part in snapshot.manifest.parts if part.first < cutoff]
        count = sum(
            one.rows if one.last < cutoff else len(snapshot.read(one, ["time"]).filter(is_old)) for one in parts
        )
        notice(f"Would delete {count:,} of {plural(snapshot.manifest.rows, 'request')}: those before {local}.")
        return count
    with changing(path, keeps_retired=False) as change:
        manifest, rows = change.manifest, change.manifest.rows
        if old := [part for part in manifest.parts if part.first < cutoff]:
            lasts = (one.last if one.last < cutoff else _last_before(change, one, is_old) for one in old)
            times = [*(part.first for part in old), max(lasts) + 1, *(manifest.pruned or ())]
            manifest.pruned = [min(times), max(times)]
        manifest.set_files([part for part in manifest.files if part.last >= cutoff])
        change.remove(lambda part: part.first < cutoff, is_old)
    update_index(path)
    notice(f"Deleted {plural(rows - manifest.rows, 'request')} before {local}.")
    return rows - manifest.rows


def _last_before(change: StoreChange, part: Part, is_old: pl.Expr) -> int:
    return int(change.read(part, ["time"]).filter(is_old).select(pl.col("time").to_physical().max()).item())


@public(keywords.NoKeywords, has_output=False)
def remove(store: PathLike, input: PathLike | int) -> int:
    """Undo the ingest of one log, given by its file, its name or its number. Returns how many requests went.

    Requests that another input has too stay, and so do those of a log that this one has continued.
    """
    path = os.fspath(store)
    existing_manifest(path)
    typed = str(input) if isinstance(input, int) else os.fspath(input)
    with changing(path, keeps_retired=False) as change:
        known = _chosen(change, typed)
        name, earlier_names = known.name, [name for name, _ in known.earlier]
        if base_name(typed) != name and base_name(typed) in earlier_names:
            raise UsageError(inert(f"{name} has the requests of {typed} too. To remove both, give {known.id}."))
        is_continuation = earlier_names and typed != str(known.id)
        count = _remove_lines(change, known, only_continuation=bool(is_continuation))
    update_index(path)
    notice(f"Removed {inert(name)} and {plural(count, 'request')}. {path} holds {change.manifest.rows:,}.")
    if is_continuation:
        notice(f"Its first {plural(known.lines, 'line')} came from {inert(known.name)}, and stay.")
    return count


def _remove_lines(change: StoreChange, known: Input, *, only_continuation: bool) -> int:
    """Returns how many requests went. Their copies in other inputs take their place."""
    manifest, rows, span = change.manifest, change.manifest.rows, spans_of(change.manifest).get(known.id)
    if only_continuation:
        known.name, lines = known.earlier.pop()
        if lines == known.lines:  # it was only a copy
            return 0
        known.lines = lines
        known.forget_digests()
    else:
        known.mark_removed()
    change.remove(lambda part: known.id in part.inputs, (pl.col(INPUT) == known.id) & (pl.col(LINE) > known.lines))
    with open_engine() as engine:
        sort_out_copies(change, engine, [span] if span else [])
    if all(one.is_removed for one in manifest.inputs):
        manifest.pruned = None
        if manifest.offsets is not None:
            manifest.zone = manifest.offsets = None
    return rows - manifest.rows


def _chosen(change: StoreChange, typed: str) -> Input:
    inputs = [one for one in change.manifest.inputs if not one.is_removed]
    listing = f"`logkin store info {change.folder.path} --inputs` lists them"
    if os.path.isfile(typed):
        register, (source,) = Register(change.manifest), find_sources([typed])
        parsing = pick(ParseOptions, register.options_for(source, {}, ParseOptions()) or {})
        content = Content(Log(source, parsing), change.manifest.anonymized)
        if match := register.match(content, content.first_record_digest()):
            return match.known
    named = [one for one in inputs if base_name(typed) in (one.name, *(name for name, _ in one.earlier))]
    found = (
        [one for one in inputs if typed == str(one.id)]
        or [one for one in named if one.name == base_name(typed)]
        or named
    )
    if not found:
        raise UsageError(f"{typed} is none of the store's inputs. {listing}.")
    if found[1:]:
        raise UsageError(f"{len(found)} inputs are called {base_name(typed)}. Give the number of one: {listing}.")
    return found[0]
