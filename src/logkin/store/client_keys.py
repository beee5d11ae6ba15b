"""How an anonymized store tells clients apart: by a hash of the whole address, with a secret key for each day.

Once a day's key is gone, nobody can check a guess at an address against that day's hashes. A query string and a masked
path get such a hash too, since verdicts and downloads count a client's different URLs.
"""

import hashlib
import json
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from threading import Lock

import polars as pl

from logkin.columns import days_of, derive
from logkin.columns.column import ADDRESS_KEY, ADDRESS_NOTE, PATH_KEY, QUERY_KEY, Rules
from logkin.columns.places import address_notes
from logkin.columns.privacy import hide_for_store
from logkin.hits import Coded, Hits
from logkin.hits.groups import per_value
from logkin.store.access import Access
from logkin.store.folder import KEYS, Folder
from logkin.times.zones import Zone

LIFETIME = 48 * 3600  # seconds, after a day last got a line


@dataclass(frozen=True)
class ClientKeys:
    """An anonymized store's key for each day. The keys are read and saved while the store is locked."""

    folder: Folder
    by_day: dict[str, tuple[str, float]]  # each key, and when it was last used
    new_days: set[date] = field(default_factory=set)
    _lock: Lock = field(default_factory=Lock)

    @staticmethod
    def of(folder: Folder) -> "ClientKeys":
        """A file that is damaged counts as gone."""
        with suppress(FileNotFoundError, ValueError):
            return ClientKeys(folder, json.loads((folder.path / KEYS).read_bytes()))
        return ClientKeys(folder, {})

    def use(self, days: Iterable[date]) -> None:
        with self._lock:
            for day in days:
                self.new_days.update([] if str(day) in self.by_day else [day])
                self.by_day[str(day)] = self.by_day.get(str(day), [secrets.token_hex(32)])[0], time.time()

    def save(self) -> None:
        """Write the keys. Only the store's owner may read them, whoever may read the rest."""
        if self.by_day:
            access = replace(Access(), user=self.folder.manifest_access.user)
            self.folder.write_whole(KEYS, json.dumps(self.by_day).encode(), access)
        else:
            (self.folder.path / KEYS).unlink(missing_ok=True)

    def has_fresh(self, days: Iterable[date]) -> bool:
        return all(str(day) in self.by_day and time.time() - self.by_day[str(day)][1] < LIFETIME for day in days)

    def drop_expired(self) -> bool:
        """Returns whether any key went."""
        with self._lock:
            old = [day for day, (_, used) in self.by_day.items() if time.time() - used >= LIFETIME]
            for day in old:
                del self.by_day[day]
        return bool(old)

    def anonymized(self, hits: Hits, zone: Zone) -> Hits:
        """The hits with their parsed columns masked, and with the hashes and the note on the address."""
        clear = derive(hits.select(["time", "ip", "url"]), ["day", "query", "path"], Rules(zone))
        hidden = hide_for_store(hits)
        paths = clear.select(["path"]).with_columns(
            {"masked": derive(hidden.select(["url"]), ["path"], Rules(zone))["path"]}
        )
        changed = pl.when(pl.col("path") != pl.col("masked")).then("path")
        clear = clear.with_columns(per_value(paths, lambda values: values.select(changed)))
        self.use(days_of(hits, zone))
        hashed = {ADDRESS_KEY: "ip", QUERY_KEY: "query", PATH_KEY: "path"}
        hashes = {key: self._hashed(clear, name) for key, name in hashed.items()}
        return hidden.with_columns({**hashes, ADDRESS_NOTE: hits["ip"].coded().map(address_notes)})

    def _hashed(self, hits: Hits, name: str) -> Coded:
        def of_day(values: pl.DataFrame) -> pl.DataFrame:
            key = bytes.fromhex(self.by_day[str(values["day"][0])][0])
            digest = partial(hashlib.blake2b, key=key, person=name.encode(), digest_size=4)
            texts = values[name].cast(pl.Binary).to_list()  # no library hashes a whole column with a key
            numbers = [None if text is None else int.from_bytes(digest(text).digest()) for text in texts]
            return values.with_columns(hash=pl.Series(numbers, dtype=pl.UInt32))

        def rule(values: pl.DataFrame) -> pl.DataFrame:
            days = values.with_row_index().partition_by("day")
            return pl.concat(map(of_day, days)).sort("index").select("hash")

        if not len(hits):
            return Coded(pl.Series(dtype=pl.UInt32))
        return per_value(hits.select(["day", name]).distinct(["day", name]).trimmed(), rule)["hash"]
