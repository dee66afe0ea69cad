"""What ``cricshot evaluate`` records of a model. The leaderboard is read from these files."""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import AfterValidator, Field, ValidationError

from cricshot.files import read_whole, write_whole
from cricshot.models.config import Section
from cricshot.workspace import workspace_folder

SplitName = Literal["grouped", "random", "baseline-study"]
Figure = Annotated[float, Field(ge=0), AfterValidator(lambda value: round(value, 4))]
SHIPPED_RESULTS = Path(__file__).with_name("recorded")


class Accuracy(Section):
    clips: int
    accuracy: Figure
    interval: tuple[Figure, Figure]


class Rates(Section):
    clips: int
    precision: Figure
    recall: Figure
    f1: Figure


class Bin(Section):
    clips: int
    confidence: Figure
    accuracy: Figure


class Scores(Section):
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
    calibration_error: Figure | None
    reliability: list[Bin]


class Timing(Section):
    seconds: Figure
    """The median for a clip."""
    clips: int
    hardware: str


class Tuning(Section):
    data_id: str
    split: SplitName
    trials: int
    inner_folds: int
    searched: tuple[str, ...]
    inner_accuracy: dict[str, Figure]
    minutes: float


class SideTask(Section):
    clips: int
    accuracy: Figure
    majority: Figure
    """The accuracy of always giving the training clips' commonest answer."""


class Result(Section):
    format_version: Literal[1] = 1
    model: str
    architecture: str
    data: str
    data_id: str = Field(pattern=r"^[0-9a-f]+$")
    notes: tuple[str, ...] = ()
    """On the clips, such as that their matches are not known."""
    split: SplitName
    scores: Scores
    timing: Timing
    budget: str
    departures: tuple[str, ...] = ()
    tuning: Tuning | None = None
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """For each split."""
    side_tasks: dict[str, SideTask] = Field(default_factory=dict)
    stages: dict[str, Any] | None = None
    """Our model's further figures, as in its ``evaluation.json``."""

    @property
    def title(self) -> str:
        return self.model + " (tuned)" * bool(self.tuning)


def own_results() -> Path:
    return workspace_folder("results")


def record(result: Result, folder: Path) -> Path:
    """It takes the place of an earlier result of that model, on those clips and that split."""
    parts = (quote(result.model, safe="")[:100], *["tuned"] * bool(result.tuning), result.split)
    path = folder / result.data_id / f"{'.'.join(parts)}.json"
    write_whole(path, result.model_dump_json() + "\n")
    return path


def read_results(folder: Path) -> list[Result]:
    """A file that cannot be read is named in the log, and costs only its own row."""
    results = []
    for path in sorted(folder.glob("*/*.json")):
        try:
            results.append(Result.model_validate_json(read_whole(path)))
        except (OSError, ValidationError):
            logging.getLogger(__name__).warning("%s is damaged, or needs a newer CricShot.", path)
    return results
