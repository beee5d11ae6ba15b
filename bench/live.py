"""The live dashboard, as a process and through HTTP. Like `bench.__main__`, it imports nothing large."""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import islice
from random import Random
from threading import Event, Thread
from urllib.parse import urlencode
from urllib.request import urlopen

RATE, BURST = 100_000, 20  # lines a second, and for how many seconds
SOAK_RATE, ROTATION, PAGES = 1000, 20, 20  # lines a second, and seconds between two rotations


class Server:
    def __init__(self, process, url):
        self.pid, (self._base, self._token) = process.pid, url.split("?token=")

    def text(self, path, parameters=()):
        with urlopen(f"{self._base}{path}?{urlencode([('token', self._token), *parameters])}") as response:
            return response.read()

    def ask(self, name, parameters=()):
        return json.loads(self.text(f"api/{name}", parameters))

    def timed(self, name, parameters=()):
        start = time.perf_counter()
        self.ask(name, parameters)
        return time.perf_counter() - start

    def kept(self):
        return self.ask("status")["about"]["lines_kept"]

    def megabytes(self, which="VmRSS"):
        with open(f"/proc/{self.pid}/status") as status:
            return int(re.search(rf"{which}:\s*(\d+)", status.read())[1]) // 1024

    def processor_seconds(self):
        with open(f"/proc/{self.pid}/stat") as stat:
            return sum(map(int, stat.read().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def served(*arguments):
    command = [sys.executable, "-m", "logkin", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process, process.stdout.readline().strip())
        finally:
            process.kill()


@contextmanager
def pages(server, filters):
    """Pages that poll as the script does, one for each of these filters. Yields the seconds of their updates."""
    is_over, seconds = Event(), []

    def page(parameters):
        version = ""
        while not is_over.wait(0.3):
            if version != (version := server.ask("status", [("version", version)])["version"]):
                seconds.append(server.timed("view", parameters))

    threads = [Thread(target=page, args=[one]) for one in filters]
    for thread in threads:
        thread.start()
    try:
        yield seconds
    finally:
        is_over.set()
        for thread in threads:
            thread.join()


BADGES = ("is_proxy", "is_verified", "referrer_path")  # keys that a click leaves out


def clicks_on(server):
    """The first row of every panel, and a random one of its others."""
    from logkin.reports.panels import PANELS

    random, clicks = Random(1), []
    for name, rows in server.ask("view")["panels"].items():
        columns = [PANELS[name].chooses or column for column in PANELS[name].by if column not in BADGES]
        clicks += [list(zip(columns, row["values"], strict=False)) for row in (rows[0], random.choice(rows))]
    return [list(click) for click in dict.fromkeys(map(tuple, clicks))]


def as_filters(click):
    return [(f"is.{column}", "" if value is None else value) for column, value in click]


def asking(log, target):
    """Returns the seconds until it is ready."""
    start = time.perf_counter()
    with served(log) as server:
        server.ask("view")
        ready, clicks = time.perf_counter() - start, clicks_on(server)
        print(f"serve: the first figures after {ready:.2f} s, with {server.megabytes():,} MB")
        ours = [server.timed("view", as_filters(click)) for click in clicks]
        target(f"ms for the median of {len(clicks)} clicks", 1000 * statistics.median(ours), most=150)
        target("ms for the worst", 1000 * max(ours), most=500)
        periods = {
            "a day": ("15", "15"),
            "a week": ("15", "21"),
            "an hour": ("15T12:00", "15T13:00"),
            "parts of five days": ("10T12:00", "14T12:00"),
        }
        for name, (since, until) in periods.items():
            seconds = server.timed("view", [("since", f"2026-03-{since}"), ("until", f"2026-03-{until}")])
            target(f"ms to zoom to {name}", 1000 * seconds, most=500)
        for filters in ([], [[]]):
            with pages(server, filters):
                time.sleep(2)
                before = server.processor_seconds()
                time.sleep(20)
                target(
                    f"% of a core when idle, with {len(filters)} open",
                    5 * (server.processor_seconds() - before),
                    most=1,
                )
        print(f"  peak: {server.megabytes('VmHWM'):,} MB")
    peer = [sys.executable, "-m", "bench.clickhouse_panels", log, json.dumps(clicks)]
    theirs = json.loads(subprocess.run(peer, check=True, stdout=subprocess.PIPE).stdout)
    print(f"ClickHouse: {statistics.median(theirs):.3f} s for the median click, {max(theirs):.3f} s for the worst")
    target("times as fast, at the median", statistics.median(theirs) / statistics.median(ours), least=3)
    return ready


def on_store(store, target, most):
    """`most` is the target for the median click, in seconds."""
    start = time.perf_counter()
    with served(store, "--memory", "1GB") as server:
        print(f"serve: the page after {time.perf_counter() - start:.2f} s")
        server.ask("view")
        target("s until the first figures of all days", time.perf_counter() - start, most=3)
        clicks = [server.timed("view", as_filters(click)) for click in clicks_on(server)]
        target(f"s for the median of {len(clicks)} clicks", statistics.median(clicks), most=most)
        print(f"  the worst: {max(clicks):.2f} s. Its own memory: {server.megabytes('RssAnon'):,} MB")


def write_at(rate, seconds, lines, path):
    """Returns how many lines it wrote."""
    start, written = time.perf_counter(), 0
    for tick in range(1, 20 * seconds + 1):
        some = list(islice(lines, rate // 20))
        with path.open("ab") as file:
            file.write(b"".join(some))
        written += len(some)
        time.sleep(max(start + tick / 20 - time.perf_counter(), 0))
    return written


def until_kept(server, lines):
    """The seconds until it has so many."""
    start = time.perf_counter()
    while (kept := server.kept()) < lines and time.perf_counter() - start < 60:
        time.sleep(0.02)
    assert kept == lines, f"{kept:,} lines were kept, and {lines:,} written"
    return time.perf_counter() - start


def following(first, later, folder, target):
    """`later` is a log that goes on from `first`."""
    log = folder / "access.log"
    shutil.copyfile(first, log)
    with served(log) as server, later.open("rb") as lines:
        total, waits = server.kept(), []
        for _ in range(10):
            with log.open("ab") as file:
                file.write(next(lines))
            waits.append(until_kept(server, total := total + 1) + server.timed("view"))
            time.sleep(0.33)
        target(f"s until a line is in all panels of {first.name}, at the median", statistics.median(waits), most=1)
        with pages(server, [[]]) as updates:
            total += write_at(RATE, BURST, lines, log)
            target(f"s behind after {BURST} s of {RATE:,} lines a second", until_kept(server, total), most=2)
        print(f"  a page meanwhile: {len(updates)} updates, {statistics.median(updates):.2f} s each at the median")
        print(f"  peak: {server.megabytes('VmHWM'):,} MB")


def soak(source, folder, seconds, target):
    """With a store, and with the memory of a small server."""
    (folder / "logs").mkdir()
    log, is_over = folder / "logs/access.log", Event()
    log.touch()
    (folder / "rotate.conf").write_text(f"{log} {{\nrotate 99\ncreate\ncompress\ndelaycompress\n}}\n")
    rotate = [shutil.which("logrotate") or "/usr/sbin/logrotate", "-f", "-s", folder / "state", folder / "rotate.conf"]
    filters = [[("is.path", "/pricing")], [("is.status", "404")], [("not.kind", "asset")], []]
    filters = [[*filters[page % 4], ("not.ip", f"192.0.2.{page}")] for page in range(PAGES)]
    sizes = []

    def rotating():
        while not is_over.wait(ROTATION):
            subprocess.run(rotate, check=True)
            sizes.append(server.megabytes("RssAnon"))

    with served(log.parent, "--store", folder / "store", "--memory", "400MB") as server, source.open("rb") as lines:
        with pages(server, filters) as updates:
            (rotator := Thread(target=rotating)).start()
            written = write_at(SOAK_RATE, seconds, lines, log)
            is_over.set()
            rotator.join()
        deadline = time.perf_counter() + 60
        while (view := server.ask("view"))["totals"]["requests"] < written and time.perf_counter() < deadline:
            time.sleep(0.5)
        os.kill(server.pid, signal.SIGTERM)
        os.waitpid(server.pid, 0)
    target("lines that the page lacks", written - view["totals"]["requests"], most=0)
    counted = subprocess.run(
        f"{sys.executable} -m {view['command']} --format jsonl", shell=True, check=True, stdout=subprocess.PIPE
    )
    wrong = json.loads(counted.stdout).items() - view["totals"].items()
    print(f"soak: {written:,} lines, {len(sizes)} rotations, {len(updates):,} updates of {PAGES} pages; MB: {sizes}")
    target("headline figures that differ from count's", len(wrong), most=0)
    third = len(sizes) // 3
    target("MB in the last third, over the second", max(sizes[2 * third :]) / max(sizes[third : 2 * third]), most=1.1)
