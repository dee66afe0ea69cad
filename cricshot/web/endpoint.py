"""The /classify endpoint."""

from pathlib import Path
from typing import Any

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.errors import CricShotError, VideoError
from cricshot.web.choices import Live
from cricshot.web.serving.housekeeping import forget_session
from cricshot.web.serving.line import BusyError, Line
from cricshot.web.serving.scratch import scratch
from cricshot.web.serving.turns import UNLIMITED
from cricshot.web.troubles import failure
from cricshot.web.visit import NEWEST


def add_endpoint(page: gr.Blocks, live: Live, line: Line) -> None:
    async def classify(video: dict[str, Any] | None, request: gr.Request) -> dict[str, Any]:
        """Name the shot in a video. Returns what `cricshot classify --json` prints."""
        # The answer names the file, and not the folder in which the server keeps it.
        path = video["path"] if video else None
        name = Path(path or "").name
        try:
            return (await line.run(lambda: _analysed(live, path, name))).to_dict()
        except BusyError as error:
            return failure(name, error).to_dict()
        finally:
            # No question follows this answer, so nothing of the caller's need be kept.
            if path:
                scratch().discard(path)
            NEWEST.drop_if_deleted()
            forget_session(page, request.session_hash or "")

    video, answer = gr.File(label="video", visible=False), gr.JSON(visible=False)
    # A File's preprocessing leaves an empty file behind each time.
    gr.Button(visible=False).click(
        classify, video, answer, api_name="classify", preprocess=False, **UNLIMITED
    )


def _analysed(live: Live, path: str | None, name: str) -> Analysis:
    classifier = live()
    if path is None:
        return failure(name, VideoError("No video was sent."), classifier.name)
    try:
        return classifier.analyse(NEWEST.open(path), name)
    except (CricShotError, OSError) as error:
        return failure(name, error, classifier.name)
