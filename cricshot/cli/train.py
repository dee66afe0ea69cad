"""Fine-tune a model on the store's labels, or with --data train one anew on the public clips."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cricshot.cli.options import add_data, add_model
from cricshot.errors import CricShotError
from cricshot.progress import Printed


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, which names the model"
    )
    tuning = parser.add_argument_group("fine-tuning on the store")
    add_model(tuning)
    tuning.add_argument(
        "--snapshot", metavar="ID", help="a recorded snapshot (default: record one now)"
    )
    anew = parser.add_argument_group("training anew")
    add_data(anew, required=False)
    anew.add_argument(
        "--new-finder",
        action="store_true",
        help="train the striker finder too, in place of using the shipped one",
    )


def run(options: Namespace) -> int:
    if (options.model or options.snapshot) if options.data else options.new_finder:
        raise CricShotError("--new-finder goes with --data; --model and --snapshot go without it.")
    return _train_anew(options) if options.data else _finetune(options)


def _finetune(options: Namespace) -> int:
    from cricshot.dataset.snapshot import load_snapshot, record_snapshot
    from cricshot.dataset.store import Store
    from cricshot.models.bundle import find_bundle
    from cricshot.training.finetune import PARENT_FILES, finetune

    store = Store()
    snapshot = (
        load_snapshot(store, options.snapshot) if options.snapshot else record_snapshot(store)
    )
    parent = find_bundle(options.model, PARENT_FILES)
    report = finetune(parent, snapshot, store.folder, options.out, Printed())
    print(report.text())
    if not report.refusals:
        print(f"It passed, on snapshot {snapshot.id}. `cricshot-annotate use` makes it live.")
    return int(bool(report.refusals))


def _train_anew(options: Namespace) -> int:
    from cricshot.models.bundle import read_config
    from cricshot.reports.model_card import write_model_card
    from cricshot.reports.scores import score_tables
    from cricshot.training.evaluate import evaluate
    from cricshot.training.scorecard import scorecard
    from cricshot.training.train import train

    train(options.data, options.out, options.new_finder)
    scores = scorecard(evaluate(options.data, options.out))
    write_model_card(options.out, read_config(options.out), scores)
    print(score_tables(scores))
    return 0
