"""The one check for what only a stroke-finding model can do."""

from cricshot.errors import ModelError
from cricshot.models.registry import Classifier
from cricshot.pipeline import Pipeline


def as_stroke_finder(classifier: Classifier) -> Pipeline | None:
    """The model's stages if it finds the striker and the stroke, and otherwise None."""
    return classifier if isinstance(classifier, Pipeline) else None


def stroke_finder(classifier: Classifier) -> Pipeline:
    """The model's stages, for work that needs a stroke. Raises `ModelError` if it finds none."""
    if not (pipeline := as_stroke_finder(classifier)):
        raise ModelError(
            f"{classifier.name} reads a whole clip and finds no stroke, so it cannot scan or "
            "measure technique. Use a model that does, such as cricshot."
        )
    return pipeline
