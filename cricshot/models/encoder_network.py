"""The backbone in torch, for tuning it and for a GPU."""

from collections.abc import Mapping
from typing import Any

import torch
from transformers import Dinov2Model
from transformers.utils import logging

from cricshot.errors import ModelError
from cricshot.hub import cached_first
from cricshot.models.config import Backbone


def load_torch_network(
    backbone: Backbone, device: torch.device, tuned: Mapping[str, torch.Tensor] | None = None
) -> Any:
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
    return network.to(device).eval().requires_grad_(False)
