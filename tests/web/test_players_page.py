"""The Players tab in Chromium, and its absence from a public page."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from cricshot.players.roster import Roster
from cricshot.web.server import build_page, launch
from cricshot.web.serving.storage import temp_storage
from tests.innings_fakes import AWKWARD_NAMES
from tests.players_fakes import HIGH, LOW, METRIC, made_up_scan, measure_greys
from tests.web.crowd import choose, type_at_once

NAME = AWKWARD_NAMES[1]
NOTE = "</textarea>\n" + " ".join(AWKWARD_NAMES)


@pytest.fixture
def url(pipeline, store):
    blocks = build_page(lambda: pipeline, {})
    yield launch(blocks, host=None, port=None, wait=False)
    blocks.close()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_coach_goes_from_two_sessions_to_a_card_and_a_trend(
    open_page, url, pose_model, pull_clip, tmp_path, monkeypatch
):
    """The uploaded stroke is real, and is really measured. The scans' strokes are made up."""
    measure_greys(monkeypatch)
    made_up_scan(tmp_path, "nets 2026-05-01.mp4", LOW)
    later = made_up_scan(tmp_path, "match.mp4", (*HIGH, 250))
    later.edit([entry.id for entry in later.entries()[:-1]], batter="Opener")
    page = open_page(url)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("tab", name="Players").click()
    form, player = page.locator("#filing"), page.locator("#player")

    form.get_by_label("Player", exact=True).fill(NAME)
    choose(page, page.locator("#file-scan input"), "nets 2026-05-01.mp4 (0:19)")
    press(page, "File and measure")
    expect(player.locator(".name")).to_have_text(NAME)
    expect(player.locator(".no-trend")).to_contain_text("too few strokes")

    form.get_by_label("Player", exact=True).fill(f" {NAME.upper()}")
    choose(page, page.locator("#file-scan input"), "match.mp4 (0:22)")
    choose(page, page.locator("#file-batter input"), "Opener (6 strokes)")
    others = {*temp_storage().served.rglob(pull_clip.name)}
    form.locator("input[type=file]").set_input_files(pull_clip)
    expect(form.locator(".file-preview")).to_be_visible()
    type_at_once(form, "The video's own", "2026-06-01")
    form.get_by_text("Date, shot and filming").click()
    expect(form.get_by_label("Date", exact=True)).to_have_value("2026-06-01")
    press(page, "File and measure")
    expect(player.locator(".totals")).to_have_text("13 strokes in 2 sessions")
    expect(player.locator(".trend h3")).to_have_text(f"{METRIC.title} has gone up")
    expect(player.locator(".trend")).to_contain_text("before 1 June 2026")
    assert {*temp_storage().served.rglob(pull_clip.name)} <= others

    page.set_viewport_size({"width": 375, "height": 740})
    player.locator(f"[title^='{pull_clip.name}']").click()
    expect(page.locator("#player-card .feedback")).to_contain_text("Work on this")
    note = page.get_by_label("Coach's note")
    note.fill(NOTE)
    expect(page.locator(".coach-notes .written")).to_have_text(NOTE)
    expect(note).to_be_focused()
    press(page, NAME)
    expect(note).to_have_count(0)
    player.locator(f"[title^='{pull_clip.name}']").click()
    expect(note).to_have_value(NOTE)
    with page.expect_download() as saved:
        press(page, "Save as an image")
    assert saved.value.path().read_bytes().startswith(b"\x89PNG")
    page.get_by_label("This stroke is").select_option("hook")
    press(page, "Save")
    expect(page.locator("#player-figures .bar")).to_contain_text(["12 · 92%", "Hook"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.get_by_text("Export, rename, merge or delete").click()
    press(page, "Export JSON")
    with page.expect_download() as download:
        page.locator("#player-export a[download]").click()
    real = json.loads(download.value.path().read_text())["strokes"][6]
    assert (real["video"], real["view"], real["hand"]) == (pull_clip.name, "front", "right")
    assert len(real["measures"]) >= 5 and real["note"] == NOTE
    press(page, "Delete the player")
    expect(page.locator("#filing-status")).to_contain_text("with 13 strokes")
    expect(page.locator("#players img")).to_have_count(0)
    assert (Roster().players(), list(temp_storage().served.rglob("player-*"))) == ([], [])


def test_a_public_page_has_no_players_tab_and_none_of_its_events(site):
    """A shared link, a Space and a host beyond loopback are all served as this page is."""
    config = httpx.get(f"{site.url}config").json()
    tabs = [part["props"]["label"] for part in config["components"] if part["type"] == "tabitem"]
    assert "Innings" in tabs and "Players" not in tabs
    modules = {getattr(event.fn, "__module__", "") for event in site.page.fns.values()}
    assert "cricshot.web.innings.tab" in modules
    assert [module for module in modules if "players" in module] == []
