"""A trained model on disk: ``config.json`` and ``model.safetensors``. Loading runs no code."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from cricshot.errors import ModelError
from cricshot.hub import CONFIG, PINNED_REVISIONS, WEIGHTS, fetch_model, is_hub_id
from cricshot.models.config import FORMAT_VERSION, Config
from cricshot.models.gate import Gate
from cricshot.models.history import DEFAULT_MODEL, live_model, models_folder, own_models
from cricshot.models.shot_model import ShotModel
from cricshot.runtime.device import SETTING, best_device
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import StrokeSpotter
from cricshot.wording import first_fault

ModelSource = str | os.PathLike[str]
"""A model's name, a folder, or a Hub id."""

Part = TypeVar("Part", bound=nn.Module)
Fields = TypeVar("Fields", bound=BaseModel)

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the weights inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"
_TUNED, _FINDER = "backbone.", "finder."


@dataclass(frozen=True)
class Bundle:
    config: Config
    finder: StrikerFinder
    spotter: StrokeSpotter
    shots: ShotModel
    gate: Gate
    tuned: Mapping[str, Tensor] = field(default_factory=dict)
    """The backbone's weights that fine-tuning changed, if it changed any."""

    def weights(self, with_finder: bool = True) -> dict[str, Tensor]:
        finder = {_FINDER + name: value for name, value in self.finder.weights.items()}
        heads = _heads(self.spotter, self.shots, self.gate).state_dict()
        return heads | finder if with_finder else heads

    def digest(self) -> str:
        """Of its weights and settings. Shot lists record it, and are scanned anew if it changes."""
        weights = self.weights() | dict(self.tuned)
        content = save({name: value.cpu().contiguous() for name, value in weights.items()})
        # Naming the pinned revision makes no other model of it.
        backbone = self.config.backbone
        is_pinned = backbone.revision == PINNED_REVISIONS.get(backbone.hub_id)
        settings = self.config.model_dump_json(
            exclude={"backbone": {"revision"}} if is_pinned else None
        )
        return hashlib.sha256(content + settings.encode()).hexdigest()[:16]


def _heads(spotter: StrokeSpotter, shots: ShotModel, gate: Gate) -> nn.ModuleDict:
    return nn.ModuleDict({"spotter": spotter, "shots": shots, "gate": gate})


def untrained_bundle(config: Config, finder: StrikerFinder) -> Bundle:
    width, slots = config.backbone.width, len(config.preprocessing.offsets_s)
    shots = ShotModel(len(config.labels), slots, width)
    return Bundle(config, finder, StrokeSpotter().eval(), shots.eval(), Gate(width).eval())


def shipped_models() -> dict[str, Path]:
    return _bundles_in(SHIPPED)


def named_models() -> dict[str, Path]:
    """Those that ship, those trained here without a folder, and those that have been live."""
    return shipped_models() | _bundles_in(_trained()) | own_models()


def _bundles_in(folder: Path) -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(folder.glob(f"[!.]*/{CONFIG}"))}


def free_name(stem: str) -> str:
    """``stem``, or ``stem.2`` and so on if a model has that name."""
    taken = {*named_models(), *(path.name for path in models_folder().glob("*"))}
    return next(
        n for n in (stem, *(f"{stem}.{i}" for i in range(2, len(taken) + 3))) if n not in taken
    )


def new_model_folder(stem: str) -> Path:
    return _trained() / free_name(stem)


def _trained() -> Path:
    return models_folder() / "trained"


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
    config = read_config(folder)
    with reading_weights(folder) as weights:
        tuned = _take(weights, _TUNED)
        bundle = untrained_bundle(
            config, finder or StrikerFinder(_take(weights, _FINDER), best_device())
        )
        _heads(bundle.spotter, bundle.shots, bundle.gate).load_state_dict(weights)
    return replace(bundle, tuned=tuned)


def _take(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {n.removeprefix(prefix): weights.pop(n) for n in [*weights] if n.startswith(prefix)}


@contextmanager
def reading_weights(folder: Path) -> Iterator[dict[str, Tensor]]:
    try:
        yield load_file(folder / WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder / WEIGHTS} is missing or damaged.") from error
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        raise ModelError(
            f"The GPU cannot take the model ({str(error).splitlines()[0]}). Set {SETTING}=cpu."
        ) from error
    except (KeyError, RuntimeError, ValueError) as error:
        raise ModelError(f"The weights in {folder} do not match its {CONFIG}.") from error


def save_bundle(bundle: Bundle, folder: Path, with_finder: bool = True) -> None:
    tuned = {_TUNED + name: value for name, value in bundle.tuned.items()}
    write_files(folder, bundle.config, bundle.weights(with_finder) | tuned)


def write_files(folder: Path, config: BaseModel, state: Mapping[str, Tensor]) -> None:
    """Weights are stored as float16, which halves the file."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = {
        name: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for name, value in state.items()
    }
    if not all(torch.isfinite(value).all() for value in weights.values()):
        raise ModelError("Training gave weights that are not finite, so nothing was saved.")
    (folder / WEIGHTS).write_bytes(save(weights))
    (folder / CONFIG).write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")


def as_stored(part: Part) -> Part:
    """Rounded as saving will round it, so that later stages train on what they will get."""
    return part.half().float()


def fold_folder(folder: Path, fold: int) -> Path:
    """Where a bundle keeps its twin that was trained without one fold."""
    return folder / "folds" / str(fold)


def read_config(folder: Path) -> Config:
    if (name := _read_fields(folder).get("architecture", DEFAULT_MODEL)) != DEFAULT_MODEL:
        raise ModelError(
            f"{folder.name} is a {name}, which finds no stroke. It can classify, and cannot be "
            "fine-tuned or made live."
        )
    return read_as(Config, folder)


def read_as(kind: type[Fields], folder: Path) -> Fields:
    try:
        return kind.model_validate(_read_fields(folder))
    except ValidationError as error:
        raise ModelError(f"{folder / CONFIG} is wrong{first_fault(error)}.") from error


def _read_fields(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
    except OSError as error:
        raise ModelError(f"{folder} is not a model: it has no readable {CONFIG}.") from error
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON ({error}).") from error
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise ModelError(f"{path} does not describe a CricShot model.")
    if version > FORMAT_VERSION:
        raise ModelError(f"The model in {folder} needs a newer CricShot (format {version}).")
    return fields
