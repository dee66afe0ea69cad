"""The /classify endpoint."""

from pathlib import Path
from typing import Any

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.errors import VideoError
from cricshot.web.choices import Live
from cricshot.web.serving.housekeeping import forget_session
from cricshot.web.serving.line import BusyError, Line
from cricshot.web.serving.scratch import scratch
from cricshot.web.serving.turns import UNLIMITED
from cricshot.web.visit import NEWEST


def add_endpoint(page: gr.Blocks, live: Live, line: Line) -> None:
    async def classify(video: str | None, request: gr.Request) -> dict[str, Any]:
        """Name the shot in a video. Returns what `cricshot classify --json` prints."""
        # The answer names the file, and not the folder in which the server keeps it.
        name = Path(video or "").name
        try:
            return (await line.run(lambda: _analysed(live, video, name))).to_dict()
        except BusyError as error:
            return Analysis.failure(name, "", error).to_dict()
        finally:
            # No question follows this answer, so nothing of the caller's need be kept.
            if video:
                scratch().discard(video)
            NEWEST.drop_if_deleted()
            forget_session(page, request.session_hash or "")

    video, answer = gr.File(label="video", visible=False), gr.JSON(visible=False)
    gr.Button(visible=False).click(classify, video, answer, api_name="classify", **UNLIMITED)


def _analysed(live: Live, path: str | None, name: str) -> Analysis:
    classifier = live()
    if path is None:
        return Analysis.failure(name, classifier.name, VideoError("No video was sent."))
    try:
        return classifier.analyse(NEWEST.open(path), name)
    except VideoError as error:
        return Analysis.failure(name, classifier.name, error)
