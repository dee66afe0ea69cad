import socket
import sys

import pytest

from cricshot.archive.cluster import Seat, seats
from cricshot.archive.crew import SharedFile
from cricshot.cli.main import main
from cricshot.errors import VideoError


@pytest.mark.parametrize(
    ("nodes", "workers", "expected"),
    [
        ([{"CPU": 0}, {"CPU": 5}, {"CPU": 1}], None, [Seat(2), Seat(2), Seat(1)]),
        ([{"CPU": 2}, {"CPU": 6, "GPU": 1}], None, [Seat(2, 0.3333)] * 3),
        ([{"CPU": 6, "GPU": 2}], None, [Seat(2, 0.5)] * 3),
        ([{"CPU": 10, "GPU": 1}], None, [Seat(2, 0.25)] * 4),
        ([{"CPU": 10, "GPU": 1}], 5, [Seat(2, 0.2)] * 5),
        ([{"CPU": 64}, {"CPU": 64, "GPU": 2}], 2, [Seat(2, 1)] * 2),
        ([{}], 2, [Seat(2)] * 2),
    ],
)
def test_workers_share_out_the_cores_and_the_gpus(nodes, workers, expected):
    assert seats(nodes, workers, threads=2) == expected


def test_without_ray_the_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert main(["classify", "a.mp4", "--workers", "2"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert ".[ray]" in line


def test_a_cluster_that_is_not_there_is_one_line(capsys):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["classify", "a.mp4", "--ray", address]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert f"cluster at {address} could not be joined" in line


def test_a_worker_that_cannot_see_a_file_says_what_must_be_shared(tmp_path):
    with pytest.raises(VideoError, match=r"is not there.*same path"):
        SharedFile(tmp_path / "a.mp4", size=5).here()
