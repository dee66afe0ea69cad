"""Recorded results side by side. Only those on the very same clips and folds share a board."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from cricshot.models.architecture import Architecture
from cricshot.models.registry import ARCHITECTURES
from cricshot.reports.results import SHIPPED_RESULTS, Result, SplitName, own_results, read_results
from cricshot.reports.scores import markdown_table, with_interval
from cricshot.wording import printable

NOT_TRAINED = "not trained"
CLAIM = "its paper's claim, on other data"
SPLITS: dict[SplitName, str] = {
    "grouped": "grouped folds",
    "random": "random folds",
    "baseline-study": "70/15/15 split",
}
_RESAMPLES = 2000


@dataclass(frozen=True)
class Row:
    title: str
    architecture: Architecture
    results: dict[SplitName, Result] = field(default_factory=dict)

    @property
    def main(self) -> Result | None:
        """Its result on the most honest split that it has."""
        return next((self.results[split] for split in SPLITS if split in self.results), None)


@dataclass(frozen=True)
class Board:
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
        best, lines = self.rows[0].main, []
        for row in self.rows:
            cells = [NOT_TRAINED, *[""] * (len(header) - 3)]
            if (main := row.main) and best:
                error = main.scores.calibration_error
                cells = [
                    *(_accuracy(row.results.get(split)) for split in splits),
                    _behind(main, best),
                    f"{main.scores.macro.f1:.2f}",
                    "" if error is None else f"{error:.2f}",
                    _seconds(main, best),
                ]
            lines.append([row.title, *cells, _claim(row.architecture)])
        return header, lines

    def methods(self) -> tuple[list[str], list[list[str]]]:
        lines = [
            [
                result.title + ("" if result.split == "grouped" else f", {SPLITS[result.split]}"),
                budget(result),
                "; ".join(result.departures) or "none",
            ]
            for result in self.results()
        ]
        return ["model", "training budget, over all its folds", "departures from its paper"], lines

    def markdown(self) -> str:
        tables = (markdown_table(*self.figures()), markdown_table(*self.methods()))
        return "\n\n".join([*map(printable, self.notes), *tables]) + "\n"


def boards(results: Iterable[Result]) -> list[Board]:
    """Of two results for the same cell, the later stands."""
    rows: dict[str, dict[str, Row]] = {}
    for result in results:
        if architecture := ARCHITECTURES.get(result.architecture):
            board = rows.setdefault(result.data_id, {})
            row = board.setdefault(result.title, Row(result.title, architecture))
            row.results[result.split] = result
    return [_board(data_id, list(found.values())) for data_id, found in rows.items()]


def recorded_boards(shipped_only: bool = False) -> list[Board]:
    """The shipped results, and this machine's in rows of their own."""
    found = [] if shipped_only else read_results(own_results())
    own = [result.model_copy(update={"model": f"{result.model}, run here"}) for result in found]
    return boards([*read_results(SHIPPED_RESULTS), *own])


def _seconds(result: Result, best: Result) -> str:
    """With the hardware, if it is not that of the board's first row."""
    hardware = result.timing.hardware
    return f"{result.timing.seconds:.2f}" + f" ({hardware})" * (hardware != best.timing.hardware)


def budget(result: Result) -> str:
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


def _board(data_id: str, rows: list[Row]) -> Board:
    def rank(row: Row) -> tuple[int, float]:
        assert row.main
        return list(SPLITS).index(row.main.split), -row.main.scores.overall.accuracy

    rows = sorted(rows, key=rank)
    first = rows[0].main
    assert first
    trained = {row.architecture.name for row in rows}
    rest = [Row(name, model) for name, model in ARCHITECTURES.items() if name not in trained]
    scores = first.scores
    title = f"{first.data}: {scores.overall.clips} scored clips, {len(scores.by_label)} labels"
    return Board(data_id, title, [*rows, *rest], first.notes)


def _accuracy(result: Result | None) -> str:
    return with_interval(result.scores.overall) if result else ""


def _behind(result: Result, best: Result) -> str:
    sizes = ([size for _, size in r.scores.by_group] for r in (result, best))
    if result is best or result.split != best.split or next(sizes) != next(sizes):
        return ""
    return "{:.1f} ({:.0f} to {:.0f})".format(*(100 * share for share in lead(best, result)))


def _claim(model: Architecture) -> str:
    is_a_rerun = model.rerun is not None and not model.claim.startswith(f"{model.rerun:.2%}")
    return model.claim + (f"; {model.rerun:.1%} in the baseline study" if is_a_rerun else "")
