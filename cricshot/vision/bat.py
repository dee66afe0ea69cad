"""The bat finder: where the grip and the toe are, in a crop of the striker near contact.

It finds the batter's helmet too, which tells the batter from a keeper who stands close behind.
"""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, Floats, Image, softmax
from cricshot.runtime.graph import INPUT, Graph
from cricshot.vision.backbone import PATCH, Backbone, Encoder
from cricshot.vision.pixels import CropModel

WEIGHTS = Path(__file__).with_name("bat.safetensors")
BACKBONE = Backbone(
    hub_id="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    layers=12,
    width=384,
)
"""The one that `WEIGHTS` were trained on, whatever a shot model uses."""
CROP_SIZE = 252
CELLS = 2 * CROP_SIZE // PATCH
"""The maps are this many cells a side: two for each of the backbone's patches."""
DILATIONS = (1, 2, 1)
SURE_FROM = 0.5
_REACH = 2
"""A peak's probability is that of the cells within so many of it, across and down."""
_SHORTEST = 0.13
"""As a share of the crop. A bat that looks shorter points at the camera, and has no clear line."""


class BatFinder:
    """A small convolutional head over the backbone's tokens, ready to run."""

    def __init__(self, weights: Arrays, encoder: CropModel) -> None:
        self._encoder = encoder
        floats = {name: value.astype(np.float32) for name, value in weights.items()}
        graph = Graph(floats, ["N", CELLS // 2, CELLS // 2, BACKBONE.width])
        state = graph.add("Gelu", graph.linear(INPUT, *graph.parameters("embed.1")))
        state = graph.residual_stack(graph.add("Transpose", state, perm=(0, 3, 1, 2)), DILATIONS)
        state = graph.convolve(state, *graph.parameters("out.0"))
        self.logits = graph.session(graph.add("DepthToSpace", state, blocksize=2, mode="CRD"))
        """From tokens to (N, 4, CELLS, CELLS) logits: grip, toe, helmet and blade."""

    def __call__(self, crops: Image) -> Floats:
        """From (N, CROP_SIZE, CROP_SIZE, 3) crops to what `locate` gives."""
        return self.locate(self._encoder(crops), self._encoder(crops[:, :, ::-1]))

    def locate(self, filmed: Floats, mirrored: Floats) -> Floats:
        """From the tokens of N crops and of their mirror images, to (N, 3, 2): grip, toe, helmet.

        Each is x and y as shares of the crop, or NaN where it is not clear.
        """
        heat = (self._heat(filmed) + self._heat(mirrored)[..., ::-1]) / 2
        cells = np.arange(CELLS)
        near, middles = np.abs(cells - cells[:, None]) <= _REACH, (cells + 0.5) / CELLS
        mass, x, y = (
            (near @ (heat * place) @ near).reshape(len(heat), 3, -1)
            for place in (1, middles, middles[:, None])
        )
        peak = mass.argmax(axis=-1, keepdims=True)
        sure, *sums = (np.take_along_axis(values, peak, -1) for values in (mass, x, y))
        places = np.concatenate(sums, axis=-1) / np.where(sure >= SURE_FROM, sure, np.nan)
        is_bat = np.linalg.norm(places[:, 1] - places[:, 0], axis=-1) >= _SHORTEST
        places[~is_bat, :2] = np.nan
        return np.asarray(places)

    def _heat(self, tokens: Floats) -> Floats:
        """Each cell's probability for each point. "Not seen" takes the rest, at a logit of 0."""
        logits = self.logits(tokens.astype(np.float32))[:, :3].reshape(len(tokens), 3, -1)
        chances = softmax(np.pad(logits, ((0, 0), (0, 0), (0, 1))))
        return chances[..., :-1].reshape(len(tokens), 3, CELLS, CELLS)


@cache
def bat_encoder() -> Encoder:
    """A backbone of its own, since a shot model's is quantised and may have been tuned."""
    return Encoder(BACKBONE, CROP_SIZE, exact=True)


@cache
def load_bat_finder() -> BatFinder:
    return BatFinder(load_file(WEIGHTS), bat_encoder())
