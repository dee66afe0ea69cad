"""Fails when Gradio moves a private part that the pages rely on, or other code comes to use one."""

import re
from pathlib import Path

import gradio as gr
import httpx
import pytest
from gradio_client import Client

from cricshot.web.server import launch
from cricshot.web.serving import gradio_internals as internals
from cricshot.web.serving.page import Page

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
    config, selectors, messages = internals.BROWSER.values()
    classes = re.findall(r"\.([\w-]+)", " ".join(selectors.values()))
    texts = [*messages["lost"], *(text for text in messages.values() if isinstance(text, str))]
    wanted = [config, *classes, *texts, *internals.STYLED]
    assert [text for text in wanted if text.encode() not in source] == []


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
