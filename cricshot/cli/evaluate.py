"""Score models on clips that they were not trained on, and record them for the leaderboard."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import MODEL, add_split, add_training, clips_of, recipes_of, run_of
from cricshot.errors import CricShotError, ModelError
from cricshot.extras import require

if TYPE_CHECKING:
    from cricshot.dataset.examples import ExampleSet
    from cricshot.evaluation.results import Result
    from cricshot.training.run import Run


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        nargs="+",
        action="extend",
        metavar=MODEL,
        help="a paper's model, which is trained for each split, or a bundle (default: the live "
        "one; on the data folder, the shipped one; with --split baseline-study, the ten in that "
        "study's table)",
    )
    add_split(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each model")
    parser.add_argument(
        "--record",
        type=Path,
        metavar="DIR",
        help="where to record (default: CRICSHOT_HOME/results)",
    )
    add_training(parser)


def run(options: Namespace) -> int:
    from cricshot.dataset.examples import is_data_folder
    from cricshot.evaluation.results import own_results, record
    from cricshot.models.history import DEFAULT_MODEL, live_model
    from cricshot.models.registry import architectures
    from cricshot.reports.scores import comparison_table, result_tables

    studied = [name for name, model in architectures().items() if model.rerun is not None]
    ours = DEFAULT_MODEL if is_data_folder(options.data) else live_model()
    names = options.model or (studied if options.split == "baseline-study" else [ours])
    where = run_of(options)
    clips = cache(partial(clips_of, options, where))
    # Every mistake in the command is found before the first model is trained.
    scorers = {name: _scorer(name, options, where, clips) for name in names}
    folder = options.record or own_results()
    folder.mkdir(parents=True, exist_ok=True)
    results, failed = [], False
    for name, scorer in scorers.items():
        try:
            result = scorer()
        except ModelError as error:
            print(f"cricshot: {name} was not scored. {error}", file=sys.stderr)
            failed = True
            continue
        if result and where.leads:
            results.append(result)
            print(f"Recorded in {record(result, folder)}", file=sys.stderr)
            print(result.model_dump_json() if options.json else result_tables(result), flush=True)
    if len(results) > 1 and not options.json:
        print(comparison_table(results))
    if not failed:
        where.tidy()
    return int(failed and where.leads)


def _scorer(
    name: str, options: Namespace, where: "Run", clips: Callable[[], "ExampleSet"]
) -> Callable[[], "Result | None"]:
    """Check what was asked of one model, and return the work that scores it."""
    from cricshot.models.bundle import find_bundle
    from cricshot.models.memory import PARENT_FILES
    from cricshot.models.registry import architecture_of, architectures, find_model

    named = architectures().get(name)
    if named and (options.split == "source" or not named.evaluates_bundles):
        require("train", f"Scoring {name}")
        from cricshot.evaluation.cross_validation import cross_validate

        recipes = recipes_of(options, named)
        return lambda: cross_validate(recipes, clips(), options.split, where)
    folder = find_model(name)
    architecture = architecture_of(folder)
    if not architecture.evaluates_bundles:
        raise ModelError(
            f"{name} may have learnt from these clips. `--model {architecture.name}`, with the "
            "same settings, trains it anew for each split."
        )
    if options.set or options.tuned or options.split != "grouped" or where.processes > 1:
        raise CricShotError(
            f"{name} is scored as it is, and is not trained again: --split, --set, --tuned, "
            "--devices and --nodes are for the papers' models, and for --split source."
        )
    # Of a model on the Hub, fetch the memory too, which shows the clips that it learnt from.
    with suppress(ModelError):
        folder = find_bundle(name, PARENT_FILES)
    return partial(architecture.evaluate, folder, options.data)
