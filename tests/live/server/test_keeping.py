"""`serve --store` as a process: stopped, killed, and beside other changes to its store."""

import re
import signal
import subprocess
import time

import pytest

import logkin
from tests.ledger.servers import readers, text
from tests.live.server.serving import served
from tests.logs import COMMAND, ROOT, program, run

pytestmark = pytest.mark.slow
LINES = readers(400)


def wait_for(server, requests):
    deadline = time.monotonic() + 30
    while server.requests() != requests and time.monotonic() < deadline:
        time.sleep(0.05)
    assert server.requests() == requests


def append(log, lines):
    with log.open("ab") as file:
        file.write(text(lines))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_no_line_is_lost_over_a_stop(write, tmp_path, stop):
    log, store = write(*LINES[:100], name="logs/access.log"), tmp_path / "store"
    with served(log, "--store", store) as server:
        append(log, LINES[100:200])
        log.rename(f"{log}.1")
        append(log, LINES[200:300])
        wait_for(server, 300)
        server.process.send_signal(stop)
        server.process.wait(30)
    assert logkin.store.check(store) == (100 if stop == signal.SIGKILL else 300)
    append(log, LINES[300:])
    with served(log, "--store", store) as server:
        assert server.requests() == 400


def test_an_ingest_and_a_prune_may_run_beside_it(write, tmp_path):
    log, store = write(*LINES[:100], name="logs/access.log"), tmp_path / "store"
    with served(log.parent, "--store", store) as server:
        append(log, LINES[100:200])
        logkin.ingest(store, log, write(*readers(50, seed=1, start=-86400)))
        append(log, LINES[200:])
        wait_for(server, 450)
        assert logkin.store.prune(store, before="2026-03-02") == 50
        wait_for(server, 400)


def test_anonymize_masks_only_the_page_of_a_plain_store(write, tmp_path):
    logkin.ingest(store := tmp_path / "store", log := write(*LINES[:100]))
    address = LINES[0].partition(" ")[0].encode()
    with served(log, "--store", store, "--anonymize") as server:
        assert address + b'"' not in server.get("/api/requests").body
    assert not logkin.store.info(store)["anonymized"].item()


def test_what_cannot_be_kept_is_refused(write, tmp_path):
    log = write(*LINES, name="logs/access.log")
    assert "local files" in run("serve", "-", "--store", tmp_path / "s", "--port", "0", input="", status=2).stderr
    assert "followed folder" in run("serve", log.parent, "--store", log.parent / "s", "--port", "0", status=2).stderr


def test_systemd_accepts_the_documented_unit(tmp_path):
    [unit] = re.findall(r"(?s)```ini\n(.*?)```", (ROOT / "docs/live.md").read_text("utf-8"))
    assert "--store" in unit
    (file := tmp_path / "logkin.service").write_text(unit.replace("/usr/local/bin/logkin", " ".join(COMMAND)))
    done = subprocess.run([program("systemd-analyze"), "verify", file], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
