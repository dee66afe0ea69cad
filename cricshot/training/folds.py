"""Which fold each clip lay in when a bundle was trained, so that held out stays held out."""

import json
from collections.abc import Sequence
from pathlib import Path

from cricshot.dataset.examples import Example
from cricshot.errors import DataError
from cricshot.models.recipe import Recipe
from cricshot.training.recipes import Recipes, read_recipes

_RECORD = Path("folds", "clips.json")
_RECIPES = Path("folds", "recipes.json")


def record_folds(bundle: Path, examples: Sequence[Example], recipes: Recipes[Recipe]) -> None:
    (bundle / _RECORD).parent.mkdir(parents=True, exist_ok=True)
    folds = {example.id: example.fold for example in examples}
    (bundle / _RECORD).write_text(json.dumps(folds, sort_keys=True) + "\n", encoding="utf-8")
    (bundle / _RECIPES).write_text(recipes.model_dump_json(indent=2) + "\n", encoding="utf-8")


def recorded_recipes(bundle: Path) -> Recipes[Recipe]:
    return read_recipes(bundle / _RECIPES, Recipe)


def check_folds(bundle: Path, examples: Sequence[Example]) -> None:
    folds = json.loads((bundle / _RECORD).read_bytes())
    for example in examples:
        if folds.get(example.id, example.fold) != example.fold:
            raise DataError(
                f"{example.path.name} was in fold {folds[example.id]} in training and is now in "
                f"fold {example.fold}, so it would be scored by a model that has seen it."
            )
