"""The Live tab: in Chromium with a real clip as its camera, and over its websocket."""

import json
import re
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import cv2
import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from cricshot.innings.shot_list import Library
from cricshot.live import feed
from cricshot.video.reader import read_clip
from cricshot.web.live import connection, registry
from cricshot.web.live.frames import TIME, FrameReader
from cricshot.web.server import build_page, launch
from cricshot.web.serving import settings
from cricshot.web.serving.page import SPEAKER_COOKIE
from cricshot.web.serving.storage import temp_storage
from cricshot.wording import NOT_A_BATTER, UNCHECKED
from tests import fakes
from tests.web.crowd import PATIENCE_S, clip


def jpeg(rgb):
    return cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()


def blank(width=64, height=64, time_s=0):
    return TIME.pack(time_s) + jpeg(np.zeros((height, width, 3), np.uint8))


def held():
    return {*temp_storage().served.glob("*/*.mp4")}


@pytest.fixture(scope="module")
def stroke(pull_clip):
    """A pull's frames at 30 a second."""
    clip = read_clip(pull_clip)
    return [clip[clip.index_at(s)].rgb_at(640, 360) for s in np.arange(0, clip.duration_s, 1 / 30)]


@pytest.fixture(scope="module")
def browser(launch_chromium, stroke, tmp_path_factory):
    """Its camera shows the pull over and over."""
    path = tmp_path_factory.mktemp("camera") / "pull.mjpeg"
    path.write_bytes(b"".join(map(jpeg, stroke[:1] * 10 + stroke + stroke[-1:] * 10)))
    started = launch_chromium(f"--use-file-for-fake-video-capture={path}")
    yield started
    started.close()


@contextmanager
def served(pipeline, private):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "live_places", lambda: 1)
        page = build_page(lambda: pipeline, {}, private=private)
    yield page, launch(page, None, None, wait=False)
    page.close()


@pytest.fixture(scope="module")
def public(pipeline):
    with served(pipeline, private=False) as site:
        yield site


@pytest.fixture(scope="module")
def client(public):
    with httpx.Client(base_url=public[1], timeout=PATIENCE_S) as made:
        yield made


@pytest.fixture
def camera(public, client):
    """Opens a websocket to the public page, as a visitor or with the speaker's cookie."""
    (page, url), opened = public, ExitStack()

    def start(session="", speaker=False, origin=None):
        connecting = connect(
            f"ws{url.removeprefix('http')}live?session={session}",
            origin=origin or url.rstrip("/"),
            additional_headers={"cookie": f"{SPEAKER_COOKIE}={page.speaker_key}"}
            if speaker
            else {},
            open_timeout=PATIENCE_S,
            max_queue=None,
        )
        socket = opened.enter_context(connecting)
        first = json.loads(socket.recv(PATIENCE_S))
        opened.callback(client.delete, f"live/{first.get('session')}")
        return socket, first

    with opened:
        yield start


def rest(socket):
    """The last value of each key that the server sends until it closes the socket."""
    said = {}
    with suppress(ConnectionClosed):
        while True:
            said |= json.loads(socket.recv(PATIENCE_S))
    return said


def test_a_stroke_is_named_replayed_counted_and_saved(pipeline, open_page, store, monkeypatch):
    monkeypatch.setattr(feed, "BACKLOG_S", 60)  # So a slow machine is late, and misses nothing.
    before = held()
    with served(pipeline, private=True) as (_, url):
        page = open_page(url)
        page.get_by_role("tab", name="Live").click()
        live, tally = page.locator("#live"), page.get_by_label("Tally")
        live.get_by_role("button", name="Start the camera").click()
        expect(live).to_have_attribute("data-state", "running")
        live.get_by_label("Mirror").check()
        expect(live.locator("h2")).to_contain_text("Pull")
        monkeypatch.setattr(feed, "BACKLOG_S", 0.1)
        live.get_by_role("button", name="Stop").click()
        expect(tally).to_contain_text(re.compile(r"\d+ strokes?\s+\d+ \w+"))
        page.wait_for_function("document.querySelector('#live .replay video')?.currentTime > 0")
        assert Library().lists() == {}
        page.set_viewport_size({"width": 375, "height": 740})
        expect(live.locator(".preview")).to_be_hidden()

        live.get_by_role("button", name="Save to Innings").click()
        expect(page.locator("#saved input")).to_have_value(re.compile(r"Live .*\.mp4"))
        expect(page.locator("#strokes")).to_contain_text("Pull")
        expect(tally).to_have_count(0)
    [(list_id, state)] = Library().lists().items()
    pulls = [entry for entry in Library().get(list_id).entries() if entry.shot == "pull"]
    assert state.finished and pulls[-1].prediction.hand == "right"
    assert held() <= before


@pytest.fixture
def live(public, open_page):
    """The public page's Live tab."""
    page = open_page(public[1])
    page.get_by_role("tab", name="Live").click()
    return page.locator("#live")


def test_a_camera_stays_mirrored_when_it_is_started_again(live):
    for is_first in (True, False):
        live.get_by_role("button", name="Start the camera").click()
        expect(live).to_have_attribute("data-state", "running")
        expect(live.get_by_label("Mirror")).to_be_checked(checked=not is_first)
        live.get_by_label("Mirror").check()
        live.get_by_role("button", name="Stop").click()


def test_the_keyboard_keeps_its_place_as_the_camera_starts_and_stops(live):
    start, stop = live.locator("[name=start]"), live.locator("[name=stop]")
    start.press("Enter")
    expect(live).to_have_attribute("data-state", "running")
    expect(stop).to_be_focused()
    live.page.keyboard.press("Enter")
    expect(start).to_be_focused()


def test_a_video_with_no_stroke_does_not_end_in_silence(live, tmp_path):
    live.locator("[name=file]").set_input_files(clip(tmp_path, 15))
    expect(live.get_by_role("alert")).to_contain_text("No stroke was seen")


def test_the_stage_fits_a_phone_on_its_side(live):
    live.page.set_viewport_size({"width": 844, "height": 390})
    assert live.bounding_box()["height"] <= 390


def test_the_notice_of_a_lost_session_goes_with_the_next_stroke(open_page, public):
    page, sockets = open_page(public[1]), []
    page.route_web_socket(re.compile("/live"), lambda socket: sockets.append(socket))
    page.reload()
    page.get_by_role("tab", name="Live").click()
    page.get_by_role("button", name="Start the camera").click()
    for count, session in enumerate(("first", "after-a-restart")):
        while len(sockets) <= count:
            page.wait_for_timeout(100)
        sockets[-1].send(json.dumps({"session": session, "tally": ""}))
        notice = page.locator("#live [data-part=problem]")
        expect(notice).to_have_text(re.compile("no longer held" if count else "^$"))
        sockets[-1].send(json.dumps({"verdict": "", "tally": "<ul><li>1 stroke</ul>"}))
        expect(notice).to_be_empty()
        sockets[-1].close()


def test_a_verdict_says_when_the_sport_could_not_be_checked():
    notes = (NOT_A_BATTER, unchecked := f"{UNCHECKED} No network.", "It is slow motion.")
    verdict = connection.LIVE.verdict(replace(fakes.analysis(status="uncertain"), notes=notes))
    assert unchecked in verdict and "slow motion" not in verdict


def test_a_session_outlasts_its_connection_and_its_files_go_with_it(
    client, camera, stroke, monkeypatch
):
    monkeypatch.setattr(feed, "BACKLOG_S", 60)
    before, session = held(), ""
    for count, frames in enumerate([stroke, [rgb[:, 80:560] for rgb in stroke]], 1):
        socket, first = camera(session)
        for number, rgb in enumerate(frames):
            socket.send(TIME.pack(1000 / count + number / 30) + jpeg(rgb))
        socket.send("stop")
        said, session = rest(socket), first["session"]
        assert said["taken"] == len(frames) and "skeleton" in said and "problem" not in said
        assert "<b>Pull" in said["verdict"] and f"<b>{count}</b> stroke" in said["tally"]
        replay = re.search(r"media/\w+", said["replay"])[0]
    assert [path.name for path in held() - before].count("replay.mp4") == 1
    assert client.get(replay).headers["content-type"] == "video/mp4"

    replies = [client.request(how, f"live/{session}") for how in ("PUT", "DELETE", "PUT")]
    assert [reply.status_code for reply in replies] == [204, 204, 404]
    assert held() <= before and client.get(replay).status_code == 404


def test_a_visitor_is_told_that_it_is_busy_and_the_speaker_never_is(camera):
    lost, first = camera()
    assert camera()[1] == {"problem": registry.BUSY}
    assert camera(speaker=True, origin="http://127.0.0.1:1")[1] == {"problem": registry.BUSY}
    visitor, again = camera(first["session"])
    assert (again["session"], rest(lost)) == (first["session"], {})
    assert "session" in camera(speaker=True)[1]
    assert rest(visitor) == {"problem": registry.DISPLACED}


def test_a_feed_ends_though_a_displaced_page_goes_on_sending():
    closed = feed.Feed("")
    closed.close()
    closed.put(*FrameReader().read(blank()))
    assert closed.take() is None


@pytest.mark.parametrize(
    ("limit", "problem"),
    [("LIVE_VISITOR_S", connection.TIME_IS_UP), ("LIVE_SILENCE_S", connection.NO_FRAMES)],
    ids=["time", "silence"],
)
def test_a_visitor_gives_the_place_up_in_time(camera, monkeypatch, limit, problem):
    monkeypatch.setattr(settings, limit, 0.01)
    assert rest(camera()[0]) == {"problem": problem}


def test_only_a_few_visitors_stopped_sessions_are_held(client, camera, monkeypatch):
    monkeypatch.setattr(settings, "LIVE_STOPPED", 1)
    sessions = []
    for speaker in (True, False, False, False):
        socket, first = camera(speaker=speaker)
        socket.send("stop")
        sessions.append(first["session"])
        rest(socket)
    assert [client.put(f"live/{s}").status_code for s in sessions] == [204, 404, 204, 204]


def test_bad_frames_are_refused(camera):
    refused = {
        "not a JPEG": [b"short", blank()[:8] + b"junk", blank(63), blank(976), blank(2000, 2000)],
        "times must rise": [blank(time_s=time_s) for time_s in (-1, 0, 1e6, float("nan"))],
    }
    for problem, frames in refused.items():
        for frame in frames:
            socket, _ = camera()
            socket.send(blank())
            socket.send(frame)
            said = rest(socket)
            assert said["taken"] == 1 and problem in said["problem"]
    socket, _ = camera()
    assert socket.protocol.extensions == []
    with suppress(ConnectionClosed):
        socket.send(bytes(settings.LIVE_FRAME_BYTES + 1))
    assert rest(socket) == {}
