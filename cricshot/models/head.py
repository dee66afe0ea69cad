"""The trained part of our model: a head for each stream, their fusion, and the gate."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from cricshot.arrays import Arrays, Floats, Ints, normalise, prefixed, sigmoid, softmax, under
from cricshot.features.appearance import COMPONENTS, Appearance
from cricshot.features.extractor import Frames, StrokeFeatures
from cricshot.features.stream import find_stream
from cricshot.models.config import Calibration, Config

Batch: TypeAlias = dict[str, Frames]
"""B strokes as the heads take them. By stream: (B, slots, size) features, and a mask."""
Logits: TypeAlias = dict[str, Floats]
"""By stream, (B, classes). They are zero for a stroke in which the stream found nothing."""

_NEIGHBOUR_SLOTS = 1.5
"""How far, in frames, a weight is pulled towards those before and after it."""


def attend(
    head: Any, standard: Any, present: Any, softmax: Callable[[Any, int], Any] = softmax
) -> tuple[Any, Any]:
    """A stream head's forward pass, on numpy's arrays or, with its `softmax`, on torch's.

    From (B, slots, size) standardised features and a (B, slots) mask, it gives each frame's
    (B, slots, classes) votes and its (B, slots) share of the attention.
    """
    slots, size, classes = head.votes.shape
    weights = (head.blend @ head.votes.reshape(slots, -1)).reshape(slots, size, classes)
    # With the batch last, a CPU multiplies several times faster, backwards too.
    votes = (weights.mT @ standard.swapaxes(0, 1).mT).mT.swapaxes(0, 1) / size**0.5
    interest = standard @ head.interest / size**0.5 + head.timing
    return votes, softmax(interest - 1e4 * ~present, 1) * present


def blend_matrix(slots: int) -> Floats:
    """Smooths a head's weights over neighbouring frames, (slots, slots)."""
    gaps = np.arange(slots) - np.arange(slots)[:, None]
    return normalise(np.exp(-((gaps / _NEIGHBOUR_SLOTS) ** 2))).astype(np.float32)


@dataclass(frozen=True)
class StreamHead:
    """Each frame casts a linear vote, by its place in the stroke, and attention weighs them."""

    mean: Floats
    """(slots, size)."""
    scale: Floats
    """(size,)."""
    votes: Floats
    """(slots, size, classes)."""
    bias: Floats
    """(classes,)."""
    interest: Floats
    """(size,): what in a frame draws attention."""
    timing: Floats
    """(slots,): which places in the stroke do."""

    @classmethod
    def zeros(cls, slots: int, size: int, classes: int) -> Self:
        shapes = ((slots, size), size, (slots, size, classes), classes, size, slots)
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))

    @property
    def blend(self) -> Floats:
        return blend_matrix(len(self.timing))

    def standardise(self, values: Floats) -> Floats:
        return (values - self.mean) / self.scale

    def __call__(self, frames: Frames) -> tuple[Floats, Floats]:
        """A batch's (B, classes) logits and (B, slots) attention."""
        votes, attention = attend(self, self.standardise(frames.values), frames.present)
        logits = (attention[..., None] * votes).sum(axis=1) + self.bias
        return logits * frames.found[:, None], attention

    def gradients(self, frames: Frames) -> Floats:
        """Of each logit of a batch's one stroke, by its features: (classes, slots, size)."""
        [votes], [attention] = attend(self, self.standardise(frames.values), frames.present)
        direct = np.einsum("st,tfc->csf", self.blend, self.votes)
        through_attention = (votes - attention @ votes).T[..., None] * self.interest
        slopes: Floats = (direct + through_attention) * attention[:, None]
        return slopes / (self.scale * math.sqrt(len(self.scale)))


@dataclass(frozen=True)
class ShotHead:
    """A head for each stream."""

    streams: Mapping[str, StreamHead]
    components: Floats
    """(width, COMPONENTS): the principal components of the training crops' tokens."""

    @classmethod
    def load(cls, weights: Arrays, config: Config) -> Self:
        """Raises KeyError, TypeError or ValueError unless the weights fit the config."""
        heads = {name: StreamHead(**under(name, weights)) for name in config.streams}
        slots, classes = len(config.preprocessing.offsets_s), len(config.labels)
        if weights["components"].shape != (config.backbone.width, COMPONENTS):
            raise ValueError("The components are for another backbone.")
        for name, head in heads.items():
            size = find_stream(name, config.streams[name]).size
            wanted = StreamHead.zeros(slots, size, classes)
            if any(a.shape != vars(head)[part].shape for part, a in vars(wanted).items()):
                raise ValueError(f"The {name} head has another shape.")
        return cls(heads, weights["components"])

    @property
    def weights(self) -> Arrays:
        heads = prefixed({name: vars(head) for name, head in self.streams.items()})
        return heads | {"components": self.components}

    def batch(self, strokes: Sequence[Mapping[str, Frames]]) -> Batch:
        """As `stack`, with a stream that could not be loaded absent in every frame."""
        absent = {
            name: Frames(np.zeros_like(head.mean), np.zeros(len(head.mean), bool))
            for name, head in self.streams.items()
        }
        return stack([absent | dict(stroke) for stroke in strokes], self.components)

    def logits(self, batch: Batch) -> Logits:
        return {name: head(batch[name])[0] for name, head in self.streams.items()}

    def attention(self, batch: Batch) -> dict[str, Floats]:
        return {name: head(batch[name])[1] for name, head in self.streams.items()}

    def gradients(self, name: str, batch: Batch) -> Floats:
        """As `StreamHead.gradients`, by the stream's pooled features, before any projection."""
        slopes = self.streams[name].gradients(batch[name])
        if name == Appearance.name:
            return slopes.reshape(*slopes.shape[:2], -1, COMPONENTS) @ self.components.T
        return slopes

    def attributions(self, features: StrokeFeatures, config: Config) -> list[Floats]:
        """Gradient times activation for Grad-CAM, from each stream that is laid over the crop."""
        batch, parts = self.batch([features.frames]), []
        weights = fusion_weights(batch, config.calibration)
        for name, maps in features.maps.items():
            gradients = self.gradients(name, batch)[:, features.window.slots] * weights[name][0]
            parts.append(find_stream(name, config.streams[name]).attribute(maps, gradients))
        return [part for part in parts if part is not None]

    def embeddings(self, batch: Batch) -> Floats:
        """Unit vectors, (B, size), in which each stream counts alike. Like strokes lie near."""
        parts = [
            (head.standardise(values) * present[..., None]).reshape(len(values), -1)
            for name, head in self.streams.items()
            for values, present in [batch[name]]
        ]
        return normalise(np.hstack([*map(normalise, parts)]))

    def shifted(self, offsets: Floats) -> Self:
        """The head with (classes,) offsets added to each stream's logits."""
        heads = {name: replace(h, bias=h.bias + offsets) for name, h in self.streams.items()}
        return replace(self, streams=heads)


@dataclass(frozen=True)
class Gate:
    """A linear model of whether crops show a batter at all. The finder always offers somebody."""

    weight: Floats
    """(1, 2 * width)."""
    bias: Floats

    def __call__(self, summaries: Floats) -> float:
        """The probability that the crops of these `StrokeFeatures.summaries` show a striker."""
        return float(sigmoid((summaries @ self.weight.T + self.bias).mean()))


def fusion_weights(batch: Batch, calibration: Calibration) -> dict[str, Floats]:
    """By stream, its (B,) weight in each stroke. A stream that found nothing has none."""
    found = {name: frames.found for name, frames in batch.items()}
    fusions = [
        calibration.fusion_for([name for name, has in zip(found, row, strict=True) if has])
        for row in zip(*found.values(), strict=True)
    ]
    return {n: np.array([f.weights.get(n, 0) for f in fusions]) * has for n, has in found.items()}


def fuse(values: Mapping[str, Floats], batch: Batch, calibration: Calibration) -> Floats:
    """The weighted sum of the streams' (B, ...) logits or attention, over the streams present."""
    weights = fusion_weights(batch, calibration)
    return np.asarray(sum(values[name] * weights[name][:, None] for name in values))


def probabilities(logits: Logits, batch: Batch, calibration: Calibration) -> Floats:
    """Each stroke's calibrated probabilities, (B, classes)."""
    return softmax(fuse(logits, batch, calibration))


def stack(strokes: Sequence[Mapping[str, Frames]], components: Floats) -> Batch:
    """Batch strokes' `StrokeFeatures.frames`, with appearance projected onto the components."""

    def stacked(name: str) -> Frames:
        values, present = zip(*(stroke[name] for stroke in strokes), strict=True)
        if name == Appearance.name:
            values = tuple((cells @ components).reshape(len(cells), -1) for cells in values)
        return Frames(np.stack(values, dtype=np.float32), np.stack(present))

    return {name: stacked(name) for name in strokes[0]}


def pick(batch: Batch, rows: Sequence[int] | Ints) -> Batch:
    """Some of a batch's strokes."""
    index = np.asarray(rows, int)
    return {
        name: Frames(values[index], present[index]) for name, (values, present) in batch.items()
    }


def join(batches: Sequence[Batch]) -> Batch:
    """Batches end to end."""
    return {
        name: Frames(*map(np.concatenate, zip(*(batch[name] for batch in batches), strict=True)))
        for name in batches[0]
    }
