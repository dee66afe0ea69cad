"""Train any model anew on the clips in --data, or without it fine-tune ours on the store."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cricshot.cli.options import MODEL, add_training, clips_of, recipes_of, run_of
from cricshot.errors import CricShotError
from cricshot.extras import require
from cricshot.files import check_unused
from cricshot.progress import ProgressPrinter


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar=MODEL,
        help="with --data, an architecture from `cricshot models` (default: cricshot); without "
        "it, the model to fine-tune (default: the live one)",
    )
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
    parser.add_argument(
        "--backbone",
        metavar="HUB_ID",
        help="add an image model of timm or transformers to ours, as a further stream; "
        "HUB_ID@REVISION chooses its revision",
    )
    parser.add_argument(
        "--tune-backbone",
        action="store_true",
        help="train that model, or a further copy of ours, from pixels; it is meant for a GPU",
    )
    add_training(parser, needs_data=False)


def run(options: Namespace) -> int:
    require("train", "Training")
    if options.data and options.snapshot:
        raise CricShotError("--snapshot is for fine-tuning, and goes without --data.")
    if options.backbone == "":
        raise CricShotError("--backbone needs a Hub id, such as timm/resnet18.a1_in1k.")
    flags = [name for name in ("new_finder", "tune_backbone") if getattr(options, name)]
    named = [("backbone", options.backbone)] if options.backbone else []
    options.set = [*options.set, *named, *((name, "true") for name in flags)]
    if options.data:
        return _train(options)
    where = (options.accelerator, options.precision, options.devices, options.nodes)
    if options.set or options.tuned or where != ("auto", "32-true", 1, 1):
        raise CricShotError("--new-finder, --backbone and the training options go with --data.")
    if not options.out:
        raise CricShotError("Give --data to train anew, or --out to fine-tune on the store.")
    return _finetune(options)


def _finetune(options: Namespace) -> int:
    from cricshot.dataset.snapshot import load_snapshot, record_snapshot
    from cricshot.dataset.store import Store
    from cricshot.finetuning.candidate import finetune
    from cricshot.models.bundle import find_bundle
    from cricshot.models.memory import PARENT_FILES

    store, chosen = Store(), options.snapshot
    snapshot = load_snapshot(store, chosen) if chosen else record_snapshot(store)
    parent = find_bundle(options.model, PARENT_FILES)
    report = finetune(parent, snapshot, store.folder, options.out, ProgressPrinter())
    print(report.text())
    if not report.refusals:
        verdict = "was written, with the doubts above" if report.doubts else "passed"
        print(f"It {verdict}, on snapshot {snapshot.id}. `cricshot-annotate use` makes it live.")
    return int(bool(report.refusals))


def _train(options: Namespace) -> int:
    from cricshot.models.bundle import new_model_folder
    from cricshot.models.history import DEFAULT_MODEL
    from cricshot.models.registry import find_architecture

    architecture = find_architecture(options.model or DEFAULT_MODEL)
    recipes, where = recipes_of(options, architecture), run_of(options)
    out = options.out or new_model_folder(architecture.name)
    check_unused(out)
    summary = architecture.train(clips_of(options, where), recipes, out, where)
    if where.leads:
        where.tidy()
        print(summary)
        print(f"Use it with `cricshot classify CLIP --model {out if options.out else out.name}`.")
    return 0
