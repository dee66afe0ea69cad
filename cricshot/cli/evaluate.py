"""Score a model over the five folds, each by the twin that was trained without it."""

import json
from argparse import ArgumentParser, Namespace

from cricshot.cli.options import add_data, add_model


def add_options(parser: ArgumentParser) -> None:
    add_data(parser)
    add_model(parser, "the shipped one")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(options: Namespace) -> int:
    from cricshot.models.bundle import find_bundle
    from cricshot.models.history import DEFAULT_MODEL
    from cricshot.reports.scores import score_tables
    from cricshot.training.evaluate import evaluate
    from cricshot.training.scorecard import scorecard

    scores = scorecard(evaluate(options.data, find_bundle(options.model or DEFAULT_MODEL)))
    print(json.dumps(scores) if options.json else score_tables(scores))
    return 0
