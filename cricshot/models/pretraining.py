"""What the simulator taught a model before any real clip did. Fine-tuning starts from it again."""

from dataclasses import dataclass
from typing import Self

from cricshot.arrays import Arrays, Image, Ints, prefixed, under
from cricshot.shots import SHOTS
from cricshot.vision.temporal import TemporalNetwork


@dataclass(frozen=True)
class Pretraining:
    """Simulated strokes of K shots, and the keypoint head that was trained on those shots alone."""

    numbers: Ints
    """(K,) each shot's place in `SHOTS`."""
    points: Image
    """(K, strokes, slots, keypoints, 2), in 255ths of the crop."""
    network: TemporalNetwork

    @classmethod
    def load(cls, weights: Arrays) -> Self:
        """Raises KeyError, TypeError or ValueError unless the weights are whole."""
        network = TemporalNetwork(**under("network", weights))
        numbers, points = weights["numbers"], weights["points"]
        if not (len(numbers) == len(points) == len(network.bias) and numbers.max() < len(SHOTS)):
            raise ValueError("The simulated strokes are of other shots.")
        return cls(numbers, points, network)

    @property
    def weights(self) -> Arrays:
        strokes = {"numbers": self.numbers, "points": self.points}
        return prefixed({"network": vars(self.network)}) | strokes

    @property
    def support(self) -> dict[str, int]:
        """How many strokes of each shot are replayed beside the real ones."""
        return dict.fromkeys(self.shots, len(self.points[0]))

    @property
    def shots(self) -> tuple[str, ...]:
        return tuple(SHOTS[number].name for number in self.numbers)
