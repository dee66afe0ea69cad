"""The folder that ``classify --explain`` writes for a clip."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image as Pictures

from cricshot.analysis import Analysis
from cricshot.explain.overlay import key_frames, write_replay
from cricshot.files import new_folder
from cricshot.video.clip import Clip


def draw_explanation(clip: Clip, analysis: Analysis) -> dict[str, bytes]:
    """Draw a clip's explanation as files in memory, since a Ray worker may lack the folder."""
    result, files = analysis.to_dict(), {}
    if analysis.shot and analysis.evidence:
        evidence = analysis.evidence
        result["attention" if evidence.attended else "importance"] = [
            {"time_s": round(float(time), 3), "share": round(float(share), 4)}
            for time, share in zip(evidence.times, evidence.attention, strict=True)
        ]
        with TemporaryDirectory() as scratch:
            write_replay(Path(scratch, "overlay.mp4"), clip, analysis, analysis.shot)
            strip = np.hstack(key_frames(clip, analysis, analysis.shot))
            Pictures.fromarray(strip).save(Path(scratch, "key_frames.png"))
            files = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
    return files | {"analysis.json": (json.dumps(result, indent=2) + "\n").encode()}


def write_explanation(parent: Path, clip_file: str, files: Mapping[str, bytes]) -> Path:
    """Write to a new folder under `parent`, named for the clip, and return it."""
    folder = _new_folder(parent, Path(clip_file).stem.strip(". ")[:60] or "clip")
    try:
        with new_folder(folder) as place:
            for name, content in files.items():
                (place / name).write_bytes(content)
    except OSError:
        folder.rmdir()
        raise
    return folder


def _new_folder(parent: Path, name: str) -> Path:
    """Make a folder whose name is free, so that no other clip's or run's is overwritten."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (folder := parent / (name if number == 1 else f"{name}-{number}")).mkdir()
            break
    return folder
