"""Score models on clips that they were not trained on, and record them for the leaderboard."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import MODEL, add_data, add_split, add_training, clips_of, run_of
from cricshot.errors import CricShotError, ModelError

if TYPE_CHECKING:
    from cricshot.dataset.examples import ExampleSet
    from cricshot.reports.results import Result
    from cricshot.training.run import Run


def add_options(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument(
        "--model",
        nargs="+",
        action="extend",
        metavar=MODEL,
        help="a paper's model, which is trained for each split, or a bundle (default: the "
        "shipped one; with --split baseline-study, the ten in that study's table)",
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
    from cricshot.models.registry import OURS, PUBLISHED
    from cricshot.reports.results import own_results, record
    from cricshot.reports.scores import comparison_table, result_tables

    studied = [name for name, model in PUBLISHED.items() if model.rerun is not None]
    names = options.model or (studied if options.split == "baseline-study" else [OURS.name])
    where = run_of(options)
    # Every mistake in the command is found before the first model is trained.
    scorers = {name: _scorer(name, options, where) for name in names}
    folder = options.record or own_results()
    folder.mkdir(parents=True, exist_ok=True)
    clips, results, failed = clips_of(options, where), [], False
    for name, scorer in scorers.items():
        try:
            result = scorer(clips)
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
    name: str, options: Namespace, where: "Run"
) -> Callable[["ExampleSet"], "Result | None"]:
    from cricshot.models.bundle import find_bundle, is_ours, read_as
    from cricshot.models.papers.bundle import PaperConfig
    from cricshot.models.registry import PUBLISHED
    from cricshot.training.papers.score import score_paper
    from cricshot.training.recipes import paper_recipes
    from cricshot.training.scorecard import score_ours

    if name in PUBLISHED:
        recipes = paper_recipes(name, options.tuned, dict(options.set))
        return partial(score_paper, recipes, kind=options.split, run=where)
    folder = find_bundle(name)
    if not is_ours(folder):
        architecture = read_as(PaperConfig, folder).architecture
        raise ModelError(
            f"{name} may have learnt from these clips. `--model {architecture}`, with the same "
            "settings, trains it anew for each split."
        )
    if options.set or options.tuned or options.split != "grouped" or where.processes > 1:
        raise CricShotError(
            f"{name} is scored by its own twins on the grouped folds, and is not trained again: "
            "--split, --set, --tuned, --devices and --nodes are for the papers' models."
        )
    if not (options.data / "clips.csv").is_file():
        raise CricShotError(
            f"{options.data} has no clips.csv with the folds that {name} was trained on. For a "
            "folder for each label, name a paper's model with --model."
        )
    return partial(score_ours, data=options.data, folder=folder)
