"""Contact sheets of who is taken for the striker, in 100 clips that the finder never saw.

python benchmarks/striker_sheet.py DATA OUT
"""

import sys
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from cricshot import arrays
from cricshot.dataset.examples import load_corpus
from cricshot.models.bundle import find_bundle, fold_folder, load_bundle
from cricshot.models.history import DEFAULT_MODEL
from cricshot.training.fit_finder import HELD_OUT_FOLD
from cricshot.training.strokes import ExampleTracks, track_examples
from cricshot.video.reader import read_clip
from cricshot.vision.spotter import StrokeSpotter

# Every full-frame clip of the fold, then the easier sources up to 100.
QUOTAS = {"commentary": 18, "singles": 6, "battingedge": 29, "deliveries": 32, "sensei": 15}
CELL, COLUMNS, ROWS = (276, 170), 5, 5


def cell(tracked: ExampleTracks, spotter: StrokeSpotter) -> arrays.Image:
    clip, found = read_clip(tracked.example.path), spotter.localise(tracked.tracks)
    frame = clip.rgb(clip.index_at(found.stroke.contact_s if found else clip.duration_s / 2))
    if found:
        near, far = found.track.box_at(found.stroke.contact_s).reshape(2, 2).astype(int).tolist()
        cv2.rectangle(frame, near, far, (255, 0, 255), max(2, clip.height // 120))
    picture = np.array(ImageOps.pad(Image.fromarray(frame), CELL))
    cv2.putText(picture, tracked.example.id, (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 0))
    return picture


def main(data: Path, out: Path) -> None:
    folder = find_bundle(DEFAULT_MODEL)
    bundle = load_bundle(fold_folder(folder, HELD_OUT_FOLD), load_bundle(folder).finder)
    unseen = sorted((e for e in load_corpus(data) if e.fold == HELD_OUT_FOLD), key=lambda e: e.id)
    chosen = chain(*([e for e in unseen if e.source == s][:count] for s, count in QUOTAS.items()))
    cells = [
        cell(tracked, bundle.spotter) for tracked in track_examples(list(chosen), bundle.finder)
    ]
    out.mkdir(parents=True, exist_ok=True)
    for number, sheet in enumerate(np.reshape(cells, (-1, ROWS, COLUMNS, *cells[0].shape))):
        Image.fromarray(np.vstack([np.hstack(row) for row in sheet])).save(out / f"{number}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
