import subprocess
import sys

# Every parser is found by walking, so a new command is covered too.
_EVERY_HELP = """
import argparse, contextlib, sys
import annotation.cli, cricshot.cli.main

def commands(parser):
    yield []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                yield from ([name, *rest] for rest in commands(child))

run = cricshot.cli.main.run_command

def every_help(parser, arguments):
    for command in commands(parser):
        with contextlib.suppress(SystemExit):
            run(parser, [*command, "--help"])

for module in (cricshot.cli.main, annotation.cli):
    module.run_command = every_help
    module.main()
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
