import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import logkin
from bench import incidents as bench
from logkin.incidents import contrasts
from tests.logs import FIREFOX, START, TIMED, hit, run

FLOODER = "203.0.113.7"
MINUTES = np.arange(14 * bench.DAY)
DAILY = 8 * (1.2 + np.cos((MINUTES / bench.DAY - 0.6) * 2 * np.pi))
IS_WEEKEND = MINUTES // bench.DAY % 7 >= 5
NOON = 9 * bench.DAY + 720


def site_with(rate):
    rng = np.random.default_rng(1)
    minutes = np.repeat(np.arange(len(rate)), rng.poisson(rate))
    return bench.Site(rng, rate, bench.requests(rng, minutes + rng.random(len(minutes))))


def explained(site, **options):
    return logkin.explain(site.frame().filter(pl.col("status") != bench.GONE).drop("is_injected"), **options)


def steady(minutes=240, **fields):
    """Ten requests a minute."""
    return [hit(f"198.51.100.{n % 199 + 1}", f"/post/{n % 7}", 6 * n, **fields) for n in range(10 * minutes)]


def flood(**fields):
    """A thousand requests, from 12:00 to 12:10."""
    return [hit(**{"ip": FLOODER, "url": f"/post/{n % 7}", "at": 7200 + n * 6 // 10, **fields}) for n in range(1000)]


def test_a_flood_in_a_few_hours(write, engine):
    noon = START + timedelta(hours=2)
    rows = logkin.explain(write(*steady(), *flood()), **engine).rows()
    assert rows == [(noon, noon + timedelta(minutes=10), "requests", 1100, 100, f"ip = '{FLOODER}'", 1)]


@pytest.mark.parametrize("seed", [100, 101])
@pytest.mark.slow
def test_each_kind_is_found_with_its_cause_and_a_quiet_fortnight_has_none(seed):
    in_quiet, beside, scores = bench.trial(seed)
    assert (in_quiet, beside) == (0, 0)
    assert [name for name, f1 in scores.items() if f1 is None or f1 < 0.85] == []


QUIET = {
    "office hours": np.where((MINUTES // 60 % 24 - 9) % 24 < 8, 20, 1) * np.where(IS_WEEKEND, 0.1, 1),
    "busy weekends": DAILY * np.where(IS_WEEKEND, 2.2, 1),
    "a nightly backup": DAILY + np.where((MINUTES % bench.DAY - 120) % bench.DAY < 8, 100, 0),
    "growth": DAILY * 1.07 ** (MINUTES // bench.DAY),
    "a few an hour": DAILY / 100,
}


@pytest.mark.parametrize("days", [2, 7, 14])
@pytest.mark.parametrize("name", QUIET)
@pytest.mark.many_cases
def test_rhythms_are_no_incidents(name, days):
    assert explained(site_with(QUIET[name][: days * bench.DAY])).rows() == []


everything, url = pl.lit(True), pl.col("url")
CHANGES = {
    "broad": (lambda site: site.extra(NOON, NOON + 60, (2, 2.1)), "requests", None),
    "a broad drop": (lambda site: site.alter(NOON, NOON + 90, everything, 0.8, status=bench.GONE), "requests", None),
    "a page is gone": (lambda site: site.alter(NOON, NOON + 600, url.str.starts_with("/shop"), 1, status=bench.GONE), "requests", "route = '/shop/{id}'"),
    "all fails": (lambda site: site.alter(NOON, NOON + 20, everything, 0.9, status=503), "server_errors", "status = 503"),
    "some fail": (lambda site: site.alter(NOON, NOON + 240, url == "/", 0.3, status=500), "server_errors", "path = '/' AND status = 500"),
    "all is slow": (lambda site: site.alter(NOON, NOON + 30, everything, 1, duration_ms=pl.col("duration_ms") * 4), "p95_ms", None),
    "for days": (lambda site: site.extra(NOON, len(MINUTES), (1.5, 1.6), ip=FLOODER), "requests", f"ip = '{FLOODER}'"),
}  # fmt: skip


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.many_cases
def test_a_change_is_one_incident_with_its_cause(name):
    inject, metric, cause = CHANGES[name]
    inject(site := site_with(DAILY * np.where(IS_WEEKEND, 0.6, 1)))
    assert explained(site).select("metric", "cause").rows() == [(metric, cause)]


def test_two_causes_at_one_time_are_two_incidents_and_the_larger_comes_first():
    site = site_with(DAILY)
    site.alter(NOON, NOON + 40, url == "/", 1, status=500)
    site.extra(NOON, NOON + 40, (4, 5), ip=FLOODER, status=200)
    assert explained(site, metric="server_errors")["metric"].to_list() == ["server_errors"]
    assert [cause.split()[0] for cause in explained(site)["cause"]] == ["ip", "path"]


def test_a_gap_is_an_incident_whatever_lies_far_outside(write):
    log = write(hit(at="01/Jan/1970:00:00:00 +0000"), *(lines := steady())[:1000], *lines[1300:])
    start = START + timedelta(minutes=100)
    assert logkin.explain(log).rows() == [(start, start + timedelta(minutes=30), "requests", 0, 300, None, None)]
    assert "The log has a gap, where about 300" in run("explain", log, "--format", "table").stdout


def test_p95_is_that_of_count(write):
    def line(n):
        return (
            f"a.test {hit(url=f'/p{n % 5}', at=6 * n)} {2000 + n if n % 5 == 1 and 1000 <= n < 1300 else 50 + n % 20}"
        )

    log = write(*map(line, range(2400)))
    found = logkin.explain(log, log_format=TIMED).row(0, named=True)
    assert (found["metric"], found["cause"], found["expected"]) == ("p95_ms", "path = '/p1'", pytest.approx(69, abs=1))
    period = {"since": found["start"], "until": found["end"], "log_format": TIMED}
    assert found["observed"] == logkin.count(log, metrics="p95_ms", **period).item()


def test_the_real_attack_names_its_two_paths(data):
    first = logkin.explain(data / "apache-2025/apache_access.log").row(0, named=True)
    assert (first["start"], first["end"]) == tuple(datetime(2025, 1, 29, 12, minute, tzinfo=UTC) for minute in (5, 19))
    assert first["cause"] == "path IN ('/wp-admin/admin-ajax.php', '//xmlrpc.php')"


def botnet(**fields):
    return [line.replace(FLOODER, f"45.{n % 200}.{n // 200}.9") for n, line in enumerate(flood(**fields))]


@pytest.mark.parametrize("path", ["/it's", "/$(id)`id`!", "/a\\\\b%20_", "/数据", "/n\\x1B\\x00\u202e.+"])
@pytest.mark.many_cases
def test_the_printed_command_shows_the_requests(write, path):
    log = write(*steady(), *botnet(url=path), name="a log.log")
    text = run("explain", log, "--format", "table", "--exclude", "path=/post/1").stdout
    command = next(line for line in text.splitlines() if "logkin clean" in line)
    env = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    assert subprocess.check_output(["sh", "-c", command + " --no-header"], env=env).count(b"\n") == 1000


def test_between_explains_a_chosen_period(write):
    log = write(*steady(), *flood())
    rows = logkin.explain(log, between=["11:50", "12:20"]).select("observed", "expected", "cause").rows()
    assert rows == [(1300, 300, f"ip = '{FLOODER}'")]
    assert "nothing unusual" in run("explain", log, "--between", "10:10", "10:40", "--format", "table").stdout
    for period, message in {
        ("2026-03-02 12:20", "11:50"): "ends before",
        ("10:00", "13:59"): "too little",
        ("2020-01-01", "2020-01-02"): "outside",
    }.items():
        with pytest.raises(logkin.UsageError, match=message):
            logkin.explain(log, between=period)


def test_a_chosen_day_is_held_against_the_other_days():
    found = explained(site_with(DAILY[: 3 * bench.DAY]), between=["2026-03-03", "2026-03-03"]).row(0, named=True)
    assert (found["cause"], found["expected"]) == (None, pytest.approx(DAILY[: bench.DAY].sum(), rel=0.05))


def test_an_incident_may_fill_much_of_a_short_log():
    site = site_with(np.full(180, 30))
    site.alter(60, 120, everything, 1, status=bench.GONE)
    assert explained(site)["observed"].to_list() == [0]
    site = site_with(DAILY[: bench.DAY])
    site.extra(600, 960, (1.5, 1.6), ip=FLOODER)
    assert explained(site)["cause"].to_list() == [f"ip = '{FLOODER}'"]


def test_a_sample_stands_for_a_large_period(write, monkeypatch):
    monkeypatch.setattr(contrasts, "MOST_HITS", 1000)
    assert logkin.explain(write(*steady(), *flood())).row(0)[3:6] == (1100, 100, f"ip = '{FLOODER}'")


@pytest.mark.parametrize("lines", [[], [hit()], [hit()] * 500, [hit(), hit(at=86400 * 400)]], ids=len)
def test_too_little_has_no_incidents(write, lines):
    assert logkin.explain(write(*lines)).rows() == []


def test_a_reports_file_hides_what_a_cause_must_not_show(write, tmp_path):
    def causes(log, **options):
        logkin.report(log, output=tmp_path / "report.json", **options)
        return [one["cause"] for one in json.loads((tmp_path / "report.json").read_text())["incidents"]]

    log = write(*steady(), *flood())
    assert causes(log) == logkin.explain(log, anonymize=True)["cause"].to_list() == ["network = '203.0.113.0/24'"]
    assert causes(log, show_ips=True) == [f"ip = '{FLOODER}'"]
    assert causes(write(*steady(), *botnet(url="/to/ana@example.net"))) == ["path = '/to/{email}'"]
    assert "ana@" not in causes(write(*steady(), *botnet(agent=FIREFOX + " ana@example.net")))[0]


def test_the_terminal_report_has_incidents_errors_and_minutes(write):
    text = run("report", write(*steady(180), *flood(status=500))).stdout
    assert f"100% of the change is ip = '{FLOODER}'" in text
    assert next(line for line in text.splitlines() if "Mon 12:05" in line).split()[-4:] == ["550", "50", "500", "500"]
    assert "Traffic by minute" in run("report", write(*steady(30))).stdout
