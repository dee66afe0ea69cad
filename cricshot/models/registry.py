"""The registry of architectures, and `load_model`, which loads a trained model of any of them.

The registry is lazy: an architecture imports torch only when one of its methods needs it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol

from pydantic import ConfigDict

from cricshot.errors import ModelError
from cricshot.hub import CONFIG
from cricshot.models.bundle import ModelSource, find_bundle, named_models, read_as
from cricshot.models.config import Labels, Section
from cricshot.models.recipe import AnyRecipe, Recipes
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip

if TYPE_CHECKING:
    from cricshot.analysis import Analysis
    from cricshot.dataset.examples import Example, ExampleSet
    from cricshot.evaluation.cross_validation import Split
    from cricshot.evaluation.results import Result
    from cricshot.training.run import Run

COUNTED_CLASSES = 10
"""Parameters are counted for this many, as the papers count them."""
_REGISTERED: dict[str, "Architecture[Any]"] = {}


class Classifier(Protocol):
    """A trained model, loaded and ready to answer clips."""

    @property
    def name(self) -> str: ...

    @property
    def labels(self) -> tuple[str, ...]: ...

    @property
    def config(self) -> Section:
        """Its bundle's config, as `read_model_config` reads it."""

    def analyse(self, clip: Clip, file: str) -> "Analysis":
        """Answer one clip. `file` is what the answer calls it."""


class ModelConfig(Section):
    """What the ``config.json`` of every architecture's bundles holds, beside its own fields."""

    model_config = ConfigDict(extra="allow")

    format_version: int = 1
    architecture: str
    name: str
    labels: Labels


@dataclass(frozen=True)
class FoldModel:
    """A model that was trained without a split's test clips, and its answers to them."""

    analyses: Mapping["Example", "Analysis"]
    load: Callable[[], Classifier]
    budget: str
    """What its training took, with a ``{}`` for each of `counts`, which vary from fold to fold."""
    counts: Sequence[int]
    seconds: float | None = None
    side_tasks: Mapping[str, Sequence[tuple[bool, bool]]] = field(default_factory=dict)
    """For each further task and clip: whether the model is right, and the commonest answer is."""


@dataclass(frozen=True, kw_only=True)
class Architecture(ABC, Generic[AnyRecipe]):
    """Base class to inherit from when adding a kind of model.

    Implement `load` and `train`, and pass an instance to `register_architecture`. Every command
    then takes its name. The other methods have defaults, which it may make quicker or richer.
    """

    name: str
    summary: str
    recipe: AnyRecipe
    """Its default settings."""
    paper: str = ""
    claim: str = ""
    """The accuracy that its paper reports, and on what."""
    rerun: float | None = None
    """What the baseline study measured for it on CricShot10."""
    departures: tuple[str, ...] = ()
    """From the paper, in every run here."""

    version: ClassVar[int] = 1
    """Raise it with any change to training that an unfinished run must not be resumed across."""
    config_type: ClassVar[type[Section]] = ModelConfig
    """Its bundles' ``config.json``, which has at least the fields of `ModelConfig`."""
    evaluates_bundles: ClassVar[bool] = False
    """Whether its bundles record their training clips. If not, it is trained anew to be scored."""

    @abstractmethod
    def load(self, folder: Path) -> Classifier:
        """Load a bundle that `train` wrote."""

    @abstractmethod
    def train(self, clips: "ExampleSet", recipes: Recipes[AnyRecipe], out: Path, run: "Run") -> str:
        """Write a bundle, with a `ModelConfig`, to the new folder `out`. Say how training went."""

    def check_bundle(self, folder: Path) -> None:
        """Raise `ModelError` unless a bundle's weights fit its config. No backbone is needed."""
        self.load(folder)

    def fit_split(
        self, clips: "ExampleSet", split: "Split", recipe: AnyRecipe, run: "Run"
    ) -> FoldModel:
        """One step of cross-validation: train without a split's test clips, and answer them."""
        taught = [*split.training, *split.validation]
        scored, extra = ([e for e in taught if e.in_benchmark == kept] for kept in (True, False))
        own = replace(clips, scored=scored, extra=extra, corpus=[])
        with TemporaryDirectory() as scratch:
            out = Path(scratch, self.name)
            self.train(own, Recipes(architecture=self.name, whole=recipe), out, run)
            classifier = self.load(out)
        analyses = {e: classifier.analyse(read_clip(e.path), e.id) for e in split.test}
        return FoldModel(analyses, lambda: classifier, "on {} clips", [len(taught)])

    def evaluate(self, folder: Path, data: Path) -> "Result":
        """Score a trained bundle on the clips under `data` that it has not learnt from."""
        raise NotImplementedError("Only an architecture that `evaluates_bundles` has this.")

    def validation_accuracy(
        self, clips: "ExampleSet", split: "Split", recipe: AnyRecipe, run: "Run"
    ) -> float:
        """Tuning's objective: train on a split's training clips, and score its validation clips."""
        held_out = replace(split, validation=[], test=split.validation)
        analyses = self.fit_split(clips, held_out, recipe, run).analyses
        return fmean(analysis.shot == example.label for example, analysis in analyses.items())

    def count_parameters(self, folder: Path | None = None) -> int | None:
        """Its trainable parameters, or a bundle's, for `COUNTED_CLASSES`. None if not countable."""
        return None


def register_architecture(architecture: Architecture[Any]) -> None:
    """Make an architecture known by its name, to every command and to `load_model`."""
    if architecture.name in architectures():
        raise ModelError(f"There is already an architecture called {architecture.name}.")
    _REGISTERED[architecture.name] = architecture


def architectures() -> dict[str, Architecture[Any]]:
    """Every architecture by name, with those that ship first."""
    built_in = import_module("cricshot.architectures").BUILT_IN
    return {architecture.name: architecture for architecture in built_in} | _REGISTERED


def find_architecture(name: str) -> Architecture[Any]:
    """Look an architecture up by name, or raise a `ModelError` that lists them."""
    if name not in (known := architectures()):
        raise ModelError(f"{name} is not an architecture. There are: {', '.join(known)}.")
    return known[name]


def architecture_of(folder: Path) -> Architecture[Any]:
    """The architecture that a bundle's config names."""
    name = read_as(ModelConfig, folder).architecture
    if name not in (known := architectures()):
        raise ModelError(f"{folder / CONFIG} is wrong: {name} is not one that this CricShot knows.")
    return known[name]


def read_model_config(folder: Path) -> Any:
    """The checked config of a bundle of any architecture. See `ModelConfig`."""
    return read_as(architecture_of(folder).config_type, folder)


def find_model(source: ModelSource | None = None) -> Path:
    """Find the bundle for a name, a folder or a Hub id. The default is the live model's."""
    untrained = isinstance(source, str) and source in architectures().keys() - named_models()
    if untrained and not Path(str(source)).is_dir():
        command = f"cricshot train --model {source} --data DIR"
        raise ModelError(f"{source} has not been trained on this machine; `{command}` does that.")
    return find_bundle(source)


def load_model(source: ModelSource | None = None) -> Classifier:
    """Load a model of any architecture by name, folder or Hub id. The default is the live one."""
    folder = find_model(source)
    return architecture_of(folder).load(folder)
