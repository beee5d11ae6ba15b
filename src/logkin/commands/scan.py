"""`scan`: the hits as a Polars LazyFrame."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Unpack

import polars as pl
from polars.io.plugins import register_io_source

from logkin.base.errors import UsageError
from logkin.columns.filters import Filters
from logkin.engines.notes import beside_note
from logkin.hits import Hits
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs
from logkin.parsing.account import Account, total
from logkin.pipeline.load import stream
from logkin.pipeline.options import Options
from logkin.pipeline.run import Run, in_zone, open_run
from logkin.pipeline.tables import paths_and_frames
from logkin.times.zones import Zone


@public(keywords.Scan, has_output=False)
def scan(*logs: Logs, **options: Unpack[keywords.Scan]) -> pl.LazyFrame:
    """The hits with every column. The logs are read when the frame is collected, and only for the columns in use."""
    paths, frames = paths_and_frames(logs)
    inputs = (*paths, *frames)  # an iterator would not last until the frame is collected
    chosen = Options.of(options)
    with open_run(inputs, replace(chosen, accounting=replace(chosen.accounting, rejects=None))) as first:
        if first.inputs.has_pipes:
            raise UsageError("scan reads its input each time it is collected, so it cannot take a pipe. Use clean.")
        schema = in_zone(first.zone, first.schema(first.known).to_frame()).schema
    replace(first, filters=Filters()).conclude(Account())  # no filter has been applied yet

    def read(names: list[str], _: pl.Expr | None) -> Iterator[pl.DataFrame]:
        with open_run(inputs, chosen) as run:
            accounts = []
            for hits, account, _zone in hits_with(run, names):
                accounts.append(account)
                yield in_zone(first.zone, hits)
        run.conclude(total(accounts))

    return lazy_frame(read, schema)


def lazy_frame(read: Callable[[list[str], pl.Expr | None], Iterator[pl.DataFrame]], schema: pl.Schema) -> pl.LazyFrame:
    """A frame that calls `read` with the columns in use, and with the filter, which it is free to ignore."""

    def source(names: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: Any) -> Iterator[pl.DataFrame]:
        for frame in read(names or schema.names(), predicate if limit is None else None):
            yield frame[:limit] if predicate is None else frame[:limit].filter(predicate)
            if limit is not None and (limit := limit - len(frame)) <= 0:
                return

    return register_io_source(source, schema=schema)


def hits_with(run: Run, names: list[str]) -> Iterator[tuple[pl.DataFrame, Account, Zone]]:
    """The run's hits with any of the known columns, their accounts and zones. Places are null without a database."""
    lacking = {name: pl.lit(None, dtype) for name, dtype in run.schema(names).items() if run.missing_option([name])}
    blocks, before, run = stream(run, [name for name in names if name not in lacking] or ["time"])
    for hits, account in blocks.map(beside_note(Hits.frame)):
        yield hits.with_columns(**lacking)[:, names], before + account, run.clock.zone(account.offsets)
        before = Account()
