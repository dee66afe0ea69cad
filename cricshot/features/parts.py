"""The parts stream: how each joint and each end of the bat looks, wherever in the crop it is."""

from collections.abc import Mapping

import numpy as np

from cricshot.arrays import Floats, softmax
from cricshot.features.appearance import Appearance
from cricshot.features.keypoints import Keypoints, at_places
from cricshot.features.stream import DerivedStream, StreamSetup, register_stream
from cricshot.vision.keypoints import KEYPOINTS

_WIDTH = 32
_REACH = 0.6
"""The standard deviation, in patches, of the window round a keypoint."""


@register_stream
class Parts(DerivedStream):
    """Tokens pooled at the keypoints, which see the batter and little of the ground."""

    name, version, size = "parts", 2, len(KEYPOINTS) * _WIDTH
    sources = (Appearance, Keypoints)

    def __init__(self, setup: StreamSetup) -> None:
        super().__init__(setup)
        # Of a token, it keeps the directions that the keypoint finder makes most use of.
        directions = np.linalg.svd(Keypoints(setup).finder.embedding.astype(float))[2][:_WIDTH].T
        # Their signs would depend on the machine.
        signs = np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(_WIDTH)])
        self._basis = (directions * signs).astype(np.float32)

    def derive(self, maps: Mapping[str, Floats]) -> Floats:
        """(N, keypoints, 2 + width): each keypoint's place, and its look."""
        tokens, places = maps[Appearance.name], maps[Keypoints.name][..., :2]
        gaps = places[..., None] * tokens.shape[1] - (np.arange(tokens.shape[1]) + 0.5)
        across, down = np.moveaxis(softmax(-((gaps / _REACH) ** 2) / 2), 2, 0)
        windows = (down[..., None] * across[:, :, None]).reshape(*places.shape[:2], -1)
        reduced = tokens.reshape(len(tokens), -1, len(self._basis)) @ self._basis
        return np.concatenate([places, windows @ reduced], axis=-1, dtype=np.float32)

    @staticmethod
    def pool(maps: Floats) -> Floats:
        return maps[..., 2:].reshape(len(maps), -1)

    @staticmethod
    def attribute(maps: Floats, gradients: Floats, usual: Floats) -> Floats:
        """A part's activation is how far its look is from the usual one."""
        products = gradients * (Parts.pool(maps) - usual)
        return at_places(products.reshape(-1, *maps.shape[:2], _WIDTH).sum(axis=-1), maps[..., :2])
