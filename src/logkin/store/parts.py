"""A store's Parquet files."""

import io
from collections.abc import Sequence

import polars as pl

from logkin.base.checksums import crc32
from logkin.columns.column import ADDRESS_KEY, ADDRESS_NOTE, BEFORE_MASKS
from logkin.files.entries import base_name
from logkin.parsing.reader import LINE
from logkin.parsing.schema import PARSED
from logkin.store.manifest import RETIRED, Damaged, Part, read_file

INPUT = "_input"
FIXED = (*PARSED, INPUT, LINE)


def part_entry(path: str, hits: pl.DataFrame, data: bytes) -> Part:
    """The manifest's entry for a file of these bytes, which holds these rows."""
    time = pl.col("time").to_physical()
    spans = hits.group_by(INPUT).agg(first=time.min(), last=time.max()).sort(INPUT)
    return Part(
        path,
        rows=len(hits),
        bytes=len(data),
        first=min(spans["first"]),
        last=max(spans["last"]),
        inputs=spans[INPUT].to_list(),
        extras=[name for name in hits.columns if name not in (*FIXED, *BEFORE_MASKS)],
        checksum=crc32(data),
        text=text_size(hits),
        has_hashes=ADDRESS_KEY in hits,
        has_notes=ADDRESS_NOTE in hits,
        spans=[[*span] for span in spans.drop(INPUT).rows()],
    )


def text_size(hits: pl.DataFrame) -> int:
    return sum(int(values.estimated_size()) for values in hits if values.dtype == pl.String)


def missing_part(store: str, path: str) -> str:
    return f"{store}/{path} is missing, unless the store was pruned just now."


def verified(store: str, part: Part) -> Part:
    """The part with its checksum. One of version 1 has none yet, and is read instead."""
    data = part_bytes(store, part)
    return part if part.checksum is not None else part_entry(part.path, rows_of(store, part.path, data), data)


def part_bytes(store: str, part: Part) -> bytes:
    """A part's file, even if an ingest has retired it since the manifest was read."""
    data = read_file(store, part.path)
    if data is None:
        data = read_file(store, f"{RETIRED}/{base_name(part.path)}.old")
    if data is None:
        raise Damaged(store, missing_part(store, part.path))
    if len(data) != part.bytes or part.checksum not in (None, crc32(data)):
        raise Damaged(store, f"{store}/{part.path} is damaged: it does not have its checksum.")
    return data


def rows_of(store: str, path: str, data: bytes, columns: Sequence[str] | None = None) -> pl.DataFrame:
    try:
        return pl.read_parquet(io.BytesIO(data), columns=list(columns) if columns else None)
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise Damaged(store, f"{store}/{path} is damaged: {str(error).splitlines()[0]}.") from error
