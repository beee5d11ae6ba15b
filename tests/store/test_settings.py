"""A store's own logkin.toml, and the daily keys of an anonymized one."""

import json
import stat
import time

import polars as pl
import pytest

import logkin
from tests.conduct.clients import chrome, readers, swarm
from tests.logs import hit, run

pytestmark = pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
LINES = [hit(url="/"), hit(url="/admin/a", at=1), hit(url="/admin/b", at=2), hit(url="/shop", at=3)]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def requests(*arguments, **settings):
    return int(run("count", *arguments, "--metrics", "requests", **settings).stdout.split()[-1])


def test_options_go_before_a_stores_file_and_that_before_the_current_folders(store, write, tmp_path):
    config = write('exclude = "path=/admin/*"', 'site = "example.com"', 'tz = "+01:00"', name="first/logkin.toml")
    assert "Wrote site, exclude to" in run("ingest", store, write(*LINES), cwd=config.parent).stderr
    other = write('exclude = "path=/shop"', name="second/logkin.toml")
    assert requests(store) == requests(store, cwd=other.parent) == logkin.count(store)["requests"].item() == 2
    assert requests(store, "--exclude", "path=/") == requests(store, "--config", other) == 3
    assert requests(store, "--config", "none") == logkin.count(store, config="none")["requests"].item() == 4


def test_a_store_that_exists_gets_no_file_unasked(store, write):
    logkin.ingest(store, write(*LINES))
    logkin.ingest(store, write(hit(at=9)), config=write('exclude = "path=/"', name="logkin.toml"))
    assert not (store / "logkin.toml").exists()


def test_an_anonymized_store_gets_no_exclusion_of_a_whole_address(store, write):
    config = write('exclude = ["ip=203.0.113.77", "ip=198.51.100.0/24"]', name="logkin.toml")
    assert "whole address" in run("ingest", store, write(*LINES), "--anonymize", "--config", config).stderr
    assert (store / "logkin.toml").read_text() == 'exclude = ["ip=198.51.100.0/24"]\n'


def test_the_index_has_the_stores_own_rules(store, write):
    write('kind = ["api=/shop"]', name="store/logkin.toml")
    logkin.ingest(store, write(*LINES))
    next(store.glob("hits/*")).write_bytes(b"")
    assert logkin.count(store, metrics="requests", where="kind = 'api'").item() == 1


def test_a_stores_file_names_no_other_file_and_two_must_agree(store, write, tmp_path):
    logkin.ingest(store, write(*LINES))
    logkin.ingest(other := tmp_path / "other", write(hit(at=9)))
    write('exclude = "path=/"', name="store/logkin.toml")
    assert "--config" in run("count", store, other, status=2).stderr
    assert requests(store, other, "--config", "none") == 5
    write('geoip = "/etc/passwd"', name="store/logkin.toml")
    assert "only the keys site, kind, bot, exclude" in run("count", store, status=2).stderr


@pytest.mark.parametrize(
    "name",
    ["apache-2025/apache_access.log", "fens/access.log.10", "elastic-examples/apache_logs", "nginx-2024-rotated"],
)
@pytest.mark.many_cases
def test_an_anonymized_store_counts_and_judges_as_its_log_does(data, store, name):
    logkin.ingest(store, data / name, anonymize=True)
    query = {"by": "day,bot_reason,kind", "metrics": "requests,visitors,visits,page_views,set_aside"}
    assert logkin.count(store, **query).equals(logkin.count(data / name, **query))


def test_an_anonymized_store_judges_each_client_of_a_network_as_the_log_does(store, write):
    daily = [hit("203.0.115.9", at=day * 86400, agent=chrome(60)) for day in range(6)]
    log = write(*readers(), *swarm(chrome(78)), *daily)
    logkin.ingest(store, log, anonymize=True)
    metrics = "visitors,set_aside"
    assert logkin.count(store, metrics=metrics).row(0) == logkin.count(log, metrics=metrics).row(0) == (10, 18)


def test_a_days_key_is_its_owners_and_goes_48_hours_after_the_last_line(store, write, monkeypatch, caplog):
    def ingest_after(hours, *lines):
        monkeypatch.setattr(time, "time", lambda: now + hours * 3600)
        with caplog.at_level("INFO", "logkin"):
            logkin.ingest(store, write(*lines), anonymize=True)
        return json.loads(keys.read_bytes())

    now, keys = time.time(), store / "_keys.json"
    [(key, _)] = ingest_after(0, hit("192.0.2.1"), hit("192.0.2.2")).values()
    assert stat.S_IMODE(keys.stat().st_mode) == 0o600
    assert list(ingest_after(47, hit("192.0.2.1", at=60), hit("192.0.2.1", at=86400))) == ["2026-03-02", "2026-03-03"]
    assert logkin.count(store, by="day", metrics="visitors,ips").drop("day").rows() == [(2, 1), (1, 1)]
    assert pl.read_parquet(store / "hits")["_address_key"].n_unique() == 3
    assert list(ingest_after(96, hit(at=3 * 86400))) == ["2026-03-05"]
    assert not any(key.encode() in path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert "was gone" not in caplog.text
    ingest_after(97, hit("192.0.2.1", at=120))
    assert "The key of 2026-03-02 was gone" in caplog.text
