"""Scoring and training our model on a user's folder of real clips."""

import json
import shutil

import numpy as np
import pytest

import cricshot
from cricshot.cli.main import main
from cricshot.errors import ModelError
from cricshot.evaluation.results import recorded_boards
from cricshot.features import stream
from cricshot.models.bundle import SHIPPED, read_config
from cricshot.models.memory import load_memory, remembered_clips
from cricshot.pipeline import Pipeline
from tests import videos
from tests.stores import take

pytestmark = pytest.mark.usefixtures("pose_model")


@pytest.fixture
def command(store, capsys, monkeypatch):
    monkeypatch.setattr("cricshot.evaluation.scoring.TIMED_CLIPS", 1)

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return run


def place(clip, path, new=True):
    """A `new` copy has another hash, so that no memory holds it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(clip.read_bytes() + b"\0" * 4 * new)


def test_each_clip_is_scored_by_a_model_that_never_saw_it_or_else_named(
    command, clips_of, tmp_path, monkeypatch
):
    nets, pulls = tmp_path / "nets", clips_of("pull", 3)
    place(pulls[0], nets / "Pull/final/seen.mp4", new=False)
    place(pulls[1], nets / "Pull/final/beside.mp4")
    place(*clips_of("cover_drive", 1), nets / "Cover Drive/new.mp4")
    place(pulls[2], nets / "paddle/new.mp4")
    (nets / "Pull/broken.mp4").write_text("not a video")
    asked, analyse = {}, Pipeline.analyse

    def spy(pipeline, clip, file):
        asked.setdefault(file, pipeline.name)
        return analyse(pipeline, clip, file)

    monkeypatch.setattr(Pipeline, "analyse", spy)
    result = json.loads(command("evaluate", "--data", nets, "--json").out)
    fold = asked["Pull/final/seen.mp4"]
    assert fold.startswith("cricshot without fold")
    assert (asked["Pull/final/beside.mp4"], asked["Cover Drive/new.mp4"]) == (fold, "cricshot")
    assert {name: row["clips"] for name, row in result["scores"]["by_label"].items()} == {
        "cover_drive": 1,
        "pull": 2,
    }
    assert result["unknown_labels"] == {"paddle": {"pull": 1}}
    assert "Could not read Pull/broken.mp4" in result["notes"][0]
    assert recorded_boards()[-1].rows[0].title == "cricshot, run here"

    tuned = shutil.copytree(SHIPPED / "cricshot", tmp_path / "tuned", ignore=lambda *_: ["folds"])
    printed = command("evaluate", "--data", nets, "--model", tuned).out
    assert "on 1 clip." in printed
    assert "same match: Pull/final/beside.mp4, Pull/final/seen.mp4." in printed
    shutil.rmtree(nets / "Cover Drive")
    refusal = command("evaluate", "--data", nets, "--model", tuned, status=1).err
    assert "No clip in" in refusal
    assert "does not know them: paddle." in refusal


@pytest.fixture
def nets(clips_of, tmp_path):
    nets = tmp_path / "A. Player"
    for label in ("cover_drive", "pull"):
        for number, clip in enumerate(clips_of(label, 5)):
            place(clip, nets / label / f"day {number}/1.mp4")
    return nets


def test_a_folder_trains_a_model_that_answers_is_scored_and_is_fine_tuned(
    command, store, nets, clips_of, tmp_path
):
    club = tmp_path / "club"
    videos.distinct(nets / "pull/day 0/empty.mp4", 0)
    printed = command("train", "--data", nets, "--out", club, "--set=steps=11")
    assert "No batter was found in 1 clip" in printed.err
    assert len(remembered_clips(club)) == 10
    assert read_config(club).calibration == read_config(SHIPPED / "cricshot").calibration
    assert b"A. Player" not in (club / "memory.safetensors").read_bytes()
    assert "credit and terms" in command("publish", "a/b", "--model", club, status=1).err

    result = json.loads(command("evaluate", "--data", nets, "--model", club, "--json").out)
    recorded = json.loads((club / "evaluation.json").read_text())
    assert recorded == result["scores"] | {"weights": result["weights"]}
    assert (result["split"], result["scores"]["overall"]["clips"]) == ("grouped", 11)
    assert result["scores"]["overall"]["accuracy"] > 0.7

    new = clips_of("pull", 7)[-1]
    assert cricshot.classify(new, club).shot == "pull"
    take(store, new, label="pull")
    command("train", "--model", club, "--out", tmp_path / "next")
    assert len(remembered_clips(tmp_path / "next")) == 11


class Brightness(stream.Stream):
    name, version, size = "brightness", 3, 4

    def extract(self, clip, stroke):
        return stroke.crops(clip, 2).mean(axis=-1)


def test_a_new_stream_needs_only_its_class_and_its_registration(
    command, nets, clips_of, tmp_path, monkeypatch
):
    club, clip = tmp_path / "club", clips_of("pull", 7)[-1]
    with monkeypatch.context() as patch:
        patch.setattr(stream, "_REGISTRY", dict(stream._registry()))
        stream.register_stream(Brightness)
        command("train", "--data", nets, "--out", club, "--set=steps=11")
        assert read_config(club).streams["brightness"] == 3
        assert load_memory(club).batch["brightness"].values.shape == (10, 8, 4)
        model = cricshot.load(club)
        before = model.classify(clip)
        assert (before.shot, list(before.evidence.heatmaps)) == ("pull", list(model.labels))
        patch.setattr(Brightness, "pool", staticmethod(lambda maps: np.zeros((len(maps), 4))))
        assert model.classify(clip).probabilities != before.probabilities
    with pytest.raises(ModelError, match="version 3 of the brightness stream"):
        cricshot.load(club)
