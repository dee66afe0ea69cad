"""The state of the annotation loop, for the page and for `status`. It asks Label Studio nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import combinations, permutations
from statistics import fmean, median

from annotation.jobs import all_jobs, new_labels
from annotation.sync import last_sync
from cricshot.dataset.labels import Kind, Label, active_labels, find_consensus, latest_labels
from cricshot.dataset.store import Store, StoredClip
from cricshot.models.bundle import find_bundle, read_config
from cricshot.models.config import FEWEST_CLIPS
from cricshot.models.history import events, live_model, previous_model
from cricshot.models.memory import remembered_clips
from cricshot.reports.candidate import Report
from cricshot.shots import CANT_TELL, NO_SHOT
from cricshot.wording import counted


@dataclass(frozen=True)
class AnnotatorStats:
    """One annotator's counts, and how often they agree with others and with the model."""

    name: str
    labels: int
    skips: int
    with_others: float | None
    """The share of other people's labels, on the same clips, that match."""
    with_model: float | None
    """The share that match the pre-annotation. Near 1 may mean that it is waved through."""


@dataclass(frozen=True)
class Agreement:
    """Inter-annotator agreement over the whole store."""

    shared_clips: int
    """How many clips two or more people have named a shot on."""
    pairwise: float | None
    alpha: float | None
    """Krippendorff's alpha: 1 is perfect agreement, and 0 is chance."""
    contact_gap_s: float | None
    """The median gap between two people's contact marks on one clip."""
    confusions: list[tuple[str, str, int]]
    annotators: list[AnnotatorStats]

    def summary(self) -> str:
        if self.pairwise is None:
            return "No clip has been labelled by two people yet."
        alpha = "" if self.alpha is None else f" Krippendorff's alpha is {self.alpha:.2f}."
        gap_s = self.contact_gap_s
        gap = "" if gap_s is None else f" Contact marks differ by a median of {gap_s:.2f} s."
        clips = counted(self.shared_clips, "shared clip")
        return f"{self.pairwise:.0%} of pairs agree, on {clips}.{alpha}{gap}"


def agreement(histories: Iterable[Sequence[Label]]) -> Agreement:
    """Measure agreement on people's own labels, without rulings. "Can't tell" abstains."""
    histories = list(histories)
    shared = [votes for history in histories if len(votes := _votes(history)) > 1]
    pairs = [(a.annotation, b.annotation) for votes in shared for a, b in combinations(votes, 2)]
    gaps = [
        abs(a.contact_s - b.contact_s)
        for a, b in pairs
        if a.contact_s is not None and b.contact_s is not None
    ]
    shots = (sorted((str(a.shot), str(b.shot))) for a, b in pairs)
    confused = Counter((first, second) for first, second in shots if first != second)
    return Agreement(
        len(shared),
        _share([a.shot == b.shot for a, b in pairs]),
        krippendorff_alpha([[str(vote.shot) for vote in votes] for votes in shared]),
        median(gaps) if gaps else None,
        [(first, second, count) for (first, second), count in confused.most_common()],
        _annotators(histories),
    )


def krippendorff_alpha(units: Sequence[Sequence[str]]) -> float | None:
    """Compute the nominal alpha. Each unit holds two or more people's names for one clip."""
    totals = Counter(name for unit in units for name in unit)
    count = totals.total()
    expected = count**2 - sum(total**2 for total in totals.values())
    observed = sum(sum(a != b for a, b in permutations(u, 2)) / (len(u) - 1) for u in units)
    return 1 - (count - 1) * observed / expected if expected else None


def _votes(history: Sequence[Label]) -> list[Label]:
    return [x for x in active_labels(history) if x.kind == "person" and x.shot != CANT_TELL]


def _annotators(histories: Sequence[Sequence[Label]]) -> list[AnnotatorStats]:
    actions: dict[str, Counter[str]] = defaultdict(Counter)
    others: dict[str, list[bool]] = defaultdict(list)
    model: dict[str, list[bool]] = defaultdict(list)
    for history in histories:
        for label in latest_labels(history):
            if label.kind == "person":
                actions[label.annotator][label.action] += 1
        votes = _votes(history)
        for vote, other in permutations(votes, 2):
            others[vote.annotator].append(vote.shot == other.shot)
        for vote in votes:
            earlier = history[: history.index(vote)]
            for guess in [label for label in earlier if label.kind == "model"][-1:]:
                model[vote.annotator].append(vote.shot == guess.shot)
    return [
        AnnotatorStats(who, done["given"], done["skipped"], _share(others[who]), _share(model[who]))
        for who, done in sorted(actions.items())
    ]


def _share(flags: Sequence[bool]) -> float | None:
    return fmean(flags) if flags else None


@dataclass(frozen=True)
class ShotCoverage:
    """How many clips there are of one shot, and whether the live model knows it."""

    shot: str
    remembered: int
    """How many of its clips are in the live model's memory, and not in this store."""
    labelled: int
    known: bool
    """Not while it has so few real clips that the model is never sure of it."""

    @property
    def needed(self) -> int:
        """How many more clips it takes before the shot can be taught, or given as sure."""
        return 0 if self.known else max(0, FEWEST_CLIPS - self.remembered - self.labelled)


@dataclass(frozen=True)
class TimelineEntry:
    """One thing that happened to a model: it went live, or its job ended otherwise."""

    at: datetime
    model: str
    action: str
    report: Report | None
    was_live: bool


class Overview:
    """The store, the queue, the jobs and the models, as they are when it is made."""

    def __init__(self, store: Store) -> None:
        self.live, self.previous = live_model(), previous_model()
        self.clips = {clip.id: clip for clip in store.clips()}
        self.histories = store.histories()
        self.consensuses = {c: find_consensus(self.histories[c.id]) for c in self.clips.values()}
        self.states = Counter(consensus.state for consensus in self.consensuses.values())
        self.disputes = [clip for clip, c in self.consensuses.items() if c.state == "disputed"]
        self.answers = [*(shot.name for shot in store.vocabulary().shots), NO_SHOT, CANT_TELL]
        """All that a clip can be settled as."""
        self.coverage = self._coverage(store)
        self.agreement = agreement(self.histories.values())
        self.synced = last_sync()
        waiting = self.synced.queue if self.synced else []
        self.queue = [(task, self.clips[task.clip]) for task in waiting if task.clip in self.clips]
        self.new_labels, self.jobs = new_labels(store), all_jobs()
        self.job = self.jobs[-1] if self.jobs else None
        """The latest job."""

    def _coverage(self, store: Store) -> list[ShotCoverage]:
        folder, vocabulary = find_bundle(self.live), store.vocabulary()
        labelled = {clip.id: v.shot for clip, v in self.consensuses.items() if v.shot}
        remembered = Counter(
            clip.label
            for clip in remembered_clips(folder)
            if clip.store != store.id and clip.id not in labelled
        )
        # Until its next job, the live model knows a renamed shot by its old name.
        config = read_config(folder)
        known = [vocabulary.find(s) or s for s in config.labels if config.is_proven(s)]
        shots = dict.fromkeys([*(shot.name for shot in vocabulary.shots), *known])
        counts = Counter(labelled.values())
        return [ShotCoverage(shot, remembered[shot], counts[shot], shot in known) for shot in shots]

    @property
    def labelled(self) -> list[StoredClip]:
        """The clips on which a person has voted, the most recent first."""
        times = {clip: [vote.at for vote in c.votes] for clip, c in self.consensuses.items()}
        return sorted(filter(times.get, times), key=lambda clip: max(times[clip]), reverse=True)

    def said(self, clip: StoredClip, kind: Kind) -> str | None:
        """The shot that the model, or a visitor, last gave a clip."""
        labels = latest_labels(self.histories[clip.id])
        return next((x.shot for x in reversed(labels) if x.kind == kind), None)

    @cached_property
    def timeline(self) -> list[TimelineEntry]:
        """What has happened to the models, the latest first."""
        reports = {job.model: job.report() for job in self.jobs}
        steps = []
        for event in events():
            report = None if event.action == "rolled back" else reports.get(event.model)
            steps.append(TimelineEntry(event.at, event.model, event.action, report, True))
        steps += [
            TimelineEntry(job.ended, job.model, job.state, reports[job.model], False)
            for job in self.jobs
            if job.ended and job.state != "promoted"
        ]
        return sorted(steps, key=lambda step: step.at, reverse=True)
