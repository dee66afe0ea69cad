import re
import subprocess
import sys
from pathlib import Path

import pytest

from cricshot.cli.main import main

# Every command is found in the help of the one above it, so a new command is covered too.
_EVERY_HELP = """
import contextlib, io, re, sys
import annotation.cli, cricshot.cli.main

def every_help(main, *command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([*command, "--help"])
    print(text.getvalue())
    for name in re.findall(r"^    ([a-z-]+)", text.getvalue(), re.M):
        every_help(main, *command, name)

every_help(cricshot.cli.main.main)
every_help(annotation.cli.main)
print(*{name.partition(".")[0] for name in sys.modules}, file=sys.stderr)
"""
HEAVY = {"torch", "numpy", "av", "cv2", "gradio", "huggingface_hub", "onnxruntime", "ray"}


def test_every_help_answers_without_importing_anything_heavy():
    done = subprocess.run(
        [sys.executable, "-c", _EVERY_HELP], capture_output=True, text=True, check=True
    )
    for command in ("cricshot scan", "cricshot dataset import", "cricshot-annotate watch"):
        assert f"usage: {command} " in done.stdout
    assert HEAVY & set(done.stderr.split()) == set()


def test_the_version_is_the_changelogs_newest(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
    newest = re.search(r"^## ([\d.]+)$", changelog, re.M)[1]
    assert capsys.readouterr().out == f"cricshot {newest}\n"
