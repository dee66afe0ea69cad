"""A simulated batter: `motion` moves a 3D `body`, a `camera` films it, and `render` draws it."""

import csv
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from cricshot.dataset.examples import Example, Marks
from cricshot.dataset.folds import FOLDS
from cricshot.errors import DataError
from cricshot.files import new_folder
from cricshot.shots import NO_SHOT
from cricshot.simulation.camera import Camera, film
from cricshot.simulation.motion import known_labels, perform
from cricshot.simulation.render import Scene, draw_frames
from cricshot.video.writer import write_video

SOURCE = "simulation"


def write_examples(
    folder: Path, count: int, seed: int = 0, labels: Sequence[str] | None = None
) -> list[Example]:
    """Render `count` clips into a new folder, with a ``metadata.csv`` that `load_folder` reads.

    The labels take turns, and those without key poses are passed over. What is not a stroke becomes
    an `Example` with no label. A clip depends only on the seed, its number and its label.
    """
    wanted = [label for label in labels or known_labels() if label in known_labels()]
    if not wanted:
        raise DataError("The simulator has key poses for none of those labels.")
    examples, rows = [], [("file_name", "label", "contact_s", "hand", "source", "group", "fold")]
    with new_folder(folder) as partial:
        for number, label in enumerate(islice(cycle(wanted), count)):
            rng, name = np.random.default_rng([seed, number]), f"{label}-{seed}-{number}"
            camera = Camera.broadcast(rng) if rng.random() < 0.25 else Camera.random(rng)
            take = film(perform(label, rng), camera, rng.choice([25.0, 30.0]))
            file, hand, [action] = f"{name}.mp4", take.motion.player.hand, take.motion.actions
            write_video(partial / file, draw_frames(take, Scene.random(rng, take)), take.times)
            shot = label if action.is_stroke else None
            contact_s = take.time_of(action.phases.contact) if shot and action.phases else None
            marks = Marks(hand=hand, contact_s=contact_s)
            fold = FOLDS[(number // len(wanted) + number % len(wanted)) % len(FOLDS)]
            examples.append(Example(folder / file, SOURCE, fold, name, shot, marks))
            rows.append(
                (file, shot or NO_SHOT, str(contact_s or ""), hand, SOURCE, name, str(fold))
            )
        with (partial / "metadata.csv").open("w", encoding="utf-8", newline="") as sheet:
            csv.writer(sheet).writerows(rows)
    return examples
