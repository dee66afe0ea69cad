"""What the tabs' handlers have in common."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from cricshot.analysis import Analysis
from cricshot.explain.overlay import Layer, write_replay
from cricshot.video.clip import Clip

Updates = Iterator[dict[Any, Any]]

# One clip at a time has the cores; the rest wait in Gradio's queue.
HEAVY: dict[str, Any] = {"concurrency_id": "model", "show_progress": "hidden"}
PRIVATE: dict[str, Any] = {"api_visibility": "private"}


@contextmanager
def replay_file(
    clip: Clip, analysis: Analysis, shot: str, layers: Collection[Layer]
) -> Iterator[str]:
    """To yield to Gradio, which has copied it to its cache by the time that it asks for more."""
    with TemporaryDirectory() as folder:
        path = f"{folder}/overlay.mp4"
        write_replay(path, clip, analysis, shot, layers)
        yield path
