"""The frozen models, each behind the cache."""

from collections.abc import Mapping

from torch import Tensor

from cricshot.models.config import Backbone, Preprocessing
from cricshot.models.encoder import load_encoder
from cricshot.models.glimpse import Senses
from cricshot.runtime.device import best_device
from cricshot.technique import bat
from cricshot.training.cache import CachedReader, Shelf, code_digest, digest, weights_digest
from cricshot.vision.pose import PoseReader, model_file


def cached_senses(backbone: Backbone, preprocessing: Preprocessing, exact: bool = False) -> Senses:
    """Raises ModelError without the pose model, which training cannot do without."""
    poses = CachedReader(PoseReader().read, Shelf("poses", pose_recipe()))
    encoder = load_encoder(backbone, preprocessing.crop_size, best_device(), exact=exact)
    tokens = CachedReader(encoder.read, Shelf("tokens", _token_recipe(backbone) + " exact" * exact))
    return Senses(tokens, preprocessing.crop_size, poses)


def bat_senses() -> Senses:
    """With the backbone as `load_bat_finder` has it."""
    return cached_senses(bat.BACKBONE, Preprocessing(crop_size=bat.CROP_SIZE), exact=True)


def view_shelf(
    backbone: Backbone,
    preprocessing: Preprocessing,
    with_pose: bool = True,
    tuned: Mapping[str, Tensor] | None = None,
) -> Shelf:
    modules = (f"models/{name}" for name in ("gate", "glimpse", "posture", "shot_model"))
    recipe = (
        _token_recipe(backbone),
        weights_digest(tuned or {}),
        pose_recipe() if with_pose else "",
        preprocessing.model_dump_json(),
        code_digest("video/*", "vision/*", *modules),
    )
    return Shelf("views", " ".join(recipe))


def _token_recipe(backbone: Backbone) -> str:
    # A CPU rounds the backbone, and a GPU does not.
    return (
        best_device().type
        + backbone.model_dump_json()
        + code_digest("models/encoder*", "runtime/*", "vision/pixels")
    )


def pose_recipe() -> str:
    return digest(model_file().read_bytes()) + code_digest("vision/pose")
