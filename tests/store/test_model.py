"""Random appends, rotations, cuts, joins, copies and kills, against the set of requests shown to the store."""

import gzip
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random

import pytest

import logkin
from logkin.store import change
from logkin.store.folder import Folder
from tests.copies.servers import readers, text, with_checks

STEP = 10  # lines. Logs are cut at multiples of it, so that any overlap has several clients


class Killed(BaseException):
    pass


class Server:
    def __init__(self, number, folder):
        self.number, self.folder = number, folder
        self.lines = with_checks(readers(2000, seed=number))
        self.start, self.end = 0, 5 * STEP  # of the live file
        self.files = {}  # each file's first line, and the one after its last
        folder.mkdir()

    def append(self, random):
        self.end += STEP * random.randrange(1, 6)
        (self.folder / "access.log").write_bytes(text(self.lines[self.start : self.end]))
        self.files["access.log"] = self.start, self.end

    def rotate(self, random):
        name, data = f"access.log-{self.start}", text(self.lines[self.start : self.end])
        if self.start < self.end:
            (self.folder / name).write_bytes(random.choice([data, gzip.compress(data)]))
            (self.folder / "access.log").write_bytes(b"")
            self.files |= {name: (self.start, self.end), "access.log": (0, 0)}
            self.start = self.end

    def window(self, random):
        """Its requests, each as its server and line."""
        first, last = sorted(random.sample(range(0, self.end + 1, STEP), 2))
        return [(self.number, line) for line in range(first, last)]

    def on_disk(self):
        return {(self.number, line) for span in self.files.values() for line in range(*span)}


def killed_ingest(random, store, paths):
    """It stops before one of its renames, and clears nothing away. Returns whether its change was made."""
    renames, done, rename = count(-random.randrange(4)), [], Path.replace

    def dying(source, target):
        if next(renames) == 0:
            patch.setattr(Folder, "tidy", lambda *_, **__: None)
            raise Killed
        done.append(target.name)
        return rename(source, target)

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(Path, "replace", dying)
        logkin.ingest(store, paths)
        return True
    return "_logkin.json" in done


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_store_holds_each_request_that_it_was_shown_once(tmp_path, write, monkeypatch, seed):
    monkeypatch.setattr(change, "FEWEST_ROWS", 60)
    monkeypatch.setattr(change, "MOST_ROWS", 200)
    random, store = Random(seed), tmp_path / "store"
    servers = [Server(number, tmp_path / f"web{number}") for number in range(2)]
    for server in servers:
        server.append(random)
    logkin.ingest(store, write(b""), anonymize=seed % 4 == 3)
    shown, history = set(), []
    for _ in range(30):
        server = random.choice(servers)
        server.append(random)
        if random.random() < 0.3:
            server.rotate(random)
        action = random.choice(["folder", "cut", "join", "delete a line", "CRLF"])
        if action == "folder":
            paths, requests = [server.folder], server.on_disk()
        else:
            requests = server.window(random)
            if action == "join":
                requests = [(server.number, line) for line in range(server.end)]
                other = servers[1 - server.number]
                requests += [(other.number, line) for line in range(other.end)]
            if action == "delete a line":
                del requests[random.randrange(len(requests) // STEP) * STEP + 5]
            lines = [servers[number].lines[line] for number, line in requests]
            paths = [write(text(lines, "\r\n" if action == "CRLF" else "\n"))]
        history.append((action, min(requests), max(requests)))
        if random.random() > 0.2:
            logkin.ingest(store, paths)
        elif not killed_ingest(random, store, paths):
            requests = ()
        shown |= set(requests)
        urls = Counter(servers[number].lines[line].split()[6] for number, line in shown)
        assert Counter(logkin.clean(store, fields="url")["url"]) == urls, history
    assert logkin.store.check(store) == len(shown)
