"""Retake the manual's screenshots from the demo: `make screenshots`. Needs `chromium` on PATH."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

DOCS = Path(__file__).resolve().parent.parent / "docs"
NODEGAP = Path(sys.executable).with_name("nodegap")


def save(page: Page, name: str) -> None:
    page.locator(".js-plotly-plot .main-svg").first.wait_for()
    page.mouse.move(0, 0)
    page.screenshot(path=DOCS / name)


def take(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 1300}, timezone_id="UTC")
        page.goto(url)
        save(page, "overview.png")
        page.locator("a[href^='/incidents/']", has_text="study/workers").first.click()
        page.wait_for_url("**/incidents/*/")
        save(page, "incident.png")


if __name__ == "__main__":
    command = [str(NODEGAP), "serve", "--demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert demo.stdout
            take(demo.stdout.readline().split()[-1])
        finally:
            demo.terminate()
