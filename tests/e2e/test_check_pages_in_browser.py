"""Choosing a folder, a zip or too many files in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser, page  # noqa: F401
from tests.support.cases import case_input
from tests.support.uploads import WITH_MODULE, zipped

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("browser", "transactional_db")
expect.set_options(timeout=30_000)


@pytest.fixture
def visit(page, live_server, admin_client):
    cookies = admin_client.cookies.values()
    page.context.add_cookies(
        [{"name": c.key, "value": c.value, "url": live_server.url} for c in cookies]
    )
    return lambda path: page.goto(f"{live_server}{path}")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_folder_of_many_files_with_a_local_module(page, visit, tmp_path):
    write(tmp_path, WITH_MODULE | {f"infra/docs/é {n}.md": "text" for n in range(150)})
    visit("/check/")
    page.get_by_label("Or choose a folder").set_input_files(tmp_path / "infra")
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator("main")).to_contain_text("m5.8xlarge is listed before m5.large")
    expect(page.locator("main")).to_contain_text("infra/main.tf:3")
    expect(page.locator("#skipped summary")).to_contain_text("152")


def test_a_zip(page, visit, tmp_path):
    (tmp_path / "infra.zip").write_bytes(zipped(WITH_MODULE).read())
    visit("/check/")
    page.get_by_label("Or choose files").set_input_files(tmp_path / "infra.zip")
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator("main")).to_contain_text("m5.8xlarge is listed before m5.large")


def test_101_files_are_stopped_before_they_are_sent(page, visit, tmp_path):
    write(tmp_path, {f"{n}.json": "{}" for n in range(101)})
    visit("/upload/")
    field = page.get_by_label("Or choose files")
    field.set_input_files(list(tmp_path.iterdir()))
    assert "choose their folder or a zip" in field.evaluate("input => input.validationMessage")


def test_only_subnets_are_no_all_clear(page, visit):
    visit("/upload/")
    page.get_by_label("Or choose files").set_input_files(case_input("subnet-full") / "subnets.json")
    page.get_by_role("button", name="Diagnose", exact=True).click()
    expect(page.locator(".banner.warning")).to_contain_text("Data is missing")
    expect(page.locator("main")).to_contain_text("aws autoscaling describe-auto-scaling-groups")
