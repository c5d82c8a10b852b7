"""Checking a folder, a zip, too many files or a paste in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import press
from tests.support.cases import case_input
from tests.support.store import store_documents
from tests.support.uploads import WITH_MODULE, zipped

pytestmark = pytest.mark.usefixtures("browser", "transactional_db")
IN_IRELAND = """\
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: next, region: eu-west-1}
nodeGroups: [{name: web, instanceType: m5.large, desiredCapacity: 2}]"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_folder_of_many_files_with_a_local_module(page, visit, tmp_path):
    write(tmp_path, WITH_MODULE | {f"infra/docs/é {n}.md": "text" for n in range(150)})
    visit("/check/")
    page.get_by_label("Or choose a folder").set_input_files(tmp_path / "infra")
    press(page, "Check")
    expect(page.locator("main")).to_contain_text("m5.8xlarge is listed before m5.large")
    expect(page.locator("main")).to_contain_text("infra/main.tf:3")
    expect(page.locator("#skipped summary")).to_contain_text("152")


def test_a_zip(page, visit, tmp_path):
    (tmp_path / "infra.zip").write_bytes(zipped(WITH_MODULE).read())
    visit("/check/")
    page.get_by_label("Or choose files").set_input_files(tmp_path / "infra.zip")
    press(page, "Check")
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
    press(page, "Diagnose")
    expect(page.locator(".banner.warning")).to_contain_text("Data is missing")
    expect(page.locator("main")).to_contain_text("aws autoscaling describe-auto-scaling-groups")


def test_against_a_source_a_job_gets_no_false_banner_and_another_region_gets_a_note(page, visit):
    scope = store_documents("subnet-full")

    def banner_for(text):
        visit("/check/")
        page.get_by_label("Paste").fill(text)
        page.get_by_label("Check against").select_option(str(scope.pk))
        press(page, "Check")
        return page.get_by_role("status").filter(has_text="Checked against").inner_text()

    assert "has no pools" not in banner_for(
        (case_input("kueue-484gi-fits") / "job.yaml").read_text()
    )
    assert "is for eu-west-1, but the account was read in us-east-1" in banner_for(IN_IRELAND)
