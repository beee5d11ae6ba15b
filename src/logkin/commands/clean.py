"""`clean`: one row a request."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from secrets import randbits
from typing import Any, Literal, Unpack, overload

import numpy as np
import polars as pl

from logkin.base.errors import UsageError
from logkin.engines.dataset import Dataset, Engine
from logkin.engines.merge_sort import Order
from logkin.engines.notes import beside_note, without_note
from logkin.engines.shuffle import shuffle
from logkin.files.limits import check_limit, first_rows
from logkin.files.output import Rows
from logkin.hits import Coded, Hits
from logkin.hits.arrays import fold, rows_where
from logkin.hits.groups import group, hash_rows
from logkin.live import rows as live_rows
from logkin.live.feed import open_feed
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs, Names, PathLike, names
from logkin.parsing.account import Account, total
from logkin.pipeline.inputs import ParsedBlock
from logkin.pipeline.load import stream
from logkin.pipeline.options import Options
from logkin.pipeline.run import ALL, columns_for, open_run

CLASSIC_FIELDS = ("ip", "time", "url", "status", "bytes")
PLACE = "_place_in_input"


@overload
def clean(
    *logs: Logs, output: None = None, follow: Literal[False] = False, **options: Unpack[keywords.Clean]
) -> pl.DataFrame: ...
@overload
def clean(
    *logs: Logs, output: None = None, follow: Literal[True], **options: Unpack[keywords.Clean]
) -> Iterator[pl.DataFrame]: ...
@overload
def clean(*logs: Logs, output: PathLike, follow: bool = False, **options: Unpack[keywords.Clean]) -> None: ...
@public(keywords.Clean)
def clean(
    *logs: Logs,
    fields: Names | None = None,
    unique: bool = False,
    sort: bool = False,
    limit: int | None = None,
    follow: bool = False,
    **options: Any,
) -> pl.DataFrame | Iterator[pl.DataFrame] | None:
    """One row for each request, in the order of the input.

    `fields` may hold `all`, for every parsed column. That is the default for Parquet.
    `unique` keeps the first of the rows that are equal in `fields`, and `sort` orders the rows by `fields`.
    `limit` keeps the first rows. Returns the rows, or None if they went to `output`.

    `follow` goes on with the lines that are written later. Without `output`, it returns an iterator of frames.
    """
    settings = Options.of(options)
    output = settings.output
    usual = ALL if output.output and output.kind == "parquet" else CLASSIC_FIELDS
    if not (asked := names(usual if fields is None else fields)):
        raise UsageError("--fields names no column. Give some, as in --fields time,ip,path.")
    check_limit(limit)
    if follow:
        if sort or unique:
            raise UsageError("--sort and --unique need all rows, and --follow has no end. Leave one out.")
        live_rows.check_output(output)
        if output.output is None:
            return live_rows.frames(logs, settings, asked, limit)
    with ExitStack() as stack:
        check = partial(columns_for, asked)
        if follow or (not (sort or unique) and live_rows.may_be_live(logs, settings)):
            feed = stack.enter_context(open_feed(logs, settings, check, must_follow=follow, is_for_rows=True))
            run = feed.run
        else:
            feed, run = None, stack.enter_context(open_run(logs, settings, check))
        run.output.check(run.inputs.paths)
        chosen = columns_for(asked, run)
        if feed and not feed.follower.has_ended:
            live_rows.write(feed, chosen, limit)
            return None
        hits, account, run = stream(run, chosen)
        lacks = run.inputs.lacks_as_one_table
        if sort or unique:
            frames, accounts = _sorted(hits, chosen, unique) if sort else _distinct(run.engine, hits, chosen)
            ordered = first_rows(run.engine, Rows.of(frames, run.schema(chosen)), limit)
            result, _ = run.with_resolved_zone(total(accounts).offsets).deliver(replace(ordered, lacks=lacks))
        else:
            clock = run.clock
            rows = Rows(hits, run.schema(chosen), zone_of=lambda account: clock.zone(account.offsets))
            result, accounts = run.deliver(replace(first_rows(run.engine, rows, limit), lacks=lacks))
    run.conclude(total([account, *accounts]))
    return result


def _sorted(
    hits: Dataset[ParsedBlock], fields: Sequence[str], unique: bool
) -> tuple[Dataset[pl.DataFrame], list[Account]]:
    return hits.map(beside_note(Hits.frame)).sort(Order(fields, [False] * len(fields), unique))


def _distinct(
    engine: Engine, hits: Dataset[ParsedBlock], fields: Sequence[str]
) -> tuple[Dataset[pl.DataFrame], list[Account]]:
    """Equal rows meet in one part. Their places in the input then restore the order."""
    secret = randbits(64)
    first_of_each = partial(_first_of_each, fields, secret)
    blocks = hits.numbered().map(_with_places).map(beside_note(lambda rows: {"rows": first_of_each(rows)}))
    parts, accounts = shuffle(engine, blocks, lambda _, rows: hash_rows(rows, fields, secret))
    firsts = parts.map_in_turn(lambda tables: without_note(first_of_each(tables["rows"]).frame()))
    frames, _ = firsts.sort(Order([PLACE], [False]))
    return frames.map(lambda rows: rows.drop(PLACE)), accounts


def _with_places(numbered: tuple[int, ParsedBlock]) -> ParsedBlock:
    number, (rows, account) = numbered
    return rows.with_columns({PLACE: Coded(pl.int_range(len(rows), eager=True) + (number << 24))}), account


def _first_of_each(fields: Sequence[str], secret: int, rows: Hits) -> Hits:
    """The first of each set of equal rows. Only rows that share a hash are compared, and as a rule those are few."""
    hashes = hash_rows(rows, fields, secret)
    ordered = np.sort(hashes)
    shared = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).unique()
    is_kept = ~pl.Series(hashes).is_in(shared.implode()).to_numpy()
    alike = rows.narrowed(compared := rows_where(~is_kept))
    groups, places = group((alike[name] for name in fields), len(alike)), alike[PLACE].series().to_numpy()
    is_kept[compared] = places == fold(groups.keys, groups.size, places, "min")[groups.keys]
    return rows.filter(is_kept)
