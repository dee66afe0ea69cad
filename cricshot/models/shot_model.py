"""Our model: appearance, motion and pose each give logits, and a weighted sum fuses them."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Floats, Ints
from cricshot.models.config import STREAMS, Calibration, Fusion, StreamName
from cricshot.models.glimpse import Glimpse
from cricshot.models.posture import POSTURE_SIZE, postures
from cricshot.models.stream import Stream
from cricshot.vision import motion

GRID = 4
COMPONENTS = 64
# What flow leaves unexplained is mostly the bat, which says more than the body does.
_MOTION_GAINS = torch.tensor([1.0, 1.0, 1.0, 4.0]).repeat_interleave(motion.FINE_GRID**2)

Frames = tuple[Tensor, Tensor]
"""A stream's input for one stroke: (slots, ...) features, and which slots hold any."""
Batch = dict[StreamName, Frames]
"""B strokes after `ShotModel.features`: (B, slots, size), and a (B, slots) mask."""


class ShotModel(nn.Module):
    components: Tensor

    def __init__(self, classes: int, slots: int, width: int) -> None:
        super().__init__()
        self.slots = slots
        self.register_buffer("components", torch.zeros(width, COMPONENTS))
        self.appearance = Stream(slots, GRID * GRID * COMPONENTS, classes)
        self.motion = Stream(slots, motion.CHANNELS * motion.FINE_GRID**2, classes)
        self.pose = Stream(slots, POSTURE_SIZE, classes)

    def stream(self, name: StreamName) -> Stream:
        return {"appearance": self.appearance, "motion": self.motion, "pose": self.pose}[name]

    def features(self, name: StreamName, frames: Tensor) -> Tensor:
        """Appearance is cut down to the main components of the training crops' tokens."""
        if name == "appearance":
            return (frames @ self.components).flatten(-2)
        if name == "motion":
            return frames * _MOTION_GAINS
        return frames

    def vote(self, name: StreamName, frames: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """One stream's logits and attention, for a batch of `Frames`."""
        stream = self.stream(name)
        return stream.forward(stream.standardise(self.features(name, frames)), present)

    def batch(self, strokes: Sequence[Mapping[StreamName, Frames]]) -> Batch:
        return {
            name: (
                torch.stack([self.features(name, stroke[name][0].float()) for stroke in strokes]),
                torch.stack([stroke[name][1] for stroke in strokes]),
            )
            for name in STREAMS
        }

    @torch.no_grad()
    def logits(self, batch: Batch) -> dict[StreamName, Tensor]:
        return {name: self.stream(name).logits(*frames) for name, frames in batch.items()}

    @torch.no_grad()
    def signatures(self, batch: Batch) -> Tensor:
        """(B, size) unit vectors, in which each stream counts alike. Like strokes lie near."""
        parts = [
            F.normalize((self.stream(name).standardise(features) * present[..., None]).flatten(1))
            for name, (features, present) in batch.items()
        ]
        return F.normalize(torch.cat(parts, dim=1))

    @torch.inference_mode()
    def weigh(self, glimpse: Glimpse, fusion: Fusion) -> tuple[Floats, Floats]:
        """Each shot's probability, and each of the glimpse's frames' share of the attention."""
        inputs = stream_inputs(glimpse, self.slots)
        votes = {name: self.vote(name, *(x[None] for x in inputs[name])) for name in fusion.weights}
        logits = fuse({name: vote[0] for name, vote in votes.items()}, fusion)
        attention = fuse({name: vote[1] for name, vote in votes.items()}, fusion)[0, glimpse.slots]
        attention = attention.clamp(min=1e-9)
        return logits[0].double().softmax(dim=0).numpy(), (attention / attention.sum()).numpy()


def fuse(values: Mapping[StreamName, Tensor], fusion: Fusion) -> Tensor:
    return torch.stack([values[name] * weight for name, weight in fusion.weights.items()]).sum(0)


def probabilities(
    logits: Mapping[StreamName, Tensor], batch: Batch, calibration: Calibration
) -> Tensor:
    """(B, classes), each stroke fused as `Pipeline.fusion_for` would."""
    has_pose = batch["pose"][1].any(dim=1, keepdim=True)
    seeing, blind = fuse(logits, calibration.with_pose), fuse(logits, calibration.without_pose)
    return torch.where(has_pose, seeing, blind).softmax(dim=1)


def pick(batch: Batch, rows: Sequence[int]) -> Batch:
    index = torch.tensor(rows, dtype=torch.long)
    return {name: (features[index], present[index]) for name, (features, present) in batch.items()}


def join(batches: Sequence[Batch]) -> Batch:
    return {
        name: (torch.cat([b[name][0] for b in batches]), torch.cat([b[name][1] for b in batches]))
        for name in STREAMS
    }


def pool_tokens(tokens: Tensor) -> Tensor:
    """(..., rows, columns, width) to (..., GRID², width), by windows that overlap.

    With hard edges, a limb that moved by one patch would jump from one cell to the next.
    """
    side = tokens.shape[-2]
    gaps = (torch.arange(GRID)[:, None] + 0.5) - (torch.arange(side) + 0.5) * GRID / side
    windows = (-((gaps / 0.45) ** 2) / 2).softmax(dim=1).to(tokens.device)
    return torch.einsum("yr,xc,...rcw->...yxw", windows, windows, tokens).flatten(-3, -2)


def stream_inputs(glimpse: Glimpse, slots: int) -> dict[StreamName, Frames]:
    tokens, moves = torch.from_numpy(glimpse.tokens).float(), torch.from_numpy(glimpse.motion)
    inputs = picture_inputs(tokens, moves, glimpse.slots, slots)
    unseen = torch.full((len(glimpse.slots), POSTURE_SIZE), torch.nan)
    shapes = unseen if glimpse.poses is None else torch.from_numpy(postures(glimpse.poses))
    found = shapes.isfinite().all(dim=1)
    inputs["pose"] = _in_slots(shapes.nan_to_num(), found, glimpse.slots, slots)
    return inputs


def picture_inputs(
    tokens: Tensor, moves: Tensor, places: Ints, slots: int
) -> dict[StreamName, Frames]:
    """The two streams that are laid out over the crop, in a form that gradients pass through."""
    order = torch.arange(len(places))
    return {
        "appearance": _in_slots(pool_tokens(tokens), order >= 0, places, slots),
        "motion": _in_slots(moves.flatten(1), order > 0, places, slots),
    }


def _in_slots(values: Tensor, usable: Tensor, places: Ints, slots: int) -> Frames:
    """N frames, each put in its own slot."""
    index = torch.from_numpy(places)
    present = torch.zeros(slots, dtype=torch.bool).index_put((index,), usable)
    return values.new_zeros(slots, *values.shape[1:]).index_copy(0, index, values), present
