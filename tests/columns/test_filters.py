from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import logkin
from tests.logs import GOOGLEBOT, hit, run


@pytest.fixture
def log(write):
    return write(
        hit(url="/a", at="01/Mar/2026:23:59:59 +0530"),
        hit(url="/b?x", at="02/Mar/2026:00:00:00 +0530", ip="2001:db8::1", status=404),
        hit(url="/health/c", at="02/Mar/2026:23:59:59 +0530", agent=GOOGLEBOT, referrer="http://a.test/"),
        hit(url="/d", at="03/Mar/2026:00:00:00 +0530", ip="198.51.100.9", size=30000),
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"since": "2026-03-02"}, "bcd"),
        ({"until": "2026-03-02"}, "abc"),
        ({"until": "2026-03-02 00:00"}, "a"),
        ({"since": "2026-03-02", "tz": "UTC"}, "cd"),
        ({"since": "2026-03-01T18:30:00Z"}, "bcd"),
        ({"where": "time >= '2026-03-02'"}, "bcd"),
        ({"where": "time >= DATE '2026-03-02' AND time < TIMESTAMP '2026-03-03 00:00:00'"}, "bc"),
        ({"where": "time >= '2026-03-01T18:30:00Z'", "tz": "America/New_York"}, "bcd"),
        (
            {"where": "time < NOW() AND day = '2026-03-02'"},
            "bc",
        ),
        ({"where": "path LIKE '/h%' OR status_class = '4xx'"}, "bc"),
        ({"where": "NOT is_bot AND kind = 'page' AND status * 1000 < 400000"}, "ad"),
        ({"where": "1 = 1"}, "abcd"),
        ({"exclude": ["path=/health*", "url=/b?x"]}, "ad"),
        ({"exclude": "referrer_domain=*"}, "abd"),
        ({"exclude": ["ip=192.0.2.0/24", "ip=2001:DB8:0::1"]}, "d"),
        ({"exclude": ["status=4*", "is_bot=True"]}, "ad"),
        ({"exclude": "status=4xx"}, "acd"),
        ({"exclude": "status = 40X"}, "acd"),
        ({"exclude": "method=get"}, ""),
        ({"exclude": "hour_of_day=00"}, "ac"),
        ({"exclude": "browser=firefox"}, "c"),
        ({"exclude": "path=health*"}, "abd"),
        ({"exclude": "path=/HEALTH*"}, "abcd"),
        ({"exclude": "referrer_domain=http://A.test/"}, "abd"),
        ({"exclude": "ip=2001:DB8:*"}, "acd"),
    ],
)
@pytest.mark.many_cases
def test_filters(log, options, expected):
    assert "".join(path[-1] for path in logkin.clean(log, fields="path", **options)["path"]) == expected
    assert logkin.count(log, metrics="requests,visits", **options)["requests"].item() == len(expected)


def test_a_span_counts_back_from_now(write):
    log = write(*(hit(at=f"{datetime.now(UTC) - timedelta(hours=hours):%d/%b/%Y:%H:%M:%S %z}") for hours in (1, 30)))
    assert [len(logkin.clean(log, since=span)) for span in ("15m", "1d", "1w")] == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "pth"], "Did you mean 'path'"),
        (["--metrics", "visitor"], "Did you mean 'visitors'"),
        (["--where", "staus = 200"], "Did you mean 'status'"),
        (["--where", "status = 200 oops"], "cannot run --where"),
        (["--where", "status"], "true or false"),
        (["--where", "bytes > AVG(bytes)"], "logkin sql"),
        (["--where", "MEDIAN(bytes) > 50"], "logkin sql"),
        (["--where", "ROW_NUMBER() OVER (ORDER BY time) < 3"], "logkin sql"),
        (["--where", "ip IN (SELECT ip FROM self)"], "logkin sql"),
        (["--memory", "lots"], "500MB"),
        (["--since", "last week"], "2026-03-31"),
        (["--tz", "europe/pariss"], "Europe/Paris"),
        (["--exclude", "status=404,500"], "Repeat --exclude"),
        (["--exclude", "bytes=>100"], "use --where"),
        (["--exclude", "path="], "COL=GLOB"),
        (["--exclude", "status!=200"], "use --where"),
        (["--exclude", "method=GET,POST"], "Repeat --exclude"),
        (["--exclude", "path=/b?x"], "use url"),
        (["--exclude", "is_bot=yes"], "true, false"),
        (["--exclude", "ip=10.0.0.0/99"], "192.0.2.0/24"),
        (["--by", "city"], "--geoip"),
        (["--bot", "("], "regular expression"),
        (["--time-format", "%Q"], "strftime"),
        (["-o", "out.docx"], "--format"),
    ],
)
@pytest.mark.many_cases
def test_wrong_usage_is_exit_2_with_a_remedy(log, options, message):
    assert message in run("count", log, *options, status=2).stderr


def test_a_condition_sees_no_value_that_another_filter_took_out(write):
    log = write(hit(url="/1", user="7"), hit(url="/2", user="ana"))
    assert len(logkin.clean(log, exclude="path=/2", where="CAST(remote_user AS INT) = 7")) == 1


@pytest.mark.parametrize("choice", [{"since": "7d"}, {"where": "status = 418"}, {"where": "channel = 'social'"}])
@pytest.mark.parametrize("job", [logkin.count, logkin.clean, logkin.report])
@pytest.mark.many_cases
def test_filters_that_leave_nothing_say_what_the_log_covers(write, tmp_path, caplog, tiny, choice, job):
    log = write(*(hit(ip=f"192.0.2.{number % 200}", at=number) for number in range(3000)))
    logkin.ingest(tmp_path / "store", log)
    said = "No request passes the filters. The input covers 2026-03-02 11:00:00 to 2026-03-02 11:49:59, in +01:00."
    with caplog.at_level("INFO", "logkin"):
        job(log, where="status = 200 AND channel = 'direct'")
        assert "No request" not in caplog.text
        for source in (log, tmp_path / "store"):
            job(source, tz="+01:00", **choice)
    assert caplog.messages.count(said) == 2


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("day > 2026-03-30", "day >= '2026-03-10'"),
        ("2026-03-02 = day", "single quotes"),
        ("time BETWEEN '2026-03-01' AND 2026-03-30", "single quotes"),
        ("hour IN (9, 10)", "hour_of_day"),
        ("time > '02/03/2026'", "'2026-03-10 14:00'"),
        ("status = '404'", "status = 404"),
        ("path = /a", "single quotes"),
        ("status = 4xx", "status_class = '4xx'"),
        ("status = '4xx'", "status_class = '4xx'"),
        (["is_bot"], "one condition"),
    ],
)
def test_a_common_slip_in_a_condition_gets_its_remedy(write, where, words):
    with pytest.raises(logkin.UsageError, match=words):
        logkin.count(write(hit()), where=where)


@pytest.mark.parametrize(
    "times",
    [
        ["02/Mar/2026:09:05:00 +0530", "02/Mar/2026:09:55:00 +0530", "02/Mar/2026:10:05:00 +0530"],
        ["02/Mar/2026:09:05:00 +0545", "02/Mar/2026:09:55:00 +0545", "02/Mar/2026:08:55:00 +0545"],
        ["02/Jan/2026:09:05:00 -0330", "02/Jul/2026:09:55:00 -0230", "02/Jul/2026:10:05:00 -0230"],
        ["28/Mar/2026:09:05:00 +0100", "30/Mar/2026:09:55:00 +0200", "30/Mar/2026:10:05:00 +0200"],
    ],
    ids=["India", "Nepal", "Newfoundland", "summer time"],
)
def test_an_expression_sees_the_hour_that_the_log_shows(write, times):
    log = write(*(hit(url=f"/{number}", at=time) for number, time in enumerate(times)))
    for fields in ("url", "url,is_bot"):
        assert logkin.clean(log, fields=fields, where=pl.col("time").dt.hour() == 9)["url"].to_list() == ["/0", "/1"]


@pytest.mark.parametrize("job", [logkin.count, logkin.clean, logkin.report, logkin.blocklist])
@pytest.mark.many_cases
def test_an_exclusion_that_matches_nothing_says_so(log, caplog, job):
    """`path` is decided as a line is read, and `channel` once the site is known."""
    with caplog.at_level("INFO", "logkin"):
        job(log, exclude=["path=/d", "path=/HEALTH*"])
        job(log, exclude=["channel=direct", "channel=social"])
    said = [message for message in caplog.messages if "--exclude" in message]
    assert said == ["--exclude 'path=/HEALTH*' matched no request.", "--exclude 'channel=social' matched no request."]


def test_an_alert_on_a_field_that_is_not_logged_is_an_error(log):
    done = run("count", log, "--where", "duration_ms > 5", "--by", "path", "--fail-if-any", status=1)
    assert "does not log duration_ms" in done.stderr
