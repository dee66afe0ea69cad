"""`--workers`, with real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from functools import partial

import psutil
import pytest

from cricshot.batch.executor import PoolExecutor, local_processes, make_executor
from cricshot.batch.worker import SharedFile
from cricshot.cli.main import main
from cricshot.errors import ServiceError, VideoError
from tests.batch import toy


@pytest.fixture(scope="module")
def two_workers(own_settings):
    """They take seconds to load, so the tests share them."""
    with make_executor(None, workers=2) as executor:
        yield executor


@pytest.fixture
def both_ways(two_workers, pipeline, tmp_path, monkeypatch, capsys):
    """Runs a command in one process and then on two, each in a home and a folder of its own."""

    def choose(model, workers, address):
        return nullcontext(two_workers) if workers else make_executor(model)

    monkeypatch.setattr("cricshot.batch.executor.make_executor", choose)
    monkeypatch.setattr("cricshot.pipeline.load_pipeline", lambda model: pipeline)

    def run(*command):
        for name, extra in (("alone", []), ("pool", ["--workers", "2"])):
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
    alone, pooled = both_ways("classify", "../in", "absent.mp4", "--json")
    assert pooled == alone
    answers = [json.loads(line) for line in pooled[1].splitlines()]
    assert [a["shot"] for a in answers] == ["pull", None, "cover_drive", "flick", None]


def test_scan_gives_the_single_process_results(both_ways, reel, pull_clip, tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    shutil.copy(pull_clip, tmp_path / "copy.mp4")
    videos = (reel.path, "../bad.mp4", pull_clip, "../copy.mp4")
    alone, pooled = both_ways("scan", *map(str, videos), "--out", "out")
    assert pooled == alone
    status, _, files = pooled
    assert (status, len(files["out/shots.csv"].splitlines())) == (1, 1 + 3 + 1 + 1)
    assert json.loads(files["out/copy/shots.json"])["video"] == "copy.mp4"


@contextmanager
def toy_pool(count, load=toy.load):
    with local_processes(count) as launchers, PoolExecutor(load, launchers) as pool:
        yield lambda *items: list(pool.map(toy.job, items, 4))


def test_a_file_that_kills_its_worker_is_the_only_one_to_fail():
    with toy_pool(2) as run:
        first, killer, third = run("first", "kills", "third")
    assert (first, third) == ("first", "third")
    assert str(killer).startswith("The file ended its worker twice")


def test_a_worker_that_dies_while_idle_is_replaced():
    with toy_pool(1) as run:
        [pid] = run("pid")
        psutil.Process(pid).kill()
        assert run("next") == ["next"]


def test_workers_share_out_the_threads_and_the_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    monkeypatch.setattr("cricshot.batch.executor.gpu_count", lambda: 2)
    with local_processes(3) as launchers:
        assert [each.args[0]["CUDA_VISIBLE_DEVICES"] for each in launchers] == ["4", "7", "4"]
        with PoolExecutor(toy.load, launchers[:1]) as pool:
            assert list(pool.map(toy.job, ["OMP_NUM_THREADS"], 1)) == ["2"]


@pytest.mark.parametrize(
    ("load", "words"),
    [
        (partial(os._exit, 1), "could not start"),
        (partial(toy.load, os.getpid), "would answer differently"),
    ],
)
def test_unfit_workers_stop_the_run(load, words):
    with pytest.raises(ServiceError, match=words), toy_pool(2, load) as run:
        run("endless")


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 130),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_busy_workers_end_with_the_command(send, number, status, tmp_path):
    command = [sys.executable, "-m", "tests.batch.toy", "endless", "endless"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    # A shell starts a job in the background with Ctrl-C ignored, and its children inherit that.
    apart = {"start_new_session": True, "preexec_fn": lambda: signal.signal(2, signal.SIG_DFL)}
    with subprocess.Popen(command, env=environment, **apart, **pipes) as run:
        try:
            assert [run.stdout.readline(), run.stdout.readline()] == ["working\n"] * 2
            send(run.pid, number)
            # The pipes close only once every worker has ended.
            _, errors = run.communicate(timeout=60)
        finally:
            run.kill()
    assert run.returncode == status
    if number != signal.SIGKILL:
        assert (errors, list(tmp_path.glob("cricshot-*"))) == ("", [])


def test_a_worker_that_cannot_see_a_file_says_what_must_be_shared(tmp_path):
    with pytest.raises(VideoError, match=r"is not there.*same path"):
        SharedFile(tmp_path / "a.mp4", size=5).here()
