"""Where the loop stands, for the page and for `status`. It asks Label Studio nothing."""

from collections import Counter
from dataclasses import dataclass

from annotation.consensus import Agreement, agreement
from annotation.jobs import Job, all_jobs, new_labels
from annotation.sync import Synced, last_sync
from cricshot.dataset.corpus import FEWEST_CLIPS
from cricshot.dataset.labels import Label, Verdict, verdict
from cricshot.dataset.store import Store, StoredClip
from cricshot.models.bundle import find_bundle, read_config
from cricshot.models.history import Event, events, live_model
from cricshot.models.memory import remembered_clips


@dataclass(frozen=True)
class Supply:
    """Of one shot."""

    shot: str
    remembered: int
    """Clips that the live model brought with it."""
    labelled: int
    known: bool

    @property
    def needed(self) -> int:
        return 0 if self.known else max(0, FEWEST_CLIPS - self.remembered - self.labelled)


@dataclass(frozen=True)
class Overview:
    live: str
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


def overview(store: Store) -> Overview:
    clips, histories, live = store.clips(), store.histories(), live_model()
    verdicts = {clip: verdict(histories[clip.id]) for clip in clips}
    folder = find_bundle(live)
    labelled = {clip.id: v.reading.shot for clip, v in verdicts.items() if v.reading.shot}
    remembered = Counter(
        clip.label
        for clip in remembered_clips(folder)
        if clip.store != store.id and clip.id not in labelled
    )
    known, counts = read_config(folder).labels, Counter(labelled.values())
    shots = dict.fromkeys([*(shot.name for shot in store.vocabulary().shots), *known])
    return Overview(
        live,
        [Supply(shot, remembered[shot], counts[shot], shot in known) for shot in shots],
        verdicts,
        histories,
        agreement(histories.values()),
        last_sync(),
        new_labels(store),
        all_jobs(),
        events(),
    )
