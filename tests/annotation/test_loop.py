"""The whole loop, with a real Label Studio, a real browser and real clips."""

import base64
import re
from fractions import Fraction

import cv2
import numpy as np
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from annotation import jobs
from annotation.cli import main
from annotation.sync import sync
from annotation.watcher import Watcher
from cricshot.dataset.label_studio import CLIP
from cricshot.pipeline import LivePipeline
from cricshot.shots import shot_named
from cricshot.simulation.guide import animation_of
from cricshot.web.server import build_page, launch
from tests import videos
from tests.stores import take

pytestmark = pytest.mark.label_studio
CANVAS = ".lsf-video-canvas__view canvas"


def wait_for_the_task(page):
    expect(page.get_by_text("Which shot?")).to_be_visible()
    expect(page.locator(".lsf-frames-control")).to_contain_text("1 of")
    page.wait_for_function("document.querySelector('video')?.readyState > 2")


def submit(page):
    with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "POST"):
        page.keyboard.press("Control+Enter")


def test_an_annotator_teaches_a_shot_and_the_running_app_learns_it(
    annotators, store, logged_in, corpus, pose_model, capsys
):
    sweeps = [e for e in corpus.values() if (e.source, e.label) == ("battingedge", "sweep")]
    sweeps += [e for e in corpus.values() if (e.source, e.label) == ("deliveries", "sweep")][:4]
    unseen, *taught = sweeps
    for example in taught:
        take(store, example.path, group=example.group)
    app = build_page(LivePipeline(), {})
    client = Client(launch(app, None, None, wait=False), verbose=False, analytics_enabled=False)

    def answer():
        result = client.predict(handle_file(unseen.path), api_name="/classify")
        return result["model"], result["shot"]

    watcher = Watcher(store, every=len(taught) - 1)
    watcher.poll()
    first, *middle, last = sync(store).queue

    logged_in.goto(f"{annotators.url}/projects/{annotators.project}/data")
    logged_in.get_by_text("Label All Tasks").click()
    wait_for_the_task(logged_in)
    for key in ("0", "Shift+4"):
        logged_in.keyboard.press(key)
    submit(logged_in)
    watcher.poll()
    [(clip, consensus)] = [
        item for item in store.consensuses().items() if item[1].state == "settled"
    ]
    assert clip.id in [waiting.clip for waiting in (first, *middle) if waiting.score == first.score]
    assert (consensus.annotation.shot, consensus.annotation.faults) == ("sweep", ("late_foot",))
    assert consensus.annotation.contact_s is not None
    assert jobs.latest_job() is None
    assert answer()[0] == "small"

    for waiting in (first, *middle):
        if waiting.clip != clip.id:
            annotators.label(waiting.clip, "sweep")
    watcher.poll()
    *_, job = jobs.follow(jobs.latest_job())
    # Sweeps and nothing else: the footage itself could be the cue.
    assert (job.state, answer()[0]) == ("held", "small"), job.log.read_text()
    assert main(["approve"]) == 0
    assert answer() == ("tuned-1", "sweep")

    watcher.poll()
    [open_task] = [task for task in annotators.tasks() if task.data[CLIP] == last.clip]
    assert [p.model_version for p in open_task.predictions] == ["tuned-1"]
    assert annotators.client.projects.get(annotators.project).model_version == "tuned-1"

    assert main(["rollback"]) == 0
    watcher.poll()
    assert answer()[0] == "small"
    assert len(jobs.all_jobs()) == 1
    app.close()


def frame_on_screen(page):
    address = page.locator(CANVAS).evaluate("canvas => canvas.toDataURL()")
    content = np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8)
    pixels = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
    shown = np.flatnonzero(pixels[len(pixels) // 2, :, 3])
    return videos.number_shown(pixels[:, shown[0] : shown[-1]])


def test_a_contact_frame_comes_back_at_every_rate(annotators, store, logged_in, tmp_path):
    rates = {"25.avi": 25, "29.97.mkv": Fraction(30000, 1001), "60.mp4": 60}
    for name, fps in rates.items():
        take(store, videos.encode(tmp_path / name, videos.numbered(90, 320, 192), fps=fps))
    sync(store)
    seen = {}
    for name in rates:
        task = annotators.task(name)
        logged_in.goto(f"{annotators.url}/projects/{annotators.project}/data?task={task.id}")
        wait_for_the_task(logged_in)
        strip = logged_in.locator(".lsf-timeline-frames__scroll")
        place = {"x": 150 + 16 * 20.5, "y": 10}
        strip.click(position=place)
        expect(logged_in.locator(".lsf-frames-control")).to_contain_text("21 of")
        logged_in.wait_for_function("!document.querySelector('video').seeking")
        logged_in.wait_for_timeout(500)
        seen[name] = frame_on_screen(logged_in)
        logged_in.keyboard.press("c")
        strip.click(position=place)
        logged_in.keyboard.press("7")
        submit(logged_in)
    sync(store)
    for clip, consensus in store.consensuses().items():
        assert consensus.annotation.shot == "pull"
        assert consensus.annotation.contact_s * rates[clip.name] == pytest.approx(
            seen[clip.name], abs=0.1
        )


def test_a_laptop_shows_every_shot_and_the_clips_names(annotators, store, logged_in, pull_clip):
    take(store, pull_clip, unlabelled=True, group="the final")
    sync(store)
    logged_in.set_viewport_size({"width": 1280, "height": 800})
    logged_in.goto(f"{annotators.url}/projects/{annotators.project}/data")
    for text in (pull_clip.name, "the final", re.compile(r"^Pull, >?\d+%")):
        expect(logged_in.get_by_text(text)).to_be_in_viewport()
    logged_in.get_by_text(pull_clip.name).click()
    wait_for_the_task(logged_in)
    for shot in ("Cover drive", "Can't tell"):
        expect(logged_in.get_by_text(shot, exact=True)).to_be_in_viewport(ratio=1)
    queue_score = logged_in.locator("[title^='Prediction score']")
    expect(queue_score).to_have_count(1)
    expect(queue_score).to_be_hidden()
    logged_in.get_by_text("Sweep", exact=True).hover()
    expect(logged_in.get_by_text("sweeps a low ball")).to_be_in_viewport()
    words, picture = logged_in.locator(".shots label:hover").evaluate(
        "label => (s => [s.content, s.backgroundImage])(getComputedStyle(label, '::after'))"
    )
    assert shot_named("sweep").contrast in words
    assert base64.b64decode(picture.split(",")[1].rstrip('")')) == animation_of("sweep")
