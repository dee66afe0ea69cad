"""Train, evaluate and tune, as a user with a folder of another sport would."""

import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import cricshot
from annotation.jobs import use_model
from cricshot.cli.main import main
from cricshot.errors import ModelError
from cricshot.evaluation import scoring
from cricshot.evaluation.results import recorded_boards
from cricshot.models.bundle import find_bundle
from cricshot.training import papers
from cricshot.video.reader import read_clip
from tests import videos
from tests.sport import move


@pytest.fixture
def command(sport, store, capsys, monkeypatch):
    monkeypatch.setattr("cricshot.evaluation.scoring.TIMED_CLIPS", 1)

    def run(verb, *options, model="kumar-lrcn", status=0, **settings):
        changes = [f"--set={name}={value}" for name, value in settings.items()]
        capsys.readouterr()
        given = [verb, "--model", *model.split(), "--data", sport, *changes, *options]
        assert main(list(map(str, given))) == status
        return capsys.readouterr()

    return run


def test_a_trained_model_is_listed_explains_and_is_published(command, tmp_path, hub):
    assert "--model kumar-lrcn.2" in command("train", epochs=12, dropout=0, batch=4).out
    clip = videos.encode(tmp_path / "new.mp4", move(0, seed=999))
    analysis = cricshot.classify(clip, "kumar-lrcn.2")
    assert (analysis.shot, analysis.stroke, analysis.model) == ("lay up", None, "kumar-lrcn.2")
    assert main(["publish", "club/hoops", "--model", "kumar-lrcn.2"]) == 1
    (find_bundle("kumar-lrcn.2") / "README.md").write_text("The club's own clips.")
    assert main(["publish", "club/hoops", "--model", "kumar-lrcn.2"]) == 0
    assert main(["classify", str(clip), "--model", "club/hoops", "--explain", str(tmp_path)]) == 0
    assert (tmp_path / "new/overlay.mp4").is_file()
    assert len(json.loads((tmp_path / "new/analysis.json").read_text())["importance"]) == 6
    with pytest.raises(ModelError, match="cannot be fine-tuned or made live"):
        use_model("kumar-lrcn.2")


def test_what_is_scored_from_the_cache_is_what_a_user_gets(command, sport, monkeypatch):
    seen, timing = {}, scoring.timing

    def compare(classifier, examples):
        for answer in seen["fold 4"]:
            analysis = classifier.analyse(read_clip(answer.example.path), "clip")
            assert analysis.probabilities[answer.guess] == pytest.approx(
                answer.confidence, abs=2e-3
            )
        return timing(classifier, examples)

    score = scoring.score
    monkeypatch.setattr(scoring, "score", lambda parts: seen.update(parts) or score(parts))
    monkeypatch.setattr(scoring, "timing", compare)
    printed = command("evaluate", "--json", model="efficientnet-gru", epochs=3, refit=True, batch=4)
    result = json.loads(printed.out)
    assert result["scores"]["overall"]["clips"] == 20
    assert result["scores"]["overall"]["accuracy"] >= 0.9
    assert "epochs=3, not 40" in result["departures"]
    assert "on 16 clips" in result["budget"]
    [board] = [board for board in recorded_boards() if board.id == result["data_id"]]
    assert board.rows[0].title == "efficientnet-gru, run here"


def test_one_command_runs_the_studys_table_past_a_model_that_fails(command, hub):
    models = "sen-vgg16-gru kumar-lrcn bhat-vit-gru"
    printed = command("evaluate", "--split=baseline-study", model=models, status=1, epochs=1)
    assert "sen-vgg16-gru was not scored" in printed.err
    rows = printed.out.split("the study, on CricShot10")[1].splitlines()[2:]
    assert {(row.split()[1], row.split()[-2]) for row in rows} == {
        ("kumar-lrcn", "46.03%"),
        ("bhat-vit-gru", "10.56%"),
    }


def test_the_3d_cnn_ends_in_an_svm(command, sport, tmp_path):
    command("train", "--out", tmp_path / "dual", model="dual-3dcnn-svm", epochs=1, batch=4)
    assert len(load_file(tmp_path / "dual/model.safetensors")["svm.support"]) > 1
    assert cricshot.classify(sport / "hook/game 3/1.mp4", tmp_path / "dual").shot == "hook"


def test_a_search_resumes_and_its_settings_serve_only_their_own_split(
    command, tmp_path, monkeypatch
):
    tried, fit = [], papers.fit_paper

    def counted(config, *rest):
        tried.append(config.recipe)
        if len(tried) == 2:
            raise KeyboardInterrupt
        return fit(config, *rest)

    monkeypatch.setattr(papers, "fit_paper", counted)
    path, study = tmp_path / "tuned.json", "--split=baseline-study"
    for status in (130, 0):
        command("tune", study, "--trials=3", "--out", path, status=status, epochs=1, dropout=0)
    assert [recipe.dropout for recipe in tried] == [0] * 4
    assert tried[0].learning_rate == 1e-3 != tried[1].learning_rate
    assert tried[1] == tried[2] != tried[3]

    result = json.loads(command("evaluate", study, "--tuned", path, "--json").out)
    assert result["settings"]["test"] == json.loads(path.read_text())["by_split"]["test"]
    assert "tuned for --split baseline-study" in command("evaluate", "--tuned", path, status=1).err
    assert (
        "not for bhat-cnn-gru"
        in command("train", "--tuned", path, model="bhat-cnn-gru", status=1).err
    )
    given = command("evaluate", study, "--tuned", path, "--json", learning_rate=0.01)
    assert "learning_rate=0.01, not 0.001" in json.loads(given.out)["departures"]
    assert "is there already" in command("tune", "--out", path, status=1).err


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("kumar-lrcn", ["--set=hidden=9"], "no setting 'hidden'. It has: optimiser,"),
        ("kumar-lrcn", ["--set=learning_rate=0,001"], "wrong at learning_rate"),
        ("kumar-lrcn", ["--set=learning_rate=nan"], "wrong at learning_rate"),
        ("kumar-lrcn", ["--precision=16-mixed", "--accelerator=cpu"], "needs a GPU"),
        ("kumar", [], "kumar is not an architecture. There are: cricshot, sen-"),
        ("kumar-lrcn", ["--new-finder"], "no setting 'new_finder'"),
        ("cricshot", ["--new-finder"], "A new finder needs the data folder"),
    ],
)
def test_a_mistake_is_named_before_anything_is_trained(command, model, options, message):
    assert message in command("train", *options, model=model, status=1).err


def test_two_processes_learn_what_one_does(command, sport, tmp_path):
    """A batch of 5 is shared out unevenly, and plain SGD would show any error in the gradient."""
    settings = {"epochs": 2, "batch": 5, "dropout": 0, "optimiser": "sgd", "learning_rate": 0.05}
    command("train", "--out", tmp_path / "one", **settings)
    command("train", "--out", tmp_path / "idle", **settings | {"learning_rate": 1e-9})
    given = ["train", "--model=kumar-lrcn", "--data", sport, "--out", tmp_path / "two"]
    given += ["--accelerator=cpu", "--devices=2", *(f"--set={n}={v}" for n, v in settings.items())]
    done = subprocess.run(
        [sys.executable, "-m", "cricshot", *given], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout.count("Use it with")) == (0, 1), done.stderr
    one, two, idle = (load_file(tmp_path / n / "model.safetensors") for n in ("one", "two", "idle"))
    torch.testing.assert_close(two, one, atol=1e-3, rtol=0)
    assert (one["head.weight"] - idle["head.weight"]).abs().max() > 0.01
