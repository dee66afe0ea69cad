"""A paper's model without torch: its description, its config, and how it samples a clip.

Training and answering both turn a clip into a network's input through `Sampler`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from cricshot.arrays import Flags, Floats, Image, Ints
from cricshot.hub import PINNED_REVISIONS
from cricshot.models.config import Labels, Section, Share
from cricshot.models.recipe import PaperRecipe, misfit
from cricshot.models.registry import Architecture, architectures
from cricshot.video.clip import Clip
from cricshot.vision import pose
from cricshot.vision.backbone import Commit
from cricshot.vision.pixels import CropModel, crop, resize
from cricshot.vision.tracking import CROP_MARGIN

if TYPE_CHECKING:
    from cricshot.models.papers.croppers import Cropper

_PITCH = np.array([360 / 1280, 120 / 720, 920 / 1280, 600 / 720])
"""Kumar et al.'s fixed region of a 720p broadcast, as shares of the frame."""
_WIDE = 1.5
_MOVE_UNIT = 0.1
"""Of the side of the person's crop. In shares of the frame a move is too small to learn from."""


class Sampling(Section):
    """Which frames of a clip a network sees, and at what size and scale."""

    frames: int = Field(ge=1, le=256)
    pick: Literal["even", "random", "last"]
    size: int | None = Field(ge=16, le=512)
    """A frame's side in pixels. None for a model that sees only keypoints."""
    fit: Literal["stretch", "pad", "pitch"] = "stretch"
    colours: Literal["unit", "imagenet", "grey"] = "unit"
    """From 0 to 1, standardised as for ImageNet, or one channel from 0 to 1."""
    crop_size: int | None = Field(default=None, ge=16, le=512)
    """The side of a second picture, of the person alone."""

    def choose(self, count: int) -> Ints:
        """Which of `count` frames are seen, in order. A short clip repeats some."""
        if self.pick == "last":
            return np.arange(count - self.frames, count).clip(min=0)
        if self.pick == "random" and count > self.frames:
            # Seeded, so that a clip always gets the same answer.
            return np.sort(np.random.default_rng(count).choice(count, self.frames, replace=False))
        return np.linspace(0, count - 1, self.frames).round().astype(int)


@dataclass(frozen=True)
class Pretrained:
    """An ImageNet backbone from timm."""

    name: str
    features: int
    """How many it gives for a frame, at its paper's size."""
    pooled: bool = False
    """Whether the last maps are averaged over the picture, or flattened."""

    @property
    def hub_id(self) -> str:
        return f"timm/{self.name}"


@dataclass(frozen=True, kw_only=True)
class Paper(Architecture[PaperRecipe]):
    """An architecture that is one network on a sample of the whole clip's frames."""

    sampling: Sampling
    network: str
    """The name of what builds it in `networks`, without the backbone's frozen blocks."""
    backbone: Pretrained | None = None


class PaperConfig(Section):
    """The ``config.json`` of a paper's model."""

    format_version: Literal[1] = 1
    architecture: str
    name: str
    labels: Labels
    preprocessing: Sampling
    backbone: str | None = None
    """The Hub id of the frozen blocks' weights."""
    backbone_revision: Commit | None = Field(
        default_factory=lambda fields: PINNED_REVISIONS.get(fields["backbone"])
    )
    recipe: PaperRecipe
    sure_from: Share = 1
    """Below this probability the answer is ``uncertain``."""

    @classmethod
    def of(cls, model: Paper, labels: tuple[str, ...], recipe: PaperRecipe) -> Self:
        return cls(
            architecture=model.name,
            name=model.name,
            labels=labels,
            preprocessing=model.sampling,
            backbone=model.backbone.hub_id if model.backbone else None,
            recipe=recipe,
        )

    @property
    def model(self) -> Paper:
        model = architectures().get(self.architecture)
        if not isinstance(model, Paper):
            raise ValueError(f"{self.architecture} is not a paper's model")
        return model

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        model = self.model
        if self.preprocessing != model.sampling:
            raise ValueError(f"{model.name} is built for other preprocessing")
        if (self.backbone is None) != (model.backbone is None):
            raise ValueError(f"{model.name} has {'a' if model.backbone else 'no'} backbone")
        if fault := misfit(self.recipe, model.recipe):
            raise ValueError(f"{model.name} has {fault}")
        return self


@dataclass(frozen=True)
class Sample:
    """The N different frames that a model sees of a clip."""

    frames: Ints
    """(N,) indices into the clip."""
    order: Ints
    """(T,) which of the N stands at each step."""
    pictures: dict[str, Image] = field(default_factory=dict)
    """By input, (N, H, W, C)."""
    regions: dict[str, Floats] = field(default_factory=dict)
    """By input, (N, 4): what each picture shows, in pixels of the clip."""
    skeletons: Floats | None = None
    """(N, joints, 3): x and y in pixels of the clip, and visibility; NaN where none was found."""
    missed: bool = False
    """Whether a person was looked for, and found in no frame."""

    def inputs(self) -> dict[str, NDArray[Any]]:
        """The network's inputs by name, each (T, ...)."""
        if self.skeletons is None:
            return {name: pictures[self.order] for name, pictures in self.pictures.items()}
        side = np.median(np.diff(self.regions["moves"][:, ::2]))
        places = np.nan_to_num(_filled(self.skeletons[..., :2].reshape(len(self.frames), -1)))
        places = places[self.order] / (side * _MOVE_UNIT)
        return {"moves": np.diff(places, axis=0, prepend=places[:1]).astype(np.float32)}


@dataclass(frozen=True)
class Sampler:
    """Takes from a clip the frames, crops or keypoints that a `Sampling` asks for."""

    sampling: Sampling
    cropper: "Cropper | None" = None
    pose_reader: CropModel | None = None

    def sample(self, clip: Clip) -> Sample:
        size, crop_size = self.sampling.size, self.sampling.crop_size
        indices, order = np.unique(self.sampling.choose(len(clip)), return_inverse=True)
        frames = [clip.rgb(i) for i in indices]
        if size is None:
            boxes, found = self._boxes(frames, clip.times[indices])
            squares = _squares(boxes)
            joints = self._skeletons(frames, squares, found if found.any() else ~found)
            missed = bool(np.isnan(joints).all())
            return Sample(indices, order, {}, {"moves": squares}, joints, missed)
        regions = {"frames": np.tile(self._region(clip.width, clip.height), (len(frames), 1))}
        missed = False
        if crop_size:
            regions["crops"], found = self._boxes(frames, clip.times[indices])
            missed = not found.any()
        sides = {"frames": size, "crops": crop_size or size}
        pictures = {
            name: np.stack([self._cut(*pair, sides[name]) for pair in zip(frames, r, strict=True)])
            for name, r in regions.items()
        }
        return Sample(indices, order, pictures, regions, missed=missed)

    def _region(self, width: int, height: int) -> Floats:
        whole: Floats = np.array([0.0, 0, width, height])
        if self.sampling.fit == "pad":
            bars = (max(width, height) - whole[2:]) / 2
            return np.concatenate([-bars, whole[2:] + bars])
        # A frame that is not wide has been cropped already.
        if self.sampling.fit == "pitch" and width >= _WIDE * height:
            return np.array(_PITCH * np.tile(whole[2:], 2))
        return whole

    def _cut(self, frame: Image, region: Floats, size: int) -> Image:
        """The region, stretched to a square. It is black beyond the frame."""
        corners = region.reshape(2, 2).round().astype(int)
        corners[1] = np.maximum(corners[1], corners[0] + 1)
        inside = corners.clip(0, frame.shape[1::-1])
        (left, top), (right, bottom) = inside
        placed = ((inside - corners[0]) * size / (corners[1] - corners[0])).round().astype(int)
        (x0, y0), (x1, y1) = placed.clip(0, size).tolist()
        picture = np.zeros((size, size, 3), np.uint8)
        if x1 > x0 and y1 > y0:
            picture[y0:y1, x0:x1] = resize(frame[top:bottom, left:right], x1 - x0, y1 - y0)
        if self.sampling.colours == "grey":
            return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)[..., None]
        return picture

    def _boxes(self, frames: Sequence[Image], times: Floats) -> tuple[Floats, Flags]:
        """The person's boxes, with gaps bridged, and the frames in which one was found."""
        assert self.cropper
        boxes = self.cropper.boxes(frames, times)
        found = np.isfinite(boxes).all(axis=1)
        whole = np.tile([0.0, 0, *frames[0].shape[1::-1]], (len(frames), 1))
        return _filled(boxes) if found.any() else whole, np.asarray(found)

    def _skeletons(self, frames: Sequence[Image], squares: Floats, wanted: Flags) -> Floats:
        """Only in the `wanted` frames: after a camera cut, MediaPipe sees limbs in the crowd."""
        assert self.pose_reader
        pairs = zip(compress(frames, wanted), squares[wanted], strict=True)
        crops = [crop(frame, square, pose.CROP_SIZE) for frame, square in pairs]
        joints = np.full((len(frames), len(pose.JOINTS), 3), np.nan)
        joints[wanted] = pose.in_frame(self.pose_reader(np.stack(crops)), squares[wanted])
        return joints


def _squares(boxes: Floats) -> Floats:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    halves = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True) * CROP_MARGIN / 2
    return np.hstack([centres - halves, centres + halves])


def _filled(values: Floats) -> Floats:
    """(N, D), with rows of NaN interpolated from the others, if there are any."""
    known = np.flatnonzero(np.isfinite(values).all(axis=1))
    if not len(known):
        return values
    return np.column_stack([np.interp(range(len(values)), known, v) for v in values[known].T])
