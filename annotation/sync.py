"""Both ways between the store and Label Studio.

Nothing is kept of how far a sync got. Each one compares the two sides afresh and mends the
difference, so it can be killed anywhere, and a project that has gone is simply filled again.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, Field

from annotation.pull import adopt_shots, pull
from annotation.studio import (
    GUESS,
    MATCH,
    NAME,
    LiveTask,
    Project,
    UploadRefusedError,
    open_project,
)
from cricshot.dataset.labels import Label, Verdict, now
from cricshot.dataset.placing import ALONE
from cricshot.dataset.store import TEAM_SERVER, Store, StoredClip
from cricshot.dataset.studio_format import FPS, delete_uploads, to_results
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.errors import CricShotError, VideoError
from cricshot.files import read_whole, write_whole
from cricshot.models.history import live_model
from cricshot.progress import Progress, silent
from cricshot.shots import title
from cricshot.video.writer import write_playable
from cricshot.wording import counted, percent
from cricshot.workspace import workspace_folder

if TYPE_CHECKING:
    from annotation.preannotate import Guess, PreAnnotator

ROUND = 50
"""So many clips are pushed at a time, so that annotators can start while the rest are read."""
_SAME_SCORE = 0.02


class Waiting(BaseModel):
    """A task in the annotators' queue."""

    task: int
    clip: str
    score: float


class Synced(BaseModel):
    at: AwareDatetime = Field(default_factory=now)
    project: str | None = None
    pulled: int = 0
    pushed: int = 0
    rescored: int = 0
    left: int = 0
    """Clips for a later round."""
    queue: list[Waiting] = []
    problems: list[str] = []
    error: str | None = None

    def summary(self) -> str:
        later = f", {self.left} still to push" if self.left else ""
        return (
            f"Pulled {counted(self.pulled, 'label')}, pushed {counted(self.pushed, 'clip')}, "
            f"scored {self.rescored} again. {len(self.queue)} in the queue{later}."
        )


def folder() -> Path:
    return workspace_folder("annotation")


def last_sync() -> Synced | None:
    """For the page and for `status`. A sync itself never reads it."""
    path = folder() / "last-sync.json"
    return Synced.model_validate_json(read_whole(path)) if path.is_file() else None


def sync(store: Store, progress: Progress = silent, annotators: int | None = None) -> Synced:
    """One round. Call it again while anything is `left`.

    `annotators` changes how many people label each clip, once the labels so far have been pulled.
    """
    folder().mkdir(parents=True, exist_ok=True)
    with FileLock(folder() / "sync.lock"):
        try:
            with open_project(store) as project:
                synced = _Round(store, project, progress).run(annotators)
        except CricShotError as error:
            _keep((last_sync() or Synced()).model_copy(update={"error": str(error)}))
            raise
        _keep(synced)
        return synced


def _keep(synced: Synced) -> None:
    write_whole(folder() / "last-sync.json", synced.model_dump_json())


@lru_cache(maxsize=1)
def _pre_annotator(model: str, place: Path) -> "PreAnnotator":
    """Loaded only once there is something to score."""
    from annotation.preannotate import PreAnnotator

    return PreAnnotator(model)


class _Round:
    def __init__(self, store: Store, project: Project, progress: Progress) -> None:
        self._store, self._project, self._progress = store, project, progress
        self._model = live_model()
        self._synced = Synced(project=project.address)

    def run(self, annotators: int | None) -> Synced:
        store, project, synced = self._store, self._project, self._synced
        synced.problems += adopt_shots(store, project.shots())
        if not project.server.is_local:
            store.set_setting(TEAM_SERVER, project.server.url)
        tasks = self._tidied(project.tasks())
        synced.pulled, problems = pull(store, tasks, project.quorum)
        synced.problems += problems
        if annotators:
            project.ask_for(annotators)
            tasks = project.tasks()
            synced.pulled += pull(store, tasks, annotators)[0]
        project.update_screen()

        verdicts = store.verdicts()
        clips = {clip.id: clip for clip in verdicts}
        tasks = [
            project.update_task(task, _described(clip), self._overlap(verdicts[clip], task.answers))
            if (clip := clips.get(task.clip or ""))
            else task
            for task in tasks
        ]
        there = {task.clip for task in tasks}
        wanted = [clip for clip, v in verdicts.items() if v.wants_labels and clip.id not in there]
        wanted = [clip for clip in wanted if self._has_file(clip)]
        # Each round is then a fair sample, and a clip that is always refused blocks no other.
        random.shuffle(wanted)
        wanted.sort(key=lambda clip: verdicts[clip].state == "unlabelled")
        waiting = {clips[t.clip]: t for t in tasks if t.clip in clips and not t.is_labeled}
        if wanted or any(self._is_stale(task) for task in waiting.values()):
            self._score(wanted[:ROUND], waiting, verdicts)
            synced.left = len(wanted) - synced.pushed if synced.pushed else 0
            tasks = project.tasks()
        ours = [task for task in tasks if task.clip in clips]
        if any(not self._is_stale(task) for task in ours):
            project.show_predictions_of(self._model)
        queue = [
            Waiting(task=t.id, clip=t.clip or "", score=_score(t)) for t in ours if not t.is_labeled
        ]
        synced.queue = sorted(queue, key=lambda entry: entry.score)
        return synced

    def _overlap(self, verdict: Verdict, answers: int) -> int:
        """How many answers a task takes: no more once its clip is settled, and one more if not."""
        if not verdict.wants_labels:
            return answers
        # Where one person labels each clip, Label Studio serves the tasks that take more first.
        return max(self._project.quorum, answers + 1, 2 * (verdict.state == "disputed"))

    def _tidied(self, tasks: Sequence[LiveTask]) -> list[LiveTask]:
        """Deletes the task of a removed clip, and a clip's second if nobody has touched it."""
        kept: list[LiveTask] = []
        by_clip: dict[str | None, list[LiveTask]] = defaultdict(list)
        with self._store.syncing_removals() as removed:
            for task in sorted(tasks, key=lambda task: (task.is_untouched, task.id)):
                if task.clip in removed or (task.clip and task.is_untouched and by_clip[task.clip]):
                    self._project.delete_task(task)
                else:
                    by_clip[task.clip].append(task)
                    kept.append(task)
            self._project.delete_unused_uploads(kept)
            delete_uploads(removed)
        if strangers := len(by_clip[None]):
            self._synced.problems.append(
                f"{strangers} tasks were not made by CricShot, and are not synced. Import them "
                "from the project's JSON export."
            )
        return kept

    def _has_file(self, clip: StoredClip) -> bool:
        if not (found := self._store.path(clip).is_file()):
            self._synced.problems.append(f"The file of {clip} is missing from the store.")
        return found

    def _is_stale(self, task: LiveTask) -> bool:
        """Whether its guess is missing, another model's, or of a shot since renamed or removed."""
        version = task.predictions[-1].model_version if task.predictions else None
        shot = str(task.data.get(GUESS)).partition(",")[0]
        return version != self._model or GUESS not in task.data or shot != self._shown(shot)

    def _shown(self, shot: str) -> str:
        """A model's shot as the labelling screen has it now; empty if it is not offered."""
        vocabulary = self._vocabulary
        return title(vocabulary.find(shot) or "") if vocabulary.has(shot) else ""

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        """The store's shots, first asked for once the labels have been pulled."""
        return self._store.vocabulary()

    def _score(
        self,
        new: Sequence[StoredClip],
        waiting: dict[StoredClip, LiveTask],
        verdicts: dict[StoredClip, Verdict],
    ) -> None:
        """Push the new clips, the most useful first, and bring the open tasks up to date."""
        clips = [*waiting, *new]
        guesses = _pre_annotator(self._model, folder()).guess(self._store, clips, self._progress)
        # Label Studio serves the lowest score first. What people have begun goes before all.
        scores = {
            clip: round(1 - guesses[clip.id].usefulness, 3)
            if verdicts[clip].state == "unlabelled"
            else 0
            for clip in clips
        }
        for done, clip in enumerate(sorted(new, key=scores.__getitem__)):
            self._progress("Pushing", done / len(new))
            self._push(clip, verdicts[clip], guesses[clip.id], scores[clip])
        for clip, task in waiting.items():
            if self._is_stale(task) or abs(_score(task) - scores[clip]) > _SAME_SCORE:
                self._pre_annotate(task, clip, guesses[clip.id], scores[clip])
                self._synced.rescored += 1

    def _push(self, clip: StoredClip, verdict: Verdict, guess: "Guess", score: float) -> None:
        video = folder() / "upload.mp4"
        try:
            fps = write_playable(self._store.path(clip), video)
            data = _described(clip) | {GUESS: self._worded(guess), FPS: fps}
            task = self._project.add_task(clip.id, video, data, self._overlap(verdict, 0))
            self._pre_annotate(task, clip, guess, score)
            self._synced.pushed += 1
        except (VideoError, UploadRefusedError) as error:
            self._synced.problems.append(f"{clip} was not pushed. {error}")
        finally:
            video.unlink(missing_ok=True)

    def _pre_annotate(self, task: LiveTask, clip: StoredClip, guess: "Guess", score: float) -> None:
        """The guess goes into the clip's history too, as a model's label, which never counts."""
        label = Label(voice="model", annotator=self._model, kind="model", reading=guess.reading)
        self._store.add_labels(clip.id, [label])
        vocabulary = self._vocabulary
        offered = {vocabulary.find(t): t for t in self._project.shots() if vocabulary.has(t)}
        shot = offered.get(vocabulary.find(guess.reading.shot or ""))
        results = to_results(guess.reading.model_copy(update={"shot": shot}), task.fps or 1)
        self._project.update_task(task, {GUESS: self._worded(guess)})
        self._project.set_prediction(
            task, {"result": results, "score": score, "model_version": self._model}
        )

    def _worded(self, guess: "Guess") -> str:
        name = self._shown(guess.reading.shot or "")
        return f"{name}, {percent(guess.probability)}" if name and guess.probability else name


def _described(clip: StoredClip) -> dict[str, Any]:
    return {NAME: clip.name, MATCH: match_of(clip)}


def match_of(clip: StoredClip) -> str:
    """The name of its match or session; empty if nobody has given one."""
    return "" if clip.group.startswith(ALONE) else clip.group


def _score(task: LiveTask) -> float:
    return task.predictions[-1].score or 0 if task.predictions else 1
