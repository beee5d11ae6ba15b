"""Pruning, removing, remembered options, and who may read a store."""

import os
import stat
from datetime import UTC, datetime, timedelta

import pytest

import logkin
from logkin.columns import COLUMNS
from tests.ledger.servers import readers
from tests.ledger.servers import text as lines_of
from tests.logs import TIMED, hit, run, traffic
from tests.store.test_ingest import FIRST, MORE

LOG = readers(600)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def total(store):
    return logkin.count(store, metrics="requests").item()


def test_prune_refuses_what_would_delete_everything_by_mistake(store, write):
    ages = (datetime.now(UTC) - timedelta(days=days) for days in (800, 400, 200, 100, 1))
    logkin.ingest(store, write(*(hit(at=f"{time:%d/%b/%Y:%H:%M:%S %z}") for time in ages)))
    assert "6mo" in run("store", "prune", store, "--before", "6m", status=2).stderr
    assert "future" in run("store", "prune", store, "--before", "2199-01-01", status=2).stderr
    assert "Would delete 3 of 5" in run("store", "prune", store, "--before", "6mo", "--dry-run").stderr
    assert total(store) == 5
    assert [logkin.count(store, metrics="requests", since=span).item() for span in ("6m", "6mo", "2y")] == [0, 2, 4]
    assert [logkin.store.prune(store, before=span) for span in ("2y", "1y", "6mo")] == [1, 1, 1]


def test_pruned_lines_do_not_return_in_a_copy(store, write):
    logkin.ingest(store, write(lines_of(LOG[:500])))
    gone = logkin.store.prune(store, before="2026-03-02 10:05")
    assert logkin.ingest(store, write(lines_of(LOG[50:])))["total"].item() == 600 - gone


@pytest.mark.parametrize("by", ["file", "name", "number"])
@pytest.mark.many_cases
def test_remove_undoes_a_wrong_input(store, write, by):
    wrong = write(MORE, "junk", name="staging.log")
    run("ingest", store, write(FIRST), wrong)
    if by != "file":
        wrong.unlink()
    assert "50 requests" in run("store", "remove", store, {"file": wrong, "name": wrong.name, "number": 1}[by]).stderr
    assert logkin.store.info(store).select("requests", "rejected", "inputs").row(0) == (100, 0, 1)
    assert not list(store.glob("_retired/*"))
    assert logkin.ingest(store, write(MORE)).row(0) == (50, 150)


def test_remove_asks_which_of_two_and_refuses_none(store, write):
    logkin.ingest(store, write(FIRST, name="a/access.log"), write(MORE, name="b/access.log"))
    assert "2 inputs are called" in run("store", "remove", store, "access.log", status=2).stderr
    assert "--inputs" in run("store", "remove", store, "error.log", status=2).stderr
    listed = logkin.store.info(store, inputs=True)
    assert listed.select("input", "name", "requests").rows() == [(0, "access.log", 100), (1, "access.log", 50)]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_remove_keeps_what_another_input_has(store, write, order):
    windows = [LOG[:400], [line for line in LOG[200:] if "iPhone" in line or line == LOG[399]]]
    logs = [write(lines_of(window)) for window in windows]
    logkin.ingest(store, logs)
    logkin.store.remove(store, logs[order[0]])
    assert sorted(logkin.clean(store)["url"]) == sorted(line.split()[6] for line in windows[order[1]])
    assert logkin.ingest(store, logs[order[1]])["added"].item() == 0
    logkin.store.remove(store, logs[order[1]])
    assert total(store) == 0


def test_a_cut_from_a_pruned_period_does_not_return(store, write):
    logkin.ingest(store, write(*LOG))
    gone = logkin.store.prune(store, before="2026-03-02 10:15")
    assert "Left out 300 requests of a time that has been pruned" in run("ingest", store, write(*LOG[50:350])).stderr
    assert logkin.ingest(store, write(*readers(20, start=-86400))).row(0) == (20, 620 - gone)
    logkin.store.prune(store, before="2026-04-01")
    assert logkin.ingest(store, write(*readers(20, start=10 * 86400))).row(0) == (20, 20)


def test_remove_spares_an_identical_copy_of_another_name(store, write):
    logkin.ingest(store, first := write(*LOG, name="a.log"), copy := write(*LOG, name="b.log"))
    assert "To remove both, give 0" in run("store", "remove", store, copy, status=2).stderr
    assert [logkin.store.remove(store, log) for log in (first, copy)] == [0, 600]


@pytest.mark.parametrize("rotated", ["access.log.1", "access.log-20260302"])
def test_a_logs_options_go_on_to_the_new_file_of_its_name(store, write, rotated):
    def behind_proxy(lines):
        return [f'203.0.113.9 {line.partition(" ")[2]} "{line.partition(" ")[0]}"' for line in lines]

    log = write(*behind_proxy(LOG[:300]), name="logs/access.log")
    logkin.ingest(store, log, trust_proxy="203.0.113.0/24")
    log.rename(log.with_name(rotated))
    write(*behind_proxy(LOG[300:]), name="logs/access.log")
    addresses = len({line.partition(" ")[0] for line in LOG})
    assert logkin.count(store, log.parent, metrics="requests,ips").row(0) == (600, addresses)
    logkin.ingest(store, log.parent)
    assert logkin.count(store, metrics="requests,ips").row(0) == (600, addresses)
    logkin.ingest(store, write(*behind_proxy(readers(10, seed=1)), name="other/access.log"))
    assert logkin.count(store, metrics="requests", where="ip = '203.0.113.9'").item() == 10


def test_a_new_file_that_the_remembered_format_does_not_fit_is_detected(store, write):
    logkin.ingest(store, write("/;1772445600;192.0.2.1", name="access.log"), log_format="%U;%{%s}t;%a")
    assert logkin.ingest(store, write(*LOG[:50], name="access.log")).row(0) == (50, 51)


@pytest.mark.parametrize("layout", [TIMED, "%{ms}T;%U;%>s;%{%s}t;%a"], ids=["also a known format", "no known format"])
@pytest.mark.slow
def test_a_store_remembers_how_a_log_was_read(store, write, layout):
    lines = list(traffic(60)) if layout == TIMED else [f"5;/{n};200;{1772445600 + n};192.0.2.{n}" for n in range(60)]
    logkin.ingest(store, write(*lines[:40]), log_format=layout, trust_proxy="203.0.113.0/24")
    for shown in (lines[:40], lines[:20], lines[:50], lines[:7] + lines[8:]):
        done = run("ingest", store, write(*shown), write(FIRST))
        assert "replaced" not in done.stderr
        assert logkin.count(store, metrics="requests", where="duration_ms IS NOT NULL").item() == total(store) - 100
    assert total(store) == 160
    done = run("ingest", store, write(*lines[:50]), "--log-tz", "UTC")
    assert "another --log-tz, and replaced the requests of its 50 lines" in done.stderr
    assert logkin.count(store, metrics="requests", where="duration_ms IS NOT NULL").item() == 60


def test_a_query_beside_a_store_chooses_a_logs_options_as_ingest_does(store, write):
    first, second = (hit(url=f"/é{n}", at=n) + "\n" for n in range(2))
    logkin.ingest(store, log := write(first.encode("latin-1"), name="access.log"), encoding="latin-1")
    log.write_bytes((first + second).encode("latin-1"))
    config = write('encoding = "cp1251"', name="logkin.toml")
    for options, url in [({}, "/é1"), ({"config": config}, "/é1"), ({"encoding": "utf-8"}, "/\ufffd1")]:
        assert url in logkin.clean(store, log, fields="url", **options)["url"], options


def modes(store):
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in (store, *store.rglob("*"))}


@pytest.fixture
def umask():
    if os.name != "posix":
        pytest.skip("needs POSIX modes")
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize(
    ("logs", "folder", "expected"),
    [
        ([0o600], 0o755, (0o600, 0o700)),
        ([0o640, 0o644], 0o755, (0o640, 0o750)),
        ([0o644, 0o600], 0o755, (0o600, 0o700)),
        ([0o644], 0o700, (0o600, 0o700)),
        ([0o666], 0o755, (0o644, 0o755)),
    ],
)
@pytest.mark.many_cases
def test_a_new_store_is_no_more_readable_than_its_logs(store, write, umask, logs, folder, expected):
    for number, mode in enumerate(logs):
        write((FIRST, MORE)[number], name=f"logs/{number}.log").chmod(mode)
    store.with_name("logs").chmod(folder)
    logkin.ingest(store, store.with_name("logs"))
    logkin.ingest(store, write(hit(url="/later")))
    assert modes(store) == {(False, expected[0]), (True, expected[1])}


def test_a_store_from_a_pipe_is_private_until_its_owner_opens_it(store, write, umask):
    run("ingest", store, "-", input=FIRST.decode())
    assert modes(store) == {(False, 0o600), (True, 0o700)}
    for path in (store, *store.rglob("*")):
        path.chmod(0o770 if path.is_dir() else 0o660)
    logkin.ingest(store, write(FIRST + MORE))
    assert modes(store) == {(False, 0o660), (True, 0o770)}


def test_a_store_takes_its_logs_group(store, write, umask):
    log = write(FIRST)
    log.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(log, -1, 4)
    logkin.ingest(store, log)
    assert {path.stat().st_gid for path in (store, *store.rglob("*"))} == {log.stat().st_gid}


def test_other_options_take_no_row_from_another_input(store, write):
    first, second = write(*(f"x {line}" for line in LOG[:40]), *LOG[40:100]), write(*LOG[40:100])
    logkin.ingest(store, first, second)
    with pytest.warns(logkin.LogkinWarning):
        logkin.ingest(store, first, log_format='x %h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i"')
    assert total(store) == 100
    assert logkin.store.remove(store, 0) == 40


def test_a_wrong_first_try_leaves_no_zone_behind(store, write):
    logkin.ingest(store, wrong := write(hit(at="02/Mar/2026:20:00:00 +0900")))
    logkin.store.remove(store, wrong)
    log = write('{"time":"2026-03-02 00:30:00","uri":"/","status":200}')
    for options, zone in (({}, "UTC"), ({"log_tz": "Europe/Paris"}, "Europe/Paris")):
        logkin.ingest(store, log, **options)
        assert logkin.store.info(store)["zone"].item() == zone


def test_remove_undoes_only_what_a_wrong_join_has_added(store, write):
    good, joined = write(FIRST, name="good.log"), write(FIRST + MORE, name="joined.log")
    logkin.ingest(store, good)
    logkin.ingest(store, joined)
    assert "To remove both, give 0" in run("store", "remove", store, good, status=2).stderr
    assert logkin.store.remove(store, joined) == 50
    assert logkin.ingest(store, good).row(0) == (0, 100)
    assert logkin.ingest(store, joined).row(0) == (50, 150)


def test_an_own_field_outlives_a_new_column_of_its_name(write, tmp_path, monkeypatch):
    store, layout = tmp_path / "store", '$remote_addr [$time_local] "$request" $status $network'
    lines = [f'192.0.2.1 [02/Mar/2026:10:00:0{n} +0000] "GET / HTTP/1.1" 200 net{n}' for n in range(2)]
    with monkeypatch.context() as earlier_release:
        earlier_release.delitem(COLUMNS, "network")
        logkin.ingest(store, write(lines[0]), log_format=layout)
    assert logkin.clean(store, fields="network,log_network").rows() == [("192.0.2.0/24", "net0")]
    logkin.ingest(store, write(*lines))
    assert logkin.clean(store, fields="log_network").rows() == [("net0",), ("net1",)]
