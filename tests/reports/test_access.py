"""The file as axe-core judges it. The live page's test stands beside that page's others."""

import pytest

from tests.conduct.clients import readers, scanner
from tests.incidents.test_explain import flood, steady
from tests.logs import GOOGLEBOT, hit
from tests.metrics.test_goals import GOALS, shop
from tests.reports.pages import PHONES, open_view
from tests.reports.test_week import week

LATER = 8 * 86400


def varied_site():
    bots = [hit("66.249.66.1", at=LATER, agent=GOOGLEBOT), hit(at=LATER, agent=GOOGLEBOT), *scanner(at=LATER)]
    others = [hit("162.158.1.1", at=LATER, status=status) for status in (200, 404, 500)]
    return [*week(0, a=20, b=9), *week(1, a=25, b=4), *shop(), *readers(), *steady(), *flood(), *bots, *others]


def faults_of(page):
    found = pytest.importorskip("axe_playwright_python.sync_playwright").Axe().run(page).response
    assert found["passes"]
    return [(one["id"], node["html"], node["failureSummary"]) for one in found["violations"] for node in one["nodes"]]


def faults_in_every_view(page):
    page.click("#pick-period")
    faults = faults_of(page)
    page.keyboard.press("Escape")
    for view in page.eval_on_selector_all("nav button", "(all) => all.map((one) => one.dataset.section)"):
        open_view(page, view)
        if view == "operations":
            page.locator(".opener").first.click()
        faults += faults_of(page)
    return faults


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("fragment", ["", "from=2026-03-09"])
@pytest.mark.slow
def test_axe_finds_no_fault(show, write, scheme, fragment):
    device = {"color_scheme": scheme, **({} if fragment else {"viewport": PHONES["upright"]})}
    assert faults_in_every_view(show(write(*varied_site()), fragment, device, goal=GOALS)) == []
