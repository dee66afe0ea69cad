"""Runs torch networks on a GPU. No other module asks `torch.cuda`."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import IMAGENET_MEAN, IMAGENET_STD, Arrays, Floats, Image
from cricshot.errors import ModelError
from cricshot.runtime.graph import Engine

Module = TypeVar("Module", bound=nn.Module)
_BATCH = 64


def is_listed() -> bool:
    """Whether torch sees a card, be it one that it can use or not."""
    # torch warns at length of a card that it cannot use, and our one line gives the cause.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.is_available() or torch.cuda.device_count() > 0


def working_gpu() -> str:
    """The current GPU's name in torch, once it has run kernels of torch, cuDNN and cuBLAS.

    An old card fails only at that point. The name has its number, since distributed training later
    makes another GPU the current one. From here on, cuDNN keeps all 32 bits: by default it would
    round to TensorFloat-32's 10, and a card's features would not be the CPU's.
    """
    with warnings.catch_warnings(action="ignore"):
        device = f"cuda:{torch.cuda.current_device()}"
        ones = torch.ones(4, 3, 8, 8, device=device)
        maps = F.conv2d(ones, ones[..., :3, :3])
        (maps @ maps).sum().item()
        torch.backends.cudnn.allow_tf32 = False
    return device


def card_count() -> int:
    return torch.cuda.device_count()


def card_name() -> str:
    return torch.cuda.get_device_name()


def gpu_has_bf16() -> bool:
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def hiding_gpus() -> AbstractContextManager[object]:
    """Hide the cards from Lightning and Adam, which would open them even to train on the CPU."""
    return patch.object(torch.cuda, "is_available", lambda: False)


def to_device(network: Module, device: str | torch.device) -> Module:
    """Freeze a network and move it. Raises ModelError if the GPU has no room for it."""
    try:
        return network.to(device).eval().requires_grad_(False)
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        cause = str(error).splitlines()[0]
        advice = "Set CRICSHOT_DEVICE=cpu."
        raise ModelError(f"The GPU cannot take the model ({cause}). {advice}") from error


def to_batch(images: Sequence[Image] | Image, device: str | torch.device) -> Tensor:
    """N images as (N, 3, H, W), normalised as the ImageNet backbones expect."""
    pixels, mean, std = (
        torch.from_numpy(array).to(device)
        for array in (np.ascontiguousarray(images), IMAGENET_MEAN, IMAGENET_STD)
    )
    return ((pixels - mean) / std).permute(0, 3, 1, 2)


def torch_engine(network: Callable[[Tensor], Tensor], device: str) -> Engine:
    """Run a network of normalised images in batches."""

    @torch.inference_mode()
    def run(images: Sequence[Image] | Image) -> Floats:
        batches = (images[start : start + _BATCH] for start in range(0, len(images), _BATCH))
        return torch.cat([network(to_batch(batch, device)).cpu() for batch in batches]).numpy()

    return run


def to_tensors(arrays: Arrays) -> dict[str, Tensor]:
    """A bundle's weights as `load_state_dict` takes them."""
    return {name: torch.tensor(array) for name, array in arrays.items()}


def to_arrays(network: nn.Module) -> Arrays:
    """A network's weights, rounded as a bundle stores them, so that later stages train on those."""
    return {
        name: (value.half().float() if value.is_floating_point() else value).cpu().numpy()
        for name, value in network.state_dict().items()
    }
