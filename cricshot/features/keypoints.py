"""The keypoint stream: the paths of the striker's joints and bat."""

from collections.abc import Mapping

import numpy as np

from cricshot.arrays import Floats
from cricshot.errors import ModelError
from cricshot.features.appearance import Appearance
from cricshot.features.stream import DerivedStream, Stream, StreamSetup, register_stream
from cricshot.video.clip import Clip
from cricshot.vision import keypoints
from cricshot.vision.stroke import Window
from cricshot.vision.temporal import from_hips

_GRID = keypoints.CELLS // 2


@register_stream
class Keypoints(DerivedStream):
    """Read from the appearance stream's tokens. It alone is taught every side, by the simulator."""

    name, version, size = "keypoints", 2, 2 * len(keypoints.KEYPOINTS)
    sources = (Appearance,)

    def __init__(self, setup: StreamSetup) -> None:
        super().__init__(setup)
        if not self.suits(setup):
            raise ModelError("The keypoint stream is for another backbone or size of crop.")
        self.finder = keypoints.load_keypoint_finder()

    @staticmethod
    def suits(setup: StreamSetup) -> bool:
        """Whether the appearance stream's tokens are those that the keypoint finder learnt from."""
        return (setup.backbone, setup.crop_size) == (keypoints.BACKBONE, keypoints.CROP_SIZE)

    def derive(self, maps: Mapping[str, Floats]) -> Floats:
        """(N, keypoints, 3): x and y as shares of the crop, and confidence."""
        return self.finder(maps[Appearance.name])

    @staticmethod
    def pool(maps: Floats) -> Floats:
        return maps[..., :2].reshape(len(maps), -1)

    @staticmethod
    def attribute(maps: Floats, gradients: Floats, usual: Floats) -> Floats:
        """Each point's part comes of its move from its usual place, and lies where it does."""
        places = maps[..., :2]
        moves = from_hips(places) - from_hips(usual.reshape(places.shape))
        return at_places((gradients.reshape(-1, *places.shape) * moves).sum(axis=-1), places)


class SeparateKeypoints(Stream):
    """The same places from a backbone of their own, for a model with other tokens.

    Such a model has no head for them, but the verifier and the skeleton need them.
    """

    name, version, size = Keypoints.name, Keypoints.version, Keypoints.size
    pool = staticmethod(Keypoints.pool)

    def __init__(self, setup: StreamSetup) -> None:
        super().__init__(StreamSetup(keypoints.CROP_SIZE, keypoints.BACKBONE))
        self._appearance, self._finder = Appearance(self.setup), keypoints.load_keypoint_finder()

    def extract(self, clip: Clip, stroke: Window) -> Floats:
        return self._finder(self._appearance.extract(clip, stroke))


def at_places(values: Floats, places: Floats) -> Floats:
    """Lay (classes, N, keypoints) values on the crop's grid, at (N, keypoints, 2) places."""
    cells = (places * _GRID).astype(int).clip(0, _GRID - 1)[..., None] == np.arange(_GRID)
    return np.asarray(np.einsum("cnk,nky,nkx->cnyx", values, cells[:, :, 1], cells[:, :, 0]))
