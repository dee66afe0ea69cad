"""A real Ray on loopback. Its two workers take seconds to load, so the tests share them."""

import ipaddress
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext

import psutil
import pytest

from cricshot.archive.hiring import hired
from cricshot.cli.main import main

pytest.importorskip("ray")


@pytest.fixture(scope="module")
def local(own_settings):
    """What `--workers 2` hires, and its processes."""
    before = set(psutil.Process().children(recursive=True))

    def processes():
        return set(psutil.Process().children(recursive=True)) - before

    with hired(None, 2, None) as crew:
        yield crew, processes
        started = processes()
    assert not alive(started)


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def both_ways(local, pipeline, tmp_path, monkeypatch, capsys):
    """Runs a command in one process and then on Ray, each in a home and a folder of its own."""

    def hire(model, workers, address):
        return nullcontext(local[0]) if workers == 2 else hired(model, workers, address)

    monkeypatch.setattr("cricshot.archive.hiring.hired", hire)
    monkeypatch.setattr("cricshot.classifier.load_pipeline", lambda model: pipeline)

    def run(*command):
        for name, extra in (("alone", []), ("ray", ["--workers", "2"])):
            (folder := tmp_path / name).mkdir()
            monkeypatch.chdir(folder)
            monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / f"{name}-home"))
            status, printed = main([*command, *extra]), capsys.readouterr().out
            files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*.*")}
            yield status, printed, {name: path.read_bytes() for name, path in files.items()}

    return run


def test_classify_gives_the_single_process_results(both_ways, clips_of, tmp_path):
    (tmp_path / "in").mkdir()
    for name, shot in (("a.mp4", "pull"), ("c.mp4", "cover_drive"), ("d.mp4", "flick")):
        shutil.copy(*clips_of(shot, 1), tmp_path / "in" / name)
    (tmp_path / "in/b.mp4").write_text("not a video")
    alone, on_ray = both_ways("classify", "../in", "absent.mp4", "--json")
    assert on_ray == alone
    answers = [json.loads(line) for line in on_ray[1].splitlines()]
    assert [a["shot"] for a in answers] == ["pull", None, "cover_drive", "flick", None]


def test_scan_gives_the_single_process_results(both_ways, reel, pull_clip, tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    shutil.copy(pull_clip, tmp_path / "copy.mp4")
    videos = (reel.path, "../bad.mp4", pull_clip, "../copy.mp4")
    alone, on_ray = both_ways("scan", *map(str, videos), "--out", "out")
    assert on_ray == alone
    status, _, files = on_ray
    assert (status, len(files["out/shots.csv"].splitlines())) == (1, 1 + 3 + 1 + 1)
    assert json.loads(files["out/copy/shots.json"])["video"] == "copy.mp4"


def test_it_listens_on_loopback_alone_with_no_dashboard_and_shows_no_token(local):
    crew, processes = local
    assert crew.facts.name == "cricshot"
    sockets = [socket for process in alive(processes()) for socket in process.net_connections()]
    ends = [end for socket in sockets for end in (socket.laddr, socket.raddr) if end]
    addresses = {ipaddress.ip_address(end.ip.removeprefix("::ffff:")) for end in ends}
    assert addresses
    assert all(address.is_loopback for address in addresses)
    commands = " ".join(word for process in alive(processes()) for word in process.cmdline())
    assert "gcs_server" in commands
    assert "dashboard.py" not in commands
    assert os.environ["RAY_AUTH_TOKEN"] not in commands


# With no model to load, a worker is replaced in a moment.
_KILLED_THEN_STOPPED = """
import os, threading
from cricshot.archive.cluster import local_ray
from cricshot.archive.crew import Alone, ModelFacts

def work(model, item):
    if item == "kills":
        os._exit(1)
    return threading.Event().wait() if item == "endless" else item

with local_ray(1, 1) as seats:
    from cricshot.archive.ray_crew import RayCrew

    with RayCrew(lambda threads: Alone(None, ModelFacts("toy", (), "")), seats) as crew:
        items = ["first", "kills", "third", "endless"]
        for result in crew.map(lambda worker, item: worker.run(work, item), items, 4):
            print("result:", result, flush=True)
"""


def test_it_goes_on_past_a_file_that_kills_its_worker_and_leaves_nothing_when_stopped():
    command = [sys.executable, "-c", _KILLED_THEN_STOPPED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            results = (line.split(maxsplit=1)[1] for line in run.stdout if "result:" in line)
            first, killed, third = next(results), next(results), next(results)
            started = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.send_signal(signal.SIGTERM)
            run.communicate()
    assert (first, third) == ("first\n", "third\n")
    assert killed.startswith("The file ended its worker twice")
    assert started
    assert not alive(started)
