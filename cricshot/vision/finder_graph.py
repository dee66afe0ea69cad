"""`FinderNetwork` for the CPU. A test holds the two to the same results."""

from collections.abc import Mapping

import torch
from torch import Tensor

from cricshot.runtime.graph import Graph, Network, Value
from cricshot.vision.pixels import MEAN, SPREAD

_NORM_EPSILON = 1e-5


def finding_graph(weights: Mapping[str, Tensor]) -> Network:
    """To (N, 10, H/8, W/8) maps."""
    layers = _Layers(weights)
    fine, middle = layers.fine_and_middle()
    coarse = layers.stage(middle, "coarse", 3, 2, "HardSwish")
    mixed = layers.mix(layers.mix(coarse, "context.0"), "context.1", dilation=2)
    for skip, name in ((middle, "mix_middle"), (fine, "mix_fine")):
        # A frame's sides are multiples of 32, so each level is exactly twice the next.
        doubled = layers.add("Resize", mixed, "", torch.tensor([1.0, 1, 2, 2]), mode="nearest")
        mixed = layers.mix(layers.add("Concat", skip, doubled, axis=1), name)
    return layers.network(layers.convolve(mixed, "out"))


def describing_graph(weights: Mapping[str, Tensor]) -> Network:
    """To the middle layers' features."""
    layers = _Layers(weights)
    return layers.network(layers.fine_and_middle()[1])


class _Layers(Graph):
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._weights = weights

    def fine_and_middle(self) -> tuple[Value, Value]:
        """MobileNetV3's stages, as far as strides 8 and 16."""
        first = self.convolve(self.normalised(MEAN, SPREAD), "stem.0", "stem.1", stride=2)
        first = self.add("HardSwish", first)
        spatial = self.add("Relu", self.convolve(first, "stem.2.0.conv_dw", "stem.2.0.bn1", True))
        state = self.add("Add", first, self.convolve(spatial, "stem.2.0.conv_pw", "stem.2.0.bn2"))
        fine = self.stage(self.stage(state, "stem.3", 2, 2, "Relu"), "fine", 3, 2, "Relu")
        state = self.stage(fine, "middle.0", 4, 2, "HardSwish")
        return fine, self.stage(state, "middle.1", 2, 1, "HardSwish")

    def stage(self, state: Value, name: str, blocks: int, stride: int, activation: str) -> Value:
        """Its first block changes the size or the width, and the rest add to what they get."""
        state = self._block(state, f"{name}.0", stride, activation)
        for number in range(1, blocks):
            state = self.add("Add", state, self._block(state, f"{name}.{number}", 1, activation))
        return state

    def mix(self, state: Value, name: str, dilation: int = 1) -> Value:
        return self.add("Relu", self.convolve(state, f"{name}.0", f"{name}.1", dilation=dilation))

    def convolve(
        self,
        state: Value,
        name: str,
        norm: str | None = None,
        depthwise: bool = False,
        stride: int = 1,
        dilation: int = 1,
    ) -> Value:
        """With the batch norm that follows it folded in."""
        kernel = self._weights[f"{name}.weight"]
        if norm is None:
            bias = self._weights[f"{name}.bias"]
        else:
            gain, shift, mean, variance = (
                self._weights[f"{norm}.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / (variance + _NORM_EPSILON).sqrt()
            kernel, bias = kernel * gain[:, None, None, None], shift - mean * gain
        return self.add(
            "Conv",
            state,
            kernel,
            bias,
            group=len(kernel) if depthwise else 1,
            strides=[stride] * 2,
            dilations=[dilation] * 2,
            pads=[kernel.shape[-1] // 2 * dilation] * 4,
        )

    def _block(self, state: Value, name: str, stride: int, activation: str) -> Value:
        state = self.add(activation, self.convolve(state, f"{name}.conv_pw", f"{name}.bn1"))
        state = self.convolve(state, f"{name}.conv_dw", f"{name}.bn2", True, stride)
        state = self.add(activation, state)
        if f"{name}.se.conv_reduce.weight" in self._weights:
            gains = self.convolve(self.add("GlobalAveragePool", state), f"{name}.se.conv_reduce")
            gains = self.convolve(self.add("Relu", gains), f"{name}.se.conv_expand")
            state = self.add("Mul", state, self.add("HardSigmoid", gains, alpha=1 / 6))
        return self.convolve(state, f"{name}.conv_pwl", f"{name}.bn3")
