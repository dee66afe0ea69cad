"""The settings for each split of the clips: a model's own, the user's, or those that were tuned."""

from collections.abc import Mapping
from pathlib import Path
from typing import Generic, Literal, Self, TypeVar

from pydantic import Field, ValidationError

from cricshot.dataset.importers.tables import read_text
from cricshot.errors import DataError, ModelError
from cricshot.models.config import Section
from cricshot.models.papers.bundle import PaperConfig
from cricshot.models.recipe import PaperRecipe, Recipe
from cricshot.models.registry import ARCHITECTURES, OURS, PUBLISHED
from cricshot.reports.results import SplitName, Tuning
from cricshot.wording import first_fault

AnyRecipe = TypeVar("AnyRecipe", Recipe, PaperRecipe)


class Recipes(Section, Generic[AnyRecipe]):
    format_version: Literal[1] = 1
    architecture: str
    whole: AnyRecipe
    """For a model of all the clips, and for each split that has none of its own."""
    by_split: dict[str, AnyRecipe] = Field(default_factory=dict)
    """Each was chosen without the clips that its split scores."""
    tuning: Tuning | None = None

    def of(self, split: str) -> AnyRecipe:
        return self.by_split.get(split, self.whole)

    def changed(self, changes: Mapping[str, str]) -> Self:
        by_split = {name: changed(recipe, changes) for name, recipe in self.by_split.items()}
        tuning = self.tuning and self.tuning.model_copy(
            update={"searched": tuple(n for n in self.tuning.searched if n not in changes)}
        )
        whole = changed(self.whole, changes)
        return self.model_copy(update={"whole": whole, "by_split": by_split, "tuning": tuning})

    def check_fair(self, data_id: str, split: SplitName) -> None:
        """Settings are held out only from the very splits that they were tuned for."""
        if self.tuning and (self.tuning.data_id, self.tuning.split) != (data_id, split):
            what = (
                "other clips" if self.tuning.data_id != data_id else f"--split {self.tuning.split}"
            )
            raise DataError(
                f"These settings were tuned for {what}, so clips that would be scored may have "
                "helped to choose them. Run `cricshot tune` with this data and split."
            )


def changed(recipe: AnyRecipe, changes: Mapping[str, object]) -> AnyRecipe:
    known = [name for name, value in recipe if value is not None]
    for name in changes:
        if name not in known:
            raise DataError(f"This model has no setting {name!r}. It has: {', '.join(known)}.")
    try:
        return type(recipe).model_validate(recipe.model_dump() | dict(changes))
    except ValidationError as error:
        raise DataError(f"A setting is wrong{first_fault(error)}.") from error


def read_recipes(path: Path, kind: type[AnyRecipe]) -> Recipes[AnyRecipe]:
    try:
        return _recipes_of(kind).model_validate_json(read_text(path))
    except ValidationError as error:
        raise DataError(f"{path} is not this model's settings{first_fault(error)}.") from error


def our_recipes(tuned: Path | None, changes: Mapping[str, str]) -> Recipes[Recipe]:
    return _chosen(OURS.name, Recipe(), tuned).changed(changes)


def paper_recipes(
    name: str, tuned: Path | None, changes: Mapping[str, str]
) -> Recipes[PaperRecipe]:
    if name not in PUBLISHED:
        raise ModelError(f"{name} is not an architecture. There are: {', '.join(ARCHITECTURES)}.")
    recipes = _chosen(name, PUBLISHED[name].recipe, tuned).changed(changes)
    for recipe in (recipes.whole, *recipes.by_split.values()):
        try:
            PaperConfig.of(PUBLISHED[name], ("a", "b"), recipe)
        except ValidationError as error:
            raise DataError(f"A setting is wrong{first_fault(error)}.") from error
    return recipes


def _chosen(name: str, default: AnyRecipe, tuned: Path | None) -> Recipes[AnyRecipe]:
    if tuned is None:
        return _recipes_of(type(default))(architecture=name, whole=default)
    recipes = read_recipes(tuned, type(default))
    if recipes.architecture != name:
        raise DataError(f"{tuned} holds settings for {recipes.architecture}, and not for {name}.")
    return recipes


def _recipes_of(kind: type[AnyRecipe]) -> type[Recipes[AnyRecipe]]:
    return Recipes[kind]  # type: ignore[valid-type,return-value]
