"""The order of a partition's hits, and the marks on them that metrics count.

The hits of an address are adjacent, and within them those of a visitor. Any choice of rows keeps that, so an exact
distinct count is always one pass.
"""

from collections.abc import Collection, Sequence

import polars as pl

from logkin.hits import Coded, Hits
from logkin.hits.arrays import gather, order_by
from logkin.hits.grouping import Groups, group
from logkin.metrics import VISITOR
from logkin.metrics.visits import confirmed, in_visit_order, numbered_visitors, visit_marks


def mark(hits: Hits, needs: Collection[str], busy: Sequence[str], tie_breaks: Sequence[str]) -> Hits:
    """The hits in order, with the marks that are in `needs`. Marks outlast masking, so that counts come first.

    `hits` gives its columns up.
    """
    if "ip" not in needs:
        return hits
    addresses = group([hits["ip"].distinct()], len(hits))
    if "_visitor" in needs:
        # Two stable sorts: by the rest of what makes a visitor, and then by address.
        others = group((hits[name] for name in reversed(VISITOR) if name != "ip"), len(hits))
        order = order_by(others.keys, others.size)
        order = gather(order, order_by(gather(addresses.keys, order), addresses.size))
        visitors = numbered_visitors(gather(addresses.keys, order), gather(others.keys, order))
        del others
        if "_visit" in needs:
            order = in_visit_order(hits, order, visitors.keys, tie_breaks)
    else:
        order = order_by(addresses.keys, addresses.size)
    del addresses
    hits = hits.move(order)
    marks = _address_marks(hits["ip"].distinct(), busy) if "_address" in needs else {}
    if "_visitor" in needs:
        marks["_visitor"] = visitors.column()
    if "_confirmed" in needs:
        marks["_confirmed"] = confirmed(hits, visitors)
    if "_visit" in needs:
        marks |= visit_marks(hits, visitors)
    return hits.with_columns(marks)


def _address_marks(ip: Coded, busy: Sequence[str]) -> dict[str, Coded]:
    has_address = ip.map(pl.Series.is_not_null)
    marks = {
        "_address": Groups(ip.places, len(ip.values)).column(),
        "_has_address": has_address,
        "_usual_address": has_address,
    }
    if busy:
        bits = {address: 1 << place for place, address in enumerate(busy)}
        marks["_busy_bit"] = ip.map(lambda addresses: addresses.replace_strict(bits, default=0, return_dtype=pl.Int64))
        marks["_usual_address"] = ip.map(lambda addresses: ~addresses.is_in(busy))
    return marks
