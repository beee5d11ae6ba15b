"""`ingest`: add what is new in some logs to a store."""

import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.notices import notice, plural, warn
from logkin.files.archives import unpack
from logkin.files.disks import absolute
from logkin.files.held_files import held_sources, spooled
from logkin.files.sources import Source
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import PathLike, Paths
from logkin.parsing.log import Log
from logkin.parsing.reader import MAX_UNASKED
from logkin.pipeline.ingestion import ingest_sources
from logkin.pipeline.options import Options
from logkin.pipeline.tables import paths_and_frames
from logkin.store.snapshot import open_stores

ONLY_LOGS = "and a store knows its requests by their lines. Ingest the logs, or name it beside the store in a query."


@public(keywords.Ingest, has_output=False)
def ingest(store: PathLike, *logs: Paths, **options: Unpack[keywords.Ingest]) -> pl.DataFrame:
    """Add the requests that the store does not have yet, making it if need be. `tz` sets its default zone.

    Of the file `config` it takes `memory`, and for logs that the store does not know how lines are read. A new store
    gets that file's `site`, `kind`, `bot`, `exclude`, `goal` and `title` as its own.
    Returns one row: how many requests were `added`, and the store's `total`.
    """
    path, settings = os.fspath(store), Options.of(options)
    with ExitStack() as stack:
        sources, parquets = _sources(path, logs, stack)
        done = ingest_sources(path, sources, settings, zone=options.get("tz"))
    if done.account.has_more_fields:
        warn(f"the records have so many different keys that some are not stored: the limit is {MAX_UNASKED} a block.")
    skipped = [*done.inputs.skipped, *(Log(source, settings.parsing) for source in parquets)]
    replace(done.inputs, skipped=skipped).conclude(done.account)
    masking = " Its addresses are masked." if done.manifest.anonymized else ""
    notice(f"Added {plural(done.added, 'request')}. {path} holds {done.manifest.rows:,}.{masking}")
    return pl.DataFrame({"added": [done.added], "total": [done.manifest.rows]})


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
