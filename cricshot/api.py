"""The one call for the common job. Importing it does not import torch."""

import os
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cricshot.analysis import Analysis
    from cricshot.models.registry import Classifier


def classify(
    path: str | os.PathLike[str], model: str | os.PathLike[str] | None = None
) -> "Analysis":
    """Name the shot in a video file. `model` is a model's name, a folder or a Hub id.

    By default it is the live model. The first call loads it, and later calls reuse it. Raises
    `VideoError` for a file that is not a readable video, and `ModelError` for a missing model.
    """
    from cricshot.models.history import live_model
    from cricshot.video.reader import read_clip

    clip = read_clip(path)
    classifier = _classifier(live_model() if model is None else os.fspath(model))
    return classifier.analyse(clip, os.fspath(path))


@lru_cache(maxsize=2)
def _classifier(model: str) -> "Classifier":
    from cricshot.models.registry import load_model

    return load_model(model)
