"""Reading the page, offline or live."""

import time

# A row's cells, without the changes and the buttons.
ROWS = """(card) => [...card.querySelectorAll("tbody tr:not(.opened)")].map((row) => [...row.cells]
    .filter((cell) => !cell.matches(".actions, [data-metric=before]"))
    .map((cell) => (cell.dataset.metric ? JSON.parse(cell.dataset.value ?? "null") : cell.textContent)))"""
FIGURES = "(all) => all.map((node) => [node.dataset.metric, JSON.parse(node.dataset.value ?? 'null')])"
PHONES = {"upright": {"width": 390, "height": 844}, "sideways": {"width": 844, "height": 390}}


def ready(page):
    page.wait_for_selector("body[data-ready]")
    return page


def open_view(page, name):
    if page.get_attribute(f"nav [data-section={name}]", "aria-current") != "true":
        page.click(f"nav [data-section={name}]")
    return ready(page)


def panel(page, name):
    """Brings a panel into sight, as a reader would."""
    found = page.locator(f"[data-panel={name}]")
    if found.is_hidden():
        open_view(page, found.evaluate("(node) => node.closest('section').id"))
    if found.is_hidden():
        page.click(f"[data-tab={name}]")
    return found


def rows(page, name, *, opens=True):
    card = panel(page, name)
    if opens and card.get_by_text("Show all").is_visible():
        card.get_by_text("Show all").click()
    return [tuple(row) for row in card.evaluate(ROWS)]


def choose_preset(page, name):
    page.click("#pick-period")
    page.locator("#presets").get_by_text(name).click()
    ready(page)


def pick_days(page, *days):
    page.click("#pick-period")
    for day in days:
        page.click(f"[data-day='{day}']")
    ready(page)


def headline(page):
    return dict(page.eval_on_selector_all(".overview [data-metric]", FIGURES))


def wait_until(page, is_ready, seconds=30):
    """It lets the browser's events through while it waits."""
    deadline = time.monotonic() + seconds
    while not is_ready():
        assert time.monotonic() < deadline, "waited too long"
        page.wait_for_timeout(20)
