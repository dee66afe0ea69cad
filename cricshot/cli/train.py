"""Train any model anew on the clips in --data, or without it fine-tune ours on the store."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cricshot.cli.options import MODEL, add_data, add_training, clips_of, run_of
from cricshot.errors import CricShotError
from cricshot.progress import Printed


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar=MODEL,
        help="with --data, an architecture from `cricshot models` (default: cricshot); without "
        "it, the model to fine-tune (default: the live one)",
    )
    add_data(parser, required=False)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="a new folder, which names the model (default with --data: one under CRICSHOT_HOME)",
    )
    parser.add_argument(
        "--snapshot", metavar="ID", help="fine-tune on this snapshot (default: record one now)"
    )
    parser.add_argument(
        "--new-finder",
        action="store_true",
        help="train our model's striker finder too, in place of using the shipped one",
    )
    add_training(parser)


def run(options: Namespace) -> int:
    from cricshot.models.history import DEFAULT_MODEL

    if not options.data:
        chosen = (options.accelerator, options.precision, options.devices, options.nodes)
        if (
            options.new_finder
            or options.set
            or options.tuned
            or chosen != ("auto", "32-true", 1, 1)
        ):
            raise CricShotError("--new-finder and the training options go with --data.")
        if not options.out:
            raise CricShotError("Give --data to train anew, or --out to fine-tune on the store.")
        return _finetune(options)
    if options.snapshot:
        raise CricShotError("--snapshot is for fine-tuning, and goes without --data.")
    return _train_ours(options) if options.model in (None, DEFAULT_MODEL) else _train_paper(options)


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
        verdict = "was written, with the doubts above" if report.doubts else "passed"
        print(f"It {verdict}, on snapshot {snapshot.id}. `cricshot-annotate use` makes it live.")
    return int(bool(report.refusals))


def _train_ours(options: Namespace) -> int:
    from cricshot.models.bundle import new_model_folder, read_config
    from cricshot.reports.model_card import write_model_card
    from cricshot.reports.results import own_results, record
    from cricshot.reports.scores import result_tables
    from cricshot.training.recipes import our_recipes
    from cricshot.training.scorecard import score_ours
    from cricshot.training.train import train

    recipes, where = our_recipes(options.tuned, dict(options.set)), run_of(options)
    if not (options.data / "clips.csv").is_file():
        raise CricShotError(
            f"{options.data} has no clips.csv. To teach our model a folder of clips, use `cricshot "
            "dataset import` and fine-tune; or name a paper's model with --model."
        )
    clips, out = clips_of(options, where), options.out or new_model_folder(recipes.architecture)
    recipes.check_fair(clips.id, "grouped")
    train(options.data, out, recipes, where, options.new_finder)
    if where.leads:
        result = score_ours(clips, options.data, out)
        write_model_card(out, read_config(out), result.stages or {})
        record(result, own_results())
        where.tidy()
        print(result_tables(result), _how_to_use(options, out), sep="\n")
    return 0


def _train_paper(options: Namespace) -> int:
    from cricshot.models.bundle import new_model_folder
    from cricshot.training.papers.train import train_paper
    from cricshot.training.recipes import paper_recipes

    if options.new_finder:
        raise CricShotError("--new-finder is for our own model.")
    recipes, where = paper_recipes(options.model, options.tuned, dict(options.set)), run_of(options)
    out = options.out or new_model_folder(recipes.architecture)
    summary = train_paper(recipes, clips_of(options, where), out, where)
    if where.leads:
        where.tidy()
        print(summary, _how_to_use(options, out), sep="\n")
    return 0


def _how_to_use(options: Namespace, out: Path) -> str:
    return f"Use it with `cricshot classify CLIP --model {out if options.out else out.name}`."
