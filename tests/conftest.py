import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cricshot.dataset.corpus import load_corpus
from cricshot.pipeline import load_pipeline
from cricshot.video.reader import read_clip
from tests import videos


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """Tests write nothing to the user's data folder, and never fetch the pose model."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRICSHOT_HOME", str(home))
        if not os.environ.get("CRICSHOT_POSE_MODEL"):
            patch.setenv("CRICSHOT_POSE_MODEL", str(home / "absent.task"))
        yield


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("CRICSHOT_TEST_DATA")
    if not folder:
        pytest.skip("CRICSHOT_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def corpus(data_dir):
    return {example.id: example for example in load_corpus(data_dir)}


@pytest.fixture(scope="session")
def pull_clip(corpus):
    """A right-hander's pull in a broadcast view, from the fold that the finder never saw."""
    return corpus["72bdb553f1"].path


@pytest.fixture(scope="session")
def pipeline(own_settings):
    return load_pipeline()


@pytest.fixture(scope="session")
def two_batters(pipeline, pull_clip, tmp_path_factory):
    """The pull beside its mirror image, and where each batter is, as shares of the frame."""
    clip = read_clip(pull_clip)
    analysis = pipeline.analyse(clip, "pull")
    x, y = analysis.evidence.track.box_at(analysis.stroke.contact_s).reshape(2, 2).mean(axis=0)
    lanes = [clip.rgb(i)[:, round(x) - 300 : round(x) + 300] for i in range(len(clip))]
    frames = [np.hstack([lane, lane[:, ::-1]]) for lane in lanes]
    return SimpleNamespace(
        path=videos.encode(tmp_path_factory.mktemp("nets") / "two.mp4", frames, clip.times),
        contact_s=analysis.stroke.contact_s,
        places={"left": (0.75, y / clip.height), "right": (0.25, y / clip.height)},
        aspect=1200 / clip.height,
    )


@pytest.fixture
def pose_model():
    path = Path(os.environ["CRICSHOT_POSE_MODEL"])
    if not path.is_file():
        pytest.skip("CRICSHOT_POSE_MODEL is not set")
    return path


@pytest.fixture
def file_server(tmp_path):
    """A folder, and the loopback address that serves it."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
