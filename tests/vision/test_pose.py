import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cricshot.errors import ModelError
from cricshot.files import content_id
from cricshot.vision import pose


def test_mirroring_swaps_the_sides_and_undoes_itself():
    poses = np.random.default_rng(0).random((2, len(pose.JOINTS), 6))
    mirrored = pose.mirror_poses(poses)
    left, right = pose.JOINTS.index("left_wrist"), pose.JOINTS.index("right_wrist")
    assert mirrored[:, left, 0] == pytest.approx(1 - poses[:, right, 0])
    assert pose.mirror_poses(mirrored) == pytest.approx(poses)


@pytest.fixture
def served(file_server, tmp_path, monkeypatch):
    """Where to put what the pose model's address gives."""
    pytest.importorskip("mediapipe")
    folder, url = file_server
    monkeypatch.delenv("CRICSHOT_POSE_MODEL")
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(pose, "MODEL_URL", f"{url}/pose.task")
    return folder / "pose.task"


def test_the_model_is_downloaded_when_no_file_is_set(pose_model, served, monkeypatch):
    shutil.copy(pose_model, served)
    monkeypatch.setattr(pose, "MODEL_SHA256", content_id(pose_model))
    assert np.isnan(pose.load_pose_estimator()(np.zeros((1, 64, 64, 3), np.uint8))).all()


def test_a_download_that_loads_but_is_another_file_is_not_kept(pose_model, served, tmp_path):
    served.write_bytes(pose_model.read_bytes() + b"\0")
    with pytest.raises(ModelError, match="not the expected file"):
        pose.load_pose_estimator()
    assert not list(tmp_path.glob("home/**/*.task"))


def test_a_failed_download_gives_its_cause_and_a_way_round(served):
    with pytest.raises(ModelError, match=r"answered 404.*CRICSHOT_POSE_MODEL"):
        pose.load_pose_estimator()


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"text", "zip")])
def test_a_chosen_file_that_fails_gives_its_cause_and_not_its_path(
    tmp_path, monkeypatch, content, cause
):
    pytest.importorskip("mediapipe")
    if content:
        (tmp_path / "pose.task").write_bytes(content)
    monkeypatch.setenv("CRICSHOT_POSE_MODEL", str(tmp_path / "pose.task"))
    with pytest.raises(ModelError, match=cause) as raised:
        pose.load_pose_estimator()
    assert str(tmp_path) not in str(raised.value)


def test_a_broken_mediapipe_is_not_called_missing(monkeypatch):
    pytest.importorskip("mediapipe")
    monkeypatch.setitem(sys.modules, "mediapipe.tasks.python", None)
    with pytest.raises(ModelError, match=r"MediaPipe did not load \(.*mediapipe\.tasks"):
        pose.load_pose_estimator()


def test_what_others_write_to_standard_error_meanwhile_is_passed_on(capfd):
    with pose._without_log_lines():
        os.write(2, b"W0000 00:00:17.2 81 calculator.cc:78] Using NORM_RECT\nOurs.\n")
    assert capfd.readouterr().err == "Ours.\n"


def test_no_other_thread_is_given_the_stand_in_for_matplotlib(monkeypatch):
    def imported_meanwhile():
        with pose._deferring_pyplot():
            return "matplotlib" in sys.modules

    monkeypatch.delitem(sys.modules, "matplotlib", raising=False)
    with ThreadPoolExecutor(1) as thread:
        assert not thread.submit(imported_meanwhile).result()
