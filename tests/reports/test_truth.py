"""The offline page never misleads."""

import re
from datetime import datetime
from random import Random

import pytest

import logkin
from logkin.reports import detail
from tests.logs import START, TIMED, hit, run
from tests.reports.pages import choose_preset, headline, panel, rows
from tests.reports.test_week import week

DAY, MIDNIGHT = 86400, -10 * 3600  # `hit` counts from 10:00 on Monday 2 March


def hourly(days, *, per_hour=lambda day: 3, start=0, without=()):
    """Each request is a visitor of its own."""
    return [
        hit(f"192.{day}.{hour}.{n + 1}", at=MIDNIGHT + day * DAY + hour * 3600 + n * 60)
        for day in range(days)
        for hour in range(24)
        for n in range(per_hour(day))
        if day not in without and day * 24 + hour >= start
    ]


def read_chart(page):
    """By keyboard."""
    chart, points = page.locator("#chart"), []
    chart.press("Home")
    for _ in range(int(chart.get_attribute("aria-valuemax")) + 1):
        points.append(chart.get_attribute("aria-valuetext"))
        chart.press("ArrowRight")
    return points


def go(page, fragment):
    page.evaluate(
        "(fragment) => new Promise((done) => { onhashchange = () => setTimeout(done); location.hash = fragment; })",
        fragment,
    )


@pytest.fixture
def churning(write):
    """Each day has 15 pages of its own with two views. In the last week, /steady has one a day, and so leads it."""
    lines = [("a.test", f"/{day}/{n % 15}", day) for day in range(40) for n in range(30)]
    lines += [("a.test", f"/old/{n % 120}", n % 30) for n in range(120 * 9)]
    lines += [("a.test", "/steady", day) for day in range(33, 40)]
    lines += [("b.test", f"/b/{int(Random(n).paretovariate(0.4)) % 500}", n % 40) for n in range(1200)]
    return write(
        *(
            f"{host} {hit(f'192.0.{n % 250}.{n // 250 + 1}', url, day * DAY + n)} {n % 997}"
            for n, (host, url, day) in enumerate(lines)
        )
    )


@pytest.mark.parametrize("host", [None, "a.test", "b.test"])
@pytest.mark.slow
def test_the_top_ten_of_every_preset_and_host_is_exact(show, churning, host):
    page = show(churning, f"host={host}", log_format=TIMED)
    for preset, since in {
        "Whole period": None,
        "Last day": "2026-04-10",
        "Last 7 days": "2026-04-04",
        "Last 30 days": "2026-03-12",
    }.items():
        choose_preset(page, preset)
        where = "is_page_view" + (f" AND host = '{host}'" if host else "")
        counted = logkin.count(
            churning, by="path", metrics="page_views,visitors,ips", where=where, since=since, limit=10, log_format=TIMED
        )
        assert rows(page, "pages", opens=False)[: len(counted)] == counted.rows(), preset
    if host == "a.test":
        choose_preset(page, "Last 7 days")
        assert rows(page, "pages")[0][:2] == ("/steady", 7)


@pytest.mark.slow
def test_any_other_range_shows_exact_rows_and_says_how_far_their_ranking_is_certain(show, churning):
    page, random, shown = show(churning, log_format=TIMED), Random(1), []
    for _ in range(12):
        first, last = sorted(random.sample(range(2, 32), 2))
        host = random.choice(["", "a.test", "b.test"])
        go(page, f"from=2026-03-{first:02}&to=2026-03-{last:02}&host={host}")
        period = {"since": f"2026-03-{first:02}", "until": f"2026-03-{last:02}", "log_format": TIMED}
        where = "is_page_view" + (f" AND host = '{host}'" if host else "")
        counted = logkin.count(churning, by="path", metrics="page_views,visitors", where=where, **period)
        *listed, other = rows(page, "pages")
        unsure = panel(page, "pages").locator(".unsure").count()
        assert listed[: len(listed) - unsure] == counted.rows()[: len(listed) - unsure]
        assert len(listed) >= 10 and set(listed) <= set(counted.rows())
        assert other[:2] == ("Other", counted["page_views"].sum() - sum(row[1] for row in listed))
        assert ("could rank among these" in page.text_content("[data-panel=pages] .caveat")) == (unsure > 0)
        shown.append(unsure)
    assert min(shown) < 5 < max(shown)
    panel(page, "pages").get_by_role("searchbox").fill("/old")
    assert "only the top rows" in page.inner_text("[data-panel=pages] .caveat")


def test_slowest_routes_keeps_its_durations_in_a_range(show, write, monkeypatch):
    lines = [f"a.test {hit(url=f'/r{n % 4}', at=n % 5 * DAY + n)} {n * (n % 4 + 1)}" for n in range(400)]
    log, period = write(*lines), {"since": "2026-03-03", "until": "2026-03-04"}
    metrics = {"by": "route", "metrics": "p95_ms,p50_ms,p99_ms,requests", "sort": "p95_ms", "log_format": TIMED}
    page = show(log, "from=2026-03-03&to=2026-03-04", log_format=TIMED)
    assert rows(page, "slow_routes") == logkin.count(log, **metrics, **period).rows()
    monkeypatch.setattr(detail, "MOST_BARS", 10)
    page = show(log, "from=2026-03-03&to=2026-03-04", log_format=TIMED)
    assert [row[:4] for row in rows(page, "slow_routes")] == [row[:4] for row in logkin.count(log, **metrics).rows()]
    assert "whole period" in page.inner_text("[data-panel=slow_routes] .caveat")


def test_an_unfinished_day_is_compared_with_the_same_hours(show, write):
    lines = hourly(15, per_hour=lambda day: 10 if day < 8 else 11)
    page = show(write(*lines[: -20 * 11]))  # it ends at 03:10
    assert page.locator("#headline small").count() == 0
    choose_preset(page, "Last 7 days")
    hours = 6 * 24 + 4
    for metric in ("visitors", "visits", "page_views"):
        assert page.inner_text(f"#metric-{metric}").split("\n")[1:] == [f"{11 * hours:,}", f"↑ 10% from {10 * hours:,}"]
    assert page.inner_text("#compared") == "10 Mar 2026 – 16 Mar 2026 03:10, against 3 Mar 2026 – 9 Mar 2026 03:10"
    assert page.get_attribute("[data-panel=pages] td[data-metric=before]", "data-value") == str(10 * hours)


def test_nothing_is_compared_with_time_that_the_log_lacks(show, write):
    page = show(write(*hourly(12, start=9, without=[5, 6])))
    for day, is_compared in {3: False, 4: True, 7: False, 9: False, 11: True}.items():
        go(page, f"from=2026-03-{day:02}&to=2026-03-{day:02}")
        assert page.locator("#metric-visitors small").count() == is_compared, day


def test_a_gap_and_the_days_outside_are_no_data_and_a_quiet_day_is_zero(show, write):
    page = show(write(*hourly(10, without=[4, 5])), "from=2026-03-01&to=2026-03-12&metric=requests")
    assert [point.rpartition(": ")[2] for point in read_chart(page)] == [
        "no data",
        *["72"] * 4,
        "no data",
        "no data",
        *["72"] * 4,
        "no data",
    ]
    assert page.locator(".heat td.blank").count() == 48
    assert "covers only 2 – 11 Mar 2026" in page.inner_text("#range-note")
    sparse = show(write(hit(), hit(at=DAY), hit(at=3 * DAY), hit(at=7 * DAY)), "metric=requests")
    assert [point.rpartition(": ")[2] for point in read_chart(sparse)] == ["1", "1", "0", "1", "0", "0", "0", "1"]


def test_the_terminal_tells_a_gap_from_a_quiet_day_too(write):
    def days(*lines):
        return [line for line in run("report", write(*lines)).stdout.splitlines() if line[7:16] == "Mar 2026 "]

    with_gap = days(*hourly(10, without=[4, 5]))
    assert [line.endswith("no data") for line in with_gap] == [day in (4, 5) for day in range(10)]
    assert days(hit(), hit(at=DAY), hit(at=3 * DAY))[2].split()[4:] == ["0"] * 5


def test_part_weeks_and_months_are_marked(show, write):
    page = show(write(*hourly(17, per_hour=lambda day: 1, start=48)), "by=week&metric=requests")
    assert read_chart(page) == [
        "Week of 2 Mar 2026 (part of the week): 120",
        "Week of 9 Mar 2026: 168",
        "Week of 16 Mar 2026 (part of the week): 72",
    ]
    page.click("#by-month")
    assert read_chart(page) == ["March 2026 (part of the month): 360"]


def test_the_heat_map_shows_averages_with_a_legend(show, write):
    page = show(write(*hourly(29)), "show=operations")  # five Mondays
    assert set(page.eval_on_selector_all(".heat td", "(all) => all.map((cell) => cell.dataset.value)")) == {"3"}
    assert "3 requests an hour" in page.inner_text(".legend")


@pytest.mark.parametrize("stray", ["01/Jan/1970:00:00:01", "05/May/2017:12:00:00", "31/Dec/2099:23:00:00"])
@pytest.mark.parametrize("per_hour", [0, 3])
@pytest.mark.many_cases
def test_a_stray_line_does_not_flatten_the_chart(show, write, stray, per_hour):
    lines = hourly(8, per_hour=lambda day: per_hour) or [hit(at=day * DAY) for day in range(8)]
    log = write(*lines, hit(at=f"{stray} +0000"))
    page = show(log)
    assert (len(read_chart(page)), headline(page)["requests"]) == (8, len(lines))
    assert "1 request with a stray date" in page.inner_text("#notices")
    page.get_by_text("Show everything").click()
    assert headline(page)["requests"] == len(lines) + 1
    assert "Traffic by day" in (text := run("report", log).stdout) and "Not drawn: 1 request" in text


def test_what_a_log_without_agents_and_referrers_cannot_show_is_left_out_with_the_reason(show, write):
    page = show(write('192.0.2.1 - - [02/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 5'))
    assert page.locator("nav [data-section=bots]").is_hidden()
    assert page.locator("[data-panel=channels], [data-panel=browsers], [data-panel=bots]").count() == 0
    assert ["no referrers" in page.inner_text("#notices"), "no user agents" in page.inner_text("#notices")] == [
        True,
        True,
    ]


@pytest.mark.parametrize(("day", "hours"), [("2026-10-25", 24), ("2026-03-29", 23)])
@pytest.mark.many_cases
def test_a_change_of_the_clocks_is_neither_a_peak_nor_a_dip(show, write, day, hours):
    start = int((datetime.fromisoformat(f"{day}T00:00Z") - START).total_seconds()) - DAY
    log = write(*(hit(at=start + 1200 * n) for n in range(3 * 72)))
    page = show(log, f"from={day}&to={day}&metric=requests", tz="Europe/Berlin")
    points = [point.partition(";")[0] for point in read_chart(page)]
    assert len(points) == hours
    assert [point for point in points if not point.endswith(": 3")] == (
        ["Sun 25 Oct, 02:00 (both times, as the clocks went back): 6"] if hours == 24 else []
    )
    assert len(set(re.findall(r",([\d.]+)", page.get_attribute(".line:not(.part, .earlier)", "d")))) == 1
    assert set(page.eval_on_selector_all(".heat td[data-value]", "(all) => all.map((one) => one.dataset.value)")) == {
        "3"
    }


def test_busiest_clients_has_rows_in_a_range_in_which_none_stands_out(show, write):
    random = Random(1)
    lines = [hit(f"192.{n % 4}.{random.randrange(250)}.1", at=day * DAY + n) for day in range(28) for n in range(300)]
    page = show(log := write(*lines), "from=2026-03-05&to=2026-03-18")
    counted = dict(logkin.count(log, by="network", metrics="requests", since="2026-03-05", until="2026-03-18").rows())
    *listed, _ = rows(page, "clients")
    assert len(listed) == 10 and all(counted[row[0]] == row[1] for row in listed)


def changes(page, name):
    cells = panel(page, name).locator("td[data-metric=before]").all_inner_texts()
    return dict(zip((row[0] for row in rows(page, name)), cells, strict=True))


@pytest.mark.parametrize("chosen", [{"period": "2026-W11"}, {"fragment": "from=2026-03-09&to=2026-03-15"}])
@pytest.mark.many_cases
def test_rows_and_the_chart_show_the_period_before(show, write, chosen):
    page = show(write(*week(0, a=20, b=10, gone=4), *week(1, a=25, b=5, new=3)), **chosen)
    assert changes(page, "pages") == {"/a": "↑ 25%", "/b": "↓ 50%", "/new": "↑ from 0"}
    assert changes(page, "sources") == {"Google": "↓ 3%"}
    assert changes(page, "movers") == {"/a": "↑ 5", "/new": "↑ 3", "/b": "↓ 5", "/gone": "↓ 4"}
    points = [
        re.fullmatch(r"\w+, (\d+) Mar 2026.*: (\d+); \w+, (\d+) Mar 2026: (\d+)", one) for one in read_chart(page)
    ]
    assert [(int(one[1]), int(one[3])) for one in points] == [(day + 7, day) for day in range(2, 9)]
    assert [sum(int(one[place]) for one in points) for place in (2, 4)] == [33, 34]
    assert page.get_attribute(".line.earlier", "d")


def test_an_unfinished_week_is_compared_with_the_same_weekdays(show, write):
    lines = [line for line in (*week(0, a=20), *week(1, a=25)) if not re.search(r"\[1[2-5]/Mar", line)]
    said = show(write(*lines), "from=2026-03-09&to=2026-03-15").inner_text("#compared")
    assert re.findall(r"\d+", said) == ["9", "11", "2026", "2", "4", "2026"]


def test_the_quiet_hours_of_a_small_site_are_no_gaps(show, write):
    random = Random(1)
    starts = sorted(random.randrange(200 * DAY) for _ in range(200 * 55))
    page = show(write(*(hit(at=at + 60 * n) for at in starts for n in range(random.randint(1, 8)))))
    assert page.evaluate("loadData().then((data) => data.coverage.gaps)") == []


def test_a_goal_shows_its_change_and_a_chosen_host_is_the_heading(show, write):
    lines = [f"{host} {line} 5" for host in ("a.test", "b.test") for line in (*week(0, a=20), *week(1, a=25))]
    page = show(write(*lines), "host=b.test", period="2026-W11", goal="read=/a", log_format=TIMED)
    assert (changes(page, "goals"), page.inner_text("h1")) == ({"read": "↑ 25%"}, "b.test")
