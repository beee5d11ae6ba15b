"""`ingest`: add what is new in some logs to a store."""

import os
from contextlib import ExitStack
from functools import partial
from typing import Any

import polars as pl

from logkin.engines import open_engine
from logkin.errors import UsageError
from logkin.files.blocks import reading
from logkin.jobs.inputs import Accounting, open_inputs
from logkin.notices import notice, plural, warn
from logkin.options import PathLike, Paths, check_options, listed, pick
from logkin.parsing.parse import Parsing
from logkin.parsing.reader import MAX_UNASKED
from logkin.store.adding import Adding
from logkin.store.manifest import read_manifest
from logkin.store.matching import Content
from logkin.store.writing import changing
from logkin.zones import Zone


def ingest(
    store: PathLike, *logs: Paths, tz: str | None = None, memory: str | int | None = None, **options: Any
) -> pl.DataFrame:
    """Add the lines that the store does not have yet, making it if need be. `tz` sets its default zone.

    Returns one row: how many requests were `added`, and the store's `total`.
    """
    check_options(options, Parsing, Accounting)
    path, parsing, zone = os.fspath(store), pick(Parsing, options), Zone.parse(tz) if tz else None
    anonymize = bool(options.get("anonymize") or ((found := read_manifest(path)) and found.anonymized))
    accounting = pick(Accounting, {**options, "anonymize": anonymize})
    with open_inputs(listed(logs), parsing, accounting, store=path) as inputs, ExitStack() as stack:
        if inputs.stores:
            raise UsageError(f"{inputs.stores[0].path} is a store. Ingest logs, or name both stores in one query.")
        for log in inputs.logs:  # before the store is locked
            if log.source.spool:
                with reading(log.source):
                    log.source.spool.fill()
        change = stack.enter_context(changing(path))
        manifest = change.manifest
        if anonymize and manifest.inputs and not manifest.anonymized:
            raise UsageError(f"{path} holds full addresses already. Ingest into a new store to use --anonymize.")
        manifest.anonymized |= anonymize
        contents = [
            (number, Content(log, parsing.encoding, manifest.anonymized))
            for number, log in enumerate(inputs.logs)
            if log.reading
        ]
        manifest.zone = zone.name if zone else manifest.zone or (inputs.zone_name if contents else None)
        before = sum(part.rows for part in manifest.parts)
        engine = stack.enter_context(open_engine(memory=memory))
        adding = Adding(change, engine, parsing, list(inputs.fields.values()), partial(inputs.watched, engine))
        account = adding.add(contents)
    if account.has_more_fields:
        warn(f"the records have so many different keys that some are not stored: the limit is {MAX_UNASKED} a block.")
    inputs.conclude(account)
    total = sum(part.rows for part in manifest.parts)
    masking = " Its addresses are masked." * manifest.anonymized
    notice(f"Added {plural(total - before, 'request')}. {path} holds {total:,}.{masking}")
    return pl.DataFrame({"added": [total - before], "total": [total]})
