"""What a fine-tuning run found: its held-out scores, and any reason that it must not go live."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from cricshot.reports.scores import markdown_table

REPORT = "candidate.json"


class Curve(BaseModel):
    """One stream's loss as training goes on, as the mean over the folds."""

    training: list[float]
    held_out: list[float]


class ShotScore(BaseModel):
    shot: str
    clips: int
    candidate: float
    """Held-out recall."""
    parent: float | None = None
    """None for a shot that the parent does not know."""
    noise: float = 0
    """The largest fall that is put down to chance."""

    @property
    def has_fallen(self) -> bool:
        return self.parent is not None and self.parent - self.candidate > self.noise + 1e-9


class StageScore(BaseModel):
    """How many cases of one measure a stage gets right, before tuning and after."""

    measure: str
    cases: int
    parent: int
    candidate: int
    noise: int
    """The largest fall that is allowed."""


class StageReport(BaseModel):
    """What came of tuning the spotter or the gate."""

    stage: str
    outcome: Literal["unchanged", "tuned", "reset"]
    """One that is reset has lost what an earlier job taught it."""
    reason: str
    scores: list[StageScore] = []

    @property
    def verdict(self) -> str:
        done = {"unchanged": "stays as it was", "tuned": "was tuned", "reset": "is untuned again"}
        return f"The {self.stage} {done[self.outcome]}: {self.reason}"


class Report(BaseModel):
    format_version: Literal[1] = 1
    name: str
    parent: str
    snapshot: str
    store_clips: int
    tuned_backbone: bool = False
    """Whether it keeps a backbone that release 0.1.0 tuned."""
    upgraded: bool = False
    """Whether what ships now took the place of release 0.1.0's model, or of its stages."""
    stages: list[StageReport] = []
    shots: list[ShotScore] = []
    old_shots: ShotScore | None = None
    """Every clip of the shots that the parent knows, together."""
    unseen: ShotScore | None = None
    """Strokes from grounds that neither model has learnt from, scored by their family."""
    refusals: list[str] = []
    doubts: list[str] = []
    """Why the evidence cannot support promotion. Such a bundle goes live only if approved."""
    notes: list[str] = []
    curves: dict[str, Curve] = {}

    @property
    def new_shots(self) -> list[str]:
        return [score.shot for score in self.shots if score.parent is None]

    @property
    def changed_stages(self) -> list[str]:
        return [stage.stage for stage in self.stages if stage.outcome != "unchanged"]

    def stage_rows(self) -> tuple[tuple[str, ...], list[tuple[object, ...]]]:
        """The header and the rows of the table of the spotter's and the gate's scores."""
        rows: list[tuple[object, ...]] = [
            (stage.stage, s.measure, s.cases, s.parent, s.candidate, s.noise)
            for stage in self.stages
            for s in stage.scores
        ]
        return ("stage", "measure", "cases", self.parent, "if tuned", "may fall by"), rows

    def rows(self) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        """The header and the rows of the table of scores."""
        rows: list[tuple[str, ...]] = [
            (
                score.shot,
                str(score.clips),
                "new" if score.parent is None else f"{score.parent:.1%}",
                f"{score.candidate:.1%}",
                "" if score.parent is None else f"{100 * score.noise:.1f}",
            )
            for score in (*self.shots, *filter(None, [self.old_shots, self.unseen]))
        ]
        return ("shot", "clips", self.parent, self.name, "may fall by"), rows

    def text(self, with_refusals: bool = True) -> str:
        """The scores and the notes, and then the refusals and the doubts if they are wanted."""
        tables = (self.rows(), self.stage_rows())
        lines = [f"{markdown_table(header, rows)}\n" for header, rows in tables if rows]
        lines += [*self.notes, *(stage.verdict for stage in self.stages)]
        if with_refusals:
            lines += [f"Refused: {reason}" for reason in self.refusals]
            lines += [f"In doubt: {doubt}" for doubt in self.doubts]
        return "\n".join(lines)


def short_ids(clip_ids: Iterable[str]) -> str:
    """Clips as `dataset history` finds them. A report may be published, so it names no file."""
    return ", ".join(clip_id[:10] for clip_id in clip_ids)


def read_report(folder: Path) -> Report | None:
    path = folder / REPORT
    return Report.model_validate_json(path.read_bytes()) if path.is_file() else None
