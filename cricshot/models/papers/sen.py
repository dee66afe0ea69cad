"""Sen et al., "CricShotClassify": a CNN on each of 15 frames, a GRU and three dense layers."""

from functools import partial
from itertools import pairwise

from torch import nn

from cricshot.models.architecture import Published
from cricshot.models.papers.network import Network, Recurrent, Tap, glorot
from cricshot.models.papers.pretrained import Pretrained
from cricshot.models.papers.sampling import Sampling
from cricshot.models.recipe import PaperRecipe

_VGG16 = Pretrained("vgg16.tv_in1k", 5 * 5 * 512)
_INCEPTION = Pretrained("inception_v3.tv_in1k", 4 * 4 * 2048)
_XCEPTION = Pretrained("legacy_xception.tf_in1k", 6 * 6 * 2048)
_DENSENET = Pretrained("densenet169.tv_in1k", 5 * 5 * 1664)
_DRAWN_ONCE = "a clip's random frames are drawn once"
_RECIPE = PaperRecipe(optimiser="sgd", learning_rate=1e-4, batch=3, epochs=100, patience=5)


def _with_gru(sight: nn.Module, features: int, hidden: int, classes: int) -> Recurrent:
    pairs = pairwise((hidden, 512, 128, 64))
    dense = [layer for a, b in pairs for layer in (nn.Linear(a, b), nn.ReLU())]
    head = nn.Sequential(*dense, nn.Linear(64, classes))
    return Recurrent(sight, glorot(nn.GRU(features, hidden, batch_first=True)), glorot(head))


def _custom(widths: tuple[int, ...], side: int, dilated: bool, classes: int, _: object) -> Network:
    """The first block has one convolution, and the others two."""
    dilation, padding = (2, 0) if dilated else (1, 1)
    layers: list[nn.Module] = []
    for block, (before, width) in enumerate(pairwise((3, *widths))):
        for inputs in (before, width)[: 2 if block else 1]:
            layers += [nn.Conv2d(inputs, width, 3, padding=padding, dilation=dilation), nn.ReLU()]
        layers += [nn.BatchNorm2d(width), nn.MaxPool2d(2)]
    network = _with_gru(glorot(nn.Sequential(*layers, Tap())), side**2 * widths[-1], 180, classes)
    # The paper's GRU has one bias, so PyTorch's second stays at zero.
    network.rnn.get_parameter("bias_hh_l0").requires_grad_(False)
    return network


def _transferred(backbone: Pretrained, classes: int, recipe: PaperRecipe) -> Network:
    return _with_gru(backbone.top(recipe.thawed), backbone.features, 128, classes)


_model = partial(
    Published,
    paper="Sen et al. 2021",
    sampling=Sampling(frames=15, pick="random", size=180),
    departures=(_DRAWN_ONCE,),
)


def _on(
    backbone: Pretrained, name: str, summary: str, claim: int, rerun: float | None, thawed: int = 0
) -> Published:
    return _model(
        name=name,
        summary=summary,
        claim=f"{claim}% on CricShot10",
        rerun=rerun,
        departures=(_DRAWN_ONCE, "PyTorch's ImageNet weights, not Keras's"),
        recipe=_RECIPE.model_copy(update={"thawed": thawed or None}),
        build=partial(_transferred, backbone),
        backbone=backbone,
    )


MODELS = (
    _model(
        name="sen-cnn-gru",
        summary="a 9-layer CNN and a GRU",
        claim="82% on CricShot10",
        rerun=0.5582,
        recipe=_RECIPE,
        build=partial(_custom, (64, 128, 256, 384, 480), 5, False),
    ),
    _model(
        name="sen-dcnn-gru",
        summary="a dilated 7-layer CNN and a GRU",
        claim="83% on CricShot10",
        rerun=0.5767,
        recipe=_RECIPE,
        build=partial(_custom, (96, 128, 480, 768), 4, True),
    ),
    _on(_VGG16, "sen-vgg16-gru", "frozen VGG16 and a GRU", 86, 0.4894),
    _on(_VGG16, "sen-vgg16-gru-final4", "VGG16, its last 4 layers trained", 93, 0.2646, thawed=1),
    _on(_VGG16, "sen-vgg16-gru-final8", "VGG16, its last 8 layers trained", 93, 0.5529, thawed=2),
    _on(_INCEPTION, "sen-inceptionv3-gru", "frozen InceptionV3 and a GRU", 81, None),
    _on(_XCEPTION, "sen-xception-gru", "frozen Xception and a GRU", 81, None),
    _on(_DENSENET, "sen-densenet169-gru", "frozen DenseNet169 and a GRU", 83, None),
)
