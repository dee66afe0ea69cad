"""The folder that ``classify --explain`` writes for a clip."""

import itertools
import json
from pathlib import Path

import numpy as np
from PIL import Image as Pictures

from cricshot.analysis import Analysis
from cricshot.explain.overlay import key_frames, write_replay
from cricshot.video.clip import Clip


def write_explanation(parent: Path, clip: Clip, analysis: Analysis) -> Path:
    """Write to a new folder under `parent`, named for the clip, and return it."""
    folder = _new_folder(parent, Path(analysis.file).stem.strip(". ")[:60] or "clip")
    result = analysis.to_dict()
    if analysis.shot and analysis.evidence:
        evidence = analysis.evidence
        result["attention" if evidence.attended else "importance"] = [
            {"time_s": round(float(time), 3), "share": round(float(share), 4)}
            for time, share in zip(evidence.times, evidence.attention, strict=True)
        ]
        write_replay(folder / "overlay.mp4", clip, analysis, analysis.shot)
        strip = np.hstack(key_frames(clip, analysis, analysis.shot))
        Pictures.fromarray(strip).save(folder / "key_frames.png")
    (folder / "analysis.json").write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")
    return folder


def _new_folder(parent: Path, name: str) -> Path:
    """Two clips may share a name, and neither may overwrite the other or an earlier run."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError("unreachable")
