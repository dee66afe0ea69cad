"""The controls that choose a clip: an upload, a recording or an example."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import gradio as gr

from cricshot.downloads import fetch
from cricshot.errors import CricShotError, DownloadError, VideoError
from cricshot.video.files import videos_under
from cricshot.video.limits import MAX_DURATION_S, TooLongError
from cricshot.web.errors import NOT_HELD, error_message, showing_errors
from cricshot.web.rendering import CARDS
from cricshot.web.serving.job_queue import Scheduler
from cricshot.web.serving.page import PRIVATE, QUIET, Values
from cricshot.web.serving.storage import temp_storage
from cricshot.workspace import Folder, workspace_folder

Examples = dict[str, Callable[[], Path]]
"""What each example is called, and how to get its file."""

ORIGIN = "https://raw.githubusercontent.com"
PUBLIC = {
    "Cover drive": (
        "mo2daso/BattingEdge/e1113aba898877336910a66cf718b5e68b600e9c/"
        "data/videos_for_error_labeling/cover_drive/cover_drive_027.mp4",
        "5a8fb022d46f7d2b5d6634f0e6fbd9be7b39cf7d4f331b1e2577808ef41b88a7",
    ),
    "Pull": (
        "mo2daso/BattingEdge/e1113aba898877336910a66cf718b5e68b600e9c/"
        "data/videos_for_error_labeling/pull_shot/pull_shot_049.mp4",
        "72bdb553f19ec25a8d2c9f342761e5176d3b94b1f6d6f081171c012ee3e83892",
    ),
    "Square cut": (
        "mo2daso/BattingEdge/e1113aba898877336910a66cf718b5e68b600e9c/"
        "data/videos_for_error_labeling/cut_shot/cut_shot_019.mp4",
        "2b7a57526da6ddd80a98e5283c68bbec12b8e291c657ef9f9e4fe757c5a29ddd",
    ),
    "Sweep": (
        "mo2daso/BattingEdge/e1113aba898877336910a66cf718b5e68b600e9c/"
        "data/videos_for_error_labeling/sweep/sweep_005.mp4",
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
        name: partial(fetch, f"{origin}/{quote(path)}", PurePosixPath(path).name, sha256)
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
        self,
        upload: gr.File,
        example: gr.Radio | gr.Dropdown,
        examples: Examples,
        scheduler: Scheduler,
        webcam: gr.Video | None = None,
    ) -> None:
        self._upload, self._example, self._webcam = upload, example, webcam
        self._examples = examples
        self.controls: list[Any] = [upload, example, *([webcam] if webcam else [])]
        self._to_innings = scheduler.hidden_button()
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

    def with_model(self, menu: gr.Dropdown) -> Callable[[Values], ClipAndModel | None]:
        """A function that reads both the chosen clip and the model in `menu`."""
        return lambda values: (source, values[menu]) if (source := self.chosen(values)) else None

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
        if isinstance(error, VideoError):
            return CARDS.refusal(source.name, error_message(error))
        return CARDS.refusal(source.name, error_message(error), retry)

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
