"""The live page in Chromium, and behind real nginx with real logrotate."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest

from tests.conduct.clients import CHROME, readers, scanner
from tests.incidents.test_explain import FLOODER, flood, steady
from tests.live.server.serving import TOKEN, nginx, served
from tests.logs import FIREFOX, ROOT, TIMED, free_port, hit, program, run, traffic
from tests.metrics.test_goals import GOALS, shop
from tests.reports.pages import PHONES, headline, open_view, panel, ready, rows, wait_until
from tests.reports.test_access import faults_in_every_view, faults_of, varied_site
from tests.reports.test_truth import changes
from tests.reports.test_week import week


@pytest.fixture
def show(browser):
    """Serves logs, and opens the page. An error in its script fails the test."""
    errors = []
    with ExitStack() as stack:

        def show(*arguments, fragment="", **device):
            server = stack.enter_context(served(*arguments))
            page = stack.enter_context(browser.new_context(**device)).new_page()
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
            page.goto(f"{server.url}#{fragment}")
            page.wait_for_selector("body[data-ready]")
            page.server = server
            return page

        yield show
    assert errors == []


def append(log, *lines):
    with log.open("a") as file:
        print(*lines, sep="\n", file=file)


def assert_command_gives_the_headline(page, words):
    wait_until(page, lambda: words in page.inner_text("#command"))
    counted = json.loads(run(*shlex.split(page.inner_text("#command"))[1:], "--format", "jsonl").stdout)
    assert counted.items() <= ({"p95_ms": None, "p99_ms": None} | headline(ready(page))).items()  # if not logged
    return counted


def row(page, name, text):
    return panel(page, name).locator("tbody tr", has_text=text).first


@pytest.mark.slow
def test_clicks_stack_as_chips_and_live_in_the_url(show, write):
    page = show(write(*traffic(3000)), "--log-format", TIMED)
    assert TOKEN not in page.url
    assert page.evaluate("document.cookie") == ""
    everything = headline(open_view(page, "operations"))
    row(page, "sources", "Google").click()
    assert_command_gives_the_headline(page, "entry_source = 'Google'")
    row(page, "statuses", "404").get_by_role("button", name="Exclude").press("Enter")
    narrow = assert_command_gives_the_headline(page, "NOT COALESCE(status = 404")
    assert 0 < narrow["requests"] < everything["requests"]
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert [" ".join(text.split()) for text in page.locator(".chip").all_inner_texts()] == [
        "Source is Google",
        "Status is not 404",
    ]
    assert narrow.items() <= headline(page).items()
    page.get_by_role("button", name="Remove the filter on Google").click()
    assert_command_gives_the_headline(page, "--where 'NOT")
    page.get_by_role("button", name="Clear").click()
    wait_until(page, lambda: headline(page) == everything)
    page.go_back()
    wait_until(page, lambda: page.locator(".chip").count() == 1)


def test_a_filter_can_be_typed(show, write):
    page = show(write(hit(), hit(status=500), hit(status=503)))
    page.click("#add-filter")
    page.get_by_label("Column").select_option("status_class")
    page.get_by_label("Value").press_sequentially("5xx\n")
    assert assert_command_gives_the_headline(page, "status_class = '5xx'")["requests"] == 2


@pytest.mark.slow
def test_the_first_row_of_every_panel_is_a_filter(show, write):
    special = [
        hit("192.0.9.9", "/?s=oak&utm_campaign=x"),
        hit(referrer="https://www.bing.com/?q=pine"),
        hit(agent="GPTBot/1.2"),
        *scanner(),
    ]
    page = show(
        write(*traffic(1000), *(f"www.example.com {line} 5" for line in special)),
        "--log-format",
        TIMED,
        "--panel",
        "minute",
    )
    names = [name for view in ("overview", "bots", "operations") for name in filled_panels(open_view(page, view))]
    assert len(names) == 27
    for name in names:
        first = rows(page, name, opens=False)[0]
        panel(page, name).locator("tbody td.number").first.click()
        wait_until(page, lambda: "--where" in page.inner_text("#command"))
        assert rows(ready(page), name, opens=False)[0] == first, name
        if name == "not_found":
            assert (headline(page)["requests"], page.inner_text("#chart-title")[:8]) == (first[2], "Requests")
        page.go_back()
        wait_until(page, lambda: "--where" not in page.inner_text("#command"))


def filled_panels(page):
    return page.eval_on_selector_all("section:not([hidden]) [data-tab]", "(all) => all.map((tab) => tab.dataset.tab)")


@pytest.mark.slow
def test_zooming_to_minutes_and_asking_why(show, write):
    page = show(write(*steady(600), *flood()))
    assert FLOODER in open_view(page, "operations").inner_text("#incidents")
    assert page.locator(".plot .incident").count() == 1
    box = page.locator(".plot").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 2 / 9, box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 3 / 9, box["y"] + 80, steps=4)
    page.mouse.up()
    assert (
        assert_command_gives_the_headline(page, "--since 2026-03-02T12:00 --until 2026-03-02T14:00")["requests"] == 2200
    )
    assert "by minute" in page.inner_text("#chart-title")
    assert page.url.endswith("&from=2026-03-02T12%3A00&to=2026-03-02T14%3A00")
    page.go_back()
    page.locator(".heat td[aria-label^='Mon 12:00']").click()
    assert assert_command_gives_the_headline(page, "--until 2026-03-02T13:00")["requests"] == 1600
    page.get_by_role("button", name="Why?").click()
    page.locator("#explanation").get_by_text("Show these requests").click()
    assert assert_command_gives_the_headline(page, f"ip = '{FLOODER}'")["requests"] == 1000


@pytest.mark.slow
def test_a_search_finds_a_rare_value_and_a_row_opens_to_its_clients(show, write):
    page = show(write(*(hit(f"192.0.{n % 200}.1", f"/post/{n % 200}") for n in range(600)), hit("192.0.2.77", "/rare")))
    panel(page, "routes").get_by_role("searchbox").press_sequentially("rar")
    wait_until(page, lambda: [one[1] for one in rows(page, "routes")] == ["/rare"])
    page.get_by_role("button", name="Top clients of /rare").first.click()
    panel(page, "routes").locator(".opened", has_text="192.0.2.77").click()
    assert assert_command_gives_the_headline(page, "ip = '192.0.2.77'")["requests"] == 1


def test_requests_open_a_timeline_with_its_verdict_and_stay_text(show, write):
    attack = "/<img/src=x/onerror=alert(1)>"
    page = show(
        write(*readers(), *scanner(at=5000), hit("198.51.100.1", attack, 6000, agent=CHROME)), fragment="show=requests"
    )
    assert attack in page.locator("#request-list tbody tr").first.inner_text()
    assert page.locator("img").count() == 0
    page.locator("#request-list").get_by_text("203.0.113.9").first.click()
    page.wait_for_selector("#timeline-note:has-text('7 requests, oldest first. Judged as a bot (scanner).')")
    page.keyboard.press("Escape")
    page.locator("#request-list tbody tr", has_text="198.51.100.2").get_by_text("visit").first.click()
    page.wait_for_selector("#timeline-note:has-text('6 requests, oldest first. Judged as a person.')")


@pytest.mark.slow
def test_new_lines_disturb_neither_scrolling_nor_typing_nor_a_selection(show, write):
    log = write(*(hit(f"192.0.2.{n % 50 + 1}", f"/post-{n % 60}", n) for n in range(300)))
    page = show(log)
    routes = panel(page, "routes")
    routes.get_by_text("Show more").click()
    wait_until(page, lambda: len(rows(page, "routes", opens=False)) == 60)
    search = panel(page, "clients").get_by_role("searchbox")
    search.press_sequentially("19")
    place = page.evaluate("scrollY")
    append(log, hit(url="/post-1", at=400))
    wait_until(page, lambda: headline(page)["requests"] == 301)
    page.keyboard.type("2.")
    assert (search.input_value(), page.evaluate("scrollY")) == ("192.", place)

    panel(page, "statuses").locator("tbody bdi").first.evaluate("(node) => getSelection().selectAllChildren(node)")
    selected = page.evaluate("getSelection().toString()")
    append(log, *(hit(f"192.0.3.{n + 1}", "/new", 500) for n in range(30)))
    wait_until(page, lambda: rows(page, "routes", opens=False)[0][1] == "/new")
    assert page.evaluate("getSelection().toString()") == selected != ""


def test_the_page_says_when_it_is_stale_or_has_lost_the_server(show, write):
    page = show(write(hit()))
    assert "No request since 2 Mar 2026 10:00" in page.inner_text("#state")
    page.server.process.kill()
    page.wait_for_selector("#state:has-text('Lost the server')")


@pytest.mark.parametrize(("rotation", "keeps_prefix"), [("create", False), ("copytruncate", True)])
@pytest.mark.slow
def test_behind_nginx_it_follows_nginx_through_logrotate(browser, tmp_path, rotation, keeps_prefix):
    port, log = free_port(), tmp_path / "logs/access.log"
    log.parent.mkdir()
    log.touch()
    reopen = f"postrotate\nkill -USR1 $(cat {tmp_path}/pid)\nendscript\ndelaycompress" if rotation == "create" else ""
    (tmp_path / "rotate.conf").write_text(f"{log} {{\nrotate 9\ncompress\n{rotation}\n{reopen}\n}}\n")
    rotate = [program("logrotate"), "-f", "-s", tmp_path / "state", tmp_path / "rotate.conf"]
    [location] = re.findall(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/live.md").read_text("utf-8"))

    with served(log.parent) as server, browser.new_context() as context:
        location = location.replace("7878/", f"{server.port}{'' if keeps_prefix else '/'}")
        with nginx(tmp_path, port, f"access_log {log}; location / {{ return 200; }}\n{location}"):
            page = context.new_page()
            page.goto(f"http://127.0.0.1:{port}/logs/?token={TOKEN}")
            page.wait_for_selector("#state:has-text('Waiting')")
            assert page.url == f"http://127.0.0.1:{port}/logs/"
            assert [cookie["path"] for cookie in context.cookies()] == ["/logs"]
            for turn in range(1, 5):
                for number in range(25):
                    client = HTTPConnection("127.0.0.1", port, timeout=5)
                    client.request("GET", f"/{turn}/{number}")
                    client.getresponse().read()
                    client.close()
                wait_until(page, lambda turn=turn: f"/{turn}/24" in log.read_text())
                subprocess.run(rotate, check=True)
            page.get_by_role("button", name="100 requests in the last 30 minutes").click()
            page.wait_for_selector("#chart[aria-valuemax='29']")
            assert (headline(page)["requests"], page.inner_text("#state")) == (100, "Live")
            assert page.get_attribute("#chart", "aria-valuetext").endswith("no data")  # before the log began
    assert (log.parent / "access.log.4.gz").exists()


def type_filter(page, column, value):
    page.click("#add-filter")
    page.get_by_label("Column").select_option(column)
    page.get_by_label("Value").press_sequentially(f"{value}\n")


@pytest.mark.slow
def test_typed_filters_mean_what_the_page_shows_and_add_up(show, write):
    lines = [hit(url=url, status=status) for url in ("/caf%C3%A9", "/caf%c3%a9", "/") for status in (200, 404, 500)]
    page = show(write(*lines))
    for column, value, requests in [("path", "/café", 6), ("method", "get", 6), ("status", 404, 2), ("status", 500, 4)]:
        type_filter(page, column, value)
        words = {"get": "GET", "/café": "path IN ('/caf%C3%A9', '/caf%c3%a9')"}.get(value, str(value))
        assert assert_command_gives_the_headline(page, words)["requests"] == requests
    page.locator(".chip", has_text="404").get_by_title("Exclude it instead").click()
    page.locator(".chip", has_text="500").get_by_title("Exclude it instead").click()
    page.locator(".chip", has_text="404").get_by_title("Keep it instead").click()
    wait_until(page, lambda: "is.status=404" in page.url and "not.status=500" in page.url)
    page.click("#add-filter")
    page.get_by_label("Column").select_option("device")
    page.get_by_label("Value").focus()
    assert page.locator("#filter-values option[value=mobile]").count() == 1
    page.keyboard.press("Escape")
    assert page.locator("#filter-form").is_hidden()


def test_old_figures_never_stand_under_a_new_filter(show, write):
    page = show(write(hit(), hit(status=404)))
    open_view(page, "operations").route("**/api/view?*", lambda route: route.abort())
    with page.expect_event("requestfailed"):
        row(page, "statuses", "404").click()
    page.unroute("**/api/view?*")
    wait_until(page, lambda: headline(page)["requests"] == 1, seconds=10)
    type_filter(page, "bytes", "many")
    page.wait_for_selector("#refusal:has-text('no such value')")
    assert page.locator("#headline").is_hidden()
    page.go_back()
    page.wait_for_selector("#headline")


def test_requests_stand_still_under_the_pointer(show, write):
    page = show(log := write(hit(url="/old")), fragment="show=requests")
    page.locator("#request-list tbody tr").hover()
    append(log, hit(url="/new", at=5))
    page.wait_for_selector("#request-pause:has-text('pointer')")
    assert "/new" not in page.inner_text("#request-list")
    page.mouse.move(0, 0)
    page.wait_for_selector("#request-list:has-text('/new')", timeout=10_000)


@pytest.mark.parametrize(("name", "visitors"), [("search_terms", 1), ("site_search", 3)])
@pytest.mark.slow
def test_a_search_terms_figure_survives_its_click(show, write, name, visitors):
    own = [hit(f"192.0.2.{n}", "/?s=oak") for n in (2, 3, 4)]
    page = show(write(hit(referrer="https://www.bing.com/?q=oak"), *own))
    row(page, name, "oak").click()
    assert assert_command_gives_the_headline(page, "oak")["visitors"] == visitors


def test_the_command_works_for_many_files_and_the_cookie_lasts(show, write):
    page = show(*(write(hit(url=f"/{n}", at=n), name=f"many/access.log.{n}") for n in range(1, 8)))
    assert assert_command_gives_the_headline(page, "access.log.*")["requests"] == 7
    assert page.context.cookies()[0]["expires"] > 0


@pytest.mark.slow
def test_a_click_on_a_goal_keeps_its_visits(show, write):
    log = write(*shop())
    page = show(log, *(word for goal in GOALS for word in ("--goal", goal)))
    assert rows(page, "goals") == [("signup", 2, 0.5), ("order", 1, 0.25), ("never", 0, 0)]
    row(page, "goals", "order").click()
    counted = assert_command_gives_the_headline(page, "visit_goals")
    assert (counted["visits"], counted["page_views"], counted["requests"]) == (1, 3, 4)
    assert rows(page, "goals")[:2] == [("order", 1, 1), ("signup", 1, 1)]
    append(log, hit("192.0.2.3", "/thanks/9", 90))
    wait_until(page, lambda: headline(page)["conversions"] == 2)


@pytest.mark.slow
def test_rows_and_the_chart_show_the_period_before(show, write):
    page = show(
        write(*week(0, a=20, b=10, gone=4), *week(1, a=25, b=5, new=3)), fragment="from=2026-03-09&to=2026-03-15"
    )
    assert changes(page, "pages") == {"/a": "↑ 25%", "/b": "↓ 50%", "/new": "↑ from 0"}
    assert changes(page, "movers") == {"/a": "↑ 5", "/new": "↑ 3", "/b": "↓ 5", "/gone": "↓ 4"}
    assert "; Mon, 2 Mar 2026: " in page.get_attribute("#chart", "aria-valuetext")
    row(page, "movers", "/gone").click()
    assert "↓ 100% from 4" in ready(page).inner_text("#metric-visitors")


@pytest.mark.slow
def test_the_command_for_a_visit_holds_after_lines_have_arrived(show, write):
    logs = [write(hit(url=f"/{name}", agent=CHROME if name == "a" else FIREFOX), name=f"{name}.log") for name in "ab"]
    page = show(*logs, fragment="show=requests")
    append(logs[0], hit("192.0.2.7", "/new", 50), hit("192.0.2.7", "/next", 55), hit("192.0.2.7", "/later", 5000))
    page.locator("#request-list tr", has_text="/next").get_by_text("visit").click()
    page.get_by_role("button", name="Filter by it").click()
    assert assert_command_gives_the_headline(page, "192.0.2.7")["requests"] == 2


@pytest.mark.parametrize("phone", PHONES)
@pytest.mark.slow
def test_a_tap_on_a_short_row_keeps_it_and_the_filters_stay_in_sight(show, write, phone):
    page = show(write(hit(), hit(), hit(url="/a")), viewport=PHONES[phone], has_touch=True, is_mobile=True)
    panel(page, "pages").locator("td.key").first.tap(position={"x": 24, "y": 15})
    assert assert_command_gives_the_headline(page, "\"path = '/'")["requests"] == 2
    page.locator("#command").scroll_into_view_if_needed()
    assert all(0 <= page.locator(one).bounding_box()["y"] < 100 for one in (".chip", "#state", "#pick-period"))
    page.get_by_role("button", name="Exclude /", exact=True).first.tap()
    assert assert_command_gives_the_headline(page, "NOT")["requests"] == 1


@pytest.mark.slow
def test_the_keyboard_filters_by_a_row_and_the_page_shows_that_it_is_loading(show, write):
    page, waiting = show(write(hit(), hit(), hit(url="/a"))), []
    page.route("**/api/view?*", lambda route: waiting.append(route))
    page.focus("[data-tab=pages]")
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    wait_until(page, lambda: waiting)
    assert page.locator("#loading").is_visible()
    waiting[0].continue_()
    assert assert_command_gives_the_headline(page, "path = '/a'")["requests"] == 1
    assert page.locator("#loading").is_hidden()


@pytest.mark.slow
def test_a_long_timeline_keeps_its_close_in_sight_and_scrolling_up_resumes_the_list(show, write):
    page = show(log := write(*(hit(at=n) for n in range(200))), fragment="show=requests")
    page.locator("#request-list .client button").nth(90).click()
    page.locator("#timeline-list tr").nth(199).scroll_into_view_if_needed()
    assert page.locator("#close-timeline").bounding_box()["y"] > 0
    page.click("#close-timeline")
    page.mouse.move(0, 0)
    append(log, hit(url="/new", at=500))
    page.wait_for_selector("#request-pause:has-text('Scroll up')")
    page.evaluate("scrollTo(0, 0)")
    page.wait_for_selector("#request-list:has-text('/new')", timeout=10_000)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.slow
def test_axe_finds_no_fault(show, write, scheme):
    page = show(
        write(*varied_site()), "--goal", GOALS[0], fragment="from=2026-03-09&not.status=301", color_scheme=scheme
    )
    assert faults_in_every_view(page) == []
    page.locator("#request-list .client button").first.click()
    page.wait_for_selector("#timeline[open]")
    assert faults_of(page) == []


@pytest.mark.slow
def test_the_list_of_hosts_is_a_filter(show, write):
    log = write(*(f"{host} {hit(at=at)} 5" for at, host in enumerate(["a.test", "b.test", "b.test"])))
    page = show(log, "--log-format", TIMED)
    page.select_option("#host", "b.test")
    assert assert_command_gives_the_headline(page, "b.test")["requests"] == 2
