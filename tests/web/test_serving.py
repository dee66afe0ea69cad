"""What a page serves, what it refuses, and when it deletes what visitors sent."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from starlette.routing import WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from cricshot.innings.shot_list import Library
from cricshot.web.inputs import folder_examples
from cricshot.web.serving import settings
from cricshot.web.serving.request_filter import RequestFilter
from cricshot.web.serving.settings import listen_address
from cricshot.web.serving.storage import TempStorage, temp_storage
from tests.stores import add_clips
from tests.web.crowd import ask, clip, upload

MB = 10**6


def age(top, seconds):
    for path in (top, *top.rglob("*")):
        os.utime(path, (time.time() - seconds,) * 2)


def held(storage, size, idle_s):
    with storage.result() as folder:
        (folder / "clip").write_bytes(bytes(size))
    age(folder, idle_s)
    return folder


def test_the_same_file_from_two_visitors_is_held_apart(site, tmp_path):
    path = clip(tmp_path, 15)
    [mine], [yours] = (upload(site.api, path).json() for _ in range(2))
    event = ask(site.api, mine).json()["event_id"]
    assert "15 frames" in site.api.get(f"call/classify/{event}").text
    assert site.api.get(f"file={mine}").status_code == 403
    assert site.api.get(f"file={yours}").content == path.read_bytes()


def test_nothing_but_uploads_and_results_is_served_or_read(site, store, tmp_path, monkeypatch):
    """The home here lies under the current folder, the temporary one, and one that is allowed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(site.page, "allowed_paths", [str(tmp_path)])
    [stored] = add_clips(store, tmp_path / "in", 1)
    scan = Library(temp_storage().new_path(served=False)).open(clip(tmp_path, 15), keep=True)
    (link := temp_storage().new_path()).symlink_to(tmp_path)
    inside = store.path(stored).relative_to(tmp_path)
    dotted = f"{temp_storage().served}/%2E%2E/{scan.video().relative_to(temp_storage().root)}"
    for path in (store.path(stored), inside, link / inside, scan.video(), dotted):
        assert site.api.get(f"file={path}").status_code == 403
        assert site.api.get(f"file/{path}").status_code == 404
    for path in (store.path(stored), inside, link / inside, scan.video()):
        assert ask(site.api, path).status_code == 403
    link.unlink()


def test_the_server_fetches_no_address_for_a_visitor(site):
    for answer in (site.api.get(f"file={site.url}config"), ask(site.api, f"{site.url}config")):
        assert (answer.status_code, "was uploaded to this page" in answer.text) == (403, True)


def test_gradios_other_routes_are_refused(site):
    for route in ("run/classify", "process_recording", "run-history/connect"):
        assert site.api.post(route, json={"data": [None]}).status_code == 404
    assert site.api.get("deep_link", params={"session_hash": "a"}).status_code == 404
    assert site.api.get(f"{site.url}monitoring/summary").status_code == 403
    config = site.api.get(f"{site.url}config").json()
    assert (config["analytics_enabled"], config["run_history"]) == (False, False)


def test_a_private_pages_websockets_are_for_this_machine_too():
    async def greet(socket):
        await socket.accept()
        await socket.send_text("hello")

    def greeting(private, **headers):
        client = TestClient(RequestFilter(WebSocketRoute("/", greet), private))
        with client.websocket_connect("ws://127.0.0.1:1/", headers=headers) as socket:
            return socket.receive_text()

    assert greeting(True, origin="http://127.0.0.1:1") == "hello"
    for headers in ({"origin": "http://a.example"}, {"host": "a.example"}, {"forwarded": "for=a"}):
        assert greeting(False, **headers) == "hello"
        with pytest.raises(WebSocketDisconnect):
            greeting(True, **headers)


def test_the_store_is_not_offered_as_examples(store, tmp_path):
    add_clips(store, tmp_path / "in", 1)
    assert list(folder_examples(tmp_path)) == ["in/0.mp4"]


def test_a_refused_or_broken_upload_leaves_nothing(site, tmp_path, monkeypatch):
    before, path = {*temp_storage().served.iterdir()}, clip(tmp_path, 15)
    form = {"content-type": "multipart/form-data; boundary=b"}
    half = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\nhalf'
    assert site.api.post("upload", content=half, headers=form).status_code == 400
    monkeypatch.setattr(temp_storage(), "free_bytes", lambda: settings.SPARE_BYTES)
    answer = upload(site.api, path)
    assert (answer.status_code, "no room on its disk" in answer.text) == (507, True)
    assert {*temp_storage().served.iterdir()} <= before


def test_unused_uploads_and_idle_visitors_are_forgotten(site, tmp_path):
    [old], [new] = (upload(site.api, clip(tmp_path, frames)).json() for frames in (15, 16))
    age(Path(old).parents[1], settings.KEPT_S + 1)
    holder = site.page.state_holder
    holder["idle"].is_closed = holder["active"].is_closed = True
    holder.time_last_used["idle"] = datetime.now() - timedelta(seconds=settings.KEPT_S + 1)
    # Playwright may have an event loop running on this thread.
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, site.page.clean_up()).result()
    assert (Path(old).parents[1].exists(), Path(new).exists()) == (False, True)
    assert ("idle" in holder, "active" in holder) == (False, True)


def test_room_is_made_only_from_what_is_idle(tmp_path):
    storage = TempStorage(tmp_path)
    folders = [held(storage, MB, settings.PROTECTED_S + more_s) for more_s in (200, 100, -100)]
    assert storage.sweep(3.5 * MB) and all(folder.exists() for folder in folders)
    assert storage.reserve(MB, 3.5 * MB)
    assert [folder.exists() for folder in folders] == [False, True, True]
    # The first upload is still on its way, and counts.
    assert storage.reserve(2 * MB, 3.5 * MB) is None
    assert folders[2].exists()


def test_a_new_server_clears_up_after_a_killed_one_only(tmp_path):
    running, killed = TempStorage(tmp_path), TempStorage(tmp_path)
    killed._running.release()
    (killed.root / "running.lock").touch()
    for storage in (running, killed):
        age(storage.root, 3600)
    TempStorage(tmp_path).close()
    assert list(tmp_path.iterdir()) == [running.root]


def test_only_a_space_listens_beyond_loopback_unasked(monkeypatch):
    monkeypatch.delenv("GRADIO_SERVER_NAME", raising=False)
    assert listen_address(None) == "127.0.0.1"
    monkeypatch.setenv("SPACE_ID", "club/demo")
    assert listen_address(None) == "0.0.0.0"
