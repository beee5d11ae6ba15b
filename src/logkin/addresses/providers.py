"""Whose network an address is in: a cloud's, a CDN's, a VPN's or a crawler's. The ranges are iporigin's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logkin.addresses.networks import networks, packed
from logkin.kernels.dotted import dotted_numbers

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


def _dataset() -> Any:
    """iporigin's own lookup takes 10 µs for each address. Its `online` part is never imported."""
    from iporigin._data import dataset

    return dataset()  # type: ignore[no-untyped-call]


@cache
def _ranges(version: int) -> _Ranges:
    data = _dataset()
    names = pl.Series([OPERATOR_NAMES.get(name, name) for name, _ in data.labels])
    starts, ends = (_comparable(getattr(data, f"v{version}_{end}"), version) for end in ("starts", "ends"))
    reserved = [int(one.network_address) for one in networks(RESERVED.split()) if one.version == version]
    is_real = ~np.isin(starts, _comparable(reserved, version))
    return _Ranges(starts[is_real], ends[is_real], names.gather(np.array(getattr(data, f"v{version}_labels"))[is_real]))


def _comparable(addresses: Sequence[int], version: int) -> NDArray[Any]:
    """NumPy has no numbers of 128 bits, but their bytes sort alike."""
    return np.array(addresses, np.uint32) if version == 4 else np.array([one.to_bytes(16) for one in addresses], "S16")


def provider_of(addresses: pl.Series) -> pl.Series:
    """The provider of each normalised address. Null for an address of none, and for a host name."""
    texts, numbers = addresses.fill_null(""), np.empty(len(addresses), np.uint32)
    joined = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
    dotted_numbers(joined, texts.str.len_bytes().to_numpy(), len(texts), numbers)
    found, rows = _ranges(4).find(numbers), np.flatnonzero(numbers == 0)
    rows = rows[texts.gather(rows).str.contains(":", literal=True).to_numpy()]
    if len(rows):
        found = found.scatter(rows, _ranges(6).find(np.array([*map(packed, texts.gather(rows).to_list())], "S16")))
    return found


def network_kind(providers: pl.Series) -> pl.Series:
    kinds = {OPERATOR_NAMES.get(name, name): KINDS.get(kind) for name, kind in _dataset().labels}
    return providers.replace_strict(kinds | OWN_KINDS, default=None, return_dtype=NETWORK_KIND)
