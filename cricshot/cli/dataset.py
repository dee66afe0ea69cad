"""Import, export, count and check the clips and labels in the store."""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cricshot.errors import CricShotError, VideoError
from cricshot.extras import require
from cricshot.progress import ProgressPrinter
from cricshot.wording import counted, listed, percent, printable

if TYPE_CHECKING:
    from cricshot.dataset.ingest import ImportSummary
    from cricshot.dataset.store import Store

_UNKNOWN_LABELS = (
    "Read a label as another with --map THEIRS=OURS, add a shot of your own with "
    "`cricshot dataset add-shot`, or leave the labels out with --unlabelled. Then import again."
)
_STRIPPED = "They have no sound, tags or names. For an exact backup, use --originals."
_AS_IMPORTED = "They are the originals, with their sound, location tags and names."


def add_options(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    parsers = {}
    shots = (_add_shot, _rename_shot, _remove_shot)
    for action in (_import, _export, _stats, _audit, _history, _remove, *shots):
        name, text = action.__name__[1:].replace("_", "-"), action.__doc__
        parsers[name] = actions.add_parser(name, help=text, description=text)
        parsers[name].set_defaults(action=action)
    _add_import_options(parsers["import"])
    parsers["export"].add_argument("out", type=Path, metavar="DIR", help="a new folder")
    parsers["export"].add_argument(
        "--originals",
        action="store_true",
        help="an exact backup, with sound, location tags and every name; not for sharing",
    )
    for name in ("stats", "audit"):
        parsers[name].add_argument("--json", action="store_true", help="print JSON")
    for name in ("history", "remove"):
        parsers[name].add_argument("clip", metavar="CLIP", help="its file name, or its id")
    parsers["add-shot"].add_argument("name", metavar="NAME", help='such as "paddle sweep"')
    parsers["add-shot"].add_argument(
        "description", nargs="?", default="", metavar="DEFINITION", help="one line for annotators"
    )
    parsers["rename-shot"].add_argument("old", metavar="OLD", help="a shot that you added")
    parsers["rename-shot"].add_argument("new", metavar="NEW", help="its new name")
    parsers["remove-shot"].add_argument("name", metavar="NAME", help="a shot that you added")


def _add_import_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="PATH|HUB_ID",
        help="a folder, a zip, a video, a CSV file, a Label Studio JSON export or a Hub data set",
    )
    parser.add_argument("--source", metavar="NAME", help="where the clips came from")
    parser.add_argument("--group", metavar="NAME", help="the one match or session that they show")
    parser.add_argument("--clips", type=Path, metavar="DIR", help="where a list's videos are")
    parser.add_argument(
        "--map", type=_rename, action="append", default=[], metavar="THEIRS=OURS",
        help="read one label as another",
    )  # fmt: skip
    parser.add_argument(
        "--model-labelled", action="store_true", help="a model gave the labels: never train on them"
    )
    labels = parser.add_mutually_exclusive_group()
    labels.add_argument("--label", metavar="SHOT", help="every clip shows this shot")
    labels.add_argument("--unlabelled", action="store_true", help="take the clips and no labels")


def run(options: Namespace) -> int:
    from cricshot.dataset.store import Store

    return options.action(Store(), options) or 0


def _import(store: "Store", options: Namespace) -> int:
    """Add clips and labels. Importing twice adds nothing."""
    from cricshot.dataset.ingest import ImportOptions, import_source

    given: dict[str, Any] = vars(options) | {"renames": dict(options.map)}
    chosen = ImportOptions(**{option.name: given[option.name] for option in fields(ImportOptions)})
    failed = False
    for source in options.sources:
        try:
            summary = import_source(store, source, chosen)
        except CricShotError as error:
            print(f"cricshot: {error}", file=sys.stderr)
            failed = True
        else:
            _print_summary(source, summary)
            failed |= bool(summary.problems or summary.unknown)
    return int(failed)


def _print_summary(source: str, summary: "ImportSummary") -> None:
    labels = ", ".join(f"{count} {shot}" for shot, count in summary.new_labels.most_common())
    groups = f" in {counted(len(summary.groups), 'group')}" if summary.groups else ""
    print(
        f"{source}: {counted(summary.new_clips, 'new clip')}{groups}, "
        f"{summary.known_clips} here already, "
        f"{counted(summary.new_labels.total(), 'new label')}{f' ({labels})' if labels else ''}."
    )
    for note in summary.notes:
        print(f"  {printable(note)}")
    unknown = [
        f"{counted(len(clips), 'clip')}: {text} ({listed(clips)})"
        for text, clips in summary.unknown.items()
    ]
    for problem in (*summary.problems, *unknown):
        print(f"  Left out {printable(problem).rstrip('.')}.", file=sys.stderr)
    if unknown:
        print(f"  {_UNKNOWN_LABELS}", file=sys.stderr)


def _export(store: "Store", options: Namespace) -> None:
    """Write a Hub-style video folder without sound, tags or names, which imports again."""
    from cricshot.dataset.export import export

    count = export(store, options.out, options.originals, print)
    print(f"Wrote {counted(count, 'clip')} to {options.out}.")
    print(_AS_IMPORTED if options.originals else _STRIPPED)


def _stats(store: "Store", options: Namespace) -> None:
    """Count the clips of each shot."""
    from cricshot.dataset.stats import count_store

    stats = count_store(store)
    if options.json:
        print(json.dumps(stats))
        return
    states = ", ".join(f"{count} {state}" for state, count in stats["states"].items())
    print(f"{counted(stats['clips'], 'clip')} in {store.folder}: {states}.\n")
    width = max(map(len, stats["shots"]))
    print(f"{'shot':{width}}  clips  groups  in folds 0 to 4")
    for shot, count in stats["shots"].items():
        folds = " ".join(map(str, count["by_fold"]))
        print(f"{shot:{width}}  {count['clips']:5}  {count['groups']:6}  {folds}")


def _audit(store: "Store", options: Namespace) -> None:
    """Find near-duplicates, leaks across folds and likely wrong labels."""
    require("train", "The audit")
    from cricshot.dataset.duplicates import find_duplicates
    from cricshot.finetuning.label_issues import find_label_issues

    duplicates = find_duplicates(store, ProgressPrinter())
    issues = find_label_issues(store, ProgressPrinter())
    leaks = [pair for pair in duplicates if pair.leaks]
    if options.json:
        found = {"duplicates": duplicates, "leaks": leaks, "suspect_labels": issues}
        print(json.dumps(found, default=asdict))
        return
    print(f"{counted(len(duplicates), 'pair')} of near-duplicates, {len(leaks)} across folds.")
    for pair in duplicates:
        remarks = (
            (pair.mirrored, "mirrored"),
            (pair.leaks, f"LEAK: folds {pair.first.fold} and {pair.second.fold}"),
            (pair.conflicts, f"labelled {pair.shots[0]} and {pair.shots[1]}"),
        )
        print("; ".join([f"  {pair.first} = {pair.second}", *(t for holds, t in remarks if holds)]))
    print(f"{counted(len(issues), 'label')} likely to be wrong.")
    for issue in issues:
        print(
            f"  {issue.clip}: labelled {issue.label} ({percent(issue.label_probability)}), "
            f"looks like {issue.likelier} ({percent(issue.likelier_probability)})"
        )
    if leaks or issues:
        print("To mend: `cricshot dataset remove CLIP`, or `cricshot-annotate settle CLIP SHOT`.")


def _history(store: "Store", options: Namespace) -> None:
    """Show where a clip came from, and every label that it has had."""
    from cricshot.video.reader import read_start_s

    clip = store.find(options.clip)
    consensus = store.consensus(clip.id)
    print(f"{clip}: {consensus.shot or consensus.state}")
    print(f"from {clip.source}, group {clip.group}, fold {clip.fold}, at {store.path(clip)}")
    try:
        start_s = read_start_s(store.path(clip))
    except VideoError as error:
        start_s = 0
        print(f"{error} Times are from the clip's first frame.")
    for label in store.history(clip.id):
        said = label.annotation.shifted(start_s).model_dump_json(exclude_defaults=True)
        what = said if label.action == "given" else label.action
        print(f"  {label.at:%Y-%m-%d %H:%M} UTC  {label.annotator} ({label.kind}): {what}")


def _add_shot(store: "Store", options: Namespace) -> None:
    """Add a shot of your own, or redefine one. The next sync puts it on the labelling screen."""
    was_there = store.vocabulary().has(options.name)
    name = store.add_shot(options.name, options.description)
    if was_there and not options.description.strip():
        print(f"{name} is there already. Give a definition to redefine it.")
    else:
        print(f"{'Redefined' if was_there else 'Added'} {name}.")


def _rename_shot(store: "Store", options: Namespace) -> None:
    """Rename a shot of your own. Its labels follow, and its old name is still read."""
    old = store.vocabulary().own_shot(options.old).name
    print(f"Renamed {old} to {store.rename_shot(old, options.new)}.")
    print("A model that has learnt it takes the new name at its next fine-tuning.")


def _remove_shot(store: "Store", options: Namespace) -> None:
    """Stop offering a shot of your own, if no label that counts names it."""
    name = store.vocabulary().own_shot(options.name).name
    store.remove_shot(name)
    print(f"Removed {name}.")


def _remove(store: "Store", options: Namespace) -> None:
    """Delete a clip and its labels from the store."""
    clip = store.find(options.clip)
    notes = store.remove(clip)
    print(f"Removed {clip}.", *notes, sep="\n")


def _rename(text: str) -> tuple[str, str]:
    theirs, _, ours = text.rpartition("=")
    if not theirs or not ours:
        raise ArgumentTypeError("write it as THEIRS=OURS, such as drive=cover_drive")
    return theirs, ours
