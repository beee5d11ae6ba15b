"""Who made a request, when proxies stand between the client and the server."""

import polars as pl

from logkin.addresses import Networks, in_networks, is_address, normalise
from logkin.text import on_distinct, patch


def real_clients(
    peer: pl.Series, odd: pl.Series, forwarded: pl.Series | None, proxies: Networks
) -> tuple[pl.Series, pl.Series]:
    """The client and the peer of each request, normalised. `odd` marks the peers that may not be normal yet.

    Each proxy appends the address that it saw to X-Forwarded-For, and a client can write anything before those.
    So the client is the rightmost address that is no proxy.
    """
    if odd.any() and peer.filter(odd).str.contains('[ ,"]').any():
        # A server can be set to write the header and the peer in one place.
        listed = peer.str.contains("[ ,]").fill_null(False)
        chain = peer.str.replace_all('"', "", literal=True).zip_with(listed, peer.str.strip_chars('"'))
        forwarded = chain.zip_with(listed, peer.clear(len(peer)) if forwarded is None else forwarded)
        peer = patch(chain, listed, lambda chains: chains.str.extract("([^, ]+) *$"))
    peer = patch(peer, odd, normalise)
    if forwarded is None:
        return peer, peer
    believed = forwarded.is_not_null()
    if believed.any():
        believed &= peer.is_null() | on_distinct(peer, lambda peers: in_networks(peers, proxies))
    if not len(rows := believed.arg_true()):
        return peer, peer
    headers = forwarded.gather(rows)
    client = on_distinct(headers, lambda distinct: _rightmost(distinct, proxies)).fill_null(peer.gather(rows))
    client = patch(client, client.is_null(), lambda _: _rightmost(headers.filter(client.is_null()), ()))
    return peer.clone().scatter(rows, client), peer


def _rightmost(headers: pl.Series, proxies: Networks) -> pl.Series:
    entries = headers.str.replace_many([" ", "+"], [",", ","]).str.split(",").to_frame("entry").with_row_index()
    entries = entries.explode("entry").filter(pl.col("entry") != "")
    addresses = normalise(entries["entry"])
    found = entries.with_columns(entry=addresses).filter(is_address(addresses) & ~in_networks(addresses, proxies))
    found = found.filter(pl.col("index").ne_missing(pl.col("index").shift(-1)))
    return headers.clear(len(headers)).scatter(found["index"], found["entry"])
