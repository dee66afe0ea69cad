"""A trained model on disk: ``config.json`` and ``model.safetensors``. Loading runs no code."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from cricshot.errors import ModelError
from cricshot.hub import CONFIG, WEIGHTS, fetch_model, is_hub_id
from cricshot.models.config import FORMAT_VERSION, Config
from cricshot.models.gate import Gate
from cricshot.models.history import live_model, own_models
from cricshot.models.shot_model import ShotModel
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import StrokeSpotter

ModelSource = str | os.PathLike[str]
"""A model's name, a folder, or a Hub id."""

Part = TypeVar("Part", bound=nn.Module)

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the weights inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"
_TUNED = "backbone."


@dataclass(frozen=True)
class Bundle:
    config: Config
    finder: StrikerFinder
    spotter: StrokeSpotter
    shots: ShotModel
    gate: Gate
    tuned: Mapping[str, Tensor] = field(default_factory=dict)
    """The backbone's weights that fine-tuning changed, if it changed any."""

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


def named_models() -> dict[str, Path]:
    """Those that ship, and those that have been live on this machine."""
    return {name: SHIPPED / name for name in shipped_models()} | own_models()


def find_bundle(source: ModelSource | None, files: tuple[str, ...] = (CONFIG, WEIGHTS)) -> Path:
    """None stands for the live model. `files` are those to fetch, if it is on the Hub."""
    named = named_models()
    source = live_model() if source is None else source
    if isinstance(source, str) and source in named:
        return named[source]
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    if isinstance(source, str) and is_hub_id(source):
        return fetch_model(source, f"The model {source}", files)
    names = ", ".join(named)
    raise ModelError(f"The model {source} is not a folder, a Hub id or one of: {names}.")


def load_bundle(folder: Path, finder: StrikerFinder | None = None) -> Bundle:
    """`finder` is for the folders under ``folds/``, which share their parent's."""
    bundle = untrained_bundle(read_config(folder), finder)
    try:
        weights = load_file(folder / WEIGHTS)
        tuned = {n.removeprefix(_TUNED): weights.pop(n) for n in [*weights] if n.startswith(_TUNED)}
        bundle.parts(with_finder=finder is None).load_state_dict(weights)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder / WEIGHTS} is missing or damaged.") from error
    except RuntimeError as error:
        raise ModelError(f"The weights in {folder} do not match its {CONFIG}.") from error
    return replace(bundle, tuned=tuned)


def save_bundle(bundle: Bundle, folder: Path, with_finder: bool = True) -> None:
    """Weights are stored as float16, which halves the file."""
    folder.mkdir(parents=True, exist_ok=True)
    tuned = {_TUNED + name: value for name, value in bundle.tuned.items()}
    weights = {
        name: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for name, value in (bundle.parts(with_finder).state_dict() | tuned).items()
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


def read_config(folder: Path) -> Config:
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
