"""`clean --follow`, and `clean` on a live pipe: rows as their lines arrive."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from logkin.base.errors import UsageError
from logkin.base.notices import notice
from logkin.columns.visit import POSITION
from logkin.files.output import Output
from logkin.files.output_formats import Encoded
from logkin.files.targets import STDOUT, new_file
from logkin.hits import Hits
from logkin.hits.arrays import numbered
from logkin.live.feed import Arrival, Feed, open_feed
from logkin.live.following.follower import can_follow
from logkin.live.live_hits import LiveHits
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import columns_for, in_zone
from logkin.pipeline.tables import paths_and_frames
from logkin.times.zones import Zone

FORMATS = ("table", "csv", "tsv", "jsonl")  # that are whole after each row


def may_be_live(logs: Any, options: Options) -> bool:
    """Whether rows go from one pipe to standard output, with nothing to do at its end."""
    (paths, frames), output = paths_and_frames(logs), options.output
    if frames or len(paths) != 1 or output.output != STDOUT or output.kind not in FORMATS:
        return False
    if options.resources.spark or options.accounting.rejects or not can_follow(options.parsing):
        return False
    with suppress(OSError, ValueError):
        mode = os.stat(sys.stdin.fileno() if paths == ["-"] else paths[0]).st_mode
        return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stat.S_ISCHR(mode)
    return False


def check_output(output: Output) -> None:
    if output.output not in (None, STDOUT):
        raise UsageError("--follow writes to standard output, since a file appears only when it is whole. Use > FILE.")
    if output.output and output.kind not in FORMATS:
        raise UsageError(f"--follow cannot write {output.kind}. Use --format with one of: {', '.join(FORMATS)}.")


def frames(logs: Any, options: Options, fields: Sequence[str], limit: int | None) -> Iterator[pl.DataFrame]:
    with open_feed(logs, options, partial(columns_for, fields), is_for_rows=True) as feed:
        for hits, zone in _rows(feed, columns_for(fields, feed.run), limit):
            yield in_zone(zone, hits.frame())


def write(feed: Feed, fields: Sequence[str], limit: int | None) -> None:
    run = feed.run
    with new_file(STDOUT) as file:

        def pieces() -> Iterator[Encoded]:
            for hits, zone in _rows(feed, fields, limit):
                yield run.output.encoding(zone).encode(in_zone(zone, hits))
                file.flush()

        run.output.encoding(run.zone).assemble(pieces(), run.schema(fields), file, is_live=True)


def _rows(feed: Feed, fields: Sequence[str], limit: int | None) -> Iterator[tuple[Hits, Zone]]:
    room = sys.maxsize if limit is None else limit
    for hits, zone in _arrivals(feed, fields) if room else ():
        for some in hits.slices():
            yield (some.take(numbered(room)) if len(some) > room else some).trimmed(), zone
            if (room := room - len(some)) <= 0:
                return


def _arrivals(feed: Feed, fields: Sequence[str]) -> Iterator[tuple[Hits, Zone]]:
    """Earlier hits are kept only if a column depends on them."""
    live = LiveHits(feed.run, Wants(fields))
    plan = live.plan
    if plan.depends_on_other_hits:
        notice("Bots, visits and the site's own domain are judged from the lines so far.")
    for arrival in filter(None, chain(feed.first(plan), feed.later(plan))):
        before = live.add(Arrival(arrival.reads))
        hits = live.hits
        if (is_new := hits[POSITION].series() > before).any():
            yield hits.select(fields).filter(is_new.to_numpy()), live.run.zone
        del hits
        if plan.depends_on_other_hits:
            live.make_room()
        else:
            live = LiveHits(feed.run, Wants(fields))
