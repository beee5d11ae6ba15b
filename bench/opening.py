"""The seconds until Chromium has drawn a report, the best of three: `python -m bench.opening REPORT`."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.conftest import QUIET

with sync_playwright() as playwright:
    browser, seconds = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET), []
    for _ in range(3):
        page = browser.new_page()
        page.goto(Path(sys.argv[1]).as_uri())
        ready = page.wait_for_function("() => 'ready' in document.body.dataset && performance.now()")
        seconds.append(ready.json_value() / 1000)
print(min(seconds))
