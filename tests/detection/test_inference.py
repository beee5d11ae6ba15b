"""Logs are read by what their values are. layouts.jsonl is model-written, after layouts in bug reports and manuals."""

import json
import shlex
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

import logkin
from logkin.detection import second_look
from logkin.parsing import reader
from tests.detection.layouts import random_log
from tests.logs import FIREFOX, START, hit, run

CASES = [json.loads(line) for line in Path(__file__).with_name("layouts.jsonl").read_text("utf-8").splitlines()]
COLUMNS = "time ip host method url protocol status bytes referrer user_agent duration_ms".split()
NO_ACCESS_LOGS = [
    '2026/03/02 10:00:00 [error] 7#7: *404 open() "/srv/a" failed (2: No such file or directory), client: 192.0.2.1, '
    'server: example.com, request: "GET /a HTTP/1.1", host: "example.com", referrer: "https://example.org/"',
    "[Mon Mar 02 10:00:00.123456 2026] [core:error] [pid 404] [client 192.0.2.1:4100] File does not exist: /srv/a",
    "[Mon Mar 02 10:00:00 2026] [error] [client 192.0.2.1] ModSecurity: Access denied with code 403 (phase 2). "
    '[hostname "example.com"] [uri "/a"]',
    "Mar  2 10:00:00 web sshd[200]: Accepted publickey for ana from 192.0.2.1 port 4100 ssh2",
    "2026-03-02T10:00:00+00:00 web CRON[404]: (root) CMD (/usr/bin/backup 200)",
    "2026-03-02 10:00:00,123 INFO [main] org.example.Loader - loaded 200 rows from /srv/data/a.csv in 12ms",
    "2026-03-02 10:00:00 WARN could not reach the server 192.0.2.1 for /api/stock after 500 tries",
    '{"time":"2026-03-02T10:00:00Z","level":"info","msg":"saved","file":"/srv/a","count":200}',
    'time=2026-03-02T10:00:00Z level=info msg="saved" path=/srv/a rows=200',
    "date,customer,amount\n2026-03-02 10:00:00,ana,200",
]


@pytest.mark.filterwarnings("ignore::logkin.LogkinWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
@pytest.mark.many_cases
def test_a_reported_layout_gives_its_values(write, case):
    expected = {name: datetime.fromisoformat(one) if name == "time" else one for name, one in case["expect"].items()}
    rows = logkin.clean(write(*case["lines"]), fields=list(expected), log_format=case.get("format")).to_dicts()
    assert (rows[0], len(rows)) == (expected, case.get("requests", 1))


@pytest.mark.parametrize("first_seed", [1000, 1030])
@pytest.mark.slow
def test_random_layouts_are_right_or_refused(write, first_seed):
    outcomes = Counter()
    for seed in range(first_seed, first_seed + 30):
        lines, columns, rows = random_log(seed)
        try:
            hits = logkin.clean(log := write(*lines), fields=COLUMNS, strict=True)
        except logkin.LogkinError:
            outcomes["refused"] += 1
            continue
        assert hits[:, columns].rows() == rows, (seed, lines[1])
        assert not any(hits[name].count() for name in COLUMNS if name not in columns), (seed, lines[1])
        kept = logkin.formats(log)["log_format"].item()
        assert logkin.clean(log, fields=COLUMNS, log_format=kept).equals(hits), (seed, kept)
        outcomes["right"] += 1
    assert outcomes["right"] >= 0.95 * outcomes.total()


@pytest.mark.parametrize("text", NO_ACCESS_LOGS)
@pytest.mark.many_cases
def test_other_logs_stay_refused(write, text):
    header, _, line = text.rpartition("\n")
    with pytest.raises(logkin.LogkinError, match="no known log format fits") as refusal:
        logkin.count(write(*filter(None, [header]), *[line] * 50))
    assert "alb" not in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "question", "column", "readings"),
    [
        (
            "2026-03-02T10:00:00Z 192.0.2.1 198.51.100.7 GET /a 200",
            "which address",
            "ip",
            ["192.0.2.1", "198.51.100.7"],
        ),
        ("2026-03-02T10:00:00Z|731|192.0.2.1|9120|/a|GET|200", "which number is the size", "bytes", [731, 9120]),
        ("02/03/2026 10:00:00 192.0.2.1 GET /a 200", "the day or the month", "month", ["2026-03", "2026-02"]),
    ],
)
@pytest.mark.many_cases
def test_two_equal_readings_are_both_named(write, line, question, column, readings):
    log = write(line)
    write(hit())  # even in a folder, it is not passed over
    first, *choices = run("count", log.parent, status=1).stderr.splitlines()
    assert question in first
    assert [logkin.clean(log, fields=column, log_format=shlex.split(one)[1]).item() for one in choices] == readings


def test_the_command_says_so_once_and_prints_the_format(write, tmp_path, monkeypatch):
    lines, _, _ = random_log(1003)
    logs = [write(*lines[:1], *lines[start : start + 40]) for start in range(1, 160, 40)]
    assert run("count", *logs).stderr.count("inferred") == 1
    assert "  --log-format '" in run("formats", logs[0], "--format", "table").stdout
    calls, infer = [], second_look.infer
    monkeypatch.setattr(second_look, "infer", lambda lines: calls.append(lines) or infer(lines))
    assert len(logkin.clean(logs)) >= 160
    assert len(calls) == 1


def test_files_of_one_shape_keep_their_own_layouts(write):
    usual = hit(referrer="https://example.org/")
    swapped = hit(referrer=FIREFOX, agent="https://example.org/", at=5)
    logs = write(swapped), write(usual), write(f"{usual} 0.250")
    rows = logkin.clean(logs, fields="referrer,user_agent,duration_ms", keep_copies=True)
    assert rows.rows() == [("https://example.org/", FIREFOX, duration) for duration in (None, None, 250)]


def test_a_large_file_settles_the_layout_of_a_small_one(write):
    large = write(*(f"{day:02}/03/2026 10:00:00 192.0.2.1 GET /a 200" for day in range(2, 20)))
    small = write("01/03/2026 10:00:00 192.0.2.1 GET /a 200")
    assert logkin.count(small, large, by="month", metrics="requests").rows() == [("2026-03", 19)]


def test_containers_do_not_share_a_layout_for_their_wrapper(write):
    def in_docker(line):
        return json.dumps({"log": line + "\n", "stream": "stdout", "time": "x"}, separators=(",", ":"))

    record = json.dumps({"time": "2026-03-02T10:00:00Z", "remote_addr": "192.0.2.1", "uri": "/a", "status": 200})
    logs = write(*[in_docker(record)] * 9), write(in_docker(hit(url="/b", referrer=FIREFOX, agent="-")))
    assert logkin.count(logs, by="url,browser", metrics="requests").rows() == [("/a", None, 9), ("/b", "Firefox", 1)]


@pytest.mark.parametrize("engine", ["whole", "threaded", "tiny"], indirect=True)  # a patch does not reach Spark
def test_an_inferred_layout_is_scanned(write, monkeypatch, engine):
    line = "02.03.2026 10:00:%02d|192.0.2.1|GET /a HTTP/1.1|200|10|%s|rt=0.250"
    log = write(*(line % (second % 60, FIREFOX) for second in range(500)))
    monkeypatch.setattr(reader, "parse", None)
    rows = logkin.count(log, by="user_agent,duration_ms", metrics="requests,first_seen", **engine).rows()
    assert rows == [(FIREFOX, 250, 500, START)]


@pytest.mark.parametrize("before", [0, 3000])
@pytest.mark.parametrize("start", [hit(), f'{hit()} "-"'], ids=["combined", "main"])
@pytest.mark.many_cases
def test_labelled_fields_after_a_combined_line(write, tmp_path, start, before):
    ends = ["rt=0.100 cache=HIT"] * 9 + ['note="a cache=no" cache=MISS rt=2.000', "rt=0.300"]
    log = write(*[start] * before, *(f"{start} {end}" for end in ends))
    logkin.ingest(tmp_path / "store", log)
    for source in (log, tmp_path / "store"):
        rows = logkin.count(source, by="cache,duration_ms", metrics="requests", where="duration_ms > 0", strict=True)
        assert rows.rows() == [("HIT", 100, 9), ("MISS", 2000, 1), (None, 300, 1)]


def test_spaces_at_the_ends_of_lines_change_nothing(write):
    start = "ts=2026-03-02T10:00:00Z status=200 path=/a agent="
    lines = [f'{start}"{FIREFOX}"'] * 3 + [f"{start}curl/8.5.0"]
    assert logkin.clean(write(*(f"{line} " for line in lines)), fields="url,user_agent").rows() == [
        ("/a", agent) for agent in (*[FIREFOX] * 3, "curl/8.5.0")
    ]


def test_logfmt_among_an_applications_other_lines(write):
    request = "ts=2026-03-02T10:00:00Z level=info method=GET path=/a status=200 took=1.5ms"
    others = [
        'ts=2026-03-02T10:00:01Z status=404 path="/b c" method=GET err="x path=/no"',
        "ts=2026-03-02T10:00:02Z msg=up",
    ]
    with pytest.warns(logkin.LogkinWarning, match="rejected 1 of"):
        rows = logkin.count(write(*[request] * 9, *others), by="url,status,duration_ms", metrics="requests").rows()
    assert rows == [("/a", 200, 1.5, 9), ("/b c", 404, None, 1)]


@pytest.mark.parametrize(
    ("key", "value", "milliseconds"),
    [("duration", "1m32.05s", 92050), ("latency_us", 1500, 1.5), ("elapsedMs", 7, 7), ("duration", 7, None)],
)
def test_a_unit_comes_from_the_value_or_the_name_and_is_never_guessed(write, key, value, milliseconds):
    record = {"at": "2026-03-02T10:00:00Z", "req": {"target": "/a"}, "res": {"statusCode": 200, key: value}}
    assert logkin.clean(write(json.dumps(record)), fields="url,status,duration_ms").rows() == [
        ("/a", 200, milliseconds)
    ]


@pytest.mark.parametrize("name", ["hits.csv", "hits.tsv", "hits.jsonl", "cleaned/"])
@pytest.mark.many_cases
def test_our_own_output_is_input(write, tmp_path, name):
    lines = [
        hit(ip=f"192.0.2.{n % 9}", url=f"/{n % 7}?a=1,2", at=f"01/Mar/2026:00:{n:02}:00 +0530", size=n)
        for n in range(50)
    ]
    log, cleaned = write(*lines, hit(url='/\\"q\\\\', agent="=1+1", status=404)), f"{tmp_path}/{name}"
    fields = "ip,time,url,status,bytes" + ("" if name.endswith("/") else ",method,referrer,user_agent")
    logkin.clean(log, output=cleaned, fields=fields)
    assert logkin.clean(cleaned, fields=fields, strict=True).equals(logkin.clean(log, fields=fields))
    assert logkin.count(cleaned, by="day", metrics="requests,ips").equals(
        logkin.count(log, by="day", metrics="requests,ips")
    )


def test_no_error_advises_the_option_that_has_failed(write):
    message = run("count", write(hit()), "--log-format", "$msec|$status", status=1).stderr
    assert "does not fit" in message and "with --log-format" not in message
