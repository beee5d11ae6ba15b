"""Changing a store: one process at a time, and all at once or not at all."""

import io
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from logkin.errors import LogkinError, UsageError
from logkin.files.disks import is_url
from logkin.files.targets import writing
from logkin.notices import notice
from logkin.parsing.convert import PARSED
from logkin.store.manifest import HITS, MANIFEST, RETIRED, Manifest, Part, read_manifest
from logkin.store.reading import read_part
from logkin.zones import Zone

LOCK = "_lock"
DRAFTS = "_drafts"
FIXED = (*PARSED, "_input", "_line")
# A part ends with a day once it has the fewest rows, so that one day's query reads little else.
FEWEST_ROWS, MOST_ROWS = 50_000, 400_000
RETIRED_SECONDS, RETIRED_COMMITS = 6 * 3600, 16
DAY = 86_400_000_000


class Change:
    """A change in the making. New parts wait in a folder that no reader looks at."""

    def __init__(self, store: Path, manifest: Manifest) -> None:
        self.store, self.manifest = store, manifest
        self.keeps_retired = True

    @property
    def zone(self) -> Zone:
        return Zone.parse(self.manifest.zone or "UTC")

    def _draft(self, part: Part) -> Path:
        return self.store / DRAFTS / Path(part.path).stem

    def read(self, part: Part) -> pl.DataFrame:
        draft = self._draft(part)
        return pl.read_parquet(draft.read_bytes()) if draft.exists() else read_part(str(self.store), part)

    def write(self, hits: pl.DataFrame) -> Part:
        """Make a part, which is not yet in the manifest. Safe to call from many threads."""
        extras = [column.name for column in hits if column.name not in FIXED and column.count()]
        data = io.BytesIO()
        hits.select(*FIXED, *extras).write_parquet(
            data, compression="zstd", compression_level=2, row_group_size=MOST_ROWS
        )
        first, last = hits.select(first=pl.col("time").min(), last=pl.col("time").max()).cast(pl.Int64).row(0)
        day = hits.select(self.zone.clock(pl.col("time").median()).dt.date()).item()
        inputs = hits["_input"].unique().sort().to_list()
        part = Part(f"{HITS}/{day}-{secrets.token_hex(6)}.parquet", len(hits), data.tell(), first, last, inputs, extras)
        _write_durably(self._draft(part), data.getvalue())
        return part

    def cut(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The same rows in the same order, in frames that are each a part."""
        held: pl.DataFrame | None = None
        for frame in frames:
            held = frame if held is None else pl.concat([held, frame], how="diagonal")
            while len(held) > FEWEST_ROWS:
                days = held.select(self._day(pl.col("time")).cum_max()).to_series()
                end = min(days.search_sorted(days[FEWEST_ROWS - 1], "right"), MOST_ROWS)
                if end == len(held):
                    break
                yield held.head(end)
                held = held.slice(end)
        if held is not None and len(held):
            yield held

    def _day(self, time: pl.Expr) -> pl.Expr:
        return self.zone.clock(time).to_physical() // DAY

    def remove(self, may_hold: Callable[[Part], bool], unwanted: pl.Expr) -> int:
        """Take the unwanted rows out of the parts that may hold some. Returns how many there were."""
        parts, removed = [], 0
        for part in self.manifest.parts:
            if may_hold(part) and len(kept := self.read(part).filter(~unwanted)) < part.rows:
                removed += part.rows - len(kept)
                parts += [self.write(kept)] if len(kept) else []
            else:
                parts.append(part)
        self.manifest.parts = parts
        return removed

    def merge_small_parts(self) -> None:
        """Join neighbours, so that frequent ingests leave few files."""
        lasts = pl.Series([part.last for part in self.manifest.parts], dtype=pl.Int64).cast(PARSED["time"])
        days = pl.select(self._day(pl.lit(lasts))).to_series()
        groups: list[list[Part]] = []
        for part, day, day_before in zip(self.manifest.parts, days, days.shift(), strict=True):
            rows = sum(one.rows for one in groups[-1]) if groups else MOST_ROWS
            if rows + part.rows <= MOST_ROWS and (rows < FEWEST_ROWS or day == day_before):
                groups[-1].append(part)
            else:
                groups.append([part])
        self.manifest.parts = [
            self.write(pl.concat(map(self.read, group), how="diagonal")) if group[1:] else group[0] for group in groups
        ]

    def commit(self) -> None:
        for part in self.manifest.parts:
            with suppress(FileNotFoundError):
                self._draft(part).replace(self.store / part.path)
        _sync_folder(self.store / HITS)
        _write_durably(self.store / DRAFTS / MANIFEST, self.manifest.dump())
        (self.store / DRAFTS / MANIFEST).replace(self.store / MANIFEST)
        _sync_folder(self.store)

    def tidy(self, manifest: Manifest) -> None:
        """Clear away all that this manifest does not list. What is left undone, the next change does."""
        shutil.rmtree(self.store / DRAFTS, ignore_errors=True)
        listed, now = {self.store / part.path for part in manifest.parts}, time.time()
        with suppress(OSError):
            for path in set((self.store / HITS).glob("*.parquet")) - listed:
                (self.store / RETIRED).mkdir(exist_ok=True)
                os.utime(path.replace(self.store / RETIRED / f"{path.name}.old"), (now, now))
            retired = {path: path.stat().st_mtime for path in (self.store / RETIRED).glob("*.old")}
            recent = sorted({when for when in retired.values() if when > now - RETIRED_SECONDS})[-RETIRED_COMMITS:]
            for path, when in retired.items():
                if when not in recent or not self.keeps_retired:
                    path.unlink()


def _write_durably(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder, and needs no such call
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def existing_manifest(path: str) -> Manifest:
    if not (manifest := read_manifest(path.rstrip("/"))):
        raise LogkinError(f"{path} is no store: it has no {MANIFEST}. `logkin ingest STORE LOG...` makes one.")
    return manifest


@contextmanager
def changing(path: str) -> Iterator[Change]:
    """Wait for any other change to end, and commit this one unless it fails. A missing store is made."""
    from filelock import FileLock, Timeout

    if is_url(path):
        raise UsageError("a store is changed on a local disk. Ingest there, then copy the folder to HDFS or S3.")
    store = Path(path)
    with writing(path):
        if store.exists() and not (store.is_dir() and _is_ours(store)):
            raise LogkinError(
                f"{path} is no store, and not an empty folder. The store comes first: ingest STORE LOG..."
            )
        (store / DRAFTS).mkdir(parents=True, exist_ok=True)
        lock = FileLock(store / LOCK)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            notice(f"Waited for another change to {path}.")
            lock.acquire()
        try:
            change = Change(store, read_manifest(path) or Manifest())
            before = change.manifest.dump() if (store / MANIFEST).exists() else None
            try:
                for folder in (DRAFTS, HITS):
                    (store / folder).mkdir(exist_ok=True)
                if before is None:
                    change.commit()
                yield change
                if change.manifest.dump() != before:
                    change.commit()
            finally:
                change.tidy(read_manifest(path) or Manifest())
        finally:
            lock.release()


def _is_ours(store: Path) -> bool:
    """A store, an empty folder, or what a first ingest left when it was killed."""
    names = {entry.name for entry in store.iterdir()}
    is_fresh = names <= {LOCK, DRAFTS, HITS, "lost+found"} and not any((store / HITS).glob("*"))
    return is_fresh or (store / MANIFEST).exists()
