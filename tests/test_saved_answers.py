"""Holds the shipped model to its saved answers, through public calls only.

After a deliberate change of answers, record them anew:

    python tests/test_saved_answers.py DATA_FOLDER
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pytest

import cricshot

SIMD = np.show_config("dicts")["SIMD Extensions"].get("found", [])
SAVED_FILE = Path(__file__).with_name("saved_answers.json")
SAVED = json.loads(SAVED_FILE.read_text(encoding="utf-8"))
PROBABILITY, SECONDS = 0.01 if "X86_V4" in SIMD else 0.05, 0.01
"""How far an answer may move. The second is a quarter of a frame.

The answers were saved on a processor with AVX-512. Another kind rounds differently, and int8
quantisation magnifies that.
"""
MEASURE = 0.02
"""How far a measure of technique may move, as a share of itself, or else by its last digit."""

ANSWER = ("status", "shot", "hand", "stroke", "probabilities")
ROW = ("status", "shot", "hand", "standing", "start_s", "contact_s", "end_s", "probabilities")
TECHNIQUE = ("shot", "hand", "view", "slowdown", "key_frames_s")


def classified(clip):
    return fields(cricshot.classify(clip).to_dict(), ANSWER)


def scanned(clips, folder):
    shots = cricshot.scan(reel_of(clips, folder)).to_dict()
    return [fields(row, ROW) for row in shots["strokes"] + shots["replays"]]


def measured(clip):
    technique = cricshot.measure(clip).to_dict()
    values = {measure["name"]: measure["value"] for measure in technique["measures"]}
    return fields(technique, TECHNIQUE) | {"measures": values}


def fields(answer, names):
    return {name: answer[name] for name in names}


def reel_of(clips, folder):
    """The clips' frames at 25 a second, each clip followed by a second of its last frame.

    The reel is lossless and made without CricShot, so that it is the same for every version.
    """
    with av.open(path := folder / "reel.mp4", "w") as reel:
        stream = reel.add_stream("libx264", 25, {"qp": "0", "preset": "ultrafast"})
        stream.width, stream.height = 640, 360
        for clip in clips:
            with av.open(clip) as source:
                frames = [f.to_ndarray(width=640, height=360) for f in source.decode(video=0)]
            for planes in frames + frames[-1:] * 25:
                reel.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        reel.mux(stream.encode())
    return path


def near(saved, key=""):
    """The saved value, with each number in it matching any that is close enough."""
    if key == "probabilities":
        return pytest.approx(saved, abs=PROBABILITY)
    if key == "measures":
        return {n: v if v is None else pytest.approx(v, MEASURE, 0.11) for n, v in saved.items()}
    if isinstance(saved, dict):
        return {name: near(value, name) for name, value in saved.items()}
    return pytest.approx(saved, abs=SECONDS) if isinstance(saved, float) else saved


@pytest.mark.parametrize("clip", SAVED["classify"])
def test_a_clip_gets_its_saved_answer(clip, data_dir, pose_model):
    assert classified(data_dir / clip) == near(SAVED["classify"][clip])


def test_a_reel_gets_its_saved_shot_list(data_dir, pose_model, tmp_path):
    rows = scanned([data_dir / clip for clip in SAVED["reel"]], tmp_path)
    assert rows == [near(row) for row in SAVED["scan"]]


@pytest.mark.parametrize("clip", SAVED["technique"])
def test_a_stroke_gets_its_saved_measures(clip, data_dir, pose_model):
    assert measured(data_dir / clip) == near(SAVED["technique"][clip])


def record(data):
    """Answers for the same clips again, and saves each answer on a line of its own."""

    def by_clip(answer, clips):
        lines = (f"  {json.dumps(clip)}: {json.dumps(answer(data / clip))}" for clip in clips)
        return "{\n" + ",\n".join(lines) + "\n }"

    with TemporaryDirectory() as folder:
        rows = scanned([data / clip for clip in SAVED["reel"]], Path(folder))
    parts = {
        "classify": by_clip(classified, SAVED["classify"]),
        "reel": json.dumps(SAVED["reel"]),
        "scan": "[\n" + ",\n".join(f"  {json.dumps(row)}" for row in rows) + "\n ]",
        "technique": by_clip(measured, SAVED["technique"]),
    }
    body = ",\n".join(f' "{name}": {part}' for name, part in parts.items())
    SAVED_FILE.write_text(f"{{\n{body}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
