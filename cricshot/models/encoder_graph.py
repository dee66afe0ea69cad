"""DINOv2 for the CPU. A test holds it to the results of the torch model."""

import json
from collections.abc import Mapping

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from cricshot.errors import ModelError
from cricshot.hub import CONFIG, WEIGHTS, cached_first
from cricshot.models.config import Backbone
from cricshot.runtime.graph import Graph, Network, Value
from cricshot.vision.pixels import MEAN, SPREAD

PATCH = 14
# Tuned weights have the names that transformers gives them, which are not those in the Hub's file.
_NAMES_IN_FILE = {
    "attention.q_proj": "attention.attention.query",
    "attention.k_proj": "attention.attention.key",
    "attention.v_proj": "attention.attention.value",
    "attention.o_proj": "attention.output.dense",
}


_LEVELS = 64
"""Weights take 7 bits. With 8, sums overflow on an x86 CPU that lacks VNNI."""
_NEVER_ROUNDED = ("layer.0.mlp.fc1", "layer.0.mlp.fc2", "layer.2.mlp.fc2")
"""In DINOv2-small these meet a few huge values, and would make two fifths of all the error."""


def load_graph(backbone: Backbone, size: int, tuned: Mapping[str, Tensor], exact: bool) -> Network:
    """From one crop, `size` pixels a side, to (1, 1 + patches, width) tokens."""
    subject = f"The backbone {backbone.hub_id}"
    folder = cached_first(backbone.hub_id, subject, backbone.revision)
    try:
        settings = json.loads((folder / CONFIG).read_bytes())
        weights = {name: value.float() for name, value in load_file(folder / WEIGHTS).items()}
        if settings["hidden_size"] != backbone.width:
            raise ModelError(f"{subject} is not {backbone.width} wide, as the model needs.")
        for name, value in zip(map(_name_in_file, tuned), tuned.values(), strict=True):
            if name not in weights or weights[name].shape != value.shape:
                raise ModelError(f"{subject} does not match the model's tuned layers.")
            weights[name] = value.float()
        heads, epsilon = settings["num_attention_heads"], settings["layer_norm_eps"]
        layers = _Layers(weights, heads, epsilon, exact)
        blocks = min(backbone.layers, settings["num_hidden_layers"])
        return layers.network(layers.tokens(size // PATCH, blocks))
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise ModelError(f"{subject} is not a DINOv2 model that loads.") from error


def _name_in_file(name: str) -> str:
    for loaded, stored in _NAMES_IN_FILE.items():
        name = name.replace(loaded, stored)
    return name


class _Layers(Graph):
    def __init__(
        self, weights: Mapping[str, Tensor], heads: int, epsilon: float, exact: bool
    ) -> None:
        super().__init__()
        self._weights, self._heads, self._epsilon = weights, heads, epsilon
        self._exact = exact

    def tokens(self, side: int, blocks: int) -> Value:
        state = self._embedded(side)
        for number in range(blocks):
            state = self._block(state, f"encoder.layer.{number}")
        return self._norm(state, "layernorm")

    def _embedded(self, side: int) -> Value:
        projection = self._pair("embeddings.patch_embeddings.projection")
        grid = self.add("Conv", self.normalised(MEAN, SPREAD), *projection, strides=[PATCH] * 2)
        places = self._weights["embeddings.position_embeddings"]
        learnt_side, width = round((places.shape[1] - 1) ** 0.5), places.shape[2]
        learnt = places[:, 1:].mT.reshape(1, width, learnt_side, learnt_side)
        fitted = F.interpolate(learnt, size=(side, side), mode="bicubic")
        flat = self.add("Reshape", self.add("Add", grid, fitted), torch.tensor([1, width, -1]))
        first = self._weights["embeddings.cls_token"] + places[:, :1]
        return self.add("Concat", first, self.add("Transpose", flat, perm=(0, 2, 1)), axis=1)

    def _block(self, state: Value, name: str) -> Value:
        parts = [self._pair(f"{name}.attention.attention.{p}") for p in ("query", "key", "value")]
        together = map(torch.cat, zip(*parts, strict=True))
        asked = self._linear(self._norm(state, f"{name}.norm1"), f"{name}.attention", *together)
        asked_apart = self.add_many(3, "Split", asked, axis=-1, num_outputs=3)
        heard = self.add("MultiHeadAttention", *asked_apart, num_heads=self._heads)
        state = self._added(state, heard, f"{name}.attention.output.dense", f"{name}.layer_scale1")
        widening = f"{name}.mlp.fc1"
        hidden = self._linear(self._norm(state, f"{name}.norm2"), widening, *self._pair(widening))
        return self._added(
            state, self.add("Gelu", hidden), f"{name}.mlp.fc2", f"{name}.layer_scale2"
        )

    def _added(self, state: Value, branch: Value, layer: str, scale: str) -> Value:
        (weight, bias), gain = self._pair(layer), self._weights[f"{scale}.lambda1"]
        scaled = self._linear(branch, layer, weight * gain[:, None], bias * gain)
        return self.add("Add", state, scaled)

    def _linear(self, state: Value, name: str, weight: Tensor, bias: Tensor) -> Value:
        if self._exact or name.endswith(_NEVER_ROUNDED):
            return self.add("Add", self.add("MatMul", state, weight.T), bias)
        steps = weight.abs().amax(dim=1).clamp(min=1e-12) / _LEVELS
        rounded = (weight.T / steps).round().to(torch.int8)
        return self.add("DynamicQuantizeMatMul", state, rounded, steps, "", bias)

    def _norm(self, state: Value, name: str) -> Value:
        return self.add("LayerNormalization", state, *self._pair(name), epsilon=self._epsilon)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
