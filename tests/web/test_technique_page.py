"""The Technique tab in Chromium."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from cricshot.technique.measures import METRICS
from cricshot.web.server import build_page, launch
from cricshot.web.serving.gradio_internals import BROWSER
from tests.web.crowd import clip, send, type_at_once


@pytest.fixture
def url(pipeline, pose_model, corpus):
    blocks = build_page(lambda: pipeline, {"Sweep": lambda: corpus["97d0a44c44"].path})
    yield launch(blocks, host=None, port=None, wait=False)
    blocks.close()


def test_a_coach_measures_a_stroke_and_compares_another(open_page, url, pull_clip, tmp_path):
    page = open_page(url)
    page.get_by_role("tab", name="Technique").click()
    page.set_viewport_size({"width": 375, "height": 740})
    page.locator("#stroke-a input[type=file]").set_input_files(pull_clip)
    expect(page.locator(".measure")).to_have_count(len(METRICS))
    card, head = page.locator(".feedback"), page.locator("[data-name=head_height]")
    expect(card.locator(".verdicts .good")).to_be_in_viewport(ratio=1)
    expect(card.locator("figcaption")).to_have_text([re.compile("You, at "), "Simulated pull"])
    expect(head).to_be_hidden()
    heights = []
    for note in ("", "<b>Well played</b> " * 9):
        card.get_by_label("Coach's note").fill(note)
        with page.expect_download() as saved:
            card.get_by_role("button", name="Save as an image").click()
        heights.append(Image.open(saved.value.path()).height)
    assert heights[1] > heights[0] + 150 > 1000
    page.get_by_text("Every strength, cue and measure").click()
    expect(head).to_be_visible()
    expect(page.locator("[data-name=bat_angle]")).to_contain_text("° to 90°")
    expect(page.locator("[data-name=back_foot_back]")).to_contain_text("Film side-on")
    page.locator("#stroke-a").get_by_text("Contact, hand, view and pace").click()
    page.locator("#stroke-a").get_by_label("Contact (s)").fill("0:09")
    page.keyboard.press("Enter")
    expect(page.locator("#technique-verdicts .error")).to_contain_text("must be in the clip")
    page.locator("#stroke-a").get_by_label("Contact (s)").fill("")
    page.keyboard.press("Enter")
    expect(card).to_be_visible()

    (tmp_path / "notes.mp4").write_text("not a video")
    page.get_by_text("Compare with another stroke").click()
    page.locator("#stroke-b input[type=file]").set_input_files(tmp_path / "notes.mp4")
    expect(page.locator("#technique-verdicts .error")).to_contain_text("That did not work")
    expect(page.locator(".reel")).to_have_count(1)

    page.locator("#stroke-b").get_by_label("Or an example").click()
    page.get_by_role("option", name="Sweep", exact=True).click()
    expect(page.locator("[data-name=head_height] .change.clear")).to_contain_text("B less A: -")
    expect(page.locator("#angles .js-plotly-plot").last.locator(".trace")).to_have_count(4)
    shown = page.locator(".reel .shown")
    page.get_by_label("Seconds from contact").fill("-0.2")
    offsets = [float(frame.get_attribute("data-offset")) for frame in shown.all()]
    assert offsets == pytest.approx([-0.2, -0.2], abs=0.04)
    page.locator(".phases .contact").first.click()
    expect(page.locator(".scrub output")).to_have_text("contact")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_contact_typed_as_its_box_appears_is_kept_until_the_clip_changes(
    open_page, site, tmp_path
):
    page = open_page(site.url)
    page.get_by_role("tab", name="Technique").click()
    side = page.locator("#stroke-a")
    send(page, clip(tmp_path, 15), "#stroke-a")
    expect(page.locator("#technique-verdicts .error")).to_be_visible()
    type_at_once(side, "Work it out", "0:0")
    side.get_by_text("Contact, hand, view and pace").click()
    box = side.get_by_label("Contact (s)")
    box.press("End")
    box.press("9")
    assert box.input_value() == "0:09"
    side.locator(BROWSER["selectors"]["clearUpload"]).click()
    expect(box).to_have_value("")
