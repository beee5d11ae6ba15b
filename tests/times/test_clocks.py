"""Days follow the log's own clock. The expected values come from the time zone database."""

import gzip
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

import logkin
from logkin.times.moments import Span
from logkin.times.zones import Zone
from tests.logs import hit, run

PARIS = ZoneInfo("Europe/Paris")


def moments(zone=PARIS):
    """Around both changes of 2025, and on each third night of the year."""
    changes = (datetime(2025, 3, 29, 18, tzinfo=UTC), datetime(2025, 10, 25, 18, tzinfo=UTC))
    around = [start + timedelta(minutes=20 * step) for start in changes for step in range(110)]
    nights = [datetime(2025, 1, 1, 22, 35, tzinfo=UTC) + timedelta(days=3 * step) for step in range(120)]
    return [moment.astimezone(zone) for moment in sorted([*around, *nights])]


def lines(times):
    return [hit(url=f"/{number}", at=f"{time:%d/%b/%Y:%H:%M:%S %z}") for number, time in enumerate(times)]


def days(times):
    return sorted(Counter(time.date() for time in times).items())


@pytest.fixture(params=["one file", "gzip", "rotated", "shuffled", "store"])
def logs(request, write, tmp_path):
    every = lines(moments())
    if request.param == "shuffled":
        Random(1).shuffle(every)
    if request.param == "gzip":
        return write(gzip.compress("\n".join(every).encode()))
    if request.param not in ("rotated", "store"):
        return write(*every)
    files = [write(*every[start : start + 70]) for start in range(0, len(every), 70)]
    for file in files if request.param == "store" else ():
        logkin.ingest(tmp_path / "store", file)
    return tmp_path / "store" if request.param == "store" else files


@pytest.mark.many_cases
def test_days_and_visitors_change_with_the_offset(logs, engine):
    assert logkin.count(logs, by="day", metrics="requests", **engine).rows() == days(moments())
    assert logkin.count(logs, metrics="visitors", **engine).item() == len(days(moments()))


@pytest.mark.parametrize(
    "choice",
    [
        {"since": "2025-03-31", "until": "2025-03-31"},
        {"where": "day = '2025-03-31'"},
        {"where": "time >= '2025-03-31 00:00' AND time < '2025-03-31T22:00:00Z'"},
    ],
)
@pytest.mark.many_cases
def test_typed_times_are_the_logs_own(logs, choice, threaded):
    expected = [time for time in moments() if str(time.date()) == "2025-03-31"]
    assert logkin.count(logs, metrics="requests", **choice).item() == len(expected) > 5


@pytest.mark.parametrize("options", [{}, {"sort": True}], ids=["streamed", "sorted"])
@pytest.mark.many_cases
def test_times_are_written_as_they_were_logged(logs, tmp_path, engine, options):
    logkin.clean(logs, fields="time,day", output=tmp_path / "out.csv", no_header=True, **options, **engine)
    written = (tmp_path / "out.csv").read_text().split()
    assert sorted(written) == sorted(f"{time.isoformat()},{time.date()}" for time in moments())


@pytest.mark.many_cases
def test_sql_and_the_report_follow_too(logs, tmp_path, tiny):
    assert logkin.sql("SELECT time::date AS d, COUNT(*) FROM hits GROUP BY d", logs).rows() == days(moments())
    logkin.sql("SELECT time FROM hits ORDER BY url", logs, output=tmp_path / "out.csv", no_header=True)
    assert sorted((tmp_path / "out.csv").read_text().split()) == sorted(time.isoformat() for time in moments())
    since = logkin.sql("SELECT COUNT(*) FROM hits WHERE time >= '2025-03-30T22:00:00Z'", logs).item()
    assert since == sum(time >= datetime(2025, 3, 30, 22, tzinfo=UTC) for time in moments())
    logkin.report(logs, output=tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_bytes())
    assert [(row["day"], row["requests"]) for row in report["days"]] == [(str(d), n) for d, n in days(moments())]
    assert [row["hour"] for row in report["hours"] if row["hour"].startswith("2025-10-26T02")] == [
        "2025-10-26T02:00:00+02:00",
        "2025-10-26T02:00:00+01:00",
    ]


@pytest.mark.parametrize("zone", ["Europe/London", "America/St_Johns", "Australia/Lord_Howe"])
def test_a_pipe_from_any_place(zone):
    times = moments(ZoneInfo(zone))
    done = run("count", "-", "--by", "day", "--metrics", "requests", "--no-header", input="\n".join(lines(times)))
    assert done.stdout.split() == [f"{day},{count}" for day, count in days(times)]


def test_two_places_are_counted_in_utc(write):
    london = [line.replace("GET /", "GET /uk/") for line in lines(moments(ZoneInfo("Europe/London")))]
    logs, in_utc = [write(*lines(moments())), write(*london)], days(2 * moments(UTC))
    assert logkin.count(logs, by="day", metrics="requests").rows() == in_utc
    assert days_of(logkin.clean(logs, fields="day")) == in_utc


def days_of(frame):
    return sorted(Counter(frame["day"]).items())


def test_a_given_zone_stays_and_another_place_moves_no_day(write, tmp_path):
    given, own = tmp_path / "given", tmp_path / "own"
    logkin.ingest(given, write(*lines(moments())[:5]), tz="+01:00")
    for store in (given, own):
        logkin.ingest(store, write(*lines(moments())))
    assert days_of(logkin.clean(given, fields="day")) == days(moments(ZoneInfo("Etc/GMT-1")))
    logkin.ingest(own, write(hit(url="/uk", at="01/Jul/2025:12:00:00 +0100")))
    assert days_of(logkin.clean(own, fields="day", where="url <> '/uk'")) == days(moments())


@pytest.mark.parametrize(
    ("number", "unit", "expected"),
    [(1, "mo", "2028-02-29"), (6, "mo", "2027-09-30"), (15, "mo", "2026-12-31"), (2, "y", "2026-03-31")],
)
def test_months_and_years_are_the_calendars(number, unit, expected):
    assert Span(number, unit).before(datetime(2028, 3, 31, 9, tzinfo=UTC), Zone()) == datetime.fromisoformat(
        f"{expected} 09:00Z"
    )


@pytest.mark.parametrize("times", [("29/Mar/2025:10:00:00 +0100", "+0200"), ("25/Oct/2025:10:00:00 +0200", "+0100")])
def test_a_change_within_a_gap_moves_no_typed_time(write, times):
    log = write(hit(at=times[0]), hit(at=f"02/Dec/2025:01:10:00 {times[1]}"))
    counts = [
        logkin.count(log, metrics="requests", since=f"2025-12-02 {at}").item() for at in ("00:30", "01:10", "01:30")
    ]
    assert counts == [1, 1, 0]


def test_a_stray_line_from_next_door_does_not_keep_the_stores_clock(write, tmp_path):
    for time in ("01/Mar/2026:12:00:00 +0100", "02/Mar/2026:12:00:00 +0000", "04/Mar/2026:00:30:00 +0100"):
        logkin.ingest(tmp_path / "store", write(hit(at=time)))
    assert str(logkin.clean(tmp_path / "store", fields="day")["day"].max()) == "2026-03-04"
