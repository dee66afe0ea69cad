"""Tiny image models with random weights, as repositories of the stand-in Hub."""

import json

import timm
import torch
import transformers
from safetensors.torch import save

from cricshot.hub import CONFIG, WEIGHTS

SIZE, WIDTH = 32, 16
GREY = [0.5, 0.5, 0.5]
_VIT = {"embed_dim": WIDTH, "depth": 1, "num_heads": 1, "patch_size": 8}
_TIMM = {"timm-cnn": ("test_resnet", {}), "timm-vit": ("vit_tiny_patch16_224", _VIT)}
_TRANSFORMERS = {
    "cnn": ("resnet", {"embedding_size": 8, "hidden_sizes": [8, WIDTH], "depths": [1, 1]}),
    "vit": (
        "vit",
        {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1, "patch_size": 8},
    ),
}


def add_backbone(hub, kind):
    """Publish ``club/KIND``, and return the library's own features of normalised pictures."""
    torch.manual_seed(0)
    if kind in _TIMM:
        name, arguments = _TIMM[kind]
        sized = {"img_size": SIZE} if arguments else {}
        model = timm.create_model(name, **arguments, **sized).eval()
        trained = {"input_size": [3, SIZE, SIZE], "mean": GREY, "std": GREY}
        config = {"architecture": name, "model_args": arguments, "pretrained_cfg": trained}
        files = {CONFIG: json.dumps(config).encode(), WEIGHTS: save(model.state_dict())}
        hub.files[f"models/club/{kind}"] = files
        return model.forward_features
    name, settings = _TRANSFORMERS[kind]
    config = transformers.AutoConfig.for_model(name, image_size=SIZE, **settings)
    model = transformers.AutoModelForImageClassification.from_config(config).eval()
    model.save_pretrained(folder := hub.folder / kind)
    colours = {"image_mean": GREY, "image_std": GREY}
    (folder / "preprocessor_config.json").write_text(json.dumps(colours))
    hub.add(f"models/club/{kind}", folder)
    return lambda images: model.base_model(images).last_hidden_state
