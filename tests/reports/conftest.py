import pytest

import logkin


@pytest.fixture
def show(browser, tmp_path):
    """Opens a log's report. Any console message, error, dialog or request from it fails the test."""
    report, events, contexts = tmp_path / "report.html", [], []

    def show(log, fragment="", device={}, **options):  # noqa: B006
        logkin.report(log, output=report, **options)
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda request: request.url.startswith(report.as_uri()) or events.append(request.url))
        page.goto(f"{report.as_uri()}#{fragment}")
        page.wait_for_selector("body[data-ready]")
        return page

    yield show
    for context in contexts:
        context.close()
    assert events == []
