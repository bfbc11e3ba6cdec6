import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

NO_OTHER_HOSTS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture
def browse():
    """Opens a page in headless Chromium. Playwright runs an event loop meanwhile, so `cli` must be used outside."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium")

    @contextlib.contextmanager
    def opened(url):
        with sync_playwright() as playwright:
            page, faults = playwright.chromium.launch(executable_path=program, args=[NO_OTHER_HOSTS]).new_page(), []
            page.on("pageerror", lambda error: faults.append(error))
            page.goto(url)
            yield page
            assert not faults

    return opened
