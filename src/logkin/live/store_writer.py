"""`serve --store`: the followed logs go into a store as they grow.

Each commit is an ordinary ingest of the files that have changed. So a kill loses nothing that the logs still have, and
other ingests may run beside it.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock

from logkin.base.errors import LogkinError, UsageError
from logkin.base.last_steps import at_last
from logkin.base.notices import say_now, silence, warn
from logkin.base.process_settings import release_memory
from logkin.columns import days_of
from logkin.engines.memory import share_of
from logkin.files.archives import unpack
from logkin.files.disks import absolute, is_url
from logkin.files.sources import Source
from logkin.hits import Hits
from logkin.live.feed import Feed, feed_of, follower_for
from logkin.live.following.follower import Follower
from logkin.parsing.account import Account
from logkin.pipeline.ingestion import Ingested, ingest_sources
from logkin.pipeline.options import Options
from logkin.pipeline.run import Run, open_run
from logkin.store.client_keys import ClientKeys
from logkin.store.manifest import read_manifest, state_on_disk
from logkin.store.transaction import locked

INTERVAL = 30  # seconds between two commits, at least
PAUSE_FACTOR = 20  # the pause after a commit is at least this many times as long as the commit took
SHARE_OF_MEMORY = 1 / 3  # that a commit may use. The dashboard has the rest


@dataclass(eq=False)
class StoreWriter:
    store: str
    settings: Options
    follower: Follower
    worker: ThreadPoolExecutor
    state: object = None  # of the store, after the last change that is known
    _waiting: list[Source] = field(default_factory=list)  # for a commit that succeeds
    _open_files: ExitStack = field(default_factory=ExitStack)
    _running: Future[None] | None = None
    _due: float = 0
    _is_urgent: bool = False
    _keys: ClientKeys | None = None
    _lock: Lock = field(default_factory=Lock)

    def ingest(self, sources: Sequence[Source], memory: int | str | None) -> Ingested:
        """--anonymize and --tz shape a new store. For one that exists, they are only the page's."""
        found, settings, started = read_manifest(self.store), self.settings, time.monotonic()
        is_new = not (found and found.inputs)
        accounting = replace(settings.accounting, anonymize=is_new and settings.accounting.anonymize, strict=False)
        selection, resources = (
            replace(settings.selection, keep_copies=False),
            replace(settings.resources, memory=memory),
        )
        own = replace(settings, accounting=accounting, selection=selection, resources=resources)
        done = ingest_sources(self.store, sources, own, settings.selection.tz if is_new else None)
        self._due = time.monotonic() + max(INTERVAL, PAUSE_FACTOR * (time.monotonic() - started) if self.state else 0)
        self.state = state_on_disk(self.store)
        return done

    def poll(self) -> bool:
        """Start a commit if one is due. Returns whether one has ended since the last call."""
        if self._running and self._running.done():
            self._running.result()
            self._running = None
            return True
        if not self._running and (self._is_urgent or time.monotonic() > self._due):
            self._due, self._is_urgent = time.monotonic() + INTERVAL, False
            self._take_changed()
            self._running = self.worker.submit(self._commit) if self._waiting else None
        return False

    def hurry(self) -> None:
        """Start the next commit as soon as the last has ended."""
        self._is_urgent = True

    @property
    def is_outdated(self) -> bool:
        """Whether another process has changed the store."""
        return not self._running and state_on_disk(self.store) != self.state

    def commit_now(self) -> None:
        self._take_changed()
        self._commit()

    def _take_changed(self) -> None:
        with self._lock:
            self._waiting += self.follower.files.take_changed(self._open_files)

    def _commit(self) -> None:
        with self._lock, silence():
            if not self._waiting:
                return
            latest = {source.identity: replace(source, named=False) for source in self._waiting}
            try:
                self.ingest(list(latest.values()), share_of(self.settings.resources.memory, SHARE_OF_MEMORY))
            except LogkinError as error:
                warn(f"the new lines are not yet in {self.store}: {error}")
                say_now()
                return
            self._waiting.clear()
            self._open_files.close()
            release_memory()
            if self._keys:  # no key is to outlast its file
                self._keys.drop_expired()

    def anonymized(self, run: Run, hits: Hits, account: Account) -> Hits:
        """New lines as an anonymized store will have them."""
        zone = run.clock.zone_of_store(account.offsets)
        days = days_of(hits, zone)
        if not (self._keys and self._keys.has_fresh(days)):
            with locked(self.store) as folder:
                self._keys = ClientKeys.of(folder)
                self._keys.use(days)
                self._keys.save()
        return self._keys.anonymized(hits, zone)


@contextmanager
def open_store_feed(
    store: str, logs: Sequence[str], settings: Options, check: Callable[[Run], object]
) -> Iterator[tuple[Feed, StoreWriter]]:
    """Ingest what the logs hold. The feed starts with the store's hits, and goes on with the logs' new lines."""
    follower = follower_for(settings)
    with ExitStack() as stack:
        if any(absolute(store).startswith(absolute(one) + os.sep) for one in logs):
            raise UsageError(f"{store} lies in a followed folder. Keep the store in another place.")
        started = follower.start(logs, stack)
        if follower.pipes or any(map(is_url, logs)):
            raise UsageError("--store needs local files, which it can read again after a stop. Use `logkin ingest`.")
        follower.files.is_stored = True
        writer = StoreWriter(store, settings, follower, stack.enter_context(ThreadPoolExecutor(1)))
        sources, _ = unpack([*follower.files.older_files(), *started], stack)
        done = writer.ingest(sources, settings.resources.memory)
        done.inputs.conclude(done.account)
        follower.files.learn(done.inputs.logs)
        stack.enter_context(at_last(writer.commit_now))
        own = replace(settings.resources, memory=share_of(settings.resources.memory, 1 - SHARE_OF_MEMORY))
        run = stack.enter_context(open_run([store], replace(settings, resources=own), check))
        feed = feed_of(replace(run, inputs=replace(run.inputs, skipped=done.inputs.skipped)), follower)
        if run.is_masked:
            feed.as_stored = partial(writer.anonymized, run)
        yield feed, writer
