"""The DINOv2 backbone in torch, as transformers builds it."""

import json
from pathlib import Path
from typing import Any

from transformers import Dinov2Config, Dinov2Model
from transformers.utils import logging

from cricshot.arrays import Arrays
from cricshot.hub import CONFIG
from cricshot.runtime.gpu import to_device, to_tensors, torch_engine
from cricshot.runtime.graph import Engine

_SHAPE = (
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "mlp_ratio",
    "image_size",
    "layer_norm_eps",
)
"""All that is taken from its config. Other settings there can name code to fetch and run."""


def load_network(folder: Path, layers: int, device: str, tuned: Arrays | None = None) -> Any:
    """The first layers of the model in a folder, frozen, with any `tuned` weights in place."""
    logging.disable_progress_bar()
    settings = json.loads((folder / CONFIG).read_bytes())
    config = Dinov2Config(**{name: settings[name] for name in _SHAPE})
    network: Any = Dinov2Model.from_pretrained(folder, config=config, use_safetensors=True)
    del network.encoder.layer[layers:]
    network.load_state_dict(network.state_dict() | to_tensors(tuned or {}))
    return to_device(network, device)


def backbone_engine(folder: Path, layers: int, device: str, tuned: Arrays) -> Engine:
    """From N crops to (N, 1 + patches, width) tokens."""
    network = load_network(folder, layers, device, tuned)
    return torch_engine(lambda pixels: network(pixels).last_hidden_state, device)
