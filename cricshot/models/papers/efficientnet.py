"""The baseline study's own model."""

from torch import nn

from cricshot.models.architecture import Published
from cricshot.models.papers.network import Network, Recurrent, glorot
from cricshot.models.papers.pretrained import Pretrained
from cricshot.models.papers.sampling import Sampling
from cricshot.models.recipe import PaperRecipe

_B0 = Pretrained("efficientnet_b0.ra_in1k", 1280, pooled=True)


def _build(classes: int, recipe: PaperRecipe) -> Network:
    hidden, layers, dropout = recipe.hidden, recipe.layers, recipe.dropout or 0
    assert hidden and layers
    between = dropout if layers > 1 else 0
    gru = nn.GRU(
        _B0.features, hidden, layers, batch_first=True, dropout=between, bidirectional=True
    )
    head = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * hidden, classes))
    return Recurrent(_B0.top(recipe.thawed), glorot(gru), head, attend=True)


MODELS = (
    Published(
        name="efficientnet-gru",
        summary="EfficientNet-B0, a 2-layer bidirectional GRU and attention",
        paper="the baseline study",
        claim="92.25% on CricShot10",
        rerun=0.9225,
        departures=("backbone frozen unless thawed; the study does not say",),
        sampling=Sampling(frames=30, pick="even", size=224, fit="pad", colours="imagenet"),
        recipe=PaperRecipe(
            learning_rate=1e-3,
            weight_decay=0.01,
            batch=16,
            epochs=40,
            patience=6,
            hidden=128,
            layers=2,
            dropout=0.3,
            thawed=0,
        ),
        build=_build,
        backbone=_B0,
    ),
)
