"""A store answers from its index as its logs do, and an index that cannot be trusted is not used."""

import os
import shutil
from functools import partial
from random import Random

import polars as pl
import pytest

import logkin
from logkin.hits import mapped
from logkin.pipeline import index, indexing
from logkin.store import change
from tests.conduct.clients import chrome, readers, swarm
from tests.logs import TIMED, hit, run, traffic
from tests.metrics.reference import EVERY_METRIC

pytestmark = pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
SECOND_DAY = {"since": "2026-03-03", "until": "2026-03-03", "metrics": "requests,set_aside"}
JOBS = [
    partial(logkin.count, by="path", **EVERY_METRIC),
    partial(logkin.count, by="day,host", **EVERY_METRIC),
    partial(logkin.count, by="ip,browser", limit=5),
    partial(logkin.count, by="entry_source,next_path", metrics="visits"),
    partial(logkin.count, by="entry_source,entry_channel,exit_path", metrics="visits,requests"),
    partial(logkin.count, by="network,query,weekday,bot_reason,channel,log,peer_ip,time"),
    partial(logkin.count, by="day", compare="1d", metrics="visits,requests"),
    partial(logkin.funnel, step=["/", "/post/*"], by="device"),
    lambda *logs, **options: pl.concat(logkin.kpi(*logs, **options).values(), how="diagonal"),
    lambda *logs, **options: pl.concat(logkin.report(*logs, **options).values(), how="diagonal_relaxed"),
    logkin.blocklist,
    logkin.explain,
]
OPTIONS = [
    {},
    {"since": "2026-03-04"},
    {"since": "2026-03-03 14:10", "until": "2026-03-05 11:00"},
    {"since": "2031-01-01"},
    {"where": "status = 200 AND path LIKE '/post/%'"},
    {"where": "entry_path = '/'"},
    {"exclude": ["path=/post/1*", "ip=192.0.1.0/24"]},
    {"anonymize": True},
    {"memory": "1MB"},
]


def in_order(lines):
    return sorted(lines, key=lambda line: line.split("[")[1])


def without_parts(store):
    """Whatever it still answers comes from the index."""
    for part in store.glob("hits/*"):
        part.write_bytes(b"")
    return store


def segments(store):
    return sorted(path.name for path in store.glob("_index/*.hits"))


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(change, "FEWEST_ROWS", 100)
    monkeypatch.setattr(change, "MOST_ROWS", 300)
    monkeypatch.setattr(indexing, "FEW_ROWS", 100)
    monkeypatch.setattr(indexing, "MOST_ROWS", 600)
    monkeypatch.setattr(mapped, "LARGE", 20)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_every_answer_is_that_of_the_logs_however_the_store_was_filled(write, tmp_path, small, monkeypatch, seed):
    random, store = Random(seed), tmp_path / "store"
    monkeypatch.setattr(indexing, "MOST_ROWS", random.choice([150, 600, 5000]))
    lines = list(traffic(1500, seed, days=6))
    lines = in_order(lines) if seed % 3 else lines
    for end in (*sorted(random.sample(range(1, 1500), 3)), 1500):
        text = "".join(f"{line}\n" for line in lines[:end]).encode()
        log = write(text if end == 1500 else text[: -random.randrange(1, 9)], name="access.log")
        logkin.ingest(store, log, log_format=TIMED, tz="Asia/Kolkata")
    without_parts(store)
    for job in JOBS:
        for options in random.sample([one for one in OPTIONS if job != logkin.blocklist or "anonymize" not in one], 2):
            found, expected = job(store, **options), job(log, log_format=TIMED, tz="Asia/Kolkata", **options)
            assert found.equals(expected), (job, options)


@pytest.mark.slow
def test_the_page_is_that_of_the_logs(write, tmp_path, small):
    log, pages = write(*traffic(2500, days=6), name="site"), []
    logkin.ingest(store := tmp_path / "history/site", log, log_format=TIMED)
    for source, options in ((log, {"log_format": TIMED}), (without_parts(store), {})):
        logkin.report(source, output=tmp_path / "page.html", **options)
        pages.append((tmp_path / "page.html").read_text())
    assert pages[0] == pages[1]


@pytest.fixture
def store(write, tmp_path, monkeypatch):
    """The readers come on the first day, and a swarm on the second."""
    monkeypatch.setattr(change, "FEWEST_ROWS", 5)
    monkeypatch.setattr(indexing, "FEW_ROWS", 5)
    later = (line.replace("02/Mar", "03/Mar") for line in swarm(chrome(78)))
    logkin.ingest(tmp_path / "store", write(*readers(), *later))
    assert len(list(tmp_path.glob("store/hits/*"))) == len(segments(tmp_path / "store")) == 2
    return tmp_path / "store"


@pytest.mark.many_cases
def test_a_job_with_another_zone_reads_only_the_parts_of_its_days(store, engine):
    next(store.glob("hits/2026-03-02*")).write_bytes(b"")
    assert logkin.count(store, **SECOND_DAY, tz="+01:00", **engine).row(0) == (12, 12)


@pytest.mark.parametrize("options", [{"kind": "download=/app.*"}, {"bot": "Firefox|Chrome/1"}])
def test_a_job_with_other_rules_reads_the_parts(store, options):
    assert logkin.count(store, **SECOND_DAY, **options).row(0) == (12, 0)


def test_an_ingest_finishes_only_the_days_that_it_changes(store, write):
    first, second = segments(store)
    logkin.ingest(store, write(hit(at=86400 + 5)))
    assert segments(store)[0] == first and second not in segments(store)


def test_new_evidence_has_earlier_days_judged_again(write, tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "FEW_ROWS", 5)
    monkeypatch.setattr(indexing, "MOST_ROWS", len(readers()))
    logkin.ingest(store := tmp_path / "store", write(*swarm(chrome(78))))
    assert logkin.count(store, metrics="set_aside").item() == 0
    logkin.ingest(store, write(*(line.replace("02/Mar", "02/Apr") for line in readers())))
    assert logkin.count(without_parts(store), metrics="set_aside").item() == 12


@pytest.mark.slow
def test_a_flipped_bit_anywhere_in_the_index_changes_no_figure(store):
    job, random = partial(logkin.count, store, by="path,browser", **EVERY_METRIC), Random(0)
    expected = job()
    for path in sorted(store.glob("_index/*")) * 6:
        whole = path.read_bytes()
        at = random.randrange(len(whole))
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << random.randrange(8)]) + whole[at + 1 :])
        assert job().equals(expected)
        assert logkin.count(store, **SECOND_DAY, tz="+01:00").row(0) == (12, 12)
        path.write_bytes(whole)


@pytest.mark.parametrize("suffix", ["hits", "evidence", "gz"])
@pytest.mark.many_cases
def test_check_finds_a_damaged_index_and_repair_makes_it_anew(store, suffix):
    path = next(store.glob(f"_index/*.{suffix}"))
    path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()[:40]) + path.read_bytes()[40:])
    assert "_index" in run("store", "check", store, status=1).stderr
    assert logkin.store.repair(store) == logkin.store.check(store)
    assert logkin.count(without_parts(store), **SECOND_DAY).row(0) == (12, 12)


@pytest.mark.parametrize("fault", ["missing", "stale", "of another release", "without a file"])
@pytest.mark.many_cases
def test_an_index_that_is_not_of_this_store_is_not_used(store, write, tmp_path, monkeypatch, fault):
    shutil.copytree(store / "_index", tmp_path / "old")
    with monkeypatch.context() as other_release:
        if fault == "of another release":
            other_release.setattr(index, "_code", lambda: "other")
            other_release.setattr(indexing, "_described", partial(of_first_rows, indexing._described))
        logkin.ingest(store, log := write(hit(at=86400 + 5)))
    if fault in ("missing", "stale"):
        shutil.rmtree(store / "_index")
    if fault == "stale":
        shutil.copytree(tmp_path / "old", store / "_index")
    if fault == "without a file":
        next(store.glob("_index/*.hits")).unlink()
    assert logkin.count(store, **SECOND_DAY).row(0) == (13, 13)
    logkin.ingest(store, log)
    assert logkin.count(without_parts(store), **SECOND_DAY).row(0) == (13, 13)


def of_first_rows(described, *arguments):
    [hits], note = described(*arguments)
    return [hits.filter(pl.int_range(len(hits), eager=True).lt(3).to_numpy())], note


def test_a_reader_needs_no_write_access(store):
    if os.name != "posix":
        pytest.skip("needs POSIX modes")
    before = {path: path.stat().st_mtime_ns for path in (store, *store.rglob("*"))}
    for path in before:
        path.chmod(0o555 if path.is_dir() else 0o444)
    assert logkin.count(store, **SECOND_DAY).row(0) == (12, 12)
    assert {path: path.stat().st_mtime_ns for path in (store, *store.rglob("*"))} == before


def test_a_visit_has_one_id_whatever_the_period(store):
    whole = logkin.clean(store, fields="visit", kind="download=/app.*")["visit"]
    assert logkin.clean(store, fields="visit", since="2026-03-03", kind="download=/app.*")["visit"].equals(whole[-12:])
    assert whole[-1] == 72


@pytest.mark.parametrize("command", ["prune", "remove"])
def test_what_is_deleted_leaves_the_index(write, tmp_path, command):
    def is_held():
        return any(b"secret" in path.read_bytes() for path in store.rglob("_index/*"))

    logs = write(hit(url="/secret", referrer="https://secret.test/")), write(hit(at=86400))
    logkin.ingest(store := tmp_path / "store", logs)
    assert is_held()
    logkin.store.prune(store, before="2026-03-03") if command == "prune" else logkin.store.remove(store, logs[0])
    assert not is_held()
    assert logkin.count(without_parts(store), metrics="requests").item() == 1


def test_a_disk_that_is_too_full_for_the_index_costs_no_request(write, tmp_path):
    resource = pytest.importorskip("resource")
    store, log = tmp_path / "store", write(*traffic(40))
    done = run("ingest", store, log, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    assert "has no index now" in done.stderr
    assert logkin.count(store, metrics="requests").item() == logkin.store.check(store) == 40
