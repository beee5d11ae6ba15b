"""Columns as bytes that are used where they lie, in a mapped file. Only what is read costs anything.

Each code takes as few bits as its dictionary allows. A column with a *parent* is a function of that column, such as a
browser of an agent, and has a code for each of the parent's values in place of one for each row.
"""

import io
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from logkin.base.checksums import crc32
from logkin.base.text import with_own_text
from logkin.base.threads import for_each
from logkin.hits.arrays import gather_values, numbered, used_keys
from logkin.hits.coded import Coded
from logkin.hits.table import Hits
from logkin.kernels import bits as kernels
from logkin.kernels.declare import Bytes, Codes

RowNumbers: TypeAlias = range | Codes
ByteRange: TypeAlias = list[int]  # where some bytes start and end, and their checksum
ColumnPlaces: TypeAlias = dict[str, dict[str, Any]]  # by column: its `count` of values, and its blocks. It can be JSON

ALIGNMENT = 64
LARGE = 20_000  # values. A larger dictionary of text is mapped, and its columns have codes of their own
REMEMBERED_SIZE = 1 << 16  # bytes of a dictionary that is kept once read. A dashboard may have hundreds of segments


class Corrupt(Exception):
    """Some bytes do not have their checksum."""


def serialized(
    hits: Hits, parents: Mapping[str, str], seldom_read: Collection[str]
) -> tuple[ColumnPlaces, list[Bytes]]:
    """A table's layout and its bytes, in pieces. A parent must have each value once, and only values that rows have."""
    examples = {name: used_keys(hits[name].places, len(hits[name].values))[1] for name in set(parents.values())}

    def parts_of(name: str) -> tuple[int, dict[str, list[Bytes]]]:
        column = hits[name].take(examples[parents[name]]) if name in parents else hits[name]
        column = column if name in examples else Hits({name: column.distinct()}, len(column)).trimmed()[name]
        count = len(column.values)
        return count, {"codes": [_packed(column.places, count)], **_dictionary(column.values, name in seldom_read)}

    layout, pieces, end = ColumnPlaces(), list[Bytes](), 0
    for name, (count, parts) in for_each(parts_of, hits.columns, len(hits)).items():
        layout[name] = {"count": count, "parent": parents.get(name)}
        for kind, arrays in parts.items():
            for array in arrays:
                layout[name].setdefault(kind, []).append([end, end + len(array), crc32(array.data)])
                pieces += [array, np.zeros(-len(array) % ALIGNMENT, np.uint8)]
                end += len(array) + len(pieces[-1])
    return layout, pieces


def _bits(count: int) -> int:
    return max(count - 1, 0).bit_length()


def _packed(codes: Codes, count: int) -> Bytes:
    out = np.zeros(len(codes) * _bits(count) // 8 + 16, np.uint8)
    kernels.pack_codes(codes, len(codes) if count > 1 else 0, _bits(count), out)
    return out


def _dictionary(values: pl.Series, is_seldom_read: bool) -> dict[str, list[Bytes]]:
    """A column's values as an Arrow `file` or as text `buffers`. Numbers from 0 on need neither."""
    if values.dtype == pl.UInt32 and not values.has_nulls() and np.array_equal(values, numbered(len(values))):
        return {}
    frame = with_own_text(values.to_frame("values")).rechunk()
    if values.dtype == pl.String and len(values) > LARGE and not is_seldom_read:
        import nanoarrow

        buffers = nanoarrow.c_array_stream(frame.to_series()).get_next().view().buffers
        return {"buffers": [np.frombuffer(bytes(one) if one.size_bytes else b"", np.uint8) for one in buffers]}
    file = io.BytesIO()
    if values.dtype == pl.String:
        compression: Literal["zstd", "uncompressed"] = "zstd" if len(values) > LARGE else "uncompressed"
        frame.write_ipc_stream(file, compression=compression, compat_level=pl.CompatLevel.oldest())
    else:
        frame.write_ipc_stream(file)
    return {"file": [np.frombuffer(file.getbuffer(), np.uint8)]}


@dataclass(frozen=True, eq=False)
class MappedTable:
    """Columns in a mapped file.

    `verify` must pass a byte before use: a wrong code would lead outside its dictionary.
    """

    data: Bytes
    layout: ColumnPlaces
    length: int
    _verified: set[str] = field(default_factory=set)
    _dictionaries: dict[str, pl.Series] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.layout

    def verify(self, names: Iterable[str]) -> None:
        for name in (one for own in names for one in self._with_parents(own) if one not in self._verified):
            blocks = (block for kind in ("codes", "file", "buffers") for block in self.layout[name].get(kind, ()))
            if any(end > len(self.data) or crc32(self.data[start:end].data) != crc for start, end, crc in blocks):
                raise Corrupt
            self._verified.add(name)

    def read(self, names: Collection[str], rows: RowNumbers) -> Hits:
        self.verify(names)
        found = dict[str, Coded]()
        for name in (one for own in names for one in self._with_parents(own) if one not in found):
            found[name] = self._column(name, rows, found, is_wanted=name in names)
        return Hits({name: found[name] for name in names}, len(rows))

    def _with_parents(self, name: str) -> Iterator[str]:
        """Each comes before its child."""
        yield from self._with_parents(parent) if (parent := self.layout[name]["parent"]) else ()
        yield name

    def _column(self, name: str, rows: RowNumbers, found: Mapping[str, Coded], *, is_wanted: bool) -> Coded:
        """One that is only another's parent gets numbers in place of its dictionary."""
        count, parent = self.layout[name]["count"], self.layout[name]["parent"]
        values = self._values(name) if is_wanted else pl.repeat(None, count, eager=True)
        if count == 1:
            return Coded.constant(values, len(rows))
        if not parent:
            return Coded(values, self._codes(name, rows), is_distinct=True)
        source = found[parent]
        is_parent = any(one["parent"] == name for one in self.layout.values())
        if not is_parent and (values.dtype == pl.Boolean or len(source.values) <= LARGE):
            return Coded(gather_values(values, self._codes(name, range(len(source.values)))), source.codes)
        return Coded(values, self._codes(name, source.places), is_distinct=True)

    def _codes(self, name: str, rows: RowNumbers) -> Codes:
        packed, bits, out = (
            self._bytes(name, "codes")[0],
            _bits(self.layout[name]["count"]),
            np.empty(len(rows), np.uint32),
        )
        if isinstance(rows, range):
            kernels.unpack_codes(packed, bits, rows.start, len(rows), out)
        else:
            kernels.gather_packed(packed, bits, rows, len(rows), out)
        return out

    def _values(self, name: str) -> pl.Series:
        """A dictionary is remembered if it takes little memory of its own."""
        if name in self._dictionaries:
            return self._dictionaries[name]
        entry = self.layout[name]
        if "buffers" in entry:
            import nanoarrow

            buffers = [one if len(one) else None for one in self._bytes(name, "buffers")]
            text = nanoarrow.string_view()
            values = pl.Series(nanoarrow.c_array_from_buffers(text, entry["count"], buffers, validation_level="none"))
        elif "file" in entry:
            values = pl.read_ipc_stream(self._bytes(name, "file")[0].tobytes()).to_series().rechunk()
        else:
            values = pl.Series(numbered(entry["count"]))
        if "buffers" in entry or values.estimated_size() < REMEMBERED_SIZE:
            self._dictionaries[name] = values
        return values

    def _bytes(self, name: str, kind: str) -> list[Bytes]:
        return [self.data[start:end] for start, end, _ in self.layout[name][kind]]
