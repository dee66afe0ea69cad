"""Fails when Gradio moves a private part that the pages rely on, or other code comes to use one."""

import re
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import gradio as gr
import httpx
import pytest
from gradio_client import Client
from playwright.sync_api import expect

from cricshot.web.server import launch
from cricshot.web.serving import gradio_internals as internals
from cricshot.web.serving.page import Page
from tests.web.crowd import PATIENCE_S

GRADIO, ROOT = Path(gr.__file__).parent, Path(__file__).parents[2]


def test_only_attributes_that_gradio_has_are_set():
    page, video = gr.Blocks(analytics_enabled=False), gr.Video()
    before = {*vars(page)}, {*vars(page._queue)}
    internals.configure(page)
    assert ({*vars(page)}, {*vars(page._queue)}) == before
    assert callable(video.preprocess)
    assert internals.without_ffmpeg(video).preprocess(gr.FileData(path="a.webm")) == "a.webm"


def test_an_update_is_not_sent_as_an_edit_of_the_one_before():
    with Page("Other", private=True) as page:
        gr.Button().click(dict, None, gr.JSON())
    [event], skip = page.fns.values(), gr.skip()
    for update in ({"path": "a.mp4"}, skip):
        [sent] = page.handle_streaming_diffs(event, [update], "visitor", "run", final=False)
    assert sent == [["replace", [], skip]]


def test_gradios_front_end_has_the_names_and_messages_that_our_scripts_look_for():
    built = (GRADIO / "templates" / "frontend" / "assets").glob("*.js")
    source = b"".join(path.read_bytes() for path in (*built, GRADIO / "routes.py"))
    config, session, selectors, messages = internals.BROWSER.values()
    classes = re.findall(r"\.([\w-]+)", " ".join(selectors.values()))
    texts = [*messages["lost"], *(text for text in messages.values() if isinstance(text, str))]
    wanted = [config, session, *classes, *texts, *internals.STYLED]
    assert [text for text in wanted if text.encode() not in source] == []


def test_a_page_that_is_slow_to_come_is_launched(monkeypatch):
    monkeypatch.setattr(httpx, "head", Mock(side_effect=httpx.ReadTimeout("timed out")))
    with Page("Slow", private=True) as page:
        gr.Button()
    with closing(page):
        assert httpx.get(launch(page, None, None, wait=False), timeout=PATIENCE_S).is_success


@pytest.fixture
def served():
    def report(_):
        return [internals.session_id(), *internals.current_states([state, answer]).values()]

    with Page("Other", private=True) as page:
        state, answer = gr.State("held"), gr.JSON()
        gr.Button().click(report, state, answer)
    yield page, launch(page, None, None, wait=False)
    page.close()


def test_sessions_uploads_and_routes_are_where_we_look_for_them(served):
    page, url = served
    client = Client(url, verbose=False, analytics_enabled=False)
    assert client.predict(api_name="/report") == [client.session_hash, "held"]
    client.close()
    session = page.state_holder[client.session_hash]
    assert session.config_values and session.is_closed in (True, False)
    session.is_closed = True
    internals.prune_sessions(page, idle_s=-1)
    assert client.session_hash not in page.state_holder

    config = httpx.get(f"{url}config").json()
    assert (f"{config['api_prefix']}/", config["root"] + "/") == (internals.API_PREFIX, url)
    with httpx.Client(base_url=url.rstrip("/") + internals.API_PREFIX) as api:
        assert api.get("app_id").json()["app_id"] == config["app_id"]
        upload = {"files": {"files": ("a.mp4", b"clip")}, "params": {"upload_id": "mine"}}
        [path] = api.post(internals.UPLOAD_ROUTE, **upload).json()
        assert api.get(internals.FILE_ROUTE + path).content == b"clip"


def test_no_other_module_imports_from_inside_gradio():
    sources = (path for top in ("cricshot", "annotation") for path in (ROOT / top).rglob("*.py"))
    inside = re.compile(r"^\s*(from|import) gradio\.", re.M)
    users = [path.name for path in sources if inside.search(path.read_text(encoding="utf-8"))]
    assert users == ["gradio_internals.py"]


def test_tabs_of_one_browser_do_not_use_up_its_connections_and_say_when_they_close(served, browser):
    page, url = served
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        for _ in range(7):
            (tab := context.new_page()).goto(url)
            tab.get_by_role("button", name="Run").click()
            expect(tab.get_by_text("held")).to_be_visible()
        *others, last = page.state_holder.session_data.values()
        tab.goto("about:blank")
        deadline = time.monotonic() + PATIENCE_S
        while not last.is_closed and time.monotonic() < deadline:
            time.sleep(0.05)
        assert [session.is_closed for session in (*others, last)] == [False] * 6 + [True]


def test_a_page_that_comes_back_from_the_browsers_cache_is_open_again(served, browser):
    page, url = served
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        (tab := context.new_page()).goto(url)
        tab.get_by_role("button", name="Run").click()
        expect(tab.get_by_text("held")).to_be_visible()
        [session] = page.state_holder.session_data.values()
        # Playwright turns that cache off, so these are the events that it would raise.
        transition = "name => dispatchEvent(new PageTransitionEvent(name, { persisted: true }))"
        for name, is_closed in (("pagehide", True), ("pageshow", False)):
            with tab.expect_response(lambda response: response.status == 204):
                tab.evaluate(transition, name)
            assert session.is_closed == is_closed
