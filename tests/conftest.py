import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from playwright.sync_api import expect, sync_playwright

# These bind `load_pipeline` as they are imported, which must not be while a test has replaced it.
import cricshot.architectures
import cricshot.evaluation.bundles  # noqa: F401
from cricshot.dataset.examples import load_corpus
from cricshot.dataset.store import Store
from cricshot.models.memory import PARENT_FILES
from cricshot.pipeline import load_pipeline
from cricshot.video.reader import read_clip
from tests import videos
from tests.bundles import write_small_bundle
from tests.hub import Hub
from tests.innings_fakes import made_up_list, real_reel
from tests.sport import write_sport

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


def pytest_configure(config):
    """Workers gain nothing from threads of their own, and must not take each other's ports."""
    if hasattr(config, "workerinput"):
        number = int(config.workerinput["workerid"].removeprefix("gw"))
        os.environ["GRADIO_SERVER_PORT"] = str(17860 + 100 * number)
        os.environ["OMP_NUM_THREADS"] = "1"
        torch.set_num_threads(1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker, and so do all that need the one Label Studio."""
    for item in items:
        group = "label_studio" if item.get_closest_marker("label_studio") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """Tests leave the user's data folder and Label Studio alone, and fetch no pose model."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRICSHOT_HOME", str(home))
        for name in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"):
            patch.delenv(name, raising=False)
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
def cricsheet(data_dir):
    """Cricsheet's ball-by-ball files (cricsheet.org), which lie beside the clips."""
    if not (folder := data_dir.with_name("cricsheet")).is_dir():
        pytest.skip(f"{folder} is not there")
    return folder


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


@pytest.fixture(scope="session")
def reel(corpus, pull_clip, tmp_path_factory):
    """Three strokes and the first again. Two adjoin, and one straddles two segments of a scan."""
    pull, drive, sweep = (corpus[name] for name in (pull_clip.stem, "5a8fb022d4", "918b36efe3"))
    path = tmp_path_factory.mktemp("innings") / "reel.mp4"
    contacts_s = real_reel(path, [1, pull, 4.64, drive, sweep, 1, pull, 1])
    shots = [example.label for example in (pull, drive, sweep, pull)]
    return SimpleNamespace(path=path, contacts_s=contacts_s, shots=shots)


@pytest.fixture
def shot_list(tmp_path):
    return made_up_list(tmp_path)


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


@pytest.fixture
def store(own_settings, tmp_path, monkeypatch):
    """An empty store, in a new home that shares only the feature cache."""
    cache, home = Path(os.environ["CRICSHOT_HOME"], "cache"), tmp_path / "home"
    cache.mkdir(exist_ok=True)
    home.mkdir()
    (home / "cache").symlink_to(cache)
    monkeypatch.setenv("CRICSHOT_HOME", str(home))
    return Store()


@pytest.fixture(scope="session")
def small_bundle(tmp_path_factory):
    return write_small_bundle(tmp_path_factory.mktemp("bundles") / "small")


@pytest.fixture(scope="session")
def released_bundle(tmp_path_factory):
    """The model of release 0.1.0, which is a bundle of format 1, from this repository's history."""
    folder, root = tmp_path_factory.mktemp("released"), Path(__file__).parents[1]
    for name in PARENT_FILES:
        shown = subprocess.run(
            ["git", "show", f"9cb51f3:weights/cricshot/{name}"],
            cwd=root,
            capture_output=True,
            check=False,
        )
        if shown.returncode:
            pytest.skip("This checkout lacks the released commit")
        (folder / name).write_bytes(shown.stdout)
    return folder


@pytest.fixture(scope="session")
def clips_of(corpus):
    """Short real clips of a shot, from several groups."""

    def choose(shot, count):
        found = [e for e in corpus.values() if (e.source, e.label) == ("sensei", shot)]
        return [example.path for example in found if example.has_stroke][:count]

    return choose


@pytest.fixture(scope="session")
def sport(tmp_path_factory):
    return write_sport(tmp_path_factory.mktemp("sport") / "hoops")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub(tmp_path / "hub") as hub:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", hub.TOKEN)
        yield hub


@pytest.fixture(scope="session")
def launch_chromium():
    """Starts a browser whose camera is a test card, unless further flags say otherwise."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on the PATH")
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield lambda *more: playwright.chromium.launch(
            executable_path=program, args=[*flags, *more]
        )


@pytest.fixture(scope="session")
def browser(launch_chromium):
    return launch_chromium()


@pytest.fixture
def open_page(browser):
    """Fails the test if a page asks any other host for anything, or a script fails.

    Each page is another visitor's.
    """
    pages, faults = [], []

    def visit(url, our_scripts=True):
        pages.append(page := browser.new_page(viewport={"width": 1440, "height": 900}))
        page.set_default_timeout(PATIENCE_MS)
        page.route(
            lambda to: not to.startswith(url), lambda r: (faults.append(r.request.url), r.abort())
        )
        # Label Studio's server would call GitHub for these.
        page.route("**/heidi-tips", lambda route: route.abort())
        if our_scripts:
            page.on("pageerror", faults.append)
        page.goto(url)
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []
