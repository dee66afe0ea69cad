"""What the live model makes of the clips that wait for a label, and which to label first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cricshot.arrays import Floats, normalise, softmax
from cricshot.dataset.labels import MARKS, Annotation
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import VideoError
from cricshot.models.bundle import find_bundle
from cricshot.models.head import Batch, ShotHead, join
from cricshot.models.memory import Memory, load_memory
from cricshot.pipeline import BATTER_FROM, ModelOutput, load_pipeline
from cricshot.progress import Progress, track
from cricshot.shots import NO_SHOT
from cricshot.vision.stroke import CLEAR_STROKE

_RARE_WEIGHT = 0.5
_DIVERSIFIED = 500
"""So many of the best are spread apart. Nobody gets further before the model changes."""


@dataclass(frozen=True)
class Guess:
    """The model's pre-annotation of a clip, and the clip's place in the queue."""

    annotation: Annotation
    usefulness: float = 0
    probability: float | None = None
    """That of the annotation's shot. None where no stroke is seen."""


class PreAnnotator:
    """A model, with its memory, ready to pre-annotate clips."""

    def __init__(self, model: str) -> None:
        self._pipeline = load_pipeline(model)
        self._memory = load_memory(find_bundle(model))

    def guess(
        self, store: Store, clips: Sequence[StoredClip], progress: Progress
    ) -> dict[str, Guess]:
        """A guess for each clip's id. Usefulness is among these clips, and low with no stroke."""
        guesses = {clip.id: Guess(Annotation(shot=NO_SHOT)) for clip in clips}
        seen, fused, batches = list[tuple[str, Guess]](), [], []
        for clip in track(clips, "Reading the clips", progress):
            try:
                output = self._pipeline.predict_file(store.path(clip))
            except (VideoError, FileNotFoundError):
                continue
            if output and output.batting >= BATTER_FROM:
                seen.append((clip.id, self._guess(output)))
                fused.append(output.probabilities)
                batches.append(output.batch)
        if seen:
            head = self._pipeline.bundle.head
            worth = usefulness(np.stack(fused), join(batches), head, self._memory)
            for (clip_id, guess), useful in zip(seen, worth.tolist(), strict=True):
                guesses[clip_id] = replace(guess, usefulness=guess.usefulness * useful)
        return guesses

    def _guess(self, output: ModelOutput) -> Guess:
        proposal, fused = output.proposal, output.probabilities
        times = {name: round(getattr(proposal.stroke, name), 3) for name in MARKS}
        shot = self._pipeline.labels[fused.argmax()]
        # The model is most unsure of all where there is no stroke to name.
        is_stroke = output.batting * min(1, proposal.score / CLEAR_STROKE)
        return Guess(
            Annotation(shot=shot, hand=proposal.hand, **times), is_stroke, float(fused.max())
        )


def usefulness(fused: Floats, batch: Batch, head: ShotHead, known: Memory) -> Floats:
    """Score N strokes, with their probabilities, from 0 to 1. Label the highest first.

    Those are the uncertain, those near a rare shot, and those unlike the rest.
    """
    top = np.sort(fused)
    doubt, embeddings = 1 - (top[:, -1] - top[:, -2]), head.embeddings(batch)
    rarity = _near_rare(embeddings, head.embeddings(known.batch), known)
    return _diversified((1 - _RARE_WEIGHT) * doubt + _RARE_WEIGHT * rarity, embeddings)


def _near_rare(embeddings: Floats, theirs: Floats, known: Memory) -> Floats:
    """By similarity to each shot's mean, which also works for a shot too rare to teach."""
    labels = np.array([clip.label for clip in known.clips])
    shots, sizes = np.unique(labels, return_counts=True)
    similarity = embeddings @ normalise((labels == shots[:, None]) @ theirs).T
    rarity = 1 - np.log(sizes) / np.log(sizes.max() + 1)
    return np.asarray(softmax(similarity / 0.05) @ (rarity / rarity.max()))


def _diversified(worth: Floats, embeddings: Floats) -> Floats:
    """Take the best, mark down those like it, and go on: a replay need not be labelled twice."""
    best = np.argsort(-worth)[:_DIVERSIFIED]
    similarity = (embeddings[best] @ embeddings[best].T).clip(0, 1)
    nearest, left, gains = np.zeros(len(best)), worth[best], worth / 2
    for _ in best:
        marked_down = np.where(left >= 0, left * (1 - nearest), -1)
        taken = marked_down.argmax()
        gains[best[taken]], left[taken] = marked_down[taken], -1
        nearest = np.maximum(nearest, similarity[taken])
    return gains
