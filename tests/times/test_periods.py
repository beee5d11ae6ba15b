"""--period."""

from datetime import UTC, date, datetime, timedelta

import pytest

import logkin
from logkin.times.periods import CalendarPeriod
from tests.logs import hit, run

PERIODS = {
    "today": ("2027-01-03", "2027-01-03"),
    "yesterday": ("2027-01-02", "2027-01-02"),
    "this-week": ("2026-12-28", "2027-01-03"),
    "Last-Week": ("2026-12-21", "2026-12-27"),
    "this-month": ("2027-01-01", "2027-01-31"),
    "last-month": ("2026-12-01", "2026-12-31"),
    "2024-02": ("2024-02-01", "2024-02-29"),
    "2026-W11": ("2026-03-09", "2026-03-15"),
    "2026-w01": ("2025-12-29", "2026-01-04"),
    "2026-W53": ("2026-12-28", "2027-01-03"),
    "2026": ("2026-01-01", "2026-12-31"),
}


@pytest.mark.parametrize("name", PERIODS)
def test_the_days_of_a_period_as_seen_on_a_sunday(name):
    period = CalendarPeriod.parse(name, date(2027, 1, 3))
    assert (str(period.first), str(period.last)) == PERIODS[name]


@pytest.mark.parametrize("name", ["2026-13", "2025-W53", "last week", "7d", "0000"])
def test_another_name_is_refused(write, name):
    with pytest.raises(logkin.UsageError, match="last-week"):
        logkin.count(write(hit()), period=name)


def test_a_period_is_in_the_zone_of_the_run(write):
    times = ["28/Feb/2026:22:59:59", "28/Feb/2026:23:00:00", "31/Mar/2026:21:59:59", "31/Mar/2026:22:00:00"]
    log = write(*(hit(url=f"/{n}", at=f"{time} +0000") for n, time in enumerate(times)))
    assert logkin.clean(log, period="2026-03", tz="Europe/Paris")["url"].to_list() == ["/1", "/2"]
    assert run("clean", log, "--period", "2026-03", "--fields", "url").stdout.split() == ["url", "/2", "/3"]
    assert "either" in run("count", log, "--period", "2026", "--since", "7d", status=2).stderr


def test_a_period_that_is_still_running_is_compared_up_to_now(write):
    now = datetime.now(UTC)
    times = [now - timedelta(days=7, seconds=seconds) for seconds in (8 * 86400, 0, -120)]
    log = write(*(hit(at=f"{time:%d/%b/%Y:%H:%M:%S %z}") for time in [*times, now]))
    assert logkin.count(log, period="this-week", compare="1w", metrics="requests").row(0) == (1, 1, 0)
