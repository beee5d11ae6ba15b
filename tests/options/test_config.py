import os

import pytest

import logkin
from tests.logs import hit, run

PIPED = '$remote_addr|$time_iso8601|"$request"|$status|$request_time'


@pytest.fixture
def config(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def config(*lines, mode=0o644):
        (path := write(*lines, name="logkin.toml")).chmod(mode)
        return path

    return config


@pytest.fixture
def log(write):
    return write(hit(url="/a"), hit(url="/health"), hit(url="/b"))


def requests(log, *more):
    done = run("count", log, "--metrics", "requests", "--no-header", *more)
    return int(done.stdout), done.stderr


def test_the_command_reads_the_file_and_says_so_and_options_override_it(config, log):
    config('exclude = ["path=/health", "path=/a"]')
    assert requests(log) == (1, "Using the options in logkin.toml.\n")
    assert requests(log, "--exclude", "path=/b")[0] == 2
    assert requests(log, "--config", "none") == (3, "")


def test_the_api_reads_one_only_when_asked(config, log):
    path = config(b"\xef\xbb\xbf", 'kind = "api=/a"\r')
    assert logkin.count(log, metrics="page_views").item() == 2
    assert logkin.count(log, metrics="page_views", config=path).item() == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('sites = "a.test"', "Did you mean 'site'"),
        ('output = "x.csv"', "unknown key"),
        ("show-ips = true", "unknown key"),
        ('host = "0.0.0.0"', "unknown key"),
        ("tz = 2", "must be text"),
        ("site = ", "no TOML"),
    ],
)
@pytest.mark.many_cases
def test_a_wrong_file_is_wrong_usage(config, log, line, message):
    config(line)
    assert message in run("count", log, status=2).stderr


def test_a_file_that_others_can_write_is_not_read(config, log):
    config('exclude = "path=*"', mode=0o664)
    count, said = requests(log)
    assert count == 3 and "Warning: logkin.toml is not read" in said
    assert "chmod go-w" in run("count", log, "--config", "logkin.toml", status=2).stderr


def test_another_users_file_is_not_read(config, log, monkeypatch):
    path = config('exclude = "path=*"')
    if os.geteuid():
        monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    else:
        os.chown(path, 4321, -1)
    with pytest.raises(logkin.UsageError, match="another user owns it"):
        logkin.count(log, config=path)


def test_ingest_neither_filters_nor_replaces_by_it(config, log, write):
    run("ingest", "store", log)
    config('exclude = "path=/health"', f"log_format = '{PIPED}'", 'log_tz = "Asia/Tokyo"')
    piped = write('192.0.2.1|2026-03-03T10:00:00+00:00|"GET /health HTTP/1.1"|200|0.250')
    assert "replaced" not in run("ingest", "store", log, piped).stderr
    assert logkin.clean("store", fields="path,duration_ms").rows() == [
        ("/a", None),
        ("/health", None),
        ("/b", None),
        ("/health", 250),
    ]


def test_memory_is_a_key_for_queries_and_for_ingest(config, log):
    config('memory = "2 gigs"')
    for command in (["count", log], ["ingest", "store", log]):
        assert "cannot read '2 gigs'" in run(*command, status=2).stderr
        run(*command, "--memory", "300MB")
