"""Scores as Markdown tables, for the terminal and the model card."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cricshot.evaluation.results import SPLITS, Accuracy, Board, Result, Scores
from cricshot.models.registry import find_architecture
from cricshot.wording import counted, printable

Table = tuple[Sequence[str], Sequence[Sequence[object]]]
_RECALLS = ("right", "right_family")
_NAMES = {"deliveries": "deliveries (model-labelled)"}


def result_tables(result: Result) -> str:
    """All that ``cricshot evaluate`` prints of one result."""
    scores, timing = result.scores, result.timing
    error = "unknown" if scores.calibration_error is None else f"{scores.calibration_error:.3f}"
    by_split = f"; by split, {', '.join(map(_percent, scores.by_split.values()))}"
    by_split *= len(scores.by_split) > 1
    parts = [
        f"## {result.title}: {SPLITS[result.split]} of {printable(result.data)}",
        f"Accuracy {scores.overall} on {counted(scores.overall.clips, 'clip')}{by_split}. "
        f"{_verdicts(scores)}A clip takes {timing.seconds:.2f} s ({timing.hardware}). "
        f"Training: {result.budget}.",
        *map(printable, result.notes),
        markdown_table(*label_rows(scores)),
        markdown_table(*source_rows(scores)),
        f"### Calibration: an expected error of {error}",
        markdown_table(
            ("confidence", "clips", "right"),
            [(_percent(b.confidence), b.clips, _percent(b.accuracy)) for b in scores.reliability],
        ),
        *side_task_lines(result),
    ]
    if result.stages and "shots" in result.stages:
        return "\n\n".join([*parts, score_tables(result.stages)])
    parts += ["### Confusion: labels (rows) and answers (columns)", _confusion(scores.confusion)]
    if unknown := result.unknown_labels:
        parts += ["### Labels that it does not know, and its answers", _confusion(unknown)]
    return "\n\n".join(parts) + "\n"


def _verdicts(scores: Scores) -> str:
    if not (sure := scores.coverage):
        return "" if sure is None else "It was sure of none. "
    text = f"It was sure of {sure:.1%}, and right in {scores.sure_accuracy:.1%} of those. "
    if (named := scores.named_coverage or 0) > sure:
        text += (
            f"It named the shot or family in {named:.1%}, rightly in {scores.named_accuracy:.1%}. "
        )
    return text


def label_rows(scores: Scores) -> Table:
    means = (("macro mean", scores.macro), ("weighted mean", scores.weighted))
    return ("label", "clips", "precision", "recall", "F1"), [
        (name, r.clips, *map(_percent, (r.precision, r.recall, r.f1)))
        for name, r in [*scores.by_label.items(), *means]
    ]


def source_rows(scores: Scores) -> Table:
    rows = [(name, row.clips, str(row)) for name, row in scores.by_source.items()]
    return ("source", "clips", "accuracy"), rows


def side_task_lines(result: Result) -> list[str]:
    return [
        f"Its {task} is right in {side.accuracy:.1%} of {side.clips} clips, and the commonest "
        f"answer in {side.majority:.1%}."
        for task, side in result.side_tasks.items()
    ]


def comparison_table(results: Sequence[Result]) -> str:
    """Several results side by side, in the baseline study's columns."""
    rows = []
    for result in sorted(results, key=lambda r: -r.scores.overall.accuracy):
        weighted, rerun = result.scores.weighted, find_architecture(result.architecture).rerun
        rates = map(_percent, (weighted.precision, weighted.recall, weighted.f1))
        study = "" if rerun is None else f"{rerun:.2%}"
        rows.append((result.title, result.scores.overall, *rates, study))
    columns = ("weighted precision", "weighted recall", "weighted F1", "the study, on CricShot10")
    return markdown_table(("model", "accuracy", *columns), rows)


def board_tables(board: Board) -> str:
    """A leaderboard's notes, its figures, and how each model was trained."""
    tables = (markdown_table(*board.figures()), markdown_table(*board.methods()))
    return "\n\n".join([*map(printable, board.notes), *tables]) + "\n"


def score_tables(card: Mapping[str, Any]) -> str:
    """Our model's `scorecard`, as its model card shows it."""
    shots = [
        (name, row["real"], row["simulated"], *(f"{row[k]} of {row['scored']}" for k in _RECALLS))
        for name, row in card["shots"].items()
    ]
    by_fold = ", ".join(map(_percent, card["top1_by_fold"]))
    statuses = ", ".join(f"{n} `{status}`" for status, n in sorted(card["not_batting"].items()))
    marks = [
        (_NAMES.get(name, name), _percent(row["contact_found"]), _percent(row["hand_found"]))
        for name, row in card["subsets"].items()
    ]
    parts = (
        "### By source",
        _accuracy(card["subsets"]),
        f"Top-1 in folds 0 to 4: {by_fold}. Clips without batting, held out: {statuses}.",
        "### By shot, in all the sources and the model-labelled deliveries",
        markdown_table(("shot", "real clips", "simulated", "right", "right family"), shots),
        "### The stroke, against model-labelled marks",
        markdown_table(("clips", "contact within 0.12 s", "batter's hand"), marks),
        "### Confusion: the sources' labels (rows) and the answers (columns)",
        _confusion(card["confusion"]),
        "### Confusion: model-labelled deliveries",
        _confusion(card["deliveries_confusion"]),
    )
    return "\n\n".join(parts) + "\n"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([printable(str(cell)).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _accuracy(subsets: Mapping[str, Any]) -> str:
    rows = [_subset_cells(_NAMES.get(name, name), row) for name, row in subsets.items()]
    return markdown_table(list(rows[0]), [list(row.values()) for row in rows])


def _subset_cells(name: str, row: Mapping[str, Any]) -> dict[str, object]:
    return {
        "clips": name,
        "n": row["clips"],
        "top-1": Accuracy(clips=row["clips"], accuracy=row["top1"], interval=row["top1_interval"]),
        "macro F1": "{:.2f} ({:.2f} to {:.2f})".format(row["macro_f1"], *row["macro_f1_interval"]),
        "right family": _percent(row["family"]),
        "sure of the shot": _percent(row["coverage"]),
        "of those, right": _percent(row["precision"]),
        "sure of the shot or family": _percent(row["named_coverage"]),
        "of these, right": _percent(row["named_precision"]),
        "ECE": "" if row["calibration_error"] is None else f"{row['calibration_error']:.3f}",
        "`no_shot`": row["no_shot"],
    }


def _confusion(table: Mapping[str, Mapping[str, int]]) -> str:
    answers = sorted({answer for row in table.values() for answer in row})
    rows = [
        (truth, *(f"**{row.get(a, 0)}**" if a == truth else row.get(a, "") for a in answers))
        for truth, row in table.items()
    ]
    return markdown_table(("", *(answer.replace("_", " ") for answer in answers)), rows)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
