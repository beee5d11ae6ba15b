"""`ingest`: add what is new in some logs to a store."""

import os
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.notices import notice, plural, warn
from logkin.engines import open_engine
from logkin.files.archives import unpack
from logkin.files.blocks import block_size, reading
from logkin.files.disks import absolute
from logkin.files.held_files import held_sources, spooled
from logkin.files.sources import Source
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import PathLike, Paths
from logkin.parsing.log import Log
from logkin.parsing.parse import ParseOptions
from logkin.parsing.reader import MAX_UNASKED
from logkin.pipeline.indexing import update_index
from logkin.pipeline.inputs import inputs_of
from logkin.pipeline.options import Options
from logkin.pipeline.tables import paths_and_frames
from logkin.store.access import access_of_logs
from logkin.store.additions import add
from logkin.store.manifest import Manifest, read_manifest
from logkin.store.new_lines import Content
from logkin.store.register import detect_as_before
from logkin.store.snapshot import open_stores
from logkin.store.transaction import changing
from logkin.times.clocks import Clock, Offsets
from logkin.times.zones import Zone

ONLY_LOGS = "and a store knows its requests by their lines. Ingest the logs, or name it beside the store in a query."


@public(keywords.Ingest, has_output=False)
def ingest(store: PathLike, *logs: Paths, **options: Unpack[keywords.Ingest]) -> pl.DataFrame:
    """Add the requests that the store does not have yet, making it if need be. `tz` sets its default zone.

    Of the file `config` it takes only `memory`, and for logs that the store does not know how lines are read.
    Returns one row: how many requests were `added`, and the store's `total`.
    """
    settings, tz = Options.of(options), options.get("tz")
    path, parsing, zone = os.fspath(store), settings.parsing, Zone.parse(tz) if tz else None
    given = [field.name for field in fields(ParseOptions) if options.get(field.name)]
    parsing.check()
    found = read_manifest(path) or Manifest()
    anonymize = bool(settings.accounting.anonymize or found.anonymized)
    accounting = replace(settings.accounting, anonymize=anonymize)
    with ExitStack() as stack:
        sources, parquets = _sources(path, logs, stack)
        detected = detect_as_before(sources, [found], given, parsing, stack)
        inputs = inputs_of(detected, [], [], parsing, accounting, stack)
        inputs = replace(inputs, skipped=[*inputs.skipped, *(Log(source, parsing) for source in parquets)])
        for log in inputs.logs:  # before the store is locked
            if log.source.spool:
                with reading(log.source):
                    log.source.spool.fill()
        change = stack.enter_context(changing(path, access_of_logs((log.source for log in inputs.logs), Path(path))))
        manifest = change.manifest
        if anonymize and manifest.inputs and not manifest.anonymized:
            raise UsageError(f"{path} holds full addresses already. Ingest into a new store to use --anonymize.")
        manifest.anonymized |= anonymize
        engine = stack.enter_context(open_engine(memory=settings.resources.memory))
        size = block_size(engine.stage_size)
        contents = [
            (number, Content(log, manifest.anonymized, size)) for number, log in enumerate(inputs.logs) if log.dialect
        ]
        before, is_first = manifest.rows, bool(contents) and not manifest.zone
        if zone or is_first:
            manifest.set_clock(Clock(zone) if zone else inputs.clock)
        log_zone = _log_zone(manifest)
        watch = partial(inputs.with_progress, engine)
        own_fields, keeps_copies = list(inputs.fields.values()), settings.selection.keep_copies
        account = add(change, engine, contents, own_fields, watch, keeps_copies=keeps_copies)
        if not zone and manifest.offsets is None and manifest.zone == log_zone:
            manifest.zone = _log_zone(manifest) or log_zone  # --log-tz has been put right
        if manifest.zone:
            offsets = account.offsets
            if found.version == 1 and manifest.offsets is not None:  # it has not noted those of its lines
                offsets = inputs.offsets(engine)
            manifest.set_clock(_followed(manifest.clock, offsets, is_first=is_first))
    update_index(path, settings.resources.memory)
    if account.has_more_fields:
        warn(f"the records have so many different keys that some are not stored: the limit is {MAX_UNASKED} a block.")
    inputs.conclude(account)
    masking = " Its addresses are masked." if manifest.anonymized else ""
    added = max(manifest.rows - before, 0)  # it may have found copies that an earlier release had counted
    notice(f"Added {plural(added, 'request')}. {path} holds {manifest.rows:,}.{masking}")
    return pl.DataFrame({"added": [added], "total": [manifest.rows]})


def _sources(store: str, logs: Any, stack: ExitStack) -> tuple[list[Source], list[Source]]:
    """The logs, such that each can be read more than once, and the Parquet files that lie beside them.

    The store's own files are no inputs.
    """
    paths, frames = paths_and_frames(logs)
    if frames:
        raise UsageError(f"a frame holds hits, {ONLY_LOGS}")
    stores, _ = open_stores(paths)
    if stores:
        raise UsageError(f"{stores[0].path} is a store. Ingest logs, or name both stores in one query.")
    own_files = absolute(store) + os.sep
    sources, parquets = unpack(
        [one for one in held_sources(paths, stack) if not one.location.startswith(own_files)], stack
    )
    for source in parquets:
        if source.named or not sources:
            raise UsageError(f"{source.name} is a Parquet file, {ONLY_LOGS}")
    return [spooled(one, stack) for one in sources], parquets


def _log_zone(manifest: Manifest) -> str | None:
    """The one in which all inputs' times without an offset are read."""
    names = {one.options["log_tz"] or "UTC" for one in manifest.inputs if not one.is_removed}
    return Zone.parse(names.pop()).name if len(names) == 1 else None


def _followed(clock: Clock, offsets: Offsets, *, is_first: bool) -> Clock:
    """A store's clock after some new lines. Those of another place never move the days that it has."""
    if clock.offsets is None:
        return clock
    both = clock.offsets + (offsets if is_first else offsets.near(clock.start.minutes))
    both = both if is_first else both.without_strays(clock.offsets)
    if zone := both.zone():
        return Clock(Zone(minutes=zone.minutes), both)
    return Clock(clock.start) if is_first else clock
