"""What the tabs' handlers have in common."""

from collections.abc import Collection, Iterator
from typing import Any

from cricshot.analysis import Analysis
from cricshot.explain.overlay import Layer, write_replay
from cricshot.video.clip import Clip
from cricshot.web.serving.scratch import scratch

Values = dict[Any, Any]
"""A handler's inputs, or its updates, by component."""
Updates = Iterator[Values]

PRIVATE: dict[str, Any] = {"api_visibility": "private"}


def replay_file(clip: Clip, analysis: Analysis, shot: str, layers: Collection[Layer]) -> str:
    with scratch().result() as folder:
        write_replay(path := str(folder / "overlay.mp4"), clip, analysis, shot, layers)
    return path
