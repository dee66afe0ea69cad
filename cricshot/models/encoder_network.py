"""The backbone in torch, for tuning it and for a GPU."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import Dinov2Config, Dinov2Model
from transformers.utils import logging

from cricshot.errors import ModelError
from cricshot.hub import CONFIG, cached_first
from cricshot.models.config import Backbone

_SHAPE = (
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "mlp_ratio",
    "image_size",
    "layer_norm_eps",
)
"""All that is taken from its config. Other settings there can name code to fetch and run."""


def load_torch_network(
    backbone: Backbone, device: torch.device, tuned: Mapping[str, torch.Tensor] | None = None
) -> Any:
    logging.disable_progress_bar()
    subject = f"The backbone {backbone.hub_id}"
    folder = cached_first(backbone.hub_id, subject, backbone.revision)
    try:
        settings = json.loads((folder / CONFIG).read_bytes())
        config = Dinov2Config(**{name: settings[name] for name in _SHAPE})
        network: Any = Dinov2Model.from_pretrained(folder, config=config, use_safetensors=True)
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise ModelError(f"{subject} is not a DINOv2 model that loads.") from error
    if network.config.hidden_size != backbone.width:
        raise ModelError(f"{subject} is not {backbone.width} wide, as the model needs.")
    del network.encoder.layer[backbone.layers :]
    try:
        network.load_state_dict(network.state_dict() | dict(tuned or {}))
    except RuntimeError as error:
        raise ModelError(f"{subject} does not match the model's tuned layers.") from error
    return network.to(device).eval().requires_grad_(False)
