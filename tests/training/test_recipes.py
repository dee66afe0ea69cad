import json

import pytest

from cricshot.errors import DataError
from cricshot.evaluation.results import SHIPPED_RESULTS, Result
from cricshot.models.recipe import Recipe, Recipes


def test_settings_stored_with_time_jitter_still_open(tmp_path):
    old = {"steps": 30, "shifts": 3}
    stored = {"architecture": "cricshot", "whole": old, "by_split": {"fold 0": old}}
    (tmp_path / "tuned.json").write_text(json.dumps(stored))
    recipes = Recipes.choose("cricshot", Recipe(), tmp_path / "tuned.json", {})
    assert recipes.whole == recipes.of("fold 0") == Recipe(steps=30)
    with pytest.raises(DataError, match="no setting 'shifts'"):
        Recipes.choose("cricshot", Recipe(), None, {"shifts": "1"})


def test_a_result_stored_with_time_jitter_still_opens():
    stored = json.loads(next(SHIPPED_RESULTS.glob("*/cricshot.grouped.json")).read_text())
    stored["settings"] = {"fold 0": {"shifts": 3}}
    assert Result.model_validate(stored).settings["fold 0"]["shifts"] == 3
