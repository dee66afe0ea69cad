import shutil

import pytest

from annotation.jobs import use_model
from cricshot.cli.main import main
from cricshot.models.bundle import find_bundle, load_bundle


@pytest.fixture
def folder(small_bundle, tmp_path):
    copy = shutil.copytree(small_bundle, tmp_path / "model")
    (copy / "my notes.txt").touch()
    return str(copy)


def test_a_model_is_published_in_private_and_can_be_built_on(hub, store, folder):
    assert main(["publish", "club/ours", "--model", folder]) == 0
    assert hub.private["models/club/ours"]
    assert sorted(hub.files["models/club/ours"]) == [
        "README.md",
        "config.json",
        "memory.safetensors",
        "model.safetensors",
    ]
    assert [use_model("club/ours"), use_model("club/ours")] == ["small", "small.2"]
    assert load_bundle(find_bundle(None)).config.name == "small.2"


def test_nothing_goes_to_a_public_repository_unasked(hub, folder, tmp_path, capsys):
    hub.add("models/club/ours", tmp_path / "nothing")
    assert main(["publish", "club/ours", "--model", folder]) == 1
    assert "is public" in capsys.readouterr().err
    assert hub.files["models/club/ours"] == {}


def test_a_private_model_is_made_public_when_asked(hub, folder):
    assert main(["publish", "club/ours", "--model", folder]) == 0
    assert main(["publish", "club/ours", "--model", folder, "--public"]) == 0
    assert not hub.private["models/club/ours"]


def test_a_wrong_token_is_one_line_that_does_not_show_it(hub, folder, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert main(["publish", "club/ours", "--model", folder]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "your token" in line
    assert "hf_wrong" not in line
