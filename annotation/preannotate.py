"""What the live model makes of the clips that wait for a label."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from annotation.ordering import usefulness
from cricshot.dataset.labels import Annotation
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import VideoError
from cricshot.models.bundle import find_bundle
from cricshot.models.memory import load_memory
from cricshot.models.shot_model import join
from cricshot.pipeline import BATTER_FROM, load_pipeline
from cricshot.progress import Progress
from cricshot.shots import NO_SHOT
from cricshot.training.observe import Observation, Observer
from cricshot.vision.spotter import CLEAR_STROKE


@dataclass(frozen=True)
class Guess:
    annotation: Annotation
    usefulness: float = 0
    probability: float | None = None
    """That of the annotation's shot. None where no stroke is seen."""


class PreAnnotator:
    def __init__(self, model: str) -> None:
        self._observer = Observer(load_pipeline(model))
        self._memory = load_memory(find_bundle(model))

    def guess(
        self, store: Store, clips: Sequence[StoredClip], progress: Progress
    ) -> dict[str, Guess]:
        """By clip id. Usefulness is among these clips, and low where no stroke is seen."""
        guesses = {clip.id: Guess(Annotation(shot=NO_SHOT)) for clip in clips}
        seen: dict[str, Observation] = {}
        for done, clip in enumerate(clips):
            progress("Reading the clips", done / len(clips))
            try:
                observation = self._observer.observe(store.path(clip))
            except (VideoError, FileNotFoundError):
                continue
            if observation and observation.batting >= BATTER_FROM:
                seen[clip.id] = observation
        if not seen:
            return guesses
        pipeline, batch = self._observer.pipeline, join([o.batch for o in seen.values()])
        shares = self._observer.shares(batch)
        with torch.no_grad():
            worth = usefulness(shares, batch, pipeline.bundle.shots, self._memory).tolist()
        for (clip_id, observation), share, useful in zip(seen.items(), shares, worth, strict=True):
            annotation = Annotation(
                shot=pipeline.labels[int(share.argmax())],
                hand="left" if observation.window.mirrored else "right",
                **{
                    name: round(time_s, 3) for name, time_s in vars(observation.spot.stroke).items()
                },
            )
            # The model is most unsure of all where there is no stroke to name.
            stroke = observation.batting * min(1, observation.spot.score / CLEAR_STROKE)
            guesses[clip_id] = Guess(annotation, useful * stroke, float(share.max()))
        return guesses
