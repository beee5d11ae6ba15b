"""explain --recent --fail-if-any."""

from datetime import timedelta
from random import Random

import pytest

import logkin
from tests.logs import START, hit, run

HOUR = 3600


def steady(hours):
    random = Random(1)
    return [hit(f"192.0.2.{random.randrange(99)}", "/", at + random.randrange(3)) for at in range(0, hours * HOUR, 3)]


def failures(at):
    return [hit(f"192.0.2.{n % 99}", "/pay", at + 2 * n, 502) for n in range(150)]


def until(hours):
    return (START + timedelta(hours=hours)).isoformat()


def alert(log, hours, status):
    options = ["--recent", "15m", "--until", until(hours), "--fail-if-any", "-q", "--format", "table"]
    return run("explain", log, *options, status=status)


def test_only_an_incident_that_reaches_into_the_span_is_an_alert(write):
    log = write(*steady(6), *failures(2 * HOUR), *failures(6 * HOUR - 1000))
    assert len(logkin.explain(log)) == 2
    text = alert(log, 6, 3).stdout
    assert "/pay" in text and "15:43" in text and "2." not in text.split()
    quiet = alert(log, 5, 0)
    assert quiet.stdout == quiet.stderr == ""
    with pytest.raises(logkin.RowsFound):
        logkin.explain(log, fail_if_any=True)


@pytest.mark.parametrize(("hours", "silent_hours"), [(6, 0.25), (6, 1), (96, 5), (96, 20)])
@pytest.mark.many_cases
def test_a_busy_log_that_has_stopped_is_an_alert(write, hours, silent_hours):
    """A long silence needs other days to show that it is not the night."""
    assert "gap" in alert(write(*steady(hours)), hours + silent_hours, 3).stdout


@pytest.mark.parametrize("silent_hours", [0.5, 1.2, 1.5, 2, 3, 4, 22])
@pytest.mark.many_cases
def test_an_alert_does_not_go_quiet_while_a_short_log_stays_silent(write, silent_hours):
    with pytest.raises(logkin.LogkinError):
        logkin.explain(write(*steady(3)), recent="15m", until=until(3 + silent_hours), fail_if_any=True)


def test_a_quiet_site_may_be_silent(write):
    alert(write(*(hit(at=at) for at in range(0, 48 * HOUR, 2000))), 49, 0)


def test_a_log_that_stopped_long_ago_does_not_pass(write):
    assert "Is the server logging?" in run("explain", write(hit()), "--recent", "1h", "--fail-if-any", status=1).stderr


@pytest.mark.parametrize(
    "options", [{"recent": "soon"}, {"recent": "0m"}, {"recent": "1h", "between": ["1:00", "2:00"]}]
)
def test_wrong_usage(write, options):
    with pytest.raises(logkin.UsageError, match="--recent"):
        logkin.explain(write(hit()), **options)
