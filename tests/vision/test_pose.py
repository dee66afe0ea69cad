import shutil

import numpy as np
import pytest

from cricshot.errors import ModelError
from cricshot.vision import pose


def test_mirroring_swaps_the_sides_and_undoes_itself():
    poses = np.random.default_rng(0).random((2, len(pose.JOINTS), 6))
    mirrored = pose.mirror_poses(poses)
    left, right = pose.JOINTS.index("left_wrist"), pose.JOINTS.index("right_wrist")
    assert mirrored[:, left, 0] == pytest.approx(1 - poses[:, right, 0])
    assert pose.mirror_poses(mirrored) == pytest.approx(poses)


def test_the_model_is_downloaded_when_no_file_is_set(
    pose_model, file_server, tmp_path, monkeypatch
):
    folder, url = file_server
    shutil.copy(pose_model, folder / "pose.task")
    monkeypatch.delenv("CRICSHOT_POSE_MODEL")
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path))
    monkeypatch.setattr(pose, "MODEL_URL", f"{url}/pose.task")
    assert np.isnan(pose.PoseReader().read(np.zeros((1, 64, 64, 3), np.uint8))).all()


def test_a_login_page_is_not_kept_as_the_model(file_server, tmp_path, monkeypatch):
    pytest.importorskip("mediapipe")
    folder, url = file_server
    (folder / "pose.task").write_text("<html>Sign in to the wifi</html>")
    monkeypatch.delenv("CRICSHOT_POSE_MODEL")
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(pose, "MODEL_URL", f"{url}/pose.task")
    with pytest.raises(ModelError, match="could not be downloaded"):
        pose.PoseReader()
    assert not list(tmp_path.glob("home/**/*.task"))
