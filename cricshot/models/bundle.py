"""A trained model on disk: ``config.json`` and ``model.safetensors``. Loading runs no code."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, prefixed, serialise, under
from cricshot.errors import ModelError
from cricshot.features.custom import Tuned
from cricshot.features.extractor import FeatureExtractor
from cricshot.hub import CONFIG, PINNED_REVISIONS, WEIGHTS, fetch_model, is_hub_id, is_shadowed
from cricshot.models.config import FIRST_STREAMS, FORMAT_VERSION, Config
from cricshot.models.head import Gate, ShotHead
from cricshot.models.history import DEFAULT_MODEL, live_model, models_folder, own_models
from cricshot.models.pretraining import Pretraining
from cricshot.runtime.exported import checked_graph
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import StrokeSpotter
from cricshot.wording import describe_invalid

ModelSource = str | os.PathLike[str]
"""A model's name, a folder, or a Hub id."""

Fields = TypeVar("Fields", bound=BaseModel)

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the weights inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


@dataclass(frozen=True)
class Bundle:
    """A trained model of our architecture, without the pretrained models that its streams use."""

    config: Config
    finder: StrikerFinder
    spotter: StrokeSpotter
    head: ShotHead
    gate: Gate
    tuned: Arrays = field(default_factory=dict)
    """The backbone's weights that fine-tuning changed, if it changed any."""
    pretraining: Pretraining | None = None
    """It has no part in an answer, and a fold model is stored without it."""
    custom: Arrays = field(default_factory=dict)
    """Any custom backbone, as an ONNX graph and its weights. A fold model has only a tuned one."""

    def extractor(self, parent: FeatureExtractor | None = None) -> FeatureExtractor:
        """Load its streams. A fold model shares its `parent`'s, all but a tuned backbone."""
        if parent is None:
            return self.config.extractor(self.tuned, self.custom)
        if not (tuned := parent.streams.get(Tuned.name)):
            return parent
        own = Tuned(replace(tuned.setup, custom=self.custom))
        return replace(parent, streams={**parent.streams, Tuned.name: own})

    @property
    def simulated_shots(self) -> tuple[str, ...]:
        """The shots that can be learnt with few real clips."""
        return self.pretraining.shots if self.pretraining else ()

    def weights(self, with_finder: bool = True) -> Arrays:
        """All but the backbones' weights, by their names in the file."""
        parts = {"spotter": self.spotter.weights, "shots": self.head.weights}
        finder = self.finder.weights if with_finder else {}
        return prefixed(parts | {"gate.linear": vars(self.gate), "finder": finder})

    def count_parameters(self, classes: int) -> int:
        """How many weights training would learn for so many classes."""
        fixed = ("mean", "scale", "components", "running_var", "num_batches_tracked")
        count = sum(a.size for name, a in self.weights().items() if not name.endswith(fixed))
        if Tuned.name in self.config.streams:
            count += sum(a.size for a in under("weights", self.custom).values())
        votes = (a for name, a in self.head.weights.items() if name.endswith(".votes"))
        per_class = sum(a[..., 0].size + 1 for a in votes)
        return count + per_class * (classes - len(self.config.labels))

    def digest(self) -> str:
        """A name for its weights and settings. Shot lists and results record it."""
        backbones = _as_stored({**self.tuned, **prefixed({"custom": self.custom})})
        content = serialise({**self.weights(), **backbones})
        # Spelling out a revision or versions that would be assumed makes no other model of it.
        backbone = self.config.backbone
        assumed: dict[str, Any] = {"streams": True} if self.config.streams == FIRST_STREAMS else {}
        if backbone.revision == PINNED_REVISIONS.get(backbone.hub_id):
            assumed["backbone"] = {"revision"}
        settings = self.config.model_dump_json(exclude=assumed)
        return hashlib.sha256(content + settings.encode()).hexdigest()[:16]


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
    """A model's folder: by default, the live model's. From the Hub, `files` are fetched."""
    named = named_models()
    source = live_model() if source is None else source
    if isinstance(source, str) and source in named:
        return named[source]
    # Unlike pathlib's, these do not raise for an unknown user or a name that is too long.
    if os.path.isdir(folder := os.path.expanduser(source)):  # noqa: PTH111, PTH112
        return Path(folder)
    if isinstance(source, str) and is_hub_id(source):
        return fetch_model(source, f"The model {source}", files)
    raise ModelError(
        f"The model {source} is not a folder, a Hub id or one of: {', '.join(named)}."
        + " A Hub id must not start with the name of a folder here." * is_shadowed(str(source))
    )


def load_bundle(folder: Path, finder: StrikerFinder | None = None) -> Bundle:
    """Read a bundle of our architecture. A fold model is given its parent's `finder`."""
    config = read_config(folder)
    with reading_weights(folder) as weights:
        gate = Gate(**under("gate.linear", weights))
        if (gate.weight.shape, gate.bias.shape) != ((1, 2 * config.backbone.width), (1,)):
            raise ValueError("The gate is for another backbone.")
        spotter, custom = under("spotter", weights), under("custom", weights)
        if custom or (config.custom_backbone and not finder):
            checked_graph(custom)
        return Bundle(
            config.model_copy(update={"format_version": FORMAT_VERSION}),
            finder or StrikerFinder(under("finder", weights)),
            StrokeSpotter(_widened(spotter) if config.format_version == 1 else spotter),
            ShotHead.load(under("shots", weights), config),
            gate,
            under("backbone", weights),
            Pretraining.load(simulated) if (simulated := under("simulated", weights)) else None,
            custom,
        )


def _widened(spotter: Arrays) -> Arrays:
    """Migrate a spotter of format 1, which lacks the last layer and the outputs of length.

    With zeros for those it marks the same contacts, and a stroke's pace is its stride. It never
    learnt to answer from flow alone.
    """
    last = {f"layers.3.{part}": 0 * spotter[f"layers.2.{part}"] for part in ("weight", "bias")}
    outputs = {
        name: np.concatenate([values, np.zeros_like(values, shape=(3, *values.shape[1:]))])
        for name, values in spotter.items()
        if name.startswith("out.")
    }
    return {**spotter, **last, **outputs, "flow_share": np.zeros(1, np.float32)}


@contextmanager
def reading_weights(folder: Path) -> Iterator[Arrays]:
    """Give any bundle's weights, in float32, and name the cause if they fit no network."""
    try:
        weights = _cast(load_file(folder / WEIGHTS), np.float32)
        if not _are_finite(weights):
            raise SafetensorError("A weight is not a number.")
        yield weights
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder / WEIGHTS} is missing or damaged.") from error
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"The weights in {folder} do not match its {CONFIG}.") from error


def save_bundle(bundle: Bundle, folder: Path, with_finder: bool = True) -> None:
    simulated = bundle.pretraining.weights if bundle.pretraining and with_finder else {}
    custom = bundle.custom if with_finder or Tuned.name in bundle.config.streams else {}
    more = prefixed({"backbone": bundle.tuned, "simulated": simulated, "custom": custom})
    write_files(folder, bundle.config, {**bundle.weights(with_finder), **more})


def write_files(folder: Path, config: BaseModel, weights: Arrays) -> None:
    """Write any bundle's two files. Weights are stored as float16, which halves the file."""
    folder.mkdir(parents=True, exist_ok=True)
    stored = _as_stored(weights)
    if not _are_finite(stored):
        raise ModelError("Training gave weights that are not finite, so nothing was saved.")
    (folder / WEIGHTS).write_bytes(serialise(stored))
    (folder / CONFIG).write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _are_finite(weights: Arrays) -> bool:
    return all(np.isfinite(value).all() for value in weights.values())


def _as_stored(weights: Arrays) -> Arrays:
    with np.errstate(over="ignore"):
        return _cast(weights, np.float16)


def _cast(weights: Arrays, kind: type) -> Arrays:
    return {name: a.astype(kind) if a.dtype.kind == "f" else a for name, a in weights.items()}


def fold_folder(folder: Path, fold: int) -> Path:
    """Where a bundle keeps the fold model that was trained without one fold."""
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
        raise ModelError(f"{folder / CONFIG} is wrong{describe_invalid(error)}.") from error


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
