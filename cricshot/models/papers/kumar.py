"""Kumar et al.'s LRCN, as the baseline study describes it."""

from itertools import pairwise

from torch import nn

from cricshot.models.architecture import Published
from cricshot.models.papers.network import Network, Recurrent, Tap, glorot, pooled_convolution
from cricshot.models.papers.sampling import Sampling
from cricshot.models.recipe import PaperRecipe

_WIDTHS = (3, 16, 32, 64, 64)
_POOLS = (4, 4, 2, 2)
"""Four pools of 4 would need 256 pixels, and a frame has 64."""


def _lrcn(classes: int, recipe: PaperRecipe) -> Network:
    first, second, third, last = (
        pooled_convolution(*widths, pool)
        for widths, pool in zip(pairwise(_WIDTHS), _POOLS, strict=True)
    )
    drop = nn.Dropout(recipe.dropout or 0)
    # Later maps are too small to say where anything is.
    sight = nn.Sequential(first, Tap(), drop, second, drop, third, drop, last)
    lstm = nn.LSTM(_WIDTHS[-1], 32, batch_first=True)
    return glorot(Recurrent(sight, lstm, nn.Linear(32, classes)))


MODELS = (
    Published(
        name="kumar-lrcn",
        summary="a small CNN on a fixed region, and an LSTM",
        paper="Kumar et al., in the baseline study",
        claim="96% on 5 shots of its own",
        rerun=0.4603,
        departures=("clips that are already cropped are not cropped again",),
        sampling=Sampling(frames=25, pick="even", size=64, fit="pitch", colours="imagenet"),
        recipe=PaperRecipe(learning_rate=1e-3, batch=8, epochs=70, patience=15, dropout=0.4),
        build=_lrcn,
    ),
)
