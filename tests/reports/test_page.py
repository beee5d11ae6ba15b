"""The HTML report in a real browser."""

import csv

import pytest

import logkin
from logkin.reports import page as page_module
from logkin.reports.panels import PANELS
from tests.files.formulas import IN_CSV, hits_with_agents
from tests.incidents.test_explain import botnet, steady
from tests.logs import TIMED, hit, traffic
from tests.reports.conditions import WHERE
from tests.reports.pages import headline, open_view, panel, pick_days, rows


@pytest.mark.parametrize("host", [None, "shop.example.com"])
@pytest.mark.parametrize("days", [{}, {"since": "2026-03-03", "until": "2026-03-04"}])
@pytest.mark.slow
def test_a_chosen_range_and_host_show_the_figures_of_count(show, write, monkeypatch, host, days):
    monkeypatch.setattr(page_module, "LARGEST_PLAIN", 0 if host else 1 << 30)
    log, options = write(*traffic(6000, days=4)), {"log_format": TIMED, "tz": "+05:30"}
    page = show(log, **options)
    if days:
        pick_days(page, *days.values())
    if host:
        page.select_option("#host", host)
    page.reload()  # the choice lives in the fragment
    page.wait_for_selector("body[data-ready]")

    def count(where="", **more):
        return logkin.count(
            log, where=" AND ".join(filter(None, [where, host and f"host = '{host}'"])), **more, **days, **options
        )

    shown = {
        name: value
        for view in ("overview", "bots", "operations")
        for name, value in headline(open_view(page, view)).items()
    }
    assert shown.pop("views_per_visit") == shown["page_views"] / shown["visits"]
    assert shown.pop("bot_share") == shown["bot_requests"] / shown["requests"]
    assert ("ips" in shown) == ("p95_ms" in shown) == (not days)
    assert shown == count(metrics=list(shown)).row(0, named=True)
    for name in ("pages", "entry_pages", "sources", "browsers", "bandwidth", "referrers"):
        by, left_out = PANELS[name].by, ["conversions", *(["ips"] if days else [])]
        metrics = [one.replace("bounces", "bounce_rate") for one in PANELS[name].metrics if one not in left_out]
        listed = [row for row in rows(page, name) if row[0] != "Other"]
        expected = count(WHERE.get(name), by=by, metrics=metrics, sort=metrics[0]).rows()
        assert listed == expected[: len(listed)] and listed
        names = ", ".join(f"'{row[0]}'" for row in listed)
        others = " AND ".join(filter(None, [WHERE.get(name), f"{by[0]} NOT IN ({names})"]))
        rest = count(others, metrics=metrics).row(0)
        if rest[0]:
            title, *figures = rows(page, name)[len(listed)]
            assert (title, figures[0]) == ("Other", rest[0])
            assert all(one in (None, counted) for one, counted in zip(figures, rest, strict=True))
    heat = page.eval_on_selector_all(".heat td", "(all) => all.map((cell) => +cell.dataset.value)")
    by_hour = count(by="weekday,hour_of_day", metrics="requests")  # no weekday comes twice
    assert [value for value in heat if value > 0] == by_hour["requests"].to_list()


def test_logged_text_stays_text(show, write):
    attack = "</script><!--<img/src=x/onerror=alert(1)>"
    lines = [
        hit(url=f"/{attack}", referrer="javascript:alert(1)"),
        hit(url="javascript:alert(1)", agent=f"{attack}bot"),
    ]
    page = show(write(*lines, name="<img src=x>.log"), panel="user_agent,referrer")
    assert rows(page, "pages")[0][0] == f"/{attack}"
    assert f"{attack}bot" in [row[0] for row in rows(page, "by_user_agent")]
    assert page.locator("img, a, iframe").count() == 0
    assert "<img src=x>.log" in page.inner_text("footer")


def test_the_policy_blocks_the_network(browser, write, tmp_path):
    logkin.report(write(hit()), output=tmp_path / "r.html")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((tmp_path / "r.html").as_uri())
        script = """() => new Promise((done) => {
            document.addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
            fetch("data:,x").then(() => done("fetched"), () => {});
        })"""
        assert page.evaluate(script) == "connect-src"


def test_a_table_sorts_searches_and_exports_from_the_keyboard(show, write):
    page = show(write(hit(url="/b"), hit(url="/b"), hit(url="/a"), hit(url="=1+1", status=400)))
    card = panel(page, "pages")
    card.get_by_role("button", name="Path").press("Enter")
    assert [row[0] for row in rows(page, "pages")] == ["/a", "/b"]
    assert "not by a bot" in card.get_by_role("button", name="Page views").get_attribute("title")
    card.get_by_role("searchbox").fill("B")
    assert rows(page, "pages") == [("/b", 2, 1, 1)]
    with page.expect_download() as download:
        panel(page, "probes").get_by_role("button", name="Export").press("Enter")
    with open(download.value.path(), encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1][:3] == ["400", "'=1+1", "1"]
    for bucket in ("Day", "Week", "Month", "Hour"):
        page.get_by_role("button", name=bucket, exact=True).click()
        page.wait_for_selector(f"#chart-title:has-text('by {bucket.lower()}')")


def test_incidents_are_listed_and_their_causes_stay_text(show, write):
    page = show(write(*steady(), *botnet(url="/<img/src=x/onerror=alert(1)>")))
    page.get_by_text("Show 1 incident").click()
    assert page.locator(".incidents code").all_inner_texts() == ["path = '/<img/src=x/onerror=alert(1)>'"]


def test_an_export_keeps_formulas_inert_as_the_command_does(show, write):
    page = show(write(*hits_with_agents(IN_CSV)), panel="user_agent")
    with page.expect_download() as download:
        panel(page, "by_user_agent").get_by_role("button", name="Export").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        assert sorted(row["user_agent"] for row in csv.DictReader(file)) == sorted(IN_CSV.values())


def test_the_xmlrpc_flood_heads_the_operators_panels_and_fits_a_phone(show, data):
    page = show(data / "apache-2025/apache_access.log")
    assert rows(page, "routes")[0][:3] == ("POST", "/xmlrpc.php", 1513)
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_an_empty_log_says_so(show, write):
    assert "no requests" in show(write(b"")).inner_text("main")


def test_a_peak_is_not_split_between_hosts(show, write):
    page = show(write(f"a.test {hit()}", f"b.test {hit()}", f"b.test {hit()}"))
    assert rows(page, "clients") == [("192.0.2.0/24", 3, 0, 3)]
    page.select_option("#host", "b.test")
    page.wait_for_selector("#metric-requests [data-value='2']")
    assert rows(page, "clients") == [("192.0.2.0/24", 2, 0, 2)]


@pytest.mark.slow
def test_a_figure_that_is_not_logged_says_so_and_is_never_zero(show, write):
    tls = '[01/Mar/2026:10:00:00 +0000] 192.0.2.8 TLSv1.3 TLS_AES_128_GCM_SHA256 "GET /tls HTTP/1.1" 5'

    def shown(page):
        views = {"page_views": "overview", "errors": "operations"}
        return [open_view(page, view).inner_text(f".overview [data-metric={name}]") for name, view in views.items()]

    assert shown(show(write(tls), "metric=errors")) == ["1", "not logged"]
    assert shown(show(write(tls), "from=2026-03-05&to=2026-03-06")) == ["no data", "not logged"]
    mixed = [write(tls), write(hit(status=404))]
    assert shown(show(mixed, "metric=errors&by=day")) == ["1", "1"]
    assert shown(show(mixed, "to=2026-03-01")) == ["1", "not logged"]
