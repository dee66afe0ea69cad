"""The annotation page in Chromium, and who can reach it."""

import json
import shutil
import time
from argparse import Namespace

import httpx
import pytest
from playwright.sync_api import expect

import app
from annotation import jobs
from annotation.cli import main
from annotation.jobs import use_model
from annotation.page import layout
from annotation.page.server import serve_page
from annotation.worker import work
from cricshot.dataset.labels import Annotation
from cricshot.dataset.snapshot import record_snapshot
from cricshot.models.history import events, live_model, models_folder
from cricshot.reports.candidate import REPORT, Report
from cricshot.web.server import build_page, launch
from tests.stores import add_clips, shots, take, vote
from tests.web.crowd import PATIENCE_S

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
    page.locator("#dispute").get_by_label("It shows").select_option("hook")
    page.get_by_role("button", name="Settle").click()
    expect(page.locator("#disputes")).to_contain_text("Nothing is disputed")
    assert shots(store) == {"0.mp4": "hook"}
    page.get_by_role("button", name="Undo the ruling").click()
    expect(page.locator("#dispute .outcome")).to_have_text("Disputed")
    assert shots(store) == {"0.mp4": "disputed"}


def test_settle_rules_only_on_the_clip_that_was_watched(store, url, open_page, tmp_path):
    clips = add_clips(store, tmp_path / "in", 3)
    for clip in clips:
        store.add_labels(clip.id, [vote("a", "pull"), vote("b", "hook")])
    page = open_page(url)
    page.get_by_role("tab", name="Disputes").click()
    shot, settle = (
        page.locator("#dispute").get_by_label("It shows"),
        page.get_by_role("button", name="Settle"),
    )
    shot.select_option("hook")
    settle.dblclick()
    expect(page.locator("#dispute h3")).to_have_text("0.mp4: Hook")
    settle.click()
    shot.select_option("flick")
    page.get_by_role("button", name="Next dispute").click()
    expect(page.locator("#dispute h3")).to_have_text("1.mp4: Disputed")
    expect(shot).to_have_value("")
    assert list(shots(store).values()) == ["hook", "disputed", "disputed"]
    assert len(store.history(clips[0].id)) == 3

    # Somebody else rules, and the page has not heard of it when Settle is pressed.
    stale = page.locator("#dispute form").get_attribute("data-action")
    assert main(["settle", "1.mp4", "pull"]) == 0
    page.locator("#dispute form").evaluate(
        "(f, old) => { f.dataset.action = old; f.shot.value = 'hook'; f.requestSubmit() }",
        stale,
    )
    expect(page.get_by_text("have just changed")).to_be_visible()
    assert list(shots(store).values()) == ["hook", "pull", "disputed"]


def test_a_labelled_clip_is_found_watched_and_corrected(store, url, open_page, tmp_path):
    *_, clip = add_clips(store, tmp_path / "in", 2, label="pull")
    add_clips(store, tmp_path / "more", 1, first=2, label="cover drive")
    page = open_page(url)
    page.get_by_role("tab", name="Clips").click()
    expect(page.locator("#clips button")).to_have_count(3)
    page.get_by_label("Find").fill("PULL")
    expect(page.locator("#clips button")).to_have_count(2)
    page.locator("#clips").get_by_role("button", name="1.mp4").click()
    page.wait_for_function("document.querySelector('#clip video')?.currentTime > 0")
    page.locator("#clip video").evaluate("video => { video.pause(); video.currentTime = 0.2 }")
    page.get_by_role("button", name="Use this frame").click()
    page.locator("#clip").get_by_label("It shows").select_option("hook")
    page.locator("#clip").get_by_label("Hand").select_option("left")
    page.get_by_role("button", name="Settle").click()
    expect(page.locator("#clip .outcome")).to_have_text("Hook")
    assert store.consensuses()[clip].annotation == Annotation(
        shot="hook", hand="left", contact_s=0.2
    )


def test_a_double_click_rolls_back_one_model_and_there_is_a_way_forward(
    store, url, open_page, small_bundle
):
    first, second = use_model(str(small_bundle)), use_model(str(small_bundle))
    page = open_page(url)
    page.get_by_role("tab", name="Models").click()
    page.get_by_role("button", name="Roll back").click(click_count=2, delay=300)
    expect(page.locator("#history")).to_contain_text("rolled back to")
    assert live_model() == first
    page.get_by_role("button", name="Make live again").click()
    expect(page.locator("#tiles")).to_contain_text(second)
    assert [event.model for event in events()] == [first, second, first, second]


def test_a_model_in_doubt_goes_live_only_when_approved(store, url, open_page, small_bundle):
    shutil.copytree(small_bundle, folder := models_folder() / "tuned-1")
    snapshot, doubt = record_snapshot(store).id, "It has forgotten 15 of your clips."
    report = Report(
        name="tuned-1", parent="cricshot", snapshot=snapshot, store_clips=0, doubts=[doubt]
    )
    (folder / REPORT).write_text(report.model_dump_json())
    jobs.Job(number=1, snapshot=snapshot, parent="cricshot").save()
    work(1)
    assert (jobs.latest_job().state, live_model()) == ("held", "cricshot")
    page = open_page(url)
    expect(page.locator("#job")).to_contain_text(doubt)
    page.get_by_role("button", name="Make tuned-1 live").click()
    expect(page.locator("#job")).to_contain_text("tuned-1 went live")
    assert (live_model(), main(["approve"])) == ("tuned-1", 1)


def test_the_buttons_fine_tune_and_roll_back(
    store, url, open_page, small_bundle, clips_of, pose_model
):
    use_model(str(small_bundle))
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


def test_a_tab_is_forgotten_once_it_has_been_left(store, browser, monkeypatch):
    monkeypatch.setattr(layout, "REFRESH_S", 3600)
    page = layout.build_page(store, None)
    monkeypatch.setattr("annotation.page.server.build_page", lambda *_: page)
    monkeypatch.setattr("cricshot.web.serving.page._CLEANUP_INTERVAL_S", 0.1)
    monkeypatch.setattr("cricshot.web.serving.page.KEPT_S", 0)
    with serve_page(store, port=0) as url, browser.new_context() as context:
        sessions = []
        for _ in range(2):
            (tab := context.new_page()).goto(url)
            expect(tab.locator("#missing")).to_contain_text("Reverse", timeout=PATIENCE_S * 1000)
            sessions.append(tab.evaluate("__gradio_session_hash__"))
        kept, left = sessions
        # A request that came later would open the session again.
        tab.wait_for_load_state("networkidle")
        with tab.expect_response(lambda response: response.status == 204):
            tab.evaluate("dispatchEvent(new PageTransitionEvent('pagehide'))")
        deadline = time.monotonic() + PATIENCE_S
        while left in page.state_holder and time.monotonic() < deadline:
            time.sleep(0.05)
        assert [name for name in sessions if name in page.state_holder] == [kept]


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
