"""The one call for the common job. Importing it does not import torch."""

import os
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cricshot.analysis import Analysis
    from cricshot.pipeline import Pipeline


def classify(
    path: str | os.PathLike[str], model: str | os.PathLike[str] | None = None
) -> "Analysis":
    """Name the shot in a video file. `model` is a shipped model's name, a folder or a Hub id.

    The first call loads the model, and later calls reuse it. Raises `VideoError` for a file that
    is not a readable video, and `ModelError` for a model that cannot be had.
    """
    from cricshot.video.reader import read_clip

    clip = read_clip(path)
    return _pipeline(None if model is None else os.fspath(model)).analyse(clip, os.fspath(path))


@lru_cache(maxsize=2)
def _pipeline(model: str | None) -> "Pipeline":
    from cricshot.pipeline import load_pipeline

    return load_pipeline(model)
