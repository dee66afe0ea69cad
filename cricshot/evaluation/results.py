"""What ``cricshot evaluate`` records of a model, and the leaderboard that ranks those records."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import numpy as np
from pydantic import Field, ValidationError

from cricshot.errors import ModelError
from cricshot.files import content_id, read_retrying, write_atomic
from cricshot.hub import WEIGHTS
from cricshot.models.bundle import named_models
from cricshot.models.config import Section
from cricshot.models.recipe import Figure, ResultSplit, Tuning
from cricshot.models.registry import Architecture, architectures
from cricshot.workspace import workspace_folder

SHIPPED_RESULTS = Path(__file__).with_name("recorded")
NOT_TRAINED = "not trained"
CLAIM = "its paper's claim, on other data"
SPLITS: dict[ResultSplit, str] = {
    "grouped": "grouped folds",
    "source": "unseen sources",
    "random": "random folds",
    "baseline-study": "70/15/15 split",
    "unseen": "unseen clips",
}
_RESAMPLES = 2000


class Accuracy(Section):
    """Top-1 accuracy, with its 95% interval over whole groups."""

    clips: int
    accuracy: Figure
    interval: tuple[Figure, Figure]

    def __str__(self) -> str:
        return "{:.1%} ({:.0%} to {:.0%})".format(self.accuracy, *self.interval)


class Rates(Section):
    """Precision, recall and F1, of one label or as a mean over the labels."""

    clips: int
    precision: Figure
    recall: Figure
    f1: Figure


class Bin(Section):
    """The answers in one range of confidence, for a reliability diagram."""

    clips: int
    confidence: Figure
    accuracy: Figure


class Scores(Section):
    """The figures that every model is compared by."""

    overall: Accuracy
    macro: Rates
    weighted: Rates
    by_label: dict[str, Rates]
    by_source: dict[str, Accuracy]
    by_split: dict[str, Figure]
    by_group: list[tuple[int, int]]
    """How many are right and how many there are, in the order of the groups' names."""
    confusion: dict[str, dict[str, int]]
    """True label to answer to count."""
    coverage: Figure | None = None
    sure_accuracy: Figure | None = None
    """The share of answers whose status is ``shot``, and the share of those that are right."""
    named_coverage: Figure | None = None
    named_accuracy: Figure | None = None
    """The same of the answers that are sure of a shot, or that it is one of a few."""
    calibration_error: Figure | None
    reliability: list[Bin]


class Timing(Section):
    """How long a model takes from a file to its answer and evidence."""

    seconds: Figure
    """The median for a clip."""
    clips: int
    hardware: str


class SideTask(Section):
    """A multitask model's score on one of its further tasks."""

    clips: int
    accuracy: Figure
    majority: Figure
    """The accuracy of always giving the training clips' commonest answer."""


class Result(Section):
    """One model's scores on one set of clips and one kind of split."""

    format_version: Literal[1] = 1
    model: str
    architecture: str
    weights: str | None = None
    """The `weights_digest` of the bundle that was scored. None if it was trained for each split."""
    data: str
    data_id: str = Field(pattern=r"^[0-9a-f]+$")
    notes: tuple[str, ...] = ()
    """On the clips, such as that their matches are not known."""
    split: ResultSplit
    scores: Scores
    timing: Timing
    budget: str
    departures: tuple[str, ...] = ()
    tuning: Tuning | None = None
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """For each split."""
    side_tasks: dict[str, SideTask] = Field(default_factory=dict)
    unknown_labels: dict[str, dict[str, int]] = Field(default_factory=dict)
    """For each label that the model lacks, how often it gave each shot, or each other status."""
    stages: dict[str, Any] | None = None
    """Our model's further figures, as in its ``evaluation.json``."""

    @property
    def title(self) -> str:
        return self.model + " (tuned)" * bool(self.tuning)


def weights_digest(bundle: Path) -> str:
    """A digest of a bundle's weights, and of its fold models'."""
    files = [bundle / WEIGHTS, *sorted(bundle.glob(f"folds/*/{WEIGHTS}"))]
    return hashlib.sha256(" ".join(map(content_id, files)).encode()).hexdigest()[:16]


def own_results() -> Path:
    return workspace_folder("results")


def record(result: Result, folder: Path) -> Path:
    """Save a result, in place of any earlier one of that model on those clips and that split."""
    parts = (quote(result.model, safe="")[:100], *["tuned"] * bool(result.tuning), result.split)
    path = folder / result.data_id / f"{'.'.join(parts)}.json"
    write_atomic(path, result.model_dump_json() + "\n")
    return path


def read_results(folder: Path) -> list[Result]:
    """Read a folder's results. One that is damaged is named in the log, and left out."""
    results = []
    for path in sorted(folder.glob("*/*.json")):
        try:
            results.append(Result.model_validate_json(read_retrying(path)))
        except (OSError, ValidationError):
            logging.getLogger(__name__).warning("%s is damaged, or needs a newer CricShot.", path)
    return results


@dataclass(frozen=True)
class Row:
    """One model's line of a leaderboard."""

    title: str
    architecture: Architecture[Any]
    results: dict[ResultSplit, Result] = field(default_factory=dict)

    @property
    def main(self) -> Result | None:
        """Its result on the most honest split that it has."""
        return next((self.results[split] for split in SPLITS if split in self.results), None)


@dataclass(frozen=True)
class Board:
    """A leaderboard. Only results on the very same clips and folds share one."""

    id: str
    title: str
    rows: list[Row]
    """The best first, and those that were not trained last."""
    notes: tuple[str, ...]

    def results(self) -> list[Result]:
        return [row.results[split] for row in self.rows for split in SPLITS if split in row.results]

    def figures(self) -> tuple[list[str], list[list[str]]]:
        """The leaderboard's header and rows. F1, ECE and time are those of `Row.main`."""
        splits = [s for s in SPLITS if any(s in row.results for row in self.rows)]
        header = ["model", *(SPLITS[split] for split in splits), "behind the best"]
        header += ["macro F1", "ECE", "s a clip", CLAIM]
        lines = []
        for row in self.rows:
            cells = [NOT_TRAINED, *[""] * (len(header) - 3)]
            if row.main:
                own = row.results
                cells = [str(own[split].scores.overall) if split in own else "" for split in splits]
                cells += _against(row.main, self.results()[0])
            lines.append([row.title, *cells, _claim(row.architecture)])
        return header, lines

    def methods(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of the table that says how each model was trained."""
        lines = [
            [
                result.title + ("" if result.split == "grouped" else f", {SPLITS[result.split]}"),
                _budget(result),
                "; ".join(result.departures) or "none",
            ]
            for result in self.results()
        ]
        return ["model", "training budget, over all its folds", "departures from its paper"], lines


def boards(results: Iterable[Result]) -> list[Board]:
    """Rank results, on a board for each set of clips. Of two for one cell, the later stands."""
    rows: dict[str, dict[str, Row]] = defaultdict(dict)
    for result in results:
        if architecture := architectures().get(result.architecture):
            row = rows[result.data_id].setdefault(result.title, Row(result.title, architecture))
            row.results[result.split] = result
    fullest_first = sorted(rows.values(), key=len, reverse=True)
    return [_board(sorted(found.values(), key=_rank)) for found in fullest_first]


def recorded_boards(shipped_only: bool = False) -> list[Board]:
    """The shipped results, and this machine's in rows of their own."""
    own = [] if shipped_only else read_results(own_results())
    shipped = [_labelled(result, "") for result in read_results(SHIPPED_RESULTS)]
    return boards([*shipped, *(_labelled(result, ", run here") for result in own)])


def _labelled(result: Result, suffix: str) -> Result:
    """Add to a result's name, and say if the model of that name now has other weights."""
    # A damaged model or history is reported by whatever uses it, and must not cost the board.
    with suppress(ModelError, OSError):
        bundle = named_models().get(result.model) if result.weights else None
        if bundle and weights_digest(bundle) != result.weights:
            suffix += " (the model has changed since)"
    return result.model_copy(update={"model": result.model + suffix})


def _budget(result: Result) -> str:
    if not (tuning := result.tuning):
        return result.budget
    return (
        f"{result.budget}; and {tuning.minutes:.0f} min for {tuning.trials} trials a fold on "
        f"{tuning.inner_folds} inner folds, over {', '.join(tuning.searched)}"
    )


def lead(one: Result, other: Result) -> tuple[float, float, float]:
    """How far `one` is ahead, with a 95% interval from resampling the same groups for both."""
    ours, theirs = (np.array(result.scores.by_group) for result in (one, other))
    gains, sizes = ours[:, 0] - theirs[:, 0], ours[:, 1]
    draws = np.random.default_rng(0).integers(len(sizes), size=(_RESAMPLES, len(sizes)))
    low, high = np.percentile(gains[draws].sum(axis=1) / sizes[draws].sum(axis=1), [2.5, 97.5])
    return float(gains.sum() / sizes.sum()), float(low), float(high)


def _rank(row: Row) -> tuple[int, float]:
    assert row.main
    return list(SPLITS).index(row.main.split), -row.main.scores.overall.accuracy


def _board(rows: list[Row]) -> Board:
    best, trained = rows[0].main, {row.architecture.name for row in rows}
    assert best
    rest = [Row(name, model) for name, model in architectures().items() if name not in trained]
    size = f"{best.scores.overall.clips} scored clips, {len(best.scores.by_label)} labels"
    return Board(best.data_id, f"{best.data}: {size}", [*rows, *rest], best.notes)


def _against(result: Result, best: Result) -> list[str]:
    """A row's gap to the best, F1, ECE, and time, with its hardware if that is not the best's."""
    scores, timing, gap = result.scores, result.timing, ""
    ours, theirs = ([size for _, size in r.scores.by_group] for r in (result, best))
    if result is not best and result.split == best.split and ours == theirs:
        gap = "{:.1f} ({:.0f} to {:.0f})".format(*(100 * share for share in lead(best, result)))
    error = "" if scores.calibration_error is None else f"{scores.calibration_error:.2f}"
    hardware = f" ({timing.hardware})" * (timing.hardware != best.timing.hardware)
    return [gap, f"{scores.macro.f1:.2f}", error, f"{timing.seconds:.2f}{hardware}"]


def _claim(model: Architecture[Any]) -> str:
    is_a_rerun = model.rerun is not None and not model.claim.startswith(f"{model.rerun:.2%}")
    return model.claim + (f"; {model.rerun:.1%} in the baseline study" if is_a_rerun else "")
