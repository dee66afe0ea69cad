"""Builds any image model of timm or transformers from the Hub, and exports it to ONNX.

Of its repository only settings and numbers are read. The code is always the installed library's.
"""

import io
import json
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from cricshot.arrays import IMAGENET_MEAN, IMAGENET_STD, Arrays
from cricshot.errors import CricShotError, ModelError
from cricshot.hub import CONFIG, WEIGHTS, fetch_model, is_hub_id
from cricshot.runtime.exported import OUTPUT, exported_engine, pack
from cricshot.runtime.graph import INPUT, LARGE, OPSET
from cricshot.wording import printable

USUAL_SIZE = 224
"""A striker's crop seldom has more pixels, so a model gets more only if it takes no fewer."""
_PREPROCESSOR = "preprocessor_config.json"
_MOST_PREFIX_TOKENS, _TOLERANCE = 8, 1e-3
_NAMING_OTHER_FILES = ("auto_map", "implementation", "quantization_config", "transformers_weights")
"""The endings of those settings of transformers that can name code or weights to fetch."""
Settings = Mapping[str, Any]


class ImageNetwork(nn.Module):
    """A model without its classifier: from (N, S, S, 3) pixels to (N, side, side, width) tokens."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        model: nn.Module,
        size: int = USUAL_SIZE,
        mean: Sequence[float] | None = None,
        spread: Sequence[float] | None = None,
    ) -> None:
        """The colours' `mean` and `spread` are from 0 to 1, and by default ImageNet's."""
        super().__init__()
        self.model: Any = model
        for name, given, usual in (("mean", mean, IMAGENET_MEAN), ("spread", spread, IMAGENET_STD)):
            self.register_buffer(name, 255 * torch.tensor(given) if given else torch.tensor(usual))
        round_as_stored(self.eval().requires_grad_(False))
        self.size = min(size, USUAL_SIZE)
        try:
            tokens = self(_noise(self.size))
        except (AssertionError, RuntimeError, ValueError):
            self.size = size
            tokens = self(_noise(size))
        _, self.side, _, self.width = tokens.shape

    def forward(self, pixels: Tensor) -> Tensor:
        images = ((pixels.float() - self.mean) / self.spread).permute(0, 3, 1, 2)
        if hasattr(self.model, "forward_features"):
            return _as_grid(self.model.forward_features(images))
        return _as_grid(self.model(pixel_values=images).last_hidden_state)


def _as_grid(features: Tensor) -> Tensor:
    """Maps with their channels first or last, or patch tokens after any class and register ones."""
    _, *sizes = map(int, features.shape)
    if len(sizes) == 3 and sizes[1] in (sizes[0], sizes[2]):
        return features.permute(0, 2, 3, 1) if sizes[1] == sizes[2] else features
    side = math.isqrt(sizes[0])
    if len(sizes) != 2 or side < 2 or sizes[0] - side**2 > _MOST_PREFIX_TOKENS:
        raise ValueError("its features do not lie on a grid over the picture")
    return features[:, -(side**2) :].reshape(-1, side, side, sizes[1])


def load_pretrained(source: str) -> tuple[ImageNetwork, str]:
    """The model ``id`` or ``id@revision``, and its commit. Its kind is checked first."""
    subject = printable(f"The backbone {source}")
    if not is_hub_id(source):
        raise ModelError(
            f"{subject} is not a Hub id such as timm/resnet18.a1_in1k, or it starts with the name "
            "of a folder here."
        )
    folder = fetch_model(source, subject, (CONFIG,))
    pinned = f"{source.partition('@')[0]}@{folder.name}"
    fetch = partial(fetch_model, pinned, subject)
    try:
        settings = json.loads((folder / CONFIG).read_bytes())
        build = _from_timm if "architecture" in settings else _from_transformers
        return build(settings, fetch), folder.name
    except CricShotError:
        raise
    except Exception as error:  # A stranger's settings can set off any error in either library.
        raise ModelError(f"{subject} cannot be used: {_cause(error)}.") from error


def _from_timm(settings: Settings, fetch: Callable[..., Path]) -> ImageNetwork:
    import timm

    if (name := settings["architecture"]) not in timm.list_models():
        raise ValueError(f"timm {timm.__version__} has no architecture {name}")
    trained = settings.get("pretrained_cfg", settings)
    kept = ("input_size", "num_classes", "classifier", "first_conv")
    weights = {"file": str(fetch() / WEIGHTS), "custom_load": False}
    ours = dict.fromkeys(("pretrained_cfg", "checkpoint_path", "cache_dir")) | {
        "pretrained": True,
        "pretrained_cfg_overlay": {key: trained[key] for key in kept if key in trained} | weights,
        "num_classes": 0,
    }
    model: Any = timm.create_model(name, **settings.get("model_args", {}) | ours)
    size = model.pretrained_cfg["input_size"][-1]
    if size > USUAL_SIZE and hasattr(model, "set_input_size"):
        model.set_input_size(img_size=(USUAL_SIZE, USUAL_SIZE))
    return ImageNetwork(model, size, trained.get("mean"), trained.get("std"))


def _from_transformers(settings: Settings, fetch: Callable[..., Path]) -> ImageNetwork:
    from transformers import CONFIG_MAPPING, MODEL_MAPPING, AutoModel
    from transformers.utils import logging

    if (kind := settings.get("model_type", "")) not in CONFIG_MAPPING:
        own_code = "it needs code from its repository, and CricShot runs none"
        unknown = "neither timm nor transformers knows its kind of model"
        raise ValueError(own_code if "auto_map" in settings else unknown)
    # Such a model would fetch a backbone of its own, by a name that its settings give.
    if "backbone_config" in CONFIG_MAPPING[kind].sub_configs or kind.startswith("timm"):
        raise ValueError(f"{kind} is built on another backbone, so name that one")
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    if "vision_config" in (parts := CONFIG_MAPPING[kind].sub_configs):
        config = parts["vision_config"](**_harmless(settings.get("vision_config", {})))
    else:
        config = CONFIG_MAPPING[kind](**_harmless(settings)) if not parts else None
    if getattr(MODEL_MAPPING.get(type(config), None), "main_input_name", "") != "pixel_values":
        raise ValueError(f"{kind} is not a kind of model that reads a picture alone")
    model, loading = AutoModel.from_pretrained(
        fetch(),
        config=config,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    # A classifier's file has no pooler, which takes no part here.
    if any("pooler" not in name for name in loading["missing_keys"]):
        raise ValueError(f"its {WEIGHTS} lacks some of the weights")
    colours = {}
    with suppress(ModelError):
        colours = json.loads((fetch((_PREPROCESSOR,)) / _PREPROCESSOR).read_bytes())
    size = int(np.max(getattr(config, "image_size", USUAL_SIZE)))
    return ImageNetwork(model, size, colours.get("image_mean"), colours.get("image_std"))


def _harmless(settings: Settings) -> dict[str, Any]:
    return {name: v for name, v in settings.items() if not name.endswith(_NAMING_OTHER_FILES)}


@torch.no_grad()
def round_as_stored(network: nn.Module) -> None:
    """Round the large weights to float16, so that torch and the stored graph give the same."""
    for values in (*network.parameters(), *network.buffers()):
        if values.is_floating_point() and values.numel() >= LARGE:
            values.copy_(values.half())


@torch.no_grad()
def export(network: nn.Module, size: int) -> Arrays:
    """A network of pixels as a bundle stores it. Raises ModelError unless that gives the same."""
    file, pixels = io.BytesIO(), _noise(size, seed=1)
    try:
        # The tracing exporter needs no further package. What it warns of is checked below.
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network,
                (_noise(size),),
                file,  # type: ignore[arg-type]
                input_names=[INPUT],
                output_names=[OUTPUT],
                opset_version=OPSET,
                do_constant_folding=False,
                dynamo=False,
            )
        arrays, wanted = pack(onnx.load_from_string(file.getvalue())), network(pixels).numpy()
        given = exported_engine(arrays, size, wanted.shape[-1])(pixels.numpy())
        if not np.linalg.norm(given - wanted) <= _TOLERANCE * np.linalg.norm(wanted):
            raise ValueError("its graph gives other features than it does")
    except (RuntimeError, ValueError) as error:
        raise ModelError(f"The backbone cannot be exported to ONNX: {_cause(error)}.") from error
    return arrays


def _noise(size: int, seed: int = 0) -> Tensor:
    return torch.from_numpy(
        np.random.default_rng(seed).integers(256, size=(1, size, size, 3), dtype="u1")
    )


def _cause(error: Exception) -> str:
    return printable(str(error).strip().partition("\n")[0][:200].rstrip(".:") or repr(error))
