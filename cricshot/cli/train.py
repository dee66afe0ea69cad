"""Train a model on the public clips, score it on held-out folds, and write its model card."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cricshot.cli.options import add_data


def add_options(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, which names the model"
    )
    parser.add_argument(
        "--new-finder",
        action="store_true",
        help="train the striker finder too, in place of using the shipped one",
    )


def run(options: Namespace) -> int:
    from cricshot.models.bundle import load_bundle
    from cricshot.reports.model_card import write_model_card
    from cricshot.reports.scores import score_tables
    from cricshot.training.evaluate import evaluate
    from cricshot.training.scorecard import scorecard
    from cricshot.training.train import train

    train(options.data, options.out, options.new_finder)
    scores = scorecard(evaluate(options.data, options.out))
    write_model_card(options.out, load_bundle(options.out).config, scores)
    print(score_tables(scores))
    return 0
