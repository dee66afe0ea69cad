"""The Innings tab in Chromium."""

import csv
import time
from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from cricshot.files import content_id
from cricshot.innings.library import Library
from cricshot.innings.scanner import scan
from cricshot.web.server import build_page, launch
from cricshot.web.serving.scratch import scratch
from tests import videos
from tests.innings_fakes import AWKWARD_NAMES, made_up_list


@pytest.fixture(scope="module")
def urls(pipeline):
    pages = {
        private: build_page(lambda: pipeline, {}, private=private) for private in (True, False)
    }
    yield {private: launch(page, None, None, wait=False) for private, page in pages.items()}
    for page in pages.values():
        page.close()


@pytest.fixture
def open_tab(open_page, urls, store):
    def visit(private=True):
        page = open_page(urls[private])
        page.get_by_role("tab", name="Innings").click()
        return page

    return visit


@pytest.fixture
def earlier(store, tmp_path):
    """A made-up list among this machine's."""
    made_up_list(tmp_path)
    (tmp_path / "scans").rename(Library().folder)


def choose(page, menu, option):
    """A menu's choices come from the server, perhaps after it has been opened."""
    box, wanted = page.locator(f"{menu} input"), page.get_by_role("option", name=option).first
    for _ in range(30):
        box.click()
        with suppress(PlaywrightTimeout):
            return wanted.click(timeout=3000)
        box.blur()
    pytest.fail(f"{menu} never offered {option}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def column(page, number):
    return page.locator(f"#strokes tbody td:nth-child({number})")


def downloaded_rows(page):
    press(page, "CSV")
    with page.expect_download() as download:
        page.locator("#export-file a").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_an_analyst_scans_a_reel_corrects_a_row_and_downloads_it(open_tab, reel):
    page = open_tab()
    page.locator("#innings-upload input[type=file]").set_input_files(reel.path)
    expect(page.locator("#scan-status .finished")).to_be_visible()
    expect(page.locator(".totals")).to_contain_text("1 replay not counted")
    expect(column(page, 3)).to_have_count(3)

    column(page, 3).first.click()
    page.wait_for_function("document.querySelector('#player video')?.currentTime > 0.2")
    choose(page, "#right-shot", "Hook")
    press(page, "Save the shot")
    expect(column(page, 4).first).to_have_text("checked")

    page = open_tab()
    choose(page, "#saved", "reel.mp4")
    expect(column(page, 3).first).to_have_text("Hook")
    rows = downloaded_rows(page)
    assert [row["shot"] for row in rows] == ["hook", *reel.shots[1:3]]
    assert float(rows[0]["contact_s"]) == pytest.approx(reel.contacts_s[0], abs=0.15)


def test_a_scan_is_cancelled_and_resumed(open_tab, shot_list, monkeypatch):
    def endless(shots, pipeline):
        for share in scan(shots, pipeline):
            while True:
                yield share
                time.sleep(0.2)

    page = open_tab()
    with monkeypatch.context() as patch:
        patch.setattr("cricshot.web.innings.scanning.scan", endless)
        page.locator("#innings-upload input[type=file]").set_input_files(shot_list.video())
        expect(page.locator("#scan-status")).to_contain_text("0:10 of 0:20")
        press(page, "Cancel the scan")
        expect(page.locator("#scan-status")).to_contain_text("Scanned up to 0:10 of 0:20")
    press(page, "Resume")
    expect(page.locator("#scan-status .finished")).to_be_visible()


def test_naming_deleting_adding_filtering_and_sending(open_tab, earlier, store):
    page, name = open_tab(), " ".join(AWKWARD_NAMES[1:3])
    choose(page, "#saved", "nets.mp4")
    page.locator(".mark").nth(1).click()
    expect(page.locator("#chosen")).to_contain_text("0:10.0")
    page.locator("#batter input").fill(name)
    choose(page, "#scope", "This and later shown")
    press(page, "Save the name")
    expect(page.locator("#chosen")).to_contain_text(name)
    choose(page, "#hand", "Left-handed")
    choose(page, "#scope", "All shown")
    press(page, "Save the hand")
    expect(page.locator("#strokes").get_by_text("left-handed")).to_have_count(4)
    expect(page.locator("#strokes bdi")).to_have_text(["", name, name, name])
    press(page, "Find strokes like this")
    expect(page.locator("#alike b")).to_have_text(["Sweep", "Pull", "Pull"])
    press(page, "Delete")
    expect(column(page, 3)).to_have_text(["Pull", "Sweep", "Pull"])

    line = page.locator(".innings-line")
    line.click(position={"x": line.bounding_box()["width"] * 0.4, "y": 5})
    expect(page.locator("#missed-at input, #missed-at textarea")).to_have_value("0:08.0")
    choose(page, "#missed-shot", "Scoop")
    press(page, "Add it")
    expect(column(page, 3)).to_have_text(["Pull", "Scoop", "Sweep", "Pull"])
    press(page, "Send the checked strokes to the data set")
    expect(page.get_by_text("1 stroke in the data set")).to_be_visible()
    assert [verdict.reading.shot for verdict in store.verdicts().values()] == ["scoop"]

    page.locator("#filters input[type=number]").fill("70")
    expect(column(page, 3)).to_have_text(["Pull", "Scoop", "Pull"])
    choose(page, "#shot-filter", "Pull")
    expect(column(page, 1)).to_have_text(["1", "4"])
    assert [row["batter"] for row in downloaded_rows(page)] == ["", name]
    page.set_viewport_size({"width": 375, "height": 740})
    page.wait_for_function("document.documentElement.scrollWidth <= 375")


def test_a_public_page_shows_and_keeps_nothing_of_this_machine(open_tab, earlier, tmp_path):
    page, box = open_tab(private=False), "#innings-upload"
    long = videos.encode(tmp_path / "day.mp4", videos.scene(3), [0, 330, 660])
    page.locator(f"{box} input[type=file]").set_input_files(long)
    expect(page.get_by_text("longer than this page's limit of 10 minutes")).to_be_visible()
    assert not [*scratch().root.rglob("day.mp4"), *scratch().root.rglob(content_id(long))]
    page.locator(box).get_by_label("Clear").last.click()
    page.locator("#innings-upload input[type=file]").set_input_files(tmp_path / "nets.mp4")
    expect(page.locator("#strokes")).to_contain_text("No stroke has been found")
    expect(page.locator("#scan-status .finished")).to_be_visible()
    expect(page.locator("#saved")).to_be_hidden()
    expect(page.get_by_text("Send the checked strokes")).to_be_hidden()
    assert [state.model for state in Library().lists().values()] == ["toy"]
