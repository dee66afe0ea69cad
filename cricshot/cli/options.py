"""Options that several commands share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from cricshot.errors import DataError
from cricshot.wording import printable, read_clock

if TYPE_CHECKING:
    from cricshot.batch.executor import Executor
    from cricshot.dataset.examples import ExampleSet
    from cricshot.models.recipe import Recipes
    from cricshot.models.registry import Architecture
    from cricshot.training.run import Run
    from cricshot.vision.stroke import Overrides

MODEL = "NAME|DIR|HUB_ID"


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar=MODEL,
        help="a model's name, a folder or a Hugging Face repository (default: the live one)",
    )


def add_overrides(parser: ArgumentParser, heading: str, prefix: str = "") -> _ArgumentGroup:
    """Add a group of options for what the user knows of a stroke, and return it."""
    group = parser.add_argument_group(heading, "By default each is worked out.")
    add = group.add_argument
    add(
        f"--{prefix}contact",
        type=_time,
        metavar="SECONDS",
        help="when the bat meets the ball, as a player shows it: 62.4 or 1:02.4",
    )
    add(f"--{prefix}hand", choices=("right", "left"), help="the batter's hand, as filmed")
    add(
        f"--{prefix}view",
        choices=("front", "side", "behind"),
        help="filmed from the bowler's end, side-on, or from behind the batter",
    )
    add(f"--{prefix}slowdown", type=float, metavar="N", help="it is N times slower than life")
    return group


def overrides_of(options: Namespace, prefix: str = "") -> "Overrides":
    from cricshot.vision.stroke import Overrides

    names = (prefix.replace("-", "_") + name for name in ("contact", "hand", "view", "slowdown"))
    return Overrides(*(getattr(options, name) for name in names))


def add_workers(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("many files at once")
    group.add_argument(
        "--workers",
        type=positive,
        metavar="N",
        help="use N processes here; with --ray, N on the cluster (default: all that fit)",
    )
    group.add_argument("--ray", metavar="ADDRESS", help="a running Ray cluster: HOST:PORT, or auto")


@contextmanager
def executor_of(options: Namespace) -> Iterator[tuple["Executor", TextIO]]:
    """Yield it with standard output, for results. All else, such as Ray's news, goes to stderr."""
    from cricshot.batch.executor import make_executor

    results = sys.stdout
    chosen = make_executor(options.model, options.workers, options.ray)
    with redirect_stdout(sys.stderr), chosen as executor:
        yield executor, results


def add_split(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--split",
        choices=("grouped", "source", "random", "baseline-study"),
        default="grouped",
        help="five folds that keep matches whole (the default), each source left out in turn, "
        "five random folds, or the baseline study's stratified 70/15/15 with seed 27",
    )


def add_training(parser: ArgumentParser, needs_data: bool = True, searching: bool = False) -> None:
    """Add --data and the training options. A search runs in one process, and reads no --tuned."""
    parser.add_argument(
        "--data",
        type=Path,
        required=needs_data,
        metavar="DIR",
        help="labelled clips: a folder for each label, or the data folder with its clips.csv",
    )
    group = parser.add_argument_group("training")
    group.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a setting, such as epochs=10 or seed=1; may be repeated",
    )
    group.add_argument(
        "--accelerator",
        choices=("auto", "cpu", "cuda"),
        default="auto",
        help="default: CRICSHOT_DEVICE, or else a GPU that works",
    )
    group.add_argument(
        "--precision", choices=("32-true", "bf16-mixed", "16-mixed"), default="32-true"
    )
    if searching:
        parser.set_defaults(devices=1, nodes=1, tuned=None)
        return
    group.add_argument("--tuned", type=Path, metavar="FILE", help="settings from `cricshot tune`")
    for name, what in (
        ("--devices", "GPUs, or CPU processes, on each node"),
        ("--nodes", "machines"),
    ):
        group.add_argument(name, type=positive, default=1, metavar="N", help=f"{what} (default: 1)")


def run_of(options: Namespace) -> "Run":
    from cricshot.training.run import choose_run

    return choose_run(options.accelerator, options.devices, options.nodes, options.precision)


def recipes_of(options: Namespace, architecture: "Architecture[Any]") -> "Recipes[Any]":
    """The settings that --tuned and --set choose."""
    from cricshot.models.recipe import Recipes

    return Recipes.choose(architecture.name, architecture.recipe, options.tuned, dict(options.set))


def clips_of(options: Namespace, run: "Run") -> "ExampleSet":
    """Says what was found, since a folder's layout decides the labels."""
    from cricshot.dataset.examples import load_example_set

    clips = load_example_set(options.data)
    if run.leads:
        found = (
            f"{len(clips.scored)} clips of {len(clips.labels)} labels: {', '.join(clips.labels)}"
        )
        for line in (found, *clips.notes):
            print(printable(line), file=sys.stderr)
    return clips


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def port(text: str) -> int:
    if positive(text) > 65535:
        raise ArgumentTypeError("give a port up to 65535")
    return int(text)


def _time(text: str) -> float:
    try:
        return read_clock(text)
    except DataError:
        raise ArgumentTypeError(f"{text!r} is not a time such as 62.4 or 1:02.4") from None


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip().replace("-", "_"), value.strip()
