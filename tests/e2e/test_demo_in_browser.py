"""`nodegap serve --demo`, as a visitor sees it."""

import os
import re
import subprocess
import sys
from datetime import datetime

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.cases import case_input
from tests.support.programs import ROOT, free_port


@pytest.fixture(scope="module")
def demo(browser):
    environment = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
    command = [sys.executable, "-m", "dashboard", "serve", "--demo", "--port", str(free_port())]
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0].rstrip("/")
        finally:
            server.terminate()


def open_pool(page, demo, name):
    page.goto(demo)
    page.locator("#pools").get_by_role("link", name=name).click()
    page.locator("#chart .scatterlayer .trace").first.wait_for(state="attached")


def point(page, across):
    """A place on the plot, by its share of the width."""
    plot = page.locator("#chart .nsewdrag").first
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    assert box["width"] > 0.7 * page.viewport_size["width"]
    return box["x"] + across * box["width"], box["y"] + box["height"] / 2


def zoom(page, left, right):
    start, end = point(page, left), point(page, right)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
    expect(page.get_by_role("link", name="Zoom out")).to_be_visible()


def hover(page, x, y):
    page.mouse.move(x - 1, y)
    page.mouse.move(x, y)
    return expect(page.locator("#chart .hoverlayer"))


def hover_texts(page, selector):
    """From the last mark back. Whether the last lies inside the axis depends on the time of day."""
    for mark in reversed(page.locator(selector).all()):
        if box := mark.bounding_box():
            hover(page, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            page.wait_for_timeout(300)
            yield page.locator("#chart .hoverlayer").text_content()


def refresh(page):
    page.evaluate("refresh()")


def test_the_top_incident_leads_to_a_chart_of_16_against_11(page, demo):
    page.goto(demo)
    top = page.locator(".incident-rows li").first
    expect(top).to_contain_text("11 of 16 p3dn.24xlarge")
    expect(top).to_contain_text("$156.06")
    top.get_by_role("link", name="study/workers").focus()
    page.keyboard.press("Enter")

    expect(page.locator("#chart .annotation-text")).to_have_text(["16", "11"])
    drawn = page.evaluate("Object.fromEntries(chart._fullData.map(t => [t.name, [...t.y]]))")
    assert (drawn["Requested"][-2], drawn["Obtained"][-2], drawn["Ready"][-2]) == (16, 11, 11)
    assert {"Shortfall", "Failed launches"} <= drawn.keys()
    expect(page.locator(".verdict")).to_contain_text("Placement group")
    expect(page.locator("tr.warning").first).to_contain_text("Placement group")
    expect(page.locator(".demo-label")).to_be_visible()

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator("#fix").get_by_role("button", name="Copy").click()
    expect(page.locator("#fix button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.inner_text("#fix code")


def test_times_follow_the_viewers_zone_and_switch_to_utc(page, demo):
    open_pool(page, demo, "study/workers")
    moment = page.locator("time[data-style=moment]").first
    expect(moment).to_contain_text("GMT+9")
    local_end = page.evaluate("Date.parse(chart.layout.xaxis.range[1] + 'Z')")

    page.get_by_role("button", name="Time: local").click()

    expect(moment).to_contain_text(f"{moment.get_attribute('datetime')[11:16]} UTC")
    utc_end = page.evaluate("Date.parse(chart.layout.xaxis.range[1] + 'Z')")
    assert round((local_end - utc_end) / 3_600_000) == 9


def test_a_refresh_keeps_zoom_focus_and_open_folds(page, demo):
    open_pool(page, demo, "study/workers")
    zoom(page, 0.4, 0.7)
    zoomed = page.evaluate("chart.layout.xaxis.range")
    fold = page.locator("#details details.finding").first
    fold.locator("summary").focus()
    page.keyboard.press("Enter")
    page.evaluate("details.dataset.old = 'yes'")

    refresh(page)

    expect(page.locator("#details")).not_to_have_attribute("data-old", "yes")
    expect(fold).to_have_attribute("open", "")
    expect(fold.locator("summary")).to_be_focused()
    assert page.evaluate("chart.layout.xaxis.range") == zoomed

    page.mouse.dblclick(*point(page, 0.5))
    expect(page.get_by_role("link", name="Zoom out")).to_be_hidden()
    start = page.evaluate("chart.layout.xaxis.range")[0]
    assert datetime.fromisoformat(start) < datetime.fromisoformat(zoomed[0])


def test_hovering_far_from_any_change_gives_the_counts_of_that_moment(page, demo):
    open_pool(page, demo, "study/workers")
    hover(page, *point(page, 0.7)).to_contain_text("Requested: 16Obtained: 16")
    hover(page, *point(page, 0.44)).to_contain_text("Not observed")
    hover(page, *point(page, 0.95)).to_contain_text(re.compile("Obtained: 11.*Shortfall: 5"))
    mark = page.locator("#chart .scatterlayer .trace").last.locator(".point").first.bounding_box()
    hover(page, mark["x"] + mark["width"] / 2, mark["y"] + 40).to_contain_text("went from")

    page.goto(f"{demo}/?unit=gpus")
    hover(page, *point(page, 0.99)).to_contain_text("Shortfall: at least 96")
    hover(page, *point(page, 0.44)).to_contain_text("Leaves out 1 account region")


def test_a_dip_narrower_than_a_pixel_can_be_hovered(page, demo):
    page.goto(f"{demo}/?range=90d&q=study/inference")
    dip = 1 - 29.5 / (90 * 24)
    x, y = point(page, dip)
    at = page.evaluate("chart.data[0].customdata.findIndex(text => text.includes('Lasted'))")
    shift = page.evaluate(f"chart._fullLayout.xaxis.d2p(chart.data[0].x[{at}])")
    assert abs(point(page, 0)[0] + shift - x) < 3
    hover(page, point(page, 0)[0] + shift, y).to_contain_text("Shortfall: 5Lasted 1 h 30 min")


def test_zooming_loads_finer_cells_and_bars(page, demo):
    page.goto(f"{demo}/launches/?range=30d")
    widths = "chart.data[0].width"
    point(page, 0)
    assert page.evaluate(widths) > 10 * 3_600_000
    zoom(page, 0.97, 0.999)
    assert page.evaluate(widths) < 3_600_000
    failed = re.compile(r"use1-az\d.* from .*GMT\+9.*attempts? failed")
    assert any(failed.search(text) for text in hover_texts(page, "#chart .barlayer .point"))

    page.goto(f"{demo}/ledger/?unit=hours")
    point(page, 0)
    before = page.evaluate("chart.data[0].x")
    zoom(page, 0.1, 0.2)
    after = page.evaluate("chart.data[0].x")
    assert set(after) < set(before[6:17])  # which shows that the times were taken as UTC
    hover(page, *point(page, 0.55)).to_contain_text("Standby : 6.00")


def test_a_half_typed_search_survives_a_refresh_and_ends_up_in_the_url(page, demo):
    page.goto(demo)
    search = page.get_by_role("searchbox")
    search.press_sequentially("render")
    page.evaluate("document.getElementById('pool-rows').dataset.old = 'yes'")
    refresh(page)
    expect(page.locator("#pool-rows")).not_to_have_attribute("data-old", "yes")

    page.keyboard.type("-farm\n")

    expect(page).to_have_url(re.compile("q=render-farm"))
    expect(page.locator("#pools tbody tr")).to_have_count(1)


def test_a_tab_that_has_lost_the_server_says_so_until_it_is_back(page, demo):
    page.goto(demo)
    page.context.set_offline(True)
    refresh(page)
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    assert page.title().startswith("Offline")

    page.context.set_offline(False)
    refresh(page)

    expect(page.locator("#connection")).to_be_hidden()
    page.errors[:] = [error for error in page.errors if "ERR_INTERNET_DISCONNECTED" not in error]


def test_a_colleagues_dump_is_diagnosed_from_an_upload(page, demo):
    page.goto(f"{demo}/upload/")
    page.get_by_label("Or choose files").set_input_files(sorted(case_input("vcpu-quota").iterdir()))
    page.get_by_role("button", name="Diagnose").click()
    expect(page.locator("details.finding[open]")).to_contain_text("quota-exceeded")


def test_on_a_phone_the_legend_lies_above_a_wide_plot(page, demo):
    page.set_viewport_size(PHONE)
    page.goto(demo)
    pool = page.locator("#pools").get_by_role("link", name="study/workers").get_attribute("href")
    for path, share in {"/": 0.6, pool: 0.6, "/ledger/": 0.6, "/launches/": 0.35}.items():
        page.goto(demo + path)
        plot, legend = (page.locator(f"#chart .{part}").first for part in ("nsewdrag", "legend"))
        plot, legend = plot.bounding_box(), legend.bounding_box()
        assert plot["width"] > share * PHONE["width"], path
        assert legend["y"] + legend["height"] <= plot["y"] + 1, path


def test_no_page_is_wider_than_a_phone(page, demo):
    page.set_viewport_size(PHONE)
    page.goto(demo)
    incident = page.locator(".incident-rows a").first.get_attribute("href")
    example = "/check/?example=kubernetes"
    pool = page.locator("#pools tbody a").first.get_attribute("href")
    explain = "/explain/?q=study/finetune"
    for path in ("/", "/incidents/", "/findings/", "/launches/", explain, incident, example, pool):
        page.goto(demo + path)
        page.evaluate("document.querySelectorAll('main details').forEach(d => d.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
