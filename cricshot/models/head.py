"""The trained part of our model: a head for each stream, their fusion, and the gate."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from cricshot.arrays import Arrays, Floats, Ints, normalise, prefixed, sigmoid, softmax, under
from cricshot.features.appearance import COMPONENTS, Appearance
from cricshot.features.custom import Custom
from cricshot.features.extractor import Frames, StrokeFeatures
from cricshot.features.keypoints import Keypoints
from cricshot.features.stream import find_stream
from cricshot.models.config import Calibration, Config
from cricshot.vision.temporal import TemporalNetwork, encode

Batch: TypeAlias = dict[str, Frames]
"""B strokes as the heads take them. By stream: (B, slots, size) features, and a mask."""
Logits: TypeAlias = dict[str, Floats]
"""By stream, (B, classes). They are zero for a stroke in which the stream found nothing."""

_NUDGE = 2e-3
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

    def embed(self, frames: Frames) -> Floats:
        """(B, size) vectors, which lie near for like strokes."""
        standard = self.standardise(frames.values) * frames.present[..., None]
        return standard.reshape(len(standard), -1)

    def fits(self, slots: int, size: int, classes: int) -> bool:
        return _same_shapes(self, self.zeros(slots, size, classes))


@dataclass(frozen=True)
class KeypointHead:
    """A `TemporalNetwork` that names the shot, with the methods of a `StreamHead`."""

    network: TemporalNetwork
    mean: Floats
    """(slots, size)."""

    def __call__(self, frames: Frames) -> tuple[Floats, Floats]:
        embeddings, attention = encode(self.network, as_points(frames.values), frames.present)
        logits = embeddings @ self.network.votes + self.network.bias
        return logits * frames.found[:, None], attention

    def gradients(self, frames: Frames) -> Floats:
        """By finite differences, as answering has no autograd and the network is small."""
        [values], count = frames.values, frames.values.size
        nudged = values + _NUDGE * np.eye(count + 1, count, dtype="f4").reshape(-1, *values.shape)
        logits = self.network.outputs(as_points(nudged), frames.present.repeat(count + 1, axis=0))
        slopes: Floats = (logits[:-1] - logits[-1]).T.reshape(-1, *values.shape) / _NUDGE
        return slopes

    def embed(self, frames: Frames) -> Floats:
        return np.asarray(encode(self.network, as_points(frames.values), frames.present)[0])

    def fits(self, slots: int, size: int, classes: int) -> bool:
        width, rng = len(self.network.interest), np.random.default_rng(0)
        like = TemporalNetwork.random(slots, classes, width, rng)
        return self.mean.shape == (slots, size) and _same_shapes(self.network, like)


Head: TypeAlias = StreamHead | KeypointHead


def as_points(values: Any) -> Any:
    """The keypoint stream's (B, slots, size) features as (B, slots, keypoints, 2)."""
    return values.reshape(*values.shape[:2], values.shape[2] // 2, 2)


def _same_shapes(one: object, other: object) -> bool:
    return all(a.shape == vars(other)[part].shape for part, a in vars(one).items())


def _read_head(name: str, weights: dict[str, Floats]) -> Head:
    if name != Keypoints.name:
        return StreamHead(**weights)
    mean = weights.pop("mean")
    return KeypointHead(TemporalNetwork(**weights), mean)


def _weights_of(head: Head) -> Arrays:
    return vars(head) if isinstance(head, StreamHead) else vars(head.network) | {"mean": head.mean}


@dataclass(frozen=True)
class ShotHead:
    """A head for each stream."""

    streams: Mapping[str, Head]
    components: Floats
    """(width, COMPONENTS): the principal components of the training crops' tokens."""
    custom_components: Floats | None = None
    """The same for the tokens of a frozen custom backbone."""

    @classmethod
    def load(cls, weights: Arrays, config: Config) -> Self:
        """Raises KeyError, TypeError or ValueError unless the weights fit the config."""
        heads = {name: _read_head(name, under(name, weights)) for name in config.streams}
        slots, classes = len(config.preprocessing.offsets_s), len(config.labels)
        if weights["components"].shape != (config.backbone.width, COMPONENTS):
            raise ValueError("The components are for another backbone.")
        for name, head in heads.items():
            if not head.fits(slots, config.stream_size(name), classes):
                raise ValueError(f"The {name} head has another shape.")
        if not (config.custom_backbone and Custom.name in heads):
            return cls(heads, weights["components"])
        if weights["custom_components"].shape != (config.custom_backbone.width, COMPONENTS):
            raise ValueError("The components are for another custom backbone.")
        return cls(heads, weights["components"], weights["custom_components"])

    @property
    def weights(self) -> Arrays:
        heads = prefixed({name: _weights_of(head) for name, head in self.streams.items()})
        parts = {"components": self.components, "custom_components": self.custom_components}
        return heads | {name: values for name, values in parts.items() if values is not None}

    def batch(self, strokes: Sequence[Mapping[str, Frames]]) -> Batch:
        """As `stack`, with a stream that could not be loaded absent in every frame."""
        absent = {
            name: Frames(np.zeros_like(head.mean), np.zeros(len(head.mean), bool))
            for name, head in self.streams.items()
        }
        own = [{name: stroke.get(name, absent[name]) for name in absent} for stroke in strokes]
        return stack(own, self.components, self.custom_components)

    def viewed(self, strokes: Sequence[StrokeFeatures]) -> Batch:
        """The strokes' batch, `as_viewed`."""
        batch = self.batch([stroke.frames for stroke in strokes])
        return as_viewed(batch, [stroke.from_front for stroke in strokes])

    def logits(self, batch: Batch) -> Logits:
        return {name: head(batch[name])[0] for name, head in self.streams.items()}

    def attention(self, batch: Batch) -> dict[str, Floats]:
        return {name: head(batch[name])[1] for name, head in self.streams.items()}

    def gradients(self, name: str, batch: Batch) -> Floats:
        """As `StreamHead.gradients`, by the stream's pooled features, before any projection."""
        slopes = self.streams[name].gradients(batch[name])
        if (basis := _basis(name, self.components, self.custom_components)) is not None:
            return slopes.reshape(*slopes.shape[:2], -1, COMPONENTS) @ basis.T
        return slopes

    def attributions(self, features: StrokeFeatures, config: Config) -> list[Floats]:
        """Gradient times activation for Grad-CAM, from each stream that is laid over the crop."""
        batch, slots, parts = self.viewed([features]), features.window.slots, []
        for name, [weight] in fusion_weights(batch, config.calibration).items():
            if weight:
                stream, usual = find_stream(name, config.streams[name]), self.streams[name].mean
                gradients = weight * self.gradients(name, batch)[:, slots]
                parts.append(stream.attribute(features.maps[name], gradients, usual[slots]))
        return [part for part in parts if part is not None]

    def embeddings(self, batch: Batch) -> Floats:
        """Unit vectors, (B, size), in which each stream counts alike. Like strokes lie near."""
        parts = (head.embed(batch[name]) for name, head in self.streams.items())
        return normalise(np.hstack([*map(normalise, parts)]))

    def shifted(self, offsets: Floats) -> Self:
        """The head with (classes,) offsets added to each stream's logits."""
        heads = {
            name: _read_head(name, {**weights, "bias": weights["bias"] + offsets})
            for name, weights in zip(
                self.streams, map(_weights_of, self.streams.values()), strict=True
            )
        }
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

    def opened(self) -> Self:
        """A gate that is sure of a batter, whatever it is shown."""
        return replace(self, weight=0 * self.weight, bias=np.full_like(self.bias, 20))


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


def _basis(stream: str, components: Floats, custom_components: Floats | None) -> Floats | None:
    return {Appearance.name: components, Custom.name: custom_components}.get(stream)


def stack(
    strokes: Sequence[Mapping[str, Frames]],
    components: Floats,
    custom_components: Floats | None = None,
) -> Batch:
    """Batch strokes' `StrokeFeatures.frames`, with tokens projected onto their components."""

    def stacked(name: str) -> Frames:
        values, present = zip(*(stroke[name] for stroke in strokes), strict=True)
        if (basis := _basis(name, components, custom_components)) is not None:
            # An absent stream's zeros have the head's size already.
            values = tuple((v @ basis).reshape(len(v), -1) if v.ndim == 3 else v for v in values)
        return Frames(np.stack(values, dtype=np.float32), np.stack(present))

    return {name: stacked(name) for name in strokes[0]}


def as_viewed(batch: Batch, from_front: Sequence[bool]) -> Batch:
    """The batch with only keypoints for other views, as nothing else has been taught those."""
    if Keypoints.name not in batch:
        return batch
    kept = np.array(from_front, bool)[:, None]
    return {
        name: frames if name == Keypoints.name else Frames(frames.values, frames.present & kept)
        for name, frames in batch.items()
    }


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
