"""Ingests as real processes: killed, out of disk, at once, and under logrotate."""

import re
import shutil
import subprocess
import sys

import pytest

import logkin
from logkin.store.snapshot import PartFilter, open_stores
from tests.logs import COMMAND, ROOT, program, run
from tests.store.test_ingest import FIRST, MORE, text

# Runs an ingest, and dies as by `kill -9` just before its Nth change to the disk.
DYING = """
import os, sys
import logkin
left = int(sys.argv[1])
def die(event, arguments):
    global left
    creates = event == "open" and arguments[2] & os.O_CREAT
    changes = creates or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
    if changes and sys.argv[2] in str(arguments[0]) and (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(die)
logkin.ingest(sys.argv[2], sys.argv[3])
"""


def total(store):
    return logkin.count(store, metrics="requests").item()


@pytest.mark.parametrize("before", [0, 100])
@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_store_or_the_new(tmp_path, write, before):
    original, log, seen = tmp_path / "original", write(FIRST + MORE), []
    if before:
        logkin.ingest(original, write(FIRST))
    for step in range(100):
        store = tmp_path / f"store-{step}"
        if before:
            shutil.copytree(original, store)
        status = subprocess.run([sys.executable, "-c", DYING, str(step), store, log]).returncode
        seen.append(total(store) if (store / "_logkin.json").exists() else 0)
        assert logkin.ingest(store, log)["total"].item() == total(store) == 150
        assert len(list(store.rglob("*.parquet"))) == 1
        if not status:
            break
    assert len(seen) > 5
    assert seen == sorted(seen)
    assert set(seen) == {before, 150}


def test_a_full_disk_leaves_the_store_as_it_was(tmp_path, write):
    resource = pytest.importorskip("resource")
    store, log = tmp_path / "store", write(text(range(20000)))
    logkin.ingest(store, write(FIRST))
    done = run(
        "ingest", store, log, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
    )
    assert f"cannot write {store}" in done.stderr
    assert total(store) == 100
    assert logkin.ingest(store, log)["total"].item() == 20000


@pytest.mark.slow
def test_ingests_take_turns_and_a_reader_sees_only_whole_ones(tmp_path, write):
    store = tmp_path / "store"
    logkin.ingest(store, write(text(range(1000))))
    logs = [write(text(range(1000), f"/{number % 3}/")) for number in range(6)]
    processes, seen = [subprocess.Popen([*COMMAND, "ingest", store, log]) for log in logs], set()
    while any(process.poll() is None for process in processes):
        seen.add(total(store))
    assert [process.returncode for process in processes] == [0] * 6
    assert seen <= {1000, 2000, 3000, 4000}
    assert total(store) == 4000


def test_a_reader_that_started_before_an_ingest_finishes(tmp_path, write):
    logkin.ingest(tmp_path / "store", write(FIRST))
    (snapshot,), _ = open_stores([str(tmp_path / "store")])
    logkin.ingest(tmp_path / "store", write(MORE))
    assert [len(one.read(["url"])) for one in snapshot.slices(PartFilter())] == [100]


@pytest.mark.parametrize("method", ["create", "copytruncate"])
@pytest.mark.slow
def test_the_documented_recipe_under_logrotate(tmp_path, method):
    page = (ROOT / "docs/store.md").read_text("utf-8")
    places = {
        "/var/log/nginx": f"{tmp_path}/logs",
        "/var/lib/logkin": str(tmp_path),
        "/var/www": str(tmp_path),
        "/usr/local/bin/logkin": " ".join(COMMAND),
    }
    for documented, here in places.items():
        page = page.replace(documented, here)
    (cron,), (settings,) = re.findall(r"\* \* \* \* root (.*)", page), re.findall(r"(?s)```logrotate\n(.*?)```", page)
    (tmp_path / "rotate.conf").write_text(re.sub(r"(?s)postrotate.*endscript", "", settings).replace("create", method))
    (tmp_path / "logs").mkdir()
    log, rotate = (
        tmp_path / "logs/access.log",
        [program("logrotate"), "-f", "-s", tmp_path / "state", tmp_path / "rotate.conf"],
    )
    for day in range(4):
        for half in (0, 1):
            with log.open("ab") as file:
                file.write(text(range(day * 100 + half * 50, day * 100 + half * 50 + 50)))
            if half:
                subprocess.run(rotate, check=True)
            if (day, half) != (2, 1):  # cron misses a turn
                subprocess.run(cron, shell=True, check=True)
    assert (tmp_path / "logs/access.log.3.gz").exists()
    assert sorted(logkin.clean(tmp_path / "store")["url"]) == sorted(f"/{number}" for number in range(400))
