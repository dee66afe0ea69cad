"""The page in Chromium, and the endpoint through Gradio's client."""

import re
from base64 import b64decode

import av
import cv2
import numpy as np
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from cricshot.dataset.snapshot import current_snapshot
from cricshot.evaluation.results import recorded_boards
from cricshot.explain.overlay import Layer, contact_index, key_frames
from cricshot.shots import title
from cricshot.video.reader import read_clip
from cricshot.web.guide import OPENING
from cricshot.web.inputs import folder_examples
from cricshot.web.server import build_page, launch
from cricshot.web.serving.storage import temp_storage
from tests import videos
from tests.web.crowd import choose


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    videos.encode(folder / "ball.mp4", videos.scene())
    videos.encode(folder / "nets.mp4", videos.scene(32), range(0, 64, 2))
    return folder


@pytest.fixture(scope="module")
def url(pipeline, examples):
    blocks = build_page(lambda: pipeline, folder_examples(examples))
    yield launch(blocks, host=None, port=None, wait=False)
    blocks.close()


@pytest.fixture
def page(open_page, url):
    return open_page(url)


def upload(page, path):
    page.locator("#upload input[type=file]").set_input_files(path)


def wait_for_replay(page):
    page.wait_for_function("document.querySelector('#replay video')?.currentTime > 0.2")


def painted(canvas):
    """A canvas's pixels, as (H, W, 4) BGRA."""
    content = b64decode(canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)


def test_a_fan_uploads_a_clip_and_asks_why(page, pipeline, pull_clip):
    page.set_viewport_size({"width": 1280, "height": 720})
    upload(page, pull_clip)
    expect(page.locator(".verdict.shot .headline .shot")).to_have_text("Pull")
    expect(page.locator(".probabilities > div")).to_have_count(len(pipeline.labels))
    expect(page.locator(".attention").get_by_text("contact")).to_be_visible()
    for part in (".verdict", "#replay select"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    replay, contact = page.locator("#replay video"), page.locator(".strip .contact")
    page.wait_for_function("document.querySelector('#replay video').playbackRate == 0.25")
    assert page.request.get(replay.get_attribute("src")).body() == pull_clip.read_bytes()
    expect(page.locator(".attention .share")).to_have_count(page.locator(".strip button").count())

    contact.click()
    expect(contact).to_have_class("contact playing")
    moment = float(contact.get_attribute("data-moment"))
    assert replay.evaluate("video => video.currentTime") == pytest.approx(moment, abs=0.01)

    # The browser draws another shot's evidence by itself, and as a file would have it.
    clip = read_clip(pull_clip)
    analysis, canvas = pipeline.analyse(clip, "pull"), page.locator(".replay canvas")
    page.context.set_offline(True)
    before = painted(canvas)
    page.get_by_label("Grad-CAM for").select_option("hook")
    assert (painted(canvas) != before).any()
    page.get_by_label("Skeleton").uncheck()
    page.context.set_offline(False)
    plain, hook, pull = (
        key_frames(clip, analysis, shot, layers)[contact_index(analysis)].astype(float)
        for shot, layers in (("hook", []), ("hook", [Layer.HEATMAP]), ("pull", [Layer.HEATMAP]))
    )
    heat = painted(contact.locator("canvas"))
    shown = plain + (heat[..., 2::-1] - plain) * heat[..., 3:] / 255
    assert np.abs(shown - hook).mean() < 0.2 * np.abs(shown - pull).mean()

    heading = "replay => getComputedStyle(replay, '::before').content"
    page.locator("#replay").get_by_role("button", name="Full screen").click()
    assert "Pull · Why not hook?" in page.locator(".replay:fullscreen").evaluate(heading)

    with page.expect_download() as download:
        page.get_by_role("button", name="Download", exact=True).click()
    assert download.value.suggested_filename == "overlay.mp4"
    assert len(read_clip(download.value.path())) == len(clip)


def test_a_clip_that_the_browser_cannot_play_is_encoded_for_it(page, pull_clip, tmp_path):
    clip = read_clip(pull_clip)
    frames = [clip[i].rgb_at(640, 360) for i in range(len(clip))]
    upload(page, videos.encode(tmp_path / "old.mp4", frames, fps=30, codec="mpeg4"))
    wait_for_replay(page)
    assert page.locator("#replay video").evaluate("v => v.duration") > 2 * clip.duration_s


def test_another_model_answers_the_same_clip(page, pull_clip):
    upload(page, pull_clip)
    wait_for_replay(page)
    choose(page, page.locator("#model input"), "kumar-lrcn")
    expect(page.locator(".verdict")).to_contain_text("reads the whole clip")
    expect(page.get_by_text("How far each frame moved its answer")).to_be_visible()
    expect(page.locator(".attention .share")).to_have_count(25)
    expect(page.locator(".strip button")).to_have_count(8)
    expect(page.get_by_text("Wrong? Correct it")).to_be_hidden()
    wait_for_replay(page)


def test_two_models_are_shown_side_by_side(page, pull_clip):
    page.get_by_role("tab", name="Compare").click()
    page.locator("#compare-upload input[type=file]").set_input_files(pull_clip)
    ours, theirs = page.locator("#side-a"), page.locator("#side-b")
    expect(ours.locator(".verdict")).to_contain_text("Contact at")
    expect(theirs.get_by_label("Model B")).to_have_value("efficientnet-gru")
    expect(theirs.locator(".attention .share")).to_have_count(30)
    page.wait_for_function("document.querySelector('#side-b video')?.currentTime > 0.2")
    theirs.locator(".strip button").last.click()
    assert [s.locator("video").evaluate("v => v.paused") for s in (ours, theirs)] == [False, True]
    choose(page, theirs.get_by_label("Model B"), "kumar-lrcn")
    expect(theirs.locator(".attention .share")).to_have_count(25)


def test_the_models_tab_shows_the_recorded_results(page):
    page.get_by_role("tab", name="Models").click()
    page.set_viewport_size({"width": 375, "height": 740})
    [board] = recorded_boards()[:1]
    expect(page.locator("#leaderboard tbody tr")).to_have_count(len(board.rows))
    expect(page.locator("#leaderboard .untrained").first).to_contain_text("not trained")
    expect(page.locator("#speed .point")).to_have_count(sum(bool(r.main) for r in board.rows))
    choose(page, page.locator("#inspected input"), "pose-lstm, random folds")
    [row] = [row for row in board.rows if row.title == "pose-lstm"]
    pulls = row.results["random"].scores.confusion["pull"]["pull"]
    expect(page.locator("#confusion").get_by_text(str(pulls), exact=True).first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def point_at(page, two_batters, hand):
    (x, y), frame = two_batters.places[hand], page.locator("#frame img")
    frame.scroll_into_view_if_needed()
    size = frame.bounding_box()
    shown = min(size["width"], size["height"] * two_batters.aspect)
    frame.click(
        position={
            "x": size["width"] / 2 + (x - 0.5) * shown,
            "y": size["height"] / 2 + (y - 0.5) * shown / two_batters.aspect,
        }
    )
    expect(page.locator(".verdict")).to_contain_text(f"Bats {hand}-handed")


def test_corrections_come_into_view_and_outlast_a_change_of_model(page, two_batters):
    upload(page, two_batters.path)
    wait_for_replay(page)
    verdict = page.locator(".verdict")
    found, pointed = (
        ("right", "left") if "Bats right" in verdict.inner_text() else ("left", "right")
    )
    page.get_by_text("Wrong? Correct it").click()
    point_at(page, two_batters, pointed)
    expect(verdict).to_be_in_viewport(ratio=0.9)
    page.locator("#correct").get_by_text("From behind").click()
    expect(verdict).to_contain_text("You gave the batter and the view.")

    choose(page, page.locator("#model input"), "kumar-lrcn")
    expect(verdict).to_contain_text("answered by kumar-lrcn")
    said_by_paper = verdict.inner_text()
    choose(page, page.locator("#model input"), "cricshot")
    expect(verdict).to_contain_text("answered by cricshot")
    assert f"Bats {pointed}-handed" in verdict.inner_text()
    assert "Seen from behind" in verdict.inner_text()
    assert "ignores your corrections" in said_by_paper
    page.get_by_role("button", name="Clear my corrections").click()
    expect(verdict).to_contain_text(f"Bats {found}-handed")
    expect(page.locator("#correct .selected")).to_have_text(["Work it out"] * 3)


def test_a_late_picture_keeps_the_players_clock(page, data_dir):
    upload(page, data_dir / "failing" / "late-picture.mp4")
    wait_for_replay(page)
    expect(page.locator(".verdict")).to_contain_text("Contact at 2.9")
    page.get_by_text("Wrong? Correct it").click()
    slider = page.locator("#correct input[type=range]")
    expect(slider).to_have_value(re.compile(r"^2\.9"))
    assert float(slider.get_attribute("min")) == pytest.approx(2, abs=0.05)
    contact_s = slider.input_value()
    page.get_by_role("button", name="Previous frame").click()
    expect(slider).not_to_have_value(contact_s)
    earlier_s = float(slider.input_value())
    assert 0 < float(contact_s) - earlier_s < 0.07
    page.get_by_role("button", name="Contact is here").click()
    expect(page.locator(".verdict")).to_contain_text("You gave the contact.")
    expect(page.locator(".verdict")).to_contain_text(f"Contact at {earlier_s:.2f} s")


def test_a_phone_opens_on_an_example_that_gives_way(open_page, pipeline, pull_clip, monkeypatch):
    fetches = []
    monkeypatch.setattr(
        "cricshot.vision.sport.load_sport_judge", lambda: fetches.append(1) or "No."
    )
    blocks = build_page(lambda: pipeline, {}, opening=OPENING)
    page = open_page(launch(blocks, host=None, port=None, wait=False))
    page.set_viewport_size({"width": 375, "height": 740})
    page.wait_for_function("document.querySelector('#guide video')?.currentTime > 0.2")
    expect(page.locator("#guide .headline .shot")).to_have_text(title(OPENING))
    assert not fetches
    for part in ("video", ".headline"):
        expect(page.locator(f"#guide {part}")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Wrong? Suggest the shot")).to_be_hidden()

    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Try your own clip").click()
    chooser.value.set_files(pull_clip)
    assert page.locator("#guide video").count() == 0
    wait_for_replay(page)
    page.locator(f".known-shots [data-shot={OPENING}]").click()
    expect(page.locator("#guide video")).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".verdict .headline .shot")).to_have_text("Pull")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    blocks.close()


def test_a_broken_file_is_named_and_the_page_goes_on(page, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    upload(page, tmp_path / "notes.mp4")
    expect(page.locator(".verdict.error")).to_contain_text("notes.mp4")
    page.locator("#examples").get_by_text("ball.mp4").click()
    expect(page.locator(".verdict.no_shot")).to_contain_text("No shot here")
    expect(page.locator(".known-shots .known")).to_contain_text("Defensive")
    expect(page.locator(".known-shots .known")).to_contain_text("Helicopter")


@pytest.mark.parametrize("tab", ["Classify", "Technique"])
def test_a_long_video_is_carried_to_the_innings_tab(page, store, examples, tab):
    if tab == "Classify":
        upload(page, examples / "nets.mp4")
    else:
        page.get_by_role("tab", name=tab).click()
        choose(page, page.locator("#stroke-a").get_by_label("Or an example"), "nets.mp4")
    expect(page.locator(".verdict.error")).to_contain_text("60 seconds")
    carry = page.get_by_role("button", name="Find its strokes in the Innings tab")
    # The second click of a double one would send the video again, as it is being taken in.
    second = "b => b.dispatchEvent(new MouseEvent('click', { detail: 2, cancelable: true }))"
    assert not carry.evaluate(second), "The second click was let through."
    carry.click()
    expect(page.locator("#scan-status")).to_be_visible()
    expect(page.locator("#scan-status")).to_contain_text("nets.mp4")
    expect(page.locator("#review")).to_be_visible()
    assert (examples / "nets.mp4").is_file()


def test_a_webcam_recording_is_silent_and_answered_and_its_player_works(page):
    page.get_by_role("tab", name="Webcam").click()
    page.get_by_text(re.compile("access webcam", re.I)).click()
    record = page.locator("#webcam").get_by_role("button", name="start recording")
    # On a busy machine the camera is slow to start, so the wait is counted in its frames.
    shown = "document.querySelector('#webcam video').getVideoPlaybackQuality().totalVideoFrames"
    for _ in ("start", "stop"):
        page.wait_for_function(f"{shown} > {page.evaluate(shown) + 60}")
        record.click()
    expect(page.locator(".verdict.no_shot")).to_contain_text("Webcam recording")
    [recording] = temp_storage().served.rglob("sample.webm")
    with av.open(recording) as container:
        assert not container.streams.audio
    expect(page.locator("#webcam .time")).to_have_text(re.compile(r"^0:00 / \d+:\d\d$"))
    expect(page.locator("#webcam").get_by_label("Trim video")).to_be_hidden()


def test_the_endpoint_returns_what_the_command_prints(url, pull_clip, tmp_path):
    client = Client(url, verbose=False, analytics_enabled=False)
    result = client.predict(handle_file(pull_clip), api_name="/classify")
    assert (result["file"], result["status"], result["shot"]) == (pull_clip.name, "shot", "pull")
    (tmp_path / "notes.mp4").write_text("not a video")
    assert client.predict(handle_file(tmp_path / "notes.mp4"), api_name="/classify")["error"]
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/classify"]


def test_a_suggestion_needs_consent_and_only_joins_the_queue(page, store, tmp_path):
    upload(page, videos.encode(tmp_path / "my name.mp4", videos.scene()))
    page.get_by_text("Wrong? Suggest the shot").click()
    page.locator("#suggest").get_by_label("It is").click()
    page.get_by_role("option", name="Reverse sweep").click()
    page.get_by_role("button", name="Send for review").click()
    expect(page.get_by_text("Nothing was sent")).to_be_visible()
    assert store.clips() == []

    page.get_by_label("I may share this clip").check()
    page.get_by_role("button", name="Send for review").click()
    expect(page.get_by_text("An annotator will look at it")).to_be_visible()
    [(clip, consensus)] = store.consensuses().items()
    assert (clip.name, consensus.state) == ("visitor's clip", "suggested")
    assert store.history(clip.id)[0].annotation.shot == "reverse_sweep"
    assert current_snapshot(store).entries == ()
