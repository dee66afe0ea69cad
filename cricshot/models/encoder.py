"""The image backbone, fetched from the Hub by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from cricshot.arrays import Floats, Image
from cricshot.errors import ModelError
from cricshot.hub import cached_first
from cricshot.models.config import Backbone
from cricshot.vision.pixels import to_batch

PATCH = 14
_BATCH = 8


@dataclass(frozen=True)
class Encoder:
    """The first layers of a DINOv2 model."""

    network: Any

    def read(self, crops: Image) -> Floats:
        """(N, S, S, 3) to float16 patch tokens, (N, S/14, S/14, width)."""
        with torch.inference_mode():
            batches = to_batch(crops, self.network.device).split(_BATCH)
            tokens = torch.cat([self.network(b).last_hidden_state[:, 1:] for b in batches])
        side = crops.shape[1] // PATCH
        return np.asarray(tokens.unflatten(1, (side, side)).half().cpu())


def load_encoder(
    backbone: Backbone, device: torch.device, tuned: Mapping[str, torch.Tensor] | None = None
) -> Encoder:
    """`tuned` are weights that take the place of the pretrained ones."""
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    subject = f"The backbone {backbone.hub_id}"
    folder = cached_first(backbone.hub_id, subject)
    try:
        network: Any = Dinov2Model.from_pretrained(folder, use_safetensors=True)
    except (OSError, RuntimeError, ValueError) as error:
        raise ModelError(f"{subject} is not a DINOv2 model that loads.") from error
    if network.config.hidden_size != backbone.width:
        raise ModelError(f"{subject} is not {backbone.width} wide, as the model needs.")
    del network.encoder.layer[backbone.layers :]
    try:
        network.load_state_dict(network.state_dict() | dict(tuned or {}))
    except RuntimeError as error:
        raise ModelError(f"{subject} does not match the model's tuned layers.") from error
    return Encoder(network.to(device).eval().requires_grad_(False))
