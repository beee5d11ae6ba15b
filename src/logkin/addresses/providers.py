"""Whose network an address is in: a cloud's, a CDN's, a VPN's or a crawler's. The ranges are iporigin's."""

import io
import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.addresses.networks import networks, packed
from logkin.base.packages import package_file
from logkin.base.text import end_to_end
from logkin.kernels.texts import dotted_numbers

# The list names a crawler's own ranges for the crawler.
OPERATOR_NAMES = {
    "Amazonbot": "Amazon",
    "Applebot": "Apple",
    "Bingbot": "Microsoft",
    "ClaudeBot": "Anthropic",
    "DuckDuckBot": "DuckDuckGo",
    "Googlebot": "Google",
    "GPTBot": "OpenAI",
    "PerplexityBot": "Perplexity",
}
# Ranges for examples and tests. One provider lists them as its own.
RESERVED = "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:2::/48 2001:10::/28 2001:db8::/32"
# Programs run in a cloud. A CDN and a VPN pass others' requests on, and Google's own network does both.
NETWORK_KIND = pl.Enum(["cloud", "CDN", "VPN", "Google"])
KINDS = {"hosting": "cloud", "bot": "cloud", "cdn": "CDN", "vpn": "VPN", "tor": "VPN"}
OWN_KINDS = {"Google": "Google", "Cogent": None}  # Cogent leases much of its space to providers of home lines
HEADER = struct.Struct("<8sHQHII")  # a name, the layout's version, a time, and the numbers of labels and ranges
ADDRESS_TYPES = {4: "<u4", 6: "S16"}  # NumPy has no numbers of 128 bits, but their bytes sort alike


@dataclass(frozen=True)
class _Ranges:
    """Sorted ranges that do not overlap."""

    starts: NDArray[Any]
    ends: NDArray[Any]
    providers: pl.Series

    def find(self, addresses: NDArray[Any]) -> pl.Series:
        places = np.searchsorted(self.starts, addresses, "right").clip(1) - 1
        is_inside = (self.starts[places] <= addresses) & (addresses <= self.ends[places])
        return self.providers.gather(pl.Series(places).set(pl.Series(~is_inside), None))


@cache
def _list() -> tuple[dict[str, str | None], dict[int, _Ranges]]:
    """Each provider's kind of network, and the ranges of each IP version.

    iporigin's own loader and lookup go range by range in Python, which takes longer than all rules of a small job.
    Its file has a header, the providers' labels, and then the ranges of IPv4 and of IPv6.
    """
    file = io.BytesIO(package_file("iporigin", "data/ranges.bin").read_bytes())
    _, layout, _, label_count, *counts = HEADER.unpack(file.read(HEADER.size))
    assert layout == 1, "iporigin's file has a new layout"
    labels = [file.read(int.from_bytes(file.read(2), "little")).decode().split("\t") for _ in range(label_count)]
    names, ranges = [OPERATOR_NAMES.get(name, name) for name, _ in labels], {}
    for (version, address), count in zip(ADDRESS_TYPES.items(), counts, strict=True):
        record = np.dtype([("start", address), ("end", address), ("label", "<u2")])
        records = np.frombuffer(file.read(count * record.itemsize), record)
        starts = (one.network_address for one in networks(RESERVED.split()) if one.version == version)
        for start in np.array([int(one) if version == 4 else one.packed for one in starts], address):
            records = records.compress(records["start"] != start)
        providers = pl.Series(names).gather(records["label"].copy())
        ranges[version] = _Ranges(records["start"].copy(), records["end"].copy(), providers)
    return {name: KINDS.get(kind) for name, (_, kind) in zip(names, labels, strict=True)} | OWN_KINDS, ranges


def provider_of(addresses: pl.Series) -> pl.Series:
    """The provider of each normalised address. Null for an address of none, and for a host name."""
    texts, numbers = addresses.fill_null(""), np.empty(len(addresses), np.uint32)
    dotted_numbers(*end_to_end(texts), len(texts), numbers)
    _, ranges = _list()
    found, rows = ranges[4].find(numbers), np.flatnonzero(numbers == 0)
    rows = rows[texts.gather(rows).str.contains(":", literal=True).to_numpy()]
    if len(rows):
        found = found.scatter(rows, ranges[6].find(np.array([*map(packed, texts.gather(rows).to_list())], "S16")))
    return found


def network_kind(providers: pl.Series) -> pl.Series:
    kinds, _ = _list()
    return providers.replace_strict(kinds, default=None, return_dtype=NETWORK_KIND)
