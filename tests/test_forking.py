"""Ray and multiprocessing fork. Nothing that CricShot leaves behind may hang the child."""

import subprocess
import sys

_FORK_AFTER_USE = """
import multiprocessing, sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from cricshot.video.writer import write_video
from cricshot.vision.pose import load_pose_estimator

frames = np.zeros((2, 360, 640, 3), np.uint8)
estimator = load_pose_estimator()
estimator(frames)
with ThreadPoolExecutor(1) as thread:
    thread.submit(write_video, sys.argv[1], frames, [0, 0.04]).result()
    child = multiprocessing.get_context("fork").Process(target=estimator, args=[frames])
    child.start()
    child.join(30)
    print(child.exitcode)
    child.kill()
"""


def test_a_child_reads_a_pose_after_its_parent_read_one_and_wrote_a_video(pose_model, tmp_path):
    command = [sys.executable, "-c", _FORK_AFTER_USE, tmp_path / "a.mp4"]
    assert subprocess.check_output(command, text=True).strip() == "0"
