"""In Chromium: what the page shows follows its controls, and never leaves a visitor stuck."""

import re
import shutil

import gradio as gr
import pytest
from playwright.sync_api import expect

from cricshot.errors import DownloadError
from cricshot.web.server import launch
from cricshot.web.serving.page import Page
from cricshot.web.serving.storage import temp_storage
from tests import videos
from tests.web.crowd import choose, clip, public_page, send

RECORD_TEXT = """selector => {
  const said = (window.said = []), part = document.querySelector(selector);
  const changes = { childList: true, subtree: true, characterData: true };
  new MutationObserver(() => said.push(part.textContent)).observe(part, changes);
}"""
DROP = """(target, [name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its example "Flaky" cannot be downloaded the first time."""
    folder = tmp_path_factory.mktemp("examples")
    nets, faults = clip(folder, 21), ["<urlopen error [Errno -3] Temporary failure>"]

    def flaky():
        if faults:
            raise DownloadError(f"flaky.mp4 could not be downloaded ({faults.pop()}).")
        return nets

    with public_page({"Nets": lambda: nets, "Flaky": flaky}) as served:
        yield served


@pytest.fixture
def page(site, open_page):
    return open_page(site.url)


def watching(page):
    """Compare's sides are answered in either order."""
    return page.get_by_text("Watching the clip")


def said(page):
    return " ".join(page.evaluate("said"))


@pytest.mark.parametrize(
    ("tab", "box", "answer"),
    [("Classify", "#upload", "#verdict"), ("Compare", "#compare-upload", "#side-a")],
)
def test_a_removed_clip_gets_no_verdict(site, page, tmp_path, tab, box, answer):
    page.get_by_role("tab", name=tab).click()
    if tab == "Compare":
        choose(page, page.get_by_label("Model B"), "counter")
    with site.model.held_up():
        send(page, clip(tmp_path, 15), box)
        expect(watching(page)).to_be_visible()
        page.evaluate(RECORD_TEXT, "main")
        page.locator(box).get_by_label("Clear").click()
        send(page, clip(tmp_path, 16), box)
        expect(page.locator(f"{box} .file-preview")).to_be_visible()
        expect(watching(page)).to_be_hidden()
    expect(page.locator(f"{answer} .verdict")).to_contain_text("16 frames")
    assert "15 frames" not in said(page)


def test_a_lone_visitor_is_in_no_queue_and_keeps_their_newest_choice(site, page, tmp_path):
    page.get_by_role("tab", name="Compare").click()
    choose(page, page.get_by_label("Model B"), "counter")
    page.evaluate(RECORD_TEXT, "#queue-notice")
    with site.model.held_up():
        page.locator("#compare-examples").locator("label", has_text="Nets").click()
        expect(watching(page)).to_be_visible()
        page.get_by_role("tab", name="Classify").click()
        page.locator("#examples").locator("label", has_text="Nets").click()
        page.wait_for_timeout(2500)  # A place is told after a second's wait.
    expect(page.locator("#verdict")).to_contain_text("21 frames")
    assert "in the queue" not in said(page)
    send(page, clip(tmp_path, 16))
    expect(page.locator("#verdict")).to_contain_text("16 frames")
    expect(page.locator("#examples input:checked")).to_have_count(0)


def test_a_new_file_is_dropped_on_the_old_one(page, tmp_path):
    send(page, clip(tmp_path, 15))
    expect(page.locator(".verdict")).to_contain_text("15 frames")
    dropped = ["next.mp4", list(clip(tmp_path, 16).read_bytes())]
    page.locator("#upload .filename").evaluate(DROP, dropped)
    expect(page.locator(".verdict")).to_contain_text(re.compile("next.mp4.*16 frames", re.S))


def test_a_double_press_suggests_the_chosen_stroke_once_and_no_warning(page, store, tmp_path):
    send(page, clip(tmp_path, 15))
    page.locator(".stroke-list").get_by_role("button", name="Sweep 0.50 s").click()
    expect(page.locator(".verdict .headline .shot")).to_have_text("Sweep")
    expect(page.locator("#replay video")).to_be_visible()
    page.get_by_text("Wrong? Suggest the shot").click()
    choose(page, page.locator("#suggest").get_by_label("It is"), "Hook")
    page.get_by_label("I may share this clip").check()
    page.evaluate(RECORD_TEXT, "body")
    page.get_by_role("button", name="Send for review").dblclick(delay=20)
    expect(page.get_by_text("An annotator will look at it").first).to_be_visible()
    # It waits behind whatever the second press asked for.
    page.locator("#examples").locator("label", has_text="Nets").click()
    expect(page.locator(".verdict")).to_contain_text("21 frames")
    assert "Nothing was sent" not in said(page)
    [stored] = store.clips()
    [label] = store.history(stored.id)
    assert label.annotation.model_dump(include={"shot", "hand", "contact_s"}) == {
        "shot": "hook",
        "hand": "left",
        "contact_s": 0.5,
    }


def test_a_failed_example_gets_a_sentence_and_can_be_asked_for_again(page):
    page.locator("#examples").locator("label", has_text="Flaky").click()
    expect(page.locator(".verdict.error")).to_contain_text("could not be downloaded")
    assert "Errno" not in page.locator(".verdict").inner_text()
    page.get_by_role("button", name="Ask again").click()
    expect(page.locator(".verdict")).to_contain_text("21 frames")


def test_a_clip_that_was_deleted_is_asked_for_again(page, tmp_path):
    send(page, shutil.copy(clip(tmp_path, 15), tmp_path / "gone.mp4"))
    expect(page.locator("#replay video")).to_be_visible()
    temp_storage().discard(next(temp_storage().served.rglob("gone.mp4")))
    choose(page, page.locator("#model input"), "kumar-lrcn")
    expect(page.locator(".verdict.error")).to_contain_text("no longer held. Upload it again.")


def test_an_upright_replay_fits_the_window(page, tmp_path):
    send(page, videos.encode(tmp_path / "upright.mp4", videos.scene(20, 240, 426)))
    page.wait_for_function("document.querySelector('#replay video')?.videoHeight > 0")
    replay = page.locator("#replay video").bounding_box()
    assert replay["height"] < 0.7 * page.viewport_size["height"]


def test_the_models_tab_keeps_its_choice_and_is_legible_on_a_dark_phone(page):
    page.emulate_media(color_scheme="dark")
    page.get_by_role("tab", name="Models").click()
    chosen, details = page.locator("#inspected input"), page.locator("#details")
    expect(details).to_contain_text("our own")
    choose(page, chosen, "pose-lstm, random folds")
    expect(details).not_to_contain_text("our own")
    page.get_by_role("tab", name="Classify").click()
    page.get_by_role("tab", name="Models").click()
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_timeout(2000)  # Nothing is to change, so there is nothing to wait for.
    assert chosen.input_value() == "pose-lstm, random folds"
    assert "our own" not in details.inner_text()
    assert "Cover drive" in details.inner_text()

    ink = details.locator("td").first.evaluate("cell => getComputedStyle(cell).color")
    expect(page.locator("#confusion .ytick text").first).to_have_css("fill", ink)
    page.wait_for_function(
        """[...document.querySelectorAll("#speed text")].every(
             text => text.getBoundingClientRect().right <= innerWidth)"""
    )


def test_a_refused_upload_gets_a_sentence(page, tmp_path, monkeypatch):
    monkeypatch.setattr(temp_storage(), "reserve", lambda *_: None)
    send(page, clip(tmp_path, 15))
    expect(page.locator(".toast-message-text")).to_have_text(re.compile("^The server is busy"))
    expect(page.get_by_text("Error", exact=True).locator("visible=true")).to_have_count(0)


def test_a_lost_connection_gets_a_sentence_and_the_page_goes_on(page, tmp_path):
    page.locator("#examples").locator("label", has_text="Nets").click()
    page.wait_for_function("document.querySelector('#replay video')?.currentTime > 0.5")
    page.context.set_offline(True)
    send(page, clip(tmp_path, 15))
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()
    assert not re.search("Error|Failed to fetch", page.locator("body").inner_text())
    page.context.set_offline(False)
    expect(page.get_by_text("The server is back")).to_be_visible()
    send(page, clip(tmp_path, 16))
    expect(page.locator(".verdict")).to_contain_text("16 frames")


def test_any_page_says_when_its_server_has_stopped(open_page):
    with Page("Other", private=True) as other:
        gr.Button("Go").click(lambda: "Done", None, gr.HTML())
    page = open_page(launch(other, None, None, wait=False))
    go = page.get_by_role("button", name="Go", exact=True)
    go.click()
    expect(page.get_by_text("Done")).to_be_visible()
    other.close()
    go.click()
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()
    assert "Error" not in page.locator("body").inner_text()
