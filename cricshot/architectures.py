"""The architectures that ship: our own, and sixteen from four papers.

Their methods import what does the work, so that listing them, or loading ours, needs no torch.
"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.extras import is_installed, require
from cricshot.models.bundle import find_bundle, load_bundle, read_as
from cricshot.models.config import Config
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.papers.config import Paper, PaperConfig, Pretrained, Sampling
from cricshot.models.recipe import PaperRecipe, Recipe, Recipes
from cricshot.models.registry import COUNTED_CLASSES, Architecture, Classifier, FoldModel
from cricshot.pipeline import load_pipeline

if TYPE_CHECKING:
    from cricshot.dataset.examples import ExampleSet
    from cricshot.evaluation.cross_validation import Split
    from cricshot.evaluation.results import Result
    from cricshot.training.run import Run


class StrokeArchitecture(Architecture[Recipe]):
    """Our model, which finds the striker and the stroke, and fuses its streams' votes."""

    config_type = Config
    evaluates_bundles = True

    def check_bundle(self, folder: Path) -> None:
        load_bundle(folder)

    def load(self, folder: Path) -> Classifier:
        return load_pipeline(folder)

    def train(self, clips: "ExampleSet", recipes: Recipes[Recipe], out: Path, run: "Run") -> str:
        from cricshot.training.train import train_and_score

        return train_and_score(clips, recipes, out, run)

    def fit_split(
        self, clips: "ExampleSet", split: "Split", recipe: Recipe, run: "Run"
    ) -> FoldModel:
        from cricshot.training.train import fit_without_source

        return fit_without_source(clips, split, recipe, run)

    def evaluate(self, folder: Path, data: Path) -> "Result":
        from cricshot.evaluation.bundles import evaluate_bundle

        return evaluate_bundle(folder, data)

    def validation_accuracy(
        self, clips: "ExampleSet", split: "Split", recipe: Recipe, run: "Run"
    ) -> float:
        from cricshot.training.train import validation_accuracy

        return validation_accuracy(clips, split, recipe, run)

    def count_parameters(self, folder: Path | None = None) -> int | None:
        return load_bundle(folder or find_bundle(self.name)).count_parameters(COUNTED_CLASSES)


class PaperArchitecture(Paper):
    """A paper's model, which runs on torch."""

    config_type = PaperConfig

    def check_bundle(self, folder: Path) -> None:
        require("train", f"A {self.name} model")
        from cricshot.models.papers.classifier import load_network

        load_network(folder)

    def load(self, folder: Path) -> Classifier:
        require("train", f"A {self.name} model")
        from cricshot.models.papers.classifier import PaperClassifier, load_network

        return PaperClassifier.of(*load_network(folder))

    def train(
        self, clips: "ExampleSet", recipes: Recipes[PaperRecipe], out: Path, run: "Run"
    ) -> str:
        from cricshot.training.papers import train_paper

        return train_paper(PaperConfig.of(self, clips.labels, recipes.whole), clips, out, run)

    def fit_split(
        self, clips: "ExampleSet", split: "Split", recipe: PaperRecipe, run: "Run"
    ) -> FoldModel:
        from cricshot.training.papers import fit_split

        return fit_split(PaperConfig.of(self, clips.labels, recipe), split, run)

    def validation_accuracy(
        self, clips: "ExampleSet", split: "Split", recipe: PaperRecipe, run: "Run"
    ) -> float:
        from cricshot.training.papers import Feed, fit_paper

        config = PaperConfig.of(self, clips.labels, recipe.model_copy(update={"refit": False}))
        return fit_paper(config, split, Feed(config), run).validation_accuracy

    def count_parameters(self, folder: Path | None = None) -> int | None:
        if not is_installed("train"):
            return None
        from cricshot.models.papers.classifier import count_parameters

        recipe = read_as(PaperConfig, folder).recipe if folder else self.recipe
        return count_parameters(PaperConfig.of(self, (*map(str, range(COUNTED_CLASSES)),), recipe))


_VGG16 = Pretrained("vgg16.tv_in1k", 5 * 5 * 512)
_INCEPTION = Pretrained("inception_v3.tv_in1k", 4 * 4 * 2048)
_XCEPTION = Pretrained("legacy_xception.tf_in1k", 6 * 6 * 2048)
_DENSENET = Pretrained("densenet169.tv_in1k", 5 * 5 * 1664)
_DRAWN_ONCE = "a clip's random frames are drawn once"
_SEN_RECIPE = PaperRecipe(optimiser="sgd", learning_rate=1e-4, batch=3, epochs=100, patience=5)

_sen = partial(
    PaperArchitecture,
    paper="Sen et al. 2021",
    sampling=Sampling(frames=15, pick="random", size=180),
    departures=(_DRAWN_ONCE,),
    recipe=_SEN_RECIPE,
)
_bhat = partial(
    PaperArchitecture,
    paper="Bhat et al., in the baseline study",
    sampling=Sampling(frames=25, pick="even", size=100),
    recipe=PaperRecipe(learning_rate=2e-4, batch=8, epochs=50, patience=10, dropout=0.3),
)
_pose = partial(
    PaperArchitecture,
    paper="the pose paper",
    claim="none given",
    departures=("keypoints from the striker's crop, in units of its size",),
    sampling=Sampling(frames=50, pick="last", size=None),
    recipe=PaperRecipe(
        learning_rate=1e-3,
        batch=16,
        epochs=40,
        patience=40,
        hidden=128,
        layers=1,
        dropout=0.3,
        cropper="striker",
    ),
)


def _sen_on(
    backbone: Pretrained, name: str, summary: str, claim: int, rerun: float | None, thawed: int = 0
) -> Paper:
    return _sen(
        name=name,
        summary=summary,
        claim=f"{claim}% on CricShot10",
        rerun=rerun,
        departures=(_DRAWN_ONCE, "PyTorch's ImageNet weights, not Keras's"),
        recipe=_SEN_RECIPE.model_copy(update={"thawed": thawed or None}),
        network="sen_transferred",
        backbone=backbone,
    )


BUILT_IN = (
    StrokeArchitecture(
        name=DEFAULT_MODEL,
        summary="finds the striker and the stroke, and names the shot from several streams",
        recipe=Recipe(),
    ),
    _sen(
        name="sen-cnn-gru",
        summary="a 9-layer CNN and a GRU",
        claim="82% on CricShot10",
        rerun=0.5582,
        network="sen_cnn",
    ),
    _sen(
        name="sen-dcnn-gru",
        summary="a dilated 7-layer CNN and a GRU",
        claim="83% on CricShot10",
        rerun=0.5767,
        network="sen_dilated_cnn",
    ),
    _sen_on(_VGG16, "sen-vgg16-gru", "frozen VGG16 and a GRU", 86, 0.4894),
    _sen_on(
        _VGG16, "sen-vgg16-gru-final4", "VGG16, its last 4 layers trained", 93, 0.2646, thawed=1
    ),
    _sen_on(
        _VGG16, "sen-vgg16-gru-final8", "VGG16, its last 8 layers trained", 93, 0.5529, thawed=2
    ),
    _sen_on(_INCEPTION, "sen-inceptionv3-gru", "frozen InceptionV3 and a GRU", 81, None),
    _sen_on(_XCEPTION, "sen-xception-gru", "frozen Xception and a GRU", 81, None),
    _sen_on(_DENSENET, "sen-densenet169-gru", "frozen DenseNet169 and a GRU", 83, None),
    PaperArchitecture(
        name="kumar-lrcn",
        summary="a small CNN on a fixed region, and an LSTM",
        paper="Kumar et al., in the baseline study",
        claim="96% on 5 shots of its own",
        rerun=0.4603,
        departures=("clips that are already cropped are not cropped again",),
        sampling=Sampling(frames=25, pick="even", size=64, fit="pitch", colours="imagenet"),
        recipe=PaperRecipe(learning_rate=1e-3, batch=8, epochs=70, patience=15, dropout=0.4),
        network="kumar_lrcn",
    ),
    _bhat(
        name="bhat-cnn-gru",
        summary="a 4-layer CNN and a 2-layer GRU",
        claim="99.2% on its own clips",
        rerun=0.5563,
        network="bhat_cnn_gru",
    ),
    _bhat(
        name="bhat-attention",
        summary="a 4-layer CNN, a bidirectional LSTM and attention",
        claim="99.19% on its own clips",
        rerun=0.4049,
        network="bhat_attention",
    ),
    _bhat(
        name="bhat-vit-gru",
        summary="a 6-layer vision transformer and a GRU",
        claim="98.9% on its own clips",
        rerun=0.1056,
        network="bhat_vit_gru",
    ),
    PaperArchitecture(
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
        network="efficientnet_gru",
        backbone=Pretrained("efficientnet_b0.ra_in1k", 1280, pooled=True),
    ),
    _pose(name="pose-lstm", summary="an LSTM on the changes in 17 keypoints", network="PoseLstm"),
    _pose(
        name="pose-lstm-multitask",
        summary="the pose LSTM, which also learns correctness and fault",
        network="MultitaskPoseLstm",
    ),
    PaperArchitecture(
        name="dual-3dcnn-svm",
        summary="3D CNNs on the frame and on the person, summed, and an SVM",
        paper="Cui 2024",
        claim="94.6% on 6 basketball moves",
        departures=("cropped by the striker finder unless `cropper=ssd`",),
        sampling=Sampling(frames=16, pick="even", size=112, colours="grey", crop_size=64),
        recipe=PaperRecipe(
            learning_rate=3e-4,
            batch=32,
            epochs=50,
            patience=50,
            dropout=0.5,
            cropper="striker",
            inflation="negative",
        ),
        network="Dual",
    ),
)
