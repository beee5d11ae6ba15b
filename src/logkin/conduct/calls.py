"""Requests that look like page views, and are calls that a page's script made. Each is known by what its client did."""

import numpy as np
import polars as pl

from logkin.conduct.facts import SECOND
from logkin.hits import Coded, Hits
from logkin.hits.arrays import fold, gather, gather_flags, order_by, rows_where, tally
from logkin.hits.groups import Groups, group
from logkin.kernels.declare import Codes

SMALL_ANSWER = 500  # bytes
FEWEST_POLLS = 5
AT_ONCE = SECOND  # sooner than a person clicks
LOADING = 2 * SECOND  # after a page, in which its assets come


def background_calls(hits: Hits, clients: Groups, signs: Hits) -> Codes:
    """The rows of all such calls. `signs` has each hit's signs."""
    found = (find(hits, clients, signs) for find in (_preflighted, _tiny, _without_assets))
    return np.concatenate(list(found))


def _by_client_and_path(hits: Hits, clients: Groups, rows: Codes) -> Groups:
    same = Hits({"client": clients.column(), "path": hits["_path_key"]}, len(hits)).take(rows).trimmed()
    return group(same.columns.values(), len(rows))


def _of_same_clients(clients: Groups, rows: Codes, flags: Coded) -> Codes:
    """The flagged rows of these rows' clients."""
    if not len(rows):
        return rows
    return rows_where(gather_flags(clients.with_any_of(rows), clients.keys) & flags.flags())


def _preflighted(hits: Hits, clients: Groups, signs: Hits) -> Codes:
    """A browser asks with OPTIONS before a script's call to another origin, and never before it shows a page."""
    rows = _of_same_clients(clients, rows_where(signs["is_preflight"].flags()), hits["_first_kind"].map(_is_page))
    paths = _by_client_and_path(hits, clients, rows)
    is_asked = tally(paths.keys, paths.size, signs["is_preflight"].take(rows).flags()) > 0
    return rows[gather_flags(is_asked, paths.keys)]


def _is_page(kinds: pl.Series) -> pl.Series:
    return kinds == "page"


def _tiny(hits: Hits, clients: Groups, signs: Hits) -> Codes:
    """Calls from the site whose answer is tiny beside a page that the client got.

    For one with a query, that page is at the same path. For one that is asked again and again, it may be anywhere.
    """

    def sizes(rows: Codes) -> pl.Series:
        return hits["bytes"].take(rows).series()

    calls = rows_where(signs["is_linked_page"].flags())
    calls = calls[hits["status"].take(calls).map(lambda statuses: statuses == 200).flags()]
    calls = calls[Coded(sizes(calls) < SMALL_ANSWER).flags()]
    pages = _of_same_clients(clients, calls, signs["is_page"])
    paths = _by_client_and_path(hits, clients, pages)
    path, page_sizes = paths.keys[np.searchsorted(pages, calls)], sizes(pages).fill_null(0).to_numpy()
    at_path = fold(paths.keys, paths.size, page_sizes, "max")[path]
    anywhere = fold(gather(clients.keys, pages), clients.size, page_sizes, "max")[gather(clients.keys, calls)]
    is_polled = tally(path, paths.size)[path] >= FEWEST_POLLS
    largest = np.where(is_polled, anywhere, at_path * signs["may_be_call"].take(calls).flags())
    return gather(calls, rows_where(sizes(calls).to_numpy() * 10 < largest))


def _of_hasty_clients(hits: Hits, clients: Groups, pages: Codes) -> Codes:
    """The pages of the few clients that may have asked for two at once. One whose lines are out of order may have."""
    owners = gather(clients.keys, pages)
    ordered = gather(pages, order_by(owners, clients.size))
    keys, times = gather(clients.keys, ordered), hits["time"].take(ordered).series().to_physical().to_numpy()
    hasty = ordered[1:][(keys[1:] == keys[:-1]) & (np.diff(times) <= AT_ONCE)]
    return gather(pages, rows_where(gather_flags(clients.with_any_of(hasty), owners)))


def _without_assets(hits: Hits, clients: Groups, signs: Hits) -> Codes:
    """A path that a client with assets asks for repeatedly, mostly right after another page, and never with assets.

    Pages in a warm cache bring no assets either, but a person takes longer to click.
    """
    pages = _of_hasty_clients(hits, clients, rows_where(signs["is_page"].flags()))
    paths = _by_client_and_path(hits, clients, pages)
    linked = tally(paths.keys, paths.size, signs["is_linked_page"].take(pages).flags())
    is_repeated = gather_flags((linked >= 2) & (linked == paths.counts), paths.keys)
    assets = _of_same_clients(clients, pages[is_repeated], signs["is_asset"])
    has_assets = gather_flags(clients.with_any_of(assets), gather(clients.keys, pages))

    def timed(rows: Codes) -> pl.DataFrame:
        times = hits["time"].take(rows).series().to_physical()
        return pl.DataFrame({"row": rows, "client": gather(clients.keys, rows), "time": times})

    views = timed(pages[has_assets]).with_columns(path=paths.keys[has_assets], is_repeated=is_repeated[has_assets])
    time, client, path = pl.col("time"), pl.col("client"), pl.col("path")
    # Of a moment's pages, the first and the last path show whether there is one beside a given path.
    moments = views.group_by(client, time).agg(least=path.min(), most=path.max()).sort(client, time)
    follows = (client == client.shift()) & (time - time.shift() <= AT_ONCE)
    moments = moments.with_columns(
        least=pl.min_horizontal("least", pl.when(follows).then(pl.col("least").shift())),
        most=pl.max_horizontal("most", pl.when(follows).then(pl.col("most").shift())),
    )
    calls = views.filter("is_repeated").join(moments, on=["client", "time"])
    calls = calls.filter(((pl.col("least") != path) | (pl.col("most") != path)).mean().over(path) > 0.5)
    later = timed(assets).select(client, asset=time).filter(client.is_in(calls["client"].implode())).sort("asset")
    calls = calls.with_columns(asset=time + 1).sort("asset")
    calls = calls.join_asof(
        later, on="asset", by="client", strategy="forward", tolerance=LOADING, coalesce=False, check_sortedness=False
    )
    return calls.filter(pl.col("asset_right").count().over(path) == 0)["row"].to_numpy()
