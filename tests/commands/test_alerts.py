"""`count --compare`, `--having`, `--fill` and `--fail-if-any`, times of today, and `clean --limit`."""

from datetime import UTC, date, datetime, timedelta

import pytest

import logkin
from tests.logs import TIMED, hit, run, traffic

DAY = 86400


@pytest.fixture
def week_on_week(write):
    return write(
        *[hit(url="/old")] * 3,
        *[hit(url="/both", at=60)] * 2,
        *[hit(url="/both", at=7 * DAY + 60)] * 7,
        hit(url="/new", at=7 * DAY + 120, status=500),
    )


def test_rows_that_appear_or_vanish_are_compared(week_on_week, engine):
    rows = logkin.count(
        week_on_week,
        by="path",
        metrics="requests,error_rate",
        compare="7d",
        since="2026-03-09",
        sort="requests_change",
        **engine,
    )
    assert rows.columns[1:5] == ["requests", "requests_before", "requests_change", "error_rate"]
    assert rows.rows() == [
        ("/both", 7, 2, 5, 0, 0, 0),
        ("/new", 1, 0, 1, 1, None, None),
        ("/old", 0, 3, -3, None, 0, None),
    ]


@pytest.mark.many_cases
def test_each_side_is_what_count_gives_for_its_period(write, engine):
    log, options = write(*traffic(2500)), {"by": "path", "metrics": "requests,ips,visits,bounces", "log_format": TIMED}
    rows = logkin.count(log, compare="1d", since="2026-03-03 15:10", until="2026-03-04 02:00", **options, **engine)
    for days, first in ((0, 1), (1, 2)):
        since, until = (datetime(2026, 3, *time) - timedelta(days) for time in ((3, 15, 10), (4, 2)))
        side = {(row[0], *row[first::3]) for row in rows.rows() if row[first]}
        assert side == set(logkin.count(log, since=since, until=until, **options).rows())


def test_a_table_by_time_is_compared_with_the_bucket_a_span_earlier(week_on_week):
    rows = logkin.count(week_on_week, by="day", metrics="requests", compare="1w").rows()
    assert rows == [(date(2026, 3, 2), 5, None, None), (date(2026, 3, 9), 8, 5, 3)]


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.many_cases
def test_stray_dates_move_neither_period(write, tmp_path, engine, is_stored):
    days = [hit(at=day * DAY) for day in range(3) for _ in range(day + 2)]
    source = write(hit(at="01/Jan/1970:00:00:01 +0000"), *days, hit(at="31/Dec/2099:23:00:00 +0000"))
    if is_stored:
        logkin.ingest(tmp_path / "store", source)
        source = tmp_path / "store"
    options = {"metrics": "requests", "compare": "1d", **engine}
    assert logkin.count(source, **options).rows() == [(4, 3, 1)]
    for since in (None, "2026-03-02"):
        rows = logkin.count(source, by="day", since=since, **options).drop("day").rows()
        assert rows == [(2, None, None), (3, 2, 1), (4, 3, 1)]


@pytest.mark.parametrize(("years", "earlier"), [(1, 2), (5, 11)])
def test_a_quiet_earlier_year_is_no_stray(write, years, earlier):
    log = write(*[hit(at=f"02/Mar/{2026 - years}:10:00:00 +0000")] * earlier, *[hit()] * 100)
    rows = logkin.count(log, by="month", metrics="requests", compare=f"{years}y").rows()
    assert rows[-1] == ("2026-03", 100, earlier, 100 - earlier)


def test_a_day_earlier_is_the_same_time_on_the_clock(write):
    log = write(hit(at="28/Mar/2026:12:30:00 +0100"), *[hit(at="29/Mar/2026:12:30:00 +0200")] * 2)
    rows = logkin.count(log, by="hour_of_day", metrics="requests", compare="1d", since="2026-03-29", tz="Europe/Paris")
    assert rows.rows() == [(12, 2, 1, 1)]


def test_a_bucket_without_a_counterpart_has_no_earlier_figure(write):
    log = write(*(hit(at=day * DAY) for day in range(-40, 30)))
    rows = dict(logkin.count(log, by="day", metrics="requests", compare="1mo")[:, [0, 2]].rows())
    assert [rows[date(2026, *day)] for day in ((2, 28), (3, 28), (3, 29))] == [1, 1, None]
    hours = write(*(hit(at=237 * DAY + hour * 3600) for hour in range(-40, 60)))  # around 25 October
    rows = logkin.count(hours, by="hour", metrics="requests", compare="1d", tz="Europe/Paris", since="2026-10-25")
    assert sorted(rows["requests_before"].value_counts().rows(), key=str) == [(1, len(rows) - 1), (None, 1)]
    days = logkin.count(
        hours, by="day", metrics="requests", compare="1d", tz="Europe/Paris", since="2026-10-26", until="2026-10-26"
    )
    assert days["requests_before"].to_list() == [25]


def test_an_alert_on_what_is_not_logged_is_an_error(week_on_week):
    assert (
        "does not log p95_ms" in run("count", week_on_week, "--having", "p95_ms > 9", "--fail-if-any", status=1).stderr
    )


def test_having_looks_at_any_metric_before_the_limit(week_on_week, engine):
    options = {"by": "path", "metrics": "requests", **engine}
    assert logkin.count(week_on_week, having="error_rate > 0.5", limit=1, **options).rows() == [("/new", 1)]
    assert logkin.count(
        week_on_week, having="requests_change < 0", compare="7d", since="2026-03-09", **options
    ).rows() == [("/old", 0, 3, -3)]
    assert logkin.count(week_on_week, having="requests > 13", **engine).rows() == []


def test_a_remaining_row_gives_status_3_and_no_row_says_nothing(week_on_week):
    words = ["count", week_on_week, "--by", "hour", "--metrics", "errors", "-q", "--no-header", "--fail-if-any"]
    assert run(*words, "--having", "errors > 0", status=3).stdout == "2026-03-09T10:00:00+00:00,1\n"
    done = run(*words, "--having", "errors > 1")
    assert (done.stdout, done.stderr) == ("", "")
    with pytest.raises(logkin.RowsFound):
        logkin.count(week_on_week, fail_if_any=True)


def test_quiet_keeps_warnings(write):
    assert "rejected 1 of 10" in run("count", write(*[hit()] * 9, "junk"), "--quiet").stderr


def test_fill_gives_each_empty_bucket_a_row(write, engine):
    log = write(hit(url="/a"), hit(url="/b", at=150))
    rows = logkin.count(log, by="minute,path", metrics="requests,error_rate", fill=True, sort="minute,path", **engine)
    assert rows.drop("minute").rows() == [
        ("/a", 1, 0),
        ("/b", 0, None),
        ("/a", 0, None),
        ("/b", 0, None),
        ("/a", 0, None),
        ("/b", 1, 0),
    ]
    days = logkin.count(log, by="day", metrics="requests", fill=True, since="2026-03-01", until="2026-03-03", **engine)
    assert days["requests"].to_list() == [0, 2, 0]
    minutes = logkin.count(log, by="minute", fill=True, where="minute <> '2026-03-02 10:00'", **engine)
    assert minutes["requests"].to_list() == [0, 1]


def test_a_log_that_has_stopped_shows_as_empty_rows(write):
    rows = logkin.count(
        write(hit(at="01/Jan/2020:00:00:00 +0000")), by="minute,status", since="5m", fill=True, having="requests = 0"
    )
    assert len(rows) in (5, 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compare": "week"}, "--compare cannot read"),
        ({"compare": "1d", "metrics": "last_seen"}, "takes numbers"),
        ({"compare": "1d", "where": "day = '2026-03-02'"}, "Use --since"),
        ({"having": "erors > 1"}, "Did you mean 'errors'"),
        ({"having": "requests_change > 1"}, "unknown column"),
        ({"fill": True, "by": "path"}, "table by time"),
        ({"fill": True, "by": "minute", "since": "1900-01-01"}, "Narrow it"),
    ],
    ids=str,
)
def test_wrong_usage(week_on_week, options, message):
    with pytest.raises(logkin.UsageError, match=message):
        logkin.count(week_on_week, **options)


def test_today_yesterday_and_a_time_of_today(write):
    now = datetime.now(UTC)
    hours = 12 - now.hour  # a zone in which it is now about noon, so that the test does not cross midnight
    today = (now + timedelta(hours=hours)).date()
    times = [(today - timedelta(days), hour) for days in (2, 1, 0) for hour in (9, 13)]
    log = write(*(hit(at=f"{day:%d/%b/%Y}:{hour:02}:00:00 {hours:+03}00") for day, hour in times))
    periods = {("today", None): 2, ("yesterday", None): 4, ("yesterday", "yesterday"): 2, ("12:00", None): 1}
    periods |= {("yesterday 12:00", "9:30"): 2}
    assert {one: logkin.count(log, metrics="requests", since=one[0], until=one[1]).item() for one in periods} == periods


@pytest.mark.parametrize("options", [{}, {"sort": True}, {"unique": True}, {"fields": "url,is_bot"}], ids=str)
@pytest.mark.many_cases
def test_clean_keeps_the_first_rows(write, engine, options):
    log, options = write(*traffic(900)), {"log_format": TIMED, **options}
    whole = logkin.clean(log, **options)
    assert all(logkin.clean(log, limit=limit, **options, **engine).equals(whole.head(limit)) for limit in (0, 500))


@pytest.mark.parametrize(
    "options",
    [
        {"since": "2026-03-02 10:00", "until": "2026-03-02 11:00"},
        {"since": "2026-03-02 10:00", "until": "2026-03-02 11:00", "by": "minute"},
        {"since": "2026-04-01", "until": "2026-04-01"},
        {"compare": "1y", "by": "day"},
    ],
    ids=["before the input", "by time", "after the input", "all of it"],
)
def test_an_alert_cannot_compare_with_a_period_that_the_input_lacks(week_on_week, options):
    with pytest.raises(logkin.LogkinError, match="lacks the earlier period"):
        logkin.count(week_on_week, having="requests_change < -99", fail_if_any=True, **{"compare": "1d", **options})


def test_a_request_of_now_is_no_stray_after_years(write):
    now = f"{datetime.now(UTC):%d/%b/%Y:%H:%M:%S %z}"
    log = write(*[hit(at="02/Mar/2020:10:00:00 +0000")] * 500, hit(at=now))
    assert logkin.count(log, metrics="requests", compare="1d").row(0)[:2] == (1, 0)
