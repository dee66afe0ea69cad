"""Two ways to box one person in each of a clip's sampled frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from cricshot.arrays import Floats, Image
from cricshot.errors import ModelError
from cricshot.vision.finder import StrikerFinder, shrink
from cricshot.vision.tracking import find_cuts, link

SSD_CONFIDENCE = 0.9
_PERSON = 1


class Cropper(Protocol):
    def boxes(self, frames: Sequence[Image], times: Floats) -> Floats:
        """(N, 4): left, top, right and bottom in pixels, or NaN where nobody is found."""


@dataclass(frozen=True)
class StrikerCropper:
    finder: StrikerFinder

    def boxes(self, frames: Sequence[Image], times: Floats) -> Floats:
        small = [shrink(frame) for frame in frames]
        strikers, _ = self.finder.detect(small, (frames[0].shape[1], frames[0].shape[0]))
        boxes = np.full((len(frames), 4), np.nan)
        for track in link(times, strikers, find_cuts(small)):
            boxes[np.searchsorted(times, track.times)] = track.boxes
        return boxes


class SsdCropper:
    """torchvision's SSD300, which knows people of any sport. The surest of them is taken."""

    def __init__(self, device: str) -> None:
        from torchvision.models import detection

        try:
            network = detection.ssd300_vgg16(weights=detection.SSD300_VGG16_Weights.COCO_V1)
        except (OSError, RuntimeError) as error:
            raise ModelError(f"SSD's weights could not be fetched ({error}).") from error
        self.network, self._device = network.to(device).eval(), device

    @torch.inference_mode()
    def boxes(self, frames: Sequence[Image], times: Floats) -> Floats:
        boxes = np.full((len(frames), 4), np.nan)
        for box, frame in zip(boxes, frames, strict=True):
            [found] = self.network(
                [torch.tensor(frame, device=self._device).permute(2, 0, 1) / 255]
            )
            scores = found["scores"] * (found["labels"] == _PERSON)
            if (scores >= SSD_CONFIDENCE).any():
                box[:] = found["boxes"][scores.argmax()].cpu().numpy()
        return boxes
