import shutil

import pytest

from cricshot.errors import ModelError
from cricshot.models.history import choose, live_model, models_folder, promote, roll_back
from cricshot.pipeline import LivePipeline

pytestmark = pytest.mark.usefixtures("store")


def test_rolling_back_undoes_one_step_at_a_time():
    assert promote("a", "cricshot")
    assert promote("b", "a")
    assert roll_back() == "a"
    choose("c")
    assert [live_model(), roll_back(), roll_back()] == ["c", "a", "cricshot"]
    with pytest.raises(ModelError, match="nothing to roll back"):
        roll_back()


def test_a_rollback_leaves_only_the_model_that_was_meant():
    promote("a", "cricshot")
    promote("b", "a")
    assert roll_back("b") == "a"
    with pytest.raises(ModelError, match="a is live now"):
        roll_back("b")
    assert live_model() == "a"


def test_a_model_replaces_only_the_one_that_it_was_checked_against():
    choose("a")
    assert not promote("b", "cricshot")
    assert live_model() == "a"


def test_a_job_that_is_run_again_does_not_undo_a_rollback():
    promote("a", "cricshot")
    roll_back()
    promote("a", "cricshot")
    assert live_model() == "cricshot"


def test_a_running_app_follows_and_survives_a_damaged_model(small_bundle):
    live = LivePipeline()
    shutil.copytree(small_bundle, models_folder() / "small")
    choose("small")
    assert live().bundle.config.name == "small"
    (models_folder() / "damaged").mkdir()
    choose("damaged")
    assert live().bundle.config.name == "small"
