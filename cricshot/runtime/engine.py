"""One way to call a frozen network, wherever it runs."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from cricshot.arrays import Floats, Image
from cricshot.runtime.graph import Network
from cricshot.runtime.workers import spread

Engine = Callable[[Sequence[Image] | Image], Floats]
"""From N pictures of one size, to one result for each."""
_DEVICE_BATCH = 64


def on_cores(network: Network) -> Engine:
    """A picture at a time: a batch outgrows a core's cache, and is no quicker."""
    return lambda images: np.concatenate(spread(network, _batches(images, 1)))


def on_device(network: Callable[[Image], Tensor]) -> Engine:
    @torch.inference_mode()
    def run(images: Sequence[Image] | Image) -> Floats:
        return torch.cat([network(b).cpu() for b in _batches(images, _DEVICE_BATCH)]).numpy()

    return run


def _batches(images: Sequence[Image] | Image, size: int) -> list[Image]:
    return [np.asarray(images[i : i + size]) for i in range(0, len(images), size)]
