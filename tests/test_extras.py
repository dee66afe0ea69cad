import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from cricshot.errors import MissingExtraError
from cricshot.extras import require
from tests import videos


@pytest.mark.parametrize(
    ("extra", "hidden"), [("train", "optuna"), ("annotate", "label_studio_sdk"), ("ray", "ray")]
)
def test_a_missing_extra_is_named_in_one_line(extra, hidden, monkeypatch):
    monkeypatch.setitem(sys.modules, hidden, None)
    with pytest.raises(MissingExtraError) as raised:
        require(extra, "Juggling")
    [line] = str(raised.value).splitlines()
    assert line.startswith("Juggling needs")
    assert line.endswith(f'pip install ".[{extra}]"')


def test_the_check_imports_nothing():
    check = "import sys, cricshot.extras as e; e.require('annotate'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True)
    assert not {"torch", "label_studio_sdk"} & set(done.stdout.split())


_WITHOUT_EXTRAS = """
import contextlib, io, json, sys
from importlib.machinery import PathFinder
from cricshot.extras import MODULES

hidden, find = {name for names in MODULES.values() for name in names}, PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in hidden else find(name, *rest)
"""
_EACH_COMMAND = """
import annotation.cli, cricshot.cli.main

for command in json.loads(sys.argv[1]):
    program, *arguments = command.split()
    main = {"cricshot": cricshot.cli.main, "cricshot-annotate": annotation.cli}[program].main
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as e:
        status = main(arguments)
    print(json.dumps([status, e.getvalue()]))
"""
NEEDS = {
    "cricshot classify clips/pull/a.mp4 --explain why": None,
    "cricshot scan clips/pull/a.mp4 --out shots": None,
    "cricshot technique clips/pull/a.mp4 --strip strip.png": None,
    "cricshot dataset import clips": None,
    "cricshot dataset stats": None,
    "cricshot dataset export exported": None,
    "cricshot models": None,
    "cricshot models --leaderboard": None,
    "cricshot classify clips/pull/a.mp4 --model kumar-lrcn": "train",
    "cricshot classify clips/pull/a.mp4 --ray 127.0.0.1:1": "ray",
    "cricshot dataset audit": "train",
    "cricshot train --out tuned": "train",
    "cricshot train --data clips": "train",
    "cricshot train --data clips --model kumar-lrcn": "train",
    "cricshot evaluate --data clips --model kumar-lrcn": "train",
    "cricshot tune --data clips --model kumar-lrcn --out tuned.json": "train",
    "cricshot-annotate up": "annotate",
    "cricshot-annotate sync": "annotate",
    "cricshot-annotate train": "annotate",
}


def test_on_a_plain_install_each_command_works_or_names_its_extra(pull_clip, tmp_path):
    (tmp_path / "clips/pull").mkdir(parents=True)
    shutil.copy(pull_clip, tmp_path / "clips/pull/a.mp4")
    done = subprocess.run(
        [sys.executable, "-c", _WITHOUT_EXTRAS + _EACH_COMMAND, json.dumps([*NEEDS])],
        env=os.environ | {"CRICSHOT_HOME": str(tmp_path / "home")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    outcomes = dict(zip(NEEDS, map(json.loads, done.stdout.splitlines()), strict=True))
    one_line = r'[^\n]*pip install "\.\[(\w+)\]"\n'
    named = {
        command: (found[1] if (found := re.fullmatch(one_line, said)) else said) if status else None
        for command, (status, said) in outcomes.items()
    }
    assert named == NEEDS


def test_on_a_plain_install_the_app_serves_the_demo_and_names_the_annotation_extra(tmp_path):
    videos.encode(tmp_path / "example.mp4", videos.scene())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    app = Path(__file__).parents[1] / "app.py"
    script = f"{_WITHOUT_EXTRAS}import runpy; runpy.run_path({str(app)!r}, run_name='__main__')"
    command = [sys.executable, "-uc", script, f"--port={port}", f"--examples={tmp_path}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline().endswith('pip install ".[annotate]"\n')
            assert any(f":{port}" in line for line in server.stdout)
            assert "CricShot" in httpx.get(f"http://127.0.0.1:{port}", timeout=60).text
        finally:
            server.kill()
