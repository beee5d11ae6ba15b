"""Variations of vendors' formats, wrappers, months, clients and durations. The lines are model-written."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

import logkin
from logkin.log_formats.durations import milliseconds
from logkin.log_formats.format import Field
from logkin.parsing.times import read_spelled_times, read_times
from tests.log_formats.test_cases import read_one, sample
from tests.logs import START, hit

ROUTER = "2026-03-02T10:00:00.000000+00:00 heroku[router]: "
TIMEOUT = (
    'at=error code=H12 desc="Request timeout" method=GET path="/a b" host=shop.example.com request_id=6e0b '
    'fwd="6.6.6.6,192.0.2.1" dyno=web.1 connect=1ms service=30000ms status=503 bytes=0 protocol=https'
)
CRASH = 'at=error code=H10 desc="App crashed" method=GET path=/ host=a.test fwd=192.0.2.1 dyno= connect= service= '


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (ROUTER + TIMEOUT, {"ip": "192.0.2.1", "url": "/a b", "code": "H12", "duration_ms": 30000, "status": 503}),
        (ROUTER + "sock=backend " + TIMEOUT, {"status": 503}),
        (ROUTER + CRASH + "status=503 bytes=", {"ip": "192.0.2.1", "url": "/", "host": "a.test", "duration_ms": None}),
        ("250 <158>1 2026-03-02T10:00:00+00:00 host heroku router - " + TIMEOUT, {"time": "2026-03-02T10:00:00Z"}),
        (sample("bunnycdn")[0] + "|10|-|secret", {"country_code": "NL", "url": "/a"}),
        (sample("azure_front_door")[0].replace('socketIp":"192.0.2.1', 'socketIp":"104.16.0.1'), {"ip": "192.0.2.1"}),
        (sample("azure_front_door")[0].replace('clientIp":"192.0.2.1', 'clientIp":"6.6.6.6'), {"ip": "192.0.2.1"}),
        (sample("istio_json")[0].replace('"authority', '":authority'), {"host": "shop.example.com"}),
        (sample("cloudflare")[0].replace("023000000", "").replace("000000000,", ","), {"duration_ms": None}),
        (sample("json")[0].replace("GET /a HTTP/1.1", '/a","query":"?b=1'), {"url": "/a?b=1"}),
        (sample("json")[0].replace("HTTP/1.1", 'HTTP/1.1","args":"rewritten=1'), {"url": "/a"}),
        (sample("json")[0].replace("192.0.2.1", '10.0.0.1","forwarded":"for=192.0.2.7'), {"ip": "192.0.2.7"}),
        (sample("envoy")[0].replace('"GET /a HTTP/2" 200', '"- - HTTP/1.1" 400'), {"status": 400}),
        (sample("s3")[0].replace("REST.GET.OBJECT", "REST.COPY.OBJECT"), {"url": "/a"}),
        (sample("cloudflare")[0].replace('"ClientIP"', '"ClientRequestSource":"eyeball","ClientIP"'), {"url": "/a"}),
        (hit(referrer="null", agent="null"), {"referrer": None, "user_agent": None}),
        (hit(referrer="android-app://com.google.android.googlequicksearchbox/"), {"channel": "search"}),
        (hit(referrer="https://news.ycombinator.com/"), {"channel": "social"}),
    ],
)
@pytest.mark.many_cases
def test_a_variation_gives_its_values(write, line, expected):
    assert read_one(write(line), expected) == expected


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("caddy", "log.access", "log.error"),
        ("envoy", '"GET /a HTTP/2" 200', '"- - -" 0'),
        ("istio", '"GET /a HTTP/2" 200', '"- - -" 0'),
        ("istio_json", '"GET","path":"/a","response_code":200', 'null,"path":null,"response_code":0'),
        ("elb", "GET http://shop.example.com:80/a HTTP/1.1", "- - - "),
        ("s3", "REST.GET.OBJECT", "S3.EXPIRE.OBJECT"),
        ("s3", "REST.GET.OBJECT", "REST.COPY.OBJECT_GET"),
        ("cloudflare", '"ClientIP"', '"ClientRequestSource":"edgeWorkerFetch","ClientIP"'),
        ("azure_front_door", '"httpMethod"', '"isReceivedFromClient":false,"httpMethod"'),
    ],
)
@pytest.mark.parametrize("others", [1, 300])
@pytest.mark.many_cases
def test_a_record_that_is_no_clients_request_is_rejected(write, name, old, new, others):
    line = sample(name)[0]
    with pytest.warns(logkin.LogkinWarning, match=f"no client's request: {others}"):
        assert logkin.clean(write(*[line.replace(old, new)] * others, line), fields="url").rows() == [("/a",)]


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-01-01T00:00:00.123456789+01:00 ",
        "2026-01-01T00:00:00+0100 lb web[12]: ",
        "Mär 02 10:15:44.000123 lb web[12]: ",
        "Mon 2026-03-02 10:15:44 CET lb web.service[12]: ",
        "1772445600.000123 lb web[12]: ",
        "[   81.000123] lb web[12]: ",
        "[   81.000123 <    0.000004 >] lb web[12]: ",
        "",
    ],
)
@pytest.mark.many_cases
def test_a_journal_is_read_in_each_mode(write, prefix):
    log = write("-- Journal begins at Mon 2026-03-02 09:00:00 UTC. --", prefix + hit(), "-- Boot 0f3a --")
    assert logkin.clean(log, fields="time,ip,host", strict=True).rows() == [(START, "192.0.2.1", None)]


@pytest.mark.parametrize("name", ["elb", "heroku"])
@pytest.mark.parametrize("prefix", ["2026-01-01T00:00:00.123456789Z ", "2026-01-01T00:00:00.000001+00:00 app[web.1]: "])
def test_a_wrapper_leaves_a_formats_own_time(write, name, prefix):
    log = write(prefix + hit(), prefix + hit(), sample(name)[0])
    assert logkin.clean(log, strict=True)["time"].to_list() == [START] * 3


MONTHS = {"Sept": 9, "sept.": 9, "Mär": 3, "MRZ": 3, "Okt": 10, "déc.": 12, "ago": 8, "July": 7, "juin": 6, "мая": 5}
MONTHS |= {"11月": 11, "Mar": 3, "jui": None, "Foo": None}


@pytest.mark.parametrize("first", MONTHS)
def test_a_month_is_read_in_any_language(first):
    names = [first, *MONTHS]
    expected = [MONTHS[name] and datetime(2026, MONTHS[name], 2, 10, 0, 59) for name in names]
    for day in ("02", "2"):
        times = read_times(pl.Series([f"{day}/{name}/2026:10:00:59 +0100" for name in names]))
        assert times["clock"].to_list() == expected
    for gap in "-. ":
        text = pl.Series([f"02{gap}{name}{gap}2026 10:00:59" for name in names])
        assert read_spelled_times(text, f"%d{gap}%b{gap}%Y %H:%M:%S")["clock"].to_list() == expected


@pytest.mark.parametrize("name", ["Sept", "sept.", "września"])
def test_a_log_with_a_local_month_is_read(write, name):
    time = datetime(2026, 9, 2, 10, tzinfo=UTC)
    assert logkin.clean(write(hit(at=f"02/{name}/2026:10:00:00 +0000")), strict=True)["time"].item() == time
    log = write(f"192.0.2.1 02 {name} 2026 10:00:00 +0000 /a")
    assert logkin.clean(log, log_format="%h %{%d %B %Y %T %z}t %U", strict=True)["time"].item() == time


@pytest.mark.parametrize(
    ("peer", "header", "forwarded", "client"),
    [
        ("130.176.0.9", "6.6.6.6, 192.0.2.7", "-", "192.0.2.7"),
        ("2600:9000:2000::1", "192.0.2.7, 151.101.0.1", "-", "192.0.2.7"),
        ("35.191.0.9", "6.6.6.6,192.0.2.7,198.51.100.80", "-", "192.0.2.7"),
        ("10.0.0.1", "192.0.2.7, 198.51.100.80, 130.211.3.9", "-", "192.0.2.7"),
        ("35.191.0.9", "192.0.2.7", "-", "192.0.2.7"),
        ("130.211.4.1", "6.6.6.6", "-", "130.211.4.1"),
        ("unix:", "192.0.2.7", "-", "192.0.2.7"),
        ("10.0.0.1", "-", "for=6.6.6.6, for=192.0.2.7;proto=https;by=198.51.100.80", "192.0.2.7"),
        ("10.0.0.1", "-", r"For=\x22[2001:db8::17]:4711\x22;host=a:6.6.6.6, for=10.0.0.2", "2001:db8::17"),
        ("10.0.0.1", "-", "for=_hidden", "10.0.0.1"),
        ("10.0.0.1", "192.0.2.7", "for=6.6.6.6", "192.0.2.7"),
        ("192.0.2.1", "-", "for=6.6.6.6", "192.0.2.1"),
    ],
)
def test_the_client_is_found_behind_proxies(write, peer, header, forwarded, client):
    layout = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" "%{X-Forwarded-For}i" "%{Forwarded}i"'
    expected = {"ip": client, "peer_ip": peer}
    assert read_one(write(f'{hit(ip=peer)} "{header}" "{forwarded}"'), expected, log_format=layout) == expected


def test_a_unix_socket_is_a_proxy_unless_none_is_trusted(write):
    log = write(hit(ip="unix:"))
    assert logkin.clean(log, fields="is_proxy").item()
    assert not logkin.clean(log, fields="is_proxy", trust_proxy="none").item()


@pytest.mark.parametrize(("unit", "bare"), [(1000, 7000), (None, None)])
def test_a_durations_own_unit_wins(unit, bare):
    expected = {"0.018s": 18, "1m32.05s": 92050, "12.3 ms": 12.3, "850\u00b5s": 0.85, "850\u03bcs": 0.85}
    expected |= {"1h2m": 3_720_000, "500ns": 0.0005, "7": bare, "-1": None, "7 kg": None, "ms": None}
    found = milliseconds(pl.Series(list(expected)), Field("", "duration", milliseconds=unit))
    assert found.round(6).to_list() == list(expected.values())


def test_any_duration_field_may_have_units(write):
    log = write(json.dumps("12.3 ms") + " 1772445600")
    assert logkin.clean(log, log_format='"$request_time" $msec', fields="duration_ms").item() == 12.3


@pytest.mark.parametrize(
    ("fields", "values", "duration"),
    [
        ("date time time-taken", "2026-03-02 10:00:00 250", None),
        ("date time time-taken", "2026-03-02 10:00:00 0.250", 250),
        ("date time sc-substatus time-taken", "2026-03-02 10:00:00 0 250", 250),
        ("timestamp(ms) time-taken", "1772445600000 2", 2000),
        ("timestamp date x-edge-result-type time-taken", "1772445600 2026-03-02 Hit 0.002", 2),
    ],
)
def test_a_w3c_header_tells_the_time_and_the_unit(write, fields, values, duration):
    log = write(f"#Fields: {fields} cs-uri-stem sc-status", f"{values} /a 200".replace(" ", "\t"))
    assert logkin.clean(log, fields="time,duration_ms", strict=True).rows() == [(START, duration)]
