"""The stream of a backbone that the user chose, which lies in the bundle as an ONNX graph.

It runs in float32 on the CPU on every machine, so its features never depend on the device.
"""

import math
from functools import cached_property

import numpy as np

from cricshot.arrays import Floats, arrays_digest
from cricshot.errors import ModelError
from cricshot.features.appearance import Appearance
from cricshot.features.stream import Stream, StreamSetup, register_stream
from cricshot.runtime.exported import exported_engine
from cricshot.video.clip import Clip
from cricshot.vision.stroke import Window

_COARSEST = 12
"""A heat map takes the coarsest of its streams' grids, and a CNN's should not blur the others."""
_LARGEST = np.finfo(np.float16).max


@register_stream
class Custom(Stream):
    """A frozen backbone's tokens, which are pooled and projected as the appearance stream's are."""

    name, version, size = "custom", 1, Appearance.size
    on_request = True

    def __init__(self, setup: StreamSetup) -> None:
        super().__init__(setup)
        if not (setup.custom_backbone and setup.custom):
            raise ModelError(f"The model's {self.name} stream was given no network.")
        self._size, width = setup.custom_backbone.crop_size, setup.custom_backbone.width
        try:
            self._engine = exported_engine(setup.custom, self._size, width)
        except (KeyError, ValueError) as error:
            raise ModelError(f"The model's {self.name} backbone does not run.") from error

    @cached_property
    def depends_on(self) -> str:
        # The same network is float16 as it is exported, and float32 as it is loaded.
        stored = {n: a.astype("f2") if a.dtype == "f4" else a for n, a in self.setup.custom.items()}
        return f"{self._size} {arrays_digest(stored)}"

    def extract(self, clip: Clip, stroke: Window) -> Floats:
        """(N, rows, columns, width)."""
        maps = self._engine(stroke.crops(clip, self._size))
        return maps.clip(-_LARGEST, _LARGEST).astype(np.float16)

    @staticmethod
    def pool(maps: Floats) -> Floats:
        return Appearance.pool(maps)

    @staticmethod
    def attribute(maps: Floats, gradients: Floats, usual: Floats) -> Floats:
        return _finer(Appearance.attribute(maps, gradients, usual))


@register_stream
class Tuned(Custom):
    """A backbone that was trained from pixels. It gives each place's vote for each of its shots.

    Votes mean the same whichever fold's backbone cast them, as tokens would not. So a memory can
    hold each clip's votes from a backbone that never saw it.
    """

    name, version, size = "tuned", 1, 0
    """Its size is the bundle's number of shots, which `Inputs.stream_size` gives."""

    @staticmethod
    def pool(maps: Floats) -> Floats:
        """Each frame's logits, (N, shots)."""
        return np.asarray(maps.mean(axis=(1, 2), dtype=np.float32))

    @staticmethod
    def attribute(maps: Floats, gradients: Floats, usual: Floats) -> Floats:
        parts = np.einsum("cnk,nyxk->cnyx", gradients, maps.astype(np.float32))
        return _finer(parts / maps.shape[1] ** 2)


def _finer(parts: Floats) -> Floats:
    """(..., rows, columns) on a grid of at least `_COARSEST` cells a side, with the same total."""
    times = math.ceil(_COARSEST / parts.shape[-1])
    return np.asarray(parts.repeat(times, axis=-1).repeat(times, axis=-2) / times**2)
