"""Whether crops show a batter at all. The finder always offers its best candidate."""

import torch
from torch import Tensor, nn

from cricshot.arrays import Floats


class Gate(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * width, 1)

    def batting(self, tokens: Floats) -> float:
        """The probability that N crops, as (N, rows, columns, width) tokens, are of a striker."""
        return self.from_summaries(summarise(tokens))

    @torch.inference_mode()
    def from_summaries(self, summaries: Tensor) -> float:
        return float(self.linear(summaries.float()).mean().sigmoid())


def summarise(tokens: Floats) -> Tensor:
    """(N, 2 * width): the whole crop, and its middle, where the person is."""
    grid = torch.from_numpy(tokens).float()
    side = grid.shape[1]
    middle = grid[:, side // 6 : side - side // 6, side // 3 : side - side // 3]
    return torch.cat([grid.mean(dim=(1, 2)), middle.mean(dim=(1, 2))], dim=1)
