"""The offline page answers the next question."""

import json

import openpyxl
import pytest

import logkin
from tests.conduct.clients import SITE, numbered, readers
from tests.incidents.test_explain import FLOODER, flood, steady
from tests.logs import hit, run
from tests.reports.pages import open_view, panel, rows
from tests.reports.test_week import week

ENCODED, DECODED = "/category/%E6%95%B0%E6%8D%AE%E6%8C%96%E6%8E%98/", "/category/数据挖掘/"


def test_a_broken_link_names_its_pages_and_only_404_and_410_are_broken(show, write):
    failing = [hit(url=f"/{status}", status=status, referrer=f"{SITE}/from") for status in (401, 403, 404, 410, 499)]
    outside = [hit(url="/404", status=404, referrer="https://a.test/links")] * 2
    forged = hit(url="/1/", status=410, referrer=f"{SITE}/1/")
    page = show(write(*readers(), *failing, *outside, forged))
    assert [row[:4] for row in rows(page, "broken_links")] == [
        (status, f"/{status}", "www.example.com/from", 1) for status in ("404", "410")
    ]
    assert [row[:3] for row in rows(page, "not_found")] == [("/404", "a.test", 2), ("/404", "www.example.com", 1)]


def test_a_link_is_told_by_its_host_and_its_pages_number_and_no_other_query_shows(show, write):
    pages = [
        f"{SITE}/?p=12&utm_source=x",
        "https://docs.example.com/",
        f"{SITE}/find?q=jane",
        f"{SITE}/?id=123456789012",
    ]
    log = write(*readers(), *(hit(url="/gone", status=404, referrer=one) for one in pages))
    assert [row[2] for row in rows(show(log), "broken_links")] == [
        "docs.example.com/",
        "www.example.com/?p=12",
        "www.example.com/?…",
        "www.example.com/find?…",
    ]
    assert "?" not in "".join(logkin.report(log, anonymize=True)["broken_links"]["referrer_page"])


@pytest.mark.slow
def test_the_spellings_of_a_path_are_one_row_that_opens_to_all_their_clients(show, write, tmp_path):
    spellings = ["/caf%C3%A9", "/caf%c3%a9", "/caf\\xc3\\xa9", "/%63af%C3%A9"]
    log = write(*(hit(f"192.0.{n}.1", url) for n, url in enumerate(spellings)), hit(url="/caf%25C3%25A9"))
    page = show(log)
    assert rows(page, "pages") == [("/café", 4, 4, 4), ("/caf%C3%A9", 1, 1, 1)]
    panel(page, "routes").locator(".opener").first.click()
    assert panel(page, "routes").locator(".opened").count() == 1 + 4
    assert "1. `/café`: 4 page views" in run("report", log, "--format", "markdown").stdout
    assert len(logkin.report(log)["pages"]) == 5


def test_the_broken_link_in_fens(show, data):
    links = [row[1:3] for row in rows(show(data / "fens"), "broken_links")]
    assert ("/hadoop-hbase-roadmap/", "blog.fens.me/hadoop-family-roadmap/") in links


def test_the_xmlrpc_flood_opens_to_its_senders_and_they_to_their_paths(show, data):
    log = data / "apache-2025/apache_access.log"
    page = show(log)
    senders = logkin.count(
        log, by="network", metrics="requests", where="method = 'POST' AND route = '/xmlrpc.php'", limit=5
    )
    paths = logkin.count(log, by="method,path", metrics="requests", where="network = '162.158.88.0/24'", limit=5)
    for name, text, expected in [("routes", "/xmlrpc.php", senders), ("clients", "162.158.88.0/24", paths)]:
        card = panel(page, name)
        card.locator("tbody tr", has_text=text).first.click()
        opened = [line.replace("proxy", "").split() for line in card.locator(".opened").all_inner_texts()[1:]]
        assert opened == [[*map(str, row)] for row in expected.rows()]
    assert "xmlrpc.php" in page.locator("#incidents li").first.inner_text()


def test_an_ai_crawlers_fetch_names_it(show, write):
    page = show(
        write(hit("20.171.207.1", "/a", agent="GPTBot/1.2"), *[hit("52.95.110.1", "/a", agent="ClaudeBot")] * 2)
    )
    assert [row[:3] for row in rows(page, "ai_crawlers")] == [("/a", "ClaudeBot", 2), ("/a", "GPTBot", 1)]


def test_an_incident_is_marked_where_it_happened(show, write):
    page = show(write(*steady(300), *flood()), show_ips=True)
    chart, mark = (page.locator(one).bounding_box() for one in (".plot", ".plot .incident"))
    assert abs(mark["x"] - chart["x"] - chart["width"] / 2) < 3  # 12:00, between 10:00 and 14:00
    assert f"ip = '{FLOODER}'" in page.locator(".plot .incident button").get_attribute("title")


def test_a_probe_that_got_through_comes_first(show, write, tmp_path):
    log = write(*(hit(url=url, status=404) for url in numbered("/{}/.env", 150) * 2), hit(url="/z/.git/config"))
    assert rows(show(log), "probes")[0][:3] == ("200", "/z/.git/config", 1)
    assert logkin.report(log)["probes"].row(0)[:3] == (200, "/z/.git/config", 1)


@pytest.mark.slow
def test_paths_are_shown_searched_and_exported_decoded(show, write, tmp_path):
    misleading = "/a%E2%80%AEgpj.exe%0A"
    log = write(hit(url=ENCODED), hit(url=ENCODED), hit(url=misleading), hit(url="/b\\xe2\\x80\\xae"))
    page = show(log)
    assert [row[0] for row in rows(page, "pages")] == [DECODED, misleading, "/b\ufffd"]
    panel(page, "pages").get_by_role("searchbox").fill("挖掘")
    assert [row[0] for row in rows(page, "pages")] == [DECODED]
    with page.expect_download() as download:
        panel(page, "pages").get_by_role("button", name="Export").click()
    assert DECODED in download.value.path().read_text("utf-8")
    for name in ("r.json", "r.xlsx"):
        logkin.report(log, output=tmp_path / name)
    first = json.loads((tmp_path / "r.json").read_bytes())["pages"][0]
    assert (first["path"], first["readable_path"]) == (ENCODED, DECODED)
    assert openpyxl.load_workbook(tmp_path / "r.xlsx")["pages"]["A2"].value == DECODED
    assert DECODED in run("report", log).stdout


def test_search_terms_are_listed_but_not_what_one_person_typed_into_the_site(show, write, tmp_path):
    engine = [
        hit(referrer=f"https://www.bing.com/search?q={terms}") for terms in ("oak+table", "ana%40a.test", "%D3%EBR")
    ]
    own = [hit("192.0.2.2", "/?s=lamp"), hit("192.0.2.3", "/?s=lamp"), hit(url="/?s=jane+roe")]
    log = write(*engine, *own)
    page = show(log, panel="search_terms")
    assert [row[0] for row in rows(page, "search_terms")] == ["oak table", "{email}"]
    assert [row[0] for row in rows(page, "site_search")] == ["lamp", "Other"]
    logkin.report(log, output=tmp_path / "r.json", panel="search_terms")
    assert "jane" not in (tmp_path / "r.json").read_text() + (tmp_path / "report.html").read_text("utf-8")
    assert "search_terms" not in logkin.report(log, anonymize=True)


def test_a_site_that_is_mostly_an_api_opens_with_its_routes(show, write):
    def first_panel(calls):
        page = show(write(*readers(), *(hit(url=url) for url in numbered("/api/v1/orders/{}", calls))))
        return page.locator("[data-panel]:visible").first.get_attribute("data-panel"), page.inner_text("#chart-title")[
            :8
        ]

    assert [first_panel(5), first_panel(500)] == [("sources", "Page vie"), ("routes", "Requests")]


def test_clients_that_are_logged_by_name_are_grouped_by_domain(show, write):
    names = ["a-203-0-113-7.dsl.example.net", "b.dsl.example.net", "ana.duckdns.org", "anas-laptop"]
    page = show(write(*(hit(name) for name in names)))
    assert [row[:2] for row in rows(page, "clients")] == [("example.net", 2), ("duckdns.org", 1), ("(none)", 1)]


def test_the_page_of_a_week_has_its_changes(show, write):
    page = show(write(*week(0, a=20), *week(1, a=25), hit(at=8 * 86400, status=404)), period="2026-W11")
    assert "↑ 25% from 20" in page.inner_text("#metric-visitors")
    assert "↑ from 0" in open_view(page, "operations").inner_text("#metric-errors")


def test_an_opened_row_marks_a_proxy_and_a_search_sees_only_what_is_shown(show, write):
    page = show(write(hit("162.158.1.1"), hit("203.0.113.9")))
    panel(page, "routes").locator(".opener").click()
    assert panel(page, "routes").locator(".opened .badge").all_inner_texts() == ["proxy"]
    panel(page, "clients").get_by_role("searchbox").fill("false")
    page.wait_for_selector("[data-panel=clients]:has-text('Nothing matches')")


def test_a_key_that_is_not_logged_says_so(show, write):
    page = show(write(hit(status=404).partition(' "-"')[0]))
    assert rows(page, "not_found")[0][:2] == ("/", "(not logged)")


@pytest.mark.slow
def test_a_lull_is_no_gap_and_an_outage_is_compared_and_named(show, write):
    def minutes(is_active):
        return write(*(hit(at=60 * one - 36000 + n) for one in range(4 * 1440) if is_active(one) for n in range(3)))

    lull = minutes(lambda one: one % 5 < 3 and not 5000 <= one < 5012)
    assert "no data" not in show(lull, fragment="from=2026-03-05").inner_text("#compared")
    outage = minutes(lambda one: not 5000 <= one < 5180)
    said = show(outage, fragment="from=2026-03-05").inner_text("#compared")
    assert "against 4 Mar 2026" in said and "no data for 3 hours" in said


def test_incidents_of_one_day_have_badges_apart(show, write):
    page = show(write(hit()))
    incidents = "[1, 2, 3].map((number) => ({ number, from: 0, to: 60, period: '', what: '', why: '' }))"
    page.evaluate(f"""() => {{
        const chart = new Chart(document.body.appendChild(element("div", {{ id: "other" }})), false);
        const points = [0, DAY].map((from) => ({{ from, to: from + DAY, value: 1 }}));
        chart.show(points, {{ bucket: "day", metric: "requests" }});
        chart.mark({incidents});
    }}""")
    lefts = sorted(one.bounding_box()["x"] for one in page.locator("#other .incident button").all())
    assert lefts[1] - lefts[0] >= 18 <= lefts[2] - lefts[1]
