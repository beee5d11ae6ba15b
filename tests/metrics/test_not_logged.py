"""A figure that the log cannot support is null."""

import json

import openpyxl
import pytest

import logkin
from tests.logs import FIREFOX, GOOGLEBOT, hit, run, traffic
from tests.metrics.reference import EVERY_METRIC
from tests.metrics.test_metrics import FIELDS, assert_counted_as_defined

LAYOUT = {
    "time": "[$time_local]",
    "ip": "$remote_addr",
    "method": "$request_method",
    "url": "$request_uri",
    "status": "$status",
    "bytes": "$body_bytes_sent",
    "referrer": '"$http_referer"',
    "user_agent": '"$http_user_agent"',
}
REQUESTS = [
    ("[02/Mar/2026:10:00:00 +0000]", "192.0.2.1", "GET", "/", "200", "10", '"https://www.google.com/"', f'"{FIREFOX}"'),
    ("[02/Mar/2026:10:00:09 +0000]", "192.0.2.1", "GET", "/a.css", "200", "20", '"-"', f'"{FIREFOX}"'),
    ("[04/Mar/2026:10:00:00 +0000]", "192.0.2.2", "GET", "/b", "404", "30", '"-"', f'"{FIREFOX}"'),
    ("[04/Mar/2026:10:00:01 +0000]", "192.0.2.3", "GET", "/", "200", "40", '"-"', f'"{GOOGLEBOT}"'),
    ("[04/Mar/2026:10:00:02 +0000]", "192.0.2.4", "POST", "/", "200", "50", '"-"', f'"{FIREFOX}"'),
]
FIGURES = ["bytes", "errors", "bot_requests", "ips", "page_views", "visitors", "visits", "peak_per_minute"]
WITHOUT = {
    "nothing": (150, 1, 1, 4, 1, 1, 1, 2),
    "referrer": (150, 1, 1, 4, 1, 1, 1, 2),
    "method": (150, 1, 1, 4, 2, 2, 2, 2),
    "status": (150, None, 1, 4, 2, 2, 2, 2),
    "bytes": (None, 1, 1, 4, 1, 1, 1, 2),
    "user_agent": (150, 1, None, 4, 2, 2, 2, 2),
    "ip": (150, 1, 1, None, 1, None, None, None),
    "url": (150, 1, 1, 4, None, None, None, 2),
}
COMMON = '192.0.2.9 - - [01/Mar/2026:10:00:00 +0000] "GET /old HTTP/1.1" 200 7'
SSL = '[03/Mar/2026:10:00:00 +0000] 192.0.2.8 TLSv1.3 TLS_AES_128_GCM_SHA256 "GET /tls HTTP/1.1" 5'


def without(write, *fields):
    """A log, and its format."""
    places = [place for place, name in enumerate(LAYOUT) if name not in fields]
    layout, *lines = (" ".join(row[place] for place in places) for row in [list(LAYOUT.values()), *REQUESTS])
    return write(*lines), layout


def as_version_1(store):
    manifest = json.loads((store / "_logkin.json").read_text())
    for known in manifest["inputs"]:
        del known["lacks"]
    (store / "_logkin.json").write_text(json.dumps({**manifest, "version": 1}))
    (store / "_spare.gz").unlink()


@pytest.mark.parametrize("field", WITHOUT)
@pytest.mark.many_cases
def test_figures_without_a_field_from_a_log_and_its_store(write, tmp_path, field):
    (log, layout), store = without(write, field), tmp_path / "store"
    assert logkin.count(log, metrics=FIGURES, log_format=layout).row(0) == WITHOUT[field]
    zeros = tuple(None if figure is None else 0 for figure in WITHOUT[field])
    assert logkin.count(log, metrics=FIGURES, log_format=layout, since="2030-01-01").row(0) == zeros
    logkin.ingest(store, log, log_format=layout)
    assert logkin.count(store, metrics=FIGURES).row(0) == WITHOUT[field]
    as_version_1(store)
    assert logkin.count(store, metrics=FIGURES).row(0) == WITHOUT[field]
    assert logkin.count(store, metrics=FIGURES, since="2030-01-01").row(0) == zeros


@pytest.mark.parametrize("field", WITHOUT)
@pytest.mark.many_cases
def test_json_xlsx_and_text_reports_have_them(write, tmp_path, field):
    log, layout = without(write, field)
    expected = dict(zip(FIGURES[:-1], WITHOUT[field], strict=False))
    for form in ("json", "xlsx", "html"):
        logkin.report(log, log_format=layout, output=tmp_path / f"r.{form}")
    report = json.loads((tmp_path / "r.json").read_text())
    assert {name: report["totals"][name] for name in expected} == expected
    assert {name: report["months"][0][name] for name in expected if name != "ips"}.items() <= expected.items()
    names, figures = openpyxl.load_workbook(tmp_path / "r.xlsx")["totals"].iter_rows(max_row=2, values_only=True)
    assert expected.items() <= dict(zip(names, figures, strict=True)).items()
    assert ("channels" in report) == (field not in ("referrer", "ip", "url"))
    assert ("browsers" in report) == (field not in ("user_agent", "url"))
    assert ("statuses" in report) == (field != "status")
    assert ("clients" in report) == (field != "ip")
    assert ("routes" in report) == (field != "url")
    assert "probes" not in report
    logkin.report(log, log_format=layout, output=tmp_path / "r.txt", format="table")
    totals = (tmp_path / "r.txt").read_text().split("\n\n")[1]
    of_others = {"set_aside": ("url", "ip", "user_agent"), "server_errors": ("status",)}
    assert [report["totals"][name] is None for name in of_others] == [field in some for some in of_others.values()]
    assert totals.count("not logged") == [*WITHOUT[field][:6], *map(report["totals"].get, of_others)].count(None)
    nothing = logkin.report(log, log_format=layout, since="2030-01-01")["totals"].row(0, named=True)
    assert all(nothing[name] == (None if figure is None else 0) for name, figure in expected.items())


def test_a_missing_value_is_not_a_missing_field(write):
    unanswered, not_http = hit(status="-"), hit().replace("GET / HTTP/1.1", r"\x16\x03")
    rows = logkin.clean(write(hit(), unanswered, not_http), fields="channel,kind,is_page_view").rows()
    assert rows == [("direct", "page", True), ("direct", "page", False), ("direct", "probe", False)]


def test_columns_without_their_fields(write):
    log, layout = without(write, "url", "referrer", "user_agent")
    query = "SELECT DISTINCT kind, channel, source, bot, is_bot, is_page_view FROM hits"
    assert logkin.sql(query, log, log_format=layout).rows() == [(None, None, None, None, False, False)]


@pytest.mark.parametrize(("more", "channel"), [({}, None), ({"http_referer": "-"}, "direct")])
def test_json_has_the_fields_that_it_has_keys_for(write, tmp_path, more, channel):
    record = {"time": "2026-03-02T10:00:00Z", "remote_addr": "192.0.2.1", "request": "GET / HTTP/1.1", "ua": FIREFOX}
    log = write(json.dumps(record | more))
    logkin.ingest(tmp_path / "store", log)
    for source in (log, tmp_path / "store"):
        assert logkin.count(source, by="channel", metrics="page_views,bytes,errors").rows() == [
            (channel, 1, None, None)
        ]


@pytest.mark.parametrize("lines", [[COMMON, COMMON, hit()], [COMMON, hit(), hit()]])
def test_a_log_that_went_from_common_to_combined(write, lines):
    assert logkin.count(write(*lines), by="day,channel", metrics="bot_requests").drop("day").rows() == [
        (None, None),
        ("direct", 0),
    ]


def test_a_field_that_begins_after_the_head_is_logged(write, tmp_path, tiny):
    log, store = write(*[COMMON] * 2000, hit()), tmp_path / "store"
    logkin.ingest(store, log)
    for source in (log, store):
        logkin.report(source, output=tmp_path / "r.json")
        report = json.loads((tmp_path / "r.json").read_text())
        assert report["about"]["not_logged"] == ["durations"]
        assert "Firefox" in [row["browser"] for row in report["browsers"]]
        assert [day["bot_requests"] for day in report["days"]] == [None, 0]


def test_mixed_inputs_count_what_each_has(write, tmp_path):
    logs = [write(COMMON), write(hit(status=404)), write(SSL)]
    logkin.ingest(tmp_path / "store", logs)
    metrics = "errors,bot_requests,page_views"
    for source in (logs, tmp_path / "store"):
        rows = logkin.count(source, by="day,channel", metrics=metrics).drop("day").rows()
        assert rows == [(None, 0, None, 1), ("direct", 1, 0, 0), (None, None, None, 1)]
        assert logkin.count(source, metrics=metrics).row(0) == (1, 0, 2)
        assert logkin.count(source, metrics=metrics, where="path = '/tls'").row(0) == (None, None, 1)
        assert logkin.count(source, metrics=metrics, where="path = '/none'").row(0) == (0, 0, 0)


@pytest.mark.many_cases
def test_mixed_inputs_follow_the_definitions(write, engine):
    lines = [line.split(" ", 1)[1].rsplit(" ", 1)[0] for line in traffic(1200)]
    tls = [SSL.replace("/tls", f"/tls/{number % 7}") for number in range(300)]
    logs = [
        write(*lines[:800]),
        write(*(line.split(' "', 2)[0] + ' "' + line.split(' "')[1] for line in lines[800:])),
        write(*tls),
    ]
    table = logkin.count(logs, by="path", **EVERY_METRIC, **engine)
    assert_counted_as_defined(table, logkin.clean(logs, fields=FIELDS), ["path"])
    assert table["errors"].null_count() == 7
    fewest = logkin.count(logs, by="path", metrics="errors", sort="errors:asc", limit=5, **engine)
    assert fewest["errors"].to_list() == [0] * 5
    assert logkin.count(logs[2], metrics="errors,bytes", where="bytes > 9", **engine).row(0) == (None, 0)


def test_kpi_counts_every_request_of_a_log_without_statuses(write):
    assert logkin.kpi(write(SSL))["pv"].rows() == [("/tls", 1)]


def test_count_says_why_a_figure_is_empty(write):
    done = run("count", write(COMMON), "--by", "channel", "--metrics", "requests,bot_requests")
    assert done.stdout == "channel,requests,bot_requests\n,1,\n"
    assert "Not logged: bot_requests, channel. The input has no referrers or user agents." in done.stderr
