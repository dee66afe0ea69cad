"""The room: phones get their own answers, and only what they agree to show reaches the wall."""

import re
import socket
from dataclasses import replace
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from cricshot.vision.keypoints import KEYPOINTS, TOE
from cricshot.web.room import listener
from cricshot.web.room.figure import Figure
from cricshot.web.room.room import ANSWERS_EACH, Answer, Room
from cricshot.web.room.tab import speaker_notice
from cricshot.web.room.views import WALL
from cricshot.web.serving import settings
from cricshot.web.serving.storage import temp_storage
from tests import fakes, videos
from tests.web.crowd import PATIENCE_S, ask, clip, public_page, upload

NETWORKS = listener.networks


@pytest.fixture(scope="module", autouse=True)
def loopback_only():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listener, "networks", lambda: {listener.LOOPBACK: "this machine only"})
        patch.setattr(listener, "ROOM_PORT", 0)
        yield


@pytest.fixture(scope="module")
def private():
    with public_page(private=True) as served:
        yield served


def browser_at(url, **options):
    client = httpx.Client(base_url=url, timeout=PATIENCE_S, verify=False, **options)
    client.get("")
    return client


def address_on(wall):
    return re.search(r'<a href="([^"]+)"', wall.get("state").text)[1]


@pytest.fixture
def wall(private):
    """The speaker's browser, with the room open."""
    speaker = browser_at(f"{private.url}wall/")
    speaker.post("open", params={"network": listener.LOOPBACK}).raise_for_status()
    yield speaker
    speaker.post("close")


def answered(phone, path=None):
    if path:
        assert phone.post("clip", content=path.read_bytes()).status_code == 202
    while 'id="pending"' in (text := phone.get("state?wait").text):
        pass
    return text


def answer_ids(text):
    return re.findall(r'data-answer="(\w+)"', text)


def tiles(wall):
    return re.findall(r'id="tile-(\w+)"', wall.get("state").text)


def held():
    return {*temp_storage().root.glob("*served/*")}


def test_a_stroke_is_on_the_wall_only_while_its_sender_agrees(private, open_page, tmp_path):
    page = open_page(private.url)
    page.get_by_role("tab", name="Room").click()
    wall = page.frame_locator("#wall")
    wall.get_by_role("button", name="Open the room").click()
    expect(wall.locator("svg.qr")).to_be_visible()
    phone = open_page(wall.locator("#join a").get_attribute("href"))
    with private.model.held_up():
        phone.get_by_label("Film a stroke").set_input_files(clip(tmp_path, 15))
        expect(wall.locator("#waiting")).to_have_text("1 clip on the way")
    expect(phone.locator(".answer")).to_contain_text(re.compile("Pull.*15 frames", re.S))
    expect(wall.locator("#waiting")).to_be_empty()
    box, shown = phone.get_by_label("Show this on the wall"), wall.locator("#tiles article")
    assert (box.is_checked(), shown.count()) == (False, 0)

    box.check()
    expect(shown).to_have_text(re.compile("Pull"))
    expect(wall.locator("#mix p")).to_have_text("Pull 1")
    box.uncheck()
    expect(shown).to_have_count(0)
    box.check()
    expect(shown).to_have_count(1)
    wall.get_by_role("button", name="Clear the wall").click()
    expect(shown).to_have_count(0)
    phone.reload()
    expect(box).not_to_be_checked()
    wall.get_by_role("button", name="Full screen", exact=True).click()
    expect(page.locator("#wall:fullscreen")).to_have_count(1)
    # Chromium leaves full screen by itself for a dialog that is shown.
    wall.locator("html").evaluate("() => { window.confirm = () => true }")
    wall.get_by_role("button", name="Close the room").click()
    expect(wall.get_by_role("button", name="Open the room")).to_be_visible()
    expect(page.locator("#wall:fullscreen")).to_have_count(0)


def test_a_phone_says_what_became_of_its_newest_clip_alone(private, wall, open_page, tmp_path):
    phone, path = open_page(address_on(wall)), clip(tmp_path, 15)
    box, failure = phone.get_by_label("Choose a video"), phone.get_by_text("is not a video")
    box.set_input_files({"name": "junk.mp4", "mimeType": "video/mp4", "buffer": b"no video"})
    expect(failure).to_be_visible()

    phone.route("**/clip", lambda route: route.abort(), times=1)
    with phone.expect_response("**/state"):
        box.set_input_files(path)
    expect(box).to_be_enabled()
    expect(phone.get_by_role("alert")).to_contain_text("send it again")
    expect(failure).to_be_hidden()

    with private.model.held_up():
        box.set_input_files(path)
        expect(phone.locator("#pending")).to_be_visible()
        expect(failure).to_be_hidden()
    expect(phone.locator(".answer")).to_contain_text("Pull")
    expect(phone.get_by_role("alert")).to_have_count(0)


def test_phones_wait_in_line_behind_the_speaker_for_their_own_answers(private, wall, tmp_path):
    phones, before = {n: browser_at(address_on(wall)) for n in (15, 16, 17)}, held()
    with private.model.held_up():
        for place, (frames, phone) in enumerate(phones.items()):
            phone.post("clip", content=clip(tmp_path, frames).read_bytes())
            while place and f"number {place} in" not in phone.get("state").text:
                pass
            assert place or private.model.asked.acquire(timeout=PATIENCE_S)
        assert phones[15].get("clip?bytes=1").status_code == 409
        event = ask(private.api, *upload(private.api, clip(tmp_path, 18)).json()).json()["event_id"]
        assert private.model.asked.acquire(timeout=PATIENCE_S)
        assert "number 3 in" in phones[17].get("state").text
    assert "18 frames" in private.api.get(f"call/classify/{event}").text
    for frames, phone in phones.items():
        assert re.findall(r"\d+ frames", answered(phone)) == [f"{frames} frames"]
    assert held() <= before
    [first] = answer_ids(answered(phones[15]))
    assert (phones[16].put(f"wall/{first}").status_code, tiles(wall)) == (404, [])


@pytest.mark.parametrize(("shots", "last"), [(5, "Hook 1"), (7, "Others 3")])
def test_the_mix_counts_a_guess_as_not_sure_as_a_live_tally_does(shots, last):
    room, names = Room(None, None, 0), ("pull", "sweep", "flick", "scoop", "hook", "lofted", "cut")
    analyses = [replace(fakes.analysis(), shot=name) for name in names[:shots]]
    room.wall = [Answer("", one) for one in [*analyses, fakes.analysis(status="uncertain")][::-1]]
    bars = re.findall(r"<span>(.+)</span> <b>(\d+)", WALL.open_room(room, "http://room"))
    expected = ["Pull 1", "Sweep 1", "Flick 1", "Scoop 1", last, "Not sure 1"]
    assert [" ".join(bar) for bar in bars] == expected


@pytest.mark.parametrize(("width", "height"), [(375, 740), (844, 390), (1280, 720)])
def test_a_full_wall_has_large_tiles_and_fits_a_projector_whole(wall, open_page, width, height):
    page, room = open_page(str(wall.base_url)), Room(None, None, 0)
    room.wall = [Answer(str(number), fakes.analysis()) for number in range(12)]
    page.route("**/state", lambda route: route.fulfill(body=WALL.open_room(room, "http://room")))
    page.set_viewport_size({"width": width, "height": height})
    tile = page.locator("#tiles article").last
    assert tile.evaluate("tile => Math.min(tile.offsetWidth, tile.offsetHeight)") >= 140
    whole = page.locator("html").evaluate("page => [page.scrollWidth, page.scrollHeight]")
    assert whole[0] == width and (width < 1280 or whole[1] == height)


def test_one_phone_cannot_fill_the_wall(wall, tmp_path):
    phone, path = browser_at(address_on(wall)), clip(tmp_path, 15)
    for _ in range(ANSWERS_EACH + 1):
        own = answer_ids(answered(phone, path))
        phone.put(f"wall/{own[0]}")
    assert (tiles(wall), len(own)) == (own, ANSWERS_EACH)


def test_what_will_not_do_is_refused_without_waiting(private, wall, tmp_path):
    phone, before = browser_at(address_on(wall)), held()
    (junk := tmp_path / "junk").write_bytes(b"no video")
    long = videos.encode(tmp_path / "long.mp4", videos.scene(18), fps=1)
    with private.model.held_up():
        assert "is not a video" in answered(phone, junk)
        assert re.findall("is not a video|longer than 15", answered(phone, long)) == [
            "longer than 15"
        ]
    refusal = phone.get("clip", params={"bytes": settings.ROOM_UPLOAD_BYTES + 1})
    assert (refusal.status_code, "larger than 100 MB" in refusal.text) == (413, True)
    assert phone.post("clip", content=iter([b"of no stated size"])).status_code == 411
    phone.cookies.clear()
    assert phone.post("clip", content=b"from nobody").status_code == 403
    assert held() <= before


def test_the_listener_serves_only_an_open_rooms_phones(private, wall, tmp_path):
    phone, before = browser_at(url := httpx.URL(address_on(wall))), held()
    for path in ("/", "/config", "/wall/", "/wall/state", "/gradio_api/info", f"/{'0' * 16}/"):
        assert phone.get(url.join(path), follow_redirects=True).status_code == 404
    for path in ("/wall/clear", "wall/clear", "clear"):
        assert phone.post(url.join(path)).status_code in (404, 405)
    assert (
        wall.post("clear", headers={"origin": f"http://{url.netloc.decode()}"}).status_code == 403
    )
    with private.model.held_up():
        phone.post("clip", content=clip(tmp_path, 15).read_bytes())
        wall.post("close")
        assert held() <= before
    with pytest.raises(httpx.ConnectError):
        phone.get("")
    assert wall.post("open", params={"network": "elsewhere"}).status_code == 409


def test_on_a_public_page_only_the_link_makes_a_speaker(site, tmp_path, monkeypatch):
    visitor = browser_at(f"{site.url}wall/", headers={"x-forwarded-for": "192.0.2.1"})
    assert "Room" not in [getattr(block, "label", "") for block in site.page.blocks.values()]
    refused = [visitor.get(path) for path in ("", "?key=é", "state")]
    refused += map(visitor.post, ("open", "clear", "close"))
    assert {reply.status_code for reply in refused} == {403}

    link = speaker_notice(site.page, site.url).split()[-1]
    assert visitor.get(link, follow_redirects=True).url == f"{site.url}wall/"
    visitor.post("open", params={"page": f"{site.url}wall/"})
    phone = browser_at(address := address_on(visitor))
    assert address.startswith(f"{site.url}room/")
    assert "15 frames" in answered(phone, clip(tmp_path, 15))
    visitor.post("close")
    assert phone.get("state").status_code == 404
    monkeypatch.setenv("SPACE_ID", "club/demo")
    assert site.page.speaker_key not in speaker_notice(site.page, site.url)


def test_the_network_that_phones_are_likeliest_on_is_offered_first(monkeypatch):
    cards = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "wlan0": "192.168.1.9", "eth0": "10.0.0.1"}
    addresses = {n: [SimpleNamespace(family=socket.AF_INET, address=a)] for n, a in cards.items()}
    states = {name: SimpleNamespace(isup=name != "eth0") for name in cards}
    monkeypatch.setattr("psutil.net_if_addrs", lambda: addresses)
    monkeypatch.setattr("psutil.net_if_stats", lambda: states)
    assert [*NETWORKS()] == ["192.168.1.9", "172.17.0.1", "127.0.0.1"]


def test_a_figure_is_centred_whatever_the_camera_did_and_has_no_faint_joint():
    unseen = fakes.analysis().evidence
    skeletons = np.tile([500.0, 300, 1], (3, len(KEYPOINTS), 1))
    skeletons[:, TOE] = [(400, 300, 1), (0, 0, 0.1), (600, 400, 1)]
    skeletons[..., 0] += [[0], [70], [140]]
    figure = Figure.of(replace(unseen, skeletons=skeletons))
    assert figure.bat == tuple(
        f"M50.0,29.5 {toe}" for toe in ("9.0,29.5", "50.0,50.0", "91.0,70.5")
    )
    assert Figure.of(unseen) is None
