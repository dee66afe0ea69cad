"""What a visitor chooses: a clip, as an upload, a recording or an example, and a model."""

import logging
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from cricshot.downloads import fetch
from cricshot.errors import CricShotError, DownloadError, ModelError, VideoError
from cricshot.extras import is_installed
from cricshot.models.bundle import ModelSource, find_bundle, named_models, shipped_models
from cricshot.models.config import Config, Section
from cricshot.models.registry import Classifier, load_model, read_model_config
from cricshot.pipeline import as_stroke_finder
from cricshot.video.files import videos_under
from cricshot.video.limits import MAX_DURATION_S, TooLongError
from cricshot.web.rendering import CARDS, menu
from cricshot.web.serving.job_queue import Scheduler
from cricshot.web.serving.page import PRIVATE, QUIET, Page, Values, error_message, showing_errors
from cricshot.web.serving.storage import temp_storage
from cricshot.workspace import Folder, workspace_folder

Examples = dict[str, Callable[[], Path]]
"""What each example is called, and how to get its file."""

ORIGIN = "https://raw.githubusercontent.com"
_BATTING_EDGE = "mo2daso/BattingEdge/e1113aba898877336910a66cf718b5e68b600e9c"
PUBLIC = {
    "Cover drive": (
        f"{_BATTING_EDGE}/data/videos_for_error_labeling/cover_drive/cover_drive_027.mp4",
        "5a8fb022d46f7d2b5d6634f0e6fbd9be7b39cf7d4f331b1e2577808ef41b88a7",
    ),
    "Pull": (
        f"{_BATTING_EDGE}/data/videos_for_error_labeling/pull_shot/pull_shot_049.mp4",
        "72bdb553f19ec25a8d2c9f342761e5176d3b94b1f6d6f081171c012ee3e83892",
    ),
    "Square cut": (
        f"{_BATTING_EDGE}/data/videos_for_error_labeling/cut_shot/cut_shot_019.mp4",
        "2b7a57526da6ddd80a98e5283c68bbec12b8e291c657ef9f9e4fe757c5a29ddd",
    ),
    "Sweep": (
        f"{_BATTING_EDGE}/data/videos_for_error_labeling/sweep/sweep_005.mp4",
        "918b36efe3e58e16fe598c3c4bbedaba4b80ea19f31e7388d9b7c1925fe94d7c",
    ),
    "Scoop": (
        "shawarmaKoders/Cricket_Shot_Commentry/918e2fa793f8fec015d5b7714a8d5d3dcaacd423/"
        "Video_Processing/video_clips/scoop/scoop5.mp4",
        "9ec26b327e2fc6e7c8494bc264ba337ea9a335665eee529febc029c08fe45dfe",
    ),
}
"""Each clip's place, at a pinned commit, and its SHA-256."""
_NOT_FOR_VISITORS: list[Folder] = ["store", "scans", "label-studio", "jobs", "annotation", "cache"]


def public_examples(origin: str = ORIGIN) -> Examples:
    """Five clips that are downloaded when chosen. The shipped model was trained on them."""
    return {
        name: partial(fetch, f"{origin}/{quote(path)}", Path(path).name, sha256)
        for name, (path, sha256) in PUBLIC.items()
    }


def folder_examples(folder: Path) -> Examples:
    """The videos under a folder, apart from those in the user's workspace."""
    if not folder.is_dir():
        raise CricShotError(f"There is no folder of examples at {folder}.")
    # CRICSHOT_HOME may lie under the folder, and an example is shown to every visitor.
    kept = [workspace_folder(name).resolve() for name in _NOT_FOR_VISITORS]
    paths = [p for p in videos_under(folder) if not any(map(p.resolve().is_relative_to, kept))]
    if not paths:
        raise CricShotError(f"There are no videos in {folder}.")
    return {path.relative_to(folder).as_posix(): path.absolute for path in paths}


ModelProvider = Callable[[], Classifier]
"""Gives the live model. It is asked for each clip, since a new one may have gone live."""
LIVE = ""
"""What stands for the live model, whichever that is by now."""
_KEPT_LOADED = 3
_NEEDS_EXTRA = "The papers' models need CricShot's train extra."


def _settings(config: Section) -> dict[str, Any]:
    """All but the format, which is brought up to date as a bundle is loaded."""
    return config.model_dump(exclude={"format_version"})


class ModelCatalog:
    """The models in a page's menus. A visitor names one of these, and never a path.

    This machine's own are there only on a `private` page.
    """

    def __init__(self, live: ModelProvider, also: Sequence[ModelSource], private: bool) -> None:
        self.live, self._private = live, private
        self._offered: dict[str, Path] = {}
        for folder in map(find_bundle, also):
            name = read_model_config(folder).name
            while self._folders().get(name, folder) != folder:
                name += "'"
            self._offered[name] = folder
        self._lock = threading.Lock()
        self._load = lru_cache(_KEPT_LOADED)(load_model)

    def options(self) -> list[tuple[str, str]]:
        """Each model's label and value in a menu. The live one is first."""
        live, folders = self.live(), self._folders()
        namesake = folders.get(live.name)
        if namesake and _settings(read_model_config(namesake)) == _settings(live.config):
            del folders[live.name]
        first = live.name + " (served)" * (live.name in folders)
        return [(first, LIVE), *((name, name) for name in folders)]

    def shots(self, name: str | None) -> dict[str, bool]:
        """A model's shots, and whether it can be sure of each, without loading it."""
        if name:
            config = read_model_config(self._folder(name))
        elif pipeline := as_stroke_finder(live := self.live()):
            config = pipeline.config
        else:
            return dict.fromkeys(live.labels, True)
        return {s: not isinstance(config, Config) or config.is_proven(s) for s in config.labels}

    def __getitem__(self, name: str | None) -> Classifier:
        if not name:
            return self.live()
        folder = self._folder(name)
        with self._lock:
            try:
                return self._load(folder)
            except ModelError as error:
                # The cause names folders on the server.
                logging.getLogger(__name__).warning("%s", error)
                raise ModelError(
                    f"{name} could not be loaded; the server's log says why. Choose another model."
                ) from error

    def _folder(self, name: str) -> Path:
        if (folder := self._folders().get(name)) is None:
            raise ModelError("That model is no longer on offer. Reload the page.")
        return folder

    def _folders(self) -> dict[str, Path]:
        if self._private:
            # A damaged history has been logged by the live model, which goes on answering.
            with suppress(ModelError):
                return self._offered | named_models()
        return self._offered | shipped_models()


@dataclass(frozen=True)
class Demo:
    """What the demo's tabs share."""

    page: Page
    catalog: ModelCatalog
    examples: Examples
    scheduler: Scheduler
    clip_inputs: list["ClipInput"] = field(default_factory=list)
    """Each one adds itself."""

    def model_menu(self, start: str = LIVE, **options: Any) -> gr.Dropdown:
        """Add a menu of the models, which each loading of the page brings up to date."""
        choices, note = self.catalog.options, None if is_installed("train") else _NEEDS_EXTRA
        model = menu(choices(), value=start, info=note, **options)
        self.page.load(lambda: gr.update(choices=choices()), None, model, **PRIVATE)
        return model


upload_box = partial(gr.File, label=f"A clip of up to {MAX_DURATION_S} s", height=130)
"""Takes any container, where a `gr.Video` would need an ffmpeg program for some."""
NOT_HELD = "The clip is no longer held. Upload it again."
_TOO_LONG = (
    f"The video is longer than the limit of {MAX_DURATION_S} seconds. Trim it to one stroke, or "
    "have all its strokes found."
)
_NO_EXAMPLE = (
    "The example could not be downloaded. Check that the server can reach the internet and ask "
    "again, or upload a clip of your own."
)


@dataclass(frozen=True)
class ClipSource:
    """A clip as the controls name it: a visitor's file, or else an example."""

    name: str
    upload: str | None = None
    example: str = ""


ClipAndModel = tuple[ClipSource, str]
"""A clip, and the value in a menu of the model that is to answer it."""


class ClipInput:
    """Joins an upload box, a menu of examples and any webcam, so that the newest choice wins."""

    def __init__(
        self, demo: Demo, upload: gr.File, example: Any, webcam: gr.Video | None = None
    ) -> None:
        self._upload, self._example, self._webcam = upload, example, webcam
        self._examples = demo.examples
        demo.clip_inputs.append(self)
        self.controls: list[Any] = [upload, example, *([webcam] if webcam else [])]
        self._to_innings = demo.scheduler.hidden_button()
        # In the browser, since a reply from the server could empty a control that was used since.
        for control in self.controls:
            others = [other for other in self.controls if other is not control]
            empty = ", ".join('""' if isinstance(o, gr.Dropdown) else "null" for o in others)
            script = f"(chosen, ...others) => chosen ? [{empty}] : others"
            control.change(None, [control, *others], others, js=script, **PRIVATE)

    def chosen(self, values: Values) -> ClipSource | None:
        """The clip that the controls name, if any."""
        if example := values[self._example]:
            return ClipSource(f"Example: {example}", example=example)
        if recording := values.get(self._webcam):
            return ClipSource("Webcam recording", recording)
        upload = values[self._upload]
        return ClipSource(Path(upload).name, str(upload)) if upload else None

    def with_model(self, model: gr.Dropdown) -> Callable[[Values], ClipAndModel | None]:
        """A function that reads both the chosen clip and the value of the `model` menu."""
        return lambda values: (source, values[model]) if (source := self.chosen(values)) else None

    def path(self, source: ClipSource) -> str:
        """The clip's file. An example is downloaded if need be."""
        if source.upload is None:
            return str(self._examples[source.example]())
        if not Path(source.upload).is_file():
            raise CricShotError(NOT_HELD)
        return source.upload

    def refusal(self, source: ClipSource, error: CricShotError, retry: str) -> str:
        """The card for a clip that got no answer, with a button for what to do next."""
        if isinstance(error, TooLongError):
            scan = CARDS.button("Find its strokes in the Innings tab", self._to_innings)
            return CARDS.refusal(source.name, _TOO_LONG, scan)
        if isinstance(error, DownloadError) and source.example:
            logging.getLogger(__name__).warning("%s", error)
            return CARDS.refusal(source.name, _NO_EXAMPLE, retry)
        next_step = None if isinstance(error, VideoError) else retry
        return CARDS.refusal(source.name, error_message(error), next_step)

    def offer_innings(self, tabs: gr.Tabs, innings: gr.Tab, box: gr.File) -> None:
        """Let a refusal move its video to the Innings tab's upload `box`."""

        def move(values: Values) -> Values:
            if (source := self.chosen(values)) is None:
                return {box: gr.skip()}
            with showing_errors():
                path = self.path(source)
                # The Innings tab deletes what it is given, once it has its own copy.
                if source.example:
                    with temp_storage().result() as folder:
                        path = shutil.copy(path, str(folder))
            emptied = {c: "" if isinstance(c, gr.Dropdown) else None for c in self.controls}
            return emptied | {box: path, tabs: gr.update(selected=innings.id)}

        outputs = [*self.controls, box, tabs]
        self._to_innings.click(move, {*self.controls}, outputs, **QUIET)
