"""The keypoint stream: the paths of the striker's joints and bat."""

import numpy as np

from cricshot.arrays import Floats
from cricshot.errors import ModelError
from cricshot.features.appearance import Appearance
from cricshot.features.stream import Stream, StreamSetup, register_stream
from cricshot.video.clip import Clip
from cricshot.vision import keypoints
from cricshot.vision.stroke import Window
from cricshot.vision.temporal import from_hips

_GRID = keypoints.CELLS // 2


@register_stream
class Keypoints(Stream):
    """Read from the appearance stream's tokens. It alone is taught every side, by the simulator."""

    name, version, size = "keypoints", 1, 2 * len(keypoints.KEYPOINTS)

    def __init__(self, setup: StreamSetup) -> None:
        super().__init__(setup)
        if not self.suits(setup):
            raise ModelError("The keypoint stream is for another backbone or size of crop.")
        self.from_tokens = keypoints.load_keypoint_finder()

    @staticmethod
    def suits(setup: StreamSetup) -> bool:
        """Whether the appearance stream's tokens are those that the keypoint finder learnt from."""
        return (setup.backbone, setup.crop_size) == (keypoints.BACKBONE, keypoints.CROP_SIZE)

    def extract(self, clip: Clip, stroke: Window) -> Floats:
        """(N, keypoints, 3). A `FeatureExtractor` has the tokens already, and uses those."""
        return self.from_tokens(Appearance(self.setup).extract(clip, stroke))

    @staticmethod
    def pool(maps: Floats) -> Floats:
        return maps[..., :2].reshape(len(maps), -1)

    @staticmethod
    def attribute(maps: Floats, gradients: Floats, usual: Floats) -> Floats:
        """Each point's part comes of its move from its usual place, and lies where it does."""
        places = maps[..., :2]
        moves = from_hips(places) - from_hips(usual.reshape(places.shape))
        parts = (gradients.reshape(-1, *places.shape) * moves).sum(axis=-1)
        cells = (places * _GRID).astype(int).clip(0, _GRID - 1)[..., None] == np.arange(_GRID)
        return np.asarray(np.einsum("cnk,nky,nkx->cnyx", parts, cells[:, :, 1], cells[:, :, 0]))
