"""Small made-up inputs for the stages, so that their logic is tested without footage."""

from pathlib import Path

import numpy as np

from cricshot.analysis import Analysis, Evidence
from cricshot.dataset.examples import Example
from cricshot.features.extractor import StrokeFeatures
from cricshot.features.stream import find_stream
from cricshot.models.bundle import Bundle
from cricshot.models.config import Calibration, Config, Fusion
from cricshot.models.head import Gate, ShotHead, StreamHead, fuse, probabilities
from cricshot.networks.finder import FinderNetwork
from cricshot.runtime.gpu import to_arrays
from cricshot.training.fit_spotter import SpotterNetwork
from cricshot.training.strokes import ExampleStrokes
from cricshot.vision.backbone import Backbone
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.pose import JOINTS
from cricshot.vision.spotter import StrokeSpotter
from cricshot.vision.stroke import Stroke, Window
from cricshot.vision.tracking import Track
from tests.videos import clip_of

LABELS = ("cover_drive", "pull", "sweep")
WIDTH, SLOTS = 96, 8
CORNERS = {"cover_drive": np.s_[:3, :3], "pull": np.s_[:3, 9:], "sweep": np.s_[9:, 4:8]}
FUSION = Fusion(weights={"appearance": 1, "motion": 0.5, "pose": 0.5}, sure_from=0.6)
BLIND = Fusion(weights={"appearance": 1, "motion": 0.5}, sure_from=0.7)
CONFIG = Config(
    name="toy",
    labels=LABELS,
    backbone=Backbone(width=WIDTH),
    calibration=Calibration(fusions=(FUSION, BLIND)),
)


def finder():
    return StrikerFinder(to_arrays(FinderNetwork()))


def features(label, rng, slots=range(SLOTS), poses=True):
    """Noise, with a "bat" in the label's own corner of the fourth frame."""
    slots, count = np.array(slots), len(slots)
    tokens = rng.normal(size=(count, 12, 12, WIDTH)).astype(np.float16)
    for frame in np.flatnonzero(slots == 3):
        tokens[frame][CORNERS[label]][..., :8] += 6
    maps = {
        "appearance": tokens,
        "motion": rng.normal(size=(count, 4, 16, 16)).astype(np.float32),
        "pose": rng.random((count, len(JOINTS), 6), np.float32) * (1 if poses else np.nan),
    }
    streams = {name: find_stream(name, version) for name, version in CONFIG.streams.items()}
    return StrokeFeatures.of(
        Window(slots, slots, np.zeros((count, 4)), False), maps, streams, SLOTS
    )


def strokes(count=45):
    rng, clips = np.random.default_rng(0), []
    for number in range(count):
        label, fold = LABELS[number % 3], number % 5
        example = Example(Path(f"{number}.mp4"), "nets", fold, f"group-{fold}", label)
        clips.append(ExampleStrokes(example, *[features(label, rng)] * 2))
    return clips


def bundle():
    """Random weights throughout."""
    rng = np.random.default_rng(0)

    def random(*shape):
        return rng.normal(0, 0.3, shape).astype(np.float16).astype(np.float32)

    heads = {}
    for name, version in CONFIG.streams.items():
        zeros = StreamHead.zeros(SLOTS, find_stream(name, version).size, len(LABELS))
        arrays = {part: random(*array.shape) for part, array in vars(zeros).items()}
        heads[name] = StreamHead(**arrays | {"scale": zeros.scale + 2})
    head, gate = ShotHead(heads, random(WIDTH, 64)), Gate(random(1, 2 * WIDTH), random(1))
    return Bundle(CONFIG, finder(), StrokeSpotter(to_arrays(SpotterNetwork())), head, gate)


def answer(head, stroke, calibration=CONFIG.calibration):
    """The probabilities and the attention that a head gives one stroke's features."""
    batch = head.batch([stroke.frames])
    attention = fuse(head.attention(batch), batch, calibration)[0, stroke.window.slots]
    return probabilities(head.logits(batch), batch, calibration)[0], attention / attention.sum()


def grey_clip(count=25, width=320, height=180):
    return clip_of(np.full((count, height, width, 3), 90, np.uint8), np.arange(count) / 25)


def still_track(count=13, box=(140, 50, 180, 130)):
    return Track(np.arange(count) * 0.08, np.tile(np.array(box, float), (count, 1)), np.ones(count))


def analysis(file="a.mp4", status="shot"):
    """A pull in `grey_clip`, with each shot's heat in its own corner."""
    times = np.array([0.32, 0.4, 0.48])
    heatmaps = {label: np.zeros((3, 12, 12)) for label in LABELS}
    for label, maps in heatmaps.items():
        maps[:, *CORNERS[label]] = 1
    evidence = Evidence(
        still_track(),
        times,
        np.tile([100.0, 30, 220, 150], (3, 1)),
        np.array([0.2, 0.5, 0.3]),
        heatmaps,
        np.full((3, len(JOINTS), 3), np.nan),
    )
    shares = {"pull": 0.8, "sweep": 0.15, "cover_drive": 0.05}
    stroke = Stroke(0.16, 0.24, 0.4, 0.72)
    return Analysis(file, status, "toy", "pull", shares, stroke, "right", explain=lambda: evidence)


def middle(frames, times):
    """A cropper that finds somebody in the middle of every frame."""
    box = np.array([0.4, 0.25, 0.6, 0.75]) * np.tile(frames[0].shape[1::-1], 2)
    return np.tile(box, (len(frames), 1))


def dancer(crops):
    """A pose estimator whose joints are anywhere."""
    return np.random.default_rng(0).random((len(crops), len(JOINTS), 6))
