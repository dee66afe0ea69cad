"""A crowd at the page and at the endpoint: each gets their own answer, or "busy"."""

import asyncio
import errno
from concurrent.futures import as_completed
from itertools import islice
from pathlib import Path

import gradio as gr
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from cricshot.errors import DiskFullError
from cricshot.web.serving.job_queue import BusyError, JobQueue
from cricshot.web.serving.page import error_message, showing_errors
from cricshot.web.serving.storage import temp_storage
from tests.web.crowd import PATIENCE_S, ask, clip, send


def test_a_place_is_given_up_however_its_task_ends():
    async def scene():
        queue, places = JobQueue("clips", 2), []

        async def stand():
            places.append(queue.join())
            await asyncio.Event().wait()

        first, second = (asyncio.create_task(stand()) for _ in range(2))
        await asyncio.sleep(0)
        with pytest.raises(BusyError):
            queue.join()
        assert [turn.is_set() for turn in places] == [True, False]
        first.cancel()
        await asyncio.wait_for(places[1].wait(), PATIENCE_S)
        second.cancel()
        return await queue.run(lambda: "done")

    # Playwright may have an event loop running on this thread.
    assert JobQueue("test", 1)._worker.submit(asyncio.run, scene()).result() == "done"


def test_each_caller_gets_their_own_answer_or_busy_and_nothing_is_kept(site, tmp_path):
    client = Client(site.url, verbose=False, analytics_enabled=False)
    paths = {frames: clip(tmp_path, frames) for frames in range(15, 20)}
    before = {*temp_storage().served.iterdir()}
    with site.model.held_up():
        jobs = {client.submit(handle_file(p), api_name="/classify"): n for n, p in paths.items()}
        futures = {job.future: job for job in jobs}
        refused = [futures[future] for future in islice(as_completed(futures, PATIENCE_S), 2)]
    for job, frames in jobs.items():
        answer = job.result()
        if job in refused:
            assert (answer["status"], "busy" in answer["error"]) == ("error", True)
        else:
            assert (answer["file"], answer["notes"]) == ("clip.mp4", [f"{frames} frames"])
    assert {*temp_storage().served.iterdir()} <= before
    assert client.session_hash not in site.page.state_holder
    client.close()


def test_visitors_see_their_place_or_busy_and_then_their_own_answer(site, open_page, tmp_path):
    client = Client(site.url, verbose=False, analytics_enabled=False)
    with site.model.held_up():
        job = client.submit(handle_file(clip(tmp_path, 15)), api_name="/classify")
        assert site.model.asked.acquire(timeout=PATIENCE_S)
        first = open_page(site.url)
        send(first, clip(tmp_path, 16))
        expect(first.locator("#queue-notice")).to_contain_text("You are number 1 in the queue")
        second = open_page(site.url)
        send(second, clip(tmp_path, 18))
        expect(second.locator("#queue-notice")).to_contain_text("You are number 2 in the queue")

        late = open_page(site.url)
        send(late, clip(tmp_path, 17))
        expect(late.locator("#queue-notice")).to_contain_text("The server is busy")
        expect(late.locator("#verdict")).to_contain_text("This has no answer yet")
        late.get_by_role("tab", name="Models").click()
        expect(late.locator("#leaderboard tbody tr").first).to_be_visible()
    expect(first.locator(".verdict")).to_contain_text("16 frames")
    expect(second.locator(".verdict")).to_contain_text("18 frames")
    late.get_by_role("tab", name="Classify").click()
    late.get_by_role("button", name="Try again").click()
    expect(late.locator(".verdict")).to_contain_text("17 frames")
    expect(late.locator("#queue-notice .card")).to_have_count(0)
    assert job.result()["notes"] == ["15 frames"]
    client.close()


def test_consent_for_one_clip_does_not_outlast_that_clip(site, open_page, store, tmp_path):
    page = open_page(site.url)
    send(page, clip(tmp_path, 15))
    expect(page.locator("#replay video")).to_be_visible()
    page.get_by_text("Wrong? Suggest the shot").click()
    page.locator("#suggest").get_by_label("It is").click()
    page.get_by_role("option", name="Hook").click()
    page.get_by_label("I may share this clip").check()
    client = Client(site.url, verbose=False, analytics_enabled=False)
    with site.model.held_up():
        client.submit(handle_file(clip(tmp_path, 16)), api_name="/classify")
        assert site.model.asked.acquire(timeout=PATIENCE_S)
        page.get_by_role("button", name="Send for review").click()
        expect(page.locator("#queue-notice")).to_contain_text("You are number 1 in the queue")
        page.locator("#upload").get_by_label("Clear").click()
        expect(page.locator("#verdict .welcome")).to_be_visible()
    expect(page.get_by_text("you have opened another video")).to_be_visible()
    assert store.clips() == []
    client.close()


def test_an_answer_deletes_its_own_file_and_not_its_neighbour(site, tmp_path):
    files = [("files", (f"{n}.mp4", clip(tmp_path, n).read_bytes())) for n in (15, 16)]
    first, second = map(Path, site.api.post("upload", files=files).json())
    site.api.get(f"call/classify/{ask(site.api, first).json()['event_id']}")
    assert (first.exists(), second.exists()) == (False, True)


def test_a_full_disk_is_named_without_its_path():
    with pytest.raises(gr.Error, match="The server's disk is full") as caught, showing_errors():
        raise DiskFullError(errno.ENOSPC, "No space left on device", "/srv/secret")
    assert "secret" not in caught.value.message
    assert "secret" not in error_message(OSError(errno.EACCES, "Denied", "/srv/secret"))
