"""A public page whose model is a stand-in that a test can hold up."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import numpy as np

from cricshot.web.server import build_page, launch
from tests import fakes, videos

PATIENCE_S = 90


class Counter:
    """Its answer tells how many frames it was given, so that no two clips' can be mixed up."""

    name, labels = "counter", fakes.LABELS

    def __init__(self):
        self.may_answer, self.asked = threading.Event(), threading.Semaphore(0)
        self.may_answer.set()

    def analyse(self, clip, file):
        if not self.may_answer.is_set():
            self.asked.release()
        assert self.may_answer.wait(PATIENCE_S)
        first = replace(fakes.analysis(file), notes=(f"{len(clip)} frames",))
        second = replace(first, shot="sweep", hand="left", stroke=first.stroke.shifted(0.1))
        return replace(first, strokes=(first, second))

    @contextmanager
    def held_up(self):
        while self.asked.acquire(blocking=False):
            pass
        self.may_answer.clear()
        try:
            yield
        finally:
            self.may_answer.set()


@contextmanager
def public_page(examples=None, private=False):
    """It has one clip under way at a time, so that holding the model up makes a line."""
    model = Counter()
    with patch("cricshot.web.serving.job_queue.CLIPS_AT_ONCE", 1):
        page = build_page(lambda: model, examples or {}, private=private)
    url = launch(page, None, None, wait=False)
    with httpx.Client(base_url=f"{url}gradio_api/", timeout=PATIENCE_S) as api:
        yield SimpleNamespace(url=url, page=page, model=model, api=api)
    page.close()


def clip(folder, frames):
    """Each is called clip.mp4, as a room's phones would have it."""
    (folder / str(frames)).mkdir()
    pictures = np.full((frames, 180, 320, 3), 90, np.uint8)
    return videos.encode(folder / str(frames) / "clip.mp4", list(pictures))


def send(page, path, box="#upload"):
    page.locator(f"{box} input[type=file]").set_input_files(path)


def choose(page, dropdown, option):
    dropdown.click()
    page.get_by_role("option", name=option, exact=True).click()


def type_at_once(part, placeholder, text):
    """Type into a folded box, whose placeholder starts so, in the moment that it appears."""
    script = """(part, [placeholder, text]) => new MutationObserver((_, observer) => {
      const box = part.querySelector(`[placeholder^="${placeholder}"]`);
      if (!box) return;
      observer.disconnect();
      box.value = text;
      box.dispatchEvent(new Event("input", { bubbles: true }));
    }).observe(part, { childList: true, subtree: true })"""
    part.evaluate(script, [placeholder, text])


def upload(api, path):
    return api.post("upload", files={"files": (path.name, path.read_bytes())})


def ask(api, held_at):
    file = {"path": str(held_at), "meta": {"_type": "gradio.FileData"}}
    return api.post("call/classify", json={"data": [file]})
