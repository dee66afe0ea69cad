"""Pins each version of the features to its values, so that neither can change without the other.

If a test fails after a deliberate change, raise the version that it names and pin the new values.
Keep a released stream registered, since bundles that were trained on it need it.
"""

import numpy as np
import pytest

from cricshot.features.cache import PREPROCESSING_VERSION
from cricshot.features.extractor import striker_tracks
from cricshot.features.stream import StreamSetup, find_stream, newest_streams
from cricshot.video.reader import read_clip
from cricshot.vision.backbone import Backbone
from cricshot.vision.stroke import Window

STREAMS = {
    ("appearance", 1): [0.446, -0.201, 1.166, 0.471],
    ("keypoints", 2): [0.624, -1.475, -0.636, -0.518],
    ("motion", 1): [-2.029, 0.903, 1.786, 0.424],
    ("parts", 2): [1.458, -1.574, -1.083, 0.33],
    ("pose", 1): [0.401, -0.136, -1.651, 0.592],
}
PREPROCESSING = {4: [1.398, -0.214, -1.622, 2.274]}
WINDOW = Window(np.arange(3), np.array([10, 12, 14]), np.tile([440.0, 130, 840, 530], (3, 1)), True)


def sketch(values):
    """Four random projections, in units of the values' own size."""
    flat = np.nan_to_num(values).ravel().astype(float)
    return (
        np.random.default_rng(0).normal(size=(4, len(flat))) @ flat / np.linalg.norm(flat)
    ).tolist()


def test_every_stream_is_pinned():
    assert newest_streams().items() <= STREAMS.keys()


@pytest.mark.parametrize(("name", "version"), STREAMS)
def test_a_streams_values_are_those_of_its_version(name, version, pull_clip, pose_model):
    backbone = Backbone(layers=12) if name == "appearance" else Backbone()  # As it was released.
    stream = find_stream(name, version)(StreamSetup(168, backbone))
    values = stream.pool(stream.extract(read_clip(pull_clip), WINDOW))
    # Processors differ a little in int8 arithmetic.
    assert sketch(values) == pytest.approx(
        STREAMS[name, version], abs=0.15 if name in ("appearance", "parts") else 0.03
    )


def test_the_tracks_are_those_of_the_preprocessing_version(pipeline, pull_clip):
    [found] = striker_tracks(read_clip(pull_clip), pipeline.bundle.finder)
    assert sketch(found.features(1)) == pytest.approx(
        PREPROCESSING[PREPROCESSING_VERSION], abs=0.02
    )
