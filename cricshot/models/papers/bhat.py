"""Bhat et al.'s three models, as the baseline study describes them."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from cricshot.models.architecture import Published
from cricshot.models.papers.network import Network, Recurrent, Tap, glorot, pooled_convolution
from cricshot.models.papers.sampling import Sampling
from cricshot.models.recipe import PaperRecipe

_SIZE, _PATCH = 100, 20
_FEATURES = 6 * 6 * 256
_VIT_WIDTH = 128


def _cnn() -> nn.Module:
    blocks = [pooled_convolution(*widths) for widths in pairwise((3, 32, 64, 128, 256))]
    return nn.Sequential(*blocks, Tap())


def _head(width: int, classes: int, recipe: PaperRecipe) -> nn.Module:
    return nn.Sequential(nn.Dropout(recipe.dropout or 0), nn.Linear(width, classes))


def _cnn_gru(classes: int, recipe: PaperRecipe) -> Network:
    gru = nn.GRU(_FEATURES, 512, num_layers=2, batch_first=True)
    return glorot(Recurrent(_cnn(), gru, _head(512, classes, recipe)))


def _attention(classes: int, recipe: PaperRecipe) -> Network:
    lstm = nn.LSTM(_FEATURES, 256, batch_first=True, bidirectional=True)
    return glorot(Recurrent(_cnn(), lstm, _head(512, classes, recipe), attend=True))


class _Vit(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, _VIT_WIDTH, _PATCH, stride=_PATCH)
        self.places = nn.Parameter(torch.randn((_SIZE // _PATCH) ** 2, _VIT_WIDTH) * 0.02)
        layer = partial(
            nn.TransformerEncoderLayer,
            activation="gelu",
            dropout=0,
            batch_first=True,
            norm_first=True,
        )
        layers = [layer(_VIT_WIDTH, 4, 2 * _VIT_WIDTH) for _ in range(6)]
        self.encoder = nn.Sequential(*layers, nn.LayerNorm(_VIT_WIDTH))
        self.tap = Tap()

    def forward(self, frames: Tensor) -> Tensor:
        patches = self.embed(frames)
        tokens = self.encoder(patches.flatten(2).mT + self.places)
        pooled: Tensor = self.tap(tokens.mT.unflatten(2, patches.shape[2:])).mean(dim=(2, 3))
        return pooled


def _vit_gru(classes: int, recipe: PaperRecipe) -> Network:
    gru = glorot(nn.GRU(_VIT_WIDTH, 256, batch_first=True))
    return Recurrent(_Vit(), gru, _head(256, classes, recipe))


_model = partial(
    Published,
    paper="Bhat et al., in the baseline study",
    sampling=Sampling(frames=25, pick="even", size=_SIZE),
    recipe=PaperRecipe(learning_rate=2e-4, batch=8, epochs=50, patience=10, dropout=0.3),
)

MODELS = (
    _model(
        name="bhat-cnn-gru",
        summary="a 4-layer CNN and a 2-layer GRU",
        claim="99.2% on its own clips",
        rerun=0.5563,
        build=_cnn_gru,
    ),
    _model(
        name="bhat-attention",
        summary="a 4-layer CNN, a bidirectional LSTM and attention",
        claim="99.19% on its own clips",
        rerun=0.4049,
        build=_attention,
    ),
    _model(
        name="bhat-vit-gru",
        summary="a 6-layer vision transformer and a GRU",
        claim="98.9% on its own clips",
        rerun=0.1056,
        build=_vit_gru,
    ),
)
