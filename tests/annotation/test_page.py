"""The annotation page in Chromium, and who can reach it."""

import json
from argparse import Namespace

import httpx
import pytest
from playwright.sync_api import expect

import app
from annotation.cli import main
from annotation.page.server import serve_page
from annotation.switching import use
from cricshot.models.history import live_model
from cricshot.web.server import build_page, launch
from tests.stores import add_clips, shots, take, vote

MARKUP = "<img src=x onerror=fail()>"


@pytest.fixture
def url(store):
    with serve_page(store, port=0) as address:
        yield address


def test_a_dispute_is_watched_and_settled(store, url, open_page, tmp_path, capsys):
    [clip] = add_clips(store, tmp_path / "in", 1)
    store.add_labels(clip.id, [vote(MARKUP, "pull"), vote("b", "hook")])
    assert main(["status", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["disputed"] == [clip.id]
    page = open_page(url)
    expect(page.locator("#missing")).to_contain_text("Reverse sweepneeds 2 more clips")
    page.get_by_role("tab", name="Agreement").click()
    expect(page.locator("#agreement")).to_contain_text(MARKUP)
    page.get_by_role("tab", name="Disputes").click()
    page.wait_for_function("document.querySelector('#dispute video')?.currentTime > 0.1")
    page.locator("#ruling input").click()
    page.get_by_role("option", name="Hook").click()
    page.get_by_role("button", name="Settle").click()
    expect(page.locator("#dispute")).to_contain_text("Nothing is disputed")
    assert shots(store) == {"0.mp4": "hook"}


def test_the_buttons_fine_tune_and_roll_back(
    store, url, open_page, small_bundle, clips_of, pose_model
):
    use(str(small_bundle))
    page = open_page(url)
    page.get_by_role("button", name="Fine-tune now").click()
    expect(page.get_by_text("no settled labels")).to_be_visible()
    for path in clips_of("cover_drive", 2):
        take(store, path, label="cover_drive")
    page.get_by_role("button", name="Fine-tune now").click()
    expect(page.get_by_role("button", name="Cancel the job")).to_be_visible()
    expect(page.locator("#job")).to_contain_text("tuned-1 went live")
    page.get_by_role("tab", name="Training").click()
    expect(page.locator("#curves .scatterlayer .trace")).to_have_count(6)
    page.get_by_role("tab", name="Models").click()
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#history")).to_contain_text("rolled back to")
    assert live_model() == "small"


@pytest.mark.parametrize(
    "headers",
    [{"Host": "demo.invalid"}, {"Origin": "http://demo.invalid"}, {"X-Forwarded-For": "a proxy"}],
)
def test_a_proxy_or_another_site_is_turned_away(url, headers):
    assert httpx.get(f"{url}/config").status_code == 200
    assert httpx.get(f"{url}/config", headers=headers).status_code == 403
    assert httpx.post(f"{url}/gradio_api/queue/join", headers=headers).status_code == 403


def test_the_demo_holds_nothing_of_the_annotation_page(store, url, pipeline, tmp_path):
    [clip] = add_clips(store, tmp_path / "in", 1)
    demo = build_page(lambda: pipeline, {})
    with httpx.Client(base_url=launch(demo, None, None, wait=False)) as visitor:
        assert not any(f.fn.__module__.startswith("annotation") for f in demo.fns.values() if f.fn)
        assert httpx.get(f"{url}/clips/{clip.id}").headers["content-type"] == "video/mp4"
        assert "video" not in visitor.get(f"/clips/{clip.id}").headers["content-type"]
        assert visitor.get(f"/gradio_api/file={store.path(clip)}").status_code == 403
        assert httpx.get(f"{url}/gradio_api/file={store.path(clip)}").status_code == 403
        assert "--public" in visitor.get("/", headers={"Host": "demo.invalid"}).text
    demo.close()


@pytest.mark.parametrize(
    ("host", "setting", "served"),
    [
        (None, {}, True),
        ("0.0.0.0", {}, False),
        (None, {"GRADIO_SERVER_NAME": "0.0.0.0"}, False),
        (None, {"GRADIO_SHARE": "True"}, False),
        (None, {"SPACE_ID": "club/demo"}, False),
    ],
)
def test_the_app_serves_it_only_when_local(store, monkeypatch, capsys, host, setting, served):
    monkeypatch.setattr(app.serve, "run", lambda options: 0)
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    app.run(Namespace(host=host, public=False))
    assert ("annotation page" in capsys.readouterr().out) == served
