"""The page's controls, exports and layout."""

import subprocess

import openpyxl
import pytest

from tests.logs import TIMED, hit, program
from tests.reports.pages import PHONES, choose_preset, headline, open_view, panel, pick_days, ready, rows

DAY = 86400
LONG_PATH = "/a-long-path/" + "with-many-words/" * 6 + "and-an-end"


@pytest.fixture
def month(write):
    """From 2 to 31 March, with as many requests as the day's number."""
    return write(*(hit(at=(day - 2) * DAY) for day in range(2, 32) for _ in range(day)))


def fragment(page):
    return page.url.partition("#")[2]


def test_the_calendar_picks_a_range_in_one_step_of_the_history(show, month):
    page = show(month, "from=2026-03-03&to=2026-03-09")
    before = page.evaluate("history.length")
    pick_days(page, "2026-03-10", "2026-03-16")
    assert (fragment(page), headline(page)["requests"]) == ("from=2026-03-10&to=2026-03-16", sum(range(10, 17)))
    assert (page.inner_text("#pick-period"), page.evaluate("history.length")) == ("10 – 16 Mar 2026", before + 1)
    pick_days(page, "2026-03-20", "2026-03-05")
    assert fragment(page) == "from=2026-03-05&to=2026-03-20"
    pick_days(page, "2026-03-07", "2026-03-07")
    assert headline(page)["requests"] == 7
    page.click("#pick-period")
    assert page.locator("[data-day='2026-03-01']").is_disabled()


def test_the_keyboard_works_the_calendar_and_escape_leaves_it(show, month):
    page = show(month)
    page.press("#pick-period", "Enter")
    for key in ("ArrowUp", "Enter", "Escape"):
        page.keyboard.press(key)
    assert (fragment(page), page.evaluate("document.activeElement.id")) == ("", "pick-period")
    for key in ("Enter", "ArrowUp", "ArrowLeft", "Enter", "Home", "ArrowRight", "Space"):
        page.keyboard.press(key)
    assert fragment(page) == "from=2026-03-03&to=2026-03-23"


def test_previous_and_next_move_by_the_period_and_months_by_the_calendar(show, write):
    page = show(write(*(hit(at=day * DAY) for day in range(-1, 91))), "from=2026-03-10&to=2026-03-16")
    page.click("#next-period")
    assert fragment(page) == "from=2026-03-17&to=2026-03-23"
    page.click("#pick-period")
    page.click("#next-month")
    page.click("#month")
    assert page.inner_text("#compared") == "1 – 30 Apr 2026, against 1 – 31 Mar 2026"
    page.click("#next-period")
    assert (fragment(page), page.get_attribute("#next-period", "aria-disabled")) == (
        "from=2026-05-01&to=2026-05-31",
        "true",
    )


def test_a_long_log_opens_on_its_last_30_days_and_a_chosen_period_on_all_of_itself(show, write):
    log = write(*(hit(at=day * DAY) for day in range(-1, 91)))
    page = show(log)
    assert (page.inner_text("#pick-period"), headline(page)["requests"]) == ("Last 30 days", 30)
    choose_preset(page, "Whole period")
    assert headline(ready(page.reload() and page))["requests"] == 92
    assert headline(show(log, period="2026-05"))["requests"] == 31


def test_reversed_dates_in_a_link_are_put_in_order(show, month):
    assert fragment(show(month, "from=2026-03-20&to=2026-03-10")) == "from=2026-03-10&to=2026-03-20"


def test_a_date_outside_the_log_is_answered(show, month):
    assert "covers only 2 – 31 Mar 2026" in show(month, "to=2026-05-01").inner_text("#range-note")


def test_a_csv_opened_by_libreoffice_names_networks_labels_host_and_range(show, write, tmp_path):
    lines = [f"a.test {hit(ip)} 1" for ip in ("192.0.2.7", "192.0.2.8", "2001:db8::1", "laptop")]
    page = show(write(*lines, f"b.test {hit()} 1"), "host=a.test", log_format=TIMED)
    with page.expect_download() as download:
        panel(page, "clients").get_by_role("button", name="Export").click()
    assert download.value.suggested_filename == "clients-a.test-2026-03-02-2026-03-02.csv"
    download.value.save_as(tmp_path / "export.csv")
    office = [program("soffice"), f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    subprocess.run([*office, "--convert-to", "xlsx", "export.csv"], cwd=tmp_path, check=True, capture_output=True)
    header, *cells = openpyxl.load_workbook(tmp_path / "export.xlsx").active.values
    assert header[-3:] == ("from", "to", "for_host")
    assert [(row[0], row[2], row[-1]) for row in cells] == [
        ("192.0.2.0/24", 2, "a.test"),
        ("2001:db8::/48", 1, "a.test"),
        ("(none)", 1, "a.test"),
    ]


@pytest.mark.parametrize("width", [360, 390, 760, 844, 1100])
@pytest.mark.many_cases
def test_nothing_is_wider_than_the_window_and_a_phone_shows_whole_paths(show, write, width):
    failing = [hit(url=LONG_PATH, status=500, size=10**12)] * 1200
    device = {"viewport": {"width": width, "height": 800}, "has_touch": width < 1000}
    log = write(*failing, hit(method="M" * 300), hit(url=LONG_PATH))
    page = show(log, device=device, goal="read=/a-long-path/*")
    clipped = "(all) => all.filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.textContent)"
    for view in ("overview", "operations"):
        for tab in open_view(page, view).locator("[role=tab]:visible").all():
            tab.click()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            parts = ".card, td.number, #headline button" + (", td.key" if width < 1000 else "")
            assert page.eval_on_selector_all(parts, clipped) == []


def test_print_has_every_row_of_an_open_table_the_host_and_the_search(show, write, tmp_path):
    lines = [f"shop.a.test {hit(f'192.0.{n}.1', f'/page-{n:02}-x')} 1" for n in range(90)]
    page = show(write(*lines, f"b.test {hit()} 1"), "host=shop.a.test", log_format=TIMED, site="example.com")
    panel(page, "pages").get_by_role("searchbox").fill("page-")
    assert len(rows(page, "pages")) == 90
    page.pdf(path=tmp_path / "r.pdf")
    text = subprocess.run(
        [program("pdftotext"), "-layout", tmp_path / "r.pdf", "-"], capture_output=True, text=True, check=True
    ).stdout
    assert [n for n in range(90) if f"/page-{n:02}-x" not in text] == []
    assert "shop.a.test\n2 Mar 2026" in text
    assert "Rows that match “page-”" in text
    assert "Entry pages" in text and "More rows are not printed." in text


def test_the_keyboard_reads_the_chart_and_zooms(show, month):
    page = show(month, "metric=requests")
    page.focus("#by-month")
    for key in ("Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text(".tip") == "4Wed, 4 Mar 2026"
    page.keyboard.press("Enter")
    assert page.inner_text("#pick-period") == "4 Mar 2026"


def test_a_table_and_a_row_of_tabs_are_one_stop_each(show, write):
    page = show(write(*(hit(f"192.0.2.{n + 1}", f"{LONG_PATH}{n}") for n in range(60))), "show=operations")
    stops = page.evaluate("""[...document.querySelectorAll("button, input, select, summary, [tabindex]")]
        .filter((node) => node.tabIndex >= 0 && node.checkVisibility()).length""")
    assert stops < 40
    open_view(page, "overview").focus("[data-tab=pages]")
    for key in ("ArrowRight", "ArrowLeft", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    cell = "document.activeElement.closest('td')"
    assert page.evaluate(f"{cell}.textContent") == f"{LONG_PATH}1"
    assert page.evaluate(f"{cell}.scrollWidth <= {cell}.clientWidth")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == "Show all 60"


@pytest.mark.parametrize("phone", PHONES)
@pytest.mark.many_cases
def test_a_finger_reads_the_chart_and_the_heat_map_and_picks_days(show, month, phone):
    page = show(month, "metric=requests", device={"viewport": PHONES[phone], "has_touch": True, "is_mobile": True})
    page.tap(".plot", position={"x": 1, "y": 20})
    assert (page.inner_text(".tip p"), fragment(page)) == ("2Mon, 2 Mar 2026", "metric=requests")
    page.tap(".tip button")
    assert headline(ready(page))["requests"] == 2
    for target in ("#pick-period", "[data-day='2026-03-10']", "[data-day='2026-03-16']"):
        page.tap(target)
    assert headline(ready(page))["requests"] == sum(range(10, 17))
    page.tap(".heat td[aria-label^='Tue 10:00']")
    assert page.inner_text(".reading") == "Tue 10:00: 10 requests, the average of 1 day"


@pytest.mark.parametrize("phone", PHONES)
def test_the_period_and_a_tables_heads_stay_in_sight(show, write, phone):
    page = show(
        write(*(hit(f"192.0.2.{n + 1}", f"/{n}") for n in range(90))),
        device={"viewport": PHONES[phone], "has_touch": True},
    )
    assert len(rows(page, "pages")) == 90
    panel(page, "pages").locator("tbody tr").nth(60).scroll_into_view_if_needed()
    period, heads = (page.locator(one).bounding_box() for one in ("#pick-period", "[data-panel=pages] thead"))
    assert 0 <= period["y"] < period["y"] + period["height"] <= heads["y"] < 60


def test_the_theme_outlasts_a_reload(show, month):
    page = show(month)
    page.click("#theme")
    page.reload()
    page.wait_for_selector("html.dark body[data-ready]")


def test_addresses_sort_by_number(show, write):
    addresses = ["9.0.0.1", "11.0.0.2", "11.0.0.10", "100.0.0.1", "2001:db8::9", "2001:db8::10", "2001:db8:a::1"]
    page = show(write(*map(hit, reversed(addresses))), show_ips=True)
    panel(page, "clients").get_by_role("button", name="Client", exact=True).click()
    assert [row[0] for row in rows(page, "clients")] == addresses
