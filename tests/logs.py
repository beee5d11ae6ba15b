"""Log lines for tests, and the command as a user runs it."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import pytest

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "logkin"]
FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:126.0) Gecko/20100101 Firefox/126.0"
IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/17.4 Mobile/15E148 Safari/604.1"
)
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
START = datetime(2026, 3, 2, 10, tzinfo=UTC)
TIMED = '%v %h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" %{ms}T'


def hit(ip="192.0.2.1", url="/", at=0, status=200, size=100, referrer="-", agent=FIREFOX, method="GET", user="-"):
    """A combined line. `at` is seconds after START, or the time as it is logged."""
    time = at if isinstance(at, str) else f"{START + timedelta(seconds=at):%d/%b/%Y:%H:%M:%S %z}"
    return f'{ip} - {user} [{time}] "{method} {url} HTTP/1.1" {status} {size} "{referrer}" "{agent}"'


def traffic(lines, seed=1, days=3):
    """Lines in the format TIMED, out of order, with two hosts and one address that has a third of them."""
    random = Random(seed)
    for _ in range(lines):
        line = hit(
            ip=random.choice(["198.51.100.7", f"192.0.{random.randrange(4)}.{random.randrange(1, 9)}", "2001:db8::5"]),
            url=random.choice(["/", "/a?x=1", "/app.css", "/feed/", "/.env", f"/post/{random.randrange(150)}"]),
            at=random.randrange(days) * 86400 + random.randrange(0, 20 * 3600, 30),
            status=random.choice([200, 200, 200, 304, 404, 500]),
            size=random.randrange(5000),
            referrer=random.choice(["-", "https://www.example.com/x", "https://www.google.com/", "http://a.test/"]),
            agent=random.choice([FIREFOX, FIREFOX, IPHONE, GOOGLEBOT]),
        )
        yield f"{random.choice(['www.example.com', 'shop.example.com'])} {line} {int(random.lognormvariate(5, 2))}"


def run(*arguments, status=0, **settings):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, **{"encoding": "utf-8", **settings})
    assert done.returncode == status, done.stderr
    assert "Traceback" not in str(done.stderr)
    return done


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    return found or pytest.skip(f"needs {name}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(is_ready, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := is_ready()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return found


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, **settings):
    """A server of the test's own on loopback."""
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*map(str, command)], **{**quiet, **settings}) as server:
        try:
            wait_for(lambda: server.poll() is not None or is_listening(port))
            assert server.poll() is None, f"{command[0]} did not start"
            yield server
        finally:
            server.terminate()


def peak_of(*command):
    """The most megabytes that a command held, and its error output. Only Linux counts this in kilobytes."""
    # A child's peak starts at its parent's, so a small process stands between this one and the command.
    measure = (
        "import os, subprocess, sys; "
        "print(os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)[2].ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-c", measure, *command], capture_output=True, text=True)
    return int(done.stdout) / 1000, done.stderr
