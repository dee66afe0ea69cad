"""The Innings tab in Chromium."""

import csv
import re
import threading
import time
from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from cricshot.files import content_id
from cricshot.innings.scanner import scan
from cricshot.innings.shot_list import Library
from cricshot.innings.view import ShotListView
from cricshot.video.excerpts import write_excerpts
from cricshot.video.reader import read_clip
from cricshot.web.server import build_page, launch
from cricshot.web.serving.storage import temp_storage
from tests import videos
from tests.innings_fakes import AWKWARD_NAMES, fake_record, made_up_list, real_reel, scored

RUNS_BY_SHOT = ("Hook 1 6 600 0 1 0", "Cover drive 1 4 400 1 0 0", "Sweep 1 0 0 0 0 1")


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
    list_id = made_up_list(tmp_path).id
    (tmp_path / "scans").rename(Library().folder)
    return Library().get(list_id)


@pytest.fixture
def open_earlier(open_tab, earlier):
    def visit():
        page = open_tab()
        choose(page, "#saved", "nets.mp4")
        expect(column(page, 2)).to_have_count(4)
        return page

    return visit


def choose(page, menu, option):
    """A menu's choices come from the server, perhaps after it has been opened."""
    box, wanted = (
        page.locator(f"{menu} input"),
        page.locator("[role=option]", has_text=option).first,
    )
    for _ in range(30):
        box.click()
        with suppress(PlaywrightTimeout):
            return wanted.click(timeout=3000)
        box.blur()
    pytest.fail(f"{menu} never offered {option}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def press_to_open(page, title):
    page.get_by_role("button", name=title).click()


def column(page, number):
    return page.locator(f"#strokes tbody td:nth-child({number})")


def pick(page, contact):
    """Click on a stroke's row, and wait for its card."""
    page.get_by_label(f"Play the stroke at {contact}").click()
    expect(page.locator("#chosen:not([inert]) b")).to_have_text(contact)


def save(page, news):
    press(page, "Save")
    expect(page.locator("#innings-done")).to_contain_text(news)


def stored(shots, field):
    """A field of each stroke's corrections, in the order of time. The second is the replay."""
    return [getattr(entry.edits, field) for entry in shots.entries()]


def upload(page, path):
    page.locator("#innings-upload input[type=file]").set_input_files(path)


def downloaded_rows(page):
    press(page, "CSV")
    with page.expect_download() as download:
        page.locator("#export-file a").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_an_analyst_goes_from_a_scan_to_runs_by_shot_and_a_portrait_reel(
    open_tab, corpus, pull_clip, earlier, tmp_path
):
    pull, drive, sweep = (corpus[name] for name in (pull_clip.stem, "5a8fb022d4", "918b36efe3"))
    contacts_s = real_reel(tmp_path / "reel.mp4", [pull, 0.4, drive, sweep, 0.4, pull])
    scored(earlier, tmp_path)
    page = open_tab()
    upload(page, tmp_path / "reel.mp4")
    expect(page.locator("#scan-status .finished")).to_be_visible()
    expect(page.locator(".totals")).to_contain_text("1 replay not counted")
    expect(column(page, 3)).to_have_count(3)

    column(page, 3).first.click()
    page.wait_for_function("document.querySelector('#player video').played.length")
    page.locator("#right-shot").select_option("Hook")
    press(page, "Save")
    expect(column(page, 4).first).to_have_text("checked")

    choose(page, "#saved", "nets.mp4")
    expect(column(page, 3)).to_have_count(4)
    choose(page, "#saved", "reel.mp4")
    expect(column(page, 3).first).to_have_text("Hook")
    rows = downloaded_rows(page)
    assert [row["shot"] for row in rows] == ["hook", drive.label, sweep.label]
    assert float(rows[0]["contact_s"]) == pytest.approx(contacts_s[0], abs=0.15)

    press_to_open(page, "Join a score")
    sheet, box = tmp_path / "sheet.csv", page.locator("#score-upload input[type=file]")
    sheet.write_text("Over;Batter;Bowler;Runs\n3,4;Zoë;Jo;w")
    box.set_input_files(sheet)
    expect(page.locator("#score-status")).to_contain_text("may be a wide or a wicket")
    balls = (f"3,{ball};Zoë;Jo;{runs}" for ball, runs in enumerate("6444W", start=2))
    sheet.write_text("\n".join(["Over;Batter;Bowler;Runs", *balls]), "utf-8-sig")
    box.set_input_files(sheet)
    expect(column(page, 6)).to_have_text(["Ball in doubt"] * 3)
    for row, ball in ((rows[0], "1/3.2"), (rows[2], "1/3.6")):
        pick(page, row["time"])
        page.locator("#ball").select_option(ball)
        save(page, f"Saved ball {ball}")
    page.keyboard.press("k")
    page.locator("#chosen:not([inert]) .likely button", has_text="It is 3.5").click()
    expect(page.locator(".runs-by-shot tbody tr")).to_have_text(
        [re.compile(r"\s*".join(cells.split())) for cells in RUNS_BY_SHOT]
    )
    choose(page, "#result-filter", "6")
    expect(column(page, 5)).to_have_text(["Zoë"])
    press_to_open(page, "A highlight reel")
    choose(page, "#reel-others", "nets.mp4")
    page.keyboard.press("Escape")
    page.get_by_label("Portrait, following the batter").check()
    press(page, "Make the reel")
    with page.expect_download() as download:
        page.locator("#export-file a[download='highlights.mp4']").click()
    sent = read_clip(download.value.path())
    # The real stroke runs until half way to the next, and the made-up one for 3.9 s.
    length_s = sum(contacts_s[:2]) / 2 + 3.9
    assert (sent.width, sent.height, sent.duration_s) == pytest.approx(
        (540, 960, length_s), abs=0.6
    )
    notes = page.locator("#innings-outcome p")
    expect(notes.first).to_have_text("highlights.mp4 is ready, with 2 strokes (filter: runs 6).")
    expect(notes.last).to_contain_text("No batter was found in 1 stroke")
    press(page, "Remove the score")
    expect(column(page, 5)).to_have_text([""] * 3)


def test_review_from_the_keyboard_and_the_wagon_wheel(open_earlier, earlier):
    page = open_earlier()
    page.locator(".totals").click()
    # They are typed faster than the server answers.
    for key in ("j", "4", "Enter", "x", "z", "k", "j", "j", "r"):
        page.keyboard.press(key)
    expect(page.locator("#innings-done")).to_contain_text("Marked as a replay the stroke at 0:18.0")
    assert stored(earlier, "shot") == ["hook", None, "cover_drive", None, None]
    assert stored(earlier, "standing") == [None, None, None, None, "replay"]

    pick(page, "0:02.0")
    page.wait_for_function("!document.querySelector('#player video').paused")
    page.keyboard.press("Space")
    assert page.locator("#player video").evaluate("video => video.paused")
    page.locator("#batter").press_sequentially("x1")
    field = page.locator("#landing .grass").bounding_box()
    page.mouse.click(field["x"] + 0.2 * field["width"], field["y"] + 0.65 * field["height"])
    expect(page.locator("#innings-done")).to_contain_text("Saved the ball to cover at 0:02.0.")
    expect(page.locator(".wheels figcaption")).to_have_text("Right-handers, 1 stroke")
    expect(page.locator("#batter")).to_have_value("x1")
    landing = earlier.entries()[0].edits.landing
    assert (landing.direction_deg, 100 * landing.distance) == pytest.approx((243, 67), abs=3)
    page.keyboard.press("z")
    expect(page.locator(".wheels")).to_have_count(0)


def test_the_keys_go_on_from_a_stroke_that_has_left_the_table(open_earlier):
    page = open_earlier()
    pick(page, "0:10.0")
    for rows, key, contact in ((3, "j", "0:14.0"), (2, "j", "0:18.0"), (1, "k", "0:02.0")):
        press(page, "Delete")
        expect(column(page, 2)).to_have_count(rows)
        page.keyboard.press(key)
        expect(page.locator("#chosen b")).to_have_text(contact)


def test_enter_presses_a_button_only_until_the_keys_take_over(open_earlier, earlier):
    page = open_earlier()
    page.get_by_role("button", name="Play the stroke at 0:02.0").click()
    for key in ("4", "4"):
        page.keyboard.press(key)
    expect(page.locator("#innings-done")).to_contain_text("Saved hook at 0:10.0")
    press(page, "Undo")
    expect(page.locator("#innings-done")).to_contain_text("Undid")
    for key in ("j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#innings-done")).to_contain_text("Saved pull at 0:18.0")
    assert stored(earlier, "shot") == ["hook", None, None, None, "pull"]
    page.get_by_role("button", name="Play the stroke at 0:10.0").press("Enter")
    expect(page.locator("#chosen b")).to_have_text("0:10.0")


def test_a_scan_is_cancelled_and_resumed(open_tab, shot_list, monkeypatch):
    def endless(shots, pipeline):
        for share in scan(shots, pipeline):
            while True:
                yield share
                time.sleep(0.2)

    page = open_tab()
    with monkeypatch.context() as patch:
        patch.setattr("cricshot.web.innings.scanning.scan", endless)
        upload(page, shot_list.video())
        expect(page.locator("#scan-status")).to_contain_text("0:08 of 0:20")
        press(page, "Cancel the scan")
        expect(page.locator("#scan-status")).to_contain_text("Scanned up to 0:08 of 0:20")
    press(page, "Resume")
    expect(page.locator("#scan-status .finished")).to_be_visible()


def test_naming_deleting_adding_filtering_and_sending(open_earlier, store):
    page, name = open_earlier(), " ".join(AWKWARD_NAMES[1:3])
    page.locator(".mark").nth(1).click()
    expect(page.locator("#chosen")).to_contain_text("0:10.0")
    page.locator("#batter").fill(name)
    page.locator("#batter-scope").select_option("This and later shown")
    save(page, f"Saved {name} for 3 strokes.")
    page.locator("#hand").select_option("Left-handed")
    page.locator("#hand-scope").select_option("All shown")
    press(page, "Save")
    expect(page.locator("#strokes").get_by_text("left-handed")).to_have_count(4)
    expect(page.locator("#strokes bdi")).to_have_text(["", name, name, name])
    press(page, "Find strokes like this")
    expect(page.locator("#similar b")).to_have_text(["Not sure (sweep?)", "Pull", "Pull"])
    expect(page.locator("#similar b").first).to_be_in_viewport()
    press(page, "Delete")
    expect(column(page, 3)).to_have_text(["Pull", "Not sure (sweep?)", "Pull"])

    line = page.locator(".innings-line")
    line.click(position={"x": line.bounding_box()["width"] * 0.4, "y": 5})
    expect(page.locator("#missed-at input, #missed-at textarea")).to_have_value("0:08.0")
    choose(page, "#missed-shot", "Scoop")
    press(page, "Add it")
    expect(page.locator("#innings-done")).to_contain_text("Added scoop at 0:08.0.")
    expect(column(page, 3)).to_have_count(4)
    press(page, "Undo")
    expect(column(page, 3)).to_have_text(["Pull", "Not sure (sweep?)", "Pull"])
    press(page, "Add it")
    expect(column(page, 3)).to_have_text(["Pull", "Scoop", "Not sure (sweep?)", "Pull"])
    press(page, "Send my corrections to the data set")
    expect(page.get_by_text("Added to the data set: 1 stroke (0:08.0).")).to_be_in_viewport()
    sent = [consensus.annotation.shot for consensus in store.consensuses().values()]
    assert sent == ["scoop", "no_shot"]

    page.locator("#filters input[type=number]").fill("70")
    expect(column(page, 3)).to_have_text(["Pull", "Scoop", "Pull"])
    choose(page, "#shot-filter", "Pull")
    expect(column(page, 1)).to_have_text(["1", "4"])
    press(page, "Send the unsure strokes to the annotators")
    expect(page.get_by_text("No stroke that the filter shows is unsure.")).to_be_visible()
    assert [row["batter"] for row in downloaded_rows(page)] == ["", name]
    page.set_viewport_size({"width": 375, "height": 740})
    page.wait_for_function("document.documentElement.scrollWidth <= 375")


def test_a_stroke_plays_from_the_video_itself_and_asks_the_server_nothing(open_earlier, earlier):
    page, view = open_earlier(), ShotListView.of(earlier)
    video, span = page.locator("#player video"), view.spans[view.entries[1].id]
    address = video.get_attribute("src")
    assert re.fullmatch(r"http://[\d.:]+/media/[0-9a-f]{32}", address)
    part = page.request.get(address, headers={"Range": "bytes=4-99"})
    assert (part.status, part.body()) == (206, earlier.video().read_bytes()[4:100])

    at_once = "mark => (mark.click(), document.querySelector('#player video').currentTime)"
    assert page.locator(".mark").nth(1).evaluate(at_once) == pytest.approx(span.start_s)
    expect(page.locator("#chosen:not([inert]) b")).to_have_text("0:10.0")
    video.evaluate("(video, time) => (video.currentTime = time)", span.end_s - 0.1)
    page.wait_for_function("document.querySelector('#player video').currentTime < 10")
    video.evaluate("video => (video.pause(), (video.currentTime = 12.3))")
    expect(page.get_by_label("A missed stroke at")).to_have_value("0:12.3")
    with page.expect_download() as download:
        press(page, "Download this clip")
    assert download.value.suggested_filename == "from-8.1s.mp4"
    earlier.video().unlink()
    assert page.request.get(address).status == 404


def test_delete_hits_the_stroke_that_was_clicked_last(open_earlier, earlier, monkeypatch):
    cutting, go_on = threading.Event(), threading.Event()

    def slow(*arguments):
        cutting.set()
        go_on.wait(60)
        return write_excerpts(*arguments)

    monkeypatch.setattr("cricshot.web.innings.review.write_excerpts", slow)
    # The browser is given a file that it cannot play, so each stroke has to be cut.
    monkeypatch.setattr("cricshot.web.innings.session.media_address", lambda _: "media/broken")
    page = open_earlier()
    pick(page, "0:02.0")
    # The page's requests wait for this thread, which must therefore not block.
    assert any(page.wait_for_timeout(100) or cutting.is_set() for _ in range(600))
    column(page, 3).nth(1).click()
    press(page, "Delete")
    expect(column(page, 2)).to_have_count(3)
    go_on.set()
    assert stored(earlier, "standing") == [None, None, "deleted", None, None]
    page.wait_for_function("document.querySelector('#player video').currentTime > 0")
    cut = page.request.get(page.locator("#player video").get_attribute("src"))
    assert "from-8.1s" in cut.headers["content-disposition"]

    # While a click is on its way, the card of the stroke before takes no press.
    pick(page, "0:02.0")
    page.evaluate("""() => {
      document.querySelector("#strokes tbody tr:last-child").click();
      document.querySelector("#editor .deleted").click();
    }""")
    expect(page.locator("#chosen b")).to_have_text("0:18.0")
    page.get_by_role("button", name="It is a replay").click()
    expect(page.locator("#innings-done")).to_contain_text("0:18.0")
    assert stored(earlier, "standing") == [None, None, "deleted", None, "replay"]

    # The second click of a double one comes once the button stands for the step before.
    press(page, "Undo")
    expect(page.locator("#innings-done")).to_contain_text("Undid")
    page.locator("#innings-done button").dispatch_event("click", {"detail": 2})
    pick(page, "0:18.0")
    assert stored(earlier, "standing") == [None, None, "deleted", None, None]
    page.locator("#innings-done button").click()
    expect(column(page, 2)).to_have_count(4)


def test_one_click_settles_a_possible_replay(open_earlier, earlier):
    earlier.record([fake_record(18.0, maybe_replay_of_s=14.0)])
    page = open_earlier()
    expect(page.locator(".totals")).to_contain_text("1 possible replay counted")
    choose(page, "#show-filter", "Possible replays")
    expect(column(page, 3)).to_have_text([re.compile(r"May be a replay of 0:14\.0")])
    for button, standing in (("It is", "replay"), ("It is not", "stroke")):
        press(page, f"{button} a replay at 0:18.0")
        expect(column(page, 3)).to_have_count(0)
        assert stored(earlier, "standing") == [None, None, None, None, standing]
        press(page, "Undo")
        expect(column(page, 3)).to_have_count(1)


def test_one_save_keeps_what_was_given_and_nothing_else(open_earlier, earlier):
    earlier.edit([earlier.entries()[0].id], batter="Joe Root", hand="left")
    page = open_earlier()
    pick(page, "0:10.0")
    page.locator("#batter").press_sequentially("Joe")
    page.keyboard.press("Enter")
    expect(page.locator("#strokes bdi").nth(1)).not_to_be_empty()
    assert stored(earlier, "batter") == ["Joe Root", None, "Joe", None, None]
    assert stored(earlier, "shot") == [None] * 5
    expect(page.locator("#batter")).to_be_focused()

    # What was chosen for one stroke and not saved does not follow to the next.
    page.locator("#right-shot").select_option("Scoop")
    pick(page, "0:14.0")
    save(page, "Nothing was changed")
    page.locator("#right-shot").select_option("Hook")
    page.locator("#batter").fill("Ana")
    # A second click on its row keeps the fields, and a save locks them until its reply.
    pick(page, "0:14.0")
    assert page.locator("#editor").evaluate("f => (f.requestSubmit(), !!f.closest('[inert]'))")
    expect(page.locator("#innings-done")).to_contain_text("Saved hook at 0:14.0; Ana at 0:14.0.")
    pick(page, "0:18.0")
    page.get_by_label("Pull is right").check()
    save(page, "Saved pull at 0:18.0.")
    assert stored(earlier, "shot") == [None, None, None, "hook", "pull"]

    pick(page, "0:10.0")
    choose(page, "#shot-filter", "Pull")
    expect(column(page, 2)).to_have_count(2)
    page.locator("#batter").fill("Sam")
    page.get_by_label("Name for").select_option("All shown")
    page.get_by_label("Hand for").select_option("All shown")
    save(page, "Saved Sam for 2 strokes.")
    assert stored(earlier, "hand") == ["left", None, None, None, None]
    assert stored(earlier, "batter") == ["Sam", None, "Joe", "Ana", "Sam"]
    press(page, "Undo")
    expect(page.locator("#strokes bdi")).to_have_text(["Joe Root", ""])

    # A refused save unlocks the form, and the filter follows a name that is respelt.
    choose(page, "#batter-filter", "Joe Root")
    expect(column(page, 2)).to_have_count(1)
    pick(page, "0:02.0")
    page.get_by_label("Name for").select_option("All shown")
    page.locator("#batter").fill("")
    press(page, "Save")
    expect(page.get_by_text("Type the batter's name")).to_be_visible()
    page.locator("#chosen:not([inert]) #batter").fill("J. Root")
    save(page, "Saved J. Root")
    expect(page.locator("#batter-filter .token")).to_have_text(["J. Root"])
    expect(page.locator("#strokes bdi")).to_have_text(["J. Root"])
    press(page, "Undo")
    expect(page.locator("#strokes bdi")).to_have_text(["Joe Root"])


def test_a_download_is_withdrawn_once_it_is_out_of_date(open_earlier):
    page = open_earlier()
    assert len(downloaded_rows(page)) == 4
    pick(page, "0:02.0")
    press(page, "Delete")
    expect(column(page, 2)).to_have_count(3)
    assert page.locator("#export-file a").count() == 0
    assert len(downloaded_rows(page)) == 3
    choose(page, "#shot-filter", "Pull")
    expect(page.locator("#export-file a")).to_have_count(0)


def test_no_correction_is_lost_to_a_second_page_or_to_deleting_the_scan(open_earlier, earlier):
    page, first = open_earlier(), earlier.entries()[0].id
    pick(page, "0:02.0")
    earlier.edit([first], shot="hook")
    page.locator("#batter").fill("Ana")
    save(page, "Saved Ana")
    assert ShotListView.of(earlier).entry(first).shot == "hook"
    earlier.edit([first], shot="flick")
    page.locator("#right-shot").select_option("Scoop")
    press(page, "Save")
    expect(page.get_by_text("changed on another page")).to_be_visible()
    expect(page.locator("#right-shot")).to_have_value("flick")
    earlier.edit([first], standing="deleted")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(column(page, 2)).to_have_count(3)

    earlier.edit([first], standing="stroke")
    page.get_by_label("A missed stroke at").fill("0:08")
    choose(page, "#missed-shot", "Scoop")
    page.get_by_text("Delete this scan").click()
    page.get_by_role("button", name="Delete its corrections").dblclick()
    expect(page.get_by_role("button", name="Bring it back")).to_be_in_viewport()
    assert Library().lists() == {}
    press(page, "Bring it back")
    expect(page.locator("#strokes bdi")).to_have_text(["Ana", "", "", ""])
    expect(page.get_by_label("A missed stroke at")).to_have_value("")
    expect(page.locator("#missed-shot input")).to_have_value("")


def test_a_public_page_shows_and_keeps_nothing_of_this_machine(open_tab, earlier, tmp_path):
    page = open_tab(private=False)
    long = videos.encode(tmp_path / "day.mp4", videos.scene(3), [0, 330, 660])
    upload(page, long)
    expect(page.get_by_text("longer than this page's limit of 10 minutes")).to_be_visible()
    assert not [*temp_storage().root.rglob("day.mp4"), *temp_storage().root.rglob(content_id(long))]
    upload(page, tmp_path / "nets.mp4")
    expect(page.locator("#strokes")).to_contain_text("No stroke has been found")
    expect(page.locator("#scan-status .finished")).to_be_visible()
    expect(page.locator("#saved")).to_be_hidden()
    expect(page.get_by_text("Send my corrections")).to_be_hidden()
    assert [state.model for state in Library().lists().values()] == ["toy"]

    # A visitor has one scan, so the next file takes its place until that is undone.
    upload(page, videos.encode(tmp_path / "next.mp4", videos.scene()))
    expect(page.locator("#scan-status .finished")).to_contain_text("next.mp4")
    press(page, "Bring it back")
    expect(page.locator("#scan-status .finished")).to_contain_text("nets.mp4")
