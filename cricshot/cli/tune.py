"""Search a model's settings with Optuna, on inner folds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cricshot.cli.options import add_split, add_training, clips_of, positive, recipes_of, run_of
from cricshot.errors import CricShotError
from cricshot.extras import require
from cricshot.files import write_atomic


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="NAME", help="an architecture")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a new JSON file, for --tuned"
    )
    add_split(parser)
    parser.add_argument(
        "--trials", type=positive, default=20, metavar="N", help="for each split (default: 20)"
    )
    parser.add_argument(
        "--inner-folds",
        type=int,
        choices=range(1, 5),
        default=4,
        help="how many each trial is scored on (default: 4)",
    )
    add_training(parser, searching=True)


def run(options: Namespace) -> int:
    require("train", "Tuning")
    from cricshot.models.registry import find_architecture
    from cricshot.training.tune import tune

    if (out := options.out).exists():
        raise CricShotError(f"{out} is there already; choose a new name, so nothing is lost.")
    out.parent.mkdir(parents=True, exist_ok=True)
    architecture, where = find_architecture(options.model), run_of(options)
    start, fixed = recipes_of(options, architecture), {*dict(options.set)}
    clips = clips_of(options, where)
    tuned = tune(start, clips, options.split, where, options.trials, options.inner_folds, fixed)
    write_atomic(out, tuned.model_dump_json(indent=2, exclude_none=True) + "\n")
    where.tidy()
    print(f"Wrote {out}. Give it to `cricshot train` or `evaluate` with --tuned.")
    return 0
