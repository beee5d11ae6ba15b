"""Bringing a store's index up to date. Only the segments whose requests or conclusions have changed are made again."""

import gzip
import io
import json
import math
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

import polars as pl

from logkin.base.checksums import crc32
from logkin.base.errors import LogkinError
from logkin.base.notices import silence, warn
from logkin.columns import derive
from logkin.columns.filters import Filters
from logkin.conduct.evidence import Evidence, Sites, all_evidence
from logkin.engines.shuffle import part_numbers
from logkin.hits import Hits
from logkin.hits.groups import hash_rows
from logkin.hits.mapped import Corrupt
from logkin.parsing.account import Account, total
from logkin.parsing.reader import LINE, LOG
from logkin.pipeline.index import (
    CATALOG,
    Json,
    checked_evidence,
    data_digest,
    digest_of,
    open_segment,
    read_catalog,
    read_evidence,
    rules_digest,
    site_as_json,
    zone_and_site_digest,
)
from logkin.pipeline.inputs import ParsedBlock
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Plan, plan_for
from logkin.pipeline.reading import filter_block, parsed_blocks
from logkin.pipeline.run import Run, open_run
from logkin.pipeline.segments import sealed, wants_for_segments
from logkin.pipeline.steps import describe, finish
from logkin.store.folder import Folder
from logkin.store.manifest import INDEX, Part
from logkin.store.parts import INPUT
from logkin.store.snapshot import PartFilter, Snapshot
from logkin.store.transaction import locked

MOST_ROWS = 4_500_000  # of a segment. Each costs a query some time, and an ingest may have to make one again
ROW_SIZE = 130  # bytes of memory that each row takes while its segment is made
USUAL_TEXT, TEXT_COPIES = 600, 5  # bytes of a row. Any more may all be distinct, and are held so many times
FEW_ROWS = 200_000  # are quickly finished again with each ingest. Past them, the last day has a segment of its own
BUCKET = 2**32


@dataclass(frozen=True)
class _SegmentDays:
    """The requests of one segment: those of some days, or a `share` of one day's addresses."""

    days: Mapping[str, list[int]]  # each with its number of rows, and a digest of them
    share: tuple[int, int] = (0, 1)  # which of how many

    @property
    def rows(self) -> int:
        return sum(rows for rows, _ in self.days.values()) // self.share[1]

    @property
    def key(self) -> str:
        return digest_of(sorted(self.days.items()), self.share)


def update_index(store: str, memory: str | int | None = None, *, verifies: bool = False) -> None:
    """Make the stale segments again, and with `verifies` the damaged ones.

    A failure is only a warning, since the change to the store has been committed already.
    """
    with locked(store) as folder:
        try:
            with silence(), open_run([store], Options.of({"memory": memory})) as run:
                _update(folder, replace(run, filters=Filters()), verifies=verifies)
        except (OSError, LogkinError) as error:
            _keep_only(folder, set())
            warn(
                f"{store} has no index now, so queries will be slower. The next change tries again. The cause: {error}"
            )


def _update(folder: Folder, run: Run, *, verifies: bool) -> None:
    store, rules = run.inputs.stores[0], run.rules
    digests = {"edition": rules_digest(rules), "settings": zone_and_site_digest(rules)}
    old = read_catalog(store.path) or {}
    old = old if all(old.get(name) == digests[name] for name in digests) else {"parts": {}, "segments": []}
    parts = _days_of_parts(run, store, old["parts"])
    days = _summed(parts)
    evidence = {entry["key"]: found for entry in old["segments"] if (found := _if_usable(run, entry, days, verifies))}
    entries = {entry["key"]: entry for entry in old["segments"] if entry["key"] in evidence}
    _keep_only(folder, {entry["name"] for entry in entries.values()})  # what was deleted goes first
    if not days or (old.get("state") == data_digest(store.manifest) and len(entries) == len(old["segments"])):
        return

    long_text = max(part.text // part.rows for part in store.manifest.parts) - USUAL_TEXT
    most = min(MOST_ROWS, 4 * run.engine.buffer_size // (ROW_SIZE + TEXT_COPIES * max(long_text, 0)))
    if long_text > 0 and any(rows > most for rows, _ in days.values()):
        raise LogkinError("its lines are so long that a day does not fit in --memory.")
    spans = _layout(days, [*entries.values()], most or 1)
    plan, new = plan_for(run, wants_for_segments([LOG])), [span for span in spans if span.key not in entries]
    described, notes = run.engine.items(new).keep_each(partial(_described, run, plan), is_read_once=True)
    evidence |= {span.key: own for span, (own, _) in zip(new, notes, strict=True)}
    sites = all_evidence([evidence[span.key] for span in spans]).sites(rules)
    for span, pieces, note in zip(new, described, notes, strict=True):
        entries[span.key] = _write_segment(folder, run, plan, sites, span, pieces, note)
    for span in spans:  # new evidence can change an earlier month's site, and so its verdicts
        if entries[span.key]["conclusions"] != _conclusions(sites, span):
            entries[span.key] = _write_segment(folder, run, plan, sites, span, *_described(run, plan, span))

    segments = [entries[span.key] for span in spans]
    catalog = {**digests, "state": data_digest(store.manifest), "site": site_as_json(sites.whole)}
    text = json.dumps({**catalog, "parts": parts, "segments": segments}).encode()
    folder.write_to_index(CATALOG, [gzip.compress(text, 1, mtime=0)])
    _keep_only(folder, {entry["name"] for entry in segments})


def _keep_only(folder: Folder, names: set[str]) -> None:
    """The catalog stays while it has any segment."""
    for path in (folder.path / INDEX).glob("*"):
        if path.name.partition(".")[0] not in names and not (names and path.name == CATALOG):
            with suppress(OSError):  # Windows keeps a file that a reader has mapped
                path.unlink()


def _days_of_parts(run: Run, store: Snapshot, known: Mapping[str, Json]) -> dict[str, Json]:
    """For each part and day, its rows and a sum over them that is the same however they are cut into parts."""
    inputs = store.manifest.inputs

    def of_part(part: Part) -> tuple[str, Json]:
        about = {number: (sorted(store.lacks[number]), run.inputs.hosts[number]) for number in part.inputs}
        if (key := digest_of(part.path, part.checksum, about)) in known:
            return key, known[key]
        # A line's request changes only with the options that it is read with, or while the line is unfinished.
        salts = {number: digest_of(inputs[number].options, about[number]) for number in part.inputs}
        of_input = pl.col(INPUT).replace_strict
        is_tail = pl.col(LINE) > of_input({number: inputs[number].lines for number in part.inputs})
        tail = pl.when(is_tail).then(of_input({number: inputs[number].tail_digest for number in part.inputs}))
        rows = store.read(part, ["time", INPUT, LINE])
        day = derive(Hits.of(rows.select("time")), ["day"], run.rules)["day"].series()
        hashes = pl.struct(
            pl.all(), salt=of_input({number: crc32(text.encode()) for number, text in salts.items()}), tail=tail
        )
        sums = rows.select(day=day, hash=hashes.hash() % BUCKET).group_by("day").agg(pl.len(), pl.sum("hash"))
        return key, {str(day): [count, digest] for day, count, digest in sums.rows()}

    return dict(run.engine.items(store.manifest.parts).map(of_part))


def _summed(parts: Mapping[str, Json]) -> dict[str, list[int]]:
    days = defaultdict[str, list[int]](lambda: [0, 0])
    for day, figures in (item for own in parts.values() for item in own.items()):
        days[day] = [one + other for one, other in zip(days[day], figures, strict=True)]
    return dict(sorted(days.items()))


def _span_of(entry: Json, days: Mapping[str, list[int]]) -> _SegmentDays:
    """The requests that the store now has for a segment."""
    own = {day: figures for day, figures in days.items() if entry["first"] <= day <= entry["last"]}
    return _SegmentDays(own, tuple(entry["share"]))


def _if_usable(run: Run, entry: Json, days: Mapping[str, list[int]], verifies: bool) -> Evidence | None:
    """A segment's evidence, if its files are there and have its requests."""
    with suppress(OSError, Corrupt):
        if _span_of(entry, days).key == entry["key"]:
            store = run.inputs.stores[0].path
            segment = open_segment(store, entry, pl.Series())
            return checked_evidence(store, entry, segment) if verifies else read_evidence(store, entry)
    return None


def _layout(days: Mapping[str, list[int]], entries: Sequence[Json], most: int) -> list[_SegmentDays]:
    """The segments for these days. Those that exist are kept or joined, and never cut."""
    kept = {entry["first"]: _span_of(entry, days) for entry in entries if entry["share"][1] == 1}
    covered = {day for span in kept.values() for day in span.days}
    units = [kept.get(day) or _SegmentDays({day: days[day]}) for day in days if day in kept or day not in covered]
    spans = list[_SegmentDays]()
    for unit in units:
        room = FEW_ROWS if unit is units[-1] else most
        if spans and spans[-1].share[1] == 1 and spans[-1].rows + unit.rows <= min(room, most):
            spans[-1] = _SegmentDays({**spans[-1].days, **unit.days})
        else:
            count = 1 if min(unit.days) in kept else math.ceil(unit.rows / most)
            spans += [replace(unit, share=(number, count)) for number in range(count)]
    return spans


def _described(run: Run, plan: Plan, span: _SegmentDays) -> tuple[list[Hits], tuple[Evidence, Account]]:
    first, last = (date.fromisoformat(day) for day in (min(span.days), max(span.days)))
    since, until = run.zone.start_of(first), run.zone.start_of(last, days_later=1)

    def in_span(block: ParsedBlock) -> ParsedBlock:
        hits = block[0]
        is_own = hits["time"].series().is_between(since, until, "left").to_numpy()
        if span.share[1] > 1:
            is_own = is_own & (part_numbers(hash_rows(hits, ["ip"], 0), span.share[1]) == span.share[0])
        return filter_block(
            plan, run.rules, run.clock, (hits if is_own.all() else hits.filter(is_own).trimmed(), block[1])
        )

    accounts = list[Account]()

    def blocks() -> Iterator[Hits]:
        for hits, account in parsed_blocks(run, plan, PartFilter(since, until)).map(in_span):
            accounts.append(account)
            yield hits

    hits, evidence = describe(plan, run.rules, blocks())
    return [hits], (evidence, total(accounts))


def _conclusions(sites: Sites, span: _SegmentDays) -> str:
    return digest_of(
        [sites.on(date.fromisoformat(f"{month}-01")).conclusions for month in sorted({day[:7] for day in span.days})]
    )


def _write_segment(
    folder: Folder,
    run: Run,
    plan: Plan,
    sites: Sites,
    span: _SegmentDays,
    pieces: list[Hits],
    note: tuple[Evidence, Account],
) -> Json:
    """Finish a segment and write its two files. Returns its entry in the catalog."""
    (evidence, account), name, rules = note, f"{min(span.days)}-{secrets.token_hex(6)}", sites.added_to(run.rules)
    header, arrays = sealed(finish(plan, rules, sites, pieces)[0], rules)
    text, size = json.dumps(header).encode(), sum(map(len, arrays))
    folder.write_to_index(f"{name}.hits", [*(array.data for array in arrays), text])
    tables = [table.to_struct(kind).implode() for kind, table in evidence.tables.items()]
    pl.DataFrame(tables).write_parquet(file := io.BytesIO(), statistics=False)
    folder.write_to_index(f"{name}.evidence", [file.getvalue()])
    return {
        "name": name,
        "key": span.key,
        "first": min(span.days),
        "last": max(span.days),
        "share": span.share,
        "conclusions": _conclusions(sites, span),
        "size": size + len(text),
        "header": [size, crc32(text)],
        "evidence": crc32(file.getvalue()),
        "time_ranges": account.time_ranges,
        "logged": sorted(account.logged),
    }


def index_faults(store: str) -> Iterator[str]:
    """A sentence for each damaged file. An index that is missing or stale is no fault."""
    catalog = read_catalog(store)
    if not catalog and Path(store, INDEX, CATALOG).exists():
        yield f"{store}/{INDEX}/{CATALOG} is damaged."
    for entry in catalog["segments"] if catalog else ():
        try:
            checked_evidence(store, entry, open_segment(store, entry, pl.Series()))
        except Corrupt:
            yield f"{store}/{INDEX}/{entry['name']} is damaged."
        except OSError:
            continue
