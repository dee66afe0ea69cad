"""Takes the README's picture: the page's answer to a real clip, drawn on a plain ground.

python benchmarks/picture.py CLIP docs/page.png
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from PIL import Image
from playwright.sync_api import ViewportSize, sync_playwright

from cricshot.pipeline import Pipeline, load_pipeline
from cricshot.video.reader import read_clip
from cricshot.web.inputs import public_examples
from cricshot.web.server import build_page, launch
from tests.videos import clip_of

GROUND = (22, 60, 48)
VIEW = ViewportSize(width=1440, height=1020)


def main(path: Path, target: Path) -> None:
    pipeline, clip = load_pipeline(), read_clip(path)
    frame = np.full((clip.height, clip.width, 3), GROUND, np.uint8)
    plain = clip_of([frame] * len(clip), clip.times)
    detections, analysis = pipeline.detect(clip), pipeline.analyse(clip, "clip.mp4")
    # The page is given the real answer, and never sees the footage.
    with (
        patch("cricshot.web.serving.storage.read_clip", return_value=plain),
        patch("cricshot.web.replay._plays_as", return_value=False),
        patch.object(Pipeline, "detect", return_value=detections),
        patch.object(Pipeline, "classify_all", return_value=analysis),
        sync_playwright() as playwright,
        TemporaryDirectory() as folder,
    ):
        url = launch(
            build_page(lambda: pipeline, public_examples()), host=None, port=None, wait=False
        )
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=VIEW)
        page.goto(url)
        page.locator("#upload input").set_input_files(shutil.copy(path, f"{folder}/clip.mp4"))
        page.wait_for_function("document.querySelector('#replay video')?.readyState > 2")
        page.locator(".strip button").nth(3).click()
        page.evaluate("scrollTo(0, 0)")
        page.wait_for_timeout(1500)
        page.screenshot(path=target)
    Image.open(target).save(target, optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
