"""`serve`: the live dashboard."""

import os
import secrets
import time
from contextlib import ExitStack, closing
from typing import Any, Unpack
from urllib.parse import quote

from logkin.base.errors import UsageError
from logkin.base.notices import silence
from logkin.live.api import Api, open_api
from logkin.live.dashboard import Dashboard
from logkin.live.feed import open_feed
from logkin.live.server.listener import Listener
from logkin.live.store_writer import StoreWriter, open_store_feed
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs, Names, PathLike, names
from logkin.pipeline.options import Options
from logkin.pipeline.run import Run, open_run
from logkin.pipeline.tables import paths_and_frames
from logkin.reports.page import policy
from logkin.store.manifest import state_on_disk
from logkin.store.snapshot import open_stores

PAUSE = 0.5  # seconds between two looks at a store


@public(keywords.Serve, has_output=False)
def serve(
    *logs: Logs,
    port: int = 7878,
    host: str = "127.0.0.1",
    panel: Names | None = None,
    store: PathLike | None = None,
    **options: Unpack[keywords.Serve],
) -> None:
    """Serve the report's page, with figures that follow the logs and a filter in every row, until it is interrupted.

    It prints the page's URL, with the token that the page asks for. `LOGKIN_TOKEN` fixes that token. With `store`, it
    keeps the logs' history in that store, and shows all of it.
    """
    token, columns = os.environ.get("LOGKIN_TOKEN") or secrets.token_urlsafe(24), names(panel)
    settings, inputs = Options.of(options), logs if store is None else [os.fspath(store)]

    def check(run: Run) -> None:
        run.check_columns(columns)

    with Listener(host, port) as listener, open_api() as api, ExitStack() as server:
        while True:  # each turn loads the inputs afresh. Only a store that another process changes ends a turn
            with ExitStack() as stack:
                states, writer = _states_of(logs), None
                if store is None:
                    feed = stack.enter_context(open_feed(logs, settings, check))
                else:
                    feed, writer = stack.enter_context(open_store_feed(os.fspath(store), _files(logs), settings, check))
                dashboard = stack.enter_context(closing(Dashboard(feed, inputs, columns)))
                api.load(dashboard)
                if not listener.is_serving:
                    server.enter_context(listener.serving(api, token, policy(is_live=True)))
                    print(f"{listener.url}?token={quote(token, safe='')}", flush=True)
                _follow(api, dashboard, writer)
                # With no log to follow, a store is read again after each ingest. A pipe cannot be.
                while not writer and (feed.follower.pipes or _states_of(logs) == states):
                    time.sleep(PAUSE)


def _follow(api: Api, dashboard: Dashboard, writer: StoreWriter | None) -> None:
    """Pass on new lines until no input can grow, or another process changes the kept store."""
    for arrival in dashboard.feed.later(dashboard.live.plan):
        if arrival:
            api.update(dashboard, [arrival])
            if writer and dashboard.live.has_late_lines:
                writer.hurry()
        if writer and writer.is_outdated:
            return
        if writer and writer.poll():
            with silence(), open_run([writer.store], writer.settings) as stored:
                api.update(dashboard, [], stored)


def _files(logs: Any) -> list[str]:
    paths, frames = paths_and_frames(logs)
    if frames or open_stores(paths)[0]:
        raise UsageError("with --store, the inputs must be logs. Serve a store or a table without it.")
    return paths


def _states_of(logs: Any) -> list[object]:
    return [state_on_disk(path) for path in paths_and_frames(logs)[0]]
