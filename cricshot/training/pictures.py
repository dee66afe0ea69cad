"""The frames that the teacher boxed, read from the clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tqdm import tqdm

from cricshot.arrays import Floats, Image
from cricshot.dataset.examples import DELIVERIES, Example, load_boxes
from cricshot.video.source import read_pictures
from cricshot.vision.pixels import resize

_TALLEST = 480


@dataclass(frozen=True)
class BoxedFrame:
    """`striker` has one row, or none where nobody is batting. Boxes are in pixels of `image`."""

    image: Image
    striker: Floats
    others: Floats
    weight: float = 1.0


def boxed_frames(examples: Sequence[Example]) -> Iterator[tuple[Example, BoxedFrame]]:
    boxes = load_boxes()
    for example in tqdm([e for e in examples if e.id in boxes], "boxed frames", mininterval=10):
        wanted = boxes[example.id]
        for number, (_, picture) in enumerate(read_pictures(example.path)):
            if found := wanted.get(number):
                width, height = picture.size
                zoom = min(1, _TALLEST / height)
                image = resize(picture.rgb(), round(width * zoom), round(height * zoom))
                weight = _weight(example, batting=bool(len(found.striker)))
                frame = BoxedFrame(image, found.striker * zoom, found.others * zoom, weight)
                yield example, frame
            if number >= max(wanted):
                break


def _weight(example: Example, batting: bool) -> float:
    """Deliveries are many and alike; the untrimmed clips are few and hold most of the variety."""
    if not batting:
        return 0.7
    return {DELIVERIES: 0.7, "sensei": 0.7, "battingedge": 1.0}.get(example.source, 2.2)
