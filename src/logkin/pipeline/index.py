"""A store's index: its hits, finished under the store's own settings, as segments that a job maps.

The parts stay the truth. An index that is missing, stale, damaged or made by other rules is not used.
"""

import gzip
import hashlib
import json
import mmap
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from logkin.base.checksums import crc32
from logkin.base.errors import LogkinError
from logkin.base.notices import notice
from logkin.base.threads import side_by_side
from logkin.columns import column, lineage
from logkin.columns.column import KnownSite, Rules
from logkin.conduct.evidence import Evidence, all_evidence
from logkin.conduct.habits import Habits
from logkin.conduct.sites import Site
from logkin.files.disks import is_url
from logkin.hits.mapped import Corrupt
from logkin.parsing.time_ranges import TimeRange, merged
from logkin.pipeline.from_segments import columns_read, days_for, most_rows
from logkin.pipeline.planner import Plan
from logkin.pipeline.run import Run
from logkin.pipeline.segments import ALWAYS_HELD, Segment, numbered_on
from logkin.store.manifest import INDEX, Manifest, read_file

Json: TypeAlias = dict[str, Any]

CATALOG = "catalog.gz"  # JSON, with gzip's checksum
# The dependencies whose lists and rules decide what finished hits hold.
RULE_PACKAGES = (
    "crawleruseragents",
    "iporigin",
    "iptocc",
    "publicsuffixlist",
    "polars",
    "ua_parser_builtins",
    "tzdata",
)


@dataclass(frozen=True)
class Index:
    segments: Sequence[Segment]
    site: Site  # by all the evidence, without its tables
    entries: Sequence[Json]  # of the catalog, one for each segment
    time_ranges: tuple[TimeRange, ...]
    logged: frozenset[str]  # the fields that some line is known to log

    @property
    def has_whole_days(self) -> bool:
        return all(entry["share"][1] == 1 for entry in self.entries)


def read_catalog(store: str) -> Json | None:
    with suppress(LogkinError, OSError, EOFError, zlib.error, ValueError):
        catalog: Json = json.loads(gzip.decompress(read_file(store, f"{INDEX}/{CATALOG}") or b""))
        return catalog
    return None


def digest_of(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def data_digest(manifest: Manifest) -> str:
    """A digest that changes with the store's requests."""
    inputs = [(one.id, one.lacks, one.host) for one in manifest.inputs]
    return digest_of([(part.path, part.checksum) for part in manifest.parts], inputs)


def rules_digest(rules: Rules) -> str:
    """A digest of what the evidence depends on besides the requests: the options, our code, and the lists."""
    return digest_of(rules.proxies, rules.kinds, rules.bots, _code())


def zone_and_site_digest(rules: Rules) -> str:
    """A digest of the zone and of --site, on which finished hits depend too."""
    return digest_of(rules.zone, rules.sites)


@cache
def _code() -> str:
    package = Path(__file__).parent.parent
    sources = [crc32(path.read_bytes()) for path in sorted(package.rglob("*.py"))]
    specs = filter(None, map(find_spec, RULE_PACKAGES))
    # Each wheel has a folder that is named for its version. importlib.metadata would take as long as a query.
    folders = {Path(spec.origin).parent.parent for spec in specs if spec.origin}
    names = sorted(path.name for folder in folders for path in folder.glob("*.dist-info"))
    return digest_of(
        sources,
        [
            name
            for name in names
            if name.replace("_", "").startswith(tuple(one.replace("_", "") for one in RULE_PACKAGES))
        ],
    )


def _current_catalog(run: Run) -> Json | None:
    """The catalog of a run's only input, if it has today's requests and the evidence that the run's rules find."""
    inputs = run.inputs
    if inputs.logs or inputs.tables or len(inputs.stores) != 1 or not (catalog := read_catalog(inputs.stores[0].path)):
        return None
    wanted = {"edition": rules_digest(run.rules), "state": data_digest(inputs.stores[0].manifest)}
    return catalog if catalog["segments"] and all(catalog.get(name) == wanted[name] for name in wanted) else None


def stored_evidence(run: Run) -> Evidence | None:
    """The evidence of all a store's requests, for a job that reads only some of its parts."""
    with suppress(Corrupt):
        if catalog := _current_catalog(run):
            return all_evidence([read_evidence(run.inputs.stores[0].path, entry) for entry in catalog["segments"]])
    return None


def read_evidence(store: str, entry: Json) -> Evidence:
    """The evidence of one segment. Its file is a row of Parquet, with each table as a list of records."""
    data = None
    with suppress(LogkinError):
        data = read_file(store, f"{INDEX}/{entry['name']}.evidence")
    if data is None or crc32(data) != entry["evidence"]:
        raise Corrupt
    return Evidence({one.name: one[0].struct.unnest() for one in pl.read_parquet(data)})


def checked_evidence(store: str, entry: Json, segment: Segment) -> Evidence:
    """A segment's evidence. It raises `Corrupt` if any byte of the segment's two files is damaged."""
    segment.table.verify(segment.table.layout)
    return read_evidence(store, entry)


def open_index(run: Run) -> Index | None:
    """The index of a run's only input, if it is of the run's rules and zone. Its segments are not yet verified."""
    catalog = _current_catalog(run)
    if not (catalog and catalog["settings"] == zone_and_site_digest(run.rules) and run.engine.is_local):
        return None
    store, entries = run.inputs.stores[0].path, catalog["segments"]
    try:
        segments = [open_segment(store, entry, run.inputs.log_names) for entry in entries]
    except (OSError, Corrupt):
        return None
    known, found_from, shared_share = catalog["site"]
    habits = Habits(pl.DataFrame(), shared_share)
    site = Site(KnownSite(**{**known, "domains": tuple(known["domains"])}), found_from, habits)
    time_ranges = merged(TimeRange(*one) for entry in entries for one in entry["time_ranges"])
    logged = frozenset(field for entry in entries for field in entry["logged"])
    return Index([*numbered_on(segments)], site, entries, time_ranges, logged)


def site_as_json(site: Site) -> list[Any]:
    return [asdict(site.known), site.found_from, site.habits.shared_share if site.habits else 0]


def open_segment(store: str, entry: Json, log_names: pl.Series) -> Segment:
    """Map a segment's file, which has the table's bytes and then its header."""
    if is_url(store):
        raise OSError("only a local file can be mapped")
    with Path(store, INDEX, f"{entry['name']}.hits").open("rb") as file:
        if file.seek(0, 2) != entry["size"]:
            raise Corrupt
        data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    start, checksum = entry["header"]
    if crc32(header := data[start:].tobytes()) != checksum:
        raise Corrupt
    return Segment.of(json.loads(header), data, log_names)


def index_for(run: Run, plan: Plan) -> Index | None:
    """The index, if the job can run on it. What the job will read of it is verified.

    A job reads the store's parts instead if it needs a column that the index leaves out, or a visit's id, which depends
    on the order of the input. So it does if the index is stale or damaged, or if one day is too large for the memory.
    """
    names = columns_read(plan, run.filters)
    unindexed = [name for name in lineage(names, ALWAYS_HELD) if column(name).is_parsed and name not in ALWAYS_HELD]
    if unindexed or "visit" in plan.marks or not (index := open_index(run)):
        return None
    day_ranges = list(days_for(index.segments, run.filters, run.rules, most_rows(run.engine)))
    if any(len(days.rows) > 2 * most_rows(run.engine) for days in day_ranges):
        return None
    used = {id(days.segment): days.segment for days in day_ranges} or {0: index.segments[0]}
    try:
        side_by_side(
            lambda segment: segment.under(run.rules, plan.goals).verify(names),
            used.values(),
            sum(len(days.rows) for days in day_ranges),
        )
    except Corrupt:
        store = run.inputs.stores[0].path
        notice(f"The index of {store} is damaged, so its parts were read. `logkin store repair` makes it anew.")
        return None
    return index
