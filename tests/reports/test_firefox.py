"""The main paths through both pages, in Firefox."""

import json
import time

import pytest

import logkin
from logkin.reports import page as page_module
from tests.live.server.serving import served
from tests.logs import TIMED, free_port, hit, program, serving, traffic, wait_for
from tests.reports.pages import FIGURES, ROWS

TAB, ENTER, UP, RIGHT, DOWN = "\ue004\ue007\ue013\ue014\ue015"  # as WebDriver has them


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def open(self, url):
        self.driver.navigate(url)
        wait_for(lambda: self.evaluate("'ready' in document.body.dataset"))

    def headline(self):
        return dict(self.evaluate(f"({FIGURES})([...document.querySelectorAll('.overview [data-metric]')])"))

    def rows(self, name):
        return [tuple(row) for row in self.evaluate(f"({ROWS})(document.querySelector('[data-panel={name}]'))")]

    def tap(self, selector):
        finger = self.driver.actions.sequence("pointer", "finger", {"pointerType": "touch"})
        finger.pointer_move(0, 0, origin=self.find(selector)).pointer_down().pointer_up().perform()
        time.sleep(0.3)

    def type(self, keys):
        for key in keys:
            self.driver.actions.sequence("key", "keyboard").key_down(key).key_up(key).perform()
            time.sleep(0.1)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    marionette, port, profile = (
        pytest.importorskip("marionette_driver.marionette"),
        free_port(),
        tmp_path_factory.mktemp("firefox"),
    )
    # Whatever is not on loopback goes to a proxy that is not there.
    settings = {
        "marionette.port": port,
        "network.proxy.type": 1,
        "network.proxy.socks": "127.0.0.1",
        "network.proxy.socks_port": free_port(),
        "network.proxy.socks5_remote_dns": True,
        "network.proxy.failover_direct": False,
    }
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items())
    )
    with serving([program("firefox"), "--headless", "--marionette", "--no-remote", "--profile", profile], port):
        driver = marionette.Marionette("127.0.0.1", port)
        driver.start_session()
        yield Firefox(driver)
        driver.delete_session()


@pytest.mark.slow
def test_the_file_takes_days_from_the_keyboard_opens_a_row_and_keeps_its_theme(firefox, write, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "LARGEST_PLAIN", 0)
    log = write(*traffic(3000, days=20))
    logkin.report(log, output=tmp_path / "r.html", log_format=TIMED)
    firefox.open((tmp_path / "r.html").as_uri() + "#show=operations")
    before = firefox.evaluate("history.length")
    firefox.evaluate("document.getElementById('pick-period').focus()")
    firefox.type([ENTER, UP, ENTER, RIGHT, RIGHT, ENTER])
    assert firefox.find("#pick-period").text == "15 – 17 Mar 2026"
    shown, period = firefox.headline(), {"since": "2026-03-15", "until": "2026-03-17", "log_format": TIMED}
    assert shown == logkin.count(log, metrics=list(shown), **period).row(0, named=True)
    assert firefox.rows("statuses") == [
        (str(status), *rest)
        for status, *rest in logkin.count(log, by="status", metrics="requests,bytes", **period).rows()
    ]
    assert firefox.evaluate("history.length") == before + 1
    firefox.driver.go_back()
    wait_for(lambda: firefox.find("#pick-period").text == "Whole period")
    firefox.evaluate("document.querySelector('[data-tab=routes]').focus()")
    firefox.type([TAB, DOWN, ENTER])
    assert "Top clients" in firefox.find("[data-panel=routes] .opened").text
    firefox.find("#theme").click()
    firefox.driver.refresh()
    wait_for(lambda: firefox.evaluate("document.documentElement.className") == "dark")


@pytest.mark.slow
def test_a_finger_reads_the_chart_and_picks_days(firefox, write, tmp_path):
    logkin.report(write(*(hit(at=day * 86400) for day in range(20))), output=tmp_path / "touch.html")
    firefox.open((tmp_path / "touch.html").as_uri())
    firefox.tap(".plot")
    wait_for(lambda: "Mar 2026" in firefox.find(".tip").text)
    assert firefox.find("#pick-period").text == "Whole period"
    for target in ("#pick-period", "[data-day='2026-03-16']", "[data-day='2026-03-10']"):
        firefox.tap(target)
    wait_for(lambda: firefox.headline()["requests"] == 7)


def test_the_live_page_filters_and_follows(firefox, write):
    log = write(hit(), hit(), hit(status=404))
    with served(log) as server:
        firefox.open(f"{server.url}#show=operations")
        firefox.find("[data-panel=statuses] tbody td.number").click()
        wait_for(lambda: firefox.headline()["requests"] == 2)
        with log.open("a") as file:
            print(hit(), hit(status=404), sep="\n", file=file)
        wait_for(lambda: firefox.headline()["requests"] == 3)
        assert firefox.driver.get_url() == f"http://127.0.0.1:{server.port}/#show=operations&is.status=200"
