"""Clips to try: the user's own folder, or five public ones fetched when they are asked for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from cricshot.downloads import fetch, has_sha256
from cricshot.errors import CricShotError
from cricshot.video.files import videos_under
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
    """All five are among the shipped model's training clips."""
    return {
        name: partial(
            fetch, f"{origin}/{quote(path)}", PurePosixPath(path).name, has_sha256(sha256)
        )
        for name, (path, sha256) in PUBLIC.items()
    }


def folder_examples(folder: Path) -> Examples:
    if not folder.is_dir():
        raise CricShotError(f"There is no folder of examples at {folder}.")
    # CRICSHOT_HOME may lie under the folder, and an example is shown to every visitor.
    kept = [workspace_folder(name).resolve() for name in _NOT_FOR_VISITORS]
    paths = [p for p in videos_under(folder) if not any(map(p.resolve().is_relative_to, kept))]
    if not paths:
        raise CricShotError(f"There are no videos in {folder}.")
    return {path.relative_to(folder).as_posix(): path.absolute for path in paths}
