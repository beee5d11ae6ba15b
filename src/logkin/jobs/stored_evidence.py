"""What a store's parts show of the site, so that a query on one day judges as a query on all does."""

import hashlib
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import polars as pl

from logkin.addresses import proxy_networks
from logkin.columns import derive, parsed_needs
from logkin.columns.column import Rules
from logkin.conduct.habits import HABIT_COLUMNS
from logkin.conduct.sites import DOMAIN_COLUMNS, Evidence, evidence_of
from logkin.engines import open_engine
from logkin.engines.dataset import Engine
from logkin.store.changing import existing_manifest, locked
from logkin.store.notes import read_note
from logkin.store.reading import Period, Slice, Snapshot
from logkin.zones import UTC_ZONE

COLUMNS = (*DOMAIN_COLUMNS, *HABIT_COLUMNS)
RULE_SOURCES = ("columns/*.py", "conduct/habits.py", "conduct/sites.py", "addresses.py", "proxies.py")
RULE_PACKAGES = ("crawler-user-agents", "publicsuffixlist")


def note_evidence(store: str) -> None:
    """Give each part that has none a note for the default rules."""
    rules = Rules(UTC_ZONE, proxy_networks(()))
    edition = _edition(rules)
    with locked(store) as folder, open_engine() as engine:
        snapshot = Snapshot(store, existing_manifest(store))
        unnoted = {part.path for part in folder.unnoted(snapshot.manifest, edition)}
        slices = [one for one in snapshot.slices(Period()) if one.part.path in unnoted]
        for one, evidence in zip(slices, engine.items(slices).map(partial(_read, rules)), strict=True):
            tables = {name: table.to_dict(as_series=False) for name, table in evidence.tables.items()}
            with suppress(OSError):  # the ingest is done, whatever becomes of this
                folder.write_note(one.part, edition, json.dumps([evidence.has_hosts, tables]).encode())


def evidence_outside(period: Period, store: Snapshot, engine: Engine, rules: Rules, like: Evidence) -> list[Evidence]:
    """Of the parts that a query passes over, with the tables of `like`. Those without a note are read after all."""
    noted, unnoted = list[Evidence](), list[Slice]()
    for one in store.slices(Period()):
        if period.overlaps(one.part):
            continue
        if text := read_note(store.path, one.part, _edition(rules)):
            has_hosts, tables = json.loads(text)
            frames = {name: pl.DataFrame(tables[name], table.schema) for name, table in like.tables.items()}
            noted.append(Evidence(has_hosts, frames))
        else:
            unnoted.append(one)
    return [*noted, *(engine.expand(unnoted, lambda one: [one]).map(partial(_read, rules)) if unnoted else ())]


def _read(rules: Rules, part: Slice) -> Evidence:
    return evidence_of(derive(part.read(parsed_needs(COLUMNS)), COLUMNS, rules), of_domains=True, of_habits=True)


def _edition(rules: Rules) -> str:
    return _digest(rules.proxies, rules.kinds, rules.bots)


@cache
def _digest(*options: Sequence[object]) -> str:
    """Of all that evidence depends on beside the hits: the options, the rules' own code, and their lists."""
    package = Path(__file__).parent.parent
    sources = (path.read_bytes() for pattern in RULE_SOURCES for path in sorted(package.glob(pattern)))
    settings = repr((options, sys.version_info[:2], [*map(version, RULE_PACKAGES)]))
    return hashlib.sha256(b"".join([settings.encode(), *sources])).hexdigest()[:12]
