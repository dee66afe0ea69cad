"""Syncs the store with its Label Studio project, in both directions.

Nothing is kept of how far a sync got. Each one compares the two sides afresh and mends the
difference, so it can be killed anywhere, and a project that has gone is simply filled again.
"""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, Field

from annotation.label_studio import Project, ServerTask, UploadRefusedError, open_project
from annotation.preannotate import Guess, PreAnnotator
from cricshot.dataset.folds import UNGROUPED
from cricshot.dataset.label_studio import FPS, GUESS, MATCH, NAME, to_results
from cricshot.dataset.labels import Label, latest_labels, now
from cricshot.dataset.store import TEAM_SERVER, Store, StoredClip, delete_uploads
from cricshot.errors import CricShotError, DataError, VideoError
from cricshot.files import read_retrying, write_atomic
from cricshot.models.history import live_model
from cricshot.progress import Progress, silent, track
from cricshot.shots import title
from cricshot.video.writer import write_playable
from cricshot.wording import counted, percent
from cricshot.workspace import workspace_folder

ROUND = 50
"""So many clips are pushed at a time, so that annotators can start while the rest are read."""
_SAME_SCORE = 0.02


class QueuedTask(BaseModel):
    """A task in the annotators' queue."""

    task: int
    clip: str
    score: float


class SyncResult(BaseModel):
    """What one round of a sync did, and the queue that it left."""

    at: AwareDatetime = Field(default_factory=now)
    project: str | None = None
    pulled: int = 0
    pushed: int = 0
    rescored: int = 0
    left: int = 0
    """How many clips wait for a later round."""
    queue: list[QueuedTask] = []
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


def last_sync() -> SyncResult | None:
    """Read the latest result, for the page and for `status`. A sync never depends on it."""
    path = folder() / "last-sync.json"
    return SyncResult.model_validate_json(read_retrying(path)) if path.is_file() else None


def sync(store: Store, progress: Progress = silent, annotators: int | None = None) -> SyncResult:
    """Pull the labels and push one round of clips. Call it again while anything is `left`.

    `annotators` changes how many people label each clip, once the labels so far have been pulled.
    """
    folder().mkdir(parents=True, exist_ok=True)
    with FileLock(folder() / "sync.lock"):
        try:
            with open_project(store) as project:
                synced = _Round(store, project, progress).run(annotators)
        except CricShotError as error:
            _save((last_sync() or SyncResult()).model_copy(update={"error": str(error)}))
            raise
        _save(synced)
        return synced


def _save(synced: SyncResult) -> None:
    write_atomic(folder() / "last-sync.json", synced.model_dump_json())


@lru_cache(maxsize=1)
def _pre_annotator(model: str, place: Path) -> PreAnnotator:
    """Load the model once for each workspace, and only when there is something to score."""
    return PreAnnotator(model)


class _Round:
    """One round of a sync."""

    def __init__(self, store: Store, project: Project, progress: Progress) -> None:
        self._store, self._project, self._progress = store, project, progress
        self._model = live_model()
        self._synced = SyncResult(project=project.address)

    def run(self, annotators: int | None) -> SyncResult:
        store, project, synced = self._store, self._project, self._synced
        self._add_new_shots()
        if not project.server.is_local:
            store.set_setting(TEAM_SERVER, project.server.url)
        tasks = self._delete_needless(project.tasks())
        synced.problems += self._pull(tasks, project.quorum)
        if annotators:
            project.set_quorum(annotators)
            tasks = project.tasks()
            self._pull(tasks, annotators)
        project.update_screen()

        self._vocabulary = store.vocabulary()
        self._consensuses = consensuses = store.consensuses()
        clips = {clip.id: clip for clip in consensuses}
        for i, task in enumerate(tasks):
            if clip := clips.get(task.clip or ""):
                overlap = self._overlap(clip, task.answers)
                tasks[i] = project.update_task(task, _task_data(clip), overlap)
        there = {task.clip for task in tasks}
        needed = (clip for clip, consensus in consensuses.items() if consensus.needs_labels)
        wanted = [clip for clip in needed if clip.id not in there and self._has_file(clip)]
        # Each round is then a fair sample, and a clip that is always refused blocks no other.
        random.shuffle(wanted)
        wanted.sort(key=lambda clip: consensuses[clip].state == "unlabelled")
        waiting = {clips[t.clip]: t for t in tasks if t.clip in clips and not t.is_labeled}
        if wanted or any(self._is_stale(task) for task in waiting.values()):
            self._score(wanted[:ROUND], waiting)
            synced.left = len(wanted) - synced.pushed if synced.pushed else 0
            tasks = project.tasks()
        ours = [task for task in tasks if task.clip in clips]
        if any(not self._is_stale(task) for task in ours):
            project.show_predictions_of(self._model)
        queue = sorted((task for task in ours if not task.is_labeled), key=lambda task: task.score)
        synced.queue = [QueuedTask(task=t.id, clip=t.clip or "", score=t.score) for t in queue]
        return synced

    def _add_new_shots(self) -> None:
        """Add to the store any shot that was added in Label Studio's own editor."""
        for text in self._project.shots():
            try:
                if self._store.vocabulary().is_new(text):
                    self._store.add_shot(text, "")
            except DataError as error:
                self._synced.problems.append(f"The choice {text!r} cannot be a shot. {error}")

    def _pull(self, tasks: Sequence[ServerTask], quorum: int) -> list[str]:
        """Store the labels that are new, edited or withdrawn, and return the problems.

        Deleting an annotation withdraws it. Deleting its task or its project does not. The `quorum`
        is the project's, as a task's own overlap only follows from what its clip still needs.
        """
        vocabulary, histories = self._store.vocabulary(), self._store.histories()
        stored, problems = self._store.clip_ids(), []
        for task in tasks:
            if task.clip is None or task.clip not in stored:
                continue
            try:
                given = task.model_copy(update={"overlap": quorum}).labels()
                labels = list(map(vocabulary.normalise_label, given))
            except DataError as error:
                problems.append(f"Task {task.id} was not read: {error}.")
                continue
            latest = latest_labels(histories[task.clip])
            before = {x.voter: x for x in latest if x.voter.startswith(task.voter_prefix)}
            if changes := _changes(before.values(), labels):
                self._synced.pulled += sum(
                    label.voter not in before or not label.same_answer_as(before[label.voter])
                    for label in self._store.add_labels(task.clip, changes)
                )
        return problems

    def _overlap(self, clip: StoredClip, answers: int) -> int:
        """How many answers a task takes: no more once its clip is settled, and one more if not."""
        if not (consensus := self._consensuses[clip]).needs_labels:
            return answers
        # Where one person labels each clip, Label Studio serves the tasks that take more first.
        return max(self._project.quorum, answers + 1, 2 * (consensus.state == "disputed"))

    def _delete_needless(self, tasks: Sequence[ServerTask]) -> list[ServerTask]:
        """Deletes the task of a removed clip, and a clip's second if nobody has touched it."""
        kept: list[ServerTask] = []
        by_clip: dict[str | None, list[ServerTask]] = defaultdict(list)
        with self._store.syncing_removals() as removed:
            for task in sorted(tasks, key=lambda task: (task.is_untouched, task.id)):
                if task.clip in removed or (task.clip and task.is_untouched and by_clip[task.clip]):
                    self._project.delete_task(task)
                else:
                    by_clip[task.clip].append(task)
                    kept.append(task)
            self._project.delete_unused_uploads(kept)
            delete_uploads(removed)
        if foreign := len(by_clip[None]):
            self._synced.problems.append(
                f"{foreign} tasks were not made by CricShot, and are not synced. Import them "
                "from the project's JSON export."
            )
        return kept

    def _has_file(self, clip: StoredClip) -> bool:
        if not (found := self._store.path(clip).is_file()):
            self._synced.problems.append(f"The file of {clip} is missing from the store.")
        return found

    def _is_stale(self, task: ServerTask) -> bool:
        """Whether its guess is missing, another model's, or of a shot since renamed or removed."""
        version = task.predictions[-1].model_version if task.predictions else None
        shot = str(task.data.get(GUESS)).partition(",")[0]
        return version != self._model or GUESS not in task.data or shot != self._shot_title(shot)

    def _shot_title(self, shot: str) -> str:
        """A model's shot as the labelling screen has it now; empty if it is not offered."""
        return title(self._vocabulary.find(shot) or "") if self._vocabulary.has(shot) else ""

    def _score(self, new: Sequence[StoredClip], waiting: dict[StoredClip, ServerTask]) -> None:
        """Push the new clips, the most useful first, and bring the open tasks up to date."""
        clips = [*waiting, *new]
        guesses = _pre_annotator(self._model, folder()).guess(self._store, clips, self._progress)
        # Label Studio serves the lowest score first. What people have begun goes before all.
        scores = {clip: round(1 - guesses[clip.id].usefulness, 3) for clip in clips}
        scores |= {clip: 0 for clip in clips if self._consensuses[clip].state != "unlabelled"}
        for clip in track(sorted(new, key=scores.__getitem__), "Pushing", self._progress):
            self._push(clip, guesses[clip.id], scores[clip])
        for clip, task in waiting.items():
            if self._is_stale(task) or abs(task.score - scores[clip]) > _SAME_SCORE:
                self._pre_annotate(task, clip, guesses[clip.id], scores[clip])
                self._synced.rescored += 1

    def _push(self, clip: StoredClip, guess: Guess, score: float) -> None:
        video = folder() / "upload.mp4"
        try:
            fps = write_playable(self._store.path(clip), video)
            data = _task_data(clip) | {GUESS: self._guess_text(guess), FPS: fps}
            task = self._project.add_task(clip.id, video, data, self._overlap(clip, 0))
            self._pre_annotate(task, clip, guess, score)
            self._synced.pushed += 1
        except (VideoError, UploadRefusedError) as error:
            self._synced.problems.append(f"{clip} was not pushed. {error}")
        finally:
            video.unlink(missing_ok=True)

    def _pre_annotate(self, task: ServerTask, clip: StoredClip, guess: Guess, score: float) -> None:
        """The guess goes into the clip's history too, as a model's label, which never counts."""
        guessed = guess.annotation
        label = Label(voter="model", annotator=self._model, kind="model", annotation=guessed)
        self._store.add_labels(clip.id, [label])
        vocabulary = self._vocabulary
        offered = {vocabulary.find(t): t for t in self._project.shots() if vocabulary.has(t)}
        shot = offered.get(vocabulary.find(guessed.shot or ""))
        results = to_results(guessed.replace(shot=shot), task.fps or 1)
        self._project.update_task(task, {GUESS: self._guess_text(guess)})
        self._project.set_prediction(task, result=results, score=score, model_version=self._model)

    def _guess_text(self, guess: Guess) -> str:
        name = self._shot_title(guess.annotation.shot or "")
        return f"{name}, {percent(guess.probability)}" if name and guess.probability else name


def _task_data(clip: StoredClip) -> dict[str, Any]:
    return {NAME: clip.name, MATCH: match_of(clip)}


def match_of(clip: StoredClip) -> str:
    """Return the name of a clip's match or session, or nothing if it is ungrouped."""
    return "" if clip.group.startswith(UNGROUPED) else clip.group


def _changes(before: Collection[Label], labels: Sequence[Label]) -> list[Label]:
    """Return the entries that bring a task's stored labels into step with the server's."""
    entries = {label.voter: label for label in (*map(Label.withdrawn, before), *labels)}
    for earlier in before:
        entry = entries.pop(earlier.voter)
        # What the server says now is the latest word, whatever its clock or its timestamps say.
        if not entry.repeats(earlier):
            entries[earlier.voter] = entry.replace(at=max(entry.at, earlier.at))
    return list(entries.values())
