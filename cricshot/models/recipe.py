"""The settings that a model is trained with: its defaults, the user's, or those that were tuned."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, ValidationError, model_validator

from cricshot.errors import DataError
from cricshot.models.config import Section, Share, unstated
from cricshot.wording import describe_invalid

AnyRecipe = TypeVar("AnyRecipe", bound=Section)
SplitName = Literal["grouped", "source", "random", "baseline-study"]
ResultSplit = SplitName | Literal["unseen"]
"""A kind of cross-validation, or ``unseen``: a trained model on clips that are new to it."""
Figure = Annotated[float, Field(ge=0), AfterValidator(lambda value: round(value, 4))]
Inflation = Literal["average", "scaled", "negative"]
Decay = Annotated[float, Field(ge=0, le=10)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Recipe(Section):
    """Our model's settings. They were chosen on folds 1 to 3."""

    appearance_decay: Decay = 7e-5
    motion_decay: Decay = 7e-5
    pose_decay: Decay = 2e-4
    """For fine-tuning a bundle of format 1 that has a pose stream."""
    steps: int = Field(default=60, ge=2, le=10_000)
    """Of each linear head, on every clip at once."""
    keypoint_steps: int = Field(default=600, ge=2, le=100_000)
    simulated_strokes: int = Field(default=800, ge=0, le=100_000)
    """How many of each shot the keypoint head is pretrained on."""
    reprojection: bool = unstated(False)
    """Whether it also learns from the real strokes as other cameras would have seen them."""
    shared_families: bool = True
    """Whether a family's shots share a part of their linear votes, which lends rare shots some."""
    delivery_weight: Share = 0.7
    """What one of our own labels counts for, beside one from a source."""
    source_offset: Share = 0.5
    """How much of each source's own mix of shots is given away, so that it need not be learnt."""
    balance: Share = 0.5
    """From 0, where every clip counts alike, to 1, where every shot does."""
    family_balance: Share = 0.5
    """The same again among a family's shots, for those with few clips."""
    centring: Share = 0.65
    """How far a token's votes are held back from what lasts through a stroke, such as the kit."""
    attention: bool = True
    harder_copies: bool = True
    """Whether to learn from copies of the marked clips that are slowed, netted, dark and so on."""
    simulated_clips: int = Field(default=800, ge=0, le=100_000)
    """How many of the simulator's clips the spotter, the gate and any new finder learn from."""
    new_finder: bool = False
    """Whether to train a striker finder too, in place of using the shipped one."""
    backbone: str = unstated("")
    """The Hub id of an image model, which becomes a further stream."""
    tune_backbone: bool = unstated(False)
    """Whether that model, or else a further copy of ours, is trained from pixels."""
    backbone_epochs: int = unstated(6, ge=1, le=1000)
    backbone_batch: int = unstated(16, ge=1, le=4096)
    """In strokes."""
    backbone_rate: float = unstated(5e-5, gt=0, le=1)
    seed: Seed = 0

    @model_validator(mode="before")
    @classmethod
    def _drop_shifts(cls, stored: object) -> object:
        """Settings stored by 0.1.0 have `shifts`, for a time jitter that made no difference."""
        if isinstance(stored, dict):
            return {name: value for name, value in stored.items() if name != "shifts"}
        return stored

    def decay(self, stream: str) -> float:
        """A stream's weight decay. One without a setting of its own takes that of appearance."""
        return float(getattr(self, f"{stream}_decay", self.appearance_decay))


class PaperRecipe(Section):
    """The settings of a paper's model. One that is None does not apply to that model."""

    optimiser: Literal["sgd", "adam"] = "adam"
    learning_rate: float = Field(gt=0, le=1)
    weight_decay: Decay = 0
    batch: int = Field(ge=1, le=4096)
    epochs: int = Field(ge=1, le=10_000)
    patience: int = Field(ge=1)
    """Training stops after this many epochs without a better one."""
    refit: bool = False
    """Whether to train again with the validation clips, for the best number of epochs."""
    deliveries: bool = False
    """Whether to learn from the model-labelled deliveries too, as our model does."""
    seed: Seed = 0

    hidden: int | None = Field(default=None, ge=1, le=2048)
    layers: int | None = Field(default=None, ge=1, le=8)
    dropout: float | None = Field(default=None, ge=0, lt=1)
    thawed: int | None = Field(default=None, ge=0, le=9)
    """How many of the backbone's last blocks are trained."""
    cropper: Literal["striker", "ssd"] | None = None
    inflation: Inflation | None = None
    """How a 2D kernel is spread over time."""


class Tuning(Section):
    """How settings were searched for, and on which clips."""

    data_id: str
    split: SplitName
    trials: int
    inner_folds: int
    searched: tuple[str, ...]
    inner_accuracy: dict[str, Figure]
    minutes: float


class Recipes(Section, Generic[AnyRecipe]):
    """An architecture's settings for each split of the clips, as ``cricshot tune`` writes them."""

    format_version: Literal[1] = 1
    architecture: str
    whole: AnyRecipe
    """For a model of all the clips, and for each split that has none of its own."""
    by_split: dict[str, AnyRecipe] = Field(default_factory=dict)
    """Each was chosen without the clips that its split scores."""
    tuning: Tuning | None = None

    @classmethod
    def choose(
        cls, name: str, default: AnyRecipe, file: Path | None, changes: Mapping[str, str]
    ) -> "Recipes[AnyRecipe]":
        """The settings in a file, or else the architecture's defaults, with the user's changes."""
        kind: type[Recipes[AnyRecipe]] = cls.__class_getitem__(type(default))  # type: ignore[assignment]
        if file is None:
            return kind(architecture=name, whole=default).changed(changes)
        try:
            recipes = kind.model_validate(json.loads(file.read_bytes()))
        except ValidationError as error:
            why = describe_invalid(error)
            raise DataError(f"{file} is not this model's settings{why}.") from error
        except ValueError as error:
            raise DataError(f"{file} is not this model's settings: it is not JSON.") from error
        if (other := recipes.architecture) != name:
            raise DataError(f"{file} holds settings for {other}, and not for {name}.")
        for recipe in (recipes.whole, *recipes.by_split.values()):
            if fault := misfit(recipe, default):
                raise DataError(f"A setting in {file} is wrong: {name} has {fault}.")
        return recipes.changed(changes)

    def of(self, split: str) -> AnyRecipe:
        return self.by_split.get(split, self.whole)

    def changed(self, changes: Mapping[str, str]) -> Self:
        by_split = {name: changed(recipe, changes) for name, recipe in self.by_split.items()}
        tuning = self.tuning and self.tuning.model_copy(
            update={"searched": tuple(n for n in self.tuning.searched if n not in changes)}
        )
        whole = changed(self.whole, changes)
        return self.model_copy(update={"whole": whole, "by_split": by_split, "tuning": tuning})

    def departures(self, default: AnyRecipe) -> list[str]:
        """The settings that are not the defaults, apart from those that were searched."""
        searched = self.tuning.searched if self.tuning else ()
        return [
            f"{name}={str(value).lower()}, not {str(getattr(default, name)).lower()}"
            for name, value in self.whole
            if value != getattr(default, name) and name not in searched
        ]

    def check_fair(self, data_id: str, split: SplitName) -> None:
        """Refuse tuned settings for any splits but those that they were held out from."""
        if (tuning := self.tuning) and (tuning.data_id, tuning.split) != (data_id, split):
            what = "other clips" if tuning.data_id != data_id else f"--split {tuning.split}"
            raise DataError(
                f"These settings were tuned for {what}, so clips that would be scored may have "
                "helped to choose them. Run `cricshot tune` with this data and split."
            )


def changed(recipe: AnyRecipe, changes: Mapping[str, object]) -> AnyRecipe:
    """A recipe with some settings changed, and checked."""
    known = [name for name, value in recipe if value is not None]
    for name in changes:
        if name not in known:
            raise DataError(f"This model has no setting {name!r}. It has: {', '.join(known)}.")
    try:
        return type(recipe).model_validate(recipe.model_dump() | dict(changes))
    except ValidationError as error:
        raise DataError(f"A setting is wrong{describe_invalid(error)}.") from error


def misfit(recipe: Section, default: Section) -> str:
    """Name a setting that only one of two recipes has, as "no hidden" or "a dropout"."""
    for name, value in default:
        if (value is None) != (getattr(recipe, name) is None):
            return f"{'no' if value is None else 'a'} {name}"
    return ""
