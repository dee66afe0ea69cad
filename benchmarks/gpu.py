"""Hold every CUDA path to the CPU's results, and time both. It needs no network and no footage.

    python benchmarks/gpu.py [WORD ...]      the checks whose names have any of these words, or all
    python benchmarks/gpu.py --device cpu    a rehearsal, which runs the same torch code on the CPU

The status is 1 for a mismatch or an error, and 2 without a GPU. An error is the length of the
difference over that of the CPU's result. Pictures come from the simulator, and a pretrained model
that is not in the Hub's cache gets random weights.
"""

import argparse
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import timm
import torch
from lightning.pytorch import Callback, Trainer
from torch import Tensor
from torch.nn.utils import parameters_to_vector
from torchvision.models.detection import ssd300_vgg16
from transformers import Dinov2Config, Dinov2Model

from cricshot.arrays import Arrays, Floats, Image
from cricshot.dataset.examples import Example
from cricshot.errors import CricShotError, ModelError
from cricshot.evaluation.cross_validation import Split
from cricshot.explain.gradcam import stroke_heatmaps
from cricshot.features.cache import FeatureCache
from cricshot.features.extractor import Frames
from cricshot.models.bundle import SHIPPED, Bundle, load_bundle
from cricshot.models.head import probabilities
from cricshot.models.papers.classifier import PaperClassifier
from cricshot.models.papers.config import Paper, PaperConfig
from cricshot.models.papers.networks import Dual, build_network, frozen_blocks
from cricshot.models.papers.sampling import Sampler, load_ssd, ssd_boxes
from cricshot.models.recipe import Recipe, changed
from cricshot.models.registry import architectures
from cricshot.networks.finder import FinderNetwork
from cricshot.networks.pretrained import ImageNetwork, export, load_pretrained
from cricshot.runtime.device import CPU, best_device, gpu_name, request_device
from cricshot.runtime.exported import exported_engine
from cricshot.runtime.gpu import gpu_has_bf16, to_tensors
from cricshot.training.fit_backbone import StoredCrops, VotingNetwork, fit_backbone, frame_logits
from cricshot.training.fit_finder import fit_finder, simulated_frames
from cricshot.training.fit_keypoints import fit_keypoints
from cricshot.training.fit_shots import fit_heads
from cricshot.training.fit_spotter import fit_spotter
from cricshot.training.keypoint_crops import Marked
from cricshot.training.papers import Feed, fit_paper, fit_svm
from cricshot.training.run import ALONE, Precision, Run
from cricshot.training.simulated_windows import SimulatedWindow
from cricshot.training.strokes import ExampleTracks, simulated_examples, track_examples
from cricshot.training.targets import Targets
from cricshot.video.clip import Clip, DrawnPicture
from cricshot.video.writer import write_video
from cricshot.vision.backbone import Backbone, Encoder
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.pixels import resize
from cricshot.vision.pose import JOINTS
from cricshot.vision.stroke import OFFSETS_S

FROZEN, HEAT = 2e-3, 3e-2
"""The tolerances of a frozen network's results, and of heat maps, which are small differences."""
TRAINING: dict[Precision, dict[str, float]] = {
    "32-true": {"losses": 0.01, "update": 0.15},
    "bf16-mixed": {"losses": 0.05, "update": 0.8},
    "16-mixed": {"losses": 0.05, "update": 0.8},
}
"""Of every step's loss, and of the change in the weights. Adam takes a whole step along the sign
of a gradient that is only rounding, so the second is wide: weights that stayed would score 1.
These were set from the rehearsal, and not from a GPU."""
SHOTS, STROKES = ("cover_drive", "pull"), 8
Work = Callable[[], Arrays]


@dataclass(frozen=True)
class Check:
    """One path. `prepare` loads what it needs, and gives the work that is timed and compared."""

    name: str
    prepare: Callable[[Run], Work]
    trains: bool = False


@cache
def shipped() -> Bundle:
    with on_cpu():
        return load_bundle(SHIPPED / "cricshot")


@cache
def stroke(number: int) -> tuple[SimulatedWindow, Clip]:
    """With grain, since two devices may break the ties in a flat picture's pooling differently."""
    drawn = SimulatedWindow.of_shot(SHOTS[number % 2], number, OFFSETS_S)
    clip, rng = drawn.clip(), np.random.default_rng(number)
    images = np.stack([clip.rgb(i) for i in range(len(clip))])
    images = (images + rng.normal(0, 6, images.shape)).clip(0, 255).astype(np.uint8)
    return drawn, Clip(
        [DrawnPicture((clip.width, clip.height), i.copy) for i in images], clip.times
    )


def crops(number: int, size: int) -> Image:
    drawn, clip = stroke(number)
    return drawn.window.crops(clip, size)


def examples(count: int) -> list[Example]:
    home = Path(os.environ["CRICSHOT_HOME"])
    return [Example(home / f"{n}.mp4", "drawn", 0, "drawn", SHOTS[n % 2]) for n in range(count)]


def finder(_: Run) -> Work:
    found = StrikerFinder(shipped().finder.weights)
    frames = np.stack([resize(crop, 320, 192) for n in range(4) for crop in crops(n, 192)])
    small = crops(0, 96)
    return lambda: {"maps": found.maps(frames), "looks": found.describe(small)}


def backbone(_: Run) -> Work:
    encoder, pixels = Encoder(Backbone(), 168, exact=True), crops(0, 168)
    return lambda: {"tokens": encoder(pixels)}


def our_model(_: Run) -> Work:
    """The shipped heads on float32 tokens, as a model that was trained on a GPU reads them."""
    config, head = shipped().config.model_copy(update={"precision": "float32"}), shipped().head
    extractor, (drawn, clip) = config.extractor(), stroke(0)

    def answer() -> Arrays:
        batch = head.viewed([features := extractor.extract(clip, drawn.window)])
        fused = probabilities(head.logits(batch), batch, config.calibration)
        return {
            "probabilities": fused,
            "heat": stroke_heatmaps(head.attributions(features, config)),
        }

    return answer


def ssd(_: Run) -> Work:
    torch.manual_seed(0)
    untrained = ssd300_vgg16(weights_backbone=None)
    with patch("torchvision.models.detection.ssd300_vgg16", lambda **_: untrained):
        network, seen = load_ssd(), {}
    untrained.head.register_forward_hook(lambda _, __, outputs: seen.update(outputs))

    def detect() -> Arrays:
        ssd_boxes(network, [crops(0, 300)[3]], np.zeros(1))
        return {name: values.cpu().numpy() for name, values in seen.items()}

    return detect


def paper_config(model: Paper, **settings: object) -> PaperConfig:
    """A paper's model on three frames, if it takes so few, and on any cached backbone."""
    config = PaperConfig.of(model, SHOTS, changed(model.recipe, settings))
    if model.sampling.size and not model.sampling.crop_size:
        fewer = model.sampling.model_copy(update={"frames": 3})
        config = config.model_copy(update={"preprocessing": fewer})
    try:
        frozen_blocks(config)
    except ModelError:
        config = config.model_copy(update={"backbone": None})
    torch.manual_seed(0)
    return config


def paper_answer(model: Paper, _: Run) -> Work:
    config = paper_config(model)
    if isinstance(network := build_network(config, pretrained=True), Dual):
        fit_svm(network.svm, torch.rand(4, network.svm.support.shape[1]), torch.arange(4) % 2)
    classifier = PaperClassifier.of(config, network)

    def answer() -> Arrays:
        analysis = classifier.analyse(stroke(0)[1], "drawn")
        assert analysis.evidence
        heat = [analysis.evidence.attention, *analysis.evidence.heatmaps.values()]
        shares = np.array([analysis.probabilities[shot] for shot in SHOTS])
        return {"probabilities": shares, "heat": np.concatenate([h.ravel() for h in heat])}

    return answer


def paper_training(model: Paper, settings: Mapping[str, object], run: Run) -> Work:
    """One step on one clip, as more multiply an untrained CNN's rounding. An SVM needs two."""
    # cuDNN draws its own dropout between recurrent layers.
    dropout = {"dropout": 0} if (model.recipe.layers or 1) > 1 else {}
    config = paper_config(model, epochs=1, batch=1, **dropout, **settings)
    clips = examples(2 if model.network == "Dual" else 1)
    for number, example in enumerate(clips):
        if not example.path.is_file():
            write_video(example.path, crops(number, 192), np.arange(len(OFFSETS_S)) / 25)
    (feed := Feed(config)).prepare(clips)
    return recorded(lambda: fit_paper(config, Split("drawn", clips, clips[:1], []), feed, run))


def finder_training(run: Run) -> Work:
    network, frames = FinderNetwork(), [*simulated_frames(2)]
    network.load_state_dict(to_tensors(shipped().finder.weights))

    def train() -> None:
        with patch("cricshot.training.fit_finder.FinderNetwork", lambda **_: network):
            fit_finder(frames, run, steps=3)

    return recorded(train)


@cache
def tracks() -> list[ExampleTracks]:
    return track_examples(simulated_examples(range(2)), shipped().finder)


def spotter_training(run: Run, stop_at: int | None = None) -> Work:
    """With `stop_at`, all but the CPU's reference is interrupted at that step, and resumed."""
    stops, clips = None if run is ALONE else stop_at, tracks()
    run = replace(run, folder=Path(mkdtemp(dir=os.environ["CRICSHOT_HOME"])))
    return recorded(lambda: fit_spotter(clips, 12, run=run), stops)


def keypoint_finder_training(run: Run) -> Work:
    places = np.concatenate([stroke(n)[0].keypoints for n in range(2)])
    tokens = np.random.default_rng(0).normal(size=(2, len(places), 12, 12, 384)).astype("f2")
    drawn, real = (Marked(part, places) for part in tokens)
    return recorded(lambda: fit_keypoints(drawn, [(real, 0.2)], 6, run))


def head_training(stream: str, run: Run) -> Work:
    """The verifier is the keypoint head's network, in the same loop."""
    points = np.stack([stroke(n)[0].keypoints for n in range(STROKES)])
    batch = {stream: Frames(points.reshape(*points.shape[:2], -1), np.ones(points.shape[:2], bool))}
    recipe = Recipe(steps=6, keypoint_steps=12)
    targets = Targets.of(examples(STROKES), SHOTS, recipe)
    return recorded(
        lambda: fit_heads(batch, [True] * STROKES, targets, {stream: 1}, recipe, run=run)
    )


@cache
def image_network(hub_id: str) -> ImageNetwork:
    with suppress(ModelError):
        return load_pretrained(hub_id)[0]
    torch.manual_seed(0)
    if hub_id.startswith("timm/"):
        return ImageNetwork(timm.create_model(hub_id.removeprefix("timm/"), num_classes=0))
    return ImageNetwork(Dinov2Model.from_pretrained(Backbone().folder()))


def stored_crops(count: int, size: int) -> StoredCrops:
    stored = StoredCrops(FeatureCache("drawn-crops", size), [*map(str, range(count))])
    for key in stored.keys:
        stored.cache[key] = {"crops": crops(int(key), size)}
    return stored


def pixel_training(hub_id: str, run: Run) -> Work:
    """The CPU's reference has no workers, so they are shown to change no batch."""
    network, recipe = image_network(hub_id), Recipe(backbone_epochs=2, backbone_batch=1)
    stored, targets = stored_crops(2, network.size), Targets.of(examples(2), SHOTS, recipe)
    workers = 0 if run is ALONE else 2
    return recorded(lambda: fit_backbone(network, stored, targets, recipe, run, workers))


def tuned_votes(hub_id: str, run: Run) -> Work:
    """The votes that calibrate a model come from torch, and those that answer from its graph."""
    network = VotingNetwork(image_network(hub_id), len(SHOTS))
    torch.manual_seed(0)
    network.readout.weight.data = torch.randn_like(network.readout.weight).half().float()
    stored = stored_crops(1, size := network.backbone.size)
    if run is not ALONE:
        return lambda: {"votes": frame_logits(network, stored, run)[0]}
    engine = exported_engine(export(network, size), size, len(SHOTS))
    return lambda: {"votes": engine(stored[0]).mean(axis=(1, 2))}


class _Recorder(Callback):
    """Keeps every step's loss, and each fit's change to its weights."""

    def __init__(self, stop_at: int | None) -> None:
        self.losses: list[float] = []
        self.updates: list[Tensor] = []
        self.stop_at = stop_at

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == self.stop_at:
            self.stop_at = None
            raise InterruptedError

    def on_train_batch_end(self, _: Trainer, task: Any, outputs: Any, *__: Any) -> None:
        self.losses.append(outputs["loss"].item())

    def fit(self, real: Callable[..., None], trainer: Any, task: Any, **options: Any) -> None:
        before = _weights(task)
        trainer.callbacks.append(self)
        real(trainer, task, **options)
        self.updates.append(_weights(task) - before)


def _weights(task: torch.nn.Module) -> Tensor:
    return parameters_to_vector(values.detach().contiguous() for values in task.parameters())


def recorded(train: Callable[[], object], stop_at: int | None = None) -> Work:
    """Train with dropout that is drawn on the CPU, so that each device drops the same."""

    def dropout(values: Tensor, p: float = 0.5, training: bool = True, *_: Any) -> Tensor:
        kept = (torch.rand(values.shape) >= p) / (1 - p) if training and p else torch.ones(())
        return values * kept.to(values)

    def work() -> Arrays:
        recorder, real = _Recorder(stop_at), Trainer.fit
        with (
            patch.object(Trainer, "fit", lambda *a, **k: recorder.fit(real, *a, **k)),
            patch("torch.nn.functional.dropout", dropout),
            patch("torch.rand_like", lambda values: torch.rand(values.shape).to(values)),
            # From its usual 65,536, the scaler would skip all of these few steps.
            patch("torch.amp.GradScaler", partial(torch.amp.GradScaler, init_scale=128)),
        ):
            try:
                train()
            except InterruptedError:
                train()
        return {"losses": np.array(recorder.losses), "update": torch.cat(recorder.updates).numpy()}

    return work


def checks() -> Iterator[Check]:
    papers = {name: model for name, model in architectures().items() if isinstance(model, Paper)}
    backbones = ("timm/resnet18.a1_in1k", Backbone().hub_id)
    yield Check("finder", finder)
    yield Check("backbone", backbone)
    yield Check("our model, with Grad-CAM", our_model)
    yield Check("SSD", ssd)
    for name, model in papers.items():
        yield Check(f"{name}, with Grad-CAM", partial(paper_answer, model))
    for hub_id in backbones:
        yield Check(f"tuned votes, {hub_id}", partial(tuned_votes, hub_id))
    trainings: dict[str, Callable[[Run], Work]] = {
        "finder": finder_training,
        "spotter": spotter_training,
        "spotter, resumed": partial(spotter_training, stop_at=6),
        "keypoint finder": keypoint_finder_training,
        "linear head": partial(head_training, "motion"),
        "keypoint head": partial(head_training, "keypoints"),
        **{f"from pixels, {hub_id}": partial(pixel_training, hub_id) for hub_id in backbones},
    }
    # The other papers' models differ from one of these only in their frozen blocks.
    for name, model in papers.items():
        if model.network != "sen_transferred" or model.recipe.thawed == 1:
            trainings[name] = partial(paper_training, model, {})
    efficientnet = papers["efficientnet-gru"]
    trainings["efficientnet-gru, thawed"] = partial(paper_training, efficientnet, {"thawed": 9})
    for name, prepare in trainings.items():
        yield Check(f"training {name}", prepare, trains=True)


def on_cpu() -> AbstractContextManager[object]:
    return patch("cricshot.runtime.device._chosen", lambda _: CPU)


@contextmanager
def as_if_on_gpu(precision: Precision) -> Iterator[None]:
    """To torch this device is the CPU. To CricShot it is not, so it takes a GPU's paths.

    In 32 bits it does without oneDNN, and so rounds otherwise than the reference, as a card does.
    """
    kernels = torch.backends.mkldnn.flags(precision != "32-true", allow_tf32=None)
    with patch("cricshot.runtime.device._chosen", lambda _: "cpu:0"), kernels:
        yield


@contextmanager
def stand_ins() -> Iterator[None]:
    """An empty home, no Hub, and something in place of each model that would be downloaded."""

    def middle(frames: Any, _: Floats) -> Floats:
        return np.tile([0.2, 0.2, 0.8, 0.8] * np.tile(frames[0].shape[1::-1], 2), (len(frames), 1))

    def joints(pixels: Image) -> Floats:
        return np.stack([resize(crop, 2, len(JOINTS)).reshape(-1, 6) / 255 for crop in pixels])

    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        settings = {"CRICSHOT_HOME": str(home), "CRICSHOT_POSE_MODEL": str(home / "none")}
        for change in (
            patch.dict(os.environ, settings),
            patch("huggingface_hub.constants.HF_HUB_OFFLINE", True),
            patch.object(Sampler, "of", lambda c: Sampler(c.preprocessing, middle, joints)),
            patch(
                "cricshot.training.papers.load_pose_estimator", lambda: SimpleNamespace(digest="")
            ),
        ):
            stack.enter_context(change)
        try:
            Backbone().folder()
        except ModelError:
            torch.manual_seed(0)
            shape = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
            Dinov2Model(shape).save_pretrained(home / "backbone")
            stack.enter_context(patch.object(Backbone, "folder", lambda _: home / "backbone"))
        yield


def timed(check: Check, run: Run) -> tuple[Arrays, float]:
    work = check.prepare(run)
    if run.accelerator != CPU and not check.trains:
        work()  # The first run loads the kernels.
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def faults(found: Arrays, wanted: Arrays, tolerances: Mapping[str, float]) -> tuple[str, bool]:
    """Each result's error beside its tolerance, and whether any is beyond it or not a number."""
    words, failed = [], False
    for name, values in wanted.items():
        given, right = (np.asarray(a, np.float64) for a in (found[name], values))
        is_alike = given.shape == right.shape and right.any()
        error = np.linalg.norm(given - right) / np.linalg.norm(right) if is_alike else np.inf
        limit = tolerances.get(name, HEAT if name == "heat" else FROZEN)
        words.append(f"{name} {error:.1e} of {limit:g}")
        failed |= not error <= limit
    return ", ".join(words), failed


def run_check(check: Check, device: str, precisions: list[Precision]) -> bool:
    """Print a row for each precision, and say whether all held."""
    held, wanted, cpu_s = True, None, 0.0
    for precision in precisions if check.trains else precisions[:1]:
        try:
            if wanted is None:
                with on_cpu():
                    wanted, cpu_s = timed(check, ALONE)
            with as_if_on_gpu(precision) if device == CPU else nullcontext():
                found, spent_s = timed(check, Run(device, precision=precision))
            words, failed = faults(found, wanted, TRAINING[precision])
            cells = [f"{cpu_s:.2f}", f"{spent_s:.2f}", words, "MISMATCH" if failed else "ok"]
        except Exception as error:
            traceback.print_exc()
            cells, failed = ["", "", type(error).__name__, "ERROR"], True
        print("|", " | ".join([check.name, precision, *cells]), "|", flush=True)
        held &= not failed
    return held


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument(
        "words", nargs="*", help="run only the checks with one of these in its name"
    )
    parser.add_argument("--device", choices=("cuda", CPU), default="cuda")
    options, start = parser.parse_args(arguments), time.perf_counter()
    device, precisions = options.device, [*TRAINING]
    chosen = [c for c in checks() if any(word in c.name for word in options.words or [""])]
    if not chosen:
        parser.error("no check has such a name")
    if device == CPU:
        print("A rehearsal on the CPU, which shows nothing about CUDA, and has no 16-mixed.\n")
        precisions.remove("16-mixed")
    else:
        try:
            request_device(device)
        except CricShotError as error:
            print(f"There is no GPU to check. {error} `--device cpu` rehearses.", file=sys.stderr)
            return 2
        print(f"{gpu_name()} as {best_device()}, with torch {torch.__version__}.\n")
        precisions = [p for p in precisions if p != "bf16-mixed" or gpu_has_bf16()]
    print("| path | precision | CPU, s | checked, s | error | |\n" + "| --- " * 6 + "|")
    with stand_ins():
        held = [run_check(check, device, precisions) for check in chosen]
    print(f"\n{sum(held)} of {len(held)} held, in {time.perf_counter() - start:.0f} s.")
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
