"""The appearance stream: the backbone's tokens of each crop, pooled on a coarse grid."""

from functools import cached_property

import numpy as np

from cricshot.arrays import Floats, arrays_digest, softmax
from cricshot.features.stream import Stream, StreamSetup, register_stream
from cricshot.video.clip import Clip
from cricshot.vision.backbone import Encoder
from cricshot.vision.stroke import Window

GRID = 4
COMPONENTS = 64
"""The head projects each cell's token onto so many principal components."""


@register_stream
class Appearance(Stream):
    """Frozen DINOv2 tokens. The gate reads them too, so every model of ours has this stream."""

    name, version, size = "appearance", 1, GRID * GRID * COMPONENTS

    def __init__(self, setup: StreamSetup) -> None:
        super().__init__(setup)
        self.encoder = Encoder(setup.backbone, setup.crop_size, setup.tuned, setup.exact)

    @cached_property
    def depends_on(self) -> str:
        setup, where = self.setup, self.encoder.device + " float32" * self.setup.exact
        return f"{setup.crop_size} {setup.backbone} {arrays_digest(setup.tuned)} {where}"

    def extract(self, clip: Clip, stroke: Window) -> Floats:
        """Patch tokens, (N, rows, columns, width)."""
        return self.encoder(stroke.crops(clip, self.setup.crop_size))

    @staticmethod
    def pool(maps: Floats) -> Floats:
        """One token for each cell of the grid, (N, GRID², width)."""
        count, side, _, width = maps.shape
        return cell_weights(side) @ maps.reshape(count, -1, width).astype(np.float32)

    @staticmethod
    def attribute(maps: Floats, gradients: Floats, usual: Floats) -> Floats:
        # Tokens have no natural zero, so activation is measured from the crop's sides: the ground.
        tokens = maps.astype(np.float32)
        ground = tokens[:, :, [0, -1]].mean(axis=(1, 2), keepdims=True)
        by_cell = gradients @ (tokens - ground).reshape(len(maps), -1, maps.shape[-1]).mT
        parts: Floats = (by_cell * cell_weights(maps.shape[1])).sum(axis=2)
        return parts.reshape(len(gradients), *maps.shape[:3])


def cell_weights(side: int) -> Floats:
    """Each patch's share in each cell, (GRID², side²). The cells overlap.

    With hard edges, a limb that moved by one patch would jump from one cell to the next.
    """
    gaps = (np.arange(GRID)[:, None] + 0.5) - (np.arange(side) + 0.5) * GRID / side
    along = softmax(-((gaps / 0.45) ** 2) / 2)
    return np.kron(along, along).astype(np.float32)


def summarise(tokens: Floats) -> Floats:
    """What the gate sees, (N, 2 * width): the whole crop, and its middle, where the person is."""
    side = tokens.shape[1]
    middle = tokens[:, side // 6 : side - side // 6, side // 3 : side - side // 3]
    return np.hstack([part.mean(axis=(1, 2), dtype=np.float32) for part in (tokens, middle)])
