import json
import shutil
import subprocess
import sys
from unittest.mock import Mock

import cv2
import pytest

from annotation.jobs import use_model
from cricshot.cli.main import main
from cricshot.dataset.duplicates import find_duplicates
from cricshot.finetuning import replay
from cricshot.finetuning.label_issues import find_label_issues
from cricshot.progress import silent
from cricshot.video.reader import read_clip
from tests import videos
from tests.stores import add_clips, take, vote

CHANGES = {
    "re-encoded": lambda frames: [cv2.resize(f, (320, 180)) for f in frames],
    "trimmed": lambda frames: frames[7:-5],
    "mirrored": lambda frames: [frame[:, ::-1] for frame in frames],
}


@pytest.fixture(scope="module")
def deliveries(corpus):
    """Six balls of one match, which look much alike."""
    match = corpus["c325da17bb"].group
    return [example.path for example in corpus.values() if example.group == match][:6]


def copy_of(path, change, target):
    clip = read_clip(path)
    frames = CHANGES[change]([clip.rgb(i)[:352] for i in range(len(clip))])
    return videos.encode(target, frames, clip.times[: len(frames)], options={"crf": "32"})


@pytest.mark.parametrize("change", CHANGES)
def test_a_copy_is_found_and_joins_its_originals_fold(store, deliveries, tmp_path, change):
    for path in deliveries:
        take(store, path)
    take(store, copy_of(deliveries[2], change, tmp_path / "copy.mp4"))
    [pair] = find_duplicates(store)
    assert (pair.first.name, pair.second.name) == (deliveries[2].name, "copy.mp4")
    assert (pair.mirrored, pair.leaks) == (change == "mirrored", False)


def test_a_copy_in_another_group_is_a_leak(store, deliveries, tmp_path):
    take(store, deliveries[0], group="one", label="pull")
    take(store, deliveries[1], group="two", label="hook")
    take(store, copy_of(deliveries[0], "trimmed", tmp_path / "a.mp4"), group="two", label="hook")
    [pair] = find_duplicates(store)
    assert (pair.leaks, pair.conflicts) == (True, True)


def test_a_wrong_label_is_found(store, small_bundle, clips_of, pose_model, tmp_path, capsys):
    use_model(str(small_bundle))
    wrong, _, _, *drives = clips_of("cover_drive", 5)
    for shot, paths in {"cover": drives, "pull": [wrong, *clips_of("pull", 2)]}.items():
        (tmp_path / "in" / shot).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, tmp_path / "in" / shot)
    take(store, tmp_path / "in")
    assert main(["dataset", "audit", "--json"]) == 0
    [suspect] = json.loads(capsys.readouterr().out)["suspect_labels"]
    assert (suspect["clip"]["name"], suspect["likelier"]) == (wrong.name, "cover_drive")

    repeat = "from cricshot.cli.main import main; import sys; main(['dataset', 'audit', '--json'])"
    code = f"{repeat}; sys.exit('torch' in sys.modules)"
    again = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert json.loads(again.stdout)["suspect_labels"] == [suspect]
    store.add_labels(suspect["clip"]["id"], [vote("a", "cover_drive", kind="ruling")])
    assert find_label_issues(store, silent) == []


def test_an_audit_fits_only_the_stores_folds_and_says_what_it_could_not_check(
    store, small_bundle, clips_of, pose_model, tmp_path, monkeypatch, caplog
):
    use_model(str(small_bundle))
    take(store, *clips_of("pull", 1), label="pull")
    [empty] = add_clips(store, tmp_path / "in", 1, label="pull")
    fit, steps = Mock(wraps=replay.fit_memory), []
    monkeypatch.setattr(replay, "fit_memory", fit)
    for _ in range(2):
        find_label_issues(store, lambda *step: steps.append(step))
    assert (fit.call_count, caplog.text.count(str(empty))) == (1, 2)
    assert steps[-4:] == [("Scoring the folds", done / 4) for done in range(4)]
