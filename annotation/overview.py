"""Where the loop stands, for the page and for `status`. It asks Label Studio nothing."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from annotation.consensus import Agreement, agreement
from annotation.jobs import Job, all_jobs, new_labels
from annotation.sync import Synced, Waiting, last_sync
from cricshot.dataset.corpus import FEWEST_CLIPS
from cricshot.dataset.labels import Kind, Label, Verdict, standing, verdict
from cricshot.dataset.store import Store, StoredClip
from cricshot.models.bundle import find_bundle, read_config
from cricshot.models.history import Event, events, live_model, previous_model
from cricshot.models.memory import remembered_clips
from cricshot.reports.candidate import Report
from cricshot.shots import CANT_TELL, NO_SHOT


@dataclass(frozen=True)
class Supply:
    """How many clips there are of one shot."""

    shot: str
    remembered: int
    """Clips that the live model brought with it."""
    labelled: int
    known: bool

    @property
    def needed(self) -> int:
        return 0 if self.known else max(0, FEWEST_CLIPS - self.remembered - self.labelled)


@dataclass(frozen=True)
class Step:
    """One thing that happened to a model: it went live, or its job ended otherwise."""

    at: datetime
    model: str
    action: str
    report: Report | None
    was_live: bool


@dataclass(frozen=True)
class Overview:
    """The store, the queue, the jobs and the models at one moment."""

    live: str
    previous: str | None
    answers: list[str]
    """All that a clip can be settled as."""
    supplies: list[Supply]
    verdicts: dict[StoredClip, Verdict]
    histories: dict[str, list[Label]]
    agreement: Agreement
    synced: Synced | None
    new_labels: int
    jobs: list[Job]
    events: list[Event]

    @property
    def job(self) -> Job | None:
        """The latest."""
        return self.jobs[-1] if self.jobs else None

    @property
    def states(self) -> Counter[str]:
        return Counter(verdict.state for verdict in self.verdicts.values())

    @property
    def disputes(self) -> list[StoredClip]:
        return [clip for clip, verdict in self.verdicts.items() if verdict.state == "disputed"]

    @cached_property
    def clips(self) -> dict[str, StoredClip]:
        return {clip.id: clip for clip in self.verdicts}

    @property
    def labelled(self) -> list[StoredClip]:
        """The clips on which a person has voted, the most recent first."""
        voted = {
            clip: max(v.at for v in found.votes)
            for clip, found in self.verdicts.items()
            if found.votes
        }
        return sorted(voted, key=voted.__getitem__, reverse=True)

    @cached_property
    def queue(self) -> list[tuple[Waiting, StoredClip]]:
        waiting = self.synced.queue if self.synced else []
        return [(task, self.clips[task.clip]) for task in waiting if task.clip in self.clips]

    def said(self, clip: StoredClip, kind: Kind) -> str | None:
        """The shot that the model, or a visitor, last gave a clip."""
        labels = standing(self.histories[clip.id])
        return next((x.reading.shot for x in reversed(labels) if x.kind == kind), None)

    @cached_property
    def timeline(self) -> list[Step]:
        """The latest first."""
        reports = {job.model: job.report() for job in self.jobs}
        steps = [
            Step(
                e.at,
                e.model,
                e.action,
                None if e.action == "rolled back" else reports.get(e.model),
                True,
            )
            for e in self.events
        ]
        steps += [
            Step(job.ended, job.model, job.state, reports[job.model], False)
            for job in self.jobs
            if job.ended and job.state != "promoted"
        ]
        return sorted(steps, key=lambda step: step.at, reverse=True)


def overview(store: Store) -> Overview:
    clips, histories, live = store.clips(), store.histories(), live_model()
    verdicts = {clip: verdict(histories[clip.id]) for clip in clips}
    folder, vocabulary = find_bundle(live), store.vocabulary()
    labelled = {clip.id: v.reading.shot for clip, v in verdicts.items() if v.reading.shot}
    remembered = Counter(
        clip.label
        for clip in remembered_clips(folder)
        if clip.store != store.id and clip.id not in labelled
    )
    # Until its next job, the live model knows a renamed shot by its old name.
    known = [vocabulary.find(label) or label for label in read_config(folder).labels]
    offered, counts = [shot.name for shot in vocabulary.shots], Counter(labelled.values())
    shots = dict.fromkeys([*offered, *known])
    return Overview(
        live,
        previous_model(),
        [*offered, NO_SHOT, CANT_TELL],
        [Supply(shot, remembered[shot], counts[shot], shot in known) for shot in shots],
        verdicts,
        histories,
        agreement(histories.values()),
        last_sync(),
        new_labels(store),
        all_jobs(),
        events(),
    )
