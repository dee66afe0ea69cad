"""`--ray`, against a real cluster on loopback."""

import ipaddress
import json
import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from cricshot.batch.cluster import Resources, ray_processes, share_out
from cricshot.cli.main import main

QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps Ray on loopback on every system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Without a token, any user of this machine could run code through Ray's ports.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}


@pytest.fixture
def head():
    """The cluster's address, and its processes."""
    # Ray's sockets go in this folder, and a socket's path may have only about 100 characters.
    with TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        command = [sys.executable, Path(__file__).with_name("ray_head.py"), folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | QUIET_RAY, **pipes) as ray:
            address = next(line.split()[1] for line in ray.stdout if line.startswith("address:"))
            yield address, psutil.Process(ray.pid).children(recursive=True)
            ray.communicate()


def test_a_cluster_gives_the_single_process_results_and_is_left_running(
    head, clips_of, pipeline, monkeypatch, capsys, tmp_path
):
    address, processes = head
    commands = " ".join(word for process in processes for word in process.cmdline())
    assert "dashboard.py" not in commands
    ends = [
        end for p in processes for c in p.net_connections() for end in (c.laddr, c.raddr) if end
    ]
    assert {ipaddress.ip_address(e.ip.removeprefix("::ffff:")).is_loopback for e in ends} == {True}

    arguments = ["classify", "--json", *map(str, clips_of("pull", 2)), "absent.mp4"]
    # The second worker has no room on the cluster, and must hold nothing up.
    on_ray = subprocess.run(
        [sys.executable, "-m", "cricshot", *arguments, "--ray", address, "--workers", "2"],
        env=os.environ | QUIET_RAY | {"CRICSHOT_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    monkeypatch.setattr("cricshot.pipeline.load_pipeline", lambda model: pipeline)
    assert (on_ray.returncode, on_ray.stdout) == (main(arguments), capsys.readouterr().out)
    shots = [json.loads(line)["shot"] for line in on_ray.stdout.splitlines()]
    assert shots == ["pull", "pull", None]
    assert any(p.is_running() and p.name() == "gcs_server" for p in processes)


@pytest.mark.parametrize(
    ("nodes", "workers", "expected"),
    [
        ([{"CPU": 0}, {"CPU": 5}, {"CPU": 1}], None, [Resources(2), Resources(2), Resources(1)]),
        ([{"CPU": 2}, {"CPU": 6, "GPU": 1}], None, [Resources(2, 0.3333)] * 3),
        ([{"CPU": 6, "GPU": 2}], None, [Resources(2, 0.5)] * 3),
        ([{"CPU": 10, "GPU": 1}], None, [Resources(2, 0.25)] * 4),
        ([{"CPU": 10, "GPU": 1}], 5, [Resources(2, 0.2)] * 5),
        ([{"CPU": 64}, {"CPU": 64, "GPU": 2}], 2, [Resources(2, 1)] * 2),
        ([{}], 2, [Resources(2)] * 2),
    ],
)
def test_workers_share_out_the_cores_and_the_gpus(nodes, workers, expected):
    assert share_out(nodes, workers) == expected


@pytest.mark.parametrize(("setting", "gpus"), [("", 1), ("cpu", 0)])
def test_the_device_setting_can_leave_the_gpus_to_others(monkeypatch, setting, gpus):
    monkeypatch.setenv("CRICSHOT_DEVICE", setting)
    monkeypatch.setattr("ray.init", lambda *_, **__: None)
    monkeypatch.setattr("ray.nodes", lambda: [{"Alive": True, "Resources": {"CPU": 2, "GPU": 1}}])
    with ray_processes("auto", None) as [launcher]:
        assert launcher.args == (Resources(2, gpus),)


def test_a_cluster_that_is_not_there_is_one_line_and_none_is_started(monkeypatch, capsys):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was asked."))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{deaf.getsockname()[1]}", "local"):
            assert main(["classify", "a.mp4", "--ray", address]) == 1
            [line] = capsys.readouterr().err.splitlines()
            assert f"cluster at {address} could not be joined" in line
