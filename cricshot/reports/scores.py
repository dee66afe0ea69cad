"""A scorecard as Markdown tables, for the terminal and the model card."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_NAMES = {
    "deliveries": "deliveries (model-labelled, untaught shots too)",
    "singles": "singles (untaught shots too)",
}


def score_tables(card: Mapping[str, Any]) -> str:
    posed, blind = card["with_pose"], card["without_pose"]
    by_fold = ", ".join(map(_percent, posed["top1_by_fold"]))
    statuses = ", ".join(f"{n} `{status}`" for status, n in sorted(posed["not_batting"].items()))
    marks = [
        (_NAMES.get(name, name), _percent(row["contact_found"]), _percent(row["hand_found"]))
        for name, row in posed["subsets"].items()
    ]
    parts = (
        "### With pose",
        _accuracy(posed["subsets"]),
        f"Top-1 in folds 0 to 4: {by_fold}. Clips without batting, held out: {statuses}.",
        "### Without pose",
        _accuracy(blind["subsets"]),
        "### The stroke, against model-labelled marks",
        markdown_table(("clips", "contact within 0.12 s", "batter's hand"), marks),
        "### Confusion: the sources' labels (rows) and the answers (columns)",
        _confusion(posed["confusion"]),
        "### Confusion: model-labelled deliveries",
        _confusion(posed["deliveries_confusion"]),
    )
    return "\n\n".join(parts) + "\n"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _accuracy(subsets: Mapping[str, Any]) -> str:
    header = (
        "clips",
        "n",
        "top-1",
        "macro F1",
        "answered `shot`",
        "of those, right",
        "ECE",
        "`no_shot`",
    )
    rows = [
        (
            _NAMES.get(name, name),
            row["clips"],
            "{:.1%} ({:.0%} to {:.0%})".format(row["top1"], *row["top1_interval"]),
            "{:.2f} ({:.2f} to {:.2f})".format(row["macro_f1"], *row["macro_f1_interval"]),
            _percent(row["coverage"]),
            _percent(row["precision"]),
            "" if row["calibration_error"] is None else f"{row['calibration_error']:.3f}",
            row["no_shot"],
        )
        for name, row in subsets.items()
    ]
    return markdown_table(header, rows)


def _confusion(table: Mapping[str, Mapping[str, int]]) -> str:
    answers = sorted({answer for row in table.values() for answer in row})
    rows = [
        (truth, *(f"**{row.get(a, 0)}**" if a == truth else row.get(a, "") for a in answers))
        for truth, row in table.items()
    ]
    return markdown_table(("", *(answer.replace("_", " ") for answer in answers)), rows)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
