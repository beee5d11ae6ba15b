"""Partitions by client address. An address, a visitor and a visit each live in one, so distinct counts add up."""

from dataclasses import dataclass, field
from secrets import randbits

import numpy as np

from logkin.columns import derive
from logkin.columns.column import Rules
from logkin.hits import Hits
from logkin.hits.arrays import tally
from logkin.hits.grouping import hash_rows
from logkin.kernels.declare import Codes

BUSY_SHARE = 50  # an address with over a fiftieth of the sample is busy, so there are fewer than an Int64 has bits


def busy_addresses(sample: Hits) -> tuple[str, ...]:
    addresses = sample["ip"].distinct()
    requests = tally(addresses.places, len(addresses.values))
    return tuple(addresses.values.filter(requests > len(sample) / BUSY_SHARE).drop_nulls())


@dataclass(frozen=True)
class ByAddress:
    """The route. Behind a load balancer one address has all the traffic, so a busy one is routed a day at a time."""

    rules: Rules
    busy: tuple[str, ...]
    secret: int = field(default_factory=lambda: randbits(64))

    def __call__(self, _: object, hits: Hits) -> Codes:
        routes = hash_rows(hits, ["ip"], self.secret)
        is_busy = hits["ip"].map(lambda addresses: addresses.is_in(self.busy).fill_null(True))
        if not is_busy.values.any():
            return routes
        by_day = hash_rows(derive(hits.select(["ip", "time"]), ["day"], self.rules), ["ip", "day"], self.secret)
        return np.where(is_busy.flags(), by_day, routes)
