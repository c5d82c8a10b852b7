"""Chromium from PATH, driven by Playwright."""

import os
import shutil

import pytest

from tests.support.programs import require
from tests.support.roles import signed_in

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 375, "height": 740}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    name = next(filter(shutil.which, NAMES), NAMES[0])
    program = require(name, "install Chromium, for example with `apt-get install chromium`")
    # Playwright runs an event loop in this thread, which Django would take for async code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        chromium = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """Fails the test on a console error, unless the test clears `page.errors`."""
    context = browser.new_context(viewport=DESKTOP, locale="en-GB", timezone_id="Asia/Tokyo")
    context.set_default_timeout(60_000)
    tab = context.new_page()
    tab.errors = []
    tab.on("console", lambda line: line.type == "error" and tab.errors.append(line.text))
    tab.on("pageerror", lambda error: tab.errors.append(str(error)))
    yield tab
    context.close()
    assert not tab.errors, tab.errors


@pytest.fixture
def visit(page, live_server, settings):
    """Opens a path as an operator, and returns the page's main part."""
    name = settings.SESSION_COOKIE_NAME
    session = signed_in("ana", operator=True).cookies[name].value
    page.context.add_cookies([{"name": name, "value": session, "url": live_server.url}])

    def main_part(path):
        page.goto(f"{live_server}{path}")
        return page.locator("main")

    return main_part


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
