"""Adding logs to a store, and bringing its index up to date."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.notices import inert, notice, warn
from logkin.base.process_settings import reuse_memory
from logkin.columns.masks import mask_text
from logkin.engines import open_engine
from logkin.files.blocks import block_size, reading
from logkin.files.sources import Source
from logkin.options.config import NAME, OF_STORES, as_toml
from logkin.parsing.account import Account
from logkin.pipeline.indexing import update_index
from logkin.pipeline.inputs import Inputs, inputs_of
from logkin.pipeline.options import Options, Selection
from logkin.pipeline.site_names import site_in
from logkin.store.access import access_of_logs
from logkin.store.additions import add
from logkin.store.folder import Folder
from logkin.store.manifest import Manifest, read_manifest
from logkin.store.new_lines import Content
from logkin.store.register import detect_as_before
from logkin.store.transaction import changing
from logkin.times.clocks import Clock, Offsets
from logkin.times.zones import Zone


@dataclass(frozen=True)
class Ingested:
    inputs: Inputs
    account: Account
    manifest: Manifest
    added: int


def ingest_sources(path: str, sources: Sequence[Source], settings: Options, zone: str | None) -> Ingested:
    """Add the sources' new lines to a store.

    The store's zone becomes `zone`. Without one, a new store takes the clock of its first logs, and then follows that
    clock's changes.
    """
    parsing, own_zone = settings.parsing, Zone.parse(zone) if zone else None
    parsing.check()
    found = read_manifest(path)
    anonymize = bool(settings.accounting.anonymize or (found and found.anonymized))
    with ExitStack() as stack:
        detected = detect_as_before(sources, [found] if found else [], settings.explicit_parsing, parsing, stack)
        inputs = inputs_of(detected, [], [], parsing, replace(settings.accounting, anonymize=anonymize), stack)
        for log in inputs.logs:  # before the store is locked
            if log.source.spool:
                with reading(log.source):
                    log.source.spool.fill()
        change = stack.enter_context(changing(path, access_of_logs((log.source for log in inputs.logs), Path(path))))
        manifest = change.manifest
        if anonymize and manifest.inputs and not manifest.anonymized:
            raise UsageError(f"{path} holds full addresses already. Ingest into a new store to use --anonymize.")
        if not manifest.inputs:
            _give_settings(change.folder, settings.selection, is_masked=anonymize)
        manifest.anonymized |= anonymize
        engine = stack.enter_context(open_engine(memory=settings.resources.memory))
        reuse_memory(engine.buffer_size)
        size = block_size(engine.buffer_size)
        contents = [
            (number, Content(log, manifest.anonymized, size)) for number, log in enumerate(inputs.logs) if log.dialect
        ]
        before, is_first = manifest.rows, bool(contents) and not manifest.zone
        if own_zone or is_first:
            manifest.set_clock(Clock(own_zone) if own_zone else inputs.clock)
        log_zone = _log_zone(manifest)
        watch = partial(inputs.with_progress, engine)
        own_fields, keeps_copies = list(inputs.fields.values()), settings.selection.keep_copies
        account = add(change, engine, contents, own_fields, watch, keeps_copies=keeps_copies)
        for known in manifest.inputs:
            known.host = known.host or site_in(known.path, inputs.sites)
        if not own_zone and manifest.offsets is None and manifest.zone == log_zone:
            manifest.zone = _log_zone(manifest) or log_zone  # a zone that came from --log-tz changes with that option
        if manifest.zone:
            offsets = account.offsets
            if found and found.version == 1 and manifest.offsets is not None:  # it has not noted those of its lines
                offsets = inputs.offsets(engine)
            manifest.set_clock(_followed(manifest.clock, offsets, is_first=is_first))
    update_index(path, settings.resources.memory)
    # It may have found copies that an earlier release had counted.
    return Ingested(inputs, account, manifest, max(manifest.rows - before, 0))


def _give_settings(folder: Folder, chosen: Selection, *, is_masked: bool) -> None:
    """A new store's own file, unless its owner has written one."""
    if is_masked and chosen.exclude:
        given = pl.Series(chosen.exclude)
        chosen = replace(chosen, exclude=tuple(given.filter(mask_text(given, "other") == given)))
        if len(chosen.exclude) < len(given):
            warn("an anonymized store cannot exclude by a whole address or other private text. Name its /24 instead.")
    own = {name: values for name in OF_STORES if (values := getattr(chosen, name))}
    if own and not (folder.path / NAME).exists():
        folder.write_whole(NAME, as_toml(own), folder.manifest_access)
        notice(f"Wrote {', '.join(own)} to {inert(str(folder.path / NAME))}, which every job on this store reads.")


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
