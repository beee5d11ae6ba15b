"""Random appends, rotations, cuts, joins, second formats, searches, sorts and kills, against the set of requests."""

import gzip
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from random import Random

import pytest

import logkin
from logkin.live.following import files, follower
from logkin.store import change
from logkin.store.folder import Folder
from tests.ledger.servers import readers, text, with_checks
from tests.live.following.test_rotation import Watched

STEP = 10  # lines. Logs are cut at multiples of it, so that any overlap has several clients


class Killed(BaseException):
    pass


class Server:
    def __init__(self, number, folder):
        self.number, self.folder = number, folder
        self.lines = with_checks(readers(2000, seed=number))
        for cut in range(STEP, len(self.lines) - 1, STEP):  # twins on two sides of a cut are an overlap of one line
            self.lines[cut - 1] = self.lines[cut - 1].replace("/post/", "/last/").replace("198.51.", "198.18.")
        self.start, self.end = 0, 5 * STEP  # of the live file
        self.files = {}  # each file's first line, and the one after its last
        folder.mkdir()

    def append(self, random):
        written = self.files.get("access.log", (0, 0))[1] or self.start
        self.end += STEP * random.randrange(1, 6)
        with (self.folder / "access.log").open("ab") as file:
            file.write(text(self.lines[written : self.end]))
        self.files["access.log"] = self.start, self.end

    def rotate(self, random):
        name, data = f"access.log.{self.start + 1}", text(self.lines[self.start : self.end])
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


def left_by_an_owner(random, servers):
    """The requests and the text of a file that is made from the servers' logs."""
    server, other = random.sample(servers, 2)
    requests = server.window(random)
    action = random.choice(["cut", "join", "delete a line", "CRLF", "common", "search", "sort"])
    if action == "join":
        requests = [(one.number, line) for one in (server, other) for line in range(one.end)]
    if action == "delete a line":
        del requests[random.randrange(len(requests) // STEP) * STEP + 5]
    if action == "search":
        requests = [(server.number, line) for line in range(server.end) if "iPhone" in server.lines[line]]
    lines = [servers[number].lines[line] for number, line in requests]
    lines = [line.partition(' "-" "')[0] for line in lines] if action == "common" else lines
    return requests, text(sorted(lines) if action == "sort" else lines, "\r\n" if action == "CRLF" else "\n")


def urls_of(servers, requests):
    return Counter(servers[number].lines[line].split()[6] for number, line in requests)


@pytest.fixture
def servers(tmp_path, monkeypatch):
    monkeypatch.setattr(change, "FEWEST_ROWS", 60)
    monkeypatch.setattr(change, "MOST_ROWS", 200)
    (tmp_path / "logs").mkdir()
    servers = [Server(number, tmp_path / f"logs/web{number}") for number in range(2)]
    for server in servers:
        server.append(Random(0))
    return servers


def go_on(random, servers):
    server = random.choice(servers)
    server.append(random)
    if random.random() < 0.3:
        server.rotate(random)
    return server


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_store_holds_each_request_that_it_was_shown_once(tmp_path, write, servers, seed):
    random, store, shown = Random(seed), tmp_path / "store", set()
    logkin.ingest(store, write(b""), anonymize=seed % 4 == 3)
    for step in range(30):
        server = go_on(random, servers)
        path, requests = server.folder, server.on_disk()
        if random.random() < 0.8:
            requests, lines = left_by_an_owner(random, servers)
            path = write(lines)
        elif random.random() < 0.7:  # the older files, and the live one from their last line on
            path = [*server.folder.glob("*.log.*"), write(text(server.lines[max(server.start - 1, 0) : server.end]))]
        if random.random() > 0.2:
            logkin.ingest(store, path)
        elif not killed_ingest(random, store, path):
            requests = ()
        shown |= set(requests)
        urls, right = Counter(logkin.clean(store, fields="url")["url"]), urls_of(servers, shown)
        # A few lines that a log shares only with the middle of a join may be too little proof.
        assert not right - urls and (urls - right).total() < STEP, step
    assert logkin.store.check(store) == urls.total()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_query_a_store_and_a_dashboard_agree(tmp_path, write, servers, monkeypatch, seed):
    monkeypatch.setattr(follower, "PAUSE", 0)
    monkeypatch.setattr(files, "LISTING_PAUSE", 0)
    random, store, folder = Random(seed), tmp_path / "store", tmp_path / "logs"
    logkin.ingest(store, write(b""))
    with ExitStack() as stack:
        dashboard = Watched(folder, stack)
        dashboard.start()
        for step in range(15):
            go_on(random, servers)
            dashboard.look(random.randrange(2))
            if random.random() < 0.6:
                write(left_by_an_owner(random, servers)[1], name=f"logs/left/file{step}")
            if not killed_ingest(random, store, folder):
                logkin.ingest(store, folder)
            dashboard.look()
            right = urls_of(servers, servers[0].on_disk() | servers[1].on_disk())
            rows = [logkin.clean(one, fields="url,user_agent") for one in (folder, store)]
            for found in (*rows, dashboard.live.hits.select(["url", "user_agent"]).frame()):
                assert (Counter(found["url"]), found["user_agent"].null_count()) == (right, 0), step
