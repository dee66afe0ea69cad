"""A trained model on disk: ``config.json`` and ``model.safetensors``. Loading runs no code."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from cricshot.errors import ModelError
from cricshot.models.config import FORMAT_VERSION, Config
from cricshot.models.gate import Gate
from cricshot.models.hub import CONFIG, WEIGHTS, fetch_model
from cricshot.models.shot_model import ShotModel
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import StrokeSpotter

DEFAULT_MODEL = "cricshot"
ModelSource = str | os.PathLike[str]
"""A shipped model's name, a folder, or a Hub id."""

Part = TypeVar("Part", bound=nn.Module)

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the weights inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Bundle:
    config: Config
    finder: StrikerFinder
    spotter: StrokeSpotter
    shots: ShotModel
    gate: Gate

    def parts(self, with_finder: bool = True) -> nn.ModuleDict:
        parts = nn.ModuleDict({"spotter": self.spotter, "shots": self.shots, "gate": self.gate})
        if with_finder:
            parts["finder"] = self.finder
        return parts


def untrained_bundle(config: Config, finder: StrikerFinder | None = None) -> Bundle:
    shots = ShotModel(
        len(config.labels), len(config.preprocessing.offsets_s), config.backbone.width
    )
    gate = Gate(config.backbone.width)
    bundle = Bundle(config, finder or StrikerFinder(), StrokeSpotter(), shots, gate)
    bundle.parts().eval()
    return bundle


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{CONFIG}"))


def find_bundle(source: ModelSource) -> Path:
    if source in shipped_models():
        return SHIPPED / source
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    # "runs/typo" is a mistyped folder if runs/ is there, and its name stays on this machine.
    if isinstance(source, str) and _HUB_ID.fullmatch(source) and not folder.parent.is_dir():
        return fetch_model(source, f"The model {source}")
    names = ", ".join(shipped_models())
    raise ModelError(f"The model {source} is not a folder, a Hub id or one of: {names}.")


def load_bundle(folder: Path, finder: StrikerFinder | None = None) -> Bundle:
    """`finder` is for the folders under ``folds/``, which share their parent's."""
    bundle = untrained_bundle(_read_config(folder), finder)
    try:
        bundle.parts(with_finder=finder is None).load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder / WEIGHTS} is missing or damaged.") from error
    except RuntimeError as error:
        raise ModelError(f"The weights in {folder} do not match its {CONFIG}.") from error
    return bundle


def save_bundle(bundle: Bundle, folder: Path, with_finder: bool = True) -> None:
    """Weights are stored as float16, which halves the file."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = {
        name: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for name, value in bundle.parts(with_finder).state_dict().items()
    }
    if not all(torch.isfinite(value).all() for value in weights.values()):
        raise ModelError("Training gave weights that are not finite, so nothing was saved.")
    (folder / WEIGHTS).write_bytes(save(weights))
    (folder / CONFIG).write_text(bundle.config.model_dump_json(indent=2) + "\n", encoding="utf-8")


def as_stored(part: Part) -> Part:
    """Rounded as saving will round it, so that later stages train on what they will get."""
    return part.half().float()


def fold_folder(folder: Path, fold: int) -> Path:
    """Where a bundle keeps its twin that was trained without one fold."""
    return folder / "folds" / str(fold)


def _read_config(folder: Path) -> Config:
    path = folder / CONFIG
    try:
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise ModelError(f"{folder} is not a model: it has no readable {CONFIG}.") from error
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON ({error}).") from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise ModelError(f"{path} does not describe a CricShot model.")
    if version > FORMAT_VERSION:
        raise ModelError(f"The model in {folder} needs a newer CricShot (format {version}).")
    try:
        return Config.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise ModelError(f"{path} is wrong at {place}: {fault['msg']}.") from error
