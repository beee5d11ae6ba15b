"""A change to a store in the making. New parts wait in a folder that no reader looks at."""

import io
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from logkin.columns.column import BEFORE_MASKS
from logkin.parsing.schema import PARSED
from logkin.store.folder import Folder
from logkin.store.manifest import HITS, SUFFIXES, Manifest, Part
from logkin.store.parts import FIXED, part_entry, text_size
from logkin.store.snapshot import read_part
from logkin.times.zones import DAY, Zone

# A part ends with a day once it has the fewest rows, so that one day's query reads little else.
FEWEST_ROWS, MOST_ROWS = 50_000, 400_000
MOST_TEXT = 32 << 20  # since a part is read whole


@dataclass(frozen=True)
class StoreChange:
    folder: Folder
    manifest: Manifest

    @property
    def zone(self) -> Zone:
        return self.manifest.own_zone

    def read(self, part: Part, columns: Sequence[str] | None = None) -> pl.DataFrame:
        draft = self.folder.draft(part)
        if draft.exists():
            return pl.read_parquet(draft.read_bytes(), columns=list(columns) if columns else None)
        return read_part(str(self.folder.path), part, columns)

    def write(self, hits: pl.DataFrame, folder: str = HITS) -> Part:
        """Make a part, which is not yet in the manifest. Safe to call from many threads."""
        more = (one.name for one in hits if one.name not in FIXED and (one.count() or one.name in BEFORE_MASKS))
        hits = hits.select(*FIXED, *more)
        data = io.BytesIO()
        hits.write_parquet(data, compression="zstd", compression_level=3, row_group_size=MOST_ROWS)
        day = hits.select(self.zone.clock(pl.col("time").median()).dt.date()).item()
        part = part_entry(f"{folder}/{day}-{secrets.token_hex(6)}{SUFFIXES[folder]}", hits, data.getvalue())
        self.folder.write_draft(part, data.getvalue())
        return part

    def cut(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The rows in their order, cut into frames that are each a part."""
        held: pl.DataFrame | None = None
        for frame in frames:
            held = frame if held is None else pl.concat([held, frame], how="diagonal")
            while (end := self._end_of_part(held)) < len(held):
                yield held.head(end)
                held = held.slice(end)
        if held is not None and len(held):
            yield held

    def _end_of_part(self, rows: pl.DataFrame) -> int:
        """How many of these rows the first part takes."""
        rows = rows.head(MOST_ROWS)
        if len(rows) > FEWEST_ROWS:
            days = rows.select(self._day(pl.col("time")).cum_max()).to_series()
            rows = rows.head(days.search_sorted(days[FEWEST_ROWS - 1], "right"))
        if text_size(rows) <= MOST_TEXT:
            return len(rows)
        text_so_far = pl.sum_horizontal(pl.col(pl.String).str.len_bytes().cast(pl.Int64)).cum_sum()
        return int(rows.select(text_so_far.search_sorted(MOST_TEXT, "right")).item()) or 1

    def _day(self, time: pl.Expr) -> pl.Expr:
        return self.zone.clock(time).to_physical() // DAY

    def remove(self, may_hold: Callable[[Part], bool], unwanted: pl.Expr) -> None:
        """Take the unwanted rows out of the files that may hold some."""
        parts = []
        for part in self.manifest.files:
            count = self.unwanted_rows(part, unwanted) if may_hold(part) else 0
            if not count:
                parts.append(part)
            elif count < part.rows:
                parts.append(self.write(self.read(part).filter(~unwanted), part.folder))
        self.manifest.set_files(parts)

    def unwanted_rows(self, part: Part, unwanted: pl.Expr) -> int:
        return len(self.read(part, sorted(set(unwanted.meta.root_names()))).filter(unwanted))

    def merge_small_parts(self) -> None:
        """Join neighbours, so that frequent ingests leave few files."""
        self.manifest.set_files([*self._merged(self.manifest.parts), *self._merged(self.manifest.copies)])

    def _merged(self, parts: Sequence[Part]) -> list[Part]:
        lasts = pl.Series([part.last for part in parts], dtype=pl.Int64).cast(PARSED["time"])
        days = pl.select(self._day(pl.lit(lasts))).to_series()
        groups: list[list[Part]] = []
        for part, day, day_before in zip(parts, days, days.shift(), strict=True):
            rows = sum(one.rows for one in groups[-1]) if groups else MOST_ROWS
            fits = rows + part.rows <= MOST_ROWS and sum(one.text for one in (*groups[-1], part)) <= MOST_TEXT
            if fits and (rows < FEWEST_ROWS or day == day_before):
                groups[-1].append(part)
            else:
                groups.append([part])
        return [
            self.write(pl.concat(map(self.read, group), how="diagonal"), group[0].folder) if group[1:] else group[0]
            for group in groups
        ]
