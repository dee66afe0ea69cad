"""The image backbone: a DINOv2 model from the Hub, which turns a crop into a grid of tokens."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, Floats, Image
from cricshot.errors import ModelError
from cricshot.hub import CONFIG, PINNED_REVISIONS, WEIGHTS, fetch_pretrained
from cricshot.runtime.device import CPU, best_device
from cricshot.runtime.graph import Engine, Graph, Value

PATCH = 14
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
# Tuned weights have the names that transformers gives them, which are not those in the Hub's file.
_NAMES_IN_FILE = {
    "attention.q_proj": "attention.attention.query",
    "attention.k_proj": "attention.attention.key",
    "attention.v_proj": "attention.attention.value",
    "attention.o_proj": "attention.output.dense",
}
_NEVER_QUANTISED = ("layer.0.mlp.fc1", "layer.0.mlp.fc2", "layer.2.mlp.fc2")
"""In DINOv2-small these meet a few huge values, and would make two fifths of all the error."""


class Backbone(BaseModel):
    """Names a DINOv2 model on the Hub, and how many of its layers are used."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    hub_id: str = "facebook/dinov2-small"
    revision: Commit | None = Field(
        default_factory=lambda fields: PINNED_REVISIONS.get(fields["hub_id"])
    )
    layers: int = Field(default=8, ge=1)
    """Of DINOv2-small's twelve. The last one's tokens tell the shots apart less well."""
    width: int = Field(default=384, ge=1, le=4096)

    def folder(self) -> Path:
        """Where its files are, once they have been fetched."""
        return fetch_pretrained(self.hub_id, f"The backbone {self.hub_id}", self.revision)


class CustomBackbone(BaseModel):
    """Names the further backbone that a bundle holds, and says what its graph takes and gives."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    hub_id: str
    revision: Commit
    crop_size: int = Field(ge=16, le=1024)
    width: int = Field(ge=1, le=16384)
    """Of a token, or for a tuned backbone the number of shots that it votes on."""


class Encoder:
    """A backbone that is ready to run on crops of one size.

    `tuned` weights take the place of the pretrained ones. Unless `exact`, it is quantised to int8,
    which blurs single tokens more than their means. Only the CPU does that, whatever the machine.
    """

    def __init__(
        self, backbone: Backbone, size: int, tuned: Arrays | None = None, exact: bool = False
    ) -> None:
        folder, subject, tuned = backbone.folder(), f"The backbone {backbone.hub_id}", tuned or {}
        self.device = best_device() if exact else CPU
        try:
            settings = json.loads((folder / CONFIG).read_bytes())
            if settings["hidden_size"] != backbone.width:
                raise ModelError(f"{subject} is not {backbone.width} wide, as the model needs.")
            weights = load_file(folder / WEIGHTS)
            for name, value in zip(map(_name_in_file, tuned), tuned.values(), strict=True):
                if name not in weights or weights[name].shape != value.shape:
                    raise ModelError(f"{subject} does not match the model's tuned layers.")
                weights[name] = value
            layers = min(backbone.layers, settings["num_hidden_layers"])
            if self.device == CPU:
                self._engine = _DinoGraph(weights, settings, exact).build(size // PATCH, layers)
            else:
                from cricshot.networks.backbone import backbone_engine

                self._engine = backbone_engine(folder, layers, self.device, tuned)
        except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
            raise ModelError(f"{subject} is not a DINOv2 model that loads.") from error

    def __call__(self, crops: Image) -> Floats:
        """From (N, S, S, 3) crops to float16 patch tokens, (N, S/14, S/14, width)."""
        side = crops.shape[1] // PATCH
        return self._engine(crops)[:, 1:].reshape(len(crops), side, side, -1).astype(np.float16)


def _name_in_file(name: str) -> str:
    for loaded, stored in _NAMES_IN_FILE.items():
        name = name.replace(loaded, stored)
    return name


def _bicubic(values: Floats, size: int) -> Floats:
    """Resize the last axis, to the very bits that torch gives on x86.

    Quantisation blows a change in the last bit up into as much as 0.03 of probability. So this
    rounds where torch does, and a library's own bicubic resize would give other answers.
    """

    def fused(a: Floats, b: Floats, c: Floats | float) -> Floats:
        return np.asarray(a.astype(float) * b + c, np.float32)

    count = values.shape[-1]
    starts, offsets = np.divmod(
        np.float32(count / size) * np.arange(0.5, size, dtype=np.float32) - 0.5, 1
    )
    near = [(1.25 * x - 2.25) * x * x + 1 for x in (offsets, 1 - offsets)]
    far = [fused(-0.75 * x + 3.75, x, -6) * x + 3 for x in (offsets + 1, 1 - offsets + 1)]
    taps = [values[..., (starts.astype(int) + tap).clip(0, count - 1)] for tap in (-1, 0, 1, 2)]
    return fused(
        taps[3], far[1], fused(taps[2], near[1], fused(taps[0], far[0], taps[1] * near[0]))
    )


class _DinoGraph(Graph):
    def __init__(self, weights: Arrays, settings: Mapping[str, Any], exact: bool) -> None:
        super().__init__({name: a.astype(np.float32, copy=False) for name, a in weights.items()})
        self._heads, self._epsilon = settings["num_attention_heads"], settings["layer_norm_eps"]
        self._exact = exact

    def build(self, side: int, blocks: int) -> Engine:
        state = self._embedded(side)
        for number in range(blocks):
            state = self._block(state, f"encoder.layer.{number}")
        return self.engine(self._norm(state, "layernorm"))

    def _embedded(self, side: int) -> Value:
        projection = self.parameters("embeddings.patch_embeddings.projection")
        grid = self.add("Conv", self.normalised(), *projection, strides=[PATCH] * 2)
        positions = self.weights["embeddings.position_embeddings"]
        learnt_side, width = round((positions.shape[1] - 1) ** 0.5), positions.shape[2]
        learnt = positions[0, 1:].T.reshape(1, width, learnt_side, learnt_side)
        fitted = _bicubic(_bicubic(learnt, side).mT, side).mT
        flat = self.add("Reshape", self.add("Add", grid, fitted), np.array([1, width, -1]))
        first = self.weights["embeddings.cls_token"] + positions[:, :1]
        return self.add("Concat", first, self.add("Transpose", flat, perm=(0, 2, 1)), axis=1)

    def _block(self, state: Value, name: str) -> Value:
        attention, widening = f"{name}.attention", f"{name}.mlp.fc1"
        parts = [self.parameters(f"{attention}.attention.{p}") for p in ("query", "key", "value")]
        weight, bias = map(np.concatenate, zip(*parts, strict=True))
        projected = self._dense(self._norm(state, f"{name}.norm1"), attention, weight, bias)
        heads = self.add_many(3, "Split", projected, axis=-1, num_outputs=3)
        attended = self.add("MultiHeadAttention", *heads, num_heads=self._heads)
        state = self._residual(state, attended, f"{attention}.output.dense", f"{name}.layer_scale1")
        hidden = self._dense(
            self._norm(state, f"{name}.norm2"), widening, *self.parameters(widening)
        )
        hidden = self.add("Gelu", hidden)
        return self._residual(state, hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2")

    def _residual(self, state: Value, branch: Value, layer: str, scale: str) -> Value:
        (weight, bias), gain = self.parameters(layer), self.weights[f"{scale}.lambda1"]
        return self.add(
            "Add", state, self._dense(branch, layer, weight * gain[:, None], bias * gain)
        )

    def _dense(self, state: Value, name: str, weight: Floats, bias: Floats) -> Value:
        exact = self._exact or name.endswith(_NEVER_QUANTISED)
        return (self.linear if exact else self.quantised_linear)(state, weight, bias)

    def _norm(self, state: Value, name: str) -> Value:
        return self.add("LayerNormalization", state, *self.parameters(name), epsilon=self._epsilon)
