"""The baseline study's model from file to probabilities: as published, and tuned as ours is."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import torch

from cricshot.arrays import IMAGENET_MEAN, IMAGENET_STD, Image
from cricshot.models.bundle import find_bundle
from cricshot.models.papers.classifier import load_network
from cricshot.models.papers.networks import frozen_blocks
from cricshot.runtime.threads import parallel_map
from cricshot.video.reader import read_clip

FRAMES, SIZE = 30, 224
MEAN, STD = torch.as_tensor(IMAGENET_MEAN), torch.as_tensor(IMAGENET_STD)


class Stem(torch.nn.Module):
    def __init__(self, layers: torch.nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, pixels: torch.Tensor) -> Any:
        return self.layers(((pixels - MEAN) / STD).permute(0, 3, 1, 2).contiguous())


class Published:
    """OpenCV, eager torch and 32 bits. Frames that it does not use are not converted."""

    name = "baseline, as published"

    def __init__(self) -> None:
        config, network = load_network(find_bundle("efficientnet-gru"))
        self.stem, self.head = Stem(frozen_blocks(config).cpu()).eval(), network.eval()

    def stages(self, path: Path) -> Iterator[str]:
        frames = np.stack(self.read(path))
        yield "read"
        with torch.inference_mode():
            self.head({"frames": self.see(frames)[None]}).softmax(dim=1)
        yield "name the shot"

    def read(self, path: Path) -> list[Image]:
        video, frames = cv2.VideoCapture(str(path)), []
        count = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
        wanted = evenly(count)
        for number in range(count):
            video.grab()
            if number in wanted:
                frame = video.retrieve()[1]
                small = cv2.resize(frame, fitted(*frame.shape[1::-1]))
                frames.append(padded(cv2.cvtColor(small, cv2.COLOR_BGR2RGB)))
        video.release()
        return frames

    def see(self, frames: Image) -> Any:
        return self.stem(torch.from_numpy(frames))


class Tuned(Published):
    """Our reader, and ONNX Runtime over the cores, as for our own convolutional network."""

    name = "baseline, tuned as ours"

    def __init__(self) -> None:
        super().__init__()
        file: Any = io.BytesIO()  # torch takes a buffer, though its annotation names only paths.
        frame = torch.zeros(1, SIZE, SIZE, 3, dtype=torch.uint8)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(self.stem, (frame,), file, input_names=["pixels"], dynamo=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file.getvalue(), options)

    def read(self, path: Path) -> list[Image]:
        clip = read_clip(path)
        size = fitted(clip.width, clip.height)
        return parallel_map(lambda i: padded(clip[i].rgb_at(*size)), evenly(len(clip)))

    def see(self, frames: Image) -> Any:
        seen = parallel_map(lambda f: self.session.run(None, {"pixels": f[None]})[0], frames)
        return torch.from_numpy(np.concatenate(seen))


def evenly(count: int) -> list[int]:
    return [round(place) for place in np.linspace(0, count - 1, FRAMES)]


def fitted(width: int, height: int) -> tuple[int, ...]:
    return tuple(round(side * SIZE / max(width, height)) for side in (width, height))


def padded(frame: Any) -> Image:
    spare = (SIZE - side for side in frame.shape[:2])
    return np.pad(frame, [*((s // 2, s - s // 2) for s in spare), (0, 0)])
